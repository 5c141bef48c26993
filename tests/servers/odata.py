"""A small OData service on loopback, with the faults of real ones as switches. Prints its own URL.

It takes user `ann` with password `hunter2`, in client 100. The rows of a set are those of SET.json in the current folder,
or else made-up orders. SET.reply is sent as it is, SET5.reply for `$skiptoken=5`, and SET.error with status 400.
It notes each request in requests.log, and each change that it makes in changes.log.
Of `$filter` it understands only `eq` on text, which is all that entries need.
With --odp it serves the delta queue of odp.py. The file `faults` names faults that are on while it is there.
"""

import argparse
import base64
import email
import gzip
import json
import operator
import re
import sys
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

sys.dont_write_bytecode = True
import odp

Row = dict[str, Any]
ROOT = "/sap/opu/odata/sap/Z_SALES_SRV"
AUTHORIZATION = "Basic " + base64.b64encode(b"ann:hunter2").decode()
FAULTS = {
    "throttle": "answers the second page once with 429",
    "cut": "closes the connection once within the second page",
    "gap": "leaves the second page out",
    "logon": "answers the second page with a logon form",
    "error": "answers the second page with an error",
    "loop": "links from the second page to itself",
    "repeat": "sends the first page under ever new links",
    "shift": "loses its first row after the first page",
    "no-filter": "ignores $filter",
    "ignores-case": "takes `lt` and `ne` on text too, and compares in lower case",
    "no-skip": "ignores $skip",
    "no-top": "ignores $top",
    "no-count": "ignores the request for a count",
    "page-count": "counts only the rows that it sends",
    "lose-reply": "makes the second batch of changes and does not answer",
    "expire": "forgets the CSRF token after the first batch",
} | odp.FAULTS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("faults", nargs="*", help="; ".join(f"{name}: {what}" for name, what in FAULTS.items()))
parser.add_argument("--v4", action="store_true")
parser.add_argument("--odp", action="store_true")
parser.add_argument("--metadata", type=Path, metavar="FILE", help="in place of its own")
parser.add_argument("--rows", type=int, default=7, help="how many orders it makes up")
parser.add_argument(
    "--links", type=int, metavar="ROWS", help="pages by itself, with so many rows, or with 0 as `Prefer` asks"
)
parser.add_argument("--cap", type=int, metavar="ROWS", help="sends no more rows at once, and does not say so")
parser.add_argument("--link-to", default="", metavar="URL", help="what its links start with, in place of nothing")
options = parser.parse_args()
if unknown := set(options.faults) - set(FAULTS):
    parser.error(f"unknown faults: {unknown}")


def order(number: int) -> Row:
    day = date(2024, 1, 1) + timedelta(days=number % 366)
    return {
        "Id": f"{number:04}",
        "Customer": ["Acme", "O'Neil", "Müller & Co"][number % 3],
        "Amount": f"{number * 10}.25",
        "Currency": ["EUR", "USD"][number % 2],
        "Day": str(day) if options.v4 else f"/Date({(day - date(1970, 1, 1)).days * 86_400_000})/",
        "Quantity": number,
        "Note": None,
    }


def error(code: str, message: str) -> str:
    details = [{"code": "Z/002", "message": "Ask the administrator", "severity": "error", "target": ""}]
    inner = {"transactionid": "5A1B2C", "timestamp": "20240102030405.0000000", "errordetails": details}
    return json.dumps({"error": {"code": code, "message": {"lang": "en", "value": message}, "innererror": inner}})


def note(log: str, line: str) -> None:
    with open(log, "a", encoding="utf-8") as file:
        print(line, file=file)


def fault(name: str, once: bool = False) -> bool:
    is_on = name in options.faults
    if is_on and once:
        options.faults.remove(name)
    return is_on or Path("faults").exists() and name in Path("faults").read_text().split()


def passing(rows: list[Row], condition: str) -> list[Row]:
    wanted: dict[str, set[str]] = {}
    if fault("ignores-case") and (test := re.fullmatch(r"(\w+) (lt|ne) '(.*)'", condition)):
        return [row for row in rows if getattr(operator, test[2])(str(row[test[1]]).lower(), test[3].lower())]
    for name, value in re.findall(r"(\w+) eq '((?:[^']|'')*)'", "" if fault("no-filter") else condition):
        wanted.setdefault(name, set()).add(value.replace("''", "'"))
    return [row for row in rows if all(row[name] in values for name, values in wanted.items())]


known = {"0001"}
queue = odp.Queue(options.v4, fault, error, options.link_to)


class Service(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    token = "first-csrf-token"
    batches = 0

    def log_message(self, format: str, *args: object) -> None:
        pass

    def reply(self, status: int, text: str, headers: dict[str, str] | None = None, is_cut: bool = False) -> None:
        body = gzip.compress(text.encode(), 1)
        self.send_response_only(status)
        usual = {"Content-Type": "application/json", "Content-Encoding": "gzip", "Content-Length": str(len(body))}
        for name, value in (
            usual | {"Set-Cookie": "SAP_SESSIONID=the-session-cookie; path=/"} | (headers or {})
        ).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if is_cut else body)
        self.close_connection = is_cut

    def admits(self) -> bool:
        note("requests.log", f"{self.command} {unquote(self.path).removeprefix(ROOT)} [{self.headers['Prefer']}]")
        if self.headers["Authorization"] != AUTHORIZATION or self.path.count("sap-client=100") != 1:
            self.reply(401, "Logon failed")
            return False
        return True

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        name = unquote(path.rpartition("/")[2])
        if not self.admits():
            return
        if name == "$metadata":
            own = ("odp" if options.odp else "odata") + ("_v4.xml" if options.v4 else ".xml")
            document = options.metadata or Path(__file__).with_name(own)
            self.reply(200, document.read_text(), {"Content-Type": "application/xml"})
        elif not name:
            self.reply(200, "{}", {"x-csrf-token": self.token} if self.headers["x-csrf-token"] == "Fetch" else {})
        elif options.odp:
            has_csrf = self.headers["x-csrf-token"] == self.token
            below, prefer = unquote(path.removeprefix(f"{ROOT}/")), self.headers.get("Prefer", "")
            answer = queue.answer(below, dict(parse_qsl(query)), prefer, has_csrf)
            self.reply(*answer, is_cut="$skiptoken" in query and fault("cut", once=True))
        elif (recorded := Path(f"{name}{dict(parse_qsl(query)).get('$skiptoken', '')}.reply")).exists():
            self.reply(200, recorded.read_text())
        elif (recorded := Path(f"{name}.error")).exists():
            self.reply(400, recorded.read_text())
        elif not path.startswith(ROOT):
            self.reply(404, error("Z/404", "No such service"))
        else:
            self.read(path.removeprefix(f"{ROOT}/"), Path(f"{name}.json"), dict(parse_qsl(query)))

    def read(self, path: str, file: Path, query: dict[str, str]) -> None:
        rows = json.loads(file.read_text()) if file.exists() else [order(n + 1) for n in range(options.rows)]
        rows = passing(rows, query.get("$filter", ""))
        count = len(rows)
        start = int(query.pop("$skiptoken", 0))
        is_later = start > 0 or "$skip" in query
        rows = rows[is_later and fault("shift") :]
        rows = rows[0 if fault("no-skip") else int(query.get("$skip", 0)) :]
        rows = rows[: None if fault("no-top") or "$top" not in query else int(query["$top"])][: options.cap]
        size = int(self.headers["Prefer"].partition("=")[2]) if options.links == 0 else options.links or len(rows)
        start += size if start == size and fault("gap") else 0
        end = start + size
        page = rows[: end - start] if fault("repeat") else rows[start:end]
        if "$select" in query:
            page = [{name: row.get(name) for name in query["$select"].split(",")} for row in page]
        body: Row = {"value" if options.v4 else "results": page}
        if ("$inlinecount" in query or "$count" in query) and not fault("no-count"):
            count = len(page) if fault("page-count") else count
            body |= {"@odata.count": count} if options.v4 else {"__count": str(count)}
        if end < len(rows):
            del query["sap-client"]
            query["$skiptoken"] = str(start if start and fault("loop") else end)
            link = f"{options.link_to}{path}?{urlencode(query, quote_via=quote)}"
            body["@odata.nextLink" if options.v4 else "__next"] = link
        if is_later and fault("throttle", once=True):
            self.reply(429, error("Z/429", "Slow down"), {"Retry-After": "1"})
        elif is_later and fault("logon"):
            self.reply(200, "<!DOCTYPE html><html><form>Log on</form></html>", {"Content-Type": "text/html"})
        elif is_later and fault("error"):
            self.reply(400, error("RSODP_ODATA/012", "The package could not be fetched"))
        else:
            text = json.dumps(body if options.v4 else {"d": body}).replace("/", "\\/")
            self.reply(200, text, is_cut=is_later and fault("cut", once=True))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        path = self.path.partition("?")[0].removeprefix(f"{ROOT}/")
        if not self.admits():
            return
        if self.headers["x-csrf-token"] != self.token or "the-session-cookie" not in self.headers.get("Cookie", ""):
            self.reply(403, "CSRF token validation failed", {"x-csrf-token": "Required"})
        elif (recorded := Path("batch.reply")).exists():
            self.reply(202, recorded.read_text(), {"Content-Type": "multipart/mixed"})
        elif path == "$batch":
            self.batch(body)
        else:
            self.reply(*self.change(self.command, path, body.decode()))

    do_PATCH = do_DELETE = do_POST

    def batch(self, body: bytes) -> None:
        message = email.message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + body)
        parts = []
        for part in message.walk():
            if isinstance(request := part.get_payload(decode=True), bytes):
                head, _, row = request.decode().partition("\r\n\r\n")
                method, path, *_ = head.split()
                status, text = self.change(method, path, row)
                reply = f"Content-Type: application/http\r\n\r\nHTTP/1.1 {status} Done\r\n\r\n{text}\r\n"
                accepted = f"Content-Type: multipart/mixed; boundary=set\r\n\r\n--set\r\n{reply}--set--\r\n"
                parts.append(f"--reply\r\n{accepted if status < 300 else reply}")
                if status >= 300 and options.v4:
                    break
        Service.batches += 1
        Service.token = "second-csrf-token" if fault("expire") else self.token
        if self.batches == 2 and fault("lose-reply"):
            self.close_connection = True
        else:
            self.reply(202, "".join(parts) + "--reply--\r\n", {"Content-Type": "multipart/mixed; boundary=reply"})

    def change(self, method: str, path: str, text: str) -> tuple[int, str]:
        row = json.loads(text or "{}")
        key = row.get("Id") if method == "POST" else unquote(path).split("'")[1]
        if row.get("Customer") == "Nobody":
            return 400, error("Z/001", "Customer Nobody does not exist")
        if (method == "POST") == (key in known):
            return (409, error("Z/409", "It exists")) if method == "POST" else (404, error("Z/404", "Not found"))
        (known.discard if method == "DELETE" else known.add)(key)
        note("changes.log", f"{method} {unquote(path)} {text}")
        return 201 if method == "POST" else 200, "{}"


server = ThreadingHTTPServer(("127.0.0.1", 0), Service)
print(f"http://127.0.0.1:{server.server_port}{ROOT}", flush=True)
server.serve_forever()
