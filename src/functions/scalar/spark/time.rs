//! Spark's functions of dates and times.

use arrow::datatypes::Decimal128Type;
use combdb_types::HiveType;
use combdb_types::value::civil::{self, NANOS_PER_SECOND};
use combdb_types::value::date_pattern::ExactPattern;
use combdb_types::value::{self, Zone, evident};

use crate::call::Call;
use crate::error::bail;
use crate::kernel::{BIGINT, DATE, INSTANT, INT, Number, TIMESTAMP, Text, compiled};
use crate::registry::define;
use crate::rules::is_datetime;
use crate::{Result, Typed, cast};

const NANOS_PER_MILLI: i128 = 1_000_000;
const NANOS_PER_MICRO: i128 = 1_000;

define! { Scalar:
    "to_timestamp" | "try_to_timestamp" | "to_timestamp_ltz", "to_timestamp(x[, pattern])",
        "The TIMESTAMP of text such as `2024-03` or `2024-03-01T10:00Z`, of text in a pattern, or of seconds since 1970. NULL for other text."
        => |call| to_timestamp(call, true);
    "to_timestamp_ntz", "to_timestamp_ntz(x[, pattern])", "As to_timestamp, but a zone in the text is ignored."
        => |call| to_timestamp(call, false);
    "make_date", "make_date(year, month, day)", "The DATE, or NULL if there is no such day."
        => |call| call.map((INT, INT, INT), DATE, day_of);
    "make_timestamp", "make_timestamp(year, month, day, hour, minute, second[, zone])",
        "The TIMESTAMP, or NULL if there is no such time. The second may have a fraction." => make_timestamp;
    "timestamp_seconds", "timestamp_seconds(n)", "The TIMESTAMP so many seconds after 1970 began in UTC." => |mut call| {
        call.expect_count(1..=1)?;
        call.number(0)?;
        from_seconds(call)
    };
    "timestamp_millis", "timestamp_millis(n)", "As timestamp_seconds, in milliseconds." => |call| from_units(call, NANOS_PER_MILLI);
    "timestamp_micros", "timestamp_micros(n)", "As timestamp_seconds, in microseconds." => |call| from_units(call, NANOS_PER_MICRO);
    "unix_seconds", "unix_seconds(time)", "The seconds from 1970 to a time in the session's zone."
        => |call| to_units(call, NANOS_PER_SECOND.into());
    "unix_millis", "unix_millis(time)", "As unix_seconds, in milliseconds." => |call| to_units(call, NANOS_PER_MILLI);
    "unix_micros", "unix_micros(time)", "As unix_seconds, in microseconds." => |call| to_units(call, NANOS_PER_MICRO);
    "dayofyear", "dayofyear(date)", "The day of the year, from 1."
        => |call| call.vector(DATE, INT, |days| days.checked_sub(crate::scalar::date::first_day(days, 12) - 1));
    "weekday", "weekday(date)", "The day of the week, from 0 for Monday."
        => |call| call.vector(DATE, INT, |days| Some(civil::weekday(days) as i32));
}

/// Spark's times end at the microsecond.
fn whole_micros(nanos: i128) -> i128 {
    nanos - nanos.rem_euclid(NANOS_PER_MICRO)
}

/// The wall clock, and the zone that the text names. The year comes first, and what follows it may be left out.
pub fn written_time(text: &[u8]) -> Option<(i128, Option<Zone>)> {
    let text = value::trim(text);
    let is_number = |digits: &[u8]| digits.iter().all(u8::is_ascii_digit);
    let (time, zone) = match text.split_at_checked("2024".len()).filter(|(year, _)| is_number(year))?.1 {
        [] => evident::wall_clock_and_zone(&[text, b"-01-01"].concat())?,
        [b'-', month @ ..] if is_number(month) => evident::wall_clock_and_zone(&[text, b"-01"].concat())?,
        [b'-', b'0'..=b'9', ..] => evident::wall_clock_and_zone(text)?,
        _ => return None,
    };
    Some((whole_micros(time), zone))
}

pub fn time_in_pattern(text: &[u8], pattern: &ExactPattern) -> Option<(i128, Option<Zone>)> {
    let parsed = pattern.parse(text)?;
    Some((time_at(whole_micros(parsed.wall_clock), Zone::Fixed(0))?, parsed.zone))
}

fn to_timestamp(mut call: Call, follows_zones: bool) -> Result<Typed> {
    call.expect_count(1..=2)?;
    let (ty, session) = (call.ty(0)?, call.environment.zone()?);
    let in_session = move |(time, zone): (i128, Option<Zone>)| match follows_zones {
        true => session.wall_clock_at(time, zone),
        false => time,
    };
    if is_datetime(&ty) {
        return cast(call.arguments.remove(0), &HiveType::Timestamp, call.environment);
    }
    if call.arguments.len() == 2 {
        let pattern = compiled(|pattern| Ok(ExactPattern::new(pattern)?));
        return call.map((Text, pattern), TIMESTAMP, move |(text, pattern)| {
            time_in_pattern(text.as_bytes(), pattern).map(in_session)
        });
    }
    if ty.is_numeric() {
        return from_seconds(call);
    }
    call.map(Text, TIMESTAMP, move |text| written_time(text.as_bytes()).map(in_session))
}

/// `to_date` with a pattern.
pub fn date_in_pattern(call: Call) -> Result<Typed> {
    let environment = call.environment;
    cast(crate::call("to_timestamp", call.arguments, environment)?, &HiveType::Date, environment)
}

/// The wall clock at an instant, if it is in the years that a TIMESTAMP can show.
pub fn time_at(instant: i128, zone: Zone) -> Option<i128> {
    let [first, end] = [0, 10_000].map(|year| civil::join_timestamp(civil::days_from_civil(year, 1, 1), 0));
    (first..end).contains(&instant).then(|| zone.to_wall_clock(instant))
}

fn seconds_with_fraction() -> Number<Decimal128Type> {
    Number::new(HiveType::decimal(HiveType::MAX_PRECISION - 3, 6))
}

fn from_seconds(call: Call) -> Result<Typed> {
    let zone = call.environment.zone()?;
    call.map(seconds_with_fraction(), TIMESTAMP, move |micros| time_at(micros * NANOS_PER_MICRO, zone))
}

fn from_units(call: Call, unit: i128) -> Result<Typed> {
    let zone = call.environment.zone()?;
    call.map(BIGINT, TIMESTAMP, move |count| time_at(i128::from(count) * unit, zone))
}

fn to_units(call: Call, unit: i128) -> Result<Typed> {
    call.vector(INSTANT, BIGINT, move |instant| i64::try_from(instant.div_euclid(unit)).ok())
}

fn day_of((year, month, day): (i32, i32, i32)) -> Option<i32> {
    let year = u16::try_from(year).ok().filter(|year| *year <= 9999)?;
    civil::checked_days(year, month.try_into().ok()?, day.try_into().ok()?)
}

fn make_timestamp(call: Call) -> Result<Typed> {
    const MICROS_PER_MINUTE: i128 = 60_000_000;
    call.expect_count(6..=7)?;
    let (session, name) = (call.environment.zone()?, Typed::string(&call.environment.time_zone));
    let inputs = ((INT, INT, INT), (INT, INT, seconds_with_fraction()), compiled(zone_named));
    call.or_default(6, name).map(inputs, TIMESTAMP, move |(date, (hour, minute, micros), zone)| {
        // A second of exactly 60 starts the next minute.
        if !(0..24).contains(&hour) || !(0..60).contains(&minute) || !(0..=MICROS_PER_MINUTE).contains(&micros) {
            return None;
        }
        let nanos = (i128::from(hour * 60 + minute) * MICROS_PER_MINUTE + micros) * NANOS_PER_MICRO;
        Some(session.wall_clock_at(civil::join_timestamp(day_of(date)?, 0) + nanos, Some(*zone)))
    })
}

pub fn zone_named(name: &str) -> Result<Zone> {
    let Some(zone) = Zone::parse(name) else { bail!("unknown time zone '{name}'") };
    Ok(zone)
}
