"""A SQLite table whose change times tie, lag and may be NULL."""

import sqlite3
from datetime import datetime, timedelta
from itertools import count
from random import Random

from captures import Capture, Change


def make(name: str) -> Capture:
    database, random, turns = sqlite3.connect(f"{name}.source.db"), Random(name), count()
    database.execute("pragma synchronous = off")
    database.execute("create table t (id integer primary key, status text, amount integer, changed timestamp)")

    def apply(changes: list[Change]) -> None:
        now = datetime.fromisoformat("2024-01-01") + timedelta(minutes=20 * next(turns))
        times = [None, *(str(now - timedelta(minutes=lag)) for lag in (0, 0, 20, 60))]
        rows = [(key, *values, random.choice(times)) for key, values in changes if values]
        with database:
            database.executemany("replace into t values (?, ?, ?, ?)", rows)

    source = {"datastore": "origin", "object": "t", "changes": {"by": "watermark", "column": "changed"}}
    return Capture(source, apply, {"origin": {"type": "sqlite", "path": f"{name}.source.db"}}, sees_deletes=False)
