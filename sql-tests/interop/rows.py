"""The rows that every format carries: each of Hive's types, with NULLs and extreme values."""

import base64
import datetime
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

NULL = "\\N"
WORDS = ["", "a", " padded ", "é", "日本語", 'say "hi"', "x,y", "longer than twelve bytes"]


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    value: Callable[[Random], str]
    """A value in Hive's default text format."""


def integer(bits: int) -> Callable[[Random], str]:
    least, greatest = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    return lambda rng: str(rng.choice([least, greatest, 7, rng.randint(least, greatest) >> rng.randrange(bits)]))


def floating(rng: Random) -> str:
    return rng.choice(["NaN", "-Infinity", "0.0", "1.0E10", *[str(rng.randint(-9999, 9999) / 8)] * 8])


def decimal(precision: int, scale: int) -> Callable[[Random], str]:
    def value(rng: Random) -> str:
        digits = str(rng.randrange(10 ** rng.randint(1, precision))).zfill(scale + 1)
        return f"{rng.choice(['', '-'])}{digits[:-scale]}.{digits[-scale:]}"

    return value


def word(rng: Random) -> str:
    return rng.choice(WORDS[1:])


def date(rng: Random) -> str:
    usual = str(datetime.date(1600, 1, 1) + datetime.timedelta(rng.randrange(200_000)))
    return rng.choice(["1582-10-15", "1969-12-31", "9999-12-31", *[usual] * 12])


def ancient_date(rng: Random) -> str:
    return rng.choice(["0001-01-01", "1000-01-01", "1582-10-04", f"{rng.randint(1, 1581):04}-03-01"])


def timestamp(digits: int, date: Callable[[Random], str] = date) -> Callable[[Random], str]:
    def value(rng: Random) -> str:
        time = ":".join(f"{rng.randrange(limit):02}" for limit in (24, 60, 60))
        fraction = rng.choice(["0", str(rng.randrange(10**digits)).zfill(digits)])
        return f"{date(rng)} {time}.{fraction}"

    return value


def maybe(rng: Random, value: Callable[[Random], str]) -> str:
    return NULL if rng.random() < 0.1 else value(rng)


def array(rng: Random) -> str:
    return "\2".join([word(rng), *(maybe(rng, word) for _ in range(rng.randrange(4)))][: rng.randrange(5)])


def deep(rng: Random) -> str:
    elements = [f"{maybe(rng, integer(32))}\5{maybe(rng, date)}" for _ in range(rng.randint(1, 3))]
    return f"{rng.randrange(9)}\3" + "\4".join(elements)


# A map has one entry, because Hive shows more in an order that differs from format to format.
COLUMNS = (
    Column("id", "INT", integer(32)),
    Column("b", "BOOLEAN", lambda rng: rng.choice(["true", "false"])),
    Column("ti", "TINYINT", integer(8)),
    Column("si", "SMALLINT", integer(16)),
    Column("bi", "BIGINT", integer(64)),
    Column("f", "FLOAT", floating),
    Column("d", "DOUBLE", floating),
    Column("small", "DECIMAL(12,2)", decimal(12, 2)),
    Column("large", "DECIMAL(38,10)", decimal(38, 10)),
    Column("s", "STRING", lambda rng: rng.choice([*WORDS, f"row {rng.randrange(10**6)}"])),
    Column("vc", "VARCHAR(30)", word),
    Column("c", "CHAR(5)", lambda rng: rng.choice(["a", "é b", "fives"])),
    Column("bin", "BINARY", lambda rng: base64.b64encode(f"bytes {rng.random()}".encode()).decode()),
    Column("day", "DATE", date),
    Column("ts", "TIMESTAMP", timestamp(9)),
    Column("ms", "TIMESTAMP", timestamp(3)),
    Column("old_day", "DATE", ancient_date),
    Column("old_ms", "TIMESTAMP", timestamp(3, ancient_date)),
    Column("a", "ARRAY<STRING>", array),
    Column("m", "MAP<STRING,INT>", lambda rng: rng.choice(["", *[f"{word(rng)}\3{maybe(rng, integer(32))}"] * 4])),
    Column("st", "STRUCT<x:INT,label:STRING>", lambda rng: f"{rng.randrange(99)}\2{maybe(rng, word)}"),
    Column("deep", "MAP<INT,ARRAY<STRUCT<n:INT,d:DATE>>>", deep),
    Column("u", "UNIONTYPE<INT,STRING>", lambda rng: rng.choice([f"0\2{rng.randrange(99)}", f"1\2{word(rng)}"])),
)


def write_source(path: Path, rows: int) -> None:
    """Numbers the rows in the first column."""
    rng = random.Random(1)
    lines = ("\1".join([str(row), *(maybe(rng, column.value) for column in COLUMNS[1:])]) for row in range(rows))
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
