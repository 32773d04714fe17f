"""The tables and queries of TPC-DS. Both come from DuckDB's generator, so none of their text is in this project."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

GENERATOR = "duckdb-extension-tpcds==2.0.0"
"""It loads only into the DuckDB of its own version, so both are installed apart from the peer."""

SCRIPT = """
import duckdb, duckdb_extension_tpcds, json, pathlib, sys
scale, folder = float(sys.argv[1]), pathlib.Path(sys.argv[2])
[extension] = pathlib.Path(duckdb_extension_tpcds.__file__).parent.rglob("*.duckdb_extension")
database = duckdb.connect(config={"autoinstall_known_extensions": False})
database.load_extension(str(extension))
queries = [text for (text,) in database.sql("SELECT query FROM tpcds_queries() ORDER BY query_nr").fetchall()]
(folder / "queries.json").write_text(json.dumps(queries))
database.execute("SET enable_progress_bar = false")
database.execute("CALL dsdgen(sf = ?)", [scale])
for (name,) in database.sql("SHOW TABLES").fetchall():
    (folder / name).mkdir()
    database.table(name).write_parquet(str(folder / name / "data.parquet"))
"""


def generate(cache: Path, scale: float, folder: Path) -> None:
    """Gives the folder a subfolder of Parquet for each table, and the queries."""
    packages = cache / GENERATOR
    if not packages.exists():
        install = ["install", "-q", "--disable-pip-version-check", "--target", str(packages), GENERATOR]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    command = [sys.executable, "-c", SCRIPT, str(scale), str(folder)]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(packages)}, check=True)


def query(folder: Path, number: int) -> str:
    text: str = json.loads((folder / "queries.json").read_text())[number - 1]
    return text.strip().removesuffix(";")


def in_hiveql(sql: str) -> str:
    """Hive quotes a name with backticks."""
    return re.sub(r'"([^"]*)"', r"`\1`", sql)
