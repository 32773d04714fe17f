//! What a file says about itself, whatever table it is in.

use std::sync::Arc;

use combdb_types::Column;
use serde::{Deserialize, Serialize};

use crate::scan::skip::Summary;
use crate::{ByteSource, Container, Error, FileFormat, Literal, Result};

/// What a file's header or footer tells without reading its rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileSummary {
    /// In lower case, such as `snappy`; `none` if the file is not compressed.
    pub codec: String,
    /// Known only where a footer records it.
    pub rows: Option<u64>,
    /// One for each top-level column of a columnar file, in the file's order.
    pub columns: Vec<ColumnStorage>,
    pub has_field_ids: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ColumnStorage {
    /// As the file names it: `_col0` and so on where it keeps no names.
    pub name: String,
    /// Stored bytes, after compression, with those of everything nested in the column.
    pub bytes: u64,
    /// The format's own names for them, sorted, each once.
    pub encodings: Vec<String>,
    /// Known only in Parquet.
    pub field_id: Option<i32>,
}

/// What is known of some rows. It guides plans, and need not be true.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub rows: u64,
    pub columns: Vec<ColumnProfile>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ColumnProfile {
    /// The least and the greatest, as in a [`Literal`].
    pub range: Option<(f64, f64)>,
    pub distinct: Option<f64>,
    pub null_share: f64,
}

impl ColumnProfile {
    /// A sample that repeats itself has seen most values. One that does not is like the rest.
    pub fn distinct_in_whole(distinct: f64, sampled_rows: f64, rows: f64) -> f64 {
        distinct * (rows / sampled_rows.max(1.0)).max(1.0).powf((distinct / sampled_rows.max(1.0)).min(1.0))
    }

    pub(crate) fn widen(&mut self, Summary { min, max, .. }: Summary) {
        let number = |bound| match bound {
            Some(Literal::Integer(value)) => Some(value as f64),
            Some(Literal::Float(value)) if value.is_finite() => Some(value),
            _ => None,
        };
        if let Some((least, most)) = number(min).zip(number(max)) {
            self.range = Some(self.range.map_or((least, most), |known| (known.0.min(least), known.1.max(most))));
        }
    }
}

impl FileFormat {
    /// Of these columns. `None` for a format that has no footer.
    pub fn profile(&self, source: Arc<dyn ByteSource>, columns: &[usize]) -> Result<Option<Profile>> {
        match self.container {
            Container::Orc => crate::orc::profile(self, source, columns).map(Some),
            Container::Parquet => crate::parquet::profile(self, source, columns).map(Some),
            _ => Ok(None),
        }
    }
}

impl Container {
    /// Tells a container by its magic bytes. A file that has none, an empty or a compressed one too, is `Text`.
    pub fn sniff(source: &dyn ByteSource) -> Result<Self> {
        const RCFILE_KEY_CLASS: &[u8] = b"org.apache.hadoop.hive.ql.io.RCFile$KeyBuffer";
        let head = source.read(0..source.size().min(64))?;
        Ok(match &head[..] {
            [b'S', b'E', b'Q', 1..=6, _, class @ ..] if class.starts_with(RCFILE_KEY_CLASS) => Self::RcFile,
            [b'S', b'E', b'Q', 1..=6, ..] => Self::SequenceFile,
            [b'R', b'C', b'F', 1, ..] => Self::RcFile,
            [b'O', b'b', b'j', 1, ..] => Self::Avro,
            // A line of text can start with these two, so more is asked of them. 0x15 opens a Thrift page header.
            [b'P', b'A', b'R', b'1', next, ..] if *next == 0x15 || tail(source, 4)? == b"PAR1"[..] => Self::Parquet,
            [b'O', b'R', b'C', ..] if has_orc_postscript(source)? => Self::Orc,
            _ => Self::Text,
        })
    }

    /// The columns that a self-describing file declares, with their names in lower case.
    pub fn file_columns(self, source: &dyn ByteSource) -> Result<Vec<Column>> {
        match self {
            Self::Orc => crate::orc::file_columns(source),
            Self::Parquet => crate::parquet::file_columns(source),
            Self::Avro => crate::avro::file_columns(source),
            other => Err(Error::invalid(format!("{} files do not record their columns", other.name()))),
        }
    }

    pub fn summarize(self, source: &dyn ByteSource) -> Result<FileSummary> {
        match self {
            Self::Text | Self::LzoText => Ok(crate::text::summarize(source)),
            Self::Orc => crate::orc::summarize(source),
            Self::SequenceFile => crate::hadoop::sequencefile::summarize(source),
            Self::RcFile => crate::hadoop::rcfile::summarize(source),
            Self::Parquet => crate::parquet::summarize(source),
            Self::Avro => crate::avro::summarize(source),
        }
    }
}

fn tail(source: &dyn ByteSource, length: u64) -> Result<bytes::Bytes> {
    source.read(source.size().saturating_sub(length)..source.size())
}

/// The last byte is the postscript's length, and the postscript opens with the tag of its first field.
fn has_orc_postscript(source: &dyn ByteSource) -> Result<bool> {
    let tail = tail(source, 256)?;
    let mut backward = tail.iter().rev();
    Ok(backward.next().and_then(|&length| backward.nth(usize::from(length).checked_sub(1)?)) == Some(&0x08))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MemorySource;

    #[test]
    fn tells_the_container_of_every_file_that_hive_wrote() {
        let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/../../sql-tests/fixtures/hive-files");
        let tables = std::fs::read_dir(fixtures).unwrap().map(|entry| entry.unwrap().path());
        let mut seen = 0;
        for table in tables.filter(|path| path.is_dir()) {
            let file = std::fs::read_dir(&table).unwrap().next().unwrap().unwrap().path();
            let found = Container::sniff(&MemorySource::new("f", std::fs::read(file).unwrap())).unwrap();
            let folder = table.file_name().unwrap().to_str().unwrap();
            assert!(folder.to_uppercase().starts_with(found.name()), "{folder} is not {found:?}");
            seen += 1;
        }
        assert!(seen > 40);
    }

    #[test]
    fn text_that_starts_like_a_container_is_text() {
        for text in ["", "ORC", "ORCHID,1\nROSE,2\n", "PAR1,x\n", "SEQUOIA\n", "RCF\n", "Object\n"] {
            assert_eq!(Container::sniff(&MemorySource::new("f", text)).unwrap(), Container::Text, "{text:?}");
        }
    }
}
