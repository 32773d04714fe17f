//! The table properties that completion offers.

/// Each with the values that it usually takes. A setting of the same name knows its own.
pub const PROPERTIES: &[(&str, &[&str])] = &[
    ("EXTERNAL", &["TRUE", "FALSE"]),
    ("applyQuotesToAll", BOOLEAN),
    ("auto.purge", BOOLEAN),
    ("avro.output.codec", &[]),
    ("avro.schema.literal", &[]),
    ("avro.schema.url", &[]),
    ("bucketing_version", &["1", "2"]),
    ("case.insensitive", BOOLEAN),
    ("collection.delim", &[]),
    ("columns", &[]),
    ("columns.types", &[]),
    ("combdb.csv.decimal.comma", BOOLEAN),
    ("combdb.csv.max.multiline.bytes", &[]),
    ("combdb.csv.null.format", &[]),
    ("combdb.csv.ragged.lines", BOOLEAN),
    ("combdb.csv.skip.blank.rows", BOOLEAN),
    ("combdb.format", &["avro", "csv", "json", "orc", "parquet", "textfile"]),
    ("combdb.json.multiline", BOOLEAN),
    ("comment", &[]),
    ("escape.delim", &[]),
    ("escapeChar", &[]),
    ("external.table.purge", BOOLEAN),
    ("field.delim", &[]),
    ("format-version", &["1", "2"]),
    ("ignore.malformed.json", BOOLEAN),
    ("immutable", BOOLEAN),
    ("input.regex", &[]),
    ("mapkey.delim", &[]),
    ("no_auto_compaction", BOOLEAN),
    ("orc.bloom.filter.columns", &[]),
    ("orc.compress", &[]),
    ("orc.compress.size", &[]),
    ("orc.row.index.stride", &[]),
    ("orc.stripe.size", &[]),
    ("parquet.block.size", &[]),
    ("parquet.column.index.access", BOOLEAN),
    ("parquet.compression", &[]),
    ("quoteChar", &[]),
    ("separatorChar", &[]),
    ("serialization.encoding", &["ISO-8859-1", "UTF-16", "UTF-8", "windows-1252"]),
    ("serialization.null.format", &[]),
    ("skip.footer.line.count", &[]),
    ("skip.header.line.count", &[]),
    ("timestamp.formats", &[]),
    ("transactional", BOOLEAN),
    ("transactional_properties", &["default", "insert_only"]),
    ("use.null.for.invalid.data", BOOLEAN),
    ("write.delete.mode", WRITE_MODES),
    ("write.format.default", &["avro", "orc", "parquet"]),
    ("write.merge.mode", WRITE_MODES),
    ("write.parquet.compression-codec", &["gzip", "lz4", "snappy", "uncompressed", "zstd"]),
    ("write.update.mode", WRITE_MODES),
];

const BOOLEAN: &[&str] = &["true", "false"];
const WRITE_MODES: &[&str] = &["copy-on-write", "merge-on-read"];

pub fn values_of(key: &str) -> Vec<&'static str> {
    match PROPERTIES.iter().find(|(known, values)| known.eq_ignore_ascii_case(key) && !values.is_empty()) {
        Some((_, values)) => values.to_vec(),
        None => {
            let setting = combdb_engine::SETTINGS.iter().find(|setting| setting.names.contains(&key));
            setting.map(|setting| setting.suggestions()).unwrap_or_default()
        }
    }
}
