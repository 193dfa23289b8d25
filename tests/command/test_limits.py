"""Each limit gives a refusal that names its setting, and quotes nothing of the record."""

import gzip
import json

import pytest

SECRET = "hunter2"

PAST_THE_LIMIT = {
    "limits.record_size": lambda: f'{{"a":"{SECRET}{"x" * (33 << 20)}"}}',
    "limits.nesting": lambda: f'{{"a":"{SECRET}","b":' + "[" * 100_000,
    "limits.columns": lambda: json.dumps({f"c{n}": SECRET for n in range(10_001)}),
    "limits.partitions": lambda: "".join(f'{{"k":{n},"a":"{SECRET}"}}\n' for n in range(10_001)),
    "limits.expansion": lambda: gzip.compress(f'{{"k":1,"a":"{SECRET}{"x" * 100_000}"}}\n'.encode() * 10) * 2000,
}


@pytest.mark.parametrize("setting", PAST_THE_LIMIT)
def test_a_refusal_names_its_setting(lake, setting):
    lake.convert("a.json", PAST_THE_LIMIT[setting](), "--partition-by", "k", status=1)
    assert setting in lake.said
    assert SECRET not in lake.said
    assert lake.files() == []


def test_a_limit_can_be_raised(lake):
    lake.put("a.json", '{"a":' * 40 + "1" + "}" * 40)
    lake.run(status=1)
    assert lake.run(limits={"nesting": 40})["rows_out"] == 1


def test_an_open_quote_in_a_large_file_costs_one_record(lake):
    lake.put("a.csv", 'id,name\n1,oak\n2,"elm\n' + "3,ash\n" * 300_000)
    assert lake.run(status=3, limits={"record_size": "1MB"})["rows_out"] == 300_001


def test_a_quoted_field_past_the_limit_is_not_cut_into_rows(lake):
    lake.put("a.csv", 'id,name\n1,oak\n2,"' + "a line of prose\n" * 200_000 + '"\n')
    lake.run(status=1, limits={"record_size": "1MB"})
    assert "limits.record_size" in lake.said
