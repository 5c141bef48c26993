"""A file that is written anew."""

from pathlib import Path

from captures import Capture, Change, Values


def make(name: str) -> Capture:
    file, rows = Path(f"{name}.source.csv"), dict[int, Values | None]()

    def apply(changes: list[Change]) -> None:
        rows.update(changes)
        lines = [f"{key},{values[0]},{values[1]}" for key, values in rows.items() if values]
        file.write_text("\n".join(["id,status,amount", *lines, ""]))

    schema = {"id": "int", "status": "text", "amount": "int"}
    return Capture(
        {"file": str(file), "schema": schema, "empty": "allow", "changes": {"by": "snapshot", "key": "id"}}, apply
    )
