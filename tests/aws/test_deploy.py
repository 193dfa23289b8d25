"""What `make deploy` derives and changes. SAM is replaced by a script that records its arguments."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from scripts import ROOT, policies, stack
from scripts.plan import Job, Plan, Prefix

from .envelopes import ACCOUNT, sqs

MAPPING = [{"apply_mapping": [["id", "long", "key", "long"]]}]


def write_jobs(folder, jobs, lake="s3://curated/lake/"):
    path = folder / "jobs.yaml"
    path.write_text(yaml.safe_dump({"lake": lake, "database": "analytics", "jobs": jobs}))
    return path


@pytest.fixture
def derive(inlay, tmp_path):
    return lambda jobs: stack.for_jobs(Plan.of(write_jobs(tmp_path, jobs), inlay), "s3://curated/jobs.yaml")


def routes(template):
    """Each rule as (queue, bucket, prefix, kinds of event)."""
    rules = [entry["Properties"] for entry in template["Resources"].values() if entry["Type"] == "AWS::Events::Rule"]
    return sorted(
        (
            rule["Targets"][0]["Arn"]["Fn::GetAtt"][0],
            *detail["bucket"]["name"],
            detail["object"]["key"][0]["prefix"] if "object" in detail else None,
            rule["EventPattern"]["detail-type"],
        )
        for rule in rules
        for detail in [rule["EventPattern"]["detail"]]
    )


def readable(template, function):
    policies = template["Resources"][f"{function}Role"]["Properties"]["Policies"]
    (policy,) = [policy for policy in policies if policy["PolicyName"] == "sources"]
    return [arn["Fn::Sub"].partition(":::")[2] for arn in policy["PolicyDocument"]["Statement"][0]["Resource"]]


def events_of(template, function):
    events = template["Resources"][f"{function}Function"]["Properties"]["Events"].values()
    return [
        (event["Properties"]["Schedule"], json.loads(event["Properties"]["Input"]))
        for event in events
        if event["Type"] == "Schedule"
    ]


def lint(moto, *paths):
    command = [Path(sys.executable).with_name("cfn-lint"), *paths]
    result = subprocess.run(command, env=moto.environment(), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout


THREE_JOBS = {
    "orders": {"from": "s3://landing/orders/"},
    "orders_by_city": {"from": "s3://landing/orders/", "partition_by": ["city"], "on_delete": "remove"},
    "clicks": {"from": "s3://weblogs/clicks/{year}/*.json", "steps": MAPPING},
}


def test_three_jobs_get_their_rules_functions_and_permissions(derive):
    template = derive(THREE_JOBS)
    assert routes(template) == [
        ("ConvertQueue", "landing", "orders/", ["Object Created"]),
        ("PartitionQueue", "landing", "orders/", ["Object Created", "Object Deleted"]),
        ("RemapQueue", "weblogs", "clicks/", ["Object Created"]),
    ]
    assert readable(template, "Convert") == readable(template, "Partition") == ["landing/orders/*"]
    assert readable(template, "Remap") == ["weblogs/clicks/*"]
    assert readable(template, "Sweep") == ["landing/orders/*", "weblogs/clicks/*"]
    assert template["Resources"]["SweepFunction"]["Metadata"]["BuildProperties"] == {"Binary": "remap"}
    lake_policy = json.dumps(template["Resources"]["LakePolicy"])
    assert [name for name in [*THREE_JOBS, "*"] if f'table/${{Database}}/{name}"' in lake_policy] == list(THREE_JOBS)


def test_jobs_of_one_function_share_a_rule_and_idle_functions_are_left_out(derive):
    template = derive(
        {
            "all": {"from": "s3://landing/a/", "partition_by": ["city"]},
            "some": {"from": ["s3://landing/a/b/", "s3://other/"], "partition_by": ["city"]},
        }
    )
    assert [route[1:3] for route in routes(template)] == [("landing", "a/"), ("other", None)]
    assert not [name for name in template["Resources"] if name.startswith(("Convert", "Remap"))]
    assert events_of(template, "Sweep") == [("rate(15 minutes)", {"sweep": True})]


def test_a_function_may_read_all_the_sources_of_its_tables(derive):
    mapped = {"from": "s3://landing/old/", "table": "trips", "steps": MAPPING}
    template = derive(
        {"trips": {"from": "s3://landing/new/"}, "mapped": mapped, "cars": {"from": "s3://landing/cars/"}}
    )
    assert readable(template, "Remap") == ["landing/new/*", "landing/old/*"]


def test_a_scheduled_job_gets_a_schedule_and_no_rule():
    source = Prefix("landing", "a/")
    job = Job(
        "daily",
        "remap",
        triggers=[],
        removes=False,
        schedule="rate(1 day)",
        reads=[source],
        looks_up=[],
        tables=["daily"],
    )
    template = stack.for_jobs(Plan(Prefix("curated", ""), "analytics", [job]), "s3://curated/jobs.yaml")
    assert routes(template) == []
    assert events_of(template, "Remap") == [("rate(1 day)", {"job": "daily"})]


def test_a_key_is_no_wildcard_or_variable_in_a_policy():
    assert policies.literal("a*b?/${c}") == "a${!*}b${!?}/${!$}{c}"


def test_the_template_and_those_derived_from_it_pass_the_linter(moto, derive, tmp_path):
    odd_prefix = {"t": {"from": "s3://landing/US$ sales/", "partition_by": ["city"]}}
    derived = {"three": derive(THREE_JOBS), "one": derive(odd_prefix), "by_folder": stack.by_folder()}
    for name, template in derived.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(template))
    lint(moto, ROOT / "template.yaml", *tmp_path.glob("*.json"))


@pytest.fixture
def deploy(inlay, moto, tmp_path):
    """Runs the script, and gives its result and the arguments of each call to SAM."""
    sam, calls = tmp_path / "sam", tmp_path / "calls"
    calls.touch()
    sam.write_text(f'#!/bin/sh\necho "$*" >> "{calls}"\n')
    sam.chmod(0o755)

    def deploy(*arguments):
        command = [sys.executable, "-m", "scripts.deploy", "--inlay", inlay, "--folder", tmp_path, *arguments]
        environment = moto.environment(PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
        return result, [line.split() for line in calls.read_text().splitlines()]

    return deploy


def test_an_existing_bucket_keeps_its_notifications_and_lifecycle(account, deploy, tmp_path):
    s3, bucket = account.s3, account.bucket
    account.moto.client("sqs").create_queue(QueueName=bucket)
    queue = {
        "Id": "theirs",
        "QueueArn": f"arn:aws:sqs:us-east-1:{ACCOUNT}:{bucket}",
        "Events": ["s3:ObjectCreated:*"],
    }
    s3.put_bucket_notification_configuration(Bucket=bucket, NotificationConfiguration={"QueueConfigurations": [queue]})
    expiry = {"ID": "theirs", "Status": "Enabled", "Filter": {"Prefix": "in/"}, "Expiration": {"Days": 7}}
    s3.put_bucket_lifecycle_configuration(Bucket=bucket, LifecycleConfiguration={"Rules": [expiry]})
    jobs = write_jobs(tmp_path, {"t": {"from": account.url("in/")}}, account.lake)

    for _ in range(2):
        result, calls = deploy("--jobs", jobs, "MemorySize=3008")
        assert result.returncode == 0, result.stderr
    assert [call[0] for call in calls] == ["build", "deploy"] * 2
    assert {f'Bucket="{bucket}"', 'CreateBucket="false"', 'Database="analytics"', 'MemorySize="3008"'} <= set(calls[1])

    assert s3.get_bucket_notification_configuration(Bucket=bucket)["QueueConfigurations"] == [queue]
    theirs, ours = s3.get_bucket_lifecycle_configuration(Bucket=bucket)["Rules"]
    assert theirs == expiry
    assert (ours["Filter"], ours["AbortIncompleteMultipartUpload"]) == ({"Prefix": "lake/"}, {"DaysAfterInitiation": 1})


def test_an_upload_travels_the_derived_rule_to_a_function_that_reads_the_uploaded_jobs(account, deploy, tmp_path):
    result, _ = deploy("--jobs", write_jobs(tmp_path, {"t": {"from": account.url("in/")}}, account.lake))
    assert result.returncode == 0, result.stderr
    template = json.loads((tmp_path / "template.json").read_text())
    (rule,) = [entry["Properties"] for entry in template["Resources"].values() if entry["Type"] == "AWS::Events::Rule"]

    # What CloudFormation would create.
    name, queues, rules = account.bucket, account.moto.client("sqs"), account.moto.client("events")
    queue = queues.create_queue(QueueName=name)["QueueUrl"]
    rules.put_rule(Name=name, EventPattern=json.dumps(rule["EventPattern"]))
    rules.put_targets(Rule=name, Targets=[{"Id": "queue", "Arn": f"arn:aws:sqs:us-east-1:{ACCOUNT}:{name}"}])
    variables = template["Globals"]["Function"]["Environment"]["Variables"]
    convert = account.function("convert", **{key: variables[key] for key in ("INLAY_JOBS", "INLAY_ROUTED")})

    account.upload("elsewhere/a.csv", "id\n1\n")
    account.upload("in/a+b c.csv", "id\n2\n")
    (message,) = queues.receive_message(QueueUrl=queue, MaxNumberOfMessages=10)["Messages"]
    outcome = convert.invoke(sqs(message["Body"]))
    assert (outcome.failed_messages, outcome.report["rows_out"]) == ([], 1)
    assert "Messages" not in queues.receive_message(QueueUrl=queue), "the output must raise no event for the function"


def test_a_missing_lake_bucket_is_created_by_the_stack(account, deploy):
    result, calls = deploy("--source", account.url("in"), "--lake", "s3://not-there-yet/lake", "--database", "fresh")
    assert result.returncode == 0, result.stderr
    assert {'CreateBucket="true"', 'CreateDatabase="true"', 'SourcePrefix="in/"', 'LakePrefix="lake/"'} <= set(calls[1])


def test_what_the_stack_created_stays_in_it_on_the_next_deployment(account, deploy):
    earlier = {"Bucket": account.bucket, "CreateBucket": "true", "Architecture": "arm64"}
    template = {
        "Parameters": {name: {"Type": "String"} for name in earlier},
        "Resources": {"Queue": {"Type": "AWS::SQS::Queue"}},
    }
    parameters = [{"ParameterKey": name, "ParameterValue": value} for name, value in earlier.items()]
    cloudformation = account.moto.client("cloudformation")
    cloudformation.create_stack(StackName=account.bucket, TemplateBody=json.dumps(template), Parameters=parameters)
    result, calls = deploy("--stack", account.bucket, "--source", account.url("in/"), "--lake", account.lake)
    assert result.returncode == 0, result.stderr
    for call in calls:
        assert {'CreateBucket="true"', 'Architecture="arm64"'} <= set(call)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "JOBS=jobs.yaml"),
        (["--source", "s3://one/", "--lake", "s3://one/lake/"], "trigger the function again"),
        (["--source", "s3://not-there/in/", "--lake", "s3://two/lake/"], "create it first"),
        (["--source", "s3://one/in/", "--lake", "s3://one/lake/", "Memory=1"], "MemorySize"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_built(deploy, arguments, words):
    result, calls = deploy(*arguments)
    assert (result.returncode, calls) == (1, [])
    assert words in result.stderr


@pytest.mark.parametrize(
    ("source", "words"), [("local/folder/", "s3://"), ("s3://curated/", "`t`")], ids=["local", "loop"]
)
def test_a_jobs_file_that_cannot_run_on_aws_is_refused(deploy, tmp_path, source, words):
    result, calls = deploy("--jobs", write_jobs(tmp_path, {"t": {"from": source}}))
    assert (result.returncode, calls) == (2, [])
    assert words in result.stderr
