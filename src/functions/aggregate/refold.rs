//! Window frames for the aggregates whose states cannot be combined cheaply: each frame is a group.

use std::ops::Range;

use arrow::array::ArrayRef;
use combdb_kernels::{concat, take, weight};

use super::aggregator::{Aggregator, Frames, Groups};
use crate::Result;

/// Frames that no row leaves: one group takes the rows as they come.
pub struct Growing {
    aggregator: Aggregator,
    group: Box<dyn Groups>,
    rows: Range<u64>,
}

impl Growing {
    pub fn new(aggregator: Aggregator) -> Result<Self> {
        Ok(Self { group: aggregator.groups()?, aggregator, rows: 0..0 })
    }
}

impl Frames for Growing {
    fn slide(&mut self, arguments: &[ArrayRef], frames: &[Range<u64>]) -> Result<ArrayRef> {
        let (first, mut values) = (self.rows.end, Vec::new());
        for equal in frames.chunk_by(|a, b| a == b) {
            if equal[0].start != self.rows.start {
                (self.group, self.rows) = (self.aggregator.groups()?, equal[0].start..equal[0].start);
            }
            let (from, count) = ((self.rows.end - first) as usize, (equal[0].end - self.rows.end) as usize);
            self.group.update(&Vec::from_iter(arguments.iter().map(|it| it.slice(from, count))), &vec![0; count], 1)?;
            self.rows.end = equal[0].end;
            values.extend(std::iter::repeat_n(self.group.values(1)?, equal.len()));
        }
        Ok(concat(&self.aggregator.result, values)?)
    }

    fn bytes(&self) -> usize {
        self.group.bytes()
    }
}

/// Frames that rows leave: each is folded anew, many at a time.
pub struct Moving {
    aggregator: Aggregator,
    /// The arguments, from the row `first` on.
    held: Vec<ArrayRef>,
    first: u64,
}

impl Moving {
    pub fn new(aggregator: Aggregator) -> Self {
        Self { held: aggregator.arguments.iter().map(arrow::array::new_empty_array).collect(), aggregator, first: 0 }
    }
}

impl Frames for Moving {
    fn slide(&mut self, arguments: &[ArrayRef], frames: &[Range<u64>]) -> Result<ArrayRef> {
        const ROWS_AT_ONCE: usize = 1 << 16;
        for (held, new) in self.held.iter_mut().zip(arguments) {
            *held = concat(new.data_type(), vec![held.clone(), new.clone()])?;
        }
        let (mut values, mut rows, mut groups, mut count) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for (number, frame) in frames.iter().enumerate() {
            rows.extend((frame.start - self.first) as u32..(frame.end - self.first) as u32);
            groups.resize(rows.len(), count as u32);
            count += 1;
            if rows.len() >= ROWS_AT_ONCE || number + 1 == frames.len() {
                let arguments = self.held.iter().map(|held| take(held, &rows)).collect::<Result<Vec<_>, _>>()?;
                let mut folded = self.aggregator.groups()?;
                folded.update(&arguments, &groups, count)?;
                values.push(folded.values(count)?);
                (rows, groups, count) = Default::default();
            }
        }
        let left = frames.last().map_or(0, |frame| frame.start - self.first) as usize;
        for held in &mut self.held {
            *held = combdb_kernels::compact(&held.slice(left, held.len() - left))?.0;
        }
        self.first += left as u64;
        Ok(concat(&self.aggregator.result, values)?)
    }

    fn bytes(&self) -> usize {
        self.held.iter().map(|held| weight(held)).sum()
    }
}
