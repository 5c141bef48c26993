"""What a job cost on each side, and the JSON file that keeps it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from checksum import Checksum

COMMAND = "Thalweg"


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    # These two are always those of the whole process.
    cpu_seconds: float
    peak_bytes: int
    # Whether it was measured in an earlier run than Thalweg's.
    reused: bool = False

    @property
    def time(self) -> str:
        return f"{self.seconds:.2f} s" if self.seconds >= 0.1 else f"{self.seconds * 1e3:.0f} ms"

    def __str__(self) -> str:
        return f"{self.time}, {self.peak_bytes / 1e6:.0f} MB"


@dataclass(frozen=True)
class Result:
    # The command, and each program that embeds Thalweg.
    ours: dict[str, Cost]
    peers: dict[str, Cost]
    checksums: dict[str, Checksum]

    @property
    def fastest(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def ratio(self) -> float:
        return self.peers[self.fastest].seconds / self.ours[COMMAND].seconds


class Saved:
    """A file's results by job, for one setting. Those of other sizes and ways of timing stay as they are."""

    def __init__(self, file: Path | None, setting: str) -> None:
        self.file = file
        self.settings = json.loads(file.read_text()) if file and file.exists() else {}
        self.jobs = self.settings.setdefault(setting, {})

    def get(self, name: str) -> Result | None:
        if (found := self.jobs.get(name)) is None:
            return None
        ours, peers = ({side: Cost(**cost) for side, cost in found[key].items()} for key in ["ours", "peers"])
        return Result(ours, peers, {peer: Checksum(**each) for peer, each in found["checksums"].items()})

    def put(self, name: str, result: Result | None) -> None:
        """A job that failed has no result, and loses its earlier one."""
        if result:
            self.jobs[name] = asdict(result)
        else:
            self.jobs.pop(name, None)
        if self.file:
            self.file.write_text(json.dumps(self.settings, indent=1) + "\n")
