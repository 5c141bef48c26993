"""The `sql` step: subqueries, set operations, windows, aggregates, `lookup` and the row-order functions."""

import json

from data import CUSTOMERS, SALES
from job import Input, Job


def job(name: str, sql: str, duckdb: str | None = None, ordered: bool = False) -> Job:
    inputs: tuple[Input, ...] = (SALES, CUSTOMERS) if "customers" in sql else (SALES,)
    return Job(name, inputs, f"- {{query: q, sql: {json.dumps(sql)}}}", duckdb=duckdb or sql, ordered=ordered)


def window(name: str, call: str, duckdb: str | None = None) -> Job:
    query = "select id, amount, {} as value from sales"
    return job(name, query.format(call), query.format(duckdb or call))


JOBS = [
    job(
        "with_join_group",
        "with large as (select * from sales where quantity > 10) select country, currency, sum(amount) as amount "
        "from large, customers where large.customer = customers.customer group by all order by 1, 2",
        ordered=True,
    ),
    job("in", "select id, amount from sales where customer in (select customer from customers where country = 'DE')"),
    job("not_in", "select id, amount from sales where customer not in (select customer from customers)"),
    job(
        "correlated",
        "select id, amount from sales s where amount = (select max(amount) from sales o where o.customer = s.customer)",
    ),
    job(
        "except_all",
        "select customer, currency from sales except all select customer, currency from sales where quantity > 50",
    ),
    job("distinct_on", "select distinct on (customer) customer, id, amount from sales order by customer, day desc, id"),
    window("row_number", "row_number() over (partition by customer order by day, id)"),
    window("rank", "rank() over (order by amount desc)"),
    window("lag", "lag(amount) over (partition by material order by day, id)"),
    window("running_sum", "sum(amount) over (partition by customer order by day)"),
    window("moving_max", "max(amount) over (partition by currency order by id rows 30 preceding)"),
    window("partition_total", "sum(amount) over (partition by material)"),
    window("row_order", "gen_row_num()", "row_number() over ()"),
    window("previous_row", "previous_row_value(amount)", "lag(amount) over ()"),
    job(
        "lookup",
        "select id, amount, lookup(customers, name, 'unknown', customer, customer) as name from sales",
        "select id, amount, coalesce(name, 'unknown') as name from sales left join customers using (customer)",
    ),
    job(
        "many_groups",
        "select customer, count(*) as n, sum(amount) as amount, min(day) as first from sales group by customer",
    ),
    job(
        "top_groups",
        "select customer, sum(amount) as amount from sales group by customer order by 2 desc, 1 limit 100",
        ordered=True,
    ),
    job("rollup", "select currency, day, sum(amount) as amount from sales group by rollup (currency, day)"),
    job("count_distinct", "select material, count(distinct customer) as n from sales group by material"),
    job("median", "select material, cast(median(quantity) as double) as quantity from sales group by material"),
    job(
        "percentile",
        "select material, percentile_disc(0.9) within group (order by amount) as amount from sales group by material",
    ),
    job(
        "string_agg",
        "select customer, string_agg(material, ',') as materials from sales group by customer",
        "select customer, string_agg(material, ',' order by id) as materials from sales group by customer",
    ),
]
