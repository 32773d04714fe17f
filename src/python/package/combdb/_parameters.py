"""What Python's values are, as the parameters of a statement."""

import datetime
import decimal
import os
from collections.abc import Iterable, Mapping
from typing import Any

from combdb._errors import ProgrammingError

MOST_DIGITS = 38
MOST_LEVELS = 32


def listed(parameters: Iterable[object]) -> list[object]:
    if isinstance(parameters, str | bytes | Mapping) or not isinstance(parameters, Iterable):
        raise ProgrammingError("parameters are a list or a tuple, with one value for each ? mark")
    return list(parameters)


def describe(value: Any) -> tuple[str, object]:
    """Its kind, and its content. A "plain" value is None, a bool, an int of 64 bits, a float or a str."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return "plain", None
    if isinstance(value, int):
        return ("plain", int(value)) if -(2**63) <= value < 2**63 else describe(decimal.Decimal(value))
    if isinstance(value, float):
        return "plain", float(value)
    if isinstance(value, str):
        return "plain", "".join(value)
    if isinstance(value, os.PathLike):
        return "plain", os.fsdecode(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return "binary", bytes(value)
    if isinstance(value, decimal.Decimal):
        return "decimal", _digits(value)
    if isinstance(value, datetime.datetime):
        if value.utcoffset() is None:
            return "timestamp", value.isoformat(" ")
        return "instant", value.astimezone(datetime.timezone.utc).replace(tzinfo=None).isoformat(" ") + " UTC"
    if isinstance(value, datetime.date):
        return "date", value.isoformat()
    if isinstance(value, datetime.time):
        return "plain", value.isoformat()
    if isinstance(value, list | tuple | Mapping):
        _check_levels(value, MOST_LEVELS)
        return ("map", dict(value)) if isinstance(value, Mapping) else ("array", value)
    if type(value).__module__ == "numpy":
        return _describe_numpy(value)
    raise ProgrammingError(f"a parameter cannot be of type {type(value).__name__}")


def _digits(value: decimal.Decimal) -> str:
    _, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int) or max(len(digits) + max(exponent, 0), -exponent) > MOST_DIGITS:
        raise ProgrammingError(f"no DECIMAL holds the parameter {value}")
    return format(value, "f")


def _check_levels(value: object, levels: int) -> None:
    if isinstance(value, list | tuple | Mapping):
        if levels == 0:
            raise ProgrammingError(f"a parameter is nested more than {MOST_LEVELS} deep")
        for part in value.values() if isinstance(value, Mapping) else value:
            _check_levels(part, levels - 1)


def _describe_numpy(value: Any) -> tuple[str, object]:
    if value.ndim > 0:
        return "array", list(value)
    if value.dtype.kind == "M":
        return ("plain", None) if value != value else ("timestamp", str(value.astype(_unit_of(value))))
    if value.dtype.kind in "biuf" and type(item := value.item()).__module__ != "numpy":
        return "plain", item
    raise ProgrammingError(f"a parameter cannot be of NumPy's type {value.dtype}")


def _unit_of(time: Any) -> str:
    return "datetime64[ns]" if time.dtype == "datetime64[ns]" else "datetime64[us]"
