//! The functions that give the value of another row.

use std::ops::Range;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::kernels::zip::zip;
use combdb_kernels::pack_bits;
use datafusion::common::Result;
use serde::{Deserialize, Serialize};

use super::frames::{Frame, Framer};
use super::pages::{Cursor, NO_ROW, Pages};
use super::{Evaluator, Places};
use crate::operators::sort::SortKey;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Reach {
    /// So many rows later, or earlier if it is negative. It is not 0.
    Rows(i64),
    First(Frame),
    Last(Frame),
}

impl Reach {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rows(..0) => "lag",
            Self::Rows(_) => "lead",
            Self::First(_) => "first_value",
            Self::Last(_) => "last_value",
        }
    }
}

pub(super) struct Offsets {
    column: usize,
    reach: Reach,
    default: Option<usize>,
    framer: Option<Framer>,
    /// If NULLs are skipped: one walks to where the count starts, and the other to the row that is wanted.
    walkers: Option<[Walker; 2]>,
}

/// Moves through a partition, and counts its values that are not NULL.
struct Walker {
    partition_start: u64,
    row: u64,
    /// Before `row`.
    count: u64,
    is_valid: Cursor<bool>,
}

impl Walker {
    /// Moves on until it reaches `end`, or has passed so many values.
    #[inline]
    fn walk(&mut self, partition: &Range<u64>, end: u64, count: u64, column: usize, pages: &mut Pages) -> Result<()> {
        let validity = |page: &RecordBatch| match page.column(column).logical_nulls() {
            Some(nulls) => Ok(nulls.iter().collect()),
            None => Ok(vec![true; page.num_rows()]),
        };
        if self.partition_start != partition.start {
            (self.partition_start, self.row, self.count) = (partition.start, partition.start, 0);
        }
        while self.row < end && self.count < count {
            self.count += u64::from(self.is_valid.get(self.row, pages, validity)?);
            self.row += 1;
        }
        Ok(())
    }
}

impl Offsets {
    pub fn new(column: usize, reach: Reach, skips_nulls: bool, default: Option<usize>, order: Option<SortKey>) -> Self {
        let walker = || Walker { partition_start: 0, row: 0, count: 0, is_valid: Cursor::new() };
        let framer = match reach {
            Reach::First(frame) | Reach::Last(frame) => Some(Framer::new(frame, order)),
            Reach::Rows(_) => None,
        };
        Self { column, reach, default, framer, walkers: skips_nulls.then(|| [walker(), walker()]) }
    }
}

impl Evaluator for Offsets {
    fn evaluate(&mut self, places: Places, pages: &mut Pages) -> Result<ArrayRef> {
        let frames = self.framer.as_mut().map(|framer| framer.frames(places, pages)).transpose()?;
        let mut sources = Vec::with_capacity(places.partitions.len());
        for ((row, partition), frame) in places.rows().zip(frames.as_deref().unwrap_or(places.partitions)) {
            // The wanted value comes so many after the one at or after `from`.
            let (from, later) = match self.reach {
                Reach::Rows(offset @ ..0) => (row, offset),
                Reach::Rows(offset) => (row + 1, offset - 1),
                Reach::First(_) => (frame.start, 0),
                Reach::Last(_) => (frame.end, -1),
            };
            let mut source = from.checked_add_signed(later);
            if let Some([counter, finder]) = &mut self.walkers {
                counter.walk(partition, from, u64::MAX, self.column, pages)?;
                let wanted = (counter.count + 1).saturating_add_signed(later);
                finder.walk(partition, partition.end, wanted, self.column, pages)?;
                source = (wanted > 0 && finder.count == wanted).then(|| finder.row - 1);
            }
            sources.push(source.filter(|source| frame.contains(source)).unwrap_or(NO_ROW));
        }
        let values = pages.take(self.column, &sources)?;
        let Some(default) = self.default else { return Ok(values) };
        let defaults = pages.piece(&[default], places.first..places.first + sources.len() as u64)?;
        Ok(zip(&BooleanArray::new(pack_bits(&sources, |row| row == NO_ROW), None), &defaults[0], &values)?)
    }
}
