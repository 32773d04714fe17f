"""The tables that cases read: their types, values, formats and sizes."""

from __future__ import annotations

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from differ.nested import ARRAY, MAP, NESTED_VALUES, PAIRS, STRUCT, spell

# Arithmetic keeps to INT, DECIMAL and DOUBLE, whose values are small and exact. BIGINT and FLOAT hold the edge values.
VALUES = {
    "INT": ["0", "1", "1", "2", "2", "3", "4", "5", "-1", "-2", "7", "100"],
    "DECIMAL(12,2)": ["0.00", "1.00", "1.50", "2.00", "-1.50", "0.01", "2.25", "99.99"],
    "DOUBLE": ["0.0", "-0.0", "1.0", "0.5", "2.0", "-1.25", "3.0", "1024.75"],
    "STRING": [
        "",
        " ",
        "a",
        "a ",
        "A",
        "ab",
        "abc",
        "b",
        "a%",
        "é",
        "1",
        "a string of over 12 bytes",
        "a string of 14",
    ],
    "BOOLEAN": ["true", "false"],
    "DATE": ["1969-12-31", "1970-01-01", "2020-02-29", "2020-03-01", "2021-01-01", "1900-01-01"],
    "TIMESTAMP": ["1970-01-01 00:00:00", "1969-12-31 23:59:58.5", "2020-02-29 12:00:00.000001", "2020-02-29 12:00:00"],
    "BIGINT": [str(n) for n in (0, 1, -1, 2**31, -(2**31), 2**53, 2**53 + 1, 2**63 - 1, -(2**63))],
    "FLOAT": ["0.0", "-0.0", "1.0", "-1.5", "0.25", "NaN", "Infinity", "-Infinity"],
}
HIVE_VALUES = {
    **VALUES,
    "TINYINT": ["0", "1", "-1", "2", "127", "-128"],
    "SMALLINT": ["0", "1", "128", "300", "32767", "-32768"],
    "DOUBLE": ["0.0", "-0.0", "1.0", "0.1", "1.5", "9007199254740992", "1e300", "NaN", "Infinity"],
    "FLOAT": [*VALUES["FLOAT"], "0.1", "16777216"],
    "DECIMAL(38,18)": ["0", "1", "0.1", "1.5", "-0.000000000000000001", "9" * 20],
    "DECIMAL(38,0)": ["0", "1", "-1", str(2**63), "9" * 38],
    "STRING": ["", "a", "a ", "1", "01", "1.0", "1.5", " 1", "true", "2020-02-29", "2020-02-29 12:00:00"],
    "CHAR(3)": ["", "a", "a ", "ab", "abc", "1", "é", "a!"],
    "VARCHAR(4)": ["", "a", "a ", "abcd", "1", "1.5"],
    "TIMESTAMP": [*VALUES["TIMESTAMP"], "2020-02-29 00:00:00", "2020-02-29 12:00:00.000000001", "1500-01-01 00:00:00"],
    "DATE": [*VALUES["DATE"], "1500-01-01", "9999-12-31"],
}
NUMBERS = ("INT", "DECIMAL(12,2)", "DOUBLE")
ALL_VALUES = VALUES | NESTED_VALUES
USUAL_TYPES = [*["INT"] * 12, *["STRING"] * 3, *NUMBERS, *VALUES, "FLOAT", *[ARRAY, STRUCT] * 3]
COLUMNS = {"id": "INT", "a": "INT", "b": "INT", **dict(zip("dfsptwlx", list(VALUES)[1:], strict=True)), "k": "INT"}
NESTED_COLUMNS = {"e": ARRAY, "u": STRUCT, "g": MAP, "z": PAIRS}
ALL_COLUMNS = NESTED_COLUMNS | COLUMNS
HIVE_COLUMNS = {"id": "INT", **{f"h{at}": kind for at, kind in enumerate(HIVE_VALUES)}}

ORC = (
    "STORED AS ORC TBLPROPERTIES ('orc.row.index.stride'='1000', 'orc.bloom.filter.columns'='*', "
    "'orc.compress'='NONE', 'orc.column.encoding.direct'='pad')"
)
PARQUET = (
    "STORED AS PARQUET TBLPROPERTIES ('parquet.page.row.count.limit'='500', 'parquet.block.size'='200000', "
    "'parquet.bloom.filter.enabled'='true', 'parquet.dictionary.page.size'='1000')"
)
ACID = "STORED AS ORC TBLPROPERTIES ('transactional'='true')"
ICEBERG = "STORED BY ICEBERG STORED AS "
ICEBERG_SPECS = [
    "",
    "bucket(3, a), year(t)",
    "k, truncate(1, s)",
    "day(w), truncate(50, d)",
    "f, p",
    "d, l",
    "hour(w), truncate(2, b)",
]
ROW_FORMATS = ["STORED AS SEQUENCEFILE", "STORED AS RCFILE", "STORED AS AVRO"]
BUCKETS = "CLUSTERED BY (a) INTO 3 BUCKETS "


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    columns: dict[str, str]
    rows: Sequence[dict[str, str | None]]
    storage: str = ""
    is_partitioned: bool = False  # By the last column.
    is_padded: bool = False  # To over 1 MiB, from which combdb uses all cores.
    copies: int = 1  # Of each row, with ids of their own.

    def select(self, rows: Sequence[dict[str, str | None]], is_hive: bool) -> str:
        def cell(kind: str, text: str | None) -> str:
            return spell(kind, text, is_hive) if kind in NESTED_VALUES else "NULL" if text is None else f"'{text}'"

        cells = (", ".join(cell(kind, row[name]) for name, kind in self.columns.items()) for row in rows)
        source = f"(VALUES {', '.join(f'({line})' for line in cells)}) v ({', '.join(self.columns)})"
        items = {name: f"CAST({name} AS {kind})" for name, kind in self.columns.items()}
        if self.copies > 1:
            items["id"] += f" * {self.copies} + n"
            spaces = f"LATERAL VIEW posexplode(split(space({self.copies - 1}), ' ')) copies AS n, blank"
            source += f" {spaces}" if is_hive else f", range({self.copies}) copies (n)"
        padding = [f"repeat(md5(id), {1 + 36_000 // len(self.rows) // self.copies})"] * (self.is_padded and is_hive)
        return f"SELECT {', '.join([*padding, *items.values()])} FROM {source}"

    def script(self, is_hive: bool) -> list[str]:
        columns = ["pad STRING"] * (self.is_padded and is_hive) + [f"{n} {kind}" for n, kind in self.columns.items()]
        partition = f"PARTITIONED BY ({columns.pop()}) " if self.is_partitioned and is_hive else ""
        create = f"CREATE TABLE {self.name} ({', '.join(columns)}) {partition}{self.storage * is_hive}".strip()
        middle = len(self.rows) // 2 if self.storage or self.is_padded else 0
        files = [rows for rows in (self.rows[:middle], self.rows[middle:]) if rows]
        inserts = [f"INSERT INTO {self.name} {self.select(rows, is_hive)}" for rows in files]
        can_delete = ACID in self.storage or ICEBERG in self.storage
        deletes = [f"DELETE FROM {self.name} WHERE id % 5 = 3"] * (can_delete and "id" in self.columns)
        return [f"DROP TABLE IF EXISTS {self.name}{' PURGE' * is_hive}", create, *inserts, *deletes]

    def partitioned_by(self, name: str) -> Table:
        columns = {other: kind for other, kind in self.columns.items() if other != name} | {name: self.columns[name]}
        # An empty string goes to the partition of NULL.
        rows = [row | {name: row[name] or None} for row in self.rows]
        return replace(self, columns=columns, rows=rows, is_partitioned=True)

    def simpler(self, sql: str) -> Iterator[Table]:
        """Variants that may still show a fault in `sql`."""
        if self.storage or self.is_partitioned:
            yield replace(self, storage="", is_partitioned=False)
        if self.is_padded:
            yield replace(self, is_padded=False)
        if self.copies > 1:
            yield replace(self, copies=1)
        text = f"{sql} {self.storage} id {list(self.columns)[-1] * self.is_partitioned}"
        used = {name: kind for name, kind in self.columns.items() if re.search(rf"\b{name}\b", text)}
        if len(used) < len(self.columns):
            yield replace(self, columns=used)
        size = len(self.rows)
        while size:
            for at in range(0, len(self.rows), size):
                yield replace(self, rows=[*self.rows[:at], *self.rows[at + size :]])
            size //= 2


def random_rows(
    rng: random.Random, count: int, columns: dict[str, str], values: dict[str, list[str]]
) -> list[dict[str, str | None]]:
    nulls = {name: rng.choice([0, 0.15, 0.15, 0.4]) for name in columns}
    return [
        {name: None if rng.random() < nulls[name] else rng.choice(values[kind]) for name, kind in columns.items()}
        | {"id": str(number)}
        for number in range(count)
    ]


def iceberg(rng: random.Random, specs: Sequence[str] = ICEBERG_SPECS) -> str:
    spec, version = rng.choice(specs), rng.choice([1, 2, 2, 2])
    storage = (
        f"{ICEBERG}{rng.choice(['PARQUET', 'PARQUET', 'ORC', 'AVRO'])} TBLPROPERTIES ('format-version'='{version}')"
    )
    return f"PARTITIONED BY SPEC ({spec}) " * bool(spec) + storage


def shared_tables(rng: random.Random) -> list[Table]:
    def table(name: str, count: int, storage: str = "") -> Table:
        rows = random_rows(rng, count, ALL_COLUMNS, ALL_VALUES)
        if "AVRO" in storage and ICEBERG not in storage:
            # Avro keeps only milliseconds.
            rows = [row | {"w": row["w"] and row["w"].removesuffix(".000001")} for row in rows]
        return Table(name, ALL_COLUMNS, rows, storage)

    def any_format() -> str:
        return rng.choice(["", ORC, PARQUET])

    return [
        table("t_text", 9),
        table("t_orc", 12, ORC),
        table("t_parquet", 10, PARQUET),
        table("t_buckets", 14, BUCKETS + ORC),
        table("t_acid", 13, ACID),
        table("t_iceberg", 15, iceberg(rng)),
        table("t_iceberg_parts", 12, iceberg(rng, ICEBERG_SPECS[1:])),
        table("t_one", 1, ORC),
        table("t_empty", 0, any_format()),
        table("t_rows", 10, rng.choice(ROW_FORMATS)),
        table("t_parts", 11, any_format()).partitioned_by("k"),
        table("t_named_parts", 9, any_format()).partitioned_by(rng.choice("ssst")),
        replace(table("t_padded", 8), is_padded=True),
        replace(table("t_padded_orc", 10, ORC), is_padded=True),
        replace(table("big_orc", 24, ORC), is_padded=True, copies=700),
        replace(table("big_parquet", 24, PARQUET), is_padded=True, copies=700),
        replace(table("big_acid", 12, ACID), copies=900),
        replace(table("big_iceberg", 20, iceberg(rng)), is_padded=True, copies=700),
    ]


def hive_tables(rng: random.Random) -> list[Table]:
    """The same rows in each format: first a few, and then many copies of them."""
    rows = random_rows(rng, 16, HIVE_COLUMNS, HIVE_VALUES)
    formats = {"text": "", "orc": ORC, "parquet": PARQUET}
    return [
        Table(f"{prefix}_{name}", HIVE_COLUMNS, rows, storage, copies=copies)
        for prefix, copies in (("few", 1), ("many", 600))
        for name, storage in formats.items()
    ]
