"""The function suite: from an event to a registered partition, against MinIO and moto, beside awswrangler."""

import base64
import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from scripts import runtime
from scripts.local import LOOPBACK

from process import ram_disk
from stack import BUCKET, PEER, Stack, invoke, local_stack, peak_mb, pinned
from suite import Setup, Table, megabytes
from throttle import limited_link, share_of_a_core

CASES = ["beside_awswrangler", "each_function", "starts", "link"]
LARGE = ["flights.csv", "flat.jsonl"]
SMALL_BYTES = 100_000
LINK, MEGABYTES_PER_CORE = 78e6, 1769
# Sources, and the function sizes at which each meets the link.
LINKED = {"flights.csv": [512], "flat.jsonl": [512], "lineitem.csv": [512, 1024], "lineitem.csv.gz": [512, 1024, 1769]}
STREAM = "arn:aws:kinesis:us-east-1:123456789012:stream/bench"
# The jobs that each function serves.
JOBS: dict[str, dict[str, object]] = {
    "convert": {},
    "partition": {"partition_by": ["dt", "origin"]},
    "remap": {"steps": [{"filter": "distance > 0"}]},
}


def measure(setup: Setup, names: list[str]) -> list[Table]:
    cases = dict(zip(CASES, [_beside_peer, _each_function, _starts, _link], strict=True))
    with local_stack(setup.inlay.parent) as stack, ram_disk() as scratch:
        small = scratch / "small.csv"
        with setup.inputs.get(LARGE[0]).open("rb") as file:
            small.write_bytes(file.read(SMALL_BYTES).rpartition(b"\n")[0])
        return [cases[name](stack, setup, small) for name in names]


def _beside_peer(stack: Stack, setup: Setup, small: Path) -> Table:
    rows = []
    for source in [*map(setup.inputs.get, LARGE), small]:
        start, timing = ("cold", _cold_load) if source == small else ("warm", _warm_load)
        (ours, our_peak), (theirs, their_peak) = (timing(stack, name, source, setup.runs) for name in ["convert", PEER])
        times = [f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.1f}x"]
        rows.append(
            [source.stem, megabytes(source.stat().st_size), start, *times, f"{our_peak:.0f}", f"{their_peak:.0f}"]
        )
    return Table(
        ["input", "MB", "start", "convert s", f"{PEER} s", "speed", "convert peak MB", f"{PEER} peak MB"], rows
    )


def _each_function(stack: Stack, setup: Setup, small: Path) -> Table:
    large, rows = setup.inputs.get(LARGE[0]), []
    for name, job in JOBS.items():
        tables = [_table(name, source) for source in [small, large]]
        jobs = _jobs(small, jobs={table: {"from": f"s3://{BUCKET}/in/{table}/", **job} for table in tables})
        cold, _ = _cold_load(stack, name, small, setup.runs, INLAY_JOBS=jobs)
        warm, peak = _warm_load(stack, name, large, setup.runs, INLAY_JOBS=jobs)
        rows.append([name, f"{cold:.3f}", f"{warm:.3f}", f"{peak:.0f}"])
    return Table(["function", "100 kB, cold, s", f"{large.stem}, warm, s", "peak MB"], rows)


def _starts(stack: Stack, setup: Setup, small: Path) -> Table:
    """Each function's first event is one that was handled before, so it must ask S3 or Glue but converts nothing."""

    def importing() -> float:
        started = time.perf_counter()
        subprocess.run([*pinned(), sys.executable, "-c", f"import {PEER}"], check=True)
        return time.perf_counter() - started

    loads = {f"started_{name}": {"from": f"s3://{BUCKET}/in/started_{name}/", **job} for name, job in JOBS.items()}
    crawlers = {"crawled": {"from": f"s3://{BUCKET}/in/started_convert/", "table": "crawled"}}
    jobs = _jobs(small, jobs=loads | {"streamed": {"from": STREAM}}, crawlers=crawlers)
    details = {"data": base64.b64encode(b'{"n": 1}').decode(), "partitionKey": "k", "sequenceNumber": "1"}
    record = {"eventSource": "aws:kinesis", "eventSourceARN": STREAM, "eventID": "shardId-000000000000:1"}
    events: dict[str, object] = {name: stack.upload(f"started_{name}", small) for name in JOBS}
    events["stream"] = {"Records": [{**record, "kinesis": {**details, "approximateArrivalTimestamp": time.time()}}]}
    events |= {"crawl": {"crawler": "crawled"}, "compact": {"compact": True}}
    imported, rows = min(importing() for _ in range(setup.runs)), []
    for name in events:
        seconds, peak = _cold(stack, name, partial(events.get, name), setup.runs, False, INLAY_JOBS=jobs)
        rows.append([name, f"{seconds:.3f}", f"{imported / seconds:.1f}x", f"{peak:.0f}"])
    return Table(["function", "start to first event, s", f"vs importing {PEER} ({imported:.2f} s)", "peak MB"], rows)


def _link(stack: Stack, setup: Setup, _: Path) -> Table:
    rows = []
    for source, size in [(setup.inputs.get(name), size) for name, sizes in LINKED.items() for size in sizes]:
        table, share = _table(f"limited_{size}", source), size / MEGABYTES_PER_CORE
        with limited_link(stack.s3.port, LINK) as port:
            settings = {
                "AWS_ENDPOINT_URL_S3": f"http://{LOOPBACK}:{port}",
                "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(size),
            }
            with stack.start("convert", **settings) as function, share_of_a_core(function.process.pid, share):
                seconds, peak = _best(stack, function, table, source, setup.runs), peak_mb(function)
        rate = source.stat().st_size / seconds
        rows.append([source.name, f"{size:,}", f"{share:.2f}", f"{seconds:.2f}", f"{rate / LINK:.0%}", f"{peak:.0f}"])
    return Table(["input", "function MB", "cores", "seconds", f"of {LINK / 1e6:.0f} MB/s", "peak MB"], rows)


def _warm_load(stack: Stack, name: str, source: Path, runs: int, **settings: str) -> tuple[float, float]:
    table = _table(name, source)
    with stack.start(name, **settings) as function:
        return _best(stack, function, table, source, runs), peak_mb(function)


def _best(stack: Stack, function: runtime.Function, table: str, source: Path, runs: int) -> float:
    times = []
    # The first also makes the table.
    for _ in range(runs + 1):
        times.append(invoke(function, stack.upload(table, source)))
        # A virtual machine is slow to touch memory for the first time, which would count against whoever ran first.
        stack.clear(table)
    return min(times)


def _cold_load(stack: Stack, name: str, source: Path, runs: int, **settings: str) -> tuple[float, float]:
    return _cold(stack, name, lambda: stack.upload(_table(name, source), source), runs, True, **settings)


def _cold(
    stack: Stack, name: str, make_event: Callable[[], object], runs: int, must_load: bool, **settings: str
) -> tuple[float, float]:
    results = []
    # The first also makes the table.
    for _ in range(runs + 1):
        event = make_event()
        started = time.perf_counter()
        with stack.start(name, **settings) as function:
            invoke(function, event, must_load)
            results.append((time.perf_counter() - started, peak_mb(function)))
    return min(results)


def _jobs(beside: Path, **sections: object) -> str:
    path = beside.with_name("jobs.yaml")
    path.write_text(json.dumps({"lake": f"s3://{BUCKET}/lake/", "database": BUCKET, **sections}))
    return str(path)


def _table(name: str, source: Path) -> str:
    return f"{name}_{source.name.replace('.', '_')}"
