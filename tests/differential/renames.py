"""Renames random columns under seeded random flows: `renames.py THALWEG FIRST_SEED COUNT`.

After the repair a flow must give the rows that it gave before, and differ only in the names.
"""

import contextlib
import json
import random
import re
import sqlite3
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import flows
import pyarrow.parquet as pq
import tables
from expressions import spelled

DECLARED = {"int": "integer", "decimal": "decimal(9,2)", "double": "real"}
#: Some need quotes, and some are names that the flows give to other things.
NEW_NAMES = ("fresh", "Größe", "a_1", "order", "Order Id", "/BIC/Z", "it's #1: [x]", "c0", "c1", "j0", "user")
COMMENT = "# x.a, b and id stay as they are in a comment"
Renames = dict[str, dict[str, str]]


def opening(rng: random.Random, name: str) -> str:
    """A step that gives a table's rows as they are, by names that are bare or that a star brings."""
    source, columns = f"{name}_table", list(tables.COLUMNS)
    one, listed = rng.choice(columns), ", ".join(columns)
    forms = (
        f"select: [{listed}]",
        "select:" + "".join(f"\n      - {rng.choice(('', source + '.'))}{it}  {COMMENT}" for it in columns),
        f"where: {one} is null or {one} is not null",
        f"select: ['*', {one}: \"coalesce({one}, {one})\"]",
        "order_by: [id]",
        f"sql: select {listed} from {source} -- {listed}",
        f"sql: with w as (select * from {source} order by id) select {listed} from w order by id",
        f"sql: select * from (select {listed} from {source}) w where id in (select id from {source})",
    )
    form = rng.choice(forms)
    return f"  - query: {name}\n" + f"    from: {source}\n" * (not form.startswith("sql")) + f"    {form}\n"


def step_text(rng: random.Random, step: flows.Step) -> str:
    lines = []
    for key, value in step.items():
        written = json.dumps(value, ensure_ascii=False)
        if key in ("sql", "where", "having") and isinstance(value, str):
            folded = value.replace(" from ", "\n      from ")
            single = "'" + value.replace("'", "''") + "'"
            written = rng.choice([written, f"|\n      {folded}", f">-\n      {folded}"] + [single] * (key == "sql"))
        lines.append(f"{key}: {written}")
    return f"  {COMMENT}\n  - " + "\n    ".join(lines) + "\n"


def flow_text(rng: random.Random, flow: flows.Flow, in_files: bool) -> tuple[str, dict[str, str]]:
    """Also gives the source of each table that it reads."""
    steps = spelled(json.dumps(flow.steps, ensure_ascii=False), for_duckdb=False)
    read = [name for name in tables.NAMES if re.search(rf"\b{name}\b", steps)]
    sources = {name: rng.choice((name, f"{name}_table")) for name in read}
    text = "flow: random\ndatastores: {db: {type: sqlite, path: t.db}}\nrejects: {file: r.jsonl, max: 9999}\nsources:\n"
    for name, source in sources.items():
        keys = [f"file: {name}.parquet"] if in_files else ["datastore: db", f"object: {name}"]
        text += f"  {source}:" + rng.choice((f" {{{', '.join(keys)}}}", "".join(f"\n    {key}" for key in keys))) + "\n"
    text += "transforms:\n" + "".join(opening(rng, name) for name, source in sources.items() if source != name)
    text += "".join(step_text(rng, step) for step in json.loads(steps))
    return text + "  - {target: output, file: out.csv}\n", sources


def choose(rng: random.Random, read: list[str]) -> Renames:
    renames = {}
    for name in rng.sample(read, rng.randint(1, len(read))):
        old = rng.sample(list(tables.COLUMNS), rng.randint(1, 4))
        renames[name] = dict(zip(old, rng.sample(NEW_NAMES, len(old)), strict=True))
    return renames


def write_tables(seed: int, folder: Path, renames: Renames) -> None:
    rng = random.Random(seed)
    with contextlib.closing(sqlite3.connect(folder / "t.db")) as database, database:
        database.execute("pragma synchronous = off")
        for name in tables.NAMES:
            rows, names = tables.table(rng, 20), [renames.get(name, {}).get(it, it) for it in tables.COLUMNS]
            pq.write_table(rows.rename_columns(names), folder / f"{name}.parquet")
            kinds = (DECLARED.get(kind, kind) for kind in tables.COLUMNS.values())
            columns = ", ".join(f'"{column}" {kind}' for column, kind in zip(names, kinds, strict=True))
            database.executescript(f"drop table if exists {name}; create table {name} ({columns})")
            cells = json.loads(json.dumps([list(row.values()) for row in rows.to_pylist()], default=str))
            database.executemany(f"insert into {name} values ({', '.join('?' * len(names))})", cells)


def words(text: str) -> list[str]:
    return re.findall(r"\w+|\W", text)


def unexpected_change(before: str, after: str, renames: Renames) -> str | None:
    """Undoes the additions that a repair may make. What then differs must be a new name in the place of its old one."""
    pairs = {(old, new) for columns in renames.values() for old, new in columns.items()}
    after = re.sub(r"(, |\n +)rename: \{.*?\}", "", after)
    for new in {new for _, new in pairs}:
        mark = f"NEW{NEW_NAMES.index(new)}"
        doubled = new.replace("'", "''")
        for spelling in (f"'\"{doubled}\"'", f'\\"{new}\\"', f'"{doubled}"', f'"{new}"'):
            after = after.replace(spelling, mark if not new.isidentifier() or new in ("order", "user") else spelling)
    marked = pairs | {(old, f"NEW{NEW_NAMES.index(new)}") for old, new in pairs}
    # A value that has come to need quotes is compared without them, and so is every other.
    before, after = (text.replace("'", "") for text in (before, after))
    after = re.sub(r'(\w+_table\.)"(order|user)"', r"\1\2", after)
    for old, new in marked:
        after = re.sub(rf'(?<![\w"]){old}: ((\w+\.)?{re.escape(new)})\b', r"\1", after)
    if after.count(COMMENT) != before.count(COMMENT):
        return "a comment has changed"
    then, now = words(before), words(after)
    for at, old in enumerate(then):
        if now[at : at + 1] != [old]:
            if (old, "".join(now[at : at + 1])) not in marked:
                return f"this should not have changed: {''.join(then[at : at + 20])}"
            alias, following = [" ", "as", " ", old], slice(at + 1, at + 5)
            if now[following] == alias != then[following]:
                del now[following]
    return "something was added at the end" if len(now) > len(then) else None


def fault(binary: str, folder: Path, seed: int, repairs: Counter[str]) -> str | None:
    def thalweg(*arguments: str) -> list[str]:
        subprocess.run([binary, *arguments], cwd=folder, capture_output=True, text=True, check=True)
        header, *rows = (folder / "out.csv").read_text(encoding="utf-8").splitlines()
        return [header, *(rows if flow.ordered else sorted(rows))]

    rng, file = random.Random(seed), folder / "flow.yaml"
    flow, in_files = flows.flow(rng), rng.random() < 0.25
    before, sources = flow_text(rng, flow, in_files)
    renames = choose(rng, list(sources))
    owners = {name: f"random.{source}" if in_files else f"db.{name}" for name, source in sources.items()}
    arguments = [f"--rename={owners[name]}.{old}={new}" for name in renames for old, new in renames[name].items()]
    file.write_text(before, encoding="utf-8")
    try:
        write_tables(seed, folder, {})
        wanted = thalweg("run", "flow.yaml", "--threads=1")
        write_tables(seed, folder, renames)
        thalweg("sync", "--apply", *arguments)
        found, after = thalweg("run", "flow.yaml", "--threads=1"), file.read_text(encoding="utf-8")
    except subprocess.CalledProcessError as error:
        return f"{arguments}\n{before}\n{error.cmd[1]} ended with {error.returncode}: {error.stderr}"
    repairs["at the source" if "rename:" in after else "in place" if after != before else "not needed"] += 1
    cause = "the rows differ" if found != wanted else unexpected_change(before, after, renames)
    return cause and f"{arguments}\n{before}\n{after}\n{cause}"


def main(binary: str, first: int, count: int) -> int:
    faults, repairs = 0, Counter[str]()
    for seed in range(first, first + count):
        with tempfile.TemporaryDirectory() as folder:
            if found := fault(binary, Path(folder), seed, repairs):
                faults += 1
                print(f"seed {seed}: {found}", end="\n\n", flush=True)
    print(f"{faults} of {count} repairs are wrong; {dict(repairs)}")
    # A `rename` at the source is always right, and would hide a repair that never follows a name.
    return int(faults > 0 or repairs["in place"] < repairs["at the source"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
