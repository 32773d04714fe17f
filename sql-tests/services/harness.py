"""What a test works in: a database and a home of its own, and proxies before the two services."""

import itertools
import os
import subprocess
import tempfile
import unittest
from contextlib import ExitStack, closing
from pathlib import Path
from subprocess import PIPE
from typing import ClassVar

from s3.daemons import HOST
from services.proxy import Proxy
from services.servers import NAME_SERVICE, Services, name_service, write_site_file

HANG_SECONDS = 600
NUMBERS = itertools.count()


class Test(unittest.TestCase):
    """In SQL, ${db} is the database, ${hdfs} a folder on HDFS, and ${tmp} a local folder. combdb reaches the name
    service through `name_node`, and the metastore through `metastore`."""

    services: ClassVar[Services]
    maxDiff = 4000

    def setUp(self) -> None:
        self.stack = ExitStack()
        self.addCleanup(self.stack.close)
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory(prefix="combdb-services-")))
        self.name_node = self.stack.enter_context(closing(Proxy(self.services.hdfs_port)))
        self.metastore = self.stack.enter_context(closing(Proxy(self.services.metastore_port)))
        write_site_file(self.folder / "conf/hdfs-site.xml", name_service(self.name_node.port))
        self.variables = {"XDG_STATE_HOME": str(self.folder / "state"), "HADOOP_CONF_DIR": str(self.folder / "conf")}
        self.flags = ["--metastore", f"thrift://{HOST}:{self.metastore.port}"]
        self.new_names()

    def new_names(self) -> None:
        self.database = f"test{next(NUMBERS)}"
        self.url = f"hdfs://{NAME_SERVICE}/{self.database}"

    def create_database(self, *statements: str) -> None:
        self.new_names()
        self.sql("CREATE DATABASE ${db} LOCATION '${hdfs}/${db}.db'", "USE ${db}", *statements, in_database=False)

    def start(self, *statements: str, in_database: bool = True) -> subprocess.Popen[str]:
        names = {"db": self.database, "hdfs": self.url, "tmp": self.folder}
        command = [os.environ["COMBDB"], "-S", *self.flags, *(f"-d{name}={value}" for name, value in names.items())]
        script = self.folder / f"{next(NUMBERS)}.sql"
        script.write_text(";\n".join([*(["USE ${db}"] if in_database else []), *statements]))
        environment = os.environ | {"HOME": str(self.folder)} | self.variables
        return subprocess.Popen(
            [*command, "-f", script], stdout=PIPE, stderr=PIPE, text=True, env=environment, cwd=self.folder
        )

    def sql(self, *statements: str, in_database: bool = True) -> list[str]:
        """The rows, with blanks for tabs."""
        process = self.start(*statements, in_database=in_database)
        rows, errors = process.communicate(timeout=HANG_SECONDS)
        self.assertEqual(process.returncode, 0, errors)
        return rows.replace("\t", " ").split("\n")[:-1]

    def error(self, *statements: str, in_database: bool = True) -> str:
        process = self.start(*statements, in_database=in_database)
        _, errors = process.communicate(timeout=HANG_SECONDS)
        self.assertTrue(process.returncode > 0 and "panicked" not in errors, (statements, errors))
        return errors

    def assertRows(self, query: str, *rows: str) -> None:
        """In any order."""
        self.assertEqual(sorted(self.sql(query)), sorted(rows))
