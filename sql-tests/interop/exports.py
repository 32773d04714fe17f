"""Each engine imports what the other has exported."""

from collections.abc import Iterator
from pathlib import Path

from interop.engines import Output, Steps

TABLES = {
    "plain": (
        "(id INT COMMENT 'a key', pair ARRAY<INT>) ROW FORMAT DELIMITED FIELDS TERMINATED BY ';'"
        " COLLECTION ITEMS TERMINATED BY '/'",
        ["SELECT id, array(id, 1) FROM source WHERE id < 50"],
    ),
    "parted": (
        "(id INT) PARTITIONED BY (d STRING, h INT) CLUSTERED BY (id) SORTED BY (id DESC) INTO 2 BUCKETS STORED AS ORC",
        [
            f"PARTITION (d='{day}', h={hour}) SELECT id FROM source WHERE id < 20"
            for day, hour in [("a/b", 1), ("c", 2)]
        ],
    ),
}


def export_all(writer: str, folder: Path) -> Steps:
    steps = {}
    for name, (definition, inserts) in TABLES.items():
        table = f"{writer}_exported_{name}"
        steps[f"export {name}"] = [
            f"CREATE TABLE {table} {definition}",
            *(f"INSERT INTO {table} {insert}" for insert in inserts),
            f"EXPORT TABLE {table} TO '{folder / table}'",
            f"SELECT * FROM {table}",
        ]
    return steps


def import_all(writer: str, folder: Path) -> Steps:
    tables = {name: f"{writer}_exported_{name}" for name in TABLES}
    return {
        f"import {name}": [f"IMPORT FROM '{folder / table}'", f"SELECT * FROM {table}"]
        for name, table in tables.items()
    }


def problems(exporter: dict[str, Output], importer: dict[str, Output]) -> Iterator[tuple[str, str | None]]:
    for name in TABLES:
        written, read = exporter[f"export {name}"], importer[f"import {name}"]
        is_same = len(written.rows) > 10 and sorted(read.rows) == sorted(written.rows)
        yield name, written.error or read.error or (None if is_same else f"the rows are {read.rows!r:.300}")
