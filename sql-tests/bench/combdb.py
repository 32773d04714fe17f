"""A session of combdb that takes statements through a pipe."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.model import Copy, Query, Rows, Run, Table, hive_declaration

MARK = "bench.mark"
CHECKSUM = "SELECT count(1), sum(l_orderkey), sum(l_extendedprice), max(l_shipdate), sum(length(l_comment)) FROM {}"


def command(warehouse: Path) -> list[str]:
    return [os.environ["COMBDB"], "--warehouse", str(warehouse), "-S"]


class Combdb:
    def __init__(self, warehouse: Path, flags: Sequence[str] = (), variables: dict[str, str] | None = None) -> None:
        arguments = [*command(warehouse), *flags, "--hiveconf", "hive.cli.errors.ignore=true"]
        self.process = subprocess.Popen(
            arguments,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | (variables or {}),
        )
        self.declared: dict[str, Table] = {}

    def execute(self, *statements: str) -> Rows:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write("".join(f"{statement};\n" for statement in [*statements, f"SET {MARK}"]))
        self.process.stdin.flush()
        lines: list[str] = []
        for line in self.process.stdout:
            if line.startswith(MARK):
                if failure := next((line for line in lines if line.startswith("FAILED")), None):
                    raise RuntimeError(failure)
                return [line.split("\t") for line in lines if not line.startswith("WARNING")]
            lines.append(line.removesuffix("\n"))
        raise RuntimeError(f"combdb stopped: {' '.join(lines)}")

    def declare(self, table: Table) -> None:
        if self.declared.get(table.name) != table:
            self.execute(*hive_declaration(table))
            self.declared[table.name] = table

    def run(self, work: Query | Copy) -> Run:
        for table in work.tables if isinstance(work, Query) else [work.source, work.target]:
            self.declare(table)
        if isinstance(work, Copy):
            self.execute(*compression(work.target))
            work = Query([], f"INSERT INTO {work.target.name} SELECT * FROM {work.source.name}")
        return work.run("combdb", self.execute)

    def close(self) -> int | None:
        """Gives the process's peak memory in MB, where the system tells it."""
        status = Path(f"/proc/{self.process.pid}/status")
        peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
        self.process.communicate()
        return int(peak[1]) // 1024 if peak else None


def compression(table: Table) -> list[str]:
    if table.format == "parquet":
        return [f"SET parquet.compression={table.codec}"]
    if table.format == "orc" or table.codec == "none":
        return ["SET hive.exec.compress.output=false"]
    return ["SET hive.exec.compress.output=true", f"SET mapred.output.compression.codec={table.codec}"]


def run_once(work: Query | Copy) -> Run:
    with tempfile.TemporaryDirectory() as warehouse:
        session = Combdb(Path(warehouse))
        try:
            return session.run(work)
        finally:
            session.close()
