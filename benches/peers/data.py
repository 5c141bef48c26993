"""The inputs that most jobs share, and how an input is made."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from job import Input

if TYPE_CHECKING:
    import duckdb

SALES_ROWS = """
    select i as id,
           pick(i, 1, {rows} // 10 + 1) as customer,
           printf('M-%07d', pick(i, 2, 20000)) as material,
           ['EUR', 'USD', 'CHF', 'GBP', 'JPY', 'SEK', 'PLN', 'CAD'][pick(i, 3, 8) + 1] as currency,
           date '2020-01-01' + pick(i, 4, 1826)::int as day,
           (pick(i, 5, 100) + 1)::int as quantity,
           (pick(i, 6, 10000000) * 0.01)::decimal(15, 2) as amount,
           if(pick(i, 7, 10) = 0, null,
              ['Rush order for ', 'Spare parts to ', 'Returned by ', 'Sample sent to '][pick(i, 8, 4) + 1]
              || ['plant ', 'the warehouse ', 'branch office '][pick(i, 9, 3) + 1] || pick(i, 10, 100000)) as note
    from range({rows}) as numbers(i)
"""
SALES = Input("sales.parquet", SALES_ROWS)
SALES_CSV = Input("sales.csv", SALES_ROWS)
SALES_SCHEMA = {
    "id": "bigint",
    "customer": "bigint",
    "material": "text",
    "currency": "text",
    "day": "date",
    "quantity": "int",
    "amount": "decimal(15,2)",
    "note": "text",
}
DECLARED_SALES = replace(SALES_CSV, schema=SALES_SCHEMA)

# A tenth of the sales have no customer here, and a tenth of the customers no sale.
CUSTOMERS = Input(
    "customers.parquet",
    """
    select i + {rows} // 100 as customer,
           'Customer ' || md5(i::text)[:12] as name,
           ['DE', 'US', 'CH', 'GB', 'JP', 'SE', 'PL', 'CA', 'FR', 'IT'][pick(i, 11, 10) + 1] as country
    from range({rows} // 10 + 1) as numbers(i)
    order by hash(i)
    """,
)


def connect() -> duckdb.DuckDBPyConnection:
    """A database in which the queries of inputs can run."""
    # Not at the top, since the other peers' processes load this module too.
    import duckdb

    database = duckdb.connect()
    database.execute("set enable_progress_bar = false")
    database.execute("create macro pick(i, salt, n) as (hash(i * 64 + salt) % n::ubigint)::bigint")
    return database


def copied(query: str, options: str = "") -> Callable[[Path, int], None]:
    """Makes a file from a query, with the options of DuckDB's `copy`."""

    def write(path: Path, rows: int) -> None:
        with connect() as database:
            database.execute(f"copy ({query.replace('{rows}', str(rows))}) to '{path}' {options and f'({options})'}")

    return write


def make(wanted: Input, folder: Path, rows: int) -> None:
    path = folder / wanted.file
    if path.exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        unfinished = Path(scratch, wanted.file)
        write = copied(wanted.make) if isinstance(wanted.make, str) else wanted.make
        write(unfinished, rows)
        unfinished.rename(path)
    # Or writing it back would slow the first job.
    os.sync()
