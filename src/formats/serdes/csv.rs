//! OpenCSVSerde. A quote inside quotes is doubled or escaped, and a record is one line.

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use combdb_hiveql::Column;

use super::columns::{Text, ValueSyntax};
use super::decoder::{Batch, Fault, RowSyntax};
use super::delimited::note_odd_rows;
use super::encoder::{ENDS_LINE, Refusal, views, write_delimiter, write_primitive};
use super::grid::{Row, Rows};
use super::marks::{Needles, Quoting};
use super::tally::Tally;
use super::words::{find_either, starts_with};
use super::{Encoded, RowEncoder, Span, refuse_nested_columns};
use crate::value::truncate_chars;
use crate::{Error, FileFormat, Result};

const ESCAPE_DROPPED: &str = "lost an escape character that escaped nothing; \
    to keep backslashes, set SERDEPROPERTIES ('escapeChar'='\\000')";
const UNCLOSED: &str = "has a quote that is not closed; OpenCSVSerde cannot read a line end inside quotes, \
    and a quote that is part of a value must be doubled";

pub struct Csv {
    pub separator: Vec<u8>,
    quote: u8,
    /// What escapes on reading. Hive's default is the quote, which on reading stands for a backslash.
    escape: u8,
    escape_before_quote: u8,
    quotes_all: bool,
    columns: Vec<Column>,
    zone: Tz,
    exact: bool,
    has_lines: bool,
    /// Of the rows in hand.
    quoting: Quoting,
}

impl Csv {
    pub fn new(format: &FileFormat) -> Result<Self> {
        refuse_nested_columns(format)?;
        let byte = |key: &str| match format.raw_property(key).map(str::as_bytes) {
            None => Ok(b'"'),
            Some(&[byte, ..]) if byte.is_ascii() => Ok(byte),
            Some(_) => Err(Error::invalid(format!("'{key}' must be one ASCII character"))),
        };
        let (quote, escape_before_quote) = (byte("quoteChar")?, byte("escapeChar")?);
        let escape = if escape_before_quote == b'"' { b'\\' } else { escape_before_quote };
        let separator = format.raw_property("separatorChar").unwrap_or(",");
        let separator = if format.is_exact() { truncate_chars(separator, 1) } else { separator };
        if separator.bytes().next().is_none_or(|first| first == quote || first == escape) || quote == escape {
            return Err(Error::invalid(
                "'separatorChar', 'quoteChar' and 'escapeChar' must be three different characters",
            ));
        }
        Ok(Self {
            separator: separator.into(),
            quote,
            escape,
            escape_before_quote: if matches!(escape_before_quote, b'"' | 0) { quote } else { escape_before_quote },
            quotes_all: format.flag("applyQuotesToAll", true)?,
            columns: format.columns.clone(),
            zone: format.time_zone,
            exact: format.is_exact(),
            has_lines: format.has_lines(),
            quoting: Quoting::Bare,
        })
    }

    /// Leaves only the marks of separators outside quotes.
    fn refine(&mut self, Batch { bytes, marks, rows, .. }: &mut Batch) -> Result<(), Fault> {
        let (separator, quote, escape) = (&self.separator[..], self.quote, self.escape);
        let mut is_plain = true;
        for row in rows.iter_mut() {
            let record = row.span(marks);
            let line = &bytes[..record.end as usize];
            let (mut field, mut next, mut in_quotes) = (record.start as usize, 0, false);
            row.retain(marks, |at| {
                if at < next {
                    return false;
                }
                if line[at] == quote {
                    is_plain &= if in_quotes {
                        at + 1 == line.len() || starts_with(&line[at + 1..], separator)
                    } else {
                        at == field
                    };
                    in_quotes = !in_quotes;
                } else if line[at] == escape {
                    is_plain = false;
                    if line.get(at + 1).is_some_and(|&byte| byte == quote || byte == escape) {
                        next = at + 2;
                    }
                } else if !in_quotes && starts_with(&line[at..], separator) {
                    field = at + separator.len();
                    next = field;
                    return true;
                }
                false
            });
            if in_quotes {
                return Err(Fault { record, cause: UNCLOSED.to_owned() });
            }
        }
        self.quoting = if is_plain { Quoting::Plain } else { Quoting::Intricate };
        Ok(())
    }

    fn unescape(&self, field: &[u8], out: &mut Vec<u8>, tally: &mut Tally) {
        // Blanks outside the quotes are no part of the value.
        let trimmed = field.trim_ascii();
        let mut rest = if trimmed.first() == Some(&self.quote) { trimmed } else { field };
        let (length, mut lost_escape) = (rest.len(), false);
        while let Some(at) = find_either(rest, 0..rest.len(), [self.quote, self.escape]) {
            out.extend_from_slice(&rest[..at]);
            let opens = at == 0 && rest.len() == length;
            let taken = match rest[at..] {
                [byte, ..] if byte == self.quote && opens => 1,
                [byte, next, ..] if next == self.quote || (byte == self.escape && next == byte) => {
                    out.push(next);
                    2
                }
                // As in Hive, a quote in the middle of a field stays.
                [byte, _, ..] if byte == self.quote => {
                    out.push(byte);
                    1
                }
                _ => {
                    lost_escape |= rest[at] == self.escape;
                    1
                }
            };
            rest = &rest[at + taken..];
        }
        out.extend_from_slice(rest);
        if lost_escape {
            tally.add(ESCAPE_DROPPED, field);
        }
    }

    /// Puts quotes round the value that `out` ends in, unless it may go without.
    fn quote_value(&self, start: usize, out: &mut Vec<u8>) -> Result<(), Refusal> {
        let end = out.len();
        let is_special = |byte: u8| (byte == self.quote) | (byte == self.escape) | (byte == b'\n') | (byte == b'\r');
        if out[start..].iter().fold(false, |found, &byte| found | is_special(byte)) {
            for at in start..end {
                match out[at] {
                    b'\n' | b'\r' if self.has_lines && !self.exact => {
                        return Err(Refusal::new(
                            ENDS_LINE,
                            "OpenCSVSerde cannot read one back, so use another format",
                        ));
                    }
                    byte if byte == self.quote => out.extend([self.escape_before_quote, byte]),
                    // Hive leaves its default escape single, and then drops it on reading.
                    byte if byte == self.escape && (!self.exact || byte == self.escape_before_quote) => {
                        out.extend([byte; 2])
                    }
                    byte => out.push(byte),
                }
            }
            out.drain(start..end);
        } else if !self.quotes_all && start < end && !out[start..].contains(&self.separator[0]) {
            out.remove(start - 1);
            return Ok(());
        }
        out.push(self.quote);
        Ok(())
    }
}

impl RowSyntax for Csv {
    fn needles(&self) -> Needles {
        Needles {
            delimiter: self.separator[0],
            specials: [self.quote, self.escape],
            has_quotes: self.separator.len() == 1,
            ..Needles::NONE
        }
    }

    fn split(&mut self, mut batch: Batch, tally: &mut Tally) -> Result<(), Fault> {
        self.quoting = batch.seen.quoting.unwrap_or(Quoting::Bare);
        if batch.seen.special || self.separator.len() > 1 {
            self.refine(&mut batch)?;
        }
        note_odd_rows(&batch, self.columns.len(), &self.separator, false, tally);
        Ok(())
    }

    fn fields(&self, column: usize, rows: Rows) -> Vec<Span> {
        if column > 0 {
            return rows.fields(column, self.separator.len(), false);
        }
        // An empty line has no first field.
        rows.map(|_, row| match (Row { fields: 1, ..row }).span(rows.marks) {
            first if row.fields == 1 && first.start == first.end => Span::NULL,
            first => first,
        })
    }
}

impl ValueSyntax for Csv {
    fn unquote(&self, bytes: &[u8], spans: &mut [Span], tally: &mut Tally) -> Option<Text> {
        let inside = |span: Span| {
            let quotes =
                u32::from((span.end - span.start >= 2) & (bytes.get(span.start as usize) == Some(&self.quote)));
            Span { start: span.start + quotes, end: span.end - quotes }
        };
        let is_intricate = |&span: &Span| {
            find_either(bytes, inside(span).range(), [self.quote, self.escape]).is_some()
                || (inside(span) != span && bytes[span.end as usize - 1] != self.quote)
        };
        match self.quoting {
            Quoting::Bare => {}
            Quoting::Intricate if spans.iter().any(is_intricate) => {
                return Some(Text::rewrite(bytes, spans, |field, out| self.unescape(field, out, tally)));
            }
            _ => spans.iter_mut().for_each(|span| *span = inside(*span)),
        }
        None
    }
}

impl RowEncoder for Csv {
    /// As in Hive, NULL is an empty field, which a STRING column reads as the empty string.
    fn encode(&self, batch: &RecordBatch, out: &mut Encoded) -> Result<()> {
        let columns = views(batch, &self.columns)?;
        let is_in_numbers = |byte: u8| byte.is_ascii_alphanumeric() || b"+-./:= _".contains(&byte);
        let numbers_are_safe = self.quotes_all && !is_in_numbers(self.quote) && !is_in_numbers(self.escape);
        for row in 0..batch.num_rows() {
            for (index, column) in columns.iter().enumerate() {
                if index > 0 {
                    write_delimiter(&self.separator, &mut out.bytes);
                }
                if !column.is_null(row) {
                    out.bytes.push(self.quote);
                    let start = out.bytes.len();
                    write_primitive(column, row, self.zone, &mut out.bytes);
                    if numbers_are_safe && !self.columns[index].ty.is_text() {
                        out.bytes.push(self.quote);
                        continue;
                    }
                    let quoted = self.quote_value(start, &mut out.bytes);
                    quoted.map_err(|refusal| refusal.in_column(&self.columns[index], column, row, self.zone))?;
                }
            }
            out.end_line(self.has_lines);
        }
        Ok(())
    }
}
