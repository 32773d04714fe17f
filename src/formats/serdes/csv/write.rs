use arrow::array::RecordBatch;
use chrono_tz::Tz;
use combdb_types::Column;

use super::quotes::{Dialect, MAX_MULTILINE};
use crate::serdes::encoder::{views, write_delimiter, write_primitive};
use crate::serdes::properties::excerpt;
use crate::serdes::timestamps::TimestampFormat;
use crate::serdes::{Encoded, RowEncoder, refuse_nested_columns};
use crate::{Error, FileFormat, Result};

pub struct CsvWriter {
    dialect: Dialect,
    columns: Vec<Column>,
    zone: Tz,
    timestamps: Option<TimestampFormat>,
    /// Whether `''` is written so that it differs from NULL.
    quotes_empty: bool,
    has_lines: bool,
}

impl CsvWriter {
    pub fn new(format: &FileFormat) -> Result<Self> {
        refuse_nested_columns(format)?;
        Ok(Self {
            dialect: Dialect::new(format)?,
            columns: format.columns.clone(),
            zone: format.time_zone,
            timestamps: TimestampFormat::of(format)?,
            quotes_empty: format.flag("combdb.csv.quote.empty", true)?,
            has_lines: format.has_lines(),
        })
    }

    /// Puts quotes round the value that `out` ends in, unless it may go without.
    fn quote_value(&self, start: usize, out: &mut Vec<u8>) {
        let Dialect { quote, escape, escape_before_quote, exact, .. } = self.dialect;
        let end = out.len();
        let is_special = |byte: u8| (byte == quote) | (byte == escape) | (byte == b'\n') | (byte == b'\r');
        let has_special = out[start..].iter().fold(false, |found, &byte| found | is_special(byte));
        if !self.dialect.quotes_all && self.reads_back_bare(&out[start..], has_special) {
            out.remove(start - 1);
            return;
        }
        if has_special {
            for at in start..end {
                match out[at] {
                    byte if byte == quote => out.extend([escape_before_quote, byte]),
                    // Hive leaves its default escape single, and then drops it on reading.
                    byte if byte == escape && (!exact || byte == escape_before_quote) => out.extend([byte; 2]),
                    byte => out.push(byte),
                }
            }
            out.drain(start..end);
        }
        out.push(quote);
    }

    fn reads_back_bare(&self, value: &[u8], has_special: bool) -> bool {
        let Dialect { ref separator, ref null, quote, .. } = self.dialect;
        if value.is_empty() {
            return !self.quotes_empty;
        }
        let has_only_escapes =
            || !self.dialect.escapes_outside_quotes() && memchr::memchr3(quote, b'\n', b'\r', value).is_none();
        (!has_special || has_only_escapes()) && !value.contains(&separator[0]) && null.as_deref() != Some(value)
    }

    fn check_length(&self, row: &[u8]) -> Result<()> {
        let Dialect { max_multiline, exact, .. } = self.dialect;
        if row.len() <= max_multiline || exact || !self.has_lines || memchr::memchr2(b'\n', b'\r', row).is_none() {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the row {} holds a line end and is longer than {max_multiline} bytes; \
             raise SERDEPROPERTIES ('{MAX_MULTILINE}'='...'), or use another format",
            excerpt(row)
        )))
    }
}

impl RowEncoder for CsvWriter {
    /// As in Hive, NULL is by default an empty field without quotes.
    fn encode(&self, batch: &RecordBatch, out: &mut Encoded) -> Result<()> {
        let Dialect { ref separator, quote, escape, .. } = self.dialect;
        let columns = views(batch, &self.columns)?;
        let is_in_numbers = |byte: u8| byte.is_ascii_alphanumeric() || b"+-./:= _".contains(&byte);
        let numbers_are_safe =
            self.dialect.quotes_all && self.timestamps.is_none() && !is_in_numbers(quote) && !is_in_numbers(escape);
        for row in 0..batch.num_rows() {
            let row_start = out.bytes.len();
            for (index, column) in columns.iter().enumerate() {
                if index > 0 {
                    write_delimiter(separator, &mut out.bytes);
                }
                if column.is_null(row) {
                    out.bytes.extend_from_slice(self.dialect.null.as_deref().unwrap_or_default());
                } else {
                    out.bytes.push(quote);
                    let start = out.bytes.len();
                    if !self.timestamps.as_ref().is_some_and(|format| format.write(column, row, &mut out.bytes)) {
                        write_primitive(column, row, self.zone, &mut out.bytes);
                    }
                    if numbers_are_safe && !self.columns[index].ty.is_text() {
                        out.bytes.push(quote);
                    } else {
                        self.quote_value(start, &mut out.bytes);
                    }
                }
            }
            self.check_length(&out.bytes[row_start..])?;
            out.end_line(self.has_lines);
        }
        Ok(())
    }
}
