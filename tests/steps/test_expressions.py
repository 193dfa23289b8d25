"""The steps that are SQL expressions."""

from datetime import date
from decimal import Decimal

import pytest


def test_filter_counts_its_nulls_and_drop_rows_keeps_them(project):
    source = "id,n\n1,5\n2,\n3,50\n4,70\n"
    assert [row["id"] for row in project.load(source, "- drop_rows: n in (70)\n- filter: n > 10")] == [3]
    assert project.report["tallies"] == {"rows removed because `n > 10` was null": 1}
    assert project.report["rows_removed"] == 3


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("a / b", 3.5),
        ("a % b", 1),
        ("-a", -7),
        ("a * 1.5", 10.5),
        ("upper(code)", "123"),
        ("code like '12%'", True),
        ("code = 'ABC'", False),
        ("code in ('123', 'ABC')", True),
        ("code = '0123'", False),
        ("code || '-' || a", "123-7"),
        ("digits > 9", True),
        ("digits > 9.5", True),
        ("digits * 2", 20),
        ("cast(digits as int)", 10),
        ("cast(a / b as int)", 3),
        ("cast(whole as varchar)", "2.0"),
        ("coalesce(try_cast(word as int), -1)", -1),
        ("coalesce(absent, word)", "x"),
        ("coalesce(absent, 0) + a", 7),
        ("absent is null", True),
        ("coalesce(absent[1].price, 0)", 0),
        ("coalesce(items[1].absent, 0)", 0),
        ("items[2].Price", 4),
        ("cardinality(items)", 2),
        ('"Odd Name" + `odd name` + U.N', 11),
        ("day > '2024-01-01'", True),
        ("far > '2024-01-01' and far > day", True),
        ("date_part('dow', day)", 6),
        ("cast(far as date)", date(9999, 12, 31)),
        ("day + interval '1 day'", date(2024, 3, 3)),
        ("case when a between 1 and 9 then 'small' else 'large' end", "small"),
        ("regexp_replace(word, 'x', 'y')", "y"),
        ("split_part('a-b', '-', b)", "b"),
        ("named_struct('Total Cost', a)", {"total_cost": 7}),
        ("now() > day", True),
        ("year(day) * 100 + month(far)", 202412),
        ("date(far)", date(9999, 12, 31)),
        ("word rlike '^x' and word not rlike 'y'", True),
        ("u['N']", 1),
        ("coalesce(a, 'none')", "7"),
        ("coalesce(word, a)", "x"),
        ("coalesce(digits, 0)", 10),
        ("coalesce(day, '2000-01-01')", date(2024, 3, 2)),
        ("nullif(a, 'none')", 7),
        pytest.param(" + ".join(["a"] * 64), 448, id="as deep as allowed"),
    ],
)
def test_an_expression_means_the_same_whatever_was_inferred(project, expression, expected):
    record = {"a": 7, "b": 2, "code": 123, "digits": "10", "word": "x", "whole": 2.0, "Odd Name": 5, "u": {"n": 1}}
    record |= {"items": [{"price": 3}, {"price": 4}], "day": "2024-03-02", "far": "9999-12-31T10:00:00Z"}
    project.load([record], f"- derive:\n    result: >-\n      {expression}\n- select: result")
    assert project.column("result") == [expected]


@pytest.mark.parametrize(
    ("expression", "bad", "cause"),
    [
        ("10 / v", 0, "division by zero"),
        ("10 % v", 0, "division by zero"),
        ("v + 1", 2**63 - 1, "overflows"),
        ("v * 4", 2**62, "overflows"),
        ("-v", -(2**63), "overflows"),
        ("cast(v as int)", 4111111111111111, "doesn't fit"),
        ("cast(v as bigint)", "secret", "not a valid whole number"),
        ("v > 0", "secret", "not a valid number"),
    ],
)
def test_a_row_that_fails_is_rejected_alone_and_its_value_is_not_quoted(project, expression, bad, cause):
    records = [{"v": bad if n in (3, 77) else n} for n in range(1, 101)]
    assert len(project.load(records, f"- derive: {{r: '{expression}'}}", status=3)) == 98
    assert project.rejected() == [(3, "r"), (77, "r")]
    reason = project.rejects()[0]["reason"].removeprefix(f"`{expression}`")
    assert cause in reason
    assert str(bad) not in reason


def test_a_guard_protects_a_division(project):
    rows = project.load("a,b\n1,0\n4,2\n1,2\n", "- filter: b <> 0 and a / b > 1")
    assert rows == [{"a": 4, "b": 2}]


def test_derive_replaces_in_place_nests_and_sees_earlier_results(project):
    rows = project.load("a,b\n1,2\n", "- derive: {a: a + 10, s.total: a + b, one: 1}")
    assert rows == [{"a": 11, "b": 2, "s": {"total": 13}, "one": 1}]


def test_a_column_that_has_only_been_null_does_not_decide_a_type(project):
    project.load([{"id": 1, "x": None}], "- derive: {y: \"nullif(x, '')\"}")
    project.write("in/b.json", [{"id": 2, "x": 5}])
    project.run()
    assert project.types()["y"] == "bigint"


def test_null_words_are_null_in_a_comparison(project):
    assert project.load("id,n\n1,NA\n2,NA\n", "- drop_rows: n > 5") == [{"id": 1, "n": "NA"}, {"id": 2, "n": "NA"}]


def test_expect_rejects_with_its_reason(project):
    steps = "- expect: {quantity must be positive: qty > 0}\n- expect: id < 4"
    assert project.load("id,qty\n1,5\n2,-1\n3,\n4,1\n", steps, status=3) == [{"id": 1, "qty": 5}]
    assert [(reject["line"], reject["reason"]) for reject in project.rejects()] == [
        (3, "quantity must be positive"),
        (4, "quantity must be positive"),
        (5, "expected `id < 4`"),
    ]


def test_a_condition_must_be_true_or_false(project):
    project.load("id\n1\n", "- filter: id + 1", status=1)
    assert "must be true or false" in project.report["failures"][0]["message"]


def test_threads_do_not_change_the_rows(project):
    source = "n,pad\n" + "".join(f"{n},{'x' * 40}\n" for n in range(30_000)) + "0.5,late\n"
    project.write("in/a.csv", source)
    project.job("- derive: {half: n / 2}\n- filter: n % 3 <> 1")
    project.run("--threads", "4")
    total = sum(n / 2 for n in range(30_000) if n % 3 != 1) + 0.25
    assert project.query("select count(*) as n, sum(half) as total from t") == [{"n": 20_001, "total": total}]


@pytest.mark.parametrize(
    "step", ['derive: {{d: "{}"}}', 'sql: "select {} as d from input"', 'aggregate: {{compute: {{d: "max({})"}}}}']
)
def test_a_time_pattern_in_sparks_spelling_is_refused(project, step):
    project.job("- " + step.format("date_format(at, 'yyyy-MM-dd')"), "scope: all")
    done = project.command("check", "jobs.yaml")
    assert done.returncode == 2
    assert "takes a pattern such as '%Y-%m-%d" in done.stderr


def test_a_fraction_is_not_read_as_a_count_of_nanoseconds(project):
    step = "- derive: {{t: \"cast(to_timestamp(v, '%d %T{} %Y %m') as string)\"}}"
    project.job(step.format(".%f"))
    assert "write `%.f`" in project.command("check", "jobs.yaml").stderr
    assert project.load("v,n\n09 10:11:12.5 2024 03,1\n", step.format("%.f"))[0]["t"] == "2024-03-09T10:11:12.500Z"


def test_sparks_if(project):
    rows = project.load("n\n1\n2\n", "- derive: {n: \"if(n > 1, 'many', 'one')\"}")
    assert rows == [{"n": "one"}, {"n": "many"}]


def test_text_in_double_quotes_is_pointed_out(project):
    project.load("name\nBo\n", '- drop_rows: name = "Bo"')
    assert "double quotes make `bo` a column; text goes in single quotes" in project.notices()


@pytest.mark.parametrize("step", ["derive: {{r: {0}}}", "sql: select {0} as r from input"])
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("p * 1.2", "1.8"),
        ("-0.1 + p", "1.4"),
        ("p * (1 + 0.07)", "1.605"),
        ("p * case when p > 1 then 1.1 else 1 end", "1.65"),
    ],
)
def test_a_decimal_stays_exact_beside_a_written_fraction(project, step, expression, expected):
    scope = "scope: all" if step.startswith("sql") else ""
    project.load("p,q\n1.50,x\n", "- " + step.format(expression), f'columns: {{p: "decimal(8,2)"}}\n{scope}')
    assert project.column("r") == [Decimal(expected)]
