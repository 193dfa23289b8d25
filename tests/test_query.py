"""`inlay query`, against DuckDB on the same files."""

import json
import subprocess

import duckdb
import pyarrow.parquet as pq
import pytest

from scripts import ROOT

FLIGHTS = ROOT / "examples/flights/flights.csv"


def convert(project, source, table="t", *arguments):
    done = project.command("convert", source, "lake", "--table", table, *arguments)
    assert done.returncode == 0, done.stderr


def ask(project, sql, *arguments):
    done = project.command("query", "lake", sql, "--json", *arguments)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def flights(project):
    convert(project, FLIGHTS, "t", "--partition-by", "origin,m=month(time_hour)")
    return project


@pytest.mark.parametrize(
    "sql",
    [
        "select count(*) as n from t",
        "select origin, count(dep_delay) as n, sum(distance) as miles from t group by origin order by origin",
        "select count(*) as n from t where origin = 'JFK' and m between '02' and '04' and dep_delay > 0",
        "select count(*) as n from t where origin = 'JFK' or carrier = 'UA'",
        "select count(*) as n from t where origin = (select max(origin) from t)",
        "select count(*) as n from t where origin = 'nowhere'",
        "select count(*) as n from t where time_hour >= timestamp '2013-06-01 00:00:00'",
        "select distinct m from t where lower(origin) like 'e%' order by m desc limit 3",
        "select a.dest, count(*) as n from t a join t b using (tailnum) where b.origin = 'LGA' group by 1 order by 1",
        """
        with daily as (select day, sum(distance + 1) as miles from t group by day having sum(distance) > 1)
        select day, sum(miles) over (order by day) as so_far, rank() over (order by miles) as place
        from daily order by 1
        """,
    ],
)
def test_answers_are_duckdbs(flights, sql):
    assert ask(flights, sql) == flights.query(sql)


def test_a_terminal_gets_a_table(project):
    project.write("a.json", [{"id": 1, "name": "a\x1b[31m"}, {"id": 20}])
    convert(project, "a.json")
    shown = project.command("query", "lake", "select * from t order by id").stdout
    assert [line.split() for line in shown.splitlines()] == [
        ["id", "name"],
        ["1", "a\\u{1b}[31m"],
        ["20", "NULL"],
        ["(2", "rows)"],
    ]


def test_a_long_table_says_what_it_leaves_out(flights):
    lines = flights.command("query", "lake", "select flight from t").stdout.splitlines()
    assert len(lines) == 1002
    assert lines[-1].startswith("(2,005 rows, the first 1000 shown")


def test_older_files_read_with_nulls(project):
    project.write("a.json", [{"id": 1, "s": {"a": 1}, "k": "x"}])
    project.write("b.json", [{"id": 2, "s": {"a": 2, "b": [True]}, "late": "2026-03-01"}])
    convert(project, "a.json", "t", "--partition-by", "k")
    convert(project, "b.json")
    assert ask(project, "select * from t order by id") == [
        {"id": 1, "s": {"a": 1, "b": None}, "late": None, "k": "x"},
        {"id": 2, "s": {"a": 2, "b": [True]}, "late": "2026-03-01", "k": None},
    ]
    assert ask(project, "select s.a as a from t where k is null") == [{"a": 2}]


def test_partitions_are_pruned_before_listing(flights):
    sql = "select count(*) as n from t where origin <> 'LGA' and m = 3"
    expected = flights.query(sql)
    # Listing these folders would fail.
    for folder in ("origin=LGA/m=03", "origin=JFK/m=04"):
        (flights.folder / "lake/t" / folder / "loop").symlink_to(".")
    assert ask(flights, sql) == expected
    assert flights.command("query", "lake", "select count(*) from t").returncode == 1


def test_only_the_columns_asked_for_are_read(project):
    project.write("a.csv", "id,name\n1,a\n2,b\n")
    convert(project, "a.csv")
    (path,) = project.folder.glob("lake/t/*.parquet")
    with path.open("r+b") as file:
        file.seek(pq.read_metadata(path).row_group(0).column(1).data_page_offset)
        file.write(b"\xff" * 8)
    assert ask(project, "select sum(id) as n from t") == [{"n": 3}]
    failed = project.command("query", "lake", "select name from t")
    assert failed.returncode == 1
    assert f"{path}: it is a Parquet file that is damaged" in failed.stderr


@pytest.mark.parametrize(
    ("sql", "complaint"),
    [
        ("drop table t", "only a query"),
        ("insert into t select * from t", "only a query"),
        ("copy t to 'out.csv'", "only a query"),
        ("explain analyze copy t to 'out.csv'", "not supported"),
        ("select * into u from t", "not supported"),
        ("select 1; select 2", "single SQL statement"),
        ("select * from tt", "did you mean `t`"),
        ("select nmae from t", "did you mean `name`"),
        ("select (1 from t", "Expected"),
    ],
)
def test_mistakes_and_writes_are_refused(project, sql, complaint):
    project.write("a.csv", "id,name\n1,a\n")
    convert(project, "a.csv")
    before = sorted(project.folder.rglob("*"))
    done = project.command("query", "lake", sql)
    assert done.returncode == 2
    assert complaint in done.stderr
    assert sorted(project.folder.rglob("*")) == before


@pytest.mark.parametrize("value", ["sum(n)", "n + n", "n * 2", "sum(n) over ()"])
def test_whole_numbers_never_wrap_round(project, value):
    project.write("a.csv", f"n\n{2**62}\n{2**62}\n")
    convert(project, "a.csv")
    assert project.command("query", "lake", f"select {value} from t").returncode == 1


@pytest.mark.parametrize(
    "sql",
    [
        "select id, pad from t order by pad limit 3 offset 5",
        "select max(place) as n from (select row_number() over (order by pad) as place from t)",
        "select count(*) as n from (select pad from t group by pad)",
        "select count(*) as n, max(a.pad) as a, min(b.pad) as b from t a join t b using (id)",
    ],
)
def test_a_query_larger_than_the_memory_spills(project, sql):
    # About 60 MB in memory.
    rows = "select range as id, md5(range::text) || repeat('x', 170) as pad from range(300000)"
    duckdb.execute(f"copy ({rows}) to '{project.folder}/big.parquet'")
    convert(project, "big.parquet")
    assert ask(project, sql, "--memory", "64MB") == project.query(sql)


def test_s3_with_glue(account, inlay):
    def run(*arguments):
        command = [inlay, *arguments, "--database", account.database, "--json"]
        return subprocess.check_output(command, env=account.moto.environment(), text=True)

    run("convert", FLIGHTS, account.lake, "--partition-by", "origin")
    counts = "select origin, count(*) as n, max(distance) as far from {} where origin <> 'EWR' group by 1 order by 1"
    expected = duckdb.sql(counts.format(f"'{FLIGHTS}'")).to_arrow_table().to_pylist()
    account.upload("lake/flights/origin=EWR/broken.parquet", "never read")
    for table in ("flights", f"{account.database}.flights"):
        assert [json.loads(line) for line in run("query", account.lake, counts.format(table)).splitlines()] == expected


def test_a_fraction_is_not_read_as_a_count_of_nanoseconds(flights):
    done = flights.command("query", "lake", "select to_timestamp('2024-03-09 10:11:12.5', '%F %T.%f')")
    assert done.returncode == 2
    assert "write `%.f`" in done.stderr
