"""A field that becomes text keeps its spelling, whatever has used it as a number or a time before."""

import pytest

SOURCE = "id,p,at\n1,1.50,2024-01-02 03:04:05+01:00\n2,-1,2024-01-02\n3,1e3,2024-01-02T03:04:05Z\n4,2.0,NA\n"
WRITTEN = {1: ("1.50", "2024-01-02 03:04:05+01:00"), 3: ("1e3", "2024-01-02T03:04:05Z"), 4: ("2.0", "NA")}


@pytest.mark.parametrize(
    "last", ["cast: {p: string, at: string}", "apply_mapping: [[id, id], [p, p, string], [at, at, string]]"]
)
@pytest.mark.parametrize(
    "earlier",
    [
        "derive: {q: p * 2, y: year(at)}",
        "sample: {}",
        "relationalize: {}",
        "rename: {p: x}\n- expect: x < 2000\n- rename: {x: p}",
        "join: {with: in/a.csv, on: p, how: semi}",
        "sort: id desc",
        "sort: [p, at]\n- select: [id, p, at]\n- sort: p desc",
        "distinct: {}\n- sort: id",
        "union: {with: in/a.csv}",
        "distinct: {}\n- filter: p > 0",
        "union: {with: in/a.csv, distinct: true}\n- filter: p > 0",
        "join: {with: in/a.csv, on: id, how: full}\n- filter: p > 0",
        "join: {with: in/a.csv, on: id, how: full}",
    ],
)
def test_after_other_steps(project, earlier, last):
    rows = project.load(SOURCE, f"- filter: p > 0\n- {earlier}\n- drop_rows: id = 2\n- {last}", "scope: all")
    assert not [name for name in rows[0] if "inlay" in name]
    assert {(row["id"], (row["p"], row["at"])) for row in rows} == set(WRITTEN.items())


def test_the_earlier_steps_still_see_the_type(project):
    project.load("n,p\n9007199254740993,1.50\n", "- derive: {m: n + 2}\n- sample: {}\n- cast: {n: string, p: string}")
    assert project.rows() == [{"n": "9007199254740993", "p": "1.50", "m": 9007199254740995}]
    assert project.column("p", "t_sample") == [1.5]


def test_in_one_output_of_two(project):
    project.load("p\n1.50\n", "- route: {a: {steps: [cast: {p: string}]}, b: {}}")
    assert (project.column("p", "a"), project.column("p", "b")) == (["1.50"], [1.5])


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("- relationalize: {}\n- cast: {u_p: string}\n- derive: {v: u_p}", ["1.50", None, "2.0"]),
        ("- filter: u.p > 1.7\n- apply_mapping: [[u.p, v, string]]", ["2.0"]),
        ('- sample: {}\n- apply_mapping: [["a[].p", v, string]]', [["1.0", "1.00", "3.10"], None, [None, "1.000"]]),
        ('- sample: {}\n- filter: u.p > 1.7\n- apply_mapping: [["a[].p", v, string]]', [[None, "1.000"]]),
        ("- explode: a\n- filter: a.p < 2\n- apply_mapping: [[a.p, v, string]]", ["1.0", "1.00", "1.000"]),
    ],
)
def test_nested_fields(project, steps, expected):
    project.write("in/a.json", NESTED)
    project.job(steps)
    project.run()
    assert project.column("v") == expected


NESTED = """{"u": {"p": 1.50}, "a": [{"p": 1.0, "k": 1}, {"p": 1.00}, {"p": 3.10}]}
{"x": 1}
{"u": {"p": 2.0}, "a": [{}, {"p": 1.000}]}
"""


def test_elements_that_can_no_longer_be_told_apart_fail(project):
    project.write("in/a.json", NESTED)
    project.job("- explode: a\n- filter: a.p < 2 and a.k is null\n- cast: {a.p: string}")
    assert "spells one value of `a[].p` in two ways" in project.run(status=1)["failures"][0]["message"]


def test_over_many_chunks_with_rejects(project):
    rows = [(number, f"{number % 977}.{number % 7}0") for number in range(60_000)]
    source = "id,p\n" + "".join(f"{number},{p}{',extra' * (number % 1000 == 999)}\n" for number, p in rows)
    loaded = project.load(source, "- filter: p > 500\n- cast: {p: string}", status=3)
    assert [tuple(row.values()) for row in loaded] == [
        row for row in rows if float(row[1]) > 500 and row[0] % 1000 != 999
    ]


def test_an_expression_that_takes_a_field_as_text(project):
    steps = """
    - filter: p like '%0' and p > 1.6 or id = 1
    - derive: {a: cast(p as string), b: "p || '!'", c: length(p), d: "split_part(at, ' ', 2)"}
    - select: [p, a, b, c, d]
    """
    assert project.load(SOURCE, steps) == [
        {"p": 1.5, "a": "1.50", "b": "1.50!", "c": 4, "d": "03:04:05+01:00"},
        {"p": 2.0, "a": "2.0", "b": "2.0!", "c": 3, "d": None},
    ]


def test_a_column_that_filling_makes_text(project):
    assert [row["p"] for row in project.load("id,p\n1,1.50\n2,\n", "- fill_missing: {p: none}")] == ["1.50", "none"]


def test_a_mask(project):
    assert project.load("p\n1.50\n", "- filter: p > 0\n- mask: {p: {keep_last: 2}}") == [{"p": "**50"}]


@pytest.mark.parametrize(
    ("steps", "settings", "expected"),
    [
        ("derive: {p: p + 1}", "", "2.5"),
        ("cast: {p: double}", "", "1.5"),
        ("filter: p > 0", "columns: {p: double}", "1.5"),
    ],
)
def test_a_value_that_the_job_made_a_number_has_no_spelling(project, steps, settings, expected):
    assert project.load("p\n1.50\n", f"- {steps}\n- cast: {{p: string}}", settings) == [{"p": expected}]


def test_a_struct_can_be_used_whole_beside_a_members_text(project):
    steps = """- derive: {t: "m.a || ''", both: "[m, q]", first: "coalesce(m, q)"}\n- select: [t, both, first]"""
    rows = project.load([{"m": {"a": 1.0}, "q": {"a": 2.5}}], steps)
    assert rows == [{"t": "1.0", "both": [{"a": 1.0}, {"a": 2.5}], "first": {"a": 1.0}}]


PRICES = "id,p,t,g\n1,1.10,,a\n2,1E5,x,a\n3,,y,b\n4,9.0,,b\n"
SPELLED = ["1.10", "1E5", None, "9.0"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("coalesce(p, t)", ["1.10", "1E5", "y", "9.0"]),
        ("coalesce(t, (p))", ["1.10", "x", "y", "9.0"]),
        ("ifnull(p, 'none')", ["1.10", "1E5", "none", "9.0"]),
        ("case when p < 5 then p else g end", ["1.10", "a", "b", "b"]),
        ("coalesce(p, id)", [1.1, 1e5, 3.0, 9.0]),
        ("coalesce(p, '0')", [1.1, 1e5, 0.0, 9.0]),
    ],
)
def test_an_expression_that_merges_a_field_with_text(project, expression, expected):
    project.load(PRICES, f'- derive: {{v: "{expression}"}}')
    assert (project.column("v"), project.column("p")) == (expected, [1.1, 1e5, None, 9.0])


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("select p as v from input order by id", SPELLED),
        ("select *, p as v from input where p > 1.05 order by p limit 2", ["1.10", "9.0"]),
        ("select cast(p as string) as v from input order by id", SPELLED),
        ("select concat(x, '!') as v from (select id, p as x from input) where x > 5 order by id", ["1E5!", "9.0!"]),
        ("select id as v from input where concat(p) like '%0' order by id", ["1", "4"]),
        ("select case when p < 5 then p else g end as v from input order by id", ["1.10", "a", "b", "b"]),
        ("select b.p as v from input a left join input b on a.id + 1 = b.id order by a.id", [*SPELLED[1:], None]),
        ("select o.p as v from input join other o using (id) order by id", ["2.50"]),
        ("select v from (select p as v from input union all select g from input) where v > '1' and v < '2'", ["1.10"]),
        ("select p as v from input where id = 1 union select p from other order by v", ["1.10", "2.50"]),
        ("select p as v from input where id = 1 union all select 7.5 order by v", ["1.10", "7.5"]),
        ("select distinct p as v from input order by v", ["1.10", "9.0", "1E5", None]),
        ("select distinct on (g) p as v from input order by g, id desc", ["1E5", "9.0"]),
        ("select p as v from input group by p having sum(p) > 5 order by p", ["9.0", "1E5"]),
        ("select max(p) as v from input group by g order by g", ["1E5", "9.0"]),
        ("select min(p) filter (where id > 1) as v from input", ["9.0"]),
        ("select last_value(p order by id) as v from input group by g order by g", ["1E5", "9.0"]),
        ("select lag(p) over (order by id) as v from input order by id", [None, *SPELLED[:-1]]),
        ("select p as v from input qualify rank() over (partition by g order by p) = 1 order by g", ["1.10", "9.0"]),
        ("with c as (select * from input) select p as v from c where id in (select id from other)", ["1E5"]),
        ("select (select max(concat(b.p)) from input b where b.id = a.id) as v from input a where id = 1", ["1.10"]),
        ("select max(concat(p)) as v from input group by concat(p), p order by p", ["1.10", "9.0", "1E5", ""]),
        ("select b.id as v from input a join input b on concat(a.p, '') = concat(b.p) where a.id = 1", ["1"]),
        ("select first_value(concat(p)) over (order by concat(p) desc) as v from input where p < 10", ["9.0"] * 2),
        ("select p as v from input where p > 5 order by length(concat(p)), id desc", ["9.0", "1E5"]),
        ("select p as v from (select p, unnest([1, 2]) from input where id = 1)", ["1.10", "1.10"]),
        ("select p as v from input except select p from input where id > 1", ["1.10"]),
        ("select concat(p) as v from input where id = 1 group by rollup(p) order by p", ["1.1", ""]),
        ("select p * 1 as v from input where id = 1", ["1.1"]),
        ("select id as p, id as v from input where id = 1", ["1"]),
    ],
)
def test_through_a_query(project, query, expected):
    project.write("other.csv", "id,p\n2,2.50\n")
    steps = f'- sql: {{query: "{query}", with: {{other: other.csv}}}}\n- cast: {{v: string}}'
    rows = project.load(PRICES, steps, "scope: all")
    assert [row["v"] for row in rows] == expected
    assert not [name for name in rows[0] if "inlay" in name or "spelling" in name]
    assert project.report["rows_in"] == 4


def test_an_aggregate_groups_by_value_and_keeps_a_spelling(project):
    records = '{"m": {"p": 1.50}, "n": 2.0}\n{"m": {"p": 1.500}, "n": 10.0}\n{"m": {"p": 2e0}, "n": 1.0}\n'
    project.write("in/a.json", records)
    steps = "- aggregate: {by: m.p, compute: {top: max(n), sum: sum(n)}}\n- cast: {m.p: string, top: string}"
    project.job(f"- sort: n\n- sql: select * from input\n{steps}", "scope: all")
    project.run()
    assert project.rows() == [{"m_p": "1.50", "top": "10.0", "sum": 12.0}, {"m_p": "2e0", "top": "1.0", "sum": 1.0}]


@pytest.mark.parametrize("earlier", ["filter: p > 0", "sort: p", "sql: select * from input"])
def test_a_union_that_merges_fields_with_text(project, earlier):
    project.write("in/a.json", '{"p": 1.10, "q": "x", "n": 1.50, "m": {"r": 1E5}}\n{"broken\n')
    project.write("other.json", '{"p": "y", "q": 2.50, "n": 2, "m": {"r": "z"}}\n')
    project.job(f"- {earlier}\n- union: {{with: other.json}}", "scope: all")
    report = project.run(status=3)
    assert project.rows() == [
        {"p": "1.10", "q": "x", "n": 1.5, "m": {"r": "1E5"}},
        {"p": "y", "q": "2.50", "n": 2.0, "m": {"r": "z"}},
    ]
    assert (report["rows_in"], len(project.rejects())) == (3, 1)


@pytest.mark.parametrize("later", ["", """- filter: a[1] <> ''\n- apply_mapping: [["a[]", a, string]]"""])
def test_a_union_that_merges_elements_with_text(project, later):
    project.write("in/a.json", '{"a": [1.10, 2.0]}\n')
    project.write("other.json", '{"a": ["x"]}\n')
    project.job(f"- union: {{with: other.json}}\n{later}", "scope: all")
    project.run()
    assert project.column("a") == [["1.10", "2.0"], ["x"]]
