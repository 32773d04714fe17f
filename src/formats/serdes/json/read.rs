use combdb_types::value::trim;
use combdb_types::{Column, HiveType};
use hashbrown::HashMap;

use super::names::Names;
use super::nesting::{JsonNesting, elements};
use super::scanner::{MAX_DEPTH, Scanner, unescape};
use super::{keeps_blank_lines, lenient};
use crate::scan::strings::Text;
use crate::serdes::Span;
use crate::serdes::columns::{Nesting, ValueSyntax};
use crate::serdes::decoder::{Batch, Fault, RowSyntax};
use crate::serdes::grid::Rows;
use crate::serdes::marks::Needles;
use crate::serdes::properties::excerpt;
use crate::serdes::tally::Tally;
use crate::serdes::words::{Prefix, find_either, find_marker};
use crate::{FileFormat, Result, SerDe};

const MALFORMED: &str = "were not JSON objects, and were read as NULL in every column";
const BAD_ESCAPE: &str = "had an escape that JSON lacks, and were read as they stood";
const NO_KNOWN_KEY: &str = "had no key that names a column, and were read as NULL in every column";
const TRAILING_TEXT: &str = "had text after their object, which was dropped";
const EXTRA_ELEMENTS: &str = "had more elements than the table has columns, and the rest were dropped";

const ONE_TO_A_LINE: &str = "put each object on a line of its own, or set SERDEPROPERTIES ('ignore.malformed.json'='true'); objects that \
    span lines or stand in an array need ('combdb.json.multiline'='true')";

pub struct JsonReader {
    nesting: JsonNesting,
    columns: Vec<Column>,
    /// For each column, its place among those that are needed.
    slots: Vec<Option<usize>>,
    slot_count: usize,
    /// The keys of the last line, which the next one mostly repeats, and the column of each.
    expected: Vec<(Prefix, Option<usize>)>,
    /// The columns of the keys met so far, as they were spelt.
    known: HashMap<Vec<u8>, Option<usize>>,
    /// Row by row, the needed columns.
    fields: Vec<Span>,
    refuses_unknown_keys: bool,
    refuses_twins: bool,
    ignores_malformed: bool,
    keeps_blank_lines: bool,
    exact: bool,
    /// The loose lines among the rows in hand, as JSON.
    rewritten: Vec<u8>,
    may_have_escapes: bool,
}

impl JsonReader {
    /// No more keys than this are remembered, since keys may be data.
    const MAX_KEYS: usize = 4096;

    pub fn new(format: &FileFormat, needed: &[usize]) -> Result<Self> {
        let names = Names::new(format)?;
        let slot = |column: usize| {
            let place = |column: usize| needed.binary_search(&column).ok();
            names.sharing_key(&format.columns, column).find_map(place).or_else(|| place(column))
        };
        Ok(Self {
            slots: (0..format.columns.len()).map(slot).collect(),
            nesting: JsonNesting { names, is_openx: format.serde == SerDe::OpenXJson },
            columns: format.columns.clone(),
            slot_count: needed.len(),
            expected: Vec::new(),
            known: HashMap::new(),
            fields: Vec::new(),
            refuses_unknown_keys: !format.flag("text.ignore.extra.fields", true)?,
            refuses_twins: false,
            ignores_malformed: format.flag("ignore.malformed.json", false)?,
            keeps_blank_lines: keeps_blank_lines(format)?,
            exact: format.is_exact(),
            rewritten: Vec::new(),
            may_have_escapes: true,
        })
    }

    /// A key that names no column then fails the read, and so does one that names the same column as another.
    pub fn insisting_on_known_keys(self, insists: bool) -> Self {
        Self { refuses_unknown_keys: self.refuses_unknown_keys || insists, refuses_twins: insists, ..self }
    }

    /// Takes a key that is not the expected one, and expects it next time.
    #[inline(never)]
    fn learn_key(&mut self, bytes: &[u8], scanner: &mut Scanner, position: usize) -> Option<Option<usize>> {
        let start = scanner.at;
        let key = &bytes[scanner.key()?.range()];
        let column = self.known.get(key).copied().unwrap_or_else(|| {
            let column = self.nesting.names.position(key, &self.columns, position);
            if self.known.len() < Self::MAX_KEYS {
                self.known.insert(key.to_vec(), column);
            }
            column
        });
        let is_twin = |(place, (_, other)): (usize, &(Prefix, Option<usize>))| place < position && *other == column;
        if self.refuses_twins && self.expected.iter().enumerate().any(is_twin) {
            return None;
        }
        let expectation = (Prefix::new(&bytes[start..scanner.at]), column);
        match self.expected.get_mut(position) {
            Some(expected) => *expected = expectation,
            None if position < Self::MAX_KEYS => self.expected.push(expectation),
            None => {}
        }
        Some(column)
    }

    /// Fills in the last row of `fields`. An error says what is wrong with the line.
    fn object(&mut self, bytes: &[u8], record: Span, tally: &mut Tally) -> Result<(), String> {
        let (row, mut scanner) = (self.fields.len() - self.slot_count, Scanner::of_file(bytes, record));
        let (mut keys, mut known_keys) = (0, 0);
        let scanned = scanner.items(b"{}", |scanner| {
            let column = match self.expected.get(keys) {
                Some((key, column)) if key.starts(bytes, scanner.at) && key.len() < scanner.rest().len() => {
                    scanner.at += key.len();
                    *column
                }
                _ => self.learn_key(bytes, scanner, keys)?,
            };
            let value = scanner.value(MAX_DEPTH)?;
            if let Some(slot) = column.and_then(|column| self.slots[column]) {
                self.fields[row + slot] = value;
            }
            keys += 1;
            known_keys += usize::from(column.is_some());
            Some(())
        });
        if scanned.is_none() || scanner.peek().is_some() {
            let place = if scanner.rest().is_empty() { "its end".to_owned() } else { excerpt(scanner.rest()) };
            return Err(format!("is not one JSON object of at most {MAX_DEPTH} levels, at {place}; {ONE_TO_A_LINE}"));
        }
        if known_keys < keys && self.refuses_unknown_keys {
            return Err("has a key that names no column, and 'text.ignore.extra.fields' is false".to_owned());
        }
        if known_keys == 0 && keys > 0 {
            tally.add(NO_KNOWN_KEY, &bytes[record.range()]);
        }
        Ok(())
    }

    /// As [`Self::object`], for a line of the OpenX SerDe that it has refused for `cause`.
    fn loose_line(&mut self, bytes: &[u8], record: Span, cause: String, tally: &mut Tally) -> Result<(), String> {
        let (row, line) = (self.fields.len() - self.slot_count, trim(&bytes[record.range()]));
        self.fields[row..].fill(Span::NULL);
        if !matches!(line, [b'{' | b'[', ..]) {
            tally.add(MALFORMED, line);
            return Ok(());
        }
        let mut json = Vec::new();
        let rest = lenient::rewrite(line, false, &mut json).ok_or(cause)?;
        match rest.iter().find(|byte| !matches!(byte, 0..=b' ' | b',' | b';')) {
            None => {}
            // OpenX would lose a row.
            Some(b'{') if !self.exact && !self.ignores_malformed => {
                return Err(format!("has more than one JSON object; {ONE_TO_A_LINE}"));
            }
            Some(_) => tally.add(TRAILING_TEXT, line),
        }
        if json.starts_with(b"[") {
            self.array(&json, tally)?;
        } else {
            self.object(&json, (0..json.len()).into(), tally)?;
        }
        let shift = (bytes.len() + self.rewritten.len()) as u32;
        for field in self.fields[row..].iter_mut().filter(|field| !field.is_null()) {
            *field = Span { start: field.start + shift, end: field.end + shift };
        }
        self.rewritten.append(&mut json);
        self.may_have_escapes = true;
        Ok(())
    }

    /// Fills in the last row of `fields` with an array's elements, by position.
    fn array(&mut self, json: &[u8], tally: &mut Tally) -> Result<(), String> {
        let (row, mut values) = (self.fields.len() - self.slot_count, Vec::new());
        elements(json, (0..json.len()).into(), &mut values);
        let takes_object = |column: &Column| matches!(column.ty, HiveType::Struct(_) | HiveType::Map(..));
        if json.starts_with(b"[{") && !self.columns.first().is_some_and(takes_object) && !self.exact {
            return Err(format!("is an array of objects; {ONE_TO_A_LINE}"));
        }
        if values.len() > self.columns.len() {
            tally.add(EXTRA_ELEMENTS, json);
        }
        for (slot, value) in self.slots.iter().zip(values) {
            if let Some(slot) = slot {
                self.fields[row + slot] = value;
            }
        }
        Ok(())
    }
}

impl RowSyntax for JsonReader {
    fn needles(&self) -> Needles {
        Needles { specials: [b'\\'; 2], ..Needles::NONE }
    }

    fn split(&mut self, Batch { bytes, marks, rows, seen, .. }: Batch, tally: &mut Tally) -> Result<(), Fault> {
        self.may_have_escapes = seen.special;
        let is_blank = |record| Scanner::of_file(bytes, record).peek().is_none();
        rows.retain(|row| self.keeps_blank_lines || !is_blank(row.span(marks)));
        self.fields.clear();
        self.rewritten.clear();
        for record in rows.iter().map(|row| row.span(marks)) {
            let row = self.fields.len();
            self.fields.resize(row + self.slot_count, Span::NULL);
            let read = match self.object(bytes, record, tally) {
                Ok(()) => continue,
                Err(_) if is_blank(record) => continue,
                Err(cause) if self.nesting.is_openx => self.loose_line(bytes, record, cause, tally),
                Err(cause) => Err(cause),
            };
            match read {
                Ok(()) => {}
                Err(_) if self.ignores_malformed => {
                    self.fields[row..].fill(Span::NULL);
                    tally.add(MALFORMED, &bytes[record.range()]);
                }
                Err(cause) => return Err(Fault { record, cause }),
            }
        }
        Ok(())
    }

    fn appendix(&self) -> &[u8] {
        &self.rewritten
    }

    fn fields(&self, column: usize, rows: Rows) -> Vec<Span> {
        let slot = self.slots[column];
        rows.map(|row, _| slot.map_or(Span::NULL, |slot| self.fields[row * self.slot_count + slot]))
    }
}

impl ValueSyntax for JsonReader {
    fn find_nulls(&self, bytes: &[u8], spans: &mut [Span]) {
        find_marker(bytes, spans, b"null");
    }

    /// An object or an array stays JSON, so a STRING column can hold it. OpenX writes it anew, as it holds its keys.
    fn unquote(&self, bytes: &[u8], spans: &mut [Span], tally: &mut Tally) -> Option<Text> {
        let has_escape = |span: &Span| find_either(bytes, span.range(), [b'\\'; 2]).is_some();
        let is_nested = |span: &Span| matches!(bytes.get(span.start as usize), Some(b'{' | b'['));
        let is_openx = self.nesting.is_openx;
        if (self.may_have_escapes && spans.iter().any(has_escape)) || (is_openx && spans.iter().any(is_nested)) {
            return Some(Text::rewrite(bytes, spans, |value, out| match value {
                [b'"', inside @ .., b'"'] if !inside.contains(&b'\\') => out.extend_from_slice(inside),
                [b'"', inside @ .., b'"'] => {
                    if unescape(value, out).is_err() && !(is_openx && lenient::unescape_loosely(value, out)) {
                        tally.add(BAD_ESCAPE, inside);
                        out.extend_from_slice(inside);
                    }
                }
                [b'{' | b'[', ..] if is_openx => {
                    let start = out.len();
                    if lenient::rewrite(value, self.nesting.lowers_keys(), out).is_none() {
                        out.splice(start.., value.iter().copied());
                    }
                }
                _ => out.extend_from_slice(value),
            }));
        }
        for span in spans {
            let quotes = u32::from(bytes.get(span.start as usize) == Some(&b'"'));
            *span = Span { start: span.start + quotes, end: span.end - quotes };
        }
        None
    }

    fn nesting(&self) -> Option<&dyn Nesting> {
        Some(&self.nesting)
    }
}
