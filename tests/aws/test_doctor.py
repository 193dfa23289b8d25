"""`inlay doctor`, against moto. Each stack has the parameters and outputs of a real one, and none of its resources."""

import json
import subprocess
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from scripts import buckets, stack
from scripts.local import LOOPBACK
from scripts.plan import Plan, Prefix

from .envelopes import ACCOUNT
from .test_deploy import write_jobs

KEY = f"arn:aws:kms:us-east-1:{ACCOUNT}:key/1234"


class Relay(BaseHTTPRequestHandler):
    """Passes S3's requests on to moto, and adds the EventBridge setting, which moto keeps but doesn't give back."""

    def relay(self):
        moto = HTTPConnection(LOOPBACK, self.server.moto_port)
        moto.request(self.command, self.path, self.rfile.read(int(self.headers["Content-Length"] or 0)), self.headers)
        reply = moto.getresponse()
        body = reply.read()
        self.send_response(reply.status)
        if "?notification" in self.path and self.server.has_eventbridge:
            body = b"<NotificationConfiguration><EventBridgeConfiguration/></NotificationConfiguration>"
            reply.headers.replace_header("Content-Length", str(len(body)))
        for header in reply.getheaders():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


class Deployed:
    def __init__(self, account, inlay, folder, relay):
        self.account, self.inlay, self.folder, self.relay = account, inlay, folder, relay
        account.upload("in/a.csv", "id,n\n1,2\n")
        account.glue.create_database(DatabaseInput={"Name": account.database})
        buckets.abort_stale_uploads(account.s3, Prefix.parse(account.lake))
        self.jobs = self.write({"t": {"from": account.url("in/")}})

    def write(self, jobs):
        path = write_jobs(self.folder, jobs, self.account.lake)
        path.write_text(path.read_text().replace("analytics", self.account.database))
        return path

    def create_stack(self, outputs=None, **parameters):
        account = self.account
        url = account.url(account.upload("lake/_inlay/deployed/jobs.yaml", self.jobs.read_text()))
        full = (
            stack.by_folder() if "SourcePrefix" in parameters else stack.for_jobs(Plan.of(self.jobs, self.inlay), url)
        )
        template = {part: full[part] for part in ("Parameters", "Conditions")}
        template["Outputs"] = {name: one for name, one in full["Outputs"].items() if name in ("Lake", "Source", "Jobs")}
        template["Outputs"] |= {name: {"Value": value} for name, value in (outputs or {}).items()}
        template["Resources"] = {"Queue": {"Type": "AWS::SQS::Queue"}}
        if "Source" in template["Outputs"]:
            # Moto can't substitute from a map.
            template["Outputs"]["Source"] = {"Value": account.url(parameters["SourcePrefix"])}
        parameters |= {"Bucket": account.bucket, "Database": account.database}
        account.moto.client("cloudformation").create_stack(
            StackName=account.bucket,
            TemplateBody=json.dumps(template),
            Parameters=[{"ParameterKey": name, "ParameterValue": value} for name, value in parameters.items()],
        )

    def command(self, *arguments):
        environment = self.account.moto.environment(AWS_ENDPOINT_URL_S3=f"http://{LOOPBACK}:{self.relay.server_port}")
        return subprocess.run([self.inlay, *arguments], env=environment, capture_output=True, text=True, check=False)

    def faults(self, *arguments):
        """The level of each check that found something, and all that was said."""
        result = self.command("doctor", *arguments, "--stack", self.account.bucket, "--json")
        found = [one for one in json.loads(result.stdout)["findings"] if one["level"] != "ok"]
        assert result.returncode == any(one["level"] == "problem" for one in found)
        self.said = json.dumps(found)
        return {one["check"]: one["level"] for one in found}


@pytest.fixture
def deployed(account, inlay, tmp_path):
    with ThreadingHTTPServer((LOOPBACK, 0), Relay) as relay:
        relay.moto_port, relay.has_eventbridge = account.moto.port, True
        threading.Thread(target=relay.serve_forever, args=[0.01], daemon=True).start()
        yield Deployed(account, inlay, tmp_path, relay)
        relay.shutdown()


def test_a_sound_deployment_passes_and_is_left_as_it_was(deployed):
    deployed.create_stack()
    before = deployed.account.objects("")
    assert deployed.faults(deployed.jobs) == deployed.faults() == {}
    assert deployed.account.objects("") == before
    said = deployed.command("doctor", "--stack", deployed.account.bucket).stdout
    checks = ["stack", "events", "permissions", "roles", "database", "loops", "expiry"]
    assert [line.split()[1] for line in said.splitlines() if line.startswith("ok")] == checks


def test_without_a_stack_the_rest_is_still_checked(deployed):
    assert deployed.faults(deployed.jobs) == {"stack": "warning"}
    assert deployed.command("doctor", "--stack", "missing").returncode == 2


def test_events_that_are_off_and_a_notification_that_covers_the_lake(deployed, account):
    deployed.create_stack()
    deployed.relay.has_eventbridge = False
    account.moto.client("sqs").create_queue(QueueName=account.bucket)
    queue = {"QueueArn": f"arn:aws:sqs:us-east-1:{ACCOUNT}:{account.bucket}", "Events": ["s3:ObjectCreated:*"]}
    beside = {"Filter": {"Key": {"FilterRules": [{"Name": "prefix", "Value": "in/"}]}}}
    for own, faults in [(queue, {"loops": "warning"}), (queue | beside, {})]:
        configuration = {"QueueConfigurations": [own]}
        account.s3.put_bucket_notification_configuration(Bucket=account.bucket, NotificationConfiguration=configuration)
        assert deployed.faults() == {"events": "problem"} | faults


def test_a_job_that_was_added_since_has_no_rule_and_no_permission(deployed, account):
    deployed.create_stack()
    jobs = deployed.write({"t": {"from": account.url("in/")}, "new": {"from": account.url("other/")}})
    assert deployed.faults(jobs) == {
        "stack": "problem",
        "events": "problem",
        "roles": "problem",
        "permissions": "warning",
    }
    assert "differ in `new`" in deployed.said


@pytest.mark.parametrize(("parameters", "faults"), [({}, {"roles": "warning"}), ({"KmsKeyArn": KEY}, {})])
def test_a_buckets_key_must_be_granted(deployed, account, parameters, faults):
    deployed.create_stack(**parameters)
    rule = {"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": KEY}}
    account.s3.put_bucket_encryption(Bucket=account.bucket, ServerSideEncryptionConfiguration={"Rules": [rule]})
    assert deployed.faults() == faults


def test_a_lake_that_may_not_be_written(deployed, account):
    deployed.create_stack()
    resource = f"arn:aws:s3:::{account.bucket}/lake/*"
    denial = {"Effect": "Deny", "Principal": "*", "Action": "s3:PutObject", "Resource": resource}
    account.s3.put_bucket_policy(Bucket=account.bucket, Policy=json.dumps({"Statement": [denial]}))
    assert deployed.faults() == {"permissions": "problem"}


def test_a_table_or_a_database_that_was_deleted(deployed, account):
    deployed.create_stack()
    assert deployed.command("run", deployed.jobs).returncode == 0
    account.glue.delete_table(DatabaseName=account.database, Name="t")
    assert deployed.faults() == {"database": "problem"}
    assert "inlay rebuild" in deployed.said
    account.glue.delete_database(Name=account.database)
    assert deployed.faults() == {"database": "problem"}
    assert "create-database" in deployed.said


@pytest.mark.parametrize(("prefix", "faults"), [("in/", {}), ("", {"loops": "problem"})])
def test_a_stack_without_jobs_must_keep_its_source_apart_from_its_lake(deployed, prefix, faults):
    deployed.create_stack(SourcePrefix=prefix)
    assert deployed.faults() == faults


def test_lifecycle_rules_that_take_from_the_lake(deployed, account):
    deployed.create_stack()
    (ours,) = account.s3.get_bucket_lifecycle_configuration(Bucket=account.bucket)["Rules"]
    expiry, tag = {"Expiration": {"Days": 30}}, {"Key": "k", "Value": "v"}
    for rule, is_harmful in [
        ({"Filter": {}, **expiry}, True),
        ({"Filter": {"Prefix": "la"}, **expiry}, True),
        ({"Filter": {"Prefix": "lake/_inlay/ledger/"}, **expiry}, True),
        ({"Filter": {"Prefix": "lake/t/year=2020/"}, **expiry}, True),
        ({"Filter": {"Prefix": "lake/"}, "Transitions": [{"Days": 30, "StorageClass": "GLACIER"}]}, True),
        ({"Filter": {"Prefix": "lake/"}, "Transitions": [{"Days": 30, "StorageClass": "STANDARD_IA"}]}, False),
        ({"Filter": {"Prefix": "in/"}, **expiry}, False),
        ({"Filter": {"Prefix": "lake/_inlay/rejects/"}, **expiry}, False),
        ({"Filter": {"Tag": tag}, **expiry}, False),
        ({"Filter": {}, **expiry, "Status": "Disabled"}, False),
        ({"Filter": {}, "NoncurrentVersionExpiration": {"NoncurrentDays": 1}}, False),
    ]:
        rules = [ours, {"ID": "theirs", "Status": "Enabled"} | rule]
        account.s3.put_bucket_lifecycle_configuration(Bucket=account.bucket, LifecycleConfiguration={"Rules": rules})
        assert deployed.faults() == ({"expiry": "problem"} if is_harmful else {}), rule
    account.s3.delete_bucket_lifecycle(Bucket=account.bucket)
    assert deployed.faults() == {"expiry": "warning"}


def test_a_local_lake_is_checked_without_aws(deployed, tmp_path):
    (tmp_path / "local.yaml").write_text("lake: lake\njobs: {t: {from: missing/}}")
    assert deployed.faults(tmp_path / "local.yaml") == {"permissions": "warning"}
