//! Java's old calendar and zone rules, which files written on a JVM depend on.
//!
//! Old writers count days in the hybrid calendar: Julian before 1582-10-15, Gregorian from then on. Converting keeps
//! the year, month and day, and changes the count.

use crate::value::Zone;
use crate::value::civil::{self, NANOS_PER_DAY};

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
    if nanos >= i128::from(GREGORIAN_START_DAY) * i128::from(NANOS_PER_DAY) {
        return nanos;
    }
    let (day, time) = civil::split_timestamp(nanos);
    civil::join_timestamp(convert(day), time)
}

/// The offset at an instant, both in seconds, as `java.util.TimeZone` has it: before 1900 it is today's standard
/// offset, where `java.time` has the local mean time.
pub fn legacy_offset_at(zone: Zone, instant: i64) -> i32 {
    const YEAR_1900: i64 = -2_208_988_800;
    const JANUARY_AND_JULY_2037: [i64; 2] = [2_114_380_800, 2_130_019_200];
    if instant >= YEAR_1900 {
        return zone.offset_at(instant);
    }
    let [january, july] = JANUARY_AND_JULY_2037.map(|instant| zone.offset_at(instant));
    january.min(july)
}

#[cfg(test)]
mod tests {
    use chrono_tz::Tz;

    use super::*;
    use crate::value::civil::{SECONDS_PER_DAY, days_from_civil as day, join_timestamp};

    #[test]
    fn hybrid_days_keep_their_names() {
        assert_eq!(hybrid_to_proleptic_days(-354_280), day(1000, 1, 1));
        assert_eq!(hybrid_to_proleptic_days(-719_164), day(1, 1, 1));
        assert_eq!(hybrid_to_proleptic_days(GREGORIAN_START_DAY - 1), day(1582, 10, 4));
        assert_eq!(hybrid_to_proleptic_days(GREGORIAN_START_DAY), day(1582, 10, 15));
        assert_eq!(hybrid_to_proleptic_nanos(join_timestamp(-354_280, 7)), join_timestamp(-354_285, 7));
    }

    #[test]
    fn every_proleptic_day_outside_the_gap_comes_back() {
        for days in day(-5, 1, 1)..=day(1582, 10, 4) {
            assert_eq!(hybrid_to_proleptic_days(proleptic_to_hybrid_days(days)), days);
        }
    }

    #[test]
    fn offsets_hold_over_the_whole_range_of_years() {
        let zone = Zone::Region(Tz::America__Los_Angeles);
        let at = |year, month, date| i64::from(day(year, month, date)) * SECONDS_PER_DAY;
        assert_eq!(zone.offset_at(at(9999, 7, 1)), -7 * 3600);
        assert_eq!(zone.offset_at(at(9999, 12, 31)), -8 * 3600);
        assert_eq!(zone.offset_at(at(1800, 1, 1)), -28_378);
        assert_eq!(legacy_offset_at(zone, at(1800, 1, 1)), -8 * 3600);
    }
}
