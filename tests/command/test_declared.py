"""A declared type rejects what it can't read, and never guesses wrongly."""

import io
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def as_parquet(values):
    pq.write_table(pa.table({"v": values}), written := io.BytesIO())
    return written.getvalue()


@pytest.mark.parametrize(
    ("kind", "settling", "ambiguous", "contradicting"),
    [("date", "25/04/2024", "03/04/2024", "04/25/2024"), ("double", "2,5", "2.125", "2.5")],
)
def test_an_object_that_contradicts_a_borrowed_reading_fails(lake, kind, settling, ambiguous, contradicting):
    def load(name, values, status):
        lake.put(name, "id;v\n" + "".join(f"{at};{value}\n" for at, value in enumerate(values)))
        return lake.run(status=status, columns={"v": kind})

    load("a.csv", [settling], 0)
    assert "`v`" in load("b.csv", [ambiguous], 0)["notices"][0]
    # Where the object proves the table's reading too, the stray value is only a reject.
    assert load("c.csv", [ambiguous, contradicting, settling], 3)["rows_out"] == 2
    assert "contradicts" in load("d.csv", [ambiguous] * 50_000 + [contradicting], 1)["failures"][0]["message"]
    assert len(lake.values("v")) == 4


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.parquet"])
@pytest.mark.parametrize(
    ("kind", "ambiguous", "settling", "expected"),
    [("double", "2.125", "2,5", (2.5, 2125)), ("date", "03/04/2024", "04/25/2024", ("2024-03-04", "2024-04-25"))],
)
def test_a_late_value_settles_the_earlier_ones(lake, name, kind, ambiguous, settling, expected):
    values = [ambiguous] * 200_000 + [settling]
    texts = {
        "a.csv": "id;v\n" + "".join(f"1;{value}\n" for value in values),
        "a.json": "".join(f'{{"v": "{value}"}}\n' for value in values),
    }
    lake.put(name, texts.get(name) or as_parquet(values))
    assert lake.run(columns={"v": kind})["rows_out"] == len(values)
    assert lake.query("select distinct v from t order by v") == [(value,) for value in expected]


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("%F %T.%f", "2024-03-09 10:11:12.123000", "2024-03-09T10:11:12.123000"),
        ("%F %T,%f", "2024-03-09 10:11:12,5", "2024-03-09T10:11:12.500000"),
        ("%F %T.%f", "2024-03-09 10:11:12.000123000", "2024-03-09T10:11:12.000123"),
        ("%F %T %Z", "2024-03-09 10:11:12 UTC", "2024-03-09T10:11:12.000000"),
        ("%F %T %z %Z", "2024-03-09 10:11:12 -0500 EST", "2024-03-09T15:11:12.000000"),
        ("%F %T %Z", "2024-03-09 10:11:12 EST", None),
        ("%d/%m/%Y", "09/03/24", None),
        ("%Y%m%d", "20240309", "2024-03-09T00:00:00.000000"),
    ],
)
def test_a_pattern_reads_a_time_rightly_or_rejects_it(lake, pattern, text, expected):
    lake.put("a.json", f'{{"id": 0}}\n{{"id": 1, "at": "{text}"}}')
    lake.run(status=0 if expected else 3, columns={"at": {"type": "timestamp", "format": pattern}})
    assert lake.values("at")[1:] == ([expected] if expected else [])


def test_a_float_is_rounded_once(lake):
    lake.put("a.csv", "id,v\n" + "1,16777217.000000001\n1,8.000000476837159\n" * 100)
    lake.run(columns={"v": "float"})
    assert set(lake.values("v")) == {16777218, struct.unpack("<f", struct.pack("<I", 0x41000001))[0]}


def test_parquet_strings_that_contradict_a_borrowed_reading_fail(lake):
    lake.put("a.parquet", as_parquet(["1,250"]))
    assert "commas between thousands" in lake.run(columns={"v": "double"})["notices"][0]
    lake.put("b.parquet", as_parquet(["2,125", "2,5"]))
    assert "contradicts" in lake.run(status=1, columns={"v": "double"})["failures"][0]["message"]
    assert lake.values("v") == [1250]
