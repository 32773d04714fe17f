//! Hive's codecs, SerDes (row encodings) and containers, kept apart.
//!
//! The life of a file that is read:
//! 1. A partition's class names and properties become a [`FileFormat`].
//! 2. [`FileFormat::is_splittable`] says whether a file may be cut into byte ranges.
//! 3. [`FileFormat::read`] takes a [`ByteSource`], a range and a [`Scan`], and yields Arrow batches.
//!
//! A file that is written goes the other way: [`FileFormat::write`] gives a [`FileWriter`] over any
//! `Write`. Nothing here opens a file.

pub mod avro;
pub mod codec;
mod error;
mod format;
pub mod hadoop;
pub mod io;
mod logical;
pub mod orc;
mod parquet;
pub mod scan;
pub mod serdes;
#[cfg(test)]
mod testing;
pub mod text;

pub use error::{Error, Result};
pub use format::classes::{Classes, lists_paths};
pub use format::inspect::{ColumnProfile, ColumnStorage, FileSummary, Profile};
pub use format::{Container, FileFormat, Properties, SerDe, zone_name};
pub use io::source::{ByteSource, MemorySource, Parsed, Prefix};
pub use io::write::{FileWriter, Output, Written};
pub use orc::acid;
pub use scan::field_ids::{FieldId, FieldIds};
pub use scan::misfits::Misfits;
pub use scan::{Batches, Comparison, Literal, Notice, Notices, Predicate, RowFilter, Scan};
pub use serdes::json::scanner::{MAX_DEPTH as MAX_JSON_DEPTH, Scanner as JsonScanner, unescape as unescape_json};
pub use serdes::lazybinary::scalar::put_timestamp;
pub use serdes::watch::{Guess, Watch};
