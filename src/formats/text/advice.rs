//! Looks at the head of a file for signs that it is not laid out as its table says, and names the clause that mends it.

use combdb_types::{Column, HiveType};
use memchr::memmem;

use super::BYTE_ORDER_MARK;
use super::blocks::{first_line, last_line, without_line_end};
use crate::serdes::{field_delimiter, had_one_column, literal};
use crate::{Error, FileFormat, Notices, Result, SerDe};

/// No more of a file than this is looked at, so that a table of many small files stays quick.
const LINES: usize = 8;
const BYTES: usize = 16 << 10;

const USUAL_DELIMITERS: &[u8] = b"\x01\t,;|";

const QUOTES: &str = "to have quoted fields, whose quotes are read as data; \
    use ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'";

const MAGICS: [(&[u8], &str); 7] = [
    (b"\x1F\x8B\x08", "is in gzip; give it a name that ends in .gz"),
    (b"BZh91AY&SY", "is in bzip2; give it a name that ends in .bz2"),
    (b"\x28\xB5\x2F\xFD", "is in zstd; give it a name that ends in .zst"),
    (b"\x89LZO\0", "is in lzop; give it a name that ends in .lzo"),
    (b"PK\x03\x04", "is a zip archive, as a spreadsheet is; unpack it, or save it as text"),
    (b"\xD0\xCF\x11\xE0\xA1\xB1", "is an Office document, as a spreadsheet is; save it as text"),
    (b"\xFD7zXZ\0", "is in xz, which is no codec of Hadoop's; unpack it"),
];

/// Text can start with these too, so they count only in a file that also has a zero byte.
const CONTAINERS: [(&[u8], &str); 5] = [
    (b"ORC", "ORC"),
    (b"PAR1\x15", "PARQUET"),
    (b"Obj\x01", "AVRO"),
    (b"SEQ\x06", "SEQUENCEFILE"),
    (b"RCF\x01", "RCFILE"),
];

/// Where a tar archive has its magic.
const TAR_MAGIC: usize = 257;

pub struct Adviser {
    /// `None` for a SerDe that has none.
    delimiter: Option<Vec<u8>>,
    /// `None` for a SerDe that has none.
    quote: Option<u8>,
    columns: Vec<Column>,
    header: usize,
    /// Whether a line may be one whole value, whatever commas and quotes it holds.
    has_whole_lines: bool,
    /// Whether a file that cannot be the table's text is read all the same.
    reads_anything: bool,
    occasion: Occasion,
    notices: Notices,
}

/// Why a file is read. One that lacks columns is suspect as it is loaded, but usual later, since tables gain columns.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Load,
    Query,
}

type Fields<'a> = Vec<&'a [u8]>;

impl Adviser {
    pub fn new(format: &FileFormat, header: usize, occasion: Occasion, notices: &Notices) -> Result<Self> {
        Ok(Self {
            delimiter: field_delimiter(format)?,
            quote: match format.serde {
                SerDe::OpenCsv => format.raw_property("quoteChar").unwrap_or("\"").bytes().next(),
                _ => None,
            },
            columns: format.columns.clone(),
            header,
            has_whole_lines: format.columns.len() == 1 || (occasion == Occasion::Query && had_one_column(format)?),
            reads_anything: format.is_exact()
                || format.serde == SerDe::LazyBinary
                || format.columns.iter().all(|column| column.ty == HiveType::Binary),
            occasion,
            notices: notices.clone(),
        })
    }

    /// `head` is the start of the file, and its rows start at `first_row`.
    pub fn review(&self, head: &[u8], first_row: usize, file: &str) -> Result<()> {
        if !self.reads_anything {
            refuse_other_bytes(head)?;
        }
        let Some(delimiter) = &self.delimiter else { return Ok(()) };
        let text = &head[first_row..head.len().min(first_row + BYTES)];
        let mut rest = text;
        let lines = std::iter::from_fn(|| {
            let line = rest.split_off(..first_record(rest, self.quote)).filter(|line| !line.is_empty())?;
            Some(without_line_end(line))
        });
        let lines: Vec<_> = lines.take(LINES).collect();
        let finder = memmem::Finder::new(delimiter);
        let rows: Vec<_> = lines.iter().map(|line| split(line, &finder, self.quote)).collect();
        let is_cut = text.len() == BYTES && lines.len() == 1;
        let too_few = || if self.occasion == Occasion::Load && !is_cut { self.too_few_fields(&rows) } else { None };
        let findings = [self.other_delimiter(&lines, &rows).or_else(too_few), self.header(&rows), self.padding(&rows)];
        for (line, problem) in findings.into_iter().flatten() {
            self.notices.report_file(&problem, file, lines[line]);
        }
        if let Some(line) = self.quoted_line(text, &finder) {
            self.notices.report_file(QUOTES, file, line);
        }
        let skipped = head[..first_row].strip_prefix(BYTE_ORDER_MARK).unwrap_or(&head[..first_row]);
        let header = without_line_end(&skipped[skipped.len() - last_line(skipped)..]);
        if let Some(problem) = self.other_order(&split(header, &finder, self.quote)) {
            self.notices.report_file(&problem, file, header);
        }
        Ok(())
    }

    fn other_order(&self, header: &Fields) -> Option<String> {
        let mut unnamed = self
            .columns
            .iter()
            .enumerate()
            .filter(|(at, column)| header.get(*at).is_none_or(|field| !names(field, column)));
        let (name, at) = unnamed
            .find_map(|(_, column)| Some((&column.name, header.iter().position(|field| names(field, column))? + 1)))?;
        Some(format!(
            "to have column {name} as field {at}; fields are read by position, so declare the columns in the file's order"
        ))
    }

    fn other_delimiter(&self, lines: &[&[u8]], rows: &[Fields]) -> Option<(usize, String)> {
        // The last lines are the least likely to be a title.
        let last = lines.iter().rposition(|line| !line.is_empty())?;
        let fields_with = |byte| 1 + memchr::memchr_iter(byte, lines[last]).count();
        let distance = |&byte: &u8| fields_with(byte).abs_diff(self.columns.len());
        let now = rows[last].len();
        if now >= self.columns.len() || (now == 1 && self.has_whole_lines) {
            return None;
        }
        let best = USUAL_DELIMITERS.iter().copied().filter(|&byte| fields_with(byte) > now).min_by_key(distance)?;
        let key = if self.quote.is_some() { "separatorChar" } else { "field.delim" };
        let best_literal = literal(&[best]);
        (now == 1 || distance(&best) == 0).then(|| {
            (last, format!("to be delimited by {best_literal}; run ALTER TABLE ... SET SERDEPROPERTIES ('{key}'={best_literal})"))
        })
    }

    /// Lines without any delimiter are counted as they are read.
    fn too_few_fields(&self, rows: &[Fields]) -> Option<(usize, String)> {
        let (line, longest) =
            rows.iter().enumerate().max_by_key(|(_, row)| row.len()).filter(|(_, row)| row.len() > 1)?;
        let first_missing = &self.columns.get(longest.len())?.name;
        let fields = longest.len();
        Some((line, format!("to have only {fields} fields, so the columns from {first_missing} on are read as NULL")))
    }

    /// A header names the columns, or has words where the rows after it have numbers.
    fn header(&self, rows: &[Fields]) -> Option<(usize, String)> {
        let has_digit = |field: &[u8]| field.iter().any(u8::is_ascii_digit);
        let is_word = |field: &[u8]| {
            !has_digit(field)
                && field.iter().any(u8::is_ascii_alphabetic)
                && !matches!(field, b"\\N" | b"NULL" | b"null" | b"NaN")
        };
        let holds_digits = |ty: &HiveType| ty.is_numeric() || matches!(ty, HiveType::Date | HiveType::Timestamp);
        let numbers = |row: &Fields, test: &dyn Fn(&[u8]) -> bool| {
            let mut fields = row.iter().zip(&self.columns).filter(|(_, column)| holds_digits(&column.ty)).peekable();
            fields.peek().is_some() && fields.all(|(field, _)| test(field))
        };
        let names_columns = |row: &Fields| {
            let named = row.iter().zip(&self.columns).filter(|(field, column)| names(field, column));
            2 * named.count() > self.columns.len()
        };
        // Only titles, which have few fields filled in, may come before it.
        let is_title =
            |row: &&Fields| self.columns.len() > 1 && row.iter().filter(|field| !field.is_empty()).count() <= 1;
        let line = rows.iter().take_while(is_title).count();
        let (row, later) = rows[line..].split_first()?;
        let has_words = numbers(row, &is_word) && later.first().is_some_and(|next| numbers(next, &has_digit));
        let count = self.header + line + 1;
        (names_columns(row) || has_words).then(|| {
            (
                line,
                format!(
                    "to start with a header; run ALTER TABLE ... SET TBLPROPERTIES ('skip.header.line.count'='{count}')"
                ),
            )
        })
    }

    /// Most programs quote only the rare value that needs it, so all of `text` is searched.
    fn quoted_line<'a>(&self, text: &'a [u8], delimiter: &memmem::Finder) -> Option<&'a [u8]> {
        if self.quote.is_some() || self.has_whole_lines {
            return None;
        }
        let is_line_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let opens_field =
            |&at: &usize| text[..at].last().is_none_or(is_line_end) || text[..at].ends_with(delimiter.needle());
        let closes_field =
            |&at: &usize| text.get(at + 1).is_none_or(is_line_end) || text[at + 1..].starts_with(delimiter.needle());
        let mut quotes = memchr::memchr_iter(b'"', text);
        let opening = quotes.find(opens_field)?;
        quotes.find(closes_field)?;
        let start = text[..opening].iter().rposition(is_line_end).map_or(0, |end| end + 1);
        text[start..].split(is_line_end).next()
    }

    fn padding(&self, rows: &[Fields]) -> Option<(usize, String)> {
        let full = || rows.iter().filter(|row| row.len() >= self.columns.len());
        let is_padded = |index: usize| {
            let (before, after) =
                (|row: &Fields| row[index].starts_with(b" "), |row: &Fields| row[index].ends_with(b" "));
            full().count() > 1 && (full().all(before) || full().all(after))
        };
        let is_kept = |column: &Column| matches!(column.ty, HiveType::String | HiveType::Varchar(_));
        let (_, column) =
            self.columns.iter().enumerate().find(|&(index, column)| is_kept(column) && is_padded(index))?;
        let line = rows.iter().position(|row| row.len() >= self.columns.len())?;
        let name = &column.name;
        Some((
            line,
            format!(
                "to pad column {name} with spaces, which are read as data; use trim({name}), or put them in the delimiter"
            ),
        ))
    }
}

/// Whatever their case, blanks and punctuation.
fn names(field: &[u8], column: &Column) -> bool {
    fn letters(text: &[u8]) -> impl Iterator<Item = u8> {
        text.iter().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()).map(u8::to_ascii_lowercase)
    }
    !field.is_empty() && letters(field).eq(letters(column.name.as_bytes()))
}

/// The length of the first line, with those that its quotes join to it.
fn first_record(lines: &[u8], quote: Option<u8>) -> usize {
    let (mut length, mut quotes) = (0, 0);
    while length < lines.len() {
        let line = &lines[length..][..first_line(&lines[length..])];
        length += line.len();
        quotes += line.iter().filter(|&&byte| Some(byte) == quote).count();
        if quotes % 2 == 0 {
            return length;
        }
    }
    first_line(lines)
}

fn split<'a>(line: &'a [u8], delimiter: &memmem::Finder, quote: Option<u8>) -> Fields<'a> {
    let mut start = 0;
    let (mut counted, mut quotes) = (0, 0);
    let is_outside_quotes = |&end: &usize| {
        quotes += line[std::mem::replace(&mut counted, end)..end].iter().filter(|&&byte| Some(byte) == quote).count();
        quotes % 2 == 0
    };
    let ends = delimiter.find_iter(line).filter(is_outside_quotes).chain([line.len()]);
    ends.map(|end| &line[std::mem::replace(&mut start, end + delimiter.needle().len())..end]).collect()
}

/// No row of these could be right.
pub fn refuse_other_bytes(head: &[u8]) -> Result<()> {
    let utf16 =
        |name| format!("is in UTF-16; run ALTER TABLE ... SET SERDEPROPERTIES ('serialization.encoding'='{name}')");
    let has_zeros_at = |parity| head.len() >= 12 && (0..12).all(|at| (head[at] == 0) == (at % 2 == parity));
    let has_zero = || head.iter().take(BYTES).any(|&byte| byte == 0);
    if let Some((_, name)) = CONTAINERS.iter().find(|(magic, _)| head.starts_with(magic) && has_zero()) {
        return Err(Error::corrupt(format!("the file is {name}, not text; declare the table STORED AS {name}")));
    }
    let problem = match head {
        _ if head.get(TAR_MAGIC - 1..).is_some_and(|rest| rest.starts_with(b"\0ustar")) => {
            "is a tar archive; unpack it".to_owned()
        }
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] if head.iter().take(64).any(|&byte| byte == 0) => utf16("UTF-16"),
        _ if has_zeros_at(1) => utf16("UTF-16LE"),
        _ if has_zeros_at(0) => utf16("UTF-16BE"),
        _ => match MAGICS.iter().find(|(magic, _)| head.starts_with(magic)) {
            Some((_, problem)) => (*problem).to_owned(),
            None => return Ok(()),
        },
    };
    Err(Error::corrupt(format!("the file {problem}")))
}
