"""Delta tables, beside Python's deltalake and Polars. A name that ends with `.delta` is a table."""

from pathlib import Path

import polars as pl
import pyarrow.dataset  # type: ignore[import-untyped]
from data import SALES, SALES_ROWS, connect
from deltalake import DeltaTable, write_deltalake
from job import Input, Job

from jobs.modes import CHANGES


def load(data: Path, output: Path) -> None:
    write_deltalake(output, pyarrow.dataset.dataset(data / SALES.file).scanner().to_reader())


def load_with_polars(data: Path, output: Path) -> None:
    pl.scan_parquet(data / SALES.file).sink_delta(str(output))


def extract(data: Path, output: Path) -> None:
    pl.scan_delta(str(data / TABLE.file)).sink_parquet(output, compression="snappy")


def upsert(data: Path, output: Path) -> None:
    changes = pyarrow.dataset.dataset(data / CHANGES.file).to_table()
    merge = DeltaTable(output).merge(changes, "old.id = new.id", source_alias="new", target_alias="old")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()


def make_table(path: Path, rows: int) -> None:
    with connect() as database:
        write_deltalake(path, database.sql(SALES_ROWS.replace("{rows}", str(rows))).to_arrow_reader())


TABLE = Input("table.delta", make_table)
SOURCE = "input: {datastore: inputs, object: table.delta}"

JOBS = [
    Job(
        "load",
        (SALES,),
        output="out.delta",
        target="create: true",
        others={"deltalake": load, "Polars": load_with_polars},
    ),
    Job("extract", (SALES, TABLE), sources=SOURCE, others={"Polars": extract}),
    Job(
        "upsert",
        (SALES, TABLE, CHANGES),
        sources="changes: {file: '${DATA}/changes.parquet'}",
        old=TABLE,
        output="out.delta",
        target="mode: upsert, key: id",
        others={"deltalake": upsert},
    ),
]
