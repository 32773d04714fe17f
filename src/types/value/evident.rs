//! Dates, timestamps and booleans in any spelling that has one meaning: nothing says whether `03/04/2021` is in March.
//! The text reader and CAST both read them here.

use super::civil::{self, NANOS_PER_SECOND};
use super::time::Cursor;
use super::{Zone, trim};

/// A date's days or a timestamp's nanoseconds, and whether its text named a day or an hour that does not exist.
pub struct Reading<T> {
    pub value: T,
    pub rolled_over: bool,
}

impl<T> Reading<T> {
    pub fn plain(value: T) -> Self {
        Self { value, rolled_over: false }
    }

    /// `None` if there is no such day or hour.
    pub fn real(self) -> Option<T> {
        (!self.rolled_over).then_some(self.value)
    }
}

pub fn boolean(text: &[u8]) -> Option<bool> {
    let is_any = |words: [&str; 6]| words.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(trim(text)));
    if is_any(["true", "t", "1", "yes", "y", "on"]) {
        Some(true)
    } else {
        is_any(["false", "f", "0", "no", "n", "off"]).then_some(false)
    }
}

/// The day that the text shows, whatever its time and zone.
pub fn date(text: &[u8]) -> Option<Reading<i32>> {
    let (written, rest) = Written::date(text)?;
    // After `2021-03-04`, Hive allows anything at all.
    let is_hives = trim(text).get(4) == Some(&b'-');
    if is_hives || matches!(rest.0, [] | [b' ' | b'T', ..]) { written.days() } else { None }
}

/// The wall clock in `zone`. A time that names another zone is moved.
pub fn timestamp(text: &[u8], zone: Zone) -> Option<Reading<i128>> {
    if let Some(time) = usual_timestamp(text) {
        return Some(Reading::plain(time));
    }
    let written = Written::timestamp(text)?;
    written.reading().map(|reading| Reading { value: zone.wall_clock_at(reading.value, written.zone), ..reading })
}

/// The instant of a time in the zone that it names, or else in `zone`.
pub fn instant(text: &[u8], zone: Zone) -> Option<i128> {
    if let Some(time) = usual_timestamp(text) {
        return Some(zone.to_instant(time));
    }
    let written = Written::timestamp(text)?;
    Some(written.zone.unwrap_or(zone).to_instant(written.reading()?.real()?))
}

/// The time as it is written, and the zone that the text names.
pub fn wall_clock_and_zone(text: &[u8]) -> Option<(i128, Option<Zone>)> {
    if let Some(time) = usual_timestamp(text) {
        return Some((time, None));
    }
    let written = Written::timestamp(text)?;
    Some((written.reading()?.real()?, written.zone))
}

/// How much of a point in time a text spells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Date,
    WallClock,
    /// It names its zone.
    Instant,
}

/// `None` unless the whole text is a real date or time, of which reading would drop nothing.
pub fn moment(text: &[u8]) -> Option<Moment> {
    if usual_timestamp(text).is_some() {
        return Some(Moment::WallClock);
    }
    let written = Written::timestamp(text)?;
    written.reading()?.real()?;
    let fraction_digits = |part: &[u8]| part.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if Written::date(text)?.1.0.is_empty() {
        Some(Moment::Date)
    } else if !text.contains(&b':') || text.split(|byte| *byte == b'.').any(|part| fraction_digits(part) > 9) {
        None
    } else {
        Some(if written.zone.is_some() { Moment::Instant } else { Moment::WallClock })
    }
}

/// `2021-03-04 05:06:07`, with every digit at its place.
#[inline]
fn usual_timestamp(text: &[u8]) -> Option<i128> {
    let &[a, b, c, d, b'-', e, f, b'-', g, h, b' ' | b'T', i, j, b':', k, l, b':', m, n] = text else { return None };
    let digits = [a, b, c, d, e, f, g, h, i, j, k, l, m, n].map(|byte| byte.wrapping_sub(b'0'));
    if digits.iter().fold(0, |most, &digit| digit.max(most)) > 9 {
        return None;
    }
    let [century, year, month, day, hour, minute, second] =
        std::array::from_fn(|at| digits[2 * at] * 10 + digits[2 * at + 1]);
    let days = civil::checked_days(u16::from(century) * 100 + u16::from(year), month, day)?;
    let seconds = (i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second);
    (hour < 24 && minute < 60 && second < 60).then(|| civil::join_timestamp(days, seconds * NANOS_PER_SECOND))
}

/// A date and time, field by field.
struct Written {
    year: i64,
    month: i64,
    day: i64,
    hour: i64,
    minute: i64,
    nanos: i64,
    zone: Option<Zone>,
}

impl Written {
    /// The date that starts `text`, and what follows it.
    fn date(text: &[u8]) -> Option<(Self, Cursor<'_>)> {
        let text = trim(text);
        let mut cursor = Cursor(text);
        let (year, month, day) = year_first(&mut cursor).or_else(|| {
            cursor = Cursor(text);
            with_month_name(&mut cursor)
        })?;
        Some((Self { year, month, day, hour: 0, minute: 0, nanos: 0, zone: None }, cursor))
    }

    fn timestamp(text: &[u8]) -> Option<Self> {
        let (mut written, mut rest) = Self::date(text)?;
        if !rest.0.is_empty() {
            rest.skip(b'T').or_else(|| rest.skip(b' '))?;
            written.read_time(Cursor(trim(rest.0)))?;
        }
        Some(written)
    }

    fn read_time(&mut self, mut cursor: Cursor) -> Option<()> {
        self.hour = cursor.number(2)?;
        if cursor.skip(b':').is_some() {
            self.minute = cursor.number(2)?;
        }
        if cursor.skip(b':').is_some() {
            self.nanos = cursor.number(2)? * NANOS_PER_SECOND + cursor.fraction()?;
        }
        match trim(cursor.0) {
            [] => {}
            b"AM" | b"am" if self.hour <= 12 => self.hour %= 12,
            b"PM" | b"pm" if self.hour <= 12 => self.hour = self.hour % 12 + 12,
            // Other short names, such as CST and IST, stand for several zones.
            name if name.len() == 3 && name[0].is_ascii_alphabetic() && !matches!(name, b"UTC" | b"GMT") => {
                return None;
            }
            name => self.zone = Some(Zone::parse(str::from_utf8(name).ok()?)?),
        }
        Some(())
    }

    /// As in Hive, February 30 is in March, but there is no month 13 or day 0.
    fn days(&self) -> Option<Reading<i32>> {
        if !(1..=12).contains(&self.month) || !(1..=31).contains(&self.day) {
            return None;
        }
        Some(Reading {
            value: civil::days_from_civil(self.year as i32, self.month as i32, self.day as i32),
            rolled_over: self.day > civil::days_in_month(self.year as i32, self.month as u32).into(),
        })
    }

    fn reading(&self) -> Option<Reading<i128>> {
        let days = self.days()?;
        let time = (self.hour * 60 + self.minute) * 60 * NANOS_PER_SECOND + self.nanos;
        let is_real_time = self.hour < 24 && self.minute < 60 && self.nanos < 60 * NANOS_PER_SECOND;
        Some(Reading { value: civil::join_timestamp(days.value, time), rolled_over: days.rolled_over || !is_real_time })
    }
}

/// Exactly `digits` digits.
fn number_of(cursor: &mut Cursor, digits: usize) -> Option<i64> {
    let before = cursor.0.len();
    let number = cursor.number(digits)?;
    (before - cursor.0.len() == digits).then_some(number)
}

/// `2021-03-04`, `2021/3/4`, `2021.03.04` or `20210304`, and the years beyond 0 to 9999 as they are printed.
fn year_first(cursor: &mut Cursor) -> Option<(i64, i64, i64)> {
    let year = match cursor.0 {
        [b'-', ..] => cursor.skip(b'-').and_then(|()| Some(-cursor.number(5)?))?,
        [b'+', ..] => cursor.skip(b'+').and_then(|()| cursor.number(5))?,
        [_, _, _, _, b'0'..=b'9', ..] => {
            return number_of(cursor, 8).map(|date| (date / 10_000, date / 100 % 100, date % 100));
        }
        _ => number_of(cursor, 4)?,
    };
    let separator = *cursor.0.first().filter(|byte| b"-/.".contains(byte))?;
    cursor.skip(separator)?;
    let month = cursor.number(2)?;
    cursor.skip(separator)?;
    Some((year, month, cursor.number(2)?))
}

/// `4 March 2021`, `04-Mar-2021` or `Mar 4, 2021`.
fn with_month_name(cursor: &mut Cursor) -> Option<(i64, i64, i64)> {
    let skip_gap = |cursor: &mut Cursor| while b" -/.,".iter().any(|&byte| cursor.skip(byte).is_some()) {};
    let day_first = cursor.number(2);
    skip_gap(cursor);
    let month = cursor.month_name()?;
    skip_gap(cursor);
    let day = day_first.or_else(|| cursor.number(2))?;
    skip_gap(cursor);
    Some((number_of(cursor, 4)?, month, day))
}
