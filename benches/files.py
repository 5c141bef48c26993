"""Times many small files, archives, partitions and XML beside DuckDB, Polars and pandas.

Usage: benches/files.py THALWEG [JOB...], with duckdb, polars, pyarrow, pandas and lxml installed.
Each figure is the best of two. A peer's excludes its start and its imports; Thalweg's is the whole process.
"""

import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

INPUTS = """
import duckdb, itertools, os
duckdb.sql('''create table orders as select
    range as id, hash(range) % 150000 as customer, (hash(range + 1) % 50000000 / 100)::decimal(12,2) as total,
    date '2018-01-01' + (hash(range + 2) % 2400)::int as day, 'class ' || hash(range + 3) % 5 as priority,
    'note ' || md5((range % 50000)::text) as note from range(1500000)''')
for name in ["orders.csv", "orders.csv.gz", "orders.csv.zst"]:
    duckdb.sql(f"copy orders to '{name}'")
duckdb.sql("copy (from orders limit 100000) to 'few.csv'")
os.mkdir("small")
lines = open("orders.csv")
header = next(lines)
for number in range(10000):
    open(f"small/{number:05}.csv", "w").write(header + "".join(itertools.islice(lines, 20)))
"""


@dataclass
class Job:
    source: str
    target: str
    partition_by: str = ""

    def flow(self) -> str:
        partitions = f", partition_by: [{self.partition_by}]" if self.partition_by else ""
        target = f"{{target: output, file: {self.target}{partitions}}}"
        return f'flow: job\nsources: {{input: {{file: "{self.source}"}}}}\ntransforms: [{target}]\n'

    def peers(self) -> dict[str, str]:
        source, target, key = self.source, f"peer-{self.target}", self.partition_by
        if target.endswith(".xml"):
            return {"pandas": f"pandas.read_csv('{source}').to_xml('{target}', index=False, pretty_print=False)"}
        if source.endswith(".xml"):
            return {"pandas": f"pandas.read_xml('{source}').to_parquet('{target}')"}
        options = f"(format parquet, partition_by {key}, overwrite)" if key else ""
        if key:
            sink = f"sink_parquet(polars.PartitionBy('polars-{target}', key='{key}'), compression='snappy', mkdir=True)"
        elif target.endswith(".parquet"):
            sink = f"sink_parquet('{target}', compression='snappy')"
        else:
            sink = f"sink_csv('{target}', compression='{'gzip' if target.endswith('.gz') else 'zstd'}')"
        return {
            "duckdb": f"duckdb.sql(\"copy (from '{source}') to '{target}' {options}\")",
            "polars": f"polars.scan_csv('{source}', try_parse_dates=True).{sink}",
        }


JOBS = {
    "small-files": Job("small/*.csv", "small.parquet"),
    "read-gzip": Job("orders.csv.gz", "gzip.parquet"),
    "read-zstd": Job("orders.csv.zst", "zstd.parquet"),
    "write-gzip": Job("orders.csv", "out.csv.gz"),
    "write-zstd": Job("orders.csv", "out.csv.zst"),
    "5-partitions": Job("orders.csv", "priorities", "priority"),
    "2400-partitions": Job("orders.csv", "days", "day"),
    "write-xml": Job("few.csv", "out.xml"),
    "read-xml": Job("few.xml", "xml.parquet"),
}


def python(code: str, folder: Path) -> str:
    return subprocess.run(
        [sys.executable, "-c", code], cwd=folder, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def time_thalweg(thalweg: Path, job: Job, folder: Path) -> float:
    (folder / "flow.yaml").write_text(job.flow())
    start = time.perf_counter()
    subprocess.run([thalweg, "run", "flow.yaml"], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def time_peer(peer: str, code: str, folder: Path) -> float:
    timed = f"import time, {peer}\nstart = time.perf_counter()\n{code}\nprint('\\n', time.perf_counter() - start)"
    return float(python(timed, folder).split()[-1])


def main() -> None:
    thalweg = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        python(INPUTS, folder)
        time_thalweg(thalweg, Job("few.csv", "few.xml"), folder)
        for name in sys.argv[2:] or JOBS:
            job = JOBS[name]
            times = {"thalweg": min(time_thalweg(thalweg, job, folder) for _ in range(2))}
            times |= {peer: min(time_peer(peer, code, folder) for _ in range(2)) for peer, code in job.peers().items()}
            print(f"{name:16}", *(f"{tool} {seconds:.2f} s " for tool, seconds in times.items()), flush=True)


if __name__ == "__main__":
    main()
