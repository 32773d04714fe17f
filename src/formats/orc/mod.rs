//! ORC files, versions 0.11 and 0.12.
//!
//! A file is a row of stripes, and then a footer that lists them. A stripe holds a few streams for each column, and an
//! index with the statistics and stream positions of each row group. `encoding` turns values into a stream's plain
//! bytes, and `compression` cuts those into chunks.

pub mod acid;
mod bloom;
mod compression;
mod encoding;
mod field_ids;
mod messages;
mod options;
mod read;
mod schema;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use read::{file_columns, profile, read, summarize};

use crate::{FileFormat, FileWriter, Output, Result};

const MAGIC: &str = "ORC";

/// Timestamps count seconds from 2015-01-01 00:00:00, in the writer's zone.
const TIMESTAMP_BASE: i64 = 1_420_070_400;

pub(crate) fn write(format: &FileFormat, output: Output) -> Result<Box<dyn FileWriter>> {
    write::write(format, output, None)
}

pub(crate) fn validate(format: &FileFormat) -> Result<()> {
    options::ReadOptions::parse(format)?;
    write::Layout::new(format).map(drop)
}
