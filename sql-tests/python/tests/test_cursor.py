import datetime as dt
import decimal
import math

import combdb
import numpy
import pytest


@pytest.mark.parametrize(
    "value",
    [
        None,
        True,
        -(2**63),
        2**70,
        -1e-300,
        math.inf,
        decimal.Decimal("-12.50"),
        "'; DROP TABLE t; -- \\ ? ${x} \0",
        b"\0\xff",
        dt.date(2021, 3, 4),
        dt.datetime(2021, 3, 4, 5, 6, 7, 8),
        dt.datetime(2021, 3, 4, 5, 6, 7, tzinfo=dt.timezone(dt.timedelta(hours=2))),
        [1, None, 3],
        {"a": [0.5]},
        numpy.int32(7),
    ],
)
def test_a_parameter_comes_back_as_it_went(warehouse, value):
    assert warehouse.cursor().execute("SELECT ?, '?' -- ?", [value]).fetchall() == [(value, "?")]


def test_parameters_stand_wherever_a_constant_does(warehouse, tmp_path):
    (tmp_path / "it's.csv").write_text("n\n3\n1\n2\n")
    warehouse.sql("CREATE TABLE t (n INT) PARTITIONED BY (p STRING)")
    warehouse.sql("INSERT INTO t PARTITION (p = ?) SELECT * FROM ?", ["a/b", tmp_path / "it's.csv"])
    assert warehouse.sql("SELECT * FROM t WHERE n > ? ORDER BY ?, n LIMIT ?", [1, 9, 1]).fetchall() == [(2, "a/b")]
    for text, values in [("SELECT ?, ?", [1]), ("SELECT 1", [1]), ("CREATE VIEW v AS SELECT ? AS n", [1]), ("?", "a")]:
        with pytest.raises(combdb.ProgrammingError):
            warehouse.sql(text, values)


def test_many_rows_are_one_file(warehouse):
    cursor = warehouse.cursor()
    cursor.execute("CREATE TABLE t (n INT, s STRING, d DECIMAL(5,2))")
    cursor.executemany("INSERT INTO t VALUES (?, ?, ?)", ((n, None if n % 2 else "x", n / 4) for n in range(500)))
    assert cursor.description is None
    assert len(warehouse.sql("SHOW FILES IN t").fetchall()) == 1
    cursor.execute("SELECT * FROM t")
    assert [column[1] for column in cursor.description] == [combdb.NUMBER, combdb.STRING, "decimal(5,2)"]
    assert cursor.fetchone() == (0, "x", 0) and cursor.fetchmany(1) == [(1, None, 0.25)]
    assert len(cursor.fetchall()) == 498 and cursor.fetchone() is None and cursor.rowcount == 500


def test_errors_are_typed(warehouse):
    for text, kind in [
        ("SELEC 1", combdb.ParseError),
        ("SET hive.default.fileformat=perhaps", combdb.SettingError),
        ("SELECT assert_true(false)", combdb.ExecutionError),
    ]:
        with pytest.raises(kind):
            warehouse.sql(text)
    with pytest.raises(combdb.SemanticError) as raised:
        warehouse.sql("SELECT * FROM missing")
    assert raised.value.code == 10001
    cursor = warehouse.cursor()
    warehouse.close()
    with pytest.raises(combdb.InterfaceError):
        cursor.execute("SELECT 1")


def test_bad_data_gives_a_warning_at_the_caller(warehouse, tmp_path):
    (tmp_path / "rows").write_text("1\nx\n")
    warehouse.sql("CREATE EXTERNAL TABLE t (n INT) LOCATION ?", [tmp_path])
    with pytest.warns(combdb.Warning, match="read as NULL") as caught:
        assert warehouse.sql("SELECT sum(n) FROM t").fetchall() == [(1,)]
    assert caught[0].filename == __file__
