"""Builds and deploys the stack with SAM, then prepares the buckets that it doesn't own."""

import argparse
import hashlib
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from scripts import ROOT, Json, buckets, stack
from scripts.artifacts import Artifacts
from scripts.plan import Plan, Prefix

USAGE = "say what to deploy: `make deploy JOBS=jobs.yaml`, or `make deploy SOURCE=s3://B/incoming/ LAKE=s3://B/lake/`"


@dataclass(frozen=True)
class Deployment:
    template: Json
    lake: Prefix
    database: str
    parameters: dict[str, str]
    watched_buckets: set[str]
    # The contents of the jobs file, by the key that the functions will read.
    uploads: dict[str, bytes]


def with_jobs(jobs_file: Path, inlay: Path) -> Deployment:
    plan = Plan.of(jobs_file, inlay)
    contents = jobs_file.read_bytes()
    # Named by its contents, so that an edit restarts the functions and a rollback finds the old file.
    key = f"{plan.lake.key}_inlay/deployed/{hashlib.sha256(contents).hexdigest()[:16]}.yaml"
    template = stack.for_jobs(plan, str(Prefix(plan.lake.bucket, key)))
    watched = {trigger.bucket for job in plan.jobs for trigger in job.triggers}
    watched |= {trigger.bucket for crawler in plan.crawlers for trigger in crawler.triggers}
    return Deployment(template, plan.lake, plan.database, {}, watched, {key: contents})


def without_jobs(source: Prefix, lake: Prefix, database: str) -> Deployment:
    if source.covers(lake) or lake.covers(source):
        raise SystemExit(f"{lake} overlaps {source}, so the output would trigger the function again: move one of them")
    parameters = {"SourceBucket": source.bucket, "SourcePrefix": source.key}
    return Deployment(stack.by_folder(), lake, database.lower(), parameters, {source.bucket}, {})


def deployed_parameters(cloudformation: Any, name: str) -> dict[str, str]:
    try:
        deployed = cloudformation.describe_stacks(StackName=name)["Stacks"][0]
    except ClientError as error:
        if "does not exist" in str(error):
            return {}
        raise
    values = {entry["ParameterKey"]: entry["ParameterValue"] for entry in deployed.get("Parameters", [])}
    # CloudFormation shows a secret as stars. Left unstated, it keeps its value.
    values.pop("MaskKey", None)
    return values


def database_exists(glue: Any, name: str) -> bool:
    try:
        glue.get_database(Name=name)
    except glue.exceptions.EntityNotFoundException:
        return False
    return True


def sam(*arguments: str | Path) -> None:
    if status := subprocess.run(["sam", *arguments], check=False).returncode:
        raise SystemExit(status)


def deploy(
    deployment: Deployment, name: str, overrides: dict[str, str], folder: Path, artifacts: Artifacts | None
) -> None:
    session = boto3.Session(region_name=os.environ.get("AWS_REGION"))
    if not session.region_name:
        raise SystemExit("no AWS region is set: set AWS_REGION to that of the buckets")
    s3, lake, database = session.client("s3"), deployment.lake, deployment.database
    for bucket in sorted(deployment.watched_buckets - {lake.bucket}):
        if not buckets.exists(s3, bucket):
            raise SystemExit(f"source bucket {bucket} doesn't exist: create it first")

    # What an earlier deployment created exists by now, and must still stay in the stack.
    before = deployed_parameters(session.client("cloudformation"), name)
    has_bucket = buckets.exists(s3, lake.bucket)
    owns_bucket = not has_bucket or (before.get("Bucket"), before.get("CreateBucket")) == (lake.bucket, "true")
    owns_database = bool(database) and (
        (before.get("Database"), before.get("CreateDatabase")) == (database, "true")
        or not database_exists(session.client("glue"), database)
    )
    # The build doesn't see the stack's earlier values, and must agree with it on the architecture.
    parameters = {key: value for key, value in before.items() if key in deployment.template["Parameters"]}
    parameters |= overrides | deployment.parameters
    parameters |= {"Bucket": lake.bucket, "LakePrefix": lake.key, "Database": database}
    parameters |= {"CreateBucket": str(owns_bucket).lower(), "CreateDatabase": str(owns_database).lower()}

    def upload_jobs() -> None:
        key_arn = parameters.get("KmsKeyArn")
        encryption = {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": key_arn} if key_arn else {}
        for key, contents in deployment.uploads.items():
            s3.put_object(Bucket=lake.bucket, Key=key, Body=contents, **encryption)

    folder.mkdir(parents=True, exist_ok=True)
    if artifacts:
        architecture = parameters.get("Architecture", deployment.template["Parameters"]["Architecture"]["Default"])
        artifacts.replace_builds(deployment.template, architecture)
    template = folder / "template.json"
    template.write_text(json.dumps(deployment.template, indent=2))
    settings = ["--region", session.region_name, "--parameter-overrides"]
    settings += [f'{key}="{value}"' for key, value in parameters.items()]
    if not artifacts:
        sam("build", "--template-file", template, "--build-dir", folder / "build", *settings)
        template = folder / "build/template.yaml"
    if has_bucket:
        upload_jobs()
    options = ["--stack-name", name, "--capabilities", "CAPABILITY_IAM", "--resolve-s3", "--no-fail-on-empty-changeset"]
    sam("deploy", "--template-file", template, *options, *settings)
    if not has_bucket:
        upload_jobs()

    for bucket in sorted(deployment.watched_buckets):
        buckets.send_events_to_eventbridge(s3, bucket)
    if not owns_bucket:
        buckets.abort_stale_uploads(s3, lake)


def parse_overrides(words: list[str], template: Json) -> dict[str, str]:
    derived = {"Bucket", "CreateBucket", "LakePrefix", "SourceBucket", "SourcePrefix", "Database", "CreateDatabase"}
    known = sorted(template["Parameters"].keys() - derived)
    for word in words:
        if "=" not in word or word.partition("=")[0] not in known:
            raise SystemExit(f"PARAMETERS has `{word}`: write NAME=VALUE, with one of {', '.join(known)}")
    return dict(word.split("=", 1) for word in words)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stack", default="inlay")
    parser.add_argument("--jobs", type=Path)
    parser.add_argument("--source", type=Prefix.folder)
    parser.add_argument("--lake", type=Prefix.folder)
    parser.add_argument("--database")
    parser.add_argument("--inlay", type=Path, default=ROOT / "target/debug/inlay", help="reads the jobs file")
    parser.add_argument("--folder", type=Path, default=ROOT / ".aws-sam/deploy", help="for the template and the build")
    parser.add_argument("--artifacts", type=Path, help="a folder with the files of a release, so that nothing is built")
    parser.add_argument("parameters", nargs="*", metavar="NAME=VALUE")
    arguments = parser.parse_args()
    artifacts = Artifacts(arguments.artifacts) if arguments.artifacts else None

    if arguments.jobs and not (arguments.source or arguments.lake or arguments.database):
        inlay = artifacts.unpack_command(arguments.folder) if artifacts else arguments.inlay
        deployment = with_jobs(arguments.jobs, inlay)
    elif arguments.source and arguments.lake and not arguments.jobs:
        deployment = without_jobs(arguments.source, arguments.lake, arguments.database or "inlay")
    else:
        raise SystemExit(USAGE)
    overrides = parse_overrides(arguments.parameters, deployment.template)
    try:
        deploy(deployment, arguments.stack, overrides, arguments.folder, artifacts)
    except (BotoCoreError, ClientError) as error:
        raise SystemExit(f"could not deploy {arguments.stack}: {error}") from error


if __name__ == "__main__":
    main()
