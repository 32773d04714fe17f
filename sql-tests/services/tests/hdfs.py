"""Tables and files on HDFS, under combdb's own catalog."""

import sqlite3
import subprocess
from contextlib import closing

from s3.daemons import free_ports
from services.harness import Test
from services.proxy import Moment, hadoop_failure
from services.servers import USER, name_service, write_site_file

ROWS = "SELECT n, md5(cast(n AS STRING)) AS s FROM (SELECT posexplode(split(space(59999), ' ')) AS (n, blank)) numbers"


class Hdfs(Test):
    def setUp(self) -> None:
        super().setUp()
        self.flags = []
        self.create_database()

    def test_every_format_in_several_blocks(self) -> None:
        checksum = "SELECT count(*), sum(n), sum(crc32(s)) FROM"
        [expected] = self.sql(f"{checksum} ({ROWS}) r")
        for name in ["textfile", "sequencefile", "rcfile", "orc", "parquet", "avro", "jsonfile", "csv"]:
            with self.subTest(name):
                self.sql("SET dfs.blocksize=262144", f"CREATE TABLE t_{name} STORED AS {name} AS {ROWS}")
                self.assertRows(f"dfs -stat %o ${{hdfs}}/${{db}}.db/t_{name}/000000_0*", "262144")
                for settings in ["partitions=1", "partitions=3", "spill=true"]:
                    self.assertRows(f"SET combdb.execution.{settings}; {checksum} t_{name}", expected)

    def test_a_block_that_is_not_yet_replicated(self) -> None:
        def refuse(call: str, moment: Moment) -> bytes | None:
            is_due = (call, moment) == ("addBlock", "before") and self.name_node.calls.count(call) == 3
            exception = "org.apache.hadoop.hdfs.server.namenode.NotReplicatedYetException"
            return hadoop_failure(self.name_node.last_request, exception) if is_due else None

        with self.name_node.watch(refuse) as calls:
            self.sql("SET dfs.blocksize=299008", f"CREATE TABLE t AS {ROWS}")
        self.assertIn("append", calls)
        self.assertRows("SELECT count(*), count(DISTINCT n) FROM t WHERE s = md5(cast(n AS STRING))", "60000 60000")

    def test_load_and_the_trash(self) -> None:
        (self.folder / "rows").write_text("1\n2\n")
        self.sql(
            "CREATE TABLE t (n INT) PARTITIONED BY (p INT)",
            "LOAD DATA LOCAL INPATH 'rows' INTO TABLE t PARTITION (p=1)",
            "dfs -put rows ${hdfs}/rows",
            "LOAD DATA INPATH '${hdfs}/rows' INTO TABLE t PARTITION (p=2)",
        )
        self.assertIn("No such file", self.error("dfs -ls ${hdfs}/rows"))
        self.assertRows("DROP TABLE t; UNDROP TABLE t; SELECT p, sum(n) FROM t GROUP BY p", "1 3", "2 3")
        self.sql("CREATE OR REPLACE TABLE t AS SELECT max(n) AS n FROM t", "DROP TABLE t PURGE")
        self.assertRows("UNDROP TABLE t; SELECT count(*) FROM t", "4")
        self.assertRows("DROP TABLE t; dfs -expunge -immediate; dfs -rmdir ${hdfs}/${db}.db; dfs -ls ${hdfs}")

    def test_dfs(self) -> None:
        (self.folder / "a.csv").write_text("n\n1\n")
        (self.folder / "more").write_text("2\n")
        file = "${hdfs}/x/é ü.csv"
        self.sql(
            "dfs -mkdir -p ${hdfs}/x",
            "dfs -put a.csv ${hdfs}/x",
            f"dfs -mv ${{hdfs}}/x/a.csv '{file}'",
            f"dfs -appendToFile more '{file}'",
            f"dfs -chmod g+w,o-r '{file}'",
            "dfs -chown -R other:staff ${hdfs}/x",
            f"dfs -setrep 2 '{file}'",
            f"dfs -touch -m -t 20240131:235959 '{file}'",
            f"dfs -get '{file}' copy",
        )
        self.assertRows("dfs -stat '%a %u %g %r %b %y' ${hdfs}/x/*", "660 other staff 2 6 2024-01-31 23:59:59")
        self.assertEqual((self.folder / "copy").read_text(), "n\n1\n2\n")
        self.assertRows("SELECT sum(n) FROM '${hdfs}/x/*.csv'", "3")
        self.assertRows(f"dfs -fs {self.services.hdfs} -stat %u /${{db}}", USER)
        self.assertIn("whole file system", self.error("dfs -rm -r hdfs://pair/"))

    def test_a_java_function_from_a_jar_on_hdfs_is_looked_for_there(self) -> None:
        declare = "ADD JAR ${hdfs}/f.jar; CREATE TEMPORARY FUNCTION f AS 'F'"
        with self.name_node.watch() as calls:
            self.sql(declare)
            self.assertEqual(calls, [])
            (self.folder / "text").write_text("text")
            subprocess.run(["jar", "cf", "f.jar", "text"], cwd=self.folder, check=True)
            self.error("dfs -put f.jar ${hdfs}", declare, "SELECT f()")
            self.assertIn("getBlockLocations", calls)

    def test_permissions_are_the_users(self) -> None:
        self.sql("CREATE TABLE t AS SELECT 1 AS n")
        self.variables["HADOOP_USER_NAME"] = "guest"
        for statement in ["INSERT INTO t VALUES (2)", "DROP TABLE t", "TRUNCATE TABLE t"]:
            self.assertIn("Permission denied: user=guest", self.error(statement))
        self.assertRows("SELECT * FROM t", "1")

    def test_a_name_service_fails_over(self) -> None:
        write_site_file(self.folder / "conf/hdfs-site.xml", name_service(*free_ports(1), self.name_node.port))
        self.assertRows("CREATE TABLE t AS SELECT 1 AS n; SELECT * FROM t", "1")

    def test_a_root_keeps_paths_local(self) -> None:
        self.flags = ["--fs-root", "root"]
        with self.name_node.watch() as calls:
            self.sql("dfs -touchz ${hdfs}/a")
        self.assertEqual((calls, (self.folder / "root" / self.database / "a").exists()), ([], True))

    def test_older_versions_are_kept_out_of_the_warehouse(self) -> None:
        with closing(sqlite3.connect(self.folder / "warehouse/_meta/catalog.db")) as catalog:
            self.assertEqual(catalog.execute("PRAGMA user_version").fetchall(), [(3,)])
