"""The crawl suite: what Inlay reads to catalog 10,000 objects in 1,000 partitions, and then to find nothing new."""

import io
import json
import os
import subprocess
import time

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from process import ram_disk
from suite import Setup, Table, megabytes

CASES = {"crawl_csv": "csv", "crawl_parquet": "parquet"}
PARTITIONS = 1000
FILES_IN_PARTITION = 10
# Makes each object several times as large as a sample or a footer.
ROWS = 40_000


def measure(setup: Setup, names: list[str]) -> list[Table]:
    table = Table(["case", "objects", "stored MB", "objects read", "MB read", "seconds"], [])
    for name in names:
        _crawl_twice(setup, name, table)
    return [table]


def _crawl_twice(setup: Setup, name: str, table: Table) -> None:
    partitions, contents = max(1, round(PARTITIONS * setup.inputs.scale)), _contents(CASES[name])
    objects = partitions * FILES_IN_PARTITION
    with ram_disk() as scratch:
        (scratch / "original").write_bytes(contents)
        for number in range(objects):
            path = scratch / f"events/day={number // FILES_IN_PARTITION}/part-{number}.{CASES[name]}"
            path.parent.mkdir(parents=True, exist_ok=True)
            # Links, so that gigabytes of objects take no room. The crawl can't tell.
            os.link(scratch / "original", path)
        for run in ["first", "second"]:
            started = time.perf_counter()
            printed = subprocess.check_output([setup.inlay, "crawl", "events", "lake", "--json"], cwd=scratch)
            seconds, report = time.perf_counter() - started, json.loads(printed)
            stored = [f"{objects:,}", megabytes(objects * len(contents))]
            read = [f"{report['objects_read']:,}", megabytes(report["bytes_read"])]
            table.rows.append([f"{name}, {run}", *stored, *read, f"{seconds:.2f}"])
            if report["tables"].get("events", {}).get("partitions") != partitions:
                table.fail(f"{name} found other tables or partitions")
        if report["objects_read"]:
            table.fail(f"{name} read objects the second time")


def _contents(kind: str) -> bytes:
    ids = range(ROWS)
    table = pa.table({"id": ids, "page": [f"/page/{n * 7919 % 10007}" for n in ids], "seconds": [n / 8 for n in ids]})
    output = io.BytesIO()
    (pyarrow.csv.write_csv if kind == "csv" else pq.write_table)(table, output)
    return output.getvalue()
