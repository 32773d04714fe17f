//! Works out how to read text files that no table declares.
//!
//! 1. [`Inference::new`] takes the layout from the head of one file: CSV or JSON, the separator and the header.
//! 2. [`Inference::survey`] reads rows with the usual decoder, and notes the kinds of value in each column.
//! 3. After a survey of only a sample, a scan under [`Watch::Check`] fails if it meets a value that does not fit.

mod delimited;
mod doubts;
mod head;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use chrono_tz::Tz;
use combdb_types::{Column, HiveType};

use self::head::Head;
use super::json_lines::MULTILINE;
use crate::codec::Codec;
use crate::serdes::json::scanner::{MAX_DEPTH, Scanner};
use crate::serdes::shape::{MOST_COLUMNS, Shape};
use crate::serdes::watch::{Findings, Survey};
use crate::{ByteSource, Container, Error, FileFormat, Properties, Result, Scan, SerDe, Watch};

/// How some text files are read, and what their rows have been like so far.
#[derive(Clone)]
pub struct Inference {
    /// With what the user gave and what was inferred as its properties, and with STRING columns.
    format: FileFormat,
    /// The fields of the first file's header, which the other files must repeat.
    header: Option<Vec<String>>,
    row: Shape,
    /// The start of the last row that was surveyed.
    last_row: Vec<u8>,
    /// A guess about the header that the user should know of.
    pub warning: Option<String>,
}

/// What a survey has found in one split.
pub struct Surveyed(Findings);

impl Inference {
    /// `serde` and the `given` properties override a guess. A `second` file helps to tell a header from a row.
    pub fn new(
        first: &Arc<dyn ByteSource>,
        second: Option<&Arc<dyn ByteSource>>,
        serde: Option<SerDe>,
        given: Properties,
        time_zone: Tz,
    ) -> Result<Self> {
        let mut format = FileFormat {
            container: Container::Text,
            serde: SerDe::OpenCsv,
            columns: vec![],
            properties: given,
            time_zone,
            field_ids: None,
        };
        let head = Head::read(&format, first, delimited::SAMPLED_LINES)?;
        if head.is_utf16 {
            format.properties.entry("serialization.encoding".to_owned()).or_insert_with(|| "UTF-16".to_owned());
        }
        if serde.map_or_else(|| is_json(first.name(), &head.text), SerDe::is_json) {
            format.serde = SerDe::Json;
            if spans_lines(&head.text) {
                format.properties.entry(MULTILINE.to_owned()).or_insert_with(|| "true".to_owned());
            }
            return Ok(Self {
                format,
                header: None,
                row: Shape::Struct(Vec::new()),
                last_row: Vec::new(),
                warning: None,
            });
        }
        let layout = delimited::infer(&mut format, serde, &head, first.name(), second)?;
        format.columns = (0..layout.width).map(|place| Column::new(format!("_c{place}"), HiveType::String)).collect();
        let name = |(place, column): (usize, &Column)| match layout.header.as_ref().and_then(|header| header.get(place))
        {
            Some(name) if !name.is_empty() => (name.clone(), Shape::default()),
            _ => (column.name.clone(), Shape::default()),
        };
        let row = Shape::Struct(format.columns.iter().enumerate().map(name).collect());
        format.validate()?;
        Ok(Self { format, header: layout.header, row, last_row: Vec::new(), warning: layout.warning })
    }

    pub fn serde(&self) -> SerDe {
        self.format.serde
    }

    pub fn properties(&self) -> &Properties {
        &self.format.properties
    }

    pub fn is_splittable(&self, source: &dyn ByteSource) -> Result<bool> {
        self.format.is_splittable(source)
    }

    /// Reads the rows that belong to `range`, until it has seen `enough_rows`.
    pub fn survey(&self, source: Arc<dyn ByteSource>, range: Range<u64>, enough_rows: usize) -> Result<Surveyed> {
        if range.start == 0 {
            self.check_header(&source)?;
        }
        let survey = Arc::new(Survey::new(self.row.clone()));
        let scan = Scan { watch: Some(Watch::Survey(survey.clone())), ..Scan::default() };
        let mut rows = 0;
        for batch in super::read(&self.format, source.clone(), range, &scan)? {
            rows += batch.map_err(|error| self.at_line(error, &source, &survey))?.num_rows();
            if rows >= enough_rows {
                break;
            }
        }
        Ok(Surveyed(std::mem::take(&mut *survey.findings())))
    }

    /// Splits must come in their order, which is that of JSON's columns.
    pub fn widen(&mut self, Surveyed(Findings { row, last_row, .. }): Surveyed) {
        self.row.merge(row, 0);
        if !last_row.is_empty() {
            self.last_row = last_row;
        }
    }

    /// Each with a remark, if it is text although some of its values are not. A header's names may repeat.
    pub fn columns(&self) -> Result<Vec<(Column, Option<String>)>> {
        if let Shape::Map(_) = self.row {
            return Err(Error::invalid(format!("the objects have more than {MOST_COLUMNS} different keys")));
        }
        let column = |(name, shape): &(String, Shape)| {
            let remark = match shape {
                Shape::Scalar(kinds) if kinds.may_be_grouped() => {
                    Some("text, since its points may group thousands".to_owned())
                }
                Shape::Scalar(kinds) if kinds.has_typed_values() => {
                    kinds.first_text.as_ref().map(|value| format!("text, because of {value:?}"))
                }
                _ => None,
            };
            (Column::new(name, shape.ty(&HiveType::String)), remark)
        };
        Ok(self.fields().iter().map(column).collect())
    }

    /// Whether a scan that is checked against `other` would find no fault in the rows that this has seen.
    pub fn has_types_of(&self, other: &Self) -> bool {
        self.row.ty(&HiveType::Void) == other.row.ty(&HiveType::Void)
    }

    /// Signs that the types or the rows are not what the user expects, each with its cure.
    pub fn doubts(&self) -> Vec<String> {
        if self.format.serde.is_json() {
            return Vec::new();
        }
        if self.repeats_header() {
            return vec!["the header is repeated among the rows, which makes every column text".to_owned()];
        }
        let of_columns = self.fields().iter().filter_map(|(name, shape)| match shape {
            Shape::Scalar(kinds) => doubts::of_column(name, kinds),
            _ => None,
        });
        of_columns.chain(doubts::of_last_row(&self.last_row)).collect()
    }

    /// Whether a column is text only because its name stands among its values, as after `cat *.csv`.
    fn repeats_header(&self) -> bool {
        let repeats = |(name, shape): &(String, Shape)| match shape {
            Shape::Scalar(kinds) if kinds.has_typed_values() => {
                kinds.first_text.as_ref().is_some_and(|text| delimited::column_name(text) == *name)
            }
            _ => false,
        };
        self.header.is_some() && self.fields().iter().any(repeats)
    }

    pub(crate) fn fields(&self) -> &[(String, Shape)] {
        if let Shape::Struct(fields) = &self.row { fields } else { &[] }
    }

    /// Fields are read by position, so a file with other columns would be misread.
    pub fn check_header(&self, source: &Arc<dyn ByteSource>) -> Result<()> {
        let Some(expected) = &self.header else { return Ok(()) };
        match delimited::header_of(&self.format, source)? {
            Some(header) if header != *expected => Err(Error::corrupt(format!(
                "{} starts with the fields [{}], but the first file's header is [{}]; name only files that are alike, \
                 or if they have no header, add ('skip.header.line.count'='0')",
                source.name(),
                listed(&header),
                listed(expected)
            ))),
            _ => Ok(()),
        }
    }

    /// People look a line up by its number, and not by its offset.
    fn at_line(&self, error: Error, source: &Arc<dyn ByteSource>, survey: &Survey) -> Error {
        let (Error::InFile { file, cause, .. }, Some(record)) = (&error, &survey.findings().broken) else {
            return error;
        };
        let Ok(Some((line, following))) = head::find_line(&self.format, source, record) else { return error };
        let footer = match following {
            Some(count) if !self.format.serde.is_json() => {
                format!("; if it starts a footer, add ('skip.footer.line.count'='{}')", count + 1)
            }
            _ => String::new(),
        };
        Error::corrupt(format!("{file}, line {line}: {cause}{footer}"))
    }
}

fn listed(names: &[String]) -> String {
    const SHOWN: usize = 200;
    let all = names.join(", ");
    if all.chars().count() > SHOWN { all.chars().take(SHOWN).chain("...".chars()).collect() } else { all }
}

/// By the name's suffix, and without a known one by the first characters.
fn is_json(path: &str, head: &str) -> bool {
    let path = Codec::from_path(path).and_then(|codec| path.strip_suffix(codec.suffix())).unwrap_or(path);
    match path.rsplit_once('.').map(|(_, suffix)| suffix.to_ascii_lowercase()).as_deref() {
        Some("json" | "jsonl" | "ndjson") => true,
        Some("csv" | "tsv") => false,
        _ => {
            let start = Vec::from_iter(head.bytes().filter(|byte| !byte.is_ascii_whitespace()).take(2));
            matches!(start[..], [b'{', b'"' | b'}'] | [b'[', b'{' | b']'])
        }
    }
}

/// Whether the objects stand in an array, or the first is written over several lines.
fn spans_lines(head: &str) -> bool {
    let head = head.trim_start();
    let first = Scanner::of_file(head.as_bytes(), (0..head.len()).into()).value(MAX_DEPTH);
    let has_line_end = first.map_or(head.lines().next().is_some_and(|line| line.trim() == "{"), |first| {
        head[first.range()].contains(['\n', '\r'])
    });
    head.starts_with('[') || has_line_end
}
