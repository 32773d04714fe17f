//! Decimals, held as their unscaled digits. Rounding is half away from zero.

use super::digits::{ZEROS, spread, write_first, write_sign, write_unsigned};
use super::number::split_sign;
use super::{parse_integer, trim};

pub const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

#[inline]
pub fn fits_precision(value: i128, precision: u8) -> bool {
    POWERS_OF_TEN.get(usize::from(precision)).is_some_and(|&limit| value.unsigned_abs() < limit as u128)
}

/// Moves a value to another scale. `None` if it then has more than `precision` digits.
#[inline]
pub fn rescale_decimal(value: i128, from_scale: i32, precision: u8, scale: u8) -> Option<i128> {
    let shift = i64::from(scale) - i64::from(from_scale);
    let rescaled = match POWERS_OF_TEN.get(shift.unsigned_abs() as usize) {
        _ if shift == 0 || value == 0 => value,
        Some(&power) if shift > 0 => value.checked_mul(power)?,
        Some(&power) => value / power + value % power / (power / 2),
        None if shift > 0 => return None,
        None => 0,
    };
    fits_precision(rescaled, precision).then_some(rescaled)
}

/// Takes blanks around the number, an exponent, and any number of digits.
pub fn parse_decimal(text: &[u8], precision: u8, scale: u8) -> Option<i128> {
    let (negative, text) = split_sign(trim(text));
    let (whole, rest) = split_digits(text);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
    let exponent = match rest {
        _ if whole.is_empty() && fraction.is_empty() => return None,
        [] => 0,
        [b'e' | b'E', exponent @ ..] if !exponent.contains(&b'.') => parse_integer::<i32>(exponent)?,
        _ => return None,
    };
    let Ok(kept) = usize::try_from(whole.len() as i64 + i64::from(exponent) + i64::from(scale)) else {
        return Some(0);
    };
    let mut digits = whole.iter().chain(fraction).map(|digit| i128::from(digit - b'0'));
    let mut value = 0;
    for digit in digits.by_ref().take(kept) {
        if value >= POWERS_OF_TEN[37] {
            return None;
        }
        value = value * 10 + digit;
    }
    value += i128::from(digits.next().is_some_and(|digit| digit >= 5));
    let missing = kept.saturating_sub(whole.len() + fraction.len());
    if missing > 0 && value != 0 {
        value = value.checked_mul(*POWERS_OF_TEN.get(missing)?)?;
    }
    fits_precision(value, precision).then_some(if negative { -value } else { value })
}

pub(super) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

/// With all of its scale's digits, as a column shows it: `1.50`.
#[inline(always)]
pub fn write_decimal(out: &mut Vec<u8>, value: i128, scale: u8) {
    write_sign(out, value < 0);
    let (Ok(magnitude), 1..=8) = (u64::try_from(value.unsigned_abs()), scale) else {
        return write_any_decimal(out, value.unsigned_abs(), scale);
    };
    let power = POWERS_OF_TEN[usize::from(scale)] as u64;
    write_unsigned(out, magnitude / power);
    out.push(b'.');
    let fraction = (spread((magnitude % power) as u32) | ZEROS) >> (64 - 8 * scale);
    write_first(out, fraction.to_le_bytes(), scale.into());
}

fn write_any_decimal(out: &mut Vec<u8>, magnitude: u128, scale: u8) {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(magnitude) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(magnitude),
    };
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale.into()));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + usize::from(scale) - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// Without trailing zeros, as inside an array: `1.5`.
pub fn write_decimal_trimmed(out: &mut Vec<u8>, value: i128, scale: u8) {
    write_decimal(out, value, scale);
    if scale > 0 {
        while out.pop_if(|byte| *byte == b'0').is_some() {}
        out.pop_if(|byte| *byte == b'.');
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::printed;

    #[test]
    fn parsing_rounds_and_checks_precision() {
        let decimal = |text: &str| parse_decimal(text.as_bytes(), 5, 2);
        let texts = [" 12 ", "-1.005", ".5", "12.", "1e2", "125e-3", "0e99", "1e-99", "0000000999.994", "5e-3"];
        assert_eq!(texts.map(decimal), [1200, -101, 50, 1200, 10000, 13, 0, 0, 99999, 1].map(Some));
        assert_eq!(["999.995", "1e3", "", ".", "1e", "1d", "NaN", "1e2000000000"].map(decimal), [None; 8]);
        assert_eq!(parse_decimal("9".repeat(38).as_bytes(), 38, 0), Some(POWERS_OF_TEN[38] - 1));
        assert_eq!(parse_decimal("9".repeat(39).as_bytes(), 38, 0), None);
    }

    #[test]
    fn rescaling_rounds_half_away_from_zero() {
        assert_eq!([15, 14, -15, -14].map(|value| rescale_decimal(value, 1, 1, 0)), [2, 1, -2, -1].map(Some));
        assert_eq!(rescale_decimal(95, 1, 1, 0), None);
        assert_eq!(rescale_decimal(7, -1, 4, 2), Some(7000));
    }

    #[test]
    fn printing_pads_or_trims() {
        assert_eq!(printed(|out| write_decimal(out, -5, 3)), "-0.005");
        assert_eq!(printed(|out| write_decimal(out, 1500, 2)), "15.00");
        assert_eq!(printed(|out| write_decimal_trimmed(out, 1000, 2)), "10");
        assert_eq!(printed(|out| write_decimal_trimmed(out, 0, 2)), "0");
    }
}
