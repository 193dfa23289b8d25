"""Columns that are added or widened, settled tables, and retyping on request."""

import itertools
import json

import pytest

from .lake import Lake


@pytest.mark.parametrize(
    ("first", "second", "kind", "values"),
    [
        (1, 2.5, "double", [1, 2.5]),
        (2**53 + 1, 2.5, "string", [str(2**53 + 1), "2.5"]),
        (None, [1], "array<bigint>", [None, [1]]),
        ([], [{"a": 1}], "array<struct<a:bigint>>", [[], [{"a": 1}]]),
        ({"a": 1}, {"b": 2, "a": 1.5}, None, [{"a": 1}, {"a": 1.5, "b": 2}]),
        ({"a": 1}, "x", "string", ['{"a":1}', "x"]),
        (
            "2024-01-02",
            "2024-01-02T03:00:00Z",
            "timestamp",
            ["2024-01-02T00:00:00.000000", "2024-01-02T03:00:00.000000"],
        ),
    ],
)
def test_order_and_batching_do_not_show(inlay, tmp_path, first, second, kind, values):
    records = [json.dumps({"id": n, "k": f"k{n}", "v": value}) for n, value in enumerate([first, second])]
    for case, (order, together) in enumerate(itertools.product([records, records[::-1]], [True, False])):
        lake = Lake(inlay, tmp_path / str(case))
        for name, record in enumerate(order):
            lake.put(f"{name}.json", record)
            if name or not together:
                lake.run(partition_by=["k"])
        assert lake.values("v") == values
        assert kind in (None, lake.columns()["v"])


def test_widening_to_text_restores_what_was_written_while_the_source_lasts(lake):
    lake.convert("kept.csv", "id,v\n1,2.50\n2,NA\n")
    lake.convert("gone.csv", "id,v\n3,3.50\n")
    (lake.folder / "in/gone.csv").unlink()
    report = lake.convert("text.csv", "id,v\n4,word\n")
    assert lake.values("v") == ["2.50", "NA", "3.5", "word"]
    assert (report["objects_reloaded"], report["rows_canonical"], report["rows_in"]) == (1, 1, 1)


def test_null_words_become_nulls_once_the_column_has_a_type(lake):
    lake.convert("a.csv", "id,v\n1,NA\n")
    assert lake.values("v") == ["NA"]
    lake.convert("b.csv", "id,v\n2,5\n")
    assert lake.values("v") == [None, 5]


def test_a_struct_that_keeps_gaining_dates_becomes_a_map(lake):
    for month in (1, 3, 5):
        lake.convert(
            f"{month}.json", json.dumps({"id": month, "by": {f"2024-0{month}-{day:02}": day for day in range(1, 31)}})
        )
    assert lake.columns()["by"] == "map<string,bigint>"
    assert [entries[0] for entries in lake.values("by")] == [(f"2024-0{month}-01", 1) for month in (1, 3, 5)]


def test_the_table_remembers_which_spelling_is_which(lake):
    lake.convert("a.csv", "Qty,QTY\n1,2\n")
    lake.convert("b.csv", "QTY,Qty\n4,3\n")
    assert sorted(lake.rows(), key=str) == [{"qty": 1, "qty_2": 2}, {"qty": 3, "qty_2": 4}]


def test_a_declaration_may_widen_a_column_but_not_narrow_it(lake):
    lake.put("a.csv", "id,v\n1,5\n")
    lake.run()
    lake.put("b.csv", "id,v\n2,007\n")
    lake.run(columns={"v": "string"})
    assert lake.values("v") == ["5", "007"]
    lake.put("c.csv", "id,v\n3,8\n")
    lake.run(status=1, columns={"v": "int"})
    assert "inlay rebuild" in lake.said


def test_a_settled_table_is_retyped_only_on_request(lake):
    lake.convert("many.csv", "id,k,v,spare\n" + "".join(f"{n},{n},{n},\n" for n in range(2001)), "--partition-by", "k")
    report = lake.convert("stray.csv", "id,k,v,spare\n3000,0,2.5,\n3001,0,1,7\n", status=3)
    assert "inlay retype" in lake.rejects()[0]["reason"]
    assert "inlay retype" in report["notices"][0]
    assert lake.columns() == {"id": "bigint", "v": "bigint", "spare": "string"}
    assert lake.command("retype", "lake", "t", "v", "double")["files_rewritten"] == 2002
    lake.command("replay", "lake", "t")
    assert (lake.values("v")[-3:], lake.rejects()) == ([2000, 2.5, 1], [])


def test_text_is_retyped_only_if_every_value_fits(lake):
    lake.put("a.csv", "id,v,w\n1,5,x\n2,6,7\n")
    lake.run(columns={"v": "string"})
    lake.command("retype", "lake", "t", "w", "bigint", status=1)
    lake.command("retype", "lake", "t", "v", "bigint")
    assert lake.rows() == [{"id": 1, "v": 5, "w": "x"}, {"id": 2, "v": 6, "w": "7"}]


def test_retyping_never_guesses_what_a_comma_means(lake):
    lake.convert("a.csv", "id;v\n1;1,250\n")
    lake.command("retype", "lake", "t", "v", "double", status=1)
    assert "read.decimal" in lake.said
    assert lake.values("v") == ["1,250"]


def test_retyping_never_rounds(lake):
    lake.convert("a.json", json.dumps({"id": 1, "s": {"n": 2**53 + 1}, "n": 2**53 + 1, "x": 0.123456789}))
    for column, kind in [("n", "double"), ("s.n", "double"), ("x", "float"), ("x", "bigint")]:
        lake.command("retype", "lake", "t", column, kind, status=1)
    assert lake.rows() == [{"id": 1, "s": {"n": 2**53 + 1}, "n": 2**53 + 1, "x": 0.123456789}]
