"""Loads into a SQLite file and extracts from it, beside ADBC's driver. The types are those that ADBC has too."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq  # type: ignore[import-untyped]
from data import SALES_ROWS, connect
from job import Input, Job

ROWS = (
    f"select * replace (day::text as day, amount::double as amount, quantity::bigint as quantity) from ({SALES_ROWS})"
)
TABLE = """create table sales (id integer primary key, customer integer, material text, currency text, day text,
           quantity integer, amount real, note text)"""


def with_adbc(path: Path, work: Callable[[Any], object]) -> None:
    dbapi = import_module("adbc_driver_sqlite.dbapi")
    with dbapi.connect(str(path)) as database, database.cursor() as cursor:
        work(cursor)
        database.commit()


def make_empty(path: Path, _rows: int) -> None:
    with_adbc(path, lambda cursor: cursor.execute(TABLE))


def make_full(path: Path, rows: int) -> None:
    make_empty(path, rows)
    batches = connect().sql(ROWS.replace("{rows}", str(rows))).to_arrow_reader()
    with_adbc(path, lambda cursor: cursor.adbc_ingest("sales", batches, mode="append"))


PLAIN = Input("plain_sales.parquet", ROWS)
CHANGES = Input(
    "plain_changes.parquet", f"select * replace (quantity + 1 as quantity) from ({ROWS}) where pick(id, 20, 100) = 0"
)
EMPTY, FULL = Input("no_sales.db", make_empty), Input("all_sales.db", make_full)


def load(data: Path, output: Path) -> None:
    with_adbc(output, lambda cursor: cursor.adbc_ingest("sales", pq.read_table(data / PLAIN.file), mode="append"))


def extract(data: Path, output: Path) -> None:
    def work(cursor: Any) -> None:
        cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": "131072"})
        cursor.execute("select * from sales")
        batches = cursor.fetch_record_batch()
        with pq.ParquetWriter(output, batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)

    with_adbc(data / FULL.file, work)


def upsert(data: Path, output: Path) -> None:
    def work(cursor: Any) -> None:
        changes = pq.read_table(data / CHANGES.file)
        cursor.adbc_ingest("changes", changes, temporary=True)
        assignments = ", ".join(f"{name} = excluded.{name}" for name in changes.column_names[1:])
        cursor.execute(f"insert into sales select * from changes where true on conflict do update set {assignments}")

    with_adbc(output, work)


JOBS = [
    Job("load", (PLAIN, EMPTY), old=EMPTY, output="out.db", others={"ADBC": load}),
    Job(
        "extract",
        (FULL,),
        sources="sales: {datastore: input_db, object: sales}",
        others={"ADBC": extract},
    ),
    Job("upsert", (CHANGES, FULL), old=FULL, output="out.db", target="mode: upsert", others={"ADBC": upsert}),
]
