"""The manual's page."""

import re
import runpy
from pathlib import Path


def test_its_snippets_run():
    page = Path(__file__).parents[2] / "docs/python.md"
    snippets = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    assert len(snippets) >= 3
    Path("page.py").write_text("\n".join(snippets))
    runpy.run_path("page.py")
