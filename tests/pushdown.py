"""Runs seeded `abap` steps in a database and on files with the same rows, and compares the results.

pushdown.py sqlite|postgres [FLOWS [SEED]]

If $ODBC is set, it is the connection string through which the database is read.
"""

import json
import os
import random
import sqlite3
import subprocess
import sys
from pathlib import Path

KIND = sys.argv[1]
IS_ODBC = "ODBC" in os.environ
FLOWS = int(sys.argv[2]) if len(sys.argv) > 2 else 40
chance = random.Random(int(sys.argv[3]) if len(sys.argv) > 3 else 5)

TEXTS = [
    "",
    "a",
    "A",
    "a ",
    " a",
    "b",
    "B",
    "ab",
    "Ab",
    "ä",
    "Z",
    "z%",
    "z_",
    "zz",
    "[a]",
    "a*",
    "O'N",
    "a\\",
    "!",
    "😀",
]
VALUES = {
    "text": TEXTS,
    "int": ["0", "1", "2", "-1", "7", "10", "2147483647"],
    "decimal": ["0.00", "0.10", "0.20", "1.00", "-1.05", "7.00", "9999999.99"],
    "date": ["0001-01-01", "2023-12-31", "2024-01-01", "2024-02-29", "9999-12-31"],
    "instant": ["2023-12-31 23:59:59Z", "2023-12-31 23:59:59.5Z", "2024-01-01 00:00:00Z", "2024-06-30 12:00:00Z"],
}
# Each column's family, and its type in SQLite and in PostgreSQL.
COLUMNS = {
    "plain": ("text", "text", "text"),
    "blind": ("text", "text collate nocase", "text collate blind"),
    "padded": ("text", "char(4) collate rtrim", "char(4)"),
    "other": ("text", "varchar(9)", 'varchar(9) collate "sv-x-icu"'),
    "n": ("int", "integer", "integer"),
    "amount": ("decimal", "decimal(9,2)", "numeric(9,2)"),
    "wide": ("decimal", "decimal_text(40,3)", "numeric(40,3)"),
    "day": ("date", "date", "date"),
    "moment": ("instant", "timestamptz", "timestamptz"),
    "mandt": ("text", "char(3)", "char(3)"),
}


def quoted(text: str | None) -> str:
    return "null" if text is None else "'" + text.replace("'", "''") + "'"


def make_tables() -> None:
    script = "create collation blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false);"
    script = script if KIND == "postgres" else ""
    for table, count in [("t", 40), ("u", 12)]:
        types = ", ".join(f"{name} {column[1 + (KIND == 'postgres')]}" for name, column in COLUMNS.items())
        pools = [["100", "200"] if name == "mandt" else VALUES[column[0]] for name, column in COLUMNS.items()]
        rows = (", ".join(quoted(chance.choice([*pool, None, None])) for pool in pools) for _ in range(count))
        script += f"create table {table} ({types}); insert into {table} values ({'), ('.join(rows)});"
    if KIND == "postgres":
        subprocess.run(["psql", os.environ["DATABASE"], "-qv", "ON_ERROR_STOP=1", "-c", script], check=True)
    else:
        sqlite3.connect("local.db").executescript(script)


def column(family: str, table: str) -> str:
    return f"{table}.{chance.choice([name for name in list(COLUMNS)[:-1] if COLUMNS[name][0] == family])}"


def value(family: str, table: str) -> str:
    own, second = column(family, table), column(family, table)
    text, day = column("text", table), column(chance.choice(["date", "instant"]), table)
    forms = {
        "text": [f"{own} || {second}", f"substr({own}, 2, 1)", f"substr({own}, 1)", f"left({own}, 1)", f"trim({own})"]
        + [f"{own} || {table}.n", f"nullif({own}, {own})", f"rtrim({own})"]
        + ([f"upper({own})", f"lower({own})"] if KIND == "sqlite" else []),
        "int": [f"{own} + 1", f"-{own}", f"{own} * {own}", f"length({text})", f"year({day})", f"day_in_month({day})"],
        "decimal": [f"{own} + {second}", f"{own} * 1.5", f"{own} / 3", f"{table}.n - {own}", f"{table}.n / -7"]
        + [f"cast({own} as decimal(12,1))"],
    }
    chosen = [*forms.get(family, []), f"coalesce({own}, {second})", f"case when {table}.n > 1 then {own} end"]
    return chance.choice(chosen) if chance.random() < 0.5 else own


def constant(family: str) -> str:
    chosen = chance.choice(VALUES[family])
    return chosen if family in ("int", "decimal") else quoted(chosen)


def any_family() -> str:
    return chance.choice(["text", "text", *VALUES])


def condition(table: str, depth: int = 2) -> str:
    family, symbol = any_family(), chance.choice(["=", "<>", "<", ">=", "is distinct from"])
    if depth and chance.random() < 0.4:
        both = f"({condition(table, depth - 1)}) {chance.choice(['and', 'or'])} ({condition(table, depth - 1)})"
        return chance.choice([both, f"not ({both})"])
    return chance.choice([
        f"({value(family, table)}) {symbol} ({value(family, table)})",
        f"({value(family, table)}) {symbol} {constant(family)}",
        f"({value(family, table)}) in ({constant(family)}, {constant(family)})",
        f"({value(family, table)}) is not null",
        f"({value('text', table)}) like {quoted(chance.choice(['a%', '_', '%b', 'z_', '[a]', 'a*', '!', 'Z%']))}",
    ])  # fmt: skip


def range_line(family: str) -> dict[str, str]:
    option = chance.choice(["EQ", "EQ", "NE", "GT", "GE", "LT", "LE", "BT", "NB", "CP", "NP"])
    patterns = {
        "text": ["a*", "+", "*b", "z%", "z_", "[a]", "a#*", "*\\", "*!"],
        "int": ["1*", "0"],
        "date": ["2024*", "0*"],
    }
    if option in ("CP", "NP") and family in patterns:
        return {"option": option, "low": chance.choice(patterns[family])}
    # A bound for a char(n) loses its blanks, and the files have no such type.
    low, high = (bound.rstrip() for bound in chance.choices([*VALUES[family], ""], k=2))
    option = {"CP": "EQ", "NP": "NE"}.get(option, option)
    return {"sign": chance.choice("IIE"), "option": option, "low": low} | ({"high": high} if "B" in option else {})


def link() -> str:
    family = any_family()
    equal = f"({value(family, 't')}) = ({value(family, 'u')})"
    return chance.choice([equal, equal, f"{equal} and ({condition(chance.choice('tu'), 0)})"])


def steps() -> tuple[list[dict[str, object]], list[str]]:
    step: dict[str, object] = {"abap": "last", "from": "t"}
    sources, visible = ["t"], "t"
    if chance.random() < 0.6:
        sources.append("u")
        kind = chance.choice(["inner", "left", "right", "full", "semi", "anti", "entries"])
        if kind == "entries":
            step["for_all_entries"] = {"from": "u", "on": link()}
        else:
            step["join"] = [{kind: "u", "on": link()}]
            visible = "t" if kind in ("semi", "anti") else "tu"
    if chance.random() < 0.5:
        family = any_family()
        step["ranges"] = {
            column(family, chance.choice(visible)): [range_line(family) for _ in range(chance.randint(1, 3))]
        }
    if chance.random() < 0.5:
        step["where"] = condition(chance.choice(visible))
    if chance.random() < 0.15:
        step["client"] = "100"
    outputs = [value(any_family(), chance.choice(visible)) for _ in range(chance.randint(1, 3))]
    if chance.random() < 0.4:
        step["group_by"], table = outputs[1:], chance.choice(visible)
        measures = [f"{name}({value(any_family(), table)})" for name in ("min", "max", "count", "count_distinct")]
        measures += [f"{name}({value(chance.choice(['int', 'decimal']), table)} / 4)" for name in ("sum", "avg")]
        outputs = [*outputs[1:], "count(*)", f"sum({table}.n)", *chance.sample(measures, 3)]
    step["select"] = [{f"c{at}": output} for at, output in enumerate(outputs)]
    if "join" in step and chance.random() < 0.3:
        return [step | {"join": [{kind: "t", "as": "u", "on": link()}]}], ["t"]
    text = json.dumps(step)
    if chance.random() < 0.7:
        return [step], sources
    # An earlier step takes the place of one source.
    name = chance.choice(sources)
    first: dict[str, object] = {
        "abap": "first",
        "from": name,
        "where": condition(name, 1),
        "select": ["*", {"n": "coalesce(n, 3)"}],
    }
    return [first, json.loads(text.replace(f"{name}.", "first.").replace(f'"{name}"', '"first"'))], sources


def run(sources: dict[str, object], transforms: list[dict[str, object]], output: str) -> dict[str, object]:
    store = (
        {"type": "sqlite", "path": "local.db"} if KIND == "sqlite" else {"type": "postgres", "url": "${env:DATABASE}"}
    )
    if IS_ODBC:
        store = {"type": "odbc", "connection": "${env:ODBC}"}
    flow = {"flow": "f", "datastores": {"db": store}, "sources": sources}
    Path("flow.yaml").write_text(as_yaml(flow | {"transforms": [*transforms, {"target": "out", "file": output}]}))
    done = subprocess.run(
        [os.environ["THALWEG"], "run", "flow.yaml", "--json"], check=False, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{json.dumps(transforms)}\n{done.stderr}")
    return dict(json.loads(done.stdout))


def as_yaml(node: object, indent: str = "\n") -> str:
    """Text is a block, in which YAML takes no quote for its own."""
    inner = indent + "  "
    if isinstance(node, dict):
        return "".join(f"{indent}{key}: {as_yaml(entry, inner)}" for key, entry in node.items() if entry != [])
    if isinstance(node, list):
        return "".join(f"{indent}- {as_yaml(entry, inner)}" for entry in node)
    text = str(node)
    return (
        f"|-{indent}{text}"
        if len(text) > 12
        else json.dumps(text, ensure_ascii=False)
        if not text[:1].isalpha() or text != text.strip()
        else text
    )


def main() -> None:
    make_tables()
    for table in "tu":
        run({table: {"datastore": "db", "object": table}}, [], f"{table}.parquet")
    with_rows = 0
    for _ in range(FLOWS):
        transforms, names = steps()
        run({name: {"file": f"{name}.parquet"} for name in names}, transforms, "own.csv")
        report = run({name: {"datastore": "db", "object": name} for name in names}, transforms, "pushed.csv")
        own, pushed = (sorted(Path(name).read_text().splitlines()) for name in ("own.csv", "pushed.csv"))
        if own != pushed:
            sys.exit(
                f"{json.dumps(transforms)}\nonly unpushed: {set(own) - set(pushed)}\nonly pushed: {set(pushed) - set(own)}"
            )
        if not IS_ODBC and report["rows_read"] != len(own) - 1:
            sys.exit(f"{json.dumps(transforms)}\nmore rows arrived than the result has")
        with_rows += len(own) > 1
    if with_rows < FLOWS / 2:
        sys.exit("most results are empty, which proves little")


main()
