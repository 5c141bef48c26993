"""Keys that are long text, or skewed, in the steps that gather rows by key."""

import polars as pl
from data import SALES_ROWS
from job import Input, Job
from polars import col


def address(number: str) -> str:
    """31 bytes, of which the first nine are the same for all."""
    return f"'accounts.' || md5(({number})::text)[:10] || '@example.org'"


# A third of these rows have one buyer. The chance of each other buyer falls with its number.
BUYER = "if(pick(id, 13, 3) = 0, 0, floor(pow({rows} // 10 + 1, pick(id, 14, 1000000) / 1e6))::bigint)"
TICKET_ROWS = f"""
    select id, md5(id::text)::uuid::text as ticket, {address("customer")} as email, {BUYER} as buyer, day, amount
    from ({SALES_ROWS})
"""
TICKETS = Input("tickets.parquet", TICKET_ROWS)
ACCOUNTS = Input(
    "accounts.parquet",
    f"""
    select i as number, {address("i")} as address, 'Region ' || pick(i, 15, 40) as region
    from range({{rows}} // 10 + 1) as numbers(i) order by hash(i)
    """,
)
CORRECTIONS = Input(
    "corrections.parquet", f"select * replace (day + 1 as day) from ({TICKET_ROWS}) where pick(id, 20, 100) = 0"
)


def by(name: str, key: str, account_key: str) -> list[Job]:
    join = Job(
        f"join_{name}",
        (TICKETS, ACCOUNTS),
        f"""
        - query: joined
          from: tickets
          join: [{{inner: accounts, on: {key} = {account_key}}}]
          select: [id, amount, region]
        """,
        duckdb=f"select id, amount, region from tickets join accounts on {key} = {account_key}",
        polars=lambda tickets, accounts: tickets.join(accounts, left_on=key, right_on=account_key).select(
            "id", "amount", "region"
        ),
    )
    group = Job(
        f"group_{name}",
        (TICKETS,),
        f"- {{query: totals, group_by: [{key}], select: [{key}, total: sum(amount), n: count(*)]}}",
        duckdb=f"select {key}, sum(amount) as total, count(*) as n from tickets group by all",
        polars=lambda tickets: tickets.group_by(key).agg(total=col.amount.sum(), n=pl.len()),
    )
    deduplicate = Job(
        f"deduplicate_{name}",
        (TICKETS,),
        f"- {{deduplicate: latest, key: [{key}], latest_by: [id]}}",
        duckdb=f"from tickets qualify row_number() over (partition by {key} order by id desc) = 1",
        polars=lambda tickets: tickets.filter(col.id == col.id.max().over(key)),
    )
    sort = Job(
        f"sort_{name}",
        (TICKETS,),
        f"- {{query: sorted, select: [{key}, id, amount], order_by: [{key}, id]}}",
        duckdb=f"select {key}, id, amount from tickets order by {key}, id",
        polars=lambda tickets: tickets.select(key, "id", "amount").sort(key, "id"),
        ordered=True,
    )
    return [join, group, deduplicate, sort]


JOBS = [
    *by("text", "email", "address"),
    *by("skewed", "buyer", "number"),
    Job(
        "upsert_text",
        (TICKETS, CORRECTIONS),
        old=TICKETS,
        target="mode: upsert, key: ticket",
        duckdb="from tickets anti join corrections using (ticket) union all from corrections",
        polars=lambda tickets, corrections: pl.concat(
            [tickets.join(corrections, on="ticket", how="anti"), corrections]
        ),
    ),
]
