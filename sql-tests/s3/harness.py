"""What a test works in: a warehouse, a prefix on the server and a proxy, all its own."""

import os
import subprocess
import tempfile
import unittest
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import PIPE
from typing import Any, ClassVar

from s3.proxy import Kill, Moment, Proxy
from s3.server import BUCKET, Server

ROOT = Path(__file__).parents[2]
HANG_SECONDS = 900


def numbers(count: int) -> str:
    """A table of n, from 0."""
    return f"(SELECT posexplode(split(space({count - 1}), ' ')) AS (n, blank)) numbers"


LARGE = f"SELECT concat(100 + n, repeat('x', 100000)) AS s FROM {numbers(90)}"
"""90 rows that make a file of two parts."""


@dataclass
class Site:
    """Keys and folders are named from the prefix on. In SQL, ${s3} is the prefix's URL and ${tmp} a local folder."""

    folder: Path
    proxy: Proxy
    variables: dict[str, str]
    flags: list[str] = field(default_factory=list)

    @property
    def prefix(self) -> str:
        return f"{self.folder.name}/"

    @property
    def url(self) -> str:
        return f"s3a://{BUCKET}/{self.folder.name}"

    @property
    def environment(self) -> dict[str, str]:
        return os.environ | {"HOME": str(self.folder)} | self.variables

    @property
    def command(self) -> list[str]:
        definitions = ["-d", f"s3={self.url}", "-d", f"tmp={self.folder}"]
        return [os.environ["COMBDB"], "--warehouse", str(self.folder / "warehouse"), *definitions, *self.flags]

    def call(self, command: list[str], script: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command, input=script, capture_output=True, text=True, env=self.environment, cwd=ROOT, timeout=HANG_SECONDS
        )

    def run(self, *statements: str) -> subprocess.CompletedProcess[str]:
        return self.call([*self.command, "-S"], "".join(f"{statement};\n" for statement in statements))

    def sql(self, *statements: str) -> list[str]:
        done = self.run(*statements)
        assert done.returncode == 0, f"exit status {done.returncode}: {done.stderr}"
        return done.stdout.split("\n")[:-1]

    def error(self, *statements: str) -> str:
        done = self.run(*statements)
        assert done.returncode > 0 and "FAILED" in done.stderr and "panicked" not in done.stderr, done
        return done.stderr

    def pass_slt_files(self) -> None:
        """With their tables on S3."""
        warehouse = f"hive.metastore.warehouse.dir={self.url}"
        done = self.call([os.environ["COMBDB"], "test", *self.flags, "--hiveconf", warehouse, "sql-tests/slt"])
        assert done.returncode == 0, done.stdout + done.stderr

    def kill(self, number: int, moment: Moment, script: str) -> bool:
        """False if the script succeeded with fewer requests."""
        kill = Kill(number, moment, lambda: process.kill())
        with self.proxy.watch(kill):
            process = subprocess.Popen(
                [*self.command, "-S"], stdin=PIPE, stdout=PIPE, stderr=PIPE, env=self.environment
            )
            _, errors = process.communicate(script.encode(), HANG_SECONDS)
            self.proxy.drain()
        assert kill.is_done or process.returncode == 0, errors
        return kill.is_done

    def listed(self, operation: str, entries: str, under: str) -> dict[str, Any]:
        pages = self.proxy.behind.client.get_paginator(operation).paginate(Bucket=BUCKET, Prefix=self.prefix + under)
        found = (entry for page in pages for entry in page.get(entries, []))
        return {entry["Key"].removeprefix(self.prefix): entry for entry in found}

    def all_keys(self, under: str = "") -> list[str]:
        return sorted(self.listed("list_objects_v2", "Contents", under))

    def files(self, under: str = "") -> dict[str, int]:
        """The sizes of the keys, apart from folder markers and the trash."""
        found = sorted(self.listed("list_objects_v2", "Contents", under).items())
        return {key: entry["Size"] for key, entry in found if not key.endswith("/") and ".combdb-trash-" not in key}

    def leftovers(self) -> list[str]:
        """Staged keys, and unfinished multipart uploads."""
        uploads = [f"upload of {key}" for key in self.listed("list_multipart_uploads", "Uploads", "")]
        return [key for key in self.all_keys() if ".combdb-staging-" in key] + uploads

    def put(self, objects: Mapping[str, bytes | Path]) -> None:
        self.proxy.behind.put({self.prefix + key: body for key, body in objects.items()})

    def get(self, key: str) -> bytes:
        return bytes(self.proxy.behind.client.get_object(Bucket=BUCKET, Key=self.prefix + key)["Body"].read())


class Test(unittest.TestCase):
    server: ClassVar[Server]
    maxDiff = 4000

    @contextmanager
    def new_site(self) -> Iterator[Site]:
        """Whatever happens in it, nothing may be left over at the end."""
        with tempfile.TemporaryDirectory(prefix="combdb-s3-") as folder, Proxy(self.server) as proxy:
            site = Site(Path(folder), proxy, proxy.front.variables)
            yield site
            self.assertEqual(site.leftovers(), [])

    def setUp(self) -> None:
        self.stack = ExitStack()
        self.addCleanup(self.stack.close)
        self.site = self.stack.enter_context(self.new_site())
        self.sql, self.watch = self.site.sql, self.site.proxy.watch

    def run(self, result: unittest.TestResult | None = None) -> unittest.TestResult | None:
        """An interrupt too must stop the test's proxy and daemons."""
        try:
            return super().run(result)
        finally:
            self.doCleanups()

    def assertRows(self, query: str, *rows: str) -> None:
        """In any order, with blanks for tabs."""
        self.assertEqual(sorted(row.replace("\t", " ") for row in self.sql(query)), sorted(rows))
