"""Changes a source at random while its replication is killed. Runs in a scratch folder, with $THALWEG set.

kills.py TARGET[:ARGUMENT] CAPTURE...

Each capture is killed once at every named point that it can reach, or else $KILLS times, then also at random moments.
After each run that ends by itself, the target must equal the source.
"""

import importlib
import json
import os
import subprocess
import sys
import time
from collections import Counter
from itertools import count
from pathlib import Path
from random import Random

from captures import Capture, Change, Values
from interface import Settings, Target

SEED = int(os.environ.get("CONFORMANCE_SEED", "1"))
KILLS = int(os.environ.get("KILLS", "0"))
CRASHED, KILLED = 137, -9
ANY_MOMENT = "a random moment"
KEYS = 12
# So many kills, and the next replication begins, in the next mode.
KILLS_PER_TABLE = 8
# A point that so many runs in a row pass by is not on their way.
MOST_MISSES = 30
COLUMNS = {"id": "int", "status": "text", "amount": "int"}


def points(target: Target, capture: Capture, mode: str) -> list[str]:
    named = ["load-inserted", "changes-prepared", "load-staged", "load-committed", "changes-settled", *capture.points]
    if mode != "append" or not target.file:
        named.append("load-begun")
    if not target.is_rewritten:
        named += ["load-deleted"] if mode == "append" else ["load-deleted", "load-updated"]
    own = {"sqlite": "sqlite_before_commit", "postgres": "postgres_before_commit", "delta": "delta-files-written"}
    kind = str(target.datastore["type"]) if target.datastore else ""
    return named + (["file-checkpointed"] if target.file else [own[kind]] if kind in own else [])


class Replication:
    def __init__(self, target: Target, kind: str, name: str, turn: int, random: Random) -> None:
        self.target, self.name, self.random = target, name, random
        self.capture: Capture = importlib.import_module(f"captures.{kind}").make(name)
        modes = ["upsert", "history", "mirror"] if self.capture.sees_deletes else ["append", "upsert", "history"]
        self.mode, self.amounts, self.source = modes[turn % len(modes)], count(), dict[int, Values | None]()
        self.write_flow()

    def write_flow(self) -> None:
        step: Settings = {"target": "output", "mode": self.mode}
        step |= {} if self.mode == "append" else {"key": "id"}
        if self.mode == "history":
            step["history"] = {"valid_from": "since", "valid_to": "until", "current": "is_open"}
        if self.target.file:
            step["file"] = self.target.file.format(self.name)
        else:
            step |= {"datastore": "store", "object": self.name, "create": True}
        stores = {"store": self.target.datastore} if self.target.datastore else {}
        flow = {
            "flow": self.name,
            "datastores": self.capture.datastores | stores,
            "sources": {"input": self.capture.source},
            "transforms": [{"query": "open", "select": list(COLUMNS), "where": "status <> 'done'"}, step],
        }
        Path(f"{self.name}.yaml").write_text("".join(f"{key}: {json.dumps(value)}\n" for key, value in flow.items()))

    def change(self) -> None:
        """No two changes have one amount."""
        changes: list[Change] = []
        for _ in range(self.random.randint(3, 9)):
            key = self.random.randrange(KEYS)
            if self.capture.sees_deletes and self.source.get(key) and self.random.random() < 0.3:
                changes.append((key, None))
            else:
                changes.append((key, (self.random.choice(["new", "open", "open", "done"]), next(self.amounts))))
            self.source.update(changes)
        self.capture.apply(changes)

    def run(self, point: str = "", seconds: float = 0) -> bool:
        """Tells whether the run was killed."""
        environment = {**os.environ, **(self.target.environment or {}), "THALWEG_CRASH_AT": point}
        command = [os.environ["THALWEG"], "run", f"{self.name}.yaml"]
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
            if point == ANY_MOMENT:
                time.sleep(self.random.uniform(0, seconds))
                process.kill()
            said = process.communicate()[1]
        if process.returncode not in (0, CRASHED, KILLED):
            sys.exit(f"{self.name} ({self.mode}) failed with seed {SEED}:\n{said}")
        if process.returncode == 0:
            self.compare()
        return process.returncode != 0

    def compare(self) -> None:
        flag = ["is_open"] if self.mode == "history" else []
        rows = [tuple(map(str, row)) for row in self.target.rows(self.name, [*COLUMNS, *flag])]
        found = Counter(row[:3] for row in rows if not flag or row[3].lower() in ("true", "1"))
        wanted = Counter((str(key), it[0], str(it[1])) for key, it in self.source.items() if it and it[0] != "done")
        repeated = [row for row, times in Counter(row[:3] for row in rows).items() if times > 1]
        # Appended rows stay when their keys change again.
        surplus = Counter() if self.mode == "append" else found - wanted
        if repeated or surplus or wanted - found:
            sys.exit(f"{self.name} ({self.mode}), seed {SEED}: {repeated=}, {surplus=}, missing={wanted - found}")


def kill(target: Target, kind: str, first_mode: int) -> Counter[str]:
    random, kills = Random(f"{SEED} {kind}"), Counter[str]()
    for turn in count(first_mode):
        replication = Replication(target, kind, f"{kind}_{turn}", turn, random)
        wanted = points(target, replication.capture, replication.mode) + [ANY_MOMENT] * bool(KILLS)
        random.shuffle(wanted)
        # What only a first load reaches comes first.
        wanted.sort(key=lambda point: (point not in replication.capture.points, kills[point]))
        seconds = 0.2
        for point in wanted[:KILLS_PER_TABLE] if KILLS else wanted:
            for _ in range(MOST_MISSES):
                replication.change()
                started = time.monotonic()
                if replication.run(point, seconds):
                    kills[point] += 1
                    break
                seconds = time.monotonic() - started
            else:
                if not kills[point]:
                    sys.exit(f"{replication.name} ({replication.mode}) never reaches {point}")
            if point not in replication.capture.points and random.random() < 0.3:
                replication.run()
        replication.run()
        replication.run()
        if kills.total() >= KILLS:
            return kills
    return kills


if __name__ == "__main__":
    place, _, argument = sys.argv[1].partition(":")
    chosen = importlib.import_module(f"targets.{place}").make(argument)
    for number, way in enumerate(sys.argv[2:]):
        done = kill(chosen, way, number + len(sys.argv[1]))
        print(f"{way} into {sys.argv[1]}: {done.total()} kills at {len(done)} points, and the target equals the source")
    # A thread that pyarrow starts for deltalake can abort Python while that shuts down.
    sys.stdout.flush()
    os._exit(0)
