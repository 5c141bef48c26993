"""What each load mode means, row by row and as plainly as it can be said."""

from collections import Counter
from dataclasses import dataclass, field

Row = dict[str, str | None]

KEY = ("code", "id")
OPEN_END = "9999-12-31"
UNREADABLE = "unreadable"
SCOPED_PART = "1"
FATES = ("inserted", "updated", "deleted", "unchanged", "rejected")


@dataclass
class Load:
    mode: str
    rows: list[Row]
    # Whether it is confined to the rows whose `part` is SCOPED_PART.
    scoped: bool = False
    fills_note: bool = True
    # For history, where only a change to `amount` opens a version.
    at: str = "2024-01-01"
    closes_missing: bool = False

    @property
    def is_keyed(self) -> bool:
        return self.mode not in ("replace", "append")

    @property
    def filled(self) -> list[str]:
        return [*KEY, "part", "amount", "label", *(["note"] if self.fills_note else [])]

    def sees(self, row: Row) -> bool:
        return not self.scoped or row["part"] == SCOPED_PART


@dataclass
class Table:
    name: str
    numbered: bool = False
    versioned: bool = False
    rows: list[Row] = field(default_factory=list)
    # The last number that was given out, whether or not its row is still there.
    greatest: int = 0

    @property
    def columns(self) -> dict[str, str]:
        return {
            **({"number": "bigint"} if self.numbered else {}),
            "code": "text",
            "id": "int",
            "part": "int",
            "amount": "bigint",
            "label": "text",
            "note": "text",
            **({"since": "date", "until": "date", "is_open": "boolean"} if self.versioned else {}),
        }


def key(row: Row) -> tuple[str | None, ...]:
    return tuple(row[column] for column in KEY)


def apply(table: Table, load: Load) -> Counter[str]:
    """Changes the table's rows, and counts the fates."""
    taken = [row for row in load.rows if row["amount"] != UNREADABLE and load.sees(row)]
    if load.is_keyed:
        copies = Counter(map(key, taken))
        taken = [row for row in taken if copies[key(row)] == 1]
    counts = Counter(rejected=len(load.rows) - len(taken))
    taken = [{column: row[column] for column in load.filled} for row in taken]

    offered = set(map(key, load.rows)) if load.is_keyed else set()
    missing = [row for row in table.rows if load.sees(row) and key(row) not in offered]
    if load.mode in ("replace", "mirror"):
        counts["deleted"] = len(missing)
        table.rows = [row for row in table.rows if row not in missing]
    if load.closes_missing:
        for row in missing:
            if row["until"] == OPEN_END:
                counts["deleted"] += 1
                row |= {"until": load.at, "is_open": "false"}

    for new in taken:
        olds = [row for row in table.rows if load.is_keyed and load.sees(row) and key(row) == key(new)]
        fate, inserts = (add_version if table.versioned else overwrite)(olds, new, load)
        counts[fate] += 1
        if inserts:
            table.greatest += 1
            mode = {"number": str(table.greatest), "since": load.at, "until": OPEN_END, "is_open": "true"}
            table.rows.append({column: new.get(column, mode.get(column)) for column in table.columns})
    return counts


def overwrite(olds: list[Row], new: Row, _: Load) -> tuple[str, bool]:
    """The new row's fate, and whether it is inserted."""
    if not olds:
        return "inserted", True
    fate = "unchanged" if new.items() <= olds[0].items() else "updated"
    olds[0] |= new
    return fate, False


def add_version(olds: list[Row], new: Row, load: Load) -> tuple[str, bool]:
    if not olds:
        return "inserted", True
    last = olds[-1]
    if last["until"] != OPEN_END:
        if load.at < str(last["until"]):
            return "rejected", False
        if load.at != last["since"]:
            return "inserted", True
        last |= new | {"until": OPEN_END, "is_open": "true"}
        return "updated", False
    if load.at < str(last["since"]):
        return "rejected", False
    if load.at > str(last["since"]) and new["amount"] != last["amount"]:
        last |= {"until": load.at, "is_open": "false"}
        return "updated", True
    return overwrite([last], new, load)
