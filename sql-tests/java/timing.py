"""Times each kind of function on many rows, in Hive and in combdb."""

import time
from collections.abc import Callable
from pathlib import Path

from interop.engines import Output, Steps, run_combdb, run_hive
from java.workspace import Workspace

QUERIES = {
    "No function": "SELECT sum(length(s)) FROM big",
    "UDF": "SELECT sum(length(j_shout(s))) FROM big",
    "GenericUDF": "SELECT sum(length(j_same(s))) FROM big",
    "GenericUDTF": "SELECT count(*), sum(v.n) FROM big LATERAL VIEW j_range(big.n) v",
    "UDAF": "SELECT sum(hash(x)) FROM (SELECT j_summary(id) AS x FROM big GROUP BY k) g",
    "GenericUDAFResolver": "SELECT sum(hash(x)) FROM (SELECT j_least(s, 3) AS x FROM big GROUP BY k) g",
}
REPEATS = 4

Engine = Callable[[Steps, Path], dict[str, Output]]


def compare(workspace: Workspace, rows: int) -> None:
    table, declarations = workspace.large_table(rows), workspace.declarations()

    def timed(engine: Engine, statements: list[str]) -> tuple[float, Output]:
        start = time.monotonic()
        output = engine({"all": [*declarations, *statements]}, workspace.folder)["all"]
        if output.error:
            raise RuntimeError(output.error)
        return time.monotonic() - start, output

    for engine in (run_hive, run_combdb):
        timed(engine, [table, QUERIES["UDF"]])
    print(f"Seconds for {rows} rows: a whole process with one query, and each further query in a session\n")
    print("| Function | Hive, first | combdb, first | Hive, further | combdb, further |\n|---|---|---|---|---|")
    for name, query in QUERIES.items():
        first = [timed(engine, [query]) for engine in (run_hive, run_combdb)]
        if first[0][1].rows != first[1][1].rows:
            raise RuntimeError(f"the answers differ: {query}")
        many = [timed(engine, [query] * (1 + REPEATS))[0] for engine in (run_hive, run_combdb)]
        further = [(total - once) / REPEATS for total, (once, _) in zip(many, first, strict=True)]
        print(f"| {name} | {' | '.join(f'{seconds:.2f}' for seconds in [first[0][0], first[1][0], *further])} |")
