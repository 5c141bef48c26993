"""Times what the history costs a small flow, and `runs` and every page of the monitor on a long history.

python3 benches/history.py target/release/thalweg
"""

import argparse
import json
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path

COLUMNS = [f"c{number}" for number in range(16)]
NAMES = 40
FILES = {
    "thalweg.yaml": "project: bench\ndatastores: {local: {type: sqlite, path: local.db}}\n",
    "in.csv": "\n".join([",".join(COLUMNS), *(",".join([str(row)] * len(COLUMNS)) for row in range(1000))]) + "\n",
    "flow.yaml": "flow: lone\nsources: {input: {file: in.csv}}\ntransforms: [{target: output, file: out.parquet}]\n",
    "checked.yaml": """flow: checked
rejects: {file: rejects.jsonl}
sources: {input: {file: in.csv, changes: {by: snapshot, key: [c0]}}}
transforms:
  - {validate: valid, rules: {large: c0 >= 2}}
  - {target: output, datastore: local, object: numbers, create: true, mode: upsert, key: [c0]}
""",
    "task.yaml": """task: hourly
schedule: {every: 1h, start: 2024-01-01T00:00:00Z, end: 2024-01-03T00:00:00Z}
steps:
  - script: print($WINDOW_START);
  - flow: checked.yaml
""",
}


def report(label: str, work: Callable[[], object], repeats: int) -> None:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append((time.perf_counter() - start) * 1000)
    print(f"{label:<64}{statistics.median(times):>8.1f}{max(times):>8.1f}", flush=True)


def lengthen(project: Path, runs: int) -> None:
    """Copies the first run until there are so many. All fall in the last day, the worst case for the overview."""
    database = sqlite3.connect(project / ".thalweg/history/runs.db")
    (last,) = database.execute("SELECT max(id) FROM runs").fetchone()
    changed = {
        "id": "n",
        "name": f"iif(n % 2, name, 'task_' || n % {2 * NAMES})",
        "status": "iif(n % 17, status, 'failed')",
        "started": f"started - ({runs} - n) * (80000000 / {runs})",
        "window_start": "window_start - n * 3600000",
        "run": "n",
        "flow_run": "iif(flow_run IS NULL, NULL, hex(randomblob(18)))",
    }
    numbers = f"WITH RECURSIVE numbers (n) AS (SELECT {last + 1} UNION ALL SELECT n + 1 FROM numbers WHERE n < {runs})"
    for table, key in [("runs", "id"), ("steps", "run"), ("lines", "run"), ("rejects", "run")]:
        values = ", ".join(changed.get(row[1], row[1]) for row in database.execute(f"PRAGMA table_info({table})"))
        database.execute(f"{numbers} INSERT INTO {table} SELECT {values} FROM numbers, {table} WHERE {key} = 1")
    database.execute("UPDATE automaps SET last_run = ?", [runs])
    database.commit()
    database.close()


def pages(runs: int, subscription: str) -> list[str]:
    lists = ["", "?status=failed", "?status=killed", "?name=hourly&status=failed", f"?name=task_2&before={runs // 2}"]
    return [
        "/",
        *(f"/runs{query}" for query in [*lists, "?name=hourly&window=2024-01-01T00:00:00Z"]),
        *(f"/runs/{runs // 2}{rest}" for rest in ["", "/rejected"]),
        *["/tasks", "/task?name=hourly", "/windows", "/windows?task=hourly", "/subscriptions"],
        f"/subscription?name={urllib.parse.quote(subscription)}",
        *["/sync", "/deploy", "/metrics", "/api/runs", f"/api/runs/{runs // 2}"],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("thalweg", type=Path)
    parser.add_argument("--runs", type=int, default=100_000, help="the length of the long history")
    parser.add_argument("--repeats", type=int, default=40)
    options = parser.parse_args()
    command = str(options.thalweg.resolve())
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        for name, text in FILES.items():
            (project / name).write_text(text)

        def thalweg(call: str) -> None:
            subprocess.run([command, *call.split()], cwd=project, check=True, capture_output=True)

        def first_run() -> None:
            shutil.rmtree(project / ".thalweg", ignore_errors=True)
            thalweg("run flow.yaml")

        run_flow = partial(thalweg, "run flow.yaml")
        print(f"{'milliseconds':<64}{'median':>8}{'worst':>8}")
        (project / "thalweg.yaml").write_text(FILES["thalweg.yaml"] + "history: {runs: 0}\n")
        report("1,000 rows, no history", run_flow, options.repeats)
        (project / "thalweg.yaml").write_text(FILES["thalweg.yaml"] + f"history: {{runs: {options.runs}}}\n")
        report("1,000 rows, a project's first run", first_run, options.repeats)
        report("1,000 rows, a short history", run_flow, options.repeats)

        shutil.rmtree(project / ".thalweg")
        thalweg("schedule task.yaml --once")
        lengthen(project, options.runs)
        for call in ["runs", "runs hourly --status failed --json", f"runs {options.runs // 2}"]:
            report(f"thalweg {call}", partial(thalweg, call), options.repeats)

        serve = [command, "serve", "--listen", "0"]
        with subprocess.Popen(serve, cwd=project, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                assert server.stdout
                address = server.stdout.readline().decode().strip()
                opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

                def get(path: str) -> bytes:
                    with opener.open(address + path) as reply:
                        return bytes(reply.read())

                for path in pages(options.runs, json.loads(get("/api/subscriptions"))[0]["name"]):
                    report(path, partial(get, path), options.repeats)
            finally:
                server.terminate()
        report(f"1,000 rows, a history of {options.runs:,} runs", run_flow, options.repeats)


if __name__ == "__main__":
    main()
