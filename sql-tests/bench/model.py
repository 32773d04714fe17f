"""What a job is made of."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

Rows = list[list[str]]

TOLERANCE = 0.010001
"""Lets the second decimal differ by one. As doubles, 0.58 - 0.57 is a little over 0.01."""


@dataclass(frozen=True)
class Table:
    """A folder of files. Every engine knows it by the same name."""

    name: str
    folder: Path
    columns: dict[str, str]
    """With their Hive types."""
    format: str
    """text (separated by |), csv (quoted), json, orc, parquet, sequencefile or rcfile."""
    codec: str = "none"
    partition: str | None = None
    """An INT column that the subfolders' names hold."""
    url: str | None = None
    """Of a copy of the folder on S3, which is then what engines read."""
    has_nulls: bool = False

    def files(self) -> list[Path]:
        return sorted(file for file in self.folder.rglob("[!._]*") if file.is_file())

    @property
    def location(self) -> str:
        return self.url or str(self.folder)

    @property
    def pattern(self) -> str:
        return self.location + ("/*/*" if self.partition else "/*")


@dataclass(frozen=True)
class Query:
    tables: list[Table]
    sql: str
    dialects: dict[str, str] = field(default_factory=dict)
    """The query for each engine that cannot take `sql`."""

    def statements(self, engine: str) -> list[str]:
        return self.dialects.get(engine, self.sql).split(";\n")

    def run(self, engine: str, execute: Callable[[str], Iterable[Iterable[object]]]) -> "Run":
        """Of several statements, the last but one is timed, and the last gives the answer."""
        statements = self.statements(engine)
        check = statements.pop() if len(statements) > 1 else None
        for statement in statements[:-1]:
            execute(statement)
        start = time.perf_counter()
        rows = execute(statements[-1])
        seconds = time.perf_counter() - start
        rows = execute(check) if check else rows
        return Run(seconds, as_text(rows))


@dataclass(frozen=True)
class Copy:
    """Writes all of one table's rows into an empty folder."""

    source: Table
    target: Table


@dataclass(frozen=True)
class Command:
    """A whole process, timed from its start to its exit."""

    arguments: list[str]
    stdin: Path | None = None
    stdout: Path | None = None
    """A file, if its output is not to go to a pipe."""
    shows_answer: bool = True


Work = Query | Copy | Command


@dataclass
class Run:
    seconds: float
    rows: Rows | None = None


def as_text(rows: Iterable[Iterable[object]]) -> Rows:
    return [["NULL" if cell is None else str(cell) for cell in row] for row in rows]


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
        close = partial(math.isclose, rel_tol=1e-9, abs_tol=TOLERANCE)
        return one[0] == other[0] and len(one[1]) == len(other[1]) and all(map(close, one[1], other[1]))

    return len(left) == len(right) and all(map(same, sorted(map(order, left)), sorted(map(order, right))))


def hive_storage(table: Table) -> str:
    return {
        "text": "ROW FORMAT DELIMITED FIELDS TERMINATED BY '|'",
        "csv": "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'",
        "json": "STORED AS JSONFILE",
    }.get(table.format, f"STORED AS {table.format}")


def hive_declaration(table: Table) -> list[str]:
    columns = ", ".join(f"{name} {kind}" for name, kind in table.columns.items())
    partition = f"PARTITIONED BY ({table.partition} INT)" if table.partition else ""
    storage = f"{partition} {hive_storage(table)} LOCATION '{table.location}'"
    return [
        f"DROP TABLE IF EXISTS {table.name}",
        f"CREATE EXTERNAL TABLE {table.name} ({columns}) {storage}",
        *([f"MSCK REPAIR TABLE {table.name}"] if table.partition else []),
    ]
