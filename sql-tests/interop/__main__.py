"""Has combdb and Hive each write the same rows in every format and codec, and each read what the other wrote.

What Hive prints for the source text is the expected output of every read. Hive runs once.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from interop import exports, tools
from interop.cases import SMALL_BLOCKS, Case, all_cases
from interop.engines import Output, Steps, run_combdb, run_hive
from interop.rows import COLUMNS, write_source

SOURCE = Case("source", "none", "STORED AS TEXTFILE")
# With these, Hive's readers skip by the statistics, indexes and bloom filters in the file.
PUSHDOWN = ["SET hive.optimize.index.filter=true", "SET hive.optimize.ppd=true"]
CONDITIONS = ["id = 4321", "id >= 2990 AND id < 3010", "s = 'é' AND bi < 0", "ti IS NULL AND s > 'row 5'"]

Result = tuple[str, str | None]
"""A check's name, and what is wrong."""


def write(case: Case, writer: str, folder: Path) -> list[str]:
    table = f"{writer}_{case.name}"
    settings = [f"SET {key}={value}" for key, value in (SMALL_BLOCKS | case.settings).items()]
    return [*settings, case.create(table, str(folder / table)), f"INSERT INTO {table} {case.select('source')}"]


def conditions(case: Case) -> list[str]:
    return CONDITIONS if case.format in ("orc", "parquet") else []


def read(case: Case, writer: str, definition: Output) -> Steps:
    """Declares the other engine's table by the SHOW CREATE TABLE output that it gave, and reads it."""
    table = f"{writer}_{case.name}"
    steps = {f"read {case.name}": ["\n".join(definition.rows), case.select(table)]}
    for condition in conditions(case):
        steps[f"filter {case.name} {condition}"] = [f"SELECT id, s FROM {table} WHERE {condition}"]
    return steps


def write_all(cases: list[Case], writer: str, folder: Path) -> Steps:
    steps = {"source": [SOURCE.create("source", str(folder / "source")), SOURCE.select("source")]}
    for case in cases:
        steps[f"write {case.name}"] = write(case, writer, folder)
        steps[f"show {case.name}"] = [f"SHOW CREATE TABLE {writer}_{case.name}"]
    return steps | exports.export_all(writer, folder)


def read_all(cases: list[Case], writer: str, written: dict[str, Output]) -> Steps:
    return {name: step for case in cases for name, step in read(case, writer, written[f"show {case.name}"]).items()}


def difference(found: list[Any], expected: list[Any]) -> str | None:
    for number, (row, wanted) in enumerate(zip(found, expected, strict=False)):
        if row != wanted:
            if isinstance(row, str):
                cells = [pair for pair in zip(row.split("\t"), wanted.split("\t"), strict=False) if pair[0] != pair[1]]
                row, wanted = cells[0] if cells else (row, wanted)
            return f"row {number} has {row!r:.300} in place of {wanted!r:.300}"
    return None if len(found) == len(expected) else f"{len(found)} rows in place of {len(expected)}"


def check_reads(case: Case, written: dict[str, Output], read: dict[str, Output], hive: dict[str, Output]) -> str | None:
    positions = [COLUMNS.index(column) for column in case.columns]
    null = case.null if read is hive else "NULL"
    cells = ([null if cell == "NULL" else cell for cell in row.split("\t")] for row in hive["source"].rows)
    expected = {f"read {case.name}": ["\t".join(row[position] for position in positions) for row in cells]}
    expected |= {f"filter {case.name} {condition}": hive[condition].rows for condition in conditions(case)}
    problems = [written[f"{step} {case.name}"].error for step in ("write", "show")]
    problems += [read[step].error or difference(read[step].rows, rows) for step, rows in expected.items()]
    return next(filter(None, problems), None)


def check(cases: list[Case], rows: int, folder: Path) -> Iterator[Result]:
    (folder / "source").mkdir()
    write_source(folder / "source/rows", rows)
    ours = run_combdb(write_all(cases, "combdb", folder), folder)
    filtered = {condition: [f"SELECT id, s FROM source WHERE {condition}"] for condition in CONDITIONS}
    steps = write_all(cases, "hive", folder) | filtered | {"pushdown": PUSHDOWN} | read_all(cases, "combdb", ours)
    hive = run_hive(steps | exports.import_all("combdb", folder), folder)
    ours |= run_combdb(read_all(cases, "hive", hive) | exports.import_all("hive", folder), folder)

    count = len(hive["source"].rows)
    yield "Hive reads the source text", hive["source"].error or (None if count == rows else f"{count} rows")
    yield "combdb reads the source text", ours["source"].error or difference(ours["source"].rows, hive["source"].rows)
    yield from ((f"{name}: Hive imports combdb's", problem) for name, problem in exports.problems(ours, hive))
    yield from ((f"{name}: combdb imports Hive's", problem) for name, problem in exports.problems(hive, ours))
    for case in cases:
        yield f"{case.name}: Hive reads combdb's", check_reads(case, ours, hive, hive)
        yield f"{case.name}: combdb reads Hive's", check_reads(case, hive, ours, hive)
        for tool, open_table in tools.readers(case):
            try:
                problem = difference(*(open_table(folder / f"{writer}_{case.name}") for writer in ("combdb", "hive")))
            except Exception as error:
                problem = f"{type(error).__name__}: {error}"
            yield f"{case.name}: {tool} reads the same from both", problem


def main() -> int:
    parser = argparse.ArgumentParser(prog="sql-tests/interop/run", description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="CASE", help="such as orc_zlib or 'parquet*' (default: all)")
    parser.add_argument("--rows", type=int, default=12_000, help="in each table (default: %(default)s)")
    arguments = parser.parse_args()
    cases = [case for case in all_cases() if any(fnmatch(case.name, name) for name in arguments.patterns or ["*"])]
    if not cases:
        parser.error(f"no such case; there are {', '.join(case.name for case in all_cases())}")

    folder = Path(tempfile.mkdtemp(prefix="combdb-interop-"))
    results = list(check(cases, arguments.rows, folder))
    for name, problem in results:
        print(f"FAILED {name}: {problem}" if problem else f"ok     {name}")
    failed = sum(problem is not None for _, problem in results)
    if failed:
        print(f"The files, scripts and outputs are in {folder}")
    else:
        shutil.rmtree(folder)
    print(f"{len(results) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
