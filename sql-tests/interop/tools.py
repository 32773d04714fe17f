"""Opens combdb's files with tools that know nothing of Hive."""

import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import fastavro
import pyarrow.orc
import pyarrow.parquet

from interop.cases import Case

DECOMPRESSORS = {"gzip": "gunzip", "bzip2": "bunzip2", "zstd": "zstd", "lzop": "lzop"}
# Python has no date for 0001-01-01 in the old calendar, and its floats do not equal NaN.
COMPARED = ["id", "b", "ti", "si", "bi", "small", "large", "s", "vc", "bin", "a", "m", "st"]


def only_file(folder: Path) -> Path:
    [file] = [file for file in folder.iterdir() if not file.name.startswith((".", "_"))]
    return file


def decompress(tool: str, folder: Path) -> list[bytes]:
    command = [tool, "-dc", str(only_file(folder))]
    return subprocess.run(command, capture_output=True, check=True).stdout.split(b"\n")


def arrow_rows(module: Any, folder: Path) -> list[Any]:
    table = module.read_table(only_file(folder), columns=COMPARED)
    return list(table.to_pylist())


def avro_rows(folder: Path) -> list[Any]:
    fastavro.read.LOGICAL_READERS.pop("int-date", None)
    fastavro.read.LOGICAL_READERS.pop("long-timestamp-millis", None)
    with only_file(folder).open("rb") as file:
        return [
            {name: row[name] for name in [*COMPARED, "day", "ms", "old_day", "old_ms", "u"]}
            for row in fastavro.reader(file)
        ]


def readers(case: Case) -> Iterator[tuple[str, Callable[[Path], list[Any]]]]:
    """Each tool that opens the case's files, and how it reads a table's folder."""
    if case.format == "text" and case.codec in DECOMPRESSORS:
        yield DECOMPRESSORS[case.codec], partial(decompress, DECOMPRESSORS[case.codec])
    if case.format in ("orc", "parquet") and case.codec != "lzo":
        yield "pyarrow", partial(arrow_rows, getattr(pyarrow, case.format))
    if case.format == "avro" and case.codec in ("null", "deflate", "bzip2", "xz"):
        yield "fastavro", avro_rows
