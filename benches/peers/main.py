"""Times whole jobs, from file to durable file, with Thalweg and its peers in turn. Prints a Markdown table."""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import duckdb
from data import make
from job import Job, all_jobs, filled

HERE = Path(__file__).parent
READ_BY_DUCKDB = {".csv", ".gz", ".json", ".jsonl", ".parquet", ".zst"}
DATASTORES = {
    "here": "{type: delta, path: .}",
    "inputs": "{type: delta, path: '${DATA}'}",
    "out_db": "{type: sqlite, path: out.db}",
    "input_db": "{type: sqlite, path: '${DATA}/all_sales.db'}",
    "out_odbc": "{type: odbc, connection: 'Driver=SQLite3;Database=odbc.db'}",
    "input_odbc": "{type: odbc, connection: 'Driver=SQLite3;Database=${DATA}/all_sales.db'}",
    "shop": "{type: rest, url: '${env:SERVER_URL}', openapi: '${DATA}/shop.yaml'}",
    "erp": "{type: odata, url: '${env:SERVER_URL}'}",
}


class JobFailed(Exception):
    pass


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_bytes / 1e6:.0f} MB"


def place(name: str) -> str:
    """The keys by which a flow names an output."""
    if datastore := {"out.db": "out_db", "odbc.db": "out_odbc"}.get(name):
        return f"datastore: {datastore}, object: sales"
    return f"datastore: here, object: {name}" if name.endswith(".delta") else f"file: {name}"


def with_datastores(flow: str) -> str:
    used = ", ".join(f"{name}: {keys}" for name, keys in DATASTORES.items() if f"datastore: {name}" in flow)
    return f"{flow}\ndatastores: {{{used}}}\n"


def flow(job: Job, data: Path, rows: int) -> str:
    read = [each for each in job.inputs if each != job.old]
    sources = job.sources or "\n".join(f"{i.name}: {{file: {json.dumps(str(data / i.file))}}}" for i in read)
    steps = [job.steps, f"- {{target: output, {place(job.output)}, {job.target}}}"]
    blocks = [textwrap.indent(textwrap.dedent(block), "  ") for block in [sources, *steps]]
    return filled(
        with_datastores("\n".join(["flow: job", "sources:", blocks[0], "transforms:", *blocks[1:]])), data, rows
    )


def measure(command: list[str], folder: Path, times_itself: bool) -> Cost:
    launcher = [sys.executable, "-S", str(HERE / "measure.py")]
    done = subprocess.run([*launcher, *command], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise JobFailed(f"{folder.name} failed:\n{done.stderr}")
    *printed, seconds, peak_bytes = done.stdout.split()
    return Cost(float(printed[-1] if times_itself else seconds), int(peak_bytes))


def readable(output: Path, thalweg: str) -> Path:
    """The output itself, or else its rows as Parquet."""
    if output.suffix in READ_BY_DUCKDB:
        return output
    copy = f"flow: copy\nsources: {{a: {{{place(output.name)}}}}}\ntransforms: [{{target: b, file: copy.parquet}}]"
    output.with_name("copy.yaml").write_text(filled(with_datastores(copy), output.parent, 0))
    measure([thalweg, "run", "copy.yaml"], output.parent, times_itself=False)
    return output.with_name("copy.parquet")


def compare(job: Job, ours: Path, theirs: Path) -> None:
    """Stacking the two gives each column one type, so that equal values have equal hashes."""
    position = ", row_number() over () as _position" if job.ordered else ""
    sides = " union all by name ".join(
        f"select {side} as _side, *{position} from '{path}'" for side, path in enumerate([ours, theirs])
    )
    sums = "select count(*), sum(hash(row(*columns(* exclude (_side)))))"
    found = duckdb.execute(f"{sums} from ({sides}) group by _side order by _side").fetchall()
    if len(found) != 2 or found[0] != found[1]:
        raise JobFailed(f"Thalweg and {theirs.parent.name} give other rows; their counts and checksums are {found}")


@contextmanager
def serving(script: str | None, data: Path) -> Iterator[None]:
    if script is None:
        yield
        return
    with subprocess.Popen([sys.executable, "-B", HERE / script, data], stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        os.environ["SERVER_URL"] = server.stdout.readline().strip()
        try:
            yield
        finally:
            server.terminate()


def race(name: str, job: Job, options: argparse.Namespace) -> dict[str, Cost]:
    data = options.cache.resolve() / str(options.rows)
    data.mkdir(parents=True, exist_ok=True)
    for each in job.inputs:
        make(each, data, options.rows)
    thalweg = str(options.thalweg.resolve())
    commands = {
        "Thalweg": [*options.through, "flow", "flow.yaml"] if options.through else [thalweg, "run", "flow.yaml"]
    }
    for peer in job.peers:
        if peer.lower() not in options.without:
            commands[peer] = [sys.executable, "-B", str(HERE / "peer.py"), peer, name, str(data), str(options.rows)]
    with tempfile.TemporaryDirectory(dir=data) as scratch, serving(job.server, data):
        outputs = {engine: Path(scratch, engine, job.output) for engine in commands}
        for output in outputs.values():
            output.parent.mkdir()
        outputs["Thalweg"].with_name("flow.yaml").write_text(flow(job, data, options.rows))
        costs: dict[str, list[Cost]] = {engine: [] for engine in commands}
        for _ in range(options.turns):
            for engine, command in commands.items():
                shutil.rmtree(outputs[engine], ignore_errors=True)
                outputs[engine].unlink(missing_ok=True)
                shutil.rmtree(outputs[engine].with_name("catalog"), ignore_errors=True)
                if job.old and (data / job.old.file).is_dir():
                    shutil.copytree(data / job.old.file, outputs[engine], copy_function=os.link)
                elif job.old and job.output.endswith(".db"):
                    shutil.copyfile(data / job.old.file, outputs[engine])
                    os.sync()
                elif job.old and engine == "Thalweg":
                    outputs[engine].hardlink_to(data / job.old.file)
                times_itself = engine != "Thalweg" or bool(options.through)
                costs[engine].append(measure(command, outputs[engine].parent, times_itself))
        ours, *theirs = (readable(output, thalweg) for output in outputs.values())
        for output in theirs:
            compare(job, ours, output)
    return {engine: min(turns) for engine, turns in costs.items()}


def line(name: str, costs: dict[str, Cost]) -> str:
    ours, *_ = costs.values()
    peers = sorted((cost, engine) for engine, cost in costs.items() if engine != "Thalweg")
    fastest = [f"{engine} | {cost} | {cost.seconds / ours.seconds:.2f}" for cost, engine in peers[:1]]
    return f"| `{name}` | {ours} | {fastest[0] if fastest else '| |'} |"


def main() -> int:
    jobs = all_jobs()
    parser = argparse.ArgumentParser("benches/peers/run", description=__doc__, epilog="Jobs: " + ", ".join(jobs))
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="a job or a family; by default all")
    parser.add_argument("--thalweg", type=Path, required=True, metavar="BINARY", help="a release build")
    parser.add_argument(
        "--through", type=shlex.split, metavar="PROGRAM", help="one of benches/embedded, by its whole path"
    )
    parser.add_argument("--rows", type=int, default=5_000_000, help="the size of the main input")
    parser.add_argument("--turns", type=int, default=3, help="the best of so many runs counts")
    parser.add_argument("--without", type=str.lower, action="append", default=[], metavar="PEER", help="skips a peer")
    parser.add_argument("--cache", type=Path, required=True, help="where inputs are kept; `run` has a default")
    options = parser.parse_intermixed_args()
    chosen = []
    for word in options.jobs:
        chosen += [name for name in jobs if word in (name, *name.split("."))] or parser.error(f"no job is `{word}`")

    duckdb.execute("set enable_progress_bar = false")
    print("| Job | Thalweg | Fastest peer | Its cost | Ratio |\n|---|--:|---|--:|--:|")
    status = 0
    for name in chosen or jobs:
        try:
            print(line(name, race(name, jobs[name], options)), flush=True)
        except JobFailed as failure:
            print(f"{name}: {failure}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
