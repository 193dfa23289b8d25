"""The steps that open nested values."""

import json
import shutil

import pytest

BOXED = [{"id": 1, "p": '{"k": 1, "g": {"c": "x"}}'}, {"id": 2, "p": "{oops"}, {"id": 3}, {"id": 4, "p": '{"k": 2.5}'}]


@pytest.mark.parametrize("before", ["", "- filter: id > 0\n"], ids=["in the reader", "in the step"])
def test_unbox_parses_json_and_rejects_what_is_not(project, before):
    project.load(BOXED, before + "- unbox: p", status=3)
    assert project.column("p") == [{"k": 1.0, "g": {"c": "x"}}, None, {"k": 2.5, "g": None}]
    assert project.rejected() == [(2, "p")]


def test_a_field_mapped_out_of_a_box_keeps_its_text(project):
    source = 'id,p\n1,"{""price"": 1.50}"\n'
    assert project.load(source, "- unbox: p\n- apply_mapping: [[p.price, price, string]]") == [{"price": "1.50"}]


def test_a_box_inside_a_box(project):
    record = {"m": json.dumps({"inner": json.dumps({"n": 1})})}
    assert project.load([record], "- unbox: m\n- unbox: m.inner") == [{"m": {"inner": {"n": 1}}}]


def test_unbox_parses_a_line_of_csv(project):
    records = [{"line": '007;"a;b"'}, {"line": "1"}, {"line": "1;2\n3;4"}, {"line": "2;"}, {"line": None}]
    project.load(records, '- unbox: {path: line, format: csv, delimiter: ";", columns: [ID, note]}', status=3)
    assert project.column("line") == [{"id": "007", "note": "a;b"}, {"id": "2", "note": None}, None]
    assert project.rejected() == [(2, "line"), (3, "line")]


def test_flatten_keeps_both_of_two_clashing_names(project):
    record = {"a": {"b": {"c": 1}, "d": 2}, "a_d": 3, "l": [{"x": 1}]}
    assert project.load([record], "- flatten") == [{"a_b_c": 1, "a_d_2": 2, "a_d": 3, "l": [{"x": 1}]}]


def test_flatten_can_be_limited_to_some_structs(project):
    assert project.load([{"a": {"x": 1}, "b": {"x": 2}}], "- flatten: {columns: b}") == [{"a": {"x": 1}, "b_x": 2}]


def test_late_columns_do_not_change_what_a_flattened_name_means(project):
    early = [{"a": {"b": 1}, "s": None, "pad": "x" * 100}] * 8000
    project.load([*early, {"a_b": 2, "s": {"k": 3}}], "- flatten: {}")
    assert set(project.types()) == {"a_b", "a_b_2", "s_k", "pad"}
    assert project.query("select sum(a_b)::int as plain, sum(a_b_2)::int as nested from t") == [
        {"plain": 2, "nested": 8000}
    ]


ORDERS = [{"id": 1, "l": [{"p": 1}, {"p": 2}]}, {"id": 2, "l": []}, {"id": 3}]


def test_explode_keeps_rows_without_elements(project):
    assert project.load(ORDERS, "- explode: {path: l, index: i}") == [
        {"id": 1, "l": {"p": 1}, "i": 0},
        {"id": 1, "l": {"p": 2}, "i": 1},
        {"id": 2, "l": None, "i": None},
        {"id": 3, "l": None, "i": None},
    ]


def test_explode_can_remove_rows_without_elements(project):
    assert [row["id"] for row in project.load(ORDERS, "- explode: {path: l, drop_empty: true}")] == [1, 1]
    assert project.report["rows_removed"] == 2


def test_explode_takes_nested_arrays_maps_and_lone_values(project):
    records = [{"s": {"l": [1, 2]}, "m": {"K": 5}, "mixed": "a"}, {"mixed": ["b", "c"]}]
    rows = project.load(records, "- explode: s.l\n- explode: m\n- explode: mixed", "columns: {m: map}")
    assert [(row["s"], row["m"], row["mixed"]) for row in rows] == [
        ({"l": 1}, {"key": "K", "value": 5}, "a"),
        ({"l": 2}, {"key": "K", "value": 5}, "a"),
        (None, None, "b"),
        (None, None, "c"),
    ]


def test_one_bad_element_rejects_its_whole_record(project):
    rows = project.load([{"l": [1, 0, 2]}, {"l": [4]}], "- explode: l\n- derive: {r: 8 / l}", status=3)
    assert rows == [{"l": 4, "r": 2.0}]
    assert project.report["rows_rejected"] == 1


def test_relationalize_links_children_at_every_depth(project):
    items = [{"sku": 7, "opts": ["a", "b"]}, {"sku": 8, "opts": ["c"]}, {"sku": 9, "opts": []}]
    records = [{"k": "A", "u": {"n": "Al", "pets": ["cat"]}, "items": items}, {"k": "B", "items": []}]
    first, second = project.load(records, "- relationalize: {}")
    assert second == {"k": "B", "u_n": None, "u_pets": None, "items": None}
    assert project.rows("t_u_pets") == [{"id": first["u_pets"], "index": 0, "u_pets_val": "cat"}]
    children = project.rows("t_items")
    assert [(row["id"], row["index"], row["items_val_sku"]) for row in children] == [
        (first["items"], index, 7 + index) for index in range(3)
    ]
    sku_of = {row["items_val_opts"]: row["items_val_sku"] for row in children}
    options = [(sku_of[row["id"]], row["items_val_opts_val"]) for row in project.rows("t_items_val_opts")]
    assert options == [(7, "a"), (7, "b"), (8, "c")]


def test_relationalize_keys_are_unique_across_objects_and_the_same_again(project):
    records = [{"l": [n], "pad": "x" * 60} for n in range(6000)]
    project.write("in/b.json", records)
    project.load(records, "- relationalize: {}")
    keys = sorted(project.column("l"))
    assert len(set(keys)) == 12_000
    shutil.rmtree(project.folder / "lake")
    project.run("--threads", "1")
    assert sorted(project.column("id", "t_l")) == keys


def test_an_overwritten_source_replaces_its_children(project):
    project.load([{"k": 1, "l": [1, 2, 3]}], "- relationalize: {}")
    project.write("in/a.json", [{"k": 2, "l": [40]}])
    project.run()
    assert project.column("l_val", "t_l") == [40]


def test_text_is_kept_as_written_through_flatten(project):
    source = '{"price": 1.50, "s": {"fee": 2.50, "n": 1}}'
    project.write("in/a.json", source)
    project.job("- flatten\n- cast: {price: string, s.fee: string}")
    project.run()
    assert project.rows() == [{"price": "1.50", "s_fee": "2.50", "s_n": 1}]


def test_explode_refuses_to_repeat_more_than_memory_holds(project):
    project.load([{"body": "x" * 1_000_000, "l": list(range(1000))}], "- explode: l", status=1)
    assert "`drop` large ones first" in project.report["failures"][0]["message"]


def test_steps_read_nested_parquet(project):
    project.write("first.json", [{"id": n, "l": [{"p": str(n)}] * (n % 3)} for n in range(20_000)])
    assert project.command("convert", "first.json", "in").returncode == 0
    project.job('- apply_mapping: [["l[].p", "m[].s.q", int]]\n- explode: m')
    project.run()
    assert project.query("select sum(m.s.q)::bigint as q from t") == [{"q": sum(n * (n % 3) for n in range(20_000))}]


@pytest.mark.parametrize("threads", ["1", "4"])
def test_unbox_after_a_filter_types_the_whole_object(project, threads):
    early = [{"id": 1, "p": '{"code": 1.50, "n": 7, "fee": 2.50}', "pad": "x" * 100}] * 8000
    late = [{"id": 0, "p": '{"n": "removed"}'}, {"id": 2, "p": '{"code": "A"}'}]
    project.write("in/a.json", early + late)
    project.job("- filter: id > 0\n- unbox: p\n- cast: {p.fee: string}")
    project.run("--threads", threads)
    assert project.query("select distinct p from t order by 1") == [
        {"p": {"code": "1.50", "n": 7, "fee": "2.50"}},
        {"p": {"code": "A", "n": None, "fee": None}},
    ]


def test_text_is_kept_as_written_under_a_flattened_name(project):
    project.write("in/a.json", '{"a_b": {"c": {"net_fee": 2.50}, "n": 1.50}}')
    project.job("- flatten\n- apply_mapping: [[a_b_c_net_fee, fee, string], [a_b_n, n]]")
    project.run()
    assert project.rows() == [{"fee": "2.50", "n": 1.5}]


def test_a_box_keeps_its_escapes_wherever_they_fall_in_a_block(project):
    values = ["s" + 'a"' * n + piece + "z" * (n % 70) for n in range(140) for piece in ["\\", '\\"', "\n", "😀"]]
    project.load([{"p": json.dumps({"v": value})} for value in values], "- unbox: p")
    assert [box["v"] for box in project.column("p")] == values


def test_explode_takes_a_lone_object_for_an_element(project):
    records = [{"items": [{"q": 2}, {"q": 3}]}, {"items": {"q": 5}}, {"items": None}]
    rows = project.load(records, "- explode: {path: items, index: at}\n- flatten: {}")
    assert [(row["items_q"], row["at"]) for row in rows] == [(2, 0), (3, 1), (5, None), (None, None)]
