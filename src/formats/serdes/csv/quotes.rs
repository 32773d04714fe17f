//! Says which separators and line ends lie inside quotes.
//!
//! A quote opens a value only at the start of a field, and only a value that is well quoted may hold a line end. So a
//! stray quote never joins two rows.

use combdb_types::value::truncate_chars;

use crate::serdes::charset::Charset;
use crate::serdes::marks::{Needles, Quoting, mark_lines};
use crate::serdes::properties::excerpt;
use crate::serdes::words::starts_with;
use crate::{Error, FileFormat, Result, SerDe};

pub const MAX_MULTILINE: &str = "combdb.csv.max.multiline.bytes";

pub const NULL_FORMAT: &str = "combdb.csv.null.format";

pub const UNCLOSED: &str = "has a quote that is not closed at the end of a field; a quote that is part of a value must \
    be doubled, and a value may end in a backslash only with SERDEPROPERTIES ('escapeChar'='\\000')";

#[derive(Clone)]
pub struct Dialect {
    pub separator: Vec<u8>,
    pub quote: u8,
    /// What escapes on reading. Hive's default is the quote, which on reading stands for a backslash.
    pub escape: u8,
    pub escape_before_quote: u8,
    /// Whether every value is written in quotes.
    pub quotes_all: bool,
    /// If there is one, a field without quotes is NULL when it is this or is empty.
    pub null: Option<Vec<u8>>,
    /// Hive's rules: any quote opens, and a record is one line.
    pub exact: bool,
    /// The longest record of several lines. So a split that has no quote this far before it starts outside quotes.
    pub max_multiline: usize,
}

impl Dialect {
    pub fn new(format: &FileFormat) -> Result<Self> {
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
            null: format.raw_property(NULL_FORMAT).map(Into::into),
            exact: format.is_exact(),
            max_multiline: format.number(MAX_MULTILINE, 1 << 20, 1..=crate::text::MAX_LINE)?,
        })
    }

    /// They do in Hive. A NULL format marks the CSV of other programs, in which they do not.
    pub fn escapes_outside_quotes(&self) -> bool {
        self.null.is_none()
    }

    /// Marks every byte that a [`Walk`] must see.
    pub fn needles(&self) -> Needles {
        Needles { delimiter: self.separator[0], specials: [self.quote, self.escape], ..Needles::NONE }
    }

    pub fn too_long(&self) -> String {
        format!(
            "has a quote that is not closed, or starts a row of several lines that is longer than {} bytes; \
             to read such rows, raise SERDEPROPERTIES ('{MAX_MULTILINE}'='...')",
            self.max_multiline
        )
    }

    fn ends_field(&self, rest: &[u8]) -> bool {
        matches!(rest, [] | [b'\n' | b'\r', ..]) || starts_with(rest, &self.separator)
    }

    fn ends_field_after_blanks(&self, mut rest: &[u8]) -> bool {
        while !self.ends_field(rest) {
            let [b' ' | b'\t', after @ ..] = rest else { return false };
            rest = after;
        }
        true
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// The field has had no quote.
    Bare,
    /// The field did not start with a quote, so its quotes are data.
    Unquoted,
    Quoted,
    /// Quoted, and past a line end.
    Multiline,
    Closed,
    /// After a quote that neither starts the field nor is doubled, as in `"say "hi" twice"`.
    Reopened,
}

/// Follows text from one mark to the next.
pub struct Walk<'a> {
    dialect: &'a Dialect,
    bytes: &'a [u8],
    place: Place,
    /// Where the record and the field in hand start.
    pub record: usize,
    field: usize,
    /// Marks before this have been dealt with.
    next: usize,
    is_plain: bool,
}

impl<'a> Walk<'a> {
    pub fn new(dialect: &'a Dialect, bytes: &'a [u8], start: usize) -> Self {
        Self { dialect, bytes, place: Place::Bare, record: start, field: start, next: start, is_plain: true }
    }

    pub fn is_in_quotes(&self) -> bool {
        matches!(self.place, Place::Quoted | Place::Multiline | Place::Reopened)
    }

    pub fn quoting(&self) -> Quoting {
        if self.is_plain { Quoting::Plain } else { Quoting::Intricate }
    }

    /// Whether the marked byte ends a field. `None` if it shows that a quote was left open.
    #[inline]
    pub fn step(&mut self, at: usize) -> Option<bool> {
        if at < self.next {
            return Some(false);
        }
        let (dialect, byte) = (self.dialect, self.bytes[at]);
        if byte == b'\n' || byte == b'\r' {
            if !self.is_in_quotes() {
                (self.place, self.record, self.field) = (Place::Bare, at + 1, at + 1);
                return Some(true);
            }
            if dialect.exact || self.place == Place::Reopened {
                return None;
            }
            self.place = Place::Multiline;
        } else if byte == dialect.quote {
            self.place = self.after_quote(at)?;
        } else if byte == dialect.escape {
            self.is_plain = false;
            if self.bytes.get(at + 1).is_some_and(|&next| next == dialect.quote || next == byte) {
                self.next = at + 2;
            }
        } else if !self.is_in_quotes() && starts_with(&self.bytes[at..], &dialect.separator) {
            (self.place, self.field) = (Place::Bare, at + dialect.separator.len());
            self.next = self.field;
            return Some(true);
        }
        Some(false)
    }

    #[inline]
    fn after_quote(&mut self, at: usize) -> Option<Place> {
        let (dialect, rest) = (self.dialect, &self.bytes[at + 1..]);
        match self.place {
            Place::Bare if at == self.field => return Some(Place::Quoted),
            Place::Quoted | Place::Multiline if dialect.ends_field(rest) => return Some(Place::Closed),
            _ => self.is_plain = false,
        }
        Some(match self.place {
            Place::Bare if self.bytes[self.field..at].trim_ascii_start().is_empty() => Place::Quoted,
            Place::Bare | Place::Unquoted if !dialect.exact => Place::Unquoted,
            Place::Bare | Place::Unquoted | Place::Closed => Place::Reopened,
            Place::Quoted | Place::Multiline if rest.first() == Some(&dialect.quote) => {
                self.next = at + 2;
                self.place
            }
            Place::Multiline if !dialect.ends_field_after_blanks(rest) => return None,
            Place::Quoted | Place::Multiline | Place::Reopened => Place::Closed,
        })
    }
}

/// Knows whether the lines that it has been shown end inside quotes.
#[derive(Clone)]
pub struct QuoteTracker {
    dialect: Dialect,
    encoding: Option<Charset>,
    /// How long the record is so far, if it has not ended.
    open_bytes: Option<usize>,
}

impl QuoteTracker {
    /// Takes lines in the file's encoding. `None` if each line of the format is a record.
    pub fn new(format: &FileFormat) -> Result<Option<Self>> {
        if format.serde != SerDe::OpenCsv || format.is_exact() {
            return Ok(None);
        }
        let encoding = format.charset()?;
        Ok(Some(Self { dialect: Dialect::new(format)?, encoding, open_bytes: None }))
    }

    /// Takes UTF-8, after this many bytes of a record that has not ended.
    pub(super) fn within(dialect: &Dialect, open_bytes: usize) -> Self {
        Self { dialect: dialect.clone(), encoding: None, open_bytes: Some(open_bytes) }
    }

    /// The same, as if its last line had ended inside quotes.
    pub fn opened(&self) -> Self {
        Self { open_bytes: Some(0), ..self.clone() }
    }

    pub fn is_in_quotes(&self) -> bool {
        self.open_bytes.is_some()
    }

    pub fn open_bytes(&self) -> Option<usize> {
        self.open_bytes
    }

    /// Takes whole lines. It fails only on those that also fail when they are read.
    pub fn follow(&mut self, lines: &[u8]) -> Result<()> {
        let decoded = self.encoding.as_ref().map(|encoding| encoding.decode(lines).0);
        let lines = decoded.as_deref().map_or(lines, str::as_bytes);
        self.follow_utf8(lines).map_err(|cause| Error::corrupt(format!("the text {} {cause}", excerpt(lines))))
    }

    /// An error says what is wrong with the record.
    pub fn follow_utf8(&mut self, lines: &[u8]) -> Result<(), String> {
        let mut walk = Walk::new(&self.dialect, lines, 0);
        if self.is_in_quotes() {
            walk.place = Place::Multiline;
        }
        if memchr::memchr(self.dialect.quote, lines).is_some() {
            let mut marks = Vec::new();
            mark_lines(lines, 0..lines.len(), self.dialect.needles(), &mut marks);
            for mark in marks {
                walk.step(mark as usize - 1).ok_or(UNCLOSED)?;
            }
        }
        let earlier = if walk.record == 0 { self.open_bytes.unwrap_or(0) } else { 0 };
        self.open_bytes = walk.is_in_quotes().then_some(earlier + lines.len() - walk.record);
        if self.open_bytes > Some(self.dialect.max_multiline) { Err(self.dialect.too_long()) } else { Ok(()) }
    }
}
