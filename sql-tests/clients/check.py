"""Checks `combdb serve` with Hive's real clients: PyHive (also under SQLAlchemy and pandas), impyla and BeeLine."""

import argparse
import datetime
import decimal
import importlib
import re
import subprocess
import sysconfig
import tempfile
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

# These have no type stubs.
hive, impyla, pandas, sqlalchemy = map(importlib.import_module, ["pyhive.hive", "impala.dbapi", "pandas", "sqlalchemy"])

HOST = "127.0.0.1"
SETUP = """
CREATE TABLE people (name STRING, age INT, pay DECIMAL(6,2), seen TIMESTAMP, tags ARRAY<STRING>) STORED AS ORC;
INSERT INTO people SELECT '花子', 30, 1.5, TIMESTAMP '2020-01-02 03:04:05', array('a');
INSERT INTO people (name) VALUES ('Bob');
CREATE TABLE numbers AS SELECT posexplode(split(space(999), ' ')) AS (n, blank);
"""
PEOPLE = "SELECT name, age, pay, seen FROM people ORDER BY name"
PEOPLE_ROWS = [
    ("Bob", None, None, None),
    ("花子", 30, decimal.Decimal("1.50"), datetime.datetime(2020, 1, 2, 3, 4, 5)),
]
ENDLESS = "SELECT sum(a.n ^ b.n ^ c.n ^ d.n) FROM numbers a, numbers b, numbers c, numbers d"

options = argparse.Namespace()


class Server:
    """A running server, and the folder that holds its warehouse."""

    def __init__(self, folder: Path, port: int, pid: int) -> None:
        self.folder, self.port, self.pid = folder, port, pid

    def connect(self, **arguments: Any) -> Any:
        return closing(hive.connect(HOST, self.port, **arguments))

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def beeline(self, url_suffix: str, script: str) -> str:
        (self.folder / "script.hql").write_text(script)
        url = f"jdbc:hive2://{HOST}:{self.port}/default{url_suffix}"
        flags = ["-u", url, "-n", "ann", "-p", "secret", "--outputformat=csv2", "-f", str(self.folder / "script.hql")]
        jars = f"{sysconfig.get_path('purelib')}/pyspark/jars/*"
        java = ["java", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", f"-Duser.home={self.folder}", "-cp", jars]
        command = [*java, "org.apache.hive.beeline.BeeLine", *flags]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
        if done.returncode:
            raise AssertionError(done.stdout + done.stderr)
        return done.stdout


@contextmanager
def serving(*flags: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([options.binary, "--warehouse", f"{folder}/warehouse", "-S", "-e", SETUP], check=True)
        command = [options.binary, "serve", "--warehouse", f"{folder}/warehouse", "--port", "0", *flags]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                first_line = process.stderr.readline() if process.stderr else ""
                address = re.search(r":(\d+)/", first_line)
                if not address:
                    raise AssertionError(first_line)
                yield Server(Path(folder), int(address[1]), process.pid)
            finally:
                process.kill()


def fetch(connection: Any, statement: str) -> list[tuple[Any, ...]]:
    with closing(connection.cursor()) as cursor:
        cursor.execute(statement)
        return list(cursor.fetchall())


class Clients(unittest.TestCase):
    def setUp(self) -> None:
        self.server = self.enterContext(serving())

    def test_pyhive(self) -> None:
        for auth in ["NONE", "NOSASL"]:
            with self.server.connect(auth=auth, configuration={"set:hivevar:x": "7"}) as connection:
                self.assertEqual(fetch(connection, PEOPLE), PEOPLE_ROWS)
                self.assertEqual(fetch(connection, "SELECT ${x}, CAST('ab' AS BINARY), true"), [(7, b"ab", True)])
                self.assertEqual(fetch(connection, "SELECT tags FROM people WHERE age = 30"), [('["a"]',)])
                with self.assertRaisesRegex(hive.OperationalError, "42S02.*Table not found"):
                    fetch(connection, "SELECT * FROM nope")

    def test_pyhive_logs_and_cancel(self) -> None:
        with self.server.connect() as connection, closing(connection.cursor()) as cursor:
            cursor.execute("INSERT INTO people (name) VALUES ('Carol')")
            self.assertIn("numRows", "".join(cursor.fetch_logs()))
            cursor.execute(ENDLESS, async_=True)
            self.assertEqual(cursor.poll().operationState, hive.ttypes.TOperationState.RUNNING_STATE)
            cursor.cancel()
            while (state := cursor.poll().operationState) == hive.ttypes.TOperationState.RUNNING_STATE:
                pass
            self.assertEqual(state, hive.ttypes.TOperationState.CANCELED_STATE)

    def test_sqlalchemy_and_pandas(self) -> None:
        engine = sqlalchemy.create_engine(f"hive://{HOST}:{self.server.port}/default")
        self.addCleanup(engine.dispose)
        inspector = sqlalchemy.inspect(engine)
        self.assertEqual(inspector.get_table_names(), ["numbers", "people"])
        self.assertEqual([column["name"] for column in inspector.get_columns("numbers")], ["n", "blank"])
        frame = pandas.DataFrame({"id": [1, 2], "word": ["it's", "b"], "share": [0.5, 1.25]})
        frame.to_sql("frame", engine, index=False, method="multi")
        pandas.testing.assert_frame_equal(pandas.read_sql("SELECT * FROM frame ORDER BY id", engine), frame)

    def test_impyla(self) -> None:
        for auth in ["PLAIN", "NOSASL"]:
            with closing(impyla.connect(HOST, self.server.port, auth_mechanism=auth)) as connection:
                self.assertEqual(fetch(connection, PEOPLE), PEOPLE_ROWS)
                self.assertEqual(len(fetch(connection, "SELECT a.n FROM numbers a, numbers b WHERE b.n < 25")), 25_000)
                with closing(connection.cursor()) as cursor:
                    self.assertTrue(cursor.ping() and cursor.database_exists("default"))
                    self.assertTrue(cursor.table_exists("people"))
                    self.assertEqual(cursor.get_table_schema("numbers"), [("n", "INT"), ("blank", "STRING")])

    def test_beeline(self) -> None:
        script = f"{PEOPLE};\nCREATE TABLE made (a CHAR(2));\n!tables\n!columns made\n!primarykeys made\n!typeinfo\n"
        for suffix in ["", ";auth=noSasl"]:
            output = self.server.beeline(suffix, script + "DROP TABLE made;\n")
            for wanted in ["name,age,pay,seen", "花子,30,1.50,2020-01-02 03:04:05", "made,TABLE", "made,a,1,CHAR"]:
                self.assertIn(wanted, output)

    def test_fifty_clients_at_once(self) -> None:
        def work(number: int, connection: Any) -> None:
            with closing(connection.cursor()) as cursor:
                cursor.execute(f"SET hivevar:mine={number}")
                cursor.execute("INSERT INTO people (name, age) VALUES ('client', ${mine})")
            self.assertEqual(fetch(connection, "SELECT n FROM numbers WHERE n = ${mine}"), [(number,)])

        connections = [self.enterContext(self.server.connect()) for _ in range(50)]
        with ThreadPoolExecutor(len(connections)) as pool:
            list(pool.map(work, range(len(connections)), connections))
        self.assertEqual(fetch(connections[0], "SELECT count(DISTINCT age) FROM people WHERE name = 'client'"), [(50,)])

    def test_a_million_rows_in_flat_memory(self) -> None:
        def count_rows(thousands: int) -> int:
            with self.server.connect(auth="NOSASL") as connection, closing(connection.cursor()) as cursor:
                cursor.arraysize = 10_000
                cursor.execute(f"SELECT concat(a.n, space(200), b.n) FROM numbers a, numbers b WHERE b.n < {thousands}")
                return sum(len(page) for page in iter(cursor.fetchmany, []))

        self.assertEqual(count_rows(200), 200_000)
        before = self.server.peak_megabytes()
        self.assertEqual(count_rows(1000), 1_000_000)
        after = self.server.peak_megabytes()
        print(
            f"peak memory: {before:.0f} MB after 200,000 rows, {after:.0f} MB after 1,000,000 ... ", end="", flush=True
        )
        self.assertLess(after - before, 64)


class Shapes(unittest.TestCase):
    """SHOW and DESCRIBE, cell for cell, since tools parse them."""

    def setUp(self) -> None:
        self.server = self.enterContext(serving())
        self.connection = self.enterContext(self.server.connect())
        self.cursor = self.enterContext(closing(self.connection.cursor()))
        self.cursor.execute(r"""CREATE TABLE t (id INT NOT NULL COMMENT 'a\t"b"\nc') PARTITIONED BY (p STRING)""")
        self.cursor.execute("INSERT INTO t VALUES (7, 'x')")
        self.cursor.execute("CREATE VIEW v AS SELECT id\nFROM t")

    def rows(self, statement: str) -> list[tuple[Any, ...]]:
        return fetch(self.connection, statement)

    def assert_holds(self, statement: str, wanted: list[tuple[Any, ...]]) -> None:
        rows = self.rows(statement)
        self.assertIn(wanted[0], rows)
        self.assertEqual(rows[rows.index(wanted[0]) :][: len(wanted)], wanted)

    def test_columns_are_escaped_and_not_padded(self) -> None:
        first, second = ("id", "int", r"a\t\"b\"\nc"), ("p", "string", "")
        blank, header = ("", None, None), ("# col_name", "data_type", "comment")
        partitions = [blank, ("# Partition Information", None, None), header, second]
        self.assertEqual(self.rows("DESCRIBE t"), [first, second, *partitions])
        self.assert_holds("DESCRIBE EXTENDED t PARTITION (p='x')", [first, second, *partitions, blank])
        self.assert_holds("DESCRIBE FORMATTED t", [header, first, *partitions, blank])
        self.assertEqual(self.rows("DESCRIBE t id"), [("id", "int", "from deserializer")])
        self.assertEqual(self.rows("SHOW COLUMNS IN t"), [("id",), ("p",)])

    def test_sections_stay_padded(self) -> None:
        def pair(label: str, value: str) -> tuple[Any, ...]:
            return (label.ljust(20), value.ljust(20), None)

        details = [("# Detailed Table Information", None, None), pair("Database:", "default")]
        self.assert_holds("DESCRIBE FORMATTED t", [*details, pair("OwnerType:", "USER")])
        self.assert_holds("DESCRIBE FORMATTED t", [("", "numPartitions".ljust(20), "1".ljust(20))])
        not_null = [pair("Table:", "default.t"), pair("Constraint Name:", "nn_t_1"), pair("Column Name:", "id")]
        self.assert_holds("DESCRIBE FORMATTED t", [("# Not Null Constraints", None, None), *not_null])
        query = [pair("Original Query:", "SELECT id"), ("", " " * 20, "FROM t".ljust(20))]
        self.assert_holds("DESCRIBE FORMATTED v", query)

    def test_statistics_properties_and_compactions(self) -> None:
        self.assert_holds("DESCRIBE FORMATTED t id", [(label, "7", *[None] * 10) for label in ["min", "max"]])
        self.cursor.execute("ALTER TABLE t SET TBLPROPERTIES ('a'='b')")
        self.assertEqual(self.rows("SHOW TBLPROPERTIES t('a')"), [("a", "b")])
        self.assertEqual(self.rows("SHOW TBLPROPERTIES t('z')"), [("Table default.t does not have property: z", None)])
        self.assertEqual([(row[0], len(row)) for row in self.rows("SHOW COMPACTIONS")], [("CompactionId", 10)])

    def test_a_session_that_opens_as_sparks_clients_do(self) -> None:
        spark = self.enterContext(self.server.connect(configuration={"spark.sql.ansi.enabled": "false"}))
        self.assertEqual(fetch(spark, "SHOW TABLES LIKE 't|v'"), [("default", "t", False), ("default", "v", False)])
        table, view = (row[3] for row in fetch(spark, "SHOW TABLE EXTENDED LIKE 't|v'"))
        self.assertRegex(table, r"(?s)Type: MANAGED\n.*Statistics: 2 bytes, 1 rows\n.* \|-- p: string \(nullable")
        self.assertIn("Type: VIEW\n", view)
        self.assertEqual(fetch(spark, "DESCRIBE EXTENDED v")[:2], [("id", "int", None), ("", "", "")])
        with self.assertRaisesRegex(hive.OperationalError, "TABLE_OR_VIEW_NOT_FOUND"):
            fetch(spark, "DESCRIBE nope")
        self.cursor.execute("SET spark.sql.ansi.enabled=false")
        self.assertEqual(self.rows("SHOW TABLES LIKE 't'"), [("t",)])


class Secured(unittest.TestCase):
    def test_tls_and_passwords(self) -> None:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        certificate, key, users, store = (f"{folder}/{name}" for name in ["cert.pem", "key.pem", "users", "trust.p12"])
        subject = ["-subj", "/CN=localhost", "-addext", f"subjectAltName=IP:{HOST}"]
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate]
        subprocess.run([*request, *subject], check=True, capture_output=True)
        Path(users).write_bytes(subprocess.check_output([options.binary, "password", "ann"], input=b"secret\n"))
        server = self.enterContext(serving("--password-file", users, "--tls-cert", certificate, "--tls-key", key))

        def log_in(password: str) -> Any:
            secure = {"use_ssl": True, "ca_cert": certificate, "auth_mechanism": "PLAIN"}
            return closing(impyla.connect(HOST, server.port, user="ann", password=password, **secure))

        with log_in("secret") as connection:
            self.assertEqual(fetch(connection, PEOPLE), PEOPLE_ROWS)
        with self.assertRaisesRegex(Exception, "Error validating the login"), log_in("wrong") as connection:
            fetch(connection, PEOPLE)
        trust = ["keytool", "-importcert", "-noprompt", "-file", certificate, "-keystore", store]
        subprocess.run([*trust, "-storepass", "changeit"], check=True, capture_output=True)
        suffix = f";ssl=true;sslTrustStore={store};trustStorePassword=changeit"
        self.assertIn("花子", server.beeline(suffix, f"{PEOPLE};\n"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the combdb to check")
    _, rest = parser.parse_known_args(namespace=options)
    unittest.main(argv=[parser.prog, "-v", *rest])
