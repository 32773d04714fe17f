//! The sum of decimals that can overflow.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Decimal128Type;
use combdb_types::HiveType;
use combdb_types::value::fits_precision;

use super::fold::{Bounded, Fold, Rows};
use crate::Result;
use crate::kernel::vector::collect;
use crate::rules::Digits;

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
            Self::absorb(sum, &WideSum { low, wraps: wraps as i64, count: count as i64 });
        }
        0
    }

    fn finish(&self, sums: &[WideSum]) -> Result<ArrayRef> {
        let fits = |sum: &WideSum| sum.count > 0 && sum.wraps == 0 && fits_precision(sum.low, self.0.precision);
        Ok(collect::<Decimal128Type>(sums.iter().map(|sum| fits(sum).then_some(sum.low)), None, &self.result()))
    }
}

impl Bounded for CheckedSum {
    fn absorb(sum: &mut WideSum, other: &WideSum) {
        sum.add(other.low, other.count);
        sum.wraps += other.wraps;
    }
}
