"""combdb beside Hive and Trino, all on one metastore and one HDFS."""

import os
import statistics
import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import tpch
from bench.combdb import Combdb, command
from bench.data import Data
from bench.model import Command, Query, Run, agree, hive_declaration
from bench.report import heading, markdown
from bench.timing import MAX_RUNS, run_command
from services.servers import HERE, Services, Trino, start

TRINO_FLAGS = "-Xmx8g"
"""Leaves the JIT fully on."""
WARM_UPS = 4
RUNS = 3


def first_answers(services: Services, flags: list[str], scratch: Path, problems: list[str]) -> Iterator[str]:
    """Hive answers the first query by itself, and needs a job for the second."""
    subprocess.run([*command(scratch), *flags, "-e", "CREATE TABLE text_nation AS SELECT * FROM nation"], check=True)
    os.environ["HIVE_REF_HOME"] = str(scratch / "hive")
    hive = [str(HERE.parent / "interop/hive"), "-S", "--hiveconf", f"hive.metastore.uris={services.metastore}"]
    for name, item in [("a row", "n_name"), ("a sum", "sum(n_nationkey)")]:
        query = ["-e", f"SELECT {item} FROM text_nation WHERE n_nationkey = 7"]
        runs = [
            min((run_command(Command([*program, *query])) for _ in range(MAX_RUNS)), key=lambda run: run.seconds)
            for program in [[*command(scratch), *flags], hive]
        ]
        yield row(f"start-up to {name}", "Hive", runs, problems)


def row(name: str, peer: str, runs: list[Run], problems: list[str]) -> str:
    ours, theirs = runs
    if not agree(ours.rows or [], theirs.rows or []):
        problems.append(f"{name}: combdb gives {ours.rows!s:.200}, and {peer} {theirs.rows!s:.200}")
    times = [f"{ours.seconds:.3f}", peer, f"{theirs.seconds:.3f}", f"{theirs.seconds / ours.seconds:.2f}x"]
    return markdown([name, *times])


def run_on_trino(trino: Trino, query: Query) -> Run:
    return query.run("Trino", trino.sql)


def lines(data: Data, scratch: Path, problems: list[str]) -> Iterator[str]:
    yield heading(["job", "combdb, s", "peer", "peer, s", "speed-up"])
    with start(scratch) as services:
        flags = ["--metastore", services.metastore]
        os.environ["XDG_STATE_HOME"] = str(scratch / "state")
        with closing(Combdb(scratch, flags)) as session:
            for name in tpch.TABLES:
                table = replace(data.tpch(name, "parquet"), url=f"{services.hdfs}/tpch/{name}")
                session.execute(f"dfs -put {table.folder} {table.url}", *hive_declaration(table))
            queries = [Query([], sql) for sql in tpch.queries()]
            with services.trino(TRINO_FLAGS=TRINO_FLAGS) as trino:
                for name in tpch.TABLES:
                    trino.sql(f"ANALYZE {name}")
                engines: list[Callable[[Query], Run]] = [session.run, partial(run_on_trino, trino)]
                for engine in engines * WARM_UPS:
                    for query in queries:
                        engine(query)
                # Each engine has the machine to itself for a whole round, since a JVM goes on compiling after a query.
                rounds = [[[engine(query) for query in queries] for _ in range(RUNS)] for engine in engines]
        yield from first_answers(services, flags, scratch, problems)
    best = [[min(runs, key=lambda run: run.seconds) for runs in zip(*own, strict=True)] for own in rounds]
    for number, runs in enumerate(zip(*best, strict=True), 1):
        yield row(f"tpch-{number:02}", "Trino", list(runs), problems)
    means = [Run(statistics.geometric_mean(run.seconds for run in runs)) for runs in best]
    yield row("**TPC-H, geometric mean**", "Trino", means, problems)
