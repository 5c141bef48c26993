"""The binary formats, XML, archives, many small files and partitions."""

import importlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import polars as pl
from data import SALES, SALES_CSV, SALES_ROWS, connect
from job import Input, Job

from jobs.text import SPARSE, as_it_is

# Workbooks and XML get a twenty-fifth of the rows, in types that they all have.
FEW_ROWS = f"select id, material, currency, quantity, note from ({SALES_ROWS}) where id < {{rows}} // 25"
FEW = Input("few.parquet", FEW_ROWS)
WIDE = Input("wide.parquet", f"select i, {SPARSE} from range({{rows}} // 20) as numbers(i)")


def saved(query: str, save: Callable[[pl.DataFrame, Path], object]) -> Callable[[Path, int], None]:
    def make(path: Path, rows: int) -> None:
        with connect() as database:
            save(database.sql(query.replace("{rows}", str(rows))).pl(), path)

    return make


def save_small_files(sales: pl.DataFrame, folder: Path) -> None:
    folder.mkdir()
    for number, rows in enumerate(sales.head(200_000).iter_slices(20)):
        rows.write_csv(folder / f"{number:05}.csv")


def save_xml(frame: pl.DataFrame, path: Path) -> None:
    frame.drop("note").to_pandas().to_xml(path, index=False, pretty_print=False)


def read_xml(data: Path, output: Path) -> None:
    importlib.import_module("pandas").read_xml(data / "items.xml").to_parquet(output)


def partitioned(name: str, key: str) -> Job:
    def with_polars(data: Path, output: Path) -> None:
        folders = pl.PartitionBy(output, key=key, include_key=False)
        pl.scan_parquet(data / SALES.file).sink_parquet(folders, compression="snappy", mkdir=True)

    return Job(
        name,
        (SALES,),
        output="out",
        target=f"format: parquet, partition_by: [{key}]",
        duckdb=f"copy (from '${{DATA}}/{SALES.file}') to '${{OUTPUT}}' (format parquet, partition_by {key})",
        others={"Polars": with_polars},
    )


JOBS = [
    as_it_is("parquet", SALES),
    as_it_is("parquet_300_columns", WIDE),
    replace(as_it_is("read_arrow", Input("sales.arrow", saved(SALES_ROWS, pl.DataFrame.write_ipc))), duckdb=None),
    replace(as_it_is("write_arrow", SALES, "out.arrow"), duckdb=None),
    Job(
        "read_xlsx",
        (Input("book.xlsx", saved(FEW_ROWS, pl.DataFrame.write_excel)),),
        others={"Polars": lambda data, output: pl.read_excel(data / "book.xlsx").write_parquet(output)},
    ),
    Job(
        "write_xlsx",
        (FEW,),
        output="out.xlsx",
        others={"Polars": lambda data, output: pl.read_parquet(data / FEW.file).write_excel(output)},
    ),
    Job("read_xml", (Input("items.xml", saved(FEW_ROWS, save_xml)),), others={"pandas": read_xml}),
    Job(
        "write_xml",
        (FEW,),
        "- {query: kept, select: [id, material, currency, quantity]}",
        output="out.xml",
        others={"pandas": lambda data, output: save_xml(pl.read_parquet(data / FEW.file), output)},
    ),
    as_it_is("read_gzip", Input("sales.csv.gz", SALES_ROWS)),
    as_it_is("read_zstd", Input("sales.csv.zst", SALES_ROWS)),
    as_it_is("write_gzip", SALES_CSV, "out.csv.gz"),
    as_it_is("write_zstd", SALES_CSV, "out.csv.zst"),
    as_it_is("small_files", Input("small", saved(SALES_ROWS, save_small_files)), polars=False),
    partitioned("8_partitions", "currency"),
    partitioned("1826_partitions", "day"),
]
