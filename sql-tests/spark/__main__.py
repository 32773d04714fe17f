"""Runs scripts in combdb and in Spark, and compares what each statement gives.

A statement ends with `;` at the end of a line. It must succeed in both, with the same rows in any order. After the line
`-- fails`, it must fail in both. `${folder}` is an empty folder, another for each engine and script.
"""

import re
import sys
import tempfile
from itertools import zip_longest
from pathlib import Path

from spark.engines import Failure, Outcome, Spark, run_in_combdb


def statements_of(script: Path) -> list[str]:
    return [text.strip() for text in re.split(r";$", script.read_text(), flags=re.MULTILINE) if text.strip()]


def differences(statement: str, ours: Outcome, sparks: Outcome) -> list[str]:
    must_fail = "-- fails" in statement.splitlines()
    found = [
        f"{engine} gave {outcome}"
        for engine, outcome in [("combdb", ours), ("Spark", sparks)]
        if isinstance(outcome, Failure) != must_fail
    ]
    if found or isinstance(ours, Failure) or isinstance(sparks, Failure):
        return found
    if len(ours) != len(sparks):
        return [f"combdb gave {ours}", f"Spark gave {sparks}"]
    return [
        f"row {our_row[0]!r}, column {column}: combdb gave {our_value!r}, Spark {spark_value!r}"
        for our_row, spark_row in zip(sorted(ours, key=repr), sorted(sparks, key=repr), strict=True)
        for column, (our_value, spark_value) in enumerate(zip_longest(our_row, spark_row, fillvalue=...), 1)
        if repr(our_value) != repr(spark_value)
    ]


def main() -> int:
    scripts = [Path(name) for name in sys.argv[1:]] or sorted(Path(__file__).with_name("scripts").glob("*.sql"))
    count = failures = 0
    with tempfile.TemporaryDirectory() as name, Spark(Path(name)) as spark:
        for number, script in enumerate(scripts):
            statements, folder = statements_of(script), Path(name, str(number))
            ours = run_in_combdb(statements, folder / "combdb")
            sparks = spark.run(statements, folder / "spark")
            for statement, our_outcome, spark_outcome in zip(statements, ours, sparks, strict=True):
                count += 1
                if found := differences(statement, our_outcome, spark_outcome):
                    failures += 1
                    print(f"{script.name}:\n{statement}", *found, sep="\n  ", end="\n\n", flush=True)
    print(f"{count - failures} of {count} statements agree")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
