"""The fixture that pytest finds once the package is installed."""

from collections.abc import Iterator

import pytest

from combdb._connection import Connection, connect


@pytest.fixture
def warehouse(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Connection]:
    """A connection to a fresh warehouse."""

    with connect(tmp_path_factory.mktemp("warehouse"), throw_away=True) as connection:
        yield connection
