"""DynamoDB at either end of a job, against moto."""

import json
import threading
import urllib.request
import uuid
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from scripts.local import LOOPBACK


class Table:
    def __init__(self, aws, name=None, key_type="S"):
        self.client, self.name = aws.client("dynamodb"), name or f"Items-{uuid.uuid4().hex[:8]}"
        self.named = {"dynamodb": {"table": self.name}}
        self.create(key_type)

    def create(self, key_type="S"):
        self.client.create_table(
            TableName=self.name,
            KeySchema=[{"AttributeName": "Id", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "Id", "AttributeType": key_type}],
            BillingMode="PAY_PER_REQUEST",
        )

    def put(self, key, **attributes):
        self.client.put_item(TableName=self.name, Item={"Id": {"S": key}, **attributes})

    def items(self):
        return {item.pop("Id")["S"]: item for item in self.client.scan(TableName=self.name)["Items"]}


@pytest.fixture
def table(aws):
    return Table(aws)


def test_a_scan_replaces_the_table(lake, table):
    nested = {"M": {"on": {"BOOL": True}, "list": {"L": [{"N": "1"}, {"NULL": True}]}}}
    table.put("007", big={"N": "9" * 38}, price={"N": "0.1"}, nested=nested, tags={"SS": ["a"]}, bytes={"B": b"\xff"})
    job = {"source": table.named, "columns": {"price": "decimal(4,2)"}}
    lake.read(**job)
    assert lake.rows() == [
        {"id": "007", "big": "9" * 38, "price": Decimal("0.10"), "tags": ["a"], "bytes": "/w=="}
        | {"nested": {"on": True, "list": [1, None]}}
    ]
    assert lake.read(**job)["skipped"] == 1
    # Several pages.
    for key in "abcdefg":
        table.put(key, text={"S": key * 350_000})
    table.client.delete_item(TableName=table.name, Key={"Id": {"S": "007"}})
    lake.read(**job)
    assert lake.values("id") == list("abcdefg")


def test_a_missing_table(lake, aws):
    lake.read({"dynamodb": {"table": "missing"}}, 1)
    assert "could not scan DynamoDB table `missing`" in lake.said


def test_rows_become_items_once(lake, table):
    row = {"id": 1, "n": 2**63 - 1, "on": True, "at": "2024-03-09T07:00:00Z", "who": {"tags": ["a", None]}, "no": None}
    lake.put("a.json", json.dumps(row))
    assert [lake.run(to=table.named)["rows_sent"] for _ in range(2)] == [1, 0]
    expected = {"n": {"N": str(2**63 - 1)}, "on": {"BOOL": True}, "at": {"S": "2024-03-09T07:00:00Z"}}
    assert table.items() == {"1": expected | {"who": {"M": {"tags": {"L": [{"S": "a"}, {"NULL": True}]}}}}}
    table.client.delete_table(TableName=table.name)
    table.create()
    assert lake.run(to=table.named)["rows_sent"] == 1


def test_the_last_row_of_a_key_wins_even_after_a_rewrite(lake, table):
    lake.put("a.csv", "id,v\n" + "".join(f"{row % 30},{row}\n" for row in range(300)))
    lake.run(to=table.named)
    assert table.items() == {str(key): {"v": {"N": str(270 + key)}} for key in range(30)}
    lake.put("b.csv", "id,v\n0,0.5\n")
    lake.run(to=table.named)
    assert table.items()["0"] == {"v": {"N": "0.5"}}


@pytest.mark.parametrize(("text", "problem"), [("id,v\n,1\n", "key is null"), ("v,w\n1,2\n", "needs a column `id`")])
def test_a_row_needs_its_key(lake, table, text, problem):
    lake.put("a.csv", text)
    lake.run(1, to=table.named)
    assert problem in lake.said


def test_unprocessed_items_are_sent_again(lake, table, aws, monkeypatch):
    class Throttling(BaseHTTPRequestHandler):
        """Passes on only ten items of each write."""

        def do_POST(self):
            request, left = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), {}
            if items := request.get("RequestItems", {}).get(table.name):
                assert len(items) <= 25
                request["RequestItems"], left = {table.name: items[:10]}, {"UnprocessedItems": {table.name: items[10:]}}
            headers = {name: self.headers[name] for name in ["Authorization", "Content-Type", "X-Amz-Target"]}
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(urllib.request.Request(aws.endpoint, json.dumps(request).encode(), headers)) as answer:
                body = json.dumps(json.load(answer) | left).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    lake.put("a.csv", "id\n" + "".join(f"{row}\n" for row in range(60)))
    with HTTPServer((LOOPBACK, 0), Throttling) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{LOOPBACK}:{proxy.server_port}")
        lake.run(to=table.named)
        proxy.shutdown()
    assert len(table.items()) == 60


def test_items_are_not_put_back_over_themselves(lake, table):
    table.put("a", userName={"B": b"\xff"})
    arn = table.client.describe_table(TableName=table.name)["Table"]["TableArn"]
    for name in (table.name, arn):
        lake.read(table.named, 1, to={"dynamodb": {"table": name}})
        assert "also reads its rows from" in lake.said
    assert table.items() == {"a": {"userName": {"B": b"\xff"}}}


LONG, BYTES = {"N": "1234567890123456789.0123456789012345678"}, {"B": b"\xff\x00a"}


def test_a_copy_keeps_each_attributes_type(lake, table, aws):
    item = {"long": LONG, "bytes": BYTES, "digits": {"S": LONG["N"]}, "word": {"S": "abcd"}, "none": {"M": {}}}
    item |= {"ss": {"SS": ["1"]}, "ns": {"NS": [LONG["N"]]}, "bs": {"BS": [b"\xd7m\xf8"]}}
    item |= {"inside": {"M": {"list": {"L": [BYTES, LONG, {"BOOL": True}, {"NULL": True}]}}}}
    table.put("item", **item)
    mixed = [LONG, {"S": "x"}, {"BOOL": False}, {"NS": ["1"]}, {"M": {'Ke"y': BYTES, "n": LONG}}]
    for key, value in enumerate(mixed):
        table.put(f"k{key}", mixed=value)
    copy = Table(aws)
    lake.read(table.named, to=copy.named)
    assert copy.items() == table.items()


def test_types_follow_a_copys_steps_unless_those_change_the_value(lake, table, aws):
    table.put("a", moved=BYTES, hidden=BYTES, cast=LONG, declared=BYTES, raw=BYTES)
    steps = [{"rename": {"moved": "id", "id": "was"}}, {"mask": {"hidden": "redact"}}, {"cast": {"cast": "string"}}]
    copy = Table(aws, key_type="B")
    lake.read(table.named, to=copy.named, steps=steps, columns={"declared": "string", "raw": "binary"})
    (item,) = copy.client.scan(TableName=copy.name)["Items"]
    assert list(item.pop("hidden")) == ["S"]
    assert item == {"Id": BYTES, "was": {"S": "a"}, "cast": {"S": LONG["N"]}, "declared": {"S": "/wBh"}, "raw": BYTES}


def test_types_that_look_alike_as_text_are_not_guessed(lake, table, aws):
    table.put("a", v={"N": "5"})
    table.put("b", v={"S": "5"})
    copy = Table(aws)
    lake.read(table.named, 1, to=copy.named)
    assert ("attribute `v`: the source mixes the types N and S" in lake.said, copy.items()) == (True, {})
    lake.read(table.named, to=copy.named, columns={"v": "string"})
    assert copy.items() == {key: {"v": {"S": "5"}} for key in "ab"}


def test_types_follow_flatten_and_explode(lake, table, aws):
    table.put("a", outer={"M": {"inner": BYTES}}, each={"BS": [BYTES["B"]]})
    copy = Table(aws)
    lake.read(table.named, to=copy.named, steps=["flatten", {"explode": "each"}])
    assert copy.items() == {"a": {"outer_inner": BYTES, "each": BYTES}}
