"""Random expressions. Where the two languages differ, `differing` gives each its own spelling."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import tables

TYPES = ("int", "int", "decimal", "double", "text", "date", "boolean")
CONSTANTS = {
    "int": ("0", "1", "2", "(-1)", "5"),
    "decimal": ("0.25", "1.0", "(-0.5)"),
    "double": ("0e0", "5e-1", "2e0"),
    "text": ("'a'", "''", "'b'"),
    "date": ("date '2024-02-29'", "date '2024-03-01'"),
    "boolean": ("true", "false"),
}
COMPARISONS = ("=", "=", "<>", "<", "<=", ">", ">=", "is distinct from", "is not distinct from")
DIRECTIONS = ("", " desc", " nulls first", " desc nulls first")


def differing(ours: str, duckdb: str) -> str:
    return f"«{ours}¦{duckdb}»"


def spelled(text: str, for_duckdb: bool) -> str:
    while "«" in text:
        text = re.sub("«([^«»¦]*)¦([^«»¦]*)»", r"\2" if for_duckdb else r"\1", text)
    return text


@dataclass(frozen=True)
class Expressions:
    rng: random.Random
    columns: dict[str, str]
    #: The tables that a subquery may read. None may where there are none.
    tables: tuple[str, ...] = ()
    #: The column that rises with the order of the rows, if they have an order.
    position: str | None = None
    level: int = 0

    def one(self, *choices: Callable[[], str]) -> str:
        return self.rng.choice(choices)()

    def column(self, kind: str) -> str:
        names = [name for name, own in self.columns.items() if own == kind]
        return self.rng.choice(names) if names else f"({self.rng.choice(CONSTANTS[kind])})"

    def any_column(self) -> str:
        return self.rng.choice(list(self.columns))

    def value(self, kind: str, depth: int = 2) -> str:
        pick = self.rng.choice
        if depth == 0 or self.rng.random() < 0.25:
            return self.column(kind) if self.rng.random() < 0.85 else f"({pick(CONSTANTS[kind])})"

        def sub(of: str = kind) -> str:
            return self.value(of, depth - 1)

        if self.tables and self.rng.random() < 0.15:
            return self.subquery_condition() if kind == "boolean" else self.scalar(kind)
        if self.rng.random() < 0.25:
            return self.one(
                lambda: f"case when {sub('boolean')} then {sub()} else {sub()} end",
                lambda: f"case {sub('int')} when 1 then {sub()} when {sub('int')} then null end",
                lambda: f"coalesce({sub()}, {sub()})",
            )
        other = pick(TYPES)
        forms: dict[str, tuple[Callable[[], str], ...]] = {
            "int": (
                lambda: f"(cast({sub()} as bigint) {pick('+-')} {sub()})",
                lambda: f"({sub()} {pick('*%')} 3)",
                lambda: f"(- {sub()})",
                lambda: f"cast({sub('decimal')} as int)",
                lambda: f"case when {(a := self.column('int'))} <> 0 then 17 % {a} end",
            ),
            "decimal": (lambda: f"({sub()} {pick('+-')} {sub(pick(('int', kind)))})", lambda: f"({sub()} * 1.5)"),
            "double": (lambda: f"({sub()} {pick('+-')} {sub()})", lambda: f"({sub()} * 2)"),
            "text": (lambda: f"({sub()} || {sub(pick(('text', 'int', 'date')))})",),
            "date": (lambda: f"({sub()} + {pick('012')})",),
            "boolean": (
                lambda: f"({sub(other)} {pick(COMPARISONS)} {sub(other)})",
                lambda: f"({sub('int')} {pick(COMPARISONS)} {sub(pick(('decimal', 'double')))})",
                lambda: f"({sub()} {pick(('and', 'or'))} {sub()})",
                lambda: f"(not {sub()})",
                lambda: f"({sub(other)} is {pick(('', 'not '))}null)",
                lambda: f"({sub(other)} {pick(('', 'not '))}between {sub(other)} and {sub(other)})",
                lambda: f"({sub(other)} {pick(('', 'not '))}in ({pick((*CONSTANTS[other], 'null'))}, {sub(other)}))",
                lambda: f"({sub('text')} like '{pick(('a%', '_', '%b'))}')",
            ),
        }
        return self.one(*forms[kind])

    def link(self, other: "Expressions") -> str:
        """A condition between these columns and those of another input."""
        kind = self.rng.choice(TYPES)
        equal = f"{self.value(kind, self.rng.choice((0, 0, 1)))} = {other.column(kind)}"
        both = Expressions(self.rng, self.columns | other.columns)
        return self.one(
            lambda: equal,
            lambda: f"{other.column('int')} = {self.column('int')}",
            lambda: f"{equal} and {self.column('int')} {self.rng.choice(COMPARISONS)} {other.column('int')}",
            lambda: f"{equal} and {both.value('boolean', 1)}",
            lambda: f"{self.column(kind)} {self.rng.choice(COMPARISONS)} {other.column(kind)}",
        )

    def inner(self) -> tuple["Expressions", str, str]:
        """A subquery's columns, its `from` and `where`, and its alias."""
        alias, outer = f"s{self.level}", replace(self, tables=())
        inner = Expressions(self.rng, {f"{alias}.{name}": kind for name, kind in tables.COLUMNS.items()})
        conditions = [outer.link(inner)] if self.rng.random() < 0.7 else []
        if self.rng.random() < 0.4:
            conditions.append(inner.value("boolean", 1))
        if self.level == 0 and self.rng.random() < 0.15:
            nested = Expressions(self.rng, self.columns | inner.columns, self.tables, level=1)
            conditions.append(nested.subquery_condition())
        where = f" where {' and '.join(conditions)}" if conditions else ""
        return inner, f"from {self.rng.choice(self.tables)} {alias}{where}", alias

    def subquery_condition(self) -> str:
        (inner, rest, _), kind, negation = self.inner(), self.rng.choice(TYPES), self.rng.choice(("", "not "))
        value, column = replace(self, tables=()).value(kind, 1), inner.column(kind)
        return self.one(
            lambda: f"({negation}exists (select 1 {rest}))",
            lambda: f"({negation}exists (select 1 {rest} group by {column} having count(*) > 1))",
            lambda: f"({value} {negation}in (select {inner.value(kind, 1)} {rest}))",
            lambda: f"({value} {negation}in (select max({column}) {rest}))",
            lambda: f"({value} {negation}in (select {column} {rest} order by 1 desc limit 2))",
        )

    def scalar(self, kind: str) -> str:
        inner, rest, alias = self.inner()
        column, order = inner.column(kind), f"{inner.any_column()}{self.rng.choice(DIRECTIONS)}"
        table, key = self.rng.choice(self.tables), self.column("int")
        lookup = differing(
            f"lookup({table}, {column.split('.')[1]}, {self.rng.choice(('null', 'null, NO_CACHE'))}, a, {key})",
            f"(select {column} from {table} {alias} where {alias}.a = {key} order by {alias}.id limit 1)",
        )
        return self.one(
            lambda: f"(select {inner.aggregate(kind)} {rest})",
            lambda: f"(select {inner.aggregate(kind)} {rest} having count(*) <> 1)",
            lambda: f"(select {column} {rest} order by {order}{differing('', f', {alias}.id')} limit 1)",
            lambda: f"(select {column} from {table} {alias} where {alias}.id = {key})",
            lambda: lookup,
        )

    def aggregate(self, kind: str, windowed: bool = False) -> str:
        plain, pick = replace(self, tables=()), self.rng.choice
        value, distinct = plain.value(kind, 1), "" if windowed else pick(("", "", "distinct "))
        calls = [f"min({value})", f"max({value})"]
        if kind in ("int", "decimal", "double"):
            calls += [f"sum({distinct}{value})"] * 2
        if kind == "int":
            calls += ["count(*)", f"count({pick(('', 'distinct '))}{plain.column(pick(TYPES))})"]
        if kind == "boolean":
            calls += [f"bool_and({value})", f"bool_or({value})"]
        if self.position and not windowed:
            in_order = differing("", f" order by {self.position}")
            calls += [f"{differing('first_value', 'first')}({value}{in_order})", f"any_value({value}{in_order})"]
            calls += [f"string_agg({value}, '-'{in_order})"] * 3 * (kind == "text")
        return pick(calls) + (f" filter (where {plain.value('boolean', 1)})" if self.rng.random() < 0.2 else "")

    def inexact_aggregate(self) -> str:
        """Its last digits differ, so nothing may be computed from it."""
        value = self.column(self.rng.choice(("int", "decimal", "double")))
        double, fraction = differing(value, f"{value}::double"), self.rng.choice(("0", "0.25", "0.3", "0.9", "1"))
        calls = [f"{name}({double})" for name in ("avg", "median", "stddev_samp", "var_pop")]
        calls += [f"percentile_{name}({fraction}) within group (order by {double})" for name in ("cont", "disc")]
        return self.rng.choice([*calls, f"sum({value}) / 7"])

    def window(self, kind: str) -> str:
        plain, pick = replace(self, tables=()), self.rng.choice
        keys = [plain.any_column() for _ in range(pick((0, 1, 1, 2)))]
        partition = f"partition by {', '.join(keys)} " if keys else ""
        order = [plain.any_column() + pick(DIRECTIONS) for _ in range(pick((0, 1, 1, 2)))]
        by_peers = partition + (f"order by {', '.join(order)}" if order else "")
        by_rows = differing(by_peers, f"{partition}order by {', '.join([*order, str(self.position)])}")
        edges = ("unbounded preceding", "3 preceding", "1 preceding", "current row", "2 following")
        first = self.rng.randrange(len(edges))
        frame = f"between {edges[first]} and {pick((*edges[max(first, 1) :], 'unbounded following'))}"
        call, value = plain.aggregate(kind, windowed=True), plain.value(kind, 1)
        calls = [f"{call} over ({by_peers})"]
        framed = "distinct " not in call or "unbounded following" not in frame
        if framed:
            key = plain.column(pick(("int", "decimal"))) + pick(DIRECTIONS)
            calls += [f"{call} over ({partition}order by {key} {pick(('range', 'groups'))} {frame})"]
        if kind == "int":
            calls += [f"{pick(('rank', 'dense_rank'))}() over ({by_peers})"]
        if self.position:
            nulls = pick(("", " ignore nulls"))
            calls += [f"{call} over ({by_rows} rows {frame})"] * framed
            calls += [f"{pick(('first', 'last'))}_value({value}{nulls}) over ({by_rows} rows {frame})"]
            calls += [f"nth_value({value}, 2{nulls}) over ({by_rows} rows {frame})"]
            # DuckDB rounds the default to the value's scale.
            value += differing("", "::decimal(18, 6)" * (kind == "decimal"))
            calls += [
                f"{pick(('lag', 'lead'))}({value}{pick(('', ', 2', f', 1, {plain.column(kind)}'))}) over ({by_rows})"
            ]
            calls += [f"{pick(('row_number()', 'ntile(3)'))} over ({by_rows})"] * 2 * (kind == "int")
        return pick(calls)

    def row_order(self, kind: str) -> str:
        value, over = replace(self, tables=()).value(kind, 1), f"over (order by {self.position})"
        calls = [differing(f"previous_row_value({value})", f"lag({value}) {over}")]
        if kind == "int":
            changed = f"(row_number() {over} = 1 or lag({value}) {over} is distinct from {value})::int"
            calls += [
                differing("gen_row_num()", f"row_number() {over}"),
                differing(f"is_group_changed({value})", changed),
            ]
        return self.rng.choice(calls)
