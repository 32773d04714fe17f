//! Picks and joins rows. Arrow's own kernels copy the list of a string array's buffers, which here is shared, and they
//! list a buffer once for each array that has it.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanBufferBuilder, PrimitiveArray, RecordBatch, RecordBatchOptions, UInt32Array,
    downcast_primitive_array, new_empty_array, new_null_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::compute;
use arrow::datatypes::{ArrowPrimitiveType, DataType, SchemaRef};

use crate::values::{INLINE_BYTES, Shape, Views, from_views, length, map_rows, nulls};
use crate::{ABSENT, Result, nested, pack_bits, vectorised};

/// A batch, which may have no columns.
pub fn with_columns(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    RecordBatch::try_new_with_options(schema.clone(), columns, &RecordBatchOptions::new().with_row_count(Some(rows)))
}

pub fn take(array: &ArrayRef, rows: &[u32]) -> Result<ArrayRef> {
    take_where(array, rows, None)
}

/// [`ABSENT`] takes a NULL.
pub fn take_or_null(array: &ArrayRef, rows: &[u32]) -> Result<ArrayRef> {
    let present = NullBuffer::new(vectorised(|| pack_bits(rows, |row| row != ABSENT)));
    match present.null_count() {
        0 => take(array, rows),
        missing if missing == rows.len() => Ok(new_null_array(array.data_type(), rows.len())),
        _ => take_where(array, &map_rows(rows, None, |row| if row == ABSENT { 0 } else { row }), Some(present)),
    }
}

/// Rows that are not `present` take a NULL, but must exist.
pub fn take_where(array: &ArrayRef, rows: &[u32], present: Option<NullBuffer>) -> Result<ArrayRef> {
    fn numbers<T: ArrowPrimitiveType>(array: &PrimitiveArray<T>, rows: &[u32], nulls: Option<NullBuffer>) -> ArrayRef {
        let values = map_rows(array.values(), Some(rows), |value| value);
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(array.data_type().clone()))
    }
    let nulls = || {
        let own = nulls(array).map(|nulls| NullBuffer::new(take_bits(nulls.inner(), rows)));
        NullBuffer::union(own.as_ref(), present.as_ref()).filter(|nulls| nulls.null_count() > 0)
    };
    let values = array.as_ref();
    downcast_primitive_array! {
        values => Ok(numbers(values, rows, nulls())),
        DataType::Utf8View | DataType::BinaryView => {
            let views = map_rows(Views::of(array).views, Some(rows), |view| view);
            // SAFETY: each view is one of a valid array with the same buffers.
            Ok(unsafe { from_views(views, shared_buffers(array), nulls(), array.data_type()) })
        }
        ty if nested::holds_strings(ty) => nested::take(array, rows, nulls()),
        _ => compute::take(array, &UInt32Array::new(rows.to_vec().into(), present), None),
    }
}

fn take_bits(bits: &BooleanBuffer, rows: &[u32]) -> BooleanBuffer {
    // Where most bits are taken, a byte for each is quicker to look up than it is to make.
    if rows.len() > bits.len() / 4 {
        let mut bytes = vec![true; bits.len()];
        for_each_valid(Some(&NullBuffer::new(!bits)), bits.len(), |row| bytes[row] = false);
        let taken = map_rows(&bytes, Some(rows), |is_set| is_set);
        return vectorised(|| pack_bits(&taken, |is_set| is_set));
    }
    let (bytes, offset) = (bits.values(), bits.offset());
    pack_bits(rows, |row| bytes[(offset + row as usize) / 8] >> ((offset + row as usize) % 8) & 1 == 1)
}

pub(crate) fn shared_buffers(array: &ArrayRef) -> Arc<[Buffer]> {
    match array.as_string_view_opt() {
        Some(strings) => strings.clone().into_parts().1,
        None => array.as_binary_view().clone().into_parts().1,
    }
}

pub fn take_batch(batch: &RecordBatch, rows: &[u32]) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(|column| take(column, rows));
    with_columns(batch.schema_ref(), columns.collect::<Result<_>>()?, rows.len())
}

/// Lets go of each array as soon as it can.
pub fn concat(ty: &DataType, mut arrays: Vec<ArrayRef>) -> Result<ArrayRef> {
    if arrays.len() < 2 {
        return Ok(arrays.pop().unwrap_or_else(|| new_empty_array(ty)));
    }
    let are_alike = arrays.iter().all(|array| array.data_type() == ty);
    if are_alike && nested::holds_strings(ty) {
        return nested::concat(ty, arrays);
    }
    if !are_alike || Shape::of(ty) != Shape::Bytes {
        return compute::concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>());
    }
    let rows = arrays.iter().map(|array| array.len()).sum();
    let mut valid = arrays.iter().any(|array| array.null_count() > 0).then(|| BooleanBufferBuilder::new(rows));
    let (mut views, mut buffers, mut places) = (Vec::with_capacity(rows), Vec::new(), HashMap::new());
    for array in arrays {
        let source = Views::of(&array);
        // A buffer that has a place is held, so no other can come to lie at its address.
        let place = |buffer: &Buffer| {
            *places.entry((buffer.as_ptr(), buffer.len())).or_insert_with(|| {
                buffers.push(buffer.clone());
                buffers.len() as u32 - 1
            })
        };
        let moved: Vec<_> = source.buffers.iter().map(place).collect();
        views.extend(source.views.iter().map(|&view| match length(view) {
            ..=INLINE_BYTES => view,
            _ => view & !(u128::from(u32::MAX) << 64) | u128::from(moved[(view >> 64) as u32 as usize]) << 64,
        }));
        match (&mut valid, array.nulls()) {
            (Some(valid), Some(nulls)) => valid.append_buffer(nulls.inner()),
            (Some(valid), None) => valid.append_n(array.len(), true),
            (None, _) => {}
        }
    }
    // SAFETY: each view is one of a valid array of this type, and points to where its buffer now is.
    Ok(unsafe { from_views(views, buffers.into(), valid.map(|mut valid| valid.finish().into()), ty) })
}

/// Works a column at a time, so that no more than one is held twice.
pub fn concat_batches(schema: &SchemaRef, batches: Vec<RecordBatch>) -> Result<RecordBatch> {
    let rows = batches.iter().map(RecordBatch::num_rows).sum();
    let mut parts = vec![Vec::new(); schema.fields().len()];
    for batch in batches {
        parts.iter_mut().zip(batch.into_parts().1).for_each(|(parts, column)| parts.push(column));
    }
    let columns = schema.fields().iter().zip(parts).map(|(field, parts)| concat(field.data_type(), parts));
    with_columns(schema, columns.collect::<Result<_>>()?, rows)
}

/// Visits the rows that are not NULL, in their order.
#[inline(always)]
pub fn for_each_valid(nulls: Option<&NullBuffer>, rows: usize, mut visit: impl FnMut(usize)) {
    let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else { return (0..rows).for_each(visit) };
    for (mut bits, first) in nulls.inner().bit_chunks().iter_padded().zip((0..).step_by(64)) {
        while bits != 0 {
            visit(first + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
}

/// For each byte, the places of its set bits, and then padding.
static PLACES: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut entry = 0;
    while entry < 256 * 8 {
        let (byte, bit) = (entry / 8, entry % 8);
        table[byte][(byte & ((1 << bit) - 1)).count_ones() as usize] = bit as u8;
        entry += 1;
    }
    table
};

/// The places of the set bits.
pub fn set_places(bits: &BooleanBuffer) -> Vec<u32> {
    let count = bits.count_set_bits();
    if count < bits.len() / 64 {
        return bits.set_indices_u32().collect();
    }
    // Eight places are written for each byte, and the next byte's overwrite the padding.
    let mut places = vec![0; count + 8];
    vectorised(
        #[inline(always)]
        || {
            let (places, mut filled, mut first) = (&mut places[..], 0, 0);
            for word in bits.bit_chunks().iter_padded() {
                for byte in word.to_le_bytes() {
                    let found = PLACES[usize::from(byte)];
                    places[filled..filled + 8]
                        .copy_from_slice(&std::array::from_fn::<_, 8, _>(|at| first + u32::from(found[at])));
                    (filled, first) = (filled + byte.count_ones() as usize, first + 8);
                }
            }
        },
    );
    places.truncate(count);
    places
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::testing::{TYPES, cells, column, random};

    #[test]
    fn lists_set_bits_at_any_density_and_offset() {
        for (length, step) in (3..300).flat_map(|length| [1, 2, 7, 100].map(|step| (length, step))) {
            for is_dense in [false, true] {
                let bits = BooleanBuffer::collect_bool(length, |at| (at % step == 0) != is_dense).slice(3, length - 3);
                assert_eq!(set_places(&bits), bits.set_indices_u32().collect::<Vec<_>>());
            }
        }
    }

    #[test]
    fn rows_are_moved_as_arrow_moves_them() {
        let random = &mut random(1);
        for ty in TYPES.iter().cycle().take(200) {
            let (first, second) = (column(random, ty, 70, 50), column(random, ty, 9, 1000));
            let whole = concat(ty, vec![first.clone(), second.clone(), first.clone()]).unwrap();
            whole.to_data().validate_full().unwrap();
            assert_eq!(cells(&whole), [cells(&first), cells(&second), cells(&first)].concat());
            let rows =
                UInt32Array::from_iter((0..99).map(|_| random.random_bool(0.9).then(|| random.random_range(0..70))));
            let taken = take_or_null(&first, &Vec::from_iter(rows.iter().map(|row| row.unwrap_or(ABSENT)))).unwrap();
            assert_eq!(cells(&taken), cells(&compute::take(&first, &rows, None).unwrap()));
            assert_eq!(cells(&crate::compact(&whole.slice(60, 5)).unwrap().0), cells(&whole)[60..65]);
        }
    }
}
