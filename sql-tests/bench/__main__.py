"""Times combdb against other engines on the same files, checks that the answers agree, and prints a Markdown table.

Every engine is already running, has its table declared, and uses all cores. A time runs from handing over the statement
to holding its last row; for combdb that includes a pipe each way and, in a write, syncing the files, which the peers
skip. The start-up, 1000-statements and select-all jobs, and lbzip2, are timed as whole processes. Files are in the
operating system's cache, and the engines' own caches are off. Each time is the best of 2 to 7 runs, except that a run
of over 3 seconds is repeated only for Spark. Only the own-* jobs read files that combdb wrote.

With --s3 and --cluster a time is the better of 2 runs, or 1 run of over 0.6 seconds, and the servers share the
machine's cores. On S3 that time is taken straight from the server. The requests, the bytes and the second time are
those of one more run, through a proxy that holds each request for 20 ms.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial
from itertools import groupby
from pathlib import Path

from bench import distributed, remote, report, scaling
from bench.combdb import CHECKSUM, Combdb, run_once
from bench.data import Data
from bench.jobs import Job, all_jobs
from bench.model import Command, Copy, Query, Rows, Table, agree
from bench.report import Result
from bench.timing import Peers, best_run
from s3.daemons import isolate


def checksum(table: Table) -> Rows | None:
    return run_once(Query([replace(table, name="t")], CHECKSUM.format("t"))).rows


def measure(job: Job, peers: Peers, scratch: Path) -> Result:
    result, answers = Result(job.name), {}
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
        except (RuntimeError, OSError) as error:
            print(f"{job.name}: {engine} failed: {str(error):.300}", file=sys.stderr)
            result.problems += [f"{job.name}: combdb failed"] if engine == "combdb" else []
        if session:
            result.peak_megabytes = session.close()

    ours = answers.pop("combdb", None)
    for engine, rows in answers.items():
        if ours is not None and rows is not None and not agree(ours, rows):
            result.problems.append(f"{job.name}: combdb gives {ours!s:.200}, and {engine} {rows!s:.200}")
    return result


def show(lines: Iterator[str]) -> int:
    for line in lines:
        print(line, flush=True)
    return 0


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
    arguments = parser.parse_args()

    cache, peers = Path(os.environ["COMBDB_CACHE"]), Peers()
    with tempfile.TemporaryDirectory(prefix="run-", dir=cache) as scratch:
        data = Data(cache, arguments.scale, peers)
        if arguments.scaling:
            return show(scaling.lines(data, Path(scratch)))
        jobs = all_jobs(data, Path(scratch))
        jobs = [job for job in jobs if any(fnmatch(job.name, pattern) for pattern in arguments.patterns or ["*"])]
        if not jobs:
            parser.error("no such job; --list names them")
        if arguments.list:
            print("\n".join(job.name for job in jobs))
            return 0
        if arguments.s3 or arguments.cluster:
            isolate()
            print(f"{report.machine(arguments.scale)}\n")
            folder = Path(scratch)
            return show(remote.lines(jobs, folder) if arguments.s3 else distributed.lines(data, jobs, folder))
        if missing := [tool for tool in ["gzip", "java", "lbzip2", "zstd"] if not shutil.which(tool)]:
            print(f"The jobs that need {' or '.join(missing)} will fail, since that is not installed", file=sys.stderr)

        results = []
        for suite, members in groupby(jobs, lambda job: job.suite):
            measured = []
            for job in members:
                try:
                    measured.append(measure(job, peers, Path(scratch)))
                except (RuntimeError, OSError) as error:
                    measured.append(Result(job.name, problems=[f"{job.name}: no input: {error!s:.300}"]))
                print(report.row(measured[-1]), file=sys.stderr)
            results += [report.total(suite, measured)] if suite else measured
        peers.close()

    print(report.table(results, arguments.scale))
    if arguments.chart:
        arguments.chart.write_text(report.chart(results))
    problems = [problem for result in results for problem in result.problems]
    print(*problems, sep="\n", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
