"""Measures Inlay beside DuckDB, Polars, pyarrow, ClickHouse (chdb), DataFusion and pandas. Needs Linux.

Exits with 1 if Inlay fails or its output differs from DuckDB's.
"""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Collection
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import crawl
import function
import iceberg
import memory
import scale
import speed
from cases import CASES
from inputs import Inputs
from peers import WAYS
from suite import Setup, Table

# Each suite's cases, and what measures some of them.
SUITES: dict[str, tuple[Collection[str], Callable[[Setup, list[str]], list[Table]]]] = {
    **{
        suite: ([case.name for case in CASES if case.suite == suite], speed.measure)
        for suite in ["convert", "steps", "shapes", "formats"]
    },
    "memory": (memory.CASES, memory.measure),
    "function": (function.CASES, function.measure),
    "crawl": (crawl.CASES, crawl.measure),
    "iceberg": (iceberg.CASES, iceberg.measure),
    "scale": (scale.CASES, scale.measure),
}


def main() -> int:
    args = parse_arguments()
    setup = Setup(args.inlay, Inputs(args.data.resolve(), args.scale), args.peers, args.cores, args.runs)
    measured: dict[str, list[Table]] = {}
    for suite in args.suite:
        cases, measure = SUITES[suite]
        if chosen := [name for name in cases if name in args.only]:
            print(f"## {suite}", flush=True)
            measured[suite] = measure(setup, chosen)
            print("", *(table.markdown() + "\n" for table in measured[suite]), sep="\n")
    if not measured:
        sys.exit("--suite and --only have no case in common")
    print(describe(setup))
    if args.json:
        tables = {suite: list(map(asdict, tables)) for suite, tables in measured.items()}
        args.json.write_text(json.dumps({"setup": describe(setup), **tables}, indent=2) + "\n")
    return int(any(table.has_failed for tables in measured.values() for table in tables))


def describe(setup: Setup) -> str:
    cpu = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    inlay = subprocess.check_output([setup.inlay, "--version"], text=True).strip()
    tools = ", ".join([inlay, *(f"{peer} {version(peer)}" for peer in setup.peers)])
    settings = f"cores {setup.cores}, best of {setup.runs}, scale {setup.inputs.scale:g}"
    return f"{cpu[1] if cpu else platform.machine()}; {settings}; {tools}"


def parse_arguments() -> argparse.Namespace:
    names = [name for cases, _ in SUITES.values() for name in cases]
    data = Path(__file__).resolve().parents[1] / "target" / "bench"
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--inlay", type=executable, metavar="PATH", required=True, help="a release build, with the functions beside it")
    add("--suite", type=list_of(SUITES), default=list(SUITES), help=f"any of {','.join(SUITES)} (default: all)")
    add("--only", type=list_of(names), default=names, metavar="NAMES", help=f"any of {', '.join(names)}")
    add("--peers", type=list_of(WAYS), default=list(WAYS), help=f"any of {','.join(WAYS)}, or none (default: all)")
    add("--cores", type=int, default=1, help="cores and threads for each tool (default: 1)")
    add("--scale", type=float, default=1.0, help="multiplies the size of every input (default: 1)")
    add("--runs", type=int, default=3, help="the best of this many counts (default: 3)")
    add("--data", type=Path, default=data, metavar="DIR", help="where inputs are kept (default: target/bench)")
    add("--json", type=Path, metavar="FILE", help="also write the tables here")
    args = parser.parse_args()
    available = len(os.sched_getaffinity(0))
    if not 1 <= args.cores <= available:
        parser.error(f"--cores must be from 1 to {available}")
    if args.runs < 1 or args.scale <= 0:
        parser.error("--runs and --scale must be positive")
    return args


def executable(text: str) -> Path:
    if found := shutil.which(text):
        return Path(found).resolve()
    raise argparse.ArgumentTypeError(f"{text} is not an executable")


def list_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = [] if text == "none" else text.split(",")
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]} is not one of {', '.join(known)}")
        return [name for name in known if name in names]

    return parse


if __name__ == "__main__":
    sys.exit(main())
