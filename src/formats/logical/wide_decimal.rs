//! Decimals that are declared with more digits than Hive's 38. Kafka Connect declares 64 unless it is told otherwise,
//! and the values seldom have as many.

use combdb_types::HiveType;
use combdb_types::value::{parse_decimal, rescale_decimal};

use crate::Misfits;
use crate::io::wire::unscaled_decimal;

/// Over a thousand digits. The time to print a value grows with the square of its length.
const MAX_BYTES: usize = 512;

/// The type of a file's decimal, if no table says otherwise.
pub fn decimal_type(precision: u8, scale: u8) -> HiveType {
    const MOST: u8 = HiveType::MAX_PRECISION;
    match (precision, scale) {
        (..=MOST, _) => HiveType::decimal(precision, scale),
        (_, ..MOST) => HiveType::decimal(MOST, scale),
        // Its own scale would leave no digit before the point.
        _ => HiveType::decimal(MOST, 18),
    }
}

/// Brings big-endian two's complement digits of any length to a column's precision and scale.
#[inline]
pub fn fit_decimal(stored: &[u8], stored_scale: u8, precision: u8, scale: u8, misfits: &mut Misfits) -> Option<i128> {
    let Ok(digits) = unscaled_decimal(stored) else {
        return fit_long_decimal(stored, stored_scale, precision, scale, misfits);
    };
    let value = rescale_decimal(digits, stored_scale.into(), precision, scale);
    if value.is_none() {
        misfits.add_decimal(digits, stored_scale.into());
    }
    value
}

#[cold]
fn fit_long_decimal(stored: &[u8], stored_scale: u8, precision: u8, scale: u8, misfits: &mut Misfits) -> Option<i128> {
    let text = match stored.len() {
        ..=MAX_BYTES => format!("{}E-{stored_scale}", print_integer(stored)),
        length => format!("a number of {length} bytes"),
    };
    let value = parse_decimal(text.as_bytes(), precision, scale);
    if value.is_none() {
        misfits.add(Misfits::READ_AS_NULL, |out| out.extend(text.bytes()));
    }
    value
}

fn print_integer(stored: &[u8]) -> String {
    const LIMB: u64 = 10_u64.pow(16);
    let is_negative = stored.first().is_some_and(|&byte| byte >= 0x80);
    // Sixteen digits each, the lowest first.
    let mut limbs = vec![0];
    let mut multiply_add = |factor: u64, mut carry: u64| {
        for limb in &mut limbs {
            let sum = *limb * factor + carry;
            (*limb, carry) = (sum % LIMB, sum / LIMB);
        }
        if carry > 0 {
            limbs.push(carry);
        }
    };
    for &byte in stored {
        multiply_add(256, u64::from(if is_negative { !byte } else { byte }));
    }
    multiply_add(1, is_negative.into());
    let mut text = format!("{}{}", if is_negative { "-" } else { "" }, limbs.pop().unwrap_or(0));
    text.extend(limbs.iter().rev().map(|limb| format!("{limb:016}")));
    text
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::i256;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn prints_any_integer(bytes: [u8; 32], shift: u8) {
            let value = i256::from_be_bytes(bytes) >> shift;
            prop_assert_eq!(print_integer(&value.to_be_bytes()), value.to_string());
        }
    }

    #[test]
    fn a_long_value_is_rounded_to_its_column_or_counted() {
        let stored = i256::from_string(&format!("-1255{}", "0".repeat(60))).unwrap().to_be_bytes();
        let mut misfits = Misfits::default();
        assert_eq!(fit_decimal(&stored, 63, 5, 2, &mut misfits), Some(-126));
        assert!(misfits.is_empty());
        assert_eq!(fit_decimal(&stored, 2, 38, 2, &mut misfits), None);
        assert!(!misfits.is_empty());
    }
}
