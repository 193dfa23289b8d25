"""Each folder of tests/cases: inputs that arrive in turn, and the model-labelled result."""

import json
from pathlib import Path

import pytest

from .lake import as_json

CASES = sorted(Path(__file__).parents[1].glob("cases/*/"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(lake, case):
    expected = json.loads((case / "expected.json").read_text())
    status = 1 if "error" in expected else 3 if "rejected" in expected else 0
    reports = [lake.convert(file.name, file.read_bytes(), status=status) for file in sorted(case.glob("input*"))]
    if "error" in expected:
        assert expected["error"] in reports[-1]["failures"][0]["message"]
        assert lake.files() == []
        return
    assert sum(report["rows_rejected"] for report in reports) == expected.get("rejected", 0) == len(lake.rejects())
    assert all(report["rows_in"] == report["rows_out"] + report["rows_rejected"] for report in reports)
    assert list(lake.columns().items()) == list(expected["columns"].items())
    rows = lake.rows()
    if "rows" in expected:
        assert len(rows) == len(expected["rows"])
        assert all(as_json(row) in rows for row in expected["rows"])
    else:
        assert (len(rows), rows[-1]) == (expected["row_count"], expected["last_row"])
