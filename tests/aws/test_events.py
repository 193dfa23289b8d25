"""Every way in which an upload can reach a function."""

import pytest

from .envelopes import eventbridge, s3, s3_record, s3_test_event, sns, sns_message, sqs

ENVELOPES = {
    "s3": s3,
    "sns": lambda *place: sns(s3(*place)),
    "eventbridge": eventbridge,
    "s3 in sqs": lambda *place: sqs(s3(*place)),
    "sns in sqs": lambda *place: sqs(sns_message(s3(*place))),
    "eventbridge in sqs": lambda *place: sqs(eventbridge(*place)),
    "eventbridge in sns in sqs": lambda *place: sqs(sns_message(eventbridge(*place))),
}


@pytest.mark.parametrize("envelope", ENVELOPES)
def test_an_awkward_key_loads_once_through_each_envelope(account, envelope):
    key = account.upload("incoming/orders/c++ 100% a%3Db é.csv", "id,zip\n1,02134\n2,10001\n")
    convert = account.function("convert")
    event = ENVELOPES[envelope](account.bucket, key)

    first = convert.invoke(event)
    assert first.succeeded
    assert (first.report["rows_out"], first.report["failures"]) == (2, [])
    assert first.reply == {"batchItemFailures": []} if "sqs" in envelope else first.reply["rows_out"] == 2
    assert account.rows("orders") == [(1, "02134"), (2, "10001")]

    before = account.objects("lake/orders/"), account.table("orders")
    again = convert.invoke(event)
    assert (again.succeeded, again.report["rows_out"], again.report["failures"]) == (True, 0, [])
    assert (account.objects("lake/orders/"), account.table("orders")) == before


def test_a_compatible_store_may_escape_slashes_and_rename_the_event(account):
    account.upload("incoming/orders/a.csv", "id\n1\n")
    record = s3_record(account.bucket, "", "s3:ObjectCreated:Put") | {"eventSource": "minio:s3"}
    record["s3"]["object"]["key"] = "incoming%2Forders%2Fa.csv"
    assert account.function("convert").invoke({"Records": [record]}).succeeded
    assert account.rows("orders") == [(1,)]


def test_events_that_change_no_data_are_acknowledged(account):
    bucket, key = account.bucket, account.upload("incoming/orders/a.csv", "id\n1\n")
    quiet = [
        s3_test_event(bucket),
        s3(bucket, key, name="ObjectTagging:Put"),
        eventbridge(bucket, key, "Object Tags Added"),
    ]
    convert = account.function("convert")
    assert convert.invoke(sqs(*quiet, sns_message(s3_test_event(bucket)))).failed_messages == []
    assert convert.invoke(sns(s3_test_event(bucket))).succeeded
    assert account.objects("lake/") == {}


def test_markers_and_keys_of_no_job_are_skipped(account):
    keys = ["incoming/orders/", "incoming/orders/_SUCCESS", "incoming/orders/a.csv.part", "elsewhere/orders/a.csv"]
    outcome = account.function("convert").invoke(s3(account.bucket, *(account.upload(key, "") for key in keys)))
    assert (outcome.succeeded, outcome.report["skipped"]) == (True, 4)
    assert account.objects("lake/") == {}


def test_an_odd_message_fails_alone_and_stays_out_of_the_log(account):
    key = account.upload("incoming/orders/a.csv", "id\n1\n")
    not_utf8 = s3_record(account.bucket, "")
    not_utf8["s3"]["object"]["key"] = "%FF"
    odd = ["secret, not JSON", {"card": "secret"}, {"Records": [7]}, {"Records": [not_utf8]}, "null", ""]
    outcome = account.function("convert").invoke(sqs(s3(account.bucket, key), *odd))
    assert outcome.failed_messages == ["m1", "m2", "m3", "m4", "m5", "m6"]
    assert "secret" not in outcome.log
    assert account.rows("orders") == [(1,)]


@pytest.mark.parametrize("event", [{"hello": "world"}, [], {"Records": [{"eventSource": "aws:sqs"}]}])
def test_an_unknown_event_is_an_error(account, event):
    outcome = account.function("convert").invoke(event)
    assert not outcome.succeeded
    assert "could not read the event" in outcome.reply["errorMessage"]


@pytest.mark.parametrize(
    "removal",
    [
        lambda *place: s3(*place, name="ObjectRemoved:Delete"),
        lambda *place: s3(*place, name="LifecycleExpiration:Delete"),
        lambda *place: eventbridge(*place, "Object Deleted"),
    ],
    ids=["deleted", "expired", "eventbridge"],
)
def test_a_removal_drops_rows_only_where_the_job_asks(account, removal):
    source = account.url("incoming/")
    convert = account.function("convert", {"mirror": {"from": source, "on_delete": "remove"}, "kept": {"from": source}})
    gone, stays = account.upload("incoming/a.csv", "id\n1\n"), account.upload("incoming/b.csv", "id\n2\n")
    assert convert.invoke(s3(account.bucket, gone, stays)).succeeded

    account.s3.delete_object(Bucket=account.bucket, Key=gone)
    assert convert.invoke(removal(account.bucket, gone)).succeeded
    # A late removal of an object that is there again must change nothing.
    assert convert.invoke(removal(account.bucket, stays)).succeeded
    assert (account.rows("mirror"), account.rows("kept")) == ([(2,)], [(1,), (2,)])
