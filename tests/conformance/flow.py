"""Runs one of the model's loads with Thalweg, and reads what the target holds."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path

from interface import Settings, Target
from model import KEY, SCOPED_PART, Load, Row, Table

Rows = Counter[tuple[str | None, ...]]


def target_step(target: Target, table: Table, load: Load) -> Settings:
    step: Settings = {"target": "output", "mode": load.mode, "unmapped": "allow"}
    if target.file:
        step |= {"file": target.file.format(table.name), "schema": table.columns}
    else:
        step |= {"datastore": "store", "object": table.name, "create": True}
    if load.is_keyed or not target.file:
        step["key"] = KEY
    if load.scoped:
        step["scope"] = f"part = {SCOPED_PART}"
    if table.numbered:
        step["surrogate_key"] = "number"
    if table.versioned:
        columns = {"valid_from": "since", "valid_to": "until", "current": "is_open", "compare": ["amount"]}
        step["history"] = columns | {"at": "$AT", "missing": "close" if load.closes_missing else "keep"}
    return step


def run(target: Target, table: Table, load: Load, crash_at: str = "") -> subprocess.CompletedProcess[str]:
    def line(row: Row) -> str:
        values = (row[column] for column in load.filled)
        return ",".join("" if value is None else '"' + value.replace('"', '""') + '"' for value in values)

    Path("in.csv").write_text("\n".join([",".join(load.filled), *map(line, load.rows), ""]))
    schema = {column: table.columns[column] for column in load.filled}
    flow = {
        "flow": "conform",
        "variables": {"AT": {"type": "date", "default": load.at}},
        "datastores": {"store": target.datastore} if target.datastore else {},
        "rejects": {"file": "rejects.jsonl"},
        "sources": {"input": {"file": "in.csv", "schema": schema, "empty": "allow"}},
        "transforms": [target_step(target, table, load)],
    }
    Path("flow.yaml").write_text("".join(f"{name}: {json.dumps(value)}\n" for name, value in flow.items()))
    environment = {**os.environ, **(target.environment or {}), "THALWEG_CRASH_AT": crash_at}
    command = [os.environ["THALWEG"], "run", "flow.yaml", "--json"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def held(target: Target, table: Table) -> Rows:
    def spelled(value: object, ty: str) -> str | None:
        if value is not None and ty == "boolean":
            return "true" if value in (True, "true", "1") else "false"
        return None if value is None else str(value)

    rows = target.rows(table.name, list(table.columns))
    return Counter(tuple(map(spelled, row, table.columns.values())) for row in rows)


def modelled(table: Table) -> Rows:
    return Counter(tuple(row[column] for column in table.columns) for row in table.rows)
