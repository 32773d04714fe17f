//! Decimals: each is stored as its digits and its own scale.

use std::collections::BTreeMap;

use arrow::array::Decimal128Array;
use arrow::buffer::{BooleanBuffer, NullBuffer};
use combdb_types::value::{POWERS_OF_TEN, rescale_decimal};

use super::decoders::IntegerDecoder;
use super::selection::Selection;
use super::stream::{Positions, Stream};
use crate::orc::encoding::varint::{Block, Digits};
use crate::{Misfits, Result};
use combdb_kernels::vectorised;

pub struct Decimals {
    pub bytes: Stream,
    pub scales: IntegerDecoder,
    /// The table's, which the values are brought to.
    pub precision: u8,
    pub scale: u8,
    pub digits: Digits,
}

impl Decimals {
    pub fn seek(&mut self, positions: &mut Positions) -> Result<()> {
        self.bytes.seek(positions)?;
        self.scales.seek(positions)
    }

    /// A value that is too large for the precision is NULL.
    pub fn read(&mut self, selection: &Selection, misfits: &mut Misfits) -> Result<Decimal128Array> {
        vectorised(
            #[inline(always)]
            || self.read_digits(selection.stored),
        )?;
        let (precision, scale) = (self.precision, self.scale);
        let (Digits { narrow, wide }, scales) = (&mut self.digits, self.scales.next(selection.stored)?);
        if wide.is_empty()
            && vectorised(
                #[inline(always)]
                || rescale_in_place(narrow, scales, precision, scale),
            )
        {
            return Ok(selection.primitives(narrow, i128::from));
        }
        let mut values: Vec<Option<i128>> = narrow.iter().map(|&digits| Some(digits.into())).collect();
        wide.iter().for_each(|&(at, digits)| values[at] = digits);
        let own_scale = |at: usize| scales[at].clamp(-99, 99) as i32;
        let mut too_large = BTreeMap::new();
        for (at, value) in values.iter_mut().enumerate() {
            let digits = *value;
            *value = digits.and_then(|digits| rescale_decimal(digits, own_scale(at), precision, scale));
            if value.is_none() {
                too_large.insert(at, digits);
            }
        }
        let fits = selection.gather_bits(BooleanBuffer::collect_bool(values.len(), |at| values[at].is_some()));
        for row in (!&fits).set_indices().filter(|&row| selection.nulls.as_ref().is_none_or(|it| it.is_valid(row))) {
            let at = selection.picks.as_ref().map_or(row, |picks| picks[row] as usize);
            match too_large.get(&at) {
                Some(&Some(digits)) => misfits.add_decimal(digits, own_scale(at)),
                _ => misfits.add(Misfits::READ_AS_NULL, |out| out.extend(b"a number of over 38 digits")),
            }
        }
        let nulls = NullBuffer::union(selection.nulls.as_ref(), Some(&fits.into()));
        let values = selection.gather(&values, Option::unwrap_or_default);
        Ok(Decimal128Array::new(values.into(), nulls.filter(|nulls| nulls.null_count() > 0)))
    }

    #[inline(always)]
    fn read_digits(&mut self, count: usize) -> Result<()> {
        self.digits.narrow.clear();
        self.digits.wide.clear();
        while self.digits.narrow.len() < count {
            let (bytes, mut at) = (self.bytes.padded(size_of::<Block>())?, 0);
            while let (Some(block), missing @ 1..) = (bytes[at..].first_chunk(), count - self.digits.narrow.len()) {
                match self.digits.read_block(block, missing) {
                    0 => return Err(self.bytes.corrupt("a decimal has too many digits")),
                    length => at += length,
                }
            }
            self.bytes.advance(at)?;
        }
        Ok(())
    }
}

/// Brings values to `scale`, if all of them plainly fit both 64 bits and `precision`. Otherwise changes nothing.
#[inline(always)]
fn rescale_in_place(values: &mut [i64], scales: &[i64], precision: u8, scale: u8) -> bool {
    let shortfall = |own_scale: i64| i64::from(scale).wrapping_sub(own_scale) as u64;
    // An OR bounds what it gathers, and unlike a maximum it is vectorised everywhere.
    let magnitudes = values.iter().fold(0, |bits, value| bits | (value ^ value >> 63)) + 1;
    let shortfalls = scales.iter().fold(0, |bits, &own_scale| bits | shortfall(own_scale));
    if shortfalls == 0 {
        return i128::from(magnitudes) < POWERS_OF_TEN[usize::from(precision)];
    }
    // Hive strips trailing zeros, so each value may have another scale.
    let room = usize::from(precision.min(18));
    let fits = |(value, &own_scale): (&i64, &i64)| {
        let digits = room.checked_sub(shortfall(own_scale) as usize);
        digits.is_some_and(|digits| value.abs() < POWERS_OF_TEN[digits] as i64)
    };
    if !values.iter().zip(scales).all(fits) {
        return false;
    }
    let factor = |own_scale| POWERS_OF_TEN[shortfall(own_scale) as usize] as i64;
    values.iter_mut().zip(scales).for_each(|(value, &own_scale)| *value *= factor(own_scale));
    true
}
