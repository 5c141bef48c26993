"""Holds one target against the model in every mode. Runs in a scratch folder, with $THALWEG set.

main.py TARGET[:ARGUMENT] CHECK...

modes    seeded random loads give the model's rows and counts
crashes  a run that dies at a named point leaves the target wholly old, or after its commit wholly new
cuts     so does a connection that is cut in mid-load, or in place of the commit's reply
"""

import importlib
import json
import os
import sys
import time
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from datetime import date, timedelta
from random import Random

from flow import Rows, held, modelled, run
from interface import Target
from model import FATES, SCOPED_PART, UNREADABLE, Load, Row, Table, apply, key
from wire import Wire

SEED = int(os.environ.get("CONFORMANCE_SEED", "1"))
LOADS = int(os.environ.get("CONFORMANCE_LOADS", "18"))
CRASHED = 137
BEFORE_COMMIT = ("load-begun", "load-deleted", "load-updated", "load-inserted", "load-staged")
# Each mode, and whether it has a scope.
PLAIN = [
    ("replace", False),
    ("append", False),
    ("upsert", False),
    ("mirror", False),
    ("replace", True),
    ("mirror", True),
]


def expect(holds: bool, *facts: object) -> None:
    if not holds:
        sys.exit("\n".join(map(str, facts)))


def load_and_compare(target: Target, table: Table, load: Load) -> None:
    before = list(map(dict, table.rows))
    done, counts = run(target, table, load), apply(table, load)
    expect(done.returncode == 0, load, done.stderr)
    found, wanted = held(target, table), modelled(table)
    expect(found == wanted, f"before: {before[:50]}", load, f"surplus: {found - wanted}", f"missing: {wanted - found}")
    report = json.loads(done.stdout)
    # A file that is only replaced or appended to is not read, and so counts no changes.
    fates = ["rejected"] if target.file and not (load.is_keyed or load.scoped) else FATES
    expect(all(report[f"rows_{fate}"] == counts[fate] for fate in fates), load, counts, report)


def random_rows(random: Random) -> list[Row]:
    """Few keys and few values, so that rows often meet their old selves."""

    def row(code: str, number: int) -> Row:
        return {
            "code": code,
            "id": str(number),
            "part": str(number % 2),
            "amount": random.choices([None, "1", str(2**62), UNREADABLE], [2, 6, 2, 1])[0],
            "label": random.choices([None, "", 'O\'Neil, "the long one" ü'], [1, 1, 8])[0],
            "note": random.choice([None, "seen"]),
        }

    keys = [(code, number) for code in ("a", "A", "a code of some length") for number in range(4)]
    chosen = random.sample(keys, random.choice([0, 3, 8, 10, 12]))
    return [row(*each) for each in chosen + chosen[: random.choice([0, 0, 1])]]


def random_load(random: Random, table: Table, mode: str, scoped: bool) -> Load:
    load = Load(mode, random_rows(random), scoped, fills_note=random.random() < 0.5)
    if not load.is_keyed:
        # The primary key stays unique, and a `replace` is not emptied by rejects alone.
        known = set(map(key, table.rows)) if mode == "append" else set()
        load.rows = list({key(row): row for row in load.rows if key(row) not in known}.values())
        if not any(load.sees(row) and row["amount"] != UNREADABLE for row in load.rows):
            load.rows = []
    return load


def modes(target: Target) -> None:
    random = Random(SEED)
    plain, numbered = Table("plain"), Table("numbered", numbered=True)
    versioned, latest = Table("versioned", numbered=True, versioned=True), 0
    for table, mode in [(plain, "upsert"), (numbered, "mirror"), (versioned, "history")]:
        load_and_compare(target, table, Load(mode, []))
    for turn in range(LOADS):
        load_and_compare(target, plain, random_load(random, plain, *PLAIN[turn % len(PLAIN)]))
        if turn % 2:
            load_and_compare(target, numbered, random_load(random, numbered, *random.choice(PLAIN[2:4])))
        load, step = random_load(random, versioned, "history", False), random.choice([-1, 0, 0, 1, 1, 2])
        load.at = str(date(2024, 1, 1) + timedelta(latest + step))
        load.closes_missing = step >= 0 and random.random() < 0.5
        latest += max(step, 0)
        load_and_compare(target, versioned, load)


def each_mode(target: Target, prefix: str, size: int) -> Iterator[tuple[Table, Load, Rows, Rows]]:
    """A loaded table, a load that inserts, updates and deletes in it, and its rows before and after that load."""

    def rows(start: int, amount: int) -> list[Row]:
        fixed: Row = {"code": "a", "part": SCOPED_PART, "label": "a label of some length", "note": None}
        return [fixed | {"id": str(n), "amount": str(amount * (n % 2))} for n in range(start, start + size)]

    for number, (mode, scoped) in enumerate([*PLAIN, ("history", False)]):
        table = Table(f"{prefix}_{number}", versioned=mode == "history")
        load_and_compare(target, table, Load(mode, rows(0, 1)))
        new = rows(size if mode == "append" else size // 2, 2)
        load, after = Load(mode, new, scoped, at="2024-02-01", closes_missing=table.versioned), deepcopy(table)
        apply(after, load)
        yield table, load, modelled(table), modelled(after)


def crashes(target: Target) -> None:
    for table, load, old, new in each_mode(target, "crashed", 10):
        # A target without edits in place passes by the points that belong to them.
        for point in (point for point in BEFORE_COMMIT if reaches(target, load, point)):
            done = run(target, table, load, point)
            expect(done.returncode == CRASHED, f"{load.mode} did not crash at {point}", done.stderr)
            expect(held(target, table) == old, f"{load.mode} changed the target before it crashed at {point}")
        expect(run(target, table, load, "load-committed").returncode == CRASHED, f"{load.mode} did not commit")
        expect(held(target, table) == new, f"{load.mode} did not keep what it had committed")
        if load.mode != "append":
            expect(run(target, table, load).returncode == 0 and held(target, table) == new, f"{load.mode} repeats")


def reaches(target: Target, load: Load, point: str) -> bool:
    merges = load.is_keyed or load.scoped
    if point == "load-updated":
        return merges and not target.is_rewritten
    if point == "load-deleted":
        return not (target.is_rewritten if merges else target.file)
    return point != "load-begun" or merges or not target.file


def cuts(target: Target) -> None:
    server = target.server
    if server is None:
        sys.exit("this target has no server")
    for number, (table, load, old, new) in enumerate(each_mode(target, "cut", 300)):
        # A twin shows how much such a load sends.
        twin = replace(table, name=f"twin_{number}", rows=[])
        first = Load(load.mode, table.rows)
        load_and_compare(target, twin, first)
        wire = Wire(server.port)
        expect(run(server.at(wire.port), twin, load).returncode == 0, f"{load.mode} fails through the wire")
        for limit in sorted({wire.sent[-1] // 2, wire.sent[-1] * 9 // 10, *wire.sent[-3:]} - {0}):
            cut = Wire(server.port, limit)
            done = run(server.at(cut.port), table, load)
            # The server may still be at work on a commit that reached it.
            time.sleep(0.1)
            found = held(target, table)
            allowed = [new] if done.returncode == 0 else [old, new]
            expect(done.returncode in (0, 1) and found in allowed, f"{load.mode}, cut at byte {limit}", done.stderr)
            if found == new:
                break
            expect(cut.was_cut, f"{load.mode} failed with no cut", done.stderr)
        else:
            expect(run(target, table, load).returncode == 0 and held(target, table) == new, f"{load.mode} is stuck")


if __name__ == "__main__":
    kind, _, argument = sys.argv[1].partition(":")
    chosen = importlib.import_module(f"targets.{kind}").make(argument)
    for check in sys.argv[2:]:
        {"modes": modes, "crashes": crashes, "cuts": cuts}[check](chosen)
    # A thread that pyarrow starts for deltalake can abort Python while that shuts down.
    sys.stdout.flush()
    os._exit(0)
