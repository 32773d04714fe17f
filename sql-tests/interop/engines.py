"""Runs many steps in one process of Hive or combdb, and tells their outputs apart."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

MARK = "interop.step"
FAILURES = ("FAILED", "Failed with exception", "Exception in thread")
NOISE = ("WARNING", "Warning", "SLF4J")

Steps = dict[str, list[str]]
"""The statements of each step, by its name."""


@dataclass
class Output:
    rows: list[str]
    error: str | None = None


def run_hive(steps: Steps, folder: Path, *flags: str) -> dict[str, Output]:
    command = [str(Path(__file__).with_name("hive")), "--hiveconf", "hive.fetch.task.conversion=more", *flags]
    return run(command, steps, folder / "hive")


def run_combdb(steps: Steps, folder: Path) -> dict[str, Output]:
    return run([os.environ["COMBDB"], "--warehouse", str(folder / "combdb/warehouse")], steps, folder / "combdb")


def run(command: list[str], steps: Steps, home: Path) -> dict[str, Output]:
    home.mkdir(exist_ok=True)
    script = home / f"{len(list(home.glob('*.hql')))}.hql"
    marked = ([f"SET {MARK}={name}", f"SET {MARK}", *statements] for name, statements in [*steps.items(), ("end", [])])
    script.write_text("".join(f"{statement};\n" for step in marked for statement in step), encoding="utf-8")
    with script.with_suffix(".out").open("wb") as out:
        flags = ["-S", "--hiveconf", "hive.cli.errors.ignore=true", "-f", str(script)]
        environment = os.environ | {"HIVE_REF_HOME": str(home)}
        subprocess.run([*command, *flags], stdout=out, stderr=out, env=environment, cwd=home, check=False)

    outputs: dict[str, Output] = {}
    current = Output([])
    for line in script.with_suffix(".out").read_text(encoding="utf-8", errors="replace").split("\n"):
        if line.startswith(f"{MARK}="):
            current = outputs[line.removeprefix(f"{MARK}=")] = Output([])
        elif line.startswith(FAILURES):
            current.error = current.error or line
        elif not line.startswith(NOISE):
            current.rows.append(line)
    return {name: outputs.get(name, Output([], f"{command[0]} stopped early")) for name in steps}
