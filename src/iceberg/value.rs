//! Single values: as [`Literal`]s, which can be compared, and as the bytes in which manifests keep bounds.

use std::cmp::Ordering;

use arrow::array::{ArrayRef, new_null_array};
use combdb_formats::io::wire::{decimal_length, unscaled_decimal, write_unscaled_decimal};
use combdb_formats::scan::skip::array_of_literals;
use combdb_formats::{Error, Literal, Result};
use combdb_types::arrays::arrow_type;
use combdb_types::value::{self, ColumnView, Values};

use crate::Type;

pub(crate) const NANOS_PER_MICRO: i128 = 1000;

pub(crate) fn literal_at(view: &ColumnView, row: usize) -> Option<Literal> {
    Some(match &view.values {
        _ if view.is_null(row) => return None,
        Values::Boolean(values) => Literal::Integer(values.value(row).into()),
        Values::Int(values) | Values::Date(values) => Literal::Integer(values[row].into()),
        Values::BigInt(values) => Literal::Integer(values[row].into()),
        Values::Float(values) => Literal::Float(values[row].into()),
        Values::Double(values) => Literal::Float(values[row]),
        Values::Decimal { values, .. } | Values::Timestamp(values) | Values::TimestampLocalTz(values) => {
            Literal::Integer(values[row])
        }
        Values::Text { values, .. } => Literal::Bytes(values.value(row).into()),
        Values::Binary(values) => Literal::Bytes(values.value(row).into()),
        _ => return None,
    })
}

/// A row's value as a partition holds it. The array is of the type's Hive type.
pub fn stored_value(array: &ArrayRef, ty: &Type, row: usize) -> Result<Option<Vec<u8>>> {
    Ok(literal_at(&ColumnView::new(array, &ty.hive_type())?, row).map(|literal| encode(&literal, ty)))
}

/// In Iceberg's order, `-0.0` comes before `0.0`.
pub(crate) fn order(a: &Literal, b: &Literal) -> Ordering {
    match (a, b) {
        (Literal::Float(a), Literal::Float(b)) => a.total_cmp(b),
        _ => a.partial_cmp(b).unwrap_or(Ordering::Equal),
    }
}

pub(crate) fn is_nan(value: &Literal) -> bool {
    matches!(value, Literal::Float(value) if value.is_nan())
}

/// Equal values have equal bytes.
pub(crate) fn encode(literal: &Literal, ty: &Type) -> Vec<u8> {
    match (literal, ty) {
        (&Literal::Integer(value), Type::Boolean) => vec![value as u8],
        (&Literal::Integer(value), Type::Int | Type::Date) => (value as i32).to_le_bytes().into(),
        (&Literal::Integer(nanos), Type::Timestamp | Type::TimestampTz) => {
            (nanos.div_euclid(NANOS_PER_MICRO) as i64).to_le_bytes().into()
        }
        (&Literal::Integer(digits), Type::Decimal { .. }) => {
            let mut bytes = Vec::new();
            write_unscaled_decimal(&mut bytes, digits, decimal_length(digits));
            bytes
        }
        (&Literal::Integer(value), _) => (value as i64).to_le_bytes().into(),
        (&Literal::Float(value), Type::Float) => {
            if value.is_nan() { f32::NAN } else { value as f32 }.to_le_bytes().into()
        }
        (&Literal::Float(value), _) => if value.is_nan() { f64::NAN } else { value }.to_le_bytes().into(),
        (Literal::Bytes(bytes), _) => bytes.clone(),
    }
}

/// The bytes may be those of a narrower type, from before the column was widened.
pub(crate) fn decode(bytes: &[u8], ty: &Type) -> Option<Literal> {
    let (short, long) = (<[u8; 4]>::try_from(bytes).ok(), <[u8; 8]>::try_from(bytes).ok());
    let integer = || short.map(|it| i32::from_le_bytes(it).into()).or(long.map(|it| i64::from_le_bytes(it).into()));
    Some(match ty {
        Type::Boolean => Literal::Integer((*bytes.first()? != 0).into()),
        Type::Int | Type::Long | Type::Date | Type::Time => Literal::Integer(integer()?),
        Type::Timestamp | Type::TimestampTz => {
            Literal::Integer(i128::from(i64::from_le_bytes(long?)) * NANOS_PER_MICRO)
        }
        Type::Float | Type::Double => {
            Literal::Float(short.map(|it| f32::from_le_bytes(it).into()).or(long.map(f64::from_le_bytes))?)
        }
        Type::Decimal { .. } => Literal::Integer(unscaled_decimal(bytes).ok()?),
        Type::String | Type::Uuid | Type::Fixed(_) | Type::Binary => Literal::Bytes(bytes.into()),
        Type::Struct(_) | Type::List(_) | Type::Map(_) => return None,
    })
}

/// The value as one of the type's Hive type.
pub(crate) fn shown(literal: Literal, ty: &Type) -> Literal {
    if ty.is_shown_as_text() { Literal::Bytes(text(&literal, ty).into()) } else { literal }
}

/// One row of the type's Hive type.
pub(crate) fn to_array(bytes: Option<&[u8]>, ty: &Type) -> Result<ArrayRef> {
    let Some(bytes) = bytes else { return Ok(new_null_array(&arrow_type(&ty.hive_type()), 1)) };
    let array = decode(bytes, ty).and_then(|literal| array_of_literals(&[shown(literal, ty)], &ty.hive_type()));
    array.ok_or_else(|| Error::corrupt(format!("a partition's value is not of the type {ty}")))
}

pub(crate) fn text(literal: &Literal, ty: &Type) -> String {
    let mut out = Vec::new();
    match (literal, ty) {
        (&Literal::Integer(value), Type::Boolean) => return (value != 0).to_string(),
        (&Literal::Integer(days), Type::Date) => value::write_date(&mut out, days as i32),
        (&Literal::Integer(nanos), Type::Timestamp | Type::TimestampTz) => value::write_timestamp(&mut out, nanos),
        (&Literal::Integer(micros), Type::Time) => {
            value::write_timestamp(&mut out, micros * NANOS_PER_MICRO);
            out.drain(..=out.iter().position(|byte| *byte == b' ').unwrap_or(0));
        }
        (&Literal::Integer(digits), &Type::Decimal { scale, .. }) => value::write_decimal(&mut out, digits, scale),
        (Literal::Integer(value), _) => return value.to_string(),
        (&Literal::Float(value), Type::Float) => return format!("{:?}", value as f32),
        (Literal::Float(value), _) => return format!("{value:?}"),
        (Literal::Bytes(bytes), Type::String) => out.extend(bytes),
        (Literal::Bytes(bytes), _) => {
            let uuid = uuid::Uuid::from_slice(bytes).ok().filter(|_| *ty == Type::Uuid);
            return uuid.map_or_else(|| bytes.iter().map(|byte| format!("{byte:02x}")).collect(), |it| it.to_string());
        }
    }
    String::from_utf8_lossy(&out).into_owned()
}
