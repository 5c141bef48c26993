"""A change log in files, some of which come late or twice."""

from itertools import count
from pathlib import Path
from random import Random

from captures import Capture, Change


def make(name: str) -> Capture:
    folder, numbers, random = Path(f"{name}.log"), count(), Random(name)
    folder.mkdir()

    def write(lines: list[str]) -> None:
        random.shuffle(lines)
        (folder / f"{random.getrandbits(64)}.csv").write_text("\n".join(["seq,op,id,status,amount", *lines, ""]))

    # Lines that a later change to their key has overtaken.
    late: list[str] = []

    def apply(changes: list[Change]) -> None:
        lines = {}
        for key, values in changes:
            late.extend(lines.get(key, []))
            lines[key] = [
                f"{next(numbers)},U,{key},{values[0]},{values[1]}" if values else f"{next(numbers)},D,{key},,?"
            ]
        write([line for [line] in lines.values()])
        if random.random() < 0.4:
            write(late)

    schema = {"seq": "int", "op": "text", "id": "int", "status": "text", "amount": "int"}
    changes = {"by": "flag", "key": "id", "column": "op", "order": "seq"}
    return Capture({"file": f"{folder}/*.csv", "schema": schema, "changes": changes}, apply)
