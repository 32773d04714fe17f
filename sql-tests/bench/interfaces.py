"""combdb alone: what a suite costs as a script or through the server, against the pipe that the other jobs use."""

import importlib
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path

from bench.combdb import MARK, Combdb, command
from bench.data import Data
from bench.jobs import Job, queries
from bench.model import Rows, agree, as_text
from bench.report import heading, markdown
from s3.daemons import HOST, daemon, free_ports, listens

Statements = list[list[str]]
"""Those of each query. Only the last gives rows."""
Outcome = tuple[float, list[Rows]]
"""The seconds for them all, and each query's answer."""


def through_pipe(warehouse: Path, suite: Statements) -> Outcome:
    with closing(Combdb(warehouse)) as session:
        session.execute()  # Waits for the process to start.
        start = time.perf_counter()
        answers = [session.execute(*statements) for statements in suite]
        return time.perf_counter() - start, answers


def through_script(warehouse: Path, suite: Statements) -> Outcome:
    script = warehouse.with_suffix(".sql")
    script.write_text("".join(f"{line};\n" for statements in suite for line in [*statements, f"SET {MARK}"]))
    start = time.perf_counter()
    done = subprocess.run([*command(warehouse), "-f", str(script)], capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(done.stderr)
    outputs = done.stdout.split(f"{MARK} is undefined\n")[:-1]
    return seconds, [[line.split("\t") for line in output.splitlines()] for output in outputs]


def through_server(warehouse: Path, suite: Statements, inputs: Path) -> Outcome:
    hive = importlib.import_module("pyhive.hive")  # It has no type stubs.
    [port] = free_ports(1)
    serve = [os.environ["COMBDB"], "serve", "--warehouse", str(warehouse), "--port", str(port), "--allow", str(inputs)]
    with (
        daemon(serve, {}, warehouse.with_suffix(".log"), lambda: listens(port)),
        closing(hive.connect(HOST, port, auth="NOSASL")) as connection,
        closing(connection.cursor()) as cursor,
    ):
        answers = []
        start = time.perf_counter()
        try:
            for statements in suite:
                for statement in statements:
                    cursor.execute(statement)
                answers.append(cursor.fetchall())
        except hive.Error as error:
            raise RuntimeError(error) from error
        return time.perf_counter() - start, [as_text(rows) for rows in answers]


def lines(interface: str, data: Data, jobs: list[Job], scratch: Path, problems: list[str]) -> Iterator[str]:
    """Adds errors and answers that differ to `problems`."""
    yield heading(["suite", "queries", "pipe, seconds", f"{interface}, seconds", f"{interface} / pipe"])
    for name, members in groupby(jobs, lambda job: str(job.suite)):
        named = {job.name: query for job, query, _ in queries(list(members))}
        suite = [query.statements("combdb") for query in named.values()]
        # Or the pipe, which runs first, would pay for bringing the files into the operating system's cache.
        for file in {file for query in named.values() for table in query.tables for file in table.files()}:
            file.read_bytes()
        # A warehouse each, so that neither has the other's tables to drop.
        for_pipe, for_other = scratch / f"{name}-pipe", scratch / f"{name}-{interface}"
        try:
            for warehouse in (for_pipe, for_other):
                with closing(Combdb(warehouse)) as session:
                    for query in named.values():
                        for table in query.tables:
                            session.declare(table)
            piped, expected = through_pipe(for_pipe, suite)
            is_script = interface == "script"
            seconds, answers = (
                through_script(for_other, suite) if is_script else through_server(for_other, suite, data.folder)
            )
        except RuntimeError as error:
            problems.append(f"{name}: {error!s:.500}")
            yield markdown([name, str(len(suite)), "", "", "failed"])
            continue
        for job, rows, found in zip(named, expected, answers, strict=True):
            if not agree(rows, found):
                problems.append(f"{job}: the {interface} gives {found!s:.200} in place of {rows!s:.200}")
        yield markdown([name, str(len(suite)), f"{piped:.3f}", f"{seconds:.3f}", f"{seconds / piped:.2f}x"])
