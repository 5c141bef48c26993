"""Takes SQL and the output that it writes, and prints the seconds that DuckDB needs once it is loaded."""

import sys
import time

import duckdb
from durable import sync

start = time.perf_counter()
database = duckdb.connect()
database.execute("set enable_progress_bar = false")
database.execute(sys.argv[1])
sync(sys.argv[2])
print(time.perf_counter() - start)
