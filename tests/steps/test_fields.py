"""The steps that move, type and fill fields."""

from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def test_a_mapping_keeps_the_listed_fields_in_order_and_reports_the_rest(project):
    rows = project.load(
        [{"ID": "7", "x": 1, "u": {"n": "Al", "age": 3}, "c": "Rome", "a.b": 1, "tags": ["p"]}],
        """
        - apply_mapping:
          - [u.n, name]
          - [id, String, id, Long]
          - [c, addr.city, string]
          - ["`a.b`", int, ab, double]
          - [tags, array, labels, array]
        """,
    )
    assert rows == [{"name": "Al", "id": 7, "addr": {"city": "Rome"}, "ab": 1.0, "labels": ["p"]}]
    assert list(project.types()) == ["name", "id", "addr", "ab", "labels"]
    assert "`x`, `u.age`" in project.notices()


def test_a_source_mapped_to_string_keeps_its_text(project):
    steps = "- apply_mapping: [[p, double, text, string], [p, double, number, double], [at, string, at, string]]"
    rows = project.load("p,at\n1.50,2024-01-01T10:00:00+02:00\n", steps)
    assert rows == [{"text": "1.50", "number": 1.5, "at": "2024-01-01T10:00:00+02:00"}]


def test_a_wrong_source_type_converts_and_a_bad_value_rejects_its_record(project):
    rows = project.load(
        [{"n": 5}, {"n": "6"}, {"n": 2.5}, {"n": 2**31}], "- apply_mapping: [[n, string, n, int]]", status=3
    )
    assert rows == [{"n": 5}, {"n": 6}]
    assert project.rejected() == [(3, "n"), (4, "n")]
    assert project.types() == {"n": "int"}


def test_a_source_never_seen_is_null_with_the_nearest_name(project):
    assert project.load("id,vendor\n1,a\n", "- apply_mapping: [[id, id], [vendr, v, date]]") == [{"id": 1, "v": None}]
    assert "no row has had `vendr`; did you mean `vendor`?" in project.notices()
    assert project.types()["v"] == "date"


def test_a_source_that_comes_late_gives_no_notice(project):
    records = [{"id": n, "pad": "x" * 100} for n in range(8000)] + [{"id": -1, "pad": "", "late": 2}]
    project.load(records, "- apply_mapping: [[id, id], [pad, pad], [late, late]]")
    assert project.notices() == ""
    assert project.query("select id, late from t where late is not null") == [{"id": -1, "late": 2}]


def test_fields_inside_arrays_are_mapped(project):
    records = [{"items": [{"price": "2.5", "sku": 1}, {"sku": 2}]}, {"items": []}, {}, {"items": [{"price": "x"}]}]
    steps = """
        - apply_mapping:
          - ["items[].price", string, "lines[].cost", "decimal(5,2)"]
          - ["items[].sku", "lines[].sku"]
          - ["items[].sku", skus]
    """
    assert project.load(records, steps, status=3) == [
        {"lines": [{"cost": Decimal("2.50"), "sku": 1}, {"cost": None, "sku": 2}], "skus": [1, 2]},
        {"lines": [], "skus": []},
        {"lines": None, "skus": None},
    ]
    assert project.rejected() == [(4, "items[].price")]


def test_a_long_mapped_to_a_timestamp_is_milliseconds_unless_it_looks_like_seconds(project):
    project.load([{"at": 1600000000123}, {"at": 1600000000}], "- apply_mapping: [[at, long, at, timestamp]]", status=3)
    assert project.query('select epoch_ms("at") as ms from t') == [{"ms": 1600000000123}]
    assert "epoch_seconds" in project.rejects()[0]["reason"]


def test_a_row_that_a_filter_removes_is_not_rejected_by_a_later_cast(project):
    steps = "- filter: kind = 'n'\n- cast: {v: int}"
    assert project.load("kind,v\nn,1\ntext,abc\n", steps) == [{"kind": "n", "v": 1}]
    assert (project.report["rows_removed"], project.report["rows_rejected"]) == (1, 0)


def test_select_drop_and_rename_reach_nested_fields(project):
    records = [{"a": 1, "b": 2, "s": {"x": 1, "y": 2, "z": 3}, "l": [{"p": 1, "q": 2}], "gone": 0}, {"a": 3}]
    steps = """
        - select: [a, b, s.x, s.y, l]
        - drop: "l[].q"
        - rename: {a: b, b: a, s.x: s.k, "l[].p": "l[].r"}
    """
    assert project.load(records, steps) == [
        {"b": 1, "a": 2, "s": {"k": 1, "y": 2}, "l": [{"r": 1}]},
        {"b": 3, "a": None, "s": None, "l": None},
    ]
    assert list(project.types()) == ["b", "a", "s", "l"]


def test_a_header_that_looks_like_a_path_is_found(project):
    steps = "- cast: {ship.to: string}\n- rename: {ship.to: zip}"
    assert project.load("id,Ship.To\n1,1.50\n", steps) == [{"id": 1, "zip": "1.50"}]


def test_a_nested_field_is_not_confused_with_the_column_that_it_would_flatten_to(project):
    assert project.load([{"u": {"id": "1"}, "u_id": "x"}], "- cast: {u.id: int}") == [{"u": {"id": 1}, "u_id": "x"}]


def test_renaming_onto_a_column_merges_them_and_never_overwrites(project):
    assert project.load([{"old": 1}, {"new": 2}, {"old": 3, "new": 4}], "- rename: {old: new}", status=3) == [
        {"new": 1},
        {"new": 2},
    ]
    assert project.rejected() == [(3, "new")]


@pytest.mark.parametrize("steps", ["- drop: [when]", "- select: id", "- apply_mapping: [[id, id]]"])
def test_a_column_that_no_step_keeps_is_not_parsed(project, steps):
    # Had it been read, the declared type would have rejected the record.
    assert project.load("id,when\n1,never\n", steps, "columns: {when: date}") == [{"id": 1}]


def test_paths_reach_into_a_column_that_mixes_kinds(project):
    records = [{"a": "plain"}, {"a": {"city": "Oslo", "zip": 1}}]
    assert project.load(records, "- derive: {city: a.city}\n- drop: a.zip") == [
        {"a": "plain", "city": None},
        {"a": '{"city":"Oslo"}', "city": "Oslo"},
    ]


def test_an_array_taken_for_a_struct_fails_instead_of_giving_nulls(project):
    project.load([{"items": [{"p": 1}]}], "- select: items.p", status=1)
    assert "write `items[].p`" in project.report["failures"][0]["message"]


@pytest.mark.parametrize("before", ["", "- filter: id > 0\n"], ids=["in the reader", "in the step"])
def test_cast_takes_formats_and_epoch_units(project, before):
    steps = (
        '- cast: {d: {type: date, format: "%d/%m/%Y"}, s: {type: timestamp, format: epoch_seconds}, p: "decimal(8,2)"}'
    )
    project.load('id,d,s,p\n1,03/04/2024,1600000000.5,"$1,250.10"\n2,03/04/2024,1,0.125\n', before + steps, status=3)
    assert project.query("select d, epoch_ms(s) as s, p from t") == [
        {"d": date(2024, 4, 3), "s": 1600000000500, "p": Decimal("1250.10")}
    ]
    assert project.rejected() == [(3, "p")]


def test_the_elements_of_an_array_can_be_cast(project):
    assert project.load([{"tags": ["1", "2"]}], '- cast: {"tags[]": int}') == [{"tags": [1, 2]}]


def test_fill_missing_fills_nulls_empty_text_and_absent_fields(project):
    records = [{"n": 1, "s": "", "u": {"a": 1.5}, "d": "2024-01-02"}, {"s": "x"}]
    steps = '- fill_missing: {n: 0.5, s: unknown, u.a: 0, d: "1999-12-31", never: false}'
    assert project.load(records, steps) == [
        {"n": 1.0, "s": "unknown", "u": {"a": 1.5}, "d": date(2024, 1, 2), "never": False},
        {"n": 0.5, "s": "x", "u": {"a": 0.0}, "d": date(1999, 12, 31), "never": False},
    ]


def test_null_fields_stay_out_until_they_have_a_value(project):
    records = [{"a": None, "b": None, "s": {"x": 1, "y": None}, "e": {}, "m": -1}, {"a": 1, "m": -1}]
    project.load(records, "- drop_null_fields: {nulls: [-1]}")
    assert project.types() == {"a": "bigint", "s": "struct<x:bigint>"}
    project.write("in/b.json", [{"b": "now"}])
    project.run()
    assert list(project.types()) == ["a", "s", "b"]


@pytest.mark.parametrize("batches", [[[0, 1]], [[1, 0]], [[0], [1]], [[1], [0]]])
def test_listed_nulls_choose_fields_and_change_no_value(project, batches):
    parts = [[{"kept": -1, "gone": -1, "pad": "x" * 100}] * 8000, [{"kept": 5, "gone": None, "pad": ""}] * 8000]
    project.job("- drop_null_fields: {nulls: [-1, '']}")
    for number, batch in enumerate(batches):
        project.write(f"in/{number}.json", [record for part in batch for record in parts[part]])
        project.run()
    assert set(project.types()) == {"kept", "pad"}
    assert project.query("select kept, length(pad) as pad, count(*) as n from t group by all order by 1") == [
        {"kept": -1, "pad": 100, "n": 8000},
        {"kept": 5, "pad": 0, "n": 8000},
    ]


def test_binary_that_is_not_text_fails_rather_than_become_null(project):
    (project.folder / "in").mkdir()
    pq.write_table(pa.table({"b": [b"ok", b"\xff\xfe"]}), project.folder / "in/a.parquet")
    project.job("- cast: {b: string}")
    assert "keep its column as `binary`" in project.run(status=1)["failures"][0]["message"]


CHOICES = [{"id": 1, "v": 1}, {"id": 2, "v": "2"}, {"id": 3, "v": "x"}]


@pytest.mark.parametrize(
    ("action", "values", "rejected"),
    [
        ("cast:long", [1, 2], [3]),
        ("cast:string", ["1", "2", "x"], []),
        ("project:int", [1], [2, 3]),
        ("make_struct", [{"int": 1, "string": None}, {"int": None, "string": "2"}, {"int": None, "string": "x"}], []),
    ],
)
def test_resolve_choice(project, action, values, rejected):
    project.load(CHOICES, f'- resolve_choice: {{v: "{action}"}}', status=3 if rejected else 0)
    assert project.column("v") == values
    assert [line for line, _ in project.rejected()] == rejected


def test_make_cols_gives_a_column_for_each_kind(project):
    project.load([*CHOICES, {"id": 4, "v": {"k": True}}], "- resolve_choice: {v: make_cols}")
    assert project.types() == {"id": "bigint", "v_int": "int", "v_string": "string", "v_struct": "struct<k:boolean>"}
    assert project.column("v_string") == [None, "2", "x", None]


def test_match_catalog_casts_to_another_tables_types(project):
    project.write("model.csv", "id,v\na,1.5\n")
    assert project.command("convert", "model.csv", "lake").returncode == 0
    assert project.load(CHOICES, "- resolve_choice: match_catalog:model", status=3) == [
        {"id": "1", "v": 1.0},
        {"id": "2", "v": 2.0},
    ]


def test_the_source_is_available_as_columns(project):
    steps = """
        - derive: {file: _source_key, version: _source_version, modified: _source_modified}
        - select: [n, file, version, modified, _source_row]
    """
    project.load("n,pad\n" + "".join(f"{n},{'x' * 50}\n" for n in range(1, 20_001)), steps)
    source = project.folder / "in/a.csv"
    found = """
        select distinct file, version <> '' as versioned, floor(epoch(modified)) as modified,
            n = _source_row as numbered
        from t
    """
    assert project.query(found) == [
        {"file": str(source), "versioned": True, "modified": int(source.stat().st_mtime), "numbered": True}
    ]
