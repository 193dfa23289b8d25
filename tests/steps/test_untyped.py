"""Columns that have held only nulls or null words, and that show their type in a later chunk or object."""

import pytest

ARRANGEMENTS = {"words first": [[0, 1]], "words last": [[1, 0]], "words before": [[0], [1]], "words after": [[1], [0]]}


@pytest.mark.parametrize("batches", ARRANGEMENTS.values(), ids=ARRANGEMENTS)
@pytest.mark.parametrize(
    ("value", "steps", "expected"),
    [
        ("7", "- filter: n is null", {None}),
        ("7", "- derive: {n: n is null}", {True, False}),
        ("7", "- derive: {n: n}", {None, 7}),
        ("7", "- derive: {n: n + 1}", {None, 8}),
        ("7", "- fill_missing: {n: 0}", {0, 7}),
        ("true", "- filter: n", {True}),
        ("EU", "- fill_missing: {n: 0}", {"NA", "EU"}),
        ("EU", "- filter: n = 'NA'", {"NA"}),
        ("EU", "- filter: n is not null", {"NA", "EU"}),
    ],
)
def test_null_words_mean_the_same_wherever_the_first_value_comes(project, batches, value, steps, expected):
    parts = [f"NA,{'x' * 200}\n" * 3000, f"{value},x\n"]
    project.job(steps)
    for number, batch in enumerate(batches):
        project.write(f"in/{number}.csv", "n,pad\n" + "".join(parts[part] for part in batch))
        project.run()
    assert set(project.column("n")) == expected


@pytest.mark.parametrize(
    "condition", ["n > 5", "n in (1, 2.5)", "n * 2 between 1 and 9", "abs(n) = id", "to_date(n) < now()"]
)
def test_null_words_can_be_compared_with_a_number_or_a_time(project, condition):
    rows = project.load("id,n\n1,NA\n2,#N/A\n", f"- drop_rows: {condition}")
    assert rows == [{"id": 1, "n": "NA"}, {"id": 2, "n": "#N/A"}]


@pytest.mark.parametrize("step", ["fill_missing: {n: '5'}", "derive: {n: \"coalesce(n, '5')\"}"])
def test_a_type_guessed_for_early_nulls_is_taken_back(project, step):
    project.load("n,pad\n" + f",{'x' * 200}\n" * 3000 + "7,x\n", f"- {step}")
    assert set(project.column("n")) == {5, 7}
