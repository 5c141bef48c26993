"""Times whole jobs, from file to durable file, with Thalweg and its peers in turn. Prints a Markdown table."""

import argparse
import os
import shlex
import sys
from pathlib import Path

import duckdb
import table
from data import make
from job import all_jobs
from plot import plot
from race import JobFailed, Rules, race
from results import Result, Saved


def program(argument: str) -> tuple[str, list[str]]:
    name, command = argument.split("=", 1)
    return name, shlex.split(command)


def parse(jobs: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("benches/peers/run", description=__doc__, epilog="Jobs: " + ", ".join(jobs))
    add = parser.add_argument
    add("jobs", nargs="*", metavar="JOB", help="a job or a family; by default all")
    add("--skip", action="append", default=[], metavar="JOB", help="leaves out a job or a family")
    add("--thalweg", type=Path, required=True, metavar="BINARY", help="a release build")
    add(
        "--through",
        type=program,
        action="append",
        default=[],
        metavar="NAME=PROGRAM",
        help="also times a program of benches/embedded, by its whole path",
    )
    add("--without", type=str.lower, action="append", default=[], metavar="PEER", help="leaves out a peer")
    add("--rows", type=int, default=5_000_000, help="the size of the main input")
    add("--turns", type=int, default=3, help="the best of so many runs counts")
    add("--whole", action="store_true", help="times each side as a whole process, with Python's start and imports")
    add("--results", type=Path, metavar="JSON", help="saves each job's result there, in place of an earlier one")
    add("--plot", type=Path, metavar="SVG", help="draws the times")
    add("--cache", type=Path, required=True, help="where inputs are kept; `run` has a default")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--reuse", action="store_true", help="takes the peers' costs and checksums from --results")
    instead("--show", action="store_true", help="times nothing, and shows what --results holds")
    instead("--prepare", action="store_true", help="only makes the inputs")
    options = parser.parse_intermixed_args()
    if (options.reuse or options.show) and not options.results:
        parser.error("--reuse and --show need --results")

    def named(words: list[str]) -> list[str]:
        found = []
        for word in words:
            found += [name for name in jobs if word in (name, *name.split("."))] or parser.error(f"no job is `{word}`")
        return found

    skipped = named(options.skip)
    options.jobs = [name for name in named(options.jobs) or jobs if name not in skipped]
    return options


def main() -> int:
    jobs = all_jobs()
    options = parse([*jobs])
    data = options.cache.resolve() / str(options.rows)
    if options.prepare:
        for name in options.jobs:
            for each in jobs[name].inputs:
                make(each, data, options.rows)
        return 0

    duckdb.execute("set enable_progress_bar = false")
    rules = Rules(
        options.thalweg.resolve(),
        dict(options.through),
        options.without,
        data,
        options.rows,
        options.turns,
        options.whole,
    )
    setting = f"{options.rows:,} rows" + ", as whole processes" * options.whole
    saved = Saved(options.results, setting)
    through = [*rules.through]
    if options.show:
        through = sorted({side for name in options.jobs if (kept := saved.get(name)) for side in [*kept.ours][1:]})
    results: dict[str, Result] = {}
    status = 0
    print(table.header(through))
    for name in options.jobs:
        if not options.show:
            try:
                saved.put(name, race(name, jobs[name], rules, saved.get(name) if options.reuse else None))
            except JobFailed as failure:
                print(f"{name}: {failure}", file=sys.stderr)
                saved.put(name, None)
                status = 1
        if result := saved.get(name):
            results[jobs[name].title or name] = result
            print(table.line(jobs[name].title or f"`{name}`", result, through), flush=True)
    print(table.summary([*results.values()]), end="")
    if options.plot and results:
        caption = f"From file to durable file, {setting}, {os.cpu_count()} cores. Shorter is better."
        options.plot.write_text(plot(results, caption))
    return status


if __name__ == "__main__":
    sys.exit(main())
