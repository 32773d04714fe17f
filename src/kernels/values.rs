//! Any array as integers or as bytes, which is all that hashing and sorting have to know.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, NullArray, PrimitiveArray, make_array};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::*;
use arrow::error::ArrowError;
use arrow::row::{RowConverter, SortField};

use crate::{Result, vectorised};

/// A string of up to this length lies within its view.
pub const INLINE_BYTES: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// Up to 64 bits.
    Narrow,
    /// 128 bits.
    Wide,
    Bytes,
    /// Becomes bytes in Arrow's row format.
    Other,
}

impl Shape {
    pub fn of(ty: &DataType) -> Self {
        use DataType::*;
        match ty {
            Null | Boolean | Int8 | Int16 | Int32 | Int64 | Date32 | Float32 | Float64 => Self::Narrow,
            Decimal128(..) => Self::Wide,
            Utf8View | BinaryView => Self::Bytes,
            _ => Self::Other,
        }
    }
}

/// Maps the items at `rows`, or all of them.
#[inline(always)]
pub fn map_rows<T: Copy, U>(items: &[T], rows: Option<&[u32]>, map: impl Fn(T) -> U) -> Vec<U> {
    match rows {
        Some(rows) => rows.iter().map(|&row| map(items[row as usize])).collect(),
        None => items.iter().map(|&item| map(item)).collect(),
    }
}

/// The bits of negative floats ascend as their values descend. Turning them twice gives them back.
fn turned(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

fn turned_short(bits: i32) -> i32 {
    bits ^ ((bits >> 31) as u32 >> 1) as i32
}

/// A narrow array's values, as integers of the same order. That of a NULL is arbitrary.
pub fn integers(array: &dyn Array, rows: Option<&[u32]>) -> Vec<i64> {
    fn of<T: ArrowPrimitiveType>(array: &dyn Array, rows: Option<&[u32]>, map: impl Fn(T::Native) -> i64) -> Vec<i64> {
        map_rows(array.as_primitive::<T>().values(), rows, map)
    }
    match array.data_type() {
        DataType::Boolean => map_rows(&Vec::from_iter(array.as_boolean().values()), rows, i64::from),
        DataType::Int8 => of::<Int8Type>(array, rows, i64::from),
        DataType::Int16 => of::<Int16Type>(array, rows, i64::from),
        DataType::Int32 => of::<Int32Type>(array, rows, i64::from),
        DataType::Date32 => of::<Date32Type>(array, rows, i64::from),
        DataType::Int64 => of::<Int64Type>(array, rows, |value| value),
        DataType::Float32 => of::<Float32Type>(array, rows, |value| turned_short(value.to_bits() as i32).into()),
        DataType::Float64 => of::<Float64Type>(array, rows, |value| turned(value.to_bits() as i64)),
        _ => vec![0; rows.map_or(array.len(), <[u32]>::len)],
    }
}

/// The inverse of [`integers`].
pub fn from_integers(values: Vec<i64>, nulls: Option<NullBuffer>, ty: &DataType) -> ArrayRef {
    fn of<T: ArrowPrimitiveType>(
        values: Vec<i64>,
        nulls: Option<NullBuffer>,
        map: impl Fn(i64) -> T::Native,
    ) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(map_rows(&values, None, map).into(), nulls))
    }
    match ty {
        DataType::Boolean => Arc::new(BooleanArray::new(crate::pack_bits(&values, |value| value != 0), nulls)),
        DataType::Int8 => of::<Int8Type>(values, nulls, |value| value as i8),
        DataType::Int16 => of::<Int16Type>(values, nulls, |value| value as i16),
        DataType::Int32 => of::<Int32Type>(values, nulls, |value| value as i32),
        DataType::Date32 => of::<Date32Type>(values, nulls, |value| value as i32),
        DataType::Int64 => Arc::new(PrimitiveArray::<Int64Type>::new(values.into(), nulls)),
        DataType::Float32 => {
            of::<Float32Type>(values, nulls, |value| f32::from_bits(turned_short(value as i32) as u32))
        }
        DataType::Float64 => of::<Float64Type>(values, nulls, |value| f64::from_bits(turned(value) as u64)),
        _ => Arc::new(NullArray::new(values.len())),
    }
}

pub fn decimals(array: &dyn Array) -> &[i128] {
    array.as_primitive::<Decimal128Type>().values()
}

/// Splits a value so that the high half is zero wherever the value fits the low one. The pairs sort as the values do.
#[inline(always)]
pub fn halves(value: i128) -> (i64, i64) {
    let low = value as i64;
    ((value.wrapping_sub(low.into()) >> 64) as i64, low)
}

pub fn from_halves(high: i64, low: i64) -> i128 {
    (i128::from(high) << 64).wrapping_add(low.into())
}

/// `None` unless some row is NULL.
pub fn nulls(array: &dyn Array) -> Option<NullBuffer> {
    array.logical_nulls().filter(|nulls| nulls.null_count() > 0)
}

/// Gives the rows that are NULL this value.
pub fn fill_nulls<T: Copy>(values: &mut [T], nulls: Option<&NullBuffer>, filler: T) {
    let Some(nulls) = nulls else { return };
    for (values, valid) in values.chunks_mut(64).zip(nulls.inner().bit_chunks().iter_padded()) {
        let mut missing = !valid & u64::MAX >> (64 - values.len());
        while missing != 0 {
            values[missing.trailing_zeros() as usize] = filler;
            missing &= missing - 1;
        }
    }
}

/// The least and the greatest.
pub fn bounds(values: &[i64]) -> (i64, i64) {
    vectorised(
        #[inline(always)]
        || values.iter().fold((i64::MAX, i64::MIN), |(least, most), &value| (least.min(value), most.max(value))),
    )
}

/// The values of a string or binary array.
#[derive(Clone, Copy)]
pub struct Views<'a> {
    pub views: &'a [u128],
    pub buffers: &'a [Buffer],
}

impl<'a> Views<'a> {
    pub fn of(array: &'a dyn Array) -> Self {
        match array.as_string_view_opt() {
            Some(strings) => Self { views: strings.views(), buffers: strings.data_buffers() },
            None => Self { views: array.as_binary_view().views(), buffers: array.as_binary_view().data_buffers() },
        }
    }

    /// The bytes of a view that is longer than [`INLINE_BYTES`].
    #[inline(always)]
    pub fn long(&self, view: u128) -> &'a [u8] {
        long_bytes(self.buffers, view)
    }
}

#[inline(always)]
pub fn length(view: u128) -> usize {
    view as u32 as usize
}

#[inline(always)]
pub fn long_bytes<B: std::ops::Deref<Target = [u8]>>(buffers: &[B], view: u128) -> &[u8] {
    let start = (view >> 96) as usize;
    &buffers[(view >> 64) as u32 as usize][start..start + length(view)]
}

/// Two pieces that cover a string of 8 to 32 bytes between them, so that it needs no loop.
#[inline(always)]
pub fn ends(bytes: &[u8]) -> Option<[u128; 2]> {
    match bytes.len() {
        ..16 => {
            Some([u64::from_le_bytes(*bytes.first_chunk()?).into(), u64::from_le_bytes(*bytes.last_chunk()?).into()])
        }
        16..=32 => Some([u128::from_le_bytes(*bytes.first_chunk()?), u128::from_le_bytes(*bytes.last_chunk()?)]),
        _ => None,
    }
}

/// Compares the [`ends`] of short strings, each width in a branch of its own. With the branches joined, the pieces pass
/// through memory, and the processor stalls on reading them back.
#[inline(always)]
pub fn are_equal(one: &[u8], other: &[u8]) -> bool {
    #[inline(always)]
    fn ends_agree<const WIDTH: usize>(one: &[u8], other: &[u8]) -> bool {
        (one.first_chunk::<WIDTH>() == other.first_chunk()) & (one.last_chunk::<WIDTH>() == other.last_chunk())
    }
    match one.len() {
        length if length != other.len() => false,
        8..=16 => ends_agree::<8>(one, other),
        17..=32 => ends_agree::<16>(one, other),
        _ => one == other,
    }
}

/// An array of strings or binaries.
///
/// # Safety
/// Each view must be valid for these buffers, and for this type.
pub unsafe fn from_views(
    views: Vec<u128>,
    buffers: Arc<[Buffer]>,
    nulls: Option<NullBuffer>,
    ty: &DataType,
) -> ArrayRef {
    // SAFETY: as the caller promises.
    unsafe {
        let bytes = BinaryViewArray::new_unchecked(views.into(), buffers, nulls);
        if *ty == DataType::Utf8View { Arc::new(bytes.to_string_view_unchecked()) } else { Arc::new(bytes) }
    }
}

/// Turns values of any type into bytes that are equal, and sort, as the values do.
pub struct RowBytes(RowConverter);

impl RowBytes {
    pub fn new(field: SortField) -> Result<Self> {
        RowConverter::new(vec![field]).map(Self)
    }

    /// None of them is NULL.
    pub fn encode(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let rows = self.0.convert_columns(std::slice::from_ref(array))?;
        Ok(Arc::new(BinaryViewArray::from_iter_values(rows.iter().map(|row| row.data()))))
    }

    pub fn decode(&self, bytes: &ArrayRef, ty: &DataType) -> Result<ArrayRef> {
        let parser = self.0.parser();
        let mut columns = self.0.convert_rows(bytes.as_binary_view().iter().flatten().map(|row| parser.parse(row)))?;
        let column = columns.pop().ok_or_else(|| ArrowError::ComputeError("a key has no column".into()))?;
        Ok(make_array(column.into_data().into_builder().data_type(ty.clone()).build()?))
    }
}
