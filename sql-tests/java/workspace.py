"""A folder with Hive's jars, a jar of our test functions, and tables for both engines."""

import os
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
HIVE = HERE.parent / "interop/hive"

FUNCTIONS = {
    "Scalars": "Shout Overloaded Lengths Later Careless Counter Draw Rank Place Read Act Same Inspect Setting",
    "Tables": "Count Range",
    "Aggregates": "Summary Least Trail",
}
"""Each becomes a function, such as j_shout."""

COLUMNS = """
    id INT, bo BOOLEAN, ti TINYINT, si SMALLINT, bi BIGINT, f FLOAT, d DOUBLE, de DECIMAL(38,10), s STRING,
    vc VARCHAR(5), ch CHAR(4), bin BINARY, dt DATE, ts TIMESTAMP, a ARRAY<STRING>, m MAP<STRING,INT>,
    st STRUCT<x:INT,y:ARRAY<DOUBLE>>, u UNIONTYPE<INT,STRING>"""
ROWS = [
    "1|true|-128|32767|-9223372036854775808|1.5|-2.25E100|-1234567890123456789012345678.0123456789|héllo 😀|abcde|ab"
    "|Ynl0ZXM=|1969-12-31|1969-12-31 23:59:59.123456789|a,bb,\\N|k:1,l:\\N|1,0.5:2.5|0,7",
    "2|false|0|0|0|-0.0|NaN|0.5||||YQ==|9999-12-30|2038-01-19 03:14:08|||\\N,\\N|1,text",
    "3" + "|\\N" * 17,
    "4|true|4|4|4|4|4|4|a longer text than twelve bytes|é|abcd|AA==|1900-01-01|2000-02-29 12:00:00.5|z|z:26|4,4|0,4",
]


def hive_jars() -> Path:
    """Has the launcher install them, unless it has done so before."""
    version = re.findall(r"^pyspark=(.*)", HIVE.read_text(), re.MULTILINE)[0]
    jars = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hive-reference" / str(version)
    if not jars.is_dir():
        environment = os.environ | {"HIVE_REF_HOME": os.environ["COMBDB_CACHE"] + "/hive"}
        subprocess.run([HIVE, "--help"], env=environment, stdout=subprocess.DEVNULL, check=False)
    return jars


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder, self.jar = folder, folder / "functions.jar"
        (folder / "hive-home/lib").mkdir(parents=True)
        for jar in hive_jars().glob("*.jar"):
            (folder / "hive-home/lib" / jar.name).symlink_to(jar)
        for name in ("HADOOP_HOME", "HIVE_AUX_JARS_PATH"):
            os.environ.pop(name, None)
        os.environ["HIVE_HOME"] = str(folder / "hive-home")
        sources = sorted((HERE / "functions").glob("*.java"))
        flags = ["-proc:none", "-nowarn", "-cp", f"{folder}/hive-home/lib/*", "-d", f"{folder}/classes"]
        subprocess.run(["javac", *flags, *sources], check=True, stderr=subprocess.STDOUT)
        subprocess.run(["jar", "cf", self.jar, "-C", folder / "classes", "."], check=True)
        (folder / "greeting.txt").write_text("from a file\n")

    def declarations(self) -> list[str]:
        classes = [(outer, name) for outer, names in FUNCTIONS.items() for name in names.split()]
        created = [f"CREATE TEMPORARY FUNCTION j_{name} AS 'example.{outer}${name}'" for outer, name in classes]
        return [f"ADD JAR {self.jar}", *created]

    def table(self, name: str, columns: str, lines: list[str]) -> str:
        (self.folder / name).mkdir(exist_ok=True)
        (self.folder / name / "rows").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        separators = "FIELDS TERMINATED BY '|' COLLECTION ITEMS TERMINATED BY ',' MAP KEYS TERMINATED BY ':'"
        location = f"LOCATION 'file://{self.folder / name}'"
        return f"CREATE EXTERNAL TABLE IF NOT EXISTS {name} ({columns}) ROW FORMAT DELIMITED {separators} {location}"

    def small_table(self) -> str:
        return self.table("t", COLUMNS, ROWS)

    def large_table(self, rows: int) -> str:
        lines = [
            f"{n}|key {n * 7919 % 1000}|{n % 4 if n % 11 else ''}|text number {n * 31 % 100003}" for n in range(rows)
        ]
        return self.table("big", "id INT, k STRING, n INT, s STRING", lines)
