"""combdb on Iceberg tables, beside itself on plain ones."""

import shutil
import statistics
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from bench import tpch
from bench.combdb import Combdb
from bench.data import Data
from bench.model import Query, Run, Table, agree
from bench.report import heading, markdown

ROUNDS = 5
FILES = 10_000

Maker = Callable[[Combdb, Combdb, Table, Path], None]
"""Gives a plain table to the first session, and one of the same name and rows in Iceberg to the second."""


def converted(plain: Combdb, iceberg: Combdb, table: Table, scratch: Path) -> None:
    plain.declare(table)
    copy = shutil.copytree(table.folder, scratch / "copies" / table.name)
    iceberg.execute(f"CREATE EXTERNAL TABLE {table.name} LIKE default.{table.name} LOCATION '{copy}'")
    iceberg.execute(f"ALTER TABLE {table.name} CONVERT TO ICEBERG")


def written(plain: Combdb, iceberg: Combdb, table: Table, _: Path) -> None:
    rest = f"STORED AS {table.format} AS SELECT * FROM '{table.folder}'"
    plain.execute("SET parquet.compression=snappy", f"CREATE TABLE {table.name} {rest}")
    iceberg.execute("SET parquet.compression=snappy", f"CREATE TABLE {table.name} STORED BY ICEBERG {rest}")


def best_runs(sessions: list[Combdb], sql: str) -> list[Run]:
    """The sessions take turns, so that a slow moment of the machine costs each alike."""
    rounds = [[session.run(Query([], sql)) for session in sessions] for _ in range(ROUNDS)]
    return [min(runs, key=lambda run: run.seconds) for runs in zip(*rounds, strict=True)]


def row(name: str, runs: list[Run], problems: list[str]) -> str:
    plain, iceberg = runs
    if not agree(plain.rows or [], iceberg.rows or []):
        problems.append(f"{name}: the plain table gives {plain.rows!s:.200}, and Iceberg {iceberg.rows!s:.200}")
    return markdown([name, f"{plain.seconds:.4f}", f"{iceberg.seconds:.4f}", f"{iceberg.seconds / plain.seconds:.2f}x"])


def run_tpch(make: Maker, form: str, data: Data, scratch: Path, problems: list[str]) -> Iterator[str]:
    with closing(Combdb(scratch / "warehouse")) as plain, closing(Combdb(scratch / "warehouse")) as iceberg:
        plain.execute("USE default")
        iceberg.execute("CREATE DATABASE lake", "USE lake")
        for name in tpch.TABLES:
            make(plain, iceberg, data.tpch(name, form), scratch)
        runs = [best_runs([plain, iceberg], sql) for sql in tpch.queries()]
    for number, of_query in enumerate(runs, 1):
        yield row(f"tpch-{form}-{make.__name__}-{number:02}", of_query, problems)
    means = [Run(statistics.geometric_mean(run.seconds for run in own)) for own in zip(*runs, strict=True)]
    yield row(f"**TPC-H on {form}, {make.__name__}, geometric mean**", means, problems)


def one_partition(scratch: Path, problems: list[str]) -> str:
    """Each partition has one file."""
    rows = f"SELECT pos AS n, pos AS k FROM (SELECT posexplode(split(space({FILES - 1}), ' '))) x"
    with closing(Combdb(scratch / "plain")) as plain, closing(Combdb(scratch / "iceberg")) as iceberg:
        for session, storage in [(plain, "STORED AS PARQUET"), (iceberg, "STORED BY ICEBERG")]:
            session.execute(f"SET hive.exec.max.dynamic.partitions={FILES}")
            session.execute(f"CREATE TABLE t PARTITIONED BY (k) {storage} AS {rows}")
        runs = best_runs([plain, iceberg], "SELECT n FROM t WHERE k = 4321")
    return row(f"one partition of {FILES:,}", runs, problems)


def lines(data: Data, scratch: Path, problems: list[str]) -> Iterator[str]:
    yield heading(["job", "plain, s", "Iceberg, s", "Iceberg takes"])
    for form in ["parquet", "orc"]:
        for make in [converted, written]:
            yield from run_tpch(make, form, data, scratch / f"{form}-{make.__name__}", problems)
    yield one_partition(scratch, problems)
