"""The `abap` step, and the clauses of `query`."""

import polars as pl
from data import SALES
from job import Job
from polars import col

JOBS = [
    Job(
        "abap",
        (SALES,),
        """
        - abap: wanted
          ranges:
            currency: [{low: EUR}, {low: USD}, {low: CHF}]
            material: [{option: CP, low: "M-000*"}, {sign: E, option: CP, low: "*7"}]
            day: [{option: BT, low: 2021-01-01, high: 2023-12-31}]
          select: [id, customer, day, amount]
        """,
        duckdb="""
            select id, customer, day, amount from sales
            where currency in ('EUR', 'USD', 'CHF') and material like 'M-000%' and material not like '%7'
              and day between '2021-01-01' and '2023-12-31'
        """,
        polars=lambda sales: sales.filter(
            col.currency.is_in(["EUR", "USD", "CHF"]),
            col.material.str.starts_with("M-000") & ~col.material.str.ends_with("7"),
            col.day.is_between(pl.date(2021, 1, 1), pl.date(2023, 12, 31)),
        ).select("id", "customer", "day", "amount"),
        ordered=True,
    ),
    Job(
        "filter",
        (SALES,),
        "- {query: large, where: amount > 50000 and currency <> 'JPY'}",
        duckdb="from sales where amount > 50000 and currency <> 'JPY'",
        polars=lambda sales: sales.filter(col.amount > 50000, col.currency != "JPY"),
        ordered=True,
    ),
    Job(
        "group_few",
        (SALES,),
        "- {query: totals, group_by: [currency, day], select: [currency, day, total: sum(amount), n: count(*)]}",
        duckdb="select currency, day, sum(amount) as total, count(*) as n from sales group by all",
        polars=lambda sales: sales.group_by("currency", "day").agg(total=col.amount.sum(), n=pl.len()),
    ),
    Job(
        "group_many",
        (SALES,),
        "- {query: totals, group_by: [customer], select: [customer, total: sum(amount), latest: max(day)]}",
        duckdb="select customer, sum(amount) as total, max(day) as latest from sales group by all",
        polars=lambda sales: sales.group_by("customer").agg(total=col.amount.sum(), latest=col.day.max()),
    ),
    Job(
        "distinct",
        (SALES,),
        "- {query: pairs, select: [customer, currency], distinct: true}",
        duckdb="select distinct customer, currency from sales",
        polars=lambda sales: sales.select("customer", "currency").unique(),
    ),
    Job(
        "order_by",
        (SALES,),
        "- {query: sorted, order_by: [day, amount desc, id]}",
        duckdb="from sales order by day, amount desc, id",
        polars=lambda sales: sales.sort("day", "amount", "id", descending=[False, True, False]),
        ordered=True,
    ),
    Job(
        "top",
        (SALES,),
        "- {query: largest, order_by: [amount desc, id], limit: 100}",
        duckdb="from sales order by amount desc, id limit 100",
        polars=lambda sales: sales.sort("amount", "id", descending=[True, False]).head(100),
        ordered=True,
    ),
]
