"""Batches from Kinesis and DynamoDB Streams."""

import base64
import gzip
import hashlib
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from scripts import ROOT, stack
from scripts.plan import Plan

from .envelopes import ACCOUNT
from .test_deploy import MAPPING, lint, write_jobs
from .test_large import command

KINESIS = f"arn:aws:kinesis:us-east-1:{ACCOUNT}:stream/clicks"
DYNAMODB = f"arn:aws:dynamodb:us-east-1:{ACCOUNT}:table/orders/stream/2026-01-06T10:00:00.000"
FIRST_SEQUENCE = 49590338271490256608559692538361571095921575989136588898
DONE = {"batchItemFailures": []}


def kinesis(numbers, data=lambda n: json.dumps({"n": n}), shard=0, arn=KINESIS):
    def record(number):
        sequence, payload = str(FIRST_SEQUENCE + number), data(number)
        encoded = base64.b64encode(payload.encode() if isinstance(payload, str) else payload).decode()
        return {
            "eventSource": "aws:kinesis",
            "eventSourceARN": arn,
            "eventID": f"shardId-{shard:012}:{sequence}",
            "kinesis": {
                "partitionKey": "k",
                "sequenceNumber": sequence,
                "data": encoded,
                "approximateArrivalTimestamp": 1767693600.5,
            },
        }

    return {"Records": [record(number) for number in numbers]}


def sent(*payloads, first=0):
    return kinesis(range(first, first + len(payloads)), lambda number: payloads[number - first])


def change(key, sequence, name="INSERT", **image):
    keys = {"id": {"S": key}}
    details = {
        "Keys": keys,
        "SequenceNumber": str(sequence),
        "ApproximateCreationDateTime": 1767693600.0 + sequence % 7,
    }
    details |= {} if name == "REMOVE" else {"NewImage": keys | image}
    return {
        "eventID": f"{key}{sequence}",
        "eventName": name,
        "eventSource": "aws:dynamodb",
        "eventSourceARN": DYNAMODB,
        "dynamodb": details,
    }


def aggregated(*payloads):
    """As the Kinesis Producer Library joins records. Lengths are below 128."""

    def field(number, contents):
        return bytes([number << 3 | 2, len(contents)]) + contents

    message = field(1, b"key") + b"".join(field(3, b"\x08\x00" + field(3, payload)) for payload in payloads)
    return b"\xf3\x89\x9a\xc2" + message + hashlib.md5(message).digest()


def start(account, name="stream", source=KINESIS, **job):
    return account.function(name, {"t": {"from": source, **job}})


def contents(account, prefix):
    return [account.s3.get_object(Bucket=account.bucket, Key=key)["Body"].read() for key in account.objects(prefix)]


def rejects(account):
    lines = [json.loads(line) for file in contents(account, "lake/_inlay/rejects/") for line in file.splitlines()]
    return sorted((line["line"], line.get("record")) for line in lines)


def test_a_sequence_number_loads_once_however_batches_are_drawn(account):
    stream = start(account)
    draws = [range(10), range(5), range(5, 14), range(21, 30, 2), range(20, 30, 2), [*range(32), 31]]
    outcomes = [stream.invoke(kinesis(numbers)) for numbers in draws]
    assert [outcome.reply for outcome in outcomes] == [DONE] * 6
    assert [outcome.report["rows_out"] for outcome in outcomes] == [10, 0, 4, 5, 5, 8]
    assert outcomes[-1].report["records_repeated"] == 25
    assert stream.invoke(kinesis([0], arn=f"{KINESIS}/consumer/inlay:1767693600")).report["rows_out"] == 0
    assert stream.invoke(kinesis([0], lambda _: '{"n": 32}', shard=1)).report["rows_out"] == 1
    assert account.rows("t") == [(n,) for n in range(33)]


def test_rivals_with_overlapping_batches_double_nothing(account):
    functions = [start(account) for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        outcomes = pool.map(lambda n: functions[n].invoke(kinesis(range(10 * n, 10 * n + 30))), range(3))
        assert [outcome.reply for outcome in outcomes] == [DONE] * 3
    assert account.rows("t") == [(n,) for n in range(50)]


def test_a_batch_that_was_not_loaded_comes_again(account):
    stream = start(account)
    assert not stream.invoke(kinesis(range(4)), seconds_left=0.5).succeeded
    assert stream.invoke(kinesis(range(2))).reply == stream.invoke(kinesis(range(2, 6))).reply == DONE
    assert account.rows("t") == [(n,) for n in range(6)]


def test_records_are_unwrapped(account):
    event = sent(
        aggregated(b'{"n": 0}', gzip.compress(b'{"n": 1}')),
        '{"n": 2}{"n": 3}\r\n{"n": 4}\n',
        json.dumps([{"n": 5}, {"n": 6}], indent=2),
        gzip.compress('\ufeff{"n": 7}'.encode()),
        "",
    )
    assert start(account).invoke(event).report["rows_rejected"] == 0
    assert account.rows("t") == [(n,) for n in range(8)]


def test_bad_records_are_rejected_even_when_most_are_and_take_no_other_with_them(account):
    deep = '{"a":' * 40 + "1" + "}" * 40
    bad = ['{"n": "cut', "[1", deep, '{"n": "x"}', *["prose"] * 10]
    binary = [b"\xff\xfe", gzip.compress(b'{"n": 9}')[:-6]]
    outcome = start(account, columns={"n": "bigint"}).invoke(sent(*bad, *binary, '{"n": 1}\nnoise\n{"n": 2}'))
    assert outcome.reply == DONE
    assert [outcome.report[count] for count in ("rows_in", "rows_out", "rows_rejected")] == [19, 2, 17]
    assert account.rows("t") == [(1,), (2,)]
    shown = [*bad, *(base64.b64encode(record).decode() for record in binary)]
    assert rejects(account) == [*enumerate(shown, 1), (18, "noise")]


def test_a_batch_that_can_never_load_is_kept_for_replay_and_the_shard_moves_on(account, inlay):
    outcome = start(account, limits={"columns": 1}).invoke(sent('{"a": 1, "b": 2}'))
    assert (outcome.reply, len(outcome.report["failures"])) == (DONE, 1)
    start(account)
    assert command(account, inlay, "replay", account.url("jobs.yaml")).returncode == 0
    assert account.rows("t") == [(1, 2)]


def test_cloudwatch_envelopes_give_a_row_for_each_event(account):
    def envelope(kind, *messages):
        events = [{"id": text, "timestamp": 1767693600000, "message": text} for text in messages]
        return gzip.compress(
            json.dumps({"messageType": kind, "logGroup": "g", "logStream": "s", "logEvents": events}).encode()
        )

    stream = start(account)
    stream.invoke(sent("junk"))
    stream.invoke(sent(envelope("CONTROL_MESSAGE", "ping"), envelope("DATA_MESSAGE", "a", "b"), first=1))
    assert account.rows("t", "log_group, message") == [("g", "a"), ("g", "b")]


def test_text_is_read_by_the_columns_that_the_job_names(account):
    stream = start(account, read={"header": ["n", "city"]})
    assert stream.invoke(sent("1,Oslo", '2,"a\nb"\n3,Rome\n', "4,x,y")).report["rows_rejected"] == 1
    assert account.rows("t") == [(1, "Oslo"), (2, "a\nb"), (3, "Rome")]


def test_a_line_is_read_alike_whichever_records_share_its_batch(account):
    stream = start(account, read={"header": ["note", "n"]})
    stream.invoke(sent("a,1", 'b,2\n"open,3\nc,4', "d,5", 'shut",6'))
    stream.invoke(sent("'e',7", first=4))
    stream.invoke(sent("f;g;h;1,8", first=5))
    notes = {1: "a", 2: "b", 4: "c", 5: "d", 6: 'shut"', 7: "'e'", 8: "f;g;h;1"}
    assert account.rows("t", "n, note") == list(notes.items())
    assert rejects(account) == [(3, '"open,3')]


def test_the_delimiter_is_recognised_once_and_only_where_it_is_clear(account, inlay):
    stream = start(account, read={"header": ["name", "city"]})
    assert "`read.delimiter`" in stream.invoke(sent("Berg, Al;Oslo")).report["failures"][0]["message"]
    stream.invoke(sent("Bo;Rome", first=1))
    stream.invoke(sent("Dahl, Cy;Bern", first=2))
    assert command(account, inlay, "replay", account.url("jobs.yaml")).returncode == 0
    assert account.rows("t") == [("Berg, Al", "Oslo"), ("Bo", "Rome"), ("Dahl, Cy", "Bern")]


def test_dynamodb_changes_load_once_though_shards_share_numbers(account):
    stream = start(account, source=DYNAMODB)
    nested = {"S": "core"}
    for _ in range(30):
        nested = {"M": {"a": nested}}
    changes = [change("a", 900, total={"N": "1"}, deep=nested), change("a", 1000, "MODIFY", total={"N": "2"})]
    changes += [change("a", 1100, "REMOVE"), change("b", 900, total={"N": "3"})]
    for batch in (changes[:2], changes[3:], changes[1:3], changes):
        assert stream.invoke({"Records": batch}).reply == DONE
    expected = [("a", "INSERT", 1), ("a", "MODIFY", 2), ("a", "REMOVE", None), ("b", "INSERT", 3)]
    assert account.rows("t", "id, ddb_event_name, total") == expected


def test_dynamodb_changes_keep_an_upsert_table_current(account, inlay):
    remap = start(account, "remap", DYNAMODB, upsert={"preset": "dynamodb", "key": "id"})
    first = [change(key, 700, total={"N": "1"}) for key in "ab"]
    for batch in (first, [*first, change("a", 1400, "MODIFY", total={"N": "2"}), change("b", 1400, "REMOVE")], first):
        assert remap.invoke({"Records": batch}).reply == DONE
    query = ["query", account.lake, "select id, total from t", "--database", account.database, "--json"]
    assert json.loads(command(account, inlay, *query).stdout) == {"id": "a", "total": 2}


def test_a_column_that_becomes_text_is_as_written_and_a_rebuild_forgets_no_number(account, inlay):
    stream = start(account)
    stream.invoke(sent('{"v": 1.50}'))
    stream.invoke(sent('{"v": "word"}', first=1))
    assert command(account, inlay, "rebuild", account.url("jobs.yaml")).returncode == 0
    assert stream.invoke(sent('{"v": 1.50}')).report["rows_out"] == 0
    assert command(account, inlay, "run", account.url("jobs.yaml")).returncode == 0
    assert account.rows("t") == [("1.50",), ("word",)]
    command(account, inlay, "drop", account.lake, "t", "--database", account.database)
    assert account.objects("lake/_inlay/streams/") == {}


def test_a_job_that_masks_keeps_no_raw_record(account):
    remap = start(account, "remap", steps=[{"mask": {"email": "redact"}}])
    for rows in (1, 0):
        outcome = remap.invoke(sent('{"email": "ann@example.com"}', "ann@example.com"))
        assert (outcome.reply, outcome.report["rows_out"]) == (DONE, rows)
    assert not any(b"ann@" in file for file in contents(account, "lake/"))


def test_an_unknown_stream_is_not_acknowledged_unless_it_names_its_table(account):
    assert "no job" in start(account, source=DYNAMODB).invoke(kinesis([0])).reply["errorMessage"]
    assert account.function("stream").invoke(kinesis([0])).reply == DONE
    assert account.rows("clicks") == [(0,)]


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ({"from": DYNAMODB.partition("/stream")[0]}, "no stream's ARN"),
        ({"from": [KINESIS, "s3://landing/"]}, "can't read files too"),
        ({"from": KINESIS, "on_delete": "remove"}, "takes no"),
        ({"from": KINESIS, "read": {"format": "csv"}}, "read.header"),
    ],
)
def test_a_mistake_in_the_job_is_named(inlay, tmp_path, job, words):
    result = subprocess.run(
        [inlay, "plan", write_jobs(tmp_path, {"t": job})], capture_output=True, text=True, check=False
    )
    assert result.returncode == 2
    assert words in result.stderr


def test_the_jobs_file_connects_each_stream_to_its_function(inlay, moto, tmp_path):
    documented = yaml.safe_load(re.search(r"```yaml\n(.*?)```", (ROOT / "docs/streams.md").read_text(), re.S)[1])[
        "jobs"
    ]
    mixed = {"a": {"from": KINESIS}, "b": {"from": DYNAMODB, "steps": MAPPING}, "c": {"from": "s3://landing/c/"}}
    for name, jobs in {"documented": documented, "mixed": mixed}.items():
        template = stack.for_jobs(Plan.of(write_jobs(tmp_path, jobs), inlay), "s3://curated/jobs.yaml")
        (tmp_path / f"{name}.json").write_text(json.dumps(template))
    lint(moto, *tmp_path.glob("*.json"))
    resources = template["Resources"]
    mappings = [one["Properties"] for one in resources.values() if one["Type"] == "AWS::Lambda::EventSourceMapping"]
    connected = {mapping["FunctionName"]["Ref"]: mapping["EventSourceArn"] for mapping in mappings}
    assert connected == {"StreamFunction": KINESIS, "RemapFunction": DYNAMODB}
    assert [arn in json.dumps(resources["StreamRole"]) for arn in (KINESIS, DYNAMODB, "landing")] == [
        True,
        False,
        False,
    ]
