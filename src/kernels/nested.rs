//! Moves arrays, maps and structs by moving their parts, so that the strings within share their buffers.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, NullBufferBuilder, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

use crate::{Result, moves};

/// Whether it is an array, a map or a struct with strings somewhere in it.
pub fn holds_strings(ty: &DataType) -> bool {
    let has = |ty: &DataType| matches!(ty, DataType::Utf8View | DataType::BinaryView) || holds_strings(ty);
    match ty {
        DataType::List(element) | DataType::Map(element, _) => has(element.data_type()),
        DataType::Struct(fields) => fields.iter().any(|field| has(field.data_type())),
        _ => false,
    }
}

/// Where each row's elements start, and the elements, which for a map are structs.
fn opened(array: &ArrayRef) -> (&OffsetBuffer<i32>, ArrayRef) {
    match array.as_list_opt::<i32>() {
        Some(lists) => (lists.offsets(), lists.values().clone()),
        None => (array.as_map().offsets(), Arc::new(array.as_map().entries().clone())),
    }
}

fn closed(ty: &DataType, starts: OffsetBuffer<i32>, elements: ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    Ok(match ty {
        DataType::List(field) => Arc::new(ListArray::try_new(field.clone(), starts, elements, nulls)?),
        DataType::Map(field, is_sorted) => {
            Arc::new(MapArray::try_new(field.clone(), starts, elements.as_struct().clone(), nulls, *is_sorted)?)
        }
        _ => return Err(ArrowError::InvalidArgumentError(format!("{ty} has no elements"))),
    })
}

fn starts_of(lengths: Vec<usize>) -> Result<OffsetBuffer<i32>> {
    let total = lengths.iter().sum();
    i32::try_from(total).map_err(|_| ArrowError::OffsetOverflowError(total))?;
    Ok(OffsetBuffer::from_lengths(lengths))
}

/// `nulls` are those of the result.
pub fn take(array: &ArrayRef, rows: &[u32], nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    if let Some(structs) = array.as_struct_opt() {
        let columns = structs.columns().iter().map(|column| moves::take_where(column, rows, nulls.clone()));
        return Ok(Arc::new(StructArray::try_new(structs.fields().clone(), columns.collect::<Result<_>>()?, nulls)?));
    }
    let (starts, elements) = opened(array);
    let range = |(place, &row): (usize, &u32)| match nulls.as_ref().is_some_and(|nulls| nulls.is_null(place)) {
        true => 0..0,
        false => starts[row as usize] as u32..starts[row as usize + 1] as u32,
    };
    let ranges: Vec<_> = rows.iter().enumerate().map(range).collect();
    let starts = starts_of(ranges.iter().map(ExactSizeIterator::len).collect())?;
    let mut places = Vec::with_capacity(starts[rows.len()] as usize);
    ranges.into_iter().for_each(|range| places.extend(range));
    closed(array.data_type(), starts, moves::take(&elements, &places)?, nulls)
}

/// There is at least one array, and all are of this type.
pub fn concat(ty: &DataType, arrays: Vec<ArrayRef>) -> Result<ArrayRef> {
    let mut valid = NullBufferBuilder::new(arrays.iter().map(|array| array.len()).sum());
    for array in &arrays {
        match array.nulls() {
            Some(nulls) => valid.append_buffer(nulls),
            None => valid.append_n_non_nulls(array.len()),
        }
    }
    if let DataType::Struct(fields) = ty {
        let parts = |place| arrays.iter().map(|array| array.as_struct().column(place).clone()).collect();
        let columns = fields.iter().enumerate().map(|(place, field)| moves::concat(field.data_type(), parts(place)));
        return Ok(Arc::new(StructArray::try_new(fields.clone(), columns.collect::<Result<_>>()?, valid.finish())?));
    }
    let (mut lengths, mut parts) = (Vec::new(), Vec::new());
    for array in arrays {
        let (starts, elements) = opened(&array);
        lengths.extend(starts.lengths());
        parts.push(elements.slice(starts[0] as usize, (starts[array.len()] - starts[0]) as usize));
    }
    let (starts, element) = (starts_of(lengths)?, parts[0].data_type().clone());
    closed(ty, starts, moves::concat(&element, parts)?, valid.finish())
}
