#!/usr/bin/env python3
"""Runs Apache Hive's own query tests (clientpositive) on a Hive-compatible command line.

  qtests.py REPO BINARY [NAME-GLOB ...] [--show] [--every N]

REPO is a git repository of Hive 3.1 (mr3project/hive-mr3). Each test runs in a fresh warehouse as
`BINARY --warehouse DIR -S -f SCRIPT` and passes where every statement succeeds and every query gives
the recorded rows (in any order; fractions to nine digits). EXPLAIN, SHOW and DESCRIBE are left out,
and so are tests that need Java classes, a cluster or paths outside their folder. The suite is split in
two by name: this half guides fixes, and the other is kept unread to check that they carry over.
"""

import argparse
import collections
import concurrent.futures
import fnmatch
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "hive-qtests"
QUERIES, RESULTS, DATA = "ql/src/test/queries/clientpositive", "ql/src/test/results/clientpositive", "data/files"
# Text read exactly as Hive reads it, then what the suite's own configuration changes from a stock Hive.
SETTINGS = """set combdb.text.exact=true;
set hive.default.nulls.last=true;
set hive.exec.dynamic.partition.mode=nonstrict;
set hive.default.rcfile.serde=org.apache.hadoop.hive.serde2.columnar.ColumnarSerDe;
"""
OUT_OF_SCOPE = re.compile(r"""(?imx)
    ^\s*(dfs\b|!|add\s+(jar|file|archive)|source\b|grant\b|revoke\b|repl\b|lock\b|export\b|import\b|reload\b)
  | create\s+(temporary\s+)?function | create\s+(role|index|resource\s+plan|materialized) | stored\s+by
  | \b(reflect2?|java_method|ptf|noop\w*|matchpath|compute_stats|test_\w+|ds_\w+)\s*\(
  | thrift | contrib | \w:// | \$\{(system|env): | hive\.(test|security|exec\.\w+\.hooks) | qt:(?!dataset)
  | (location|directory|inpath)\s+['"]/ | --!\s*qt:disabled""")
NOT_RUN = re.compile(r"(?i)(explain|show|desc|describe)\b")
IS_QUERY = re.compile(r"(?i)[(\s]*(select|with|from|values)\b")
UNSTABLE = re.compile(
    r"(?i)\brand\s*\(|current_(date|time|user)|unix_timestamp\s*\(\s*\)|__(file|offset|id)\b"
    r"|input__|block__|uuid\s*\(|version\s*\(|tablesample\s*\(\s*[\d.]+\s*(percent|[bkmg])"
)
TOKEN = re.compile(r"""(?s)'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|--[^\n]*|\\;|.""")
FRACTION = re.compile(r"-?\d+\.\d+(?:E-?\d+)?")
MARK = "~~ next query ~~"

Queries = list[tuple[str, list[str]]]
"""Each query of a test, with its recorded rows."""


def unpack(repo: str) -> None:
    if (CACHE / "ready").exists():
        return
    listing = subprocess.run(
        ["git", "-C", repo, "ls-tree", "-r", "-z", "HEAD", QUERIES, RESULTS, DATA],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    git = subprocess.Popen(["git", "-C", repo, "cat-file", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert git.stdin and git.stdout
    for entry in filter(None, listing.split("\0")):
        about, name = entry.split("\t", 1)
        git.stdin.write(about.split()[2].encode() + b"\n")
        git.stdin.flush()
        header = git.stdout.readline().split()
        if header[-1] != b"missing":
            (CACHE / name).parent.mkdir(parents=True, exist_ok=True)
            (CACHE / name).write_bytes(git.stdout.read(int(header[2]) + 1)[:-1])
    git.communicate()
    (CACHE / "ready").touch()


def read(path: Path) -> str:
    return path.read_bytes().decode(errors="replace")


def statements(script: str) -> list[str]:
    script = re.sub(r"(?m)^\s*--.*$", "", script)
    tokens = ("\0" if t == ";" else t for t in TOKEN.findall(script) if not t.startswith("--"))
    return [s.strip() for s in "".join(tokens).split("\0") if s.strip()]


def key(statement: str) -> str:
    return re.sub(r"[\s\\;]", "", "".join(statements(statement)))


def recorded(text: str) -> dict[str, collections.deque[list[str]]]:
    """Maps each statement of a .q.out file to the rows that it printed, one list for each time it ran."""
    rows: dict[str, collections.deque[list[str]]] = collections.defaultdict(collections.deque)
    for block in re.split(r"(?m)^PREHOOK: query: ", text)[1:]:
        parts = re.split(r"(?m)^POSTHOOK: type: .*\n", block, maxsplit=1)
        if len(parts) == 2:
            lines = [
                line
                for line in parts[1].split("\n")[:-1]
                if not line.startswith(("POSTHOOK: ", "#### A masked", "Warning: ", "WARNING: "))
            ]
            rows[key(block.split("\nPREHOOK: type:")[0])].append(lines)
    return rows


def load(name: str) -> tuple[str, Queries] | None:
    """A test's script and its queries, each with its recorded rows; None where it is out of scope."""
    text = read(CACHE / QUERIES / f"{name}.q")
    results = [p for d in ("llap", ".", "tez") if (p := CACHE / RESULTS / d / f"{name}.q.out").exists()]
    if not results or OUT_OF_SCOPE.search(text) or re.search(r"(?i)SORT_AND_HASH|HASH_QUERY|cli\.print\.header", text):
        return None
    script, queries, rows = [SETTINGS], [], recorded(read(results[0]))
    datasets = re.split("[,:]", ",".join(re.findall(r"qt:dataset:(\S+)", text)))
    for dataset in dict.fromkeys(filter(None, datasets)):
        loader = CACHE / DATA / "datasets" / dataset / "load.hive.sql"
        if not loader.exists() or OUT_OF_SCOPE.search(read(loader)):
            return None
        script += [s + ";" for s in statements(read(loader)) if not s.lower().startswith("analyze")]
    for statement in statements(text):
        if NOT_RUN.match(statement) or re.fullmatch(r"(?i)set(\s+[^=]*)?", statement):
            continue
        if IS_QUERY.match(statement) and not re.search(r"(?i)\binsert\s+(into|overwrite)\b", statement):
            if not rows[key(statement)]:
                return None
            queries.append((statement, rows[key(statement)].popleft()))
            script.append(f"select '{MARK}';")
        script.append(statement + ";")
    return ("\n".join(script), queries) if any(lines for _, lines in queries) else None


def differs(query: str, got: list[str], wanted: list[str]) -> bool:
    if UNSTABLE.search(query) or any("###" in line for line in wanted):
        return False
    if re.search(r"(?i)\blimit\b", query) and not re.search(r"(?i)\border\s+by\b", query):
        return len(got) != len(wanted)
    return comparable(got) != comparable(wanted)


def comparable(lines: list[str]) -> list[str]:
    def shorten(number: re.Match[str]) -> str:
        return f"{float(number[0]):.9g}" if len(number[0]) > 11 else number[0]

    return sorted(FRACTION.sub(shorten, line) for line in lines)


def run(binary: str, name: str, script: str, queries: Queries) -> tuple[str, str | None]:
    """Returns the test's name and why it failed, or None."""
    with tempfile.TemporaryDirectory(dir=CACHE) as root:
        shutil.copytree(CACHE / DATA, f"{root}/{DATA}", copy_function=os.link)
        folder = Path(root, "itests/qtest")
        folder.mkdir(parents=True)
        (folder / "test.hql").write_text(script)
        command = [
            binary,
            "--warehouse",
            f"{root}/warehouse",
            "--hiveconf",
            f"test.data.dir={root}/{DATA}",
            "-S",
            "-f",
            "test.hql",
        ]
        try:
            done = subprocess.run(
                command,
                cwd=folder,
                capture_output=True,
                timeout=180,
                stdin=subprocess.DEVNULL,
                env={**os.environ, "TZ": "US/Pacific"},
            )
        except subprocess.TimeoutExpired:
            return name, "no answer in 180 s"
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or [f"exit {done.returncode}"]
        return name, next((line for line in lines if line.startswith("FAILED")), lines[-1])
    answers = done.stdout.decode(errors="replace").split(MARK + "\n")[1:]
    if len(answers) != len(queries):
        return name, f"answered {len(answers)} of {len(queries)} queries"
    for (query, wanted), answer in zip(queries, answers, strict=True):
        got = answer.split("\n")[:-1]
        if differs(query, got, wanted):
            extra = collections.Counter(comparable(got)) - collections.Counter(comparable(wanted))
            lacking = collections.Counter(comparable(wanted)) - collections.Counter(comparable(got))
            rows = f"  got    {list(extra)[:3]}\n  wanted {list(lacking)[:3]}"
            return name, f"wrong rows: {' '.join(query.split())}\n{rows}"
    return name, None


def main(half: int = 0) -> tuple[int, int]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repo")
    parser.add_argument("binary")
    parser.add_argument("globs", nargs="*", default=["*"])
    parser.add_argument("--show", action="store_true", help="print each failure in full")
    parser.add_argument("--every", type=int, default=1, help="run every Nth test only")
    options = parser.parse_args()
    unpack(options.repo)
    names = [
        p.stem
        for p in sorted((CACHE / QUERIES).glob("*.q"))
        if zlib.crc32(p.stem.encode()) % 2 == half and any(fnmatch.fnmatch(p.stem, glob) for glob in options.globs)
    ]
    tests = [(name, *test) for name in names if (test := load(name))][:: options.every]
    binary, failed = os.path.abspath(options.binary), 0
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        for name, reason in pool.map(lambda test: run(binary, *test), tests):
            if reason:
                failed += 1
                print(f"{name}: {reason if options.show else reason.splitlines()[0][:150]}", flush=True)
    print(f"{len(tests) - failed} passed, {failed} failed")
    return len(tests) - failed, len(tests)


if __name__ == "__main__":
    passed, total = main()
    sys.exit(passed < total or not total)
