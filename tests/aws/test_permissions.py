"""Each call of a function or of the backfill, against its role.

No IAM judges them: scripts/calls.py and step_functions.py say what a call needs.
"""

import base64
import json
import os
import random
from collections import defaultdict
from unittest import mock

import pytest

from scripts import deploy, runtime
from scripts.calls import ACCOUNT
from scripts.metering import queued
from scripts.plan import Prefix
from scripts.proxy import proxy

from .envelopes import eventbridge, sqs
from .roles import Stack, matches
from .step_functions import Machine

KEY = f"arn:aws:kms:us-east-1:{ACCOUNT}:key/00000000-0000-4000-8000-000000000001"
STREAM = f"arn:aws:kinesis:us-east-1:{ACCOUNT}:stream/clicks"
# Each adds partitions, and then columns or wider types.
GROWING = ["id,n\n1,1\n2,2,2\n3,3\n", "id,n,more\n4,1.5,x\n", "id,n\n5,text\n"]


class Deployed:
    """A stack's functions behind a proxy. The lake has a bucket of its own, so that no grant covers another."""

    def __init__(self, account):
        self.account, self.lake = account, f"s3://{account.bucket}-lake/tables/"
        account.s3.create_bucket(Bucket=f"{account.bucket}-lake")
        account.glue.create_database(DatabaseInput={"Name": account.database})
        self.proxy = account.cleanup.enter_context(proxy(account.moto))
        self.needs, self.running = defaultdict(set), {}

    def deploy(self, deployment):
        self.stack = Stack(deployment, KmsKeyArn=KEY)
        encryption = {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": KEY}
        for key, contents in deployment.uploads.items():
            self.account.s3.put_object(Bucket=deployment.lake.bucket, Key=key, Body=contents, **encryption)

    def deploy_jobs(self, folder, inlay, **sections):
        jobs = folder / "jobs.yaml"
        jobs.write_text(json.dumps({"lake": self.lake, "database": self.account.database, **sections}))
        # Planning looks the source tables up.
        with mock.patch.dict(os.environ, self.account.moto.environment(), clear=True):
            self.deploy(deploy.with_jobs(jobs, inlay))

    def invoke(self, function, event, refusing=None):
        if function not in self.running:
            settings = self.stack.environment | self.proxy.as_amazon
            started = runtime.function(self.proxy.aws, self.stack.program(function), **settings)
            self.running[function] = self.account.cleanup.enter_context(started)
        self.proxy.refuses = refusing or (lambda _: False)
        outcome = self.running[function].invoke(event)
        self.needs[function].update(need for call in self.proxy.take() for need in call.needs)
        has_failed = not outcome.succeeded or bool(outcome.reply.get("batchItemFailures"))
        assert has_failed == bool(refusing), outcome.log
        return outcome

    def upload(self, function, key, contents, refusing=None):
        return self.invoke(function, queued(self.account.bucket, [self.account.upload(key, contents)]), refusing)

    def delete(self, function, key):
        self.account.s3.delete_object(Bucket=self.account.bucket, Key=key)
        return self.invoke(function, sqs(eventbridge(self.account.bucket, key, "Object Deleted")))

    def backfill(self, function, job, prefix):
        """Gives the rows that the state machine loaded. Results in an encrypted bucket need its key."""

        def invoke(name, payload):
            return self.invoke(name.removesuffix("Function.Arn"), payload)

        machine = Machine(self.account, invoke, properties=self.stack.backfill)
        work = {"job": job, "bucket": self.account.bucket, "prefix": prefix, "concurrency": 1}
        machine.run(
            work | {"function": self.stack.fill(self.stack.template["Outputs"][f"{function}Function"]["Value"])}
        )
        self.needs["Backfill"] |= machine.needs | {("kms:GenerateDataKey", KEY), ("kms:Decrypt", KEY)}
        return sum(json.loads(child["Output"])["report"]["rows_out"] for child in machine.children)

    def allowing(self, function, action, arn):
        return {grant for grant in self.stack.grants(function) if grant[1] == action and matches(grant[2], arn)}

    def denied(self):
        assert sorted(self.needs) == self.stack.actors
        needs = [(function, *need) for function, needs in self.needs.items() for need in needs]
        return sorted(need for need in needs if not self.allowing(*need))

    def unused(self):
        """The lake's policy is shared, since any function may finish another's batch, so one use of it is enough."""
        granted, used = set(), set()
        for function, needs in self.needs.items():
            grants = self.stack.grants(function)
            if function != "Backfill":
                grants = {grant for grant in grants if not self.stack.serves_lambda(function, *grant[1:])}
            granted |= {grant[:2] for grant in grants}
            used |= {grant[:2] for need in needs for grant in self.allowing(function, *need)}
        return sorted(granted - used)


@pytest.fixture
def deployed(account):
    return Deployed(account)


def incompressible(seed, megabytes):
    generator = random.Random(seed)
    return "id,noise\n" + "".join(f"{n},x{generator.randbytes(5000).hex()}\n" for n in range(megabytes * 100))


def is_completion(call):
    return call.operation == "CompleteMultipartUpload"


def grow(deployed, function, folder):
    for day, contents in enumerate(GROWING):
        deployed.upload(function, f"{folder}/day={day}/a.csv", contents)
    deployed.upload(function, f"{folder}/day=0/a.csv", "id,n\n6,6\n")


def leave_to_the_sweep(deployed, function, folder):
    """A batch that has committed, and whose widening reads the table's earlier source again."""
    deployed.upload(function, f"{folder}/day=0/a.csv", "id,n\n1,1.50\n")
    deployed.upload(function, f"{folder}/day=1/a.csv", "id,n\n2,text\n", lambda call: call.operation == "CopyObject")
    assert deployed.invoke("Sweep", {"sweep": True}).reply["objects_reloaded"] == 1


def crawl(deployed):
    for day, contents in enumerate(['{"id":1,"n":2,"m":3}', '{"id":1,"n":2,"m":3,"new":true}']):
        deployed.upload("Crawl", f"logs/day={day}/a.json", contents)
    for day in range(2):
        deployed.delete("Crawl", f"logs/day={day}/a.json")


def expire_at_once(account, table):
    url = Prefix.parse(account.table(table)["Parameters"]["metadata_location"])
    metadata = json.load(account.s3.get_object(Bucket=url.bucket, Key=url.key)["Body"])
    metadata["properties"]["history.expire.max-snapshot-age-ms"] = "0"
    account.s3.put_object(Bucket=url.bucket, Key=url.key, Body=json.dumps(metadata))


def compact(deployed):
    for seed in range(2):
        deployed.upload("Convert", f"in/snapshots/{seed}.csv", incompressible(seed, 5))
    for version in range(2):
        deployed.upload("Convert", f"in/latest/{version}.csv", f"id,v\n1,{version}\n{version + 2},0\n")
    deployed.invoke("Compact", {"compact": "snapshots"}, is_completion)
    expire_at_once(deployed.account, "latest")
    assert all(table["files_merged"] for table in deployed.invoke("Compact", {"compact": True}).reply["tables"])


def stream(deployed):
    for number, record in enumerate([b'{"n":1}', b'{"n":1.5,"more":true}']):
        details = {"sequenceNumber": str(number + 1), "data": base64.b64encode(record).decode()}
        origin = {"eventSource": "aws:kinesis", "eventSourceARN": STREAM, "eventID": f"shardId-0:{number + 1}"}
        deployed.invoke("Stream", {"Records": [origin | {"kinesis": details}]})


def test_the_roles_of_a_jobs_file_allow_every_call_and_no_other_action(deployed, account, inlay, tmp_path):
    lookups = {"partition_projection": True, "partition_index": ["day"]}
    plain = {"write": {"compression": "none"}}
    jobs = {
        "plain": {"on_delete": "remove", **lookups},
        "left": {},
        "large": plain,
        "exported": {"write": {"format": "orc"}},
        "snapshots": {"write": plain["write"] | {"table_format": "iceberg"}},
        "latest": {"upsert": {"key": "id", "order_by": "v"}},
        "split": {"partition_by": ["id"]},
        "joined": {"steps": [{"join": {"with": account.url("reference/names.csv"), "on": "id", "how": "left"}}]},
    }
    jobs = {name: {"from": account.url(f"in/{name}/"), **job} for name, job in jobs.items()}
    jobs["chained"] = {"from": {"table": "plain", "where": "day = '1'"}, "schedule": "rate(1 hour)"}
    jobs["clicks"] = {"from": STREAM}
    crawlers = {"logs": {"from": account.url("logs/"), "on_delete": "delete"}}
    account.upload("reference/names.csv", "id,name\n1,one\n")
    deployed.deploy_jobs(tmp_path, inlay, jobs=jobs, crawlers=crawlers)

    for function, table in [("Convert", "plain"), ("Convert", "exported"), ("Partition", "split"), ("Remap", "joined")]:
        grow(deployed, function, f"in/{table}")
    assert deployed.delete("Convert", "in/plain/day=0/a.csv").report["rows_replaced"] == 1
    assert deployed.delete("Partition", "in/split/gone.csv").report["skipped"] == 1
    deployed.running.clear()
    assert deployed.invoke("Remap", {"job": "chained"}).reply["rows_out"] == 1
    deployed.upload("Convert", "in/large/a.csv", incompressible(0, 9), is_completion)
    leave_to_the_sweep(deployed, "Convert", "in/left")
    for function, job in [("Convert", "plain"), ("Partition", "split"), ("Remap", "joined")]:
        account.upload(f"in/{job}/day=9/old.csv", "id,n\n9,9\n")
        assert deployed.backfill(function, job, f"in/{job}/day=9/") == 1
    crawl(deployed)
    compact(deployed)
    stream(deployed)

    assert deployed.denied() == []
    assert deployed.unused() == []


def test_a_crawler_may_write_the_embedded_catalog(deployed, account, inlay, tmp_path):
    crawlers = {"logs": {"from": account.url("logs/"), "on_delete": "delete"}}
    deployed.deploy_jobs(tmp_path, inlay, crawlers=crawlers, database=None)
    crawl(deployed)
    assert (deployed.denied(), deployed.unused()) == ([], [])


@pytest.mark.parametrize("has_glue", [True, False])
def test_the_roles_without_a_jobs_file_allow_every_call(deployed, account, has_glue):
    places = Prefix.parse(account.url("in/")), Prefix.parse(deployed.lake)
    deployed.deploy(deploy.without_jobs(*places, account.database if has_glue else ""))
    grow(deployed, "Convert", "in/plain")
    leave_to_the_sweep(deployed, "Convert", "in/left")
    account.upload("in/earlier/a.csv", "id\n1\n")
    assert deployed.backfill("Convert", "", "in/earlier/") == 1
    assert deployed.denied() == []

    # The check can fail.
    deployed.stack.values["SourcePrefix"] = "elsewhere/"
    assert {need[:2] for need in deployed.denied()} == {("Convert", "s3:GetObject"), ("Sweep", "s3:GetObject")}
    deployed.stack.values |= {"SourcePrefix": "in/", "SourceBucket": "other"}
    assert ("Backfill", "s3:ListBucket", f"arn:aws:s3:::{account.bucket}") in deployed.denied()
