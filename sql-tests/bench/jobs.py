"""The list of jobs. A job makes its inputs only if it is run."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from bench import clickstream, combdb, tpcds, tpch
from bench.data import Data
from bench.model import Command, Copy, Query, Table, Work
from bench.peers import DuckDB, file_name

NEEDLE = "SELECT count(1) FROM t WHERE l_shipmode = 'RAIL'"
REPORT = """SELECT l_returnflag, l_linestatus, sum(l_quantity) AS quantity, sum(l_extendedprice) AS price,
  sum(l_extendedprice * (1 - l_discount)) AS net, sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS charge,
  avg(l_quantity) AS mean_quantity, avg(l_extendedprice) AS mean_price, avg(l_discount) AS mean_discount, count(1) AS n
FROM t WHERE l_shipdate <= DATE '1998-09-02' GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus"""
EVERY_PEER = ["Polars", "DuckDB", "ClickHouse", "DataFusion"]
THREE_PEERS = EVERY_PEER[:3]

Contenders = dict[str, Work]
"""What each engine does, combdb too."""


@dataclass(frozen=True)
class Job:
    name: str
    prepare: Callable[[], Contenders]
    suite: str | None = None
    """Jobs of one suite are reported together."""
    on_parquet: "Job | None" = None
    """The same query on a Parquet copy, where DuckDB, which reads no ORC, can check the answer."""


def querying(table: Callable[[], Table], sql: str, peers: list[str], **dialects: str) -> Callable[[], Contenders]:
    return lambda: dict.fromkeys(["combdb", *peers], Query([table()], sql, dialects))


def scans(data: Data) -> Iterator[Job]:
    inputs: list[tuple[str, Callable[[], Table], list[str]]] = [
        ("text", data.lineitem, EVERY_PEER),
        ("gzip", partial(data.lineitem, "text", "gzip"), EVERY_PEER),
        ("own-gzip", partial(data.lineitem_by_combdb, "gzip"), THREE_PEERS),
        ("zstd", partial(data.lineitem, "text", "zstd"), EVERY_PEER),
        ("own-zstd", partial(data.lineitem_by_combdb, "zstd"), THREE_PEERS),
        ("snappy", partial(data.lineitem, "text", "snappy"), ["ClickHouse"]),
        ("orc", partial(data.lineitem, "orc", "zlib"), ["ClickHouse"]),
        ("parquet", partial(data.lineitem, "parquet", "snappy"), EVERY_PEER),
    ]
    for name, table, peers in inputs:
        if not name.startswith("own"):
            yield Job(f"{name}-needle", querying(table, NEEDLE, peers))
        yield Job(f"{name}-report", querying(table, REPORT, peers))
    for form in ["sequencefile", "rcfile"]:
        yield Job(f"{form}-report", querying(partial(data.lineitem, form), REPORT, ["Spark"]))

    def bzip2() -> Contenders:
        table = data.lineitem("text", "bzip2")
        test = Command(["lbzip2", "-t", str(table.files()[0])], shows_answer=False)
        return {"combdb": Query([table], REPORT), "lbzip2 -t": test}

    yield Job("bzip2-report", bzip2)


def copies(data: Data, scratch: Path) -> Iterator[Job]:
    def prepare(form: str, codec: str, peers: list[str]) -> Contenders:
        source = data.lineitem()
        target = replace(source, name="copied", format=form, codec=codec)
        work: Contenders = {name: Copy(source, replace(target, folder=scratch / name)) for name in ["combdb", *peers]}
        if codec == "bzip2":
            work["lbzip2"] = Command(["lbzip2"], source.files()[0], scratch / file_name(target), shows_answer=False)
        return work

    outputs: list[tuple[str, str, str, list[str]]] = [
        ("gzip", "text", "gzip", ["ClickHouse", "Polars", "DuckDB"]),
        ("bzip2", "text", "bzip2", []),
        ("orc", "orc", "zlib", ["ClickHouse"]),
        ("parquet", "parquet", "snappy", EVERY_PEER),
        ("sequencefile", "sequencefile", "none", ["Spark"]),
        ("rcfile", "rcfile", "none", ["Spark"]),
    ]
    for name, form, codec, peers in outputs:
        yield Job(f"write-{name}", partial(prepare, form, codec, peers))


def undeclared(data: Data) -> Iterator[Job]:
    """Each engine infers the separator, the header and the types within the time."""

    def prepare(name: str, sql: str) -> Contenders:
        path = data.undeclared(name)
        polars = sql.replace("FROM t", f"FROM read_csv('{path}')")
        query = Query([], sql.replace("FROM t", f"FROM '{path}'"), {"Polars": polars})
        return dict.fromkeys(["combdb", "Polars", "DuckDB"], query)

    # Polars leaves dates as text.
    report = REPORT.replace("DATE '1998-09-02'", "'1998-09-02'")
    for job, name, sql in [
        ("needle", "lineitem", NEEDLE),
        ("report", "lineitem", report),
        ("events", "events", "SELECT kind, count(1) AS n, max(id) AS last FROM t GROUP BY kind"),
        ("narrow", "narrow", "SELECT name, sum(age) AS total FROM t GROUP BY name"),
    ]:
        yield Job(f"undeclared-{job}", partial(prepare, name, sql))


def shapes(data: Data) -> Iterator[Job]:
    wide = "SELECT c2, count(1) AS n FROM t WHERE c1 = 'value-3' GROUP BY c2"
    narrow = "SELECT name, avg(age) AS age FROM t GROUP BY name"
    money = (
        "SELECT shop, sum(amount) AS total FROM t WHERE paid >= CAST('2021-01-01 00:00:00' AS TIMESTAMP) GROUP BY shop"
    )
    events = "SELECT kind, count(1) AS n FROM t WHERE city <> 'City, no. 7' GROUP BY kind"
    queries: list[tuple[str, str, str, list[str]]] = [
        ("wide", "text", wide, THREE_PEERS),
        ("wide", "orc", wide, ["ClickHouse"]),
        ("wide", "parquet", wide, THREE_PEERS),
        ("narrow", "text", narrow, THREE_PEERS),
        ("money", "text", money, THREE_PEERS),
        ("money", "orc", money, ["ClickHouse"]),
        ("money", "parquet", money, THREE_PEERS),
        ("events", "csv", events, THREE_PEERS),
        ("events", "json", events, THREE_PEERS),
    ]
    for name, form, sql, peers in queries:
        yield Job(f"{name}-{form}", querying(partial(data.shape, name, form), sql, peers))

    nested = "SELECT point.label, sum(point.x), sum({}(tags)) FROM t GROUP BY point.label"
    dialects = dict.fromkeys(["DuckDB", "ClickHouse"], nested.format("length"))
    for form, peers in [("orc", ["ClickHouse"]), ("parquet", list(dialects))]:
        table = partial(data.shape, "nested", form)
        yield Job(f"nested-{form}", querying(table, nested.format("size"), peers, **dialects))

    yield Job("small-files", querying(partial(data.many_files, None), narrow, THREE_PEERS))
    one_partition = "SELECT sum(age) FROM t WHERE part = 7"
    yield Job("partitions", querying(partial(data.many_files, "part"), one_partition, ["DuckDB", "ClickHouse"]))


def processes(data: Data, scratch: Path) -> Iterator[Job]:
    def prepare(table: Callable[[], Table], statements: list[str]) -> Contenders:
        source, warehouse = table(), scratch / "shell"
        session = combdb.Combdb(warehouse)
        session.declare(source)
        session.close()
        script = "".join(f"{statement};\n" for statement in statements)
        (scratch / "combdb.sql").write_text(script)
        (scratch / "duckdb.sql").write_text(f"CREATE VIEW t AS FROM {DuckDB.source(source)};\n{script}")
        return {
            "combdb": Command([*combdb.command(warehouse), "-f", str(scratch / "combdb.sql")]),
            "DuckDB's shell": Command(
                [duckdb_shell(), "-list", "-noheader", "-separator", "\t"], scratch / "duckdb.sql"
            ),
        }

    nation = partial(data.tpch, "nation", "parquet")
    small = [f"SELECT count(1) FROM t WHERE n_nationkey < {number % 25}" for number in range(7, 1007)]
    yield Job("start-up", partial(prepare, lambda: replace(nation(), name="t"), small[:1]))
    yield Job("1000-statements", partial(prepare, lambda: replace(nation(), name="t"), small))
    yield Job("select-all", partial(prepare, data.lineitem, ["SELECT * FROM t"]))


def duckdb_shell() -> str:
    """The executable itself, without the Python script that the package puts before it."""
    import duckdb_cli

    return str(Path(duckdb_cli.__file__).with_name("duckdb"))


def tpch_suites(data: Data) -> Iterator[Job]:
    def prepare(sql: str, form: str, peers: list[str]) -> Contenders:
        tables = [data.tpch(name, form) for name in named_in(sql, tpch.TABLES)]
        return dict.fromkeys(["combdb", *peers], Query(tables, sql))

    for form, peers in [("parquet", ["DuckDB", "DataFusion"]), ("orc", ["ClickHouse"])]:
        for number, sql in enumerate(tpch.queries(), 1):
            yield Job(f"tpch-{form}-{number:02}", partial(prepare, sql, form, peers), f"tpch-{form}")


def tpcds_suites(data: Data) -> Iterator[Job]:
    def prepare(number: int, form: str, peers: list[str]) -> Contenders:
        folder = data.tpcds_folder()
        sql = tpcds.query(folder, number)
        tables = [data.tpcds(name, form) for name in named_in(sql, (entry.name for entry in folder.glob("*/")))]
        return dict.fromkeys(["combdb", *peers], Query(tables, sql, {"combdb": tpcds.in_hiveql(sql)}))

    def job(number: int, form: str, peer: str) -> Job:
        return Job(f"tpcds-{form}-{number:02}", partial(prepare, number, form, [peer]), f"tpcds-{form}")

    on_parquet = {number: job(number, "parquet", "DuckDB") for number in range(1, 100)}
    yield from on_parquet.values()
    yield from (replace(job(number, "orc", "ClickHouse"), on_parquet=twin) for number, twin in on_parquet.items())


def hive_jobs(data: Data, scratch: Path) -> Iterator[Job]:
    def prepare(job: clickstream.HiveJob) -> Contenders:
        tables = [data.clickstream(name) for name in named_in(job.sql, clickstream.TABLES)]
        if job.in_duckdb is None:
            return dict.fromkeys(["combdb", "DuckDB", "ClickHouse"], Query(tables, job.sql))
        in_duckdb = job.in_duckdb.replace("{out}", str(scratch / "written"))
        return dict.fromkeys(["combdb", "DuckDB"], Query(tables, job.sql, {"DuckDB": in_duckdb}))

    for job in clickstream.jobs():
        yield Job(f"{job.suite}-{job.name}", partial(prepare, job), "hive-jobs" if job.suite == "job" else None)


def named_in(sql: str, tables: Iterable[str]) -> list[str]:
    return sorted(name for name in tables if re.search(rf"\b{name}\b", sql))


def matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def queries(jobs: list[Job]) -> Iterator[tuple[Job, Query, list[str]]]:
    """The jobs that are queries, and the engines of each."""
    for job in jobs:
        contenders = job.prepare()
        if isinstance(query := contenders["combdb"], Query):
            yield job, query, list(contenders)


def all_jobs(data: Data, scratch: Path) -> list[Job]:
    workloads = [*hive_jobs(data, scratch), *tpcds_suites(data), *tpch_suites(data)]
    return [
        *workloads,
        *scans(data),
        *copies(data, scratch),
        *shapes(data),
        *undeclared(data),
        *processes(data, scratch),
    ]
