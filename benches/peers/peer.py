"""Does one job with one peer, and prints its seconds. Starting Python and loading the peer are not counted."""

import os
import sys
import time
from pathlib import Path

import duckdb
import polars as pl
from job import Job, filled, jobs_of


def with_duckdb(job: Job, data: Path, rows: int, output: Path) -> None:
    assert job.duckdb
    database = duckdb.connect()
    database.execute("set enable_progress_bar = false")
    for each in job.inputs:
        files = data / each.file / "*.csv" if (data / each.file).is_dir() else data / each.file
        database.execute(f"create view {each.name} as from '{files}'")
    *setup, query = duckdb.extract_statements(filled(job.duckdb, data, rows))
    for statement in setup:
        database.execute(statement)
    database.execute(f"copy ({query.query}) to '{output}'")


def with_polars(job: Job, data: Path, output: Path) -> None:
    assert job.polars
    frame = job.polars(*(scan(data / each.file) for each in job.inputs))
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


def scan(path: Path) -> pl.LazyFrame:
    match path.suffix:
        case ".csv" | ".gz" | ".zst":
            return pl.scan_csv(path, try_parse_dates=True)
        case ".arrow":
            return pl.scan_ipc(path)
        case ".jsonl":
            return pl.scan_ndjson(path)
        case _:
            return pl.scan_parquet(path)


def main(peer: str, name: str, data: Path, rows: int) -> None:
    job = jobs_of(name.partition(".")[0])[name]
    output = Path(job.output)
    start = time.perf_counter()
    if peer in job.others:
        job.others[peer](data, output)
    elif peer == "DuckDB":
        with_duckdb(job, data, rows, output)
    else:
        with_polars(job, data, output)
    # Thalweg's output is on the disk when it ends, so the peers' must be too.
    for file in filter(Path.is_file, [output, *output.rglob("*")]):
        with file.open("rb") as written:
            os.fsync(written.fileno())
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]))
