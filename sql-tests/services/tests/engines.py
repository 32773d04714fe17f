"""Hive, Spark and Trino take turns with combdb on the same tables."""

from interop.engines import Steps, run_hive
from services.harness import Test
from spark.engines import Failure, Spark

FORMATS = ["textfile", "sequencefile", "rcfile", "orc", "parquet", "avro"]
COLUMNS = "id INT, name STRING, price DECIMAL(9,2), day DATE, tags ARRAY<STRING>"
ROW = "{0}, 'é{0}', {0}.5, cast('2024-01-0{0}' AS DATE), array('t{0}')"
SELECT = "SELECT id, name, cast(price * 2 AS INT), cast(day AS VARCHAR(10)), tags[{}], extra, k FROM {}"
EXPECTED = ["1 é1 3 2024-01-01 t1 NULL a", "3 é3 7 2024-01-03 t3 NULL a", "4 é4 9 2024-01-04 t4 NULL b"]
EXPECTED += ["5 é5 11 2024-01-05 t5 50 c/d"]


def as_lines(rows: list[list[object]]) -> list[str]:
    return sorted(" ".join("NULL" if cell is None else str(cell) for cell in row) for row in rows)


class Engines(Test):
    def setUp(self) -> None:
        super().setUp()
        self.sql("CREATE DATABASE ${db}", in_database=False)

    def hive(self, steps: Steps) -> dict[str, list[str]]:
        flags = ["--hiveconf", f"hive.metastore.uris={self.services.metastore}", "--database", self.database]
        outputs = run_hive(steps, self.folder, *flags, "--hiveconf", "hive.exec.dynamic.partition.mode=nonstrict")
        self.assertEqual({name: output.error for name, output in outputs.items() if output.error}, {})
        return {name: sorted(row.replace("\t", " ") for row in output.rows) for name, output in outputs.items()}

    def start_spark(self) -> None:
        settings = {
            "spark.sql.catalogImplementation": "hive",
            "spark.hadoop.hive.metastore.uris": self.services.metastore,
        }
        self.driver = self.stack.enter_context(Spark(self.folder / "spark", settings))
        self.spark(f"USE {self.database}")

    def spark(self, *statements: str) -> list[str]:
        """Gives the rows of the last."""
        self.driver.session._jsparkSession.sessionState().catalog().invalidateAllCachedTables()
        outcomes = [self.driver.outcome(self.driver.session, statement) for statement in statements]
        self.assertEqual([outcome for outcome in outcomes if isinstance(outcome, Failure)], [])
        assert isinstance(outcomes[-1], list)
        return as_lines(outcomes[-1])

    def properties(self, table: str) -> set[str]:
        volatile = ("num", "total", "raw", "COLUMN_STATS", "transient", "last_modified")
        return {line for line in self.sql(f"SHOW TBLPROPERTIES {table}") if not line.startswith(volatile)}

    def test_hive_writes_and_we_write_and_all_read(self) -> None:
        create = (
            f"CREATE TABLE {{0}}_a ({COLUMNS}) PARTITIONED BY (k STRING) STORED AS {{0}} TBLPROPERTIES ('own'='kept')"
        )
        inserts = " ".join(f"INSERT INTO {name}_a PARTITION (k) SELECT *" for name in FORMATS)
        source = f"(SELECT {ROW.format(1)}, 'a' AS k) s"
        steps = {"create": [create.format(name) for name in FORMATS]}
        steps["fill"] = [f"FROM {source} {inserts}", f"FROM (SELECT {ROW.format(2)}, 'b' AS k) s {inserts}"]
        steps["others"] = [
            "CREATE TABLE counted AS SELECT 1 AS n",
            "CREATE VIEW hives (x) AS SELECT n + 1 FROM counted WHERE n IN (1, 5)",
            "CREATE TABLE acid (n INT) CLUSTERED BY (n) INTO 2 BUCKETS STORED AS ORC "
            "TBLPROPERTIES ('transactional'='true')",
        ]
        self.hive(steps)

        self.assertRows("USE default; SELECT x FROM ${db}.hives", "2")
        for statement in [
            "SELECT * FROM acid",
            "INSERT INTO acid VALUES (1)",
            "DROP TABLE acid",
            "TRUNCATE TABLE acid",
        ]:
            self.assertIn(f"{self.database}.acid is transactional", self.error(statement))
        for name in FORMATS:
            self.assertRows(
                f"SELECT id, name, price, day, tags[0], k FROM {name}_a",
                *["1 é1 1.50 2024-01-01 t1 a", "2 é2 2.50 2024-01-02 t2 b"],
            )
            self.sql(
                f"INSERT INTO {name}_a PARTITION (k='a') SELECT {ROW.format(3)}",
                f"INSERT OVERWRITE TABLE {name}_a PARTITION (k='b') SELECT {ROW.format(4)}",
                f"ALTER TABLE {name}_a ADD COLUMNS (extra INT) CASCADE",
                f"ALTER TABLE {name}_a RENAME TO {name}_b",
                f"INSERT INTO {name}_b PARTITION (k) SELECT {ROW.format(5)}, 50, 'c/d'",
                f"CREATE TABLE {name}_c PARTITIONED BY (k) STORED AS {name} AS SELECT * FROM {name}_b",
            )
            self.assertEqual(self.properties(f"{name}_b"), {"own kept"})
        (self.folder / "row").write_text("9\n")
        self.sql(
            "INSERT INTO counted VALUES (2), (3)",
            "CREATE TABLE loaded AS SELECT 1 AS n",
            "LOAD DATA LOCAL INPATH 'row' INTO TABLE loaded",
            "CREATE VIEW ours (x, y) AS WITH c AS (SELECT * FROM counted) SELECT n, n * 2 AS m FROM c WHERE n = 3",
            "CREATE TABLE bucketed (s STRING) CLUSTERED BY (s) INTO 4 BUCKETS STORED AS ORC",
            "INSERT INTO bucketed VALUES ('a'), ('b'), ('c'), ('d'), ('e')",
        )

        tables = [f"{name}_{maker}" for name in FORMATS for maker in "bc"]
        others = {
            "SELECT count(*) FROM counted": ["3"],
            "SELECT count(*) FROM loaded": ["2"],
            "SELECT count(*) FROM orc_b": ["4"],
            f"SELECT y FROM {self.database}.ours": ["6"],
        }
        steps = {table: [SELECT.format(0, table)] for table in tables}
        steps["bucket"] = ["SELECT s FROM bucketed TABLESAMPLE (BUCKET 2 OUT OF 4 ON s)"]
        for query in others:
            steps[query] = [
                "SET hive.compute.query.using.stats=true",
                *(["USE default"] if "ours" in query else []),
                query,
            ]
        self.assertEqual(self.hive(steps), dict.fromkeys(tables, EXPECTED) | {"bucket": ["a", "e"]} | others)

        self.start_spark()
        for table in tables:
            self.assertEqual(self.spark(SELECT.format(0, table)), EXPECTED, f"Spark on {table}")
        self.assertEqual({query: self.spark(query) for query in others}, others)

        with self.services.trino() as trino:
            for table in tables:
                self.assertEqual(
                    as_lines(trino.sql(SELECT.format(1, table), self.database)), EXPECTED, f"Trino on {table}"
                )
            self.assertEqual(trino.sql("SELECT s FROM bucketed WHERE s = 'c'", self.database), [["c"]])
            for statement in [
                "CREATE TABLE trinos AS SELECT 1 AS n",
                "ANALYZE trinos",
                "CREATE VIEW theirs AS SELECT 1 n",
            ]:
                trino.sql(statement, self.database)
            with self.metastore.watch() as calls:
                self.assertRows("INSERT INTO trinos VALUES (3); SELECT n FROM trinos JOIN counted USING (n)", "1", "3")
            self.assertIn("get_table_statistics_req", calls)
            self.assertEqual(trino.sql("SELECT sum(n) FROM trinos", self.database), [[4]])
            self.assertIn("view of Trino's", self.error("SELECT * FROM theirs"))

    def test_sparks_own_tables(self) -> None:
        self.start_spark()
        formats = {"parquet": "", "orc": "", "json": "", "csv": "OPTIONS (header 'true', sep '|')"}
        for name, options in formats.items():
            self.spark(
                f"CREATE TABLE s_{name} (userId BIGINT, note STRING, dayNo INT) USING {name} {options} "
                "PARTITIONED BY (dayNo)",
                f"INSERT INTO s_{name} VALUES (1, 'a|b', 1), (2, NULL, 2)",
                f"ANALYZE TABLE s_{name} COMPUTE STATISTICS",
            )
            self.assertRows(f"SELECT * FROM s_{name}", "1 a|b 1", "2 NULL 2")
            self.sql(
                f"INSERT OVERWRITE TABLE s_{name} PARTITION (dayno) VALUES (3, 'c,\"', 2), (4, NULL, 3)",
                f"ALTER TABLE s_{name} RENAME TO t_{name}",
            )
            self.assertNotIn("spark.sql.statistics", "".join(self.properties(f"t_{name}")))
            self.assertEqual(self.spark(f"SELECT * FROM t_{name}"), ["1 a|b 1", '3 c," 2', "4 NULL 3"], name)
            self.assertIn("only Spark can change", self.error(f"ALTER TABLE t_{name} SET FILEFORMAT RCFILE"))
        self.assertIn("only be added to", self.error("ALTER TABLE t_orc CHANGE note remark STRING"))
        self.sql("ALTER TABLE t_json ADD COLUMNS (more ARRAY<INT>)", "INSERT INTO t_json VALUES (5, 'e', array(7), 1)")
        self.assertEqual(self.spark("SELECT userId, more[0] FROM t_json WHERE dayNo = 1"), ["1 NULL", "5 7"])

        self.spark(
            "CREATE TABLE nested USING json AS SELECT named_struct('innerName', map('k', 1.5)) AS s",
            "CREATE VIEW sparks AS SELECT s.innerName['k'] AS v FROM nested",
            "CREATE TABLE buckets USING parquet CLUSTERED BY (n) INTO 2 BUCKETS AS SELECT 1 AS n",
            "CREATE TABLE flat USING parquet AS SELECT 1 AS n",
            "CREATE VIEW spans AS SELECT DATE '2020-01-03' - DATE '2020-01-01' AS d, 1 AS e",
        )
        self.assertIn("interval day", self.error("SELECT * FROM spans"))
        self.sql("EXPORT TABLE flat TO '${hdfs}/export'", "IMPORT TABLE imported FROM '${hdfs}/export'")
        self.assertEqual(self.spark("SELECT count(*) FROM imported"), ["1"])
        self.assertRows("USE default; SELECT v FROM ${db}.sparks, ${db}.buckets WHERE n = 1", "1.5")
        self.assertIn("Spark's buckets", self.error("INSERT INTO buckets VALUES (2)"))
        self.sql("ALTER TABLE nested RENAME TO moved", "INSERT INTO moved SELECT * FROM moved")
        self.assertEqual(self.spark("SELECT s.innerName['k'] FROM moved"), ["1.5", "1.5"])
