"""A job as Thalweg's flow."""

import json
import textwrap
from pathlib import Path

from job import Input, Job, filled

DATASTORES = {
    "here": "{type: delta, path: .}",
    "inputs": "{type: delta, path: '${DATA}'}",
    "out_db": "{type: sqlite, path: out.db}",
    "input_db": "{type: sqlite, path: '${DATA}/all_sales.db'}",
    "out_odbc": "{type: odbc, connection: 'Driver=SQLite3;Database=odbc.db'}",
    "input_odbc": "{type: odbc, connection: 'Driver=SQLite3;Database=${DATA}/all_sales.db'}",
    "shop": "{type: rest, url: '${env:SERVER_URL}', openapi: '${DATA}/shop.yaml'}",
    "erp": "{type: odata, url: '${env:SERVER_URL}'}",
}


def place(name: str) -> str:
    """The keys by which a flow names an output."""
    if datastore := {"out.db": "out_db", "odbc.db": "out_odbc"}.get(name):
        return f"datastore: {datastore}, object: sales"
    return f"datastore: here, object: {name}" if name.endswith(".delta") else f"file: {name}"


def with_datastores(flow: str) -> str:
    used = ", ".join(f"{name}: {keys}" for name, keys in DATASTORES.items() if f"datastore: {name}" in flow)
    return f"{flow}\ndatastores: {{{used}}}\n"


def source(given: Input, data: Path) -> str:
    keys: dict[str, object] = {"file": str(data / given.file)}
    if given.schema:
        keys["schema"] = given.schema
    return f"{given.name}: {json.dumps(keys)}"


def flow(job: Job, data: Path, rows: int) -> str:
    sources = job.sources or "\n".join(source(each, data) for each in job.inputs if each != job.old)
    steps = [job.steps, f"- {{target: output, {place(job.output)}, {job.target}}}"]
    blocks = [textwrap.indent(textwrap.dedent(block), "  ") for block in [sources, *steps]]
    lines = ["flow: job", job.settings, "sources:", blocks[0], "transforms:", *blocks[1:]]
    return filled(with_datastores("\n".join(lines)), data, rows)


def copy_to_parquet(output: Path) -> str:
    """A flow that, beside the output, writes its rows to copy.parquet."""
    copy = f"flow: copy\nsources: {{a: {{{place(output.name)}}}}}\ntransforms: [{{target: b, file: copy.parquet}}]"
    return filled(with_datastores(copy), output.parent, 0)
