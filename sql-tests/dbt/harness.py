"""Starts a server, and runs dbt and statements against it."""

import importlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# It has no type stubs.
hive = importlib.import_module("pyhive.hive")


@dataclass
class Project:
    adapter: str
    folder: Path
    port: int

    def sql(self, statement: str) -> list[tuple[Any, ...]]:
        with closing(hive.connect("127.0.0.1", self.port)) as connection, closing(connection.cursor()) as cursor:
            cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else []

    def dbt(self, run: int, *arguments: str, refused: bool = False) -> dict[str, Any]:
        """Returns the result of each node, by its name. With `refused`, the models that must fail are enabled."""
        variables = json.dumps({"run": run, "outside": str(self.folder / "outside"), "refused": refused})
        # On that path, this package would hide dbt's own.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment |= {"COMBDB_PORT": str(self.port), "DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
        command = ["dbt", *arguments, "--target", self.adapter, "--vars", variables, "--no-use-colors"]
        done = subprocess.run(command, cwd=self.folder / "project", env=environment, capture_output=True, text=True)
        if done.returncode != int(refused):
            raise AssertionError(f"{' '.join(command)} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
        return {result["unique_id"].split(".", 2)[2]: result for result in self.artifact("run_results")["results"]}

    def artifact(self, name: str) -> Any:
        return json.loads((self.folder / "project" / "target" / f"{name}.json").read_text())


@contextmanager
def serving(adapter: str, folder: Path) -> Iterator[Project]:
    shutil.copytree(Path(__file__).parent / "project", folder / "project")
    (folder / "outside").mkdir()
    places = ["--warehouse", str(folder / "warehouse"), "--allow", str(folder / "outside")]
    command = [os.environ["COMBDB"], "serve", "--port", "0", *places]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            first_line = server.stderr.readline() if server.stderr else ""
            address = re.search(r":(\d+)/", first_line)
            if not address:
                raise AssertionError(first_line)
            yield Project(adapter, folder, int(address[1]))
        finally:
            server.kill()
