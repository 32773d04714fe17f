use std::cell::OnceCell;
use std::ops::Range;

use combdb_types::HiveType;

use super::Origin;
use super::quotes::{Dialect, QuoteTracker, UNCLOSED, Walk};
use crate::scan::strings::Text;
use crate::serdes::columns::ValueSyntax;
use crate::serdes::decoder::{Batch, Fault, RowSyntax};
use crate::serdes::delimited::note_odd_rows;
use crate::serdes::grid::{Grid, Row, Rows, are_all_full};
use crate::serdes::marks::{Needles, Quoting};
use crate::serdes::tally::Tally;
use crate::serdes::words::{find_either, find_marker};
use crate::serdes::{Span, refuse_nested_columns};
use crate::{FileFormat, Result};

pub const SKIP_BLANK_ROWS: &str = "combdb.csv.skip.blank.rows";

const BLANK_ROWS: &str = "held no value, and were skipped; to keep them, add ('combdb.csv.skip.blank.rows'='false')";
const ESCAPE_DROPPED: &str = "lost an escape character that escaped nothing, as in Hive";

pub struct CsvReader {
    dialect: Dialect,
    /// For each column, whether the empty string is one of its values.
    may_be_empty: Vec<bool>,
    skips_blank_rows: bool,
    /// Of the rows in hand.
    quoting: Quoting,
    /// For each of them, whether all its values are in quotes.
    fully_quoted: OnceCell<Vec<bool>>,
}

impl CsvReader {
    pub fn new(format: &FileFormat, file: &str) -> Result<Self> {
        refuse_nested_columns(format)?;
        let may_be_empty = format.columns.iter().map(|column| column.ty.is_text() || column.ty == HiveType::Binary);
        Ok(Self {
            dialect: Dialect::new(format)?,
            may_be_empty: may_be_empty.collect(),
            // In a file that INSERT wrote, such a line is a row of NULLs.
            skips_blank_rows: format.flag(SKIP_BLANK_ROWS, false)? && Origin::of(file) != Origin::Hive,
            quoting: Quoting::Bare,
            fully_quoted: OnceCell::new(),
        })
    }

    /// A spreadsheet saves its empty rows as lines of separators.
    fn skip_blank_rows(&self, Batch { bytes, marks, rows, .. }: &mut Batch, tally: &mut Tally) {
        rows.retain(|row| {
            let line = &bytes[row.span(marks).range()];
            let is_short = (row.fields as usize) < self.may_be_empty.len();
            let is_blank = line.len() == (row.fields as usize - 1) * self.dialect.separator.len()
                || (is_short && line.trim_ascii().is_empty());
            if is_blank && !is_short {
                tally.add(BLANK_ROWS, line);
            }
            !is_blank
        });
    }

    /// A writer that quotes every value, as Hive's and Athena's do, leaves a field empty only for NULL.
    fn find_bare_nulls(&self, rows: Rows, spans: &mut [Span]) {
        for (at, span) in spans.iter_mut().enumerate().filter(|(_, span)| span.start == span.end && !span.is_null()) {
            let fully_quoted =
                self.fully_quoted.get_or_init(|| rows.all.iter().map(|&row| self.is_fully_quoted(rows, row)).collect());
            if fully_quoted[rows.picked.map_or(at, |picked| picked[at] as usize)] {
                *span = Span::NULL;
            }
        }
    }

    fn is_fully_quoted(&self, Rows { bytes, marks, .. }: Rows, row: Row) -> bool {
        marks[row.first as usize..][..=row.fields as usize].windows(2).enumerate().all(|(field, ends)| {
            // A mark lies after the first byte of a separator.
            let start = ends[0] as usize + if field == 0 { 0 } else { self.dialect.separator.len() - 1 };
            start + 1 >= ends[1] as usize || bytes[start] == self.dialect.quote
        })
    }

    /// Leaves only a block's marks of separators and line ends outside quotes.
    fn refine_lines(&self, Grid { marks, seen, .. }: &mut Grid, bytes: &[u8]) -> Result<(), Fault> {
        let mut walk = Walk::new(&self.dialect, bytes, marks[0] as usize);
        let mut kept = 1;
        seen.line_feeds = 0;
        for index in 1..marks.len() {
            let at = marks[index] as usize - 1;
            let Some(ends_field) = walk.step(at) else {
                return Err(Fault { record: (walk.record..at).into(), cause: UNCLOSED.to_owned() });
            };
            marks[kept] = marks[index];
            kept += usize::from(ends_field);
            seen.line_feeds += usize::from(ends_field & (bytes[at] == b'\n'));
        }
        marks.truncate(kept);
        seen.quoting = Some(walk.quoting());
        Ok(())
    }

    /// The same for records that a container has parted.
    fn refine_records(&self, Batch { bytes, marks, rows, .. }: &mut Batch) -> Result<Quoting, Fault> {
        let mut quoting = Quoting::Plain;
        for row in rows.iter_mut() {
            let record = row.span(marks);
            let mut walk = Walk::new(&self.dialect, &bytes[..record.end as usize], record.start as usize);
            row.retain(marks, |at| walk.step(at) == Some(true));
            if walk.is_in_quotes() {
                return Err(Fault { record, cause: UNCLOSED.to_owned() });
            }
            if walk.quoting() == Quoting::Intricate {
                quoting = Quoting::Intricate;
            }
        }
        Ok(quoting)
    }

    fn check_length(&self, bytes: &[u8], record: Span) -> Result<(), Fault> {
        let text = &bytes[record.range()];
        if text.len() > self.dialect.max_multiline && memchr::memchr2(b'\n', b'\r', text).is_some() {
            return Err(Fault { record, cause: self.dialect.too_long() });
        }
        Ok(())
    }

    fn unescape(&self, field: &[u8], out: &mut Vec<u8>, tally: &mut Tally) {
        let Dialect { quote, escape, exact, .. } = self.dialect;
        // Blanks outside the quotes are no part of the value.
        let (mut rest, is_quoted) = match field.trim_ascii().strip_prefix(&[quote]) {
            Some(inside) => (inside, true),
            None if self.dialect.escapes_outside_quotes() => (field, false),
            None => return out.extend_from_slice(field),
        };
        let needles = if is_quoted || exact { [quote, escape] } else { [escape; 2] };
        let mut lost_escape = false;
        while let Some(at) = find_either(rest, 0..rest.len(), needles) {
            out.extend_from_slice(&rest[..at]);
            let mut taken = 1;
            match rest[at..] {
                [byte, next, ..] if next == quote || (byte == escape && next == escape) => {
                    out.push(next);
                    taken = 2;
                }
                [last] if last == quote => {}
                [byte, ..] if byte == escape && exact => lost_escape = true,
                // As in Hive, a quote in the middle of a field stays.
                _ => out.push(rest[at]),
            }
            rest = &rest[at + taken..];
        }
        out.extend_from_slice(rest);
        if lost_escape {
            tally.add(ESCAPE_DROPPED, field);
        }
    }
}

impl RowSyntax for CsvReader {
    fn needles(&self) -> Needles {
        Needles { has_quotes: self.dialect.separator.len() == 1 && !self.dialect.exact, ..self.dialect.needles() }
    }

    fn index_lines(
        &self,
        grid: &mut Grid,
        bytes: &[u8],
        lines: Range<usize>,
        keep_empty: bool,
    ) -> Result<Option<(usize, QuoteTracker)>, Fault> {
        grid.mark_lines(bytes, lines.clone(), self.needles());
        if grid.seen.quoting.is_none() {
            self.refine_lines(grid, &bytes[..lines.end])?;
        }
        grid.take_rows(bytes, keep_empty);
        if lines.len() > self.dialect.max_multiline {
            grid.rows.iter().try_for_each(|row| self.check_length(bytes, row.span(&grid.marks)))?;
        }
        let last_end = grid.marks[1..].iter().rfind(|&&mark| matches!(bytes[mark as usize - 1], b'\n' | b'\r'));
        let rest = last_end.map_or(lines.start, |&mark| mark as usize)..lines.end;
        self.check_length(bytes, rest.clone().into())?;
        Ok((!rest.is_empty()).then(|| (rest.start, QuoteTracker::within(&self.dialect, rest.len()))))
    }

    fn split(&mut self, mut batch: Batch, tally: &mut Tally) -> Result<(), Fault> {
        self.quoting = match batch.seen.quoting {
            Some(quoting) => quoting,
            None if batch.seen.special || self.dialect.separator.len() > 1 => self.refine_records(&mut batch)?,
            None => Quoting::Bare,
        };
        self.fully_quoted.take();
        if self.skips_blank_rows {
            if are_all_full(batch.rows, batch.marks, self.may_be_empty.len(), self.dialect.separator.len()) {
                return Ok(());
            }
            self.skip_blank_rows(&mut batch, tally);
        }
        note_odd_rows(&batch, self.may_be_empty.len(), &self.dialect.separator, false, tally);
        Ok(())
    }

    fn fields(&self, column: usize, rows: Rows) -> Vec<Span> {
        let mut spans = if column > 0 {
            rows.fields(column, self.dialect.separator.len(), false)
        } else {
            // An empty line has no first field.
            rows.map(|_, row| match (Row { fields: 1, ..row }).span(rows.marks) {
                first if row.fields == 1 && first.start == first.end => Span::NULL,
                first => first,
            })
        };
        if let Some(null) = &self.dialect.null {
            if self.may_be_empty[column] {
                spans.iter_mut().for_each(|span| *span = if span.start == span.end { Span::NULL } else { *span });
            }
            if !null.is_empty() {
                find_marker(rows.bytes, &mut spans, null);
            }
        } else if self.may_be_empty[column] && self.dialect.quotes_all && !self.dialect.exact {
            self.find_bare_nulls(rows, &mut spans);
        }
        spans
    }
}

impl ValueSyntax for CsvReader {
    fn rare_quote(&self, bytes: &[u8], spans: &[Span]) -> Option<u8> {
        let is_quoted = |span: &Span| bytes.get(span.start as usize) == Some(&self.dialect.quote);
        let are_unquoted = !spans.iter().take(8).any(is_quoted) && !self.dialect.exact && self.dialect.quote == b'"';
        (self.quoting == Quoting::Plain && are_unquoted).then_some(self.dialect.quote)
    }

    fn unquote(&self, bytes: &[u8], spans: &mut [Span], tally: &mut Tally) -> Option<Text> {
        let Dialect { quote, escape, .. } = self.dialect;
        let inside = |span: Span| {
            let quotes = u32::from((span.end - span.start >= 2) & (bytes.get(span.start as usize) == Some(&quote)));
            Span { start: span.start + quotes, end: span.end - quotes }
        };
        let is_intricate = |&span: &Span| {
            find_either(bytes, inside(span).range(), [quote, escape]).is_some()
                || (inside(span) != span && bytes[span.end as usize - 1] != quote)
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
