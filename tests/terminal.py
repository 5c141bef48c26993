"""Runs a command on a terminal: `terminal.py PROMPT ANSWER [PROMPT ANSWER ...] -- COMMAND...`.

Each answer is typed once its prompt has appeared. Prints what the terminal showed, and ends as the command did.
"""

import contextlib
import os
import pty
import sys


def main(dialogue: list[str], command: list[str]) -> int:
    child, terminal = pty.fork()
    if child == 0:
        os.execv(command[0], command)
    shown, answered = b"", 0
    # Reading fails once the command has closed the terminal.
    with contextlib.suppress(OSError):
        while more := os.read(terminal, 4096):
            shown += more
            if dialogue and dialogue[0].encode() in shown[answered:]:
                os.write(terminal, dialogue[1].encode() + b"\n")
                dialogue, answered = dialogue[2:], len(shown)
    sys.stdout.buffer.write(shown)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if dialogue:
        sys.exit(f"never asked: {dialogue[0]}")
    return status


if __name__ == "__main__":
    split = sys.argv.index("--")
    sys.exit(main(sys.argv[1:split], sys.argv[split + 1 :]))
