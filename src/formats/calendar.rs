//! Java's two calendars and its time zones, which files written on a JVM depend on.
//!
//! Old writers count days in the hybrid calendar: Julian before 1582-10-15, Gregorian from then on. Converting keeps
//! the year, month and day, and changes the count.

use chrono::{DateTime, Datelike, NaiveDate, Offset, TimeZone};
use chrono_tz::Tz;

pub const SECONDS_PER_DAY: i64 = 86_400;
pub const NANOS_PER_SECOND: i128 = 1_000_000_000;
const NANOS_PER_DAY: i128 = SECONDS_PER_DAY as i128 * NANOS_PER_SECOND;

/// 1582-10-15: from this day on, the two calendars agree.
pub const GREGORIAN_START_DAY: i32 = -141_427;

/// March 1 of the year 0, in days since 1970. Years that start in March end with their leap day.
const GREGORIAN_YEAR_ZERO: i64 = -719_468;
const JULIAN_YEAR_ZERO: i64 = GREGORIAN_YEAR_ZERO - 2;

/// How many leap days the Gregorian calendar has left out before March of `year`, counted from the year 200.
fn julian_lag(year: i64) -> i64 {
    year.div_euclid(100) - year.div_euclid(400) - 2
}

/// A Julian February 29 that the Gregorian calendar lacks becomes March 1.
pub fn hybrid_to_proleptic_days(days: i32) -> i32 {
    if days >= GREGORIAN_START_DAY {
        return days;
    }
    let year = (4 * (i64::from(days) - JULIAN_YEAR_ZERO) + 3).div_euclid(1461);
    days.saturating_sub(julian_lag(year) as i32)
}

/// The ten days before 1582-10-15, which the hybrid calendar lacks, move ten days on, as in Java.
pub fn proleptic_to_hybrid_days(days: i32) -> i32 {
    if days >= GREGORIAN_START_DAY {
        return days;
    }
    let century = (4 * (i64::from(days) - GREGORIAN_YEAR_ZERO) + 3).div_euclid(146_097);
    days.saturating_add(julian_lag(century * 100) as i32)
}

pub fn hybrid_to_proleptic_nanos(nanos: i128) -> i128 {
    shift_day(nanos, hybrid_to_proleptic_days)
}

pub fn proleptic_to_hybrid_nanos(nanos: i128) -> i128 {
    shift_day(nanos, proleptic_to_hybrid_days)
}

#[inline]
fn shift_day(nanos: i128, convert: fn(i32) -> i32) -> i128 {
    if nanos >= i128::from(GREGORIAN_START_DAY) * NANOS_PER_DAY {
        return nanos;
    }
    match i32::try_from(nanos.div_euclid(NANOS_PER_DAY)) {
        Ok(day) => nanos + i128::from(convert(day) - day) * NANOS_PER_DAY,
        Err(_) => nanos,
    }
}

/// A time zone as Java names it. Offsets are seconds east of UTC, and times are seconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    Fixed(i32),
    Region(Tz),
}

/// The three-letter names that Java accepts beside the tz database's.
const SHORT_NAMES: [(&str, &str); 28] = [
    ("ACT", "Australia/Darwin"),
    ("AET", "Australia/Sydney"),
    ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"),
    ("AST", "America/Anchorage"),
    ("BET", "America/Sao_Paulo"),
    ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"),
    ("CNT", "America/St_Johns"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"),
    ("ECT", "Europe/Paris"),
    ("EST", "-05:00"),
    ("HST", "-10:00"),
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("MST", "-07:00"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

const YEAR_1900: i64 = -2_208_988_800;
const YEAR_2096: i64 = 3_976_214_400;

impl Zone {
    pub const UTC: Self = Self::Fixed(0);

    /// Takes a tz database name, one of Java's short names (`PST`), or an offset (`GMT+08:00`, `UTC-5`, `+0530`, `Z`).
    pub fn parse(name: &str) -> Option<Self> {
        let name = SHORT_NAMES.iter().find(|(short, _)| *short == name).map_or(name, |(_, long)| long);
        let offset = ["GMT", "UTC", "UT", "Z"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        match offset.split_at_checked(1) {
            None if offset.is_empty() && !name.is_empty() => Some(Self::UTC),
            Some(("+", clock)) => parse_offset(clock).map(Self::Fixed),
            Some(("-", clock)) => parse_offset(clock).map(|seconds| Self::Fixed(-seconds)),
            _ => name.parse::<Tz>().ok().map(Self::from),
        }
    }

    /// The offset at an instant, as `java.time` has it.
    pub fn offset_at(self, instant: i64) -> i32 {
        match self {
            Self::Fixed(offset) => offset,
            Self::Region(zone) => DateTime::from_timestamp(within_tables(instant), 0)
                .map_or(0, |time| zone.offset_from_utc_datetime(&time.naive_utc()).fix().local_minus_utc()),
        }
    }

    /// The offset at an instant, as `java.util.TimeZone` has it: before 1900 it is today's standard offset.
    pub fn legacy_offset_at(self, instant: i64) -> i32 {
        if instant >= YEAR_1900 {
            return self.offset_at(instant);
        }
        self.offset_at(YEAR_2096).min(self.offset_at(YEAR_2096 + 182 * SECONDS_PER_DAY))
    }

    /// The offset of a wall clock. One that is skipped or repeated takes the offset from before the change.
    pub fn offset_of_wall_clock(self, wall_clock: i64) -> i32 {
        let before = self.offset_at(wall_clock.saturating_sub(SECONDS_PER_DAY));
        let after = self.offset_at(wall_clock.saturating_add(SECONDS_PER_DAY));
        let fits = |offset: i32| self.offset_at(wall_clock.saturating_sub(offset.into())) == offset;
        if before != after && !fits(before) && fits(after) { after } else { before }
    }
}

impl From<Tz> for Zone {
    fn from(zone: Tz) -> Self {
        if matches!(zone, Tz::UTC | Tz::Etc__UTC | Tz::GMT | Tz::Etc__GMT) { Self::UTC } else { Self::Region(zone) }
    }
}

/// `8`, `08`, `0830`, `8:30` or `08:30:15`.
fn parse_offset(clock: &str) -> Option<i32> {
    if !clock.bytes().all(|byte| byte.is_ascii_digit() || byte == b':') {
        return None;
    }
    let parts: Vec<&str> = match clock.len() {
        3 | 4 if !clock.contains(':') => <[&str; 2]>::from(clock.split_at(clock.len() - 2)).into(),
        _ => clock.split(':').collect(),
    };
    let part = |at: usize, limit| parts.get(at).map_or(Some(0), |part| part.parse().ok().filter(|&n: &i32| n < limit));
    (parts.len() <= 3).then_some(part(0, 24)? * 3600 + part(1, 60)? * 60 + part(2, 60)?)
}

/// The zone tables end in 2099. A later instant follows the same rules as one in a year with the same weekdays.
fn within_tables(instant: i64) -> i64 {
    let twin = || {
        let time = DateTime::from_timestamp(instant, 0)?.naive_utc();
        let same_day = |year| {
            NaiveDate::from_ymd_opt(year, time.month(), time.day()).filter(|day| day.weekday() == time.weekday())
        };
        Some((2068..2096).find_map(same_day)?.and_time(time.time()).and_utc().timestamp())
    };
    if instant < YEAR_2096 { instant } else { twin().unwrap_or(YEAR_2096) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(year: i32, month: u32, day: u32) -> i32 {
        (NaiveDate::from_ymd_opt(year, month, day).unwrap() - NaiveDate::default()).num_days() as i32
    }

    #[test]
    fn hybrid_days_keep_their_names() {
        assert_eq!(hybrid_to_proleptic_days(-354_280), day(1000, 1, 1));
        assert_eq!(hybrid_to_proleptic_days(-719_164), day(1, 1, 1));
        assert_eq!(hybrid_to_proleptic_days(GREGORIAN_START_DAY - 1), day(1582, 10, 4));
        assert_eq!(hybrid_to_proleptic_days(GREGORIAN_START_DAY), day(1582, 10, 15));
        assert_eq!(hybrid_to_proleptic_nanos(-354_280 * NANOS_PER_DAY + 7), -354_285 * NANOS_PER_DAY + 7);
    }

    #[test]
    fn every_proleptic_day_outside_the_gap_comes_back() {
        for days in day(-5, 1, 1)..=day(1582, 10, 4) {
            assert_eq!(hybrid_to_proleptic_days(proleptic_to_hybrid_days(days)), days);
        }
    }

    #[test]
    fn java_zone_names_are_understood() {
        let offsets = [("GMT+08:00", 28_800), ("UTC-5", -18_000), ("+0530", 19_800), ("Z", 0), ("EST", -18_000)];
        for (name, offset) in offsets {
            assert_eq!(Zone::parse(name), Some(Zone::Fixed(offset)), "{name}");
        }
        assert_eq!(Zone::parse("PST"), Some(Zone::Region(Tz::America__Los_Angeles)));
        assert!(SHORT_NAMES.iter().all(|(name, _)| Zone::parse(name).is_some()));
        for name in ["", "GMT+", "GMT+25", "GMT+é", "é", "Mars/Olympus"] {
            assert_eq!(Zone::parse(name), None, "{name}");
        }
    }

    #[test]
    fn offsets_hold_over_the_whole_range_of_years() {
        let zone = Zone::Region(Tz::America__Los_Angeles);
        let at = |year, month, date| i64::from(day(year, month, date)) * SECONDS_PER_DAY;
        assert_eq!(zone.offset_at(at(9999, 7, 1)), -7 * 3600);
        assert_eq!(zone.offset_at(at(9999, 12, 31)), -8 * 3600);
        assert_eq!(zone.offset_at(at(1800, 1, 1)), -28_378);
        assert_eq!(zone.legacy_offset_at(at(1800, 1, 1)), -8 * 3600);
        assert_eq!(zone.offset_of_wall_clock(at(2021, 3, 14) + 9000), -8 * 3600);
        assert_eq!(zone.offset_of_wall_clock(at(2021, 3, 14) + 12_600), -7 * 3600);
        assert_eq!(zone.offset_of_wall_clock(at(2021, 11, 7) + 5400), -7 * 3600);
    }
}
