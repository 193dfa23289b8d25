"""A query's sources are read only for the columns that it can see."""

import pytest

SOURCE = "id,shop,qty,note\n1,a,2,x\n2,a,3,y\n3,b,5,x\n"


def load(project, query, settings=""):
    return project.load(SOURCE, f"- sql: {query!r}", f"scope: all\n{settings}", status=3 if settings else 0)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("select count(*) as n from input", {"n": 3}),
        ('select sum(QTY * 2) as n from input where "note" <> shop', {"n": 20}),
        ("select * from input where id = 3", {"id": 3, "shop": "b", "qty": 5, "note": "x"}),
        ("select i.* except (id, qty) from input i where id = 2", {"shop": "a", "note": "y"}),
        ("with t as (select * from input) select count(*) as n from (select distinct * from t)", {"n": 3}),
        ("select sum(c) as n from input as t(a, b, c, d)", {"n": 10}),
        ("select count(*) as n from input a natural join input b", {"n": 3}),
        ("select count(*) as n from input a join input b using (shop)", {"n": 5}),
        ("select id, qty from input |> where id = 1", {"id": 1, "qty": 2}),
    ],
)
def test_a_query_sees_each_column_that_it_can_reach(project, query, expected):
    assert load(project, query) == [expected]


def test_a_declared_column_rejects_records_though_the_query_never_names_it(project):
    project.write("in/b.csv", "id,shop,qty,note\n4,c,many,z\n")
    assert load(project, "select count(*) as n from input", "columns: {qty: int}") == [{"n": 3}]
    assert project.rejected() == [(2, "qty")]


def test_earlier_steps_still_get_their_columns(project):
    steps = "- filter: note = 'x'\n- derive: {twice: qty * 2}\n- aggregate: {by: [shop], compute: {n: sum(twice)}}"
    assert project.load(SOURCE, steps, "scope: all") == [{"shop": "a", "n": 4}, {"shop": "b", "n": 10}]
