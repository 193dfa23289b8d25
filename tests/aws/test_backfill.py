"""The state machine, S3 Batch Operations and `inlay run --on-aws`."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest

from scripts.local import running

from .step_functions import MACHINE, Machine, definition, template_machine
from .test_functions import CUT_SHORT, queued

ODD_KEYS = ["in/a b.csv", "in/c++.csv", "in/x%3Dy.csv", "in/å.csv"]


def work(account, job="t"):
    return {"function": "f", "job": job, "bucket": account.bucket, "prefix": "in/", "concurrency": 4}


def machine_of(account, function, most_items=None, **options):
    return Machine(account, lambda _, payload: function.invoke(payload, **options), most_items)


def upload_numbered(account, keys):
    return [account.upload(key, f"id\n{number}\n") for number, key in enumerate(keys)]


def test_the_definition_is_valid_states_language():
    text = json.dumps(definition(template_machine("bucket")))
    linted = subprocess.run(
        [Path(sys.executable).with_name("statelint"), text], capture_output=True, text=True, check=False
    )
    assert (linted.returncode, linted.stdout) == (0, "")


def test_a_prefix_loads_once_beside_live_uploads_and_only_by_the_named_job(account):
    convert = account.function("convert", {name: {"from": account.url("in/")} for name in ("t", "other")})
    upload_numbered(account, [*ODD_KEYS, "in/z/4.csv"])
    for ignored in ("in/_SUCCESS", "in/z/", "inner.csv"):
        account.upload(ignored, "")
    machine = machine_of(account, convert, most_items=3)
    machine.run(work(account))
    assert account.table_names() == ["t"]
    assert convert.invoke(queued(account, account.upload("in/live.csv", "id\n5\n"), *ODD_KEYS)).failed_messages == []
    machine.run(work(account))

    assert account.rows("t") == [(number,) for number in range(6)]
    assert [json.loads(child["Output"])["report"]["objects"] for child in machine.children] == [2, 2, 1, 0, 0, 0]


def test_without_a_jobs_file_the_folders_name_the_tables(account):
    upload_numbered(account, ["incoming/a/0.csv", "incoming/b/1.csv"])
    machine_of(account, account.function("convert")).run(work(account, job="") | {"prefix": "incoming/"})
    assert (account.rows("a"), account.rows("b")) == ([(0,)], [(1,)])


def test_a_bad_object_fails_its_batch_by_name_and_the_others_load(account):
    upload_numbered(account, ["in/0.csv", "in/2.csv"])
    account.upload("in/1.csv.gz", CUT_SHORT)
    machine = machine_of(account, account.function("convert", {"t": {"from": account.url("in/")}}), most_items=2)
    machine.run(work(account))
    failed, loaded = machine.children
    assert (failed["Error"], loaded["Status"], len(machine.payloads)) == ("ObjectsFailed", "SUCCEEDED", 2)
    assert [failure["source"] for failure in json.loads(failed["Cause"])["failures"]] == [account.url("in/1.csv.gz")]
    assert account.rows("t") == [(0,), (1,)]


def test_what_is_handed_back_comes_again_but_not_for_ever(account):
    convert = account.function("convert", {"t": {"from": account.url("in/")}})
    upload_numbered(account, [f"in/{number:0200}.csv" for number in range(150)])
    hopeless = machine_of(account, convert, seconds_left=0.5)
    hopeless.run(work(account))
    assert (len(hopeless.payloads), hopeless.children[0]["Error"]) == (10, "ObjectsFailed")

    times = iter([0.5, 0.5, 900])
    machine = Machine(account, lambda _, payload: convert.invoke(payload, next(times)))
    machine.run(work(account))
    assert json.loads(machine.children[0]["Output"])["report"]["objects"] == len(account.rows("t")) == 150


def test_an_unknown_job_is_not_retried(account):
    upload_numbered(account, ["in/0.csv"])
    machine = machine_of(account, account.function("convert", {"t": {"from": account.url("in/")}}))
    machine.run(work(account, job="u"))
    assert len(machine.payloads) == 1
    assert "no job `u`" in machine.children[0]["Cause"]


def task_event(account, version, key, **job):
    place = {"s3Bucket": account.bucket} if version == "2.0" else {"s3BucketArn": f"arn:aws:s3:::{account.bucket}"}
    task = {"taskId": "task", "s3Key": key, "s3VersionId": None, **place}
    return {"invocationSchemaVersion": version, "invocationId": "call", "job": {"id": "job", **job}, "tasks": [task]}


@pytest.mark.parametrize(("version", "encode"), [("1.0", quote_plus), ("2.0", lambda key: quote(key, safe="/+"))])
def test_batch_operations_get_a_result_for_each_task(account, version, encode):
    convert = account.function("convert", {"t": {"from": account.url("in/")}})

    def code(key, **options):
        reply = convert.invoke(task_event(account, version, encode(key)), **options).reply
        (result,) = reply.pop("results")
        assert reply == {
            "invocationSchemaVersion": version,
            "invocationId": "call",
            "treatMissingKeysAs": "PermanentFailure",
        }
        assert result["taskId"] == "task"
        return result["resultCode"]

    keys = upload_numbered(account, ODD_KEYS)
    assert code(keys[0], seconds_left=0.5) == "TemporaryFailure"
    assert {code(key) for key in [*keys, keys[0], "in/gone.csv"]} == {"Succeeded"}
    assert code(account.upload("in/bad.csv.gz", CUT_SHORT)) == "PermanentFailure"
    assert account.rows("t") == [(0,), (1,), (2,), (3,)]


def test_batch_operations_can_name_the_job(account):
    convert = account.function("convert", {name: {"from": account.url("in/")} for name in ("t", "other")})
    convert.invoke(task_event(account, "2.0", account.upload("in/a.csv", "id\n1\n"), userArguments={"job": "t"}))
    assert account.table_names() == ["t"]


@pytest.fixture
def deployed(account, inlay, tmp_path):
    """A stack's outputs, its machine, and the command line and environment that use them."""
    jobs = {"t": {"from": [account.url("in/"), account.url("in/z/")], "partition_by": ["b=bucket(2, id)"]}}
    function = account.function("partition", jobs)
    account.s3.download_file(account.bucket, "jobs.yaml", str(tmp_path / "jobs.yaml"))
    outputs = {"Backfill": MACHINE, "PartitionFunction": "partition", "Jobs": account.url("jobs.yaml")}
    template = {
        "Resources": {"Queue": {"Type": "AWS::SQS::Queue"}},
        "Outputs": {name: {"Value": value} for name, value in outputs.items()},
    }
    account.moto.client("cloudformation").create_stack(StackName=account.bucket, TemplateBody=json.dumps(template))
    machine = Machine(account, lambda name, payload: {"partition": function}[name].invoke(payload), most_items=2)
    with machine.serving() as endpoint:
        command = [inlay, "run", tmp_path / "jobs.yaml", "--on-aws", "--stack", account.bucket, "--json"]
        yield machine, command, account.moto.environment(AWS_ENDPOINT_URL_SFN=endpoint)


def finish(command, environment):
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False, timeout=120)


def test_the_command_starts_follows_and_resumes(account, deployed):
    machine, command, environment = deployed
    upload_numbered(account, ["in/0.csv", "in/1.csv", "in/z/2.csv"])
    account.upload("in/bad.csv.gz", CUT_SHORT)
    machine.may_start.clear()
    with running(command, env=environment, stderr=subprocess.PIPE) as stopped:
        assert b"following" in stopped.stderr.readline()
        assert stopped.stderr.readline() == b"  2 of 7 objects done\n"
    with running(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as resumed:
        assert b"following" in resumed.stderr.readline()
        machine.may_start.set()
        report = json.loads(resumed.communicate()[0])
    assert (resumed.returncode, len(machine.executions), report["rows_out"]) == (1, 1, 3)
    assert [failure["source"] for failure in report["failures"]] == [account.url("in/bad.csv.gz")]

    account.upload("in/bad.csv.gz", "id\n3\n")
    again = finish(command, environment)
    assert (again.returncode, [json.loads(again.stdout)[count] for count in ("objects", "skipped")]) == (0, [1, 3])
    assert account.rows("t", "id") == [(0,), (1,), (2,), (3,)]


def test_the_command_refuses_jobs_that_are_not_deployed(deployed):
    machine, command, environment = deployed
    assert "no stack `absent`" in finish([*command[:5], "absent"], environment).stderr
    command[2].write_text(command[2].read_text().replace("in/z/", "out/"))
    refused = finish(command, environment)
    assert (refused.returncode, machine.executions) == (2, {})
    assert "make deploy" in refused.stderr
