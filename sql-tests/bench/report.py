"""The results as a Markdown table and as a chart."""

import math
import os
import platform
import re
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path


@dataclass
class Result:
    name: str
    seconds: dict[str, float] = field(default_factory=dict)
    """For each engine that finished."""
    sizes: dict[str, int] = field(default_factory=dict)
    peak_megabytes: int | None = None
    problems: list[str] = field(default_factory=list)
    """combdb's errors, and answers that differ."""

    @property
    def peer(self) -> str | None:
        return min((name for name in self.seconds if name != "combdb"), key=self.seconds.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        is_sound = self.peer and "combdb" in self.seconds and not self.problems
        return self.seconds[self.peer] / self.seconds["combdb"] if self.peer and is_sound else None


def total(name: str, results: list[Result]) -> Result:
    """An engine counts only if it finished every job."""
    engines = [engine for engine in results[0].seconds if all(engine in result.seconds for result in results)]
    return Result(
        f"{name} ({len(results)} queries)",
        {engine: sum(result.seconds[engine] for result in results) for engine in engines},
        peak_megabytes=max(result.peak_megabytes or 0 for result in results) or None,
        problems=[problem for result in results for problem in result.problems],
    )


def row(result: Result) -> str:
    def cell(engine: str) -> str:
        size = f" ({result.sizes[engine] / 1e6:.0f} MB)" if engine in result.sizes else ""
        return f"{result.seconds[engine]:.3f}{size}" if engine in result.seconds else "failed"

    peers = sorted((name for name in result.seconds if name != "combdb"), key=result.seconds.__getitem__)
    cells = [
        result.name,
        cell("combdb"),
        ", ".join(f"{name} {cell(name)}" for name in peers) or "failed",
        f"{result.ratio:.2f}x" if result.ratio else "none",
        str(result.peak_megabytes or ""),
    ]
    return markdown(cells)


def markdown(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def heading(names: list[str]) -> str:
    """Of a table of names and then numbers."""
    return f"{markdown(names)}\n|---|{'--:|' * (len(names) - 1)}"


def machine(scale: float) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    peers = ", ".join(f"{name} {version(name)}" for name in ["duckdb", "polars", "chdb", "datafusion", "pyspark"])
    return f"Scale {scale:g}, on {os.cpu_count()} cores of {model[1] if model else platform.machine()}; {peers}."


def table(results: list[Result], scale: float) -> str:
    return "\n".join(
        [
            machine(scale),
            "",
            "| job | combdb, seconds | peers, fastest first | speed-up | combdb's peak MB |",
            "|---|--:|---|--:|--:|",
            *map(row, results),
        ]
    )


def chart(results: list[Result]) -> str:
    """A bar for each job, from 1x, on a logarithmic scale."""

    def x(ratio: float) -> float:
        return round(360 + 70 * math.log2(min(max(ratio, 1 / 4), 32)), 1)

    bars = [(result, result.ratio) for result in results if result.ratio]
    height = 50 + 18 * len(bars)
    shapes = [f'<rect width="780" height="{height}" fill="white"/>']
    shapes.append('<text x="10" y="16">Speed-up over the fastest peer. Below 1x, combdb is slower.</text>')
    for ratio in [0.25, 0.5, 1, 2, 4, 8, 16, 32]:
        shapes.append(f'<path d="M{x(ratio)} 40V{height}" stroke="#ddd"/>')
        shapes.append(f'<text x="{x(ratio)}" y="35" text-anchor="middle">{ratio:g}x</text>')
    for number, (result, ratio) in enumerate(bars):
        y, colour = 52 + 18 * number, "#2a7ab0" if ratio >= 1 else "#c8553d"
        shapes.append(f'<text x="10" y="{y + 4}">{result.name}</text>')
        shapes.append(f'<text x="210" y="{y + 4}" text-anchor="end">{ratio:.2f}x</text>')
        shapes.append(f'<path d="M{x(1)} {y}H{x(ratio)}" stroke="{colour}" stroke-width="12"/>')
    attributes = (
        f'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 {height}" font-family="sans-serif" font-size="12"'
    )
    return "\n".join([f"<svg {attributes}>", *shapes, "</svg>", ""])
