"""What a caller can set for a check or a run."""

import json
import numbers
import os
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from typing import Any, Literal, NamedTuple, Protocol, TypedDict
from uuid import UUID
from weakref import WeakSet

MAX_THREADS = 1024
# A reader that was read from gives only its remaining rows, and the interface does not tell that any are missing.
SPENT_READERS: WeakSet[object] = WeakSet()

Value = str | int | float | Decimal | date | time | UUID | os.PathLike[str]
Event = dict[str, Any]
Use = Literal["check", "run", "stream"]


class ArrowStream(Protocol):
    """Rows in the Arrow PyCapsule interface: a table or frame of pyarrow, Polars or pandas, or a DuckDB relation."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class Settings(TypedDict, total=False):
    """The keyword arguments of `run`, `stream`, `check` and `preview`."""

    variables: Mapping[str, Value] | None
    """Each is read as its declared type."""
    inputs: Mapping[str, ArrowStream] | None
    """The rows for each source with `input`."""
    configuration: str | None
    """The configuration whose datastore settings take the place of the usual ones."""
    threads: int | None
    """By default one for each core."""
    memory: int | None
    """The bytes that joins, sorts and groups may hold."""
    on_event: Callable[[Event], object] | None
    """Is called on the caller's thread. Its exception cancels the run, and is raised again."""
    cancel: threading.Event | None
    """Setting it, from any thread, cancels the run."""


class Given(NamedTuple):
    name: str
    rows: object
    batches: int | None
    """How many to take at once. `None` leaves the reading to the run."""


class Prepared(NamedTuple):
    variables: list[tuple[str, str]]
    inputs: list[Given]
    configuration: str | None
    threads: int | None
    memory: int | None
    on_event: Callable[[str], object] | None
    is_cancelled: Callable[[], bool] | None


def prepare(settings: Settings, use: Use = "run") -> Prepared:
    for unknown in settings.keys() - Settings.__optional_keys__:
        raise TypeError(f"there is no setting `{unknown}`; choose from {', '.join(Settings.__annotations__)}")
    threads, memory = settings.get("threads"), settings.get("memory")
    if threads is not None and not (isinstance(threads, int) and 1 <= threads <= MAX_THREADS):
        raise ValueError(f"`threads` is a number from 1 to {MAX_THREADS}")
    if memory is not None and not (isinstance(memory, int) and memory > 0):
        raise ValueError("`memory` is a number of bytes, such as 4 << 30")
    listener, cancel = settings.get("on_event"), settings.get("cancel")
    return Prepared(
        variables=[(name, spelled(value, f"`{name}`")) for name, value in entries(settings, "variables").items()],
        inputs=given(entries(settings, "inputs"), use),
        configuration=settings.get("configuration"),
        threads=threads,
        memory=memory,
        on_event=None if listener is None else lambda event: listener(json.loads(event)),
        is_cancelled=None if cancel is None else cancel.is_set,
    )


def entries(settings: Mapping[str, object], key: str) -> Mapping[str, Any]:
    value = settings.get(key)
    if value is not None and not isinstance(value, Mapping):
        raise TypeError(f"`{key}` is a dict by name, not a {type(value).__name__}")
    return value or {}


def spelled(value: object, place: str) -> str:
    """The value as it would be typed after `--set`."""
    match value:
        case bool():
            return str(value).lower()
        case str():
            return str.__str__(value)
        case date() | time():
            return value.isoformat()
        case Decimal():
            return format(value, "f")
        case numbers.Integral():
            return str(int(value))
        case numbers.Real() | UUID():
            return str(value)
        case os.PathLike():
            return os.fsdecode(value)
    raise TypeError(f"{place} cannot be a {type(value).__name__}; give text, a number, a date or a time")


def spend(name: str, reader: object) -> None:
    if reader in SPENT_READERS:
        raise ValueError(f"the input `{name}` is a reader that was handed in before and may lack rows; make a new one")
    # Not every library's readers can be referred to weakly; pyarrow's can.
    with suppress(TypeError):
        SPENT_READERS.add(reader)


def given(inputs: Mapping[str, object], use: Use) -> list[Given]:
    # A DuckDB connection has one open result, which the next query, also the caller's, ends.
    relations = [name for name, rows in inputs.items() if type(rows).__name__ == "DuckDBPyRelation"]
    whole = relations if use == "stream" else relations[:-1]
    found = []
    for name, rows in inputs.items():
        if not hasattr(rows, "__arrow_c_stream__"):
            raise TypeError(
                f"the input `{name}` is a {type(rows).__name__}, which has no `__arrow_c_stream__`; "
                "give a table or frame of pyarrow, Polars or pandas, or a DuckDB relation"
            )
        kinds = {kind.__name__ for kind in type(rows).__mro__}
        if "RecordBatchReader" in kinds and use != "check":
            spend(name, rows)
        # The interface does not tell whether rows are in memory, where they can be counted and read again.
        in_memory = not kinds.isdisjoint({"DataFrame", "RecordBatch", "Table"})
        found.append(Given(name, rows, 0 if use == "check" else sys.maxsize if in_memory or name in whole else None))
    return found
