"""A Parquet file in the bucket that the words of tests/servers have made."""

import os
import subprocess
from collections.abc import Sequence
from urllib.parse import urlsplit

from interface import Server, Target

from targets.file import read


def rows(name: str, columns: Sequence[str]) -> list[tuple[object, ...]]:
    subprocess.run(["bash", "-c", f's3 "$BUCKET/{name}.parquet" --output fetched.parquet'], check=True)
    return read("fetched.parquet", columns)


def at(port: int) -> Target:
    return Target(
        file=f"s3://{os.environ['BUCKET']}/{{}}.parquet",
        rows=rows,
        environment={"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"},
        server=Server(port, at),
    )


def make(_: str) -> Target:
    return at(urlsplit(os.environ["TEST_S3"]).port or 80)
