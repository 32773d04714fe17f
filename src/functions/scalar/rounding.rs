//! round, bround, floor, ceil and trunc.

use arrow::datatypes::{Decimal128Type, Float32Type};
use combdb_types::HiveType;
use combdb_types::value::{POWERS_OF_TEN, rescale_decimal};

use super::date;
use crate::call::Call;
use crate::decimal::Rounding;
use crate::kernel::vector::with_integer;
use crate::kernel::{BIGINT, DOUBLE, INT, Number};
use crate::registry::define;
use crate::rules::{Digits, is_datetime};
use crate::{Result, Typed};

define! { Scalar:
    "round", "round(x[, places])", "x to so many decimal places, with halves away from zero."
        => |call| round(call, Rounding::HalfUp);
    "bround", "bround(x[, places])", "x to so many decimal places, with halves to the even digit."
        => |call| round(call, Rounding::HalfEven);
    "floor", "floor(x)", "The largest integer that is at most x." => |call| whole(call, Rounding::Floor, f64::floor);
    "ceil" | "ceiling", "ceil(x)", "The smallest integer that is at least x."
        => |call| whole(call, Rounding::Ceiling, f64::ceil);
    "trunc", "trunc(x[, places]), trunc(date, unit)",
        "A number without its later places, or the first day of a date's 'MM', 'Q' or 'YYYY' as text." => |call| {
        let has_unit = call.arguments.get(1).is_some_and(|unit| unit.ty.is_text());
        if has_unit || is_datetime(&call.ty(0)?) { date::trunc(call) } else { round(call, Rounding::TowardZero) }
    };
}

fn whole(mut call: Call, rounding: Rounding, of_double: fn(f64) -> f64) -> Result<Typed> {
    match call.number(0)? {
        HiveType::Decimal { precision, scale } => {
            let input = Number::<Decimal128Type>::new(HiveType::decimal(precision, scale));
            let output = Number::<Decimal128Type>::new(Digits::capped(precision - scale + 1, 0).ty());
            call.vector(input, output, move |x| Some(rounding.drop_digits(x, scale.into())))
        }
        ty if ty.is_integer() => call.vector(BIGINT, BIGINT, Some),
        _ => call.vector(DOUBLE, BIGINT, move |x| Some(of_double(x) as i64)),
    }
}

fn round(call: Call, rounding: Rounding) -> Result<Typed> {
    let mut call = call.or_default(1, Typed::int(0));
    let ty = call.number(0)?;
    match ty {
        HiveType::Decimal { precision, scale } => decimal(call, rounding, Digits { precision, scale }),
        HiveType::Double => call.vectors((DOUBLE, INT), DOUBLE, move |x, places| Some(rounding.double(x, places))),
        HiveType::Float => {
            let float = || Number::<Float32Type>::new(HiveType::Float);
            call.vectors((float(), INT), float(), move |x, places| Some(rounding.double(x.into(), places) as f32))
        }
        _ => {
            with_integer!(&ty, T => call.vectors((Number::<T>::new(ty.clone()), INT), Number::<T>::new(ty), move |x, places| {
            Some(integer(rounding, x.into(), places) as _)
        }), Err(call.wrong_type(0, "a number")))
        }
    }
}

fn integer(rounding: Rounding, value: i128, places: i32) -> i128 {
    let zeros = places.min(0).unsigned_abs();
    POWERS_OF_TEN.get(zeros as usize).map_or(0, |unit| rounding.drop_digits(value, zeros) * unit)
}

fn decimal(call: Call, rounding: Rounding, input: Digits) -> Result<Typed> {
    let output =
        if call.arguments[1].is_null() || rounding == Rounding::TowardZero && call.arguments[1].constant().is_none() {
            input
        } else {
            let places = call.constant_integer(1)?;
            let carry = u8::from(places < input.scale.into() && rounding != Rounding::TowardZero);
            Digits::capped(input.whole() + carry, places.clamp(0, HiveType::MAX_PRECISION.into()) as u8)
        };
    let number = |digits: Digits| Number::<Decimal128Type>::new(digits.ty());
    call.vectors((number(input), INT), number(output), move |x, places| {
        let kept = places.min(input.scale.into());
        let digits = rounding.drop_digits(x, kept.abs_diff(input.scale.into()));
        rescale_decimal(digits, kept, output.precision, output.scale)
    })
}
