"""Fails if optimized MIR reads a truth value that it never sets, as rustc 1.95 can leave it (rust-lang/rust#158206).

RUSTFLAGS=--emit=mir cargo build --release && python3 scripts/miscompiled.py target/release/deps/*thalweg*.mir
"""

import re
import sys
from pathlib import Path


def is_unset(local: str, function: str) -> bool:
    is_read = re.search(rf"(copy|move) {local}\b", function)
    return bool(is_read) and not re.search(rf"^\s+{local} = |&(raw )?mut {local}\b", function, re.MULTILINE)


def main() -> None:
    functions = [each for path in sys.argv[1:] for each in re.split(r"\n(?=fn )", Path(path).read_text())[1:]]
    if not functions:
        sys.exit("name at least one .mir file")
    faulty = [
        function.partition("\n")[0]
        for function in functions
        if any(is_unset(local, function) for local in set(re.findall(r"let (?:mut )?(_\d+): bool;", function)))
    ]
    if faulty:
        sys.exit("\n".join(["Branch on the comparison in these, rather than also turn it into a number:", *faulty]))
    print(f"{len(functions)} functions are sound")


main()
