"""The errors of PEP 249, and those of combdb below them."""

import os
import sys
import warnings
from types import FrameType


class Warning(UserWarning):
    """A statement has run, but met something that its user should know of."""


class Error(Exception):
    code: int | None = None
    """Hive's number for the error, such as 10001 for a missing table."""


class InterfaceError(Error):
    """A call was out of place, as on a closed connection."""


class DatabaseError(Error):
    pass


class DataError(DatabaseError):
    """A value has no form in Python or in Arrow."""


class OperationalError(DatabaseError):
    pass


class IntegrityError(DatabaseError):
    pass


class InternalError(DatabaseError):
    pass


class ProgrammingError(DatabaseError):
    pass


class NotSupportedError(DatabaseError):
    pass


class ParseError(ProgrammingError):
    """The text is not HiveQL."""


class SemanticError(ProgrammingError):
    """The statement names what does not exist, or asks for what cannot be done."""


class SettingError(ProgrammingError):
    """A setting was given a bad value."""


class ExecutionError(OperationalError):
    """The statement failed while it ran, and changed nothing."""


class OutOfMemoryError(OperationalError):
    """The statement needs more memory than `combdb.memory.limit` allows."""


class CancelledError(OperationalError):
    """`Connection.cancel` stopped the statement."""


def make(name: str, message: str, code: int | None) -> Error:
    error: Error = globals()[name](message)
    error.code = code
    return error


def warn(message: str) -> None:
    """Blames the first caller outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, Warning, stacklevel=level)
