"""The files of a release, which take the place of a build."""

import hashlib
import platform
import tarfile
from dataclasses import dataclass
from pathlib import Path

from scripts import Json


@dataclass(frozen=True)
class Artifacts:
    folder: Path

    def checked(self, name: str) -> Path:
        path, sums = self.folder.resolve() / name, self.folder / "SHA256SUMS"
        for needed in (path, sums):
            if not needed.is_file():
                raise SystemExit(f"{needed} is missing: download all of the release's files into {self.folder}")
        if f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {name}" not in sums.read_text().splitlines():
            raise SystemExit(f"{path} doesn't match SHA256SUMS: download the release again")
        return path

    def unpack_command(self, into: Path) -> Path:
        machine = platform.machine().replace("aarch64", "arm64")
        with tarfile.open(self.checked(f"inlay-{platform.system().lower()}-{machine}.tar.gz")) as archive:
            archive.extract("inlay", into, filter="data")
        return into / "inlay"

    def replace_builds(self, template: Json, architecture: str) -> None:
        for resource in template["Resources"].values():
            if resource["Type"] == "AWS::Serverless::Function":
                binary = resource.pop("Metadata")["BuildProperties"]["Binary"]
                resource["Properties"]["CodeUri"] = str(self.checked(f"{binary}-{architecture}.zip"))
