"""What the suite needs of a target. Each module in targets/ has a function `make(argument) -> Target`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

Settings = dict[str, object]


@dataclass(frozen=True)
class Server:
    """A server on loopback that holds the target."""

    port: int
    # The same target when it is reached at another port.
    at: Callable[[int], "Target"]


@dataclass(frozen=True)
class Target:
    # Reads these columns of the named table without Thalweg, in any order.
    rows: Callable[[str, Sequence[str]], Iterable[Sequence[object]]]
    # Either the settings of a datastore, in which the suite makes its tables with `create: true`,
    datastore: Settings | None = None
    # or a file's location, where {} stands for the table's name.
    file: str | None = None
    # False for a datastore that, like a file, changes rows only by writing them anew.
    edits_in_place: bool = True
    environment: dict[str, str] | None = None
    server: Server | None = None

    @property
    def is_rewritten(self) -> bool:
        return self.file is not None or not self.edits_in_place
