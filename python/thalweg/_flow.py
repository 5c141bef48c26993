"""Flows and tasks, and the calls that check and run them."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._errors import Diagnostic, read_diagnostics
from ._report import FlowReport, Report, TaskReport, read_flow_report, read_report, read_task_report
from ._rows import Preview, Stream
from ._settings import Settings, prepare, spelled
from ._thalweg import Definition, end_idle_threads

if TYPE_CHECKING:
    from typing_extensions import Unpack

Origin = str | os.PathLike[str] | Mapping[str, Any]

os.register_at_fork(before=end_idle_threads)


def read_definition(origin: Origin, root: str | os.PathLike[str] | None) -> Definition:
    if isinstance(origin, Mapping):
        origin = json.dumps(dict(origin), indent=2, ensure_ascii=False, default=lambda value: spelled(value, "a key"))
    folder = os.path.abspath(root or ".")
    if isinstance(origin, str) and ("\n" in origin or origin.startswith("{") and origin.endswith("}")):
        return Definition.parse(origin, folder)
    return Definition.open(os.path.join(folder, origin))


class Flow:
    """A flow that is read once, to be run any number of times, from any threads.

    `origin` is its file, its YAML text, or a dict of the same keys. `root` takes the place of the current folder.
    """

    def __init__(self, origin: Origin, *, root: str | os.PathLike[str] | None = None) -> None:
        self._definition = read_definition(origin, root)
        if self._definition.is_task:
            raise TypeError(f"`{self.name}` is a task, not a flow; use `thalweg.run` or `thalweg.Task`")

    @property
    def name(self) -> str:
        return self._definition.name

    def check(self, **settings: Unpack[Settings]) -> list[Diagnostic]:
        """Gives the warnings, or raises a `MistakeError` with all mistakes."""
        return read_diagnostics(json.loads(self._definition.check(prepare(settings, "check"))))

    def run(self, **settings: Unpack[Settings]) -> FlowReport:
        """Checks it, then runs it. Unless it succeeds, the target is as it was."""
        report, outputs = self._definition.run(prepare(settings))
        return read_flow_report(json.loads(report), outputs)

    def stream(self, **settings: Unpack[Settings]) -> Stream:
        """Checks it, and starts to run it. Its target must have `output`."""
        return Stream(self._definition.stream(prepare(settings, "stream")))

    def preview(self, *, step: str | None = None, rows: int = 20, **settings: Unpack[Settings]) -> Preview:
        """The first rows that a source or step gives, or else that the target would load. Nothing is written."""
        text, table = self._definition.preview(prepare(settings), step, rows)
        parts = json.loads(text)
        return Preview(table, [tuple(column) for column in parts["columns"]], parts["rows_rejected"], parts["notes"])


class Task:
    """A task that is read once. The arguments are those of `Flow`."""

    def __init__(self, origin: Origin, *, root: str | os.PathLike[str] | None = None) -> None:
        self._definition = read_definition(origin, root)
        if not self._definition.is_task:
            raise TypeError("this is no task, since its first key is not `task`; use `thalweg.run` or `thalweg.Flow`")

    @property
    def name(self) -> str:
        return self._definition.name

    def check(self, **settings: Unpack[Settings]) -> list[Diagnostic]:
        """Checks it with all of its flows. Gives the warnings, or raises a `MistakeError` with all mistakes."""
        return read_diagnostics(json.loads(self._definition.check(prepare(settings, "check"))))

    def run(self, *, resumable: bool = False, **settings: Unpack[Settings]) -> TaskReport:
        """Runs it from its first step. If `resumable`, it notes under `.thalweg/` how far it has come."""
        report, outputs = self._definition.run(prepare(settings), resumable=resumable)
        return read_task_report(json.loads(report), outputs)

    def resume(self, **settings: Unpack[Settings]) -> TaskReport:
        """Goes on with the latest resumable run, from the step at which it failed."""
        report, outputs = self._definition.run(prepare(settings), resume=True)
        return read_task_report(json.loads(report), outputs)


def check(origin: Origin, **settings: Unpack[Settings]) -> list[Diagnostic]:
    """Checks a flow or a task. Gives the warnings, or raises a `MistakeError` with all mistakes."""
    return read_diagnostics(json.loads(read_definition(origin, None).check(prepare(settings, "check"))))


def run(origin: Origin, **settings: Unpack[Settings]) -> Report:
    """Checks a flow or a task, then runs it. `origin` is its file, its YAML text, or a dict of the same keys."""
    report, outputs = read_definition(origin, None).run(prepare(settings))
    return read_report(json.loads(report), outputs)


def stream(origin: Origin, **settings: Unpack[Settings]) -> Stream:
    """Starts a flow whose target has `output`, and gives its rows as they come."""
    return Flow(origin).stream(**settings)


def preview(origin: Origin, *, step: str | None = None, rows: int = 20, **settings: Unpack[Settings]) -> Preview:
    """The first rows that a source or step gives, or else that the target would load. Nothing is written."""
    return Flow(origin).preview(step=step, rows=rows, **settings)
