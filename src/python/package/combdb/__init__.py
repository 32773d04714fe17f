"""Apache Hive as a library: HiveQL over Hive's directories, over files where they lie, and over data frames.

>>> import combdb
>>> db = combdb.connect("warehouse")
>>> db.sql("SELECT city, count(*) FROM 'trips.csv' GROUP BY ALL").df()

The module also follows PEP 249.
"""

from combdb._connection import Connection, connect
from combdb._cursor import (
    BINARY,
    DATETIME,
    NUMBER,
    ROWID,
    STRING,
    Binary,
    Cursor,
    Date,
    DateFromTicks,
    Time,
    TimeFromTicks,
    Timestamp,
    TimestampFromTicks,
)
from combdb._errors import (
    CancelledError,
    DatabaseError,
    DataError,
    Error,
    ExecutionError,
    IntegrityError,
    InterfaceError,
    InternalError,
    NotSupportedError,
    OperationalError,
    OutOfMemoryError,
    ParseError,
    ProgrammingError,
    SemanticError,
    SettingError,
    Warning,
)
from combdb._native import VERSION
from combdb._result import Result

__version__ = VERSION

apilevel = "2.0"
threadsafety = 2
paramstyle = "qmark"

__all__ = [
    "BINARY",
    "DATETIME",
    "NUMBER",
    "ROWID",
    "STRING",
    "Binary",
    "CancelledError",
    "Connection",
    "Cursor",
    "DataError",
    "DatabaseError",
    "Date",
    "DateFromTicks",
    "Error",
    "ExecutionError",
    "IntegrityError",
    "InterfaceError",
    "InternalError",
    "NotSupportedError",
    "OperationalError",
    "OutOfMemoryError",
    "ParseError",
    "ProgrammingError",
    "Result",
    "SemanticError",
    "SettingError",
    "Time",
    "TimeFromTicks",
    "Timestamp",
    "TimestampFromTicks",
    "Warning",
    "apilevel",
    "connect",
    "paramstyle",
    "threadsafety",
]
