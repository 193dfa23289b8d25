"""Masking, and the ways that a masked value could leak."""

import hashlib
import hmac
import json

import pytest


def test_whole_values_are_redacted_cut_or_hashed(project):
    project.environment["INLAY_MASK_KEY"] = "key"
    steps = '- mask: {name: redact, card: partial, pin: partial, phone: {keep_first: 2, with: "#"}, fee: hash}'
    rows = project.load("name,card,pin,phone,fee\nAl,4111111111111111,1234,+4712,1.50\n,,,,\nBo,,,,\n", steps)
    digest = hmac.new(b"key", b"1.50", hashlib.sha256).hexdigest()
    assert rows[0] == {"name": "***", "card": "*" * 12 + "1111", "pin": "****", "phone": "+4###", "fee": digest}
    assert rows[-1] == {"name": "***", "card": None, "pin": None, "phone": None, "fee": None}


def test_hash_needs_a_key(project):
    assert project.load("a\nx\n", "- mask: {a: hash}", status=1) is None
    assert "INLAY_MASK_KEY" in project.report["failures"][0]["message"]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("mail a.b+c@mail.example.org.", "mail ***."),
        ("call (212) 555-0142 or +44 20 7946 0958", "call *** or ***"),
        ("card 4111 1111 1111 1111 12/30", "card *** 12/30"),
        ("order 4111111111111112", "order 4111111111111112"),
        ("ssn 078-05-1120", "ssn ***"),
        ("from 192.0.2.1 and ip:2001:db8::1", "from *** and ip:***"),
        ("at 12:30:45 on 2024-01-02, v1.2.3", "at 12:30:45 on 2024-01-02, v1.2.3"),
        ("badge E-1234", "badge ***"),
    ],
)
def test_details_are_found_in_text(project, text, masked):
    steps = "- mask: {note: {find: [email, phone, card, ssn, ip], patterns: ['E-[0-9]{4}']}}"
    assert project.load([{"note": text}], steps) == [{"note": masked}]


def test_nested_fields_are_masked_even_where_kinds_mix(project):
    records = [{"l": [{"mail": "a@b.io"}], "mixed": {"mail": "c@d.io"}}, {"mixed": "none"}]
    rows = project.load(records, '- mask: {"l[].mail": redact, mixed.mail: redact}')
    assert rows == [{"l": [{"mail": "***"}], "mixed": '{"mail":"***"}'}, {"l": None, "mixed": "none"}]


def test_a_masked_value_is_nowhere_in_the_lake_or_the_report(project):
    source = "id,ssn\n1,secret-1\nx,secret-2\n3,secret-3,extra\n4,secret-4\n5,secret-5\n6,secret-6\n"
    steps = """
        - cast: {id: int}
        - drop_rows: id = 4 and cast(ssn as int) > 0
        - route: {t: {steps: [mask: {ssn: redact}]}}
    """
    project.load(source, steps, "write: {compression: none}", status=3)
    assert [line for line, _ in project.rejected()] == [3, 4, 5]
    said = json.dumps(project.report) + project.command("check", "jobs.yaml", "in/a.csv").stdout
    stored = b"".join(path.read_bytes() for path in project.folder.glob("lake/**/*") if path.is_file())
    assert "secret" not in said
    assert b"secret" not in stored
