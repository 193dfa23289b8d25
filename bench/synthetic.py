"""Invented inputs. Every value follows from its row number or a fixed seed, so the files repeat exactly."""

import json
from itertools import product
from pathlib import Path
from random import Random

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# In each macro `i` is the row and `k` names an independent stream of random numbers.
MACROS = """
CREATE MACRO uniform(i, k) AS ((hash(i * 1009 + k) >> 11)::DOUBLE + 0.5) / 9007199254740992;
CREATE MACRO normal(i, k) AS sqrt(-2 * ln(uniform(i, k))) * cos(2 * pi() * uniform(i, k + 500));
CREATE MACRO zipf(i, k, n) AS floor(pow(n + 1, uniform(i, k)))::BIGINT;
CREATE MACRO pick(i, k, words) AS string_split(words, ' ')[zipf(i, k, len(string_split(words, ' ')))];
CREATE MACRO sometimes(i, k, share, x) AS CASE WHEN uniform(i, k) < share THEN x END;
CREATE MACRO token(i, k) AS md5((i * 1009 + k)::VARCHAR);
CREATE MACRO money(i, k) AS round(exp(3 + normal(i, k)), 2);
CREATE MACRO moment(i) AS make_timestamp(1709251200000000 + ((i + 3 * uniform(i, 0)) * 850)::BIGINT * 1000);
CREATE MACRO iso(i) AS strftime(moment(i), '%Y-%m-%dT%H:%M:%S.%gZ');
CREATE MACRO action(i) AS pick(i, 1, 'page_view click scroll search add_to_cart login checkout purchase refund');
CREATE MACRO country(i) AS pick(i, 2, 'US IN DE GB BR FR JP CA MX ES IT AU NL SE PL KR ZA NG');
CREATE MACRO city(i) AS pick(i, 3, 'London Chicago Mumbai Berlin Paris Toronto München 東京 Kraków Lagos Malmö Austin');
CREATE MACRO os(i) AS pick(i, 4, 'Android iOS Windows macOS Linux ChromeOS');
CREATE MACRO ip(i) AS concat_ws('.', 10, zipf(i, 5, 255), hash(i * 1009 + 6) % 256, hash(i * 1009 + 7) % 256);
CREATE MACRO page(i) AS
    'https://shop.example.com/' || pick(i, 8, 'products search deals reviews help') || '/' || zipf(i, 9, 50000);
-- Producers leave an absent member out; a merge patch drops the nulls.
CREATE MACRO sparse(x) AS json_merge_patch('{}', to_json(x));
"""

# The columns of CSV files that stray from the usual spellings and shapes.
TABLES = {
    "exponents": [f"printf('%.6e', normal(i, {n}) * 1e{n - 8})" for n in range(16)],
    "mostly_empty": [
        f"sometimes(i, {n}, 0.15, {value.format(n + 100)})"
        for n, value in enumerate(["zipf(i, {}, 1000)", "money(i, {})", "pick(i, {}, 'yes no maybe')"] * 30)
    ],
    "day_first": [
        *(
            f"strftime(moment(i) + to_days(zipf(i, {n}, 900)), '%d.%m.%Y{time}')"
            for n, time in enumerate(["", " %X"] * 3)
        ),
        "money(i, 10)",
        "city(i)",
    ],
    "in_turn": ["md5((i % 20000)::VARCHAR)", "iso(i)", "page(i % 9000)", "money(i, 10)", "os(i)"],
}

ACCESS_LINE = """concat_ws(' ',
    ip(i // 4), '-', coalesce(sometimes(i, 11, 0.05, 'user' || zipf(i, 12, 5000)), '-'),
    strftime(moment(i), '[%d/%b/%Y:%H:%M:%S +0000]'), '"' || pick(i, 13, 'GET GET GET POST HEAD PUT'), page(i)[25:],
    'HTTP/' || pick(i, 14, '1.1 2.0 1.0') || '"', pick(i, 16, '200 200 200 304 404 500'),
    coalesce(sometimes(i, 17, 0.9, exp(8 + normal(i, 18))::BIGINT::VARCHAR), '-'),
    '"' || coalesce(sometimes(i, 19, 0.6, page(i + 1)), '-') || '"',
    '"Mozilla/5.0 (' || os(i // 4) || ') AppleWebKit/537.36 (KHTML, like Gecko) Chrome/' || 131 - zipf(i // 4, 20, 40)
        || '.0.0.0 Safari/537.36"'
)"""

FLAT_EVENT = """sparse({
    event_id: token(i, 10)::UUID, occurred_at: iso(i), event_type: action(i),
    user_id: sometimes(i, 11, 0.9, 100000 + zipf(i, 12, 2000000)), session_id: left(token(i // 12, 13), 16),
    url: page(i), referrer: sometimes(i, 14, 0.4, 'https://' || pick(i, 15, 'search news mail blog') || '.example/'),
    ip: ip(i), country: country(i), city: city(i), os: os(i), status: pick(i, 16, '200 200 200 304 404 500')::INT,
    duration_ms: exp(5 + normal(i, 17))::BIGINT, amount: sometimes(i, 18, 0.15, money(i, 19)),
    is_mobile: uniform(i, 20) < 0.6
})"""

NESTED_EVENT = """sparse({
    event_id: token(i, 10)::UUID, occurred_at: iso(i), event_type: action(i),
    customer: {
        id: 100000 + zipf(i, 12, 2000000), tier: pick(i, 13, 'free plus business'),
        email: sometimes(i, 14, 0.7, 'user' || zipf(i, 12, 2000000) || '@example.com'),
        address: {country: country(i), city: sometimes(i, 15, 0.9, city(i))}
    },
    device: {os: os(i), ip: ip(i), mobile: uniform(i, 16) < 0.6},
    items: [sparse({
        sku: 'SKU-' || (10000 + zipf(j, 17, 40000)), quantity: zipf(j, 18, 6), price: money(j, 19),
        coupon: sometimes(j, 20, 0.2, pick(j, 21, 'WELCOME10 SPRING FREESHIP'))
    }) FOR j IN range(i * 8, i * 8 + zipf(i, 22, 8) - 1)],
    tags: [pick(j, 23, 'organic promo returning gift beta') FOR j IN range(i * 4, i * 4 + zipf(i, 24, 4) - 1)],
    url: page(i), total: sometimes(i, 25, 0.6, money(i, 26))
})"""

BOXED_EVENT = """to_json({
    message_id: token(i, 10)::UUID, received_at: iso(i), topic: pick(i, 11, 'web app partner'),
    payload: sparse({
        event_type: action(i), user_id: 100000 + zipf(i, 12, 2000000), url: page(i),
        amount: sometimes(i, 13, 0.3, money(i, 14)), mobile: uniform(i, 15) < 0.6,
        geo: {country: country(i), city: sometimes(i, 16, 0.9, city(i))}
    })::VARCHAR
})"""

COMMON_WORDS = (
    "the and to I a it of was is for in this that with my but not on have they you very as so had after when "
    "order would product great time just one good again delivery service than price back works quality didn't "
    "arrived bought really because support never recommend months small better easy returned café broken box"
)


def floats(out: Path, rows: int) -> None:
    columns = ["i AS reading_id", "zipf(i, 1, 2000) AS sensor"]
    columns += [f"normal(i, {10 + n}) * {10.0 ** (n % 5 - 1)} AS feature_{n}" for n in range(9)]
    columns += [f"sometimes(i, 20, 0.95, exp(4 * normal(i, {21 + n}))) AS power_{n}" for n in range(2)]
    columns += ["round(40 + normal(i, 30), 6) AS latitude", "round(-74 + normal(i, 31), 6) AS longitude"]
    columns += [f"round(20 + 8 * normal(i, {40 + n}), {1 + n % 3}) AS gauge_{n}" for n in range(5)]
    _connect().execute(f"COPY (SELECT {', '.join(columns)} FROM range({rows}) AS t(i)) TO ? (FORMAT csv)", [str(out)])


def text(out: Path, rows: int) -> None:
    random = np.random.default_rng(1)
    syllables = [a + b for a in "bcdfghlmnprstvw" for b in ("a", "e", "i", "o", "er", "an", "in", "es")]
    rare = ["".join(random.choice(syllables, size)) for size in random.integers(2, 5, 20_000)]
    vocabulary = COMMON_WORDS.split() + rare
    forms = {"{}": 0.86, "{},": 0.06, "{}.": 0.06, '"{}"': 0.01, "{}.\n": 0.01}
    words = pa.array([form.format(word) for form in forms for word in vocabulary])

    def prose(median_words: int) -> pa.Array:
        offsets = np.append(0, np.cumsum(2 + random.lognormal(np.log(median_words), 0.7, rows).astype(int)))
        ranks = (len(vocabulary) ** random.random(offsets[-1])).astype(int) - 1
        chosen = random.choice(len(forms), offsets[-1], p=list(forms.values())) * len(vocabulary) + ranks
        return pc.utf8_rtrim_whitespace(pc.binary_join(pa.ListArray.from_arrays(offsets, words.take(chosen)), " "))

    db = _connect()
    db.register("reviews", pa.table({"i": np.arange(rows), "title": prose(3), "body": prose(75)}))
    query = """SELECT i AS review_id, 'P' || zipf(i, 1, 90000) AS product, 6 - zipf(i, 3, 5) AS stars,
        date_trunc('second', moment(i)) AS posted_at, country(i) AS country, sometimes(i, 4, 0.85, title) AS title, body
        FROM reviews"""
    db.execute(f"COPY ({query}) TO ? (FORMAT csv)", [str(out)])


def flat_events(out: Path, rows: int) -> None:
    _lines(out, rows, FLAT_EVENT)


def nested_events(out: Path, rows: int) -> None:
    _lines(out, rows, NESTED_EVENT)


def boxed_events(out: Path, rows: int) -> None:
    _lines(out, rows, BOXED_EVENT)


def access_log(out: Path, rows: int) -> None:
    _lines(out, rows, ACCESS_LINE)


def as_json(out: Path, source: Path) -> None:
    _connect().execute("COPY (FROM read_csv($source)) TO $out (FORMAT json)", {"source": str(source), "out": str(out)})


def keyed(out: Path, orders: Path) -> None:
    """Adds two keys that follow no order, of 10 and of 1,000 values."""
    query = "SELECT *, hash(o_orderkey) % 10 AS shop, hash(o_orderkey + 1) % 1000 AS product FROM read_csv($orders)"
    _connect().execute(
        f"COPY ({query}) TO $out (FORMAT csv, FORCE_QUOTE (o_comment))", {"orders": str(orders), "out": str(out)}
    )


def wide(out: Path, rows: int) -> None:
    kinds = [
        "zipf(i, {}, 100000)",
        "money(i, {})",
        "pick(i, {}, 'yes no maybe unsure')",
        "sometimes(i, {0}, 0.3, zipf(i, {0} + 1, 9))",
    ]
    _csv(out, rows, [kinds[n % 4].format(n) for n in range(1000)])


def sparse_events(out: Path, rows: int) -> None:
    """Each record has a few of 400 nested fields, which come into use one after another until near the end."""
    random = Random(1)
    names = ["".join(letters) for letters in product("bdgkm", "aeio")]
    with out.open("w") as file:
        for row in range(rows):
            record: dict[str, dict[str, object]] = {}
            for field in sorted(random.sample(range(min(400, 40 + 400 * row // rows)), 20)):
                values = [random.randrange(10_000), random.randrange(10_000) / 8 + 0.125, f"v{random.randrange(500)}"]
                record.setdefault(f"group_{names[field % 20]}", {})[f"field_{names[field // 20]}"] = values[field % 3]
            file.write(json.dumps({"id": row, **record}, separators=(",", ":")) + "\n")


def escaped_messages(out: Path, rows: int) -> None:
    """Cyrillic text, which Python's `json` spells in escapes."""
    random = Random(1)
    words = ["".join(chr(random.randrange(0x430, 0x450)) for _ in range(random.randrange(2, 9))) for _ in range(5000)]
    with out.open("w") as file:
        for row in range(rows):
            file.write(
                json.dumps({"id": row, "text": " ".join(random.choices(words, k=random.randrange(4, 20)))}) + "\n"
            )


def table(name: str, rows: int, out: Path) -> None:
    _csv(out, rows, TABLES[name])


def _csv(out: Path, rows: int, values: list[str]) -> None:
    columns = ", ".join(f"{value} AS c{n}" for n, value in enumerate(values))
    _connect().execute(f"COPY (SELECT {columns} FROM range({rows}) AS t(i)) TO ? (FORMAT csv)", [str(out)])


def _lines(out: Path, rows: int, record: str) -> None:
    verbatim = "FORMAT csv, HEADER false, QUOTE '', ESCAPE '', DELIMITER '\t'"
    _connect().execute(f"COPY (SELECT {record} FROM range({rows}) AS t(i)) TO ? ({verbatim})", [str(out)])


def _connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect().execute("SET enable_progress_bar = false").execute(MACROS)
