"""The text formats, each read into Parquet and written from it. No schema is declared unless the format needs one."""

from dataclasses import replace

from data import SALES, SALES_CSV, SALES_ROWS, copied
from job import Input, Job


def as_it_is(name: str, given: Input, output: str = "out.parquet", polars: bool = True) -> Job:
    lazy = (lambda frame: frame) if polars else None
    return Job(name, (given,), duckdb=f"from {given.name}", polars=lazy, output=output, ordered=True)


SENSORS = """
    select i as id, timestamp '2024-01-01' + to_microseconds(i * 1234567) as measured,
           pick(i, 1, 1000000000) / 7e5 as level, pick(i, 2, 1000000000) / 7e13 as drift
    from range({rows}) as numbers(i)
"""
PROSE = """
    select i as id, repeat('Größe "' || pick(i, 1, 99) || '", 東京' || chr(10), pick(i, 2, 20)::int + 1) as body
    from range({rows} // 5) as numbers(i)
"""
SPARSE = ", ".join(f"if(pick(i, {n}, 10) = 0, pick(i, {n + 1}, 9999), null) as c{n}" for n in range(300))

# The columns of the two formats that have no delimiter: name, type and width.
LAYOUT = [("id", "bigint", 10), ("material", "text", 9), ("day", "date", 10), ("amount", "decimal(15,2)", 10)]
LAYOUT += [("note", "text", 40)]
PADDED = [
    f"{'rpad' if kind == 'text' else 'lpad'}(coalesce({name}::text, ''), {width}, ' ')" for name, kind, width in LAYOUT
]
SCHEMA = ", ".join(f'{name}: "{kind}"' for name, kind, _ in LAYOUT)
FIXED_FORMAT = f"{{type: fixed, header: true, widths: {[width for _, _, width in LAYOUT]}}}"


def sliced(name: str, bar: str, file_format: str) -> Job:
    """DuckDB has no reader for these, so it takes each line as one value and cuts that."""
    header = bar + bar.join(column.ljust(width) for column, _, width in LAYOUT) + bar
    line = f"concat('{bar}', concat_ws('{bar}', {', '.join(PADDED)}), '{bar}')"
    given = Input(f"{name}.csv", copied(f'select {line} as "{header}" from ({SALES_ROWS})', "format csv, quote ''"))
    cuts, start = [], 1 + len(bar)
    for column, kind, width in LAYOUT:
        cuts.append(f"nullif(trim(substr(line, {start}, {width})), '')::{kind} as {column}")
        start += width + len(bar)
    lines = f"read_csv('${{DATA}}/{given.file}', columns = {{line: text}}, header = true, auto_detect = false)"
    return Job(
        f"read_{name}",
        (given,),
        sources=f'{name}: {{file: "${{DATA}}/{given.file}", format: {file_format}, schema: {{{SCHEMA}}}}}',
        duckdb=f"select {', '.join(cuts)} from {lines}",
        ordered=True,
    )


JOBS = [
    as_it_is("read_csv", SALES_CSV),
    as_it_is("read_csv_doubles", Input("sensors.csv", SENSORS)),
    as_it_is("read_csv_prose", Input("prose.csv", PROSE)),
    as_it_is("read_csv_sparse", Input("sparse.csv", f"select i, {SPARSE} from range({{rows}} // 20) as numbers(i)")),
    as_it_is("read_jsonl", Input("sales.jsonl", SALES_ROWS)),
    as_it_is("read_json", Input("sales.json", copied(SALES_ROWS, "format json, array true")), polars=False),
    sliced("fixed", "", FIXED_FORMAT),
    sliced("sap_list", "|", "sap_list"),
    as_it_is("write_csv", SALES, "out.csv"),
    as_it_is("write_csv_doubles", Input("sensors.parquet", SENSORS), "out.csv"),
    # Polars would write a decimal as a string.
    replace(as_it_is("write_jsonl", SALES, "out.jsonl"), polars=lambda sales: sales.cast({"amount": float})),
    as_it_is("write_json", SALES, "out.json", polars=False),
]
