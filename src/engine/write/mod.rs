//! Writing tables.
//!
//! 1. A [`TableWrite`] describes its table's folders to a [`Sink`], which is plain data.
//! 2. The sink routes each row to its partition and bucket, and fills staged files.
//! 3. The table write turns what was staged into the changes that the statement commits.

mod output;
mod sink;
mod table;

pub(crate) use sink::{Layout, Sink, Staged};
pub(crate) use table::{Mode, TableWrite, bucketed};
