//! Integers, booleans and Java's floating-point numbers.

use std::io::Write;

use super::digits::{EIGHT_DIGITS, write_first, write_fraction, write_sign, write_unsigned};
use super::trim;

/// Drops a fraction, so `12.7` is 12. Blanks are not allowed: CAST trims first.
#[inline]
pub fn parse_integer<T: TryFrom<i64>>(text: &[u8]) -> Option<T> {
    let (negative, digits) = split_sign(text);
    let mut magnitude = 0u64;
    for (at, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => magnitude = magnitude.checked_mul(10)?.checked_add(u64::from(byte - b'0'))?,
            b'.' if digits[at + 1..].iter().all(u8::is_ascii_digit) => break,
            _ => return None,
        }
    }
    if matches!(digits, b"" | b".") {
        return None;
    }
    let value = if negative { 0i64.checked_sub_unsigned(magnitude)? } else { i64::try_from(magnitude).ok()? };
    T::try_from(value).ok()
}

/// Whether the text starts with a minus sign, and what follows its sign.
#[inline]
pub(super) fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

/// `true` or `false`, in any case.
pub fn parse_boolean(text: &[u8]) -> Option<bool> {
    match text.len() {
        4 => text.eq_ignore_ascii_case(b"true").then_some(true),
        5 => text.eq_ignore_ascii_case(b"false").then_some(false),
        _ => None,
    }
}

/// As Java's `Double.parseDouble`: blanks around it, a `d` or `f` after it, `NaN` and `Infinity`.
pub fn parse_double(text: &[u8]) -> Option<f64> {
    lexical_core::parse(java_number(text)?).ok()
}

pub fn parse_float(text: &[u8]) -> Option<f32> {
    lexical_core::parse(java_number(text)?).ok()
}

fn java_number(text: &[u8]) -> Option<&[u8]> {
    match trim(text) {
        number @ [.., b'0'..=b'9' | b'.'] => Some(number),
        [number @ .., b'd' | b'D' | b'f' | b'F'] if matches!(number, [.., b'0'..=b'9' | b'.']) => Some(number),
        word => matches!(split_sign(word).1, b"NaN" | b"Infinity").then_some(word),
    }
}

#[inline(always)]
pub fn write_integer(out: &mut Vec<u8>, value: i64) {
    write_sign(out, value < 0);
    write_unsigned(out, value.unsigned_abs());
}

#[inline]
pub fn write_boolean(out: &mut Vec<u8>, value: bool) {
    write_first(out, [*b"false", *b"true "][usize::from(value)], 5 - usize::from(value));
}

/// As Java's `Double.toString`: `100.0`, `0.001`, `1.0E7`, `1.0E-4`.
#[inline(always)]
pub fn write_double(out: &mut Vec<u8>, value: f64) {
    // No two numbers of 15 digits are the same double, so if these read back, no others are shorter.
    let digits = (value.abs().min(1e7) * 1e8 + 0.5) as i64;
    if (digits as f64 / 1e8 == value.abs()) & ((100_000..1_000_000_000_000_000).contains(&digits) | (digits == 0)) {
        write_sign(out, value.is_sign_negative());
        write_unsigned(out, digits as u64 / EIGHT_DIGITS);
        out.push(b'.');
        write_fraction(out, (digits as u64 % EIGHT_DIGITS) as u32, 1);
    } else {
        write_any_double(out, value);
    }
}

fn write_any_double(out: &mut Vec<u8>, value: f64) {
    match whole_digits(value, f64::MANTISSA_DIGITS) {
        Some(whole) => write_java_number(out, value, itoa::Buffer::new().format(whole), false),
        None => write_java_number(out, value, ryu::Buffer::new().format(value), value.is_subnormal()),
    }
}

pub fn write_float(out: &mut Vec<u8>, value: f32) {
    match whole_digits(value.into(), f32::MANTISSA_DIGITS) {
        Some(whole) => write_java_number(out, value.into(), itoa::Buffer::new().format(whole), false),
        None => write_java_number(out, value.into(), ryu::Buffer::new().format(value), value.is_subnormal()),
    }
}

/// The Javas that Hive runs on, up to 18, do not seek the shortest digits of a large number that fits a long. They
/// round off only those that are worth less than a quarter of the gap to the next number.
fn whole_digits(value: f64, bits: u32) -> Option<i128> {
    let whole = value.abs() as u64;
    if whole >= 1 << 63 {
        return None;
    }
    let quarter_gap = (1_u64 << (whole >> bits).checked_ilog2()?) / 2;
    let unit = 10_u64.pow(quarter_gap.checked_ilog10().unwrap_or(0));
    Some(i128::from((whole + unit / 2) / unit * unit) * value.signum() as i128)
}

fn write_java_number(out: &mut Vec<u8>, value: f64, shortest: &str, subnormal: bool) {
    if value == 0.0 || value.is_nan() || (1e-3..1e7).contains(&value.abs()) {
        return out.extend_from_slice(shortest.as_bytes());
    }
    if value.is_infinite() {
        return out.extend_from_slice(if value < 0.0 { b"-Infinity" } else { b"Infinity" });
    }
    if subnormal && !shortest.contains('.') {
        // Java always shows two digits, and down here the second is not 0. A `Vec` takes every write.
        let _ = write!(out, "{value:.1E}");
        return;
    }
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((shortest, "0"));
    let (negative, mantissa) = split_sign(mantissa.as_bytes());
    let point = memchr::memchr(b'.', mantissa).unwrap_or(mantissa.len());
    let significant = |byte: &u8| matches!(byte, b'1'..=b'9');
    let first = mantissa.iter().position(significant).unwrap_or(0);
    let last = mantissa.iter().rposition(significant).unwrap_or(0);
    if negative {
        out.push(b'-');
    }
    out.extend_from_slice(&[mantissa[first], b'.']);
    out.extend(mantissa[first + 1..=last].iter().filter(|&&byte| byte != b'.'));
    if first == last {
        out.push(b'0');
    }
    out.push(b'E');
    let shift = point as i64 - first as i64 - i64::from(first < point);
    write_integer(out, parse_integer(exponent.as_bytes()).unwrap_or(0) + shift);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::printed;

    #[test]
    fn integers_drop_fractions_and_refuse_overflow() {
        let int = |text: &str| parse_integer::<i32>(text.as_bytes());
        assert_eq!(["12.7", "-12.7", "12.", ".5", "+5", "007"].map(int), [12, -12, 12, 0, 5, 7].map(Some));
        assert_eq!(["", "-", ".", " 12", "1e3", "12.x", "2147483648", "1,000"].map(int), [None; 8]);
        assert_eq!(parse_integer(b"-9223372036854775808"), Some(i64::MIN));
        assert_eq!(parse_integer::<i64>(b"9223372036854775808"), None);
    }

    #[test]
    fn doubles_parse_as_in_java() {
        let double = |text: &str| parse_double(text.as_bytes());
        assert_eq!([" 12 ", "1e3", "1d", "2.F", ".5", "+5"].map(double), [12.0, 1e3, 1.0, 2.0, 0.5, 5.0].map(Some));
        assert_eq!(double("-Infinity"), Some(f64::NEG_INFINITY));
        assert!(double("NaN").is_some_and(f64::is_nan));
        assert_eq!(["", ".", "-inf", "nan", "1e", "0x1F", "d"].map(double), [None; 7]);
    }

    #[test]
    fn doubles_print_as_in_java() {
        let doubles = ["100.0", "9999999.0", "1.0E7", "0.001", "1.0E-4", "-0.0", "-1.2345E-5", "1.23456789E8"];
        for text in doubles.into_iter().chain([
            "1.5E300",
            "4.9E-324",
            "NaN",
            "-Infinity",
            "1.00000005E7",
            "1.23456789012345677E18",
        ]) {
            assert_eq!(printed(|out| write_double(out, text.parse().unwrap())), text);
        }
        for text in [
            "0.1",
            "0.001",
            "1.0E10",
            "3.4028235E38",
            "1.4E-45",
            "1.0E-6",
            "1.23456794E9",
            "-2.14748365E9",
            "3.3554448E7",
        ] {
            assert_eq!(printed(|out| write_float(out, text.parse().unwrap())), text);
        }
    }
}
