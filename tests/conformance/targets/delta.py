"""A Delta table, read by Python's deltalake. With the argument `s3` it is in the bucket of tests/servers."""

import os
from collections.abc import Sequence
from urllib.parse import urlsplit

from deltalake import DeltaTable
from interface import Server, Target


def lake(path: str, server: Server | None = None) -> Target:
    def rows(name: str, columns: Sequence[str]) -> list[tuple[object, ...]]:
        table = DeltaTable(f"{path}/{name}", storage_options={"allow_http": "true"} if server else None)
        return [tuple(row.values()) for row in table.to_pyarrow_table(columns=list(columns)).to_pylist()]

    return Target(
        datastore={"type": "delta", "path": path},
        rows=rows,
        edits_in_place=False,
        environment={"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.port}"} if server else None,
        server=server,
    )


def at(port: int) -> Target:
    return lake(f"s3://{os.environ['BUCKET']}/lake", Server(port, at))


def make(site: str) -> Target:
    # Without these, the AWS library in deltalake may ask a metadata service for its region.
    os.environ.update(AWS_REGION="us-east-1", AWS_EC2_METADATA_DISABLED="true")
    return at(urlsplit(os.environ["TEST_S3"]).port or 80) if site == "s3" else lake("lake")
