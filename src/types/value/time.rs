//! Dates and timestamps.

use chrono_tz::Tz;

use super::civil::{self, NANOS_PER_SECOND};
use super::date_pattern::{MONTHS, take_name};
use super::decimal::split_digits;
use super::digits::{EIGHT_DIGITS, four_pairs, write_fraction, write_unsigned};
use super::{POWERS_OF_TEN, Zone, trim};

/// Text that is being taken apart from the front.
pub(super) struct Cursor<'a>(pub &'a [u8]);

impl Cursor<'_> {
    /// Takes `byte` if it comes next.
    pub fn skip(&mut self, byte: u8) -> Option<()> {
        self.0 = self.0.strip_prefix(&[byte])?;
        Some(())
    }

    /// One to `max_digits` digits, of at most 18.
    pub fn number(&mut self, max_digits: usize) -> Option<i64> {
        let (digits, rest) = split_digits(self.0);
        self.0 = rest;
        let value = || digits.iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0'));
        (1..=max_digits).contains(&digits.len()).then(value)
    }

    /// The nanoseconds of a `.123`, if one comes next. Digits after the ninth are dropped.
    pub fn fraction(&mut self) -> Option<i64> {
        if self.skip(b'.').is_none() {
            return Some(0);
        }
        let (digits, rest) = split_digits(self.0);
        self.0 = rest;
        let digits = &digits[..digits.len().min(9)];
        Some(Cursor(digits).number(9)? * POWERS_OF_TEN[9 - digits.len()] as i64)
    }

    /// A month's English name, or its first three letters. January is 1.
    pub fn month_name(&mut self) -> Option<i64> {
        let index;
        (index, self.0) = take_name(self.0, &MONTHS)?;
        Some(i64::from(index) + 1)
    }

    fn date(&mut self, rolls_over: bool) -> Option<i32> {
        let sign = if self.skip(b'-').is_some() { -1 } else { 1 };
        let year = sign * self.number(5)?;
        self.skip(b'-')?;
        let month = self.number(2)?;
        self.skip(b'-')?;
        let (year, day) = (year as i32, self.number(2)?);
        let exists = (1..=12).contains(&month) && (1..=civil::days_in_month(year, month as u32).into()).contains(&day);
        (exists || rolls_over).then(|| civil::days_from_civil(year, month as i32, day as i32))
    }

    /// A date and, if one follows, a time. Only the ISO form, with its `T`, may leave out the seconds.
    fn timestamp(&mut self, rolls_over: bool) -> Option<i128> {
        let days = self.date(rolls_over)?;
        let [separator @ (b' ' | b'T'), b'0'..=b'9', ..] = *self.0 else {
            return Some(civil::join_timestamp(days, 0));
        };
        self.skip(separator)?;
        let below = |limit: i64| move |value: &i64| *value < limit || rolls_over;
        let hour = self.number(2).filter(below(24))?;
        self.skip(b':')?;
        let minutes = hour * 60 + self.number(2).filter(below(60))?;
        let nanos = match self.skip(b':') {
            Some(()) => self.number(2).filter(below(60))? * NANOS_PER_SECOND + self.fraction()?,
            None if separator == b'T' => 0,
            None => return None,
        };
        Some(civil::join_timestamp(days, minutes * 60 * NANOS_PER_SECOND + nanos))
    }
}

/// `2020-1-2`, and whatever follows a space or a `T`. Months and days out of range roll over.
pub fn parse_date(text: &[u8]) -> Option<i32> {
    whole_date(text, true)
}

/// As [`parse_date`], for CAST: the day must exist, and anything may follow it.
pub fn parse_real_date(text: &[u8]) -> Option<i32> {
    whole_date(text, false)
}

fn whole_date(text: &[u8], rolls_over: bool) -> Option<i32> {
    let mut cursor = Cursor(trim(text));
    let days = cursor.date(rolls_over)?;
    (!rolls_over || matches!(cursor.0, [] | [b' ' | b'T', ..])).then_some(days)
}

/// `2020-01-02[ 03:04:05[.6]]` or `2020-01-02T03:04[:05[.6]]`. Fields out of range roll over.
pub fn parse_timestamp(text: &[u8]) -> Option<i128> {
    whole_timestamp(text, true)
}

/// As [`parse_timestamp`], for a time that exists.
pub fn parse_real_timestamp(text: &[u8]) -> Option<i128> {
    whole_timestamp(text, false)
}

fn whole_timestamp(text: &[u8], rolls_over: bool) -> Option<i128> {
    let mut cursor = Cursor(trim(text));
    let nanos = cursor.timestamp(rolls_over)?;
    cursor.0.is_empty().then_some(nanos)
}

/// The instant of a timestamp in the zone that follows it, or else in `default_zone`.
pub fn parse_timestamp_tz(text: &[u8], default_zone: Tz) -> Option<i128> {
    let mut cursor = Cursor(trim(text));
    let wall_clock = cursor.timestamp(false)?;
    let zone = match trim(cursor.0) {
        [] => default_zone.into(),
        name => Zone::parse(str::from_utf8(name).ok()?)?,
    };
    Some(zone.to_instant(wall_clock))
}

#[inline(always)]
pub fn write_date(out: &mut Vec<u8>, days: i32) {
    let (year, month, day) = civil::civil_from_days(days);
    let last_four = year.unsigned_abs() % 10_000;
    if year as u32 > 9999 {
        write_year_prefix(out, year);
    }
    let [c1, c2, y1, y2, m1, m2, d1, d2] = four_pairs([last_four / 100, last_four % 100, month, day]);
    out.extend_from_slice(&[c1, c2, y1, y2, b'-', m1, m2, b'-', d1, d2]);
}

/// What comes before the last four digits of a year beyond 0 to 9999.
#[cold]
fn write_year_prefix(out: &mut Vec<u8>, year: i32) {
    out.push(if year < 0 { b'-' } else { b'+' });
    if year.unsigned_abs() > 9999 {
        write_unsigned(out, (year.unsigned_abs() / 10_000).into());
    }
}

/// ` 03:04:05`, with its leading space.
#[inline]
pub(super) fn write_clock(out: &mut Vec<u8>, seconds: u32) {
    let [h1, h2, m1, m2, s1, s2, ..] = four_pairs([seconds / 3600, seconds / 60 % 60, seconds % 60, 0]);
    out.extend_from_slice(&[b' ', h1, h2, b':', m1, m2, b':', s1, s2]);
}

/// The fraction has no trailing zeros: `2020-01-02 03:04:05.12`.
pub fn write_timestamp(out: &mut Vec<u8>, nanos: i128) {
    let (days, nanos) = civil::split_timestamp(nanos);
    write_date(out, days);
    write_clock(out, (nanos / NANOS_PER_SECOND) as u32);
    let fraction = (nanos % NANOS_PER_SECOND) as u64;
    if fraction != 0 {
        out.extend_from_slice(&[b'.', b'0' + (fraction / EIGHT_DIGITS) as u8]);
        write_fraction(out, (fraction % EIGHT_DIGITS) as u32, 0);
    }
}

/// `2020-01-02 03:04:05.0 Europe/Paris`.
pub fn write_timestamp_tz(out: &mut Vec<u8>, instant: i128, zone: Tz) {
    write_timestamp(out, Zone::from(zone).to_wall_clock(instant));
    if civil::split_seconds(instant).1 == 0 {
        out.extend_from_slice(b".0");
    }
    out.push(b' ');
    out.extend_from_slice(zone.name().as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::printed;

    fn reprint(text: &str) -> Option<String> {
        parse_timestamp(text.as_bytes()).map(|nanos| printed(|out| write_timestamp(out, nanos)))
    }

    #[test]
    fn timestamps_span_the_years_1_to_9999() {
        for text in ["0001-01-01 00:00:00", "9999-12-31 23:59:59.999999999", "1969-12-31 23:59:59.12"] {
            assert_eq!(reprint(text).unwrap(), text);
        }
    }

    #[test]
    fn timestamps_are_lenient() {
        assert_eq!(reprint(" 2020-1-2 3:4:5 ").unwrap(), "2020-01-02 03:04:05");
        assert_eq!(reprint("2020-02-30 25:00:00").unwrap(), "2020-03-02 01:00:00");
        assert_eq!(reprint("2020-01-02T03:04").unwrap(), "2020-01-02 03:04:00");
        assert_eq!(reprint("2020-01-02").unwrap(), "2020-01-02 00:00:00");
        assert_eq!(["2020/01/02", "20200102", "2020-01-02 03:04", "2020-01-02x", ""].map(reprint), [const { None }; 5]);
    }

    #[test]
    fn a_date_ignores_its_time() {
        assert_eq!(parse_date(b"1970-01-02 99"), Some(1));
        assert_eq!(parse_date(b"1970-01-02x"), None);
    }

    #[test]
    fn instants_move_between_zones() {
        let instant = parse_timestamp_tz(b"2020-07-01 12:00:00+2:00", Tz::UTC).unwrap();
        let shown = printed(|out| write_timestamp_tz(out, instant, Tz::US__Pacific));
        assert_eq!(shown, "2020-07-01 03:00:00.0 US/Pacific");
        assert_eq!(parse_timestamp_tz(shown.as_bytes(), Tz::UTC), Some(instant));
    }
}
