"""The families of functions, several calls to a job."""

import json

import polars as pl
from data import SALES, SALES_ROWS
from job import Input, Job
from polars import col

# The same sales as SAP would spell them.
SPELLED = Input(
    "spelled.parquet",
    f"""
    select strftime(day, '%d.%m.%Y') as day, quantity::text as quantity, printf('%010d', customer) as customer,
           replace(amount::text, '.', ',') as amount, day as posted
    from ({SALES_ROWS})
    """,
)


def calls(name: str, source: Input, *columns: tuple[str, str, pl.Expr]) -> Job:
    """Each column is as Thalweg, DuckDB and Polars write it."""
    ours, duckdb, polars = ({f"c{at}": call for at, call in enumerate(side)} for side in zip(*columns, strict=True))
    step = json.dumps({"query": "q", "select": [{column: call} for column, call in ours.items()]})
    listed = ", ".join(f"{call} as {column}" for column, call in duckdb.items())
    return Job(name, (source,), f"- {step}", f"select {listed} from {source.name}", lambda rows: rows.select(**polars))


def alike(call: str, polars: pl.Expr) -> tuple[str, str, pl.Expr]:
    return call, call, polars


JOBS = [
    calls(
        "text",
        SALES,
        alike("upper(note)", col.note.str.to_uppercase()),
        alike("substr(note, 6, 10)", col.note.str.slice(5, 10)),
        alike("ltrim(material, 'M-0')", col.material.str.strip_chars_start("M-0")),
        alike("lpad(material, 18, '0')", col.material.str.pad_start(18, "0")),
        (
            "replace_substr(note, 'plant', 'site')",
            "replace(note, 'plant', 'site')",
            col.note.str.replace_all("plant", "site", literal=True),
        ),
        ("word(note, 2)", "split_part(note, ' ', 2)", col.note.str.split_exact(" ", 1).struct[1]),
        ("index(note, ' to ')", "nullif(strpos(note, ' to '), 0)", col.note.str.find(" to ", literal=True) + 1),
    ),
    calls(
        "patterns",
        SALES,
        (
            "match_pattern(material, 'X-0009999')",
            "regexp_full_match(material, '\\p{Lu}-000[0-9]{4}')::int",
            col.material.str.contains(r"^\p{Lu}-000[0-9]{4}$").cast(pl.Int32),
        ),
        (
            "match_regex(note, '.*(plant|office) [0-9]+')",
            "regexp_full_match(note, '.*(plant|office) [0-9]+')::int",
            col.note.str.contains("^.*(plant|office) [0-9]+$").cast(pl.Int32),
        ),
        (
            "regexp_like(note, 'by [a-z]+ 1')",
            "regexp_matches(note, 'by [a-z]+ 1')",
            col.note.str.contains("by [a-z]+ 1"),
        ),
        alike("regexp_replace(note, '[0-9]+', '#', 'g')", col.note.str.replace_all("[0-9]+", "#")),
    ),
    calls(
        "numbers",
        SALES,
        alike("round(amount, 1)", col.amount.round(1, mode="half_away_from_zero")),
        alike("floor(amount)", col.amount.floor()),
        alike("abs(amount - 50000)", (col.amount - 50000).abs()),
        alike("mod(id, quantity)", col.id % col.quantity),
        ("round(amount / 8, 5)", "amount * 0.125", col.amount.cast(pl.Decimal(18, 5)) / 8),
        alike("greatest(amount, quantity)", pl.max_horizontal("amount", "quantity")),
        ("power(quantity, 2)", "power(quantity, 2)::bigint", col.quantity.pow(2)),
    ),
    calls(
        "dates",
        SALES,
        alike("year(day)", col.day.dt.year()),
        ("week_in_year(day, 'IW')", "week(day)", col.day.dt.week()),
        ("day_in_week(day)", "isodow(day)", col.day.dt.weekday()),
        ("last_date(day)", "last_day(day)", col.day.dt.month_end()),
        ("date_trunc('month', day)", "date_trunc('month', day)::date", col.day.dt.month_start()),
        (
            "add_months(date_trunc('month', day), 3)",
            "(date_trunc('month', day) + interval 3 month)::date",
            col.day.dt.month_start().dt.offset_by("3mo"),
        ),
        (
            "date_diff(day, '2030-01-01', 'D')",
            "date_diff('day', day, date '2030-01-01')",
            (pl.date(2030, 1, 1) - col.day).dt.total_days(),
        ),
    ),
    calls(
        "conversion",
        SPELLED,
        ("to_date(day, 'DD.MM.YYYY')", "strptime(day, '%d.%m.%Y')::date", col.day.str.to_date("%d.%m.%Y")),
        ("to_char(posted, 'YYYYMMDD')", "strftime(posted, '%Y%m%d')", col.posted.dt.strftime("%Y%m%d")),
        (
            "to_decimal_ext(amount, ',', '.', 15, 2)",
            "replace(amount, ',', '.')::decimal(15, 2)",
            col.amount.str.replace(",", ".", literal=True).cast(pl.Decimal(15, 2)),
        ),
        (
            "is_valid_int(quantity)",
            "(try_cast(quantity as int) is not null)::int",
            col.quantity.cast(pl.Int32, strict=False).is_not_null().cast(pl.Int32),
        ),
        ("alpha_out(customer)", "customer::bigint::text", col.customer.cast(pl.Int64).cast(pl.String)),
    ),
    calls(
        "conditions",
        SALES,
        (
            "decode(quantity < 10, 'few', quantity < 60, 'some', 'many')",
            "case when quantity < 10 then 'few' when quantity < 60 then 'some' else 'many' end",
            pl.when(col.quantity < 10)
            .then(pl.lit("few"))
            .when(col.quantity < 60)
            .then(pl.lit("some"))
            .otherwise(pl.lit("many")),
        ),
        (
            "ifthenelse(currency = 'JPY', amount * 100, amount)",
            "if(currency = 'JPY', amount * 100, amount)",
            pl.when(col.currency == "JPY").then(col.amount * 100).otherwise(col.amount),
        ),
        ("nvl(note, material)", "coalesce(note, material)", pl.coalesce("note", "material")),
        alike("nullif(currency, 'EUR')", pl.when(col.currency != "EUR").then(col.currency)),
    ),
]
