//! SerDes turn the records that a container holds into rows, and back.
//!
//! A text file or a SequenceFile holds one record for each row. An RCFile holds one for each cell.

mod big5;
mod charset;
pub(crate) mod columns;
pub(crate) mod csv;
mod decoder;
mod delimited;
mod encoder;
mod grid;
pub(crate) mod json;
pub(crate) mod lazybinary;
mod marks;
mod properties;
mod regex;
pub(crate) mod shape;
mod tally;
#[cfg(test)]
mod tests;
mod timestamps;
pub(crate) mod watch;
mod words;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::buffer::Buffer;

pub use self::charset::Charset;
pub(crate) use self::columns::read_strings;
pub(crate) use self::csv::QuoteTracker;
pub use self::decoder::KEEP_EMPTY_LINES;
pub(crate) use self::decoder::TextDecoder;
pub(crate) use self::decoder::had_one_column;
pub use self::encoder::row_encoder;
pub(crate) use self::properties::{excerpt, literal};
pub use crate::scan::strings::Span;
use crate::{Container, Error, FileFormat, Notices, Result, Scan, SerDe};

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

/// Finds its own records in a block of lines, since one pass can find both them and their fields.
pub(crate) trait LineDecoder: Send {
    /// `lines` starts a line and ends in a line end. `origin` is where in the file `buffer` starts, if that is known.
    fn load_lines(&mut self, buffer: Buffer, lines: Range<usize>, origin: Option<u64>) -> Result<()>;

    /// The next rows of the block that pass the scan's filters.
    fn next_batch(&mut self) -> Result<Option<RecordBatch>>;

    /// Whether the last block ended inside a record, which goes on in the next.
    fn is_in_record(&self) -> bool {
        false
    }

    /// Fails if the last block ended inside a record.
    fn finish(&self) -> Result<()> {
        Ok(())
    }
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
    let refuse = |key| Err(Error::invalid(format!("'{key}' cannot be used with {}", format.container.name())));
    for key in ["skip.header.line.count", "skip.footer.line.count"] {
        if !format.has_lines() && format.property(key).is_some_and(|count| count != "0") {
            return refuse(key);
        }
    }
    match format.serde {
        SerDe::Columnar if format.container != Container::RcFile => Err(not_for_rows(format)),
        SerDe::Columnar if format.charset()?.is_some() => refuse("serialization.encoding"),
        SerDe::Columnar => text_cell_decoder(format, &Notices::default(), "").map(drop),
        // Its groups are counted only on reading, since one ALTER cannot change both the pattern and the columns.
        SerDe::Regex => regex::pattern(format).and(format.charset()).map(drop),
        _ => row_decoder(format, &Scan::default(), "").map(drop),
    }
}

/// `file` is named in notices.
pub fn row_decoder(format: &FileFormat, scan: &Scan, file: &str) -> Result<Box<dyn RowDecoder>> {
    Ok(Box::new(TextDecoder::new(format, scan, file)?))
}

/// Reads the cells of ColumnarSerDe.
pub fn text_cell_decoder(format: &FileFormat, notices: &Notices, file: &str) -> Result<Box<dyn CellDecoder>> {
    Ok(Box::new(decoder::TextCellDecoder::new(format, notices, file)?))
}

/// Writes the cells of ColumnarSerDe.
pub fn text_cell_encoder(format: &FileFormat) -> Result<Arc<dyn CellEncoder>> {
    Ok(Arc::new(delimited::DelimitedWriter::new(format)?))
}

/// What lies between the fields of a row, for a SerDe that has such a thing.
pub(crate) fn field_delimiter(format: &FileFormat) -> Result<Option<Vec<u8>>> {
    Ok(match format.serde {
        SerDe::LazySimple | SerDe::MultiDelimit => delimited::Dialect::new(format)?.delimiters.into_iter().next(),
        SerDe::OpenCsv => Some(csv::Dialect::new(format)?.separator),
        _ => None,
    })
}

fn refuse_nested_columns(format: &FileFormat) -> Result<()> {
    let Some(column) = format.columns.iter().find(|column| !column.ty.is_primitive()) else { return Ok(()) };
    Err(Error::invalid(format!("column {}: SerDe '{}' cannot hold {}", column.name, format.serde.class(), column.ty)))
}

fn not_for_rows(format: &FileFormat) -> Error {
    Error::invalid(format!("SerDe '{}' cannot be used with {}", format.serde.class(), format.container.name()))
}
