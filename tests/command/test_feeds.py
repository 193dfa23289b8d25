"""AWS's feeds and common logs, known by their contents. The lines follow AWS's field lists, with invented values."""

import gzip
import json

import pytest

from scripts import ROOT

ALB = (
    "https 2024-05-01T10:00:00.186641Z app/shop/50dc6c49 192.0.2.9:2817 10.0.0.1:80 0.000 0.001 -1 200 - 34 366 "
    '"GET https://shop.example:443/a?b=c HTTP/1.1" "curl/8.5 (a \\"b\\" c)" ECDHE-RSA TLSv1.2 arn:group "Root=1-58" '
    '"shop.example" "arn:cert" 1 2024-05-01T09:59:59.364000Z "waf,forward" "-" "-" "10.0.0.1:80" "200" "-" "-"'
)
NLB = (
    "tls 2.0 2024-05-01T10:00:00 net/edge/c6e7 g3d4 [2001:db8::1]:51341 10.0.0.2:443 5 - 98 246 - arn:cert - "
    'ECDHE-RSA tlsv12 - edge.example h2 h2 "h2","http/1.1" 2024-05-01T09:59:50'
)
CLB = '2024-05-01T10:00:00.945958Z old 192.0.2.9:2817 - 0.001069 0.000028 0.000041 - - 82 305 "- - - " "-" - -'
S3 = (
    '79a5 photos [29/Feb/2024:00:00:38 +0000] 192.0.2.3 - 3E57 REST.GET.OBJECT 0012 "GET /0012 HTTP/1.1" 200 - 113 - 7 '
    '- "-" "sdk "beta" 2" - s9lz= SigV4 ECDHE-RSA AuthHeader photos.example TLSv1.2 - Yes'
)
APACHE = '192.0.2.1 - bo [04/Mar/2021:05:06:07 -0730] "GET /x y HTTP/1.1" 200 9 "http://a.example/" "Mozilla/5.0 (X11)"'
FLOW = "2 012345678901 eni-0a1b 10.0.0.5 10.0.0.9 443 49152 6 20 4249 1714557600 1714557660 ACCEPT OK"
NO_FLOW = "2 012345678901 eni-0a1b - - - - - - - 1714557600 1714557660 - NODATA"
CLOUDFRONT = (
    "#Version: 1.0\n#Fields: date time x-edge-location sc-bytes cs(User-Agent) time-taken x-new\n"
    "2024-05-01\t10:00:31\tLAX1\t392\tMozilla/5.0%20(X11)\t0.001\t7"
)
IIS = (
    "#Software: Microsoft Internet Information Services 10.0\n#Version: 1.0\n#Date: 2024-05-01 10:00:00\n"
    "#Fields: date time cs-uri-query s-port cs-username cs(User-Agent) sc-status time-taken x-own\n"
    "2024-05-01 10:00:31 007 443 - Mozilla/5.0+(X11,+Linux) 200 15 7"
)
TRAIL_KEY = "AWSLogs/012345678901/CloudTrail{}/eu-west-1/2024/05/01/{}.json.gz"

LINES = {
    "alb": (
        ALB,
        {"time": "2024-05-01T10:00:00.186641", "client_ip": "192.0.2.9", "client_port": 2817}
        | {"response_processing_time": -1.0, "target_status_code": None, "request_proto": "HTTP/1.1"}
        | {"request_url": "https://shop.example:443/a?b=c", "user_agent": 'curl/8.5 (a \\"b\\" c)'}
        | {"actions_executed": "waf,forward", "target_status_code_list": "200", "conn_trace_id": None},
    ),
    "nlb": (
        NLB,
        {"version": "2.0", "client_ip": "2001:db8::1", "connection_time": 5, "tls_handshake_time": None}
        | {"alpn_client_preference_list": '"h2","http/1.1"'}
        | {"tls_connection_creation_time": "2024-05-01T09:59:50.000000"},
    ),
    "clb": (CLB, {"elb": "old", "backend_ip": None, "sent_bytes": 305, "request_verb": None, "request_raw": None}),
    "s3_access": (
        S3,
        {"time": "2024-02-29T00:00:38.000000", "key": "0012", "object_size": None, "user_agent": 'sdk "beta" 2'}
        | {"host_id": "s9lz=", "acl_required": "Yes"},
    ),
    "apache": (
        APACHE,
        {"ident": None, "auth": "bo", "timestamp": "2021-03-04T12:36:07.000000", "verb": "GET", "request": "/x y"}
        | {"httpversion": "1.1", "response": 200, "bytes": 9, "agent": "Mozilla/5.0 (X11)"},
    ),
    "vpc_flow": (FLOW, {"account_id": "012345678901", "dstport": 49152, "start": "2024-05-01T10:00:00.000000"}),
    "cloudfront": (
        CLOUDFRONT,
        {"date": "2024-05-01", "time": "10:00:31", "timestamp": "2024-05-01T10:00:31.000000", "sc_bytes": 392}
        | {"cs_user_agent": "Mozilla/5.0%20(X11)", "time_taken": 0.001, "x_new": 7},
    ),
    "w3c": (
        IIS,
        {"timestamp": "2024-05-01T10:00:31.000000", "cs_uri_query": "007", "s_port": 443, "cs_username": None}
        | {"cs_user_agent": "Mozilla/5.0+(X11,+Linux)", "sc_status": 200, "time_taken": 15.0, "x_own": 7},
    ),
    "syslog": (
        '<165>1 2024-05-01T10:00:00.003+02:00 box app - ID47 [a b="c \\] d"][e] \ufeffit ran',
        {"facility": 20, "severity": 5, "timestamp": "2024-05-01T08:00:00.003000", "logsource": "box", "pid": None}
        | {"structured_data": '[a b="c \\] d"][e]', "message": "it ran"},
    ),
}


def has(row, expected):
    assert {name: row.get(name) for name in expected} == expected


def envelope(*messages, kind="DATA_MESSAGE"):
    events = [{"id": f"3{n:055}", "timestamp": 1714557600123 + n, "message": text} for n, text in enumerate(messages)]
    about = {"messageType": kind, "owner": "012345678901", "logGroup": "g", "logStream": "2024/05/01"}
    return gzip.compress(json.dumps(about | {"subscriptionFilters": ["f"], "logEvents": events}).encode())


def in_order(lake):
    return sorted(lake.rows(), key=lambda row: row["log_event_id"])


def trail_event(number, **fields):
    return {"eventVersion": "1.08", "eventTime": "2024-05-01T10:00:00Z", "eventID": f"e{number}", "id": number} | fields


def trail(*events):
    return gzip.compress(json.dumps({"Records": events}).encode())


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("ending", ["", "\r\n\r\n", "\r"])
@pytest.mark.parametrize("feed", LINES)
def test_a_feed_is_recognised_and_typed(lake, feed, ending):
    text, expected = LINES[feed]
    report = lake.convert("x.txt", text.replace("\n", ending or "\n") + ending)
    assert f"recognised as `{feed}`" in report["notices"][0]
    (row,) = lake.rows()
    has(row, expected | {"extra_fields": None})


@pytest.mark.parametrize("feed", LINES)
def test_a_line_that_does_not_match_is_rejected_with_its_line(lake, feed):
    text = LINES[feed][0]
    cut = text.splitlines()[-1][:12]
    lake.put("x.log", f"{text}\n{cut}\n{text}\n")
    assert lake.run(status=3, read={"format": feed})["rows_out"] == 2
    (reject,) = lake.rejects()
    assert (reject["line"], reject["record"]) == (text.count("\n") + 2, cut)


@pytest.mark.parametrize("feed", [feed for feed in LINES if feed not in ("cloudfront", "w3c")])
def test_a_feed_inside_the_envelope_has_the_same_values(lake, feed):
    text, expected = LINES[feed]
    lake.convert("x", envelope(text + "\n"))
    has(lake.rows()[0], expected | {"log_stream": "2024/05/01", "log_timestamp": "2024-05-01T10:00:00.123000"})


def test_no_cut_of_any_line_crashes(lake):
    for feed, (text, _) in LINES.items():
        line = text.splitlines()[-1]
        cuts = [line[:at] for at in range(1, len(line))] + [line[at:] for at in range(1, len(line))]
        lake.put(f"{feed}/x.log", "\n".join([text] * 2 * len(cuts) + cuts))
        report = lake.run(status=3, **{"from": f"in/{feed}/"}, table=feed, read={"format": feed})
        assert report["rows_out"] + report["rows_rejected"] == report["rows_in"] == 3 * len(cuts)


def test_fields_that_aws_appends_are_kept(lake):
    lake.convert("x.log", f'{ALB}\n{ALB} TID_1 "-" "/b" "ok" new "and newer"\n')
    old, new = lake.rows()
    assert (old.get("extra_fields"), new["extra_fields"], new["transformed_uri"]) == (None, 'new "and newer"', "/b")


def test_web_logs_over_many_chunks(lake):
    lines = [APACHE.replace(" 9 ", f" {n} ") for n in range(9000)]
    lines[7000] = APACHE.replace("04/Mar", "31/Feb")
    lines[8000] = '::1 - - [04/Mar/2021:05:06:07 +0000] "\\x16\\x03" 400 -'
    lake.convert("access.log.gz", gzip.compress("\n".join(lines).encode()), "--threads", 3, status=3)
    rows = lake.rows()
    assert [row.get("bytes") for row in rows] == [None if n == 8000 else n for n in range(9000) if n != 7000]
    has(rows[7999], {"rawrequest": "\\x16\\x03", "verb": None, "agent": None})
    has(lake.rejects()[0], {"line": 7001, "column": "timestamp"})


def test_lines_with_and_without_a_virtual_host_share_a_table(lake):
    six = APACHE.replace("192.0.2.1", "::1")
    lake.put("a.log", six)
    lake.run()
    assert "vhost" not in lake.columns()
    lake.put("b.log", f"{six}\nshop.example:443 {APACHE}\nb.example:80 {six}\n")
    lake.run()
    assert [(row.get("vhost"), row.get("port"), row["clientip"], row["bytes"]) for row in lake.rows()] == [
        *[(None, None, "::1", 9)] * 2,
        ("shop.example", 443, "192.0.2.1", 9),
        ("b.example", 80, "::1", 9),
    ]


@pytest.mark.parametrize("wrap", [str, envelope])
def test_a_virtual_hosts_lines_are_recognised(lake, wrap):
    lake.convert("x", wrap(f"shop.example:443 {APACHE}"))
    has(lake.rows()[0], LINES["apache"][1] | {"vhost": "shop.example", "port": 443})


@pytest.mark.parametrize(("gap", "note"), [(" ", '"a b"'), ("\t", "a b")])
def test_other_servers_extended_logs(lake, gap, note):
    lines = [gap.join(["2024-05-01", time, note, "200"]) for time in ("10:00:31.25", "10:01")]
    lake.convert("x.log", "".join(f"#Start-Date: today\n#Fields: date time note sc-status\n{line}\n" for line in lines))
    assert [time[11:] for time in lake.values("timestamp")] == ["10:00:31.250000", "10:01:00.000000"]
    assert (lake.values("note"), lake.values("sc_status")) == (["a b"] * 2, [200] * 2)
    lake.convert("y.log", lines[0], status=1)
    assert "no `#Fields:` line" in lake.said


def test_cloudfronts_header_need_not_name_an_edge(lake):
    lake.convert("a.log", CLOUDFRONT)
    lake.convert("b.log", "#Fields: date sc-bytes\n2024-05-01\t5")
    assert lake.values("sc_bytes") == [392, 5]


def test_a_job_can_declare_a_feeds_fields(lake):
    lake.put("x.log", APACHE)
    lake.run(columns={"timestamp": "string", "response": "smallint"}, partition_by=["verb"])
    has(lake.rows()[0], {"timestamp": "04/Mar/2021:05:06:07 -0730", "verb": "GET"})
    assert lake.columns()["response"] == "smallint"


def test_flow_logs_follow_their_header_and_their_keys(lake):
    folder = "AWSLogs/012345678901/vpcflowlogs/eu-west-1/2024/05/01"
    lake.put(f"{folder}/a.log", "srcaddr tcp-flags start brand-new\n10.0.0.5 19 1714557600 2.5\n")
    lake.put(f"{folder}/b.log", f"{NO_FLOW}\n")
    lake.run()
    custom, empty = lake.rows()
    keys = {"aws_account_id": "012345678901", "aws_region": "eu-west-1", "year": "2024", "month": "05", "day": "01"}
    has(custom, keys | {"tcp_flags": 19, "brand_new": 2.5})
    has(empty, {"log_status": "NODATA", "bytes": None, "start": "2024-05-01T10:00:00.000000"})
    assert [key["Name"] for key in lake.describe()["Table"]["PartitionKeys"]] == list(keys)


def test_a_second_header_with_other_fields_fails_the_object(lake):
    lake.convert("x.log", "srcaddr dstaddr\n1.1.1.1 2.2.2.2\ndstaddr srcaddr\n2.2.2.2 1.1.1.1\n", status=1)
    assert "a second header" in lake.said


@pytest.mark.parametrize(
    ("key", "text", "folder"),
    [
        (
            "E2EXAMPLE1234.2024-05-01-10.a1b2c3d4.gz",
            CLOUDFRONT,
            "distribution_id=E2EXAMPLE1234/year=2024/month=05/day=01",
        ),
        ("logs2024-05-01-10-00-00-0123456789ABCDEF", S3, "t/year=2024/month=05/day=01"),
        (
            "012345678901/eu-west-1/b/2024/05/01/2024-05-01-00-00-00-0123456789ABCDEF",
            S3,
            "=eu-west-1/year=2024/month=05/day=01",
        ),
        (
            "AWSLogs/012345678901/elasticloadbalancing/us-east-2/2024/05/01/x.log",
            ALB,
            "=us-east-2/year=2024/month=05/day=01",
        ),
    ],
)
def test_keys_suggest_partitions(lake, key, text, folder):
    lake.put("AWSLogs/012345678901/ELBAccessLogTestFile", "Enable AccessLog for ELB: app/shop")
    lake.put(key, text)
    has(lake.run(), {"objects": 1, "skipped": 1})
    assert str(lake.files()[0].parent).endswith(folder)


def test_syslog_never_gets_an_invented_year(lake):
    lines = [
        "<34>Oct  1 22:14:15 box su[7]: failed",
        "Oct 11 22:14:15 box last message repeated",
        "2024-05-01T10:00:00Z box cron:",
    ]
    assert "no year" in lake.convert("messages", "\n".join(lines))["notices"][1]
    first, second, third = lake.rows()
    has(first, {"timestamp": None, "timestamp_text": "Oct  1 22:14:15", "severity": 2, "program": "su", "pid": "7"})
    has(second, {"facility": None, "program": None, "message": "last message repeated"})
    has(third, {"timestamp": "2024-05-01T10:00:00.000000", "timestamp_text": None, "program": "cron"})


@pytest.mark.parametrize(
    "text",
    [
        f"id,line\n1,{APACHE.replace('(X11)', '')}\n",
        "2024-05-01T10:00:00Z INFO main: started\n2024-05-01T10:00:01Z INFO main: done\n",
        "start end\n1 2\n",
        "#Fields: date note\nfirst line\nsecond line\n",
        '{"Item": {"name": {"first": "Al"}}}',
        '{"Records": [{"eventVersion": "2.1", "eventTime": "2024-05-01T10:00:00Z", "eventSource": "aws:s3"}]}',
    ],
)
def test_look_alikes_are_not_feeds(lake, text):
    lake.convert("x", text)
    assert "recognised" not in lake.said


def test_cloudtrail_takes_any_shape_of_request(lake):
    deep = json.loads('{"a":' * 60 + "1" + "}" * 60)
    requests = [{"Name": "a", "name": [1]}, {"Name": {"b": None}}, None, "text", deep]
    events = [trail_event(n, requestParameters=request, apiVersion="2012-08-10") for n, request in enumerate(requests)]
    lake.put(TRAIL_KEY.format("-Digest", "d"), gzip.compress(b'{"awsAccountId":"1","digestS3Bucket":"b"}'))
    lake.put(TRAIL_KEY.format("", "0"), trail())
    lake.put(TRAIL_KEY.format("", "a"), trail(*events[:1]))
    has(lake.run(), {"objects": 2, "skipped": 1, "rows_out": 1})
    lake.put(TRAIL_KEY.format("", "b"), trail(*events[1:]))
    lake.run()
    assert [text and json.loads(text) for text in lake.values("requestparameters")] == requests
    has(lake.columns(), {"eventtime": "timestamp", "apiversion": "string", "eventversion": "string"})
    assert set(lake.values("aws_region")) == {"eu-west-1"}


CALL = {"eventVersion": "1.11", "eventTime": "2024-05-01T10:00:00Z", "awsRegion": "eu-west-1", "eventID": "e"}
SESSION = {"sessionIssuer": {"userName": "ops"}, "ec2RoleDelivery": "2.0", "attributes": {"mfaAuthenticated": "false"}}
COUNTS = {"dimension": "eventName", "statistics": [{"name": "PutObject", "value": 7}], "aggregationType": "Count"}
TRAIL_EVENTS = {
    "first version": {"eventVersion": "1.0", "eventTime": CALL["eventTime"], "awsRegion": "r", "userAgent": "cli"},
    "management": CALL
    | {"userIdentity": {"accountId": "012", "sessionContext": SESSION, "invokedByDelegate": {"accountId": "034"}}}
    | {"tlsDetails": {"tlsVersion": "TLSv1.3", "clientProvidedHostHeader": "kms.example"}, "managementEvent": True}
    | {"sessionCredentialFromConsole": "true", "readOnly": False, "eventContext": {"tagContext": {"A/b": "1"}}},
    "data": CALL | {"resources": [{"ARNPrefix": "arn:a"}, {"ARN": "arn:b"}], "edgeDeviceDetails": {"type": "outposts"}},
    "network": CALL | {"eventCategory": "NetworkActivity", "vpcEndpointId": "vpce-1", "vpcEndpointAccountId": "056"},
    "insight": CALL | {"sharedEventID": "s", "insightDetails": {"insightContext": {"statistics": {"average": 0.25}}}},
    "addendum": CALL | {"addendum": {"reason": "UPDATED_DATA", "updatedFields": "userIdentity"}},
    "aggregated": {"eventVersion": "1.0", "eventId": "e", "eventCategory": "Aggregated", "accountId": "012"}
    | {"timeWindow": {"windowStart": CALL["eventTime"], "windowSize": "PT5M"}, "summary": {"details": [COUNTS]}},
}


def leaves(value, path=""):
    """Each value by its path in lower case, with JSON text opened and times in one spelling."""
    if isinstance(value, str):
        value = json.loads(value) if value.startswith("{") else value.replace(".000000", "Z")
    if not isinstance(value, dict | list):
        return {path.lower(): value}
    inside = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, member in inside for at, leaf in leaves(member, f"{path}.{key}").items()}


@pytest.mark.parametrize("order", [1, -1])
def test_every_kind_of_trail_event_keeps_every_field(lake, order):
    events = list(TRAIL_EVENTS.values())[::order]
    for number, event in enumerate(events):
        lake.convert(f"{number}.json.gz", trail(event))
    assert [leaves(row) for row in lake.rows()] == [leaves(event) for event in events]


def test_the_json_format_turns_recognition_off(lake):
    lake.put(TRAIL_KEY.format("", "a"), trail(trail_event(1)))
    lake.run(read={"format": "json"})
    assert list(lake.rows()[0]) == ["records"]


@pytest.mark.parametrize("steps", [{}, {"steps": [{"distinct": {}}], "scope": "object"}])
def test_a_table_from_before_feeds_keeps_its_shape(lake, steps):
    lake.put(TRAIL_KEY.format("", "a"), trail(trail_event(1)))
    lake.run(read={"format": "json"}, **steps)
    path = lake.path / "_inlay/tables/t.json"
    record = json.loads(path.read_text())
    del record["recognises_feeds"], record["read_as"]
    path.write_text(json.dumps(record))
    lake.put(TRAIL_KEY.format("", "b"), trail(trail_event(2)))
    lake.run(**steps)
    assert [list(row) for row in lake.rows()] == [["records"]] * 2
    lake.command("rebuild", "lake", "t")
    assert [list(row) for row in lake.rows()] == [["records"]] * 2


def test_a_table_never_mixes_two_shapes(lake):
    lake.convert("a.log", ALB)
    lake.convert("b.log", NLB, status=1)
    assert "it looks like `nlb`, but the table holds `alb`" in lake.said
    lake.command("drop", "lake", "t")
    lake.convert("a.json", '{"Item": {"a": 1}}')
    assert "was read as plain" in lake.convert("b.json", '{"Item": {"b": {"N": "2"}}}')["notices"][0]
    assert list(lake.columns()) == ["item"]


def test_the_envelope_gives_a_row_for_each_event(lake):
    control = envelope("CWL CONTROL MESSAGE", kind="CONTROL_MESSAGE")
    messages = ['{"level": "info", "took": 3, "log_group": "own"}\n', "START é\n", '{"broken": ', "{}"]
    report = lake.convert("x", gzip.compress(control + envelope(*messages) + control))
    assert (report["rows_in"], report["tallies"]) == (4, {"CloudWatch Logs control messages skipped": 2})
    rows = in_order(lake)
    has(rows[0], {"level": "info", "took": 3, "log_group": "g", "log_group_2": "own", "log_owner": "012345678901"})
    assert [row.get("message") for row in rows] == [None, *messages[1:3], None]


def test_envelopes_over_many_chunks_reject_single_events(lake):
    batches = [[json.dumps({"n": "x" if n == 5555 else n}) for n in range(at, at + 50)] for at in range(0, 9000, 50)]
    lake.put("x", b"".join(envelope(*batch) for batch in batches))
    lake.run(status=3, columns={"n": "int"})
    assert [row["n"] for row in lake.rows()] == [n for n in range(9000) if n != 5555]
    assert json.loads(lake.rejects()[0]["record"])["message"] == '{"n": "x"}'


def test_wide_messages_are_taken_a_few_envelopes_at_a_time(lake):
    wide = envelope(json.dumps({f"k{n}": 1 for n in range(900)}))
    lake.put("x", wide + (envelope(*["a"] * 500) + envelope("c", kind="CONTROL_MESSAGE") + gzip.compress(b"{}")) * 24)
    report = lake.run(status=3)
    assert (report["rows_out"], report["rows_rejected"], *report["tallies"].values()) == (12001, 24, 24)


def test_the_flow_logs_example_needs_no_jobs_file(lake):
    assert lake.command("convert", ROOT / "examples/flow-logs/delivered", "lake", "--table", "flows")["rows_out"] == 4


def test_custom_flow_fields_inside_the_envelope(lake):
    lake.put("x", envelope("vpc-1 10.0.0.5 80", "vpc-1"))
    lake.run(status=3, read={"format": "vpc_flow", "header": ["vpc-id", "srcaddr", "bytes"]})
    has(lake.rows()[0], {"vpc_id": "vpc-1", "srcaddr": "10.0.0.5", "bytes": 80})


def test_cloudtrail_inside_the_envelope(lake):
    lake.convert("x", envelope(*(json.dumps(trail_event(1, requestParameters=r)) for r in [{"a": 1}, {"a": {"b": 2}}])))
    assert [row["requestparameters"] for row in in_order(lake)] == ['{"a":1}', '{"a":{"b":2}}']


def test_a_dynamodb_export_loses_its_tags_and_no_digit(lake):
    wide = "12345678901234567890123456789012345678"
    deep, plain = {"S": "leaf"}, "leaf"
    for _ in range(32):
        deep, plain = {"M": {"a": deep}}, {"a": plain}
    first = {"id": {"N": "1"}, "wide": {"N": wide}, "price": {"N": "0.1"}, "code": {"S": "007"}, "gone": {"NULL": True}}
    first |= {"sizes": {"NS": ["1", "2"]}, "tags": {"SS": ["a"]}, "raw": {"B": "AAE="}, "deep": deep}
    first |= {"lines": {"L": [{"M": {"S": {"BOOL": True}}}]}, "any": {"N": "5"}}
    items = [{"Item": first}, {"Item": {"id": {"N": "2"}, "any": {"L": [{"S": "x"}]}}}, {"Item": {"id": {"X": "3"}}}]
    export = "AWSDynamoDB/01714557600000-a1b2c3d4"
    lake.put(f"{export}/data/a.json.gz", gzip.compress(json_lines(*items).encode()))
    lake.put(f"{export}/manifest-summary.json", '{"version": "2020-06-30", "exportArn": "arn"}')
    lake.put(f"{export}/manifest-files.json", '{"itemCount": 3, "dataFileS3Key": "a"}')
    lake.put(f"{export}/manifest-files.md5", "0cc175b9")
    has(lake.run(status=3), {"objects": 1, "skipped": 3})
    row = lake.rows()[0]
    has(row, {"wide": wide, "price": 0.1, "code": "007", "sizes": [1, 2], "tags": ["a"], "raw": "AAE=", "deep": plain})
    has(row, {"lines": [{"s": True}], "export_id": "01714557600000-a1b2c3d4"})
    assert lake.values("any") == ["5", '["x"]']
    has(lake.rejects()[0], {"line": 3, "record": json.dumps(items[2])})


def test_an_export_in_ion_is_refused_by_name(lake):
    lake.convert("x.ion", '$ion_1_0 {Item:{id:1.,name:"a"}}\n', status=1)
    assert "as DynamoDB JSON" in lake.said


def test_dynamodb_changes_say_what_happened_and_when(lake):
    def change(number, **images):
        keys = {"id": {"N": str(number)}}
        return {"Keys": keys} | {name: keys | {"v": {"S": value}} for name, value in images.items()}

    written = {"Metadata": {"WriteTimestampMicros": {"N": "1714557600000001"}}}
    exported = [change(1, NewImage="a"), change(2, NewImage="b", OldImage="a"), change(3)]
    lake.put("a.json", json_lines(*(written | each for each in exported)))
    streamed = change(4, OldImage="z") | {"ApproximateCreationDateTime": 1714557600.5, "SequenceNumber": "1" * 25}
    lake.put("b.json", json.dumps({"Records": [{"eventName": "REMOVE", "dynamodb": streamed}]}, indent=2))
    by_kinesis = change(5, NewImage="c") | {"ApproximateCreationDateTime": 1714557600123}
    lake.put("c.json", json.dumps({"eventName": "INSERT", "tableName": "T", "dynamodb": by_kinesis}) * 2)
    lake.run()
    assert lake.values("ddb_event_name") == ["PUT", "MODIFY", "REMOVE", "REMOVE", "INSERT", "INSERT"]
    assert lake.values("v") == ["a", "b", None, None, "c", "c"]
    assert [time[17:] for time in lake.values("ddb_write_time")[2:5]] == ["00.000001", "00.500000", "00.123000"]
    (removed,) = [row for row in lake.rows() if row["id"] == 4]
    has(removed, {"ddb_keys": {"id": 4}, "ddb_old_image": {"id": 4, "v": "z"}, "ddb_sequence_number": "1" * 25})


@pytest.mark.parametrize("together", [True, False])
def test_steps_across_rows_remember_their_feed(lake, together):
    job = {"steps": [{"distinct": {}}], "scope": "object"}
    lake.put("a.log", ALB)
    if not together:
        lake.run(**job)
    lake.put("b.log", NLB)
    lake.run(status=1, **job)
    assert "it looks like `nlb`, but the table holds `alb`" in lake.said
    assert lake.values("type") == ["https"]


def test_cloudfronts_later_fields_are_typed(lake):
    header = "#Fields: timestamp timestamp(ms) date time x-edge-location origin-fbl"
    lake.convert("a.log", f"{header}\n1714557600\t1714557600123\t2024-05-01\t10:00:00\tLAX1\t1")
    has(lake.rows()[0], {"timestamp": "2024-05-01T10:00:00.000000", "timestamp_ms": "2024-05-01T10:00:00.123000"})
    assert lake.columns()["origin_fbl"] == "double"
