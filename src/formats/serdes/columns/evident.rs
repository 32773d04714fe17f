//! Dates, timestamps and booleans in the spellings that a file may have. Only what has one meaning is read: nothing
//! says whether `03/04/2021` is in March.

use chrono_tz::Tz;

use crate::value::civil::{self, NANOS_PER_SECOND};
use crate::value::date_pattern::DatePattern;
use crate::value::{self, Cursor, Zone};
use crate::{FileFormat, Result, SerDe};

pub struct Spellings {
    /// Only what Hive reads.
    pub exact: bool,
    pub zone: Tz,
    extended_booleans: bool,
    /// From `timestamp.formats`.
    patterns: Vec<DatePattern>,
    epoch_millis: bool,
}

/// A timestamp, and whether its text named a day or an hour that does not exist.
pub struct Reading {
    pub nanos: i128,
    pub rolled_over: bool,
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

impl Spellings {
    pub fn new(format: &FileFormat) -> Result<Self> {
        let (mut patterns, mut epoch_millis) = (Vec::new(), false);
        // A comma that belongs to a pattern is escaped.
        let list = format.raw_property("timestamp.formats").unwrap_or_default().replace(r"\,", "\0");
        for pattern in list.split(',').filter(|pattern| !pattern.is_empty()) {
            let spellings = match pattern {
                "millis" => {
                    epoch_millis = true;
                    continue;
                }
                "iso8601" => &["yyyy-MM-dd'T'HH:mm:ssX", "yyyy-MM-dd'T'HH:mm:ss.SX"][..],
                "rfc1123" => &["EEE, d MMM yyyy HH:mm:ss z", "d MMM yyyy HH:mm:ss z"],
                _ => &[&*pattern.replace('\0', ",")],
            };
            for spelling in spellings {
                patterns.push(DatePattern::strict(spelling)?);
            }
        }
        Ok(Self {
            exact: format.is_exact() && format.serde != SerDe::Json,
            zone: format.time_zone,
            extended_booleans: format.flag("hive.lazysimple.extended_boolean_literal", false)?,
            patterns,
            epoch_millis,
        })
    }

    pub fn has_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// Numbers may have blanks around them, unless text is read exactly.
    pub fn trimmed<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        if self.exact { text } else { value::trim(text) }
    }

    pub fn boolean(&self, text: &[u8]) -> Option<bool> {
        let known = match (self.exact, self.extended_booleans) {
            (true, false) => 1,
            (true, true) => 3,
            (false, _) => 5,
        };
        let is_any = |words: [&str; 5]| {
            words[..known].iter().any(|word| word.as_bytes().eq_ignore_ascii_case(self.trimmed(text)))
        };
        (is_any(["true", "t", "1", "yes", "y"]).then_some(true))
            .or_else(|| is_any(["false", "f", "0", "no", "n"]).then_some(false))
    }

    /// The day is the one that the text shows, in whatever zone.
    pub fn date(&self, text: &[u8]) -> Option<Reading> {
        if self.exact {
            return Some(Reading { nanos: civil::join_timestamp(value::parse_date(text)?, 0), rolled_over: false });
        }
        Written { hour: 0, minute: 0, nanos: 0, ..Written::parse(text)? }.reading()
    }

    /// A time with a zone is moved to the session's zone.
    pub fn timestamp(&self, text: &[u8]) -> Option<Reading> {
        let in_session = |nanos, zone: Option<Zone>| {
            zone.map_or(nanos, |zone| Zone::from(self.zone).to_wall_clock(zone.to_instant(nanos)))
        };
        let millis = || self.epoch_millis.then(|| value::parse_integer::<i64>(text))?;
        let by_pattern = || self.patterns.iter().find_map(|pattern| pattern.parse(text));
        if let Some(nanos) = (millis().map(|millis| i128::from(millis) * 1_000_000))
            .or_else(|| by_pattern().map(|parsed| in_session(parsed.wall_clock, parsed.zone)))
        {
            return Some(Reading { nanos, rolled_over: false });
        }
        if self.exact {
            let nanos = value::parse_timestamp(text).filter(|_| value::trim(text).contains(&b' '))?;
            return Some(Reading { nanos, rolled_over: false });
        }
        let written = Written::parse(text)?;
        written.reading().map(|reading| Reading { nanos: in_session(reading.nanos, written.zone), ..reading })
    }
}

impl Written {
    fn parse(text: &[u8]) -> Option<Self> {
        let text = value::trim(text);
        let mut cursor = Cursor(text);
        let (year, month, day) = year_first(&mut cursor).or_else(|| {
            cursor = Cursor(text);
            with_month_name(&mut cursor)
        })?;
        let mut written = Self { year, month, day, hour: 0, minute: 0, nanos: 0, zone: None };
        if !cursor.0.is_empty() {
            cursor.skip(b'T').or_else(|| cursor.skip(b' '))?;
            written.read_time(cursor)?;
        }
        Some(written)
    }

    fn read_time(&mut self, mut cursor: Cursor) -> Option<()> {
        self.hour = cursor.number(2)?;
        cursor.skip(b':')?;
        self.minute = cursor.number(2)?;
        if cursor.skip(b':').is_some() {
            self.nanos = cursor.number(2)? * NANOS_PER_SECOND + cursor.fraction()?;
        }
        match value::trim(cursor.0) {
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
    fn reading(&self) -> Option<Reading> {
        if !(1..=12).contains(&self.month) || !(1..=31).contains(&self.day) {
            return None;
        }
        let days = civil::days_from_civil(self.year as i32, self.month as i32, self.day as i32);
        Some(Reading {
            nanos: civil::join_timestamp(days, (self.hour * 60 + self.minute) * 60 * NANOS_PER_SECOND + self.nanos),
            rolled_over: self.day > civil::days_in_month(self.year as i32, self.month as u32).into()
                || self.hour > 23
                || self.minute > 59
                || self.nanos >= 60 * NANOS_PER_SECOND,
        })
    }
}

/// Exactly `digits` digits.
fn number_of(cursor: &mut Cursor, digits: usize) -> Option<i64> {
    let before = cursor.0.len();
    cursor.number(digits).filter(|_| before - cursor.0.len() == digits)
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
