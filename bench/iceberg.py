"""The iceberg suite: an append, an upsert of few changes into many rows, and the time of a commit as they add up."""

import json
import shutil
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from pyiceberg.table import StaticTable

from process import HERE, Failed, ram_disk, run_python, time_inlay
from suite import Setup, Table

CASES = ["iceberg_append", "iceberg_upsert", "iceberg_commits"]
ROWS = 10_000_000
CHANGES = 10_000
COMMITS = 1000
COMPACT_EVERY = 50
# PyIceberg is stopped after this many seconds of timed work.
CUTOFF = 30


def measure(setup: Setup, names: list[str]) -> list[Table]:
    suite, table = Suite(**vars(setup)), Table(["case", "what", "seconds", "peak MB", "note"], [])
    for name in names:
        with ram_disk() as scratch:
            dict(zip(CASES, [suite.append, suite.upsert, suite.commits], strict=True))[name](scratch)
        table.rows += [[name, *row] for row in suite.rows]
        suite.rows.clear()
    return [table]


@dataclass(frozen=True)
class Suite(Setup):
    rows: list[list[str]] = field(default_factory=list)

    def append(self, scratch: Path) -> None:
        source = self.inputs.get("lineitem.csv")
        best = {}
        for form in ("hive", "iceberg"):
            timings = []
            for _ in range(self.runs):
                shutil.rmtree(scratch / form, ignore_errors=True)
                arguments = ["convert", str(source), str(scratch / form), "--table", "t", "--table-format", form]
                timings.append(time_inlay(self.inlay, arguments, self.cores))
            best[form] = min(timings)
        _expect("rows", _column(scratch / "iceberg", "l_orderkey").length(), source.read_bytes().count(b"\n") - 1)
        self._note("inlay, Hive", *best["hive"])
        self._note("inlay, Iceberg", *best["iceberg"], f"{best['iceberg'][0] / best['hive'][0]:.2f}x Hive's time")
        self._peer("append", [scratch / "peer", source], best["iceberg"][0])

    def upsert(self, scratch: Path) -> None:
        count, changed = self._scaled(ROWS), self._scaled(CHANGES)
        (scratch / "in").mkdir()
        pq.write_table(_accounts(np.arange(count), 0), scratch / "in/0.parquet")
        job = {"from": "in/", "upsert": {"key": "id", "order_by": "version"}}
        (scratch / "jobs.yaml").write_text(json.dumps({"lake": "lake", "jobs": {"t": job}}))
        self._inlay("run", scratch / "jobs.yaml", "--memory", "2GB")
        # Spread over all of the table, and other keys in each run.
        keys = np.random.default_rng(1).choice(count, (self.runs, changed), replace=False)
        timings = []
        for run in range(1, self.runs + 1):
            pyarrow.csv.write_csv(_accounts(keys[run - 1], 1), scratch / f"in/{run}.csv")
            timings.append(time_inlay(self.inlay, ["run", str(scratch / "jobs.yaml")], self.cores))
        versions = _column(scratch / "lake", "version")
        _expect("rows and changes", (len(versions), pc.sum(versions).as_py()), (count, keys.size))
        seconds = min(timings)[0]
        self._note("inlay", seconds, max(peak for _, peak in timings), f"{changed:,} changes into {count:,} rows")
        self._peer("upsert", [scratch / "peer", scratch / "in/0.parquet", scratch / "in/1.csv"], seconds)

    def commits(self, scratch: Path) -> None:
        count, commits, compactions = self._scaled(COMMITS), [], []
        for number in range(count):
            source = scratch / f"{number}.csv"
            pyarrow.csv.write_csv(_accounts(np.arange(100 * number, 100 * number + 100), 0), source)
            commits.append(self._inlay("convert", source, scratch / "lake", "--table=t", "--table-format=iceberg"))
            if (number + 1) % min(COMPACT_EVERY, count) == 0:
                compactions.append(self._inlay("compact", scratch / "lake", "t", "--keep", "0s"))
        _expect("rows", len(_column(scratch / "lake", "id")), 100 * count)
        tenth = max(1, count // 10)
        first, last = median(commits[:tenth]), median(commits[-tenth:])
        self._note(f"median of the first {tenth} of {count:,}", first, None)
        self._note(f"median of the last {tenth}", last, None, f"{last / first:.2f}x the first")
        self._note("median compaction", median(compactions), None, f"`--keep 0s` after each {COMPACT_EVERY} commits")

    def _scaled(self, count: int) -> int:
        return max(10, round(count * self.inputs.scale))

    def _inlay(self, *arguments: object) -> float:
        start = time.perf_counter()
        command = [str(self.inlay), *map(str, arguments), "--threads", str(self.cores), "--json"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    def _peer(self, work: str, paths: list[Path], own_seconds: float) -> None:
        arguments = [str(HERE / "iceberg_peer.py"), work, *map(str, [self.cores, self.runs, CUTOFF, *paths])]
        try:
            seconds, peak, is_cut_off = json.loads(run_python(arguments, self.cores))
        except Failed as error:
            self.rows.append(["PyIceberg", "failed", "-", str(error)])
            return
        ratio = f"{seconds / own_seconds:.2f}x Inlay's time"
        self._note("PyIceberg", seconds, peak, f"stopped unfinished, so over {ratio}" if is_cut_off else ratio)

    def _note(self, what: str, seconds: float, peak: int | None, note: str = "") -> None:
        self.rows.append([what, f"{seconds:.3f}", f"{peak / 1e6:,.0f}" if peak else "-", note])


def _accounts(ids: "np.typing.NDArray[np.int64]", version: int) -> pa.Table:
    names = pc.binary_join_element_wise("customer", pc.cast(pa.array(ids * 7919 % 100_003), pa.string()), " ")
    balances = (ids * 104_729 + version) % 1_000_000 / 4 + 0.125
    return pa.table({"id": ids, "version": np.full(len(ids), version), "name": names, "balance": balances})


def _column(lake: Path, name: str) -> pa.ChunkedArray:
    entry = json.loads((lake / "_inlay/catalog/tables/t.json").read_text())
    table = StaticTable.from_metadata(entry["parameters"]["metadata_location"])
    return table.scan(selected_fields=(name,)).to_arrow()[name]


def _expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise Failed(f"PyIceberg counts {found} {what} in Inlay's table, not {expected}")
