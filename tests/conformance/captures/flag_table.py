"""A change log in a SQLite table."""

import sqlite3

from captures import Capture, Change


def make(name: str) -> Capture:
    database = sqlite3.connect(f"{name}.source.db")
    database.execute("pragma synchronous = off")
    database.execute("create table log (seq integer primary key, op text, id integer, status text, amount integer)")

    def apply(changes: list[Change]) -> None:
        rows = [("U", key, *values) if values else ("D", key, None, None) for key, values in changes]
        with database:
            database.executemany("insert into log values (null, ?, ?, ?, ?)", rows)

    changes = {"by": "flag", "key": "id", "column": "op", "order": "seq", "look_back": 5}
    source = {"datastore": "origin", "object": "log", "changes": changes}
    return Capture(source, apply, {"origin": {"type": "sqlite", "path": f"{name}.source.db"}})
