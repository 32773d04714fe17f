//! Hadoop's SequenceFile: a row of keys and values. Hive leaves the keys empty and keeps one row in each value.
//!
//! A record is its length, its key's length, its key, and its value, which may be compressed. Under BLOCK compression
//! a sync marker is followed by a count of records and four compressed buffers: key lengths, keys, value lengths, values.

mod dump;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::sync::Arc;

pub use dump::as_text;
pub(crate) use read::read;
pub(crate) use write::{concatenate, validate, writer};

use crate::hadoop::sync::{HEADER_READ_AHEAD, Header};
use crate::io::cursor::Cursor;
use crate::{ByteSource, Container, FileSummary, Result};

const TEXT_CLASS: &str = "org.apache.hadoop.io.Text";
const BYTES_CLASS: &str = "org.apache.hadoop.io.BytesWritable";

pub(crate) fn summarize(source: &dyn ByteSource) -> Result<FileSummary> {
    let header = Header::read(&mut Cursor::new(Arc::new(source), HEADER_READ_AHEAD), Container::SequenceFile)?;
    Ok(FileSummary { codec: header.codec_name(), ..FileSummary::default() })
}
