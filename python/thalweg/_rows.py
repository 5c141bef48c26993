"""The rows that a preview and a stream give."""

from __future__ import annotations

import atexit
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ._report import FlowReport, read_flow_report
from ._thalweg import Reader, Table, close_streams

if TYPE_CHECKING:
    from typing_extensions import Self

atexit.register(close_streams)


@dataclass(frozen=True)
class Preview:
    """The first rows at a step, for any library that reads Arrow."""

    rows: Table
    columns: list[tuple[str, str]]
    """Each name with its type, such as `decimal(15,2)`."""
    rows_rejected: int
    notes: list[str]

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self.rows.__arrow_c_stream__(requested_schema)


class Stream:
    """The rows of a running flow, to be read once. The run goes on only as fast as they are taken.

    If the run fails, reading fails: the rows are complete only when they end without an exception.
    """

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def batches(self) -> Iterator[Table]:
        batch = self._reader.next(is_first=True)
        while batch is not None:
            yield batch
            batch = self._reader.next(is_first=False)

    def report(self) -> FlowReport | None:
        """The report, once all rows are read. After a failure, this raises the run's own exception."""
        report = self._reader.report()
        return None if report is None else read_flow_report(json.loads(report))

    def close(self) -> None:
        """Cancels the run, unless all rows are read."""
        self._reader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        try:
            if any(raised):
                # A library that read the stream has raised an exception of its own for the run's.
                self._reader.report()
        finally:
            self.close()

    def __arrow_c_schema__(self) -> object:
        return self._reader.schema()

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self._reader.stream()
