"""A table in the database that tests/servers/postgres.sh has made."""

import json
import os
import subprocess
from collections.abc import Sequence
from urllib.parse import urlsplit

from interface import Server, Target


def rows(name: str, columns: Sequence[str]) -> list[list[object]]:
    query = f"select json_build_array({', '.join(columns)}) from {name}"
    lines = subprocess.check_output(["psql", os.environ["DATABASE"], "-Atc", query], text=True)
    return [json.loads(line, parse_float=str) for line in lines.splitlines()]


def at(port: int) -> Target:
    url = f"{os.environ['DATABASE']}?port={port}&sslmode=disable"
    return Target(datastore={"type": "postgres", "url": url}, rows=rows, server=Server(port, at))


def make(_: str) -> Target:
    return at(urlsplit(os.environ["DATABASE"]).port or 5432)
