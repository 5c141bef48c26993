"""Serves the current folder to user `ann` with password `hunter2`, as a signed URL would. Prints its own URL.

A file is at /ranges/NAME?sig=s3cr3t by ranges, and at /stream/NAME?sig=s3cr3t whole and without a length.
"""

import base64
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

AUTHORIZATION = "Basic " + base64.b64encode(b"ann:hunter2").decode()


class Files(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        _, way, name = path.split("/")
        if query != "sig=s3cr3t" or self.headers["Authorization"] != AUTHORIZATION or not Path(name).exists():
            self.send_error(403, explain=f"{self.path} {self.headers['Authorization']}")
            return
        content = Path(name).read_bytes()
        if way == "ranges":
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            self.send_response_only(206)
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(content)}")
            content = content[first : last + 1]
            self.send_header("Content-Length", str(len(content)))
        else:
            self.send_response_only(200)
        self.end_headers()
        self.wfile.write(content)


server = ThreadingHTTPServer(("127.0.0.1", 0), Files)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
