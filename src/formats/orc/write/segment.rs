//! A segment is a few whole row groups, encoded and compressed as one job.

use std::collections::VecDeque;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray};
use arrow::compute::concat;
use arrow::datatypes::DataType;

use super::Layout;
use super::column::{ColumnEncoder, ColumnPart};
use crate::{Error, Result};

/// The zones that a stripe may name are this many hours east of UTC at most.
const MAX_ZONE_HOURS: i64 = 14;

pub struct Segment {
    pub rows: usize,
    /// Hours east of UTC of the zone that its timestamps are counted in.
    pub zone_hours: i64,
    /// By column id.
    pub columns: Vec<ColumnPart>,
}

impl Segment {
    /// Each zone has one second whose fractions ORC cannot express, so rows that need UTC's are written in another.
    pub fn encode(layout: &Layout, batches: Vec<RecordBatch>) -> Result<Self> {
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        for zone_hours in 0..=MAX_ZONE_HOURS {
            let mut root = ColumnEncoder::new(&layout.root, &layout.options, zone_hours * 3600);
            let mut rest: VecDeque<_> = batches.iter().cloned().collect();
            while !rest.is_empty() {
                let group = take_rows(&mut rest, layout.group_rows());
                let group: Vec<_> = group.into_iter().map(StructArray::from).collect();
                root.add_group(&concat(&group.iter().map(|rows| rows as &dyn Array).collect::<Vec<_>>())?)?;
            }
            if !root.lost_a_timestamp() {
                drop(batches);
                let mut columns = Vec::new();
                root.finish(&mut columns)?;
                return Ok(Self { rows, zone_hours, columns });
            }
        }
        Err(Error::invalid("ORC cannot store an instant from 1969-12-31 23:59:59.001 to .999 UTC; use Parquet or text"))
    }

    pub fn memory(&self) -> usize {
        self.columns.iter().map(ColumnPart::memory).sum()
    }
}

/// Takes up to `count` rows off the front.
pub fn take_rows(batches: &mut VecDeque<RecordBatch>, mut count: usize) -> Vec<RecordBatch> {
    let mut taken = Vec::new();
    while count > 0
        && let Some(batch) = batches.pop_front()
    {
        let rows = count.min(batch.num_rows());
        if rows < batch.num_rows() {
            batches.push_front(batch.slice(rows, batch.num_rows() - rows));
        }
        taken.push(batch.slice(0, rows));
        count -= rows;
    }
    taken
}

/// About how many bytes an array's own rows take. Its buffers may be shared with many more.
pub fn plain_bytes(array: &ArrayRef) -> usize {
    let views = |views: &[u128]| views.iter().map(|&view| 16 + (view as u32).saturating_sub(12) as usize).sum();
    let repeated = |offsets: &[i32], children: &[ArrayRef]| {
        let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        size_of_val(offsets) + children.iter().map(|child| plain_bytes(&child.slice(start, end - start))).sum::<usize>()
    };
    match array.data_type() {
        DataType::Utf8View => views(array.as_string_view().views()),
        DataType::BinaryView => views(array.as_binary_view().views()),
        DataType::List(_) => {
            repeated(array.as_list::<i32>().offsets(), std::slice::from_ref(array.as_list::<i32>().values()))
        }
        DataType::Map(..) => repeated(array.as_map().offsets(), array.as_map().entries().columns()),
        DataType::Struct(_) => array.as_struct().columns().iter().map(plain_bytes).sum(),
        other => array.len() * other.primitive_width().unwrap_or(1),
    }
}
