"""Statements under a metastore."""

import os
import re
import subprocess

from s3.daemons import HOST, daemon, free_ports, listens
from services.harness import Test
from services.proxy import CHANGES, Moment, thrift_failure
from services.servers import USER, write_site_file


class Catalog(Test):
    def setUp(self) -> None:
        super().setUp()
        self.create_database("CREATE TABLE t (n INT)", "INSERT INTO t VALUES (1)")

    def test_only_the_flag_connects(self) -> None:
        _, uri = self.flags
        self.flags = []
        write_site_file(self.folder / "conf/hive-site.xml", {"hive.metastore.uris": uri})
        with self.metastore.watch() as calls:
            rows, errors = self.start(
                f"SET hive.metastore.uris={uri}", "SHOW DATABASES", in_database=False
            ).communicate()
        self.assertEqual((rows, errors.count(f"--metastore {uri}"), calls), ("default\n", 2, []))

    def test_read_only_refuses_every_change(self) -> None:
        self.flags.append("--read-only")
        changes = ["INSERT INTO t VALUES (2)", "DROP TABLE t", "CREATE DATABASE d", "ALTER TABLE t RENAME TO u"]
        changes += ["ANALYZE TABLE t COMPUTE STATISTICS", "CREATE FUNCTION f AS 'F'", "CREATE VIEW v AS SELECT 1"]
        changes += ["INSERT OVERWRITE DIRECTORY '${hdfs}/out' SELECT 1", "EXPORT TABLE t TO '${hdfs}/out'"]
        changes += [f"dfs -{words} ${{hdfs}}/${{db}}.db/t" for words in ["rm -r", "chmod 700", "touch", "setrep 2"]]
        with self.metastore.watch() as calls, self.name_node.watch() as requests:
            for statement in changes:
                self.assertIn("read-only", self.error(statement), statement)
            self.assertRows("SELECT * FROM t", "1")
        self.assertEqual(
            [call for call in calls + requests if CHANGES.fullmatch(call) or re.match("set[A-Z]", call)], []
        )

    def test_paths_are_the_clusters(self) -> None:
        (self.folder / "mine.csv").write_text("n\n7\n")
        self.sql("dfs -put mine.csv /${db}/absolute.csv", "dfs -put mine.csv relative.csv")
        for path in ["mine.csv", "${hdfs}/absolute.csv", "hdfs:///${db}/absolute.csv", f"/user/{USER}/relative.csv"]:
            self.assertRows(f"SELECT * FROM '{path}'", "7")

    def test_partitions_are_filtered_by_the_metastore_and_fetched_in_pages(self) -> None:
        specs = [f"PARTITION (day='{day:04}', h={day % 3})" for day in range(1100)]
        self.sql(
            "CREATE TABLE p (n INT) PARTITIONED BY (day STRING, h INT)",
            f"ALTER TABLE p ADD {' '.join(specs)}",
            "INSERT INTO p PARTITION (day='0007', h=1) VALUES (7)",
            "INSERT INTO p PARTITION (day='it\\'s \"', h=2) VALUES (8)",
        )
        for condition in ["day = '0007'", "day BETWEEN '0005' AND '0009' AND h IN (1, 5)", "'0008' > day OR day = 'x'"]:
            with self.subTest(condition), self.metastore.watch() as calls:
                self.assertRows(f"SELECT n FROM p WHERE {condition}", "7")
                self.assertEqual(calls[-2:], ["get_table_req", "get_partitions_by_filter"])
        with self.metastore.watch() as calls:
            self.assertRows("SELECT n FROM p WHERE day >= '0000'", "7", "8")
        self.assertEqual(calls.count("get_partitions_by_names"), 4)
        self.assertRows("SELECT n FROM p WHERE day = 'it\\'s \"'", "8")

    def test_a_filter_finds_values_in_any_spelling(self) -> None:
        self.sql(
            "CREATE TABLE p (n INT) PARTITIONED BY (m INT, `date` DATE)",
            "INSERT INTO p VALUES (1, 1, '2024-01-05'), (2, NULL, NULL), (3, -3, '2024-02-01')",
            "SET hive.typecheck.on.insert=false",
            "INSERT INTO p PARTITION (m='01', `date`='2024-01-05') VALUES (1)",
        )
        self.assertIn("m=01/date=2024-01-05", self.sql("SHOW PARTITIONS p"))
        self.assertRows("SELECT n FROM p WHERE m = 1", "1", "1")
        self.assertRows("SELECT n FROM p WHERE m < 0 OR m IS NULL", "2", "3")
        self.assertRows("SELECT n FROM p WHERE `date` > '2024-01-05'", "3")

    def test_it_uses_the_calls_that_each_version_has(self) -> None:
        for missing in [{"get_table", "get_table_objects_by_name"}, {"get_table_req", "get_table_objects_by_name_req"}]:

            def refuse(call: str, moment: Moment, missing: set[str] = missing) -> bytes | None:
                return thrift_failure(call, "Invalid method name", 1) if call in missing else None

            with self.metastore.watch(refuse):
                self.assertRows("CREATE TABLE u AS SELECT * FROM t; SELECT * FROM u; DROP TABLE u", "1")

    def test_what_another_engine_does_meanwhile(self) -> None:
        def insert_during(other: str) -> subprocess.Popen[str]:
            pending = [other]

            def interfere(call: str, moment: Moment) -> None:
                if call == "create" and pending:
                    state = {"XDG_STATE_HOME": str(self.folder / "elsewhere")}
                    command = [
                        os.environ["COMBDB"],
                        "--metastore",
                        self.services.metastore,
                        "--database",
                        self.database,
                    ]
                    subprocess.run([*command, "-S", "-e", pending.pop()], env=os.environ | state, check=True)

            with self.name_node.watch(interfere):
                process = self.start("INSERT INTO t VALUES (2)")
                process.wait()
            return process

        self.assertEqual(insert_during("ALTER TABLE t SET TBLPROPERTIES ('theirs'='kept')").communicate(), ("", ""))
        properties = self.sql("SHOW TBLPROPERTIES t")
        self.assertIn("theirs kept", properties)
        self.assertNotIn("COLUMN_STATS_ACCURATE", "".join(properties))
        self.assertIn("another engine", insert_during("ALTER TABLE t ADD COLUMNS (s STRING)").communicate()[1])
        self.assertRows("SELECT n FROM t", "1", "2")

    def test_machines_that_append_at_once_lose_no_row_and_leave_no_false_count(self) -> None:
        self.sql("CREATE TABLE p (n INT) PARTITIONED BY (k INT)")
        inserts = [text for k in range(8) for text in ["INSERT INTO t VALUES (1)", f"INSERT INTO p VALUES (1, {k})"]]
        writers = []
        for machine in range(3):
            self.variables["XDG_STATE_HOME"] = str(self.folder / f"machine-{machine}")
            writers.append(self.start(*inserts))
        self.assertEqual([writer.communicate() for writer in writers], [("", "")] * 3)
        self.assertRows("SELECT count(*) FROM t; SELECT count(*) FROM p", "25", "24")
        for part, rows in [("t", "25"), *((f"p PARTITION (k={k})", "3") for k in range(8))]:
            counts = [line.split()[1] for line in self.sql(f"DESCRIBE FORMATTED {part}") if "numRows" in line]
            self.assertIn(counts, [[], [rows]], part)

    def test_a_drop_keeps_the_folder_of_another_table(self) -> None:
        self.sql("CREATE EXTERNAL TABLE over_t (n INT) LOCATION '${hdfs}/${db}.db/t'")
        self.assertIn("EXTERNAL first", self.error("ALTER TABLE t RENAME TO u"))
        self.assertRows("DROP TABLE t PURGE; SELECT * FROM over_t", "1")

    def test_what_only_our_catalog_can_do_is_refused(self) -> None:
        for statement, words in {
            "CREATE TABLE a (n INT) STORED AS ORC TBLPROPERTIES ('transactional'='true')": "cannot be transactional",
            "CREATE MATERIALIZED VIEW m AS SELECT * FROM t": "materialized view",
            "UNDROP TABLE gone": "UNDROP is not supported",
            "ALTER DATABASE ${db} SET LOCATION '${hdfs}/elsewhere'": "cannot change a database's location",
        }.items():
            self.assertIn(words, self.error(statement))
        self.assertRows("SHOW TABLES; dfs -ls -C ${hdfs}/${db}.db", "t", f"{self.url}/{self.database}.db/t")

    def test_constraints_functions_and_temporary_tables(self) -> None:
        self.sql(
            "CREATE TABLE c (n INT NOT NULL, s STRING DEFAULT 'x')",
            "CREATE FUNCTION loud AS 'org.apache.hadoop.hive.ql.udf.generic.GenericUDFUpper'",
            "CREATE TEMPORARY TABLE t AS SELECT 5 AS n",
            "INSERT INTO c (n) SELECT n FROM t",
        )
        self.assertIn("NOT NULL", self.error("INSERT INTO c VALUES (NULL, 'y')"))
        self.assertRows("SELECT c.n, loud(s), t.n FROM c, t", "5 X 1")
        self.assertRows("DROP DATABASE ${db} CASCADE; SHOW DATABASES LIKE '${db}'; SHOW FUNCTIONS LIKE '*.loud'")

    def test_a_servers_clients_reach_only_tables(self) -> None:
        [port] = free_ports(1)
        command = [os.environ["COMBDB"], "serve", *self.flags, "--port", str(port)]
        self.stack.enter_context(daemon(command, self.variables, self.folder / "server.log", lambda: listens(port)))
        client = os.path.join(os.environ["PYSPARK_SITE"], "../../../bin/python")
        program = (
            "import sys; from pyhive import hive; cursor = hive.connect(sys.argv[1], int(sys.argv[2])).cursor()\n"
            "for statement in sys.argv[3:]: cursor.execute(statement)\n"
            "print(cursor.fetchall())"
        )

        def ask(*statements: str) -> str:
            arguments = [HOST, str(port), f"USE {self.database}", *statements]
            done = subprocess.run([os.path.normpath(client), "-c", program, *arguments], capture_output=True, text=True)
            return done.stdout + done.stderr

        self.assertEqual(
            ask("INSERT INTO t VALUES (2)", "CREATE TABLE u AS SELECT sum(n) s FROM t", "SELECT * FROM u"), "[(3,)]\n"
        )
        self.assertIn("not allowed", ask(f"CREATE EXTERNAL TABLE e (n INT) LOCATION '{self.url}'"))
        self.assertIn("not allowed", ask(f"SELECT * FROM '{self.url}'"))
        self.assertIn("cannot create functions", ask("CREATE FUNCTION f AS 'F'"))
