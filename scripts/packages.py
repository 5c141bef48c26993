"""Packages the crates, and checks that each holds its licence and every file that the compiler read for it.

Building each from its package would show the same, but takes a cold build. Standard input is what
`cargo clippy --message-format json` prints, which leads to the compiler's lists of files.
"""

import json
import os
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def files_read(artifact: dict[str, Any]) -> Iterator[Path]:
    """The compiler's list lies beside what it made, and ends in a line `FILE:` for each."""
    made = Path(artifact["filenames"][0])
    listed = made.with_name(made.stem.removeprefix("lib") + ".d")
    for line in listed.read_text().splitlines():
        if line.endswith(":") and not line.startswith("#"):
            yield Path(os.path.abspath(line.removesuffix(":").replace("\\ ", " ")))


def faults(package: dict[str, Any], artifacts: list[dict[str, Any]], packed: Path) -> Iterator[str]:
    name, folder = f"{package['name']}-{package['version']}", Path(package["manifest_path"]).parent
    with tarfile.open(packed / f"{name}.crate") as crate:
        held = {folder / Path(member).relative_to(name) for member in crate.getnames()}
    own = [
        artifact
        for artifact in artifacts
        if artifact["package_id"] == package["id"]
        and {"lib", "bin"} & set(artifact["target"]["kind"])
        and not artifact["profile"]["test"]
    ]
    if not own:
        yield f"{name} was not compiled"
    read = {file for artifact in own for file in files_read(artifact)}
    # Clippy also reads its own settings and the workspace's.
    read = {file for file in read if file.name not in ("clippy.toml", "Cargo.toml")}
    for file in sorted((read | {folder / "LICENSE", folder / "README.md"}) - held):
        yield f"{name} lacks {os.path.relpath(file)}"


def main() -> None:
    artifacts = [message for message in map(json.loads, sys.stdin) if message["reason"] == "compiler-artifact"]
    workspace = json.loads(subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version=1"]))
    subprocess.run(["cargo", "package", "--locked", "--workspace", "--no-verify", "--allow-dirty"], check=True)
    packed = Path(workspace["target_directory"], "package")
    published = [package for package in workspace["packages"] if package["publish"] != []]
    sys.exit("\n".join(fault for package in published for fault in faults(package, artifacts, packed)) or None)


main()
