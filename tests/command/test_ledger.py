"""Repeats, overwrites and deletes, and the commands that mend a table."""

import shutil
import tarfile
from pathlib import Path

import pytest


def test_a_second_run_changes_nothing_even_if_the_job_was_edited(lake):
    for name in ["a.csv", "_SUCCESS", ".hidden/b.csv", "c.csv.part", "old/d.csv"]:
        lake.put(name, "id,v\n1,2\n")
    assert lake.run(exclude=["old/**"])["skipped"] == 4
    before = {file: file.stat().st_mtime_ns for file in lake.path.rglob("*") if file.is_file()}
    report = lake.run(name="renamed", exclude=["old/**"], write={"compression": "zstd"})
    assert (report["objects"], report["skipped"]) == (0, 5)
    assert lake.command("convert", "lake/../in/a.csv", "lake", "--table", "t")["skipped"] == 1
    assert before == {file: file.stat().st_mtime_ns for file in lake.path.rglob("*") if file.is_file()}


def test_an_overwrite_replaces_rows_and_rejects_wherever_they_were(lake):
    lake.put("a.csv", "id,k\n1,x\n2,y\n3,y\nbad\n")
    lake.put("b.csv", "id,k\n4,x\n")
    lake.run(status=3, partition_by=["k"])
    lake.put("a.csv", "id,k\n1,z\n")
    assert lake.run()["rows_replaced"] == 3
    assert (lake.values("id"), lake.values("k"), lake.rejects()) == ([1, 4], ["z", "x"], [])


def test_a_bad_overwrite_leaves_the_earlier_rows(lake):
    lake.convert("a.json", '{"id":1}')
    lake.convert("a.json", '[{"id":2,"new":1},', status=1)
    assert (lake.rows(), list(lake.columns())) == ([{"id": 1}], ["id"])


def test_append_keeps_every_version(lake):
    for version in (1, 2):
        lake.put("a.csv", f"id,v\n{version},x\n")
        assert [lake.run(on_overwrite="append")["objects"] for _ in range(2)] == [1, 0]
    assert lake.values("id") == [1, 2]


@pytest.mark.parametrize(("policy", "ids"), [({}, [1, 1]), ({"on_delete": "remove"}, [1])])
def test_a_renamed_source(lake, policy, ids):
    source = lake.put("a.csv", "id,v\n1,x\n")
    lake.run(**policy)
    source.rename(source.with_name("b.csv"))
    notices = lake.run(**policy)["notices"]
    assert lake.values("id") == ids
    assert any("on_delete" in notice for notice in notices) == (not policy)


def test_a_missing_folder_removes_nothing(lake):
    lake.put("a.csv", "id,v\n1,x\n")
    lake.run(on_delete="remove")
    shutil.rmtree(lake.folder / "in")
    lake.run(status=1, on_delete="remove")
    assert lake.values("id") == [1]


def test_rejects_are_grouped_and_replayed_once_the_job_is_mended(lake):
    lake.put("a.csv", "id,day\n1,2024-01-01\n2,03/04/2024\n3,05/06/2024\n")
    lake.put("b.csv", b"id,day,name\n4,2024-01-02,cr\xe8me\n")
    lake.put("c.csv", "id,day\n5,2024-01-03\n")
    lake.run(status=1, columns={"day": "date"})
    shown = lake.command("rejects", "lake", "t")
    (group,) = shown["groups"]
    assert (group["count"], group["column"], group["examples"][0]["record"]) == (2, "day", "2,03/04/2024")
    assert [Path(failure["source"]).name for failure in shown["failures"]] == ["b.csv"]
    lake.write_job(columns={"day": "date"}, read={"date_order": "dmy", "encoding": "windows-1252"})
    assert [lake.command("replay", "jobs.yaml")["objects"] for _ in range(2)] == [2, 0]
    assert lake.values("id") == [1, 2, 3, 4, 5]
    assert lake.command("rejects", "lake", "t") == {"table": "t", "rows_rejected": 0, "groups": [], "failures": []}


def test_rebuild_applies_the_job_as_it_is_now_unless_a_source_is_gone(lake):
    source = lake.put("a.csv", "id,k,v\n1,x,007\n")
    lake.put("b.csv", "id,k,v\n2,y,8\n")
    lake.run()
    lake.write_job(partition_by=["k"], columns={"v": "int"})
    lake.command("rebuild", "jobs.yaml")
    rebuilt = lake.files()
    assert (lake.values("v"), len(rebuilt)) == ([7, 8], 2)
    source.unlink()
    lake.command("rebuild", "lake", "t", status=1)
    assert "a.csv" in lake.said
    assert lake.files() == rebuilt


def test_drop_forgets_everything_and_spares_other_files(lake):
    lake.convert("a.csv", "id,k\n1,x\n2,y\nbad\n", "--partition-by", "k", status=3)
    (lake.path / "t/_notes.txt").write_text("mine")
    lake.command("drop", "lake", "t")
    assert [file.name for file in lake.path.rglob("*") if file.is_file()] == ["_notes.txt"]
    assert lake.command("convert", "in/a.csv", "lake", "--table", "t", status=3)["rows_out"] == 2


@pytest.mark.parametrize(
    ("lost", "mend"), [("_inlay", "drop"), ("_inlay/tables", "drop"), ("_inlay/catalog", "rebuild"), ("t", "rebuild")]
)
def test_half_a_table_is_refused_with_the_command_that_mends_it(lake, lost, mend):
    lake.put("a.csv", "id,v\n1,x\n")
    lake.run()
    shutil.rmtree(lake.path / lost)
    lake.run(status=1)
    assert f"inlay {mend}" in lake.said
    lake.command(mend, "lake", "t")
    lake.run()
    assert lake.values("id") == [1]


def test_a_record_from_a_later_release_is_refused(lake):
    lake.convert("a.csv", "id,v\n1,x\n")
    record = lake.path / "_inlay/tables/t.json"
    record.write_text(record.read_text().replace('"format":1', '"format":99'))
    lake.convert("b.csv", "id,v\n2,x\n", status=1)
    assert "later release" in lake.said


def test_a_lake_of_format_1_opens_whole(lake):
    """The archive is never regenerated: every later release must read it."""
    with tarfile.open(Path(__file__).with_name("format-1.tar.gz")) as archive:
        archive.extractall(lake.folder, filter="data")
    assert lake.values("v") == [1, 2, 3]
    assert lake.command("rejects", "lake", "t")["rows_rejected"] == 1
    report = lake.convert("new.csv", "id,k,v\n4,x,word\n")
    assert (report["files_rewritten"], report["rows_canonical"]) == (2, 3)
    assert lake.values("v") == ["1", "2", "3", "word"]
