"""Runs the template's own state machine, by the States Language, on functions behind the runtime API.

It knows only the fields that the template uses, and refuses any other. It also answers the calls of the command.
"""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from scripts import deploy
from scripts.local import LOOPBACK
from scripts.plan import Prefix

from .envelopes import ACCOUNT
from .roles import Stack

MACHINE = f"arn:aws:states:us-east-1:{ACCOUNT}:stateMachine:inlay-backfill"
LARGEST_STATE = 256 * 1024
LONGEST_CAUSE = 32768
FIELDS = {
    "Task": {"Resource", "Parameters", "OutputPath", "Retry", "Next"},
    "Choice": {"Choices", "Default"},
    "Wait": {"SecondsPath", "Next"},
    "Fail": {"Error", "CausePath"},
    "Succeed": set(),
    "Map": {"ItemReader", "ItemSelector", "ItemBatcher", "ItemProcessor", "ResultWriter", "End"}
    | {"MaxConcurrencyPath", "ToleratedFailurePercentage"},
}


def template_machine(bucket):
    return Stack(deploy.without_jobs(Prefix(bucket, "incoming/"), Prefix(bucket, "lake/"), "")).backfill


def definition(properties):
    values = properties["DefinitionSubstitutions"]
    return json.loads(re.sub(r"\$\{(\w+)\}", lambda name: values[name[1]], json.dumps(properties["Definition"])))


def select(path, data, context=None):
    if inner := re.fullmatch(r"States\.JsonToString\((.*)\)", path):
        return json.dumps(select(inner[1], data), separators=(",", ":"), ensure_ascii=False)
    root, *names = path.split(".")
    value = {"$": data, "$$": context}[root]
    for name in names:
        value = value[name]
    return value


def fill(template, data, context=None):
    return {
        key.removesuffix(".$"): select(value, data, context) if key.endswith(".$") else value
        for key, value in template.items()
    }


class StateFailedError(Exception):
    """Its arguments are the error's name and its cause."""


class Machine:
    """`invoke(name, payload)` gives a function's outcome. `needs` are what AWS's guide asks of its role."""

    def __init__(self, account, invoke, most_items=None, properties=None):
        properties = properties or template_machine(account.bucket)
        self.s3, self.invoke, self.definition = account.s3, invoke, definition(properties)
        self.name, self.needs = properties["StateMachineName"], set()
        self.most_items, self.payloads, self.children = most_items, [], []
        self.executions, self.may_start = {}, threading.Event()
        self.may_start.set()

    def run(self, data, machine=None):
        machine = machine or self.definition
        name = machine["StartAt"]
        while True:
            state = machine["States"][name]
            assert state.keys() - {"Type"} <= FIELDS[state["Type"]]
            assert len(json.dumps(data, ensure_ascii=False).encode()) <= LARGEST_STATE
            name = state.get("Next")
            match state["Type"]:
                case "Map":
                    data = self.map(state, data)
                case "Task":
                    data = select(state["OutputPath"], self.task(state, data))
                case "Choice":
                    met = [r for r in state["Choices"] if select(r["Variable"], data) > r["NumericGreaterThan"]]
                    name = met[0]["Next"] if met else state["Default"]
                case "Wait":
                    assert select(state["SecondsPath"], data) >= 0
                case "Fail":
                    cause = select(state["CausePath"], data)
                    assert len(cause) <= LONGEST_CAUSE
                    raise StateFailedError(state["Error"], cause)
            if not name:
                return data

    def task(self, state, data):
        assert state["Resource"] == "arn:aws:states:::lambda:invoke"
        request, retries = fill(state["Parameters"], data), [dict(rule) for rule in state["Retry"]]
        while True:
            self.payloads.append(request["Payload"])
            self.needs.add(("lambda:InvokeFunction", request["FunctionName"]))
            outcome = self.invoke(request["FunctionName"], request["Payload"])
            if outcome.succeeded:
                return {"StatusCode": 200, "Payload": outcome.reply}
            error = outcome.reply["errorType"]
            rule = next(rule for rule in retries if {error, "States.ALL"} & set(rule["ErrorEquals"]))
            rule["MaxAttempts"] -= 1
            if rule["MaxAttempts"] < 0:
                raise StateFailedError(error, json.dumps(outcome.reply))

    def map(self, state, data):
        assert state["ItemReader"]["Resource"] == "arn:aws:states:::s3:listObjectsV2"
        assert select(state["MaxConcurrencyPath"], data) > 0
        assert state["ToleratedFailurePercentage"] == 100
        listing, states = fill(state["ItemReader"]["Parameters"], data), f"arn:aws:states:us-east-1:{ACCOUNT}"
        self.needs.add(("s3:ListBucket", f"arn:aws:s3:::{listing['Bucket']}"))
        self.needs.add(("states:StartExecution", f"{states}:stateMachine:{self.name}"))
        child = f"{states}:execution:{self.name}/label:child"
        self.needs |= {(f"states:{verb}Execution", child) for verb in ("Describe", "Stop", "Redrive")}
        pages = self.s3.get_paginator("list_objects_v2").paginate(**listing)
        listed = [{"Etag": o["ETag"], "Key": o["Key"], "Size": o["Size"]} for p in pages for o in p.get("Contents", [])]
        items = [fill(state["ItemSelector"], data, {"Map": {"Item": {"Value": item}}}) for item in listed]
        batcher, ended = state["ItemBatcher"], {"SUCCEEDED": [], "FAILED": [], "PENDING": []}
        most = self.most_items or batcher["MaxItemsPerBatch"]
        for start in range(0, len(items), most):
            batch = {"BatchInput": fill(batcher["BatchInput"], data), "Items": items[start : start + most]}
            try:
                child = {"Status": "SUCCEEDED", "Output": json.dumps(self.run(batch, state["ItemProcessor"]))}
            except StateFailedError as failure:
                child = {"Status": "FAILED", "Error": failure.args[0], "Cause": failure.args[1]}
            ended[child["Status"]].append(child | {"Input": json.dumps(batch)})
            self.children.append(child)
        return self.write_results(ended, **fill(state["ResultWriter"]["Parameters"], data))

    def write_results(self, ended, **place):
        def write(name, contents):
            key, body = f"{place['Prefix']}/run-{len(self.children)}/{name}.json", json.dumps(contents)
            self.s3.put_object(Bucket=place["Bucket"], Key=key, Body=body)
            actions = ["PutObject", "GetObject", "ListMultipartUploadParts", "AbortMultipartUpload"]
            self.needs |= {(f"s3:{action}", f"arn:aws:s3:::{place['Bucket']}/{key}") for action in actions}
            return {"Key": key, "Size": len(body)}

        files = {status: [write(f"{status}_0", children)] if children else [] for status, children in ended.items()}
        manifest = write("manifest", {"DestinationBucket": place["Bucket"], "ResultFiles": files})
        return {"MapRunArn": "run", "ResultWriterDetails": {"Bucket": place["Bucket"], "Key": manifest["Key"]}}

    def answer(self, operation, request):
        match operation:
            case "StartExecution":
                assert request["stateMachineArn"] == MACHINE
                assert re.fullmatch(r"[-\w]{1,80}", request["name"])
                arn = f"{MACHINE.replace('stateMachine', 'execution')}:{request['name']}"
                self.executions[arn] = {"executionArn": arn, "name": request["name"], "status": "RUNNING"}
                threading.Thread(
                    target=self.execute, args=[self.executions[arn], request["input"]], daemon=True
                ).start()
                return {"executionArn": arn}
            case "ListExecutions":
                return {"executions": [e for e in self.executions.values() if e["status"] == request["statusFilter"]]}
            case "DescribeExecution":
                return self.executions[request["executionArn"]]
            case "ListMapRuns":
                return {"mapRuns": [{"mapRunArn": "run"}]}
        assert operation == "DescribeMapRun"
        return {"itemCounts": {"total": 7, "pending": 3, "running": 2}}

    def execute(self, execution, text):
        self.may_start.wait()
        try:
            execution.update(output=json.dumps(self.run(json.loads(text))), status="SUCCEEDED")
        except Exception as error:
            execution.update(error="States.Runtime", cause=repr(error), status="FAILED")

    @contextmanager
    def serving(self):
        """Gives the URL of its API."""
        with ThreadingHTTPServer((LOOPBACK, 0), Api) as server:
            server.machine = self
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            try:
                yield f"http://{LOOPBACK}:{server.server_port}"
            finally:
                server.shutdown()


class Api(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(self.server.machine.answer(self.headers["X-Amz-Target"].split(".")[1], request)).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
