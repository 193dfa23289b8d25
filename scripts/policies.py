"""Narrows the template's roles to what a jobs file reads and writes."""

import re
from collections.abc import Sequence

from scripts import Json
from scripts.plan import Crawler, Job, Plan, outermost


def backfill_statement(resources: Json, name: str) -> Json:
    (policy,) = resources["BackfillRole"]["Properties"]["Policies"]
    statement: Json = next(entry for entry in policy["PolicyDocument"]["Statement"] if entry.get("Sid") == name)
    return statement


def narrow_compaction(role: Json, tables: list[str]) -> None:
    policy = next(policy for policy in role["Properties"]["Policies"] if policy["PolicyName"] == "tables")
    narrow_tables(policy, tables)
    files = next(entry for entry in policy["PolicyDocument"]["Statement"] if entry.get("Sid") == "Files")["Resource"]
    any_file = files.pop()["Fn::Sub"]
    files.extend({"Fn::Sub": f"{any_file.removesuffix('*')}{table}/*"} for table in tables)


def allow_reading(role: Json, jobs: Sequence[Job | Crawler]) -> None:
    reads = outermost([prefix for job in jobs for prefix in job.reads])
    objects = [s3_arn(f"{prefix.bucket}/{literal(prefix.key)}*") for prefix in reads]
    buckets = [s3_arn(bucket) for bucket in sorted({prefix.bucket for prefix in reads})]
    statements = [
        {"Effect": "Allow", "Action": "s3:GetObject", "Resource": objects},
        {"Effect": "Allow", "Action": "s3:ListBucket", "Resource": buckets},
    ]
    sources = {"PolicyName": "sources", "PolicyDocument": {"Version": "2012-10-17", "Statement": statements}}
    others = [policy for policy in role["Properties"]["Policies"] if policy["PolicyName"] != "sources"]
    role["Properties"]["Policies"] = [*others, sources] if reads else others


def allow_lookups(lake_policy: Json, plan: Plan) -> None:
    """Every function looks the source tables up when it starts."""
    tables = {((database or plan.database).lower(), name) for job in plan.jobs for database, name in job.looks_up}
    if not tables:
        return
    names = {f"database/{database}" for database, _ in tables} | {f"table/{db}/{name}" for db, name in tables}
    arn = "arn:${AWS::Partition}:glue:${AWS::Region}:${AWS::AccountId}:"
    lake_policy["Properties"]["PolicyDocument"]["Statement"].append(
        {
            "Sid": "SourceTables",
            "Effect": "Allow",
            "Action": ["glue:GetTable", "glue:GetPartitions"],
            "Resource": [{"Fn::Sub": arn + name} for name in ["catalog", *sorted(names)]],
        }
    )


def s3_arn(resource: str) -> Json:
    return {"Fn::Sub": f"arn:${{AWS::Partition}}:s3:::{resource}"}


def literal(key: str) -> str:
    """IAM reads `${*}` as a plain star, and `${!` keeps Fn::Sub from reading that as a variable."""
    return re.sub(r"[*?$]", r"${!\g<0>}", key)


def narrow_tables(policy: Json, tables: list[str]) -> Json:
    """Returns the policy's statement about Glue."""
    choices = [entry["Fn::If"] for entry in policy["PolicyDocument"]["Statement"] if "Fn::If" in entry]
    statement: Json = next(statement for condition, statement, _ in choices if condition == "UsesGlue")
    any_table = statement["Resource"].pop()["Fn::Sub"]
    statement["Resource"].extend({"Fn::Sub": any_table.removesuffix("*") + table} for table in tables)
    return statement
