"""Files that are unlike the sales: wide, empty, long, tiny or faulty. No schema is declared unless the name says so."""

from dataclasses import replace
from pathlib import Path

import polars as pl
import with_polars
from data import SALES_ROWS, SALES_SCHEMA, copied
from job import Input, Job
from polars import col

from jobs.files import WIDE
from jobs.text import SENSORS, as_it_is

KINDS = [
    "pick(i, {n}, 100000)",
    "'K' || pick(i, {n}, 50)",
    "(pick(i, {n}, 1000000) * 0.01)::decimal(15, 2)",
    "date '2020-01-01' + pick(i, {n}, 1826)::int",
    "'Item ' || pick(i, {n}, 1000000)",
]
FILLED = ", ".join(f"{KINDS[n % len(KINDS)].format(n=n)} as c{n}" for n in range(300))
DENSE = Input("dense.csv", f"select {FILLED} from range({{rows}} // 40 + 1) as numbers(i)")

# Nine in ten values are null, but none in the first row, since Polars infers types from the first hundred.
RARE = ", ".join(f"if(i = 0 or pick(i, {n + 30}, 10) = 0, {KINDS[n % 2].format(n=n)}, null) as c{n}" for n in range(30))
EVENTS = Input("events.jsonl", f"select i, {RARE} from range({{rows}} // 5) as numbers(i)")

READINGS = Input(
    "sensors.csv", SENSORS, {"id": "bigint", "measured": "timestamp", "level": "double", "drift": "double"}
)

# About 2 kB to a value, with quotes, commas and line breaks, and characters of one to four bytes.
LETTER_ROWS = """
    select i as id, array_to_string([
        ['Grüße aus Köln, ', 'он сказал "да" ', '東京の倉庫から出荷 ', 'delivered 📦 on time.' || chr(10), 'order no. ']
        [pick(i * 200 + n, 1, 5) + 1] || pick(i * 200 + n, 2, 1000) for n in range(pick(i, 3, 150) + 1)], ' ') as body
    from range({rows} // 50 + 1) as numbers(i)
"""

# One row in a hundred has a quantity that is no number.
FAULTY = Input(
    "faulty.csv",
    f"select * replace (if(id % 100 = 50, 'n/a', quantity::text) as quantity) from ({SALES_ROWS})",
    SALES_SCHEMA,
)


def set_aside(data: Path, output: Path) -> None:
    rows = with_polars.scan(replace(FAULTY, schema=SALES_SCHEMA | {"quantity": "text"}), data)
    quantity = col.quantity.cast(pl.Int32, strict=False)
    bad = quantity.is_null() & col.quantity.is_not_null()
    loaded = rows.filter(~bad).with_columns(quantity).sink_parquet(output, compression="snappy", lazy=True)
    pl.collect_all([loaded, rows.filter(bad).sink_ndjson("rejects.jsonl", lazy=True)], engine="streaming")


JOBS = [
    as_it_is("read_300_columns", DENSE),
    Job(
        "3_of_300_columns",
        (DENSE,),
        "- {query: few, select: [c0, c151, c299]}",
        duckdb="select c0, c151, c299 from dense",
        polars=lambda dense: dense.select("c0", "c151", "c299"),
        ordered=True,
    ),
    as_it_is("write_mostly_null", WIDE, "out.csv"),
    as_it_is("read_mostly_null_jsonl", EVENTS),
    as_it_is("declared_doubles", READINGS),
    Job(
        "declared_doubles_by_hour",
        (READINGS,),
        """
        - {query: timed, select: [{slot: "date_trunc('hour', measured)"}, level, drift]}
        - {query: hourly, group_by: [slot], select: [slot, low: min(level), high: max(drift)]}
        """,
        duckdb="""
            select date_trunc('hour', measured) as slot, min(level) as low, max(drift) as high from sensors group by all
        """,
        polars=lambda sensors: sensors.group_by(slot=col.measured.dt.truncate("1h")).agg(
            low=col.level.min(), high=col.drift.max()
        ),
    ),
    as_it_is("read_long_text", Input("letters.csv", LETTER_ROWS)),
    as_it_is("write_long_text", Input("letters.parquet", LETTER_ROWS), "out.csv"),
    as_it_is("quoted_crlf", Input("quoted.csv", copied(SALES_ROWS, r"force_quote *, new_line '\r\n'"))),
    as_it_is("gzip_jsonl", Input("some_sales.jsonl.gz", SALES_ROWS.replace("range({rows})", "range({rows} // 5)"))),
    replace(as_it_is("one_row", Input("one.csv", SALES_ROWS.replace("{rows}", "1"))), small=True),
    Job(
        "declared_rejects",
        (FAULTY,),
        settings="rejects: {file: rejects.jsonl, max: 2%}",
        duckdb=f"""
            copy (from read_csv('${{DATA}}/{FAULTY.file}', columns = {SALES_SCHEMA}, header = true, auto_detect = false,
                                store_rejects = true)) to '${{OUTPUT}}';
            copy reject_errors to 'rejects.jsonl'
        """,
        others={"Polars": set_aside},
        ordered=True,
    ),
]
