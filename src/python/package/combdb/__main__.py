"""The `combdb` command."""

import signal
import sys

from combdb._native import run_command


def main() -> None:
    # The command has its own way with Ctrl-C.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(run_command(["combdb", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
