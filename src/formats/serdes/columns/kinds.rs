//! Tells what kinds of value a column of text holds, and so which type reads them all without loss.

use combdb_types::HiveType;
use combdb_types::value::evident::{self, Moment};
use combdb_types::value::trim;

use super::digits::{self, Fixed};
use super::lanes::Draft;
use super::spellings::Spellings;
use crate::serdes::Span;

/// It fits a BIGINT.
const INTEGER: u16 = 1;
const WIDE_INTEGER: u16 = 1 << 1;
const FRACTION: u16 = 1 << 2;
/// `1.234`, in a file from where that may mean 1234.
const MAYBE_GROUPED: u16 = 1 << 3;
/// It has an exponent, or is NaN or infinite.
const FLOATING: u16 = 1 << 4;
/// A DOUBLE would change its digits.
const TOO_PRECISE: u16 = 1 << 5;
const BOOLEAN: u16 = 1 << 6;
const DATE: u16 = 1 << 7;
const TIMESTAMP: u16 = 1 << 8;
const INSTANT: u16 = 1 << 9;
const TEXT: u16 = 1 << 10;

const NUMBERS: u16 = INTEGER | WIDE_INTEGER | FRACTION | MAYBE_GROUPED | FLOATING | TOO_PRECISE;

/// A DOUBLE keeps any number of so many digits, and prints none of more than [`MOST_DOUBLE_DIGITS`].
const SAFE_DOUBLE_DIGITS: usize = 15;
const MOST_DOUBLE_DIGITS: usize = 17;
/// The digits of short numbers are not counted.
const SHORT_DIGITS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Kinds {
    seen: u16,
    /// The most digits before the point, and after it.
    whole_digits: usize,
    scale: usize,
    /// The value that made text of a column which had none before.
    pub first_text: Option<String>,
}

impl Kinds {
    pub fn text() -> Self {
        Self { seen: TEXT, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.seen == 0
    }

    /// No further value can change its type.
    pub fn is_text(&self) -> bool {
        self.has(TEXT)
    }

    /// Whether any value was no text.
    pub fn has_typed_values(&self) -> bool {
        self.has(!TEXT)
    }

    pub fn has_fractions(&self) -> bool {
        self.has(FRACTION) && !self.is_text()
    }

    fn has(&self, kinds: u16) -> bool {
        self.seen & kinds != 0
    }

    /// VOID if there has been no value.
    pub fn ty(&self) -> HiveType {
        let has_only = |kinds: u16| !self.has(!kinds);
        let fits_decimal = self.whole_digits.max(SHORT_DIGITS) + self.scale <= HiveType::MAX_PRECISION.into();
        match self.seen {
            0 => HiveType::Void,
            BOOLEAN => HiveType::Boolean,
            DATE => HiveType::Date,
            INSTANT => HiveType::TimestampLocalTz,
            _ if has_only(DATE | TIMESTAMP) => HiveType::Timestamp,
            _ if has_only(INTEGER | TOO_PRECISE) => HiveType::BigInt,
            _ if !has_only(NUMBERS) || self.may_be_grouped() => HiveType::String,
            _ if self.has(FRACTION | FLOATING) && !self.has(TOO_PRECISE) => HiveType::Double,
            _ if fits_decimal && !self.has(FLOATING) => HiveType::decimal(HiveType::MAX_PRECISION, self.scale as u8),
            _ => HiveType::String,
        }
    }

    pub fn may_be_grouped(&self) -> bool {
        self.has(MAYBE_GROUPED) && !self.has(FRACTION | FLOATING | TEXT)
    }

    /// `later` is of rows that follow these.
    pub fn merge(&mut self, later: Self) {
        if self.is_text() {
            return;
        }
        self.seen |= later.seen;
        self.whole_digits = self.whole_digits.max(later.whole_digits);
        self.scale = self.scale.max(later.scale);
        self.first_text = later.first_text;
    }

    /// Takes fields without their quotes.
    pub fn add_fields(&mut self, bytes: &[u8], spans: &[Span], spellings: &Spellings) {
        const RUN: usize = 32;
        if self.is_text() {
            return;
        }
        let is_usual = !spellings.has_patterns();
        let takes_points = !spellings.decimal_comma && (!spellings.may_group_digits || self.has(FRACTION));
        let pending = if is_usual && !self.has(!NUMBERS) {
            self.add_short_numbers(bytes, spans, takes_points)
        } else {
            vec![1; spans.len()]
        };
        for (pending, spans) in pending.chunks(RUN).zip(spans.chunks(RUN)).filter(|(pending, _)| **pending != [0; RUN])
        {
            for (_, &span) in
                pending.iter().zip(spans).filter(|(pending, span)| **pending != 0 && span.start < span.end)
            {
                if is_usual && self.add_usual(bytes, span, takes_points) {
                    continue;
                }
                self.add_field(&bytes[span.range()], spellings);
                if self.is_text() {
                    return;
                }
            }
        }
    }

    /// Returns 1 for each field that is no such number.
    fn add_short_numbers(&mut self, bytes: &[u8], spans: &[Span], takes_points: bool) -> Vec<u8> {
        let Draft { values: powers, pending } = Draft::of_short_numbers(bytes, spans, move |short| {
            let fits = short.is_valid & !short.has_leading_zero & (!short.has_point | takes_points & (short.power > 1));
            (if fits { short.power } else { 0 }, fits)
        });
        match powers.into_iter().max().unwrap_or(0) {
            0 => {}
            1 => self.seen |= INTEGER,
            power => (self.seen, self.scale) = (self.seen | FRACTION, self.scale.max(power.ilog10() as usize)),
        }
        pending
    }

    /// Whether the field is one more of the column's kind, in the usual spelling.
    #[inline(always)]
    fn add_usual(&mut self, bytes: &[u8], span: Span, takes_points: bool) -> bool {
        const SEPARATORS: [u8; 2] = [b' ', b'T'];
        let text = &bytes[span.range()];
        match self.seen {
            DATE => digits::date(bytes, span).is_some(),
            BOOLEAN => matches!(text, b"true" | b"false"),
            INSTANT => digits::utc_instant(bytes, span).is_some(),
            _ if self.has(TIMESTAMP) => digits::timestamp(bytes, span, SEPARATORS).is_some(),
            _ => {
                let Some(Fixed { negative, digits, scale }) = digits::fixed(bytes, span) else { return false };
                let unsigned = &text[usize::from(negative)..];
                let whole_digits = unsigned.len() - scale - usize::from(scale > 0);
                let is_plain = (whole_digits == 1 || unsigned[0] != b'0') && (scale == 0 || takes_points);
                let is_kept = digits < digits::POWERS_OF_TEN[SAFE_DOUBLE_DIGITS]
                    || if scale == 0 { self.has(TOO_PRECISE) } else { double_keeps(digits, scale) };
                if is_plain && is_kept {
                    self.seen |= if scale == 0 { INTEGER } else { FRACTION };
                    (self.whole_digits, self.scale) = (self.whole_digits.max(whole_digits), self.scale.max(scale));
                }
                is_plain && is_kept
            }
        }
    }

    pub fn add_field(&mut self, field: &[u8], spellings: &Spellings) {
        let text = trim(field);
        if matches!(text, b"" | b"NULL" | b"null" | b"\\N") {
            return;
        }
        let is_boolean = || [&b"true"[..], b"false"].iter().any(|word| text.eq_ignore_ascii_case(word));
        let point = if spellings.decimal_comma { b',' } else { b'.' };
        let kinds = (spellings.by_pattern(text).map(|_| TIMESTAMP))
            .or_else(|| self.number(text, point, spellings.may_group_digits))
            .or_else(|| is_boolean().then_some(BOOLEAN))
            .or_else(|| moment(text));
        self.add(kinds, field);
    }

    /// A JSON value that is neither a string, nested nor `null`.
    pub fn add_json_literal(&mut self, text: &[u8]) {
        let kinds = if matches!(text, b"true" | b"false") { Some(BOOLEAN) } else { self.number(text, b'.', false) };
        self.add(kinds, text);
    }

    /// What a JSON string holds. Digits in quotes are meant as text.
    pub fn add_json_string(&mut self, text: &[u8], spellings: &Spellings) {
        let kinds = spellings.by_pattern(text).map(|_| TIMESTAMP).or_else(|| moment(text));
        self.add(kinds.filter(|_| trim(text) == text), text);
    }

    fn add(&mut self, kinds: Option<u16>, text: &[u8]) {
        if kinds.is_none() && !self.is_text() {
            self.first_text = Some(String::from_utf8_lossy(text).chars().take(80).collect());
        }
        self.seen |= kinds.unwrap_or(TEXT);
    }

    /// `None` for what is no number, or would lose a sign or a zero that means something: `+4930123` and `01234`.
    fn number(&mut self, text: &[u8], point: u8, may_group_digits: bool) -> Option<u16> {
        if matches!(text, b"NaN" | b"nan" | b"Infinity" | b"-Infinity" | b"inf" | b"-inf") {
            return Some(FLOATING);
        }
        let (whole, rest) = split_digits(text.strip_prefix(b"-").unwrap_or(text));
        let has_point = rest.first() == Some(&point);
        let (fraction, rest) = if has_point { split_digits(&rest[1..]) } else { (&[][..], rest) };
        if matches!(whole, [b'0', _, ..]) || (whole.is_empty() && fraction.is_empty()) {
            return None;
        }
        if !rest.is_empty() {
            return is_scientific(text, point, [whole, fraction]).then_some(FLOATING);
        }
        (self.whole_digits, self.scale) = (self.whole_digits.max(whole.len()), self.scale.max(fraction.len()));
        let kind = if !has_point {
            if str::from_utf8(text).is_ok_and(|text| text.parse::<i64>().is_ok()) { INTEGER } else { WIDE_INTEGER }
        } else if may_group_digits && fraction.len() == 3 && whole.len() <= 3 && matches!(whole, [b'1'..=b'9', ..]) {
            MAYBE_GROUPED
        } else {
            FRACTION
        };
        Some(if double_keeps_digits(whole, fraction) { kind } else { kind | TOO_PRECISE })
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

/// Whether the text is a number with an exponent, within the range of a DOUBLE.
fn is_scientific(text: &[u8], point: u8, [whole, fraction]: [&[u8]; 2]) -> bool {
    /// NumPy prints 19.
    const MOST_DIGITS: usize = 21;
    let text = String::from_utf8_lossy(text);
    let value = if point == b'.' { text.parse::<f64>() } else { text.replace('.', "?").replace(',', ".").parse() };
    let is_zero = whole.iter().chain(fraction).all(|digit| *digit == b'0');
    whole.len() + fraction.len() <= MOST_DIGITS
        && value.is_ok_and(|value| is_zero || (value.is_finite() && value != 0.0))
}

fn double_keeps_digits(whole: &[u8], fraction: &[u8]) -> bool {
    /// Far within the range of a DOUBLE.
    const MOST_DIGITS: usize = 300;
    let scale = fraction.iter().rposition(|digit| *digit != b'0').map_or(0, |last| last + 1);
    let digits = || whole.iter().chain(&fraction[..scale]).skip_while(|digit| **digit == b'0');
    match digits().count() {
        _ if whole.len() + scale > MOST_DIGITS => false,
        ..=SAFE_DOUBLE_DIGITS => true,
        count if count <= MOST_DOUBLE_DIGITS => {
            double_keeps(digits().fold(0, |value, digit| value * 10 + u64::from(digit - b'0')), scale)
        }
        _ => false,
    }
}

/// Whether the DOUBLE nearest to `digits` over ten to the `scale` rounds to those digits again.
fn double_keeps(digits: u64, scale: usize) -> bool {
    /// A DOUBLE holds no greater power of ten exactly.
    const MOST_SCALE: usize = 22;
    if digits >= digits::POWERS_OF_TEN[MOST_DOUBLE_DIGITS] || scale > MOST_SCALE {
        return false;
    }
    let power = digits::POWERS_OF_TEN[scale / 2] as f64 * digits::POWERS_OF_TEN[scale - scale / 2] as f64;
    let rounded = digits as f64;
    let near = rounded / power;
    // Both are in units of the last digit. The fused step gives the division's remainder exactly.
    let error = near.mul_add(power, -rounded) + (rounded as i64 - digits as i64) as f64;
    let step = if error > 0.0 { near - near.next_down() } else { near.next_up() - near } * power;
    error.abs().min((error.abs() - step).abs()) <= 0.5
}

/// Only spellings that could be nothing else: not `20210304`, `2021.3.4` or `1234-5-6`.
fn moment(text: &[u8]) -> Option<u16> {
    let is_year_first =
        matches!(text, [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, ..] | [b'0'..=b'9', _, _, _, b'/', ..]);
    let has_month_name = text.iter().take(5).any(u8::is_ascii_alphabetic);
    if !is_year_first && !has_month_name {
        return None;
    }
    Some(match evident::moment(text)? {
        Moment::Date => DATE,
        Moment::WallClock => TIMESTAMP,
        Moment::Instant => INSTANT,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{format, seeded};
    use crate::{Container, SerDe};

    fn spellings() -> Spellings {
        Spellings::new(&format(Container::Text, SerDe::OpenCsv, vec![], &[])).unwrap()
    }

    fn type_of(values: &[String]) -> HiveType {
        let (mut bytes, mut spans) = (Vec::new(), Vec::new());
        for value in values {
            spans.push(Span::from(bytes.len()..bytes.len() + value.len()));
            bytes.extend(format!("{value},").bytes());
        }
        bytes.extend([b'7'; 64]);
        let (mut together, mut singly) = (Kinds::default(), Kinds::default());
        spans.chunks(3).for_each(|spans| together.add_fields(&bytes, spans, &spellings()));
        values.iter().for_each(|value| singly.add_field(value.as_bytes(), &spellings()));
        assert_eq!(together.ty(), singly.ty(), "{values:?}");
        together.ty()
    }

    #[test]
    fn a_type_holds_every_value() {
        for (values, ty) in [
            ("1|-20|| 3 |NULL|9223372036854775807", "bigint"),
            ("1|9223372036854775808", "decimal(38,0)"),
            ("1|2.5|.5|5.|0.30000000000000004", "double"),
            ("1|1e-7|NaN|-inf|1.000000000000000056e-01", "double"),
            ("9007199254740993|0.5", "decimal(38,1)"),
            ("0.1234567890123456789|1", "decimal(38,19)"),
            ("9007199254740993|1e3", "string"),
            ("1|01234", "string"),
            ("1.5|00.5", "string"),
            ("1|+4930123", "string"),
            ("1|1,000", "string"),
            ("1|1e999", "string"),
            ("1|2310009E", "string"),
            ("true|FALSE", "boolean"),
            ("yes|no", "string"),
            ("true|1", "string"),
            ("2021-03-04|2021/3/5|4 March 2021", "date"),
            ("2021-03-04|2021-03-04T05:06:07.5|2021-03-04 05:06", "timestamp"),
            ("2021-03-04T05:06:07Z|2021-03-04 05:06:07+02:00", "timestamp with local time zone"),
            ("2021-03-04T05:06:07Z|2021-03-04 05:06:07", "string"),
            ("2021-03-04 05:06:07.1234567891", "string"),
            ("2021-03-04|2021-02-30", "string"),
            ("2021-03-04|2021-03-04 was wet", "string"),
            ("03/04/2021", "string"),
            ("2021.3.4", "string"),
            ("|", "void"),
        ] {
            assert_eq!(type_of(&Vec::from_iter(values.split('|').map(str::to_owned))).to_string(), ty, "{values}");
        }
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn the_quick_ways_agree_with_the_full_one(values in prop::collection::vec("-?[0-9]{0,3}(\\.[0-9]{0,3})?|[0-9]{0,19}|[0-9]{1,9}\\.[0-9]{1,10}", 1..5)) {
            type_of(&values);
        }

        #[test]
        fn a_double_keeps_what_it_would_print_again(digits in 1_000_000_000_000_000..100_000_000_000_000_000u64, scale in 0..=22usize) {
            let value: f64 = format!("{digits}e-{scale}").parse().unwrap();
            let printed = format!("{value:.scale$}").replace('.', "").parse::<u64>().unwrap();
            // At a tie, either neighbour is as near.
            let is_tie = format!("{value:.*}", scale + 3).ends_with("500");
            assert!(is_tie || double_keeps(digits, scale) == (printed == digits), "{value}");
        }
    }
}
