"""The service that shop.yaml describes, on loopback. Prints its own URL, and works in the current folder.

Each request is noted in requests.log, its headers in headers.log, and each body that is accepted in accepted.log.
An order whose note is `bad` is refused. Each request takes the first line of the file `faults`, if there is one:

    ok                          nothing special
    STATUS [HEADER VALUE]       that status, with the request's credentials in the body
    body TEXT | multi TEXT      that reply, with the status 200 or 207
    headed HEADER VALUE         no rows under `data`, with that header
    drop | lose                 closes the connection, before or after doing the work
    slow SECONDS                waits first
    bomb                        a small gzip reply that unpacks to 300 MiB
"""

import argparse
import base64
import gzip
import json
import ssl
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

parser = argparse.ArgumentParser()
parser.add_argument("--orders", type=int, default=5)
parser.add_argument("--delay", type=float, default=0, help="the seconds that looking up a customer takes")
parser.add_argument("--needs", nargs=2, metavar=("HEADER", "VALUE"), help="without which the answer is 401")
parser.add_argument("--token-seconds", type=int, help="asks for OAuth tokens, which last so long")
parser.add_argument("--tls", metavar="PEM", help="the server's certificate and key")
parser.add_argument("--clients", metavar="PEM", help="asks for a client certificate from this authority")
parser.add_argument("--prefix", default="", help="for the names of its files")
parser.add_argument("--quiet", action="store_true", help="keeps no files, and compresses nothing")
options = parser.parse_args()

CLIENT = "Basic " + base64.b64encode(b"robot:s3cr3t%2Bclient").decode()
lock = threading.Lock()
tokens: dict[str, float] = {}
under_way = 0
receipts = 0

Reply = tuple[int, str | bytes, dict[str, str]]


def note(file: str, line: str) -> None:
    if not options.quiet:
        with lock, open(options.prefix + file, "a") as log:
            print(line, file=log)


def next_fault() -> str:
    path = Path(options.prefix + "faults")
    with lock:
        faults = path.read_text().splitlines() if not options.quiet and path.exists() else []
        if faults:
            path.write_text("".join(f"{fault}\n" for fault in faults[1:]))
    return faults[0] if faults else "ok"


@cache
def orders(start: int, end: int) -> str:
    """As text, so that no amount passes through a float."""
    order = '{"id":%d,"amount":%d.%02d,"note":"order %d","placed":"2024-03-01T10:00:00+01:00","lines":[{"item":"a"}]}'
    return "[" + ",".join(order % (n, 9007199254740993 + n, n % 100, n) for n in range(start + 1, end + 1)) + "]"


def page(kind: str, query: dict[str, str]) -> Reply:
    limit = min(int(query.get("limit", 2)), 5000)
    start = int(query.get("offset") or query.get("cursor", "&0")[1:]) + (int(query.get("page", 1)) - 1) * limit
    end = min(start + limit, options.orders)
    rows, more, link = orders(start, end), end < options.orders, f"{kind}?limit={limit}&offset={end}"
    if kind == "linked":
        links = json.dumps({"next": link if more else None})
        return 200, f'{{"data":{rows},"links":{links},"total":{options.orders}}}', {}
    if kind == "cursored":
        return 200, f'{{"next_cursor":"&{end}","has_more":{json.dumps(more)},"data":{rows}}}', {}
    return 200, rows, {"Link": f'<{kind}>; rel="first", <{link}>; rel="next"'} if more and kind == "headed" else {}


def customer(code: str) -> Reply:
    global under_way
    with lock:
        under_way += 1
        at_once = under_way
    note("at_once.log", str(at_once))
    # Replies overtake each other.
    time.sleep(options.delay * (0.5 + sum(code.encode()) % 3 / 2))
    with lock:
        under_way -= 1
    if code.startswith("x"):
        return 404, '{"error":"no such customer"}', {}
    return 200, json.dumps({"code": code, "name": f"Customer {code}"})[:-1] + ',"credit":12.5}', {}


def take(body: str) -> Reply:
    global receipts
    if '"note":"bad"' in body:
        return 422, '{"error":"a bad note"}', {}
    note("accepted.log", body)
    with lock:
        receipts += 1
        return 201, json.dumps({"receipt": receipts}), {}


class Shop(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: object) -> None:
        pass

    def is_allowed(self) -> bool:
        if options.token_seconds:
            return tokens.get(self.headers["Authorization"], 0) > time.monotonic()
        return not options.needs or self.headers[options.needs[0]] == options.needs[1]

    def work(self, body: str) -> Reply:
        url = urlsplit(self.path)
        *_, resource, name = url.path.split("/")
        if name == "token" and self.headers["Authorization"] == CLIENT and "grant_type=client_credentials" in body:
            token = f"issued-token-{len(tokens)}"
            tokens[f"Bearer {token}"] = time.monotonic() + options.token_seconds
            return 200, json.dumps({"access_token": token, "expires_in": options.token_seconds}), {}
        if not self.is_allowed():
            return 401, f"who is {self.headers['Authorization']}?", {}
        if name == "openapi.yaml":
            return 200, Path(__file__).with_name("shop.yaml").read_text(), {}
        if self.command != "GET":
            return take(body)
        return customer(unquote(name)) if resource == "customers" else page(name, dict(parse_qsl(url.query)))

    def answer(self, body: str) -> Reply | None:
        match next_fault().split(" ", 1):
            case ["ok"]:
                return self.work(body)
            case ["body" | "multi" as kind, text]:
                return 200 if kind == "body" else 207, text, {}
            case ["headed", header]:
                return 200, '{"data": []}', dict([header.split(" ", 1)])
            case ["slow", seconds]:
                time.sleep(float(seconds))
                return self.work(body)
            case ["bomb"]:
                return 200, gzip.compress(b" " * (300 << 20), 1), {"Content-Encoding": "gzip"}
            case ["lose"]:
                self.work(body)
            case [status, *header] if status.isdigit():
                echo = " ".join(self.headers[name] or "" for name in ["Authorization", "X-API-Key", "Cookie"])
                return int(status), f"not now {echo} {self.path}", dict(each.split(" ", 1) for each in header)
        return None

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        note("requests.log", f"{self.command} {self.path}")
        note("headers.log", "\n".join(f"{name.lower()}: {value}" for name, value in self.headers.items()))
        reply = self.answer(body)
        if reply is None:
            self.close_connection = True
            return
        status, content, headers = reply
        if isinstance(content, str):
            content = content.encode()
            if not options.quiet and "gzip" in self.headers.get("Accept-Encoding", ""):
                content, headers["Content-Encoding"] = gzip.compress(content), "gzip"
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Set-Cookie", "session=crumbs-of-a-session; Path=/")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_GET


class Server(ThreadingHTTPServer):
    request_queue_size = 256


server = Server(("127.0.0.1", 0), Shop)
if options.tls:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(options.tls)
    if options.clients:
        context.load_verify_locations(options.clients)
        context.verify_mode = ssl.CERT_REQUIRED
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(f"{'https' if options.tls else 'http'}://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
