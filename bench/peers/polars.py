"""Polars, as a streaming query and on a frame read whole."""

import polars as pl

from cases import GROUPS, MAPPING
from peers import ELEMENTS, Task

SAMPLE_ROWS = 1000
PAYLOAD = pl.Struct(
    {
        "event_type": pl.String,
        "user_id": pl.Int64,
        "url": pl.String,
        "amount": pl.Float64,
        "mobile": pl.Boolean,
        "geo": pl.Struct({"country": pl.String, "city": pl.String}),
    }
)


def prepare(task: Task) -> None:
    # The pool's size is read from the environment, before this module is imported.
    assert pl.thread_pool_size() == task.threads


def convert(task: Task) -> None:
    _write(task, _read(task, task.source))


def partition(task: Task) -> None:
    frame = _read(task, task.source)
    if task.way == "streaming":
        folders = pl.PartitionBy(task.folder, key=task.key, include_key=False)
        frame.sink_parquet(folders, compression="snappy", engine="streaming", mkdir=True)
    else:
        frame.collect(engine="in-memory").write_parquet(task.folder, compression="snappy", partition_by=task.key)


def map_filter(task: Task) -> None:
    mapped = _read(task, task.source).select(pl.col(old).alias(new) for old, _, new in MAPPING)
    _write(task, mapped.filter(pl.col("quantity") > 10))


def unbox(task: Task) -> None:
    _write(task, _read(task, task.source).with_columns(pl.col("payload").str.json_decode(PAYLOAD)))


def join(task: Task) -> None:
    _write(task, _read(task, task.source).join(_read(task, task.lookup), on="tailnum", suffix="_2"))


def relationalize(task: Task) -> None:
    # Three tables come from one reading of the source.
    events = _read(task, task.source).collect().lazy().with_row_index("id").cast({"id": pl.Int64})
    keys = (pl.when(pl.col(array).list.len() > 0).then("id").alias(array) for array in ELEMENTS)
    _write(task, _flatten(events.with_columns(keys).drop("id")))
    for array in ELEMENTS:
        size, value = pl.col(array).list.len(), f"{array}_val"
        lists = events.filter(size > 0).select("id", pl.int_ranges(size).alias("index"), pl.col(array).alias(value))
        _write(task, _flatten(lists.explode("index", value)), array)


def aggregate(task: Task) -> None:
    _write(task, _read(task, task.source).group_by(GROUPS).agg(n=pl.len(), most=pl.max("o_totalprice")))


def distinct(task: Task) -> None:
    _write(task, _read(task, task.source).unique("o_custkey", keep="first"))


def sort(task: Task) -> None:
    _write(task, _read(task, task.source).sort("o_totalprice"))


def _flatten(frame: pl.LazyFrame) -> pl.LazyFrame:
    while structs := [name for name, kind in frame.collect_schema().items() if kind == pl.Struct]:
        frame = frame.unnest(structs, separator="_")
    return frame


def _read(task: Task, path: str) -> pl.LazyFrame:
    if task.kind == "parquet":
        return pl.scan_parquet(path)
    if task.kind in ("avro", "xlsx"):
        return (pl.read_avro(path) if task.kind == "avro" else pl.read_excel(path)).lazy()
    sample = None if task.late else SAMPLE_ROWS
    if task.is_json:
        return pl.scan_ndjson(path, infer_schema_length=sample)
    return pl.scan_csv(path, infer_schema_length=sample, try_parse_dates=True, null_values=task.null or None)


def _write(task: Task, frame: pl.LazyFrame, array: str = "") -> None:
    if task.way == "streaming":
        frame.sink_parquet(task.output(array), compression="snappy", engine="streaming")
    else:
        frame.collect(engine="in-memory").write_parquet(task.output(array), compression="snappy")
