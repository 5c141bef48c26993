"""The `sql` step: subqueries, set operations, windows, aggregates, `lookup` and the row-order functions."""

import json
from collections.abc import Callable

import polars as pl
from data import CUSTOMERS, SALES
from job import Input, Job
from polars import col


def job(
    name: str,
    sql: str,
    duckdb: str | None = None,
    polars: Callable[..., pl.LazyFrame] | None = None,
    ordered: bool = False,
) -> Job:
    inputs: tuple[Input, ...] = (SALES, CUSTOMERS) if "customers" in sql else (SALES,)
    return Job(name, inputs, f"- {{query: q, sql: {json.dumps(sql)}}}", duckdb or sql, polars, ordered=ordered)


def window(name: str, call: str, polars: pl.Expr | None = None, duckdb: str | None = None) -> Job:
    query = "select id, amount, {} as value from sales"
    frame = None if polars is None else lambda sales: sales.select("id", "amount", value=polars)
    return job(name, query.format(call), query.format(duckdb or call), frame)


ROW_NUMBER = pl.int_range(1, pl.len() + 1)

JOBS = [
    job(
        "with_join_group",
        "with large as (select * from sales where quantity > 10) select country, currency, sum(amount) as amount "
        "from large, customers where large.customer = customers.customer group by all order by 1, 2",
        polars=lambda sales, customers: (
            sales.filter(col.quantity > 10)
            .join(customers, on="customer")
            .group_by("country", "currency")
            .agg(col.amount.sum())
            .sort("country", "currency")
        ),
        ordered=True,
    ),
    job(
        "in",
        "select id, amount from sales where customer in (select customer from customers where country = 'DE')",
        polars=lambda sales, customers: sales.join(
            customers.filter(col.country == "DE"), on="customer", how="semi"
        ).select("id", "amount"),
    ),
    job(
        "not_in",
        "select id, amount from sales where customer not in (select customer from customers)",
        polars=lambda sales, customers: sales.join(customers, on="customer", how="anti").select("id", "amount"),
    ),
    job(
        "correlated",
        "select id, amount from sales s where amount = (select max(amount) from sales o where o.customer = s.customer)",
        polars=lambda sales: sales.filter(col.amount == col.amount.max().over("customer")).select("id", "amount"),
    ),
    job(
        "except_all",
        "select customer, currency from sales except all select customer, currency from sales where quantity > 50",
    ),
    job(
        "distinct_on",
        "select distinct on (customer) customer, id, amount from sales order by customer, day desc, id",
        polars=lambda sales: (
            sales.sort("customer", "day", "id", descending=[False, True, False])
            .unique("customer", keep="first", maintain_order=True)
            .select("customer", "id", "amount")
        ),
    ),
    window(
        "row_number",
        "row_number() over (partition by customer order by day, id)",
        ROW_NUMBER.over("customer", order_by=["day", "id"]),
    ),
    window("rank", "rank() over (order by amount desc)", col.amount.rank("min", descending=True)),
    window(
        "lag",
        "lag(amount) over (partition by material order by day, id)",
        col.amount.shift().over("material", order_by=["day", "id"]),
    ),
    window("running_sum", "sum(amount) over (partition by customer order by day)"),
    window("moving_max", "max(amount) over (partition by currency order by id rows 30 preceding)"),
    window("partition_total", "sum(amount) over (partition by material)", col.amount.sum().over("material")),
    window("row_order", "gen_row_num()", ROW_NUMBER, duckdb="row_number() over ()"),
    window("previous_row", "previous_row_value(amount)", col.amount.shift(), duckdb="lag(amount) over ()"),
    job(
        "lookup",
        "select id, amount, lookup(customers, name, 'unknown', customer, customer) as name from sales",
        "select id, amount, coalesce(name, 'unknown') as name from sales left join customers using (customer)",
        lambda sales, customers: sales.join(customers, on="customer", how="left").select(
            "id", "amount", col("name").fill_null("unknown")
        ),
    ),
    job(
        "many_groups",
        "select customer, count(*) as n, sum(amount) as amount, min(day) as first from sales group by customer",
        polars=lambda sales: sales.group_by("customer").agg(n=pl.len(), amount=col.amount.sum(), first=col.day.min()),
    ),
    job(
        "top_groups",
        "select customer, sum(amount) as amount from sales group by customer order by 2 desc, 1 limit 100",
        polars=lambda sales: (
            sales.group_by("customer")
            .agg(col.amount.sum())
            .sort("amount", "customer", descending=[True, False])
            .head(100)
        ),
        ordered=True,
    ),
    job("rollup", "select currency, day, sum(amount) as amount from sales group by rollup (currency, day)"),
    job(
        "count_distinct",
        "select material, count(distinct customer) as n from sales group by material",
        polars=lambda sales: sales.group_by("material").agg(n=col.customer.n_unique()),
    ),
    job(
        "count_distinct_text",
        "select customer, count(distinct material) as n from sales group by customer",
        polars=lambda sales: sales.group_by("customer").agg(n=col.material.n_unique()),
    ),
    job(
        "last_value",
        "select customer, last_value(material) as material from sales group by customer",
        "select customer, arg_max(material, id) as material from sales group by customer",
        lambda sales: sales.group_by("customer").agg(col.material.last()),
    ),
    job(
        "covariance",
        "select material, round(covar_pop(quantity, customer), -2) + 0 as c from sales group by material",
    ),
    job(
        "band_join",
        "select id, low from sales join (select distinct quantity * 1000 as low from sales) bands "
        "on amount >= low and amount < low + 1000",
    ),
    job(
        "median",
        "select material, cast(median(quantity) as double) as quantity from sales group by material",
        polars=lambda sales: sales.group_by("material").agg(col.quantity.median()),
    ),
    job(
        "percentile",
        "select material, percentile_disc(0.9) within group (order by amount) as amount from sales group by material",
    ),
    job(
        "string_agg",
        "select customer, string_agg(material, ',') as materials from sales group by customer",
        "select customer, string_agg(material, ',' order by id) as materials from sales group by customer",
        lambda sales: sales.group_by("customer").agg(materials=col.material.str.join(",")),
    ),
]
