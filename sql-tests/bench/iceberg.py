"""combdb on Iceberg tables, beside itself on plain ones."""

import shutil
import statistics
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from bench import tpch
from bench.combdb import Combdb
from bench.data import Data
from bench.model import Query, Run, agree
from bench.report import heading, markdown

ROUNDS = 5
FILES = 10_000


def best_runs(sessions: list[Combdb], query: Query) -> list[Run]:
    """The sessions take turns, so that a slow moment of the machine costs each alike."""
    rounds = [[session.run(query) for session in sessions] for _ in range(ROUNDS)]
    return [min(runs, key=lambda run: run.seconds) for runs in zip(*rounds, strict=True)]


def row(name: str, runs: list[Run], problems: list[str]) -> str:
    plain, *others = runs
    if not all(agree(plain.rows or [], run.rows or []) for run in others):
        problems.append(f"{name}: the answers differ: {[run.rows for run in runs]!s:.400}")
    cells = [f"{run.seconds:.4f} ({run.seconds / plain.seconds:.2f}x)" for run in others]
    return markdown([name, f"{plain.seconds:.4f}", *cells])


def compare(form: str, data: Data, scratch: Path, problems: list[str]) -> Iterator[str]:
    """The converted tables have the plain ones' very files. The written ones have combdb's, in the same codec."""
    with (
        closing(Combdb(scratch / form)) as plain,
        closing(Combdb(scratch / form)) as converted,
        closing(Combdb(scratch / form)) as written,
    ):
        converted.execute("CREATE DATABASE converted", "USE converted")
        written.execute("CREATE DATABASE written", "USE written", "SET parquet.compression=snappy")
        for name in tpch.TABLES:
            table = data.tpch(name, form)
            plain.declare(table)
            copy = shutil.copytree(table.folder, scratch / "copies" / form / name)
            converted.execute(f"CREATE EXTERNAL TABLE {name} LIKE default.{name} LOCATION '{copy}'")
            converted.execute(f"ALTER TABLE {name} CONVERT TO ICEBERG")
            written.execute(f"CREATE TABLE {name} STORED BY ICEBERG STORED AS {form} AS SELECT * FROM default.{name}")
        runs = [best_runs([plain, converted, written], Query([], sql)) for sql in tpch.queries()]
    for number, of_query in enumerate(runs, 1):
        yield row(f"tpch-{form}-{number:02}", of_query, problems)
    means = [Run(statistics.geometric_mean(run.seconds for run in own)) for own in zip(*runs, strict=True)]
    yield row(f"**TPC-H on {form}, geometric mean**", means, problems)


def one_partition(scratch: Path, problems: list[str]) -> Iterator[str]:
    """Each partition has one file, and one statement has written them all, so no manifest can be skipped whole."""
    rows = f"SELECT pos AS n, pos AS k FROM (SELECT posexplode(split(space({FILES - 1}), ' '))) x"
    sessions = [Combdb(scratch / name) for name in ["plain", "converted", "written"]]
    for session, storage in zip(sessions, ["STORED AS PARQUET", "STORED AS PARQUET", "STORED BY ICEBERG"], strict=True):
        session.execute(
            "SET hive.exec.max.dynamic.partitions=100000", f"CREATE TABLE t PARTITIONED BY (k) {storage} AS {rows}"
        )
    sessions[1].execute("ALTER TABLE t CONVERT TO ICEBERG")
    runs = best_runs(sessions, Query([], "SELECT n FROM t WHERE k = 4321"))
    for session in sessions:
        session.close()
    yield row(f"one partition of {FILES:,}", runs, problems)


def lines(data: Data, scratch: Path, problems: list[str]) -> Iterator[str]:
    yield heading(["job", "plain, s", "converted, s", "written, s"])
    for form in ["parquet", "orc"]:
        yield from compare(form, data, scratch, problems)
    yield from one_partition(scratch, problems)
