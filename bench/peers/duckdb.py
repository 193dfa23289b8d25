"""DuckDB, whose output is also the reference for every other tool's."""

import duckdb

from cases import GROUPS
from peers import ELEMENTS, FLATTENED, MAPPED, PLANE, Task, literal

PAYLOAD = """{"event_type": "VARCHAR", "user_id": "BIGINT", "url": "VARCHAR", "amount": "DOUBLE", "mobile": "BOOLEAN",
    "geo": {"country": "VARCHAR", "city": "VARCHAR"}}"""

# Apache's combined format. The inputs have no escaped quotes and no odd requests, so it needn't allow for them.
WEB_LOG = r'^(\S+) (\S+) (\S+) \[([^\]]+)\] "(\S+) (\S+) HTTP/([^"]+)" (\d+) (\S+) "([^"]*)" "([^"]*)"$'
WEB_LOG_FIELDS = "clientip ident auth timestamp verb request httpversion response bytes referrer agent"

db = duckdb.connect()


def prepare(task: Task) -> None:
    db.execute(f"SET threads = {task.threads}; SET preserve_insertion_order = false; SET enable_progress_bar = false")
    db.execute("SET TimeZone = 'UTC'")


def convert(task: Task) -> None:
    _write(f"FROM {_read(task, task.source)}", task.output())


def partition(task: Task) -> None:
    _write(f"FROM {_read(task, task.source)}", task.folder, f", PARTITION_BY ({task.key})")


def web_log(task: Task) -> None:
    dialect = "header = false, auto_detect = false, delim = '\t', quote = '', escape = ''"
    lines = f"read_csv({literal(task.source)}, columns = {{line: 'VARCHAR'}}, {dialect})"
    fields = f"SELECT unnest(regexp_extract(line, {literal(WEB_LOG)}, {WEB_LOG_FIELDS.split()})) FROM {lines}"
    texts = ", ".join(f"nullif({name}, '-') AS {name}" for name in ("ident", "auth", "referrer", "agent"))
    typed = """strptime("timestamp", '%d/%b/%Y:%H:%M:%S %z') AS "timestamp", response::BIGINT AS response,
        nullif(bytes, '-')::BIGINT AS bytes"""
    unused = "NULL::VARCHAR AS rawrequest, NULL::VARCHAR AS extra_fields"
    _write(f"SELECT * REPLACE ({texts}, {typed}), {unused} FROM ({fields})", task.output())


def map_filter(task: Task) -> None:
    _write(f"SELECT {MAPPED} FROM {_read(task, task.source)} WHERE l_quantity > 10", task.output())


def unbox(task: Task) -> None:
    payload = f"from_json(payload, '{PAYLOAD}') AS payload"
    _write(f"SELECT * REPLACE ({payload}) FROM {_read(task, task.source)}", task.output())


def join(task: Task) -> None:
    tables = f"{_read(task, task.source)} AS f JOIN {_read(task, task.lookup)} AS p USING (tailnum)"
    _write(f"SELECT f.*, {PLANE} FROM {tables}", task.output())


def relationalize(task: Task) -> None:
    db.execute(f"CREATE TEMP TABLE events AS FROM {_read(task, task.source)}")
    keys = ", ".join(f"CASE WHEN len({array}) > 0 THEN rowid END AS {array}" for array in ELEMENTS)
    _write(f"SELECT {FLATTENED}, {keys} FROM events", task.output())
    for array, columns in ELEMENTS.items():
        rows = f"SELECT rowid AS id, unnest(range(len({array}))) AS index, unnest({array}) AS val FROM events"
        _write(f"SELECT id, index, {columns} FROM ({rows})", task.output(array))
    db.execute("DROP TABLE events")


def aggregate(task: Task) -> None:
    results = f"{', '.join(GROUPS)}, count(*) AS n, max(o_totalprice) AS most"
    _write(f"SELECT {results} FROM {_read(task, task.source)} GROUP BY ALL", task.output())


def distinct(task: Task) -> None:
    _write(f"SELECT DISTINCT ON (o_custkey) * FROM {_read(task, task.source)} ORDER BY o_orderkey", task.output())


def sort(task: Task) -> None:
    _write(f"FROM {_read(task, task.source)} ORDER BY o_totalprice", task.output())


def _read(task: Task, path: str) -> str:
    whole = ", sample_size = -1" if task.late else ""
    if task.kind == "parquet":
        return f"read_parquet({literal(path)})"
    if task.is_json:
        structs = ", map_inference_threshold = -1, field_appearance_threshold = 0" if task.late else ""
        return f"read_ndjson({literal(path)}{whole}{structs})"
    return f"read_csv({literal(path)}, nullstr = {literal(task.null)}{whole})"


def _write(query: str, path: str, options: str = "") -> None:
    db.execute(f"COPY ({query}) TO {literal(path)} (FORMAT parquet, COMPRESSION snappy{options})")
