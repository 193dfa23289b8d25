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
READINGS = pytest.mark.parametrize(
    ("kind", "settling", "ambiguous", "values"),
    [("double", "2,5", "2.125", ["2.5", "2125.0"]), ("date", "25/04/2024", "03/04/2024", ["2024-04-25", "2024-04-03"])],
)


def lines(values):
    return [{"line": f"x{value}"} for value in values]


def counted(project):
    return {row["v"]: row["n"] for row in project.query("select v::varchar as v, count(*) as n from t group by 1")}


@pytest.mark.parametrize("way", WAYS)
@READINGS
def test_one_value_settles_the_later_rows_and_objects(project, way, kind, settling, ambiguous, values):
    project.write("in/a.json", lines([settling, ambiguous, "junk", *[ambiguous] * MANY]))
    project.job(WAYS[way].format(kind=kind))
    assert project.run(status=3)["rows_rejected"] == 1
    project.write("in/b.json", lines([ambiguous]))
    project.run()
    assert "step " in project.notices()
    assert counted(project) == {values[0]: 1, values[1]: MANY + 2}


@pytest.mark.parametrize("way", WAYS)
@READINGS
def test_a_late_value_settles_the_earlier_rows(project, way, kind, settling, ambiguous, values):
    project.write("in/a.json", lines([ambiguous] * MANY + [settling]))
    project.job(WAYS[way].format(kind=kind))
    project.run()
    assert counted(project) == {values[0]: 1, values[1]: MANY}


@pytest.mark.parametrize("way", WAYS)
def test_a_contradiction_fails_the_object(project, way):
    assert project.load(lines(["2,125"] * MANY + ["2,5"]), WAYS[way].format(kind="double"), status=1) is None
    message = project.report["failures"][0]["message"]
    assert "step " in message
    assert "contradicts" in message


def test_a_late_decimal_comma_inside_json_settles_the_earlier_rows(project):
    project.write("in/a.json", lines(json.dumps({"v": value}) for value in ["2.125"] * MANY + ["2,5"]))
    project.job('- derive: {box: "substr(line, 2)"}\n- unbox: box\n- cast: {box.v: double}\n- derive: {v: box.v}')
    project.run()
    assert counted(project) == {"2125.0": MANY, "2.5": 1}


@pytest.mark.parametrize("steps", ["- filter: id >= 0\n- cast: {{v: {}}}", "- derive: {{v: cast(v as {})}}"])
@pytest.mark.parametrize(
    ("kind", "settling", "ambiguous", "stray", "values"),
    [
        ("double", "2,5", "2.125", "2.5", ["2.5", "2125.0"]),
        ("date", "25/04/2024", "03/04/2024", "04/25/2024", ["2024-04-25", "2024-04-03"]),
    ],
)
def test_a_stray_that_makes_a_column_text_does_not_choose_its_reading(
    project, steps, kind, settling, ambiguous, stray, values
):
    written = [*[ambiguous] * MANY, settling, *[ambiguous] * MANY, stray]
    project.write("in/a.json", [{"id": 0, "v": value} for value in written])
    project.job(steps.format(kind))
    assert project.run(status=3)["rows_rejected"] == 1
    assert counted(project) == {values[0]: 1, values[1]: 2 * MANY}


@pytest.mark.parametrize("way", WAYS)
def test_a_later_objects_decimal_comma_has_the_earlier_ones_loaded_again(project, way):
    project.load(lines(["2.125"]), WAYS[way].format(kind="double"))
    project.write("in/b.json", lines(["2.125", "2,5"]))
    assert project.run()["objects_reloaded"] == 1
    assert counted(project) == {"2125.0": 2, "2.5": 1}


def test_rejects_that_a_late_value_undoes_do_not_fail_the_object(project):
    source = "v,n\n" + "03/04/2024,1\n" * MANY + "25/04/2024,2\n"
    project.load(source, "- derive: {v: cast(v as date)}")
    assert counted(project) == {"2024-04-03": MANY, "2024-04-25": 1}


def test_try_cast_tells_of_dates_that_it_could_not_read(project):
    assert project.load("v,n\n03/04/2024,1\njunk,2\n", "- derive: {v: try_cast(v as date)}")[0]["v"] is None
    assert "two readings" in project.notices()


def test_each_cast_has_its_own_reading(project):
    steps = """
        - derive: {sum: cast(de as double) + cast(en as double)}
        - derive: {de: "replace(de, ',', '.')"}
        - cast: {de: double}
    """
    rows = project.load([{"de": "2,5", "en": "1.5"}, {"de": "1,250", "en": "1,250"}], steps)
    assert [(row["sum"], row["de"]) for row in rows] == [(4, 2.5), (1251.25, 1.25)]
