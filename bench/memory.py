"""The memory suite: Inlay's peak on a large file, whole and split into thousands of partitions."""

from pathlib import Path

import duckdb

from cases import TABLE
from compare import parquet_files
from process import ram_disk, time_inlay
from suite import Setup, Table, megabytes

THREADS = 2
# Each one's source and options.
CASES = {
    "a_tenth": ("lineitem.csv", []),
    "unpartitioned": ("lineitem_large.csv", []),
    "partitioned": ("lineitem_large.csv", ["--partition-by", "l_shipdate"]),
}


def measure(setup: Setup, names: list[str]) -> list[Table]:
    table = Table(
        ["case", "input MB", "seconds", "peak MB", "rows", "partitions", "files", "median rows in a row group"], []
    )
    for name in names:
        source = setup.inputs.get(CASES[name][0])
        # Counting first also brings the source into the page cache.
        expected = _count_rows(source)
        with ram_disk() as lake:
            arguments = ["convert", str(source), str(lake), "--table", TABLE, *CASES[name][1]]
            seconds, peak = time_inlay(setup.inlay, arguments, THREADS)
            groups = f"""SELECT DISTINCT file_name, row_group_id, row_group_num_rows AS n
                FROM parquet_metadata({parquet_files(lake)})"""
            layout = f"""SELECT sum(n), count(DISTINCT parse_dirpath(file_name)), count(DISTINCT file_name), median(n)
                FROM ({groups})"""
            counts = duckdb.connect().execute(layout).fetchall()[0]
        figures = [megabytes(source.stat().st_size), f"{seconds:.2f}", megabytes(peak)]
        table.rows.append([name, *figures, *(f"{count:,.0f}" for count in counts)])
        if counts[0] != expected:
            table.fail(f"{name} wrote {counts[0]} rows of {expected}")
    return [table]


def _count_rows(source: Path) -> int:
    # No field of lineitem holds a newline.
    with source.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b"")) - 1
