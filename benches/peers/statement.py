"""A job as DuckDB's SQL."""

import re
from pathlib import Path

from job import Input, Job, filled


def statement(job: Job, data: Path, rows: int) -> str:
    """The inputs are common table expressions, since a view would have DuckDB look at its file twice."""
    assert job.duckdb
    sql = filled(job.duckdb, data, rows).strip()
    if "${OUTPUT}" in sql:
        return sql.replace("${OUTPUT}", job.output)
    if job.inputs:
        tables = ", ".join(f"{each.name} as not materialized (from {reader(each, data)})" for each in job.inputs)
        own = re.match(r"with (recursive )?", sql)
        sql = f"{own[0]}{tables}, {sql[own.end() :]}" if own else f"with {tables} {sql}"
    return f"copy ({sql}) to '{job.output}'"


def reader(given: Input, data: Path) -> str:
    path = data / given.file
    if given.schema is None:
        return f"'{path}/*.csv'" if path.is_dir() else f"'{path}'"
    if ".jsonl" in path.suffixes:
        return f"read_ndjson('{path}', columns = {given.schema})"
    return (
        f"read_csv('{path}', columns = {given.schema}, sep = '{given.delimiter}', header = true, auto_detect = false)"
    )
