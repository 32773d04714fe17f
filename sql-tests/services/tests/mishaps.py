"""A write is killed, or loses a service, at each call that changes something."""

import itertools
import threading
import time
from collections.abc import Callable
from subprocess import Popen

from s3.daemons import HOST, free_ports
from services.harness import HANG_SECONDS, Test
from services.proxy import CHANGES, Moment, Proxy, thrift_failure
from services.servers import name_service, write_site_file

SETUP = [
    "CREATE TABLE t (n INT)",
    "INSERT INTO t VALUES (1)",
    "CREATE TABLE p (n INT) PARTITIONED BY (k INT)",
    "INSERT INTO p VALUES (1, 1), (2, 2)",
    "dfs -cp ${hdfs}/${db}.db/t/000000_0 ${hdfs}/${db}.db/t/by_hand",
    "dfs -cp ${hdfs}/${db}.db/t/000000_0 ${hdfs}/loose",
]
STATEMENTS = [
    "INSERT OVERWRITE TABLE t SELECT n + 10 FROM t",
    "FROM t INSERT INTO t SELECT 5 INSERT OVERWRITE TABLE p PARTITION (k) SELECT 7, explode(array(2, 3))",
    "CREATE OR REPLACE TABLE p AS SELECT sum(n) AS n FROM p",
    "LOAD DATA INPATH '${hdfs}/loose' INTO TABLE p PARTITION (k=9)",
    "ALTER TABLE p RENAME TO q",
    "ALTER TABLE p PARTITION (k=1) RENAME TO PARTITION (k=5)",
    "ALTER TABLE p DROP PARTITION (k>0) PURGE",
    "DROP DATABASE ${db} CASCADE",
]
SECONDS_TO_GIVE_UP = 30

Strike = Callable[[Proxy, Popen[str], str], bytes | None]


class Mishaps(Test):
    def state(self) -> list[str]:
        """The first queries settle what was left."""
        tables = [f"SELECT '{name}', * FROM ${{db}}.{name}" for name in "tpq"]
        views = [*tables, "SHOW PARTITIONS ${db}.p", "SHOW TABLES IN ${db}", "dfs -cat ${hdfs}/loose"]
        process = self.start("SET hive.cli.errors.ignore=true", *views, in_database=False)
        rows, errors = process.communicate(timeout=HANG_SECONDS)
        self.assertNotIn("settled", errors)
        return sorted(rows.split("\n"))

    def strike_at(
        self, number: int, moment: Moment, proxies: list[Proxy], strike: Strike, statement: str
    ) -> int | None:
        """Gives the exit status, or None if the statement had fewer calls."""
        left, started = itertools.count(number, -1), list[Popen[str]]()

        def hook(proxy: Proxy) -> Callable[[str, Moment], bytes | None]:
            def at_call(call: str, now: Moment) -> bytes | None:
                is_due = now == moment and CHANGES.fullmatch(call) and proxy in proxies and next(left) == 0
                return strike(proxy, started[0], call) if is_due else None

            return at_call

        with self.name_node.watch(hook(self.name_node)), self.metastore.watch(hook(self.metastore)):
            started.append(self.start(statement))
            _, errors = started[0].communicate(timeout=HANG_SECONDS)
        self.assertNotIn("panicked", errors)
        if next(left) >= 0:
            self.assertEqual(started[0].returncode, 0, errors)
            return None
        return started[0].returncode

    def sweep(self, moments: list[Moment], proxies: list[Proxy], strike: Strike) -> None:
        """A statement that succeeds leaves the new rows, one that fails the old, and one that is killed either."""
        # A service that has stopped is tried only once more.
        retries = {"dfs.client.failover.max.attempts": "1", "dfs.client.failover.sleep.base.millis": "1"}
        write_site_file(self.folder / "conf/hdfs-site.xml", name_service(self.name_node.port) | retries)
        for statement in STATEMENTS:
            self.create_database(*SETUP)
            old = self.state()
            self.sql(statement)
            new = now = self.state()
            self.assertNotEqual(old, new)
            for moment in moments:
                for number in itertools.count():
                    if now != old:
                        self.create_database(*SETUP)
                    status = self.strike_at(number, moment, proxies, strike, statement)
                    now = self.state()
                    allowed = [new] if not status else [old] if status > 0 else [old, new]
                    self.assertIn(now, allowed, f"{statement}: status {status}, {moment} call {number}")
                    if status is None:
                        self.assertGreater(number, 0)
                        break
        self.sql("dfs -touchz ${hdfs}/last", in_database=False)
        work = [folder for name in ["journal", "work"] for folder in self.folder.glob(f"**/_meta/{name}/*")]
        self.assertEqual(work, [])

    def test_a_kill(self) -> None:
        self.sweep(["after"], [self.name_node, self.metastore], lambda proxy, process, call: process.kill())

    def test_a_kill_under_our_own_catalog(self) -> None:
        self.flags = []
        self.sweep(["after"], [self.name_node], lambda proxy, process, call: process.kill())

    def test_the_name_node_stops(self) -> None:
        self.sweep(["after"], [self.name_node], lambda proxy, process, call: proxy.stop())

    def test_the_metastore_stops(self) -> None:
        self.sweep(["before", "after"], [self.metastore], lambda proxy, process, call: proxy.stop())

    def test_an_answer_of_the_metastore_is_lost(self) -> None:
        self.sweep(["after"], [self.metastore], lambda proxy, process, call: proxy.cut())

    def test_the_metastore_refuses(self) -> None:
        self.sweep(["before"], [self.metastore], lambda proxy, process, call: thrift_failure(call, "Not allowed", 0))

    def test_a_rename_that_arrives_after_its_commit_was_undone(self) -> None:
        self.create_database(*SETUP)
        old, undone, late = self.state(), threading.Event(), threading.Event()
        started = list[Popen[str]]()

        def hold(call: str, moment: Moment) -> None:
            if call == "rename2" and moment == "before" and started:
                started.pop().kill()
                undone.wait(HANG_SECONDS)
            elif call == "rename2" and undone.is_set():
                late.set()
            elif call == "delete" and moment == "before":
                undone.set()
                late.wait(SECONDS_TO_GIVE_UP)

        with self.name_node.watch(hold):
            started.append(process := self.start("INSERT OVERWRITE TABLE t VALUES (9)"))
            process.communicate()
            self.state()
        self.assertEqual((late.is_set(), self.state()), (True, old))

    def test_a_service_that_hangs_is_named(self) -> None:
        self.create_database(*SETUP)
        old = self.state()
        for proxy, name in [(self.metastore, self.flags[1]), (self.name_node, self.url)]:

            def freeze(call: str, moment: Moment, proxy: Proxy = proxy) -> None:
                if call in ("rename2", "alter_table_with_environment_context"):
                    proxy.freeze()

            start = time.monotonic()
            with proxy.watch(freeze):
                self.assertIn(name, self.error("INSERT OVERWRITE TABLE t VALUES (9)"))
            self.assertLess(time.monotonic() - start, SECONDS_TO_GIVE_UP)
            self.assertEqual(self.state(), old)

    def test_a_service_that_is_not_there_is_named(self) -> None:
        address = f"{HOST}:{free_ports(1)[0]}"
        self.assertIn(address, self.error(f"CREATE TABLE t (n INT) LOCATION 'hdfs://{address}/t'", in_database=False))
        for uri in [f"thrift://{address}", f"thrift://{HOST}:{self.services.hdfs_port}"]:
            self.flags[1] = uri
            self.assertIn(f"cannot reach the metastore at {uri}", self.error("SHOW TABLES", in_database=False))
        self.flags[1] = f"thrift://{address},{self.services.metastore}"
        self.assertEqual(self.sql("SHOW TABLES", in_database=False), [])
