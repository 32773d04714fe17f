//! Finds the separator, the quoting and the header of a delimited file, from its first lines.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use combdb_types::HiveType;

use super::head::Head;
use crate::serdes::columns::{DECIMAL_COMMA, Kinds, Spellings};
use crate::serdes::csv::{NULL_FORMAT, Origin, SKIP_BLANK_ROWS};
use crate::serdes::{excerpt, field_delimiter};
use crate::{ByteSource, Error, FileFormat, Result, SerDe};

pub const SAMPLED_LINES: usize = 100;

const HEADER_LINES: &str = "skip.header.line.count";
const HIVE_SEPARATOR: &str = "\u{1}";
/// Where several fit the lines equally well, the first wins: it is the least likely to stand inside a value.
const SEPARATORS: [&str; 6] = [HIVE_SEPARATOR, "\t", ";", "|", ", ", ","];
const NO_ESCAPE: &str = "\0";

pub struct Layout {
    pub width: usize,
    pub header: Option<Vec<String>>,
    pub warning: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
struct Dialect<'a> {
    separator: &'a str,
    quote: Option<u8>,
    escape: Option<u8>,
}

struct Record {
    /// Counted from 0, in the text that was parsed.
    line: usize,
    fields: Vec<String>,
}

/// Sets the format's SerDe, and those of its properties that the user has not given.
pub fn infer(
    format: &mut FileFormat,
    serde: Option<SerDe>,
    head: &Head,
    path: &str,
    second: Option<&Arc<dyn ByteSource>>,
) -> Result<Layout> {
    let given = format.properties.clone();
    let header_lines = given.get(HEADER_LINES).map(|_| format.number(HEADER_LINES, 0, 0..=usize::MAX)).transpose()?;
    // Excel takes this line as an instruction, so some programs write it.
    let announced = head.text.lines().next().and_then(|line| line.trim_matches('"').strip_prefix("sep="));
    let announced = announced.filter(|separator| separator.len() == 1);
    let skipped = header_lines.map_or(usize::from(announced.is_some()), |lines| lines.saturating_sub(1));
    let (text, origin) = (head.after_lines(skipped), Origin::of(path));

    let separator = given.get("separatorChar").or(given.get("field.delim")).map(String::as_str).or(announced);
    let mut dialect = Dialect::best(text, head.is_whole, separator, origin);
    if let Some(quote) = given.get("quoteChar") {
        dialect.quote = quote.bytes().next();
    } else if serde == Some(SerDe::LazySimple) {
        dialect.quote = None;
    } else if serde == Some(SerDe::OpenCsv) {
        dialect.quote = Some(b'"');
    }
    if let Some(escape) = given.get("escapeChar") {
        dialect.escape = escape.bytes().next().filter(|escape| *escape != 0);
    }
    dialect.apply_to(format, origin);

    let records = dialect.records(text, head.is_whole);
    let Some(first) = records.first() else {
        return Err(Error::invalid(format!("{path} has no line from which to take columns")));
    };
    let width = usual_width(&records, origin).0.max(first.filled_width());
    if header_lines.is_none() && origin == Origin::Unknown {
        refuse_title(&records, width, skipped, path, &Spellings::new(format)?)?;
    }
    if dialect.separator == ";" && has_decimal_commas(format, &records[1..], width)? {
        format.properties.entry(DECIMAL_COMMA.to_owned()).or_insert_with(|| "true".to_owned());
    }
    let names = names_in(first);
    let evident = evident_header(&records, &Spellings::new(format)?);
    let has_header = match (header_lines, evident) {
        (Some(lines), _) => lines > 0,
        (None, Some(has_header)) => has_header,
        // Hive writes no header, but a table that is STORED AS CSV has one in its quoted files.
        (None, None) if origin == Origin::Hive => {
            let is_name =
                |field: &String| field.chars().all(|it| it.is_lowercase() || it.is_ascii_digit() || it == '_');
            dialect.quote.is_some() && first.fields.iter().all(is_name) && is_repeated(format, second, &names)
        }
        (None, None) => origin == Origin::Unknown || is_repeated(format, second, &names),
    };
    if has_header {
        format.properties.entry(HEADER_LINES.to_owned()).or_insert_with(|| (skipped + first.line + 1).to_string());
    }
    let is_doubtful = header_lines.is_none() && evident.is_none() && second.is_none() && dialect.quote.is_some();
    let warning = match (has_header, origin) {
        (true, Origin::Hive | Origin::Spark) if is_doubtful => {
            Some(format!("{path} seems to start with a header; if that line is a row, add ('{HEADER_LINES}'='0')"))
        }
        (false, _)
            if is_doubtful
                || (header_lines.is_none() && origin == Origin::Unknown && dialect.separator != HIVE_SEPARATOR) =>
        {
            Some(format!(
                "{path} seems to have no header, so its columns are _c0, _c1 and so on; if its first line names them, \
             add ('{HEADER_LINES}'='1')"
            ))
        }
        _ => None,
    };
    Ok(Layout { width, header: has_header.then_some(names), warning })
}

/// The names in a file's header, as `format` finds it. `None` if the file has no such line.
pub fn header_of(format: &FileFormat, source: &Arc<dyn ByteSource>) -> Result<Option<Vec<String>>> {
    let head = Head::read(format, source, 4)?;
    let separator = String::from_utf8_lossy(&field_delimiter(format)?.unwrap_or_default()).into_owned();
    let character = |key, default| format.raw_property(key).map_or(Some(default), |text| text.bytes().next());
    let quote = character("quoteChar", b'"').filter(|_| format.serde == SerDe::OpenCsv);
    let dialect =
        Dialect { separator: &separator, quote, escape: character("escapeChar", b'\\').filter(|it| *it != 0) };
    let text = head.after_lines(format.number(HEADER_LINES, 1, 0..=usize::MAX)?.saturating_sub(1));
    // A blank line in the header's place is skipped instead of it.
    Ok(dialect.parse(text).next().map(|record| if record.line == 0 { names_in(&record) } else { Vec::new() }))
}

/// In lower case, with single spaces between its words.
pub fn column_name(field: &str) -> String {
    Vec::from_iter(field.split_whitespace()).join(" ").to_lowercase()
}

fn names_in(record: &Record) -> Vec<String> {
    record.fields[..record.filled_width()].iter().map(|field| column_name(field)).collect()
}

/// A header is the same in every file of a job. True if there is no second file to tell.
fn is_repeated(format: &FileFormat, second: Option<&Arc<dyn ByteSource>>, names: &[String]) -> bool {
    let Some(Ok(Some(others))) = second.map(|second| header_of(format, second)) else { return true };
    others == names
}

impl Record {
    fn filled(&self) -> impl DoubleEndedIterator<Item = (usize, &String)> {
        self.fields.iter().enumerate().filter(|(_, field)| !field.trim().is_empty())
    }

    /// Without the empty fields at its end.
    fn filled_width(&self) -> usize {
        self.filled().next_back().map_or(0, |(last, _)| last + 1)
    }

    fn fits(&self, width: usize) -> bool {
        (self.filled_width()..=self.fields.len()).contains(&width)
    }
}

impl<'a> Dialect<'a> {
    fn best(text: &str, is_whole: bool, separator: Option<&'a str>, origin: Origin) -> Self {
        // Hive quotes every value or none.
        let is_quoted = origin != Origin::Hive
            || text.lines().take(3).any(|line| line.starts_with('"') && line.ends_with(['"', ',']));
        let escapes = origin != Origin::Unknown || has_escaped_quote(text);
        let with = |separator: &'a str| {
            let quote = (is_quoted && separator != HIVE_SEPARATOR).then_some(b'"');
            let has_stray_quotes = separator == "\t" && has_text_after_a_quote(text, escapes);
            Self { separator, quote: quote.filter(|_| !has_stray_quotes), escape: escapes.then_some(b'\\') }
        };
        let merit = |dialect: &Self| {
            let records = dialect.records(text, is_whole);
            let (width, fitting) = usual_width(&records, origin);
            let header_has_it =
                records.first().is_some_and(|first| first.fields.len() > 1 && first.filled_width() > width);
            // A separator inside the quotes that another separator would honour leaves quotes in the fields.
            let has_loose_quotes = records.iter().flat_map(|record| &record.fields).any(|field| field.ends_with('"'));
            (width > 1 || header_has_it).then(|| (fitting * 100 / records.len(), !has_loose_quotes))
        };
        let is_always_spaced = || !text.match_indices(',').any(|(at, _)| !text[at..].starts_with(", "));
        let candidates = SEPARATORS.into_iter().filter(|it| text.contains(it) && (*it != ", " || is_always_spaced()));
        let ranked = candidates.map(with).filter_map(|dialect| Some((merit(&dialect)?, dialect)));
        match separator.map(with).or_else(|| ranked.min_by_key(|(merit, _)| Reverse(*merit)).map(|(_, it)| it)) {
            Some(dialect) if !is_quoted => dialect.quoted_if_need_be(text, is_whole),
            Some(dialect) => dialect,
            None if origin == Origin::Hive => Self { quote: is_quoted.then_some(b'"'), ..with(HIVE_SEPARATOR) },
            // The commas of a single column are part of its values.
            None if text.contains(',') => Self { separator: HIVE_SEPARATOR, ..with(",") },
            None => with(","),
        }
    }

    fn apply_to(self, format: &mut FileFormat, origin: Origin) {
        let properties = &mut format.properties;
        let null = properties.remove("serialization.null.format");
        ["separatorChar", "field.delim"].iter().for_each(|key| drop(properties.remove(*key)));
        if self.quote.is_none() {
            format.serde = SerDe::LazySimple;
            properties.remove("quoteChar");
            properties.insert("field.delim".to_owned(), self.separator.to_owned());
            let is_hives = origin == Origin::Hive || self.separator == HIVE_SEPARATOR;
            properties
                .extend(null.or((!is_hives).then(String::new)).map(|it| ("serialization.null.format".into(), it)));
            return;
        }
        properties.insert("separatorChar".to_owned(), self.separator.to_owned());
        if self.escape.is_none() {
            properties.insert("escapeChar".to_owned(), NO_ESCAPE.to_owned());
        }
        properties.entry(NULL_FORMAT.to_owned()).or_insert(null.unwrap_or_default());
        if origin == Origin::Unknown {
            properties.entry(SKIP_BLANK_ROWS.to_owned()).or_insert_with(|| "true".to_owned());
        }
    }

    /// A table made with USING csv has Hive's file names, but quotes only the values that need it.
    fn quoted_if_need_be(self, text: &str, is_whole: bool) -> Self {
        let quoted = Self { quote: Some(b'"'), ..self };
        let evens_the_lines = quoted.is_even(text, is_whole) && !self.is_even(text, is_whole);
        if self.separator != HIVE_SEPARATOR && evens_the_lines { quoted } else { self }
    }

    /// Whether there are several records, and the first all have one number of fields.
    fn is_even(self, text: &str, is_whole: bool) -> bool {
        let records = self.records(text, is_whole);
        records.len() > 1 && records.windows(2).all(|pair| pair[0].fields.len() == pair[1].fields.len())
    }

    /// The first that hold a value. The text's last is left out if it may be cut.
    fn records(self, text: &str, is_whole: bool) -> Vec<Record> {
        let mut records: Vec<_> = self.parse(text).filter(|it| it.filled_width() > 0).take(SAMPLED_LINES + 1).collect();
        if records.len() > SAMPLED_LINES || (!is_whole && records.len() > 1) {
            records.pop();
        }
        records
    }

    fn parse(self, text: &str) -> impl Iterator<Item = Record> {
        // The crate parts fields at one byte.
        let (text, delimiter) = match self.separator.as_bytes() {
            &[byte] => (text.to_owned(), byte),
            _ => (text.replace(self.separator, "\u{1f}"), 0x1f),
        };
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(delimiter).escape(self.escape);
        builder.quoting(self.quote.is_some()).quote(self.quote.unwrap_or(b'"'));
        let records = builder.from_reader(std::io::Cursor::new(text.clone())).into_records().map_while(Result::ok);
        let (mut counted, mut line) = (0, 0);
        records.map(move |record| {
            let before = record.position().map_or(0, |position| position.byte() as usize);
            let start = text.len() - text[before..].trim_start_matches(['\r', '\n']).len();
            let passed = &text[std::mem::replace(&mut counted, start)..start];
            line += passed.matches(['\r', '\n']).count() - passed.matches("\r\n").count();
            Record { line, fields: record.iter().map(str::to_owned).collect() }
        })
    }
}

/// Whether a backslash stands before a quote that neither ends its field nor is doubled.
fn has_escaped_quote(text: &str) -> bool {
    let ends_field = |next: char| matches!(next, '"' | '\r' | '\n' | ',' | ';' | '\t' | '|');
    text.match_indices("\\\"").any(|(at, _)| text[at + 2..].starts_with(|next| !ends_field(next)))
}

/// Whether a field between tabs starts with a quote, and goes on after the one that closes it.
fn has_text_after_a_quote(text: &str, escapes: bool) -> bool {
    let ends_field = |byte: u8| matches!(byte, b'\t' | b'\r' | b'\n');
    let (mut bytes, mut starts_field, mut is_quoted) = (text.bytes().peekable(), true, false);
    while let Some(byte) = bytes.next() {
        match (is_quoted, byte) {
            (false, _) => (is_quoted, starts_field) = (starts_field && byte == b'"', ends_field(byte)),
            (true, b'\\') if escapes => _ = bytes.next(),
            (true, b'"') if bytes.next_if_eq(&b'"').is_none() => {
                if bytes.find(|&next| next != b' ').is_some_and(|next| !ends_field(next)) {
                    return true;
                }
                (is_quoted, starts_field) = (false, true);
            }
            (true, _) => {}
        }
    }
    false
}

/// The number of fields that suits most records, and how many it suits.
fn usual_width(records: &[Record], origin: Origin) -> (usize, usize) {
    // People's files may end each line in a separator, but in a job's output that is an empty value.
    let widths =
        |it: &Record| [if origin == Origin::Unknown { it.filled_width() } else { it.fields.len() }, it.fields.len()];
    let widths: BTreeSet<_> = records.iter().flat_map(widths).collect();
    let counted = widths.into_iter().map(|width| (width, records.iter().filter(|it| it.fits(width)).count()));
    let has_no_lone_field = |width| width > 1 || records.iter().all(|it| it.fits(1));
    counted.max_by_key(|&(width, count)| (count, has_no_lone_field(width), Reverse(width))).unwrap_or((1, 0))
}

fn refuse_title(records: &[Record], width: usize, skipped: usize, path: &str, spellings: &Spellings) -> Result<()> {
    let is_title = |record: &Record| match Vec::from_iter(record.filled())[..] {
        _ if record.fields.len() < width => true,
        // pandas leaves the name of its index empty.
        [(place, text)] => width > 1 && (width, place) != (2, 1) && text.contains(char::is_alphabetic),
        _ => false,
    };
    // A heading over several columns leaves gaps, and the names stand below it.
    let is_heading = |at: usize| match &records[at..] {
        [heading, names, ..] if (1..width).any(|place| heading.filled().all(|(filled, _)| filled != place)) => {
            (0..width).all(|column| kinds_in([names], column, spellings).is_text())
                && evident_header(&records[at + 1..], spellings) == Some(true)
        }
        _ => false,
    };
    match (0..records.len()).find(|&at| !is_title(&records[at]) && !is_heading(at)) {
        Some(header @ 1..) => {
            let shown = |record: &Record| {
                let filled = Vec::from_iter(record.filled().map(|(_, field)| field.as_str())).join(", ");
                format!("line {} ({})", skipped + record.line + 1, excerpt(filled.as_bytes()))
            };
            Err(Error::invalid(format!(
                "{path}: {} has fewer fields than the lines below it, as a title has; if {} is the header, \
                 add ('{HEADER_LINES}'='{}')",
                shown(&records[0]),
                shown(&records[header]),
                skipped + records[header].line + 1
            )))
        }
        _ => Ok(()),
    }
}

fn kinds_in<'a>(records: impl IntoIterator<Item = &'a Record>, column: usize, spellings: &Spellings) -> Kinds {
    let mut kinds = Kinds::default();
    let fields = records.into_iter().filter_map(|record| record.fields.get(column));
    fields.for_each(|field| kinds.add_field(field.as_bytes(), spellings));
    kinds
}

/// Where semicolons part the fields, `1,5` is usually a number. `1,234` alone does not show that.
fn has_decimal_commas(format: &FileFormat, rows: &[Record], width: usize) -> Result<bool> {
    let with_points = Spellings::new(format)?;
    let with_commas = Spellings::new(format)?.with_decimal_comma();
    let has_fractions = |spellings| (0..width).any(|column| kinds_in(rows, column, spellings).has_fractions());
    Ok(has_fractions(&with_commas) && !has_fractions(&with_points))
}

/// Whether the first record is a header, if its values or those below them tell.
fn evident_header(records: &[Record], spellings: &Spellings) -> Option<bool> {
    let (first, rows) = records.split_first()?;
    let (mut typed, mut years, mut recurs) = (0, BTreeSet::new(), false);
    for (column, field) in first.filled() {
        let (own, below) = (kinds_in([first], column, spellings), kinds_in(rows, column, spellings));
        if own.is_text()
            && !matches!(below.ty(), HiveType::String | HiveType::Void)
            && field.contains(char::is_alphabetic)
        {
            return Some(true);
        }
        typed += usize::from(own.has_typed_values());
        years.extend(field.trim().parse::<u16>().ok().filter(|year| (1900..2100).contains(year)));
        recurs |= rows.iter().any(|row| row.fields.get(column) == Some(field));
    }
    if typed > 1 && years.len() == typed {
        return Some(true);
    }
    // A second header among the rows recurs in every field.
    (typed > 0 || (recurs && rows.iter().all(|row| row.fields != first.fields))).then_some(false)
}
