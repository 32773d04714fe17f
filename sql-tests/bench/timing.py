"""Runs one engine's part of a job a few times, and keeps the best."""

import multiprocessing
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack

from bench import peers
from bench.model import Command, Copy, Query, Run, Work

MAX_RUNS = 7
ENOUGH_SECONDS = 0.6
LONG_SECONDS = 3.0
"""A first run this long is not repeated, except on a JVM."""


def set_variables(variables: dict[str, str]) -> None:
    os.environ.update(variables)


class Peers:
    """Starts each peer's process when it is first needed."""

    def __init__(self, variables: dict[str, str] | None = None) -> None:
        self.variables = variables or {}
        self.processes: dict[str, ProcessPoolExecutor] = {}

    def run(self, name: str, work: Query | Copy) -> Run:
        if name not in self.processes:
            self.processes[name] = ProcessPoolExecutor(
                1, multiprocessing.get_context("spawn"), set_variables, (self.variables,)
            )
        try:
            outcome = self.processes[name].submit(peers.run_catching, name, work).result()
        except BrokenProcessPool:
            # A crash must not count against the peer's later queries.
            self.processes.pop(name).shutdown()
            raise
        if isinstance(outcome, str):
            raise RuntimeError(outcome)
        return outcome

    def close(self) -> None:
        for process in self.processes.values():
            process.shutdown()


def run_command(command: Command) -> Run:
    """The answer is the first line of output and the count of lines."""
    with ExitStack() as stack:
        stdin = stack.enter_context(command.stdin.open("rb")) if command.stdin else subprocess.DEVNULL
        stdout = stack.enter_context(command.stdout.open("wb")) if command.stdout else subprocess.PIPE
        start = time.perf_counter()
        process = subprocess.Popen(command.arguments, stdin=stdin, stdout=stdout)
        first, lines = b"", 0
        while process.stdout and (piece := process.stdout.read(1 << 16)):
            first, lines = first or piece, lines + piece.count(b"\n")
        if process.wait() != 0:
            raise RuntimeError(f"{command.arguments[0]} exited with {process.returncode}")
        seconds = time.perf_counter() - start
    answer = [[*first.partition(b"\n")[0].decode().split("\t"), str(lines)]] if command.shows_answer else None
    return Run(seconds, answer)


def better_of_two(run: Callable[[], Run]) -> Run:
    first = run()
    return first if first.seconds > ENOUGH_SECONDS else min(first, run(), key=lambda run: run.seconds)


def best_run(engine: str, work: Work, run: Callable[[Query | Copy], Run]) -> Run:
    runs: list[Run] = []
    least = 2 if engine == "Spark" else 1
    while len(runs) < least or (len(runs) < MAX_RUNS and sum(run.seconds for run in runs) < ENOUGH_SECONDS):
        if isinstance(work, Copy):
            shutil.rmtree(work.target.folder, ignore_errors=True)
            work.target.folder.mkdir()
        runs.append(run_command(work) if isinstance(work, Command) else run(work))
        least = max(least, 2 if runs[0].seconds < LONG_SECONDS else 1)
    return min(runs, key=lambda run: run.seconds)
