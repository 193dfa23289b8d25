"""The order of numbers in a column that other values have made text."""

import pytest

MIXED = "id,a,b\n1,10,9\n2,9,10\n3,-2,-10\n4,9007199254740993,9007199254740992\n5,x,y\n6,,1\n"


@pytest.mark.parametrize("step", ["filter: {}", "sql: select * from input where {}"])
@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("a > b", [1, 3, 4]),
        ("a >= b", [1, 3, 4]),
        ("a < b", [2, 5]),
        ("a <= b", [2, 5]),
        ("a between b and '100'", [1, 3]),
        ("a not between b and '100'", [2, 4, 5]),
    ],
)
def test_texts_that_are_both_numbers_compare_as_numbers(project, step, condition, kept):
    assert [row["id"] for row in project.load(MIXED, "- " + step.format(condition), "scope: all")] == kept


def test_a_row_survives_the_widening_of_its_columns(project):
    project.load("a,b\n10,9\n", "- filter: a > b")
    project.write("in/b.csv", "a,b\n-,-\n")
    project.run()
    assert [str(value) for value in project.column("a")] == ["10"]


@pytest.mark.parametrize(
    "step", ["aggregate: {compute: {m: max(v)}}", "sort: v", "sql: select * from input order by v"]
)
@pytest.mark.parametrize(("values", "is_mixed"), [("9\n10\n-\n", True), ("a\nb\n", False)])
def test_ordering_a_mixed_column_gives_a_notice(project, step, values, is_mixed):
    project.load(f"v\n{values}", f"- {step}", "scope: all")
    assert ("`v` mixes numbers with other values" in project.notices()) == is_mixed


def test_the_advice_gives_the_numeric_answer(project):
    steps = "- aggregate: {compute: {m: max(try_cast(v as double))}}"
    assert project.load("v\n9\n10\n-\n", steps, "scope: all") == [{"m": 10}]
    assert "ordered as text" not in project.notices()
