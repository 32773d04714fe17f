"""What a statement gives back."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

from combdb import _display, _native
from combdb._errors import InterfaceError, ProgrammingError

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

Row = tuple[Any, ...]

FETCHED_ROWS = 8192


class Stream:
    """Lets another library read a capsule."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._capsule


class Result:
    """A query's rows, which are computed as they are read.

    `arrow`, `df`, `pl` and `fetchall` keep the rows, and can be called again. A loop over the result, or a library that
    reads it as an Arrow stream, keeps none, so a large result can be read in that way only once.
    """

    def __init__(self, rows: _native.Rows | None) -> None:
        self._own = rows

    @property
    def _rows(self) -> _native.Rows:
        if self._own is None:
            raise ProgrammingError("the statement gave no rows")
        return self._own

    @property
    def columns(self) -> list[str]:
        return [name for name, _ in self._own.columns()] if self._own else []

    @property
    def types(self) -> list[str]:
        """As DESCRIBE prints them."""
        return [hive_type for _, hive_type in self._own.columns()] if self._own else []

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.stream("plain", False)

    def _whole(self, strings: Literal["plain", "large", "views"]) -> Stream:
        return Stream(self._rows.stream(strings, True))

    def arrow(self) -> "pyarrow.Table":
        import pyarrow

        return pyarrow.RecordBatchReader.from_stream(self._whole("plain")).read_all()

    def df(self) -> "pandas.DataFrame":
        """Integers and booleans with NULLs get pandas' nullable types, and decimals stay exact."""
        import pandas
        import pyarrow

        table = pyarrow.RecordBatchReader.from_stream(self._whole("large")).read_all()
        columns = {name: _series(values) for name, values in zip(table.column_names, table.columns, strict=True)}
        return pandas.DataFrame(columns, copy=False)

    def pl(self) -> "polars.DataFrame":
        import polars

        return polars.DataFrame(self._whole("views"))

    def fetchall(self) -> list[Row]:
        return self._rows.all()

    def __iter__(self) -> Iterator[Row]:
        _, count = self._rows.preview(0)
        if count is not None and count <= FETCHED_ROWS:
            yield from self.fetchall()
            return
        while rows := self._rows.fetch(FETCHED_ROWS):
            yield from rows

    def _preview(self) -> _display.Preview:
        if self._own is None:
            return _display.Preview([], [], "OK")
        try:
            rows, count = self._own.preview(_display.SHOWN_ROWS)
        except InterfaceError as error:
            return _display.Preview(self._own.columns(), [], str(error))
        return _display.Preview(self._own.columns(), rows, _display.summary(len(rows), count))

    def __repr__(self) -> str:
        return self._preview().text()

    def _repr_html_(self) -> str:
        return self._preview().html()


def _series(values: "pyarrow.ChunkedArray") -> "pandas.Series":
    import pandas
    import pyarrow

    kind, types = values.type, pyarrow.types
    own: Any = None
    if types.is_decimal(kind):
        own = pandas.ArrowDtype(kind)
    elif values.null_count and types.is_integer(kind):
        own = pandas.api.types.pandas_dtype(f"Int{kind.bit_width}")
    elif values.null_count and types.is_boolean(kind):
        own = pandas.BooleanDtype()
    series = values.to_pandas(
        types_mapper={kind: own}.get, date_as_object=False, integer_object_nulls=True, maps_as_pydicts="lossy"
    )
    # An array that is Arrow's own memory could not be changed.
    is_shared = values.num_chunks == 1 and types.is_primitive(kind)
    return series.copy() if is_shared else series
