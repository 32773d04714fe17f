//! Writing tables.
//!
//! 1. A [`TableWrite`] describes its table's folders to a [`Sink`], which is plain data.
//! 2. The sink routes each row to its partition and bucket, and fills staged files.
//! 3. The table write turns what was staged into the changes of a commit.

mod compaction;
mod iceberg;
mod merge;
mod output;
mod router;
pub(crate) mod shape;
mod sink;
mod table;

pub(crate) use compaction::{LAST_COMPACTION, Scope, compact};
pub(crate) use iceberg::{IcebergWrite, Replaced};
pub(crate) use merge::{merge_files, rewriting_format};
pub(crate) use sink::{Sink, Staged, Staging};
pub(crate) use table::TableWrite;
