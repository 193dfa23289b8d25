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


def test_records_that_share_a_line_go_on_after_a_broken_one(lake):
    lake.put("a.json", '{"id":1}{"id":2}{"id":3,"l":[{"id":77}{"id":88}]}{"id":4}')
    lake.run(status=3)
    assert lake.values("id") == [1, 2, 4]
