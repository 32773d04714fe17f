//! Ties Hive's class names to containers and SerDes, and hands each file to its container.

pub mod classes;
pub mod concatenate;
pub mod inspect;
mod properties;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use combdb_types::Column;
use serde::{Deserialize, Serialize};

use crate::codec::Codec;
use crate::hadoop::{rcfile, sequencefile};
use crate::scan::no_offsets;
use crate::scan::offsets::{numbered, with_offsets};
use crate::{Batches, ByteSource, FieldIds, FileWriter, Output, Result, Scan, avro, orc, parquet, text};

pub type Properties = BTreeMap<String, String>;

/// Everything needed to read or write the files of one partition. Plain data, so it can be sent to an executor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileFormat {
    pub container: Container,
    pub serde: SerDe,
    /// Without the partition columns.
    pub columns: Vec<Column>,
    /// The session's settings, overridden by the table's properties and its SerDe's.
    pub properties: Properties,
    /// The session's zone.
    #[serde(with = "zone_name")]
    pub time_zone: chrono_tz::Tz,
    /// Only for the ORC, Parquet and Avro files of an Iceberg table.
    pub field_ids: Option<Arc<FieldIds>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Container {
    Text,
    /// Text in lzop files, each with an index beside it.
    LzoText,
    SequenceFile,
    RcFile,
    Orc,
    Parquet,
    Avro,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SerDe {
    LazySimple,
    MultiDelimit,
    OpenCsv,
    Regex,
    Json,
    OpenXJson,
    LazyBinary,
    Columnar,
    LazyBinaryColumnar,
    Orc,
    Parquet,
    Avro,
}

impl SerDe {
    pub fn is_json(self) -> bool {
        matches!(self, Self::Json | Self::OpenXJson)
    }
}

impl FileFormat {
    /// Refuses, by name, a SerDe, column type or property value that this format cannot honour.
    pub fn validate(&self) -> Result<()> {
        match self.container {
            Container::Text | Container::LzoText => text::validate(self),
            Container::Orc => orc::validate(self),
            Container::SequenceFile => sequencefile::validate(self),
            Container::RcFile => rcfile::validate(self),
            Container::Parquet => parquet::validate(self),
            Container::Avro => avro::validate(self),
        }
    }

    /// Whether cutting this file into ranges lets several cores share it. Any file reads right in any ranges: one
    /// that cannot be split belongs to the range that holds its first byte.
    pub fn is_splittable(&self, source: &dyn ByteSource) -> Result<bool> {
        match self.container {
            Container::Text | Container::LzoText => text::is_splittable(self, source),
            _ => Ok(true),
        }
    }

    /// Reads the rows that belong to `range`. Ranges that tile a file yield each row exactly once, and in order.
    pub fn read(&self, source: Arc<dyn ByteSource>, range: Range<u64>, scan: &Scan) -> Result<Batches> {
        if scan.wants_offsets() && matches!(self.container, Container::Orc | Container::Parquet | Container::Avro) {
            // Rows are counted from the start of the file, so it is not split.
            let range = if range.start == 0 && !range.is_empty() { 0..source.size() } else { 0..0 };
            return with_offsets(scan, &self.columns, |scan| Ok(numbered(self.read(source, range, scan)?)));
        }
        if scan.wants_offsets() && self.has_lines() && self.serde == SerDe::LazyBinary {
            return Err(no_offsets());
        }
        if source.is_remote() && !matches!(self.container, Container::Orc | Container::Parquet) {
            // The last line or block reaches beyond the range.
            let is_plain_text = self.has_lines() && Codec::from_path(source.name()).is_none();
            let overhang = if is_plain_text { 64 << 10 } else { 1 << 20 };
            source.will_read(std::slice::from_ref(&(range.start..range.end.saturating_add(overhang))));
        }
        match self.container {
            Container::Text | Container::LzoText => text::read(self, source, range, scan),
            Container::Orc => orc::read(self, source, range, scan),
            Container::SequenceFile => sequencefile::read(self, source, range, scan),
            Container::RcFile => rcfile::read(self, source, range, scan),
            Container::Parquet => parquet::read(self, source, range, scan),
            Container::Avro => avro::read(self, source, range, scan),
        }
    }

    /// What a new file's name ends in: the codec's suffix for text, and nothing otherwise.
    pub fn file_suffix(&self) -> Result<&'static str> {
        if self.has_lines() { text::file_suffix(self) } else { Ok("") }
    }

    pub fn write(&self, output: Output) -> Result<Box<dyn FileWriter>> {
        match self.container {
            Container::Text | Container::LzoText => text::write(self, output),
            Container::Orc => orc::write(self, output),
            Container::SequenceFile => Ok(sequencefile::writer(self, output)?),
            Container::RcFile => Ok(rcfile::writer(self, output)?),
            Container::Parquet => parquet::write(self, output),
            Container::Avro => avro::write(self, output),
        }
    }
}

pub mod zone_name {
    use chrono_tz::Tz;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(zone: &Tz, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(zone.name())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Tz, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}
