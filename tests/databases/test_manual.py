"""The jobs files and commands of docs/databases.md, with only their places changed."""

import json
import re
import shlex
import shutil

import duckdb
import jsonschema
import pytest
import yaml

from scripts import ROOT

from .server import PASSWORD
from .test_dynamodb import Table

PAGE = (ROOT / "docs/databases.md").read_text()
SCHEMA = json.loads((ROOT / "docs/jobs.schema.json").read_text())


def run(lake, job, status=0, **places):
    [text] = [block for block in re.findall(r"```yaml\n(.*?)```", PAGE, re.S) if f"  {job}:" in block]
    jsonschema.validate(yaml.safe_load(text), SCHEMA)
    for pattern, place in {r'postgres://[^\s"]*': places.get("url"), "s3://inlay-demo/": places.get("s3")}.items():
        text = re.sub(pattern, place or "", text)
    (lake.folder / "jobs.yaml").write_text(text)
    return lake.command("run", "jobs.yaml", status=status)


def test_a_copy_with_a_cast_keeps_jsonb(lake, db):
    db("""
        create table scores (id int, class text, data jsonb);
        insert into scores values (1, '7', '{"b": [1.10, {"A b": null}], "n": 1e30}'), (2, 'x', '{}'), (3, null, null);
    """)
    assert run(lake, "scores", 3, url=db.url)["rows_rejected"] == 1
    assert db.types("scores_clean") == {"id": "integer", "class": "integer", "data": "jsonb"}
    expected = db("select id, class::int, data::text from scores where id <> 2 order by id")
    assert db("select id, class, data::text from scores_clean order by id") == expected


def test_an_incremental_read_with_a_secret(lake, db, aws):
    db("create schema sales; create table sales.orders as select 1 as id, now() as updated_at")
    aws.client("secretsmanager").create_secret(Name="prod/shop", SecretString=PASSWORD)
    assert [run(lake, "orders", url=db.url)["rows_out"] for _ in range(2)] == [1, 0]


def test_csv_to_postgres(lake, db):
    flights = ROOT / "examples/flights/flights.csv"
    shutil.copytree(flights.parent, lake.folder / "examples/flights")
    db("create schema staging")
    run(lake, "flights", url=db.url)
    query = "select origin, count(*), count(dep_time), sum(distance), count(distinct time_hour) from {} group by 1"
    expected = duckdb.sql(query.format(f"read_csv('{flights}', nullstr = ['NA', ''])")).fetchall()
    assert sorted(db(query.format("staging.flights"))) == sorted(expected)


def test_between_dynamodb_tables(lake, aws):
    source, target = Table(aws, "Sessions"), Table(aws, "LongSessions")
    source.put("a", seconds={"N": "5"})
    source.put("b", seconds={"N": "5000"})
    run(lake, "sessions")
    assert target.items() == {"b": {"seconds": {"N": "5000"}}}


def test_crawls(lake, db, aws):
    db("create table t (id int)")
    Table(aws, "Carts").put("a")
    commands = re.findall(r"^inlay (crawl .*)", PAGE, re.M)
    reports = [lake.command(*shlex.split(re.sub(r"postgres://\S*", db.url, command))) for command in commands]
    assert [list(report["tables"]) for report in reports] == [[f"{db.name}_public_t"], ["carts"]]


def test_redshift_gets_a_manifest_and_statements(lake, aws, account):
    for name, row in enumerate(['{"id": 1, "at": "2024-03-09T07:00:00Z"}', '{"id": 2, "who": {"x": 1}}']):
        account.upload(f"clicks/{name}.json", row)
        run(lake, "clicks", s3=account.url(""))

    def read(name):
        return account.s3.get_object(Bucket=account.bucket, Key=f"lake/_inlay/redshift/clicks/{name}")["Body"].read()

    files = account.s3.list_objects_v2(Bucket=account.bucket, Prefix="lake/clicks/")["Contents"]
    assert len(files) == 2
    assert json.loads(read("manifest.json"))["entries"] == [
        {"url": account.url(file["Key"]), "mandatory": True, "meta": {"content_length": file["Size"]}} for file in files
    ]
    [statements] = re.findall(r"```sql\n(.*?)```", PAGE, re.S)
    assert read("copy.sql").decode() == statements.replace("s3://inlay-demo/", account.url(""))


@pytest.mark.parametrize(("is_local", "problem"), [(True, "only from S3"), (False, "lose the partition column `k`")])
def test_what_redshift_cannot_load(lake, aws, account, is_local, problem):
    job = {"from": str(lake.put("a.csv", "id,k\n1,a\n")), "partition_by": ["k"], "to": {"redshift": {"table": "t"}}}
    (lake.folder / "jobs.yaml").write_text(
        json.dumps({"lake": "lake" if is_local else account.lake, "jobs": {"t": job}})
    )
    lake.command("run", "jobs.yaml", status=1)
    assert problem in lake.said
