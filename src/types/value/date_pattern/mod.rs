//! Java's date patterns, such as `yyyy-MM-dd HH:mm:ss`, in the US locale: weeks start on Sunday, and the first week of
//! a year is the one that holds January 1.

mod exact;
mod format;
mod parse;

pub use self::exact::ExactPattern;
pub(super) use self::parse::take_name;
use super::Zone;
use crate::{Error, Result};

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

#[derive(Clone, Debug)]
pub struct DatePattern {
    parts: Vec<Part>,
    strictness: Strictness,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Strictness {
    Lenient,
    Strict,
    /// See [`ExactPattern`].
    Exact,
}

#[derive(Clone, Debug)]
enum Part {
    Literal(String),
    /// A letter, and how many times it is repeated.
    Field(u8, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parsed {
    pub wall_clock: i128,
    /// The zone that the text names.
    pub zone: Option<Zone>,
}

impl Parsed {
    pub fn instant(self, default_zone: Zone) -> i128 {
        self.zone.unwrap_or(default_zone).to_instant(self.wall_clock)
    }
}

impl DatePattern {
    /// As `SimpleDateFormat`, but `S` is written as a fraction and `uu` as the year, as later Hives do.
    /// Parsing is lenient: fields roll over, and text after the last field is ignored.
    pub fn new(pattern: &str) -> Result<Self> {
        Ok(Self { parts: split(pattern, b"GyYMLwWDdFEuaHkKhmsSzZX")?, strictness: Strictness::Lenient })
    }

    /// Parses as `DateTimeFormatter`: `u` is the year, `S` a fraction, and the whole text must be a real time.
    pub fn strict(pattern: &str) -> Result<Self> {
        let mut parts = split(pattern, b"GyYMLwDdEuaHkKhmsSzZXxV")?;
        for part in &mut parts {
            match part {
                Part::Field(letter @ (b'u' | b'Y'), _) => *letter = b'y',
                Part::Field(letter @ (b'x' | b'V'), _) => *letter = b'z',
                _ => {}
            }
        }
        Ok(Self { parts, strictness: Strictness::Strict })
    }

    fn is_strict(&self) -> bool {
        self.strictness != Strictness::Lenient
    }
}

fn split(pattern: &str, letters: &[u8]) -> Result<Vec<Part>> {
    let invalid = |cause: &str| Error::invalid(format!("invalid date pattern '{pattern}': {cause}"));
    let mut parts = Vec::new();
    let mut chars = pattern.chars().peekable();
    let mut is_quoted = false;
    while let Some(c) = chars.next() {
        if c == '\'' && chars.next_if_eq(&'\'').is_none() {
            is_quoted = !is_quoted;
        } else if c.is_ascii_alphabetic() && !is_quoted {
            if !letters.contains(&(c as u8)) {
                return Err(invalid(&format!("illegal pattern character '{c}'; put plain text in single quotes")));
            }
            parts.push(Part::Field(c as u8, 1 + std::iter::from_fn(|| chars.next_if_eq(&c)).count()));
        } else if let Some(Part::Literal(text)) = parts.last_mut() {
            text.push(c);
        } else {
            parts.push(Part::Literal(c.into()));
        }
    }
    if is_quoted { Err(invalid("a quote is not closed")) } else { Ok(parts) }
}

/// Sunday is 0.
fn days_since_sunday(days: i32) -> i32 {
    (super::civil::weekday(days) as i32 + 1) % 7
}

#[cfg(test)]
mod tests {
    use chrono_tz::Tz;

    use super::*;
    use crate::value::{parse_timestamp, printed, write_timestamp};

    fn format(pattern: &str, instant: &str, zone: Tz) -> String {
        let instant = parse_timestamp(instant.as_bytes()).unwrap();
        printed(|out| DatePattern::new(pattern).unwrap().format(out, instant, zone.into()))
    }

    fn parse(pattern: Result<DatePattern>, text: &str) -> Option<String> {
        let instant = pattern.unwrap().parse(text.as_bytes())?.instant(Zone::Fixed(0));
        Some(printed(|out| write_timestamp(out, instant)))
    }

    #[test]
    fn formats_every_letter() {
        let at = "2019-12-30 00:04:05.067";
        assert_eq!(format("YYYY-MM-dd yy y w W D F u", at, Tz::UTC), "2020-12-30 19 2019 1 5 364 5 1");
        assert_eq!(format("G EEE EEEE MMM MMMM 'o''clock'", at, Tz::UTC), "AD Mon Monday Dec December o'clock");
        assert_eq!(format("H k K h a mm:ss.S SSSS z X", at, Tz::UTC), "0 24 0 12 AM 04:05.0 0670 UTC Z");
        assert_eq!(format("dd HH z Z X XXX", at, Tz::US__Pacific), "29 16 PST -0800 -08 -08:00");
    }

    #[test]
    fn lenient_parsing() {
        for (pattern, text, expected) in [
            ("yyyy-MM-dd", "2020-13-45 and more", "2021-02-14 00:00:00"),
            ("yyyyMMddHHmm", "202001020304", "2020-01-02 03:04:00"),
            ("dd/MMM/yyyy:HH:mm:ss Z", "10/oct/2000:13:55:36 -0700", "2000-10-10 20:55:36"),
            ("EEE MMM d hh:mm a z yy", "Tue March  3 12:30 AM PDT 99", "1999-03-03 07:30:00"),
            ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2020-01-02T03:04:05.6Z", "2020-01-02 03:04:05.006"),
            ("YYYY-MM-dd", "2020-03-15", "2019-12-29 00:00:00"),
            ("yyyy D", "2020 60", "2020-02-29 00:00:00"),
        ] {
            assert_eq!(parse(DatePattern::new(pattern), text).as_deref(), Some(expected), "{pattern}");
        }
        assert_eq!(parse(DatePattern::new("yyyy-MM-dd HH"), "2020-01-01"), None);
        assert!(DatePattern::new("yyyy-MM-ddTHH").is_err());
    }

    #[test]
    fn strict_parsing() {
        let strict = |text| parse(DatePattern::strict("MM/dd/uuuu s.SSS"), text);
        assert_eq!(strict("02/29/2020 1.5").as_deref(), Some("2020-02-29 00:00:01.5"));
        assert_eq!(["13/01/2020 1.5", "02/30/2020 1.5", "02/29/2020 1.5x"].map(strict), [None, None, None]);
    }
}
