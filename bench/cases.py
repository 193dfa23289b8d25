"""The work that is timed."""

from dataclasses import dataclass

TABLE = "t"
ENGINES = ("duckdb", "polars", "pyarrow", "chdb", "datafusion")

# Source column, its type and its new name.
MAPPING = [
    ("l_orderkey", "long", "order_id"),
    ("l_partkey", "long", "part_id"),
    ("l_quantity", "long", "quantity"),
    ("l_extendedprice", "double", "price"),
    ("l_shipdate", "date", "shipped_on"),
    ("l_shipmode", "string", "ship_mode"),
]
GROUPS = ["o_orderdate", "o_orderstatus"]
ACROSS_ROWS = ("aggregate", "distinct", "sort")


@dataclass(frozen=True)
class Case:
    name: str
    suite: str
    source: str
    is_headline: bool = False  # whether it counts towards the geometric mean
    work: str = "convert"  # the function of each peer that does it
    null: str = ""  # how the source spells null
    multiline: bool = False  # whether quoted fields hold newlines, which some peers must be told
    lookup: str | None = None  # reference data to join
    arrays: tuple[str, ...] = ()  # columns that become tables
    readers: tuple[str, ...] = ENGINES  # the peers that read the source without a download
    key: str = ""  # the column to partition by
    late: bool = False  # whether only the whole source shows its types, which the peers must be told
    plain: str | None = None  # the same rows as CSV, for the reference

    def steps(self, lookup: str) -> list[dict[str, object]]:
        steps: dict[str, list[dict[str, object]]] = {
            "convert": [],
            "partition": [],
            "web_log": [],
            "map_filter": [
                {"apply_mapping": [[old, kind, new, kind] for old, kind, new in MAPPING]},
                {"filter": "quantity > 10"},
            ],
            "unbox": [{"unbox": "payload"}],
            "join": [{"join": {"with": lookup, "on": "tailnum"}}],
            "relationalize": [{"relationalize": {}}],
            "aggregate": [{"aggregate": {"by": GROUPS, "compute": {"n": "count(*)", "most": "max(o_totalprice)"}}}],
            "distinct": [{"distinct": {"on": "o_custkey"}}],
            "sort": [{"sort": "o_totalprice"}],
        }
        return steps[self.work]


def _saved_as(name: str, source: str, *readers: str) -> Case:
    return Case(name, "formats", source, readers=readers, plain=f"{source.partition('.')[0]}.csv")


CASES = [
    Case("lineitem", "convert", "lineitem.csv", is_headline=True),
    Case("flights", "convert", "flights.csv", is_headline=True, null="NA"),
    Case("floats", "convert", "floats.csv", is_headline=True),
    Case("text", "convert", "text.csv", is_headline=True, multiline=True),
    Case("gzip", "convert", "lineitem.csv.gz", is_headline=True),
    Case("flat", "convert", "flat.jsonl", is_headline=True),
    Case("nested", "convert", "nested.jsonl", is_headline=True),
    Case("orders", "convert", "orders.csv", is_headline=True),
    Case("customers", "convert", "customers.jsonl", is_headline=True),
    Case("weather", "convert", "weather.csv", null="NA"),
    Case("parts", "convert", "parts.jsonl"),
    Case("web_log", "convert", "access.log", work="web_log"),
    Case("partitions_10", "shapes", "keyed.csv", work="partition", key="shop"),
    Case("partitions_1000", "shapes", "keyed.csv", work="partition", key="product"),
    Case("wide", "shapes", "wide.csv"),
    Case("sparse", "shapes", "sparse.jsonl", late=True),
    Case("late_type", "shapes", "late.csv", late=True),
    *(Case(name, "shapes", f"{name}.csv") for name in ["exponents", "mostly_empty", "day_first", "in_turn"]),
    Case("escapes", "shapes", "escapes.jsonl"),
    Case("map_filter", "steps", "lineitem.csv", work="map_filter"),
    Case("unbox", "steps", "boxed.jsonl", work="unbox"),
    Case("join", "steps", "flights.csv", work="join", null="NA", lookup="planes.csv"),
    Case("relationalize", "steps", "nested.jsonl", work="relationalize", arrays=("items", "tags")),
    *(Case(work, "steps", "orders.csv", work=work, readers=("duckdb", "polars")) for work in ACROSS_ROWS),
    _saved_as("parquet", "lineitem.parquet", *ENGINES),
    _saved_as("orc", "lineitem.orc", "pyarrow", "chdb"),
    _saved_as("avro", "lineitem.avro", "polars", "chdb", "datafusion"),
    _saved_as("xml", "lineitem_small.xml", "pandas"),
    _saved_as("xlsx", "lineitem_small.xlsx", "polars"),
    _saved_as("zstd", "lineitem.csv.zst", *ENGINES),
    _saved_as("bzip2", "lineitem.csv.bz2", "pyarrow", "datafusion"),
    _saved_as("lz4", "lineitem.csv.lz4", "pyarrow", "chdb"),
    _saved_as("hadoop_lz4", "lineitem.hadoop.csv.lz4"),
    _saved_as("snappy", "lineitem.csv.sz"),
    _saved_as("hadoop_snappy", "lineitem.csv.snappy", "chdb"),
    _saved_as("zip", "lineitem.csv.zip", "chdb", "pandas"),
]
