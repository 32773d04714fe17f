//! The proleptic Gregorian calendar. Days and nanoseconds count from 1970-01-01 00:00:00.

pub const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub const SECONDS_PER_DAY: i64 = 86_400;
pub const NANOS_PER_DAY: i64 = NANOS_PER_SECOND * SECONDS_PER_DAY;

const DAYS_PER_400_YEARS: i64 = 146_097;
/// From 0000-03-01: with years that start in March, the leap day comes last.
const DAYS_TO_1970: i64 = 719_468;

#[inline]
pub fn is_leap_year(year: i32) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

#[inline]
pub fn days_in_month(year: i32, month: u32) -> u32 {
    if month == 2 { 28 + u32::from(is_leap_year(year)) } else { 30 + (month + month / 8) % 2 }
}

/// A month or day out of range rolls over, so month 13 is the next January and day 0 the eve of the month.
/// A result beyond 32 bits (five million years) saturates.
#[inline]
pub fn days_from_civil(year: i32, month: i32, day: i32) -> i32 {
    let months = i64::from(year) * 12 + i64::from(month) - 3;
    let (year, month) = (months.div_euclid(12), months.rem_euclid(12));
    let (era, year) = (year.div_euclid(400), year.rem_euclid(400));
    let day_of_era = year * 365 + year / 4 - year / 100 + (153 * month + 2) / 5 + i64::from(day) - 1;
    (era * DAYS_PER_400_YEARS + day_of_era - DAYS_TO_1970).clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

/// `None` if there is no such day. Quicker than [`days_from_civil`], since nothing is negative or rolls over.
#[inline(always)]
pub fn checked_days(year: u16, month: u8, day: u8) -> Option<i32> {
    /// For each month, its length in a common year, and the days from March 1 to its start.
    const MONTHS: [(u8, u16); 13] = [
        (0, 0),
        (31, 306),
        (28, 337),
        (31, 0),
        (30, 31),
        (31, 61),
        (30, 92),
        (31, 122),
        (31, 153),
        (30, 184),
        (31, 214),
        (30, 245),
        (31, 275),
    ];
    let &(length, start) = MONTHS.get(usize::from(month))?;
    if day.wrapping_sub(1) >= length && !((month, day) == (2, 29) && is_leap_year(year.into())) {
        return None;
    }
    let year = u32::from(year) + 400 - u32::from(month <= 2);
    let days = year * 1461 / 4 - year / 100 + year / 100 / 4 + u32::from(start) + u32::from(day);
    Some(days as i32 - (DAYS_PER_400_YEARS + DAYS_TO_1970 + 1) as i32)
}

/// Year, month from 1 and day from 1.
#[inline]
pub fn civil_from_days(days: i32) -> (i32, u32, u32) {
    // Neri and Schneider's method, from so many eras back that nothing is negative.
    const ERAS: i64 = 15_000;
    let quarters = 4 * (i64::from(days) + DAYS_TO_1970 + ERAS * DAYS_PER_400_YEARS) as u64 + 3;
    let (century, quarters) = (quarters / DAYS_PER_400_YEARS as u64, (quarters % DAYS_PER_400_YEARS as u64) | 3);
    let years = 2_939_745 * quarters;
    let day_of_year = years as u32 / (4 * 2_939_745);
    let months = 2141 * day_of_year + 197_913;
    let is_before_march = day_of_year >= 306;
    let year = (100 * century + (years >> 32)) as i32 - 400 * ERAS as i32 + i32::from(is_before_march);
    (year, (months >> 16) - 12 * u32::from(is_before_march), (months & 0xFFFF) / 2141 + 1)
}

/// Monday is 0.
#[inline]
pub fn weekday(days: i32) -> u32 {
    (i64::from(days) + 3).rem_euclid(7) as u32
}

/// Keeps the day of the month, or the last day if the new month is shorter.
pub fn add_months(days: i32, months: i32) -> i32 {
    let (year, month, day) = civil_from_days(days);
    let first = days_from_civil(year, (month as i32).saturating_add(months), 1);
    let (year, month, _) = civil_from_days(first);
    first.saturating_add(day.min(days_in_month(year, month)) as i32 - 1)
}

/// Whole seconds, rounded down, and the nanoseconds after them.
#[inline]
pub fn split_seconds(nanos: i128) -> (i64, u32) {
    let (seconds, rest) = divide(nanos, NANOS_PER_SECOND);
    (seconds, rest as u32)
}

/// The day, and the nanoseconds since its midnight.
#[inline]
pub fn split_timestamp(nanos: i128) -> (i32, i64) {
    let (days, rest) = divide(nanos, NANOS_PER_DAY);
    (days as i32, rest)
}

#[inline]
pub fn join_timestamp(days: i32, nanos_of_day: i64) -> i128 {
    i128::from(days) * i128::from(NANOS_PER_DAY) + i128::from(nanos_of_day)
}

/// Most timestamps fit 64 bits, where dividing by a constant is a multiplication.
#[inline]
fn divide(nanos: i128, unit: i64) -> (i64, i64) {
    match i64::try_from(nanos) {
        Ok(nanos) => (nanos.div_euclid(unit), nanos.rem_euclid(unit)),
        Err(_) => (nanos.div_euclid(unit.into()) as i64, nanos.rem_euclid(unit.into()) as i64),
    }
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, NaiveDate};

    use super::*;

    #[test]
    fn agrees_with_chrono() {
        for days in (-800_000..3_000_000).step_by(97) {
            let date = NaiveDate::from_num_days_from_ce_opt(days + 719_163).unwrap();
            assert_eq!(civil_from_days(days), (date.year(), date.month(), date.day()));
            assert_eq!(days_from_civil(date.year(), date.month() as i32, date.day() as i32), days);
            assert_eq!(weekday(days), date.weekday().num_days_from_monday());
            assert_eq!(days_in_month(date.year(), date.month()), u32::from(date.num_days_in_month()));
        }
    }

    #[test]
    fn months_and_days_roll_over() {
        assert_eq!(days_from_civil(2020, 14, 0), days_from_civil(2021, 1, 31));
        assert_eq!(add_months(days_from_civil(2020, 3, 31), -1), days_from_civil(2020, 2, 29));
    }
}
