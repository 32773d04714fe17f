"""Gives a statement the columns of a frame that it reads, as Arrow data that shares the frame's memory."""

import sys
from contextlib import suppress
from typing import Any, Protocol

from combdb import _native
from combdb._errors import ProgrammingError
from combdb._result import Stream


class Frame(Protocol):
    """Both methods give something that has `__arrow_c_stream__`."""

    def describe(self) -> tuple[object, int]:
        """No rows with all the columns, and the number of rows."""

    def read(self, columns: list[int]) -> object: ...


def adapt(frame: Any) -> Frame:
    # A library that nobody has imported has made no frame.
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(frame, pandas.DataFrame | pandas.Series):
        return PandasFrame(frame.to_frame() if isinstance(frame, pandas.Series) else frame)
    if polars and isinstance(frame, polars.LazyFrame):
        return PolarsFrame(frame.collect())
    if polars and isinstance(frame, polars.DataFrame | polars.Series):
        return PolarsFrame(frame.to_frame() if isinstance(frame, polars.Series) else frame)
    if not hasattr(frame, "__arrow_c_stream__"):
        raise ProgrammingError(f"a {type(frame).__name__} is neither a data frame nor Arrow data")
    import pyarrow

    # A stream can be read only once, so its batches are kept.
    return ArrowFrame(pyarrow.RecordBatchReader.from_stream(frame).read_all())


class ArrowFrame:
    def __init__(self, table: Any) -> None:
        self._table = table

    def describe(self) -> tuple[object, int]:
        return self._table.slice(0, 0), self._table.num_rows

    def read(self, columns: list[int]) -> object:
        return self._table.select(columns)


class PolarsFrame:
    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def describe(self) -> tuple[object, int]:
        return self._exported(self._frame.clear()), self._frame.height

    def read(self, columns: list[int]) -> object:
        return self._exported(type(self._frame)([self._frame.to_series(place) for place in columns]))

    @staticmethod
    def _exported(frame: Any) -> object:
        """Polars gives these two types in forms of its own. pyarrow mends that of NULLs."""
        import polars

        if polars.Int128 in frame.dtypes:
            frame = frame.cast({polars.Int128: polars.Decimal(38, 0)})
        return frame.to_arrow() if any("Null" in str(kind) for kind in frame.dtypes) else frame


class PandasFrame:
    """The levels of its index that have names are columns too, before the others."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def _columns(self) -> list[tuple[str, Any]]:
        frame, index = self._frame, self._frame.index
        named = [(level, name) for level, name in enumerate(index.names) if name is not None and name not in frame]
        levels = [(name, index.get_level_values(level)) for level, name in named]
        return [(str(name), values) for name, values in [*levels, *frame.items()]]

    def describe(self) -> tuple[object, int]:
        return _table([(name, _no_rows(values)) for name, values in self._columns()]), len(self._frame)

    def read(self, columns: list[int]) -> object:
        own = self._columns()
        return _table([(own[place][0], _array(own[place][1])) for place in columns])


def _no_rows(values: Any) -> Any:
    """An empty array of the column's type. Of Python objects, any may widen that, unless the first is text."""
    import pyarrow

    if _is_pandas_own(values):
        return pyarrow.array([], pyarrow.string())
    if values.dtype != object:
        return pyarrow.array(values.array[:0])
    return pyarrow.array([], pyarrow.string()) if _starts_with_text(values) else _array(values)[:0]


def _is_pandas_own(values: Any) -> bool:
    """In Arrow such a value would be a bare number."""
    return str(values.dtype).startswith("period")


def _is_of_one_kind(times: Any) -> bool:
    """pyarrow gives all dates and times the kind of the first, and would drop hours or zones."""
    return len({(hasattr(it, "hour"), getattr(it, "tzinfo", None) is None) for it in times.dropna()}) == 1


def _starts_with_text(values: Any) -> bool:
    return len(values) > 0 and isinstance(values.array[0], str)


def _table(columns: list[tuple[str, Any]]) -> Any:
    import pyarrow

    return pyarrow.Table.from_arrays([values for _, values in columns], [name for name, _ in columns])


def _array(values: Any) -> Any:
    import numpy
    import pyarrow

    if values.dtype == "float64":
        return _floats(values.to_numpy())
    if _is_pandas_own(values):
        return _texts(values)
    if values.dtype != object:
        return pyarrow.array(values, from_pandas=True)
    if not _starts_with_text(values):
        with suppress(pyarrow.ArrowInvalid, pyarrow.ArrowTypeError, OverflowError):
            array = pyarrow.array(values, from_pandas=True)
            if not pyarrow.types.is_temporal(array.type) or _is_of_one_kind(values):
                return array
    elif (texts := _native.strings(numpy.ascontiguousarray(values))) is not None:
        return pyarrow.RecordBatchReader.from_stream(Stream(texts)).read_all().column(0)
    # Only text holds objects of several types.
    return _texts(values)


def _texts(values: Any) -> Any:
    import pandas
    import pyarrow

    return pyarrow.array([None if pandas.isna(it) is True else str(it) for it in values], pyarrow.string())


def _floats(values: Any) -> Any:
    """NumPy finds the NaNs several times as fast as pyarrow does."""
    import numpy
    import pyarrow

    buffers = [numpy.packbits(values == values, bitorder="little"), numpy.ascontiguousarray(values)]
    return pyarrow.Array.from_buffers(pyarrow.float64(), len(values), [pyarrow.py_buffer(it) for it in buffers])
