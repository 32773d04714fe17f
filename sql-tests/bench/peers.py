"""The other engines. Each lives in a process of its own, with its caches of data, metadata and results turned off."""

import os
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cache
from typing import Any

from bench.model import Copy, Query, Run, Table, hive_declaration

SUFFIXES = {"gzip": ".gz", "zstd": ".zst", "bzip2": ".bz2", "snappy": ".snappy"}
LIMIT_SECONDS = 20
"""For one statement, in the engines that have such a setting."""


def file_name(table: Table) -> str:
    return f"data.{table.format}" + (SUFFIXES.get(table.codec, "") if table.format == "text" else "")


def s3_account() -> dict[str, str]:
    """By the names that object_store gives them."""
    account = {name: os.environ[f"AWS_{name.upper()}"] for name in ["access_key_id", "secret_access_key", "region"]}
    return account | {"endpoint": os.environ["AWS_ENDPOINT_URL"]}


class Peer(ABC):
    @abstractmethod
    def declare(self, table: Table) -> None:
        """Not timed. The files are listed and read again by each query."""

    @abstractmethod
    def query(self, sql: str) -> Iterable[Iterable[Any]]: ...

    @abstractmethod
    def copy(self, source: Table, target: Table) -> None: ...


class DuckDB(Peer):
    def __init__(self) -> None:
        import duckdb

        caches = {"enable_external_file_cache": False, "parquet_metadata_cache": False}
        self.spills = tempfile.TemporaryDirectory(prefix="combdb-bench-duckdb-")
        settings = {"autoinstall_known_extensions": "false", "temp_directory": self.spills.name}
        self.connection = duckdb.connect(config=dict(settings))
        self.connection.execute("SET enable_progress_bar = false")
        self.connection.execute(f"SET max_execution_time = {LIMIT_SECONDS * 1000}")
        for name, value in caches.items():
            self.connection.execute(f"SET {name} = {value}")

    @staticmethod
    def source(table: Table) -> str:
        files = f"'{table.pattern}', hive_partitioning = {bool(table.partition)}"
        if table.format == "parquet":
            return f"read_parquet({files})"
        if table.format == "json":
            return f"read_json({files}, format = 'newline_delimited', columns = {table.columns})"
        syntax = "delim = '|', quote = ''" if table.format == "text" else "delim = ',', quote = '\"'"
        return f"read_csv({files}, {syntax}, header = false, auto_detect = false, columns = {table.columns})"

    def declare(self, table: Table) -> None:
        self.connection.execute("RESET memory_limit")
        self.connection.execute(f"CREATE OR REPLACE VIEW {table.name} AS FROM {self.source(table)}")

    def query(self, sql: str) -> Iterable[Iterable[Any]]:
        return list(self.connection.execute(sql).fetchall())

    def copy(self, source: Table, target: Table) -> None:
        form = "FORMAT parquet" if target.format == "parquet" else "FORMAT csv, DELIMITER '|', HEADER false, QUOTE ''"
        path = target.folder / file_name(target)
        self.connection.execute(f"COPY (FROM {source.name}) TO '{path}' ({form}, COMPRESSION {target.codec})")


class ClickHouse(Peer):
    TYPES = {"BIGINT": "Int64", "INT": "Int32", "DOUBLE": "Float64", "STRING": "String", "DATE": "Date32"}
    FORMATS = {"text": "CSV", "csv": "CSV", "json": "JSONEachRow", "orc": "ORC", "parquet": "Parquet"}

    def __init__(self) -> None:
        from chdb.session import Session

        self.session = Session()
        self.session.query("SET join_use_nulls = 1, max_threads = " + str(os.cpu_count()))
        self.session.query(f"SET max_execution_time = {LIMIT_SECONDS}")
        self.session.query("SET union_default_mode = 'DISTINCT', group_by_use_nulls = 1")
        self.session.query("SET intersect_default_mode = 'DISTINCT', except_default_mode = 'DISTINCT'")
        caches = ["use_cache_for_count_from_files", "use_query_condition_cache", "use_parquet_metadata_cache"]
        self.session.query("SET " + ", ".join(f"{name} = 0" for name in caches))

    def source(self, table: Table, path: str) -> str:
        types = self.TYPES | {"TIMESTAMP": "DateTime64(6)"}
        form = "Nullable({})" if table.has_nulls else "{}"
        structure = ", ".join(f"{name} {form.format(types.get(kind, kind))}" for name, kind in table.columns.items())
        structure += f", {table.partition} Int32" if table.partition else ""
        function = f"file('{path}'"
        if table.url:
            account = s3_account()
            url = f"{account['endpoint']}/{path.removeprefix('s3://')}"
            function = f"s3('{url}', '{account['access_key_id']}', '{account['secret_access_key']}'"
        # A columnar file says itself what a nested column holds.
        return f"{function}, '{self.FORMATS[table.format]}'" + (")" if "<" in structure else f", '{structure}')")

    def declare(self, table: Table) -> None:
        self.session.query(f"SET format_csv_delimiter = '{',' if table.format == 'csv' else '|'}'")
        self.session.query("SET input_format_csv_trim_whitespaces = 0, input_format_csv_detect_header = 0")
        self.session.query(f"CREATE OR REPLACE VIEW {table.name} AS SELECT * FROM {self.source(table, table.pattern)}")

    def query(self, sql: str) -> Iterable[Iterable[Any]]:
        lines = self.session.query(sql, "TabSeparatedRaw").bytes().decode().splitlines()
        return [[None if cell == "\\N" else cell for cell in line.split("\t")] for line in lines]

    def copy(self, source: Table, target: Table) -> None:
        path = str(target.folder / file_name(target))
        function = self.source(target, path).replace("'CSV'", "'CustomSeparated'")
        settings = "format_custom_escaping_rule = 'Raw', format_custom_field_delimiter = '|'"
        if target.format != "text":
            settings = f"output_format_{target.format}_compression_method = '{target.codec}'"
        self.session.query(f"INSERT INTO FUNCTION {function} SELECT * FROM {source.name} SETTINGS {settings}")


class Polars(Peer):
    def __init__(self) -> None:
        import polars

        self.polars = polars
        self.tables: dict[str, Table] = {}

    def scan(self, table: Table) -> Any:
        pl = self.polars
        s3 = (
            {"storage_options": s3_account() | {"allow_http": "true"}, "credential_provider": None} if table.url else {}
        )
        if table.format == "parquet":
            return pl.scan_parquet(table.pattern, hive_partitioning=bool(table.partition), **s3)
        types = {"BIGINT": pl.Int64, "INT": pl.Int32, "DOUBLE": pl.Float64, "STRING": pl.String, "DATE": pl.Date}
        types |= {"TIMESTAMP": pl.Datetime("us"), "DECIMAL(15,2)": pl.Decimal(15, 2)}
        schema = {name: types[kind] for name, kind in table.columns.items()}
        if table.format == "json":
            return pl.scan_ndjson(table.pattern, schema=schema, **s3)
        separator, quote = ("|", None) if table.format == "text" else (",", '"')
        return pl.scan_csv(table.pattern, has_header=False, separator=separator, quote_char=quote, schema=schema, **s3)

    def declare(self, table: Table) -> None:
        self.tables = {table.name: table}

    def query(self, sql: str) -> Iterable[Iterable[Any]]:
        frames = {name: self.scan(table) for name, table in self.tables.items()}
        return list(self.polars.SQLContext(frames).execute(sql).collect(engine="streaming").rows())

    def copy(self, source: Table, target: Table) -> None:
        rows, path = self.scan(source), target.folder / file_name(target)
        if target.format == "parquet":
            rows.sink_parquet(path, compression=target.codec)
        else:
            rows.sink_csv(path, include_header=False, separator="|", quote_style="never", compression=target.codec)


class DataFusion(Peer):
    def __init__(self) -> None:
        import datafusion

        self.context = datafusion.SessionContext()
        for name in ["metadata_cache_limit", "list_files_cache_limit"]:
            self.context.sql(f"SET datafusion.runtime.{name} = '0K'")

    def declare(self, table: Table) -> None:
        columns = ", ".join(f"{name} {kind}" for name, kind in table.columns.items())
        codec = "uncompressed" if table.codec == "none" else table.codec
        options = f"'format.has_header' 'false', 'format.delimiter' '|', 'format.compression' '{codec}'"
        storage = "STORED AS PARQUET" if table.format == "parquet" else f"({columns}) STORED AS CSV OPTIONS ({options})"
        self.context.sql(f"DROP TABLE IF EXISTS {table.name}")
        if table.url:
            from datafusion.object_store import AmazonS3

            bucket = table.url.split("/")[2]
            self.context.register_object_store("s3://", AmazonS3(bucket, allow_http=True, **s3_account()), bucket)
        location = f"{table.location}/{table.files()[0].name}"
        self.context.sql(f"CREATE EXTERNAL TABLE {table.name} {storage} LOCATION '{location}'")

    def query(self, sql: str) -> Iterable[Iterable[Any]]:
        batches = self.context.sql(sql).collect()
        return [row for batch in batches for row in zip(*(column.to_pylist() for column in batch), strict=True)]

    def copy(self, source: Table, target: Table) -> None:
        path = target.folder / file_name(target)
        self.context.sql(f"COPY {source.name} TO '{path}' OPTIONS ('format.compression' '{target.codec}')").collect()


class Spark(Peer):
    def __init__(self) -> None:
        from pyspark.sql import SparkSession

        self.home = tempfile.TemporaryDirectory(prefix="combdb-bench-spark-")
        os.chdir(self.home.name)
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        settings = {"ui.enabled": "false", "ui.showConsoleProgress": "false", "driver.memory": "2g", "log.level": "OFF"}
        builder = SparkSession.builder.master("local[*]").enableHiveSupport()
        self.session = builder.config(map={f"spark.{key}": value for key, value in settings.items()}).getOrCreate()
        self.session.sql(f"SET spark.sql.shuffle.partitions={os.cpu_count()}")

    def declare(self, table: Table) -> None:
        for statement in hive_declaration(table):
            self.session.sql(statement)

    def query(self, sql: str) -> Iterable[Iterable[Any]]:
        return list(self.session.sql(sql).collect())

    def copy(self, source: Table, target: Table) -> None:
        self.session.sql(f"INSERT INTO {target.name} SELECT * FROM {source.name}")


@cache
def connect(name: str) -> Peer:
    peers: list[type[Peer]] = [DuckDB, ClickHouse, Polars, DataFusion, Spark]
    return next(peer for peer in peers if peer.__name__ == name)()


def run(name: str, work: Query | Copy) -> Run:
    peer = connect(name)
    tables = work.tables if isinstance(work, Query) else [work.source]
    for table in [*tables, *([work.target] if isinstance(work, Copy) and name == "Spark" else [])]:
        peer.declare(table)
    if isinstance(work, Query):
        return work.run(name, peer.query)
    start = time.perf_counter()
    peer.copy(work.source, work.target)
    return Run(time.perf_counter() - start)


def run_catching(name: str, work: Query | Copy) -> Run | str:
    """An engine's own exceptions may not survive the way to another process, so one comes back as its text."""
    try:
        return run(name, work)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
