//! The rows of one stripe, handed out a batch and a column at a time.

use std::collections::VecDeque;
use std::collections::btree_map::{BTreeMap, Entry};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use combdb_types::Column;
use combdb_types::arrays::arrow_type;

use super::column::{ColumnReader, Setting};
use super::cursor::{Cursor, RowGroups};
use super::stripe::Stripe;
use super::{File, Origin, Projection};
use crate::scan::misfits::Reporter;
use crate::scan::skip::{LazyColumns, take_rows};
use crate::scan::verdicts::Verdicts;
use crate::{Error, Notices, Result, RowFilter};

pub struct StripeScan {
    /// Where the stripe starts in the file: its byte and its row.
    offset: u64,
    first_row: u64,
    /// `None` if no stream is read.
    stripe: Option<Stripe>,
    groups: RowGroups,
    /// The rows that are still to be read, and how many there were at first.
    runs: VecDeque<Range<usize>>,
    wanted_rows: usize,
    /// By the table's column number. Each is made when it is first wanted.
    cursors: BTreeMap<usize, Cursor>,
    /// By filter number; `None` for a filter that no dictionary answers.
    verdicts: BTreeMap<usize, Option<Verdicts>>,
}

impl StripeScan {
    pub fn new(
        offset: u64,
        first_row: u64,
        stripe: Option<Stripe>,
        groups: RowGroups,
        runs: VecDeque<Range<usize>>,
    ) -> Self {
        let wanted_rows = runs.iter().map(Range::len).sum();
        Self {
            offset,
            first_row,
            stripe,
            groups,
            runs,
            wanted_rows,
            cursors: BTreeMap::new(),
            verdicts: BTreeMap::new(),
        }
    }

    pub fn next_rows(&mut self) -> Option<Range<usize>> {
        let run = self.runs.pop_front()?;
        let end = run.end.min(run.start + self.groups.batch_rows);
        if end < run.end {
            self.runs.push_front(end..run.end);
        }
        Some(run.start..end)
    }
}

/// A file, seen as a table.
pub struct Table {
    pub file: File,
    pub projection: Projection,
    pub notices: Notices,
}

impl Table {
    /// `None` if the file does not store the column.
    fn cursor<'a>(
        &self,
        cursors: &'a mut BTreeMap<usize, Cursor>,
        stripe: &Stripe,
        groups: RowGroups,
        number: usize,
    ) -> Result<Option<&'a mut Cursor>> {
        let Self { file, projection, notices } = self;
        let Origin::Stored { column, parent } = &projection.origins[number] else { return Ok(None) };
        Ok(Some(match cursors.entry(number) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let Column { name, ty } = &projection.columns[number];
                let setting = Setting {
                    stripe,
                    options: &projection.options,
                    evolution: projection.evolution,
                    writer: file.writer,
                    is_proleptic: file.is_proleptic(projection.options.proleptic_by_default),
                    reporter: Reporter { notices: notices.clone(), column: name[..].into(), file: file.name().into() },
                };
                entry.insert(Cursor::new(ColumnReader::top_level(&setting, column, *parent, ty)?, groups))
            }
        }))
    }

    /// Names the column, and the stripe unless a more exact place is known.
    fn locate(&self, error: Error, column: usize, stripe_offset: u64) -> Error {
        match error {
            Error::InFile { offset, cause, .. } => self.locate(*cause, column, offset),
            other => other.in_column(&self.projection.columns[column].name),
        }
        .at(self.file.name(), stripe_offset)
    }
}

pub struct Batch<'a> {
    pub table: &'a Table,
    pub scan: &'a mut StripeScan,
    pub rows: Range<usize>,
}

impl Batch<'_> {
    fn read(&mut self, column: usize, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        let StripeScan { first_row, stripe, groups, cursors, .. } = self.scan;
        if let Some(stripe) = stripe
            && let Some(cursor) = self.table.cursor(cursors, stripe, *groups, column)?
        {
            return cursor.read(stripe, &self.rows, rows);
        }
        let (length, projection) = (rows.map_or(self.rows.len(), UInt32Array::len), &self.table.projection);
        let ty = arrow_type(&projection.columns[column].ty);
        match projection.origins[column] {
            Origin::Constant(value) => Ok(cast(&Int64Array::from_value(value, length), &ty)?),
            Origin::Counted(first) => {
                let numbers = self.rows.clone().map(|row| first.wrapping_add_unsigned(*first_row + row as u64));
                take_rows(Arc::new(Int64Array::from_iter_values(numbers)), rows)
            }
            _ => Ok(new_null_array(&ty, length)),
        }
    }

    fn passing(
        &mut self,
        column: usize,
        filter_number: usize,
        filter: &dyn RowFilter,
    ) -> Result<Option<BooleanBuffer>> {
        let StripeScan { stripe: Some(stripe), groups, cursors, verdicts, wanted_rows, .. } = self.scan else {
            return Ok(None);
        };
        let Some(cursor) = self.table.cursor(cursors, stripe, *groups, column)? else { return Ok(None) };
        let verdicts = match verdicts.entry(filter_number) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(cursor.judge(filter, *wanted_rows)?),
        };
        verdicts.as_ref().map(|verdicts| cursor.passing(stripe, &self.rows, verdicts)).transpose()
    }
}

impl LazyColumns for Batch<'_> {
    fn decode(&mut self, column: usize, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        self.read(column, rows).map_err(|error| self.table.locate(error, column, self.scan.offset))
    }

    fn shortcut(&mut self, filter_number: usize, filter: &dyn RowFilter) -> Result<Option<BooleanBuffer>> {
        let &[column] = filter.columns() else { return Ok(None) };
        self.passing(column, filter_number, filter).map_err(|error| self.table.locate(error, column, self.scan.offset))
    }
}
