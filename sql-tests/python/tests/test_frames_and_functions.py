import datetime as dt

import combdb
import duckdb
import pandas
import polars
import pyarrow
import pyarrow.compute
import pytest

ROWS = 200_000
SOURCE = f"""SELECT i AS n, if(i % 5 = 0, NULL, 'name number ' || i % 11) AS s, [i, i + 1][1:i % 3] AS l,
  {{x: i % 3}} AS p, TIMESTAMP '2020-01-01' + to_seconds(i) AS t FROM range({ROWS}) r(i)"""


@pytest.fixture(scope="module")
def table():
    return duckdb.sql(SOURCE).to_arrow_table()


@pytest.mark.parametrize(
    "way", ["combdb.optimize=true", "combdb.execution.spill=true", "combdb.execution.partitions=3"]
)
@pytest.mark.parametrize("convert", [pyarrow.Table.to_pandas, polars.from_arrow, pyarrow.Table.to_reader])
def test_a_frame_gives_duckdbs_answers(warehouse, table, convert, way):
    warehouse.sql(f"SET {way}")
    warehouse.register("Frame", convert(table))
    query = "SELECT a.s, count(*), sum(b.p.x), max(b.t) FROM {0} a JOIN {0} b ON a.n = b.n + 1 GROUP BY a.s"
    query += " ORDER BY 2, 3, 4"
    assert warehouse.sql(query.format("frame")).fetchall() == duckdb.sql(query.format('"table"')).fetchall()
    assert warehouse.sql("SELECT * FROM frame").arrow().to_pylist()[::997] == table.to_pylist()[::997]
    assert warehouse.sql("SELECT count(*) FROM frame").fetchall() == [(ROWS,)]


def test_pandas_is_read_as_it_is_now(warehouse):
    columns = {"A": [1.0, None], "mixed": [1, "x"], "text": ["a", 2], "kind": pandas.Categorical(["u", None])}
    frame = pandas.DataFrame(columns, index=pandas.Index([7, 8], name="key"))
    warehouse.register("frame", frame)
    assert warehouse.sql("SELECT * FROM frame").fetchall() == [(7, 1.0, "1", "a", "u"), (8, None, "x", "2", None)]
    frame["A"] = pandas.to_datetime(["2021-03-04 05:00+02:00", None])
    assert warehouse.sql("SELECT a FROM frame").fetchall()[0][0] == dt.datetime(2021, 3, 4, 3, tzinfo=dt.timezone.utc)


def test_odd_columns_lose_nothing(warehouse):
    days = [dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 10)]
    warehouse.register(
        "a", pandas.DataFrame({"day": days, "month": pandas.period_range("2024-01", periods=2, freq="M")})
    )
    assert warehouse.sql("SELECT * FROM a").fetchall()[1] == ("2024-01-01 10:00:00", "2024-02")
    wide = polars.Series([2**70], dtype=polars.Int128)
    warehouse.register("b", polars.DataFrame({"none": [None], "empty": [[]], "wide": wide}))
    assert warehouse.sql("SELECT * FROM b").fetchall() == [(None, [], 2**70)]


def test_a_frame_never_hides_a_table(warehouse):
    warehouse.register("frame", pyarrow.table({"n": [1]}))
    warehouse.sql("CREATE TABLE t STORED AS ORC AS SELECT * FROM frame")
    with pytest.raises(combdb.SemanticError, match="already exists"):
        warehouse.register("t", pyarrow.table({"n": [2]}))
    for text in ["CREATE TABLE frame (n INT)", "INSERT INTO frame VALUES (1)"]:
        with pytest.raises(combdb.SemanticError, match="registered frame"):
            warehouse.sql(text)
    warehouse.unregister("frame")
    with pytest.raises(combdb.SemanticError, match="not found"):
        warehouse.sql("SELECT * FROM frame")


def test_functions_run_by_row_and_by_batch(warehouse, table):
    warehouse.register("frame", table)
    warehouse.create_function("words", lambda text: text and text.split(), "array<string>")
    warehouse.create_function("twice", lambda n: pyarrow.compute.multiply(n, 2), int, batches=True)
    warehouse.create_function("answer", lambda: 42, "int")
    assert warehouse.sql("SELECT sum(twice(n)), count(words(s)), sum(answer()) FROM frame").fetchall() == [
        (ROWS * (ROWS - 1), ROWS * 4 // 5, 42 * ROWS)
    ]
    grouped = "SELECT words(s)[0], count(*) FROM frame WHERE twice(n) < 10 GROUP BY words(s)[0] ORDER BY 2"
    assert warehouse.sql(grouped).fetchall() == [(None, 1), ("name", 4)]


def test_a_function_sees_only_the_rows_that_its_guard_passes(warehouse):
    warehouse.register("frame", pyarrow.table({"n": [0, 2]}))
    warehouse.create_function("inverse", lambda n: 1 / n, float)
    for query in [
        "SELECT max(if(n = 0, NULL, inverse(n))) FROM frame",
        "SELECT inverse(n) FROM frame WHERE n <> 0 AND inverse(n) > 0",
    ]:
        assert warehouse.sql(query).fetchall() == [(0.5,)]


def test_a_failing_function_changes_nothing(warehouse):
    warehouse.create_function("fail", lambda n: 1 // 0, int)
    warehouse.create_function("half", lambda n: n / 2, int)
    warehouse.create_function("short", lambda n: [1, 2], int, batches=True)
    warehouse.create_function("nested", lambda n: warehouse.sql("SELECT 1"), int)
    with pytest.raises(combdb.ExecutionError, match="function fail: ZeroDivisionError") as raised:
        warehouse.sql("CREATE TABLE t AS SELECT fail(1) AS n")
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    assert warehouse.sql("SHOW TABLES").fetchall() == []
    for name, message in [("half", "truncated"), ("short", "2 values for 1 rows"), ("nested", "cannot run statements")]:
        with pytest.raises(combdb.ExecutionError, match=message):
            warehouse.sql(f"SELECT {name}(1)")
