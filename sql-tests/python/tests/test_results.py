import datetime as dt
import decimal

import combdb
import duckdb
import pandas
import pyarrow
import pytest

EVERY_TYPE = """SELECT 1Y AS tiny, 9007199254740993L AS big, 0.5D AS d, 1.50BD AS exact, 'é' AS s, unhex('ff') AS b,
  true AS yes, DATE '0001-01-01' AS day, TIMESTAMP '9999-12-31 23:59:59.999999' AS last,
  array(named_struct('at', TIMESTAMP '2021-03-04 05:06:07')) AS nested, map('k', array(1, NULL)) AS m"""
VALUES = (
    1,
    2**53 + 1,
    0.5,
    decimal.Decimal("1.5"),
    "é",
    b"\xff",
    True,
    dt.date.min,
    dt.datetime.max,
    [{"at": dt.datetime(2021, 3, 4, 5, 6, 7)}],
    {"k": [1, None]},
)
MANY = "SELECT pos AS n FROM (SELECT 1) one LATERAL VIEW posexplode(split(space(49999), ' ')) numbers AS pos, blank"


def test_values_are_the_same_in_every_form(warehouse):
    result = warehouse.sql(EVERY_TYPE)
    assert result.fetchall() == list(result) == [VALUES]
    assert tuple(result.arrow().to_pylist(maps_as_pydicts="strict")[0].values()) == VALUES
    assert result.pl().row(0)[:-1] == VALUES[:-1]
    frame = result.df()
    assert frame["last"][0] == dt.datetime.max and frame["exact"][0] == VALUES[3] and frame["big"][0] == VALUES[1]


def test_nulls_cost_pandas_no_digits(warehouse):
    frame = warehouse.sql("SELECT 9007199254740993L AS n, true AS b, 1 AS n UNION ALL SELECT NULL, NULL, 2").df()
    assert list(frame.columns) == ["n", "b", "n_2"]
    assert frame["n"].max() == 2**53 + 1 and frame["b"].dtype == "boolean"
    frame.loc[0, "n_2"] = 5


def test_nanoseconds_are_kept_or_reported(warehouse):
    result = warehouse.sql("SELECT TIMESTAMP '2021-03-04 05:06:07.123456789' AS at")
    assert result.df()["at"][0] == pandas.Timestamp("2021-03-04 05:06:07.123456789")
    with pytest.warns(combdb.Warning, match="nanoseconds"):
        assert result.fetchall()[0][0].microsecond == 123456
    both = "SELECT TIMESTAMP '2021-03-04 05:06:07.123456789' UNION ALL SELECT TIMESTAMP '9999-01-01 00:00:00'"
    with pytest.raises(combdb.DataError, match="cast it to STRING"):
        warehouse.sql(both).arrow()


def test_another_engine_reads_the_stream_once(warehouse):
    rows = warehouse.sql(MANY)
    assert "the first 20 rows" in repr(rows)
    assert duckdb.sql("SELECT sum(n) FROM rows").fetchall() == [(49999 * 25000,)]
    with pytest.raises(combdb.InterfaceError, match="run the query again"):
        rows.df()


def test_an_error_in_mid_stream_is_no_end_of_rows(warehouse):
    failing = f"SELECT n, CAST(assert_true(n < 40000) AS INT) FROM ({MANY}) many"
    with pytest.raises((pyarrow.ArrowException, OSError), match="(?i)assert_true"):
        pyarrow.table(warehouse.sql(failing))
    with pytest.raises(combdb.ExecutionError):
        list(warehouse.sql(failing))


def test_an_unread_result_does_not_hold_up_a_write(warehouse):
    warehouse.sql(f"CREATE TABLE t AS {MANY}")
    before = warehouse.sql("SELECT n FROM t")
    warehouse.sql("INSERT OVERWRITE TABLE t SELECT 1; DROP TABLE t PURGE")
    assert [n for (n,) in before] == list(range(50000))


def test_a_notebook_shows_values_as_text(warehouse):
    result = warehouse.sql("SELECT '<b>\\n' AS `<i>`, NULL AS n")
    assert "<b>" not in result._repr_html_() and "<i>" not in result._repr_html_()
    assert repr(result).splitlines() == ["<i>     n", "string  void", "------  ----", "<b>\\n   NULL", "(1 row)"]
    assert repr(warehouse.sql("CREATE TABLE t (n INT)")) == "OK"
