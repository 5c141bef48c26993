"""Sums up an output's rows, so that it can be compared with one that no longer exists."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import duckdb


@dataclass(frozen=True)
class Checksum:
    # The names, and the types in which the values were hashed.
    columns: dict[str, str]
    rows: int
    total: int


class Output:
    def __init__(self, file: Path, ordered: bool) -> None:
        position = ", row_number() over () as _position" if ordered else ""
        self.query = f"select *{position} from '{file}'"
        self.known: dict[str, Checksum] = {}

    @cached_property
    def columns(self) -> dict[str, str]:
        return columns_of(self.query)

    def checksum(self, other: dict[str, str]) -> Checksum:
        """In types that also hold the other side's columns, so that equal values have equal hashes."""
        columns = columns_of(f"{nothing(other)} union all by name {nothing(self.columns)}")
        empty = nothing(columns)
        if empty not in self.known:
            sums = f"select count(*), sum(hash(row(*columns(*)))) from ({empty} union all by name {self.query})"
            [(rows, total)] = duckdb.execute(sums).fetchall()
            self.known[empty] = Checksum(columns, rows, total or 0)
        return self.known[empty]


def nothing(columns: dict[str, str]) -> str:
    listed = ", ".join(f'null::{kind} as "{name}"' for name, kind in columns.items())
    return f"(select {listed} where false)"


def columns_of(query: str) -> dict[str, str]:
    return {name: kind for name, kind, *_ in duckdb.execute(f"describe from ({query})").fetchall()}
