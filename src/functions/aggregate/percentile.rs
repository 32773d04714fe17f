//! Exact percentiles. Values are kept as they come, and selected from at the end. Once there are many, equal ones are
//! counted, so that memory grows only with the distinct values.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use combdb_kernels::for_each_valid;

use super::aggregator::{Accumulators, Groups};
use super::collect::by_group;
use super::distribution::Fractions;
use super::extreme::{from_ordinal, ordinal};
use crate::Result;
use crate::scalar::collection::{elements, list_array, offsets};

const MOST_UNCOUNTED: usize = 1 << 22;

pub struct Exact {
    pub fractions: Fractions,
    pub interpolates: bool,
}

impl Exact {
    /// `at` gives the value that has so many before it, and the next.
    fn percentiles(&self, total: i64, mut at: impl FnMut(i64, bool) -> (i64, i64), out: &mut Vec<f64>) {
        for fraction in self.fractions.values.iter().filter(|_| total > 0) {
            let position = (total - 1) as f64 * fraction;
            let (lower, higher) = at(position as i64, position.fract() > 0.0);
            let (lower, higher) = (from_ordinal(lower), from_ordinal(higher));
            let between = (position.ceil() - position) * lower + (position - position.floor()) * higher;
            out.push(if self.interpolates && lower != higher && position.fract() > 0.0 { between } else { higher });
        }
    }
}

impl Accumulators for Exact {
    /// The ordinal of each distinct value, and how often it occurs.
    fn state_type(&self) -> DataType {
        DataType::new_list(DataType::Int64, true)
    }

    fn keeps_values(&self) -> bool {
        true
    }

    fn groups(self: Arc<Self>) -> Result<Box<dyn Groups>> {
        Ok(Box::new(Values { of: self, single: Entries::default(), counted: Entries::default(), settled: 0 }))
    }
}

#[derive(Default)]
struct Entries<T> {
    items: Vec<T>,
    groups: Vec<u32>,
}

struct Values {
    of: Arc<Exact>,
    single: Entries<i64>,
    counted: Entries<[i64; 2]>,
    /// How many were left when they were last counted.
    settled: usize,
}

fn ranges(starts: &OffsetBuffer<i32>) -> impl Iterator<Item = std::ops::Range<usize>> {
    starts.windows(2).map(|ends| ends[0] as usize..ends[1] as usize)
}

impl Values {
    /// Leaves each group's distinct values in order, and returns how many each has.
    fn settle(&mut self, count: usize) -> Result<Vec<usize>> {
        let (single, counted) = (std::mem::take(&mut self.single), std::mem::take(&mut self.counted));
        let (mut single, single_starts) = by_group(single.items.into_iter(), &single.groups, count)?;
        let (counted, counted_starts) = by_group(counted.items.into_iter(), &counted.groups, count)?;
        let (mut sizes, mut own) = (Vec::with_capacity(count), Vec::new());
        for ((new, old), group) in ranges(&single_starts).zip(ranges(&counted_starts)).zip(0..) {
            single[new.clone()].sort_unstable();
            own.clear();
            own.extend_from_slice(&counted[old]);
            own.extend(single[new].chunk_by(i64::eq).map(|equal| [equal[0], equal.len() as i64]));
            own.sort_by_key(|[value, _]| *value);
            let sums = own.chunk_by(|a, b| a[0] == b[0]).map(|equal| [equal[0][0], equal.iter().map(|it| it[1]).sum()]);
            self.counted.items.extend(sums);
            sizes.push(self.counted.items.len() - self.counted.groups.len());
            self.counted.groups.resize(self.counted.items.len(), group);
        }
        self.settled = self.counted.items.len();
        Ok(sizes)
    }

    fn settle_if_due(&mut self, count: usize) -> Result<()> {
        if self.single.items.len() + self.counted.items.len() > MOST_UNCOUNTED.max(2 * self.settled) {
            self.settle(count)?;
        }
        Ok(())
    }
}

impl Groups for Values {
    fn update(&mut self, arguments: &[ArrayRef], groups: &[u32], count: usize) -> Result<()> {
        let values = arguments[0].as_primitive::<Float64Type>();
        for_each_valid(values.nulls(), groups.len(), |row| {
            self.single.items.push(ordinal(values.values()[row]));
            self.single.groups.push(groups[row]);
        });
        self.settle_if_due(count)
    }

    fn merge(&mut self, states: &ArrayRef, groups: &[u32], count: usize) -> Result<()> {
        let lists = states.as_list::<i32>();
        let numbers = lists.values().as_primitive::<Int64Type>().values();
        for (row, &group) in groups.iter().enumerate() {
            self.counted.items.extend_from_slice(numbers[elements(lists, row)].as_chunks().0);
            self.counted.groups.resize(self.counted.items.len(), group);
        }
        self.settle_if_due(count)
    }

    fn states(&mut self, count: usize) -> Result<ArrayRef> {
        let starts = offsets(self.settle(count)?.into_iter().map(|size| 2 * size))?;
        list_array(starts, Arc::new(Int64Array::from(self.counted.items.as_flattened().to_vec())), None)
    }

    fn values(&mut self, count: usize) -> Result<ArrayRef> {
        let (mut percentiles, mut has_rows) = (Vec::new(), Vec::with_capacity(count));
        // A window asks for one group's value again and again.
        if self.counted.items.is_empty() && (count > 1 || self.single.items.len() > 1 << 16) {
            let (mut values, starts) = by_group(self.single.items.iter().copied(), &self.single.groups, count)?;
            for range in ranges(&starts) {
                let values = &mut values[range];
                has_rows.push(!values.is_empty());
                let total = values.len() as i64;
                let select = |before, wants_next| {
                    let (_, &mut value, above) = values.select_nth_unstable(before as usize);
                    (value, if wants_next { above.iter().copied().min().unwrap_or(value) } else { value })
                };
                self.of.percentiles(total, select, &mut percentiles);
            }
        } else {
            let mut start = 0;
            for size in self.settle(count)? {
                let own = &self.counted.items[start..start + size];
                let at = |mut before: i64| {
                    let is_reached = |[_, times]: &&[i64; 2]| {
                        before -= times;
                        before < 0
                    };
                    own.iter().find(is_reached).map_or(0, |[value, _]| *value)
                };
                let total = own.iter().map(|[_, times]| times).sum();
                self.of.percentiles(total, |before, next| (at(before), at(before + i64::from(next))), &mut percentiles);
                has_rows.push(size > 0);
                start += size;
            }
        }
        self.of.fractions.finish(percentiles, has_rows)
    }

    fn bytes(&self) -> usize {
        self.single.items.capacity() * 12 + self.counted.items.capacity() * 20
    }
}
