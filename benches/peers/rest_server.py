"""Runs the tests' REST simulator with a fifth of the rows, which it makes once and then replays."""

import runpy
import sys
from pathlib import Path

rows = int(Path(sys.argv[1]).name)
sys.argv[1:] = ["--quiet", "--orders", str(rows // 5)]
runpy.run_path(str(Path(__file__).parents[2] / "tests/servers/rest.py"))
