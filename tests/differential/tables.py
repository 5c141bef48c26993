"""Seeded tables with many NULLs and ties, cut into files and row groups of many sizes."""

import datetime
import random
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

NAMES = ("x", "y", "z")
COLUMNS = {"id": "int", "a": "int", "b": "int", "d": "decimal", "f": "double", "s": "text", "t": "date", "p": "boolean"}
TEXTS = ("", "a", "ab", "B", "b", "é", "a text that is longer than a view", "a text that is longer still")


def table(rng: random.Random, rows: int) -> pa.Table:
    """`id` rises with the source order. The doubles are quarters, so that their sums are exact in any order."""
    spread = rng.choice((3, 10)) + rows // 20

    def column(values: list[object], kind: pa.DataType) -> pa.Array:
        nulls = rng.choice((0, 0.2, 0.2, 0.6))
        return pa.array([None if rng.random() < nulls else rng.choice(values) for _ in range(rows)], kind)

    numbers = range(-2, spread)
    return pa.table(
        {
            "id": pa.array(range(rows), pa.int64()),
            "a": column(list(numbers), pa.int32()),
            "b": column([*numbers, 1000], pa.int64()),
            "d": column([Decimal(n * 25) / 100 for n in numbers], pa.decimal128(9, 2)),
            "f": column([-0.0, *(n / 4 for n in numbers)], pa.float64()),
            "s": column(list(TEXTS), pa.string()),
            "t": column([datetime.date(2024, 2, 26) + datetime.timedelta(n) for n in numbers], pa.date32()),
            "p": column([True, False], pa.bool_()),
        }
    )


def write(rng: random.Random, folder: Path, large: bool) -> dict[str, pa.Table]:
    """With `large`, the first table has several batches in a row group."""
    tables = {}
    for name in NAMES:
        rows = 20_000 if large and name == NAMES[0] else rng.choice((0, 1, 7, 12, 25, 25, 40, 40, 40, 60))
        tables[name] = table(rng, rows)
        (folder / name).mkdir()
        cuts = sorted(rng.randint(0, rows) for _ in range(rng.choice((0, 1, 4))))
        for number, (start, end) in enumerate(zip([0, *cuts], [*cuts, rows], strict=True)):
            group = max(1, rows // rng.choice((1, 3, 20)))
            pq.write_table(tables[name][start:end], folder / name / f"{number}.parquet", row_group_size=group)
    return tables
