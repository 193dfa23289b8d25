"""The convert, steps, shapes and formats suites: Inlay's speed and size beside its peers'."""

from statistics import geometric_mean

from cases import CASES
from race import Race, Result, Timing
from suite import Setup, Table, megabytes


def measure(setup: Setup, names: list[str]) -> list[Table]:
    results = [Race(**vars(setup)).run(case) for case in CASES if case.name in names]
    peers = [peer for peer in setup.peers if any(peer in result.case.readers for result in results)]
    return [table for table in [_speeds(results, peers), _floors(results)] if table.rows]


def _speeds(results: list[Result], peers: list[str]) -> Table:
    header = ["case", "input MB", *(f"{tool} s" for tool in ["inlay", *peers])]
    table, speedups = Table([*header, "speed vs fastest", "size vs smallest", "inlay peak MB"], []), []
    for result in results:
        inlay, name = result.inlay, result.case.name
        row = [name, megabytes(result.bytes_in), _seconds([inlay])]
        row += [_seconds([timing for timing in result.peers if timing.tool == peer]) for peer in peers]
        ratios = ["-", "-"]
        if inlay.status == "ok" and (rivals := _sound(result.peers)):
            speedup = min(timing.seconds for timing in rivals) / inlay.seconds
            ratios = [f"{speedup:.2f}x", f"{inlay.bytes_out / min(timing.bytes_out for timing in rivals):.2f}x"]
            speedups += [speedup] if result.case.is_headline else []
        table.rows.append([*row, *ratios, megabytes(inlay.peak_rss) if inlay.peak_rss else "-"])
        table.notes += [
            f"{name}, {t.tool} ({t.way}) {t.status}: {t.detail}" for t in [inlay, *result.peers] if t.detail
        ]
        table.has_failed |= inlay.status != "ok"
    if speedups:
        table.notes.append(f"geometric mean of {len(speedups)}: {geometric_mean(speedups):.2f}x")
    return table


def _floors(results: list[Result]) -> Table:
    rows = []
    for result in results:
        if least := result.floor:
            inlay, own = result.inlay, sum(timing.scan_seconds for timing in result.peers)
            seconds = [inlay.seconds, least.reading, least.inflating, least.compressing, inlay.scan_seconds, own]
            rows.append([result.case.name, *(f"{part:.3f}" if part else "-" for part in seconds)])
    header = ["case", "inlay s", "reading s", "zlib s", "stock Snappy s", "DuckDB scans ours s", "scans its own s"]
    return Table(header, rows)


def _sound(timings: list[Timing]) -> list[Timing]:
    return [timing for timing in timings if timing.status == "ok"]


def _seconds(ways: list[Timing]) -> str:
    if sound := _sound(ways):
        return f"{min(timing.seconds for timing in sound):.3f}"
    if not ways:
        return "-"
    return f"differs ({ways[0].seconds:.3f})" if ways[0].status == "differs" else ways[0].status
