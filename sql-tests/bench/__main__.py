"""Times combdb against other engines on the same files, checks that the answers agree, and prints a Markdown table.

Every engine is already running, has its table declared, and uses all cores. A time runs from handing over the statement
to holding its last row; for combdb that includes a pipe each way and, in a write, syncing the files, which the peers
skip. The start-up, 1000-statements and select-all jobs, and lbzip2, are timed as whole processes. Files are in the
operating system's cache, and the engines' own caches are off. Each time is the best of 2 to 7 runs, except that a run
of over 3 seconds is repeated only for Spark. Only the own-* jobs read files that combdb wrote.
"""

import argparse
import math
import os
import shutil
import sys
import tempfile
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial
from itertools import groupby
from pathlib import Path

from bench import report, scaling
from bench.combdb import Combdb, run_once
from bench.data import Data
from bench.jobs import Job, all_jobs
from bench.model import Command, Copy, Query, Rows, Table
from bench.report import Result
from bench.timing import Peers, best_run

CHECKSUM = "SELECT count(1), sum(l_orderkey), sum(l_extendedprice), max(l_shipdate), sum(length(l_comment)) FROM t"


def number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return None


def agree(left: Rows, right: Rows) -> bool:
    """In any order. Engines round a quotient of decimals to different scales, and add doubles in different orders."""

    def order(row: list[str]) -> tuple[list[str], list[float]]:
        numbers = [number(cell) for cell in row]
        texts = [cell.strip() for cell, value in zip(row, numbers, strict=True) if value is None]
        return texts, [value for value in numbers if value is not None]

    def same(one: tuple[list[str], list[float]], other: tuple[list[str], list[float]]) -> bool:
        close = partial(math.isclose, rel_tol=1e-9, abs_tol=0.01)
        return one[0] == other[0] and len(one[1]) == len(other[1]) and all(map(close, one[1], other[1]))

    return len(left) == len(right) and all(map(same, sorted(map(order, left)), sorted(map(order, right))))


def checksum(table: Table) -> Rows | None:
    return run_once(Query([replace(table, name="t")], CHECKSUM)).rows


def measure(job: Job, peers: Peers, scratch: Path) -> Result:
    result, answers = Result(job.name, job.target), {}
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


def main() -> int:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(prog="sql-tests/bench/run", description=__doc__, formatter_class=formatter)
    parser.add_argument("patterns", nargs="*", metavar="JOB", help="such as text-needle or 'tpch-*' (default: all)")
    parser.add_argument("--scale", type=float, default=0.5, help="of lineitem; TPC-H has twice it (default: 0.5)")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the speed-ups, as SVG")
    parser.add_argument("--list", action="store_true", help="print the jobs' names, and run nothing")
    parser.add_argument("--scaling", action="store_true", help="measure growth, spilling and deleted rows instead")
    arguments = parser.parse_args()

    cache, peers = Path(os.environ["COMBDB_CACHE"]), Peers()
    with tempfile.TemporaryDirectory(prefix="run-", dir=cache) as scratch:
        data = Data(cache, arguments.scale, peers)
        if arguments.scaling:
            for line in scaling.lines(data, Path(scratch)):
                print(line, flush=True)
            return 0
        jobs = all_jobs(data, Path(scratch))
        jobs = [job for job in jobs if any(fnmatch(job.name, pattern) for pattern in arguments.patterns or ["*"])]
        if not jobs:
            parser.error("no such job; --list names them")
        if arguments.list:
            print("\n".join(job.name for job in jobs))
            return 0
        if missing := [tool for tool in ["gzip", "java", "lbzip2", "zstd"] if not shutil.which(tool)]:
            print(f"The jobs that need {' or '.join(missing)} will fail, since that is not installed", file=sys.stderr)

        results = []
        for suite, members in groupby(jobs, lambda job: job.suite):
            measured = []
            for job in members:
                try:
                    measured.append(measure(job, peers, Path(scratch)))
                except (RuntimeError, OSError) as error:
                    measured.append(Result(job.name, job.target, problems=[f"{job.name}: no input: {error!s:.300}"]))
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
