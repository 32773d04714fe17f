//! Aggregates over a frame, or over the whole partition.

use std::ops::Range;

use arrow::array::{ArrayRef, new_null_array};
use combdb_functions::{Aggregator, Frames};
use combdb_kernels::{concat, take};
use datafusion::common::Result;

use super::frames::{Bound, Frame, Framer};
use super::pages::Pages;
use super::{Evaluator, Places};
use crate::operators::sort::SortKey;

/// There is at least one argument.
pub(super) fn evaluator(
    aggregator: &Aggregator,
    arguments: &[usize],
    frame: Frame,
    order: Option<SortKey>,
) -> Result<Box<dyn Evaluator>> {
    let (aggregator, arguments) = (aggregator.clone(), arguments.to_vec());
    if frame.is_whole() {
        return Ok(Box::new(Whole { open: new_null_array(&aggregator.result, 1), aggregator, arguments, bytes: 0 }));
    }
    let frames = aggregator.frames(frame.start != Bound::Unbounded)?;
    Ok(Box::new(Sliding { aggregator, arguments, framer: Framer::new(frame, order), frames, fed: 0, skipped: 0 }))
}

/// Each partition is a group.
struct Whole {
    aggregator: Aggregator,
    arguments: Vec<usize>,
    /// The value of the last partition.
    open: ArrayRef,
    bytes: usize,
}

impl Evaluator for Whole {
    fn evaluate(&mut self, places: Places, pages: &mut Pages) -> Result<ArrayRef> {
        // Group 0 is the partition that was open.
        let (mut new, mut groups_of_rows) = (Vec::new(), Vec::with_capacity(places.partitions.len()));
        for (row, partition) in places.rows() {
            if row == partition.start {
                new.push(partition.clone());
            }
            groups_of_rows.push(new.len() as u32);
        }
        let Some(mut rows) = new.first().zip(new.last()).map(|(first, last)| first.start..last.end) else {
            return Ok(take(&self.open, &groups_of_rows)?);
        };
        let (mut groups, mut numbers, mut group) = (self.aggregator.groups()?, Vec::new(), 0);
        while !rows.is_empty() {
            let arguments = pages.piece(&self.arguments, rows.clone())?;
            numbers.clear();
            numbers.extend(rows.by_ref().take(arguments[0].len()).map(|row| {
                group += usize::from(row == new[group].end);
                group as u32
            }));
            groups.update(&arguments, &numbers, new.len())?;
            pages.check_room(groups.bytes())?;
        }
        let values = concat(&self.aggregator.result, vec![self.open.clone(), groups.values(new.len())?])?;
        self.open = values.slice(new.len(), 1);
        self.bytes = combdb_kernels::weight(&self.open);
        Ok(take(&values, &groups_of_rows)?)
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}

struct Sliding {
    aggregator: Aggregator,
    arguments: Vec<usize>,
    framer: Framer,
    frames: Box<dyn Frames>,
    /// The rows before this one have been given to `frames`, or skipped.
    fed: u64,
    /// So many were in no frame, and `frames` does not count them.
    skipped: u64,
}

impl Evaluator for Sliding {
    fn evaluate(&mut self, places: Places, pages: &mut Pages) -> Result<ArrayRef> {
        let frames = self.framer.frames(places, pages)?;
        let (mut rest, mut parts) = (&frames[..], Vec::new());
        while let Some((first, last)) = rest.first().zip(rest.last()) {
            self.skipped += first.start.saturating_sub(self.fed);
            self.fed = self.fed.max(first.start);
            let arguments = pages.piece(&self.arguments, self.fed..last.end)?;
            self.fed += arguments[0].len() as u64;
            let (ready, later) = rest.split_at(rest.partition_point(|frame| frame.end <= self.fed));
            // The rest of these rows are the start of a later frame.
            let begun = later.first().map(|next| next.start.min(self.fed)..self.fed);
            let renumbered = |frame: Range<u64>| frame.start - self.skipped..frame.end - self.skipped;
            let own: Vec<_> = ready.iter().cloned().chain(begun).map(renumbered).collect();
            parts.push(self.frames.slide(&arguments, &own)?.slice(0, ready.len()));
            pages.check_room(self.frames.bytes())?;
            rest = later;
        }
        Ok(concat(&self.aggregator.result, parts)?)
    }

    fn bytes(&self) -> usize {
        self.frames.bytes()
    }
}
