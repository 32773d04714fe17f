//! How a table's file spells dates, timestamps and booleans: evidently, exactly as Hive reads them, or by its patterns.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use chrono_tz::Tz;
use combdb_types::HiveType;
use combdb_types::value::civil::NANOS_PER_DAY;
use combdb_types::value::date_pattern::DatePattern;
use combdb_types::value::evident::{self, Reading};
use combdb_types::value::{self, TextRules, Zone};

use crate::{FileFormat, Result, SerDe};

/// The years 1 to 9999.
const DAYS: RangeInclusive<i32> = -719_162..=2_932_896;

pub const DECIMAL_COMMA: &str = "combdb.csv.decimal.comma";

pub struct Spellings {
    /// Only what Hive reads.
    pub exact: bool,
    pub zone: Tz,
    /// `1,5` is a number.
    pub decimal_comma: bool,
    /// Nothing says whether `1.234` is a fraction, and the separator is that of countries where it is not.
    pub may_group_digits: bool,
    extended_booleans: bool,
    /// From `timestamp.formats`.
    patterns: Vec<DatePattern>,
    epoch_millis: bool,
    /// Whose rules say what a number means as a date or a timestamp.
    serde: SerDe,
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
            exact: format.is_exact() && !format.serde.is_json(),
            zone: format.time_zone,
            decimal_comma: format.flag(DECIMAL_COMMA, false)?,
            may_group_digits: format.raw_property("separatorChar") == Some(";")
                && format.property(DECIMAL_COMMA).is_none(),
            extended_booleans: format.flag("hive.lazysimple.extended_boolean_literal", false)?,
            patterns,
            epoch_millis,
            serde: format.serde,
        })
    }

    pub fn with_decimal_comma(self) -> Self {
        Self { decimal_comma: true, ..self }
    }

    /// A number, with a point before its fraction.
    pub fn with_point<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        if !self.decimal_comma {
            return text.into();
        }
        text.iter().map(|&byte| if byte == b',' { b'.' } else { byte }).collect()
    }

    pub fn has_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// Numbers may have blanks around them, unless text is read exactly.
    pub fn integer(&self, text: &[u8]) -> Option<i64> {
        match if self.exact { text } else { value::trim(text) } {
            [b'0', b'x' | b'X', digits @ ..] if self.serde == SerDe::OpenXJson => {
                i64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
            }
            text => value::parse_integer(text),
        }
    }

    pub fn boolean(&self, text: &[u8]) -> Option<bool> {
        if !self.exact {
            return evident::boolean(text);
        }
        value::parse_boolean(text).or(match text {
            b"t" | b"T" | b"1" if self.extended_booleans => Some(true),
            b"f" | b"F" | b"0" if self.extended_booleans => Some(false),
            _ => None,
        })
    }

    pub fn date(&self, text: &[u8]) -> Option<Reading<i32>> {
        if self.exact {
            return value::parse_date(text).map(Reading::plain);
        }
        evident::date(text).or_else(|| self.days_since_1970(text).map(Reading::plain))
    }

    /// Whether Athena's rule reads this as a date from 2052 to 2134, which to a spreadsheet is 70 years earlier.
    pub fn may_be_serial_date(&self, text: &[u8]) -> bool {
        self.serde == SerDe::OpenCsv && whole_number(text).is_some_and(|days| (30_000..60_000).contains(&days))
    }

    /// Whether Athena's rule has read a number as a time early in 1970, where a count of seconds or days would fall.
    pub fn may_be_other_unit(&self, text: &[u8], nanos: i128) -> bool {
        let is_early = nanos.abs() < 120 * i128::from(NANOS_PER_DAY);
        self.serde == SerDe::OpenCsv
            && !self.epoch_millis
            && is_early
            && whole_number(text).is_some_and(|count| count > 0)
    }

    fn days_since_1970(&self, text: &[u8]) -> Option<i32> {
        if !matches!(self.serde, SerDe::OpenCsv | SerDe::OpenXJson) {
            return None;
        }
        whole_number(text)?.try_into().ok().filter(|days| DAYS.contains(days))
    }

    /// The session's wall clock at an instant that is given as a number.
    fn since_1970(&self, text: &[u8]) -> Option<i128> {
        let nanos = match self.serde {
            SerDe::OpenCsv => i128::from(whole_number(text)?) * 1_000_000,
            // Thirteen digits are milliseconds, and fewer are seconds.
            SerDe::OpenXJson => match whole_number(text) {
                Some(millis) if value::trim(text).len() >= 13 => i128::from(millis) * 1_000_000,
                _ => value::parse_decimal(text, HiveType::MAX_PRECISION, 9)?,
            },
            _ => return None,
        };
        let days = i32::try_from(nanos.div_euclid(NANOS_PER_DAY.into())).ok()?;
        DAYS.contains(&days).then(|| Zone::from(self.zone).wall_clock_at(nanos, Some(Tz::UTC.into())))
    }

    /// The wall clock that the text spells by one of the table's patterns.
    pub fn by_pattern(&self, text: &[u8]) -> Option<i128> {
        let parsed = self.patterns.iter().find_map(|pattern| pattern.parse(text))?;
        Some(Zone::from(self.zone).wall_clock_at(parsed.wall_clock, parsed.zone))
    }

    pub fn timestamp(&self, text: &[u8]) -> Option<Reading<i128>> {
        let millis = || self.epoch_millis.then(|| value::parse_integer::<i64>(text))?;
        if let Some(nanos) = millis().map(|millis| i128::from(millis) * 1_000_000).or_else(|| self.by_pattern(text)) {
            return Some(Reading::plain(nanos));
        }
        if self.exact {
            let has_time = value::trim(text).contains(&b' ');
            return if has_time { value::parse_timestamp(text).map(Reading::plain) } else { None };
        }
        let (evident, number) =
            (|| evident::timestamp(text, self.zone.into()), || self.since_1970(text).map(Reading::plain));
        // To OpenX even `20210304` is a number.
        if self.serde == SerDe::OpenXJson { number().or_else(evident) } else { evident().or_else(number) }
    }

    /// Numbers and instants are read as CAST reads them.
    pub fn rules(&self) -> TextRules {
        TextRules { exact: self.exact, zone: self.zone }
    }
}

fn whole_number(text: &[u8]) -> Option<i64> {
    str::from_utf8(value::trim(text)).ok()?.parse().ok()
}
