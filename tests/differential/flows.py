"""Random flows, each with the one query that asks DuckDB the same."""

import random
from dataclasses import dataclass, field, replace

import tables
from expressions import DIRECTIONS, TYPES, Expressions, differing, spelled

JOINS = ("inner", "left", "right", "full", "semi", "anti")
SETS = ("union", "union all", "intersect", "intersect all", "except", "except all")
Step = dict[str, object]


@dataclass
class Table:
    name: str
    columns: dict[str, str]
    #: Whether `id` rises with the order of its rows.
    has_position: bool = False


@dataclass
class Query:
    source: str
    joins: list[tuple[str, str, str, str]] = field(default_factory=list)
    clauses: dict[str, str] = field(default_factory=dict)
    group_by: list[str] = field(default_factory=list)
    select: dict[str, str] = field(default_factory=dict)
    order_by: list[str] = field(default_factory=list)
    distinct: bool = False
    has_clause_form: bool = True

    def sql(self) -> str:
        words = [f"select {'distinct ' * self.distinct}" + ", ".join(f"{v} as {n}" for n, v in self.select.items())]
        words += [f"from {self.source}"]
        for kind, table, alias, on in self.joins:
            words += [f", {table} {alias}" if kind == "," else f"{kind} join {table} {alias} on {on}"]
        clauses = self.clauses | {"group by": ", ".join(self.group_by), "order by": ", ".join(self.order_by)}
        order = ("where", "group by", "having", "qualify", "order by", "limit", "offset")
        return " ".join(words + [f"{name} {clauses[name]}" for name in order if clauses.get(name)])

    def step(self) -> Step:
        step: Step = {"from": self.source, "select": [{name: value} for name, value in self.select.items()]}
        joins = [{kind: table, "as": alias, "on": on} for kind, table, alias, on in self.joins]
        lists = {"join": joins, "group_by": self.group_by, "order_by": self.order_by, "distinct": self.distinct}
        return step | self.clauses | {name: value for name, value in lists.items() if value}


@dataclass
class Flow:
    steps: list[Step]
    duckdb: str
    #: Whether the order of the rows is compared too.
    ordered: bool
    #: A query that counts the rows that must be refused, if any can be.
    refused: str | None


def qualified(rng: random.Random, alias: str, table: Table) -> Expressions:
    return Expressions(rng, {f"{alias}.{name}": kind for name, kind in table.columns.items()})


def join(rng: random.Random, query: Query, seen: Expressions, others: list[Table]) -> Expressions:
    """Adds joins and `where`."""
    conditions, commas = [], rng.random() < 0.15
    for number in range(rng.choice((0, 0, 0, 1, 1, 2))):
        table, kind = rng.choice(others), "," if commas else rng.choice(JOINS)
        other = qualified(rng, f"j{number}", table)
        query.joins.append((kind, table.name, f"j{number}", seen.link(other)))
        conditions += [query.joins[-1][3]] * commas
        query.has_clause_form &= not commas
        seen = Expressions(rng, seen.columns | ({} if kind in ("semi", "anti") else other.columns))
    seen = replace(seen, tables=tables.NAMES[1:])
    conditions += [seen.value("boolean") for _ in range(rng.choice((0, 0, 1)))]
    conditions += [seen.subquery_condition() for _ in range(rng.random() < 0.1)]
    if conditions:
        query.clauses["where"] = " and ".join(conditions)
    return seen


def group(rng: random.Random, query: Query, seen: Expressions, last: bool) -> dict[str, str]:
    keys = {name: seen.columns[name] for name in (seen.any_column() for _ in range(rng.choice((0, 1, 1, 2))))}
    query.group_by = list(keys)
    values = [*keys.items(), *((seen.aggregate(kind), kind) for kind in rng.choices(TYPES, k=rng.randint(1, 3)))]
    if keys and rng.random() < 0.2:
        query.group_by, query.has_clause_form = [f"{rng.choice(('rollup', 'cube'))} ({', '.join(keys)})"], False
        values.append((f"grouping({', '.join(keys)})", "int"))
    elif keys and rng.random() < 0.3:
        kind = rng.choice(TYPES)
        values.append((replace(seen, columns=keys).value(kind), kind))
        values.append((Expressions(rng, {"count(*)": "int"} | keys).window("int"), "int"))
    if rng.random() < 0.25:
        query.clauses["having"] = f"{seen.aggregate('int')} > 1"
    if last:
        values.append((seen.inexact_aggregate(), "inexact"))
    query.select = {f"c{number}": value for number, (value, _) in enumerate(values)}
    return {f"c{number}": kind for number, (_, kind) in enumerate(values)}


def query_over(rng: random.Random, source: Table, others: list[Table], last: bool) -> tuple[Query, Table, bool]:
    """Also gives the result's columns, and whether its order is settled."""
    query, seen = Query(source.name), qualified(rng, source.name, source)
    seen = join(rng, query, replace(seen, position=f"{source.name}.id" if source.has_position else None), others)
    sorts, position = rng.random() < 0.3, seen.position
    if rng.random() < 0.35:
        columns, position = group(rng, query, seen, last), None
    else:
        makers = [seen.value] * 4 + [seen.window] * 3 * (rng.random() < 0.5)
        makers += [seen.row_order] * (position is not None and not sorts and rng.random() < 0.3)
        columns = {f"c{number}": rng.choice(TYPES) for number in range(rng.randint(1, 4))}
        query.select = {name: rng.choice(makers)(kind) for name, kind in columns.items()}
        if rng.random() < 0.1:
            query.clauses["qualify"], query.has_clause_form = f"{seen.window('int')} <= 2", False
        query.distinct = rng.random() < 0.15
        position = None if query.distinct else position
        if position:
            query.select["id"], columns["id"] = position, "int"
    if sorts:
        exact = [name for name, kind in columns.items() if kind != "inexact"]
        query.order_by = [name + rng.choice(DIRECTIONS) for name in rng.sample(exact, len(exact))]
        if position:
            query.order_by = [query.order_by[0] + differing("", ", id")]
        sorts = len(exact) == len(columns)
        if sorts and rng.random() < 0.6:
            query.clauses["limit"] = rng.choice(("0", "1", "5", "30"))
            if rng.random() < 0.3:
                query.clauses["offset"], query.has_clause_form = "2", False
    return query, Table("", columns, position is not None and not query.order_by), sorts


def flow(rng: random.Random) -> Flow:
    known = [Table(name, tables.COLUMNS, has_position=True) for name in tables.NAMES]
    current, others = known[0], known[1:]
    steps: list[Step] = []
    named, refused, ordered = [], None, False
    if rng.random() < 0.2:
        steps.append({"query": "sound", "from": "x", "where": "a is null or 1 / a < 2"})
        named.append("sound as (select * from x where a is distinct from 0)")
        current, refused = replace(current, name="sound"), "select count(*) from x where a = 0"
    count = rng.choice((1, 1, 2, 3))
    for number in range(count):
        name, is_set = f"q{number}", rng.random() < 0.12
        if is_set:
            kinds, other = rng.choices(TYPES, k=rng.randint(1, 2)), rng.choice(others)
            halves = []
            for table in (current, other):
                values = (qualified(rng, table.name, table).value(kind, 1) for kind in kinds)
                halves.append(f"select {', '.join(f'{v} as c{n}' for n, v in enumerate(values))} from {table.name}")
            sql, ordered = f" {rng.choice(SETS)} ".join(halves), False
            result, step = Table("", {f"c{n}": kind for n, kind in enumerate(kinds)}), {"sql": sql}
        else:
            query, result, ordered = query_over(rng, current, others, number == count - 1)
            sql = query.sql()
            step = query.step() if query.has_clause_form and rng.random() < 0.5 else {"sql": sql}
        steps.append({"query": name} | step)
        named.append(f"{name} as ({sql})")
        current = replace(result, name=name)
    if rng.random() < 0.15 and not refused:
        steps = [{"query": "whole", "sql": f"with {', '.join(named)} select * from {current.name}"}]
    whole = f"with {', '.join(named[:-1])} select * from ({sql})" if named[:-1] else f"select * from ({sql})"
    duckdb = spelled(whole + " order by id" * current.has_position, for_duckdb=True)
    return Flow(steps, duckdb, ordered or current.has_position, refused)
