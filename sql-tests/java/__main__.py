"""Compiles a jar of test functions, and checks them against real Hive. Then checks failures and the server's rule."""

import argparse
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from java import answers, failures, timing
from java.workspace import Workspace


def has_same_answers(workspace: Workspace) -> bool:
    results = list(answers.check(workspace))
    for name, problem in results:
        print(f"FAILED {name}: {problem}" if problem else f"ok     {name}", flush=True)
    return all(problem is None for _, problem in results)


def handles_failures(workspace: Workspace) -> bool:
    failures.Case.workspace = workspace
    return unittest.TextTestRunner(verbosity=2).run(unittest.TestLoader().loadTestsFromModule(failures)).wasSuccessful()


def main() -> int:
    parts = {"answers": has_same_answers, "failures": handles_failures}
    parser = argparse.ArgumentParser(prog="sql-tests/java/run", description=__doc__)
    parser.add_argument("--only", choices=list(parts), help="run one part")
    parser.add_argument("--time", action="store_true", help="time the functions beside Hive, and check nothing else")
    parser.add_argument("--rows", type=int, default=1_000_000, help="for --time (default: %(default)s)")
    arguments = parser.parse_args()

    workspace = Workspace(Path(tempfile.mkdtemp(prefix="combdb-java-")))
    if arguments.time:
        timing.compare(workspace, arguments.rows)
    elif not all([check(workspace) for name, check in parts.items() if arguments.only in (None, name)]):
        print(f"The files, scripts and outputs are in {workspace.folder}")
        return 1
    shutil.rmtree(workspace.folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
