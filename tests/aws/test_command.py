"""The command with s3:// URLs and Glue."""

import json
import subprocess

import duckdb
import pytest

from .envelopes import s3

TRIPS = "id,city\n1,Oslo\n2,Rome\n"


@pytest.fixture
def run(inlay, moto):
    def run(*arguments, **settings):
        command = [inlay, *arguments]
        return subprocess.run(command, env=moto.environment(**settings), capture_output=True, text=True, check=False)

    return run


def report(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_from_s3_to_glue_and_again_changes_nothing(account, run):
    account.upload("trips/a.csv", TRIPS)
    glue = ["--database", account.database, "--json"]
    convert = ["convert", account.url("trips/"), account.lake, "--partition-by", "city", *glue]
    assert report(run(*convert))["rows_out"] == 2
    assert report(run(*convert))["rows_out"] == 0
    assert account.rows("trips") == [(1, "Oslo"), (2, "Rome")]
    described = report(run("describe", account.lake, "trips", *glue))
    assert sorted(partition["Values"] for partition in described["Partitions"]) == [["Oslo"], ["Rome"]]


def test_the_command_and_a_function_share_one_ledger(account, run):
    key = account.upload("incoming/trips/a.csv", TRIPS)
    report(run("convert", account.url("incoming/trips/"), account.lake, "--database", account.database, "--json"))
    assert account.function("convert").invoke(s3(account.bucket, key)).reply["rows_out"] == 0
    assert account.rows("trips") == [(1, "Oslo"), (2, "Rome")]


def test_from_a_local_file_to_an_embedded_catalog_on_s3(account, run, tmp_path):
    (tmp_path / "trips.csv").write_text(TRIPS)
    assert report(run("convert", tmp_path / "trips.csv", account.lake, "--json"))["rows_out"] == 2
    table = report(run("describe", account.lake, "trips", "--json"))["Table"]
    assert table["StorageDescriptor"]["Location"] == f"{account.lake}trips/"
    assert (len(account.objects("lake/trips/")), account.table_names()) == (1, [])


def test_from_s3_to_a_local_lake_with_an_endpoint_set_for_s3(account, run, tmp_path):
    source = account.url(account.upload("trips.csv", TRIPS))
    # A host name, because the SDK uses path-style addresses for an IP address without being told.
    endpoints = {"AWS_ENDPOINT_URL_S3": f"http://localhost:{account.moto.port}"}
    report(run("convert", source, tmp_path, "--json", NO_PROXY="localhost", no_proxy="localhost", **endpoints))
    assert duckdb.sql(f"from '{tmp_path}/trips/*.parquet' order by all").fetchall() == [(1, "Oslo"), (2, "Rome")]


def test_a_missing_bucket_is_named(run, tmp_path):
    result = run("convert", "s3://no-such-bucket/trips/", tmp_path)
    assert result.returncode == 1
    assert "no-such-bucket" in result.stderr
    assert "check the bucket's name" in result.stderr


def test_missing_credentials_say_what_to_set(account, run, tmp_path):
    result = run("convert", account.url("trips/"), tmp_path, AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="")
    assert result.returncode == 1
    assert "AWS_PROFILE" in result.stderr
