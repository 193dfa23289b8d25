"""Functions on one core each, with MinIO as S3 and moto as Glue."""

import itertools
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from scripts import runtime
from scripts.local import LocalAws, local_aws
from scripts.minio import local_minio

BUCKET, PEER = "bench", "awswrangler"


@dataclass
class Stack:
    programs: Path
    glue: LocalAws
    s3: LocalAws
    days: Iterator[int] = field(default_factory=itertools.count)

    def start(self, name: str, **settings: str) -> AbstractContextManager[runtime.Function]:
        program = (
            [sys.executable, str(Path(__file__).with_name("wrangler.py"))] if name == PEER else [self.programs / name]
        )
        place = {"INLAY_LAKE": f"s3://{BUCKET}/lake/", "INLAY_DATABASE": BUCKET, "INLAY_PREFIX": "in/"}
        as_in_template = {} if name == PEER else {"MIMALLOC_ALLOW_THP": "0"}
        settings = place | as_in_template | {"AWS_ENDPOINT_URL_S3": self.s3.endpoint} | settings
        return runtime.function(self.glue, name, [*pinned(), *program], **settings)

    def upload(self, table: str, source: Path) -> dict[str, object]:
        """Puts the file in a new partition's folder, and returns the event."""
        key = f"in/{table}/dt={next(self.days)}/{source.name}"
        self.s3.client("s3").upload_file(str(source), BUCKET, key)
        detail = {"bucket": {"name": BUCKET}, "object": {"key": key}}
        envelope = {"version": "0", "id": "1", "account": "1", "region": "us-east-1", "time": "2024-01-01T00:00:00Z"}
        return {**envelope, "source": "aws.s3", "detail-type": "Object Created", "resources": [], "detail": detail}

    def clear(self, table: str) -> None:
        """Frees the memory that a table's sources take."""
        s3 = self.s3.client("s3")
        for entry in s3.list_objects_v2(Bucket=BUCKET, Prefix=f"in/{table}/").get("Contents", []):
            s3.delete_object(Bucket=BUCKET, Key=entry["Key"])


@contextmanager
def local_stack(programs: Path) -> Iterator[Stack]:
    with local_aws() as glue, local_minio() as s3:
        s3.client("s3").create_bucket(Bucket=BUCKET)
        glue.client("glue").create_database(DatabaseInput={"Name": BUCKET})
        yield Stack(programs, glue, s3)


def invoke(function: runtime.Function, event: object, must_load: bool = True) -> float:
    started = time.perf_counter()
    outcome = function.invoke(event)
    seconds = time.perf_counter() - started
    if not outcome.succeeded or outcome.report.get("failures") or (must_load and not outcome.report["rows_out"]):
        raise RuntimeError(f"the function didn't do its work: {outcome.reply} {outcome.log}")
    return seconds


def pinned() -> list[str]:
    return ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]


def peak_mb(function: runtime.Function) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{function.process.pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0
