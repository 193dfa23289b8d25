"""Wherever text becomes a number or a date, one value settles the reading of all, and a contradiction is named."""

import json

import pytest

# Enough rows for several chunks.
MANY = 60_000
# Each makes `v` of the text in `line`, which the reader leaves alone.
WAYS = {
    "cast": '- derive: {{v: "substr(line, 2)"}}\n- cast: {{v: {kind}}}',
    "mapping": '- derive: {{w: "substr(line, 2)"}}\n- apply_mapping: [[w, v, {kind}]]',
    "expression": '- derive: {{v: "cast(substr(line, 2) as {kind})"}}',
}


def lines(values):
    return [{"line": f"x{value}"} for value in values]


def counted(project):
    return {row["v"]: row["n"] for row in project.query("select v::varchar as v, count(*) as n from t group by 1")}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("kind", "settling", "ambiguous", "values"),
    [("double", "2,5", "2.125", ["2.5", "2125.0"]), ("date", "25/04/2024", "03/04/2024", ["2024-04-25", "2024-04-03"])],
)
def test_one_value_settles_the_later_rows_and_objects(project, way, kind, settling, ambiguous, values):
    project.write("in/a.json", lines([settling, ambiguous, "junk", *[ambiguous] * MANY]))
    project.job(WAYS[way].format(kind=kind))
    assert project.run(status=3)["rows_rejected"] == 1
    project.write("in/b.json", lines([ambiguous]))
    project.run()
    assert "step " in project.notices()
    assert counted(project) == {values[0]: 1, values[1]: MANY + 2}


@pytest.mark.parametrize("way", WAYS)
def test_a_late_decimal_comma_fails_the_object(project, way):
    assert project.load(lines(["2.125"] * MANY + ["2,5"]), WAYS[way].format(kind="double"), status=1) is None
    message = project.report["failures"][0]["message"]
    assert "step " in message
    assert "contradicts" in message


def test_a_late_decimal_comma_inside_json_fails_the_object(project):
    records = lines(json.dumps({"v": value}) for value in ["2.125"] * MANY + ["2,5"])
    project.load(records, '- derive: {box: "substr(line, 2)"}\n- unbox: box\n- cast: {box.v: double}', status=1)
    assert "contradicts" in project.report["failures"][0]["message"]


def test_each_cast_has_its_own_reading(project):
    steps = """
        - derive: {sum: cast(de as double) + cast(en as double)}
        - derive: {de: "replace(de, ',', '.')"}
        - cast: {de: double}
    """
    rows = project.load([{"de": "2,5", "en": "1.5"}, {"de": "1,250", "en": "1,250"}], steps)
    assert [(row["sum"], row["de"]) for row in rows] == [(4, 2.5), (1251.25, 1.25)]
