//! The build side of a join, and how a row that probes finds its candidates there.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::compute::SortOptions;
use combdb_kernels::{ABSENT, Numbering, for_each_valid, sort_order, sort_prefixes, take};
use datafusion::common::Result;

use super::{Inequality, Join, Kind};
use crate::operators::batches::bytes_of;
use crate::operators::columns_at;
use crate::operators::memory::Reservation;

pub(super) struct Table {
    pub rows: RecordBatch,
    pub row_bytes: usize,
    index: Index,
    /// The rows, in the order that the spans of [`Candidates::Many`] refer to.
    pub members: Vec<u32>,
    /// Whether each row has matched, if that is asked. With [`Duplicates::Alike`], each key.
    matched: Vec<AtomicBool>,
    _memory: Reservation,
}

enum Index {
    Keys {
        numbering: Numbering,
        has_nulls: bool,
        duplicates: Duplicates,
    },
    /// Of each member: its value in the first inequality, and the most of the second up to it. They are coded so that
    /// a match has no more of the first, and no less of the second, than the row that probes.
    Ranges {
        first: Vec<u128>,
        most_of_second: Vec<u128>,
    },
}

enum Duplicates {
    /// A key's number is its row.
    None,
    /// It matters only whether a key occurs. With each row's number.
    Alike(Vec<u32>),
    /// With where each key's members start.
    Listed(Vec<u32>),
}

/// For each row that probes.
pub(super) enum Candidates {
    /// A row, or [`ABSENT`].
    One(Vec<u32>),
    Many(Vec<Range<u32>>),
}

impl Table {
    pub const MOST_ROWS: usize = 1 << 30;

    pub fn new(join: &Join, rows: RecordBatch, memory: Reservation) -> Result<Self> {
        let (index, members) =
            if join.shape.ranges.is_empty() { by_keys(join, &rows)? } else { by_ranges(join, &rows)? };
        let flags = if join.shape.kind.ends_with_build() { rows.num_rows() } else { 0 };
        let matched = std::iter::repeat_with(AtomicBool::default).take(flags).collect();
        Ok(Self { row_bytes: bytes_of(&rows) / rows.num_rows().max(1), rows, index, members, matched, _memory: memory })
    }

    pub fn candidates(&self, join: &Join, probe: &RecordBatch) -> Result<Candidates> {
        match &self.index {
            Index::Keys { numbering, has_nulls, duplicates } => {
                let keys = columns_at(probe, join.shape.keys.iter().map(|key| &key.1));
                let mut numbers = numbering.find(&keys, probe.num_rows())?;
                if let Some(nulls) = has_nulls.then(|| any_null(&keys)).flatten() {
                    for_each_valid(Some(&NullBuffer::new(!nulls.inner())), numbers.len(), |row| numbers[row] = ABSENT);
                }
                let Duplicates::Listed(starts) = duplicates else { return Ok(Candidates::One(numbers)) };
                let span = |number: u32| {
                    starts.get(number as usize..number as usize + 2).map_or(0..0, |ends| ends[0]..ends[1])
                };
                Ok(Candidates::Many(numbers.into_iter().map(span).collect()))
            }
            Index::Ranges { first, most_of_second } => {
                let values = |number: usize| {
                    let range = join.shape.ranges.get(number)?;
                    Some(sort_prefixes(probe.column(range.probe), coding(range, number, false)))
                };
                let end = |value: &u128| first.partition_point(|own| own <= value) as u32;
                let mut spans: Vec<_> = values(0).transpose()?.iter().flatten().map(|value| 0..end(value)).collect();
                for (span, value) in spans.iter_mut().zip(values(1).transpose()?.iter().flatten()) {
                    span.start = first_reaching(&most_of_second[..span.end as usize], *value) as u32;
                }
                Ok(Candidates::Many(spans))
            }
        }
    }

    /// Takes what [`Self::candidates`] gave.
    pub fn note_matches(&self, rows: &[u32]) {
        for flag in rows.iter().filter_map(|row| self.matched.get(*row as usize)) {
            // Cores share a line of the cache for as long as none writes to it.
            if !flag.load(Relaxed) {
                flag.store(true, Relaxed);
            }
        }
    }

    pub fn has_matched(&self, row: usize) -> bool {
        match &self.index {
            Index::Keys { duplicates: Duplicates::Alike(numbers), .. } => {
                self.matched[numbers[row] as usize].load(Relaxed)
            }
            _ => self.matched[row].load(Relaxed),
        }
    }
}

/// The place of the first of the ascending values that is at least `value`. It is most often near the end.
fn first_reaching(values: &[u128], value: u128) -> usize {
    let mut step = 2;
    while step < values.len() && values[values.len() - step] >= value {
        step *= 4;
    }
    let from = values.len().saturating_sub(step);
    from + values[from..].partition_point(|own| *own < value)
}

fn any_null(keys: &[ArrayRef]) -> Option<NullBuffer> {
    let nulls = keys.iter().fold(None, |so_far, key| NullBuffer::union(so_far.as_ref(), key.logical_nulls().as_ref()));
    nulls.filter(|nulls| nulls.null_count() > 0)
}

/// Without keys, all rows have the same one.
fn by_keys(join: &Join, rows: &RecordBatch) -> Result<(Index, Vec<u32>)> {
    let keys = columns_at(rows, join.shape.keys.iter().map(|key| &key.0));
    let mut numbering = Numbering::new(keys.iter().map(|key| key.data_type()))?;
    let (numbers, mut members) = (numbering.number(&keys, rows.num_rows())?, Vec::new());
    let duplicates = if numbering.count() == numbers.len() {
        Duplicates::None
    } else if join.condition.is_none() && !matches!(join.shape.kind, Kind::Pairs { .. }) {
        Duplicates::Alike(numbers)
    } else {
        let mut ends = vec![0_u32; numbering.count() + 1];
        numbers.iter().for_each(|number| ends[*number as usize] += 1);
        (1..ends.len()).for_each(|key| ends[key] += ends[key - 1]);
        members = vec![0; numbers.len()];
        // Filled from its end, each key's list leaves its end where it starts.
        for (row, number) in numbers.into_iter().enumerate().rev() {
            ends[number as usize] -= 1;
            members[ends[number as usize] as usize] = row as u32;
        }
        Duplicates::Listed(ends)
    };
    Ok((Index::Keys { numbering, has_nulls: any_null(&keys).is_some(), duplicates }, members))
}

/// See [`Index::Ranges`]. A NULL is put where it matches least.
fn coding(range: &Inequality, number: usize, is_build: bool) -> SortOptions {
    let is_first = number == 0;
    SortOptions::new(range.build_is_less != is_first, is_build != is_first)
}

fn by_ranges(join: &Join, rows: &RecordBatch) -> Result<(Index, Vec<u32>)> {
    let ranges = &join.shape.ranges;
    let members = sort_order(&[rows.column(ranges[0].build).clone()], &[coding(&ranges[0], 0, true)])?;
    let values = |number: usize| match ranges.get(number) {
        Some(range) => sort_prefixes(&take(rows.column(range.build), &members)?, coding(range, number, true)),
        None => Ok(Vec::new()),
    };
    let (first, mut most_of_second) = (values(0)?, values(1)?);
    (1..most_of_second.len()).for_each(|at| most_of_second[at] = most_of_second[at].max(most_of_second[at - 1]));
    Ok((Index::Ranges { first, most_of_second }, members))
}
