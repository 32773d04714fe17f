"""Times combdb against other engines on the same files, checks that the answers agree, and prints Markdown tables.

Every engine is already running, has its table declared, and uses all cores. A time runs from handing over the statement
to holding its last row; for combdb that includes a pipe each way and, in a write, syncing the files, which the peers
skip. The start-up, 1000-statements and select-all jobs, and lbzip2, are timed as whole processes. Files are in the
operating system's cache, and the engines' own caches are off. Each time is the best of 2 to 7 runs, except that a run
of over 3 seconds is repeated only for Spark. Only the own-* jobs read files that combdb wrote.

DuckDB and ClickHouse have 20 seconds for a statement. An error in combdb, or an answer that differs from a peer's,
makes the exit status 1. TPC-DS on ORC is checked against DuckDB on the Parquet copy: if those agree, another answer
from ClickHouse counts as its failure.

With --s3 and --cluster a time is the better of 2 runs, or 1 run of over 0.6 seconds, and the servers share the
machine's cores. On S3 that time is taken straight from the server. The requests, the bytes and the second time are
those of one more run, through a proxy that holds each request for 20 ms.

With --services, the tables are on HDFS and in a metastore, both on loopback. Trino has analyzed them, and has run the
suite four times. A time is the best of 3 more runs. The start-up jobs come last, and are the best of 7 whole processes.

With --iceberg, a time is the best of 5 runs, in which the plain tables and the Iceberg ones take turns.

With --through, each suite's statements run once, in order, in one session, and are compared with the same through a
pipe. A script's time is that of the whole process. The server's client is PyHive.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import distributed, iceberg, interfaces, on_services, remote, report, scaling
from bench.combdb import CHECKSUM, Combdb, run_once
from bench.data import Data
from bench.jobs import Job, all_jobs, matches
from bench.model import Command, Copy, Query, Rows, Run, Table, agree
from bench.report import ON_PARQUET, Result
from bench.timing import Peers, best_run
from s3.daemons import isolate


def checksum(table: Table) -> Rows | None:
    return run_once(Query([replace(table, name="t")], CHECKSUM.format("t"))).rows


def measure(job: Job, peers: Peers, scratch: Path, duckdb_runs: dict[str, Run]) -> Result:
    """`duckdb_runs` keeps the TPC-DS runs on Parquet, by job, so that the jobs on ORC need not repeat them."""
    result, answers = Result(job.name, job.suite), {}
    for engine, work in job.prepare().items():
        session = Combdb(scratch / "warehouse") if engine == "combdb" and not isinstance(work, Command) else None
        try:
            run = best_run(engine, work, session.run if session else partial(peers.run, engine))
            if isinstance(work, Copy):
                result.sizes[engine] = sum(file.stat().st_size for file in work.target.files())
                run.rows = checksum(work.target)
                if "the source" not in answers:
                    answers["the source"] = checksum(work.source)
            elif isinstance(work, Command) and work.stdout:
                result.sizes[engine] = work.stdout.stat().st_size
            result.seconds[engine], answers[engine] = run.seconds, run.rows
            if engine == "DuckDB" and job.suite == "tpcds-parquet":
                duckdb_runs[job.name] = run
        except (RuntimeError, OSError) as error:
            print(f"{job.name}: {engine} failed: {str(error):.300}", file=sys.stderr)
            result.failed.append(engine)
            result.problems += [f"{job.name}: combdb failed"] if engine == "combdb" else []
        if session:
            result.peak_megabytes = session.close()

    if twin := job.on_parquet:
        try:
            if twin.name not in duckdb_runs:
                duckdb_runs[twin.name] = best_run("DuckDB", twin.prepare()["DuckDB"], partial(peers.run, "DuckDB"))
            result.parquet_seconds, answers[ON_PARQUET] = duckdb_runs[twin.name].seconds, duckdb_runs[twin.name].rows
        except RuntimeError as error:
            print(f"{job.name}: {ON_PARQUET} failed: {error!s:.300}", file=sys.stderr)
    check(result, {engine: rows for engine, rows in answers.items() if rows is not None})
    return result


def check(result: Result, answers: dict[str, Rows]) -> None:
    if (ours := answers.pop("combdb", None)) is None:
        return
    differing = [engine for engine, rows in answers.items() if not agree(ours, rows)]
    is_confirmed = ON_PARQUET in answers and ON_PARQUET not in differing
    for engine in differing:
        difference = f"{result.name}: combdb gives {ours!s:.200}, and {engine} {answers[engine]!s:.200}"
        if is_confirmed:
            print(f"{difference}; {ON_PARQUET} agrees with combdb", file=sys.stderr)
            del result.seconds[engine]
            result.failed.append(engine)
        else:
            result.problems.append(difference)
    if differing and not is_confirmed:
        result.failed.append("combdb")


def show(lines: Iterable[str], problems: Sequence[str] = ()) -> int:
    for line in lines:
        print(line, flush=True)
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


def main() -> int:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(prog="sql-tests/bench/run", description=__doc__, formatter_class=formatter)
    parser.add_argument("patterns", nargs="*", metavar="JOB", help="such as text-needle or 'tpch-*' (default: all)")
    parser.add_argument("--scale", type=float, default=0.5, help="of lineitem; TPC-H has twice it (default: 0.5)")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the speed-ups, as SVG")
    parser.add_argument("--list", action="store_true", help="print the jobs' names, and run nothing")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--scaling", action="store_true", help="measure growth, spilling and deleted rows instead")
    instead.add_argument("--s3", action="store_true", help="run the queries on an S3 server on loopback instead")
    instead.add_argument("--cluster", action="store_true", help="compare a cluster with the local engine instead")
    instead.add_argument("--services", action="store_true", help="compare with Hive and Trino on HDFS instead")
    instead.add_argument("--iceberg", action="store_true", help="compare Iceberg tables with plain ones instead")
    instead.add_argument("--through", choices=["script", "server"], help="compare that with a pipe, by suite, instead")
    arguments = parser.parse_args()

    cache, peers = Path(os.environ["COMBDB_CACHE"]), Peers()
    with tempfile.TemporaryDirectory(prefix="run-", dir=cache) as scratch:
        data = Data(cache, arguments.scale, peers)
        if arguments.scaling:
            return show(scaling.lines(data, Path(scratch)))
        problems: list[str] = []
        if arguments.services or arguments.iceberg:
            isolate()
            print(f"{report.machine(arguments.scale)}\n")
            return show((iceberg if arguments.iceberg else on_services).lines(data, Path(scratch), problems), problems)
        jobs = all_jobs(data, Path(scratch))
        if arguments.s3:
            jobs = remote.offered(jobs)
        elif arguments.cluster:
            jobs = distributed.offered(data, jobs)
        elif arguments.through:
            jobs = [job for job in jobs if job.suite]
        jobs = [job for job in jobs if matches(job.name, arguments.patterns or ["*"])]
        if not jobs:
            parser.error("no such job; --list names them")
        if arguments.list:
            print("\n".join(job.name for job in jobs))
            return 0
        if arguments.s3 or arguments.cluster or arguments.through:
            isolate()
            print(f"{report.machine(arguments.scale)}\n")
            if arguments.s3:
                return show(remote.lines(jobs, Path(scratch)))
            if arguments.cluster:
                return show(distributed.lines(jobs, Path(scratch), problems), problems)
            return show(interfaces.lines(arguments.through, data, jobs, Path(scratch), problems), problems)
        if missing := [tool for tool in ["gzip", "java", "lbzip2", "zstd"] if not shutil.which(tool)]:
            print(f"The jobs that need {' or '.join(missing)} will fail, since that is not installed", file=sys.stderr)

        results = []
        duckdb_runs: dict[str, Run] = {}
        for job in jobs:
            try:
                results.append(measure(job, peers, Path(scratch), duckdb_runs))
            except (RuntimeError, OSError) as error:
                results.append(Result(job.name, job.suite, problems=[f"{job.name}: no input: {error!s:.300}"]))
            print(report.row(results[-1]), file=sys.stderr)
        peers.close()

    if arguments.chart:
        arguments.chart.write_text(report.chart(results))
    problems = [problem for result in results for problem in result.problems]
    return show([report.tables(results, arguments.scale)], problems)


if __name__ == "__main__":
    sys.exit(main())
