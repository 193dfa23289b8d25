import json
import os
import subprocess
import textwrap

import duckdb
import pytest


class Project:
    """A folder with a jobs file, whose one job `t` loads in/ into lake/."""

    def __init__(self, inlay, folder):
        self.inlay, self.folder, self.environment = inlay, folder, {}

    def write(self, name, contents):
        """Writes text as it is, and a list of records as JSON lines."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(contents if isinstance(contents, str) else "".join(json.dumps(r) + "\n" for r in contents))

    def job(self, steps, settings=""):
        """The first step is on line 6."""
        body = f"from: in/\nsteps:\n{textwrap.dedent(steps).strip()}\n{settings}\n"
        self.write("jobs.yaml", "lake: lake\njobs:\n  t:\n" + textwrap.indent(body, "    "))

    def command(self, *arguments):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("INLAY_")} | self.environment
        options = {"cwd": self.folder, "env": environment, "capture_output": True, "text": True}
        return subprocess.run([self.inlay, *arguments], check=False, **options)

    def run(self, *arguments, status=0):
        done = self.command("run", "jobs.yaml", "--json", *arguments)
        assert done.returncode == status, done.stderr + done.stdout
        self.report = json.loads(done.stdout)
        return self.report

    def load(self, source, steps, settings="", status=0):
        """Runs the steps on CSV text or on records, and gives the rows of `t` if it has any."""
        self.write("in/a.csv" if isinstance(source, str) else "in/a.json", source)
        self.job(steps, settings)
        self.run(status=status)
        return self.rows() if any(self.folder.glob("lake/t/**/*.parquet")) else None

    def query(self, sql, table="t"):
        files = (
            f"read_parquet('{self.folder}/lake/{table}/**/*.parquet', union_by_name = true, hive_types_autocast = 0)"
        )
        with duckdb.connect() as db:
            db.execute(f"set timezone = 'UTC'; create view t as from {files}")
            return db.sql(sql).to_arrow_table().to_pylist()

    def rows(self, table="t"):
        return self.query("from t", table)

    def column(self, name, table="t"):
        return [row[name] for row in self.rows(table)]

    def types(self, table="t"):
        described = json.loads(self.command("describe", "lake", table, "--json").stdout)
        return {column["Name"]: column["Type"] for column in described["Table"]["StorageDescriptor"]["Columns"]}

    def rejects(self):
        files = sorted(self.folder.glob("lake/_inlay/rejects/t/**/*.jsonl"))
        return [json.loads(line) for file in files for line in file.read_text().splitlines()]

    def rejected(self):
        return [(reject["line"], reject["column"]) for reject in self.rejects()]

    def notices(self):
        return "\n".join(self.report["notices"])


@pytest.fixture
def project(inlay, tmp_path):
    return Project(inlay, tmp_path)
