"""A table in a SQLite file."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing

from interface import Target


def rows(name: str, columns: Sequence[str]) -> list[tuple[object, ...]]:
    with closing(sqlite3.connect("local.db")) as database:
        return database.execute(f"select {', '.join(columns)} from {name}").fetchall()


def make(_: str) -> Target:
    return Target(datastore={"type": "sqlite", "path": "local.db"}, rows=rows)
