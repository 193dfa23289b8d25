"""`inlay compact` and `inlay adopt`, judged by PyIceberg and ClickHouse."""

import os
import subprocess
import time

import pyarrow as pa
import pytest

from .iceberg import SOURCE, commit_deletes

UPSERT = {"key": "id", "order_by": "v", "delete_when": "op = 'D'"}


def compact(lake, *options):
    return lake.command("compact", "lake", "t", *options)


def live(lake):
    return list(lake.table().scan().plan_files())


def stored(lake, ending):
    return sorted((lake.path / "t").rglob(f"*.{ending}"))


def age(folder, days):
    for path in folder.rglob("*"):
        os.utime(path, (time.time() - days * 86400,) * 2)


def load_each(lake, count, **settings):
    for number in range(count):
        lake.put(f"{number}.csv", f"id,p\n{2 * number},a\n{2 * number + 1},b\n")
        lake.run(**settings)


def test_small_files_merge_and_a_source_can_still_be_replaced(iceberg):
    load_each(iceberg, 4, partition_by=["p"])
    before = iceberg.rows()
    report = compact(iceberg)
    assert (report["files_merged"], report["files_written"], report["files_deleted"]) == (8, 2, 0)
    assert (iceberg.rows(), iceberg.operations()[-1]) == (before, "replace")
    assert len(iceberg.table().current_snapshot().manifests(iceberg.table().io)) == 1
    assert iceberg.table().scan(snapshot_id=iceberg.table().snapshots()[1].snapshot_id).to_arrow().num_rows == 4

    version = iceberg.table().metadata_location
    assert compact(iceberg)["files_merged"] == 0
    assert iceberg.table().metadata_location == version
    iceberg.put("1.csv", "id,p\n9,a\n")
    assert iceberg.run(partition_by=["p"])["objects"] == 1
    assert iceberg.values("id") == [0, 1, 4, 5, 6, 7, 9]


def test_files_are_merged_only_up_to_the_target_size(iceberg):
    for number in range(6):
        iceberg.put(
            f"{number}.csv", "id,v\n" + "".join(f"{number}{n:03},x{os.urandom(20).hex()}\n" for n in range(200))
        )
        iceberg.run(write={"table_format": "iceberg", "file_size": 25_000}, columns={"id": "bigint"})
    assert compact(iceberg)["files_merged"] == 6
    assert [task.file.record_count for task in live(iceberg)] == [400] * 3
    assert compact(iceberg)["files_merged"] == 0


def test_deletes_are_applied_and_a_deleted_key_stays_deleted(iceberg):
    iceberg.put("a.csv", "op,id,v\nI,1,1\nI,2,1\nI,3,1\n")
    iceberg.run(upsert=UPSERT)
    iceberg.put("b.csv", "op,id,v\nU,1,5\nD,2,5\n")
    iceberg.run(upsert=UPSERT)
    age(iceberg.path, 10)
    compact(iceberg, "--keep", "0s")
    assert [task.delete_files for task in live(iceberg)] == [set()]
    assert (len(iceberg.table().snapshots()), len(stored(iceberg, "parquet"))) == (1, 1)
    iceberg.put("c.csv", "op,id,v\nU,1,2\nU,2,2\nU,3,2\n")
    iceberg.run(upsert=UPSERT)
    assert [(row["id"], row["v"]) for row in iceberg.rows()] == [(1, 5), (3, 2)]


def test_a_large_file_keeps_a_few_deletes_unless_all_is_asked(iceberg):
    settings = {"upsert": UPSERT, "write": {"file_size": 100}}
    iceberg.put("a.csv", "op,id,v\n" + "".join(f"I,{id},1\n" for id in range(50)))
    iceberg.run(**settings)
    iceberg.put("b.csv", "op,id,v\nD,7,2\n")
    iceberg.run(**settings)
    assert [compact(iceberg, *options)["files_merged"] for options in ([], ["--all"], ["--all"])] == [0, 1, 0]
    assert len(iceberg.rows()) == 49


def test_other_engines_rows_deletes_and_tags_are_kept(iceberg):
    load_each(iceberg, 2)
    tagged = iceberg.table().snapshots()[0].snapshot_id
    iceberg.table().manage_snapshots().create_tag(tagged, "audit").commit()
    iceberg.table().append(pa.table({"id": [9], "p": ["c"]}))
    commit_deletes(iceberg.table(), {("id", 1): [2]}, equality_ids=[1])
    assert iceberg.query("select id from t order by id") == [(0,), (1,), (3,), (9,)]
    compact(iceberg, "--keep", "0s")
    assert iceberg.values("id") == [0, 1, 3, 9]
    assert iceberg.table().scan(snapshot_id=tagged).to_arrow()["id"].to_pylist() == [0, 1]


def test_only_old_litter_is_deleted(iceberg):
    load_each(iceberg, 1)
    names = ["data/lost.parquet", "metadata/lost.avro", "data/notes.txt", "elsewhere.parquet"]
    for name in names:
        (iceberg.path / "t" / name).write_text("x")
    assert compact(iceberg, "--keep", "0s")["files_deleted"] == 0
    age(iceberg.path, 4)
    assert compact(iceberg)["files_deleted"] == 2
    assert [(iceberg.path / "t" / name).exists() for name in names] == [False, False, True, True]
    assert iceberg.values("id") == [0, 1]


def test_beside_running_writers(iceberg):
    iceberg.put("0.csv", "op,id,v\n" + "".join(f"I,{id},0\n" for id in range(12)))
    iceberg.run(upsert=UPSERT)
    for number in range(1, 7):
        iceberg.put(f"{number}.csv", f"op,id,v\nU,{number},{number}\nD,{number + 5},9\nU,0,{number}\n")
        commands = [["run", "jobs.yaml"], *[["compact", "lake", "--keep", "0s"]] * 2]
        racers = [subprocess.Popen([iceberg.inlay, *command], cwd=iceberg.folder) for command in commands]
        assert [racer.wait() for racer in racers] == [0, 0, 0]
    assert [(row["id"], row["v"]) for row in iceberg.rows()] == [(0, 6), *((id, id) for id in range(1, 6))]


def test_a_hive_table_is_pointed_to_adopt(lake):
    lake.convert("a.csv", "id\n1\n")
    lake.command("compact", "lake", "t", status=1)
    assert "inlay adopt" in lake.said
    assert lake.command("compact", "lake") == {"tables": []}


HIVE = {"write": {}, "partition_by": ["p", "m=month(at)"]}


@pytest.mark.parametrize("between", [[], ["compact", "lake", "--all", "--keep", "0s"]])
def test_an_adopted_table_keeps_its_files_and_its_sources_can_be_replaced(iceberg, between):
    iceberg.put("a.csv", "id,p,at\n1,x/y,2023-03-01\n2,,2024-03-01\n3,x/y,2024-03-01\n")
    iceberg.put("b.csv", "id,p,at\n4,x/y,2024-03-02\n5,z,2024-04-01\n")
    iceberg.run(**HIVE)
    files = stored(iceberg, "parquet")
    assert iceberg.command("adopt", "lake", "t")["rows"] == 5
    assert sorted(task.file.file_path for task in live(iceberg)) == sorted(map(str, files))
    assert stored(iceberg, "parquet") == files
    assert iceberg.values("p") == ["x/y", None, "x/y", "x/y", "z"]
    assert [row["id"] for row in iceberg.scan("p = 'x/y' and at >= '2024-01-01'")] == [3, 4]
    assert iceberg.query("select id, p from t where p = 'z' or p is null order by id") == [(2, None), (5, "z")]
    assert iceberg.spec() == ["p=identity", "m=month"]
    assert iceberg.run(**HIVE)["objects"] == 0

    if between:
        iceberg.command(*between)
        assert not any(file.exists() for file in files)
        assert iceberg.table().scan().to_arrow()[SOURCE].null_count == 0
        assert len(iceberg.rows()) == 5
    iceberg.put("a.csv", "id,p,at\n6,z,2024-03-01\n")
    iceberg.run(**HIVE)
    assert [(row["id"], row["p"]) for row in iceberg.scan()] == [(4, "x/y"), (5, "z"), (6, "z")]
    iceberg.command("drop", "lake", "t")
    assert stored(iceberg, "parquet") == []


def test_an_adopted_table_has_its_nested_values_and_can_widen(iceberg):
    iceberg.put("a.json", '{"id":1,"n":1,"s":{"a":[{"b":1}]}}\n')
    iceberg.put("b.json", '{"id":2,"n":2,"s":{"a":[{"b":2}]}}\n')
    iceberg.run(write={})
    iceberg.command("adopt", "lake", "t")
    assert iceberg.values("s") == [{"a": [{"b": 1}]}, {"a": [{"b": 2}]}]
    iceberg.put("b.json", '{"id":2,"n":2.5,"s":{"a":[{"b":3}]}}\n')
    iceberg.run(write={})
    assert [(row["n"], row["s"]["a"]) for row in iceberg.rows()] == [(1.0, [{"b": 1}]), (2.5, [{"b": 3}])]


def test_rows_that_have_lost_their_source_are_never_doubled(iceberg):
    iceberg.put("a.csv", "id,v\n1,1\n2,1\n")
    iceberg.run(write={})
    iceberg.command("adopt", "lake", "t")
    iceberg.table().delete("id = 2")
    iceberg.put("a.csv", "id,v\n1,22\n")
    iceberg.run(write={}, status=1)
    assert "can't be found" in iceberg.said
    assert iceberg.values("v") == [1]
    iceberg.command("drop", "lake", "t")
    iceberg.run()
    assert iceberg.values("v") == [22]


@pytest.mark.parametrize("is_rewritten", [True, False])
def test_rows_are_counted_for_each_table_of_an_adopted_batch(iceberg, is_rewritten):
    job = {"write": {}, "steps": [{"route": {"t": {"where": "true"}, "twin": {"where": "true"}}}]}
    iceberg.put("a.csv", "id,v\n1,1\n2,1\n")
    iceberg.run(**job)
    iceberg.command("adopt", "lake", "t")
    if is_rewritten:
        iceberg.table().delete("id = 2")
    else:
        iceberg.command("compact", "lake", "t", "--all")
        iceberg.table().append(pa.table({"id": [9], "v": [9]}))
    iceberg.put("a.csv", "id,v\n1,22\n")
    iceberg.run(**job, status=int(is_rewritten))
    assert iceberg.values("v") == ([1] if is_rewritten else [22, 9])


def test_a_later_sources_rows_do_not_make_up_for_lost_ones(iceberg):
    iceberg.put("a.csv", "id,v\n1,1\n2,1\n")
    iceberg.run(write={})
    iceberg.command("adopt", "lake", "t")
    iceberg.put("b.csv", "id,v\n3,1\n4,1\n")
    iceberg.run(write={})
    iceberg.table().delete("id = 2")
    iceberg.put("a.csv", "id,v\n1,22\n")
    iceberg.put("b.csv", "id,v\n3,22\n")
    iceberg.run(write={}, status=1)
    assert iceberg.values("id") == [1, 3, 4]


def test_an_adopted_key_keeps_its_declared_type(iceberg):
    iceberg.put("a.csv", "id,n,d\n1,7,2024-01-02\n")
    iceberg.run(write={}, partition_by=["n", "d"], columns={"n": "int", "d": "date"})
    iceberg.command("adopt", "lake", "t")
    assert iceberg.scan() == [{"id": 1, "n": 7, "d": "2024-01-02"}]
    assert iceberg.query("select id, n, d from t where n = 7 and d = date '2024-01-02'") == [(1, 7, "2024-01-02")]


def test_a_table_that_cannot_be_adopted_goes_on_as_it_was(lake):
    lake.convert("a.csv", "id\n1\n")
    foreign = lake.path / "t/theirs.parquet"
    foreign.write_bytes(lake.files()[0].read_bytes())
    lake.command("adopt", "lake", "t", status=1)
    assert "theirs.parquet" in lake.said
    foreign.unlink()
    lake.convert("b.csv", "id\n2\n")
    assert lake.values("id") == [1, 2]
