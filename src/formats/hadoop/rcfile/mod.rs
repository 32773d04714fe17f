//! Hive's RCFile: groups of rows, each stored column by column.
//!
//! A group is three lengths, a key, and the cells of each column end to end. The key has the row count and, for each
//! column, its stored and plain sizes and the lengths of its cells. The key and each column are compressed apart.

mod group;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use read::{read, summarize};
pub(crate) use write::{concatenate, validate, writer};

use crate::{Error, FileFormat};

/// The header's entry for the number of columns.
const COLUMN_COUNT: &str = "hive.io.rcfile.column.number";

fn not_columnar(format: &FileFormat) -> Error {
    let class = format.serde.class();
    Error::invalid(format!("SerDe '{class}' cannot be used with RCFILE; use LazyBinaryColumnarSerDe or ColumnarSerDe"))
}
