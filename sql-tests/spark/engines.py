"""The two engines. Each gives its values in the form that combdb's JSON output is read into."""

import base64
import importlib
import json
import math
import os
import re
import site
import struct
import subprocess
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

END_OF_STATEMENT = "SELECT 1 AS end_of_statement"
END_OF_OUTPUT = '[\n{"end_of_statement":1}\n]'
SPARK_SETTINGS = {
    "spark.master": "local[1]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    # Spark 3's default, which those who come from Hive have.
    "spark.sql.ansi.enabled": "false",
    "spark.sql.session.timeZone": "UTC",
    # The rest saves time on small tables.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.shuffle.partitions": "1",
}


@dataclass
class Failure:
    message: str


Outcome = list[list[object]] | Failure


def with_folder(statements: list[str], folder: Path) -> list[str]:
    (folder / "files").mkdir(parents=True)
    return [statement.replace("${folder}", str(folder / "files")) for statement in statements]


def is_query(statement: str) -> bool:
    """The rows of SET and the like are each engine's own."""
    return re.match(r"(--.*\n|[\s(])*(SELECT|WITH|FROM|VALUES)\b", statement, re.IGNORECASE) is not None


class Members(list[tuple[str, Any]]):
    """A JSON object, in which a name may occur twice."""


def from_json(value: object) -> object:
    if isinstance(value, Members):
        return {name: from_json(member) for name, member in sorted(value, key=lambda member: member[0])}
    return [from_json(element) for element in value] if isinstance(value, list) else value


def number(text: str) -> Decimal | int:
    """Hive and Spark differ in the types of numbers, so only their values are compared."""
    value = Decimal(text)
    return int(value) if value == value.to_integral_value() else Decimal(f"{value:f}".rstrip("0"))


def run_in_combdb(statements: list[str], folder: Path) -> list[Outcome]:
    script = folder / "script.sql"
    script.write_text("".join(f"{text}\n;\n{END_OF_STATEMENT};\n" for text in with_folder(statements, folder)))
    settings = ["hive.cli.errors.ignore=true", "hive.default.fileformat=parquet", "hive.local.time.zone=UTC"]
    command = [os.environ["COMBDB"], "--warehouse", str(folder / "warehouse"), "-S", "--outputformat", "json"]
    command += [f"--hiveconf={setting}" for setting in settings]
    output = subprocess.run([*command, "-f", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    outputs = output.stdout.split(END_OF_OUTPUT)[:-1]
    if len(outputs) != len(statements):
        raise RuntimeError(f"combdb stopped early: {output.stdout[-1000:]}")
    return [combdb_outcome(statement, text) for statement, text in zip(statements, outputs, strict=True)]


def combdb_outcome(statement: str, output: str) -> Outcome:
    if failure := re.search(r"FAILED: .*", output):
        return Failure(failure[0])
    if not is_query(statement):
        return []
    text = "\n".join(line for line in output.split("\n") if line.startswith(("[", "{", "]")))
    rows = json.loads(text or "[]", object_pairs_hook=Members, parse_float=number)
    return [[from_json(value) for _, value in row] for row in rows]


def shortest_float(value: float) -> str:
    """The fewest digits that give the same 32 bits."""
    texts = (f"{value:.{digits}g}" for digits in range(1, 10))
    return next(text for text in texts if struct.unpack("f", struct.pack("f", float(text)))[0] == value)


def from_spark(value: Any, ty: Any) -> object:
    match value, ty.typeName():
        case None, _:
            return None
        case _, "array":
            return [from_spark(element, ty.elementType) for element in value]
        case _, "map":
            entries = {str(from_spark(key, ty.keyType)): from_spark(value[key], ty.valueType) for key in value}
            return dict(sorted(entries.items()))
        case _, "struct":
            fields = {field.name.lower(): from_spark(value[at], field.dataType) for at, field in enumerate(ty.fields)}
            return dict(sorted(fields.items()))
        case float(), _ if not math.isfinite(value):
            return json.dumps(value)
        case _, "float":
            return number(shortest_float(value))
        case float() | Decimal(), _:
            return number(str(value))
        case datetime(), _:
            return value.isoformat(" ", "microseconds").rstrip("0").removesuffix(".")
        case date(), _:
            return value.isoformat()
        case bytes() | bytearray(), _:
            return base64.b64encode(value).decode()
    return value


class Spark:
    def __init__(self, folder: Path, settings: dict[str, str] | None = None) -> None:
        site.addsitedir(os.environ["PYSPARK_SITE"])
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        self.error = importlib.import_module("pyspark.errors").PySparkException
        self.java_error = importlib.import_module("py4j.protocol").Py4JJavaError
        builder = importlib.import_module("pyspark.sql").SparkSession.builder
        folders = {"spark.sql.warehouse.dir": str(folder / "warehouse"), "spark.local.dir": str(folder / "local")}
        self.session = builder.config(map=SPARK_SETTINGS | folders | (settings or {})).getOrCreate()
        importlib.import_module("pyspark.logger").PySparkLogger.getLogger("SQLQueryContextLogger").disabled = True

    def __enter__(self) -> "Spark":
        return self

    def __exit__(self, *_: object) -> None:
        self.session.stop()

    def run(self, statements: list[str], folder: Path) -> list[Outcome]:
        """In a session and a database of their own."""
        session = self.session.newSession()
        session.sql("DROP DATABASE IF EXISTS script CASCADE")
        session.sql("CREATE DATABASE script")
        session.sql("USE script")
        return [self.outcome(session, statement) for statement in with_folder(statements, folder)]

    def outcome(self, session: Any, statement: str) -> Outcome:
        try:
            frame = session.sql(statement)
            rows = frame.collect() if is_query(statement) else []
        except (self.error, self.java_error) as error:
            return Failure(str(error)[:300])
        types = [field.dataType for field in frame.schema.fields]
        return [[from_spark(value, ty) for value, ty in zip(row, types, strict=True)] for row in rows]
