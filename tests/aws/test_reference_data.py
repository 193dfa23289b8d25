"""What a warm function does with the reference data of a join."""

from .envelopes import eventbridge, sqs


def test_reference_data_is_kept_until_it_changes(account):
    account.upload("names.csv", "id,name\n1,old\n2,old\n3,old\n")
    job = {"from": account.url("in/"), "steps": [{"join": {"with": account.url("names.csv"), "on": "id"}}]}
    remap = account.function("remap", {"t": job})

    def load(number):
        key = account.upload(f"in/{number}.csv", f"id\n{number}\n")
        assert remap.invoke(sqs(eventbridge(account.bucket, key))).failed_messages == []

    load(1)
    # An archived object keeps its version but can't be read, so only the kept rows can serve this load.
    place = {"Bucket": account.bucket, "Key": "names.csv"}
    account.s3.copy_object(CopySource=place, StorageClass="GLACIER", **place)
    load(2)
    account.upload("names.csv", "id,name\n3,new\n")
    load(3)
    assert account.rows("t") == [(1, "old"), (2, "old"), (3, "new")]
