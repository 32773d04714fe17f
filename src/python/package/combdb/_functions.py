"""Wraps a Python function so that it takes and returns a batch of rows."""

import datetime
from collections.abc import Callable
from itertools import starmap
from typing import Any

from combdb._errors import ProgrammingError
from combdb._result import Row, Stream

Wrapper = Callable[[Any, object], object]
"""Takes the arguments, and a capsule whose one column has the type of the result."""

HIVE_TYPES: dict[object, str] = {
    bool: "boolean",
    int: "bigint",
    float: "double",
    str: "string",
    bytes: "binary",
    datetime.date: "date",
    datetime.datetime: "timestamp",
}


def hive_type(given: str | type) -> str:
    if isinstance(given, str):
        return given
    if given not in HIVE_TYPES:
        raise ProgrammingError(f"name the type {given!r} as Hive does, such as 'array<int>'")
    return HIVE_TYPES[given]


def by_row(function: Callable[..., Any]) -> Wrapper:
    def call(rows: list[Row], result: object) -> object:
        return _batch(list(starmap(function, rows)), result)

    return _checked(function, call)


def by_batch(function: Callable[..., Any]) -> Wrapper:
    def call(arguments: object, result: object) -> object:
        return _batch(function(*_reader(arguments).read_next_batch().columns), result)

    return _checked(function, call)


def _checked(function: object, wrapper: Wrapper) -> Wrapper:
    if not callable(function):
        raise ProgrammingError(f"a {type(function).__name__} cannot be called")
    return wrapper


def _reader(capsule: object) -> Any:
    import pyarrow

    return pyarrow.RecordBatchReader.from_stream(Stream(capsule))


def _batch(values: Any, result: object) -> object:
    """A value that the type would change is an error."""
    import pyarrow

    wanted = _reader(result).schema.field(0).type
    if isinstance(values, list) and pyarrow.types.is_list(wanted) and any(isinstance(it, str | bytes) for it in values):
        raise TypeError("it returned text, and not a list")
    if isinstance(values, list) and not pyarrow.types.is_integer(wanted):
        array = pyarrow.array(values, wanted)
    else:
        # Asked for integers, pyarrow would cut Python's floats.
        array = values if isinstance(values, pyarrow.ChunkedArray) else pyarrow.array(values)
        array = array.combine_chunks() if isinstance(array, pyarrow.ChunkedArray) else array
        is_time = pyarrow.types.is_timestamp(array.type) and pyarrow.types.is_timestamp(wanted)
        array = array if is_time else array.cast(wanted)
    return pyarrow.record_batch([array], ["result"])
