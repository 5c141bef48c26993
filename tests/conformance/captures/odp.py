"""The simulator's delta queue, which answers a repeated request in either of its ways."""

import subprocess
import sys
from itertools import count
from pathlib import Path

from captures import Capture, Change

SERVERS = Path(__file__).resolve().parents[2] / "servers"
# The server ends with its input, and so with this process.
SERVE = '"$@" & read -r; kill $!'
turns, servers = count(), list[subprocess.Popen[str]]()


def make(name: str) -> Capture:
    folder = Path(f"{name}.source")
    folder.mkdir()
    metadata = (SERVERS / "odp.xml").read_text().replace('"Edm.Decimal" Precision="15" Scale="2"', '"Edm.Int32"')
    (folder / "metadata.xml").write_text(metadata)
    faults = [["one-batch"], [], ["one-batch", "no-link"]][next(turns) % 3]
    command = [
        "bash",
        "-c",
        SERVE,
        "-",
        sys.executable,
        SERVERS / "odata.py",
        "--odp",
        "--metadata=metadata.xml",
        *faults,
    ]
    while servers:
        servers.pop().communicate()
    with open(folder / "server.log", "w") as log:
        server = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
        )
    servers.append(server)
    assert server.stdout

    def apply(changes: list[Change]) -> None:
        with open(folder / "queue.csv", "a") as queue:
            for key, values in changes:
                after = values and f"U,1,{key},{values[0]},{values[1]}"
                print(f"U,-1,{key},open,-1", after or f"D,0,{key},,", sep="\n", file=queue)

    url = server.stdout.readline().strip()
    origin = {"type": "odata", "url": url, "client": "100", "user": "ann", "password": "hunter2", "page_size": 4}
    rename = {"Id": "id", "Customer": "status", "Amount": "amount"}
    source = {"datastore": name, "object": "EntityOfSales", "rename": rename, "changes": {"by": "odp"}}
    return Capture(source, apply, {name: origin}, points=("odp-page-fetched", "odp-staged"))
