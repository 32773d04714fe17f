use combdb_types::value::parse_integer;
use combdb_types::{Column, HiveType};

use super::Dialect;
use crate::scan::strings::Text;
use crate::serdes::Span;
use crate::serdes::columns::{Nesting, ValueSyntax};
use crate::serdes::decoder::{Batch, Fault, RowSyntax};
use crate::serdes::grid::{Rows, are_all_full, even_width};
use crate::serdes::marks::Needles;
use crate::serdes::properties::literal;
use crate::serdes::tally::Tally;
use crate::serdes::words::{find_either, find_marker, starts_with};
use crate::{FileFormat, Result};

const NO_DELIMITER: &str = "had no field delimiter, so all columns but the first were read as NULL";
const ONLY_DELIMITERS: &str = "held nothing but delimiters, and were read as rows of empty fields";
const EXTRA_FIELDS: &str = "had more fields than the table has columns, and the rest were dropped";

pub struct Delimited {
    dialect: Dialect,
    columns: usize,
    /// Whether the fields in hand may hold an escape, and the NULL marker.
    may_have_escapes: bool,
    may_have_nulls: bool,
}

impl Delimited {
    pub fn new(format: &FileFormat) -> Result<Self> {
        Ok(Self {
            dialect: Dialect::new(format)?,
            columns: format.columns.len(),
            may_have_escapes: true,
            may_have_nulls: true,
        })
    }

    /// Leaves only the marks of whole delimiters that are not escaped.
    fn refine(&self, Batch { bytes, marks, rows, .. }: &mut Batch) {
        let (delimiter, escape) = (&self.dialect.delimiters[0][..], self.dialect.escape);
        for row in rows.iter_mut() {
            let line = &bytes[..row.span(marks).end as usize];
            let mut next = 0;
            row.retain(marks, |at| {
                let is_delimiter = at >= next && starts_with(&line[at..], delimiter);
                if is_delimiter {
                    next = at + delimiter.len();
                } else if at >= next && Some(line[at]) == escape {
                    next = at + 2;
                }
                is_delimiter
            });
        }
    }

    /// Refuses rows that are too short with the whole delimiter, and complete with the one byte that Hive takes.
    fn refuse_hive_byte(&self, byte: u8, Batch { bytes, marks, rows, .. }: &Batch) -> Result<(), Fault> {
        let delimiter = &self.dialect.delimiters[0];
        let in_delimiter = delimiter.iter().filter(|&&other| other == byte).count();
        let sample = rows.iter().take(20).map(|row| (row.span(marks), row.fields as usize));
        let sample: Vec<_> = sample.filter(|(record, _)| !record.range().is_empty()).collect();
        let singles = |record: Span| memchr::memchr_iter(byte, &bytes[record.range()]).count();
        let is_hives = |&(record, fields): &(Span, usize)| fields < self.columns && singles(record) + 1 >= self.columns;
        match sample.iter().find(|&&(record, fields)| singles(record) > (fields - 1) * in_delimiter) {
            Some(&(record, _)) if sample.iter().all(is_hives) => {
                let (whole, single) = (literal(delimiter), literal(&[byte]));
                let cause = format!(
                    "is delimited by {single}, the one byte that Hive takes of {whole}; \
                     run ALTER TABLE ... SET SERDEPROPERTIES ('field.delim'={single})"
                );
                Err(Fault { record, cause })
            }
            _ => Ok(()),
        }
    }

    /// The part of `span` before its first delimiter of this level, and the part after it if there is one.
    #[inline]
    fn split_once(&self, bytes: &[u8], span: Span, level: usize) -> (Span, Option<Span>) {
        let (text, delimiter) = (&bytes[..span.end as usize], &self.dialect.delimiters[level][..]);
        let escape = self.dialect.escape.unwrap_or(delimiter[0]);
        let mut from = span.start as usize;
        while let Some(at) = find_either(bytes, from..text.len(), [delimiter[0], escape]) {
            if starts_with(&text[at..], delimiter) {
                return (Span { end: at as u32, ..span }, Some(Span { start: (at + delimiter.len()) as u32, ..span }));
            }
            from = at + 1 + usize::from(Some(text[at]) == self.dialect.escape);
        }
        (span, None)
    }

    /// An empty field has no parts.
    #[inline]
    fn parts(&self, bytes: &[u8], span: Span, level: usize) -> impl Iterator<Item = Span> {
        let mut rest = Some(span).filter(|span| span.start < span.end);
        std::iter::from_fn(move || {
            let part;
            (part, rest) = self.split_once(bytes, rest?, level);
            Some(part)
        })
    }
}

/// Tallies the rows that lack any delimiter, that have nothing else, or that have more than blanks after the last column.
pub fn note_odd_rows(batch: &Batch, columns: usize, delimiter: &[u8], takes_rest: bool, tally: &mut Tally) {
    let Batch { bytes, marks, had_one_column, .. } = batch;
    if (columns <= 2 && even_width(batch.rows) == Some(columns))
        || are_all_full(batch.rows, marks, columns, delimiter.len())
    {
        return;
    }
    for row in batch.rows.iter() {
        let line = row.span(marks);
        if (line.end - line.start) as usize == (row.fields as usize - 1) * delimiter.len() {
            if row.fields > 2 {
                tally.add(ONLY_DELIMITERS, &bytes[line.range()]);
            }
        } else if row.fields == 1 && !had_one_column {
            tally.add(NO_DELIMITER, &bytes[line.range()]);
        } else if row.fields as usize > columns && !takes_rest {
            let extra = &bytes[marks[row.first as usize + columns] as usize..line.end as usize];
            if extra.iter().any(|byte| *byte != b' ' && !delimiter.contains(byte)) {
                tally.add(EXTRA_FIELDS, &bytes[line.range()]);
            }
        }
    }
}

impl RowSyntax for Delimited {
    fn needles(&self) -> Needles {
        let delimiter = self.dialect.delimiters[0][0];
        let watched = self.dialect.null.first().copied().unwrap_or(0);
        Needles { delimiter, specials: [self.dialect.escape.unwrap_or(delimiter); 2], has_quotes: false, watched }
    }

    fn split(&mut self, mut batch: Batch, tally: &mut Tally) -> Result<(), Fault> {
        self.may_have_escapes = batch.seen.special;
        self.may_have_nulls = batch.seen.watched || self.dialect.null.is_empty();
        if batch.seen.special || self.dialect.delimiters[0].len() > 1 {
            self.refine(&mut batch);
        }
        if let Some(byte) = self.dialect.hive_byte.take() {
            self.refuse_hive_byte(byte, &batch)?;
        }
        note_odd_rows(&batch, self.columns, &self.dialect.delimiters[0], self.dialect.last_column_takes_rest, tally);
        Ok(())
    }

    fn fields(&self, column: usize, rows: Rows) -> Vec<Span> {
        let takes_rest = self.dialect.last_column_takes_rest && column + 1 == self.columns;
        rows.fields(column, self.dialect.delimiters[0].len(), takes_rest)
    }
}

impl ValueSyntax for Delimited {
    fn find_nulls(&self, bytes: &[u8], spans: &mut [Span]) {
        if self.may_have_nulls {
            find_marker(bytes, spans, &self.dialect.null);
        }
    }

    fn unquote(&self, bytes: &[u8], spans: &mut [Span], _: &mut Tally) -> Option<Text> {
        if !self.may_have_escapes {
            return None;
        }
        let escape = self.dialect.escape?;
        spans.iter().find(|span| !span.is_null() && find_either(bytes, span.range(), [escape; 2]).is_some())?;
        Some(Text::rewrite(bytes, spans, |mut value, out| {
            while let Some(at) = memchr::memchr(escape, value).filter(|at| at + 1 < value.len()) {
                out.extend_from_slice(&value[..at]);
                out.push(match value[at + 1] {
                    b'n' => b'\n',
                    b'r' => b'\r',
                    byte => byte,
                });
                value = &value[at + 2..];
            }
            out.extend_from_slice(value);
        }))
    }

    fn nesting(&self) -> Option<&dyn Nesting> {
        Some(self)
    }
}

impl Nesting for Delimited {
    fn elements(&self, bytes: &[u8], array: Span, level: usize, elements: &mut Vec<Span>) -> Option<()> {
        elements.extend(self.parts(bytes, array, level));
        Some(())
    }

    fn entries(
        &self,
        bytes: &[u8],
        map: Span,
        level: usize,
        keys: &mut Vec<Span>,
        values: &mut Vec<Span>,
    ) -> Option<()> {
        for entry in self.parts(bytes, map, level) {
            let (key, value) = self.split_once(bytes, entry, level + 1);
            keys.push(key);
            values.push(value.unwrap_or(Span::NULL));
        }
        Some(())
    }

    fn fields(&self, bytes: &[u8], value: Span, level: usize, _: &[Column], spans: &mut [Span]) -> Option<()> {
        let mut rest = Some(value);
        for span in spans {
            let Some(text) = rest else { break };
            (*span, rest) = self.split_once(bytes, text, level);
        }
        Some(())
    }

    fn variant(&self, bytes: &[u8], union: Span, level: usize, _: &[HiveType]) -> Option<(usize, Span)> {
        let (tag, value) = self.split_once(bytes, union, level);
        Some((parse_integer(&bytes[tag.range()])?, value?))
    }

    fn last_key_wins(&self) -> bool {
        false
    }
}
