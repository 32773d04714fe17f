"""Trino and PyIceberg take turns with combdb on the same Iceberg tables. PyIceberg has no HDFS, so most are local."""

import itertools
import json
import re
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from subprocess import Popen
from typing import ClassVar

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.hive import HiveCatalog
from pyiceberg.exceptions import CommitFailedException
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestWriterV2,
    write_manifest_list,
)
from pyiceberg.table import Table
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.transforms import TruncateTransform
from pyiceberg.typedef import Record
from pyiceberg.types import StringType

from services.harness import HANG_SECONDS, Test
from services.proxy import CHANGES, Moment, Proxy
from services.servers import Trino
from services.tests.engines import as_lines

Strike = Callable[[Proxy, Popen[str]], None]

SYNC_BYTES = 16
ROWS = "SELECT id, 'é' || cast(id % 7 AS VARCHAR(9)), cast(id AS DECIMAL(9,2)) - 20.25, {} FROM {}"
CONDITIONS = [
    "id > -1",
    "id = 34",
    "id >= 20 AND id < 31",
    "name = 'é3'",
    "name > 'é4'",
    "name IN ('é1', 'é2') OR name IS NULL",
    "price < 0",
    "seen < {}'1970-01-01 00:00:00'",
    "seen >= {}'1970-01-02 00:00:00'",
]


class DeleteManifests(ManifestWriterV2):  # type: ignore[misc]
    def content(self) -> ManifestContent:
        return ManifestContent.DELETES

    @property
    def _meta(self) -> dict[str, str]:
        return {**super()._meta, "content": "deletes"}


def delete_by_equality(table: Table, keys: dict[str, list[object]], spec_id: int, *partition: object) -> None:
    """Neither engine writes such deletes, so this uses the parts of PyIceberg."""
    fields = [table.schema().find_field(name) for name in keys]
    schema, name = table.schema().select(*keys).as_arrow(), f"{table.location()}/metadata/{uuid.uuid4()}"
    pq.write_table(pa.table(keys, schema=schema), path := Path(name.removeprefix("file:") + ".parquet"))
    file = DataFile.from_args(
        content=DataFileContent.EQUALITY_DELETES,
        file_path=f"{name}.parquet",
        file_format=FileFormat.PARQUET,
        partition=Record(*partition),
        record_count=len(next(iter(keys.values()))),
        file_size_in_bytes=path.stat().st_size,
        equality_ids=[field.field_id for field in fields],
    )
    parent, number, sequence = table.current_snapshot(), uuid.uuid4().int >> 66, table.metadata.next_sequence_number()
    output = table.io.new_output(f"{name}-m.avro")
    with DeleteManifests(table.specs()[spec_id], table.schema(), output, number, "deflate") as manifest:
        manifest.add(ManifestEntry.from_args(status=ManifestEntryStatus.ADDED, snapshot_id=number, data_file=file))
    with write_manifest_list(
        2, table.io.new_output(f"{name}.avro"), number, parent.snapshot_id, sequence, "deflate"
    ) as out:
        out.add_manifests([manifest.to_manifest_file(), *parent.manifests(table.io)])
    snapshot = Snapshot(
        snapshot_id=number,
        parent_snapshot_id=parent.snapshot_id,
        sequence_number=sequence,
        manifest_list=f"{name}.avro",
        summary=Summary(Operation.DELETE),
        schema_id=table.schema().schema_id,
    )
    head = SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=number)
    table._do_commit((AddSnapshotUpdate(snapshot=snapshot), head), ())


class IcebergTest(Test):
    def setUp(self) -> None:
        super().setUp()
        self.sql("CREATE DATABASE ${db} LOCATION 'file:${tmp}/tables'", in_database=False)

    def load(self, name: str) -> Table:
        return HiveCatalog("hive", uri=self.services.metastore).load_table(f"{self.database}.{name}")


class Iceberg(IcebergTest):
    server: ClassVar[Trino]

    @classmethod
    def setUpClass(cls) -> None:
        cls.server = cls.enterClassContext(cls.services.trino())

    def trino(self, *statements: str) -> list[str]:
        """Gives the rows of the last."""
        return [as_lines(self.server.sql(statement, self.database, "iceberg")) for statement in statements][-1]

    def assertAllAgree(self, name: str, count: int) -> None:
        for condition in CONDITIONS:
            query = f"SELECT id, name, cast(price * 100 AS INT) FROM {name} WHERE {condition.format('TIMESTAMP ')}"
            ours = sorted(self.sql(query))
            self.assertEqual(ours, self.trino(query), condition)
            rows = self.load(name).scan(re.sub(r"(\d) 00:", r"\1T00:", condition.format(""))).to_arrow().to_pylist()
            theirs = [
                [row["id"], row["name"], None if row["price"] is None else int(row["price"] * 100)] for row in rows
            ]
            self.assertEqual(ours, as_lines(theirs), condition)
        self.assertRows(f"SELECT count(*) FROM {name}", str(count))

    def take_turns(self, name: str) -> None:
        """On an empty table of id, name, price and seen."""
        numbers = "(SELECT pos AS id FROM (SELECT posexplode(split(space(39), ' '))) p) n"
        self.sql(f"INSERT INTO {name} " + ROWS.format("cast(date_add('1969-12-30', id % 5) AS TIMESTAMP)", numbers))
        numbers = "UNNEST(sequence(40, 79)) n (id)"
        self.trino(
            f"INSERT INTO {name} " + ROWS.format("date_add('hour', id, TIMESTAMP '1969-12-29 12:00:00')", numbers)
        )
        self.sql(f"DELETE FROM {name} WHERE id % 10 = 1", f"UPDATE {name} SET name = NULL WHERE id IN (2, 42)")
        self.trino(f"DELETE FROM {name} WHERE id % 10 = 3", f"UPDATE {name} SET price = -1 WHERE id IN (35, 45)")
        self.assertAllAgree(name, 64)

        self.sql(
            f"ALTER TABLE {name} CHANGE id id BIGINT",
            f"ALTER TABLE {name} RENAME COLUMN price TO old_price",
            f"ALTER TABLE {name} ADD COLUMNS (price DECIMAL(20,2))",
            f"ALTER TABLE {name} SET PARTITION SPEC (truncate(10, id), name)",
            f"UPDATE {name} SET price = old_price WHERE id < 60",
        )
        self.trino(
            f"ALTER TABLE {name} ADD COLUMN extra VARCHAR",
            f"ALTER TABLE {name} SET PROPERTIES partitioning = ARRAY['month(seen)', 'bucket(name, 3)']",
            f"INSERT INTO {name} (id, name, extra) VALUES (5000000000, 'é3', 'x'), (100, NULL, 'y')",
            f"ALTER TABLE {name} RENAME COLUMN extra TO more",
        )
        self.sql(
            f"ALTER TABLE {name} DROP COLUMN old_price",
            f"MERGE INTO {name} t USING (SELECT explode(array(34, 36, 200)) AS id) s ON t.id = s.id "
            "WHEN MATCHED AND s.id = 36 THEN DELETE WHEN MATCHED THEN UPDATE SET `more` = 'merged' "
            "WHEN NOT MATCHED THEN INSERT (id, name, seen) VALUES (s.id, 'é3', '1969-01-01 00:00:00')",
        )
        self.assertAllAgree(name, 66)

        with self.load(name).update_schema() as schema:
            schema.rename_column("more", "Last").add_column("note", StringType())
        with self.load(name).update_spec() as spec:
            spec.add_field("note", TruncateTransform(2))
        row = {"id": 300, "name": "é5", "seen": datetime(1970, 1, 2), "price": Decimal("-0.50"), "note": "from python"}
        table = self.load(name)
        table.transaction().set_properties({"write.format.default": "parquet"}).commit_transaction()
        table.append(pa.Table.from_pylist([row], table.schema().as_arrow()))
        table.delete("id = 4")
        self.sql(f"INSERT INTO {name} (id, note, last) VALUES (301, 'from us', 'z')")
        self.assertAllAgree(name, 67)
        self.assertRows(f"SELECT last FROM {name} WHERE note >= 'from' OR id = 34", "NULL", "z", "merged")

        first = self.sql(f"SELECT snapshot_id FROM ${{db}}.{name}.history ORDER BY made_current_at")[-2]
        query = f"SELECT id FROM {name} FOR VERSION AS OF {first}"
        self.assertEqual(sorted(self.sql(query)), self.trino(query))
        self.sql(f"ALTER TABLE {name} COMPACT 'minor'", f"ALTER TABLE {name} EXECUTE EXPIRE_SNAPSHOTS RETAIN LAST 1")
        self.assertAllAgree(name, 67)
        table = self.load(name)
        on_disk = {
            f"{path}"
            for path in Path(table.location().removeprefix("file:"), "data").rglob("[!.]*.*")
            if path.is_file()
        }
        self.assertEqual(on_disk, {task.file.file_path.removeprefix("file:") for task in table.scan().plan_files()})
        self.trino(f"DELETE FROM {name} WHERE id = 5", f"ALTER TABLE {name} EXECUTE optimize")
        self.assertAllAgree(name, 66)

    def test_turns_on_our_parquet_table(self) -> None:
        columns = "id INT NOT NULL, name STRING, price DECIMAL(9,2), seen TIMESTAMP"
        self.sql(f"CREATE TABLE t ({columns}) PARTITIONED BY SPEC (day(seen), bucket(2, id)) STORED BY ICEBERG")
        self.take_turns("t")

    def test_turns_on_trinos_orc_table(self) -> None:
        columns = "id INT, name VARCHAR, price DECIMAL(9,2), seen TIMESTAMP(6)"
        self.trino(f"CREATE TABLE t ({columns}) WITH (format = 'ORC', partitioning = ARRAY['year(seen)'])")
        self.take_turns("t")

    def test_trinos_rounding_before_1970(self) -> None:
        times = ["1969-12-31 23:59:58.000001", "1969-12-31 23:59:58.000999", "1969-12-31 23:59:58.001001"]
        values = ", ".join(f"TIMESTAMP '{time}'" for time in times)
        self.trino(f"CREATE TABLE t WITH (format = 'ORC') AS SELECT * FROM (VALUES {values}) v (ts)")
        self.assertRows("SELECT ts FROM t ORDER BY ts", *times)

    def test_every_type_in_every_format(self) -> None:
        theirs = (
            "true b, 1 i, REAL '1.5' f, -2.5e0 d, DECIMAL '-1234567890123.45' p, DECIMAL '1234567890123456789012.5' q, "
            "X'6162' y, DATE '1500-02-03' dt, TIMESTAMP '1969-12-31 23:59:58.001001' ts, "
            "TIMESTAMP '2021-11-07 09:30:00.000000 UTC' tz, ARRAY[cast(ROW(1, 'x') AS ROW(n INT, s VARCHAR))] a, "
            "MAP(ARRAY[1], ARRAY[ARRAY[DATE '2020-01-01']]) m"
        )
        ours = "true 1 1.5 -2.5 -1234567890123.45 1234567890123456789012.5 ab 1500-02-03 1969-12-31 23:59:58.001001 "
        ours += '2021-11-07 09:30:00.0 UTC [{"n":1,"s":"x"}] {1:["2020-01-01"]}'
        for name, version in [("PARQUET", 1), ("ORC", 2), ("AVRO", 2)]:
            self.trino(f"CREATE TABLE {name} WITH (format = '{name}', format_version = {version}) AS SELECT {theirs}")
            spec = "b, f, bucket(9, p), truncate(100, q), dt, hour(ts), tz"
            self.sql(f"ALTER TABLE {name} SET PARTITION SPEC ({spec})", f"INSERT INTO {name} SELECT * FROM {name}")
            self.assertRows(f"SET hive.local.time.zone=UTC; SELECT * FROM {name}", ours, ours)
            [first, second] = self.trino(f"SELECT * FROM {name} WHERE y = X'6162' AND p = -1234567890123.45")
            self.assertEqual(first, second)
            self.trino(f"INSERT INTO {name} SELECT {theirs}")
            self.assertEqual(len(self.sql(f"SHOW PARTITIONS {name}")), 1)

            odd = "UUID 'f79c3e09-677c-4bbd-a479-3f349cb785e7' u, TIME '22:31:08.500000' t, "
            odd += "ARRAY[TIME '01:00:00.000000'] a"
            self.trino(f"CREATE TABLE odd WITH (format = '{name}', partitioning = ARRAY['t']) AS SELECT {odd}")
            self.assertRows(
                "SELECT * FROM odd WHERE u > 'f7' AND t = '22:31:08.5'",
                'f79c3e09-677c-4bbd-a479-3f349cb785e7 22:31:08.5 ["01:00:00"]',
            )
            self.assertIn("type uuid, but not write it", self.error("INSERT INTO odd SELECT * FROM odd"))
            self.assertRows("DELETE FROM odd WHERE u LIKE 'f%'; SELECT * FROM odd")
            self.trino("DROP TABLE odd")

    def test_equality_deletes(self) -> None:
        self.sql(
            "CREATE TABLE t (id BIGINT, k STRING, gone BIGINT) STORED BY ICEBERG",
            "INSERT INTO t VALUES (1, 'a', 1), (2, 'a', 2), (3, 'b', 3), (NULL, 'b', 4)",
            "ALTER TABLE t SET PARTITION SPEC (k)",
            "INSERT INTO t VALUES (5, 'a', 5), (5, 'b', 6), (7, 'b', 7), (8, 'b', 8)",
        )
        delete_by_equality(self.load("t"), {"id": [1, None, 8]}, 0)
        delete_by_equality(self.load("t"), {"id": [2, 5]}, 1, "a")
        delete_by_equality(self.load("t"), {"gone": [7]}, 0)
        self.assertRows("SELECT id, k FROM t", "2 a", "3 b", "5 b")
        # Trino cannot read the ids in PyIceberg's manifests, so ours take their place.
        self.sql(
            "ALTER TABLE t SET TBLPROPERTIES ('commit.manifest.min-count-to-merge'='2')",
            "INSERT INTO t VALUES (1, 'a', 9), (5, 'a', 10)",
        )
        rows = ["1 a", "2 a", "3 b", "5 a", "5 b"]
        self.assertEqual((sorted(self.sql("SELECT id, k FROM t")), self.trino("SELECT id, k FROM t")), (rows, rows))
        self.assertRows("ALTER TABLE t DROP COLUMN gone; SELECT * FROM t", *rows)
        self.assertRows("ALTER TABLE t COMPACT 'major'; SELECT * FROM ${db}.t.delete_files")
        self.assertEqual(self.trino("SELECT * FROM t"), rows)

    def test_a_replaced_table(self) -> None:
        self.trino("CREATE TABLE t WITH (partitioning = ARRAY['k'], sorted_by = ARRAY['n']) AS SELECT 1 n, 'a' k")
        [first] = self.sql("SELECT snapshot_id FROM ${db}.t.refs")
        self.sql("CREATE OR REPLACE TABLE t USING iceberg PARTITIONED BY (m) AS SELECT n, n AS m, k FROM t")
        rows = ["1 1 a", "2 3 b"]
        self.assertEqual(self.trino("INSERT INTO t VALUES (2, 3, 'b')", "SELECT * FROM t WHERE m > 0"), rows)
        self.assertEqual(self.trino(f"SELECT * FROM t FOR VERSION AS OF {first}"), ["1 a"])
        self.assertEqual(as_lines([[*it.values()] for it in self.load("t").scan().to_arrow().to_pylist()]), rows)
        self.sql("CREATE OR REPLACE TABLE t USING iceberg AS SELECT k AS n FROM t")
        self.assertEqual(self.trino("INSERT INTO t VALUES ('c')", "SELECT * FROM t"), ["a", "b", "c"])

    def test_a_converted_table_on_hdfs(self) -> None:
        self.sql(
            "CREATE TABLE t (n SMALLINT, s VARCHAR(3)) PARTITIONED BY (day DATE) STORED AS ORC "
            f"LOCATION '{self.services.hdfs}/${{db}}'",
            "INSERT INTO t VALUES (1, 'a', '2024-01-01'), (2, 'b', '2024-01-01'), (3, 'c', NULL)",
            "ALTER TABLE t SET FILEFORMAT PARQUET",
            "INSERT INTO t VALUES (4, 'd', '2024-01-02')",
            "ALTER TABLE t CONVERT TO ICEBERG",
            "ALTER TABLE t RENAME COLUMN s TO name",
            "DELETE FROM t WHERE n = 1",
            "ALTER TABLE t RENAME TO u",
        )
        self.trino("INSERT INTO u VALUES (5, 'e', DATE '2024-01-01')")
        rows = ["2 b 2024-01-01", "3 c NULL", "4 d 2024-01-02", "5 e 2024-01-01"]
        self.assertEqual((sorted(self.sql("SELECT * FROM u")), self.trino("SELECT * FROM u")), (rows, rows))
        self.assertRows(f"SELECT * FROM '{self.services.hdfs}/${{db}}'", *rows)

    def test_writers_at_once_lose_no_commit(self) -> None:
        self.sql("CREATE TABLE t (who STRING, n INT) STORED BY ICEBERG TBLPROPERTIES ('commit.retry.num-retries'='20')")
        self.sql("INSERT INTO t VALUES ('counter', 0)")
        rounds = range(8)

        def python(number: int) -> None:
            while True:
                try:
                    table = self.load("t")
                    table.append(pa.table({"who": ["python"], "n": [number]}, table.schema().as_arrow()))
                    return
                except CommitFailedException:
                    continue

        def start_elsewhere(machine: str, statements: list[str]) -> Popen[str]:
            self.variables["XDG_STATE_HOME"] = str(self.folder / machine)
            return self.start("SET hive.cli.errors.ignore=true", *statements)

        appenders = [start_elsewhere(who, [f"INSERT INTO t VALUES ('{who}', {n})" for n in rounds]) for who in "ab"]
        updaters = [
            start_elsewhere(who, ["UPDATE t SET n = n + 1 WHERE who = 'counter'" for _ in rounds]) for who in "cd"
        ]
        with ThreadPoolExecutor() as pool:
            inserts = pool.submit(self.trino, *(f"INSERT INTO t VALUES ('trino', {n})" for n in rounds))
            for n in rounds:
                python(n)
            inserts.result()
        self.assertEqual([process.communicate(timeout=HANG_SECONDS)[1] for process in appenders], ["", ""])
        errors = "".join(process.communicate(timeout=HANG_SECONDS)[1] for process in updaters)
        self.assertEqual(errors.count("FAILED"), errors.count("another engine has changed"), errors)
        rows = [f"{who} {n}" for who in ["a", "b", "python", "trino"] for n in rounds]
        self.assertRows("SELECT * FROM t", *rows, f"counter {2 * len(rounds) - errors.count('FAILED')}")


class IcebergMishaps(IcebergTest):
    def test_what_we_lack_is_refused_by_name(self) -> None:
        self.sql("CREATE TABLE t (day DATE) PARTITIONED BY SPEC (year(day)) STORED BY ICEBERG")
        table = self.load("t")
        table.append(pa.table({"day": [date(2024, 1, 1)]}))
        file = Path(table.metadata_location.removeprefix("file:"))
        text = json.dumps(json.loads(file.read_text()))
        for old, new, message in [
            ('"format-version": 2', '"format-version": 3', "format version 3"),
            ('"type": "date"', '"type": "variant"', "the type variant"),
            ('"type": "date"', '"type": "date", "initial-default": "2020-01-01"', "initial default"),
            ('"transform": "year"', '"transform": "zorder"', "the transform zorder"),
            ('"properties": {', '"properties": {"encryption.key-id": "k", ', "encrypted"),
        ]:
            file.write_text(text.replace(old, new))
            self.assertIn(message, self.error("SELECT * FROM t"))
        self.assertRows("DROP TABLE t; SHOW TABLES")

    def test_a_manifest_or_a_list_that_is_cut_between_blocks_is_refused(self) -> None:
        self.sql("CREATE TABLE t STORED BY ICEBERG AS SELECT 1 AS n", "INSERT INTO t VALUES (2)")
        table = self.load("t")
        snapshot = table.current_snapshot()
        for path in [snapshot.manifest_list, snapshot.manifests(table.io)[-1].manifest_path]:
            file = Path(path.removeprefix("file:"))
            whole = file.read_bytes()
            file.write_bytes(whole[: whole.index(whole[-SYNC_BYTES:]) + SYNC_BYTES])
            for statement in ["SELECT * FROM t", "ALTER TABLE t EXECUTE EXPIRE_SNAPSHOTS RETAIN LAST 1"]:
                self.assertIn(file.name, self.error(statement))
            file.write_bytes(whole)
        self.assertRows("SELECT * FROM t", "1", "2")

    def test_a_kill_or_a_lost_metastore_leaves_the_old_snapshot_or_the_new(self) -> None:
        """Another engine commits before the write is settled, unless our lock is still in its way."""
        strikes: list[Strike] = [
            lambda proxy, process: process.kill(),
            lambda proxy, process: proxy.stop(),
            lambda proxy, process: proxy.cut(),
        ]
        statements = ["UPDATE {0} SET n = n + 10 WHERE n = 1", "ALTER TABLE {0} EXECUTE EXPIRE_SNAPSHOTS RETAIN LAST 1"]
        names, moments = (f"t{number}" for number in itertools.count()), list[Moment](["before", "after"])
        for statement, strike, moment in itertools.product(statements, strikes, moments):
            for number in itertools.count():
                name = next(names)
                self.sql(
                    f"CREATE TABLE {name} STORED BY ICEBERG AS SELECT 0 AS n",
                    f"INSERT OVERWRITE TABLE {name} VALUES (1), (2)",
                    f"ALTER TABLE {name} SET TBLPROPERTIES ('engine.hive.lock-enabled'='{number % 2 == 0}')",
                )
                status, errors = self.strike_at(number // 2, moment, strike, statement.format(name))
                table = self.load(name)
                seen = sorted(table.scan().to_arrow()["n"].to_pylist())
                self.assertIn(seen, [[1, 2], [2, 11]])
                for snapshot in table.snapshots():
                    table.scan(snapshot_id=snapshot.snapshot_id).to_arrow()
                if number % 2:
                    self.variables["XDG_STATE_HOME"] += "-elsewhere"
                    self.sql(f"INSERT INTO {name} VALUES (3)")
                    self.variables["XDG_STATE_HOME"] = str(self.folder / "state")
                rows = sorted(int(n) for n in self.sql(f"SELECT n FROM {name} WHERE n <> 3"))
                is_in_doubt = (status or 0) < 0 or "may stand" in errors
                new = [2, 11] if "UPDATE" in statement else [1, 2]
                self.assertIn(rows, [seen, new] if is_in_doubt else [[1, 2]] if status else [new], (name, errors))
                self.assertRows(f"INSERT INTO {name} VALUES (4); SELECT count(*) FROM {name}", str(3 + number % 2))
                self.load(name).append(pa.table({"n": pa.array([5], pa.int32())}))
                if status is None and number % 2 == 0:
                    break

    def strike_at(self, number: int, moment: Moment, strike: Strike, statement: str) -> tuple[int | None, str]:
        """Gives the exit status, or None if the statement had fewer calls."""
        left, proxy = itertools.count(number, -1), self.metastore
        started: list[Popen[str]] = []

        def at_call(call: str, now: Moment) -> None:
            if now == moment and CHANGES.fullmatch(call) and next(left) == 0:
                strike(proxy, started[0])

        with proxy.watch(at_call):
            started.append(self.start(statement))
            _, errors = started[0].communicate(timeout=HANG_SECONDS)
        return (None if next(left) >= 0 else started[0].returncode), errors
