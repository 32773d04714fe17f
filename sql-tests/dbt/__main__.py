"""Builds one project three times with each adapter, while its source changes, and checks every table after each run."""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import expected
from .harness import Project, serving

ADAPTERS = ["hive", "spark"]
RUNS = [1, 2, 3]


def check(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"{what}:\n  found  {found}\n  wanted {wanted}")


def load_source(project: Project, run: int) -> None:
    rows = ", ".join(f"({o.id}, {o.customer}, {o.amount}, '{o.placed}', {o.batch})" for o in expected.orders(run))
    project.sql(f"INSERT OVERWRITE TABLE raw.landed VALUES {rows}")
    project.sql("INSERT OVERWRITE TABLE raw.orders SELECT *, current_timestamp() FROM raw.landed")


def check_tables(project: Project, tables: dict[str, list[expected.Row]]) -> None:
    for name, rows in tables.items():
        check(
            f"{project.adapter}: {name}", sorted(project.sql(f"SELECT * FROM {name}"), key=str), sorted(rows, key=str)
        )


def build(project: Project, run: int) -> None:
    load_source(project, run)
    days = ["--event-time-start", f"2024-01-0{max(run - 1, 1)}", "--event-time-end", f"2024-01-0{run + 1}"]
    results = project.dbt(run, "build", *days)
    unusual = {
        name: result["status"] for name, result in results.items() if result["status"] not in ["success", "pass"]
    }
    check("results other than success", unusual, {"small_orders": "warn"})
    tables = expected.tables(project.adapter, run)
    check_tables(project, tables)
    if project.adapter == "spark":
        history = project.sql("SELECT id, amount, dbt_valid_to IS NULL FROM kept.history")
        check("the snapshot", sorted(history), expected.history(run))
    names = sorted(name.removeprefix("shop.") for name in tables if name.startswith("shop."))
    check("the tables", [name for (name,) in project.sql("SHOW TABLES IN shop")], names)


def check_catalog(project: Project, run: int) -> None:
    project.dbt(run, "docs", "generate", "--no-compile")
    catalog = project.artifact("catalog")
    check("the catalog's errors", catalog["errors"], None)
    nodes = {node["metadata"]["name"]: node for node in catalog["nodes"].values()}
    check("the catalog's kinds", [nodes[name]["metadata"]["type"] for name in ["orders", "totals"]], ["view", "table"])
    columns = sorted(nodes["by_day"]["columns"].values(), key=lambda column: int(column["index"]))
    wanted = [("id", "int"), ("amount", "int"), ("day", "string")]
    check("the catalog's columns", [(column["name"], column["type"]) for column in columns], wanted)
    check("the catalog's sources", list(catalog["sources"]), ["source.shop.raw.orders"])
    comment = dict(project.sql("SHOW TBLPROPERTIES shop.totals"))["comment"]
    check("a table's comment", comment, "What each customer's large orders come to")
    check("a view's column", project.sql("DESCRIBE shop.orders")[0], ("id", "int", "The order's number"))
    if project.adapter == "hive":
        check("the catalog's comment", nodes["totals"]["columns"]["total"]["comment"], "In cents")


def check_freshness(project: Project, run: int) -> None:
    project.dbt(run, "source", "freshness")
    check("freshness", [result["status"] for result in project.artifact("sources")["results"]], ["pass"])


def check_full_refresh(project: Project) -> None:
    project.dbt(RUNS[-1], "run", "--full-refresh", "--select", "appended", "overwritten")
    orders = expected.orders(RUNS[-1])
    wanted: dict[str, list[expected.Row]] = {
        "shop.appended": [(order.id, order.amount) for order in orders],
        "shop.overwritten": [(order.id, order.amount, order.day) for order in orders],
    }
    check_tables(project, wanted)


def check_refusals(project: Project) -> None:
    result = project.dbt(RUNS[-1], "run", "--select", "refused", refused=True)["delta_table"]
    reason = result["message"].partition("FAILED:")[2].lower()
    check(f"the refusal {result['message']}", (result["status"], "delta" in reason), ("error", True))


def check_adapter(adapter: str) -> None:
    with tempfile.TemporaryDirectory() as folder, serving(adapter, Path(folder)) as project:
        project.sql("CREATE DATABASE raw")
        columns = "id INT, customer INT, amount INT, placed TIMESTAMP, batch INT"
        project.sql(f"CREATE TABLE raw.landed ({columns})")
        project.sql(f"CREATE TABLE raw.orders ({columns}, loaded TIMESTAMP)")
        for run in RUNS:
            build(project, run)
            check_catalog(project, run)
            check_freshness(project, run)
            print(f"dbt-{adapter}: run {run} gave the right rows", file=sys.stderr)
        check_full_refresh(project)
        check_refusals(project)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adapter", choices=ADAPTERS, help="check only this one")
    chosen = parser.parse_args().adapter
    with ThreadPoolExecutor() as pool:
        list(pool.map(check_adapter, [chosen] if chosen else ADAPTERS))
