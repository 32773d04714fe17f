//! The properties that steer a writer.

use parquet::basic::{CompressionCodec, TimeUnit};

use crate::logical::clock::Calendar;
use crate::parquet::compression;
use crate::{Error, FileFormat, Result};

/// A row group is held in memory until it is whole, so a larger `parquet.block.size` is cut down to this.
const MAX_GROUP_BYTES: usize = 64 << 20;
const MAX_SIZE: usize = i32::MAX as usize;

pub struct Options {
    pub codec: CompressionCodec,
    pub zstd_level: i32,
    pub group_bytes: usize,
    pub page_bytes: usize,
    pub page_rows: usize,
    /// Zero turns dictionaries off.
    pub dictionary_bytes: usize,
    pub calendar: Calendar,
    /// Set if timestamps take 64 bits, and not Hive's usual 96.
    pub timestamp_unit: Option<TimeUnit>,
}

impl Options {
    pub fn new(format: &FileFormat) -> Result<Self> {
        let asks_encryption =
            |key: &&String| key.starts_with("parquet.encryption.") || key.starts_with("parquet.crypto.");
        if let Some(key) = format.properties.keys().find(asks_encryption) {
            return Err(Error::invalid(format!("{key} is not supported: Parquet files are not encrypted")));
        }
        let dictionary_bytes = format.number("parquet.dictionary.page.size", 1 << 20, 1..=MAX_SIZE)?;
        let property = "hive.parquet.date.proleptic.gregorian";
        let unit = match format.property("hive.parquet.timestamp.time.unit").map(str::to_lowercase).as_deref() {
            Some("millis") => TimeUnit::MILLIS,
            Some("micros") | None => TimeUnit::MICROS,
            Some("nanos") => TimeUnit::NANOS,
            Some(other) => {
                let cause = format!("hive.parquet.timestamp.time.unit={other} is not millis, micros or nanos");
                return Err(Error::invalid(cause));
            }
        };
        Ok(Self {
            codec: compression::from_name(format.property("parquet.compression").unwrap_or("UNCOMPRESSED"))?,
            zstd_level: format.number("parquet.compression.codec.zstd.level", 3, -7..=22)?,
            group_bytes: format.number("parquet.block.size", MAX_GROUP_BYTES, 1..=usize::MAX)?.min(MAX_GROUP_BYTES),
            page_bytes: format.number("parquet.page.size", 1 << 20, 1..=MAX_SIZE)?,
            page_rows: format.number("parquet.page.row.count.limit", 20_000, 1..=MAX_SIZE)?,
            dictionary_bytes: if format.flag("parquet.enable.dictionary", true)? { dictionary_bytes } else { 0 },
            calendar: Calendar { is_proleptic: format.flag(property, true)?, property },
            timestamp_unit: format.flag("hive.parquet.write.int64.timestamp", false)?.then_some(unit),
        })
    }
}

/// The share of false positives that a leaf's bloom filter may have, if the leaf is to have one.
pub fn bloom_filter_error(format: &FileFormat, path: &str) -> Result<Option<f64>> {
    let (enabled, error, range) = ("parquet.bloom.filter.enabled", "parquet.bloom.filter.fpp", 0.000_001..=0.5);
    let is_enabled = format.flag(&format!("{enabled}#{path}"), format.flag(enabled, false)?)?;
    let error = format.number(&format!("{error}#{path}"), format.number(error, 0.01, range.clone())?, range)?;
    Ok(is_enabled.then_some(error))
}
