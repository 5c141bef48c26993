"""A REST service on loopback, beside plain Python that keeps its connections open and its numbers exact."""

import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import polars as pl
from job import Input, Job

CODES = Input("codes.parquet", "select 'c' || i as code from range({rows} // 500) as codes(i)")
MONEY = pl.Decimal(38, 2)
local = threading.local()


def copy_document(path: Path, _: int) -> None:
    shutil.copyfile(Path(__file__).parents[3] / "tests/servers/shop.yaml", path)


def get(path: str) -> Any:
    if not hasattr(local, "connection"):
        local.connection = HTTPConnection(os.environ["SERVER_URL"].removeprefix("http://"))
    local.connection.request("GET", path)
    return json.loads(local.connection.getresponse().read(), parse_float=Decimal)


def read(_: Path, output: Path) -> None:
    columns = pl.Schema({"id": pl.Int64(), "amount": MONEY, "note": pl.String(), "placed": pl.String()})
    pages, link = [], "linked?limit=5000"
    while link:
        page = get(f"/orders/{link}")
        pages.append(pl.from_dicts(page["data"], columns))
        link = page["links"]["next"]
    placed = pl.col.placed.str.to_datetime("%Y-%m-%dT%H:%M:%S%:z")
    pl.concat(pages).with_columns(placed).write_parquet(output, compression="snappy")


def call(data: Path, output: Path) -> None:
    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(get, (f"/customers/{code}" for code in pl.read_parquet(data / CODES.file)["code"])))
    columns = pl.Schema({"code": pl.String(), "name": pl.String(), "credit": MONEY})
    pl.from_dicts(replies, columns).write_parquet(output, compression="snappy")


DOCUMENT = Input("shop.yaml", copy_document)

JOBS = [
    Job(
        "read",
        (DOCUMENT,),
        "- {query: flat, select: [id, amount, note, placed]}",
        sources="orders: {datastore: shop, object: linked, parameters: {limit: 5000}}",
        server="rest_server.py",
        others={"Python": read},
        ordered=True,
    ),
    Job(
        "call",
        (DOCUMENT, CODES),
        "- {call: named, datastore: shop, object: customer}",
        sources="codes: {file: '${DATA}/codes.parquet'}",
        server="rest_server.py",
        others={"Python": call},
        ordered=True,
    ),
]
