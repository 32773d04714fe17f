"""Makes the input files, with tools other than combdb. They are kept, by scale, for the next run."""

import shutil
import struct
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import pyarrow
import pyarrow.orc
import pyarrow.parquet

from bench import clickstream, combdb, tpcds
from bench.model import Copy, Table
from bench.peers import DuckDB, file_name
from bench.timing import Peers


def columns(text: str) -> dict[str, str]:
    return dict(column.split() for column in text.split(", "))


LINEITEM = columns(
    "l_orderkey BIGINT, l_partkey BIGINT, l_suppkey BIGINT, l_linenumber INT, l_quantity DOUBLE, "
    "l_extendedprice DOUBLE, l_discount DOUBLE, l_tax DOUBLE, l_returnflag STRING, l_linestatus STRING, "
    "l_shipdate DATE, l_commitdate DATE, l_receiptdate DATE, l_shipinstruct STRING, l_shipmode STRING, l_comment STRING"
)


@dataclass(frozen=True)
class Shape:
    columns: dict[str, str]
    select: str
    """DuckDB's expressions for row i."""
    rows: int
    """At scale 1."""


SHAPES = {
    "wide": Shape(
        {f"c{n}": "STRING" for n in range(1, 34)},
        ", ".join(f"'value-' || hash(i, {n}) % {10 * n}" for n in range(1, 34)),
        2_000_000,
    ),
    "narrow": Shape(columns("name STRING, age INT"), "'name' || hash(i) % 1000, hash(i, 1) % 100", 40_000_000),
    "nested": Shape(
        columns("id BIGINT, tags ARRAY<STRING>, point STRUCT<x:INT,label:STRING>"),
        "i, ['a' || i % 50, 'b' || i % 7, 'c'][1:1 + i % 3], {x: (hash(i) % 1000)::INT, label: 'p' || i % 20}",
        6_000_000,
    ),
    "money": Shape(
        columns("shop INT, amount DECIMAL(15,2), paid TIMESTAMP"),
        "i % 100, (hash(i) % 10000000) / 100, TIMESTAMP '2020-01-01' + to_milliseconds((hash(i, 1) % 1e11)::BIGINT)",
        10_000_000,
    ),
    "events": Shape(
        columns("id STRING, kind STRING, city STRING, note STRING"),
        "i, 'kind' || hash(i) % 20, 'City, no. ' || hash(i, 1) % 500, md5(i::STRING)",
        4_000_000,
    ),
}


class Data:
    def __init__(self, folder: Path, scale: float, peers: Peers) -> None:
        self.folder, self.scale, self.peers = folder / f"scale-{scale:g}", scale, peers

    def made(self, table: Table, make: Callable[[Table], object]) -> Table:
        """`make` fills an empty folder, which takes its name only once it is whole."""
        if not table.folder.exists():
            print(f"Making {table.folder}", file=sys.stderr)
            draft = replace(table, name="draft", folder=table.folder.with_name("draft-" + table.folder.name))
            shutil.rmtree(draft.folder, ignore_errors=True)
            draft.folder.mkdir(parents=True)
            make(draft)
            draft.folder.rename(table.folder)
        return table

    def lineitem(self, form: str = "text", codec: str = "none") -> Table:
        table = Table("t", self.folder / f"lineitem-{form}-{codec}", LINEITEM, form, codec)
        if (form, codec) == ("text", "none"):
            return self.made(table, self.generate_lineitem)
        return self.made(table, lambda draft: self.convert(self.lineitem(), draft))

    def lineitem_by_combdb(self, codec: str) -> Table:
        table = Table("t", self.folder / f"lineitem-combdb-{codec}", LINEITEM, "text", codec)
        shutil.rmtree(table.folder, ignore_errors=True)
        return self.made(table, lambda draft: combdb.run_once(Copy(self.lineitem(), draft)))

    def generate_lineitem(self, table: Table) -> None:
        command = ["tpchgen-cli", "tbl", "-q", "-s", str(self.scale), "--tables", "lineitem", "--stdout"]
        text = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        (table.folder / file_name(table)).write_bytes(text.replace(b"|\n", b"\n"))

    def convert(self, source: Table, target: Table) -> None:
        [source_file], path = source.files(), target.folder / file_name(target)
        if target.format in ("sequencefile", "rcfile"):
            self.peers.run("Spark", Copy(source, target))
        elif target.format != "text":
            write_columnar(duckdb.sql(f"FROM {DuckDB.source(source)}").to_arrow_table(), target)
        elif target.codec == "snappy":
            write_hadoop_snappy(source_file, path)
        else:
            with path.open("wb") as out:
                tool = "lbzip2" if target.codec == "bzip2" else target.codec
                subprocess.run([tool, "-c", str(source_file)], stdout=out, check=True)

    def rows(self, name: str) -> str:
        shape = SHAPES[name]
        names = ", ".join(shape.columns)
        casts = ", ".join(name if "<" in kind else f"{name}::{kind} AS {name}" for name, kind in shape.columns.items())
        return f"SELECT {casts} FROM (SELECT {shape.select} FROM range({int(shape.rows * self.scale)}) r(i)) s({names})"

    def shape(self, name: str, form: str) -> Table:
        def make(table: Table) -> None:
            options = {
                "text": "DELIMITER '|', HEADER false",
                "csv": "HEADER false, FORCE_QUOTE *",
                "json": "FORMAT json",
            }
            if form in options:
                duckdb.sql(f"COPY ({self.rows(name)}) TO '{table.folder / file_name(table)}' ({options[form]})")
            else:
                write_columnar(duckdb.sql(self.rows(name)).to_arrow_table(), table)

        codec = {"orc": "zlib", "parquet": "snappy"}.get(form, "none")
        return self.made(Table("t", self.folder / f"{name}-{form}", SHAPES[name].columns, form, codec), make)

    def undeclared(self, name: str) -> Path:
        """A CSV file with a header, quoted where it needs to be."""
        rows = f"FROM {DuckDB.source(self.lineitem())}" if name == "lineitem" else self.rows(name)
        table = Table("t", self.folder / f"{name}-undeclared", {}, "csv")
        made = self.made(table, lambda draft: duckdb.sql(f"COPY ({rows}) TO '{draft.folder / file_name(draft)}'"))
        return made.files()[0]

    def many_files(self, partition: str | None) -> Table:
        """10,000 files at the default scale, each in a partition of its own if there is a partition column."""

        def make(table: Table) -> None:
            for number in range(max(int(20_000 * self.scale), 10)):
                folder = table.folder / f"{partition}={number}" if partition else table.folder
                folder.mkdir(exist_ok=True)
                text = "".join(f"name{(number + row) % 1000}|{row}\n" for row in range(100))
                (folder / f"{number:06}.csv").write_text(text)

        folder = self.folder / ("partitions" if partition else "small-files")
        return self.made(Table("t", folder, SHAPES["narrow"].columns, "text", partition=partition), make)

    def tpch(self, name: str, form: str) -> Table:
        """At twice lineitem's scale."""

        def generate(table: Table) -> None:
            command = ["tpchgen-cli", "parquet", "-q", "-s", str(2 * self.scale), "--tables", name]
            subprocess.run([*command, "--output-dir", str(table.folder)], check=True)

        table = self.made(Table(name, self.folder / "tpch-parquet" / name, {}, "parquet", "snappy"), generate)
        return self.in_format(table, form)

    def tpcds_folder(self) -> Path:
        """At twice lineitem's scale."""
        whole = Table("all", self.folder / "tpcds-parquet", {}, "parquet")
        return self.made(whole, lambda draft: tpcds.generate(self.folder.parent, 2 * self.scale, draft.folder)).folder

    def tpcds(self, name: str, form: str) -> Table:
        return self.in_format(Table(name, self.tpcds_folder() / name, {}, "parquet", "snappy", has_nulls=True), form)

    def clickstream(self, name: str) -> Table:
        def make(table: Table) -> None:
            duckdb.sql(";".join(clickstream.MACROS))
            duckdb.sql(clickstream.rows(name, self.scale)).write_parquet(str(table.folder / file_name(table)))

        table = Table(name, self.folder / "clickstream-parquet" / name, {}, "parquet", "snappy", has_nulls=True)
        return self.in_format(self.made(table, make), "parquet")

    def in_format(self, table: Table, form: str) -> Table:
        """A table of one Parquet file with the columns that the file has, or a copy of it as ORC."""
        [file] = table.files()
        names = {"INTEGER": "INT", "VARCHAR": "STRING"}
        described = duckdb.sql(f"DESCRIBE FROM '{file}'").fetchall()
        table = replace(table, columns={row[0]: names.get(row[1], row[1]) for row in described})
        if form == "parquet":
            return table
        suite = table.folder.parent.name.replace("parquet", "orc")
        table = replace(table, folder=self.folder / suite / table.name, format="orc", codec="zlib")
        return self.made(table, lambda draft: write_columnar(duckdb.sql(f"FROM '{file}'").to_arrow_table(), draft))


def write_columnar(rows: pyarrow.Table, table: Table) -> None:
    path = table.folder / file_name(table)
    if table.format == "parquet":
        pyarrow.parquet.write_table(rows, path, compression=table.codec)
    else:
        hive_defaults = {"dictionary_key_size_threshold": 0.8, "compression_block_size": 256 << 10}
        pyarrow.orc.write_table(rows, path, compression=table.codec, **hive_defaults)


def write_hadoop_snappy(source: Path, target: Path) -> None:
    """In blocks of the size that Hadoop's default buffer gives."""
    with source.open("rb") as text, target.open("wb") as out:
        while block := text.read(218_422):
            packed = pyarrow.compress(block, "snappy", asbytes=True)
            out.write(struct.pack(">II", len(block), len(packed)) + packed)
