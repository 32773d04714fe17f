//! How much memory rows take, and how to keep them from holding more.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, RecordBatch, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;

use crate::values::{INLINE_BYTES, Views, length};
use crate::{Result, with_columns};

/// The bytes that the values would take if they shared nothing.
pub fn weight(array: &dyn Array) -> usize {
    let of_elements = |offsets, elements: &dyn Array| {
        let used = used_elements(offsets);
        4 * array.len() + weight(&elements.slice(used.start, used.len()))
    };
    match array.data_type() {
        DataType::Utf8View | DataType::BinaryView => 16 * array.len() + long_bytes(&Views::of(array)),
        DataType::List(_) => of_elements(array.as_list::<i32>().offsets(), array.as_list::<i32>().values()),
        DataType::Map(..) => of_elements(array.as_map().offsets(), array.as_map().entries()),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|column| weight(column)).sum(),
        DataType::LargeBinary => {
            let offsets = array.as_binary::<i64>().offsets();
            8 * array.len() + (offsets[array.len()] - offsets[0]) as usize
        }
        other => other.primitive_width().unwrap_or(1) * array.len(),
    }
}

fn long_bytes(views: &Views) -> usize {
    if views.buffers.is_empty() {
        return 0;
    }
    views.views.iter().map(|&view| if length(view) > INLINE_BYTES { length(view) } else { 0 }).sum()
}

fn used_elements(offsets: &OffsetBuffer<i32>) -> Range<usize> {
    offsets[0] as usize..offsets[offsets.len() - 1] as usize
}

/// The same values, with strings copied out of buffers that hold much else, and the bytes that they then hold.
pub fn compact(array: &ArrayRef) -> Result<(ArrayRef, usize)> {
    let elements = |offsets: &OffsetBuffer<i32>, elements: &dyn Array| {
        let used = used_elements(offsets);
        let (elements, bytes) = compact(&elements.slice(used.start, used.len()))?;
        let offsets = OffsetBuffer::new(offsets.iter().map(|offset| offset - offsets[0]).collect());
        Ok::<_, arrow::error::ArrowError>((offsets, elements, bytes + 4 * array.len()))
    };
    let nulls = || array.nulls().cloned();
    Ok(match array.data_type() {
        DataType::Utf8View | DataType::BinaryView => {
            let views = Views::of(array);
            let (used, held) = (long_bytes(&views), views.buffers.iter().map(|buffer| buffer.len()).sum::<usize>());
            let copy: ArrayRef = match array.as_string_view_opt() {
                _ if held <= used + used / 2 => return Ok((array.clone(), 16 * array.len() + held)),
                Some(strings) => Arc::new(strings.gc()),
                None => Arc::new(array.as_binary_view().gc()),
            };
            (copy, 16 * array.len() + used)
        }
        DataType::List(field) => {
            let (offsets, values, bytes) = elements(array.as_list::<i32>().offsets(), array.as_list::<i32>().values())?;
            (Arc::new(ListArray::try_new(field.clone(), offsets, values, nulls())?), bytes)
        }
        DataType::Map(field, is_sorted) => {
            let (offsets, entries, bytes) = elements(array.as_map().offsets(), array.as_map().entries())?;
            (
                Arc::new(MapArray::try_new(field.clone(), offsets, entries.as_struct().clone(), nulls(), *is_sorted)?),
                bytes,
            )
        }
        DataType::Struct(fields) => {
            let (columns, bytes) = compact_all(array.as_struct().columns())?;
            (Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls(), array.len())?), bytes)
        }
        _ => (array.clone(), weight(array)),
    })
}

fn compact_all(columns: &[ArrayRef]) -> Result<(Vec<ArrayRef>, usize)> {
    let (columns, bytes): (_, Vec<_>) = columns.iter().map(compact).collect::<Result<_>>()?;
    Ok((columns, bytes.iter().sum()))
}

/// As [`compact`].
pub fn compact_batch(batch: &RecordBatch) -> Result<(RecordBatch, usize)> {
    let (columns, bytes) = compact_all(batch.columns())?;
    Ok((with_columns(batch.schema_ref(), columns, batch.num_rows())?, bytes))
}
