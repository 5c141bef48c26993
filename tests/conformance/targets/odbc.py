"""The table of postgres.py or of sqlite.py, reached through its ODBC driver."""

import os
from dataclasses import replace

from interface import Server, Target

from targets import postgres, sqlite


def at(port: int) -> Target:
    connection = f"{os.environ['ODBC']};Port={port};SSLmode=disable"
    return Target(datastore={"type": "odbc", "connection": connection}, rows=postgres.rows, server=Server(port, at))


def make(driver: str) -> Target:
    if driver == "sqlite":
        return replace(sqlite.make(""), datastore={"type": "odbc", "connection": "Driver=SQLite3;Database=local.db"})
    return at(int(os.environ["TEST_POSTGRES"].rpartition(":")[2]))
