"""The queries on S3: what each asks of the server, and how long it takes with and without a delay."""

import operator
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import astuple, dataclass, replace
from functools import partial, reduce
from pathlib import Path

from bench.combdb import Combdb, run_once
from bench.jobs import Job, matches, queries
from bench.model import Query, Rows, Run, Table, agree
from bench.report import heading, markdown
from bench.timing import Peers, better_of_two
from s3.proxy import Proxy, delay
from s3.server import BUCKET, Server, serve

DELAY_SECONDS = 0.02
PEERS = ["Polars", "DataFusion", "ClickHouse"]
"""The first of these that a job has runs beside combdb. DuckDB needs an extension for S3, which its package lacks."""

LEFT_OUT = ["job-*", "spill-*", "tpcds-*"]
"""These measure the operators, and would add little but time here."""

Runner = Callable[[Query], Run]


@dataclass(frozen=True)
class Cost:
    requests: int
    fetched: int
    seconds: float
    delayed_seconds: float

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*map(operator.add, astuple(self), astuple(other)))

    def cells(self) -> list[str]:
        return [f"{self.requests:,}", f"{self.fetched / 1e6:.2f}", f"{self.seconds:.3f}", f"{self.delayed_seconds:.3f}"]


@dataclass(frozen=True)
class Line:
    name: str
    stored: int
    costs: dict[str, Cost]
    """combdb's, then the peer's."""

    def __str__(self) -> str:
        ours, *others = self.costs
        peer = [others[0], *self.costs[others[0]].cells()] if others else [""] * 5
        return markdown([self.name, f"{self.stored / 1e6:.1f}", *self.costs[ours].cells(), *peer])


def total(name: str, lines: list[Line]) -> Line:
    engines = [engine for engine in lines[0].costs if all(engine in line.costs for line in lines)]
    costs = {engine: reduce(operator.add, (line.costs[engine] for line in lines)) for engine in engines}
    return Line(f"**{name}**", sum(line.stored for line in lines), costs)


class Bench:
    def __init__(self, scratch: Path, stack: ExitStack) -> None:
        self.server = stack.enter_context(serve(scratch / "s3"))
        self.proxy = stack.enter_context(Proxy(self.server))
        os.environ.update(self.server.variables)
        self.urls: dict[Path, str] = {}
        self.direct, self.delayed = (self.engines(scratch, to, stack) for to in (self.server, self.proxy.front))

    @staticmethod
    def engines(scratch: Path, server: Server, stack: ExitStack) -> dict[str, Runner]:
        session = stack.enter_context(closing(Combdb(scratch / str(server.port), variables=server.variables)))
        peers = stack.enter_context(closing(Peers(server.variables)))
        return {"combdb": session.run} | {name: partial(peers.run, name) for name in PEERS}

    def uploaded(self, table: Table) -> Table:
        if table.folder not in self.urls:
            prefix = f"table-{len(self.urls)}"
            self.server.put({f"{prefix}/{file.relative_to(table.folder)}": file for file in table.files()})
            self.urls[table.folder] = f"s3://{BUCKET}/{prefix}"
        return replace(table, url=self.urls[table.folder])

    def cost(self, engine: str, query: Query, expected: Rows) -> Cost:
        # The tables are declared beforehand, so that only the query's own requests are counted.
        for engines in (self.direct, self.delayed):
            engines[engine](Query(query.tables, "SELECT 1"))
        bare = replace(query, tables=[])
        direct = better_of_two(partial(self.direct[engine], bare))
        with self.proxy.watch(delay(DELAY_SECONDS)) as requests:
            delayed = self.delayed[engine](bare)
        if not all(agree(run.rows or [], expected) for run in (direct, delayed)):
            raise RuntimeError(f"{engine} gives other rows on S3 than combdb does on disk")
        return Cost(len(requests), sum(request.fetched for request in requests), direct.seconds, delayed.seconds)

    def measure(self, name: str, query: Query, engines: list[str]) -> Line:
        expected = run_once(query).rows or []
        query = replace(query, tables=[self.uploaded(table) for table in query.tables])
        costs = {"combdb": self.cost("combdb", query, expected)}
        if peer := next((peer for peer in PEERS if peer in engines), None):
            try:
                costs[peer] = self.cost(peer, query, expected)
            except RuntimeError as error:
                print(f"{name}: {peer} failed: {error!s:.300}", file=sys.stderr)
        return Line(name, sum(file.stat().st_size for table in query.tables for file in table.files()), costs)


def offered(jobs: list[Job]) -> list[Job]:
    return [job for job in jobs if not matches(job.name, LEFT_OUT)]


def lines(jobs: list[Job], scratch: Path) -> Iterator[str]:
    costs = ["requests", "fetched, MB", "seconds", f"with {DELAY_SECONDS * 1000:g} ms"]
    yield heading(["job", "files, MB", *costs, "peer", *costs])
    suites: dict[str, list[Line]] = {}
    with ExitStack() as stack:
        bench = Bench(scratch, stack)
        for job, query, engines in queries(jobs):
            line = bench.measure(job.name, query, engines)
            if job.suite:
                suites.setdefault(job.suite, []).append(line)
            yield str(line)
    yield from (str(total(name, members)) for name, members in suites.items())
