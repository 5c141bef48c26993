"""Each kind of join."""

from typing import Literal

from data import CUSTOMERS, SALES
from job import Input, Job

RATES = Input(
    "rates.parquet",
    """
    select currency, date '2020-01-03' + i::int * 3 as since, (pick(i, ascii(currency), 99999) * 0.0001) as rate
    from range(600) as numbers(i), unnest(['EUR', 'USD', 'CHF', 'GBP', 'JPY', 'SEK', 'PLN']) as names(currency)
    """,
)


def by_customer(kind: Literal["inner", "left", "right", "full", "semi", "anti"]) -> Job:
    return Job(
        kind,
        (SALES, CUSTOMERS),
        f"- {{query: joined, from: sales, join: [{{{kind}: customers, using: customer}}]}}",
        duckdb=f"from sales {kind} join customers using (customer)",
        polars=lambda sales, customers: sales.join(customers, on="customer", how=kind, coalesce=True),
    )


JOBS = [
    by_customer("inner"),
    by_customer("left"),
    by_customer("right"),
    by_customer("full"),
    by_customer("semi"),
    by_customer("anti"),
    Job(
        "asof",
        (SALES, RATES),
        """
        - query: converted
          from: sales
          join: [{asof: rates, on: sales.currency = rates.currency and day >= since}]
          select: [id, amount, rate]
        """,
        duckdb="""
            select id, amount, rate from sales asof left join rates on sales.currency = rates.currency and day >= since
        """,
    ),
]
