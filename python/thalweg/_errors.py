"""Why a check or a run did not succeed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ._report import Report, filled, read_report


@dataclass(frozen=True)
class Diagnostic:
    """One mistake or warning. `str` gives it as the command shows it, with the spot underlined."""

    severity: str
    """`error` or `warning`."""
    code: str
    message: str
    help: str | None
    file: str
    line: int
    column: int
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class RefusedRow:
    step: str
    column: str | None
    value: str | None
    reason: str
    row: dict[str, str | None]
    file: str | None = None
    line: int | None = None
    """In an input, the row's number, from 1."""


class Error(Exception):
    diagnostics: Sequence[Diagnostic] = ()
    report: Report | None = None
    """What a run had counted when it failed."""


class MistakeError(Error):
    """The call, the YAML, the catalog or a file's header is at fault, so trying again does not help."""


class RunError(Error):
    """A run failed on a value or on the outside world."""

    row: RefusedRow | None = None
    """The first refused row, if that is the cause."""


class CancelledError(RunError):
    """The run was cancelled through `cancel`, or its stream was closed."""


def read_diagnostics(found: list[dict[str, Any]]) -> list[Diagnostic]:
    return [filled(Diagnostic, each["parts"] | each["parts"]["span"], text=each["text"]) for each in found]


def read(text: str) -> Error:
    """Is called by the native module."""
    parts = json.loads(text)
    kind = MistakeError if parts["is_mistake"] else CancelledError if parts["is_cancelled"] else RunError
    error = kind(parts["message"])
    error.diagnostics = read_diagnostics(parts["diagnostics"])
    error.report = parts["report"] and read_report(parts["report"])
    if isinstance(error, RunError) and parts["row"]:
        error.row = filled(RefusedRow, parts["row"])
    return error
