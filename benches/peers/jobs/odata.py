"""A fifth of the sales, from an OData V2 service that replays pages as SAP Gateway writes them."""

import importlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from data import SALES_ROWS, connect
from job import Input, Job

PAGE_ROWS = 10_000
METADATA = """<Edmx Version="1.0"><DataServices><Schema Namespace="Z">
<EntityType Name="Sale"><Key><PropertyRef Name="id"/></Key>
<Property Name="id" Type="Edm.Int64"/><Property Name="customer" Type="Edm.Int64"/>
<Property Name="material" Type="Edm.String" MaxLength="18"/><Property Name="currency" Type="Edm.String" MaxLength="5"/>
<Property Name="day" Type="Edm.DateTime" display-format="Date"/><Property Name="quantity" Type="Edm.Int32"/>
<Property Name="amount" Type="Edm.Decimal" Precision="15" Scale="2"/><Property Name="note" Type="Edm.String"/>
</EntityType><EntityContainer Name="C"><EntitySet Name="Sales" EntityType="Z.Sale"/></EntityContainer>
</Schema></DataServices></Edmx>"""
ENTRIES = f"""
    select replace(to_json({{
        __metadata: {{id: uri, uri: uri, type: 'Z.Sale'}}, id: id::text, customer: customer::text, material: material,
        currency: currency, day: '/Date(' || epoch_ms(day) || ')/', quantity: quantity, amount: amount::text, note: note
    }})::text, '/Date(', '\\/Date(').replace(')/"', ')\\/"')
    from (select *, 'https://erp.example/sap/opu/odata/sap/Z/Sales(' || id || 'L)' as uri from ({SALES_ROWS}))
"""


def save_pages(folder: Path, size: int) -> None:
    rows = size // 5
    folder.mkdir()
    (folder / "metadata.xml").write_text(METADATA)
    with connect() as database:
        database.execute(ENTRIES.replace("{rows}", str(rows)))
        for start in range(0, rows, PAGE_ROWS):
            entries = ",".join(entry for (entry,) in database.fetchmany(PAGE_ROWS))
            link = f',"__next":"Sales?$skiptoken={start + PAGE_ROWS}"' if start + PAGE_ROWS < rows else ""
            (folder / f"{start}.json").write_text(f'{{"d":{{"__count":"{rows}","results":[{entries}]{link}}}}}')


def with_dlt(_: Path, output: Path) -> None:
    """Hands dlt each page as an Arrow table, which spares it its slow normalising of rows."""
    here = Path.cwd()
    os.environ.update(RUNTIME__DLTHUB_TELEMETRY="false", DLT_DATA_DIR=str(here / "dlt"))
    dlt = importlib.import_module("dlt")
    rest = importlib.import_module("dlt.sources.helpers.rest_client")
    client = rest.RESTClient(os.environ["SERVER_URL"], paginator=rest.paginators.JSONLinkPaginator("d.__next"))
    schema = {name: pl.String() for name in ["id", "customer", "material", "currency", "day"]}
    columns = pl.Schema({**schema, "quantity": pl.Int32(), "amount": pl.String(), "note": pl.String()})

    def sales() -> Iterator[object]:
        for page in client.paginate("Sales", data_selector="d.results"):
            yield (
                pl.from_dicts(page, columns)
                .with_columns(
                    pl.col("id", "customer").cast(pl.Int64),
                    pl.col("amount").cast(pl.Decimal(15, 2)),
                    pl.from_epoch(pl.col("day").str.strip_chars("/Date()").cast(pl.Int64), "ms").dt.date(),
                )
                .to_arrow()
            )

    folder = here / f"loaded{time.time_ns()}"
    pipeline = dlt.pipeline(folder.name, destination=dlt.destinations.filesystem(str(folder)), dataset_name="erp")
    pipeline.run(sales(), table_name="sales", loader_file_format="parquet")
    (file,) = folder.rglob("sales/*.parquet")
    file.rename(output)


JOBS = [
    Job(
        "read",
        (Input("pages", save_pages),),
        sources="sales: {datastore: erp, object: Sales}",
        server="odata_server.py",
        others={"dlt": with_dlt},
    )
]
