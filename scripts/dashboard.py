"""Fits the template's dashboard to the functions, queues and alarms that a stack has."""

import json
import re

from scripts import Json


def lag_alarm(resources: Json, function: str) -> Json:
    """For a function that reads streams, which have no queue whose age could be watched."""
    lag = {
        "AlarmDescription": f"Records are waiting for {function.lower()}, and are lost if they expire from the stream.",
        "Namespace": "AWS/Lambda",
        "MetricName": "IteratorAge",
        "Dimensions": [{"Name": "FunctionName", "Value": {"Ref": f"{function}Function"}}],
        "Threshold": 30 * 60 * 1000,
    }
    return {"Type": "AWS::CloudWatch::Alarm", "Properties": resources["DeadLettersAlarm"]["Properties"] | lag}


def fit(resources: Json) -> None:
    """What a graph shows of its first function or queue, it comes to show of each."""

    def named(kind: str) -> list[str]:
        # The dashboard can't refer to a resource that may be left out.
        return [name for name, one in resources.items() if one["Type"].endswith(kind) and "Condition" not in one]

    holder = resources["Dashboard"]["Properties"]["DashboardBody"]
    body = json.loads(holder["Fn::Sub"])
    peers = {"AWS/Lambda": named("::Function"), "AWS/SQS": named("::Queue")}
    for widget in body["widgets"]:
        shown = widget["properties"]
        if widget["type"] == "alarm":
            shown["alarms"] = [f"${{{name}.Arn}}" for name in named("::Alarm")]
        elif widget["type"] == "log":
            sources = [f"SOURCE '${{{name}}}'" for name in named("::LogGroup")]
            steps = [step for step in shown["query"].split(" | ") if not step.startswith("SOURCE")]
            shown["query"] = " | ".join(sources + steps)
        elif (row := shown["metrics"][0])[0] in peers:
            shown["metrics"] = [
                [
                    *row[:3],
                    re.sub(r"\w+", name, row[3], count=1),
                    {"label": name.removesuffix("Function").removesuffix("Queue")},
                ]
                for name in peers[row[0]]
                if name != "DeadLetters" or row[1] != "ApproximateAgeOfOldestMessage"
            ]
    # A stack that reads only streams has no queue to graph.
    body["widgets"] = [widget for widget in body["widgets"] if widget["properties"].get("metrics") != []]
    holder["Fn::Sub"] = json.dumps(body)
