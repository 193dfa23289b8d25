"""Prepares buckets that the stack doesn't own.

S3 replaces a bucket's whole configuration on each write, so every change here reads it first and keeps the rest.
"""

from typing import Any

from botocore.exceptions import ClientError

from scripts.plan import Prefix


def exists(s3: Any, bucket: str) -> bool:
    """Refuses a bucket in another region, whose events would never reach the stack."""
    try:
        region = s3.head_bucket(Bucket=bucket).get("BucketRegion", s3.meta.region_name)
    except ClientError as error:
        if error.response["Error"]["Code"] in ("404", "NoSuchBucket"):
            return False
        raise SystemExit(f"can't use bucket {bucket}, which may belong to somebody else: {error}") from error
    if region != s3.meta.region_name:
        raise SystemExit(f"bucket {bucket} is in {region}, and the stack must be too: set AWS_DEFAULT_REGION={region}")
    return True


def send_events_to_eventbridge(s3: Any, bucket: str) -> None:
    configuration = s3.get_bucket_notification_configuration(Bucket=bucket)
    del configuration["ResponseMetadata"]
    if "EventBridgeConfiguration" in configuration:
        return
    s3.put_bucket_notification_configuration(
        Bucket=bucket,
        NotificationConfiguration=configuration | {"EventBridgeConfiguration": {}},
        # Validation would send a test event to each of the bucket's other consumers.
        SkipDestinationValidation=True,
    )
    print(f"Bucket {bucket} now also sends its events to EventBridge.")


def abort_stale_uploads(s3: Any, lake: Prefix) -> None:
    try:
        configuration = s3.get_bucket_lifecycle_configuration(Bucket=lake.bucket)
    except ClientError as error:
        if error.response["Error"]["Code"] != "NoSuchLifecycleConfiguration":
            raise
        configuration = {"Rules": []}
    rules = configuration["Rules"]
    name = f"inlay-abort-stale-uploads:{lake.key}"[:255]
    if any(rule.get("ID") == name for rule in rules):
        return
    # S3 refuses a mix of the old way to scope a rule and the new.
    scope = {"Prefix": lake.key} if any("Prefix" in rule for rule in rules) else {"Filter": {"Prefix": lake.key}}
    rule = {"ID": name, "Status": "Enabled", "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 1}, **scope}
    kept = {key: value for key, value in configuration.items() if key == "TransitionDefaultMinimumObjectSize"}
    s3.put_bucket_lifecycle_configuration(Bucket=lake.bucket, LifecycleConfiguration={"Rules": [*rules, rule]}, **kept)
    print(f"Unfinished multipart uploads under {lake} are now aborted after a day.")
