"""Derives the template that is deployed from template.yaml."""

import hashlib
import json
from collections.abc import Sequence

import yaml

from scripts import ROOT, Json, dashboard, policies
from scripts.plan import Crawler, Job, Plan, outermost

FUNCTIONS = ("Stream", "Convert", "Partition", "Remap")

STREAM_WINDOW = {
    "Type": "Number",
    "Description": "Seconds to gather a shard's records. A longer window gives fewer, larger files.",
    "MinValue": 1,
    "MaxValue": 300,
    "Default": 60,
}


class TemplateLoader(yaml.SafeLoader):
    """Reads CloudFormation's short tags, such as `!Ref`, as their long forms."""


def long_form(loader: TemplateLoader, tag: str, node: yaml.Node) -> Json:
    name = tag if tag in ("Ref", "Condition") else f"Fn::{tag}"
    if isinstance(node, yaml.SequenceNode):
        return {name: loader.construct_sequence(node, deep=True)}
    return {name: node.value.split(".") if tag == "GetAtt" else node.value}


TemplateLoader.add_multi_constructor("!", long_form)


def by_folder() -> Json:
    """The stack without a jobs file."""
    return with_functions({"Convert"})


def for_jobs(plan: Plan, jobs_url: str) -> Json:
    """The stack in which each job has its rule or schedule, its function and its permissions."""
    functions = {job.function.title() for job in plan.jobs}
    others = {"Crawl": plan.crawlers, "Compact": plan.compacts}
    template = with_functions(functions | {function for function, work in others.items() if work})
    resources = template["Resources"]

    resources.pop("ConvertUploadsRule", None)
    del template["Parameters"]["SourceBucket"], template["Conditions"]["HasSourceBucket"]
    del template["Parameters"]["SourcePrefix"], template["Conditions"]["HasSourcePrefix"]
    variables = template["Globals"]["Function"]["Environment"]["Variables"]
    del variables["INLAY_LAKE"], variables["INLAY_DATABASE"], variables["INLAY_PREFIX"]
    variables["INLAY_JOBS"] = jobs_url
    del template["Outputs"]["Source"]
    template["Outputs"]["Jobs"] = {"Value": jobs_url}

    if plan.crawlers:
        serve_crawlers(resources, plan.crawlers)
    if plan.compacts:
        policies.narrow_compaction(resources["CompactRole"], sorted(set(plan.compacts)))
    if not plan.jobs:
        del resources["LakePolicy"]
        return without_backfill(template)
    policies.narrow_tables(
        resources["LakePolicy"]["Properties"], sorted({table for job in plan.jobs for table in job.tables})
    )
    if plan.database:
        policies.allow_lookups(resources["LakePolicy"], plan)
    for function in sorted(functions):
        jobs = [job for job in plan.jobs if job.function.title() == function]
        resources.update(upload_rules(function, jobs))
        resources[f"{function}Function"]["Properties"].setdefault("Events", {}).update(schedules(jobs))
        read_streams(template, function, jobs)
        # Widening a column loads a table's earlier sources again, whichever job brought them.
        tables = {table for job in jobs for table in job.tables}
        policies.allow_reading(
            resources[f"{function}Role"], [job for job in plan.jobs if tables.intersection(job.tables)]
        )
    policies.allow_reading(resources["SweepRole"], plan.jobs)
    sources = sorted({prefix.bucket for job in plan.jobs for prefix in job.reads})
    if not sources:
        return without_backfill(template)
    policies.backfill_statement(resources, "Listing")["Resource"] = [policies.s3_arn(bucket) for bucket in sources]
    return template


def with_functions(kept: set[str]) -> Json:
    """Leaving a function out saves its build, which for remap is most of the time that a deployment takes."""
    template: Json = yaml.load((ROOT / "template.yaml").read_text(), TemplateLoader)
    resources = template["Resources"]
    # Each function can run the jobs of those before it.
    if loaders := [function for function in FUNCTIONS if function in kept]:
        resources["SweepFunction"]["Metadata"]["BuildProperties"]["Binary"] = loaders[-1].lower()
        kept = kept | {"Sweep"}
    for function in kept:
        resources[f"{function}Function"]["Properties"]["CodeUri"] = str(ROOT)
    dropped = tuple({*FUNCTIONS, "Crawl", "Compact", "Sweep"} - kept)
    template["Resources"] = {name: resource for name, resource in resources.items() if not name.startswith(dropped)}
    dashboard.fit(template["Resources"])
    template["Outputs"] = {name: output for name, output in template["Outputs"].items() if not name.startswith(dropped)}
    invoked = policies.backfill_statement(resources, "Functions")
    invoked["Resource"] = [arn for arn in invoked["Resource"] if not arn["Fn::GetAtt"][0].startswith(dropped)]
    return template


def without_backfill(template: Json) -> Json:
    for section in ("Resources", "Outputs"):
        template[section] = {name: one for name, one in template[section].items() if not name.startswith("Backfill")}
    return template


def read_streams(template: Json, function: str, jobs: Sequence[Job]) -> None:
    """A batch that fails comes again until it expires. Splitting it wouldn't help, since no record can fail one."""
    resources, arns = template["Resources"], sorted({arn for job in jobs for arn in job.streams})
    statements = []
    for arn in arns:
        service = arn.split(":")[2]
        actions = ["DescribeStream", "GetRecords", "GetShardIterator"]
        actions += ["DescribeStreamSummary", "ListShards"] if service == "kinesis" else []
        statements.append({"Effect": "Allow", "Action": [f"{service}:{name}" for name in actions], "Resource": arn})
        resources[f"{function}Records{stable_id(arn)}"] = {
            "Type": "AWS::Lambda::EventSourceMapping",
            "Properties": {
                "EventSourceArn": arn,
                "FunctionName": {"Ref": f"{function}Function"},
                "StartingPosition": "TRIM_HORIZON",
                "BatchSize": 10000,
                "MaximumBatchingWindowInSeconds": {"Ref": "StreamWindow"},
            },
        }
    if statements:
        document = {"Version": "2012-10-17", "Statement": statements}
        resources[f"{function}Role"]["Properties"]["Policies"].append(
            {"PolicyName": "streams", "PolicyDocument": document}
        )
        template["Parameters"]["StreamWindow"] = STREAM_WINDOW
        resources[f"{function}LagAlarm"] = dashboard.lag_alarm(resources, function)
        dashboard.fit(resources)


def serve_crawlers(resources: Json, crawlers: Sequence[Crawler]) -> None:
    resources.update(upload_rules("Crawl", crawlers))
    resources["CrawlFunction"]["Properties"]["Events"].update(schedules(crawlers, "crawler"))
    role = resources["CrawlRole"]
    policies.allow_reading(role, crawlers)
    catalog = next(policy for policy in role["Properties"]["Policies"] if policy["PolicyName"] == "catalog")
    tables = policies.narrow_tables(catalog, sorted({table for crawler in crawlers for table in crawler.tables}))
    if any(crawler.deletes for crawler in crawlers):
        tables["Action"].append("glue:DeleteTable")


def upload_rules(function: str, jobs: Sequence[Job | Crawler]) -> Json:
    """Jobs of one function share a rule where their prefixes overlap, so that an upload is queued once."""
    rules = {}
    for prefix in outermost([trigger for job in jobs for trigger in job.triggers]):
        served = [job for job in jobs if any(prefix.covers(trigger) for trigger in job.triggers)]
        detail: Json = {"bucket": {"name": [prefix.bucket]}}
        if prefix.key:
            detail["object"] = {"key": [{"prefix": prefix.key}]}
        changes = ["Object Created", "Object Deleted"] if any(job.removes for job in served) else ["Object Created"]
        rules[f"{function}Rule{stable_id(str(prefix))}"] = {
            "Type": "AWS::Events::Rule",
            "DependsOn": f"{function}QueuePolicy",
            "Properties": {
                "Description": f"Jobs: {', '.join(job.name for job in served)}"[:512],
                "EventPattern": {"source": ["aws.s3"], "detail-type": changes, "detail": detail},
                "Targets": [{"Id": "queue", "Arn": {"Fn::GetAtt": [f"{function}Queue", "Arn"]}}],
            },
        }
    return rules


def schedules(jobs: Sequence[Job | Crawler], kind: str = "job") -> Json:
    return {
        f"Job{stable_id(job.name)}": {
            "Type": "Schedule",
            "Properties": {"Schedule": job.schedule, "Input": json.dumps({kind: job.name})},
        }
        for job in jobs
        if job.schedule
    }


def stable_id(name: str) -> str:
    """Doesn't change when other jobs come and go, so an update never points a live rule elsewhere."""
    return hashlib.sha256(name.encode()).hexdigest()[:10]
