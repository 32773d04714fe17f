//! Finds each row's frame.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float64Type};
use combdb_kernels::sort_prefixes;
use datafusion::common::{Result, internal_datafusion_err};
use serde::{Deserialize, Serialize};

use super::Places;
use super::pages::{Cursor, Pages};
use crate::operators::sort::SortKey;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Frame {
    /// Offsets are distances in the first sort key, and the current row stands for all its peers.
    pub is_range: bool,
    pub start: Bound,
    pub end: Bound,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Bound {
    Unbounded,
    Current,
    Preceding(u64),
    Following(u64),
}

impl Frame {
    pub fn is_whole(&self) -> bool {
        (self.start, self.end) == (Bound::Unbounded, Bound::Unbounded)
    }
}

pub(super) struct Framer {
    is_range: bool,
    ends: [End; 2],
}

struct End {
    bound: Bound,
    /// It is the row after the frame's last.
    is_after: bool,
    order: Option<SortKey>,
    /// Where it was for the last row.
    row: u64,
    keys: Cursor<u128>,
}

impl Framer {
    pub fn new(Frame { is_range, start, end }: Frame, order: Option<SortKey>) -> Self {
        let new = |bound, is_after| End { bound, is_after, order, row: 0, keys: Cursor::new() };
        Self { is_range, ends: [new(start, false), new(end, true)] }
    }

    /// Neither end of a frame lies before that of an earlier row.
    pub fn frames(&mut self, places: Places, pages: &mut Pages) -> Result<Vec<Range<u64>>> {
        let [starts, ends] = self.ends.each_mut().map(|end| end.rows(self.is_range, places, pages));
        Ok(starts?.into_iter().zip(ends?).map(|(start, end)| start.min(end)..end).collect())
    }
}

impl End {
    fn rows(&mut self, is_range: bool, places: Places, pages: &mut Pages) -> Result<Vec<u64>> {
        let is_after = self.is_after;
        let edges = |runs: &[Range<u64>]| runs.iter().map(|run| if is_after { run.end } else { run.start }).collect();
        let offset = match self.bound {
            Bound::Unbounded => return Ok(edges(places.partitions)),
            Bound::Current if is_range => return Ok(edges(places.peers)),
            Bound::Current => 0,
            Bound::Preceding(offset) => -i128::from(offset),
            Bound::Following(offset) => i128::from(offset),
        };
        if is_range {
            return self.rows_at_distance(offset, places, pages);
        }
        let offset = (offset + i128::from(is_after)).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        Ok(places.rows().map(|(row, all)| row.saturating_add_signed(offset).max(all.start).min(all.end)).collect())
    }

    fn rows_at_distance(&mut self, offset: i128, places: Places, pages: &mut Pages) -> Result<Vec<u64>> {
        let order = self.order.ok_or_else(|| internal_datafusion_err!("a RANGE frame has no key"))?;
        let own = pages.piece(&[order.column], places.first..places.first + places.partitions.len() as u64)?;
        let keys = |page: &RecordBatch| Ok(sort_prefixes(page.column(order.column), order.options())?);
        let mut rows = Vec::with_capacity(places.partitions.len());
        for (target, partition) in moved(&own[0], offset, order)?.into_iter().zip(places.partitions) {
            self.row = self.row.max(partition.start);
            while self.row < partition.end {
                let key = self.keys.get(self.row, pages, keys)?;
                if key > target || (key == target && !self.is_after) {
                    break;
                }
                self.row += 1;
            }
            rows.push(self.row);
        }
        Ok(rows)
    }
}

/// The sort prefixes of the keys, once they are moved so far along the order. A NULL stays, and no other reaches it.
fn moved(keys: &ArrayRef, offset: i128, order: SortKey) -> Result<Vec<u128>> {
    let scale = match keys.data_type() {
        DataType::Float64 => {
            let offset = if order.descending { -offset } else { offset } as f64;
            let moved = keys
                .as_primitive::<Float64Type>()
                .unary::<_, Float64Type>(|key| if key.is_nan() { key } else { key + offset });
            return Ok(sort_prefixes(&(Arc::new(moved) as ArrayRef), order.options())?);
        }
        DataType::Decimal128(_, scale) => *scale as u32,
        _ => 0,
    };
    let distance = offset.unsigned_abs().saturating_mul(10_u128.pow(scale));
    let mut prefixes = sort_prefixes(keys, order.options())?;
    combdb_kernels::for_each_valid(keys.nulls(), keys.len(), |row| {
        let moved =
            if offset < 0 { prefixes[row].saturating_sub(distance) } else { prefixes[row].saturating_add(distance) };
        prefixes[row] = moved.clamp(1, u128::MAX - 1);
    });
    Ok(prefixes)
}
