"""Thalweg's output is on the disk when it ends, so the peers' must be too."""

import os


def sync(output: str) -> None:
    """Takes a file or a folder."""
    below = [os.path.join(folder, name) for folder, _, names in os.walk(output) for name in names]
    for file in below or [output]:
        with open(file, "rb") as written:
            os.fsync(written.fileno())
