//! Intervals, and arithmetic on dates and times.

use combdb_types::HiveType;
use combdb_types::value::civil::{self, NANOS_PER_DAY, NANOS_PER_SECOND};
use combdb_types::value::{parse_decimal, parse_interval_day_time, parse_interval_year_month};

use crate::call::Call;
use crate::error::bail;
use crate::kernel::{DATE, DURATION, INSTANT, INT, MONTHS, TIMESTAMP, Text};
use crate::registry::define;
use crate::rules::{Arithmetic, is_datetime};
use crate::{Error, Result, Typed, cast};

define! { Scalar:
    "internal_interval", "INTERVAL value unit",
        "An interval in YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, YEAR TO MONTH or DAY TO SECOND." => interval;
}

type Parse<T> = Box<dyn Fn(&str) -> Option<T> + Send + Sync>;

fn interval(call: Call) -> Result<Typed> {
    let unit = call.constant_text(0)?.to_ascii_lowercase();
    let invalid = |(unit, text): (&str, &str)| Error(format!("'{text}' is not a valid interval of {unit}"));
    let count = |text: &str| text.trim().parse::<i32>().ok();
    let months = |call: Call, parse: Parse<i32>| {
        call.map((Text, Text), MONTHS, move |value| parse(value.1).ok_or_else(|| invalid(value)))
    };
    let duration = |call: Call, parse: Parse<i128>| {
        call.map((Text, Text), DURATION, move |value| parse(value.1).ok_or_else(|| invalid(value)))
    };
    let whole =
        |call, nanos: i64| duration(call, Box::new(move |text| Some(i128::from(count(text)?) * i128::from(nanos))));
    match unit.as_str() {
        "year" => months(call, Box::new(move |text| count(text)?.checked_mul(12))),
        "month" => months(call, Box::new(count)),
        "year to month" => months(call, Box::new(|text| parse_interval_year_month(text.as_bytes()))),
        "week" => whole(call, 7 * NANOS_PER_DAY),
        "day" => whole(call, NANOS_PER_DAY),
        "hour" => whole(call, 3600 * NANOS_PER_SECOND),
        "minute" => whole(call, 60 * NANOS_PER_SECOND),
        "second" => duration(call, Box::new(|text| parse_decimal(text.as_bytes(), 23, 9))),
        "day to second" => duration(call, Box::new(|text| parse_interval_day_time(text.as_bytes()))),
        _ => bail!("'{unit}' is not a unit of intervals"),
    }
}

/// `+` or `-` where an operand is a date, a time or an interval.
pub fn arithmetic(mut call: Call, operation: Arithmetic) -> Result<Typed> {
    use HiveType::*;
    let (left, right) = (call.ty(0)?, call.ty(1)?);
    let refusal = || Error(format!("cannot be applied to {left} and {right}"));
    let sign = match operation {
        Arithmetic::Add => 1,
        Arithmetic::Subtract => -1,
        _ => return Err(refusal()),
    };
    let is_time = |ty: &HiveType| is_datetime(ty) || ty.is_text();
    if sign == 1 && is_time(&right) && !is_time(&left) {
        call.arguments.swap(0, 1);
    }
    let nanos = move |a: i128, b: i128| a.checked_add(b.checked_mul(sign.into())?);
    let count = move |a: i32, b: i32| a.checked_add(b.checked_mul(sign)?);
    let environment = call.environment;
    match (&call.ty(0)?, &call.ty(1)?) {
        (Void, other) | (other, Void) => Typed::null(other),
        (IntervalYearMonth, IntervalYearMonth) => call.vectors((MONTHS, MONTHS), MONTHS, count),
        (IntervalDayTime, IntervalDayTime) => call.vectors((DURATION, DURATION), DURATION, nanos),
        (Date, days) if days.is_integer() => call.vectors((DATE, INT), DATE, count),
        (Date, IntervalYearMonth) => {
            call.vectors((DATE, MONTHS), DATE, move |days, months| Some(civil::add_months(days, count(0, months)?)))
        }
        (TimestampLocalTz, IntervalDayTime) => call.vectors((INSTANT, DURATION), INSTANT, nanos),
        (time, IntervalDayTime) if is_time(time) => call.vectors((TIMESTAMP, DURATION), TIMESTAMP, nanos),
        (time, IntervalYearMonth) if is_time(time) => {
            let moved = call.vectors((TIMESTAMP, MONTHS), TIMESTAMP, move |time, months| {
                let (days, nanos) = civil::split_timestamp(time);
                Some(civil::join_timestamp(civil::add_months(days, count(0, months)?), nanos))
            })?;
            if *time == TimestampLocalTz { cast(moved, time, environment) } else { Ok(moved) }
        }
        (end, start) if sign == 1 || !is_time(end) || !is_time(start) => Err(refusal()),
        (TimestampLocalTz, _) | (_, TimestampLocalTz) => call.vectors((INSTANT, INSTANT), DURATION, nanos),
        _ => call.vectors((TIMESTAMP, TIMESTAMP), DURATION, nanos),
    }
}
