//! The settings that mean something here. This one table gives SET its checks and defaults, the prompt its
//! completions, and `docs/settings.md` its rows.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use combdb_formats::codec::Codec;
use combdb_formats::{Container, SerDe};
use combdb_metastore::DEFAULT_PARTITION;
use combdb_s3::{DEFAULT_ATTEMPTS, DEFAULT_CONNECTIONS, DEFAULT_PART_SIZE};

use super::values::Otherwise::{self, Default, FailsLater, Means, Nearest, Refused};
use super::values::Values;

/// A setting that combdb honours or checks.
#[derive(Debug)]
pub struct Setting {
    /// The first is canonical; the others are the same setting.
    pub names: &'static [&'static str],
    pub default: Option<&'static str>,
    pub description: &'static str,
    values: Values,
    otherwise: Otherwise,
}

/// What SET makes of a value.
pub(super) struct Reading {
    /// `None` leaves the setting unset.
    pub value: Option<String>,
    pub warning: Option<String>,
}

/// Hive reads a boolean that is neither true nor false as its default.
const fn setting(
    names: &'static [&'static str],
    default: &'static str,
    values: Values,
    description: &'static str,
) -> Setting {
    let otherwise = if matches!(values, Values::Boolean) { Default } else { Refused };
    Setting { names, default: if default.is_empty() { None } else { Some(default) }, description, values, otherwise }
}

const POSITIVE: Values = Values::Integer(1..=i32::MAX as i64);
const NOT_NEGATIVE: Values = Values::Integer(0..=i32::MAX as i64);
const ORC: Values = Values::ForFormat(Container::Orc, SerDe::Orc, &[]);
const PARQUET: Values = Values::ForFormat(Container::Parquet, SerDe::Parquet, &[]);
const DEFAULT_CODEC: &str = "org.apache.hadoop.io.compress.DefaultCodec";

#[rustfmt::skip]
pub static SETTINGS: &[Setting] = &[
    setting(&["hive.exec.compress.output"], "false", Values::Boolean,
        "Compress the text, SequenceFile, RCFile and Avro files that a statement writes. ORC and Parquet ignore it."),
    setting(&["mapreduce.output.fileoutputformat.compress.codec", "mapred.output.compression.codec"], DEFAULT_CODEC,
        Values::Codec, "The codec that `hive.exec.compress.output` uses: a class name, or a short name such as `gzip`.")
        .otherwise(FailsLater),
    setting(&["mapreduce.output.fileoutputformat.compress.type", "mapred.output.compression.type",
        "io.seqfile.compression.type"], "BLOCK", Values::OneOf(&["NONE", "RECORD", "BLOCK"]),
        "Whether a SequenceFile compresses each RECORD, each BLOCK of rows, or NONE.").otherwise(FailsLater),
    setting(&["mapreduce.output.fileoutputformat.compress", "mapred.output.compress"], "false", Values::Boolean,
        "As in Hive, this compresses nothing by itself. Use `hive.exec.compress.output`."),
    setting(&["io.compression.codecs"], "", Values::Codecs,
        "All built-in codecs are always available, so this list is only checked for unknown names.").otherwise(Default),
    setting(&["io.seqfile.compress.blocksize"], "1000000", POSITIVE, "Bytes of rows in a SequenceFile block.")
        .otherwise(Default),
    setting(&["hive.default.fileformat"], "TextFile",
        Values::OneOf(&["TextFile", "SequenceFile", "RCfile", "ORC", "Parquet", "Avro", "JsonFile"]),
        "The format of a table that is created without STORED AS."),
    setting(&["hive.default.fileformat.managed"], "none",
        Values::OneOf(&["none", "TextFile", "SequenceFile", "RCfile", "ORC", "Parquet", "Avro", "JsonFile"]),
        "Overrides `hive.default.fileformat` for managed tables."),
    setting(&["hive.default.serde"], "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe", Values::Text,
        "The SerDe of a new text or SequenceFile table."),
    setting(&["hive.table.parameters.default"], "", Values::Text, "Properties for every new table, as `k=v,k=v`."),
    setting(&["hive.create.as.acid", "metastore.create.as.acid"], "false", Values::Boolean,
        "Make new managed ORC tables transactional."),
    setting(&["hive.create.as.insert.only"], "false", Values::Boolean, "Make new managed tables insert-only, unless `hive.create.as.acid` covers them."),
    setting(&["hive.external.table.purge.default"], "false", Values::Boolean,
        "Give new external tables `external.table.purge`, so that DROP removes their files."),
    setting(&["hive.default.rcfile.serde"], "org.apache.hadoop.hive.serde2.columnar.LazyBinaryColumnarSerDe",
        Values::OneOf(&["org.apache.hadoop.hive.serde2.columnar.LazyBinaryColumnarSerDe",
            "org.apache.hadoop.hive.serde2.columnar.ColumnarSerDe"]), "The SerDe of a new RCFILE table.")
        .otherwise(FailsLater),
    setting(&["orc.compress", "hive.exec.orc.default.compress"], "ZLIB",
        Values::ForFormat(Container::Orc, SerDe::Orc, &["NONE", "ZLIB", "SNAPPY", "LZO", "LZ4", "ZSTD"]),
        "The codec of ORC files, unless the table names one.").otherwise(FailsLater),
    setting(&["orc.compress.size", "hive.exec.orc.default.buffer.size"], "", ORC, "See [ORC](orc.md).")
        .otherwise(Default),
    setting(&["orc.stripe.size", "hive.exec.orc.default.stripe.size"], "", ORC, "See [ORC](orc.md).")
        .otherwise(Default),
    setting(&["orc.row.index.stride", "hive.exec.orc.default.row.index.stride"], "", ORC, "See [ORC](orc.md).")
        .otherwise(Default),
    setting(&["orc.create.index"], "", ORC, "See [ORC](orc.md).").otherwise(Means("false")),
    setting(&["orc.bloom.filter.fpp", "orc.default.bloom.fpp"], "", ORC, "See [ORC](orc.md).").otherwise(Default),
    setting(&["orc.stripe.row.count"], "", ORC, "See [ORC](orc.md).").otherwise(Default),
    setting(&["orc.dictionary.key.threshold", "hive.exec.orc.dictionary.key.size.threshold"], "", ORC,
        "See [ORC](orc.md).").otherwise(Default),
    setting(&["orc.write.format", "hive.exec.orc.write.format"], "", ORC, "See [ORC](orc.md).").otherwise(FailsLater),
    setting(&["orc.proleptic.gregorian"], "", ORC, "See [ORC](orc.md).").otherwise(Means("false")),
    setting(&["orc.proleptic.gregorian.default"], "", ORC, "See [ORC](orc.md).").otherwise(Means("false")),
    setting(&["orc.force.positional.evolution"], "", ORC, "See [ORC](orc.md).").otherwise(Means("false")),
    setting(&["orc.force.positional.evolution.level"], "", ORC, "See [ORC](orc.md).").otherwise(FailsLater),
    setting(&["parquet.compression"], "",
        Values::ForFormat(Container::Parquet, SerDe::Parquet, &["UNCOMPRESSED", "SNAPPY", "GZIP", "LZO", "LZ4", "LZ4_RAW", "ZSTD"]),
        "The codec of Parquet files, unless the table names one. Unset, they are not compressed.")
        .otherwise(FailsLater),
    setting(&["parquet.block.size"], "", PARQUET, "See [Parquet and Avro](parquet-avro.md).").otherwise(Default),
    setting(&["parquet.page.size"], "", PARQUET, "See [Parquet and Avro](parquet-avro.md).").otherwise(Default),
    setting(&["avro.output.codec"], "",
        Values::ForFormat(Container::Avro, SerDe::Avro, &["deflate", "snappy", "bzip2", "xz", "zstandard"]),
        "The codec of Avro files when `hive.exec.compress.output` is on.").otherwise(FailsLater),
    setting(&["combdb.text.exact"], "false", Values::Boolean,
        "Read and write text exactly as Hive does, even where it loses data. See [text](text.md).").otherwise(Refused),
    setting(&["mapreduce.input.fileinputformat.input.dir.recursive", "mapred.input.dir.recursive"], "false",
        Values::Boolean, "Read the subfolders of a table or partition. Without it, a subfolder fails the query."),
    setting(&["hive.exec.dynamic.partition"], "true", Values::Boolean, "Allow inserts into dynamic partitions."),
    setting(&["hive.exec.dynamic.partition.mode"], "nonstrict", Values::OneOf(&["strict", "nonstrict"]),
        "`strict` refuses an insert that has no static partition column.").otherwise(Means("nonstrict")),
    setting(&["hive.exec.max.dynamic.partitions"], "100000", POSITIVE,
        "The most partitions that one insert may fill.").otherwise(Nearest),
    setting(&["hive.merge.smallfiles.avgsize"], "16000000", Values::Integer(0..=i64::MAX),
        "On a cluster, each task of a write makes its own files if the tasks read this many bytes each.")
        .otherwise(Nearest),
    setting(&["hive.tez.bucket.pruning"], "false", Values::Boolean,
        "Trust that loaded files are bucketed as their table says. Buckets that combdb wrote are always pruned."),
    setting(&["hive.compactor.delta.num.threshold"], "10", NOT_NEGATIVE,
        "A write compacts a transactional table or partition that has more deltas than this.").otherwise(Nearest),
    setting(&["mapreduce.job.reduces", "mapred.reduce.tasks"], "-1", Values::Integer(-1..=100_000),
        "How many files DISTRIBUTE BY and CLUSTER BY write. Unless it is positive, they write one.").otherwise(Default),
    setting(&["hive.typecheck.on.insert"], "true", Values::Boolean,
        "If false, a constant in a PARTITION clause names its partition as it is written, and is not checked."),
    setting(&["hive.exec.drop.ignorenonexistent"], "true", Values::Boolean,
        "Dropping what does not exist succeeds even without IF EXISTS."),
    setting(&["hive.fileformat.check"], "true", Values::Boolean, "LOAD DATA refuses a file of another format."),
    setting(&["hive.default.nulls.last"], "false", Values::Boolean, "Sort NULLs last in ascending order."),
    setting(&["hive.groupby.position.alias"], "false", Values::Boolean, "Read `GROUP BY 1` as a position."),
    setting(&["hive.orderby.position.alias"], "true", Values::Boolean, "Read `ORDER BY 1` as a position."),
    setting(&["hive.mapred.mode"], "", Values::Text,
        "If set, it overrides each `hive.strict.checks.*`: `strict` turns all on, and any other value off."),
    setting(&["hive.strict.checks.orderby.no.limit"], "false", Values::Boolean,
        "Refuse ORDER BY without LIMIT."),
    setting(&["hive.strict.checks.no.partition.filter"], "false", Values::Boolean,
        "Refuse to read a partitioned table with no condition on a partition column."),
    setting(&["hive.strict.checks.large.query"], "false", Values::Boolean,
        "Hive 2's name for both the `orderby.no.limit` and the `no.partition.filter` check."),
    setting(&["hive.strict.checks.cartesian.product"], "false", Values::Boolean,
        "Refuse a join that has no equality between its sides."),
    setting(&["hive.strict.checks.type.safety"], "false", Values::Boolean,
        "Refuse to compare a BIGINT with a STRING that is not a constant."),
    setting(&["hive.transform.escape.input"], "false", Values::Boolean,
        "Escape tabs, line ends and backslashes in the rows that a TRANSFORM script reads and prints."),
    setting(&["hive.exec.script.allow.partial.consumption"], "false", Values::Boolean,
        "Let a TRANSFORM script end before it has read all rows."),
    setting(&["hive.support.quoted.identifiers"], "column", Values::OneOf(&["column", "none"]),
        "With `none`, a column name in backticks is a regular expression."),
    setting(&["hive.int.timestamp.conversion.in.seconds"], "false", Values::Boolean,
        "An integer that is cast to TIMESTAMP counts seconds, not milliseconds."),
    setting(&["hive.compat"], "0.12", Values::OneOf(&["0.12", "0.13", "latest"]),
        "With `0.13` or `latest`, `/` of two integers gives a DECIMAL, not a DOUBLE.").otherwise(Default),
    setting(&["hive.datetime.formatter"], "DATETIME", Values::OneOf(&["DATETIME", "SIMPLE"]),
        "With `SIMPLE`, `unix_timestamp` rolls fields over and ignores text after its pattern, as Hive 2 does."),
    setting(&["hive.masking.algo"], "sha256", Values::OneOf(&["sha256", "sha512"]), "The digest of `mask_hash`."),
    setting(&["spark.sql.mapKeyDedupPolicy"], "EXCEPTION", Values::OneOf(&["EXCEPTION", "LAST_WIN"]),
        "Whether a key that occurs twice fails `map_from_entries`, `map_from_arrays`, `map_concat` and `transform_keys`, or takes its last value."),
    setting(&["hive.local.time.zone"], "LOCAL", Values::Zone,
        "The session's time zone. `LOCAL` is `$TZ`, or else the machine's."),
    setting(&["hive.variable.substitute"], "true", Values::Boolean, "Replace `${name}` in statements."),
    setting(&["hive.cli.print.header"], "false", Values::Boolean, "Print column names above a result."),
    setting(&["hive.fetch.output.serde"], "org.apache.hadoop.hive.serde2.DelimitedJSONSerDe", Values::Text,
        "A text SerDe that writes the rows of queries in the `tsv` format."),
    setting(&["combdb.cli.format"], "auto", Values::OneOf(&["auto", "table", "tsv", "csv", "json", "vertical"]),
        "How the command line prints rows. `auto` is `table` on a terminal and `tsv` elsewhere."),
    setting(&["combdb.cli.max.rows"], "40", POSITIVE, "The most rows of a query that a table shows on a terminal."),
    setting(&["hive.cli.errors.ignore"], "false", Values::Boolean, "Go on with a script after a statement fails."),
    setting(&["hive.resultset.use.unique.column.names"], "true", Values::Boolean,
        "In a header, put the table's name before the columns of `*`."),
    setting(&["combdb.memory.limit"], "", Values::Size,
        "Memory that all statements of the process share, such as `512MB`. Unset, it is half of the \
         machine's or the cgroup's."),
    setting(&["combdb.recursion.limit"], "20000", Values::Integer(1..=1_000_000_000),
        "The most rounds of a [recursive CTE](queries.md#sql-that-hive-lacks). One that needs more fails."),
    setting(&["combdb.optimize"], "true", Values::Boolean,
        "With `false`, a query runs as written: on one core, with no optional pass, and skipping no partition or stripe. \
         See [ways of running](testing.md#ways-of-running).").otherwise(Refused),
    setting(&["combdb.execution.partitions"], "0", Values::Integer(0..=64),
        "Run each query in this many parallel parts, however small its input. With 0, the size of the input decides."),
    setting(&["combdb.execution.batch.rows"], "8192", Values::Integer(1..=65_536),
        "The most rows that pass from one step of a query to the next at a time."),
    setting(&["combdb.execution.spill"], "false", Values::Boolean,
        "Make sorts, groups and joins spill to disk, however few rows they hold.").otherwise(Refused),
    setting(&["hive.exec.compress.intermediate"], "false", Values::Boolean, "Compress what is spilled to disk."),
    setting(&["mapreduce.map.output.compress", "mapred.compress.map.output"], "false", Values::Boolean,
        "Compress what is spilled to disk, as `hive.exec.compress.intermediate` does."),
    setting(&["mapreduce.map.output.compress.codec", "mapred.map.output.compression.codec",
        "hive.intermediate.compression.codec"], "", Values::Codec,
        "A spill is compressed with zstd if this names zstd, gzip, deflate or bzip2, and otherwise with LZ4.")
        .otherwise(Default),
    setting(&["hive.exec.local.scratchdir"], "", Values::Text, "Where to spill. Unset, it is `$TMPDIR`."),
    setting(&["hive.aux.jars.path"], "", Values::Text,
        "Jars for Java functions, as paths or URIs with commas between them. `--auxpath` sets it."),
    setting(&["combdb.relative.paths"], "local", Values::OneOf(&["local", "home"]),
        "With `home` and `--fs-root`, a relative path that is not LOCAL starts at `/user/NAME`, as on HDFS."),
    setting(&["hive.exec.default.partition.name"], DEFAULT_PARTITION, Values::Only(DEFAULT_PARTITION),
        "The partition of NULL and empty values. It cannot be changed."),
    setting(&["hive.metastore.warehouse.dir"], "", Values::Location,
        "A folder on S3 or HDFS for new tables and databases. A local one, or one from a site file, is ignored."),
    setting(&["hive.metastore.uris", "metastore.thrift.uris"], "", Values::Text,
        "Gives a warning, since only `--metastore` connects to a metastore."),
    setting(&["fs.defaultFS", "fs.default.name"], "", Values::Text,
        "With `--metastore`, the file system of paths that name none. Unset, it is that of the default database."),
    setting(&["fs.s3a.endpoint"], "", Values::Text, "The S3 server, if it is not Amazon's."),
    setting(&["fs.s3a.endpoint.region"], "", Values::Text, "The bucket's region."),
    setting(&["fs.s3a.access.key"], "", Values::Text, "The access key id for S3."),
    setting(&["fs.s3a.secret.key"], "", Values::Text, "The secret access key for S3."),
    setting(&["fs.s3a.session.token"], "", Values::Text, "The token of a temporary key."),
    setting(&["fs.s3a.aws.credentials.provider"], "", Values::Text,
        "Allows unsigned requests, or the keys of an EC2 instance's role."),
    setting(&["fs.s3a.path.style.access"], "", Values::Boolean,
        "Put the bucket into the URL's path, not its host name. Unset, it is true for any server but Amazon's."),
    setting(&["fs.s3a.connection.ssl.enabled"], "true", Values::Boolean, "Use HTTPS for an endpoint that names no scheme."),
    setting(&["fs.s3a.connection.maximum"], DEFAULT_CONNECTIONS, POSITIVE, "The most requests to a bucket at one time.")
        .otherwise(Default),
    setting(&["fs.s3a.attempts.maximum"], DEFAULT_ATTEMPTS, Values::Integer(0..=i32::MAX as i64),
        "How often a request is tried when S3 is busy or cannot be reached.").otherwise(Default),
    setting(&["fs.s3a.multipart.size"], DEFAULT_PART_SIZE, Values::Text, "The size of an upload's parts: 5M or more."),
    setting(&["fs.s3a.encryption.algorithm", "fs.s3a.server-side-encryption-algorithm"], "", Values::Text,
        "Has S3 encrypt new objects: `AES256` or `SSE-KMS`."),
    setting(&["fs.s3a.encryption.key", "fs.s3a.server-side-encryption.key"], "", Values::Text, "The KMS key for `SSE-KMS`."),
];

pub(super) fn find(key: &str) -> Option<&'static Setting> {
    static BY_NAME: LazyLock<BTreeMap<&str, &Setting>> = LazyLock::new(|| {
        SETTINGS.iter().flat_map(|setting| setting.names.iter().map(move |name| (*name, setting))).collect()
    });
    BY_NAME.get(key).copied()
}

impl Setting {
    const fn otherwise(self, otherwise: Otherwise) -> Self {
        Self { otherwise, ..self }
    }

    /// Values worth offering at a prompt.
    pub fn suggestions(&self) -> Vec<&'static str> {
        match &self.values {
            Values::Boolean => vec!["true", "false"],
            Values::OneOf(choices) | Values::ForFormat(_, _, choices) => choices.to_vec(),
            Values::Codec => Codec::ALL.iter().map(|codec| codec.short_name()).collect(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn type_name(&self) -> &'static str {
        match self.values {
            Values::Boolean => "BOOLEAN",
            Values::Integer(_) => "INT",
            _ => "STRING",
        }
    }

    /// Fails with what is wrong with a value that is refused.
    pub(super) fn read(&self, text: &str) -> Result<Reading, String> {
        let fault = match self.values.check(self.names[0], text) {
            Ok(value) => return Ok(Reading { value: Some(value), warning: None }),
            Err(fault) => fault,
        };
        let value = match self.otherwise {
            Refused => return Err(fault),
            Default => self.default.map(str::to_owned),
            Means(meaning) => Some(meaning.to_owned()),
            Nearest => Some(self.values.nearest(text).ok_or(fault.as_str())?.to_string()),
            FailsLater => Some(text.to_owned()),
        };
        let outcome = match (self.otherwise, &value) {
            (FailsLater, _) => "A statement that needs it will fail".to_owned(),
            (_, Some(value)) => format!("It is taken as {value}"),
            (_, None) => "It is taken as unset".to_owned(),
        };
        Ok(Reading { value, warning: Some(format!("{fault}. {outcome}")) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_and_suggestion_is_accepted() {
        for setting in SETTINGS {
            for value in setting.suggestions().into_iter().chain(setting.default) {
                assert_eq!(setting.values.check(setting.names[0], value).err(), None, "{}", setting.names[0]);
            }
        }
    }

    #[test]
    fn the_manual_lists_every_setting() {
        let row = |setting: &Setting| {
            let names: Vec<_> = setting.names.iter().map(|name| format!("`{name}`")).collect();
            let default = setting.default.unwrap_or_default();
            let default = if default.starts_with("org.") { default.rsplit('.').next().unwrap() } else { default };
            format!("| {} | {default} | {} |\n", names.join("<br>"), setting.description)
        };
        let table: String = SETTINGS.iter().map(row).collect();
        assert!(
            include_str!("../../../../docs/settings.md").contains(&table),
            "docs/settings.md should hold:\n{table}"
        );
    }
}
