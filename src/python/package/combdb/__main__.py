"""The `combdb` command, which is also `hive`, `beeline`, `hdfs` or `hadoop` when a link of that name starts it."""

import os
import signal
import sys
import sysconfig

from combdb._native import run_command


def main() -> None:
    # The command has its own way with Ctrl-C.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(run_command(sys.argv))


if __name__ == "__main__":
    # `combdb shims` links to the program, which must be the installed script and not this file.
    script = os.path.join(sysconfig.get_path("scripts"), "combdb")
    sys.argv[0] = script if os.path.exists(script) else "combdb"
    main()
