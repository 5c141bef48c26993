"""What a run did with every row."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from ._thalweg import Table

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T", bound="DataclassInstance")


def filled(kind: type[T], parts: Mapping[str, Any], /, **own: object) -> T:
    """A dataclass from those of the parts that it has fields for."""
    return kind(**{name: parts[name] for name in kind.__dataclass_fields__ if name in parts} | own)


@dataclass(frozen=True)
class SourceReport:
    rows_copied: int
    """Read, the rejected ones included."""
    rows_calculated: int
    """Passed on."""
    rows_rejected: int
    bytes: int
    seconds: float


@dataclass(frozen=True)
class StepReport:
    name: str
    kind: str
    rows_in: int
    rows_filtered: int
    rows_rejected: int
    rows_out: int
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Report:
    """What the reports of flows and of tasks both have."""

    status: str
    """`succeeded` or `failed`."""
    seconds: float
    rows_read: int
    rows_loaded: int
    rows_rejected: int
    sources: dict[str, SourceReport]
    notes: list[str]
    """What the user should know although nothing is wrong."""
    details: dict[str, Any] = field(repr=False)
    """All of it, as `thalweg run --json` prints it."""
    outputs: dict[str, Table] = field(default_factory=dict, repr=False, compare=False)
    """The rows that targets with `output` took, by that name."""

    @property
    def output(self) -> Table:
        """The rows of the only output."""
        if not self.outputs:
            raise AttributeError("this run kept no rows; `run` a flow whose target has `output: NAME`")
        if len(self.outputs) > 1:
            raise AttributeError(f"this run has several outputs; take {' or '.join(self.outputs)} from `outputs`")
        return next(iter(self.outputs.values()))


@dataclass(frozen=True, kw_only=True)
class FlowReport(Report):
    flow: str
    run: str
    """Also on each of this run's rejects."""
    rows_filtered: int
    steps: list[StepReport]
    """In the flow's order, so the target is last."""
    target: str
    rejects: str | None
    """Where the rejected rows are, if there are any."""
    rows_inserted: int | None = None
    """This and the next three are for a table or a keyed file."""
    rows_updated: int | None = None
    rows_deleted: int | None = None
    rows_unchanged: int | None = None


@dataclass(frozen=True, kw_only=True)
class TaskReport(Report):
    """Its counts are those of the flows that succeeded."""

    task: str
    flows: list[FlowReport]
    """In the order in which they ended."""
    variables: dict[str, str | None]
    """Their last values, as text."""
    caught: list[str]
    """The errors that a `try` caught."""
    can_resume: bool


def shared_parts(parts: dict[str, Any]) -> dict[str, object]:
    return {"sources": {name: filled(SourceReport, each) for name, each in parts["sources"].items()}, "details": parts}


def read_flow_report(parts: dict[str, Any], outputs: Mapping[str, Table] | None = None) -> FlowReport:
    steps = [filled(StepReport, step) for step in parts["steps"]]
    return filled(FlowReport, parts, **shared_parts(parts), steps=steps, outputs=dict(outputs or {}))


def read_task_report(parts: dict[str, Any], outputs: Mapping[str, Table] | None = None) -> TaskReport:
    flows = [read_flow_report(flow) for flow in parts["flows"]]
    return filled(TaskReport, parts, **shared_parts(parts), flows=flows, outputs=dict(outputs or {}))


def read_report(parts: dict[str, Any], outputs: Mapping[str, Table] | None = None) -> Report:
    return read_task_report(parts, outputs) if "task" in parts else read_flow_report(parts, outputs)
