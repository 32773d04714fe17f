//! Iceberg's table format, in its versions 1 and 2. Every file is opened through a [`Store`].
//!
//! The life of a read:
//! 1. A catalog names a file of [`Metadata`], which lists the table's schemas, partition specs and snapshots.
//! 2. A snapshot lists manifests, which list files. [`plan_scan`] prunes both, and gives each data file its deletes.
//! 3. [`ScanFile::read`] yields a file's rows, in the table's types and without the deleted ones.
//!
//! The life of a write:
//! 1. A [`Writing`] gives each row its partition, and a [`Tally`] gathers each new file's bounds.
//! 2. [`add_snapshot`] makes manifests of an [`Update`], and changes the metadata. The caller stores both.

#![forbid(unsafe_code)]

mod avro_schema;
mod content_file;
mod deletes;
mod evolution;
mod expiry;
mod history;
mod manifest;
mod metadata;
mod metadata_tables;
mod metrics;
mod partition;
mod prune;
mod read;
mod records;
mod scan;
mod schema;
mod snapshot;
mod storage;
#[cfg(test)]
mod tests;
mod transform;
mod value;
mod write;

use std::sync::Arc;

use combdb_formats::{ByteSource, Error, Result};

pub use content_file::{Content, ContentFile};
pub use evolution::NewColumn;
pub use expiry::{Expiry, expire};
pub use history::Version;
pub use manifest::{Entry, live_entries};
pub use metadata::{Metadata, NAME_MAPPING, Snapshot, latest_version, next_file_name, version_number};
pub use metadata_tables::metadata_table;
pub use metrics::{Metrics, Tally};
pub use partition::{PartitionValues, Spec};
pub use read::ScanFile;
pub use scan::{Plan, plan_scan};
pub use schema::{Field, Schema, Type};
pub use snapshot::{NewFiles, Operation, Update, add_snapshot};
pub use storage::{Storage, container_named};
pub use transform::Transform;
pub use value::stored_value;
pub use write::Writing;

/// Finds the files that a table's metadata names.
pub trait Store: Sync {
    /// `size` is the one that the metadata records.
    fn open(&self, path: &str, size: Option<u64>) -> Result<Arc<dyn ByteSource>>;

    /// How many files of so many bytes in all are best read at once.
    fn threads(&self, bytes: u64) -> usize;
}

fn unsupported(feature: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{feature}, which combdb does not support"))
}
