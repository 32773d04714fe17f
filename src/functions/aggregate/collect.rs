//! Aggregates that keep the values themselves. All groups' values lie together in the order in which they came, and
//! are sorted by group at the end.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Fields};
use combdb_kernels::{ABSENT, Numbering, compact, concat, for_each_valid, set_places, sort_order, take, take_or_null};

use super::aggregator::{Accumulators, Groups};
use crate::Result;
use crate::error::bail;
use crate::scalar::collection::{elements, list_array, offsets};

/// Some rows of a batch, and their groups.
fn picked(columns: &[ArrayRef], groups: &[u32], rows: &[u32]) -> Result<(Vec<ArrayRef>, Vec<u32>)> {
    let columns = columns.iter().map(|column| take(column, rows)).collect::<Result<_, _>>()?;
    Ok((columns, rows.iter().map(|&row| groups[row as usize]).collect()))
}

/// Sorts items by their groups, and keeps their order within each. Also gives where each group's items are.
pub fn by_group<T: Copy + Default>(
    items: impl Iterator<Item = T>,
    groups: &[u32],
    count: usize,
) -> Result<(Vec<T>, OffsetBuffer<i32>)> {
    let mut sizes = vec![0_u32; count];
    groups.iter().for_each(|&group| sizes[group as usize] += 1);
    let starts = offsets(sizes.into_iter().map(|size| size as usize))?;
    let (mut next, mut sorted) = (starts.to_vec(), vec![T::default(); groups.len()]);
    for (item, &group) in items.zip(groups) {
        sorted[next[group as usize] as usize] = item;
        next[group as usize] += 1;
    }
    Ok((sorted, starts))
}

/// The rows that each group has had.
struct Seen(Numbering);

impl Seen {
    fn new(types: &[DataType]) -> Result<Self> {
        Ok(Self(Numbering::new(types.iter().chain([&DataType::Int32]))?))
    }

    /// Leaves out the rows that their groups have had before.
    fn new_rows(&mut self, columns: &[ArrayRef], groups: &[u32]) -> Result<(Vec<ArrayRef>, Vec<u32>)> {
        let group_column: ArrayRef = Arc::new(Int32Array::from_iter_values(groups.iter().map(|&group| group as i32)));
        let (mut next, mut rows, mut found) = (self.0.count() as u32, vec![0; groups.len() + 1], 0);
        for (number, row) in self.0.number(&[columns, &[group_column]].concat(), groups.len())?.into_iter().zip(0..) {
            rows[found] = row;
            found += usize::from(number == next);
            next += u32::from(number == next);
        }
        picked(columns, groups, &rows[..found])
    }
}

/// Another aggregate, over the distinct rows of each group.
pub struct Distinct(Seen, Box<dyn Groups>);

impl Distinct {
    pub fn new(arguments: &[DataType], groups: Box<dyn Groups>) -> Result<Self> {
        Ok(Self(Seen::new(arguments)?, groups))
    }
}

impl Groups for Distinct {
    fn update(&mut self, arguments: &[ArrayRef], groups: &[u32], count: usize) -> Result<()> {
        let (arguments, groups) = self.0.new_rows(arguments, groups)?;
        self.1.update(&arguments, &groups, count)
    }

    fn merge(&mut self, _: &ArrayRef, _: &[u32], _: usize) -> Result<()> {
        bail!("the states of a DISTINCT aggregate cannot be merged")
    }

    fn states(&mut self, count: usize) -> Result<ArrayRef> {
        self.1.states(count)
    }

    fn values(&mut self, count: usize) -> Result<ArrayRef> {
        self.1.values(count)
    }

    fn bytes(&self) -> usize {
        self.0.0.bytes() + self.1.bytes()
    }
}

/// Values of one type, kept without the rest of their batches.
struct Kept {
    ty: DataType,
    parts: Vec<ArrayRef>,
    bytes: usize,
}

impl Kept {
    fn new(ty: &DataType) -> Self {
        Self { ty: ty.clone(), parts: Vec::new(), bytes: 0 }
    }

    fn push(&mut self, values: &ArrayRef) -> Result<()> {
        if !values.is_empty() {
            let (values, bytes) = compact(values)?;
            self.parts.push(values);
            self.bytes += bytes;
        }
        Ok(())
    }

    fn whole(&mut self) -> Result<&ArrayRef> {
        self.parts = vec![concat(&self.ty, std::mem::take(&mut self.parts))?];
        Ok(&self.parts[0])
    }
}

/// collect_list, or collect_set.
pub struct Collect {
    pub element: DataType,
    pub is_set: bool,
}

impl Accumulators for Collect {
    fn state_type(&self) -> DataType {
        DataType::new_list(self.element.clone(), true)
    }

    fn keeps_values(&self) -> bool {
        true
    }

    fn shows_order(&self) -> bool {
        true
    }

    fn groups(self: Arc<Self>) -> Result<Box<dyn Groups>> {
        let seen = self.is_set.then(|| Seen::new(std::slice::from_ref(&self.element))).transpose()?;
        Ok(Box::new(Collected { values: Kept::new(&self.element), groups: Vec::new(), seen }))
    }
}

struct Collected {
    values: Kept,
    groups: Vec<u32>,
    seen: Option<Seen>,
}

impl Groups for Collected {
    fn update(&mut self, arguments: &[ArrayRef], groups: &[u32], _: usize) -> Result<()> {
        let (mut values, mut groups) = match arguments[0].logical_nulls().filter(|nulls| nulls.null_count() > 0) {
            Some(nulls) => picked(arguments, groups, &set_places(nulls.inner()))?,
            None => (arguments.to_vec(), groups.to_vec()),
        };
        if let Some(seen) = &mut self.seen {
            (values, groups) = seen.new_rows(&values, &groups)?;
        }
        self.groups.extend(groups);
        self.values.push(&values[0])
    }

    fn merge(&mut self, states: &ArrayRef, groups: &[u32], count: usize) -> Result<()> {
        let (lists, mut rows, mut owners) = (states.as_list::<i32>(), Vec::new(), Vec::new());
        for (row, &group) in groups.iter().enumerate() {
            rows.extend(elements(lists, row).map(|element| element as u32));
            owners.resize(rows.len(), group);
        }
        self.update(&[take(lists.values(), &rows)?], &owners, count)
    }

    fn states(&mut self, count: usize) -> Result<ArrayRef> {
        self.values(count)
    }

    fn values(&mut self, count: usize) -> Result<ArrayRef> {
        let (rows, starts) = by_group(0_u32.., &self.groups, count)?;
        list_array(starts, take(self.values.whole()?, &rows)?, None)
    }

    fn bytes(&self) -> usize {
        self.values.bytes + self.groups.capacity() * size_of::<u32>() + self.seen.as_ref().map_or(0, |it| it.0.bytes())
    }
}

/// collect_list, with the list sorted by the arguments after the first. Those may be NULL.
pub struct CollectInOrder {
    /// One for each argument.
    pub fields: Fields,
    pub order: Vec<SortOptions>,
}

impl Accumulators for CollectInOrder {
    fn state_type(&self) -> DataType {
        DataType::new_list(DataType::Struct(self.fields.clone()), true)
    }

    fn keeps_values(&self) -> bool {
        true
    }

    fn groups(self: Arc<Self>) -> Result<Box<dyn Groups>> {
        let rows =
            Collected { values: Kept::new(&DataType::Struct(self.fields.clone())), groups: Vec::new(), seen: None };
        Ok(Box::new(InOrder(self, rows)))
    }
}

struct InOrder(Arc<CollectInOrder>, Collected);

impl Groups for InOrder {
    fn update(&mut self, arguments: &[ArrayRef], groups: &[u32], count: usize) -> Result<()> {
        let rows = StructArray::try_new(self.0.fields.clone(), arguments.to_vec(), arguments[0].logical_nulls())?;
        self.1.update(&[Arc::new(rows)], groups, count)
    }

    fn merge(&mut self, states: &ArrayRef, groups: &[u32], count: usize) -> Result<()> {
        self.1.merge(states, groups, count)
    }

    fn states(&mut self, count: usize) -> Result<ArrayRef> {
        self.1.states(count)
    }

    fn values(&mut self, count: usize) -> Result<ArrayRef> {
        let Collected { values, groups, .. } = &mut self.1;
        let columns = values.whole()?.as_struct().columns();
        let group_column: ArrayRef = Arc::new(Int32Array::from_iter_values(groups.iter().map(|&group| group as i32)));
        let order = sort_order(
            &[&[group_column], &columns[1..]].concat(),
            &[&[SortOptions::default()], &self.0.order[..]].concat(),
        )?;
        list_array(by_group(std::iter::repeat(()), groups, count)?.1, take(&columns[0], &order)?, None)
    }

    fn bytes(&self) -> usize {
        self.1.bytes()
    }
}

/// Each group's first value that is not NULL.
pub struct First(pub DataType);

impl Accumulators for First {
    fn state_type(&self) -> DataType {
        self.0.clone()
    }

    fn groups(self: Arc<Self>) -> Result<Box<dyn Groups>> {
        Ok(Box::new(Firsts { values: Kept::new(&self.0), count: 0, places: Vec::new() }))
    }
}

struct Firsts {
    values: Kept,
    count: u32,
    /// Of each group's value.
    places: Vec<u32>,
}

impl Groups for Firsts {
    fn update(&mut self, arguments: &[ArrayRef], groups: &[u32], count: usize) -> Result<()> {
        self.merge(&arguments[0], groups, count)
    }

    fn merge(&mut self, values: &ArrayRef, groups: &[u32], count: usize) -> Result<()> {
        self.places.resize(count, ABSENT);
        let mut rows = Vec::new();
        for_each_valid(values.logical_nulls().as_ref(), groups.len(), |row| {
            if let place @ &mut ABSENT = &mut self.places[groups[row] as usize] {
                *place = self.count + rows.len() as u32;
                rows.push(row as u32);
            }
        });
        self.count += rows.len() as u32;
        self.values.push(&take(values, &rows)?)
    }

    fn states(&mut self, count: usize) -> Result<ArrayRef> {
        self.values(count)
    }

    fn values(&mut self, count: usize) -> Result<ArrayRef> {
        self.places.resize(count, ABSENT);
        Ok(take_or_null(self.values.whole()?, &self.places)?)
    }

    fn bytes(&self) -> usize {
        self.values.bytes + self.places.capacity() * size_of::<u32>()
    }
}
