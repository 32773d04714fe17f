"""Checks combdb against a Hive metastore and an HDFS, which are installed and started on loopback."""

import argparse
import sys
import tempfile
import unittest
from pathlib import Path

from s3.daemons import isolate
from services.harness import Test
from services.servers import start

USUAL = ["catalog", "engines", "hdfs", "iceberg", "mishaps"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="sql-tests/services/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="run the tests whose names contain it (default: all)")
    parser.add_argument("--cluster", action="store_true", help="add the tests of a build with the cluster feature")
    parser.add_argument("--slt", action="store_true", help="add the whole of the SQL suite, with its tables on HDFS")
    arguments = parser.parse_args()

    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"services.tests.*{name}*" for name in arguments.names or [""]]
    modules = USUAL + [name for name in ["cluster", "slt"] if getattr(arguments, name)]
    suite = loader.loadTestsFromNames([f"services.tests.{name}" for name in modules])
    if not suite.countTestCases():
        parser.error("no such test")

    isolate()
    with tempfile.TemporaryDirectory(prefix="combdb-services-") as folder, start(Path(folder)) as Test.services:
        return 0 if unittest.TextTestRunner(verbosity=2).run(suite).wasSuccessful() else 1


if __name__ == "__main__":
    sys.exit(main())
