//! RegexSerDe: each group of a pattern that matches the whole line is a column.

use std::sync::{Mutex, PoisonError};

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use combdb_types::value::java_regex::{Groups, JavaRegex};
use combdb_types::{Column, HiveType};

use super::columns::ValueSyntax;
use super::decoder::{Batch, Fault, RowSyntax};
use super::encoder::{ENDS_LINE, Refusal, views, write_primitive};
use super::grid::Rows;
use super::marks::Needles;
use super::tally::Tally;
use super::{Encoded, RowEncoder, Span, refuse_nested_columns};
use crate::{Error, FileFormat, Result};

const UNMATCHED: &str = "did not match 'input.regex', and were read as NULL in every column";

/// How Hive writes NULL.
const NULL: &[u8] = b"null";

/// Every split asks for the pattern, and compiling it takes longer than reading a small file.
static LAST_COMPILED: Mutex<Option<(String, JavaRegex)>> = Mutex::new(None);

pub fn pattern(format: &FileFormat) -> Result<JavaRegex> {
    refuse_nested_columns(format)?;
    let missing = || Error::invalid("RegexSerDe needs SERDEPROPERTIES ('input.regex'='...')");
    let written = format.raw_property("input.regex").ok_or_else(missing)?;
    let flags = if format.flag("input.regex.case.insensitive", false)? { "si" } else { "s" };
    let key = format!("(?{flags}){written}");
    let mut last = LAST_COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, regex)) = last.as_ref().filter(|(pattern, _)| *pattern == key) {
        return Ok(regex.clone());
    }
    Ok(last.insert((key, JavaRegex::whole(written, flags)?)).1.clone())
}

pub struct RegexReader {
    regex: JavaRegex,
    groups: Groups,
    columns: usize,
    /// Row by row.
    fields: Vec<Span>,
}

impl RegexReader {
    pub fn new(format: &FileFormat) -> Result<Self> {
        let (regex, columns) = (pattern(format)?, format.columns.len());
        if regex.group_count() != columns {
            let groups = regex.group_count();
            return Err(Error::invalid(format!(
                "'input.regex' has {groups} groups, but the table has {columns} columns"
            )));
        }
        Ok(Self { regex, groups: Groups::default(), columns, fields: Vec::new() })
    }
}

impl RowSyntax for RegexReader {
    fn needles(&self) -> Needles {
        Needles::NONE
    }

    fn split(&mut self, batch: Batch, tally: &mut Tally) -> Result<(), Fault> {
        self.fields.clear();
        for record in batch.rows.iter().map(|row| row.span(batch.marks)) {
            let bytes = &batch.bytes[record.range()];
            // A stand-in of one byte for each bad one keeps the offsets. The string columns then mend the real bytes.
            let stand_in: String;
            let line = match simdutf8::basic::from_utf8(bytes) {
                Ok(line) => line,
                Err(_) => {
                    let pieces = bytes
                        .utf8_chunks()
                        .map(|piece| piece.valid().to_owned() + &"\x1A".repeat(piece.invalid().len()));
                    stand_in = pieces.collect();
                    &stand_in
                }
            };
            let found = self.regex.captures(line, 0, &mut self.groups);
            if found.map_err(|error| Fault { record, cause: format!("could not be read: {error}") })?.is_none() {
                tally.add(UNMATCHED, bytes);
            }
            let start = record.start as usize;
            let span =
                |group| self.groups.get(group).map_or(Span::NULL, |at| (start + at.start..start + at.end).into());
            self.fields.extend((1..=self.columns).map(span));
        }
        Ok(())
    }

    fn fields(&self, column: usize, rows: Rows) -> Vec<Span> {
        rows.map(|row, _| self.fields[row * self.columns + column])
    }
}

impl ValueSyntax for RegexReader {}

/// Fills in `output.format.string`, as the RegexSerDe of Hive's contrib package does.
pub struct RegexWriter {
    /// Each column that is written, after the text that comes before it.
    pieces: Vec<(String, usize)>,
    tail: String,
    /// What must read each value back, unless text is written exactly as Hive writes it.
    reader: Option<JavaRegex>,
    columns: Vec<Column>,
    zone: Tz,
    has_lines: bool,
}

impl RegexWriter {
    pub fn new(format: &FileFormat) -> Result<Self> {
        let missing = || Error::invalid("RegexSerDe writes only with SERDEPROPERTIES ('output.format.string'='...')");
        let mut rest = format.raw_property("output.format.string").ok_or_else(missing)?;
        let invalid =
            || Error::invalid("'output.format.string' may hold only %%, %s and %N$s, for the table's columns");
        let (mut pieces, mut tail, mut unnumbered) = (Vec::new(), String::new(), 1..);
        while let Some((text, after)) = rest.split_once('%') {
            tail.push_str(text);
            if let Some(after) = after.strip_prefix('%') {
                tail.push('%');
                rest = after;
                continue;
            }
            let number;
            (number, rest) = after.split_once('s').ok_or_else(invalid)?;
            let number = if number.is_empty() {
                unnumbered.next()
            } else {
                number.strip_suffix('$').and_then(|n| n.parse().ok())
            };
            let number = number.filter(|number| (1..=format.columns.len()).contains(number)).ok_or_else(invalid)?;
            pieces.push((std::mem::take(&mut tail), number - 1));
        }
        Ok(Self {
            pieces,
            tail: tail + rest,
            reader: (!format.is_exact()).then_some(pattern(format)?),
            columns: format.columns.clone(),
            zone: format.time_zone,
            has_lines: format.has_lines(),
        })
    }
}

impl RowEncoder for RegexWriter {
    fn encode(&self, batch: &RecordBatch, out: &mut Encoded) -> Result<()> {
        let columns = views(batch, &self.columns)?;
        let (mut groups, mut value) = (Groups::default(), Vec::new());
        for row in 0..batch.num_rows() {
            let start = out.bytes.len();
            for (text, column) in &self.pieces {
                out.bytes.extend_from_slice(text.as_bytes());
                if columns[*column].is_null(row) {
                    out.bytes.extend_from_slice(NULL);
                } else {
                    write_primitive(&columns[*column], row, self.zone, &mut out.bytes);
                }
            }
            out.bytes.extend_from_slice(self.tail.as_bytes());
            if let Some(reader) = &self.reader {
                let line = &out.bytes[start..];
                reader.captures(&String::from_utf8_lossy(line), 0, &mut groups)?;
                for (index, column) in columns.iter().enumerate() {
                    let (found, ty) = (groups.get(index + 1).map(|group| line.get(group)), &self.columns[index].ty);
                    if column.is_null(row) {
                        // To a column of text or bytes, `null` is a value.
                        if found.is_none() || (found == Some(Some(NULL)) && !ty.is_text() && *ty != HiveType::Binary) {
                            continue;
                        }
                        let name = &self.columns[index].name;
                        return Err(Error::invalid(format!(
                            "column {name}: NULL would not be read back by 'input.regex'; \
                             write another value in its place, or use another format"
                        )));
                    }
                    value.clear();
                    write_primitive(column, row, self.zone, &mut value);
                    let cause = match found {
                        _ if self.has_lines && memchr::memchr2(b'\n', b'\r', &value).is_some() => ENDS_LINE,
                        Some(Some(group)) if group == value => continue,
                        _ => "would not be read back by 'input.regex'",
                    };
                    return Err(Refusal::new(cause, "use another format").in_column(
                        &self.columns[index],
                        column,
                        row,
                        self.zone,
                    ));
                }
            }
            out.end_line(self.has_lines);
        }
        Ok(())
    }
}
