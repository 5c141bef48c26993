"""Runs flows alone and on a cluster on loopback, checks that both load the same rows, and prints the overhead.

Each flow is copied to a scratch folder, so it must name its sources by absolute paths, and load one local CSV, JSON or
Parquet file.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb


@contextmanager
def member(thalweg: Path, *arguments: str) -> Iterator[str]:
    """A scheduler or an executor, and the address that it listens on."""
    command = [str(thalweg), "cluster", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            line = process.stdout.readline() if process.stdout else ""
            if not line:
                sys.exit(f"{' '.join(command)} did not start")
            yield line.split()[2]
        finally:
            process.terminate()


def run(command: list[str], folder: Path) -> tuple[float, object]:
    """The seconds of the whole process, and what it did: its counts and a digest of the rows, in any order."""
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr)
    report = json.loads(done.stdout)
    target = folder / report["target"]
    reader = "read_csv(?, all_varchar = true)" if ".csv" in target.suffixes else "query_table(?)"
    digest = duckdb.execute(f"select count(*), sum(hash(loaded)) from {reader} loaded", [str(target)]).fetchall()
    target.unlink()
    return seconds, ({name: count for name, count in report.items() if name.startswith("rows_")}, digest)


def compare(flow: Path, args: argparse.Namespace, cluster: str) -> tuple[float, float]:
    """The median seconds alone and on the cluster. The two take turns."""
    alone = [str(args.thalweg), "run", flow.name, "--json", *(f"--set={value}" for value in args.set)]
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(flow, scratch)
        turns = [
            (run(alone, Path(scratch)), run([*alone, "--cluster", cluster], Path(scratch))) for _ in range(args.runs)
        ]
    for (_, expected), (_, outcome) in turns:
        if outcome != expected:
            sys.exit(f"{flow.name} gives {outcome} on the cluster, but {expected} alone")
    return statistics.median(turn[0][0] for turn in turns), statistics.median(turn[1][0] for turn in turns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flows", nargs="+", type=Path)
    parser.add_argument("--thalweg", required=True, type=lambda path: Path(path).resolve())
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--executors", type=int, default=2, help="they share this machine's cores")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()

    threads = max(1, (os.cpu_count() or 1) // args.executors)
    with ExitStack() as members:
        cluster = members.enter_context(member(args.thalweg, "scheduler", "--port=0"))
        for _ in range(args.executors):
            members.enter_context(member(args.thalweg, "executor", f"--scheduler={cluster}", f"--threads={threads}"))
        print("| Flow | Alone | On the cluster | Overhead |\n|---|--:|--:|--:|")
        for flow in args.flows:
            alone, spread = compare(flow, args, cluster)
            print(f"| `{flow.stem}` | {alone:.2f} s | {spread:.2f} s | {spread / alone - 1:+.0%} |", flush=True)
    print(f"\nThe same rows and counts, with {args.executors} executors of --threads {threads}.")


if __name__ == "__main__":
    main()
