"""Times change capture: a first load by `flag` beside `deduplicate`, and runs that find few changes or none."""

import argparse
import shutil
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb

SCHEMA = (
    "{seq: bigint, op: text, id: bigint, customer: bigint, status: text, price: 'decimal(15,2)', day: date, "
    "priority: text, clerk: text, rank: int, note: text}"
)
KEPT = "select: [id, customer, status, price, day, priority, clerk, rank, note]"
# Each key has one to four changes, in no order, and some of those delete it.
LOG = """
    select (version + {round} * 4) * 1000000000 + id as seq,
           if(version = 0, 'I', if(customer % 11 = version, 'D', 'U')) as op, id, customer,
           ['O', 'F', 'P'][id % 3 + 1] as status,
           ((hash(id, 2) % 40000000) / 100 + version + {round})::decimal(15,2) as price,
           date '1992-01-01' + (hash(id, 3) % 2400)::int as day,
           ['1-URGENT', '2-HIGH', '5-LOW'][id % 3 + 1] as priority, printf('Clerk#%09d', id % 1000) as clerk, 0 as rank,
           md5(id::text) || ' with a few more words' as note
    from (select range * 4 as id, (hash(range) % 150000)::bigint as customer from range({keys})), range(4) v(version)
    where version <= customer % 4 order by hash(seq)
"""
LOG_FILES = f"file: log/*.csv, schema: {SCHEMA}"
FLOWS = {
    "deduplicate": (
        LOG_FILES,
        f"{{deduplicate: d, key: id, latest_by: seq}}, {{query: q, where: op <> 'D', {KEPT}}}",
    ),
    "flag": (f"{LOG_FILES}, changes: {{by: flag, key: id, column: op, order: seq}}", f"{{query: q, {KEPT}}}"),
    "snapshot": ("file: deduplicate.parquet, changes: {by: snapshot, key: id}", "{query: q}"),
    "watermark": ("datastore: db, object: t, changes: {by: watermark, column: changed}", "{query: q}"),
}


def prepare(folder: Path, keys: int) -> None:
    (folder / "log").mkdir()
    add_log(folder, keys, 0)
    database = sqlite3.connect(folder / "source.db")
    database.execute("create table t (id integer primary key, changed integer)")
    database.executemany("insert into t values (?, ?)", ((key, key) for key in range(keys)))
    database.executescript("create index by_change on t (changed)")
    database.close()
    for name, (source, steps) in FLOWS.items():
        mode = "" if name == "deduplicate" else ", mode: upsert, key: id"
        (folder / f"{name}.yaml").write_text(
            f"flow: {name}\ndatastores: {{db: {{type: sqlite, path: source.db}}}}\nsources: {{a: {{{source}}}}}\n"
            f"transforms: [{steps}, {{target: b, file: {name}.parquet{mode}}}]\n"
        )


def add_log(folder: Path, keys: int, number: int) -> None:
    duckdb.execute(f"copy ({LOG.format(keys=keys, round=number)}) to '{folder}/log/{number:03}.csv'")


def forget(folder: Path, name: str) -> None:
    shutil.rmtree(folder / ".thalweg/subscriptions", ignore_errors=True)
    (folder / f"{name}.parquet").unlink(missing_ok=True)


def seconds(thalweg: Path, folder: Path, name: str, before: Callable[[], object] = lambda: None) -> float:
    before()
    started = time.perf_counter()
    subprocess.run([thalweg, "run", f"{name}.yaml", "--json"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser("benches/changes/run", description=__doc__)
    parser.add_argument("--thalweg", type=Path, required=True, metavar="BINARY", help="a release build")
    parser.add_argument("--keys", type=int, default=1_500_000, help="the log has 2.5 rows for each")
    parser.add_argument("--turns", type=int, default=5, help="the best of so many runs counts")
    options = parser.parse_args()
    duckdb.execute("set enable_progress_bar = false")
    with tempfile.TemporaryDirectory() as scratch:
        folder, turns = Path(scratch), range(options.turns)
        prepare(folder, options.keys)
        run = partial(seconds, options.thalweg.resolve(), folder)
        print("| Run | Time |\n|---|--:|")
        for name in FLOWS:
            first = min(run(name, partial(forget, folder, name)) for _ in turns)
            print(f"| `{name}`, first load | {first:.3f} s |", flush=True)
            if name != "deduplicate":
                print(f"| `{name}`, no changes | {min(run(name) for _ in turns):.3f} s |", flush=True)
            if name == "flag":
                sums = "select count(*), sum(hash(t)) from read_parquet(?) t"
                ours, theirs = (duckdb.execute(sums, [f"{folder}/{it}.parquet"]).fetchall() for it in list(FLOWS)[:2])
                if ours != theirs:
                    raise SystemExit("`flag` and `deduplicate` give other rows")
                few = min(run(name, partial(add_log, folder, 1000, turn + 1)) for turn in turns)
                print(f"| `{name}`, changes to 1,000 keys | {few:.3f} s |", flush=True)


if __name__ == "__main__":
    main()
