//! Time zones, by the names that Java knows.

use chrono::{DateTime, Datelike, Offset, TimeZone};
use chrono_tz::{OffsetName, Tz, TzOffset};

use super::civil::{self, NANOS_PER_SECOND, SECONDS_PER_DAY};
use super::decimal::split_digits;
use super::number::split_sign;
use super::time::Cursor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    Region(Tz),
    /// Seconds east of Greenwich.
    Fixed(i32),
}

/// Java's three-letter names.
const SHORT_NAMES: [(&str, &str); 25] = [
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
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

/// Abbreviations that Java keeps and the tz database has dropped.
const OLD_ABBREVIATIONS: [(&str, Tz); 12] = [
    ("ICT", Tz::Asia__Bangkok),
    ("ICT", Tz::Asia__Ho_Chi_Minh),
    ("SGT", Tz::Asia__Singapore),
    ("MYT", Tz::Asia__Kuala_Lumpur),
    ("GST", Tz::Asia__Dubai),
    ("NPT", Tz::Asia__Kathmandu),
    ("BDT", Tz::Asia__Dhaka),
    ("IRST", Tz::Asia__Tehran),
    ("TRT", Tz::Europe__Istanbul),
    ("BRT", Tz::America__Sao_Paulo),
    ("COT", Tz::America__Bogota),
    ("PET", Tz::America__Lima),
];

/// Java has no name for local mean time, and uses that of today's standard time.
pub(super) fn abbreviation(zone: Tz, offset: &TzOffset) -> Option<String> {
    const JANUARY_2020: i64 = 1_579_000_000;
    const HALF_YEAR: i64 = 182 * SECONDS_PER_DAY;
    let standard = [0, HALF_YEAR].map(|later| region_offset(zone, JANUARY_2020 + later));
    let standard = standard.iter().min_by_key(|offset| offset.fix().local_minus_utc());
    let named = if offset.abbreviation() == Some("LMT") { standard? } else { offset };
    let old = OLD_ABBREVIATIONS.iter().find(|(_, known)| *known == zone).map(|(name, _)| *name);
    old.or(named.abbreviation()).map(str::to_owned)
}

impl From<Tz> for Zone {
    fn from(zone: Tz) -> Self {
        if matches!(zone, Tz::UTC | Tz::Etc__UTC) { Self::Fixed(0) } else { Self::Region(zone) }
    }
}

impl Zone {
    /// `Europe/Paris`, `PST`, `Z`, `+08:00`, `-0330`, `GMT+8` or `UTC-03:30`.
    pub fn parse(name: &str) -> Option<Self> {
        let offset = ["GMT", "UTC", "UT", "Z"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        match offset.as_bytes() {
            [] => (!name.is_empty()).then_some(Self::Fixed(0)),
            offset @ [b'+' | b'-', ..] => parse_offset(offset).map(Self::Fixed),
            _ => {
                let name = SHORT_NAMES.iter().find(|(short, _)| *short == name).map_or(name, |(_, long)| long);
                let old = || OLD_ABBREVIATIONS.iter().find(|(old, _)| *old == name).map(|(_, zone)| *zone);
                name.parse::<Tz>().ok().or_else(old).map(Self::from)
            }
        }
    }

    /// Seconds east of Greenwich, at an instant given in seconds.
    #[inline]
    pub fn offset_at(self, seconds: i64) -> i32 {
        match self {
            Self::Region(zone) => region_offset(zone, seconds).fix().local_minus_utc(),
            Self::Fixed(offset) => offset,
        }
    }

    #[inline]
    pub fn to_wall_clock(self, instant: i128) -> i128 {
        instant + i128::from(i64::from(self.offset_at(civil::split_seconds(instant).0)) * NANOS_PER_SECOND)
    }

    /// This zone's wall clock when that of `other` shows `wall_clock`. Without `other`, it stays as it is.
    pub fn wall_clock_at(self, wall_clock: i128, other: Option<Self>) -> i128 {
        other.map_or(wall_clock, |other| self.to_wall_clock(other.to_instant(wall_clock)))
    }

    /// A wall clock that is skipped or shown twice takes the offset from before the change, as in `java.time`.
    #[inline]
    pub fn to_instant(self, wall_clock: i128) -> i128 {
        let seconds = civil::split_seconds(wall_clock).0;
        let before = self.offset_at(seconds.saturating_sub(SECONDS_PER_DAY));
        let after = self.offset_at(seconds.saturating_sub(before.into()));
        let changed = after != before && self.offset_at(seconds.saturating_sub(after.into())) == after;
        wall_clock - i128::from(i64::from(if changed { after } else { before }) * NANOS_PER_SECOND)
    }
}

pub(super) fn region_offset(zone: Tz, seconds: i64) -> TzOffset {
    let time = DateTime::from_timestamp(seconds, 0).unwrap_or_default().naive_utc();
    // The zone tables end in 2099. A later year follows the rules of an earlier one with the same weekdays.
    let twin = |year| time.with_year(year).filter(|twin| twin.weekday() == time.weekday());
    zone.offset_from_utc_datetime(&if time.year() < 2096 { time } else { (2068..2096).find_map(twin).unwrap_or(time) })
}

fn parse_offset(text: &[u8]) -> Option<i32> {
    let (negative, text) = split_sign(text);
    let (hours, minutes) = match split_digits(text) {
        (hours, [b':', minutes @ ..]) => (hours, minutes),
        (digits, []) if digits.len() > 2 => digits.split_at(digits.len() - 2),
        (hours, []) => (hours, &b"00"[..]),
        _ => return None,
    };
    let hours = Cursor(hours).number(2).filter(|&hours| hours <= 18)?;
    let minutes = Cursor(minutes).number(2).filter(|&value| value < 60 && minutes.len() == 2)?;
    let seconds = (hours * 60 + minutes) as i32 * 60;
    Some(if negative { -seconds } else { seconds })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::parse_timestamp;

    #[test]
    fn names_and_offsets() {
        let fixed = [28_800, 28_800, -12_600, 0, 0].map(|offset| Some(Zone::Fixed(offset)));
        assert_eq!(["GMT+8", "+08:00", "-0330", "Z", "UTC"].map(Zone::parse), fixed);
        assert_eq!(Zone::parse("PST"), Some(Zone::Region(Tz::America__Los_Angeles)));
        assert_eq!(["", "Mars", "+25:00", "+1:"].map(Zone::parse), [None; 4]);
    }

    #[test]
    fn gaps_and_overlaps_take_the_earlier_offset() {
        let at = |text: &str| parse_timestamp(text.as_bytes()).unwrap();
        let paris = Zone::from(Tz::Europe__Paris);
        assert_eq!(paris.to_instant(at("2021-03-28 02:30:00")), at("2021-03-28 01:30:00"));
        assert_eq!(paris.to_instant(at("2021-03-28 03:30:00")), at("2021-03-28 01:30:00"));
        assert_eq!(paris.to_instant(at("2021-10-31 02:30:00")), at("2021-10-31 00:30:00"));
        assert_eq!(paris.to_instant(at("2021-10-31 03:30:00")), at("2021-10-31 02:30:00"));
    }
}
