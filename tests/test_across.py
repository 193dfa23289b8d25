"""The steps that look across rows, and the two scopes."""

import json
import subprocess
import time

import duckdb
import pytest
from aws.envelopes import eventbridge, sqs

from scripts import ROOT

FLIGHTS = ROOT / "examples/flights/flights.csv"
ALL = "scope: all"
TOTALS = "- aggregate: {by: k, compute: {total: sum(n)}}"


def assert_counts_add_up(report):
    added = sum(rows for notice, rows in report.get("tallies", {}).items() if notice.startswith("rows added"))
    assert report["rows_in"] + added == report["rows_out"] + report["rows_rejected"] + report["rows_removed"]


def values(project, order="all"):
    return [tuple(row.values()) for row in project.query(f"from t order by {order}")]


def write_big(project, rows=300_000):
    """About 60 MB in memory, in two objects, with each `pad` twice."""
    (project.folder / "in").mkdir()
    for name, start in (("a", 0), ("b", rows // 2)):
        pad = f"md5((range % {rows // 2})::text) || repeat('x', 170)"
        query = f"select range as id, {pad} as pad from range({start}, {start + rows // 2})"
        duckdb.execute(f"copy ({query}) to '{project.folder}/in/{name}.csv'")


@pytest.mark.parametrize(
    ("steps", "sql"),
    [
        ("- select: [origin, dest]\n- distinct: {}", "select distinct origin, dest from f"),
        (
            """
            - filter: dep_delay > 0
            - aggregate: {by: [origin, month], compute: {n: count(*), late: sum(dep_delay), to: count(distinct dest)}}
            - drop_rows: n < 15
            """,
            """
            select origin, month, count(*), sum(dep_delay), count(distinct dest) from f where dep_delay > 0
            group by all having count(*) >= 15
            """,
        ),
        ("- aggregate: {compute: {mean: sum(distance) / count(*)}}", "select sum(distance) / count(*) from f"),
        (
            """
            - sort: [distance desc, flight]
            - distinct: {on: origin}
            - select: [distance, flight, origin]
            """,
            """
            select distance, flight, origin from f
            qualify row_number() over (partition by origin order by distance desc, flight) = 1
            """,
        ),
        (
            "- sql: select carrier, rank() over (order by count(*) desc) as place from input group by carrier",
            "select carrier, rank() over (order by count(*) desc) from f group by carrier",
        ),
        (
            """
            - fill_missing: {dep_delay: {with: median}, tailnum: {with: mode}, arr_delay: {with: mean}, air_time: 0}
            - derive: {arr_delay: "round(arr_delay, 6)"}
            - select: [dep_delay, arr_delay, air_time]
            """,
            """
            select coalesce(dep_delay, median(dep_delay) over ()),
                round(coalesce(arr_delay, avg(arr_delay) over ()), 6),
                coalesce(air_time, 0) from f
            """,
        ),
    ],
)
def test_results_over_several_objects_are_duckdbs(project, steps, sql):
    header, *lines = FLIGHTS.read_text().splitlines(keepends=True)
    for part in range(3):
        project.write(f"in/{part}.csv", header + "".join(lines[part::3]))
    project.job(steps, ALL)
    report = project.run()
    flights = f"with f as (from read_csv('{FLIGHTS}', nullstr = ['NA', '']))"
    assert values(project) == duckdb.sql(f"{flights} from ({sql}) order by all").fetchall()
    assert (report["objects"], report["rows_in"]) == (3, len(lines))
    assert_counts_add_up(report)


def test_scope_object_sees_each_object_alone(project):
    project.write("in/day=1/a.csv", "k,n\nx,1\nx,2\n")
    project.write("in/day=1/b.csv", "k,n\nx,10\ny,20\n")
    project.write("in/day=1/empty.csv", "k,n\n")
    project.write("in/day=2/bad.csv", "key,n\nx,1\n")
    project.job("- aggregate: {by: [k, day], compute: {total: sum(n)}}", "scope: object")
    (failure,) = project.run(status=1)["failures"]
    assert failure["source"].endswith("bad.csv")
    assert "step 1 (aggregate): no row has `k`" in failure["message"]
    assert values(project) == [("x", 3, "1"), ("x", 10, "1"), ("y", 20, "1")]
    project.write("in/day=2/bad.csv", "k,n\nx,1\n")
    project.write("in/day=1/b.csv", "k,n\nz,0.5\n")
    assert_counts_add_up(project.run())
    assert values(project) == [("x", 1.0, "2"), ("x", 3.0, "1"), ("z", 0.5, "1")]


def test_scope_all_replaces_the_table_only_when_something_has_changed(project):
    project.write("in/b.csv", "k,n\nx,10\ny,5\n")
    project.load("k,n\nx,1\n", TOTALS, ALL + "\npartition_by: [k]")
    assert values(project) == [(5, "y"), (11, "x")]
    files = sorted(project.folder.rglob("*"))
    assert (project.run()["objects"], project.report["skipped"]) == (0, 2)
    assert sorted(project.folder.rglob("*")) == files

    (project.folder / "in/b.csv").unlink()
    assert project.run()["rows_replaced"] == 2
    assert values(project) == [(1, "x")]

    project.job(TOTALS.replace("sum(n)", "sum(n) * 2"), ALL)
    project.run()
    assert values(project) == [(2, "x")]

    assert project.command("rebuild", "lake", "t").returncode == 0
    assert values(project) == [(2, "x")]

    (project.folder / "in/a.csv").unlink()
    project.run()
    assert not list(project.folder.glob("lake/t/**/*.parquet"))


def test_scope_all_needs_no_step_that_looks_across_rows(project):
    assert project.load("k\nx\n", "- derive: {row: _source_row}", ALL) == [{"k": "x", "row": 1}]


def test_one_bad_object_leaves_the_table_as_it_was(project):
    project.load("k,n\nx,1\n", TOTALS, ALL)
    project.write("in/b.csv", "k,n\nx,2\n")
    (project.folder / "in/c.csv.gz").write_bytes(b"\x1f\x8b\x08cut short")
    assert "c.csv.gz: its gzip stream is damaged" in project.run(status=1)["failures"][0]["message"]
    assert values(project) == [("x", 1)]
    (project.folder / "in/c.csv.gz").unlink()
    project.run()
    assert values(project) == [("x", 3)]


def test_rejects_from_every_stage_are_kept_and_replaced_together(project):
    steps = f"{TOTALS}\n- expect: total < 100\n- sort: k\n- expect: k <> 'z'"
    project.load("k,n\nx,1\nx,oops\nx,2\ny,500\nz,1\n", steps, ALL + "\ncolumns: {n: bigint}", status=3)
    assert values(project) == [("x", 3)]
    assert [(reject["source"][-5:], reject["record"]) for reject in project.rejects()] == [
        ("a.csv", "x,oops"),
        ("urces", '{"k":"y","total":500}'),
        ("urces", '{"k":"z","total":1}'),
    ]
    assert (project.report["rows_in"], project.report["rows_rejected"], project.report["rows_removed"]) == (5, 3, 1)
    project.write("in/a.csv", "k,n\nx,1\n")
    project.run()
    assert project.rejects() == []


def test_a_later_mask_hides_the_records_of_earlier_rejects(project):
    steps = "- expect: n > 0\n- distinct: {}\n- mask: {k: redact}"
    project.load("k,n\nsecret,0\nsecret,1\n", steps, ALL, status=3)
    assert not any(b"secret" in file.read_bytes() for file in project.folder.glob("lake/**/*.*"))


def test_distinct_compares_nested_values_and_nulls(project):
    records = [{"s": {"a": [1, 2]}, "m": {"k": 1}}, {"s": {"a": [1]}}, {"s": None}]
    rows = project.load([{"none": None, **r} for r in records * 2], "- distinct: {}", ALL + "\ncolumns: {m: map}")
    assert [row["s"] for row in rows] == [record["s"] for record in records]


def test_distinct_keeps_the_last_in_the_order_of_keys(project):
    project.write("in/b.json", [{"e": {"id": 1}, "v": "newest"}])
    first = [{"e": {"id": 1}, "v": "old"}, {"e": {"id": 2}, "v": "old"}, {"e": {"id": 2}, "v": "new"}]
    project.load(first, "- distinct: {on: e.id, keep: last}", ALL)
    assert project.column("v") == ["new", "newest"]


def test_sort_is_stable_and_puts_nulls_last(project):
    project.load("id,N Items\n1,\n2,5\n3,9\n4,5\n", "- sort: N Items desc", "scope: object")
    assert project.column("id") == [3, 2, 4, 1]


@pytest.mark.parametrize(("distinct", "ids"), [("false", [1, 2, 2, 3]), ("true", [1, 2, 3])])
def test_union_meets_columns_by_name(project, distinct, ids):
    project.write("other.json", '{"n": 7, "id": 2}\n{"id": 3, "n": 0.5, "extra": true}\n{"broken\n')
    project.load("id,n\n1,6\n2,7\n", f"- union: {{with: other.json, distinct: {distinct}}}", ALL, status=3)
    assert project.column("id") == ids
    assert project.rows()[-1] == {"id": 3, "n": 0.5, "extra": True}
    assert (project.report["rows_in"], project.report["rows_rejected"]) == (5, 1)
    assert_counts_add_up(project.report)


@pytest.mark.parametrize(("how", "unmatched"), [("right", []), ("full", [("1", "a", None), (None, "c", None)])])
def test_outer_joins_keep_the_rows_without_a_match(project, how, unmatched):
    project.write("ref.csv", "id,name\n2,B\n2,BB\nx9,Z\n,N\n")
    project.load("id,name\n1,a\n2,b\n,c\n", f"- join: {{with: ref.csv, on: id, how: {how}}}", ALL)
    assert list(project.types()) == ["id", "name", "name_2"]
    expected = [("2", "b", "B"), ("2", "b", "BB"), ("x9", None, "Z"), (None, None, "N"), *unmatched]
    assert sorted(values(project), key=str) == sorted(expected, key=str)
    assert project.report["rows_removed"] == 2 - len(unmatched)
    assert_counts_add_up(project.report)


def test_sql_reads_other_data_and_runs_again_when_that_changes(project):
    project.write("rates.csv", "k,rate\nx,2\n")
    query = "select a.k, b.k, n / rate as Share from input a join rates b on a.k = b.k"
    steps = f"- sql: {{query: '{query}', with: {{rates: rates.csv}}}}"
    assert project.load("k,n\nx,1\n", steps, ALL) == [{"k": "x", "k_2": "x", "share": 0.5}]
    project.write("rates.csv", "k,rate\nx,10\n")
    project.run()
    assert project.column("share") == [0.1]
    project.write("rates.csv", "k,rate\nx,10\ny,1,2\nz,1\nw,1\n")
    assert "rates.csv: line 3" in project.run(status=1)["failures"][0]["message"]


def test_filling_by_a_statistic(project):
    steps = "- fill_missing: {n: {with: median}, word: {with: mode}, none: {with: mean}}"
    project.load('n,word,none\n1,b,\n,"",\n4,a,\n,"",\n,"",\n', steps, ALL)
    assert project.column("n") == [1, 2.5, 4, 2.5, 2.5]
    assert project.column("word") == ["b", "a", "a", "a", "a"]
    assert "`none` has no value to take the mean of" in project.notices()


def test_outputs_may_follow(project):
    split = "- split_rows: {where: total > 2, into: {large: {}, small: {}}}"
    project.load("k,n\nx,1\nx,2\ny,1\n", f"{TOTALS}\n{split}", ALL)
    project.write("in/b.csv", "k,n\ny,5\nz,1\n")
    project.run()
    assert (project.column("k", "large"), project.column("k", "small")) == (["x", "y"], ["z"])


@pytest.mark.parametrize(
    ("expression", "complaint"),
    [("sum(n)", "doesn't fit"), ("max(cast(k as bigint))", "doesn't fit"), ("max(n / 0)", "division by zero")],
)
def test_a_failing_query_changes_nothing_and_quotes_no_value(project, expression, complaint):
    steps = f"- aggregate: {{compute: {{x: '{expression}'}}}}"
    assert project.load(f"k,n\nsecret,{2**62}\nsecret,{2**62}\n", steps, ALL, status=1) is None
    assert complaint in project.report["failures"][0]["message"]
    assert "secret" not in json.dumps(project.report)


@pytest.mark.parametrize(
    ("steps", "settings", "complaint"),
    [
        ("- distinct: {}", "", "step 1 (distinct): it looks across rows"),
        ("- fill_missing: {n: {with: mean}}", "", "`scope: object`"),
        ("- join: {with: r.csv, on: k, how: full}", "", "`scope: all`"),
        ("- relationalize: {}\n- distinct: {}", ALL, "must come before step 1"),
        ("- route: {a: {steps: [sort: k]}}", ALL, "can't be under an output"),
        ("- sql: select * from inptu", ALL, "did you mean `input`"),
        ("- sql: drop table input", ALL, "only a query"),
        ("- distinct: {}", ALL + "\non_overwrite: append", "replaces the table"),
        ("- distinct: {}", ALL + "\nschedule: hourly", "rate(1 hour)"),
    ],
)
def test_mistakes_are_found_without_data(project, steps, settings, complaint):
    project.job(steps, settings)
    done = project.command("check", "jobs.yaml")
    assert done.returncode == 2
    assert complaint in done.stderr


def test_check_previews_a_sample(project):
    project.write("in/a.csv", "k,n\nx,1\nx,2\n")
    project.job(TOTALS, ALL)
    done = project.command("check", "jobs.yaml", "in/a.csv")
    assert done.returncode == 0, done.stderr
    assert "total" in done.stdout
    assert not (project.folder / "lake").exists()


@pytest.mark.parametrize("scopes", [("object", "all"), ("all", "object")])
def test_a_change_of_scope_is_refused_rather_than_doubling_rows(project, scopes):
    project.load("k,n\nx,1\n", TOTALS, f"scope: {scopes[0]}")
    project.job(TOTALS, f"scope: {scopes[1]}")
    assert "inlay drop" in project.run(status=1)["failures"][0]["message"]
    assert values(project) == [("x", 1)]


@pytest.mark.parametrize(
    ("steps", "sql"),
    [
        ("- sort: [pad, id desc]", "select id from f order by pad, id desc"),
        ("- distinct: {on: pad, keep: last}", "select max(id) from f group by pad order by 1"),
        ("- aggregate: {by: pad, compute: {id: sum(id)}}", "select sum(id) from f group by pad order by pad"),
        ("- join: {with: in/, on: id, how: full}", "select id from f order by id"),
    ],
)
def test_rows_beyond_the_memory_spill(project, steps, sql):
    write_big(project)
    project.job(steps, ALL)
    project.run("--memory", "64MB")
    expected = duckdb.sql(f"with f as (from '{project.folder}/in/*.csv') {sql}").fetchall()
    assert [(row["id"],) for row in project.query("select id from t")] == expected


def test_killed_and_parallel_runs_leave_each_row_once(project, inlay):
    project.job(TOTALS, ALL + "\npartition_by: [k]")
    keys = range(40)

    def start(version):
        project.write("in/a.csv", "k,n\n" + "".join(f"{key},{version}\n" for key in keys))
        return subprocess.Popen([inlay, "run", "jobs.yaml"], cwd=project.folder, stdout=subprocess.DEVNULL)

    began = time.monotonic()
    assert start(0).wait() == 0
    duration = time.monotonic() - began
    for version in range(1, 16):
        with start(version) as run:
            time.sleep(duration * version / 12)
            run.kill()
    with start(100) as rival:
        project.run()
        assert rival.wait() == 0
    assert values(project, "k::int") == [(100, str(key)) for key in keys]


def test_remap_runs_scope_all_on_its_schedule_only(account):
    steps = [{"aggregate": {"by": "k", "compute": {"total": "sum(n)"}}}]
    job = {"from": account.url("in/"), "scope": "all", "schedule": "rate(1 hour)", "steps": steps}
    remap = account.function("remap", {"t": job})
    key = account.upload("in/a.csv", "k,n\nx,1\nx,2\n")
    assert remap.invoke(sqs(eventbridge(account.bucket, key))).report["objects"] == 0
    assert remap.invoke({"job": "t"}).report["rows_out"] == 1
    account.upload("in/b.csv", "k,n\nx,4\ny,8\n")
    assert remap.invoke({"job": "t"}).report["rows_replaced"] == 1
    assert remap.invoke({"job": "t"}).report["objects"] == 0
    assert account.rows("t") == [("x", 7), ("y", 8)]


def test_the_plan_has_the_schedule_and_no_trigger(project):
    job = "{from: 's3://b/in/', scope: all, schedule: rate(1 day), steps: [union: {with: 's3://b/more/'}]}"
    project.write("jobs.yaml", f"lake: s3://b/lake/\njobs:\n  t: {job}\n")
    (planned,) = json.loads(project.command("plan", "jobs.yaml").stdout)["jobs"]
    assert (planned["function"], planned["schedule"], planned["triggers"]) == ("remap", "rate(1 day)", [])
    assert planned["reads"] == ["s3://b/in/", "s3://b/more/"]


def test_order_and_values_survive_columns_that_change_on_the_way(project):
    """The scratch table is then in several files, and the first object is read twice."""
    many = range(150_000)
    project.write("in/a.csv", "id,code,n,none\n" + "".join(f"{row},{row % 9}.50,1,NA\n" for row in many))
    project.write("in/b.csv", "id,code,n,late\n" + "".join(f"{row},x,0.5,{row}\n" for row in many[::2]))
    project.job("- distinct: {on: id, keep: last}", ALL)
    project.run("--memory", "32MB")
    odd = [{"id": row, "code": f"{row % 9}.50", "n": 1.0, "none": "NA", "late": None} for row in many[1::2]]
    even = [{"id": row, "code": "x", "n": 0.5, "none": None, "late": row} for row in many[::2]]
    assert project.rows() == odd + even


def test_columns_without_values_have_null_sums(project):
    steps = "- aggregate: {by: k, compute: {total: sum(empty), mean: avg(na), n: count(empty)}}"
    assert project.load("k,empty,na\nx,,NA\n", steps, ALL) == [{"k": "x", "total": None, "mean": None, "n": 0}]


@pytest.mark.parametrize("step", ["aggregate: {compute: {total: sum(v)}}", "sql: select sum(v) from input"])
def test_a_sum_of_text_says_what_to_do(project, step):
    project.load("v\n1\nx\n", f"- {step}", ALL, status=1)
    assert "`v` is text, where a number is needed; write `try_cast(" in project.report["failures"][0]["message"]


def test_times_past_2262_can_be_cast(project):
    steps = "- sql: select cast(cast(at as timestamp) as date) as day from input"
    assert str(project.load("at\n9999-12-31 10:00:00\n", steps, ALL)[0]["day"]) == "9999-12-31"


def test_a_step_may_read_a_table_that_a_later_job_of_the_file_makes(project):
    union = "{from: a.csv, scope: all, steps: [union: {with: {table: other}}]}"
    project.write("jobs.yaml", f"lake: lake\njobs:\n  t: {union}\n  other: {{from: b.csv}}\n")
    project.write("a.csv", "id\n1\n")
    project.write("b.csv", "id\n2\n")
    project.run()
    assert project.column("id") == [1, 2]
