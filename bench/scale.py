"""The scale suite: many small objects, many functions on one table, and the requests that a batch sends."""

import json
import os
import subprocess
import time
from pathlib import Path

import duckdb
from scripts import metering
from scripts.local import local_aws

import crowd
from process import ram_disk
from suite import Setup, Table

CASES = ["small_objects", "crowd", "requests"]
OBJECTS, ROWS = 20_000, 10
# The others are links to these, so that they take no room. Inlay can't tell.
DISTINCT = 1000


def measure(setup: Setup, names: list[str]) -> list[Table]:
    cases = dict(zip(CASES, [_small_objects, _crowd, _requests], strict=True))
    return [cases[name](setup) for name in names]


def _small_objects(setup: Setup) -> Table:
    table = Table(["small objects", "loaded", "skipped", "files made", "seconds"], [])
    fewer = max(1, round(OBJECTS * setup.inputs.scale))
    for count, runs in [(fewer, ["first", "second"]), (10 * fewer, ["first"])]:
        with ram_disk() as scratch:
            _write_objects(scratch / "events", count)
            expected = (count * ROWS, sum(number % DISTINCT for number in range(count)) * ROWS)
            for run in runs:
                seconds, report = _convert(setup, scratch)
                counts = [f"{report[name]:,}" for name in ("objects", "skipped", "files")]
                table.rows.append([f"{count:,}, {run} run", *counts, f"{seconds:.2f}"])
                found = duckdb.execute(f"select count(*), sum(object) from '{scratch}/lake/events/*.parquet'")
                if found.fetchall() != [expected]:
                    table.fail(f"the rows of {count:,} objects are wrong after the {run} run")
    return table


def _convert(setup: Setup, folder: Path) -> tuple[float, dict[str, int]]:
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[-setup.cores :]))
    command = [str(setup.inlay), "convert", "events", "lake", "--json", "--threads", str(setup.cores)]
    started = time.perf_counter()
    printed = subprocess.check_output(["taskset", "-c", cores, *command], cwd=folder)
    return time.perf_counter() - started, json.loads(printed)


def _crowd(setup: Setup) -> Table:
    counts, is_exact = crowd.run(setup.inlay.with_name("convert"), setup.inputs.scale)
    table = Table([*counts], [[f"{count:,}" for count in counts.values()]])
    if not is_exact:
        table.fail("the crowd's rows are wrong")
    return table


def _requests(setup: Setup) -> Table:
    with local_aws() as moto:
        counted = metering.measure(moto, setup.inlay.with_name("convert"))
    return Table(["requests", *metering.KINDS], [[case, *map(str, counts)] for case, counts in counted.items()])


def _write_objects(folder: Path, count: int) -> None:
    folder.mkdir()
    for number in range(count):
        path = folder / f"{number}.csv"
        if number < DISTINCT:
            lines = (f"{number},{row},2026-01-06T10:00:{row:02}Z,/page/{number * row % 97}\n" for row in range(ROWS))
            path.write_text("object,row,at,page\n" + "".join(lines))
        else:
            os.link(folder / f"{number % DISTINCT}.csv", path)
