"""No part of a broken record becomes a row."""

import json

import pytest

BROKEN = [
    '{"id":2,"l":[{"id":77}{"id":88}]}',
    '{"id":2,"l":[{"id":77}{"id":88}{"id":99}]}',
    '{"id":2,"msg":"got {"id":77}{"id":88} ok"}',
    '{"id":2},"b":2}',
    '{"id":2}}',
    '{"id":90},{"id":91}],"z":1}',
    '{"id":2,"m":"ends with "}" here","o":{"id":90},"z":5}',
]
SEVERAL_LINES = [
    "[1234] worker up",
    '{\n  "id": 2,\n  "u": {"a":1}},\n  "z": 5\n}',
    '{"id":2,"it":[\n{"id":98},\n{"id":99}',
    '{"id":2,"note":"call me\n42\n{}\nthanks"}',
    '{"id":2,"a":[\n{"id":90},\n{"id":91}\n],oops}',
    json.dumps({"id": 2, "a": [{"id": 90}, {"id": 91, "x": float("nan")}, {"id": 92}]}, indent=0),
]


@pytest.mark.parametrize("line", BROKEN + SEVERAL_LINES)
def test_a_broken_line_is_one_reject(lake, line):
    lake.put("a.json", f'{{"id":1}}\n{line}\n{{"id":3}}\n')
    assert lake.run(status=3)["rows_rejected"] == 1
    assert lake.values("id") == [1, 3]


@pytest.mark.parametrize("broken", [*BROKEN, '{"id":2,"m":"{"id":77}{"id":88}{"id":99} ok"}', '{"id":2,"l":[{"id":77}'])
@pytest.mark.parametrize("gap", ["", " "])
def test_records_that_share_a_line_go_on_after_a_broken_one(lake, broken, gap):
    # Enough of them that some broken record lies near the end of a chunk.
    ids = range(100, 100_100)
    lake.put("a.json", "".join(f'{{"id":{id}}}{gap}' + (broken + gap if id % 9000 == 0 else "") for id in ids))
    assert lake.run(status=3)["rows_rejected"] == 11
    assert lake.values("id") == list(ids)


def test_a_line_break_in_a_broken_record_does_not_hide_the_records_beside_it(lake):
    lake.put("a.json", '{"id":1}{"id":2,"note":"a\nb","o":{"id":90}}{"id":3}{"id":4}')
    assert lake.run(status=3)["rows_rejected"] == 1
    assert lake.values("id") == [1, 3, 4]


def test_lines_between_a_cut_record_and_a_later_tail_are_records(lake):
    lake.put("a.json", '{"id":1}\n{"id":2,"a":[\n{"id":3}\n{"id":4}\n],"z":1}\n{"id":5}\n')
    assert lake.run(status=3)["rows_rejected"] == 2
    assert lake.values("id") == [1, 3, 4, 5]


@pytest.mark.parametrize("rest", ['"Bob","age":3},\n{"id":3}', '{"id":99}],"z":2},\n{"id":3}', '{"id":3},\n{"id":NaN}'])
def test_a_broken_line_of_an_array_is_no_row(lake, rest):
    lake.put("a.json", f'[\n{{"id":1}},\n{rest}\n]')
    assert lake.run(status=3)["rows_out"] == 2
    assert lake.values("id") == [1, 3]


def test_many_records_that_cannot_be_told_apart_are_not_one_reject(lake):
    lake.put("a.json", ",".join('{"id":5,}' if id == 5 else f'{{"id":{id}}}' for id in range(50_000)))
    assert "no later record can be told apart" in str(lake.run(status=1))


def test_a_broken_array_on_one_line_fails_with_the_place(lake):
    start = "\n[" + "".join(f'{{"id":{id}}},' for id in range(50_000))
    lake.put("a.json", start + '{"id":x},{"id":1}]')
    assert f"starts on line 2, {len(start)} bytes into the text" in str(lake.run(status=1))


def test_an_escaped_key_is_the_same_key(lake):
    lake.put("a.json", '{"a":1,"\\u0061":2}\n{"\\u0061":3}\n{"a":4}\n')
    lake.run()
    assert lake.values("a") == [1, 3, 4]
