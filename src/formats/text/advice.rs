//! Looks at the head of a file for signs that it is not laid out as its table says, and names the clause that mends it.

use combdb_hiveql::{Column, HiveType};
use memchr::memmem;

use super::BYTE_ORDER_MARK;
use super::blocks::{first_line, last_line, without_line_end};
use crate::serdes::{field_delimiter, literal};
use crate::{Error, FileFormat, Notices, Result, SerDe};

/// No more of a file than this is looked at, so that a table of many small files stays quick.
const LINES: usize = 8;
const BYTES: usize = 16 << 10;

const USUAL_DELIMITERS: &[u8] = b"\x01\t,;|";

const MAGICS: [(&[u8], &str); 5] = [
    (b"\x1F\x8B\x08", "is in gzip; give it a name that ends in .gz"),
    (b"BZh91AY&SY", "is in bzip2; give it a name that ends in .bz2"),
    (b"\x28\xB5\x2F\xFD", "is in zstd; give it a name that ends in .zst"),
    (b"\x89LZO\0", "is in lzop; give it a name that ends in .lzo"),
    (b"PK\x03\x04", "is a zip archive, as a spreadsheet is; unpack it, or save it as text"),
];

pub struct Adviser {
    /// `None` for a SerDe that has none.
    delimiter: Option<Vec<u8>>,
    /// `None` for a SerDe that has none.
    quote: Option<u8>,
    columns: Vec<Column>,
    header: usize,
    /// Whether a file that cannot be the table's text is read all the same.
    reads_anything: bool,
    notices: Notices,
}

type Fields<'a> = Vec<&'a [u8]>;

impl Adviser {
    pub fn new(format: &FileFormat, header: usize, notices: &Notices) -> Result<Self> {
        Ok(Self {
            delimiter: field_delimiter(format)?,
            quote: format
                .raw_property("quoteChar")
                .unwrap_or("\"")
                .bytes()
                .next()
                .filter(|_| format.serde == SerDe::OpenCsv),
            columns: format.columns.clone(),
            header,
            reads_anything: format.is_exact()
                || format.serde == SerDe::LazyBinary
                || format.columns.iter().all(|column| column.ty == HiveType::Binary),
            notices: notices.clone(),
        })
    }

    /// `head` is the start of the file, and its rows start at `first_row`.
    pub fn review(&self, head: &[u8], first_row: usize, file: &str) -> Result<()> {
        if !self.reads_anything {
            refuse_other_bytes(head)?;
        }
        let Some(delimiter) = &self.delimiter else { return Ok(()) };
        let mut rest = &head[first_row..head.len().min(first_row + BYTES)];
        let lines = std::iter::from_fn(|| {
            let line = rest.split_off(..first_line(rest)).filter(|line| !line.is_empty())?;
            Some(without_line_end(line))
        });
        let lines: Vec<_> = lines.take(LINES).collect();
        let finder = memmem::Finder::new(delimiter);
        let rows: Vec<_> = lines.iter().map(|line| split(line, &finder, self.quote)).collect();
        let findings =
            [self.other_delimiter(&lines, &rows), self.header(&rows), self.quotes(&rows), self.padding(&rows)];
        for (line, problem) in findings.into_iter().flatten() {
            self.notices.report_file(&problem, file, lines[line]);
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
        if now >= self.columns.len() {
            return None;
        }
        let best = USUAL_DELIMITERS.iter().copied().filter(|&byte| fields_with(byte) > now).min_by_key(distance)?;
        let key = if self.quote.is_some() { "separatorChar" } else { "field.delim" };
        let best_literal = literal(&[best]);
        (now == 1 || distance(&best) == 0).then(|| {
            (last, format!("to be delimited by {best_literal}; run ALTER TABLE ... SET SERDEPROPERTIES ('{key}'={best_literal})"))
        })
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

    fn quotes(&self, rows: &[Fields]) -> Option<(usize, String)> {
        let is_quoted = |row: &Fields| {
            let opening = row.iter().position(|field| field.starts_with(b"\""));
            opening.is_some_and(|opening| row[opening..].iter().any(|field| field.len() > 1 && field.ends_with(b"\"")))
        };
        let line = rows.iter().position(is_quoted).filter(|_| self.quote.is_none() && self.columns.len() > 1)?;
        let problem = "to have quoted fields, whose quotes are read as data; \
            use ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'";
        Some((line, problem.to_owned()))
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
fn refuse_other_bytes(head: &[u8]) -> Result<()> {
    let utf16 =
        |name| format!("is in UTF-16; run ALTER TABLE ... SET SERDEPROPERTIES ('serialization.encoding'='{name}')");
    let has_zeros_at = |parity| head.len() >= 12 && (0..12).all(|at| (head[at] == 0) == (at % 2 == parity));
    let problem = match head {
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
