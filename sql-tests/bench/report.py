"""The results as Markdown tables and as a chart."""

import math
import os
import platform
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

ON_PARQUET = "DuckDB on Parquet"


@dataclass
class Result:
    name: str
    suite: str | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    """For each engine that finished."""
    failed: list[str] = field(default_factory=list)
    """The engines that gave an error, ran out of time or answered wrongly."""
    parquet_seconds: float | None = None
    """DuckDB's, on a Parquet copy of the job's ORC."""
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


@dataclass(frozen=True)
class Suite:
    name: str
    results: list[Result]

    @property
    def ratios(self) -> dict[str, float]:
        """Of the queries that combdb and a peer both answered."""
        return {result.name: result.ratio for result in self.results if result.ratio}


def against_parquet(result: Result) -> Result:
    seconds = {name: time for name, time in result.seconds.items() if name == "combdb"}
    seconds |= {ON_PARQUET: result.parquet_seconds} if result.parquet_seconds else {}
    failed = [name for name in ["combdb", ON_PARQUET] if name not in seconds or name in result.failed]
    return replace(result, seconds=seconds, failed=failed)


def suites(results: list[Result]) -> list[Suite]:
    found = []
    for name in dict.fromkeys(result.suite for result in results if result.suite):
        members = [result for result in results if result.suite == name]
        found.append(Suite(name, members))
        if any(result.parquet_seconds for result in members):
            found.append(Suite(f"{name} against {ON_PARQUET}", [against_parquet(result) for result in members]))
    return found


def suite_row(suite: Suite) -> str:
    ratios = suite.ratios
    compared = [result for result in suite.results if result.ratio]
    failures = Counter(engine for result in suite.results for engine in result.failed)
    worst = min(ratios, key=ratios.__getitem__, default=None)
    cells = [
        suite.name,
        f"{len(ratios)} of {len(suite.results)}",
        f"{geometric_mean(ratios.values()):.2f}x" if ratios else "none",
        f"{worst} {ratios[worst]:.2f}x" if worst else "none",
        str(sum(ratio < 1 for ratio in ratios.values())),
        f"{sum(result.seconds['combdb'] for result in compared):.3f}",
        f"{sum(result.seconds[result.peer] for result in compared if result.peer):.3f}",
        ", ".join(f"{engine} {count}" for engine, count in sorted(failures.items())) or "none",
        str(max(result.peak_megabytes or 0 for result in suite.results) or ""),
    ]
    return markdown(cells)


def row(result: Result) -> str:
    def cell(engine: str) -> str:
        size = f" ({result.sizes[engine] / 1e6:.0f} MB)" if engine in result.sizes else ""
        return f"{result.seconds[engine]:.3f}{size}" if engine in result.seconds else "failed"

    peers = sorted((name for name in result.seconds if name != "combdb"), key=result.seconds.__getitem__)
    times = [f"{name} {cell(name)}" for name in [*peers, *result.failed] if name != "combdb"]
    times += [f"({ON_PARQUET} {result.parquet_seconds:.3f})"] if result.parquet_seconds else []
    cells = [
        result.name,
        cell("combdb"),
        ", ".join(times),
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


def tables(results: list[Result], scale: float) -> str:
    """The suites, the jobs that stand alone, and then the suites' queries."""

    def jobs(title: str, members: list[Result]) -> str:
        names = f"| {title} | combdb, seconds | peers, fastest first | speed-up | combdb's peak MB |"
        return "\n".join([names, "|---|--:|---|--:|--:|", *map(row, members)])

    parts = [machine(scale)]
    queries = [result for result in results if result.suite]
    if queries:
        names = ["suite", "queries compared", "speed-up, geometric mean", "worst query", "under 1x"]
        names += ["combdb, seconds", "fastest peers, seconds", "failed or wrong", "combdb's peak MB"]
        parts.append("\n".join([heading(names), *map(suite_row, suites(results))]))
        parts.append(
            "Each query is compared with the fastest peer that answered it correctly. "
            "The seconds are sums over the queries compared."
        )
    if alone := [result for result in results if not result.suite]:
        parts.append(jobs("job", alone))
    if queries:
        parts.append(jobs("query", queries))
    return "\n\n".join(parts)


def chart(results: list[Result]) -> str:
    """The scale is logarithmic and even about 1x, so that a loss is as long as a win of the same factor."""
    width, reach, y = 900, 16, 40
    shapes: list[str] = []

    def x(ratio: float) -> float:
        return round(640 + 55 * math.log2(min(max(ratio, 1 / reach), reach)), 1)

    def colour(ratio: float | None) -> str:
        return "#2a7ab0" if ratio and ratio >= 1 else "#c8553d"

    def factor(ratio: float) -> str:
        return f"{ratio:.2f}x faster" if ratio >= 1 else f"{1 / ratio:.2f}x slower"

    def label(text: str, style: str = "", indent: int = 0) -> None:
        nonlocal y
        y += 18
        shapes.append(f'<text x="{10 + indent}" y="{y + 4}" {style}>{text}</text>')

    def bar(name: str, ratio: float | None, is_failed: bool = False, indent: int = 0) -> None:
        label(name, indent=indent)
        text = factor(ratio) if ratio else "failed" if is_failed else "no peer"
        shapes.append(f'<text x="400" y="{y + 4}" text-anchor="end" fill="{colour(ratio)}">{text}</text>')
        if ratio:
            shapes.append(f'<path d="M{x(1)} {y}H{x(ratio)}" stroke="{colour(ratio)}" stroke-width="12"/>')

    bold = 'font-weight="bold"'
    if whole := suites(results):
        label("Whole workloads: geometric mean, and a dot per query", bold)
    for suite in whole:
        ratios, failures = suite.ratios, sum(bool(result.problems) for result in suite.results)
        bar(suite.name, geometric_mean(ratios.values()) if ratios else None, failures > 0)
        if ratios:
            losses = f"slower in {sum(ratio < 1 for ratio in ratios.values())} of {len(ratios)}"
            label(losses + (f", failed {failures} more" if failures else ""), indent=14)
            for ratio in ratios.values():
                shapes.append(f'<circle cx="{x(ratio)}" cy="{y}" r="3" fill="{colour(ratio)}" opacity="0.5"/>')
            worst = min(ratios, key=ratios.__getitem__)
            bar(f"worst: {worst}", ratios[worst], indent=14)
        y += 8
    if alone := [result for result in results if not result.suite]:
        label("Single jobs", bold)
    for result in alone:
        bar(result.name, result.ratio, bool(result.problems))

    height = y + 16
    frame = [f'<rect width="{width}" height="{height}" fill="white"/>']
    frame.append('<text x="10" y="16">combdb against the fastest peer</text>')
    frame.append(f'<text x="{x(1 / 4)}" y="16" text-anchor="middle" fill="{colour(1 / 4)}">slower</text>')
    frame.append(f'<text x="{x(4)}" y="16" text-anchor="middle" fill="{colour(4)}">faster</text>')
    for power in range(-4, 5):
        frame.append(f'<path d="M{x(2**power)} 40V{height}" stroke="{"#ddd" if power else "#666"}"/>')
        frame.append(f'<text x="{x(2**power)}" y="35" text-anchor="middle">{2 ** abs(power)}x</text>')
    attributes = (
        f'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12"'
    )
    return "\n".join([f"<svg {attributes}>", *frame, *shapes, "</svg>", ""])
