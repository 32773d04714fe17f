"""combdb alone: how time and memory grow with the input, and what deleted rows cost."""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench.combdb import Combdb
from bench.data import Data
from bench.jobs import REPORT
from bench.model import Rows, Table

LIMIT_MEGABYTES = 512
WITH_FILE = "(SELECT *, INPUT__FILE__NAME AS file FROM t)"
COUNT_COPY = "SELECT count(1) FROM copy"

# Each statement's result, or else the count that follows it, is the number of rows in t.
FLAT = {
    "scan": [f"SELECT sum(n) FROM ({REPORT.replace('1998-09-02', '9999-12-31')}) report"],
    "CTAS to ORC": ["CREATE TABLE copy STORED AS ORC AS SELECT * FROM t", COUNT_COPY],
}
SPILLING = {
    "sort": ["CREATE TABLE copy STORED AS PARQUET AS SELECT * FROM t ORDER BY l_comment", COUNT_COPY],
    "join": [
        f"SELECT count(concat(a.l_comment, b.l_comment)) FROM {WITH_FILE} a JOIN {WITH_FILE} b "
        "ON a.file = b.file AND a.l_orderkey = b.l_orderkey AND a.l_linenumber = b.l_linenumber"
    ],
    "GROUP BY": [
        f"SELECT sum(n) FROM (SELECT count(1) AS n FROM {WITH_FILE} a "
        "GROUP BY file, l_orderkey, l_linenumber, l_comment) grouped"
    ],
    "5,000 partitions": [
        "CREATE TABLE copy PARTITIONED BY (part) STORED AS ORC AS SELECT *, l_partkey % 5000 AS part FROM t",
        COUNT_COPY,
    ],
}


def repeated(table: Table, times: int, scratch: Path) -> Table:
    """Hard links make a large table that takes no room."""
    folder = scratch / f"times-{times}"
    folder.mkdir(exist_ok=True)
    for number in range(len(list(folder.iterdir())), times):
        os.link(table.files()[0], folder / f"{number:06}_0")
    return replace(table, folder=folder)


def timed(session: Combdb, statement: str) -> tuple[float, Rows]:
    start = time.perf_counter()
    rows = session.execute(statement)
    return time.perf_counter() - start, rows


def row(name: str, table: Table, statements: list[str], settings: list[str], scratch: Path) -> str:
    session = Combdb(scratch / "warehouse")
    session.declare(table)
    session.execute("DROP TABLE IF EXISTS copy PURGE", *settings)
    seconds, rows = timed(session, statements[0])
    if (session.execute(*statements[1:]) or rows) != session.execute("SELECT count(1) FROM t"):
        raise RuntimeError(f"{name} gave a wrong count")
    gigabytes = sum(file.stat().st_size for file in table.files()) / 1e9
    return f"| {name} | {gigabytes:.2f} | {seconds:.2f} | {session.close()} |"


def deleted_rows(table: Table, scratch: Path) -> str:
    session = Combdb(scratch / "warehouse")
    session.declare(table)
    session.execute(
        "CREATE TABLE plain STORED AS ORC AS SELECT * FROM t",
        "CREATE TABLE versioned STORED AS ORC TBLPROPERTIES ('transactional'='true') AS SELECT * FROM t",
        "DELETE FROM versioned WHERE l_partkey % 100 = 0",
    )
    plain, versioned = (
        min(timed(session, REPORT.replace("FROM t ", f"FROM {name} "))[0] for _ in range(7))
        for name in ["plain", "versioned"]
    )
    session.close()
    return (
        f"With 1% of its rows deleted, a transactional table's report takes {versioned:.3f} s, "
        f"{versioned / plain:.2f} times the {plain:.3f} s of a plain ORC table."
    )


def lines(data: Data, scratch: Path) -> Iterator[str]:
    lineitem = data.lineitem()
    yield "| job | text, GB | seconds | peak MB |"
    yield "|---|--:|--:|--:|"
    for name, statements in FLAT.items():
        for times in [1, 10]:
            yield row(name, repeated(lineitem, times, scratch), statements, [], scratch)
    ten_limits = -(-10 * LIMIT_MEGABYTES * 2**20 // lineitem.files()[0].stat().st_size)
    settings = [f"SET combdb.memory.limit={LIMIT_MEGABYTES}MB", "SET hive.exec.compress.intermediate=true"]
    for name, statements in SPILLING.items():
        table = repeated(lineitem, ten_limits, scratch)
        yield row(f"{name}, limit {LIMIT_MEGABYTES} MB", table, statements, settings, scratch)
    yield ""
    yield deleted_rows(lineitem, scratch)
