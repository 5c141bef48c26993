"""Puts TLS in front of a server on loopback. Prints its own URL, and writes the authority that signed it to ca.crt.

tls.py URL
"""

import asyncio
import ssl
import subprocess
import sys
from contextlib import closing, suppress
from urllib.parse import urlsplit

NEW_KEY = "openssl req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256"
CERTIFY = f"""
    [ -e ca.crt ] || {NEW_KEY} -subj /CN=authority -keyout ca.key -out ca.crt
    {NEW_KEY} -subj /CN=server -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
"""


async def pass_on(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with closing(sink), suppress(OSError):
        while piece := await source.read(1 << 16):
            sink.write(piece)
            await sink.drain()


async def connect(requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
    replies, server = await asyncio.open_connection("127.0.0.1", urlsplit(sys.argv[1]).port)
    await asyncio.gather(pass_on(requests, server), pass_on(replies, client))


async def main() -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.crt", "server.key")
    listener = await asyncio.start_server(connect, "127.0.0.1", 0, ssl=context)
    print(f"https://127.0.0.1:{listener.sockets[0].getsockname()[1]}", flush=True)
    await listener.serve_forever()


subprocess.run(["bash", "-ec", CERTIFY], check=True)
asyncio.run(main())
