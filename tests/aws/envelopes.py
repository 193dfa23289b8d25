"""Events in the shapes that AWS documents."""

import json
from urllib.parse import quote_plus

ACCOUNT = "123456789012"
TIME = "2026-01-06T10:00:00"


def s3_record(bucket, key, name="ObjectCreated:Put"):
    return {
        "eventVersion": "2.1",
        "eventSource": "aws:s3",
        "awsRegion": "us-east-1",
        "eventTime": f"{TIME}.000Z",
        "eventName": name,
        "userIdentity": {"principalId": "EXAMPLE"},
        "requestParameters": {"sourceIPAddress": "192.0.2.1"},
        "s3": {
            "bucket": {"name": bucket, "arn": f"arn:aws:s3:::{bucket}"},
            "object": {"key": quote_plus(key, safe="/"), "sequencer": "0062E99A88DC407460"},
        },
    }


def s3(bucket, *keys, name="ObjectCreated:Put"):
    return {"Records": [s3_record(bucket, key, name) for key in keys]}


def s3_test_event(bucket):
    return {"Service": "Amazon S3", "Event": "s3:TestEvent", "Time": f"{TIME}.000Z", "Bucket": bucket}


def eventbridge(bucket, key, kind="Object Created"):
    return {
        "version": "0",
        "id": "00000000-0000-4000-8000-000000000001",
        "detail-type": kind,
        "source": "aws.s3",
        "account": ACCOUNT,
        "time": f"{TIME}Z",
        "region": "us-east-1",
        "resources": [f"arn:aws:s3:::{bucket}"],
        "detail": {"version": "0", "bucket": {"name": bucket}, "object": {"key": key}},
    }


def sns_message(payload):
    topic = f"arn:aws:sns:us-east-1:{ACCOUNT}:uploads"
    return {"Type": "Notification", "TopicArn": topic, "Timestamp": f"{TIME}.000Z", "Message": json.dumps(payload)}


def sns(payload):
    return {"Records": [{"EventSource": "aws:sns", "EventVersion": "1.0", "Sns": sns_message(payload)}]}


def sqs(*payloads):
    """The messages have the ids m0, m1 and so on. A string is sent as it is."""
    records = [
        {
            "messageId": f"m{number}",
            "receiptHandle": "EXAMPLE",
            "body": payload if isinstance(payload, str) else json.dumps(payload),
            "attributes": {"ApproximateReceiveCount": "1"},
            "eventSource": "aws:sqs",
            "eventSourceARN": f"arn:aws:sqs:us-east-1:{ACCOUNT}:uploads",
            "awsRegion": "us-east-1",
        }
        for number, payload in enumerate(payloads)
    ]
    return {"Records": records}
