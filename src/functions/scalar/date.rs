//! Dates, timestamps and time zones.

use combdb_types::value::civil::{self, NANOS_PER_DAY, NANOS_PER_SECOND, SECONDS_PER_DAY};
use combdb_types::value::date_pattern::{DatePattern, WEEKDAYS};
use combdb_types::value::{self, Zone, evident};
use combdb_types::{HiveType, calendar};

use crate::call::Call;
use crate::decimal::Rounding;
use crate::kernel::{BIGINT, Bool, Compiled, DATE, DOUBLE, DURATION, INSTANT, INT, MONTHS, TIMESTAMP, Text, compiled};
use crate::registry::define;
use crate::rules::is_datetime;
use crate::{Result, Typed, cast};

const DEFAULT_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";
const UTC: Zone = Zone::Fixed(0);
const MINUTE: i64 = 60 * NANOS_PER_SECOND;
const HOUR: i64 = 60 * MINUTE;

define! { Scalar:
    "year", "year(date)", "The year of a date, or the years of an interval."
        => |call| date_part(call, |(year, _, _)| year, |months| months / 12);
    "quarter", "quarter(date)", "The quarter, from 1 to 4."
        => |call| call.vector(DATE, INT, |days| Some(civil::civil_from_days(days).1.div_ceil(3) as i32));
    "month", "month(date)", "The month of a date from 1, or the months of an interval."
        => |call| date_part(call, |(_, month, _)| month as i32, |months| months % 12);
    "day" | "dayofmonth", "day(date)", "The day of the month, or the days of an interval." => |call| {
        if call.ty(0)? == HiveType::IntervalDayTime {
            return call.vector(DURATION, INT, |nanos| Some((nanos / i128::from(NANOS_PER_DAY)) as i32));
        }
        call.vector(DATE, INT, |days| Some(civil::civil_from_days(days).2 as i32))
    };
    "dayofweek", "dayofweek(date)", "The day of the week, from 1 for Sunday."
        => |call| call.vector(DATE, INT, |days| Some((civil::weekday(days) as i32 + 1) % 7 + 1));
    "weekofyear", "weekofyear(date)", "The ISO week, from 1 to 53." => |call| call.vector(DATE, INT, iso_week);
    "hour", "hour(time)", "The hour of a time or an interval." => |call| time_part(call, HOUR, 24);
    "minute", "minute(time)", "The minute of a time or an interval." => |call| time_part(call, MINUTE, 60);
    "second", "second(time)", "The second of a time or an interval." => |call| time_part(call, NANOS_PER_SECOND, 60);
    "to_date", "to_date(time[, pattern])", "The DATE of a timestamp or text. A pattern is read as to_timestamp reads it."
        => to_date;
    "date_add", "date_add(date, days)", "The DATE so many days later."
        => |call| call.vectors((DATE, INT), DATE, i32::checked_add);
    "date_sub", "date_sub(date, days)", "The DATE so many days earlier."
        => |call| call.vectors((DATE, INT), DATE, i32::checked_sub);
    "datediff", "datediff(end, start)", "The days from start to end."
        => |call| call.vectors((DATE, DATE), INT, i32::checked_sub);
    "add_months", "add_months(date, months[, pattern])",
        "The date so many months later, as text. The last day of a month stays the last." => add_months;
    "months_between", "months_between(end, start[, round])",
        "The months from start to end; a part of a month counts in 31sts, to 8 places."
        => |call| call.or_default(2, Typed::boolean(true)).map((TIMESTAMP, TIMESTAMP, Bool), DOUBLE, months_between);
    "last_day", "last_day(date)", "The last day of the month, as text."
        => |call| call.write(DATE, |days, out| value::write_date(out, last_day(days)));
    "next_day", "next_day(date, weekday)", "The first later date that is a 'MO', 'MON' or 'MONDAY', as text." => |call| {
        call.write((DATE, Text), |(days, name), out| {
            let is_named = |day: &&str| [&day[..2], &day[..3], day].iter().any(|form| form.eq_ignore_ascii_case(name));
            let ahead = (WEEKDAYS.iter().position(is_named)? as u32 + 12 - civil::weekday(days)) % 7 + 1;
            days.checked_add_unsigned(ahead).map(|days| value::write_date(out, days))
        })
    };
    "floor_year", "FLOOR(time TO YEAR)", "The start of the year." => |call| floor_days(call, |days| first_day(days, 12));
    "floor_quarter", "FLOOR(time TO QUARTER)", "The start of the quarter."
        => |call| floor_days(call, |days| first_day(days, 3));
    "floor_month", "FLOOR(time TO MONTH)", "The start of the month." => |call| floor_days(call, |days| first_day(days, 1));
    "floor_week", "FLOOR(time TO WEEK)", "The start of the week's Monday."
        => |call| floor_days(call, |days| days.saturating_sub_unsigned(civil::weekday(days)));
    "floor_day", "FLOOR(time TO DAY)", "The start of the day." => |call| floor_time(call, NANOS_PER_DAY);
    "floor_hour", "FLOOR(time TO HOUR)", "The start of the hour." => |call| floor_time(call, HOUR);
    "floor_minute", "FLOOR(time TO MINUTE)", "The start of the minute." => |call| floor_time(call, MINUTE);
    "floor_second", "FLOOR(time TO SECOND)", "The start of the second." => |call| floor_time(call, NANOS_PER_SECOND);
    "tumbling_window", "tumbling_window(time, interval[, origin])",
        "The start of the time's window, where windows follow each other from the origin, or from 1970." => |call| {
        let call = call.or_default(2, Typed::int(0));
        call.map((TIMESTAMP, DURATION, TIMESTAMP), TIMESTAMP, |(time, length, origin)| {
            (time - origin).checked_rem_euclid(length).map(|into_window| time - into_window)
        })
    };
    "date_format", "date_format(time, pattern)", "The time as text, by a pattern of Java's SimpleDateFormat." => |mut call| {
        if call.ty(0)?.is_text() {
            call.convert(0, &HiveType::Timestamp)?;
        }
        let zone = call.environment.zone()?;
        let pattern = compiled(|pattern| Ok(DatePattern::new(pattern).ok()));
        call.write((INSTANT, pattern), move |(instant, pattern), out| {
            pattern.as_ref().map(|pattern| pattern.format(out, instant, zone))
        })
    };
    "from_unixtime", "from_unixtime(seconds[, pattern])", "The time so many seconds after 1970, as text in the session's zone."
        => from_unixtime;
    "unix_timestamp" | "to_unix_timestamp", "unix_timestamp([time[, pattern]])",
        "The seconds from 1970 to a time in the session's zone, or to the start of the statement." => unix_timestamp;
    "to_epoch_milli", "to_epoch_milli(time)", "The milliseconds from 1970 to an instant, or to a time in UTC." => |call| {
        let millis = |nanos| Some(Rounding::Floor.drop_digits(nanos, 6) as i64);
        if is_evident_text(&call)? {
            return call.map(Text, BIGINT, move |text| millis(evident::instant(text.as_bytes(), UTC)?));
        }
        let time = if call.ty(0)? == HiveType::TimestampLocalTz { INSTANT } else { TIMESTAMP };
        call.vector(time, BIGINT, millis)
    };
    "from_utc_timestamp", "from_utc_timestamp(time, zone)", "The time in a zone when it is the given time in UTC."
        => |call| change_zone(call, |zone| (UTC, zone));
    "to_utc_timestamp", "to_utc_timestamp(time, zone)", "The time in UTC when it is the given time in a zone."
        => |call| change_zone(call, |zone| (zone, UTC));
    "datetime_legacy_hybrid_calendar", "datetime_legacy_hybrid_calendar(time)",
        "A date or time as the Julian calendar named it before October 1582." => |call| match call.ty(0)? {
        HiveType::Date => call.vector(DATE, DATE, |days| Some(calendar::hybrid_to_proleptic_days(days))),
        _ => call.map(TIMESTAMP, TIMESTAMP, calendar::hybrid_to_proleptic_nanos),
    };
}

/// As in Java, a name that is no zone means UTC.
fn zone() -> Compiled<Zone> {
    compiled(|name| Ok(Zone::parse(name).unwrap_or(UTC)))
}

/// Whether the first argument is text that may name a zone of its own, or leave out parts.
fn is_evident_text(call: &Call) -> Result<bool> {
    Ok(call.ty(0)?.is_text() && !call.environment.reads_text_exactly)
}

fn to_date(mut call: Call) -> Result<Typed> {
    if call.arguments.len() == 2 {
        return super::spark::time::date_in_pattern(call);
    }
    if is_evident_text(&call)? {
        let rules = call.environment.text_rules()?;
        return call.map(Text, DATE, move |text| rules.day_in_zone(text.as_bytes()));
    }
    let [time] = call.take()?;
    cast(time, &HiveType::Date, call.environment)
}

/// `ends` gives the zones to move from and to. Text that names a zone is moved from that one.
fn change_zone(call: Call, ends: fn(Zone) -> (Zone, Zone)) -> Result<Typed> {
    if is_evident_text(&call)? {
        return call.map((Text, zone()), TIMESTAMP, move |(text, zone)| {
            let (from, to) = ends(*zone);
            Some(to.to_wall_clock(evident::instant(text.as_bytes(), from)?))
        });
    }
    call.map((TIMESTAMP, zone()), TIMESTAMP, move |(time, zone)| {
        let (from, to) = ends(*zone);
        to.wall_clock_at(time, Some(from))
    })
}

fn lenient_pattern() -> Compiled<DatePattern> {
    compiled(|pattern| Ok(DatePattern::new(pattern)?))
}

fn date_part(
    call: Call,
    of_date: impl Fn((i32, u32, u32)) -> i32 + Send + Sync + 'static,
    of_interval: fn(i32) -> i32,
) -> Result<Typed> {
    if call.ty(0)? == HiveType::IntervalYearMonth {
        return call.vector(MONTHS, INT, move |months| Some(of_interval(months)));
    }
    call.vector(DATE, INT, move |days| Some(of_date(civil::civil_from_days(days))))
}

fn time_part(call: Call, unit: i64, units_in_next: i64) -> Result<Typed> {
    let part = move |nanos: i64| Some((nanos / unit % units_in_next) as i32);
    if call.ty(0)? == HiveType::IntervalDayTime {
        return call.vector(DURATION, INT, move |nanos| part((nanos % i128::from(NANOS_PER_DAY)) as i64));
    }
    if call.ty(0)?.is_text() {
        let rules = call.environment.text_rules()?;
        return call.map(Text, INT, move |text| part(civil::split_timestamp(rules.time(text.as_bytes())?).1));
    }
    call.vector(TIMESTAMP, INT, move |nanos| part(civil::split_timestamp(nanos).1))
}

/// A week belongs to the year that its Thursday is in.
pub fn iso_week(days: i32) -> Option<i32> {
    let thursday = days.checked_add(3 - civil::weekday(days) as i32)?;
    Some((thursday - first_day(thursday, 12)) / 7 + 1)
}

/// The first day of the period of so many months.
pub fn first_day(days: i32, months: u32) -> i32 {
    let (year, month, _) = civil::civil_from_days(days);
    civil::days_from_civil(year, (month - (month - 1) % months) as i32, 1)
}

fn last_day(days: i32) -> i32 {
    let (year, month, _) = civil::civil_from_days(days);
    civil::days_from_civil(year, month as i32 + 1, 0)
}

pub fn trunc(call: Call) -> Result<Typed> {
    call.write((DATE, Text), |(days, unit), out| {
        let months = match unit {
            "MONTH" | "MON" | "MM" => 1,
            "QUARTER" | "Q" => 3,
            "YEAR" | "YYYY" | "YY" => 12,
            _ => return None,
        };
        value::write_date(out, first_day(days, months));
        Some(())
    })
}

fn floor_days(call: Call, first_day: fn(i32) -> i32) -> Result<Typed> {
    floor(call, move |(days, _)| (first_day(days), 0))
}

fn floor_time(call: Call, unit: i64) -> Result<Typed> {
    floor(call, move |(days, nanos)| (days, nanos - nanos % unit))
}

fn floor(call: Call, floor: impl Fn((i32, i64)) -> (i32, i64) + Send + Sync + 'static) -> Result<Typed> {
    let (is_instant, environment) = (call.ty(0)? == HiveType::TimestampLocalTz, call.environment);
    let floored = call.vector(TIMESTAMP, TIMESTAMP, move |time| {
        let (days, nanos) = floor(civil::split_timestamp(time));
        Some(civil::join_timestamp(days, nanos))
    })?;
    if is_instant { cast(floored, &HiveType::TimestampLocalTz, environment) } else { Ok(floored) }
}

fn add_months(call: Call) -> Result<Typed> {
    let mut call = call.or_default(2, Typed::null(&HiveType::Void)?);
    if call.argument(2)?.is_null() {
        call.arguments[2] = Typed::string("yyyy-MM-dd");
    }
    call.write((TIMESTAMP, INT, lenient_pattern()), |(time, months, pattern), out| {
        let (days, nanos) = civil::split_timestamp(time);
        let moved = civil::add_months(days, months);
        let moved = if days == last_day(days) { last_day(moved) } else { moved };
        pattern.format(out, civil::join_timestamp(moved, nanos), UTC);
    })
}

fn months_between((end, start, round): (i128, i128, bool)) -> f64 {
    let [end, start] = [end, start].map(|time| {
        let (days, nanos) = civil::split_timestamp(time);
        let (year, month, day) = civil::civil_from_days(days);
        let seconds = i64::from(day) * SECONDS_PER_DAY + nanos / NANOS_PER_SECOND;
        (i64::from(year) * 12 + i64::from(month), day, days == last_day(days), seconds)
    });
    let ((end_month, end_day, end_is_last, end_second), (month, day, is_last, second)) = (end, start);
    let months = (end_month - month) as f64;
    if end_day == day || end_is_last && is_last {
        return months;
    }
    let months = months + (end_second - second) as f64 / (31 * SECONDS_PER_DAY) as f64;
    if round { Rounding::HalfUp.double(months, 8) } else { months }
}

fn from_unixtime(call: Call) -> Result<Typed> {
    let zone = call.environment.zone()?;
    let pattern = lenient_pattern();
    call.or_default(1, Typed::string(DEFAULT_PATTERN)).write((BIGINT, pattern), move |(seconds, pattern), out| {
        i32::try_from(seconds / SECONDS_PER_DAY).ok()?;
        pattern.format(out, i128::from(seconds) * i128::from(NANOS_PER_SECOND), zone);
        Some(())
    })
}

fn unix_timestamp(mut call: Call) -> Result<Typed> {
    call.expect_count(0..=2)?;
    let zone = call.environment.zone()?;
    let seconds = |instant| civil::split_seconds(instant).0;
    let is_lenient = call.environment.parses_times_leniently;
    if call.arguments.len() == 1 && is_evident_text(&call)? {
        let pattern = is_lenient.then(|| DatePattern::new(DEFAULT_PATTERN)).transpose()?;
        return call.map(Text, BIGINT, move |text| {
            let by_pattern = || Some(pattern.as_ref()?.parse(text.as_bytes())?.instant(zone));
            evident::instant(text.as_bytes(), zone).or_else(by_pattern).map(seconds)
        });
    }
    if is_lenient {
        call = call.or_default(1, Typed::string(DEFAULT_PATTERN));
    }
    match &call.arguments[..] {
        [] => Ok(Typed::bigint(seconds(call.environment.start_nanos.into()))),
        [time, _] if !is_datetime(&time.ty) => {
            let pattern =
                if is_lenient { lenient_pattern() } else { compiled(|pattern| Ok(DatePattern::strict(pattern)?)) };
            call.map((Text, pattern), BIGINT, move |(text, pattern)| {
                pattern.parse(text.as_bytes()).map(|time| seconds(time.instant(zone)))
            })
        }
        [time] if time.ty.is_text() => call.map(Text, BIGINT, move |text| {
            let time = if text.contains(':') { value::parse_real_timestamp(text.as_bytes()) } else { None };
            time.map(|time| seconds(zone.to_instant(time)))
        }),
        [time, ..] if time.ty.is_numeric() => Err(call.wrong_type(0, "a time or text")),
        _ => {
            call.arguments.truncate(1);
            call.vector(INSTANT, BIGINT, move |instant| Some(seconds(instant)))
        }
    }
}
