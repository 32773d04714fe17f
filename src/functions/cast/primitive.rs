//! Conversions between primitive types. Most go by way of BIGINT, DOUBLE, TIMESTAMP or STRING.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BinaryViewBuilder, BooleanArray, StringViewArray};
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type,
};
use chrono_tz::Tz;
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;
use combdb_types::value::civil::{self, NANOS_PER_DAY, NANOS_PER_SECOND};
use combdb_types::value::{self, ColumnView, POWERS_OF_TEN, TextRules, Zone};

use super::{Converter, all_null};
use crate::decimal::{self, Rounding};
use crate::kernel::vector::{apply, collect, with_integer};
use crate::rules::{Digits, is_interval};

/// The digits of a second that a timestamp holds.
const NANOS_SCALE: u8 = 9;
/// Timestamps keep to days that fit a DATE.
const MAX_NANOS: u128 = i32::MAX as u128 * NANOS_PER_DAY as u128;

pub fn converter(from: &HiveType, to: &HiveType, rules: TextRules, integers_in_seconds: bool) -> Option<Converter> {
    use HiveType::*;
    let (region, zone) = (rules.zone, Zone::from(rules.zone));
    let direct = |from: &HiveType, to: &HiveType| converter(from, to, rules, integers_in_seconds);
    let via = |middle: HiveType| Some(chain(direct(from, &middle)?, direct(&middle, to)?));
    let is_number = |ty: &HiveType| ty.is_numeric() || *ty == Boolean;
    Some(match (from, to) {
        _ if !from.is_primitive() || !to.is_primitive() => return None,
        _ if from.is_text() => from_text(from, to, rules)?,
        (Binary, _) if to.is_text() => {
            let decode =
                |bytes: Option<&[u8]>| bytes.map(|bytes| std::string::String::from_utf8_lossy(bytes).into_owned());
            let to_text: Converter = Box::new(move |array| {
                let bytes = array.as_binary_view();
                Ok(Arc::new(bytes.clone().to_string_view().unwrap_or_else(|_| bytes.iter().map(decode).collect())))
            });
            chain(to_text, from_text(&String, to, rules)?)
        }
        (_, String) => print(from.clone(), region, true),
        _ if to.is_text() => via(String)?,
        (Binary, _) | (_, Binary | Void) => return None,
        _ if is_interval(from) || is_interval(to) => return None,

        (Date, Timestamp) => each::<Date32Type, Decimal128Type>(to, |days| Some(civil::join_timestamp(days, 0))),
        (Timestamp, Date) => each::<Decimal128Type, Date32Type>(to, |nanos| Some(civil::split_timestamp(nanos).0)),
        (Timestamp, TimestampLocalTz) => each_decimal(to, move |nanos| Some(zone.to_instant(nanos))),
        (TimestampLocalTz, Timestamp) => each_decimal(to, move |nanos| Some(zone.to_wall_clock(nanos))),
        (Date, _) if is_number(to) => all_null(to),
        (Date | TimestampLocalTz, _) | (_, TimestampLocalTz) => via(Timestamp)?,
        (_, Date) => return None,
        (Timestamp, Decimal { .. }) => direct(&seconds(), to)?,
        (Timestamp, _) if to.is_integer() => {
            let seconds = each::<Decimal128Type, Int64Type>(&BigInt, move |nanos| {
                Some(civil::split_seconds(zone.to_instant(nanos)).0)
            });
            chain(seconds, arrow_cast(to))
        }
        (Timestamp, _) => chain(direct(from, &TimestampLocalTz)?, direct(&seconds(), to)?),
        (BigInt, Timestamp) => {
            let unit = i128::from(if integers_in_seconds { NANOS_PER_SECOND } else { NANOS_PER_SECOND / 1000 });
            each::<Int64Type, Decimal128Type>(to, move |count| timestamp(i128::from(count) * unit))
        }
        (&Decimal { scale, .. }, Timestamp) => each_decimal(to, move |seconds| match scale.checked_sub(NANOS_SCALE) {
            Some(excess) => timestamp(Rounding::TowardZero.drop_digits(seconds, excess.into())),
            None => timestamp(seconds.checked_mul(POWERS_OF_TEN[usize::from(NANOS_SCALE - scale)])?),
        }),
        (Double, Timestamp) => via(HiveType::decimal(38, 20))?,
        (Float, Timestamp) => via(Double)?,
        (_, Timestamp) => via(BigInt)?,

        (Decimal { .. }, Boolean) => Box::new(|array| {
            Ok(Arc::new(BooleanArray::from_unary(array.as_primitive::<Decimal128Type>(), |value| value != 0)))
        }),
        (&Decimal { precision, scale }, &Decimal { precision: new_precision, scale: new_scale }) => {
            if Digits::of(to)?.holds(Digits { precision, scale }) {
                let unit = POWERS_OF_TEN[usize::from(new_scale - scale)];
                each_decimal(to, move |value| Some(value.wrapping_mul(unit)))
            } else {
                each_decimal(to, move |value| value::rescale_decimal(value, scale.into(), new_precision, new_scale))
            }
        }
        (&Decimal { scale, .. }, Double) => {
            each::<Decimal128Type, Float64Type>(to, move |value| Some(decimal::to_double(value, scale)))
        }
        (Decimal { .. }, Float) => via(Double)?,
        (&Decimal { scale, .. }, _) => {
            let whole = move |value| Rounding::TowardZero.drop_digits(value, scale.into()).try_into().ok();
            chain(each::<Decimal128Type, Int64Type>(&BigInt, whole), arrow_cast(to))
        }
        (Float, Decimal { .. }) => by_digits::<Float32Type>(to, |_, _| None, value::write_float)?,
        (Double, Decimal { .. }) => {
            by_digits::<Float64Type>(to, |value, places| Rounding::HalfUp.scaled(value, places), value::write_double)?
        }
        (BigInt, &Decimal { precision, scale }) => each::<Int64Type, Decimal128Type>(to, move |value| {
            value::rescale_decimal(value.into(), 0, precision, scale)
        }),
        (_, Decimal { .. }) => via(BigInt)?,

        (Double, BigInt) => each::<Float64Type, Int64Type>(to, |value| Some(value as i64)),
        (Double, Int) => each::<Float64Type, Int32Type>(to, |value| Some(value as i32)),
        (Double, TinyInt | SmallInt) => via(Int)?,
        (Float, _) if to.is_integer() => via(Double)?,
        (BigInt, _) if to.is_integer() => {
            with_integer!(to, T => each::<Int64Type, T>(to, |value| Some(value as _)), return None)
        }
        (Int | SmallInt, SmallInt | TinyInt) => via(BigInt)?,
        _ => arrow_cast(to),
    })
}

/// A timestamp's nanoseconds, read as a number of seconds.
pub fn seconds() -> HiveType {
    HiveType::decimal(HiveType::MAX_PRECISION, NANOS_SCALE)
}

fn timestamp(nanos: i128) -> Option<i128> {
    (nanos.unsigned_abs() < MAX_NANOS).then_some(nanos)
}

fn chain(first: Converter, second: Converter) -> Converter {
    Box::new(move |array| second(&first(array)?))
}

/// An integer that does not fit becomes NULL.
fn arrow_cast(to: &HiveType) -> Converter {
    let to = arrow_type(to);
    Box::new(move |array| Ok(arrow::compute::cast(array, &to)?))
}

fn each<I: ArrowPrimitiveType, O: ArrowPrimitiveType>(
    to: &HiveType,
    convert: impl Fn(I::Native) -> Option<O::Native> + Send + Sync + 'static,
) -> Converter {
    let to = to.clone();
    Box::new(move |array| Ok(apply::<I, O>(array, &to, &convert)))
}

fn each_decimal(to: &HiveType, convert: impl Fn(i128) -> Option<i128> + Send + Sync + 'static) -> Converter {
    each::<Decimal128Type, Decimal128Type>(to, convert)
}

/// A float becomes the decimal that it prints as. `scaled` may know its digits without printing it.
fn by_digits<T: ArrowPrimitiveType>(
    to: &HiveType,
    scaled: fn(T::Native, i32) -> Option<f64>,
    write: fn(&mut Vec<u8>, T::Native),
) -> Option<Converter> {
    let digits = Digits::of(to)?;
    Some(Box::new(move |array| {
        let mut text = vec![];
        Ok(apply::<T, Decimal128Type>(array, &digits.ty(), |value| {
            if let Some(scaled) = scaled(value, digits.scale.into()) {
                return Some((scaled as i64).into()).filter(|&scaled| value::fits_precision(scaled, digits.precision));
            }
            text.clear();
            write(&mut text, value);
            value::parse_decimal(&text, digits.precision, digits.scale)
        }))
    }))
}

/// As the value is shown, except that a BOOLEAN is in capitals.
fn print(from: HiveType, region: Tz, as_text: bool) -> Converter {
    Box::new(move |array| {
        let column = ColumnView::new(array, &from)?;
        let (mut values, mut text) = (BinaryViewBuilder::with_capacity(array.len()), vec![]);
        for row in 0..array.len() {
            text.clear();
            if !column.is_null(row) {
                column.print(row, region, &mut text);
            }
            if from == HiveType::Boolean {
                text.make_ascii_uppercase();
            }
            values.append_option(array.is_valid(row).then_some(&text));
        }
        Ok(if as_text { Arc::new(values.finish().to_string_view()?) } else { Arc::new(values.finish()) })
    })
}

fn parsed<T: ArrowPrimitiveType>(
    to: &HiveType,
    parse: impl Fn(&[u8]) -> Option<T::Native> + Send + Sync + 'static,
) -> Converter {
    let to = to.clone();
    Box::new(move |array| {
        Ok(collect::<T>(array.as_string_view().bytes_iter().map(&parse), array.nulls().cloned(), &to))
    })
}

fn from_text(from: &HiveType, to: &HiveType, rules: TextRules) -> Option<Converter> {
    use HiveType::*;
    Some(match to {
        Boolean => Box::new(move |array| {
            let values = array.as_string_view().iter().map(|text| rules.boolean(text?.as_bytes()));
            Ok(Arc::new(values.collect::<BooleanArray>()))
        }),
        Float => parsed::<Float32Type>(to, move |text| rules.float(text)),
        Double => parsed::<Float64Type>(to, move |text| rules.double(text)),
        &Decimal { precision, scale } => {
            parsed::<Decimal128Type>(to, move |text| value::parse_decimal(text, precision, scale))
        }
        String => Box::new(|array| Ok(array.clone())),
        Varchar(_) | Char(_) => {
            let to = to.clone();
            Box::new(move |array| {
                let values = array.as_string_view().iter().map(|text| Some(value::enforce_length(text?, &to)));
                Ok(Arc::new(values.collect::<StringViewArray>()))
            })
        }
        Binary if matches!(from, Char(_)) => print(from.clone(), rules.zone, false),
        Binary => Box::new(|array| Ok(Arc::new(array.as_string_view().clone().to_binary_view()))),
        Date => parsed::<Date32Type>(to, move |text| rules.date(text)),
        Timestamp => parsed::<Decimal128Type>(to, move |text| rules.timestamp(text)),
        TimestampLocalTz => parsed::<Decimal128Type>(to, move |text| rules.instant(text)),
        IntervalYearMonth => parsed::<Int32Type>(to, |text| value::parse_interval_year_month(value::trim(text))),
        IntervalDayTime => parsed::<Decimal128Type>(to, |text| value::parse_interval_day_time(value::trim(text))),
        _ => with_integer!(to, T => parsed::<T>(to, |text| value::parse_integer(value::trim(text))), return None),
    })
}
