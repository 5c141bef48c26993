"""Loads into a SQLite file and extracts from it through its ODBC driver, beside arrow-odbc."""

from importlib import import_module
from pathlib import Path

import pyarrow.dataset  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]
from job import Job

from jobs.sqlite import EMPTY, FULL, PLAIN

BATCH_ROWS = 4096
# The driver declares no length for text.
TEXT_BYTES = 256


def load(data: Path, output: Path) -> None:
    database = import_module("arrow_odbc").connect(f"Driver=SQLite3;Database={output}", autocommit=False)
    batches = pyarrow.dataset.dataset(data / PLAIN.file).scanner().to_reader()
    database.insert_into_table(reader=batches, chunk_size=BATCH_ROWS, table="sales")
    database.commit()


def extract(data: Path, output: Path) -> None:
    database = import_module("arrow_odbc").connect(f"Driver=SQLite3;Database={data / FULL.file}")
    batches = database.read_arrow_batches("select * from sales", max_text_size=TEXT_BYTES)
    with pq.ParquetWriter(output, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


JOBS = [
    Job("load", (PLAIN, EMPTY), old=EMPTY, output="odbc.db", others={"arrow-odbc": load}),
    Job("extract", (FULL,), sources="sales: {datastore: input_odbc, object: sales}", others={"arrow-odbc": extract}),
]
