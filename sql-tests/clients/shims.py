"""Compares the links of `combdb shims` with the real BeeLine and with Hadoop's FsShell."""

import argparse
import os
import re
import subprocess
import sysconfig
import tempfile
import unittest
from pathlib import Path

import check

JAVA = ["java", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8"]
JARS = ["-cp", f"{sysconfig.get_path('purelib')}/pyspark/jars/*"]

FILES = {"d/f1": "a\nb", "d/f2": "ccc\n", "d/z": "", "d/_h": "h\n", "d/s/g": "sub\n", "big": "1234567\n" * 70_000}
# They run in order, on the same files. Hadoop cannot append to a local file, and makes no missing parents.
FS_COMMANDS = """
-mkdir e; -mkdir e e2; -mkdir -p e/a/b big; -ls d; -ls -h big d/f1; -ls d/f*; -ls -R d; -ls e2; -ls nope d/f1
-ls -d d; -ls -C d/; -ls -C -S d/f*; -ls -- big; -ls -z; -du d; -du -s d big; -du -s -h big; -du -v -x d/f1 big
-du -s nope big; -count d/f1; -count -q big; -count -v -h big; -count -u -v big; -count -q -v big
-test -e d; -test -e nope; -test -d d/f1; -test -f d/f1; -test -s d/z; -test -z d/z; -test -e d/f*; -test -e d/q*
-test -r d; -test -w big; -cat d/f1 nope d/f2; -cat d; -cat -ignoreCrc d/f*; -text d/f2; -head big; -tail big; -cat
-getmerge d m1; -getmerge -nl d m2; -getmerge -nl -skip-empty-file d m3; -getmerge d/f* m1; -getmerge nope m4
-stat %n,%b,%F,%a,%A,%r,%%,%q,% big d/f1; -stat %n:%F d nope; -stat %n
-setrep 2 big d; -setrep -R -w 1 big; -setrep x big; -setrep 0 big; -setrep 1 nope
-chmod 640 m1; -chmod -R g+w,o-r d; -chmod +x m2; -chmod a=r m3; -chmod u+X m3; -chmod 1777 e2; -chmod -w m2
-chmod 999 big; -chmod 600 nope big; -ls -d e2 m1 m2 m3 big; -stat %a,%A e2; -chown a%b big; -chgrp -R x nope
-touch t1; -touch -c t2; -touch -m -t 20200102:030405 t1; -touch -t bad t1; -stat %y,%Y t1; -stat t1
-touchz z1 big z2; -touchz d; -touchz z1; -cp -p t1 t3; -stat t3; -get -p t1 t4; -stat t4
-cp d/f1 ap; -moveFromLocal ap e; -moveFromLocal nope e; -put d/f1 big; -put -f -l -d -t 2 d/f1 t3; -put d e; -put d e
-put -f d e; -put d/f1 d/f2 e2; -put d/f1 d/z e2; -put d/f1 d/f2 nope; -cp d/f1 nope e/a; -copyToLocal d/s got
-moveFromLocal got e2; -mv d/f1 big; -mv nope e; -mv z1 z2 e/a/b; -rm nope; -rm nope t4; -rm -f nope; -rm e t1
-rm -r -safely -skipTrash e/a; -rmr e/d; -rmdir --ignore-fail-on-non-empty d; -rmdir d
-Ddfs.replication=1 -D dfs.blocksize=1048576 -ls -C big; -foo; foo
"""

TYPES = """SELECT 1 a, CAST(NULL AS STRING) b, '' c, 'q"<r' e, ' s ' h, CAST(1.1 AS FLOAT) f, 1e10 d, 1.50BD m,
  CAST(0.00000001 AS DECIMAL(12,10)) tiny, CAST(0 AS DECIMAL(12,10)) zero, TIMESTAMP '2020-01-02 03:04:05' t,
  TIMESTAMP '2020-01-02 03:04:05.12' t2, DATE '2020-01-02' dt, CAST('ab' AS BINARY) bi, array(1) ar, true bo, '東😀' u;
"""
# BeeLine 2 puts NUL around a value that holds the separator. Hive 3's does not, so there is none here.
SCRIPT = (
    "".join(
        f"!set outputformat {name}\n{TYPES}SELECT 1 a WHERE false;\n"
        for name in ["csv2", "tsv2", "dsv", "csv", "tsv", "vertical", "xmlattr", "xmlelements", "table"]
    )
    + """-- a comment; and more
SELECT repeat('x', 60) a, ';' b; SELECT * FROM people ORDER BY name;
SELECT n FROM numbers WHERE n < 250 ORDER BY n;
SET x=1;
SET x;
!set showHeader false
!set nullemptystring true
SELECT n, NULL FROM numbers WHERE n < 120 ORDER BY n;
!sh echo hi
!quit
SELECT nope;
"""
)
FAILING = "SELECT 1;\nSELECT nope; SELECT 2;\nSELECT 3;\nSELECT nope;\n"


def tree(folder: Path) -> dict[str, tuple[int, bytes]]:
    paths = [path for path in folder.rglob("*") if path.suffix != ".crc"]
    return {str(it.relative_to(folder)): (it.stat().st_mode, it.read_bytes() if it.is_file() else b"") for it in paths}


def comparable(command: str, output: str) -> list[str]:
    """Without what differs between HDFS and local files: owners, the sizes of folders, and the order of a walk."""
    listed = re.compile(r"^([-d]\S{9}) +(\S) \S+ \S+ +(.*?) \d{4}-\d\d-\d\d \d\d:\d\d ", re.MULTILINE)
    lines = listed.sub(lambda it: f"{it[1]} {it[2]} {'' if it[1][0] == 'd' else it[3]} ", output).split("\n")
    return sorted(lines) if command.startswith(("-ls -R", "-du d", "-setrep")) else lines


class Shims(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        subprocess.run([check.options.binary, "shims", self.folder / "bin"], check=True, capture_output=True)
        self.environment = {"PATH": os.environ["PATH"], "TZ": "UTC", "COMBDB_WAREHOUSE": f"{self.folder}/warehouse"}

    def run_in(self, folder: Path, command: list[str], stdin: str = "") -> tuple[int, str]:
        done = subprocess.run(
            command, cwd=folder, env=self.environment, input=stdin, capture_output=True, encoding="utf-8", timeout=300
        )
        return done.returncode, done.stdout

    def test_fs_shell(self) -> None:
        ours, theirs = self.folder / "ours", self.folder / "theirs"
        for name, text in FILES.items():
            for path in [ours / name, theirs / name]:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
        commands = re.split("; |\n", FS_COMMANDS.strip())
        (self.folder / "commands").write_text("\n".join(commands))
        driver = Path(__file__).resolve().with_name("ManyFsCommands.java")
        parts = self.run_in(theirs, [*JAVA, *JARS, str(driver), f"{self.folder}/commands"])[1].split("\0")
        for command, output, status in zip(commands, parts[:-1:2], parts[1::2], strict=True):
            our_status, our_output = self.run_in(ours, [f"{self.folder}/bin/hadoop", "fs", *command.split(" ")])
            with self.subTest(command):
                self.assertEqual(
                    (our_status, comparable(command, our_output)), (int(status), comparable(command, output))
                )
        self.assertEqual(tree(ours), tree(theirs))

    def test_beeline(self) -> None:
        server = self.enterContext(check.serving())
        self.environment["COMBDB_WAREHOUSE"] = f"{server.folder}/warehouse"
        for name, text in [("all.hql", SCRIPT), ("failing.hql", FAILING), ("init.hql", "SET hivevar:i=7;\n")]:
            (self.folder / name).write_text(text)
        subprocess.run([check.options.binary, "-S", "-e", "CREATE DATABASE sales"], env=self.environment, check=True)
        address = f"jdbc:hive2://{check.HOST}:{server.port}"
        plain = ["-u", address, "-n", "ann", "-p", "secret", "--silent=true"]
        variables = "SELECT current_database() d, ${hiveconf:a} a, ${b} b, ${hiveconf:c} c, '${d}' e, ${i} i"
        quoted = """SELECT 'x,y' a, 'q"r' b, '' c, NULL d, ' ' e"""
        cases = [
            ([*plain, "-f", "all.hql"], ""),
            ([*plain, "-f", "failing.hql"], ""),
            ([*plain, "--force=true", "-f", "failing.hql"], ""),
            ([*plain, "-f", "missing.hql"], ""),
            ([*plain, "--outputformat=csv2", "--showHeader=false"], FAILING),
            ([*plain, "--outputformat=csv2", "-e", "SELECT 1; SELECT nope; SELECT 2;", "-e", "SELECT 3;"], ""),
            ([*plain, "--outputformat=csv2", "-e", f"{quoted};"], ""),
            ([*plain, "--truncateTable=true", "--maxWidth=30", "-e", TYPES], ""),
            (["-u", f"{address}/nope", "-e", "SELECT 1;"], ""),
            (
                ["-u", f"{address}/sales?a=1#b=2", "--hiveconf", "c=3", "--hivevar", "d=x=y", "-i", "init.hql"]
                + ["--silent", "--outputFormat=dsv", "--delimiterForDSV=^", "-e", f"{variables};"],
                "",
            ),
        ]
        for flags, stdin in cases:
            quotes = ["-Ddisable.quoting.for.sv=false"] if quoted in flags[-1] else []
            self.environment["HADOOP_CLIENT_OPTS"] = " ".join(quotes)
            real = [*JAVA, *quotes, f"-Duser.home={self.folder}", *JARS, "org.apache.hive.beeline.BeeLine"]
            results = [self.run_in(self.folder, [*it, *flags], stdin) for it in [[f"{self.folder}/bin/beeline"], real]]
            # BeeLine 2 echoes prompts and scripts' lines on stdout, with blank lines. Hive 3's uses stderr.
            prompt = re.compile(r"(0: jdbc:hive2://\S*>|(\. )+\.?>) ?" + (".*" if stdin else "(SET .*)?"))
            ours, theirs = [(status, list(filter(None, prompt.sub("", text).split("\n")))) for status, text in results]
            with self.subTest(" ".join(flags)):
                self.assertEqual(ours, theirs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the combdb to check")
    _, rest = parser.parse_known_args(namespace=check.options)
    unittest.main(argv=[parser.prog, "-v", *rest])
