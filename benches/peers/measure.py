"""Runs a command, and prints its CPU seconds, its seconds and its peak bytes.

A child's peak starts at its parent's size, so this must be a small process of its own.
"""

import resource
import subprocess
import sys
import time

start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
unit = 1 if sys.platform == "darwin" else 1024
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, time.perf_counter() - start, used.ru_maxrss * unit)
sys.exit(status)
