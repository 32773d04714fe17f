//! Parquet files, as Hive has them.
//!
//! The parquet crate reads and writes everything around the pages (footer, schema, statistics, page indexes, bloom
//! filters), and decodes the encodings that Hive does not write. Pages, levels, and plain and dictionary values are
//! handled here: the crate's Arrow layer cuts INT96 to 64 bits, has no LZO, writes no checksums, allocates whatever a
//! page header claims, and writes more slowly.
//!
//! The life of a split that is read:
//! 1. `footer` loads the metadata, and learns from it which zone and calendar the writer used.
//! 2. `read::layout` turns each needed column's groups into a tree of lists, maps, structs and leaves.
//! 3. `read::prune` drops the row groups and pages that statistics and bloom filters rule out, as far as
//!    `creator` trusts the program that wrote them.
//! 4. `read` asks `read::leaf` for each column of a batch only once a filter or the projection wants it.

mod bits;
mod compression;
mod creator;
#[cfg(test)]
mod faulty_writers;
mod footer;
mod hybrid;
mod read;
#[cfg(test)]
mod tests;
mod thrift;
#[cfg(target_arch = "x86_64")]
mod unpack_avx2;
mod write;

use std::collections::BTreeSet;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use parquet::basic::TimeUnit;
use parquet::errors::ParquetError;

use self::footer::Footer;
pub(crate) use self::read::{file_columns, profile, read};
pub(crate) use self::write::{validate, write};
use crate::{ByteSource, ColumnStorage, Error, FileSummary, Result};

const JULIAN_DAY_OF_1970: i32 = 2_440_588;

fn nanos_per_unit(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::MILLIS => 1_000_000,
        TimeUnit::MICROS => 1_000,
        TimeUnit::NANOS => 1,
    }
}

pub(crate) fn summarize(source: &dyn ByteSource) -> Result<FileSummary> {
    let footer = Footer::read(source)?;
    let schema = footer.metadata.file_metadata().schema_descr();
    let named = |name: &str, field_id| ColumnStorage { name: name.to_owned(), field_id, ..ColumnStorage::default() };
    let mut columns: Vec<_> =
        schema.root_schema().get_fields().iter().map(|field| named(field.name(), footer::field_id(field))).collect();
    let mut codecs = BTreeSet::new();
    for (leaf, chunk) in footer.metadata.row_groups().iter().flat_map(|group| group.columns().iter().enumerate()) {
        codecs.insert(compression::name(chunk.compression_codec()));
        let column = &mut columns[schema.get_column_root_idx(leaf)];
        column.bytes = column.bytes.saturating_add_signed(chunk.compressed_size());
        column.encodings.extend(chunk.encodings().map(|encoding| encoding.to_string()));
        column.encodings.sort();
        column.encodings.dedup();
    }
    let codec = if codecs.is_empty() { "none".to_owned() } else { Vec::from_iter(codecs).join(",") };
    Ok(FileSummary { codec, rows: Some(footer.rows), columns, has_field_ids: footer.has_field_ids() })
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        match error {
            ParquetError::External(cause) => match cause.downcast::<io::Error>() {
                Ok(cause) => Self::Io(*cause),
                Err(cause) => cause.downcast().map_or_else(Self::corrupt, |cause| *cause),
            },
            ParquetError::General(cause) | ParquetError::EOF(cause) => Self::Corrupt(cause),
            other => Self::corrupt(other),
        }
    }
}

/// Hands a file's bytes to the parquet crate, which asserts some things that a damaged file can break.
fn guarded<T>(call: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    Ok(catch_unwind(AssertUnwindSafe(call)).map_err(|_| Error::corrupt("the Parquet data is damaged"))??)
}
