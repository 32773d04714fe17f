"""Times the Python package beside DuckDB's, on the same data and with answers compared."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import combdb
import duckdb
import pandas
import polars
import pyarrow

ROWS = 1_000_000
RUNS = 7
SOURCE = f"""SELECT i AS id, (hash(i) % 1000)::INT AS shop, (hash(i, 1) % 100000) / 100 AS amount,
  'customer-' || hash(i, 2) % 50000 AS name, 'kind' || i % 7 AS kind, if(i % 10 = 0, NULL, i % 90) AS age,
  TIMESTAMP '2020-01-01' + to_seconds(i) AS paid FROM range({ROWS}) r(i)"""
QUERIES = {
    "a sum": "SELECT count(*), sum(age) FROM frame WHERE shop < 500",
    "few groups": "SELECT kind, count(*), max(amount) FROM frame GROUP BY kind ORDER BY kind",
    "many groups": "SELECT name, count(*) AS n FROM frame GROUP BY name ORDER BY n DESC, name LIMIT 5",
}

Work = Callable[[], Any]


def best(work: Work) -> tuple[float, Any]:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times), answer


def first_answer(module: str, warehouse: str) -> bytes:
    folder = repr(warehouse) if module == "combdb" else ""
    code = f"import {module}; print({module}.connect({folder}).sql('SELECT 1 + 1').fetchall())"
    return subprocess.check_output([sys.executable, "-c", code])


def query_frame(db: Any, frame: object, sql: str) -> object:
    db.register("frame", frame)
    return db.sql(sql).fetchall()


def jobs(folder: str) -> Iterator[tuple[str, Work, Work]]:
    ours, theirs = combdb.connect(f"{folder}/warehouse"), duckdb.connect()
    theirs.execute("SET enable_external_file_cache = false")
    theirs.execute(f"COPY ({SOURCE}) TO '{folder}/rows.parquet'")
    everything = f"SELECT * FROM '{folder}/rows.parquet'"
    yield "import to a first answer", partial(first_answer, "combdb", folder), partial(first_answer, "duckdb", folder)
    yield "Parquet to pandas", lambda: ours.sql(everything).df(), lambda: theirs.sql(everything).df()
    yield "Parquet to Polars", lambda: ours.sql(everything).pl(), lambda: theirs.sql(everything).pl()
    yield "Parquet to tuples", lambda: ours.sql(everything).fetchall(), lambda: theirs.sql(everything).fetchall()
    table = theirs.sql(everything).to_arrow_table()
    frames = {
        "pandas": table.to_pandas(),
        "pandas of objects": table.to_pandas().astype({"name": object, "kind": object}),
        "Polars": polars.from_arrow(table),
        "Arrow": table,
    }
    for library, frame in frames.items():
        for name, sql in QUERIES.items():
            yield (
                f"{name} of {library}",
                partial(query_frame, ours, frame, sql),
                partial(query_frame, theirs, frame, sql),
            )


def agree(one: Any, other: Any) -> bool:
    if isinstance(one, pandas.DataFrame | polars.DataFrame):
        left, right = pyarrow.table(one), pyarrow.table(other)
        return bool(left.cast(right.schema).equals(right))
    return bool(one == other)


def main() -> None:
    print("| job | combdb, seconds | DuckDB, seconds | speed-up |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, ours, theirs in jobs(folder):
            (own_time, own), (their_time, their) = best(ours), best(theirs)
            if not agree(own, their):
                sys.exit(f"{name}: the answers differ")
            print(f"| {name} | {own_time:.3f} | {their_time:.3f} | {their_time / own_time:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
