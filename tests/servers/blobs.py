"""Simulates uploads in parts to Google Cloud Storage's XML API and to Azure's blobs, into `blobs/`. Prints its own URL.

blobs.py AZURE_KEY

A file `rival` takes an object's place just before the request that would publish that object.
"""

import hmac
import re
import sys
from base64 import b64decode, b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

SIGNED = (
    "Content-Encoding Content-Language Content-Length Content-MD5 Content-Type Date If-Modified-Since If-Match"
    " If-None-Match If-Unmodified-Since Range"
)
parts: dict[str, bytes] = {}
generations: dict[Path, int] = {}
numbers = count(1)


def store(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    generations[file] = next(numbers)


class Blobs(BaseHTTPRequestHandler):
    def serve(self) -> None:
        url = urlsplit(self.path)
        query, self.file = dict(parse_qsl(url.query, keep_blank_values=True)), Path("blobs" + unquote(url.path))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "x-ms-version" in self.headers and not self.is_signed(url.path, query):
            self.reply(403)
        elif self.command == "HEAD":
            self.reply(200 if self.file.exists() else 404)
        elif self.command == "DELETE":
            if not query:
                self.file.unlink(missing_ok=True)
            self.reply(204)
        elif "uploadId" in query and "x-goog-if-generation-match" in self.headers:
            self.reply(400)
        elif "uploads" in query:
            self.reply(200, "<Result><UploadId>1</UploadId></Result>")
        elif part := query.get("partNumber") or query.get("blockid"):
            parts[part] = body
            self.reply(200)
        elif source := self.headers.get("x-goog-copy-source"):
            self.publish(Path("blobs", unquote(source)).read_bytes())
        else:
            self.publish(
                b"".join(parts[part] for part in re.findall("<(?:PartNumber|Uncommitted)>(.*?)<", body.decode()))
            )

    do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def is_signed(self, path: str, query: dict[str, str]) -> bool:
        lines = [self.command, *(re.sub("^0$", "", self.headers.get(name, "")) for name in SIGNED.split())]
        lines += sorted(f"{name}:{value}" for name, value in self.headers.items() if name.startswith("x-ms-"))
        lines += [f"/test{path}", *sorted(f"{name}:{value}" for name, value in query.items())]
        signature = b64encode(hmac.digest(b64decode(sys.argv[1]), "\n".join(lines).encode(), "sha256"))
        return self.headers.get_all("Authorization") == [f"SharedKey test:{signature.decode()}"]

    def publish(self, content: bytes) -> None:
        if Path("rival").exists() and not self.file.name.startswith("."):
            store(self.file, Path("rival").read_bytes())
            Path("rival").unlink()
        now = self.generation()
        if self.headers.get("If-None-Match") == "*" and self.file.exists():
            self.reply(409)
        elif (
            self.headers.get("If-Match", now).strip('"') != now
            or self.headers.get("x-goog-if-generation-match", now) != now
        ):
            self.reply(412)
        else:
            store(self.file, content)
            self.reply(200, "<Result><ETag>done</ETag></Result>")

    def generation(self) -> str:
        return str(generations[self.file] if self.file.exists() else 0)

    def reply(self, status: int, body: str = "") -> None:
        self.send_response_only(status)
        self.send_header(
            "Content-Length", str(self.file.stat().st_size if (self.command, status) == ("HEAD", 200) else len(body))
        )
        self.send_header("ETag", f'"{self.generation()}"')
        self.send_header("x-goog-generation", self.generation())
        self.send_header("Last-Modified", self.date_time_string())
        self.end_headers()
        self.wfile.write(body.encode())


server = ThreadingHTTPServer(("127.0.0.1", 0), Blobs)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
