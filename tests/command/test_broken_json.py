"""No part of a broken record becomes a row."""

import pytest

BROKEN = [
    '{"id":2,"l":[{"id":77}{"id":88}]}',
    '{"id":2,"l":[{"id":77}{"id":88}{"id":99}]}',
    '{"id":2,"msg":"got {"id":77}{"id":88} ok"}',
    '{"id":2},"b":2}',
    '{"id":2}}',
]


@pytest.mark.parametrize("line", BROKEN)
def test_a_broken_line_is_one_reject(lake, line):
    lake.put("a.json", f'{{"id":1}}\n{line}\n{{"id":3}}\n')
    assert lake.run(status=3)["rows_rejected"] == 1
    assert lake.values("id") == [1, 3]


@pytest.mark.parametrize("broken", [*BROKEN, '{"id":2,"m":"{"id":77}{"id":88}{"id":99} ok"}', '{"id":2,"l":[{"id":77}'])
def test_records_that_share_a_line_go_on_after_a_broken_one(lake, broken):
    # Enough of them that some broken record lies near the end of a chunk.
    ids = range(100, 100_100)
    lake.put("a.json", "".join(f'{{"id":{id}}}' + (broken if id % 9000 == 0 else "") for id in ids))
    assert lake.run(status=3)["rows_rejected"] == 11
    assert lake.values("id") == list(ids)


def test_a_broken_array_on_one_line_fails_with_the_place(lake):
    start = "\n[" + "".join(f'{{"id":{id}}},' for id in range(50_000))
    lake.put("a.json", start + '{"id":x},{"id":1}]')
    assert f"starts on line 2, {len(start)} bytes into the text" in str(lake.run(status=1))


def test_an_escaped_key_is_the_same_key(lake):
    lake.put("a.json", '{"a":1,"\\u0061":2}\n{"\\u0061":3}\n{"a":4}\n')
    lake.run()
    assert lake.values("a") == [1, 3, 4]
