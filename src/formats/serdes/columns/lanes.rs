//! Parses a column's numbers of up to eight bytes side by side. Nothing here branches or looks up a table, so the
//! compiler puts one number in each lane of a vector.

use super::digits::{ZEROS, are_digits, points};
use crate::serdes::Span;
use crate::serdes::marks::vectorised;
use crate::serdes::words::word_at;

/// A number, if `is_valid`: its digits, over a power of ten.
#[derive(Clone, Copy)]
pub struct Short {
    pub is_valid: bool,
    pub negative: bool,
    pub has_point: bool,
    /// As in `007`.
    pub has_leading_zero: bool,
    pub digits: i32,
    pub power: i32,
}

impl Short {
    #[inline(always)]
    fn parse(word: u64, length: u32) -> Self {
        let negative = word & 0xFF == u64::from(b'-');
        let unsigned = (word ^ ZEROS) & !(0xFF * u64::from(negative));
        let values = unsigned << (u64::from(length).wrapping_neg().wrapping_mul(8) & 63);
        let points = points(values);
        let has_point = points != 0;
        // The bytes before the point move up into its place.
        let through_point = if has_point { points ^ (points - 1) } else { 0 };
        let digits = values & !through_point | values << 8 & through_point;
        // A 1 in the point's place, read as a number, is the power.
        let one = if has_point { (points & through_point) >> 7 } else { 1 << 56 };
        let is_valid = are_digits(digits) & (length <= 8) & (length > u32::from(negative) + u32::from(has_point));
        let start = if negative { word >> 8 } else { word };
        let has_leading_zero = (start & 0xFF == u64::from(b'0'))
            & (start >> 8 & 0xFF != u64::from(b'.'))
            & (length > 1 + u32::from(negative));
        Self { is_valid, negative, has_point, has_leading_zero, digits: combine(digits), power: combine(one) }
    }

    #[inline(always)]
    pub fn signed(self, magnitude: i64) -> i64 {
        if self.negative { -magnitude } else { magnitude }
    }

    /// Both parts are exact, so their quotient is rounded correctly.
    #[inline(always)]
    pub fn double(self) -> f64 {
        let magnitude = f64::from(self.digits) / f64::from(self.power);
        if self.negative { -magnitude } else { magnitude }
    }
}

/// The number whose digits are the bytes. Every processor's vectors can multiply these 32-bit halves.
#[inline(always)]
fn combine(values: u64) -> i32 {
    let four = |half: u32| {
        let pairs = half.wrapping_mul(10).wrapping_add(half >> 8) & 0x00FF_00FF;
        (pairs & 0xFF) * 100 + (pairs >> 16)
    };
    (four(values as u32) * 10_000 + four((values >> 32) as u32)) as i32
}

/// A column's values, some of which are yet to be parsed.
pub struct Draft<T> {
    pub values: Vec<T>,
    /// 1 for each of those, and 0 for the others.
    pub pending: Vec<u8>,
}

impl<T: Copy + Default> Draft<T> {
    pub fn blank(rows: usize) -> Self {
        Self { values: vec![T::default(); rows], pending: vec![1; rows] }
    }

    /// `convert` gives a number's value, and whether that is right.
    #[inline(always)]
    pub fn of_short_numbers(bytes: &[u8], spans: &[Span], convert: impl Fn(Short) -> (T, bool)) -> Self {
        let mut draft = Self::blank(spans.len());
        if spans.iter().take(4).any(|span| span.end - span.start <= 8) {
            let word = |span: &Span| word_at(bytes, span.start as usize).unwrap_or(u64::MAX);
            let words: Vec<_> = spans.iter().map(word).collect();
            vectorised(
                #[inline(always)]
                || convert_all(&words, spans, &mut draft.values, &mut draft.pending, convert),
            );
        }
        draft
    }
}

#[inline(always)]
fn convert_all<T>(
    words: &[u64],
    spans: &[Span],
    values: &mut [T],
    pending: &mut [u8],
    convert: impl Fn(Short) -> (T, bool),
) {
    let rows = words.len().min(spans.len()).min(values.len()).min(pending.len());
    for row in 0..rows {
        let short = Short::parse(words[row], spans[row].end - spans[row].start);
        let (value, fits) = convert(short);
        (values[row], pending[row]) = (value, u8::from(!(short.is_valid & fits)));
    }
}

#[cfg(test)]
mod tests {
    use combdb_types::value::parse_double;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(1000))]

        #[test]
        fn agrees_with_the_full_parser(text in "-?[0-9]{0,5}\\.?[0-9]{0,5}|[-0-9./:é]{0,9}") {
            let bytes = format!("{text}1.345678");
            let Draft { values, pending } = Draft::of_short_numbers(bytes.as_bytes(), &[(0..text.len()).into()], |short| (short.double(), true));
            let expected = if text.len() <= 8 { parse_double(text.as_bytes()) } else { None };
            assert_eq!((pending[0] == 0).then(|| values[0].to_bits()), expected.map(f64::to_bits));
        }
    }
}
