//! SerDes turn the records that a container holds into rows, and back.
//!
//! A text file or a SequenceFile holds one record for each row. An RCFile holds one for each cell.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::buffer::Buffer;

use crate::{Error, FileFormat, Notices, Result, Scan};

/// Where a record or a field lies in a buffer, which is therefore under 4 GB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Keeps the spans at `rows`, which ascend, or all of them.
    pub fn keep(spans: &mut Vec<Self>, rows: Option<&arrow::array::UInt32Array>) {
        let Some(rows) = rows else { return };
        rows.values().iter().enumerate().for_each(|(kept, &row)| spans[kept] = spans[row as usize]);
        spans.truncate(rows.len());
    }
}

impl From<Range<usize>> for Span {
    #[inline]
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }
}

/// Records laid end to end.
#[derive(Debug, Default)]
pub struct Encoded {
    pub bytes: Vec<u8>,
    /// Where in `bytes` each record ends.
    pub ends: Vec<usize>,
}

impl Encoded {
    pub fn copy(buffer: &[u8], records: &[Span]) -> Self {
        let mut copy = Self::default();
        for record in records {
            copy.bytes.extend_from_slice(&buffer[record.range()]);
            copy.end_record();
        }
        copy
    }

    /// Makes one record of the bytes appended since the last.
    #[inline]
    pub fn end_record(&mut self) {
        self.ends.push(self.bytes.len());
    }

    pub fn records(&self) -> impl Iterator<Item = &[u8]> {
        self.ends.iter().scan(0, |start, &end| Some(&self.bytes[std::mem::replace(start, end)..end]))
    }
}

pub trait RowDecoder: Send {
    /// The rows that pass the scan's filters, or `None` if none does. The records ascend and lie inside `buffer`,
    /// which the batch may share. Other bytes may lie between them.
    fn decode(&mut self, buffer: &Buffer, records: &[Span]) -> Result<Option<RecordBatch>>;
}

pub trait RowEncoder: Send + Sync {
    /// Appends one record for each row.
    fn encode(&self, batch: &RecordBatch, out: &mut Encoded) -> Result<()>;
}

pub trait CellDecoder: Send {
    /// One value for each of `cells`, which are of the table's column with this number and lie inside `buffer`.
    fn decode(&mut self, column: usize, buffer: &Buffer, cells: &[Span]) -> Result<ArrayRef>;
}

pub trait CellEncoder: Send + Sync {
    /// Appends one record for each value of the table's column with this number.
    fn encode(&self, column: usize, array: &dyn Array, out: &mut Encoded) -> Result<()>;
}

/// Refuses, by name, a column type or a property value that the format's SerDe cannot honour.
pub fn validate(format: &FileFormat) -> Result<()> {
    Err(not_for_rows(format))
}

/// `file` is named in notices.
pub fn row_decoder(format: &FileFormat, _scan: &Scan, _file: &str) -> Result<Box<dyn RowDecoder>> {
    Err(not_for_rows(format))
}

pub fn row_encoder(format: &FileFormat) -> Result<Arc<dyn RowEncoder>> {
    Err(not_for_rows(format))
}

/// Reads the cells of ColumnarSerDe.
pub fn text_cell_decoder(format: &FileFormat, _notices: &Notices, _file: &str) -> Result<Box<dyn CellDecoder>> {
    Err(not_for_rows(format))
}

/// Writes the cells of ColumnarSerDe.
pub fn text_cell_encoder(format: &FileFormat) -> Result<Arc<dyn CellEncoder>> {
    Err(not_for_rows(format))
}

fn not_for_rows(format: &FileFormat) -> Error {
    Error::invalid(format!("SerDe '{}' cannot be used with {}", format.serde.class(), format.container.name()))
}
