//! The sums that DataFusion's own does not get right.

use std::marker::PhantomData;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{ArrowNativeTypeOp, ArrowPrimitiveType, Decimal128Type, ToByteSlice};
use combdb_types::HiveType;
use combdb_types::value::fits_precision;
use datafusion_common::ScalarValue;

use super::fold::{Fold, Rows};
use super::frame::Combine;
use crate::Result;
use crate::kernel::vector::collect;
use crate::rules::Digits;

/// A sum of DOUBLEs or BIGINTs over a window.
pub struct Sum<T>(HiveType, PhantomData<fn(T)>);

impl<T> Sum<T> {
    pub fn new(ty: HiveType) -> Self {
        Self(ty, PhantomData)
    }
}

impl<T: ArrowPrimitiveType> Fold for Sum<T> {
    type State = Option<T::Native>;

    fn result(&self) -> HiveType {
        self.0.clone()
    }

    fn update(&self, arguments: &[ArrayRef], rows: impl Rows, sums: &mut [Self::State]) -> Result<usize> {
        let values = arguments[0].as_primitive::<T>().values();
        rows.for_each(|(row, group)| sums[group] = Self::combine(sums[group], Some(values[row])));
        Ok(0)
    }

    fn save(&self, sum: &Self::State, out: &mut Vec<u8>) {
        out.extend_from_slice(sum.as_slice().to_byte_slice());
    }

    fn merge(&self, sum: &mut Self::State, saved: &[u8]) -> usize {
        // The copy aligns the bytes.
        *sum = Self::combine(*sum, arrow::buffer::Buffer::from(saved).typed_data().first().copied());
        0
    }

    fn finish(&self, sums: &[Self::State]) -> Result<ArrayRef> {
        Ok(collect::<T>(sums.iter().copied(), None, &self.0))
    }

    fn value(&self, sum: &Self::State) -> Result<ScalarValue> {
        Ok(ScalarValue::new_primitive::<T>(*sum, &T::DATA_TYPE)?)
    }
}

impl<T: ArrowPrimitiveType> Combine for Sum<T> {
    fn combine(first: Self::State, second: Self::State) -> Self::State {
        second.map_or(first, |second| Some(first.unwrap_or(T::Native::ZERO).add_wrapping(second)))
    }
}

/// A sum of decimals that has fewer than ten digits to spare.
pub struct CheckedSum(pub Digits);

/// The sum is `low + wraps * 2^128`.
#[derive(Clone, Copy, Default)]
pub struct WideSum {
    low: i128,
    wraps: i64,
    count: i64,
}

impl WideSum {
    #[inline]
    fn add(&mut self, value: i128, count: i64) {
        let (low, wrapped) = self.low.overflowing_add(value);
        if wrapped {
            self.wraps += value.signum() as i64;
        }
        (self.low, self.count) = (low, self.count + count);
    }
}

impl Fold for CheckedSum {
    type State = WideSum;

    fn result(&self) -> HiveType {
        self.0.ty()
    }

    fn update(&self, arguments: &[ArrayRef], rows: impl Rows, sums: &mut [WideSum]) -> Result<usize> {
        let values = &arguments[0].as_primitive::<Decimal128Type>().values()[..];
        rows.for_each(|(row, group)| sums[group].add(values[row], 1));
        Ok(0)
    }

    fn save(&self, sum: &WideSum, out: &mut Vec<u8>) {
        out.extend_from_slice([sum.low, sum.wraps.into(), sum.count.into()].map(i128::to_le_bytes).as_flattened());
    }

    fn merge(&self, sum: &mut WideSum, saved: &[u8]) -> usize {
        if let &[low, wraps, count] = saved.as_chunks().0 {
            let [low, wraps, count] = [low, wraps, count].map(i128::from_le_bytes);
            *sum = Self::combine(*sum, WideSum { low, wraps: wraps as i64, count: count as i64 });
        }
        0
    }

    fn finish(&self, sums: &[WideSum]) -> Result<ArrayRef> {
        let fits = |sum: &WideSum| sum.count > 0 && sum.wraps == 0 && fits_precision(sum.low, self.0.precision);
        Ok(collect::<Decimal128Type>(sums.iter().map(|sum| fits(sum).then_some(sum.low)), None, &self.result()))
    }
}

impl Combine for CheckedSum {
    fn combine(mut first: WideSum, second: WideSum) -> WideSum {
        first.add(second.low, second.count);
        first.wraps += second.wraps;
        first
    }
}
