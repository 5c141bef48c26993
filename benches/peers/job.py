"""What a job is. Each module in jobs/ is one family, and lists its jobs in JOBS."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Input:
    """A file of made-up data, kept between runs."""

    file: str
    # A DuckDB query, where {rows} is the size asked for and pick(i, salt, n) is a steady random number below n.
    # Or a function that writes so many rows to a path.
    make: str | Callable[[Path, int], None]
    # The types that each side is told for a CSV or JSON Lines file. Without them, each infers its own.
    schema: dict[str, str] | None = None
    delimiter: str = ","

    @property
    def name(self) -> str:
        return self.file.partition(".")[0]


@dataclass(frozen=True)
class Job:
    """One piece of work, from files to a file. In any text, ${DATA} is the inputs' folder and ${ROWS} the size."""

    name: str
    inputs: tuple[Input, ...]
    # The flow's steps as YAML, without the target. Each input is a source of its name.
    steps: str = ""
    # A query, where each input is a table of its name. Or whole statements, which write to ${OUTPUT}.
    duckdb: str | None = None
    # Gets a scan of each input, in order.
    polars: Callable[..., pl.LazyFrame] | None = None
    # Any other way to do it, by the peer's name. Gets the inputs' folder and the output's path.
    others: dict[str, Callable[[Path, Path], object]] = field(default_factory=dict)
    # Entries of `sources` as YAML, in place of those made from the inputs.
    sources: str | None = None
    # Its extension chooses the format.
    output: str = "out.parquet"
    # Whether the rows must also come in the same order.
    ordered: bool = False
    # More keys of the target, as in a YAML mapping on one line.
    target: str = ""
    # The one of the inputs that Thalweg's target holds at the start. It is no source of the flow. A table is
    # there for the peers too.
    old: Input | None = None
    # A script of this folder that serves the inputs' folder during the job, and prints its URL. That is $SERVER_URL.
    server: str | None = None
    # More keys of the flow, as YAML.
    settings: str = ""
    # Whether the input is small at any size, so that all sides are always timed as whole processes.
    small: bool = False
    # What tables and plots call the job, if not by its name.
    title: str = ""

    @property
    def peers(self) -> list[str]:
        return [peer for peer, work in [("DuckDB", self.duckdb), ("Polars", self.polars)] if work] + [*self.others]


def filled(text: str, data: Path, rows: int) -> str:
    return text.replace("${DATA}", str(data)).replace("${ROWS}", str(rows))


def all_jobs() -> dict[str, Job]:
    """By the name FAMILY.JOB."""
    families = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "jobs")])]
    return {name: job for family in families for name, job in jobs_of(family).items()}


def jobs_of(family: str) -> dict[str, Job]:
    """Loads only this family's libraries, which count toward a peer's memory."""
    return {f"{family}.{job.name}": job for job in importlib.import_module(f"jobs.{family}").JOBS}
