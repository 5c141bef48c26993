"""The delta queue that `odata.py --odp` serves: ODP in V2, and delta links in V4.

Each line of queue.csv in the current folder is an image: MODE,COUNTER,Id,Customer,Amount[,ROCANCEL]. A full read gives
what they add up to.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import escape, quoteattr

Row = dict[str, Any]
Reply = tuple[int, str, dict[str, str]]
SET = "EntityOfSales"
COLUMNS = ["ODQ_CHANGEMODE", "ODQ_ENTITYCNTR", "Id", "Customer", "Amount", "ROCANCEL"]
FAULTS = {
    "untracked": "does not confirm `odata.track-changes`",
    "no-link": "leaves the delta link out",
    "link-as-next": "gives the delta link in the place of the next page's",
    "unlisted": "adds no token to its list",
    "two-initials": "lists two tokens for an initial load",
    "atom": "sends changes as Atom",
    "one-batch": "answers an old token with only the batch that followed it",
    "same-token": "gives changes without a new token",
    "expired": "answers each token with 410",
    "forget": "lists only its newest token",
    "busy": "answers with RSODP_ODATA/013",
    "lost-package": "answers the second page with RSODP_ODATA/012",
    "too-large": "answers each page with an empty 500",
    "preparing": "answers once with 202",
    "no-mode": "leaves the change mode out",
    "slow-end": "lists its tokens twice more after it has ended the subscription",
    "csrf-end": "ends a subscription only with a CSRF token",
    "failed-end": "answers the end of a subscription with 503",
    "partial": "V4: sends only the amount of a changed entity, and its URL",
    "v4.01": "V4: marks a deleted entity with `@removed`",
}


@dataclass
class Token:
    number: int
    is_initial: bool
    # How many of the queue's images came before it.
    offset: int

    @property
    def name(self) -> str:
        return f"D20260911182645_{self.number:06}000"


def images() -> list[Row]:
    lines = Path("queue.csv").read_text().splitlines() if Path("queue.csv").exists() else []
    rows = [dict(zip(COLUMNS, [*line.split(","), ""], strict=False)) for line in lines]
    return [row | {"Amount": row["Amount"] or None} for row in rows]


def present() -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for image in images():
        kind, key = (image["ODQ_CHANGEMODE"], image["ODQ_ENTITYCNTR"]), image["Id"]
        row = image | {"ODQ_CHANGEMODE": "", "ODQ_ENTITYCNTR": "0", "ROCANCEL": ""}
        if kind[0] == "D" or image["ROCANCEL"] in ("D", "R"):
            rows.pop(key, None)
        elif kind == ("U", "0") and key in rows:
            rows[key] = row | {"Amount": str(Decimal(rows[key]["Amount"]) + Decimal(row["Amount"]))}
        elif kind != ("U", "-1") and image["ROCANCEL"] != "X":
            rows[key] = row
    return rows


def atom(rows: list[Row], links: dict[str, str]) -> str:
    def entry(row: Row) -> str:
        values = "".join(f"<{name}>{escape(value)}</{name}>" for name, value in row.items() if value is not None)
        return f"<entry><content><properties>{values}</properties></content></entry>"

    tail = "".join(f"<link rel={quoteattr(kind)} href={quoteattr(link)}/>" for kind, link in links.items())
    return f"<feed>{''.join(map(entry, rows))}{tail}</feed>"


@dataclass
class Queue:
    is_v4: bool
    fault: Callable[..., bool]
    error: Callable[[str, str], str]
    link_to: str
    tokens: list[Token] = field(default_factory=list)
    made: int = 0
    # The lists that still show the tokens of a subscription that has ended.
    lingering: int = 0
    extractions: list[tuple[list[Row], Token | None]] = field(default_factory=list)

    def answer(self, path: str, query: dict[str, str], prefer: str, has_csrf: bool) -> Reply:
        if path == "DLinksOfSales":
            return self.listed(query)
        if path == f"SubscribedTo{SET}":
            return 200, json.dumps({"d": {path: {"SubscribedFlag": bool(self.tokens)}}}), {}
        if path == "TDeltForSales":
            return self.terminate(has_csrf)
        if self.is_v4 and (key := re.fullmatch(rf"{SET}\('(.*)'\)", path)):
            row = present().get(key[1].replace("''", "'"))
            return (200, json.dumps(row), {}) if row else (404, self.error("Z/404", "Not found"), {})
        after = re.fullmatch(r"DLinksOfSales\('(.*)'\)/ChangesAfter", path)
        if path != SET and not after:
            return 404, self.error("Z/404", "Not found"), {}
        token = after[1] if after else query.get("$deltatoken") or query.get("!deltatoken", "").strip("'")
        return self.read(token, query.get("$skiptoken"), prefer)

    def listed(self, query: dict[str, str]) -> Reply:
        if "$orderby" in query:
            return 501, self.error("Z/501", "Not implemented"), {}
        rows = [
            {"DeltaToken": it.name, "CreatedAt": f"/Date({1789151205000 + it.number})/", "IsInitialLoad": it.is_initial}
            for it in reversed(self.tokens[-1:] if self.fault("forget") else self.tokens)
        ]
        if self.lingering:
            self.lingering -= 1
            self.tokens = self.tokens if self.lingering else []
        return 200, json.dumps({"d": {"results": rows}}), {}

    def terminate(self, has_csrf: bool) -> Reply:
        if self.fault("failed-end"):
            return 503, self.error("Z/503", "Try later"), {}
        if self.fault("csrf-end") and not has_csrf:
            return 403, "CSRF token validation failed", {"x-csrf-token": "Required"}
        self.lingering, self.tokens = (2, self.tokens) if self.fault("slow-end") else (0, [])
        return 200, json.dumps({"d": {"TDeltForSales": {"ResultFlag": True}}}), {}

    def read(self, token: str, skip: str | None, prefer: str) -> Reply:
        is_tracked = "odata.track-changes" in prefer and not self.fault("untracked")
        if self.fault("preparing", once=True):
            return 202, "", {"Retry-After": "0"}
        if self.fault("too-large"):
            return 500, "", {}
        if skip and self.fault("lost-package"):
            return 400, self.error("RSODP_ODATA/012", "The package could not be fetched"), {}
        if self.fault("busy"):
            return 400, self.error("RSODP_ODATA/013", "The extraction could not be opened"), {}
        if not skip:
            after = next((it for it in self.tokens if it.name == token), None)
            if token and (after is None or self.fault("expired")):
                return 410, self.error("Z/410", "The token is gone"), {}
            self.extractions.append(self.changes(after) if after else self.everything(is_tracked))
        number, start = map(int, skip.split("_")) if skip else (len(self.extractions) - 1, 0)
        rows, last = self.extractions[number]
        end = start + int(prefer.rpartition("maxpagesize=")[2])
        links = {}
        if end < len(rows):
            links["next"] = f"{self.link_to}{SET}?$skiptoken={number}_{end}"
        elif last and is_tracked and not self.fault("no-link"):
            option = f"$deltatoken={last.name}" if self.is_v4 else f"&!deltatoken='{last.name}'"
            links["next" if self.fault("link-as-next") else "delta"] = f"{SET}?{option}"
        return 200, self.page(rows[start:end], links), {"Preference-Applied": prefer} if is_tracked and not skip else {}

    def everything(self, is_tracked: bool) -> tuple[list[Row], Token | None]:
        if not is_tracked:
            return list(present().values()), None
        self.tokens = self.tokens if self.is_v4 else []
        if self.fault("two-initials"):
            self.new_token(is_initial=True)
        return list(present().values()), self.new_token(is_initial=True)

    def changes(self, after: Token) -> tuple[list[Row], Token]:
        later = [it for it in self.tokens if it.number > after.number]
        if later and self.fault("one-batch"):
            return images()[after.offset : later[0].offset], later[0]
        rows = images()[after.offset :]
        return rows, self.new_token(is_initial=False) if rows and not self.fault("same-token") else after

    def new_token(self, is_initial: bool) -> Token:
        self.made += 1
        token = Token(self.made, is_initial, len(images()))
        self.tokens += [] if self.fault("unlisted") else [token]
        return token

    def page(self, rows: list[Row], links: dict[str, str]) -> str:
        if self.is_v4:
            return json.dumps(
                {"value": list(map(self.entity, rows))} | {f"@odata.{k}Link": v for k, v in links.items()}
            )
        if self.fault("no-mode"):
            rows = [{name: value for name, value in row.items() if name != "ODQ_CHANGEMODE"} for row in rows]
        if self.fault("atom"):
            return atom(rows, links)
        return json.dumps({"d": {"results": rows} | {f"__{kind}": link for kind, link in links.items()}})

    def entity(self, image: Row) -> Row:
        url = "{}('{}')".format(SET, quote(image["Id"].replace("'", "''")))
        if image["ODQ_CHANGEMODE"] == "D" and self.fault("v4.01"):
            return {"@removed": {"reason": "deleted"}, "@id": url}
        if image["ODQ_CHANGEMODE"] == "D":
            return {"@odata.context": f"$metadata#{SET}/$deletedEntity", "id": url, "reason": "deleted"}
        if image["ODQ_CHANGEMODE"] == "U" and self.fault("partial"):
            return {"@odata.id": url, "Amount": image["Amount"]}
        return {name: image[name] for name in ("Id", "Customer", "Amount")}
