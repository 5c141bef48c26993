"""Replays the prepared pages in FOLDER/pages as an OData V2 service on loopback. Prints its own URL."""

import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit


class Replay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        page = dict(parse_qsl(url.query)).get("$skiptoken", "0")
        file = Path(sys.argv[1], "pages", "metadata.xml" if url.path.endswith("metadata") else f"{int(page)}.json")
        self.send_response_only(200)
        self.send_header("Content-Type", f"application/{file.suffix[1:]}")
        self.send_header("Content-Length", str(file.stat().st_size))
        self.end_headers()
        with file.open("rb") as body:
            self.connection.sendfile(body)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Replay)
    print(f"http://127.0.0.1:{server.server_port}/sales", flush=True)
    server.serve_forever()
