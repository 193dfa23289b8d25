"""One current row for each key, whatever order the changes arrive in."""

import itertools
import random

import pyarrow as pa
import pyarrow.compute as pc
import pytest

UPSERT = {"key": ["id"], "order_by": "at", "delete_when": "op = 'D'"}
HEADER = "op,id,at,p,v\n"


def load(lake, name, *lines, status=0, **settings):
    lake.put(name, HEADER + "".join(f"{line}\n" for line in lines))
    return lake.run(status, **{"upsert": UPSERT, "write": {}} | settings)


def current(lake):
    return {row["id"]: row.get("v") for row in lake.rows()}


@pytest.mark.parametrize("seed", range(4))
def test_any_order_and_batching_gives_the_latest_rows(iceberg, seed):
    rng = random.Random(seed)
    files = {
        f"{file}.csv": [
            (rng.choice("UUD"), rng.randrange(12), rng.randrange(3), rng.choice("abc"), f"v{file}-{row}")
            for row in range(8)
        ]
        for file in range(6)
    }
    changes = sorted((change for name in sorted(files) for change in files[name]), key=lambda change: change[2])
    expected = {
        change[1]: change[4] for change in {change[1]: change for change in changes}.values() if change[0] != "D"
    }
    for name in rng.sample(sorted(files), len(files)):
        iceberg.put(name, HEADER + "".join(",".join(map(str, change)) + "\n" for change in files[name]))
        if rng.random() < 0.7:
            iceberg.run(upsert=UPSERT, partition_by=["p"] * (seed % 2))
    iceberg.run(upsert=UPSERT, partition_by=["p"] * (seed % 2))
    assert (current(iceberg), len(iceberg.rows())) == (expected, len(expected))
    assert list(iceberg.columns()) == ["op", "id", "at", "p", "v", "_inlay_source"]


def test_a_late_change_neither_overwrites_nor_revives(iceberg):
    load(iceberg, "a.csv", "D,1,5,a,", "U,2,5,a,new")
    for n in range(18):
        load(iceberg, f"d{n}.csv", f"D,{n + 10},5,a,")
    load(iceberg, "z.csv", "U,1,4,a,old", "U,2,4,b,old", "U,10,4,a,old", "U,11,,a,old", "U,12,6,a,again")
    assert current(iceberg) == {2: "new", 12: "again"}
    assert len(list(iceberg.path.glob("_inlay/ledger/*/tombstones/*"))) < 8


def test_keys_and_orders_keep_their_meaning_as_text(iceberg):
    load(iceberg, "a.csv", "U,1,10,a,kept", "D,2,10,a,", "U,3.50,9,a,old")
    load(iceberg, "b.csv", "U,x,n/k,a,text")
    load(iceberg, "c.csv", "U,1,9,a,late", "U,2,9,a,late", "U,3.50,10,a,new")
    assert current(iceberg) == {"1": "kept", "3.50": "new", "x": "text"}


def test_numbers_and_words_have_one_order_however_they_arrive(iceberg):
    arrivals = list(enumerate(itertools.permutations(["9", "10", "1a"])))
    for turn in range(3):
        load(iceberg, f"{turn}.csv", *(f"U,{key},{orders[turn]},a,v{orders[turn]}" for key, orders in arrivals))
    assert current(iceberg) == dict.fromkeys(range(6), "v1a")


@pytest.mark.parametrize("upsert", [UPSERT, {"key": "id", "order_by": "at"}])
def test_keys_that_look_like_fractions_stay_apart(iceberg, upsert):
    load(iceberg, "a.csv", "U,1.1,1,a,x", "U,1.10,1,a,y", "U,2.50,1,a,old", upsert=upsert)
    (iceberg.folder / "in/a.csv").unlink()
    load(iceberg, "b.csv", "U,2.50,2,a,new", "U,2.b,1,a,z", upsert=upsert)
    assert current(iceberg) == {"1.1": "x", "1.10": "y", "2.50": "new", "2.b": "z"}


def test_whole_keys_may_be_written_with_a_point(iceberg):
    load(iceberg, "a.csv", "U,1.0,1,a,old", "U,2.0,1,a,kept")
    load(iceberg, "b.csv", "U,1,2,a,new")
    assert (current(iceberg), iceberg.columns()["id"]) == ({1: "new", 2: "kept"}, "bigint")


@pytest.mark.parametrize("upsert", [UPSERT, {"key": "id", "order_by": "at"}])
def test_a_stray_word_does_not_respell_keys_that_are_times(iceberg, upsert):
    load(iceberg, "a.csv", "U,2024-01-01 10:00:00,1,a,old", upsert=upsert)
    (iceberg.folder / "in/a.csv").unlink()
    load(iceberg, "b.csv", "U,2024-01-01 10:00:00,2,a,new", "U,unknown,1,a,x", upsert=upsert, status=3)
    assert current(iceberg) == {"2024-01-01T10:00:00.000000": "new"}
    assert "`inlay retype" in iceberg.rejects()[0]["reason"]
    iceberg.command("retype", "lake", "t", "id", "string")
    iceberg.command("replay", "jobs.yaml")
    assert sorted(row["v"] for row in iceberg.rows()) == ["new", "x"]


def test_a_nested_key_must_be_flattened(iceberg):
    iceberg.put("a.json", '{"k": {"id": 1}, "v": "old"}\n{"k": {"id": 1}, "v": "new"}')
    iceberg.run(1, upsert={"key": "k.id"})
    assert "the step `flatten`" in iceberg.said
    iceberg.run(upsert={"key": "k.id"}, steps=[{"flatten": {}}])
    assert iceberg.rows() == [{"k_id": 1, "v": "new"}]


def test_several_key_and_order_columns_and_an_overwritten_source(iceberg):
    upsert = {"key": ["p", "ID"], "order_by": ["at", "v", "_source_key", "_source_row"]}
    load(iceberg, "a.csv", "U,1,1,a,2", "U,1,1,a,1", "U,1,1,b,1", "U,,1,a,1", upsert=upsert, status=3)
    assert "no `id`" in iceberg.rejects()[0]["reason"]
    load(iceberg, "a.csv", "V,1,1,a,2", "U,2,1,a,1", upsert=upsert)
    assert [(row["id"], row["p"], row["op"]) for row in iceberg.rows()] == [(1, "b", "U"), (1, "a", "V"), (2, "a", "U")]
    iceberg.command("rebuild", "lake", "t", status=1)
    assert "would be lost" in iceberg.said


def test_only_files_whose_bounds_meet_a_key_are_read(iceberg):
    load(iceberg, "a.csv", "U,10,1,a,x", "U,19,1,a,x")
    [far] = (iceberg.path / "t/data").iterdir()
    load(iceberg, "b.csv", "U,20,1,a,x", "U,29,1,a,x")
    hidden = far.rename(iceberg.folder / "hidden")
    load(iceberg, "c.csv", "U,1,2,a,y", "U,20,2,a,y")
    hidden.rename(far)
    assert current(iceberg) == {1: "y", 10: "x", 19: "x", 20: "y", 29: "x"}


def test_a_batch_larger_than_the_memory(iceberg):
    iceberg.write_job(upsert={"key": "id", "order_by": "at"})
    for name, ids, at in [("a.csv", range(200_000), 1), ("b.csv", [*range(50_000, 250_000), 7, 7], 2)]:
        iceberg.put(name, "id,at\n" + "".join(f"{n},{at}\n" for n in ids))
        iceberg.command("run", "jobs.yaml", "--memory", "32MB")
    rows = iceberg.table().scan().to_arrow()
    assert (rows.num_rows, len(rows["id"].unique()), pc.sum(rows["at"]).as_py()) == (250_000, 250_000, 450_001)


@pytest.mark.parametrize("order_by", [["at", "p"], []])
def test_shares_of_a_large_batch_keep_the_order_and_the_deletes(iceberg, order_by):
    iceberg.write_job(upsert=UPSERT | {"order_by": order_by})
    rng, changes = random.Random(0), []
    for name in ["b.csv", "c.csv", "a.csv"]:
        rows = [(rng.choice("UUD"), rng.randrange(150_000), rng.randrange(2), rng.choice("xy")) for _ in range(140_000)]
        changes += [(row[2:] if order_by else (), name, place, row) for place, row in enumerate(rows)]
        lines = (f"{op},{key},{at},{p},{name}{place}\n" for place, (op, key, at, p) in enumerate(rows))
        iceberg.put(name, HEADER + "".join(lines))
        iceberg.command("run", "jobs.yaml", "--memory", "32MB")
    latest = {row[1]: (row[0], f"{name}{place}") for _, name, place, row in sorted(changes)}
    rows = iceberg.table().scan(selected_fields=("id", "v")).to_arrow().sort_by("id").to_pydict()
    expected = sorted((key, value) for key, (op, value) in latest.items() if op != "D")
    assert list(zip(rows["id"], rows["v"], strict=True)) == expected


@pytest.mark.filterwarnings("ignore:Delete operation did not match")
def test_commits_by_pyiceberg_are_respected(iceberg):
    load(iceberg, "a.csv", "U,1,1,a,x", "U,2,1,a,x", "U,3,1,b,x", partition_by=["p"])
    load(iceberg, "b.csv", "U,1,2,b,y")
    iceberg.table().append(pa.table({"id": [4, 5], "at": [9, 1], "p": ["a", "a"], "v": ["theirs", "theirs"]}))
    iceberg.table().delete("id = 3")
    assert current(iceberg) == {1: "y", 2: "x", 4: "theirs", 5: "theirs"}
    load(iceberg, "c.csv", "U,4,2,a,z", "U,5,2,b,z")
    iceberg.table().overwrite(iceberg.table().scan().to_arrow())
    load(iceberg, "d.csv", "D,2,3,a,", "U,1,1,a,late")
    assert current(iceberg) == {1: "y", 4: "theirs", 5: "z"}


@pytest.mark.parametrize(
    ("settings", "status", "message"),
    [
        ({"upsert": {"key": []}}, 2, "needs a `key`"),
        ({"upsert": {"key": "id", "order_by": ["_source_row", "at"]}}, 2, "only at the end"),
        ({"upsert": {"key": "id", "delete_when": "op ="}}, 2, "op ="),
        ({"write": {"table_format": "hive"}}, 2, "needs an Iceberg table"),
        ({"on_delete": "remove"}, 2, "can't take a change back"),
        ({"scope": "all"}, 2, "`distinct`"),
        ({"steps": [{"relationalize": {}}]}, 2, "is for one table"),
        ({"upsert": {"key": "id", "order_by": "att"}}, 1, "did you mean `at`"),
        ({"upsert": {"key": "idd"}}, 1, "did you mean `id`"),
    ],
)
def test_mistakes_are_refused(iceberg, settings, status, message):
    load(iceberg, "a.csv", "U,1,1,a,x", status=status, **settings)
    assert message in iceberg.said


def test_a_job_must_have_the_tables_key(iceberg):
    load(iceberg, "a.csv", "U,1,1,a,x")
    iceberg.convert("b.csv", HEADER + "U,1,2,a,y\n", status=1)
    assert "is an upsert table with key [id] and order [at]" in iceberg.said
    iceberg.table().update_schema().rename_column("id", "ident").commit()
    load(iceberg, "c.csv", "U,1,2,a,y", status=1)
    assert "has lost the column `id`" in iceberg.said
