"""The cursor and the type objects of PEP 249."""

import datetime
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, Any

from combdb import _native
from combdb._errors import InterfaceError, ProgrammingError
from combdb._result import FETCHED_ROWS, Row

if TYPE_CHECKING:
    from combdb._connection import Connection

Description = tuple[str, str, None, None, int | None, int | None, bool]


class Cursor:
    """Rows are computed as they are fetched."""

    def __init__(self, connection: "Connection") -> None:
        self.connection = connection
        self.arraysize = 1
        self.rowcount = -1
        """Known once the last row of a result has been fetched."""
        self.description: list[Description] | None = None
        """The second item of each column is its Hive type."""
        self._rows: _native.Rows | None = None
        self._fetched: deque[Row] = deque()
        self._count = 0
        self._is_closed = False

    def execute(self, operation: str, parameters: Iterable[object] | None = None) -> "Cursor":
        return self._run(operation, None if parameters is None else [parameters])

    def executemany(self, operation: str, seq_of_parameters: Iterable[Iterable[object]]) -> "Cursor":
        """The rows of an INSERT INTO ... VALUES are written together, in one commit."""
        return self._run(operation, seq_of_parameters)

    def _run(self, operation: str, parameters: Iterable[Iterable[object]] | None) -> "Cursor":
        self._check_open()
        self._forget()
        self._rows = self.connection._execute(operation, parameters)
        self.description = None if self._rows is None else [_describe(*column) for column in self._rows.columns()]
        return self

    def _forget(self) -> None:
        self._rows, self._fetched, self._count = None, deque(), 0
        self.rowcount, self.description = -1, None

    def fetchone(self) -> Row | None:
        return next(self, None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        return list(islice(self, self.arraysize if size is None else size))

    def fetchall(self) -> list[Row]:
        rows = [*self._fetched]
        self._fetched.clear()
        while more := self._fetch():
            rows += more
        return rows

    def _fetch(self) -> list[Row]:
        self._check_open()
        if self._rows is None:
            raise ProgrammingError("no statement has given rows to fetch")
        try:
            rows = self._rows.fetch(FETCHED_ROWS)
        except BaseException:
            # What follows would look like the end of the rows.
            self._forget()
            raise
        self._count += len(rows)
        if not rows:
            self.rowcount = self._count
        return rows

    def __iter__(self) -> "Cursor":
        return self

    def __next__(self) -> Row:
        if not self._fetched:
            self._fetched.extend(self._fetch())
        if not self._fetched:
            raise StopIteration
        return self._fetched.popleft()

    def setinputsizes(self, sizes: object) -> None:
        """Does nothing, as PEP 249 allows."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """Does nothing, as PEP 249 allows."""

    def close(self) -> None:
        self._forget()
        self._is_closed = True

    def _check_open(self) -> None:
        self.connection._check_open()
        if self._is_closed:
            raise InterfaceError("the cursor is closed")

    def __enter__(self) -> "Cursor":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _describe(name: str, hive_type: str) -> Description:
    if not hive_type.startswith("decimal("):
        return name, hive_type, None, None, None, None, True
    precision, scale = hive_type.removeprefix("decimal(").removesuffix(")").split(",")
    return name, hive_type, None, None, int(precision), int(scale), True


class TypeObject:
    """Equals the Hive types of one kind, whatever their lengths."""

    def __init__(self, *names: str) -> None:
        self._names = names

    def __eq__(self, other: Any) -> bool:
        return other is self or (isinstance(other, str) and other.partition("(")[0] in self._names)

    def __hash__(self) -> int:
        return hash(self._names)


STRING = TypeObject("string", "varchar", "char")
BINARY = TypeObject("binary")
NUMBER = TypeObject("tinyint", "smallint", "int", "bigint", "float", "double", "decimal")
DATETIME = TypeObject("date", "timestamp", "timestamp with local time zone")
ROWID = TypeObject()

Binary = bytes
Date = datetime.date
Time = datetime.time
Timestamp = datetime.datetime
DateFromTicks = datetime.date.fromtimestamp
TimestampFromTicks = datetime.datetime.fromtimestamp


def TimeFromTicks(ticks: float) -> datetime.time:
    return TimestampFromTicks(ticks).time()
