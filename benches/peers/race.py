"""Times one job on each side in turn, and checks that all give the same rows."""

import filecmp
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from checksum import Output
from data import make
from flow import copy_to_parquet, flow
from job import Job
from results import COMMAND, Cost, Result
from statement import statement

HERE = Path(__file__).resolve().parent
PYTHON = [sys.executable, "-B"]
READ_BY_DUCKDB = {".csv", ".gz", ".json", ".jsonl", ".parquet", ".zst"}


class JobFailed(Exception):
    pass


@dataclass(frozen=True)
class Rules:
    thalweg: Path
    # Programs that embed Thalweg, by name.
    through: dict[str, list[str]]
    without: list[str]
    data: Path
    rows: int
    turns: int
    whole: bool


def race(name: str, job: Job, rules: Rules, earlier: Result | None) -> Result:
    """The peers of an earlier result stand in for a new run of theirs."""
    for each in job.inputs:
        make(each, rules.data, rules.rows)
        warm(rules.data / each.file)
    reused = {peer: replace(cost, reused=True) for peer, cost in earlier.peers.items()} if earlier else {}
    checksums = dict(earlier.checksums) if earlier else {}
    ours = {COMMAND: [str(rules.thalweg), "run", "flow.yaml"]}
    ours |= {side: [*program, "flow", "flow.yaml"] for side, program in rules.through.items()}
    wanted = [peer for peer in job.peers if peer.lower() not in rules.without and peer not in reused]
    theirs = {peer: peer_command(peer, name, job, rules) for peer in wanted}

    with tempfile.TemporaryDirectory(dir=rules.data) as scratch, serving(job.server, rules.data):
        costs: dict[str, list[Cost]] = {side: [] for side in ours | theirs}
        for _ in range(rules.turns):
            for side, command in (ours | theirs).items():
                prepare(Path(scratch, side), job, rules, for_thalweg=side in ours)
                times_itself = side != COMMAND and not (rules.whole or job.small)
                costs[side].append(measure(command, Path(scratch, side), times_itself))

        files = {side: readable(Path(scratch, side, job.output), rules.thalweg) for side in costs}
        outputs = {side: Output(file, job.ordered) for side, file in files.items()}
        reference = outputs[COMMAND]
        embedded = [side for side in rules.through if not filecmp.cmp(files[side], files[COMMAND], shallow=False)]
        checksums |= {side: outputs[side].checksum(reference.columns) for side in [*theirs, *embedded]}
        for side, expected in checksums.items():
            if (found := reference.checksum(expected.columns)) != expected:
                raise JobFailed(f"the command and {side} give other rows:\n{found}\n{expected}")

    peers = reused | {peer: min(costs[peer]) for peer in theirs}
    return Result({side: min(costs[side]) for side in ours}, peers, {peer: checksums[peer] for peer in peers})


def peer_command(peer: str, name: str, job: Job, rules: Rules) -> list[str]:
    if peer == "DuckDB":
        return [*PYTHON, str(HERE / "with_duckdb.py"), statement(job, rules.data, rules.rows), job.output]
    return [*PYTHON, str(HERE / "peer.py"), peer, name, str(rules.data)]


def warm(path: Path) -> None:
    """Brings an input into the page cache, or the side that goes first would pay for the disk."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb") as content:
            while content.read(1 << 20):
                pass


def prepare(folder: Path, job: Job, rules: Rules, for_thalweg: bool) -> None:
    """Leaves in the folder only what a side starts from."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    if for_thalweg:
        (folder / "flow.yaml").write_text(flow(job, rules.data, rules.rows))
    if job.old is None:
        return
    old, output = rules.data / job.old.file, folder / job.output
    if old.is_dir():
        shutil.copytree(old, output, copy_function=os.link)
    elif output.suffix == ".db":
        shutil.copyfile(old, output)
        os.sync()
    elif for_thalweg:
        output.hardlink_to(old)


def measure(command: list[str], folder: Path, times_itself: bool) -> Cost:
    launcher = [sys.executable, "-S", str(HERE / "measure.py")]
    done = subprocess.run([*launcher, *command], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise JobFailed(f"{folder.name} failed:\n{done.stderr}")
    *printed, cpu_seconds, seconds, peak_bytes = done.stdout.split()
    return Cost(float(printed[-1] if times_itself else seconds), float(cpu_seconds), int(peak_bytes))


def readable(output: Path, thalweg: Path) -> Path:
    """The output itself, or else its rows as Parquet."""
    if output.suffix in READ_BY_DUCKDB:
        return output
    output.with_name("copy.yaml").write_text(copy_to_parquet(output))
    measure([str(thalweg), "run", "copy.yaml"], output.parent, times_itself=False)
    return output.with_name("copy.parquet")


@contextmanager
def serving(script: str | None, data: Path) -> Iterator[None]:
    if script is None:
        yield
        return
    with subprocess.Popen([*PYTHON, HERE / script, data], stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        os.environ["SERVER_URL"] = server.stdout.readline().strip()
        try:
            yield
        finally:
            server.terminate()
