"""Does one job with a peer other than DuckDB, and prints its seconds. Starting Python and loading are not counted."""

import importlib
import sys
import time
from functools import partial
from pathlib import Path

from durable import sync
from job import jobs_of

# What a peer would otherwise load while it is timed.
LIBRARIES = {
    "ADBC": ["adbc_driver_sqlite.dbapi", "pyarrow.dataset"],
    "arrow-odbc": ["arrow_odbc"],
    "pandas": ["pandas", "lxml.etree"],
}


def main(peer: str, name: str, data: Path) -> None:
    job = jobs_of(name.partition(".")[0])[name]
    if (work := job.others.get(peer)) is None:
        import with_polars

        work = partial(with_polars.run, job)
    for library in LIBRARIES.get(peer, []):
        importlib.import_module(library)
    start = time.perf_counter()
    work(data, Path(job.output))
    sync(job.output)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
