"""Tells whether two lakes hold the same values, whatever the order of rows and columns and the width of types."""

from pathlib import Path
from typing import cast

import duckdb
from duckdb.sqltypes import DuckDBPyType

from cases import TABLE, Case
from peers import literal

# By table, the row count and a hash of whole rows; by column, a hash that serves to say where a difference lies.
Digest = dict[str, int]


def digest(lake: Path, case: Case) -> Digest:
    with duckdb.connect() as db:
        db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        parent = f"read_parquet({parquet_files(lake)})"
        # Each tool numbers its keys as it likes. What counts is which are null, and which rows they link.
        keys = ", ".join(f"p.{array} IS NULL AS {array}" for array in case.arrays)
        columns = f"p.* REPLACE ({keys})" if keys else "p.*"
        queries = {TABLE: f"SELECT {columns} FROM {parent} AS p"}
        for array in case.arrays:
            table = f"{TABLE}_{array}"
            rows = f"read_parquet({parquet_files(lake, table)}) AS c LEFT JOIN {parent} AS p ON c.id = p.{array}"
            queries[table] = f"SELECT c.* EXCLUDE (id), {columns} FROM {rows}"

        result: Digest = {}
        for table, query in queries.items():
            relation = db.sql(query)
            kinds = sorted(zip(map(str.lower, relation.columns), relation.types, strict=True))
            names = [f'"{name}"' for name, _ in kinds]
            values = [_common(f't."{name}"', kind, case.null) for name, kind in kinds]
            hashes = ", ".join(f"hash({value}) AS {name}" for name, value in zip(names, values, strict=True))
            sums = ", ".join(f"sum({name})" for name in names)
            totals = f"SELECT count(*), sum(hash({', '.join(names)})), {sums} FROM (SELECT {hashes} FROM ({query}) t)"
            labels = [f"{table} row count", f"{table} rows", *(f"{table}.{name}" for name, _ in kinds)]
            result.update(zip(labels, db.sql(totals).fetchall()[0], strict=True))
        return result


def differences(expected: Digest, found: Digest) -> list[str]:
    return [label for label in expected | found if expected.get(label) != found.get(label)]


def parquet_files(lake: Path, table: str = TABLE) -> str:
    return literal(f"{lake / table}/**/*.parquet")


def _common(value: str, kind: DuckDBPyType, null: str, depth: int = 0) -> str:
    """SQL for a form of the value that doesn't depend on the type a tool chose for it."""
    if kind.id == "struct":
        members = sorted((name.lower(), cast(DuckDBPyType, member)) for name, member in kind.children)
        fields = ", ".join(f"'{n}': " + _common(f"({value})['{n}']", member, null, depth) for n, member in members)
        return f"CASE WHEN {value} IS NOT NULL THEN to_json({{{fields}}})::VARCHAR END"
    if kind.id == "list":
        element = _common(f"e{depth}", cast(DuckDBPyType, kind.children[0][1]), null, depth + 1)
        return f"to_json([{element} FOR e{depth} IN {value}])::VARCHAR"
    if kind.id == "date" or kind.id.startswith("timestamp"):
        return f"epoch_us({value}::TIMESTAMP)::VARCHAR"
    if kind.id == "varchar":
        # Some tools leave JSON's timestamps as text, and some read the null marker as null in text too.
        instant = f"epoch_us(try_cast({value} AS TIMESTAMP))::VARCHAR"
        text = f"nullif({value}, {literal(null)})" if null else value
        return rf"coalesce(CASE WHEN regexp_matches({value}, '^\d{{4}}-\d\d-\d\d') THEN {instant} END, {text})"
    if kind.id in ("boolean", "uuid"):
        return f"{value}::VARCHAR"
    # No input has whole numbers past 53 bits. Adding zero folds -0.0, which some dictionaries don't tell from 0.0.
    return f"({value}::DOUBLE + 0)::VARCHAR"
