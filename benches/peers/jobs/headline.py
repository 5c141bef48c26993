"""The README's jobs. Each side is told the types of its text files."""

from dataclasses import replace

import polars as pl
from data import CUSTOMERS, DECLARED_SALES, SALES, SALES_ROWS, SALES_SCHEMA, copied
from job import Input, Job
from polars import col

from jobs.text import as_it_is

BUYERS = Input("customers.csv", CUSTOMERS.make, {"customer": "bigint", "name": "text", "country": "text"})

# Billing items as SAP exports them: padded keys, dates of eight digits or zeros, and amounts such as 1.234,50-.
BILLING_ROWS = f"""
    select printf('%010d', id // 4) as VBELN, printf('%06d', id % 4 * 10 + 10) as POSNR,
           printf('%010d', customer) as KUNAG, lpad(material[3:], 18, '0') as MATNR,
           strftime(day, '%Y%m%d') as FKDAT, if(quantity < 30, '00000000', strftime(day + 14, '%Y%m%d')) as VALDT,
           translate(format('{{:,.2f}}', amount::double), '.,', ',.') || if(quantity > 90, '-', '') as NETWR,
           currency as WAERK, note as ARKTX
    from ({SALES_ROWS})
"""
BILLING = Input(
    "billing.csv",
    copied(BILLING_ROWS, "delimiter ';'"),
    dict.fromkeys(["VBELN", "POSNR", "KUNAG", "MATNR", "FKDAT", "VALDT", "NETWR", "WAERK", "ARKTX"], "text"),
    delimiter=";",
)
BILLING_SOURCE = """
    billing:
      file: ${DATA}/billing.csv
      format: {delimiter: ";", decimal: ","}
      schema: {VBELN: numc(10), POSNR: numc(6), KUNAG: numc(10), MATNR: numc(18), FKDAT: dats, VALDT: dats,
               NETWR: "decimal(15,2)", WAERK: char(5), ARKTX: text}
"""

# Each sale comes about three times, and `version` tells which is the latest.
LOG = Input(
    "log.csv",
    f"select id as version, * replace (pick(id, 12, {{rows}} // 3 + 1) as id) from ({SALES_ROWS})",
    {"version": "bigint", **SALES_SCHEMA},
)


def cleansed(billing: pl.LazyFrame) -> pl.LazyFrame:
    digits = col.NETWR.str.replace_many([".", "-", ","], ["", "", "."]).cast(pl.Decimal(15, 2))
    return billing.with_columns(
        col.KUNAG.str.strip_chars_start("0").replace("", "0"),
        col.FKDAT.str.to_date("%Y%m%d"),
        col.VALDT.str.to_date("%Y%m%d", strict=False),
        NETWR=pl.when(col.NETWR.str.ends_with("-")).then(-digits).otherwise(digits),
    )


JOBS = [
    replace(as_it_is("load", DECLARED_SALES), title="CSV to Parquet"),
    replace(as_it_is("export", SALES, "out.csv"), title="Parquet to CSV"),
    replace(as_it_is("json", Input("sales.jsonl", SALES_ROWS, SALES_SCHEMA)), title="JSON Lines to Parquet"),
    Job(
        "sap",
        (BILLING,),
        "- {query: plain, select: [VBELN, POSNR, KUNAG: alpha_out(KUNAG), MATNR, FKDAT, VALDT, NETWR, WAERK, ARKTX]}",
        sources=BILLING_SOURCE,
        duckdb="""
            select * replace (
                coalesce(nullif(ltrim(KUNAG, '0'), ''), '0') as KUNAG,
                strptime(FKDAT, '%Y%m%d')::date as FKDAT, try_strptime(VALDT, '%Y%m%d')::date as VALDT,
                if(NETWR like '%-', -1, 1) * NETWR.rtrim('-').replace('.', '').replace(',', '.')::decimal(15, 2) as NETWR)
            from billing
        """,
        polars=cleansed,
        ordered=True,
        title="SAP's notation to Parquet",
    ),
    Job(
        "join",
        (DECLARED_SALES, BUYERS),
        "- {query: joined, from: sales, join: [{inner: customers, using: customer}]}",
        duckdb="from sales join customers using (customer)",
        polars=lambda sales, customers: sales.join(customers, on="customer"),
        title="Joining two CSV files",
    ),
    Job(
        "aggregate",
        (DECLARED_SALES,),
        """
        - query: totals
          group_by: [material, currency]
          select: [material, currency, n: count(*), total: sum(amount), latest: max(day)]
        """,
        duckdb="""
            select material, currency, count(*) as n, sum(amount) as total, max(day) as latest from sales group by all
        """,
        polars=lambda sales: sales.group_by("material", "currency").agg(
            n=pl.len(), total=col.amount.sum(), latest=col.day.max()
        ),
        title="Grouping a CSV file",
    ),
    Job(
        "latest",
        (LOG,),
        "- {deduplicate: latest, key: [id], latest_by: [version]}",
        duckdb="from log qualify row_number() over (partition by id order by version desc) = 1",
        polars=lambda log: log.filter(col.version == col.version.max().over("id")),
        title="Deduplicating a CSV file",
    ),
]
