"""What Hive cannot be the oracle for: the JVM's life, failures, and the server's rule."""

import importlib
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from java.workspace import Workspace

# It has no type stubs.
pyhive = importlib.import_module("pyhive.hive")

SHOUT = "'example.Scalars$Shout'"


def wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    end = time.monotonic() + seconds
    while not condition() and time.monotonic() < end:
        time.sleep(0.02)
    return condition()


def has_ended(process: str) -> bool:
    state = subprocess.run(["ps", "-o", "stat=", "-p", process], capture_output=True, text=True).stdout.strip()
    return not state or state.startswith("Z")


class Case(unittest.TestCase):
    workspace: Workspace

    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=self.workspace.folder))
        self.combdb = [os.environ["COMBDB"], "--warehouse", str(self.folder / "warehouse"), "-S"]
        self.declared = "".join(f"{statement};" for statement in self.workspace.declarations())

    def run_script(self, script: str, *flags: str, **variables: str) -> subprocess.CompletedProcess[str]:
        command = [*self.combdb, "--hiveconf", "hive.cli.errors.ignore=true", *flags, "-e", script]
        environment = os.environ | variables
        return subprocess.run(command, capture_output=True, text=True, env=environment, cwd=self.folder, timeout=120)

    def rows(self, script: str, *flags: str, **variables: str) -> list[str]:
        done = self.run_script(script, *flags, **variables)
        self.assertNotIn("FAILED", done.stderr)
        return done.stdout.splitlines()


class Session(Case):
    def test_a_failure_changes_nothing_and_the_next_statement_gets_a_new_jvm(self) -> None:
        failing = "INSERT OVERWRITE TABLE kept SELECT j_act(a, '') FROM (SELECT explode(array('print', '{}')) a) x;"
        script = "CREATE TABLE kept AS SELECT 'old' AS s; SELECT j_act('process', '');"
        script += "".join(failing.format(it) + "SELECT j_act('process', '');" for it in ("throw", "exit", "hoard"))
        done = self.run_script(f"{self.declared} {script} SELECT * FROM kept", COMBDB_JAVA_OPTIONS="-Xmx100m")
        *processes, kept = done.stdout.splitlines()
        self.assertEqual((len(set(processes)), kept), (4, "old"))
        self.assertRegex(done.stderr, r"j_act .*IllegalStateException: no good, at example.*Scalars.java:\d+")
        self.assertRegex(done.stderr, r"(?s)the JVM has ended \(exit status: 3\).*farewell.*OutOfMemoryError")
        self.assertTrue(wait_for(lambda: all(map(has_ended, processes)), 2))

    def test_wrong_calls_and_one_jvm_for_all(self) -> None:
        wrong = {
            "SELECT j_same(1, 2)": "it takes one argument",
            "SELECT j_shout(array(1))": "No matching method",
            "SELECT j_range(1) + 1": "UDTF's are not supported",
            "SELECT 1 WHERE j_summary(1) = ''": "Not yet supported place for UDAF",
            "CREATE TEMPORARY FUNCTION f AS 'java.lang.String'; SELECT f()": "is no UDF",
            "ADD JAR /no/such.jar; CREATE TEMPORARY FUNCTION f AS 'No'; SELECT f()": "ClassNotFound.*/no/such.jar",
        }
        right = "SELECT j_act('print', ''), j_act('process', '');"
        done = self.run_script(self.declared + right + "".join(f"{statement};" for statement in wrong) + right)
        for message in wrong.values():
            self.assertRegex(done.stderr, message)
        first, second = done.stdout.splitlines()
        self.assertEqual((first, first.split("\t")[0]), (second, "printed -1"))

    def test_filter_limit_and_pruning(self) -> None:
        script = """
            SELECT j_summary(n) FILTER (WHERE n > 1) FROM (SELECT j_range(4)) x;
            SELECT j_range(2000000000) LIMIT 1;
            CREATE TABLE p (n INT) PARTITIONED BY (d STRING); INSERT INTO p PARTITION (d='A!') VALUES (1);
            SET hive.strict.checks.no.partition.filter=true;
            SELECT v.n FROM p LATERAL VIEW j_range(j_same(n)) v WHERE j_same(p.n) = 1 AND d = j_shout('a')"""
        self.assertEqual(self.rows(self.declared + script), ["2 rows, 0 nulls, 5", "0\teven", "0"])

    def test_ways_to_name_jars_and_files(self) -> None:
        jar, call = self.workspace.jar, f"CREATE TEMPORARY FUNCTION f AS {SHOUT}; SELECT f('a')"
        self.assertEqual(self.rows(f"SET hive.aux.jars.path=file://{jar}; {call}"), ["A!"])
        self.assertEqual(self.rows(call, HIVE_AUX_JARS_PATH=str(jar.parent)), ["A!"])
        using = "USING JAR 'hdfs:///functions.jar', FILE 'hdfs:///greeting.txt'"
        self.rows(f"CREATE FUNCTION r AS 'example.Scalars$Read' {using}; CREATE DATABASE other")
        (self.folder / "added.txt").write_text("added\n")
        script = "USE other; SELECT default.r('greeting.txt'); ADD FILE added.txt; SELECT default.r('./added.txt')"
        self.assertEqual(self.rows(script, "--fs-root", str(jar.parent)), ["from a file", "added"])

    def test_what_is_missing_is_named(self) -> None:
        script = f"{self.declared} SELECT 1; SELECT j_shout('a')"
        for variable, message in [("HIVE_HOME", "set HIVE_HOME"), ("JAVA_HOME", "need a JDK")]:
            done = self.run_script(script, **{variable: str(self.folder)})
            self.assertEqual(done.stdout, "1\n")
            self.assertIn(message, done.stderr)

    def test_a_stuck_function_ends_with_a_cancel_or_with_combdb(self) -> None:
        for sent in (signal.SIGINT, signal.SIGKILL):
            mark = self.folder / sent.name
            script = f"{self.declared} SELECT j_act(a, '{mark}') FROM (SELECT explode(array('spin')) a) x"
            with subprocess.Popen([*self.combdb, "-e", script], stderr=subprocess.DEVNULL) as combdb:
                self.addCleanup(combdb.kill)
                self.assertTrue(wait_for(lambda mark=mark: mark.exists() and mark.stat().st_size > 0, 60))  # type: ignore[misc]
                combdb.send_signal(sent)
                self.assertNotEqual(combdb.wait(timeout=1.5), 0)
            self.assertTrue(wait_for(lambda mark=mark: has_ended(mark.read_text()), 2))  # type: ignore[misc]


class Server(Case):
    @contextmanager
    def client(self, *flags: str) -> Iterator[Callable[[str], Any]]:
        """Yields a function that runs a statement, and returns its first value or its error."""
        command = [os.environ["COMBDB"], "serve", "--warehouse", str(self.folder / "warehouse"), "--port", "0", *flags]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                port = int(re.findall(r":(\d+)/", server.stderr.readline() if server.stderr else "")[0])
                with closing(pyhive.connect("127.0.0.1", port)) as connection:

                    def run(statement: str) -> Any:
                        try:
                            with closing(connection.cursor()) as cursor:
                                cursor.execute(statement)
                                return cursor.fetchall()[0][0] if cursor.description else None
                        except pyhive.OperationalError as error:
                            return str(error)

                    yield run
            finally:
                server.kill()

    def test_clients_call_only_what_the_operator_has_created(self) -> None:
        jar = self.workspace.jar
        self.rows(f"""CREATE FUNCTION shout AS {SHOUT} USING JAR '{jar}'; CREATE FUNCTION jarless AS {SHOUT};
            CREATE FUNCTION setting AS 'example.Scalars$Setting' USING JAR '{jar}'""")
        with self.client("--hiveconf", "example.greeting=operator") as run:
            for statement in (f"ADD JAR {jar}", f"SET hive.aux.jars.path={jar}", "SET example.greeting=client"):
                self.assertIsNone(run(statement))
            self.assertIn("ClassNotFoundException", run("SELECT jarless('a')"))
            self.assertEqual(run("SELECT concat(shout('a'), setting())"), "A!operator")
            self.assertIsNone(run(f"CREATE TEMPORARY FUNCTION own AS {SHOUT}"))
            self.assertIn("only permanent functions", run("SELECT own('a')"))
            self.assertIsNone(run(f"CREATE FUNCTION stored AS {SHOUT} USING JAR '{jar}'"))
            self.assertIn("created through the server", run("SELECT stored('a')"))
            run("CREATE TEMPORARY FUNCTION up AS 'org.apache.hadoop.hive.ql.udf.generic.GenericUDFUpper'")
            self.assertEqual(run("SELECT up('a')"), "A")
        self.assertIn("created through the server", self.run_script("SELECT stored('a')").stderr)

    def test_a_function_of_an_earlier_release_does_not_run(self) -> None:
        self.rows(f"CREATE FUNCTION old AS {SHOUT} USING JAR '{self.workspace.jar}'")
        with closing(sqlite3.connect(next(self.folder.glob("warehouse/_meta/*.db")))) as catalog, catalog:
            catalog.execute("UPDATE functions SET definition = json_remove(definition, '$.digests')")
        self.assertIn("create it again", self.run_script("SELECT old('a')").stderr)

    def test_a_jar_that_a_client_may_have_written_does_not_run(self) -> None:
        (self.folder / "open").mkdir()
        jar = Path(shutil.copy(self.workspace.jar, self.folder / "open"))
        self.rows(f"""CREATE FUNCTION changed AS {SHOUT} USING JAR '{jar}';
            CREATE FUNCTION late AS {SHOUT} USING JAR '{jar}.late'; CREATE FUNCTION jarless AS {SHOUT}""")
        shutil.copy(jar, f"{jar}.late")
        jar.write_bytes(jar.read_bytes() + b" ")
        with self.client("--allow", str(jar.parent)) as run:
            self.assertIn("has changed since", run("SELECT changed('a')"))
            self.assertIn("was no file", run("SELECT late('a')"))
        with self.client("--allow", str(jar.parent), "--hiveconf", f"hive.aux.jars.path={jar.parent}") as run:
            self.assertIn("clients can write", run("SELECT jarless('a')"))
