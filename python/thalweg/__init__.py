"""Checks and runs Thalweg flows and tasks, with Arrow data in and out.

report = thalweg.run("flow.yaml", variables={"SINCE": date(2024, 1, 1)}, inputs={"orders": orders})
totals = polars.DataFrame(report.output)
"""

from ._errors import CancelledError, Diagnostic, Error, MistakeError, RefusedRow, RunError
from ._flow import Flow, Task, check, preview, run, stream
from ._report import FlowReport, Report, SourceReport, StepReport, TaskReport
from ._rows import Preview, Stream
from ._settings import ArrowStream, Event, Settings
from ._thalweg import VERSION, Table

__version__ = VERSION
__all__ = [
    "ArrowStream",
    "CancelledError",
    "Diagnostic",
    "Error",
    "Event",
    "Flow",
    "FlowReport",
    "MistakeError",
    "Preview",
    "RefusedRow",
    "Report",
    "RunError",
    "Settings",
    "SourceReport",
    "StepReport",
    "Stream",
    "Table",
    "Task",
    "TaskReport",
    "check",
    "preview",
    "run",
    "stream",
]
