//! Parses the usual spellings of numbers, dates and timestamps eight bytes at a time, with few branches. Each function
//! reads past its span, and gives `None` for anything unusual, which the caller then parses in full.

use combdb_types::value::civil::{self, NANOS_PER_SECOND};

use crate::serdes::Span;
use crate::serdes::words::{first_equal, repeated, word_at};

pub const ZEROS: u64 = repeated(b'0');

pub const POWERS_OF_TEN: [u64; 20] = {
    let mut powers = [0; 20];
    let mut exponent = 0;
    while exponent < powers.len() {
        powers[exponent] = 10u64.pow(exponent as u32);
        exponent += 1;
    }
    powers
};

/// Whether each byte is from 0 to 9.
#[inline(always)]
pub fn are_digits(values: u64) -> bool {
    (values.wrapping_add(repeated(0x76)) | values) & repeated(0x80) == 0
}

/// The number whose digits are the bytes, the lowest byte first.
#[inline(always)]
fn combine(values: u64) -> Option<u64> {
    let pairs = (values.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    are_digits(values).then_some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

/// One to eight bytes less `'0'`, with zeros before them.
#[inline(always)]
fn aligned(bytes: &[u8], start: usize, length: usize) -> Option<u64> {
    Some((word_at(bytes, start)? ^ ZEROS) << (64 - 8 * length))
}

/// One to eighteen digits.
#[inline(always)]
fn unsigned(bytes: &[u8], start: usize, length: usize) -> Option<u64> {
    let last = |count: usize| combine(word_at(bytes, start + length - count)? ^ ZEROS);
    match length {
        1..=8 => combine(aligned(bytes, start, length)?),
        9..=16 => Some(combine(aligned(bytes, start, length - 8)?)? * 100_000_000 + last(8)?),
        17..=18 => {
            Some((combine(aligned(bytes, start, length - 16)?)? * 100_000_000 + last(16)?) * 100_000_000 + last(8)?)
        }
        _ => None,
    }
}

/// Whether there is a minus sign, and the start and length of what follows it.
#[inline(always)]
fn signed(bytes: &[u8], span: Span) -> Option<(bool, usize, usize)> {
    let negative = *bytes.get(span.start as usize)? == b'-';
    let start = span.start as usize + usize::from(negative);
    Some((negative, start, (span.end as usize).wrapping_sub(start)))
}

#[inline(always)]
pub fn integer(bytes: &[u8], span: Span) -> Option<i64> {
    let (negative, start, length) = signed(bytes, span)?;
    let value = unsigned(bytes, start, length)? as i64;
    Some(if negative { -value } else { value })
}

/// A number of at most 18 digits, with or without a point.
pub struct Fixed {
    pub negative: bool,
    pub digits: u64,
    /// How many of the digits follow the point.
    pub scale: usize,
}

/// Finds the first point in bytes less `'0'`.
#[inline(always)]
pub fn points(values: u64) -> u64 {
    first_equal(values, b'.' ^ b'0')
}

#[inline(always)]
pub fn fixed(bytes: &[u8], span: Span) -> Option<Fixed> {
    let (negative, start, length) = signed(bytes, span)?;
    if length > 19 {
        return None;
    }
    let point_from = |at: usize| Some(at + points(word_at(bytes, start + at)? ^ ZEROS).trailing_zeros() as usize / 8);
    let point = point_from(0).filter(|&point| point < 8).or_else(|| point_from(8))?;
    if point >= length || point >= 16 {
        return Some(Fixed { negative, digits: unsigned(bytes, start, length)?, scale: 0 });
    }
    let scale = length - point - 1;
    let fraction = unsigned(bytes, start + point + 1, scale)?;
    Some(Fixed { negative, digits: unsigned(bytes, start, point)? * POWERS_OF_TEN[scale] + fraction, scale })
}

/// Takes eight bytes laid out as `pattern`, where `0` stands for any digit. Gives each digit times ten plus the next.
#[inline(always)]
fn digit_pairs(bytes: &[u8], at: usize, pattern: &[u8; 8]) -> Option<[u8; 8]> {
    let separators = u64::from_le_bytes(pattern.map(|byte| if byte == b'0' { 0 } else { 0xFF }));
    let values = word_at(bytes, at)? ^ u64::from_le_bytes(*pattern);
    (are_digits(values) & (values & separators == 0)).then(|| (values * 10 + (values >> 8)).to_le_bytes())
}

#[inline(always)]
fn date_at(bytes: &[u8], at: usize) -> Option<i32> {
    let [century, ..] = digit_pairs(bytes, at, b"0000-00-")?;
    let [year, _, _, month, _, _, day, _] = digit_pairs(bytes, at + 2, b"00-00-00")?;
    civil::checked_days(u16::from(century) * 100 + u16::from(year), month, day)
}

/// `2020-01-02`.
#[inline(always)]
pub fn date(bytes: &[u8], span: Span) -> Option<i32> {
    (span.end - span.start == 10).then(|| date_at(bytes, span.start as usize))?
}

/// `2020-01-02 03:04:05`, and up to nine digits after a point. `separators` may stand between the date and the time.
#[inline(always)]
pub fn timestamp(bytes: &[u8], span: Span, separators: [u8; 2]) -> Option<i128> {
    let (start, text) = (span.start as usize, bytes.get(span.range())?);
    let nanos = match text.get(19..)? {
        [] => 0,
        [b'.', fraction @ ..] if fraction.len() <= 9 => {
            unsigned(bytes, start + 20, fraction.len())? * POWERS_OF_TEN[9 - fraction.len()]
        }
        _ => return None,
    };
    let [hour, _, _, minute, _, _, second, _] = digit_pairs(bytes, start + 11, b"00:00:00")?;
    if !separators.contains(&text[10]) || hour > 23 || minute > 59 || second > 59 {
        return None;
    }
    let seconds = (i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second);
    Some(civil::join_timestamp(date_at(bytes, start)?, seconds * NANOS_PER_SECOND + nanos as i64))
}

/// `2020-01-02T03:04:05Z`, with the digits after a point that [`timestamp`] takes.
#[inline(always)]
pub fn utc_instant(bytes: &[u8], span: Span) -> Option<i128> {
    let (b'Z', _) = bytes.get(span.range())?.split_last()? else { return None };
    timestamp(bytes, Span { end: span.end - 1, ..span }, [b' ', b'T'])
}

#[cfg(test)]
mod tests {
    use combdb_types::value;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn padded(text: &str) -> (Vec<u8>, Span) {
        (format!("1{text}1.345678901234567").into_bytes(), (1..1 + text.len()).into())
    }

    proptest! {
        #![proptest_config(seeded(1000))]

        #[test]
        fn numbers_agree_with_the_full_parsers(text in "-?[0-9]{0,20}|-?[0-9]{0,10}\\.[0-9]{0,10}|[-0-9./:é]{0,9}") {
            let (bytes, span) = padded(&text);
            if let Some(integer) = integer(&bytes, span) {
                assert_eq!(Some(integer), value::parse_integer(text.as_bytes()));
            }
            if let Some(Fixed { negative, digits, scale }) = fixed(&bytes, span) {
                let unscaled = if negative { -i128::from(digits) } else { digits.into() };
                let expected = value::parse_decimal(text.as_bytes(), 38, 19);
                assert_eq!(value::rescale_decimal(unscaled, scale as i32, 38, 19), expected);
            }
        }

        #[test]
        fn times_agree_with_the_full_parsers(days in -719_162..2_932_897, nanos in 0..civil::NANOS_PER_DAY, cut in 0..10usize) {
            let nanos = civil::join_timestamp(days, nanos - nanos % POWERS_OF_TEN[cut] as i64);
            let mut text = Vec::new();
            value::write_timestamp(&mut text, nanos);
            let (bytes, span) = padded(str::from_utf8(&text).unwrap());
            assert_eq!(timestamp(&bytes, span, [b' '; 2]), Some(nanos));
            assert_eq!(date(&bytes, (1..11).into()), Some(days));
        }
    }

    #[test]
    fn usual_numbers_take_the_short_way() {
        for text in ["7", "-17", "0.04", "21168.23", "104949.50", "123456789.123", "123456789012345678"] {
            let (bytes, span) = padded(text);
            assert!(fixed(&bytes, span).is_some(), "{text}");
        }
    }

    #[test]
    fn dates_that_do_not_exist_take_the_long_way() {
        for text in ["2021-02-29", "2020-13-01", "2020-00-10", "2020-04-31", "2020/01/02", "2020-01-00"] {
            let (bytes, span) = padded(text);
            assert_eq!(date(&bytes, span), None, "{text}");
        }
    }
}
