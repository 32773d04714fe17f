//! Functions that other engines have and Hive lacks.

use arrow::datatypes::Decimal128Type;
use combdb_types::HiveType;
use combdb_types::value::truncate_chars;

use crate::call::Call;
use crate::error::bail;
use crate::kernel::{BIGINT, INT, Number, Text};
use crate::registry::define;
use crate::{Result, Typed, cast};

const UNITS: [&str; 8] = ["year", "quarter", "month", "week", "day", "hour", "minute", "second"];

define! { Scalar:
    "date_trunc", "date_trunc(unit, time)",
        "The start of the year, quarter, month, week, day, hour, minute or second, as a timestamp." => date_trunc;
    "ifnull", "ifnull(a, b)", "a unless it is NULL, and then b."
        => |mut call| crate::call("coalesce", call.take::<2>()?.into(), call.environment);
    "left", "left(text, n)", "The first n characters." => |call| call.slice(INT, |text, count| {
        Some(truncate_chars(text, count.max(0) as usize))
    });
    "position", "position(part IN text)", "As locate." => |call| crate::call("locate", call.arguments, call.environment);
    "right", "right(text, n)", "The last n characters." => |call| call.slice(INT, |text, count| {
        let kept = text.char_indices().rev().take(count.max(0) as usize).last();
        Some(kept.map_or("", |(start, _)| &text[start..]))
    });
    "split_part", "split_part(text, delimiter, n)",
        "The nth part of the text, counted from 1, or for a negative n from the end. It is empty if there is none."
        => |call| call.slice((Text, INT), |text, (delimiter, place)| Some(split_part(text, delimiter, place)));
    "try_cast", "try_cast(x AS type)", "As CAST, but also NULL for a number that an integer type cannot hold." => try_cast;
}

fn date_trunc(mut call: Call) -> Result<Typed> {
    let written = call.constant_text(0)?.to_lowercase();
    let Some(unit) = UNITS.iter().find(|unit| **unit == written.trim_end_matches('s')) else {
        bail!("the unit is one of {}, and not '{written}'", UNITS.join(", "));
    };
    let [_, time] = call.take()?;
    crate::call(&format!("floor_{unit}"), vec![time], call.environment)
}

fn split_part<'a>(text: &'a str, delimiter: &str, place: i32) -> &'a str {
    let skipped = (place.unsigned_abs() as usize).saturating_sub(1);
    let part = match place {
        0 => None,
        _ if delimiter.is_empty() => (skipped == 0).then_some(text),
        1.. => text.split(delimiter).nth(skipped),
        _ => {
            (text.split(delimiter).count() - 1).checked_sub(skipped).and_then(|place| text.split(delimiter).nth(place))
        }
    };
    part.unwrap_or(&text[..0])
}

/// The second argument is a NULL of the type.
fn try_cast(mut call: Call) -> Result<Typed> {
    /// Leaves room for a BIGINT's digits before the point.
    const SCALE: u8 = 18;
    let (environment, [value, Typed { ty, .. }]) = (call.environment, call.take()?);
    let bits = match ty {
        _ if !value.ty.is_numeric() => return cast(value, &ty, environment),
        HiveType::TinyInt => i8::BITS,
        HiveType::SmallInt => i16::BITS,
        HiveType::Int => i32::BITS,
        HiveType::BigInt => i64::BITS,
        _ => return cast(value, &ty, environment),
    };
    let exact = HiveType::decimal(HiveType::MAX_PRECISION, SCALE);
    call.name = format!("whole part within {bits} bits").into();
    call.arguments = vec![cast(value, &exact, environment)?];
    let whole = call.vector(Number::<Decimal128Type>::new(exact), BIGINT, move |digits| {
        let whole = digits / 10i128.pow(SCALE.into());
        (-(1 << (bits - 1))..1 << (bits - 1)).contains(&whole).then_some(whole as i64)
    })?;
    cast(whole, &ty, environment)
}
