//! Intervals: months, or nanoseconds.

use super::civil::{self, NANOS_PER_SECOND};
use super::digits::write_zero_padded;
use super::number::split_sign;
use super::time::{Cursor, write_clock};
use super::{trim, write_integer};

/// `[-]years-months`.
pub fn parse_interval_year_month(text: &[u8]) -> Option<i32> {
    let (negative, text) = split_sign(trim(text));
    let mut cursor = Cursor(text);
    let years = cursor.number(10)?;
    cursor.skip(b'-')?;
    let months = years * 12 + cursor.number(10).filter(|&months| months < 12 && cursor.0.is_empty())?;
    i32::try_from(if negative { -months } else { months }).ok()
}

/// `[-]days hours:minutes:seconds[.fraction]`.
pub fn parse_interval_day_time(text: &[u8]) -> Option<i128> {
    let (negative, text) = split_sign(trim(text));
    let mut cursor = Cursor(text);
    let days = i32::try_from(cursor.number(10)?).ok()?;
    cursor.skip(b' ')?;
    let hours = cursor.number(10).filter(|&hours| hours < 24)?;
    cursor.skip(b':')?;
    let minutes = cursor.number(10).filter(|&minutes| minutes < 60)?;
    cursor.skip(b':')?;
    let seconds = (hours * 60 + minutes) * 60 + cursor.number(9)?;
    let nanos = civil::join_timestamp(days, seconds * NANOS_PER_SECOND + cursor.fraction()?);
    cursor.0.is_empty().then_some(if negative { -nanos } else { nanos })
}

pub fn write_interval_year_month(out: &mut Vec<u8>, months: i32) {
    if months < 0 {
        out.push(b'-');
    }
    write_integer(out, (months.unsigned_abs() / 12).into());
    out.push(b'-');
    write_integer(out, (months.unsigned_abs() % 12).into());
}

/// `1 02:03:04.000000000`.
pub fn write_interval_day_time(out: &mut Vec<u8>, nanos: i128) {
    if nanos < 0 {
        out.push(b'-');
    }
    let (days, nanos) = civil::split_timestamp(nanos.saturating_abs());
    write_integer(out, days.into());
    write_clock(out, (nanos / NANOS_PER_SECOND) as u32);
    out.push(b'.');
    write_zero_padded(out, (nanos % NANOS_PER_SECOND) as u64, 9);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::printed;

    #[test]
    fn intervals_round_trip() {
        assert_eq!(parse_interval_year_month(b"-1-2"), Some(-14));
        assert_eq!(parse_interval_year_month(b"1-12"), None);
        assert_eq!(printed(|out| write_interval_year_month(out, -14)), "-1-2");
        let nanos = parse_interval_day_time(b"-1 2:3:4.5").unwrap();
        assert_eq!(printed(|out| write_interval_day_time(out, nanos)), "-1 02:03:04.500000000");
        assert_eq!(parse_interval_day_time(b"1 24:0:0"), None);
    }
}
