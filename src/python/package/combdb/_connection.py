"""A session on a warehouse."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from combdb import _frames, _functions, _native
from combdb._cursor import Cursor
from combdb._errors import InterfaceError, NotSupportedError, ProgrammingError
from combdb._parameters import listed
from combdb._result import Result


def connect(
    warehouse: str | os.PathLike[str] | None = None,
    *,
    settings: Mapping[str, object] | None = None,
    fs_root: str | os.PathLike[str] | None = None,
    throw_away: bool = False,
    metastore: str | None = None,
    read_only: bool = False,
) -> "Connection":
    """Opens a session on the folder `warehouse`, which the first statement that writes to it makes.

    Without a folder it is `$COMBDB_WAREHOUSE`, or else `./warehouse`. `settings` are as SET takes them, and `fs_root`
    stands for the root of `hdfs://` paths, or else `$COMBDB_FS_ROOT` does. With `throw_away` nothing is synced to disk,
    which suits tests. With `metastore`, as in `thrift://HOST:9083`, the tables are those of that Hive metastore, and
    the folder is not used. `read_only` refuses every change.
    """
    folder = os.environ.get("COMBDB_WAREHOUSE", "warehouse") if warehouse is None else os.fspath(warehouse)
    root = (os.environ.get("COMBDB_FS_ROOT") or None) if fs_root is None else os.fspath(fs_root)
    texts = [(key, str(it).lower() if isinstance(it, bool) else str(it)) for key, it in (settings or {}).items()]
    return Connection(_native.Session(folder, root, texts, throw_away, metastore, read_only))


class Connection:
    """Its settings, current database, temporary tables, frames and functions end with it. Threads may share it."""

    def __init__(self, session: _native.Session) -> None:
        self._session = session
        self._is_closed = False

    def sql(self, text: str, parameters: Iterable[object] | None = None) -> Result:
        """Runs a statement with a value for each of its `?` marks, or runs a script. Gives the last result."""
        return Result(self._execute(text, None if parameters is None else [parameters]))

    def _execute(self, text: str, parameters: Iterable[Iterable[object]] | None) -> _native.Rows | None:
        values: Sequence[Sequence[object]] | None = None if parameters is None else [listed(it) for it in parameters]
        return self._session.execute(text, None if values == [[]] else values)

    def cursor(self) -> Cursor:
        self._check_open()
        return Cursor(self)

    def register(self, name: str, frame: object) -> None:
        """Lets queries read pandas, Polars or Arrow data as the table `name`. Each query sees it as it is then."""
        self._session.register(name, _frames.adapt(frame))

    def unregister(self, name: str) -> None:
        if not self._session.unregister(name):
            raise ProgrammingError(f"no frame is registered as {name}")

    def create_function(
        self, name: str, function: Callable[..., Any], return_type: str | type, *, batches: bool = False
    ) -> None:
        """Lets statements call `function` as `name`. `return_type` is a Hive type, or a class such as `int`.

        The function is called for each row, with None for NULL. With `batches` it is given a `pyarrow.Array` for each
        argument, and returns as many values.
        """
        wrapper = _functions.by_batch(function) if batches else _functions.by_row(function)
        self._session.create_function(name, wrapper, _functions.hive_type(return_type), not batches)

    def cancel(self) -> None:
        """Stops the statement that another thread is running on this connection."""
        self._session.cancel()

    def commit(self) -> None:
        """Does nothing, since each statement commits by itself."""
        self._check_open()

    def rollback(self) -> None:
        self._check_open()
        raise NotSupportedError("each statement commits by itself, so there is nothing to roll back")

    def close(self) -> None:
        self._is_closed = True
        self._session.close()

    def _check_open(self) -> None:
        if self._is_closed:
            raise InterfaceError("the connection is closed")

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
