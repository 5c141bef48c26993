"""A single local file. The argument is its extension."""

from collections.abc import Sequence

import duckdb
from interface import Target


def read(path: str, columns: Sequence[str]) -> list[tuple[object, ...]]:
    if ".csv" in path:
        source = f"read_csv('{path}', header = true, all_varchar = true, allow_quoted_nulls = false)"
    elif ".jsonl" in path:
        source = f"read_json('{path}', columns = {dict.fromkeys(columns, 'varchar')})"
    else:
        source = f"read_parquet('{path}')"
    return duckdb.sql(f"from {source}").select(*columns).fetchall()


def make(extension: str) -> Target:
    return Target(file=f"{{}}.{extension}", rows=lambda name, columns: read(f"{name}.{extension}", columns))
