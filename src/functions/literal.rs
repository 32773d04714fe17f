//! Literals from their text.

use combdb_types::HiveType;
use combdb_types::value::parse_decimal;
use datafusion_common::ScalarValue;

use crate::decimal::trimmed;
use crate::error::bail;
use crate::{Environment, Result, Typed, cast};

/// A literal such as `10Y`, `1e3` or `DATE '2020-01-02'`, from its text without suffix. Bad text is an error.
pub fn literal(text: &str, ty: &HiveType, environment: &Environment) -> Result<Typed> {
    let value = cast(Typed::string(text), ty, environment)?;
    if value.is_null() || ty.is_integer() && text.contains('.') {
        bail!("'{text}' is not a valid {ty}");
    }
    Ok(value)
}

/// A literal such as `1.50` or `2BD`, from its text without suffix, in the smallest DECIMAL that holds it.
///
/// Digits of the fraction that do not fit are rounded off. More than 38 whole digits are an error.
pub fn decimal_literal(text: &str) -> Result<Typed> {
    let parse = |scale| parse_decimal(text.as_bytes(), HiveType::MAX_PRECISION, scale);
    let Some(whole) = parse(0) else { bail!("'{text}' is not a valid decimal") };
    // The whole part was rounded, and may have gained a digit.
    let finest = HiveType::MAX_PRECISION + 1 - digit_count(whole);
    let fitting = (0..=finest).rev().find_map(|scale| Some((parse(scale)?, scale)));
    let (value, scale) = fitting.map_or((whole, 0), |(value, scale)| trimmed(value, scale));
    let precision = digit_count(value).max(scale);
    Ok(Typed::literal(
        ScalarValue::Decimal128(Some(value), precision, scale as i8),
        HiveType::decimal(precision, scale),
    ))
}

pub(crate) fn digit_count(value: i128) -> u8 {
    value.unsigned_abs().checked_ilog10().map_or(1, |log| log as u8 + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_literal_has_the_smallest_type() {
        let nines = format!("0.{}", "9".repeat(38));
        for (text, precision, scale) in
            [("1.50", 2, 1), ("0.05", 2, 2), ("100", 3, 0), ("0.0", 1, 0), ("-1e-3", 3, 3), (&nines, 38, 38)]
        {
            assert_eq!(decimal_literal(text).unwrap().ty, HiveType::decimal(precision, scale), "{text}");
        }
        assert!(decimal_literal("1e38").is_err());
    }
}
