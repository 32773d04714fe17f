//! What the writers of the text SerDes share.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::RecordBatch;
use base64::Engine;
use chrono_tz::Tz;
use combdb_types::Column;
use combdb_types::value::{ColumnView, Values};

use super::charset::Charset;
use super::csv::CsvWriter;
use super::delimited::DelimitedWriter;
use super::json::JsonWriter;
use super::properties::excerpt;
use super::regex::RegexWriter;
use super::{Encoded, RowEncoder, not_for_rows};
use crate::{Error, FileFormat, Result, SerDe};

pub const ENDS_LINE: &str = "holds a line end";

/// In a text file, each record that it makes ends in a line feed.
pub fn row_encoder(format: &FileFormat) -> Result<Arc<dyn RowEncoder>> {
    let utf8: Arc<dyn RowEncoder> = match format.serde {
        SerDe::LazySimple | SerDe::MultiDelimit => Arc::new(DelimitedWriter::new(format)?),
        SerDe::OpenCsv => Arc::new(CsvWriter::new(format)?),
        SerDe::Regex => Arc::new(RegexWriter::new(format)?),
        SerDe::Json | SerDe::OpenXJson => Arc::new(JsonWriter::new(format)?),
        _ => return Err(not_for_rows(format)),
    };
    if format.utf16()?.is_some() {
        return Err(Error::invalid("UTF-16 text can be read but not written; write to a table in another encoding"));
    }
    Ok(match format.charset()? {
        Some(encoding) => Arc::new(Transcoder { utf8, encoding }),
        None => utf8,
    })
}

pub fn views(batch: &RecordBatch, columns: &[Column]) -> Result<Vec<ColumnView>> {
    batch.columns().iter().zip(columns).map(|(array, column)| Ok(ColumnView::new(array, &column.ty)?)).collect()
}

/// Appends a value that is not NULL, BINARY in base64. Appends nothing, and returns false, if the value is nested.
#[inline(always)]
pub fn write_primitive(column: &ColumnView, row: usize, zone: Tz, out: &mut Vec<u8>) -> bool {
    match &column.values {
        Values::Array { .. } | Values::Map { .. } | Values::Struct(_) | Values::Union { .. } => return false,
        Values::Binary(values) => write_base64(values.value(row), out),
        _ => column.print(row, zone, out),
    }
    true
}

#[inline(always)]
pub fn write_delimiter(delimiter: &[u8], out: &mut Vec<u8>) {
    match *delimiter {
        [byte] => out.push(byte),
        [first, second] => out.extend_from_slice(&[first, second]),
        _ => out.extend_from_slice(delimiter),
    }
}

fn write_base64(bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + bytes.len().div_ceil(3) * 4, 0);
    // It fails only for want of room.
    _ = base64::engine::general_purpose::STANDARD.encode_slice(bytes, &mut out[start..]);
}

/// Why a value would not read back, and what to do about it.
pub struct Refusal(Box<(Cow<'static, str>, &'static str)>);

impl Refusal {
    #[cold]
    pub fn new(cause: impl Into<Cow<'static, str>>, fix: &'static str) -> Self {
        Self(Box::new((cause.into(), fix)))
    }

    #[cold]
    pub fn in_column(self, column: &Column, values: &ColumnView, row: usize, zone: Tz) -> Error {
        let (mut shown, (cause, fix)) = (Vec::new(), *self.0);
        values.print(row, zone, &mut shown);
        Error::invalid(format!("column {}: the value {} {cause}; {fix}", column.name, excerpt(&shown)))
    }
}

impl Encoded {
    #[inline]
    pub(crate) fn end_line(&mut self, has_lines: bool) {
        if has_lines {
            self.bytes.push(b'\n');
        }
        self.end_record();
    }
}

struct Transcoder {
    utf8: Arc<dyn RowEncoder>,
    encoding: Charset,
}

impl RowEncoder for Transcoder {
    fn encode(&self, batch: &RecordBatch, out: &mut Encoded) -> Result<()> {
        let mut utf8 = Encoded::default();
        self.utf8.encode(batch, &mut utf8)?;
        for record in utf8.records() {
            let encoded = str::from_utf8(record).ok().and_then(|record| self.encoding.encode(record));
            let Some(bytes) = encoded else {
                return Err(Error::invalid(format!(
                    "the row {} has a character that {} lacks; choose another 'serialization.encoding'",
                    excerpt(record.trim_ascii_end()),
                    self.encoding.name()
                )));
            };
            out.bytes.extend_from_slice(&bytes);
            out.end_record();
        }
        Ok(())
    }
}
