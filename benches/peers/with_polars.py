"""How Polars reads a job's inputs and writes its output."""

from pathlib import Path

import polars as pl
from job import Input, Job

TYPES: dict[str, pl.DataType] = {
    "bigint": pl.Int64(),
    "date": pl.Date(),
    "decimal(15,2)": pl.Decimal(15, 2),
    "double": pl.Float64(),
    "int": pl.Int32(),
    "text": pl.String(),
    "timestamp": pl.Datetime(),
}


def run(job: Job, data: Path, output: Path) -> None:
    assert job.polars
    frame = job.polars(*(scan(each, data) for each in job.inputs))
    match output.suffix:
        case ".csv":
            frame.sink_csv(output)
        case ".jsonl":
            frame.sink_ndjson(output)
        case ".arrow":
            frame.sink_ipc(output)
        case ".gz" | ".zst":
            frame.sink_csv(output, compression="gzip" if output.suffix == ".gz" else "zstd")
        case _:
            frame.sink_parquet(output, compression="snappy")


def scan(given: Input, data: Path) -> pl.LazyFrame:
    path = data / given.file
    schema = {column: TYPES[kind] for column, kind in given.schema.items()} if given.schema else None
    match path.suffixes[0]:
        case ".csv":
            return pl.scan_csv(path, schema=schema, separator=given.delimiter, try_parse_dates=True)
        case ".jsonl" if schema:
            # Polars reads a JSON number with a fraction only as a float.
            exact = {column: kind for column, kind in schema.items() if kind.is_decimal()}
            return pl.scan_ndjson(path, schema=schema | dict.fromkeys(exact, pl.Float64())).cast(pl.Schema(exact))
        case ".jsonl":
            return pl.scan_ndjson(path)
        case ".arrow":
            return pl.scan_ipc(path)
        case _:
            return pl.scan_parquet(path)
