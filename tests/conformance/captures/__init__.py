"""What kills.py needs of a way to capture changes. Each module here has a function `make(name) -> Capture`."""

from collections.abc import Callable
from dataclasses import dataclass, field

from interface import Settings

# A key's status and amount.
Values = tuple[str, int]
# A key, and its new values, or None if it is deleted.
Change = tuple[int, Values | None]


@dataclass(frozen=True)
class Capture:
    """A new, empty source of the columns `id`, `status` and `amount`."""

    # The source's keys in a flow.
    source: Settings
    # Makes these changes in the source, in their order.
    apply: Callable[[list[Change]], None]
    datastores: Settings = field(default_factory=dict)
    sees_deletes: bool = True
    # The crash points of its own.
    points: tuple[str, ...] = ()
