"""Checks that each module of the engine names only those before it in the table of docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE = ROOT / "engine/src"


def order() -> list[str]:
    table = (ROOT / "docs/architecture.md").read_text().split("| In `engine/src/`")[1].split("\n\n")[0]
    return [name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)`", row.split("|")[1])]


def homes() -> dict[str, str]:
    """The module of each name that the crate's root offers."""
    exports = re.findall(r"^pub use (\w+)::([^;]*);", (SOURCE / "lib.rs").read_text(), re.MULTILINE)
    return {name: module for module, names in exports for name in re.findall(r"\w+", names)}


def named(code: str) -> Iterator[str]:
    """The first word after each `crate::`, or of each path in its braces."""
    for word, braces in re.findall(r"\bcrate::(?:(\w+)|(\{[^;]*))", code):
        yield from [word] if word else re.findall(r"(?<=[{,])\s*(\w+)", re.sub(r"::\{[^}]*\}", "", braces))


def faults() -> Iterator[str]:
    rank, home = {module: at for at, module in enumerate(order())}, homes()
    modules = {path.stem for path in SOURCE.iterdir()} - {"lib"}
    yield from (f"`{module}` is in only one of {SOURCE} and the table" for module in sorted(modules ^ rank.keys()))
    for file in sorted(SOURCE.rglob("*.rs")):
        own = Path(file.relative_to(SOURCE).parts[0]).stem
        for name in sorted(set(named(file.read_text()))):
            module = name if name in rank else home.get(name, "")
            if rank.get(module, -1) > rank.get(own, len(rank)):
                yield f"{file.relative_to(ROOT)} uses `crate::{name}`, but `{module}` comes after `{own}`"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
