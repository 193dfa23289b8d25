"""`make invoke`, and the sample events that it takes."""

import json
import subprocess

import pytest

from scripts import ROOT


def test_make_invoke_runs_a_function_under_cargo_lambda():
    # The tools and the programs are in place already.
    command = ["make", "--old-file=venv", "--old-file=build", "invoke", "FUNCTION=remap"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 0, result.stderr
    assert '{"batchItemFailures":[]}' in result.stdout
    assert "Glue table demo.clicks" in result.stdout
    assert "s3://inlay-demo/lake/clicks/dt=2026-01-06/" in result.stdout


@pytest.mark.parametrize("path", sorted((ROOT / "events").glob("*.json")), ids=lambda path: path.name)
def test_each_sample_event_does_what_it_shows(account, path):
    for sample in (ROOT / "events/bucket").rglob("*.*"):
        account.upload(sample.relative_to(ROOT / "events/bucket").as_posix(), sample.read_bytes())
    jobs = (ROOT / "events/jobs.yaml").read_text().replace("inlay-demo", account.bucket)
    jobs = account.upload("jobs.yaml", jobs.replace("database: demo", f"database: {account.database}"))
    convert = account.function("convert", INLAY_JOBS=account.url(jobs), INLAY_ROUTED="true")
    outcome = convert.invoke(json.loads(path.read_text().replace("inlay-demo", account.bucket)))
    assert (outcome.succeeded, outcome.report["failures"]) == (True, [])
    assert outcome.report["rows_out"] == (0 if path.stem in ("sweep", "sqs-test-event") else 3)
