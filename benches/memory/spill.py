"""Runs the steps that spill on an input many times their memory limit, and checks their rows with DuckDB."""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import duckdb

MEASURE = Path(__file__).parent.parent / "peers" / "measure.py"
ROW_BYTES = 215
# A prime, so that `id` is a shuffle of `n`.
STRIDE = 2_147_483_647
SCHEMA = "{n: bigint, id: bigint, pair: bigint, note: text}"
SOURCE = f"{{file: in.csv, schema: {SCHEMA}}}"
TARGET = "{target: out, file: out.parquet}"
KEYED = "{target: out, file: out.parquet, mode: upsert, key: [id]}"
NOTE = "repeat(md5(cast(n as text)), 6)"
IS_INTACT = f"note = {NOTE}"


@dataclass(frozen=True)
class Job:
    name: str
    steps: tuple[str, ...]
    # The input's rows for each of the output's, and what holds for each of those. `total` is the input's count.
    shrinks: int
    holds: str
    sources: str = f"a: {SOURCE}"
    # It loads into what the job before it has left.
    goes_on: bool = False


JOBS = [
    Job(
        "join",
        ("{query: q, from: a, join: [{inner: b, on: a.id = b.n}], select: [a.id, b.n, b.note]}", TARGET),
        1,
        f"id = place * {STRIDE} % total and n = id and {IS_INTACT}",
        f"a: {SOURCE}, b: {SOURCE}",
    ),
    Job("sort", ("{query: q, order_by: [id]}", TARGET), 1, f"id = place and {IS_INTACT}"),
    Job(
        "group",
        ("{query: q, group_by: [note], select: [note, n: max(n), k: count(*)]}", TARGET),
        1,
        f"k = 1 and {IS_INTACT}",
    ),
    Job("deduplicate", ("{deduplicate: q, key: [pair]}", TARGET), 2, f"n = place + total // 2 and {IS_INTACT}"),
    Job(
        "snapshot",
        (KEYED,),
        1,
        f"n = place and {IS_INTACT}",
        f"a: {{file: in.csv, schema: {SCHEMA}, changes: {{by: snapshot, key: [id]}}}}",
    ),
    Job(
        "upsert",
        ("{query: q, select: [n, id, pair: n % 2, note]}", KEYED),
        1,
        f"n = place and pair = n % 2 and {IS_INTACT}",
        goes_on=True,
    ),
]


def run(thalweg: Path, folder: Path, sources: str, steps: tuple[str, ...], limit: int) -> tuple[float, float]:
    """Its seconds, and its peak in MiB."""
    (folder / "flow.yaml").write_text(f"flow: f\nsources: {{{sources}}}\ntransforms: [{', '.join(steps)}]\n")
    command = [sys.executable, str(MEASURE), str(thalweg), "run", "flow.yaml", "--memory", f"{limit}MiB"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    _, seconds, peak = map(float, done.stdout.split())
    return seconds, peak / 2**20


def check(job: Job, output: Path, rows: int) -> None:
    numbered = (
        f"select *, file_row_number as place, {rows} as total from read_parquet('{output}', file_row_number = true)"
    )
    found = duckdb.execute(f"select count(*), count_if({job.holds}) from ({numbered})").fetchone()
    if found != (rows // job.shrinks,) * 2:
        sys.exit(f"{job.name}: of its rows and its right rows, {found}, each should be {rows // job.shrinks}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("thalweg", type=lambda path: Path(path).resolve())
    parser.add_argument("jobs", nargs="*", help="by default all")
    parser.add_argument("--limit", type=int, default=512, help="in MiB")
    parser.add_argument("--times", type=int, default=10, help="the input's size, in limits")
    arguments = parser.parse_args()
    rows = arguments.times * arguments.limit * 2**20 // ROW_BYTES // 2 * 2
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        columns = f'n, id: n * {STRIDE} % {rows}, pair: n % {rows // 2}, note: "{NOTE}"'
        making = (f"{{query: q, select: [{columns}]}}", "{target: out, file: in.csv}")
        run(arguments.thalweg, folder, f"numbers: {{rows: {rows}}}", making, arguments.limit)
        print(f"{rows:,} rows, {(folder / 'in.csv').stat().st_size / 2**20:,.0f} MiB", flush=True)
        for job in (job for job in JOBS if job.name in arguments.jobs or not arguments.jobs):
            if not job.goes_on:
                (folder / "out.parquet").unlink(missing_ok=True)
            seconds, peak = run(arguments.thalweg, folder, job.sources, job.steps, arguments.limit)
            print(f"| {job.name} | {seconds:.0f} s | {peak:.0f} MiB | {peak / arguments.limit:.2f} |", flush=True)
            check(job, folder / "out.parquet", rows)


main()
