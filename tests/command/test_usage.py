"""The command line and the jobs file."""

import os
import pty
import subprocess

import pytest


@pytest.mark.parametrize(
    ("name", "source", "table"),
    [
        ("Trips 2024.csv.gz", "in/Trips 2024.csv.gz", "trips_2024"),
        ("data[1].csv", "in/data[1].csv", "data_1"),
        ("sales/a.csv", "in/sales", "sales"),
        ("sales/y=1/a.csv", "in/sales/**/*.csv", "sales"),
    ],
)
def test_the_table_is_named_after_its_source(lake, name, source, table):
    lake.put(name, "a,b\n1,2\n")
    assert lake.command("convert", source, "lake")["tables"] == [table]
    assert [listed["Name"] for listed in lake.command("describe", "lake")["TableList"]] == [table]


def test_a_lake_inside_the_source_is_not_read(lake):
    lake.put("a.csv", "a,b\n1,2\n")
    assert [lake.command("convert", "in", "in/lake")["objects"] for _ in range(2)] == [1, 0]


@pytest.mark.parametrize(
    "arguments",
    [
        ["missing.csv", "lake"],
        ["in", "lake", "--table", "../up"],
        ["in", "lake", "--table", "_inlay"],
        ["http://x/y", "lake"],
    ],
)
def test_wrong_usage_writes_nothing(lake, arguments):
    lake.put("a.csv", "a,b\n1,2\n")
    lake.command("convert", *arguments, status=2)
    assert not lake.path.exists()


@pytest.mark.parametrize(("arguments", "status"), [(["convert", "missing.csv", "lake"], 2), (["import", "list.py"], 0)])
def test_a_reader_that_has_gone_changes_no_exit_status(inlay, tmp_path, arguments, status):
    (tmp_path / "list.py").write_text('[("a", "string", "b", "long")]')
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        assert subprocess.call([inlay, *arguments], cwd=tmp_path, stdout=pipe, stderr=pipe) == status


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("partiton_by: [a]", "did you mean `partition_by`"),
        ("read: {delimeter: ';'}", "did you mean `delimiter`"),
        ("columns: {a: strng}", "did you mean `string`"),
        ("columns: {a: {type: date, fromat: x}}", "did you mean `format`"),
        ("write: {compression: snapy}", "did you mean `snappy`"),
        ("steps: [{apply_maping: []}]", "did you mean `apply_mapping`"),
        ("partition_by: [d=dat(a)]", "did you mean `date`"),
    ],
)
def test_a_mistake_in_the_jobs_file_has_its_line_and_the_nearest_word(lake, line, said):
    (lake.folder / "jobs.yaml").write_text(f"lake: lake\njobs:\n  t:\n    from: in/\n    {line}\n")
    lake.command("run", "jobs.yaml", status=2)
    assert said in lake.said
    assert "line 5" in lake.said


def test_a_job_that_would_read_its_own_output_is_refused(lake):
    lake.run(status=2, **{"from": "."})
    assert "loop" in lake.said


def test_a_terminal_gets_a_progress_bar_and_a_summary(lake):
    source = lake.put("a.csv", "a,b\n" + "1,2\n" * 5000)
    reader, terminal = pty.openpty()
    command = [lake.inlay, "convert", source, lake.path]
    summary = subprocess.check_output(command, stderr=terminal, text=True, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    assert "of 20.00 kB" in os.read(reader, 4096).decode()
    assert summary.startswith("Loaded 5,000 rows from 1 object into `a`")


@pytest.mark.parametrize("command", ["sweep", "replay", "rebuild"])
def test_a_mistyped_lake_is_not_taken_for_an_empty_one(lake, command):
    assert lake.command(command, "lkae", status=2)["error"] == "there is no lake at lkae"
