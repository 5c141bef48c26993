"""Times flows through the command, Rust and Python in turn, and then many runs of a small flow in one process."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent


def build(profile: str) -> dict[str, str]:
    """The file that each target of ours makes, by its name."""
    targets = ["-p", "thalweg", "-p", "thalweg-python", "--lib", "--bin", "thalweg", "--bench", "embedded"]
    command = ["cargo", "build", "--locked", "--profile", profile, "--message-format=json-render-diagnostics", *targets]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    built = [each for each in messages if each["reason"] == "compiler-artifact" and each["target"]["kind"] != ["lib"]]
    return {each["target"]["name"]: each["executable"] or each["filenames"][0] for each in built}


def lap(command: list[str], flow: Path, scratch: Path, times_itself: bool) -> float:
    """Each lap has a folder of its own, so that none replaces another's file."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        shutil.copyfile(flow, Path(folder, "flow.yaml"))
        started = time.perf_counter()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - started
    if done.returncode:
        sys.exit(f"{flow}: {' '.join(command)} failed:\n{done.stderr}")
    return float(done.stdout) if times_itself else seconds


def compare(command: str, programs: dict[str, list[str]], options: argparse.Namespace, scratch: Path) -> None:
    calls = {"command": [command, "run", "flow.yaml", *(f"--set={each}" for each in options.set)]}
    calls |= {name: [*program, "flow", "flow.yaml", *options.set] for name, program in programs.items()}
    print("| Flow | The command | Rust | Python |\n|---|--:|--:|--:|")
    for flow in options.flows:
        laps = [
            [lap(call, flow, scratch, times_itself=name != "command") for name, call in calls.items()]
            for _ in range(options.turns + 1)
        ]
        whole, *others = map(statistics.median, zip(*laps[1:], strict=True))
        cells = [f"{seconds:.3f} s, {seconds / whole - 1:+.1%}" for seconds in others]
        print(f"| `{flow.stem}` | {whole:.3f} s | {' | '.join(cells)} |", flush=True)
    print()


def rerun(programs: dict[str, list[str]], runs: int) -> None:
    print(f"| {runs:,} runs on 1,000 rows | Median | 99th percentile | Growth: memory | Threads | Open files |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, program in programs.items():
        printed = subprocess.check_output([*program, "rerun", str(HERE / "rerun.yaml"), str(runs)])
        median, slow, grown, threads, files = map(float, printed.split())
        growth = f"{grown / 1e3:+.0f} kB | {threads:+.0f} | {files:+.0f}"
        print(f"| {name} | {median * 1e3:.2f} ms | {slow * 1e3:.2f} ms | {growth} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("benches/embedded/run", description=__doc__)
    parser.add_argument("flows", nargs="*", type=Path, metavar="FLOW", help="runs from a copy in an empty folder")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a variable of the flows")
    parser.add_argument("--turns", type=int, default=7, help="the median of so many runs counts, after one to warm up")
    parser.add_argument("--reruns", type=int, default=10_000, help="how often the small flow runs; 0 leaves it out")
    parser.add_argument("--profile", default="release", help="cargo's; `dev` only shows that this script works")
    options = parser.parse_intermixed_args()

    built = build(options.profile)
    # Beside the build, since the folder for temporary files may lie in memory.
    with tempfile.TemporaryDirectory(dir=Path(built["thalweg"]).parent) as scratch:
        package = shutil.copytree(ROOT / "python/thalweg", Path(scratch, "thalweg"))
        Path(package, "_thalweg.abi3.so").symlink_to(built["_thalweg"])
        os.environ["PYTHONPATH"] = scratch
        programs = {"Rust": [built["embedded"]], "Python": [sys.executable, str(HERE / "through_python.py")]}
        if options.flows:
            compare(built["thalweg"], programs, options, Path(scratch))
        if options.reruns:
            rerun(programs, options.reruns)


if __name__ == "__main__":
    main()
