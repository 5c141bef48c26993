"""Keyed loads into a Parquet file. A peer joins the old file with the input, and writes a new one."""

import polars as pl
from data import SALES, SALES_ROWS
from job import Input, Job

VALUES = ["customer", "material", "currency", "day", "quantity", "amount", "note"]
MORE_ROWS = SALES_ROWS.replace("range({rows})", "range({rows} + {rows} // 500)")

# Of a hundred sales, one has changed, and there are some new ones.
CHANGES = Input(
    "changes.parquet",
    f"select * replace (quantity + 1 as quantity) from ({MORE_ROWS}) where pick(id, 20, 100) = 0 or id >= {{rows}}",
)
# All sales again, with the same changes, and without one in five hundred.
SNAPSHOT = Input(
    "snapshot.parquet",
    f"""
    select * replace (quantity + (pick(id, 20, 100) = 0)::int as quantity)
    from ({MORE_ROWS}) where pick(id, 21, 500) > 0
    """,
)
VERSIONS = Input(
    "versions.parquet",
    f"select *, date '2024-01-01' as since, date '9999-12-31' as until, true as is_open from ({SALES_ROWS})",
)
HISTORY = "valid_from: since, valid_to: until, current: is_open, at: date '2025-01-01'"
DIFFERS = " or ".join(f"old.{column} is distinct from new.{column}" for column in VALUES)


def upsert(sales: pl.LazyFrame, changes: pl.LazyFrame) -> pl.LazyFrame:
    return pl.concat([sales.join(changes, on="id", how="anti"), changes])


JOBS = [
    Job(
        "upsert",
        (SALES, CHANGES),
        old=SALES,
        target="mode: upsert, key: id",
        duckdb="from sales anti join changes using (id) union all from changes",
        polars=upsert,
    ),
    # The peer compares too, as it must to count the changes, to keep unfilled columns, or to leave the file alone.
    Job(
        "mirror",
        (SALES, SNAPSHOT),
        old=SALES,
        target="mode: mirror, key: id",
        duckdb=f"""
            select id, {", ".join(f"if({DIFFERS}, new.{column}, old.{column}) as {column}" for column in VALUES)}
            from snapshot as new left join sales as old using (id)
        """,
    ),
    Job(
        "history",
        (VERSIONS, SNAPSHOT),
        old=VERSIONS,
        target=f"mode: history, key: id, history: {{{HISTORY}}}",
        duckdb=f"""
            with changed as materialized (
                select new.* from snapshot as new left join versions as old on old.id = new.id and old.is_open
                where old.id is null or {DIFFERS}
            )
            select old.* replace (
                if(old.is_open and changed.id is not null, date '2025-01-01', until) as until,
                old.is_open and changed.id is null as is_open)
            from versions as old left join changed using (id)
            union all
            select *, date '2025-01-01', date '9999-12-31', true from changed
        """,
    ),
]
