//! Writing tables.
//!
//! 1. A [`TableWrite`] describes its table's folders to a [`Sink`], which is plain data.
//! 2. The sink routes each row to its partition and bucket, and fills staged files.
//! 3. The table write turns what was staged into changes, and [`Writes`] commits those of all tables together.

mod merge;
mod output;
mod router;
mod shape;
mod sink;
mod statement;
mod table;

pub(crate) use merge::merge_files;
pub(crate) use sink::{Layout, Sink, Staged, Versioned};
pub(crate) use statement::Writes;
pub(crate) use table::Mode;
use table::TableWrite;
