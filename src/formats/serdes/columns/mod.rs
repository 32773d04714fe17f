//! Parses a column of fields into an array. A nested column is cut into columns of its children, level by level, so
//! that every primitive value goes through the same tight loops.

mod digits;
mod kinds;
mod lanes;
mod nested;
mod scalars;
mod spellings;
mod strings;

use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use combdb_types::{Column, HiveType};

pub use self::kinds::Kinds;
pub use self::nested::Nesting;
pub use self::spellings::{DECIMAL_COMMA, Spellings};
use super::Span;
use super::properties::excerpt;
use super::tally::Tally;
use crate::scan::strings::Text;
use crate::{Error, FileFormat, Notices, Result};

const NULL_FOR_MISFITS: &str = "use.null.for.invalid.data";

/// How a SerDe spells values.
pub trait ValueSyntax: Send {
    /// Turns each field that spells NULL into [`Span::NULL`].
    fn find_nulls(&self, _bytes: &[u8], _spans: &mut [Span]) {}

    /// Takes the quotes and escapes off primitive values. Returns the text that they now lie in, if it is a new one.
    fn unquote(&self, _bytes: &[u8], _spans: &mut [Span], _tally: &mut Tally) -> Option<Text> {
        None
    }

    /// The quote, if few of these values seem to have one, and none needs more than to have it taken off. Parsers of
    /// numbers and times can then do that for the values that they fail on, in the place of [`Self::unquote`].
    fn rare_quote(&self, _bytes: &[u8], _spans: &[Span]) -> Option<u8> {
        None
    }

    fn nesting(&self) -> Option<&dyn Nesting> {
        None
    }
}

pub struct ColumnReader {
    pub tally: Tally,
    spellings: Spellings,
    binary_is_base64: bool,
    refuses_misfits: bool,
    /// If they are being collected, the fields that were not plainly of their column's type.
    doubtful: Option<Vec<Span>>,
}

impl ColumnReader {
    pub fn new(format: &FileFormat, notices: &Notices, file: &str) -> Result<Self> {
        Ok(Self {
            tally: Tally::new(notices, file),
            refuses_misfits: !format.flag(NULL_FOR_MISFITS, true)?,
            doubtful: None,
            spellings: Spellings::new(format)?,
            binary_is_base64: !format.serde.is_json() || super::json::binary_is_base64(format)?,
        })
    }

    pub fn read(
        &mut self,
        syntax: &dyn ValueSyntax,
        column: &Column,
        text: &Text,
        spans: Vec<Span>,
    ) -> Result<ArrayRef> {
        let array = self.values(syntax, &column.ty, 1, text, spans);
        if self.refuses_misfits
            && let Some(value) = self.tally.first_of(&scalars::MISFITS)
        {
            let cause =
                format!("the value {} does not fit {}, and '{NULL_FOR_MISFITS}' is false", excerpt(value), column.ty);
            return Err(Error::corrupt(cause).in_column(&column.name));
        }
        self.tally.report_values(&column.name);
        array
    }

    /// Reads a column whose type is a guess. Also gives the fields that may not fit it, which need a closer look. `None`
    /// if any may not.
    pub fn read_guessed(
        &mut self,
        syntax: &dyn ValueSyntax,
        column: &Column,
        text: &Text,
        spans: impl FnOnce() -> Vec<Span>,
    ) -> Option<(ArrayRef, Vec<Span>)> {
        let has_quick_parser =
            matches!(column.ty, HiveType::BigInt | HiveType::Double | HiveType::Date | HiveType::Timestamp);
        if !has_quick_parser || self.spellings.decimal_comma {
            return None;
        }
        self.doubtful = Some(Vec::new());
        let values = self.read(syntax, column, text, spans());
        let doubtful = self.doubtful.take();
        values.ok().zip(doubtful)
    }

    /// `level` is how deep the values lie: 1 for a column.
    fn values(
        &mut self,
        syntax: &dyn ValueSyntax,
        ty: &HiveType,
        level: usize,
        text: &Text,
        mut spans: Vec<Span>,
    ) -> Result<ArrayRef> {
        syntax.find_nulls(text.bytes(), &mut spans);
        if !ty.is_primitive() {
            return self.nested(syntax, ty, level, text, spans);
        }
        let is_parsed = ty.is_numeric() || matches!(ty, HiveType::Date | HiveType::Timestamp);
        if let Some(quote) = syntax.rare_quote(text.bytes(), &spans).filter(|_| is_parsed) {
            return self.scalars(ty, text, &mut spans, Some(quote));
        }
        let unquoted = syntax.unquote(text.bytes(), &mut spans, &mut self.tally);
        if unquoted.is_some() {
            self.doubtful = None;
        }
        self.scalars(ty, unquoted.as_ref().unwrap_or(text), &mut spans, None)
    }
}

/// A column of STRING, VARCHAR or CHAR whose spans, all inside `range`, need no parsing.
pub fn read_strings(
    column: &Column,
    (buffer, range): (&Buffer, Range<usize>),
    spans: &mut [Span],
    notices: &Notices,
    file: &str,
) -> ArrayRef {
    let mut tally = Tally::new(notices, file);
    let text = Text::new(buffer.clone(), range.clone(), buffer[range].is_ascii());
    let strings = strings::read(&column.ty, &text, spans, &mut tally);
    tally.report_values(&column.name);
    std::sync::Arc::new(strings)
}

fn nulls_of(spans: &[Span]) -> Option<NullBuffer> {
    // Without an early exit, this is done in vectors.
    let has_nulls = spans.iter().fold(false, |found, span| found | span.is_null());
    has_nulls.then(|| BooleanBuffer::collect_bool(spans.len(), |row| !spans[row].is_null()).into())
}
