"""The formats and codecs that are checked."""

from dataclasses import dataclass, field

from interop.rows import COLUMNS, Column

HADOOP = "org.apache.hadoop.io.compress"
SERDE2 = "org.apache.hadoop.hive.serde2"
CODECS = {
    "deflate": f"{HADOOP}.DefaultCodec",
    "gzip": f"{HADOOP}.GzipCodec",
    "bzip2": f"{HADOOP}.BZip2Codec",
    "snappy": f"{HADOOP}.SnappyCodec",
    "lz4": f"{HADOOP}.Lz4Codec",
    "zstd": f"{HADOOP}.ZStandardCodec",
    "lzo": "com.hadoop.compression.lzo.LzoCodec",
    "lzop": "com.hadoop.compression.lzo.LzopCodec",
}
# Small blocks, stripes and pages, so that a modest table has many of each.
SMALL_BLOCKS = {
    "io.seqfile.compress.blocksize": "100000",
    "hive.io.rcfile.record.buffer.size": "100000",
    "parquet.block.size": "300000",
    "parquet.page.size": "8000",
}
SMALL_STRIPES = {
    "orc.stripe.size": "200000",
    "orc.compress.size": "8192",
    "orc.row.index.stride": "1000",
    "orc.bloom.filter.columns": "id,s",
}


@dataclass(frozen=True)
class Case:
    format: str
    codec: str
    storage: str
    """What follows the columns in CREATE TABLE."""
    settings: dict[str, str] = field(default_factory=dict)
    columns: tuple[Column, ...] = COLUMNS
    null: str = "NULL"
    """What Hive reads a NULL back as."""

    @property
    def name(self) -> str:
        return f"{self.format}_{self.codec}"

    def create(self, table: str, location: str) -> str:
        storage, _, properties = self.storage.partition(" TBLPROPERTIES")
        columns = ", ".join(f"{column.name} {column.type}" for column in self.columns)
        properties = properties and f" TBLPROPERTIES{properties}"
        return f"CREATE EXTERNAL TABLE {table} ({columns}) {storage} LOCATION '{location}'{properties}"

    def select(self, table: str) -> str:
        return f"SELECT {', '.join(column.name for column in self.columns)} FROM {table}"


def compressed(codec: str) -> dict[str, str]:
    if codec == "none":
        return {"hive.exec.compress.output": "false"}
    return {"hive.exec.compress.output": "true", "mapreduce.output.fileoutputformat.compress.codec": CODECS[codec]}


def stored_as(name: str, properties: dict[str, str]) -> str:
    pairs = ", ".join(f"'{key}'='{value}'" for key, value in properties.items())
    return f"STORED AS {name} TBLPROPERTIES ({pairs})"


def without(*names: str) -> tuple[Column, ...]:
    return tuple(column for column in COLUMNS if column.name not in names)


def all_cases() -> list[Case]:
    cases = [Case("text", codec, "STORED AS TEXTFILE", compressed(codec)) for codec in ["none", *CODECS]]
    block_codecs = [codec for codec in CODECS if codec != "lzop"]

    cases.append(Case("sequencefile", "none", "STORED AS SEQUENCEFILE", compressed("none")))
    for kind in ["record", "block"]:
        for codec in block_codecs:
            settings = compressed(codec) | {"mapred.output.compression.type": kind.upper()}
            cases.append(Case(f"sequencefile_{kind}", codec, "STORED AS SEQUENCEFILE", settings))
    # Hive 3.1 changed the calendar of its binary SerDes, whose files do not record it, and combdb follows 3.1.
    modern = without("old_day", "old_ms")
    lazy_binary = f"ROW FORMAT SERDE '{SERDE2}.lazybinary.LazyBinarySerDe' STORED AS SEQUENCEFILE"
    cases.append(Case("sequencefile_lazybinary", "none", lazy_binary, compressed("none"), modern))

    # Hive cannot read back its own RCFiles with bzip2.
    for codec in ["none", *(codec for codec in block_codecs if codec != "bzip2")]:
        cases.append(Case("rcfile", codec, "STORED AS RCFILE", compressed(codec), modern))
    text_cells = f"ROW FORMAT SERDE '{SERDE2}.columnar.ColumnarSerDe' STORED AS RCFILE"
    cases += [Case("rcfile_text", codec, text_cells, compressed(codec)) for codec in ["none", "gzip"]]

    for codec in ["none", "zlib", "snappy", "lzo", "lz4", "zstd"]:
        cases.append(Case("orc", codec, stored_as("ORC", SMALL_STRIPES | {"orc.compress": codec.upper()})))
    for codec in ["uncompressed", "snappy", "gzip", "zstd", "lzo", "lz4", "lz4_raw"]:
        # Hive 2 ignores the calendar that a file names.
        properties = {"parquet.compression": codec.upper(), "hive.parquet.date.proleptic.gregorian": "false"}
        storage = stored_as("PARQUET", properties)
        cases.append(Case("parquet", codec, storage, columns=without("u")))
    cases.append(Case("parquet", "defaults", "STORED AS PARQUET", columns=without("u", "old_day")))
    for codec in ["null", "deflate", "snappy", "bzip2", "xz", "zstandard"]:
        settings = {"hive.exec.compress.output": "true", "avro.output.codec": codec}
        # Avro keeps only milliseconds, and has only strings for keys.
        storage = stored_as("AVRO", {"hive.avro.proleptic.gregorian": "false"})
        cases.append(Case("avro", codec, storage, settings, without("ts", "deep")))

    strings = tuple(column for column in COLUMNS if column.name in ("id", "s"))
    open_csv = f"ROW FORMAT SERDE '{SERDE2}.OpenCSVSerde' STORED AS TEXTFILE"
    cases.append(Case("opencsv", "none", open_csv, compressed("none"), strings, null=""))
    return cases
