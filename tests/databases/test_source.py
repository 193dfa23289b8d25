"""PostgreSQL read in full."""

import json
from decimal import Decimal

import pytest

DOCUMENT = '{"n": 12345678901234567890.1234567890123, "Key A": [1, null, {"é": "x\\ty"}], "key_a": 1.10}'
EVERY_TYPE = f"""
    create type mood as enum ('glad');
    create domain positive as int check (value > 0);
    create table every (
        id bigint, small int2, whole positive, single real, double float8, price numeric(38, 9), free numeric,
        cash money, flag bool, day date, at timestamptz, local timestamp, bytes bytea, words text, padded char(4),
        data jsonb, raw json, key uuid, feeling mood, span interval, clock time, ids int[], tags text[],
        prices numeric(4, 2)[], blobs bytea[]
    );
    insert into every values (
        1, -32768, 7, 0.1, 0.30000000000000004, 99999999999999999999999999999.999999999, 1e40 + 0.50, 12.5, true,
        '0001-01-01', '2024-03-09 07:00:00.000001+02', '9999-12-31 23:59:59.999999', '\\x00ff5c', E'a\\t"b"\\r\\n\\\\N',
        'ab', '{DOCUMENT}', '{{"a":  1, "a": 2}}', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'glad', '-1 day +2 hours',
        '23:59:59.5', '{{1,NULL}}', array['NULL', null, 'a,"b"\\', ''], '{{-0.05}}', array['\\xff'::bytea]
    );
    insert into every (id, single, double, words, data, ids) values (2, 'NaN', '-Infinity', '', 'null', '{{}}');
    insert into every (id, words, data) values (3, 'NA', '"007"');
    insert into every default values;
"""


def test_types_come_from_the_database_and_values_stay_exact(lake, db):
    db(EVERY_TYPE)
    assert lake.read(db.table("every"))["rows_out"] == 4
    typed = {name: ty for name, ty in lake.columns().items() if ty != "string"}
    assert typed == {
        **{"id": "bigint", "small": "smallint", "whole": "int", "single": "float", "double": "double"},
        **{"price": "decimal(38,9)", "flag": "boolean", "day": "date", "at": "timestamp", "local": "timestamp"},
        **{"bytes": "binary", "ids": "array<int>", "tags": "array<string>", "prices": "array<decimal(4,2)>"},
        "blobs": "array<binary>",
    }
    first, second, third, empty = lake.rows()
    assert json.loads(first.pop("data"), parse_float=str) == json.loads(DOCUMENT, parse_float=str)
    assert first == {
        **{"id": 1, "small": -32768, "whole": 7, "single": pytest.approx(0.1), "double": 0.30000000000000004},
        **{"price": Decimal("9" * 29 + "." + "9" * 9), "free": "1" + "0" * 40 + ".50", "cash": "12.50", "flag": True},
        **{"day": "0001-01-01", "at": "2024-03-09T05:00:00.000001", "local": "9999-12-31T23:59:59.999999"},
        **{"bytes": b"\0\xff\\", "words": 'a\t"b"\r\n\\N', "padded": "ab  ", "raw": '{"a":  1, "a": 2}'},
        **{"key": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "feeling": "glad", "span": "-1 days +02:00:00"},
        **{"clock": "23:59:59.5", "ids": [1, None], "tags": ["NULL", None, 'a,"b"\\', ""]},
        **{"prices": [Decimal("-0.05")], "blobs": [b"\xff"]},
    }
    assert (second["words"], second["data"], second["ids"], second["double"]) == ("", "null", [], float("-inf"))
    assert (third, empty) == ({"id": 3, "words": "NA", "data": '"007"'}, {})


def test_every_type_survives_a_copy_between_tables(lake, db):
    db(EVERY_TYPE + "create table twin (like every);")
    assert lake.read(db.table("every"), to=db.table("twin"))["rows_sent"] == 4
    assert db("select twin::text from twin order by id") == db("select every::text from every order by id")


def test_a_value_that_its_type_cannot_hold_makes_the_column_text(lake, db):
    db("""
        create table odd (id int, until date, at timestamptz, amount numeric(5, 2), grid int[], shifted int[]);
        insert into odd values (1, '2024-01-02', '2024-01-02 00:00Z', 1.5, '{1}', '{1}'),
            (2, 'infinity', '0044-03-15 00:00Z BC', 'NaN', '{{1,2},{3,4}}', '[0:1]={5,6}');
        create table twin (like odd);
    """)
    report = lake.read(db.table("odd"), to=db.table("twin"))
    assert lake.values("until") == ["2024-01-02", "infinity"]
    assert lake.values("amount") == ["1.50", "NaN"]
    assert "`until` holds a value that no date can, so it is read as text" in report["notices"]
    assert db("select twin::text from twin order by id") == db("select odd::text from odd order by id")


def test_a_declared_type_rejects_what_does_not_fit(lake, db):
    db("create table sums as values (1, 1.25), (2, 1.255)")
    lake.read(db.table(query="select column1 as id, column2 as n from sums;"), 3, columns={"n": "decimal(9,2)"})
    assert lake.values("n") == [Decimal("1.25")]
    assert [(reject["line"], reject["column"]) for reject in lake.rejects()] == [(2, "n")]


def test_each_read_replaces_the_table_unless_nothing_has_changed(lake, db):
    db("create table t as select generate_series(1, 3) as id")
    source = db.table("t")
    lake.read(source)
    assert lake.read(source)["skipped"] == 1
    db("delete from t where id = 2; alter table t add note text default 'x', alter id type bigint")
    assert lake.read(source)["rows_replaced"] == 3
    assert lake.rows() == [{"id": 1, "note": "x"}, {"id": 3, "note": "x"}]
    lake.read(source, steps=[{"filter": "id > 1"}])
    assert lake.values("id") == [3]
    db("delete from t")
    lake.read(source)
    assert lake.rows() == []


def test_a_failed_read_leaves_the_earlier_rows(lake, db):
    lake.read(db.table(query="select 1 as id -- a comment"))
    lake.read(db.table(query="select 1 / (50000 - n) as id from generate_series(1, 50000) n"), 1)
    assert "division by zero" in lake.said
    lake.command("rebuild", "jobs.yaml", status=1)
    lake.command("sweep", "lake")
    assert lake.values("id") == [1]


def test_many_rows_and_repeated_names(lake, db):
    query = "select n as id, md5(n::text) as id, n % 3 as part from generate_series(1, 100000) n"
    lake.read(db.table(query=query), partition_by=["part"])
    totals = lake.command("query", "lake", "select sum(id) s, count(distinct id_2) n, count(distinct part) p from t")
    assert totals == {"s": 5000050000, "n": 100000, "p": 3}


def test_names_stay_names(lake, db):
    name, column = 'a.b"; drop table kept; --', 'Id"; --'
    db("""
        create table kept (); create schema "Odd One";
        create table "Odd One"."a.b""; drop table kept; --" as select $$it's \\$$ as "Id""; --";
    """)
    source, target = db.table(name, schema="Odd One", incremental=column), db.table(f"{name}'", schema="Odd One")
    assert [lake.read(source, to=target)["rows_sent"] for _ in range(2)] == [1, 0]
    assert db('''select * from "Odd One"."a.b""; drop table kept; --'"''') == [("it's \\",)]
    assert db("select count(*) from kept") == [(0,)]


@pytest.mark.parametrize("query", ["select 1) t; drop table kept; select * from (select 1", "select nextval('ids')"])
def test_a_query_cannot_write(lake, db, query):
    db("create table kept (); create sequence ids")
    lake.read(db.table(query=query), 1)
    assert db("select is_called, (select count(*) from kept) from ids") == [(False, 0)]


def test_dropped_values_never_reach_the_lake(lake, db):
    db("create table people as select 1 as id, 'q7@wz9.example' as email")
    lake.read(db.table("people"), steps=[{"drop": ["email"]}], write={"compression": "none"})
    assert b"wz9" not in lake.stored()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scope": "all"}, "use `scope: object`"),
        ({"on_delete": "remove"}, "don't apply to a database"),
        ({"from": ["in/", {"dynamodb": {"table": "t"}}]}, "all that `from` holds"),
        ({"from": {"postgres": {"connection": "postgres://db/d"}}}, "either a `table`"),
        ({"from": {"postgres": {"connection": "postgres://db/d", "tabel": "t"}}}, "did you mean `table`"),
        ({"to": {"dynamodb": {"table": "u"}}, "write": {"table_format": "iceberg"}}, "use a Hive table"),
    ],
)
def test_mistakes_in_the_job(lake, settings, message):
    lake.write_job(**{"from": {"dynamodb": {"table": "t"}}} | settings)
    lake.command("check", "jobs.yaml", status=2)
    assert message in lake.said


def test_an_address_gains_no_mask(lake, db):
    db("create table hosts as select '10.0.0.1'::inet as one, '{::1,10.0.0.0/8}'::inet[] as many")
    lake.read(db.table("hosts"))
    assert lake.rows() == [{"one": "10.0.0.1", "many": ["::1", "10.0.0.0/8"]}]


@pytest.mark.parametrize("ending", ["; -- it's done; é", " /* a; */ ; ;\r\n/* b; /* c */ */\n", " -- a;", ";\n--\n"])
def test_a_query_may_end_with_semicolons_and_comments(lake, db, ending):
    lake.read(db.table(query="select 'a; -- b' as a, E'\\'; --' as b, $x$; /*$x$ as c" + ending))
    assert lake.rows() == [{"a": "a; -- b", "b": "'; --", "c": "; /*"}]
