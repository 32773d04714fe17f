"""combdb alone: what a scheduler and two executors on this machine cost against the local engine."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from bench.combdb import CHECKSUM, Combdb
from bench.data import Data
from bench.jobs import Job, matches, queries, querying
from bench.model import agree
from bench.report import heading, markdown
from bench.timing import better_of_two
from s3.cluster import cluster

PATTERNS = ["tpcds-parquet-*", "tpch-*", "*-report"]
TRIVIAL = "SELECT count(1) FROM nation WHERE n_regionkey = 1"
CTAS = f"""DROP TABLE IF EXISTS copy PURGE;
CREATE TABLE copy STORED AS ORC AS SELECT * FROM t;
{CHECKSUM.format("copy")}"""


def offered(data: Data, jobs: list[Job]) -> list[Job]:
    return [
        Job("trivial", querying(partial(data.tpch, "nation", "parquet"), TRIVIAL, [])),
        Job("ctas-orc", querying(data.lineitem, CTAS, [])),
        *(job for job in jobs if matches(job.name, PATTERNS)),
    ]


def row(name: str, local: float, distributed: float) -> str:
    return markdown([name, f"{local:.3f}", f"{distributed:.3f}", f"{distributed / local:.2f}x"])


def totals(name: str, times: list[tuple[float, float]]) -> Iterator[str]:
    yield row(f"**{name}**, sum of {len(times)}", *map(sum, zip(*times, strict=True)))
    mean = geometric_mean(distributed / local for local, distributed in times)
    yield markdown([f"**{name}**, geometric mean", "", "", f"{mean:.2f}x"])


def lines(jobs: list[Job], scratch: Path, problems: list[str]) -> Iterator[str]:
    """Adds errors and answers that differ to `problems`."""
    yield heading(["job", "local, seconds", "cluster, seconds", "cluster / local"])
    suites: dict[str, list[tuple[float, float]]] = {}
    with (
        cluster(scratch / "cluster", {}) as started,
        closing(Combdb(scratch / "local")) as local,
        closing(Combdb(scratch / "client", started.flags)) as client,
    ):
        for job, query, _ in queries(jobs):
            try:
                here, there = (better_of_two(partial(session.run, query)) for session in (local, client))
                if not agree(here.rows or [], there.rows or []):
                    raise RuntimeError(f"the cluster gives {there.rows!s:.200} in place of {here.rows!s:.200}")
            except RuntimeError as error:
                problems.append(f"{job.name}: {error!s:.500}")
                yield markdown([job.name, "", "", "failed"])
                continue
            if job.suite:
                suites.setdefault(job.suite, []).append((here.seconds, there.seconds))
            yield row(job.name, here.seconds, there.seconds)
    for name, times in suites.items():
        yield from totals(name, times)
