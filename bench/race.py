"""Inlay and its peers on one case, each checked against DuckDB."""

import json
import math
import shutil
import timeit
from dataclasses import dataclass
from pathlib import Path

import duckdb

import floor
from cases import ACROSS_ROWS, TABLE, Case
from compare import Digest, differences, digest, parquet_files
from peers import WAYS, Task
from process import Failed, ram_disk, time_inlay, time_peer
from suite import Setup

REFERENCE = "duckdb"
# Seconds for all of one peer's runs.
PATIENCE = 20


@dataclass
class Timing:
    tool: str
    way: str = "default"
    status: str = "ok"  # or "failed", "differs", "n/a"
    detail: str = ""
    seconds: float = 0
    bytes_out: int = 0
    peak_rss: int | None = None
    scan_seconds: float = 0  # for DuckDB to read all of the output


@dataclass
class Result:
    case: Case
    bytes_in: int
    inlay: Timing
    peers: list[Timing]
    floor: floor.Floor | None


class Race(Setup):
    def run(self, case: Case) -> Result:
        source = self.inputs.get(case.source)
        lookup = str(self.inputs.get(case.lookup)) if case.lookup else ""
        with ram_disk() as scratch:
            lake = scratch / "lake"

            def task(peer: str, way: str, path: Path = source) -> Task:
                return Task(
                    peer,
                    way,
                    case.work,
                    str(path),
                    lookup,
                    str(lake),
                    case.null,
                    case.multiline,
                    self.cores,
                    case.key,
                    case.late,
                )

            # The reference runs even when it isn't in the race, so that Inlay's output is always checked.
            readers = [peer for peer in self.peers if peer in case.readers]
            racing = REFERENCE in readers
            plain = self.inputs.get(case.plain) if case.plain and not racing else source
            seconds = time_peer(task(REFERENCE, "default", plain), self.runs if racing else 1, math.inf)
            assert seconds is not None
            expected = digest(lake, case)
            peers = (
                [Timing(REFERENCE, seconds=seconds, bytes_out=_size(lake), scan_seconds=_scan(lake, case))]
                if racing
                else []
            )

            for peer in readers:
                for way in WAYS[peer] if peer != REFERENCE else []:
                    fastest = min((timing.seconds for timing in peers if timing.status == "ok"), default=math.inf)
                    peers.append(_check(self._peer(task(peer, way), 2 * fastest), lake, case, expected))

            inlay = _check(self._inlay(_arguments(case, source, lookup, lake), lake), lake, case, expected)
            inlay.scan_seconds = _scan(lake, case) if inlay.status == "ok" else 0
            least = floor.measure(source, lake) if case.is_headline and inlay.status == "ok" else None
        return Result(case, source.stat().st_size, inlay, peers, least)

    def _peer(self, task: Task, cutoff: float) -> Timing:
        try:
            seconds = time_peer(task, self.runs, cutoff, PATIENCE * max(1, self.inputs.scale))
        except Failed as error:
            return Timing(task.peer, task.way, "failed", str(error))
        return Timing(task.peer, task.way, "n/a") if seconds is None else Timing(task.peer, task.way, seconds=seconds)

    def _inlay(self, arguments: list[str], lake: Path) -> Timing:
        runs = []
        for _ in range(self.runs):
            # A lake that remembered the source would skip it.
            shutil.rmtree(lake, ignore_errors=True)
            try:
                runs.append(time_inlay(self.inlay, arguments, self.cores))
            except Failed as error:
                return Timing("inlay", status="failed", detail=str(error))
        return Timing("inlay", seconds=min(seconds for seconds, _ in runs), peak_rss=max(rss for _, rss in runs))


def _arguments(case: Case, source: Path, lookup: str, lake: Path) -> list[str]:
    steps = case.steps(lookup)
    if not steps:
        return [
            "convert",
            str(source),
            str(lake),
            "--table",
            TABLE,
            *(["--partition-by", case.key] if case.key else []),
        ]
    jobs = lake.with_name("jobs.yaml")
    job = {"from": str(source), "steps": steps, **({"scope": "all"} if case.work in ACROSS_ROWS else {})}
    # JSON is YAML.
    jobs.write_text(json.dumps({"lake": str(lake), "jobs": {TABLE: job}}))
    return ["run", str(jobs)]


def _check(timing: Timing, lake: Path, case: Case, expected: Digest) -> Timing:
    if timing.status == "ok":
        timing.bytes_out = _size(lake)
        try:
            timing.detail = ", ".join(differences(expected, digest(lake, case)))
        except duckdb.Error as error:
            timing.detail = str(error).splitlines()[0]
        if timing.detail:
            timing.status = "differs"
    return timing


def _scan(lake: Path, case: Case) -> float:
    if not case.is_headline:
        return 0
    with duckdb.connect(config={"threads": 1, "enable_external_file_cache": False}) as db:
        query = f"SELECT max(hash(COLUMNS(*))) FROM read_parquet({parquet_files(lake)})"
        return min(timeit.repeat(lambda: db.sql(query).fetchall(), number=1, repeat=3))


def _size(lake: Path) -> int:
    return sum(file.stat().st_size for file in lake.glob(f"{TABLE}*/**/*.parquet"))
