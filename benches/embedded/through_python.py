"""The Python side of `benches/embedded/run`. Takes and prints what main.rs does."""

import os
import sys
import time
from decimal import Decimal
from pathlib import Path

import thalweg

ROWS = 1_000


def size() -> list[int]:
    """Resident bytes, threads and open files."""
    kib = Path("/proc/self/status").read_text().partition("RssAnon:")[2].split()[0]
    return [int(kib) * 1024, len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))]


def rerun(flow: thalweg.Flow, runs: int) -> None:
    import polars as pl

    columns = {
        "id": range(ROWS),
        "country": [f"c{n % 20}" for n in range(ROWS)],
        "amount": [Decimal(n * 37).scaleb(-2) for n in range(ROWS)],
    }
    inputs = {"orders": pl.DataFrame(columns).cast({"amount": pl.Decimal(15, 2)})}
    flow.check(inputs=inputs)
    seconds, sizes = memoryview(bytearray(8 * runs)).cast("d"), []
    for count in [runs // 10 + 1, runs]:
        for at in range(count):
            started = time.perf_counter()
            output = flow.run(inputs=inputs).output
            seconds[at] = time.perf_counter() - started
            assert len(output)
        sizes.append(size())
    ordered = sorted(seconds)
    print(
        ordered[runs // 2], ordered[runs * 99 // 100], *(after - before for before, after in zip(*sizes, strict=True))
    )


def main() -> None:
    match sys.argv[1:]:
        case ["flow", file, *assignments]:
            started = time.perf_counter()
            thalweg.run(file, variables=dict(assignment.split("=", 1) for assignment in assignments))
            print(time.perf_counter() - started)
        case ["rerun", file, runs]:
            rerun(thalweg.Flow(file), int(runs))


if __name__ == "__main__":
    main()
