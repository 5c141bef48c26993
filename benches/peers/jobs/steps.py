"""The steps other than `abap` and `query`, and the generated sources."""

import polars as pl
from data import SALES, SALES_ROWS
from job import Input, Job
from polars import col

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
LISTED = ", ".join(MONTHS)

RETURNS = Input("returns.parquet", f"select note, * exclude (note) from ({SALES_ROWS}) limit {{rows}} // 5")
PLAN = Input(
    "plan.parquet",
    "select i as account, 'Cost centre ' || i % 500 as centre, "
    + ", ".join(f"(pick(i, {n}, 1000000) * 0.01)::decimal(15, 2) as {month}" for n, month in enumerate(MONTHS))
    + " from range({rows} // 12) as numbers(i)",
)
POSTINGS = Input("postings.parquet", f"unpivot ({PLAN.make}) on {LISTED} into name month value amount")
# Eight children to a parent, and no more than eight levels below the root at five million nodes.
TREE = Input("tree.parquet", "select (i - 1) // 8 as parent, i as child from range(1, {rows}) as numbers(i)")
ORDERS = Input(
    "orders.parquet",
    f"""
    select id // 5 as order_id, list({{'material': material, 'quantity': quantity, 'amount': amount}}) as items
    from ({SALES_ROWS}) group by all order by 1
    """,
)

JOBS = [
    Job(
        "union",
        (SALES, RETURNS),
        "- {union: both, from: [sales, returns]}",
        duckdb="from sales union all by name from returns",
        polars=lambda sales, returns: pl.concat([sales, returns], how="diagonal"),
        ordered=True,
    ),
    Job(
        "deduplicate",
        (SALES,),
        "- {deduplicate: latest, key: [customer, currency], latest_by: [day, id]}",
        duckdb="from sales qualify row_number() over (partition by customer, currency order by day desc, id desc) = 1",
        polars=lambda sales: sales.sort("day", "id").unique(["customer", "currency"], keep="last"),
    ),
    Job(
        "validate",
        (SALES,),
        """
        - validate: checked
          rules: {positive: amount >= 0, counted: quantity between 1 and 100, known: material like 'M-%'}
        """,
        duckdb="""
            from sales where if(amount >= 0 and quantity between 1 and 100 and material like 'M-%', true, error('bad'))
        """,
        ordered=True,
    ),
    Job(
        "unpivot",
        (PLAN,),
        "- {unpivot: long, except: [account, centre], name: month, value: amount}",
        duckdb=f"unpivot plan on {LISTED} into name month value amount",
        polars=lambda plan: plan.unpivot(
            MONTHS, index=["account", "centre"], variable_name="month", value_name="amount"
        ),
    ),
    Job(
        "pivot",
        (POSTINGS,),
        f"- {{pivot: wide, name: month, value: amount, columns: [{LISTED}]}}",
        duckdb=f"pivot postings on month in ({LISTED}) using first(amount)",
        polars=lambda postings: postings.group_by("account", "centre").agg(
            col.amount.filter(col.month == month).first().alias(month) for month in MONTHS
        ),
    ),
    Job(
        "hierarchy",
        (TREE,),
        """
        - {hierarchy: pairs, parent: parent, child: child}
        - {query: plain, select: [ancestor, descendant, depth]}
        """,
        duckdb="""
            with recursive pairs as (
                select child as ancestor, child as descendant, 0 as depth from (select child from tree union select 0)
                union all
                select parent, descendant, depth + 1 from pairs join tree on child = ancestor
            )
            from pairs
        """,
    ),
    Job(
        "unnest",
        (ORDERS,),
        "- {unnest: lines, column: items}",
        duckdb="select order_id, unnest(items, recursive := true) from orders",
        polars=lambda orders: orders.explode("items").unnest("items"),
        ordered=True,
    ),
    Job(
        "nest",
        (SALES,),
        "- {nest: bought, key: [customer], into: items, columns: [id, material, amount]}",
        duckdb="""
            select customer, list({'id': id, 'material': material, 'amount': amount} order by id) as items
            from sales group by all
        """,
        polars=lambda sales: sales.group_by("customer").agg(items=pl.struct("id", "material", "amount")),
    ),
    Job(
        "rows", (), sources="numbers: {rows: '${ROWS}', column: n}", duckdb="from range(${ROWS}) as t(n)", ordered=True
    ),
    # The whole calendar, since it has fewer than five million days.
    Job(
        "dates",
        (),
        sources="days: {dates: {from: 0001-01-01, to: 9999-12-31}, column: day}",
        duckdb="select d::date as day from generate_series(date '0001-01-01', date '9999-12-31', interval 1 day) t(d)",
        ordered=True,
    ),
]
