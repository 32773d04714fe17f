//! How values of each Hive type are held in Arrow.
//!
//! | Hive | Arrow |
//! |---|---|
//! | STRING, VARCHAR, CHAR | `Utf8View`. A CHAR is held without its trailing spaces, so it compares natively |
//! | BINARY | `BinaryView` |
//! | DATE | `Date32`, in the proleptic Gregorian calendar |
//! | TIMESTAMP, INTERVAL DAY TO SECOND | [`NANOS`]: 64 bits cannot hold both nanoseconds and the years 0001 to 9999 |
//! | INTERVAL YEAR TO MONTH | `Int32` months |
//! | UNIONTYPE | a struct of `tag` and one field for each variant; all but the tagged one are NULL |
//!
//! Every field is nullable, except a map's key. Only the Hive type tells a TIMESTAMP from a DECIMAL(38,9).

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};

use crate::{Column, HiveType};

/// 128-bit nanoseconds; for a timestamp, since 1970-01-01 00:00:00.
pub const NANOS: DataType = DataType::Decimal128(38, 9);

pub fn arrow_type(ty: &HiveType) -> DataType {
    match ty {
        HiveType::Void => DataType::Null,
        HiveType::Boolean => DataType::Boolean,
        HiveType::TinyInt => DataType::Int8,
        HiveType::SmallInt => DataType::Int16,
        HiveType::Int | HiveType::IntervalYearMonth => DataType::Int32,
        HiveType::BigInt => DataType::Int64,
        HiveType::Float => DataType::Float32,
        HiveType::Double => DataType::Float64,
        HiveType::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale as i8),
        HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) => DataType::Utf8View,
        HiveType::Binary => DataType::BinaryView,
        HiveType::Date => DataType::Date32,
        HiveType::Timestamp | HiveType::TimestampLocalTz | HiveType::IntervalDayTime => NANOS,
        HiveType::Array(element) => DataType::List(element_field(element)),
        HiveType::Map(key, value) => DataType::Map(entries_field(key, value), false),
        HiveType::Struct(fields) => DataType::Struct(struct_fields(fields)),
        HiveType::Union(variants) => DataType::Struct(union_fields(variants)),
    }
}

pub fn arrow_schema<'a>(columns: impl IntoIterator<Item = &'a Column>) -> SchemaRef {
    Arc::new(Schema::new(struct_fields(columns)))
}

pub fn element_field(element: &HiveType) -> FieldRef {
    Arc::new(Field::new_list_field(arrow_type(element), true))
}

pub fn entries_field(key: &HiveType, value: &HiveType) -> FieldRef {
    Arc::new(Field::new("entries", DataType::Struct(entry_fields(key, value)), false))
}

pub fn entry_fields(key: &HiveType, value: &HiveType) -> Fields {
    vec![Field::new("key", arrow_type(key), false), Field::new("value", arrow_type(value), true)].into()
}

pub fn struct_fields<'a>(fields: impl IntoIterator<Item = &'a Column>) -> Fields {
    fields.into_iter().map(|field| Field::new(&field.name, arrow_type(&field.ty), true)).collect()
}

pub fn union_fields(variants: &[HiveType]) -> Fields {
    let variants = variants.iter().enumerate().map(|(tag, ty)| Field::new(format!("field{tag}"), arrow_type(ty), true));
    std::iter::once(Field::new("tag", DataType::Int8, true)).chain(variants).collect()
}
