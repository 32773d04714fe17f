//! The values that take more than one number. Each `take_*` reads from the front of `bytes`.

use combdb_types::value::civil::{NANOS_PER_SECOND, split_seconds};
use combdb_types::value::{POWERS_OF_TEN, fits_precision, rescale_decimal};

use crate::Misfits;
use crate::io::writable::{leading_bytes, put_low_bytes, put_vlong, take_length, take_vlong};

/// Set in a timestamp's first four bytes if more follow.
const HAS_MORE: u32 = 1 << 31;

#[inline(always)]
pub fn take_array<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (array, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*array)
}

#[inline(always)]
pub fn take_int(bytes: &mut &[u8]) -> Option<i32> {
    take_vlong(bytes)?.try_into().ok()
}

/// A scale, a count, and the digits as that many bytes in two's complement. Gives `Some(None)` if the value does not
/// fit the column.
#[inline(always)]
pub fn take_decimal(bytes: &mut &[u8], precision: u8, scale: u8, misfits: &mut Misfits) -> Option<Option<i128>> {
    if let [stored_scale, count @ 1..=8, rest @ ..] = *bytes
        && let Some(shift @ 0..=18) = scale.checked_sub(*stored_scale)
    {
        let count = usize::from(*count);
        let digits = leading_bytes(rest, count)? as i64 >> (64 - 8 * count);
        *bytes = rest.get(count..)?;
        let value = i128::from(digits) * i128::from(POWERS_OF_TEN[usize::from(shift)] as i64);
        if !fits_precision(value, precision) {
            misfits.add_decimal(digits.into(), (*stored_scale).into());
            return Some(None);
        }
        return Some(Some(value));
    }
    let (stored_scale, count) = (take_int(bytes)?, take_length(bytes)?);
    let digits = bytes.split_off(..count).filter(|digits| digits.len() <= 16)?;
    let sign = i128::from(*digits.first()? as i8 >> 7);
    let value = digits.iter().fold(sign, |value, &byte| value << 8 | i128::from(byte));
    let fitted = rescale_decimal(value, stored_scale, precision, scale);
    if fitted.is_none() {
        misfits.add_decimal(value, stored_scale);
    }
    Some(fitted)
}

/// As in Hive, trailing zeros are left out.
#[inline(always)]
pub fn put_decimal(out: &mut Vec<u8>, mut value: i128, mut scale: u8) {
    if let Ok(mut value) = i64::try_from(value) {
        while scale > 0 && value % 10 == 0 {
            (value, scale) = (value / 10, scale - 1);
        }
        let count = (72 - (value ^ value >> 63).leading_zeros() as usize) / 8;
        out.extend_from_slice(&[scale, count as u8]);
        return put_low_bytes(out, value, count);
    }
    while scale > 0 && value % 10 == 0 {
        (value, scale) = (value / 10, scale - 1);
    }
    let count = (136 - (value ^ value >> 127).leading_zeros() as usize) / 8;
    out.extend([scale, count as u8]);
    out.extend_from_slice(&value.to_be_bytes()[16 - count..]);
}

/// The lowest 31 bits of the seconds; then perhaps the fraction, with its digits reversed; then, if that was written
/// inverted, the seconds' higher bits.
#[inline]
pub fn take_timestamp(bytes: &mut &[u8]) -> Option<i128> {
    let first = u32::from_be_bytes(take_array(bytes)?);
    let (mut seconds, mut reversed) = (i128::from(first & !HAS_MORE), 0);
    if first & HAS_MORE != 0 {
        reversed = take_int(bytes)?;
        if reversed < 0 {
            reversed = !reversed;
            seconds |= i128::from(i16::try_from(take_vlong(bytes)?).ok()?) << 31;
        }
    }
    let digits = reversed.checked_ilog10().map_or(0, |log| log + 1);
    let nanos = reverse_digits(reversed as u32, digits) * 10u32.pow(9u32.checked_sub(digits)?);
    Some(seconds * i128::from(NANOS_PER_SECOND) + i128::from(nanos))
}

#[inline]
pub fn put_timestamp(out: &mut Vec<u8>, timestamp: i128) {
    let (seconds, nanos) = split_seconds(timestamp);
    let (reversed, high) = (i64::from(if nanos == 0 { 0 } else { reverse_digits(nanos, 9) }), seconds >> 31);
    let has_more = reversed != 0 || high != 0;
    out.extend((seconds as u32 & !HAS_MORE | if has_more { HAS_MORE } else { 0 }).to_be_bytes());
    if high != 0 {
        put_vlong(out, !reversed);
        put_vlong(out, high);
    } else if has_more {
        put_vlong(out, reversed);
    }
}

/// Of at most nine digits.
fn reverse_digits(number: u32, digits: u32) -> u32 {
    (0..digits.min(9)).fold((0, number), |(reversed, rest), _| (reversed * 10 + rest % 10, rest / 10)).0
}

/// Seconds and nanoseconds, of the same sign.
pub fn take_interval(bytes: &mut &[u8]) -> Option<i128> {
    Some(i128::from(take_vlong(bytes)?) * i128::from(NANOS_PER_SECOND) + i128::from(take_int(bytes)?))
}

pub fn put_interval(out: &mut Vec<u8>, nanos: i128) {
    put_vlong(out, (nanos / i128::from(NANOS_PER_SECOND)) as i64);
    put_vlong(out, (nanos % i128::from(NANOS_PER_SECOND)) as i64);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_of_every_width_come_back() {
        let edges = (0..126).flat_map(|bits| [1 << bits, (1 << bits) - 1, -(1 << bits), !(1 << bits)]);
        for value in edges.chain(POWERS_OF_TEN[..38].iter().copied()) {
            for scale in [0, 2, 38] {
                let mut bytes = Vec::new();
                put_decimal(&mut bytes, value, scale);
                assert_eq!(take_decimal(&mut &bytes[..], 38, scale, &mut Misfits::default()), Some(Some(value)));
                assert_eq!(take_decimal(&mut &bytes[..bytes.len() - 1], 38, scale, &mut Misfits::default()), None);
            }
        }
    }

    #[test]
    fn a_decimal_is_fitted_to_its_column() {
        let one_point_28 = b"\x02\x02\x00\x80";
        assert_eq!(take_decimal(&mut &one_point_28[..], 5, 1, &mut Misfits::default()), Some(Some(13)));
        assert_eq!(take_decimal(&mut &one_point_28[..], 3, 3, &mut Misfits::default()), Some(None));
    }

    #[test]
    fn timestamps_come_back_from_year_1_to_9999() {
        for seconds in [-62_135_596_800, -1, 0, 1, (1 << 31) - 1, 1 << 31, 253_402_300_799i128] {
            for nanos in [0, 1, 10, 100_000_000, 120_000_000, 999_999_999] {
                let (timestamp, mut bytes) = (seconds * 1_000_000_000 + nanos, Vec::new());
                put_timestamp(&mut bytes, timestamp);
                assert_eq!(take_timestamp(&mut &bytes[..]), Some(timestamp));
            }
        }
    }
}
