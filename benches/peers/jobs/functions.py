"""The families of functions, several calls to a job."""

import json

from data import SALES, SALES_ROWS
from job import Input, Job

# The same sales as SAP would spell them.
SPELLED = Input(
    "spelled.parquet",
    f"""
    select strftime(day, '%d.%m.%Y') as day, quantity::text as quantity, printf('%010d', customer) as customer,
           replace(amount::text, '.', ',') as amount, day as posted
    from ({SALES_ROWS})
    """,
)


def calls(name: str, source: Input, *pairs: tuple[str, str]) -> Job:
    """Each pair is one column, as Thalweg and as DuckDB write it."""
    ours = [{f"c{at}": call} for at, (call, _) in enumerate(pairs)]
    theirs = ", ".join(f"{call} as c{at}" for at, (_, call) in enumerate(pairs))
    step = json.dumps({"query": "q", "select": ours})
    return Job(name, (source,), f"- {step}", duckdb=f"select {theirs} from {source.name}")


def alike(call: str) -> tuple[str, str]:
    return call, call


JOBS = [
    calls(
        "text",
        SALES,
        alike("upper(note)"),
        alike("substr(note, 6, 10)"),
        alike("ltrim(material, 'M-0')"),
        alike("lpad(material, 18, '0')"),
        ("replace_substr(note, 'plant', 'site')", "replace(note, 'plant', 'site')"),
        ("word(note, 2)", "split_part(note, ' ', 2)"),
        ("index(note, ' to ')", "nullif(strpos(note, ' to '), 0)"),
    ),
    calls(
        "patterns",
        SALES,
        ("match_pattern(material, 'X-0009999')", "regexp_full_match(material, '\\p{Lu}-000[0-9]{4}')::int"),
        ("match_regex(note, '.*(plant|office) [0-9]+')", "regexp_full_match(note, '.*(plant|office) [0-9]+')::int"),
        ("regexp_like(note, 'by [a-z]+ 1')", "regexp_matches(note, 'by [a-z]+ 1')"),
        alike("regexp_replace(note, '[0-9]+', '#', 'g')"),
    ),
    calls(
        "numbers",
        SALES,
        alike("round(amount, 1)"),
        alike("floor(amount)"),
        alike("abs(amount - 50000)"),
        alike("mod(id, quantity)"),
        ("round(amount / 8, 5)", "amount * 0.125"),
        alike("greatest(amount, quantity)"),
        ("power(quantity, 2)", "power(quantity, 2)::bigint"),
    ),
    calls(
        "dates",
        SALES,
        alike("year(day)"),
        ("week_in_year(day, 'IW')", "week(day)"),
        ("day_in_week(day)", "isodow(day)"),
        ("last_date(day)", "last_day(day)"),
        ("date_trunc('month', day)", "date_trunc('month', day)::date"),
        ("add_months(date_trunc('month', day), 3)", "(date_trunc('month', day) + interval 3 month)::date"),
        ("date_diff(day, '2030-01-01', 'D')", "date_diff('day', day, date '2030-01-01')"),
    ),
    calls(
        "conversion",
        SPELLED,
        ("to_date(day, 'DD.MM.YYYY')", "strptime(day, '%d.%m.%Y')::date"),
        ("to_char(posted, 'YYYYMMDD')", "strftime(posted, '%Y%m%d')"),
        ("to_decimal_ext(amount, ',', '.', 15, 2)", "replace(amount, ',', '.')::decimal(15, 2)"),
        ("is_valid_int(quantity)", "(try_cast(quantity as int) is not null)::int"),
        ("alpha_out(customer)", "customer::bigint::text"),
    ),
    calls(
        "conditions",
        SALES,
        (
            "decode(quantity < 10, 'few', quantity < 60, 'some', 'many')",
            "case when quantity < 10 then 'few' when quantity < 60 then 'some' else 'many' end",
        ),
        ("ifthenelse(currency = 'JPY', amount * 100, amount)", "if(currency = 'JPY', amount * 100, amount)"),
        ("nvl(note, material)", "coalesce(note, material)"),
        alike("nullif(currency, 'EUR')"),
    ),
]
