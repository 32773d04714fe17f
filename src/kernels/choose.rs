//! Takes each row from one of two arrays, with no branch.

use std::hint::select_unpredictable;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Datum, PrimitiveArray, Scalar, downcast_primitive_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::ArrowPrimitiveType;

use crate::moves::{concat, shared_buffers};
use crate::values::{Shape, Views, from_views, nulls};
use crate::{Result, vectorised};

/// `first` where a bit is set, and `second` elsewhere. They are of one type, and either may be one value for all rows.
pub fn choose(is_first: &BooleanBuffer, first: &ArrayRef, second: &ArrayRef) -> Result<ArrayRef> {
    fn numbers<T: ArrowPrimitiveType>(
        is_first: &BooleanBuffer,
        first: &PrimitiveArray<T>,
        second: &ArrayRef,
        nulls: Option<NullBuffer>,
    ) -> ArrayRef {
        let values = merged(is_first, first.values(), second.as_primitive::<T>().values());
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(first.data_type().clone()))
    }
    let (rows, ty) = (is_first.len(), first.data_type());
    let valid = |array: &ArrayRef| match nulls(array) {
        Some(nulls) if array.len() == rows => nulls.into_inner(),
        Some(_) => BooleanBuffer::new_unset(rows),
        None => BooleanBuffer::new_set(rows),
    };
    let has_nulls = first.null_count() + second.null_count() > 0;
    let nulls = || has_nulls.then(|| NullBuffer::new(&(is_first & &valid(first)) | &(&!is_first & &valid(second))));
    if ty == second.data_type() && Shape::of(ty) == Shape::Bytes {
        let shared = [first, second].map(shared_buffers);
        if shared.iter().all(|buffers| !buffers.is_empty()) && !Arc::ptr_eq(&shared[0], &shared[1]) {
            let both = concat(ty, vec![first.clone(), second.clone()])?;
            let (of_first, of_second) = Views::of(&both).views.split_at(first.len());
            // SAFETY: each view is one of a valid array of this type with these buffers.
            return Ok(unsafe {
                from_views(merged(is_first, of_first, of_second), shared_buffers(&both), nulls(), ty)
            });
        }
        let buffers = shared[usize::from(shared[0].is_empty())].clone();
        let views = merged(is_first, Views::of(first).views, Views::of(second).views);
        // SAFETY: each view is one of a valid array of this type, which has these buffers or needs none.
        return Ok(unsafe { from_views(views, buffers, nulls(), ty) });
    }
    let datum = |array: &ArrayRef| -> Box<dyn Datum> {
        if array.len() == rows { Box::new(array.clone()) } else { Box::new(Scalar::new(array.clone())) }
    };
    let values = first.as_ref();
    downcast_primitive_array! {
        values => Ok(numbers(is_first, values, second, nulls())),
        _ => zip(&BooleanArray::new(is_first.clone(), None), &*datum(first), &*datum(second)),
    }
}

fn merged<T: Copy>(is_first: &BooleanBuffer, first: &[T], second: &[T]) -> Vec<T> {
    let mut values = if second.len() == is_first.len() { second.to_vec() } else { vec![second[0]; is_first.len()] };
    let words = values.chunks_mut(64).zip(is_first.bit_chunks().iter_padded());
    let put =
        |value: &mut T, bit: u32, word: u64, own: T| *value = select_unpredictable(word >> bit & 1 == 1, own, *value);
    vectorised(
        #[inline(always)]
        || match *first {
            [only] => words
                .for_each(|(values, word)| values.iter_mut().zip(0..64).for_each(|(it, bit)| put(it, bit, word, only))),
            _ => words.zip(first.chunks(64)).for_each(|((values, word), first)| {
                values.iter_mut().zip(first).zip(0..64).for_each(|((it, &own), bit)| put(it, bit, word, own));
            }),
        },
    );
    values
}

#[test]
fn each_row_comes_from_its_side() {
    use rand::RngExt;

    use crate::testing::{TYPES, cells, column, random};
    let random = &mut random(1);
    for ty in TYPES.iter().cycle().take(400) {
        let sides = [(); 2].map(|()| [1, 150][random.random_range(0..2)]).map(|rows| column(random, ty, rows, 99));
        let is_first = BooleanBuffer::collect_bool(150, |_| random.random());
        let (chosen, cells_of) = (choose(&is_first, &sides[0], &sides[1]).unwrap(), sides.each_ref().map(cells));
        chosen.to_data().validate_full().unwrap();
        let expected = is_first.iter().enumerate().map(|(row, is_first)| (row, &cells_of[usize::from(!is_first)]));
        assert!(cells(&chosen).iter().eq(expected.map(|(row, cells)| &cells[row % cells.len()])), "{ty}");
    }
}
