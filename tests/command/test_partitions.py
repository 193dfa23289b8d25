"""Partition keys, the files in each partition, and how those files are written."""

import hashlib
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

FLIGHTS = Path(__file__).parents[2] / "examples/flights/flights.csv"
NULL = "__HIVE_DEFAULT_PARTITION__"


def test_flights_by_origin_and_month_equal_duckdb(lake):
    lake.command("convert", FLIGHTS, "lake", "--table", "t", "--partition-by", "origin,m=month(time_hour)")
    assert len(lake.describe()["Partitions"]) == len(lake.files()) == 36
    database = duckdb.connect()
    database.execute("set TimeZone = 'UTC'")
    source = f"select *, strftime(time_hour, '%m') m from read_csv('{FLIGHTS}', nullstr = 'NA')"
    table = f"select * replace (nullif(tailnum, 'NA') as tailnum) from read_parquet('{lake.path}/t/*/*/*.parquet')"
    columns = ", ".join(database.sql(source).columns)
    for first, second in [(source, table), (table, source)]:
        assert (
            database.sql(f"select {columns} from ({first}) except all select {columns} from ({second})").shape[0] == 0
        )


def test_no_value_leaves_the_table_folder(lake):
    values = ["../../up", "..", "/etc", "a=b%2F", "x\ny", "é ü", "007"]
    lake.convert(
        "a.csv", "id,k\n" + "".join(f'{n},"{value}"\n' for n, value in enumerate([*values, ""])), "--partition-by", "k"
    )
    assert lake.values("k") == [*values, NULL]
    assert sorted(part["Values"][0] for part in lake.describe()["Partitions"]) == sorted([*values, NULL])
    assert sorted(lake.folder.rglob("*.parquet")) == lake.files()
    assert list(lake.columns()) == ["id"]


def test_a_value_too_long_for_a_folder_rejects_its_record(lake):
    lake.convert("a.csv", f"id,k\n1,{'x' * 300}\n2,y\n", "--partition-by", "k", status=3)
    assert lake.values("id") == [2]


def test_time_functions_follow_the_zone_and_not_the_type(lake):
    lake.put("a.json", '{"id":1,"at":"2024-01-01T02:00:00Z"}\n{"id":2,"at":1704074400000}\n{"id":3}\n{"id":4,"at":"x"}')
    lake.run(status=3, partition_by=["d=date(at)", "h=hour(at)", "y=year(at)"], timezone="America/New_York")
    assert [lake.values(key) for key in "dhy"] == [[value, value, NULL] for value in ["2023-12-31", "21", "2023"]]


def test_a_bucket_does_not_depend_on_the_inferred_type(lake):
    buckets = []
    for name, extra in [("whole", ""), ("fraction", "99,2.5\n"), ("text", "99,word\n")]:
        lake.convert(
            f"{name}.csv",
            "id,k\n" + "".join(f"{n},{n}\n" for n in range(20)) + extra,
            "--partition-by",
            "b=bucket(4, k)",
        )
        buckets.append(lake.values("b")[:20])
        lake.command("drop", "lake", "t")
    assert buckets[0] == buckets[1] == buckets[2]
    assert set(buckets[0]) == set("0123")


def test_a_nested_path_is_a_key_and_stays_in_its_struct(lake):
    lake.convert("a.json", '{"by":{"team":"ops"}}', "--partition-by", "by.team")
    assert lake.rows() == [{"by": {"team": "ops"}, "by_team": "ops"}]


def test_captures_become_columns_and_keys(lake):
    lake.put("north/sales_20240131.csv", "id,v\n1,2\n")
    lake.put("north/notes.txt", "not a match")
    report = lake.run(partition_by=["year", "month"], **{"from": "in/{region}/*_{year:4}{month:2}{day:2}.{csv,tsv}"})
    assert lake.rows() == [{"id": 1, "v": 2, "region": "north", "day": "31", "year": "2024", "month": "01"}]
    assert report["skipped"] == 1


def test_a_key_that_starts_with_an_underscore_hides_nothing(lake):
    lake.put("_day=1/a.csv", "id,v\n1,2\n")
    lake.run()
    assert lake.rows() == [{"id": 1, "v": 2, "_day": "1"}]


def test_folder_keys_are_kept_and_replace_an_equal_column(lake):
    lake.put("month=03/a.csv", "id,month\n1,3\n")
    lake.run()
    assert lake.rows() == [{"id": 1, "month": "03"}]
    lake.put("month=04/b.csv", "id,month\n2,5\n")
    lake.run()
    assert (lake.values("month"), lake.values("month_2")) == (["03", "04"], [3, 5])


@pytest.mark.parametrize(
    ("keys", "status", "said"),
    [
        ("orign", 1, "did you mean `origin`"),
        ("id=day(at)", 1, "name of a column"),
        ("d=dya(at)", 2, "`day`"),
        ("id,origin,at", 1, "every column"),
    ],
)
def test_wrong_keys_are_named_and_fix_nothing(lake, keys, status, said):
    contents = "id,origin,at\n1,EWR,2024-01-01\n"
    lake.convert("a.csv", contents, "--partition-by", keys, status=status)
    assert said in lake.said
    assert lake.convert("a.csv", contents, "--partition-by", "origin")["rows_out"] == 1


def test_a_table_keeps_its_keys(lake):
    lake.convert("a.csv", "id,k\n1,x\n", "--partition-by", "k")
    lake.convert("b.csv", "id,k\n2,y\n")
    lake.convert("c.csv", "id,k\n3,z\n", "--partition-by", "id", status=1)
    assert "inlay rebuild" in lake.said
    assert lake.values("k") == ["x", "y"]


def test_many_objects_give_one_file_for_each_partition(lake):
    for n in range(60):
        lake.put(f"{n}.csv", f"id,k\n{n},k{n % 3}\n")
    assert lake.run(partition_by=["k"])["files"] == len(lake.files()) == 3
    assert lake.values("id") == list(range(60))


@pytest.mark.parametrize("step", [1, 3600])
def test_a_series_that_starts_again_gets_a_dictionary(lake, step):
    rows = [(station, 1_700_000_000 + step * tick) for station in range(6) for tick in range(6000)]
    lake.put("a.csv", "station,at\n" + "".join(f"{station},{at}\n" for station, at in rows))
    lake.run()
    file = pq.ParquetFile(lake.files()[0])
    assert file.metadata.row_group(0).column(1).has_dictionary_page
    assert file.read()["at"].to_pylist() == [at for _, at in rows]


@pytest.mark.parametrize(
    ("kind", "spell"),
    [
        ("string", lambda n: hashlib.md5(str(n % 6000).encode()).hexdigest()),
        ("bigint", lambda n: (n % 6000) ** 4 * 7919 % 10**15),
        ("decimal(38,2)", lambda n: f"{n * n % 1999 / 100 - 9.99:.2f}"),
    ],
)
def test_values_that_repeat_take_no_more_room_than_pyarrow_gives_them(lake, tmp_path, kind, spell):
    values = [str(spell(n)) for n in range(60_000)]
    lake.put("a.csv", "v\n" + "\n".join(values))
    lake.run(columns={"v": kind})
    table = pq.ParquetFile(lake.files()[0]).read()
    assert list(map(str, table["v"].to_pylist())) == [value.replace("-0.00", "0.00") for value in values]
    pq.write_table(table, tmp_path / "theirs.parquet")
    assert lake.files()[0].stat().st_size < 1.1 * (tmp_path / "theirs.parquet").stat().st_size


def test_other_readers_can_use_the_bounds_of_doubles(lake):
    lake.put("a.json", '{"x": 1.5, "name": "a", "in": {"y": -0.25}}\n{"x": -2.5, "name": "b", "in": {"y": 7.5}}\n')
    lake.run()
    group = pq.ParquetFile(lake.files()[0]).metadata.row_group(0)
    bounds = [(group.column(at).statistics.min, group.column(at).statistics.max) for at in range(3)]
    assert bounds == [(-2.5, 1.5), ("a", "b"), (-0.25, 7.5)]


@pytest.mark.parametrize("codec", ["snappy", "zstd", "gzip", "none"])
def test_codecs_and_statistics(lake, codec):
    lake.put("a.csv", "id,name\n" + "".join(f"{n},tree number {n * 7919 % 5000}\n" for n in range(5000)))
    lake.run(write={"compression": codec})
    chunk = pq.ParquetFile(lake.files()[0]).metadata.row_group(0).column(0)
    assert chunk.compression.lower() == codec.replace("none", "uncompressed")
    assert (chunk.statistics.min, chunk.statistics.max, chunk.statistics.null_count) == (0, 4999, 0)
    assert lake.values("name") == [f"tree number {n * 7919 % 5000}" for n in range(5000)]


def test_millis_on_request(lake):
    lake.put("a.csv", "id,at\n1,1969-12-31T23:59:59.123456Z\n")
    lake.run(write={"timestamps": "millis"})
    assert pq.read_schema(lake.files()[0]).field("at").type.unit == "ms"
    assert lake.values("at") == ["1969-12-31T23:59:59.123000"]


def test_files_roll_and_all_get_a_key_that_comes_late(lake):
    lake.put(
        "a.json",
        "".join(f'{{"id":{n},"s":{{"a":{n * n}}}}}\n' for n in range(300_000)) + '{"id":300000,"s":{"b":1},"c":2}',
    )
    lake.run(write={"file_size": "1MB"})
    assert len(lake.files()) > 1
    assert all(file.stat().st_size < 2_000_000 for file in lake.files())
    totals = f"select count(*), sum(s.a), sum(s.b), sum(c) from read_parquet('{lake.path}/t/*.parquet')"
    assert duckdb.sql(totals).fetchall() == [(300_001, sum(n * n for n in range(300_000)), 1, 2)]
