"""The `thalweg` command."""

import signal
import sys

from . import _thalweg


def main() -> int:
    # The command has its own answer to Ctrl-C.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _thalweg.main(["thalweg", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
