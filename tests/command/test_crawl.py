"""What `inlay crawl` makes of a folder. Athena isn't here, so its SerDes' rules are written out as expectations."""

import bz2
import gzip
import io
import json
import os
import re
import shutil

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from scripts import ROOT

from .test_feeds import FLOW, TRAIL_KEY, trail, trail_event

ORDERS = "id,item,price\n1,pen,1.5\n2,ink,20\n"
PEOPLE = "name,town,age\nAda,Oslo,36\n"


def crawl(lake, *options, status=0):
    return lake.command("crawl", "in", "lake", *options, status=status)


def entry(lake, name="in"):
    return lake.command("describe", "lake", name)["Table"]


def columns(lake, name="in"):
    return [(column["Name"], column["Type"]) for column in entry(lake, name)["StorageDescriptor"]["Columns"]]


def serde(lake, name="in"):
    info = entry(lake, name)["StorageDescriptor"].get("SerdeInfo")
    return info and (info["SerializationLibrary"].rpartition(".")[2], info["Parameters"])


def shapes(report):
    return {name: (table["partition_keys"], table["partitions"]) for name, table in report["tables"].items()}


def edit(lake, name, change):
    path = lake.path / f"_inlay/catalog/tables/{name}.json"
    table = json.loads(path.read_text())
    change(table)
    path.write_text(json.dumps(table))


def parquet(**data):
    output = io.BytesIO()
    pq.write_table(pa.table(data), output)
    return output.getvalue()


def test_the_messy_bucket_example(lake):
    shutil.copytree(
        ROOT / "examples/messy-bucket", lake.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("lake")
    )
    visits = lake.folder / "bucket/visits"
    report = lake.command("crawl", "jobs.yaml")
    assert shapes(report) == {"visits": (["year", "month", "day"], 3), "notes": ([], 0)}
    assert [place.rpartition("/")[2] for place in report["left_out"]] == ["unrelated.csv"]
    week = f"read_csv('{visits}/2015/01/0[1-7]/*')"
    expected = duckdb.sql(f"select visit_id, page, seconds from {week} order by 1").fetchall()
    assert lake.query("select visit_id, page, seconds from visits order by 1") == expected
    assert lake.query("select level, message from notes") == [("INFO", "pump started"), ("WARN", "pressure at 9 bar")]

    edit(lake, "visits", lambda table: table["columns"][2].update(Name="stay", Type="int"))
    (visits / "2015/01/03").mkdir()
    (visits / "2015/01/03/visits.csv").write_text("visit_id,page,seconds,at,bot\n8,/,2,2015-01-03 01:00:00,true\n")
    report = lake.command("crawl", "jobs.yaml", "--crawler", "visits")
    assert (report["objects_read"], report["tables"]["visits"]["partitions_added"]) == (1, 1)
    assert columns(lake, "visits")[2:] == [("stay", "int"), ("at", "timestamp"), ("bot", "boolean")]
    assert lake.query("select day, stay, bot from visits where day in ('03', '07') order by 1") == [
        ("03", 2, True),
        ("07", 95, None),
    ]


@pytest.mark.parametrize(
    ("files", "options", "expected"),
    [
        ({"ev/2017/01/a": ORDERS, "ev/2017/02/a": ORDERS}, [], {"ev": (["partition_0", "partition_1"], 2)}),
        ({"Day=1/eu/a": ORDERS, "day=2/us/a": ORDERS}, [], {"in": (["day", "partition_1"], 2)}),
        ({"t1/p1/a": ORDERS, "t2/p2/a": ORDERS}, [], {"t1": (["partition_0"], 1), "t2": (["partition_0"], 1)}),
        ({"raw/sold/a": ORDERS, "raw/returned/a": ORDERS}, [], {"sold": ([], 0), "returned": ([], 0)}),
        ({"raw/sold/a": ORDERS, "raw/returned/a": ORDERS}, ["--table-level", "2"], {"raw": (["partition_0"], 2)}),
        (
            {"eu/a": ORDERS, "us/a": ORDERS},
            ["--partition-names", "Region", "--prefix", "x_"],
            {"x_in": (["region"], 2)},
        ),
        ({"a/data/f": ORDERS, "b/data/f": PEOPLE}, [], {"a_data": ([], 0), "b_data": ([], 0)}),
        ({"y=1/a": '{"a":1,"b":2}', "y=2/a": '{"c":1,"d":2}'}, [], {"y_1": ([], 0), "y_2": ([], 0)}),
        ({"y=1/a": '{"a":1,"b":2}', "y=2/a": '{"c":1,"d":2}'}, ["--combine"], {"in": (["y"], 2)}),
        ({"orders.csv": ORDERS, "people_2024.csv": PEOPLE}, [], {"orders": ([], 0), "people": ([], 0)}),
        (
            {f"{day}/{name}/f": text for day in (1, 2) for name, text in [("sold", ORDERS), ("staff", PEOPLE)]},
            [],
            dict.fromkeys(["sold", "staff"], (["partition_0", "partition_1"], 2)),
        ),
        ({"d=1/a": ORDERS, "d=2/a": ORDERS, "d=2/more/a": ORDERS, "d=3/a": ORDERS}, [], {"in": (["d"], 3)}),
        (
            {"d=1/a": ORDERS, "d=1/_SUCCESS": "x", "d=1/empty": "", "README": "Some; words\nand; more\n"},
            [],
            {"in": (["d"], 1)},
        ),
    ],
)
def test_folders_become_tables(lake, files, options, expected):
    for name, text in files.items():
        lake.put(name, text)
    assert shapes(crawl(lake, *options)) == expected
    rows = sum(max(text.count("\n") - 1, 1) for text in files.values() if "," in text)
    assert sum(lake.query(f'select count(*) from "{name}"')[0][0] for name in expected) == rows
    again = crawl(lake, *options)
    assert (shapes(again), again["objects_read"]) == (expected, 0)
    assert {table["change"] for table in again["tables"].values()} == {"unchanged"}


def test_a_stray_file_splits_nothing_and_is_not_read(lake):
    for name in ("d=1/a.csv", "d=2/a.csv", "d=2/b.csv"):
        lake.put(name, ORDERS)
    stray = lake.put("d=2/people [old].csv", PEOPLE)
    report = crawl(lake, "--emit-jobs")
    assert (shapes(report), list(report["left_out"])) == ({"in": (["d"], 2)}, [str(stray)])
    assert any("Athena knows no exclusions" in notice for notice in report["notices"])
    assert lake.query('select count(*), count(id) from "in"') == [(6, 6)]
    assert lake.command("run", "jobs.yaml")["rows_out"] == 6
    converted = duckdb.sql(f"select d, sum(price) from '{lake.path}/in_parquet/*/*.parquet' group by 1 order by 1")
    assert converted.fetchall() == [(1, 21.5), (2, 43)]


LAZY, OPEN_CSV = ("LazySimpleSerDe", {"field.delim": ","}), ("OpenCSVSerde", {"separatorChar": ",", "quoteChar": '"'})


@pytest.mark.parametrize(
    ("text", "expected", "types"),
    [
        (
            "a,b,c,d\n1,2024-01-31,2024-01-31 10:00:00,TRUE\nNA,,,\n,2024-02-01,,false\n",
            LAZY,
            "bigint date timestamp boolean",
        ),
        ("a,b,c,d\n 1,31/01/2024,2024-01-31T10:00:00Z,007\n", LAZY, "string string string string"),
        ("a;b\n1,5;2\n2,25;3\n", ("LazySimpleSerDe", {"field.delim": ";"}), "string bigint"),
        ('a,b,c,d\n"x,y",1,2,2024-01-31\nz,2,,2024-01-31\n', OPEN_CSV, "string bigint string string"),
        ('a,b\n"C:\\new",1\n', ("OpenCSVSerde", OPEN_CSV[1] | {"escapeChar": "\0"}), "string bigint"),
        ('a,b\n"two\nlines",1\n', None, "string bigint"),
        (
            '{"Ship To":{"on":"2024-01-31","at":"2024-01-31T10:00:00Z"},"N":1}\n',
            ("JsonSerDe", {"mapping.ship_to": "ship to"}),
            "struct<on:date,at:string> bigint",
        ),
        ('[\n{"a":1}\n]\n', None, "bigint"),
        ('{"a":1}{"a":2}', None, "bigint"),
        ('{\n  "a": 1\n}\n', None, "bigint"),
    ],
)
def test_types_are_those_that_the_serde_parses(lake, text, expected, types):
    lake.put("file", text)
    report = crawl(lake)
    assert (serde(lake), [kind for _, kind in columns(lake)]) == (expected, types.split())
    assert any("Athena has no SerDe" in notice for notice in report["notices"]) == (expected is None)
    assert lake.query('select * from "in"')


@pytest.mark.parametrize(
    ("name", "contents", "has_serde"),
    [
        ("a.csv.gz", gzip.compress(ORDERS.encode()), True),
        ("a.csv.bz2", bz2.compress(ORDERS.encode()), True),
        ("a.csv", gzip.compress(ORDERS.encode()), False),
        ("a.csv", ORDERS.encode("utf-16"), False),
        ("a.csv", ("Sales in March\n\n" + ORDERS).replace("\n", "\r\n").encode("utf-8-sig"), True),
        ("a.xml", b"<all><o><id>1</id><item>pen</item></o><o><id>2</id><item>ink</item></o></all>", False),
        ("a", parquet(id=[1, 2], Item=["pen", "ink"]), True),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_spelling_is_queried_alike(lake, name, contents, has_serde):
    lake.put(name, contents)
    crawl(lake)
    assert bool(serde(lake)) == has_serde
    assert lake.query('select id, item from "in"') == [(1, "pen"), (2, "ink")]


def test_orc_and_avro_get_their_serdes(lake):
    schema, avro, orc = (
        {"type": "record", "name": "r", "fields": [{"name": "Id", "type": "int"}]},
        io.BytesIO(),
        io.BytesIO(),
    )
    fastavro.writer(avro, schema, [{"Id": 7}])
    pyarrow.orc.write_table(pa.table({"id": [8]}), orc)
    lake.put("a/f", avro.getvalue())
    lake.put("o/f", orc.getvalue())
    crawl(lake)
    assert json.loads(serde(lake, "a")[1]["avro.schema.literal"]) == schema
    assert (serde(lake, "o")[0], columns(lake, "a")) == ("OrcSerde", [("id", "int")])
    assert lake.query("select a.id + o.id from a, o") == [(15,)]


def test_csv_columns_in_another_order_are_never_mixed_up(lake):
    lake.put("d=1/a.csv", "a,b\n1,2\n")
    lake.put("d=2/a.csv", "b,a\n2,1\n")
    assert len(crawl(lake, "--dry-run")["tables"]) == 2
    assert not lake.path.exists()
    crawl(lake, "--combine")
    assert (serde(lake), lake.query('select distinct a, b from "in"')) == (None, [(1, 2)])


def test_a_column_with_a_keys_name_keeps_its_place(lake):
    lake.put("id=9/a.csv", ORDERS)
    crawl(lake)
    assert [name for name, _ in columns(lake)] == ["id_2", "item", "price"]
    assert lake.query('select id, id_2 from "in"') == [("9", 1), ("9", 2)]


def test_a_classifier_serves_queries_and_jobs_too(lake):
    lake.put("a.txt", "1^pen\n2^ink\n")
    crawl(lake, "--classifier", "{files: '*.txt', read: {delimiter: '^', header: [id, item]}}", "--table", "raw")
    assert lake.query("select * from raw") == [(1, "pen"), (2, "ink")]
    lake.run(**{"from": {"table": "raw"}})
    assert lake.values("item") == ["pen", "ink"]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("merge", [("a", "int"), ("b", "string"), ("mine", "string"), ("e", "bigint")]),
        ("replace", [("a", "double"), ("b", "string"), ("c", "bigint"), ("e", "bigint")]),
        ("log", [("a", "int"), ("b", "bigint"), ("mine", "string")]),
    ],
)
def test_update_policies(lake, policy, expected):
    lake.put("d=1/f", '{"a":1,"b":2,"c":3}')
    crawl(lake)

    def by_hand(table):
        table["columns"][0]["Type"], table["columns"][2] = "int", {"Name": "mine", "Type": "string"}
        table["parameters"]["owner"] = "sales"

    edit(lake, "in", by_hand)
    lake.put("d=2/f", '{"a":1.5,"b":"x","c":3,"e":4}')
    crawl(lake, "--on-change", policy)
    assert (columns(lake), entry(lake)["Parameters"]["owner"]) == (expected, "sales")
    assert len(lake.command("partitions", "lake", "in")["Partitions"]) == 2


@pytest.mark.parametrize(
    ("policy", "change", "left"), [("deprecate", "deprecated", 2), ("delete", "deleted", 1), ("log", "unchanged", 2)]
)
def test_delete_policies(lake, policy, change, left):
    files = [lake.put(name, ORDERS) for name in ("a/d=1/f", "b/f", "a/d=2/f")]
    crawl(lake)
    for file in files[:2]:
        file.unlink()
    tables = crawl(lake, "--on-delete", policy)["tables"]
    assert (tables["b"]["change"], tables["a"]["partitions"]) == (change, left)
    assert len(lake.command("describe", "lake")["TableList"]) == left
    lake.put("b/f", ORDERS)
    crawl(lake)
    assert "DEPRECATED_BY_CRAWLER" not in entry(lake, "b")["Parameters"]


def test_excluding_afterwards_takes_effect(lake):
    for day in (1, 2, 3):
        lake.put(f"d={day}/f", ORDERS)
    crawl(lake)
    assert shapes(crawl(lake, "--exclude", "d=3/**")) == {"in": (["d"], 2)}
    assert lake.query('select count(*) from "in"') == [(4,)]
    assert shapes(crawl(lake)) == {"in": (["d"], 3)}
    assert lake.query('select count(*) from "in"') == [(6,)]


def test_a_glob_or_one_file_takes_only_its_own(lake):
    lake.put("Sales 2024.csv", ORDERS)
    lake.put("other.csv", ORDERS)
    assert list(lake.command("crawl", "in/Sales 2024.csv", "lake")["tables"]) == ["sales"]
    assert lake.query("select count(*) from sales") == [(2,)]
    lake.command("crawl", "in/missing", "lake", status=2)


def test_only_samples_and_footers_are_read(lake):
    text = "id,name\n" + "".join(f"{n},name {n}\n" for n in range(60_000))
    originals = {"csv": lake.put("_csv", text), "parquet": lake.put("_parquet", parquet(id=range(100_000)))}
    for kind, original in originals.items():
        for number in range(50):
            path = lake.folder / f"in/{kind}/d={number % 5}/part-{number}.{kind}"
            path.parent.mkdir(parents=True, exist_ok=True)
            os.link(original, path)
    report = crawl(lake, "--sample-size", "1")
    assert report["objects_read"] == 10
    assert report["bytes_read"] <= 5 * (128 + 65) * 1024
    assert [crawl(lake, "--sample-size", "1")[count] for count in ("objects_read", "bytes_read")] == [0, 0]
    assert crawl(lake, "--sample-size", "1", "--full")["objects_read"] == 10


def test_a_malformed_record_is_reported_and_never_skipped(lake):
    lake.put("a.csv", ORDERS + "3,cap,2,extra\n")
    assert "malformed records" in crawl(lake)["notices"][0]
    assert "a.csv: row 4" in lake.command("query", "lake", 'select * from "in"', status=1)["error"]


def test_a_growing_folder_costs_only_its_new_files(lake):
    for number in range(12):
        os.utime(lake.put(f"part-{number}.csv", ORDERS), (number, number))
        if number >= 8:
            assert crawl(lake, "--sample-size", "3")["objects_read"] == (3 if number == 8 else 1)
    (survey,) = lake.path.glob("_inlay/crawls/*.json")
    assert survey.read_text().count("part-") == 4


def test_loaded_tables_and_crawled_ones_leave_each_other_alone(lake):
    lake.convert("a.csv", ORDERS)
    lake.command("crawl", "lake", "other")
    lake.command("convert", "in", "other", "--table", "t", status=1)
    lake.command("drop", "other", "t")
    assert (len(lake.rows()), lake.command("describe", "other")["TableList"]) == (2, [])
    lake.put("t/people.csv", PEOPLE)
    assert list(lake.command("crawl", "in/t", "lake")["tables"]) == ["in_t"]
    assert lake.command("crawl", "lake", "lake")["tables"] == {}
    lake.command("crawl", "lake", "--existing", "t", status=2)


def test_a_table_with_versions_is_left_alone(lake):
    for name in ("ice/data/a", "ice/metadata/1.metadata.json", "delta/a", "delta/_delta_log/0.json", "plain/a"):
        lake.put(name, parquet(id=[1]))
    report = crawl(lake)
    assert (list(report["tables"]), len(report["left_out"])) == (["plain"], 2)


def test_a_table_never_reads_the_data_sets_inside_its_folder(lake):
    lake.put("orders.csv", ORDERS)
    lake.put("staff/2024/a.csv", PEOPLE)
    assert sorted(crawl(lake)["tables"]) == ["orders", "staff"]
    lake.put("staff/2025/a.csv", PEOPLE)
    assert lake.query("select count(*) from orders") == [(2,)]


APACHE = '10.0.0.1 - bo [04/Mar/2021:05:06:07 +0000] "GET /x HTTP/1.1" 304 -\n'


@pytest.mark.parametrize(
    ("text", "read", "first"),
    [
        (APACHE, None, "10.0.0.1"),
        (f"shop.example:443 {APACHE}", None, "shop.example"),
        ('#Software: x\n#Fields: cs-method note sc-status\nGET "a b" 200\n', None, "GET"),
        ("k=7 (x)\n", {"regex": r"k=(?<the_key>\d+) \((?P<v>.*)\)"}, 7),
        ("ab  12\n", {"widths": [3, 3], "header": ["a", "n"]}, "ab"),
    ],
)
def test_a_regex_serde_has_a_group_for_each_column(lake, text, read, first):
    lake.put("file", text)
    crawl(lake, *(["--classifier", json.dumps({"read": read})] if read else []))
    name, parameters = serde(lake)
    assert (name, len(re.fullmatch(parameters["input.regex"], text.splitlines()[-1]).groups())) == (
        "RegexSerDe",
        len(columns(lake)),
    )
    assert lake.query('select * from "in"')[0][0] == first
    assert lake.run(**{"from": {"table": "in"}})["rows_out"] == 1


def test_cloudtrail_gets_its_input_format(lake):
    event = {"eventVersion": "1.08", "eventTime": "2024-01-31T10:00:00Z", "eventSource": "s3.amazonaws.com"}
    event |= {"eventName": "GetObject", "awsRegion": "eu-west-1", "requestParameters": {"key": "a"}}
    event |= {"eventID": "1", "userIdentity": {"type": "Root"}}
    lake.put("a.json.gz", gzip.compress(json.dumps({"Records": [event]}).encode()))
    crawl(lake)
    assert entry(lake)["StorageDescriptor"]["InputFormat"].endswith("CloudTrailInputFormat")
    assert lake.query('select eventtime, requestparameters from "in"') == [(event["eventTime"], '{"key":"a"}')]


@pytest.mark.parametrize("accounts", [["012345678901"], ["012345678901", "112345678901"]])
def test_the_smaller_feed_of_an_account_is_no_stray(lake, accounts):
    for account in accounts:
        lake.put(TRAIL_KEY.format("", "a").replace(accounts[0], account), trail(trail_event(1)))
        for day in range(1, 7):
            lake.put(f"AWSLogs/{account}/vpcflowlogs/eu-west-1/2024/05/0{day}/a.log", FLOW)
    tables = crawl(lake)["tables"]
    counts = {name: lake.query(f"select count(*) from {name}")[0][0] for name in tables}
    assert counts == {"cloudtrail": len(accounts), "vpcflowlogs": 6 * len(accounts)}
