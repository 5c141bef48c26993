"""A table in the database that tests/servers/postgres.sh has made."""

import os
import subprocess
from random import Random

from captures import Capture, Change


def run(*statements: str) -> None:
    command = ["psql", os.environ["DATABASE"], "--quiet", "--set", "ON_ERROR_STOP=1"]
    subprocess.run(command, input=";\n".join(statements), text=True, stdout=subprocess.DEVNULL, check=True)


def make(name: str) -> Capture:
    table, random = f"{name}_source", Random(name)
    run(
        "select pg_drop_replication_slot(slot_name) from pg_replication_slots where database = current_database()",
        f"set client_min_messages = warning; drop table if exists {table}",
        f"create table {table} (id int primary key, status text, amount int)",
    )

    def statement(change: Change) -> str:
        key, values = change
        if not values:
            return f"delete from {table} where id = {key}"
        row = f"{key}, '{values[0]}', {values[1]}"
        update = "status = excluded.status, amount = excluded.amount"
        return f"insert into {table} values ({row}) on conflict (id) do update set {update}"

    def apply(changes: list[Change]) -> None:
        # These leave the rows as they are.
        moved = [f"update {table} set id = -1 - id"] * 2
        refilled = [
            f"create temporary table kept as table {table}",
            f"truncate {table}",
            f"insert into {table} table kept",
        ]
        run(*map(statement, changes[:1]), *random.choice([[], [], moved, refilled]), *map(statement, changes[1:]))

    source = {"datastore": "origin", "object": table, "changes": {"by": "log"}}
    origin = {"type": "postgres", "url": "${env:DATABASE}"}
    return Capture(source, apply, {"origin": origin}, points=("log-slot-made", "log-slot-kept"))
