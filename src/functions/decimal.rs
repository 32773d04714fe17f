//! Exact arithmetic and rounding on the unscaled digits of decimals.

use std::cmp::Ordering;

use arrow::datatypes::{ArrowNativeTypeOp, i256};
use combdb_types::value::{POWERS_OF_TEN, fits_precision, rescale_decimal};

use crate::rules::{Arithmetic, Digits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// Half away from zero.
    HalfUp,
    HalfEven,
    TowardZero,
    Floor,
    Ceiling,
}

impl Rounding {
    /// Drops the last `digits` digits.
    #[inline]
    pub fn drop_digits(self, value: i128, digits: u32) -> i128 {
        let Some(&unit) = POWERS_OF_TEN.get(digits as usize) else { return 0 };
        let (quotient, rest) = divide(value, unit);
        let against_half = rest.abs().cmp(&(unit - rest.abs()));
        let away_from_zero = match self {
            Self::HalfUp => against_half.is_ge(),
            Self::HalfEven => against_half.is_gt() || against_half.is_eq() && quotient & 1 == 1,
            Self::TowardZero => false,
            Self::Floor => rest < 0,
            Self::Ceiling => rest > 0,
        };
        quotient + if away_from_zero { rest.signum() } else { 0 }
    }

    /// Rounds the shortest decimal that names `value`, as `BigDecimal.valueOf` does: 2.675 goes up.
    #[inline]
    pub fn double(self, value: f64, places: i32) -> f64 {
        match self.scaled(value, places) {
            Some(rounded) => rounded / EXACT_POWERS[places as usize] + 0.0,
            None => self.by_digits(value, places).unwrap_or(value),
        }
    }

    /// `value * 10^places`, rounded, if that is far enough from where the rounding turns to be sure of in doubles.
    #[inline]
    pub fn scaled(self, value: f64, places: i32) -> Option<f64> {
        let scaled = value * EXACT_POWERS.get(places as usize)?;
        let (rounded, doubt) = match self {
            Self::TowardZero => (scaled.trunc(), (scaled - scaled.round()).abs()),
            _ => (scaled.round(), (scaled.fract().abs() - 0.5).abs()),
        };
        (doubt > scaled.abs() * 1e-15).then_some(rounded)
    }

    fn by_digits(self, value: f64, places: i32) -> Option<f64> {
        // To cut digits off, Hive takes the exact value: 0.29 is a little less.
        let text = if self == Self::TowardZero { format!("{value:.36e}") } else { format!("{value:e}") };
        let (mantissa, exponent) = text.split_once('e')?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let scale = fraction.len() as i64 - exponent.parse::<i64>().ok()?;
        let excess = u32::try_from(scale - i64::from(places)).ok()?;
        let digits = self.drop_digits(format!("{whole}{fraction}").parse().ok()?, excess);
        format!("{digits}e{}", -i64::from(places)).parse().ok()
    }
}

/// The powers of ten that a double holds exactly.
const EXACT_POWERS: [f64; 23] = {
    let mut powers = [1.0; 23];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10.0;
        exponent += 1;
    }
    powers
};

/// Quotient and remainder. Most values fit 64 bits, where division is one instruction.
#[inline]
fn divide(value: i128, divisor: i128) -> (i128, i128) {
    match (i64::try_from(value), i64::try_from(divisor)) {
        (Ok(value), Ok(divisor @ 1..)) => ((value / divisor).into(), (value % divisor).into()),
        _ => (value.wrapping_div(divisor), value.wrapping_rem(divisor)),
    }
}

/// The nearest double.
#[inline]
pub fn to_double(value: i128, scale: u8) -> f64 {
    match EXACT_POWERS.get(usize::from(scale)) {
        Some(unit) if value.unsigned_abs() < 1 << f64::MANTISSA_DIGITS => value as i64 as f64 / unit,
        _ => format!("{value}e-{scale}").parse().unwrap_or(f64::NAN),
    }
}

/// The digits and scale of a decimal without trailing zeros, as Hive holds it.
pub fn trimmed(mut value: i128, mut scale: u8) -> (i128, u8) {
    while scale > 0 && value % 10 == 0 {
        (value, scale) = (value / 10, scale - 1);
    }
    (value, scale)
}

fn widen(value: i128, shift: u8) -> Option<i256> {
    i256::from_i128(value).checked_mul(i256::from_i128(10).checked_pow(shift.into())?)
}

fn divide_half_up(value: i256, divisor: i256) -> Option<i128> {
    let carry = value.checked_rem(divisor)?.checked_mul(i256::from_i128(2))?.checked_div(divisor)?;
    value.checked_div(divisor)?.checked_add(carry)?.to_i128()
}

pub fn compare(left: i128, left_scale: u8, right: i128, right_scale: u8) -> Ordering {
    let scale = left_scale.max(right_scale);
    widen(left, scale - left_scale).cmp(&widen(right, scale - right_scale))
}

/// An operation whose result may need rounding or overflow, which gives `None`.
#[derive(Clone, Copy)]
pub struct Checked {
    pub left: Digits,
    pub right: Digits,
    pub result: Digits,
}

impl Checked {
    #[inline]
    pub fn multiply(self, left: i128, right: i128) -> Option<i128> {
        let scale = self.left.scale + self.right.scale;
        match (i64::try_from(left), i64::try_from(right)) {
            (Ok(left), Ok(right)) => self.narrow(i128::from(left) * i128::from(right), scale),
            _ => self.narrow_wide(i256::from_i128(left).wrapping_mul(i256::from_i128(right)), scale),
        }
    }

    #[inline]
    pub fn divide(self, left: i128, right: i128) -> Option<i128> {
        if right == 0 {
            return None;
        }
        let shift = self.result.scale + self.right.scale - self.left.scale;
        let quotient = match POWERS_OF_TEN.get(usize::from(shift)).and_then(|&unit| left.checked_mul(unit)) {
            Some(left) => {
                let (quotient, rest) = divide(left, right);
                let away_from_zero = rest.unsigned_abs() >= right.unsigned_abs() - rest.unsigned_abs();
                quotient + if away_from_zero { left.signum() * right.signum() } else { 0 }
            }
            None => divide_half_up(widen(left, shift)?, i256::from_i128(right))?,
        };
        fits_precision(quotient, self.result.precision).then_some(quotient)
    }

    /// An operation on operands that are first brought to one scale.
    #[inline]
    pub fn aligned(self, operation: Arithmetic, left: i128, right: i128) -> Option<i128> {
        let scale = self.left.scale.max(self.right.scale);
        let (left_shift, right_shift) = (scale - self.left.scale, scale - self.right.scale);
        let align = |value: i128, shift: u8| value.checked_mul(POWERS_OF_TEN[usize::from(shift)]);
        let narrow = align(left, left_shift).zip(align(right, right_shift));
        match narrow.and_then(|(left, right)| aligned(operation, left, right)) {
            Some(exact) => self.narrow(exact, scale),
            None => self.narrow_wide(aligned(operation, widen(left, left_shift)?, widen(right, right_shift)?)?, scale),
        }
    }

    #[inline]
    fn narrow(self, exact: i128, scale: u8) -> Option<i128> {
        rescale_decimal(exact, scale.into(), self.result.precision, self.result.scale)
    }

    #[cold]
    fn narrow_wide(self, exact: i256, scale: u8) -> Option<i128> {
        self.narrow(divide_half_up(exact, widen(1, scale - self.result.scale)?)?, self.result.scale)
    }
}

#[inline]
fn aligned<T: ArrowNativeTypeOp>(operation: Arithmetic, left: T, right: T) -> Option<T> {
    match operation {
        Arithmetic::Subtract => left.sub_checked(right),
        Arithmetic::Remainder => left.mod_checked(right),
        Arithmetic::PositiveRemainder => left.mod_checked(right).ok()?.add_checked(right).ok()?.mod_checked(right),
        _ => left.add_checked(right),
    }
    .ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn rounds_by_each_rule() {
        let round = |rule: Rounding| [25, 35, -25, 21, -21].map(|value| rule.drop_digits(value, 1));
        assert_eq!(round(Rounding::HalfUp), [3, 4, -3, 2, -2]);
        assert_eq!(round(Rounding::HalfEven), [2, 4, -2, 2, -2]);
        assert_eq!(round(Rounding::Floor), [2, 3, -3, 2, -3]);
        assert_eq!(round(Rounding::Ceiling), [3, 4, -2, 3, -2]);
        assert_eq!(Rounding::HalfUp.double(2.675, 2), 2.68);
        assert_eq!(Rounding::HalfUp.double(1250.0, -2), 1300.0);
    }

    proptest! {
        #![proptest_config(crate::canonical::tests::seeded())]

        #[test]
        fn the_quick_rounding_of_doubles_agrees_with_the_exact(digits in -99_999_999..99_999_999, places in 0..6) {
            let value = f64::from(digits) / 1e4;
            for rule in [Rounding::HalfUp, Rounding::HalfEven, Rounding::TowardZero] {
                prop_assert_eq!(rule.double(value, places), rule.by_digits(value, places).unwrap_or(value));
            }
        }

        #[test]
        fn narrow_and_wide_division_agree(left in any::<i64>(), right in any::<i32>()) {
            let digits = |precision, scale| Digits { precision, scale };
            let division = Checked { left: digits(20, 2), right: digits(10, 1), result: digits(38, 13) };
            let wide = divide_half_up(widen(left.into(), 12).unwrap(), i256::from_i128(right.into()));
            prop_assert_eq!(division.divide(left.into(), right.into()), wide);
        }
    }
}
