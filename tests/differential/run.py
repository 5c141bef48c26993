"""Runs seeded random flows, and compares their rows with DuckDB's: `run.py THALWEG FIRST_SEED COUNT`."""

import json
import math
import random
import re
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

import duckdb
import flows
import pyarrow.parquet as pq
import tables
from expressions import spelled

#: This many seeds share their tables.
FLOWS_PER_FOLDER = 10
Row = tuple[object, ...]


def flow_file(flow: flows.Flow, rejects: bool) -> str:
    steps = spelled(json.dumps(flow.steps, ensure_ascii=False), for_duckdb=False)
    read = [name for name in tables.NAMES if re.search(rf"\b{name}\b", steps)]
    document = {"flow": "random", "sources": {name: {"file": f"{name}/*.parquet"} for name in read}}
    if rejects:
        document["rejects"] = {"file": "rejects.jsonl", "max": 100_000}
    document["transforms"] = [*json.loads(steps), {"target": "output", "file": "out.parquet"}]
    return json.dumps(document, ensure_ascii=False, indent=1)


def is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def sort_key(row: Row) -> list[tuple[bool, object]]:
    return [(value is None, round(float(value), 4) if is_number(value) else value) for value in row]


def same(ours: object, theirs: object) -> bool:
    """DuckDB gives a double where Thalweg rounds a quotient at six places or more."""
    if isinstance(theirs, float) and is_number(ours):
        return math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-6)
    return ours == theirs


def difference(binary: str, folder: Path, database: duckdb.DuckDBPyConnection, seed: int) -> str | None:
    rng = random.Random(seed)
    flow, threads, rejects = flows.flow(rng), rng.choice((1, 2, 5)), rng.random() < 0.8
    text = flow_file(flow, rejects)
    (folder / "flow.yaml").write_text(text, encoding="utf-8")
    command = [binary, "run", "flow.yaml", "--json", "--threads", str(threads)]
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    about = f"seed {seed}, {threads} threads\n{text}\n{flow.duckdb}\n"
    refused = database.sql(flow.refused).fetchall()[0][0] if flow.refused else 0
    if ran.returncode != (1 if refused and not rejects else 0):
        return f"{about}ended with {ran.returncode}: {ran.stderr}"
    if ran.returncode != 0:
        return None if "division by zero" in ran.stderr else about + ran.stderr
    if json.loads(ran.stdout)["rows_rejected"] != refused:
        return f"{about}{refused} rows should be refused: {ran.stdout}"
    ours = [tuple(row.values()) for row in pq.read_table(folder / "out.parquet").to_pylist()]
    theirs = database.sql(flow.duckdb).fetchall()
    if not flow.ordered:
        ours, theirs = sorted(ours, key=sort_key), sorted(theirs, key=sort_key)
    unlike = [(a, b) for a, b in zip(ours, theirs, strict=False) if not all(map(same, a, b))]
    if unlike or len(ours) != len(theirs):
        return f"{about}{len(ours)} rows, and DuckDB has {len(theirs)}; the first that differ: {unlike[:3]}"
    return None


def main(binary: str, first: int, count: int) -> int:
    differences = 0
    for share in range(first // FLOWS_PER_FOLDER, (first + count - 1) // FLOWS_PER_FOLDER + 1):
        with tempfile.TemporaryDirectory() as name, duckdb.connect(config={"threads": 1}) as database:
            for table, rows in tables.write(random.Random(share), Path(name), large=share % 25 == 24).items():
                database.from_arrow(rows).create(table)
            for seed in range(max(first, share * FLOWS_PER_FOLDER), min(first + count, (share + 1) * FLOWS_PER_FOLDER)):
                if found := difference(binary, Path(name), database, seed):
                    differences += 1
                    print(found, end="\n\n", flush=True)
    print(f"{differences} of {count} flows differ")
    return int(differences > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
