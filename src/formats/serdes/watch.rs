//! Looks at the rows of files that no table declares, while a decoder has them in hand.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::ArrayRef;
use combdb_types::{Column, HiveType};

use super::Span;
use super::columns::{ColumnReader, Spellings};
use super::decoder::{Fault, RowSyntax};
use super::grid::{Rows, even_width};
use super::json::scanner::Scanner;
use super::shape::Shape;
use super::tally::Tally;
use crate::scan::strings::Text;
use crate::text::Inference;
use crate::{FileFormat, Result};

/// Lets a line have more or fewer fields than there are columns, as it may in a declared table.
pub const RAGGED_LINES: &str = "combdb.csv.ragged.lines";

/// What a scan does for the inference of types, besides reading.
#[derive(Clone)]
pub enum Watch {
    /// The types were guessed from a sample. The scan fails if a column that it reads or watches needs another.
    Check(Arc<Guess>),
    Survey(Arc<Survey>),
}

/// Types that come from a sample.
pub struct Guess {
    pub inference: Arc<Inference>,
    watched: Mutex<BTreeSet<usize>>,
    has_checked_rows: AtomicBool,
}

impl Guess {
    pub fn new(inference: Arc<Inference>) -> Self {
        Self { inference, watched: Mutex::default(), has_checked_rows: AtomicBool::default() }
    }

    /// Has a column checked even if no scan reads it. Under its guessed type, a condition on it may be a constant.
    pub fn watch(&self, column: usize) {
        self.watched().insert(column);
    }

    pub(crate) fn watched(&self) -> MutexGuard<'_, BTreeSet<usize>> {
        self.watched.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a row that has not been checked could change the type of a watched column.
    pub fn may_widen_watched(&self) -> bool {
        let is_text = |column: &usize| matches!(self.inference.fields().get(*column), Some((_, Shape::Scalar(it))) if it.is_text());
        !self.watched().iter().all(is_text)
    }

    /// False if such a constant has spared the plan every scan of the files.
    pub fn has_checked_rows(&self) -> bool {
        self.has_checked_rows.load(Relaxed)
    }
}

/// What the rows of one split are like.
pub struct Survey(Mutex<Findings>);

#[derive(Default)]
pub(crate) struct Findings {
    pub row: Shape,
    /// The start of the last one.
    pub last_row: Vec<u8>,
    /// The start of the record at which the reading failed.
    pub broken: Option<Vec<u8>>,
}

impl Survey {
    /// `row` is what is known already.
    pub(crate) fn new(row: Shape) -> Self {
        Self(Mutex::new(Findings { row, ..Findings::default() }))
    }

    pub(crate) fn findings(&self) -> MutexGuard<'_, Findings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Watcher {
    watch: Watch,
    /// Those that are checked.
    columns: Vec<usize>,
    spellings: Spellings,
    is_json: bool,
    /// How many fields each line must have, and what parts them.
    width: Option<(usize, Vec<u8>)>,
}

impl Watcher {
    pub fn new(watch: Watch, format: &FileFormat, columns: Vec<usize>) -> Result<Self> {
        let delimiter = super::field_delimiter(format)?;
        let width =
            if format.flag(RAGGED_LINES, false)? { None } else { delimiter.map(|it| (format.columns.len(), it)) };
        Ok(Self { watch, columns, spellings: Spellings::new(format)?, is_json: format.serde.is_json(), width })
    }

    pub fn note_broken(&self, record: &[u8]) {
        if let Watch::Survey(survey) = &self.watch {
            survey.findings().broken = Some(record.to_vec());
        }
    }

    /// Takes rows that are not yet split. Returns whether it is done with them: a survey of JSON is, if all are objects.
    pub fn survey_objects(&self, rows: Rows) -> Result<bool, Fault> {
        let (Watch::Survey(survey), true) = (&self.watch, self.is_json) else { return Ok(false) };
        let (shape, mut are_objects) = (&mut survey.findings().row, true);
        for record in rows.all.iter().map(|row| row.span(rows.marks)) {
            let mut scanner = Scanner::of_file(rows.bytes, record);
            are_objects &= match scanner.peek() {
                Some(b'{') => {
                    shape.add_json(rows.bytes, &mut scanner, 0, &self.spellings).is_some() && scanner.peek().is_none()
                }
                first => first.is_none(),
            };
            if let Shape::Scalar(_) = shape {
                let cause = "has two keys that differ at most in case, and would name one column; \
                    choose the columns with ('columns'='...', 'columns.types'='...')";
                return Err(Fault { record, cause: cause.to_owned() });
            }
        }
        Ok(are_objects)
    }

    /// Takes the rows that `syntax` has last split. Returns the columns that it has read whole on the way.
    pub fn look(
        &self,
        syntax: &dyn RowSyntax,
        (text, rows): (&Text, Rows),
        columns: &[Column],
        reader: &mut ColumnReader,
    ) -> Result<Vec<(usize, ArrayRef)>, Fault> {
        self.check_widths(rows)?;
        let mut read = Vec::new();
        match &self.watch {
            Watch::Survey(_) if self.is_json => {}
            Watch::Survey(survey) => {
                const KEPT_BYTES: usize = 100;
                let findings = &mut *survey.findings();
                if let Some(last) = rows.all.last() {
                    findings.last_row =
                        rows.bytes[last.span(rows.marks).range()].iter().take(KEPT_BYTES).copied().collect();
                }
                let Shape::Struct(fields) = &mut findings.row else { return Ok(read) };
                for (column, (_, shape)) in fields.iter_mut().enumerate() {
                    self.add(shape, column, syntax, rows, &mut reader.tally);
                }
            }
            Watch::Check(guess) => {
                guess.has_checked_rows.store(true, Relaxed);
                for (column, (name, guessed)) in
                    self.columns.iter().filter_map(|&it| Some((it, guess.inference.fields().get(it)?)))
                {
                    let mut shape = guessed.clone();
                    let fields = || syntax.fields(column, rows);
                    let values =
                        if self.is_json { None } else { reader.read_guessed(syntax, &columns[column], text, fields) };
                    match (&mut shape, values) {
                        (Shape::Scalar(kinds), Some((values, doubtful))) => {
                            kinds.add_fields(rows.bytes, &doubtful, &self.spellings);
                            read.push((column, values));
                        }
                        _ => self.add(&mut shape, column, syntax, rows, &mut reader.tally),
                    }
                    if shape.ty(&HiveType::Void) != guessed.ty(&HiveType::Void) {
                        let cause = format!("or one soon after it has a value that does not fit column {name}");
                        return Err(Fault { record: rows.all[0].span(rows.marks), cause });
                    }
                }
            }
        }
        Ok(read)
    }

    fn add(&self, shape: &mut Shape, column: usize, syntax: &dyn RowSyntax, rows: Rows, tally: &mut Tally) {
        if matches!(shape, Shape::Scalar(kinds) if kinds.is_text()) {
            return;
        }
        let mut spans = syntax.fields(column, rows);
        if self.is_json {
            for span in spans.into_iter().filter(|span| !span.is_null()) {
                shape.add_json(rows.bytes, &mut Scanner::of_file(rows.bytes, span), 1, &self.spellings);
            }
        } else if let Shape::Scalar(kinds) = shape {
            syntax.find_nulls(rows.bytes, &mut spans);
            let unquoted = syntax.unquote(rows.bytes, &mut spans, tally);
            kinds.add_fields(unquoted.as_ref().map_or(rows.bytes, |text| text.bytes()), &spans, &self.spellings);
        }
    }

    /// Further fields that are empty do no harm.
    fn check_widths(&self, Rows { bytes, marks, all, .. }: Rows) -> Result<(), Fault> {
        let Some((width, delimiter)) = self.width.as_ref().filter(|(width, _)| even_width(all) != Some(*width)) else {
            return Ok(());
        };
        for row in all.iter().filter(|row| row.fields as usize != *width) {
            let (record, fields) = (row.span(marks), row.fields as usize);
            let extra = || Span { start: marks[row.first as usize + width], ..record };
            if fields < *width || bytes[extra().range()].iter().any(|byte| *byte != b' ' && !delimiter.contains(byte)) {
                let cause = format!(
                    "has {fields} field(s), and not {width}; to read such lines with missing fields as NULL and extra \
                     ones dropped, add ('{RAGGED_LINES}'='true')"
                );
                return Err(Fault { record, cause });
            }
        }
        Ok(())
    }
}
