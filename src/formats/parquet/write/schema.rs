//! The Parquet schema that Hive gives a table.

use std::sync::Arc;

use combdb_types::value::POWERS_OF_TEN;
use combdb_types::{Column, HiveType};
use parquet::basic::{ConvertedType, LogicalType, Repetition, Type as Physical};
use parquet::schema::types::{Type, TypePtr};

use super::options::Options;
use crate::io::wire::decimal_length;
use crate::{Error, Result};

pub fn hive_schema(columns: &[Column], options: &Options) -> Result<TypePtr> {
    let column = |Column { name, ty }: &Column| {
        field(name, ty, Repetition::OPTIONAL, options).map_err(|error| error.in_column(name))
    };
    let fields = columns.iter().map(column).collect::<Result<_>>()?;
    Ok(Arc::new(Type::group_type_builder("hive_schema").with_fields(fields).build()?))
}

fn field(name: &str, ty: &HiveType, repetition: Repetition, options: &Options) -> Result<TypePtr> {
    let optional = |name, ty| field(name, ty, Repetition::OPTIONAL, options);
    let group = |name, repetition, mark, fields| -> Result<TypePtr> {
        let group = Type::group_type_builder(name).with_repetition(repetition).with_converted_type(mark);
        Ok(Arc::new(group.with_fields(fields).build()?))
    };
    let collection = |mark, inner_name, fields| {
        group(name, repetition, mark, vec![group(inner_name, Repetition::REPEATED, ConvertedType::NONE, fields)?])
    };
    let leaf = |physical, logical| {
        Type::primitive_type_builder(name, physical).with_repetition(repetition).with_logical_type(logical)
    };
    let leaf = match ty {
        HiveType::Boolean => leaf(Physical::BOOLEAN, None),
        HiveType::TinyInt => leaf(Physical::INT32, Some(LogicalType::integer(8, true))),
        HiveType::SmallInt => leaf(Physical::INT32, Some(LogicalType::integer(16, true))),
        HiveType::Int => leaf(Physical::INT32, None),
        HiveType::BigInt => leaf(Physical::INT64, None),
        HiveType::Float => leaf(Physical::FLOAT, None),
        HiveType::Double => leaf(Physical::DOUBLE, None),
        &HiveType::Decimal { precision, scale } => {
            leaf(Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::decimal(scale.into(), precision.into())))
                .with_length(decimal_length(POWERS_OF_TEN[usize::from(precision)] - 1) as i32)
                .with_precision(precision.into())
                .with_scale(scale.into())
        }
        HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) => {
            leaf(Physical::BYTE_ARRAY, Some(LogicalType::String))
        }
        HiveType::Binary => leaf(Physical::BYTE_ARRAY, None),
        HiveType::Date => leaf(Physical::INT32, Some(LogicalType::Date)),
        HiveType::Timestamp => match options.timestamp_unit {
            Some(unit) => leaf(Physical::INT64, Some(LogicalType::timestamp(false, unit))),
            None => leaf(Physical::INT96, None),
        },
        HiveType::Array(element) => {
            return collection(ConvertedType::LIST, "bag", vec![optional("array_element", element)?]);
        }
        HiveType::Map(key, value) => {
            let entry = vec![field("key", key, Repetition::REQUIRED, options)?, optional("value", value)?];
            return collection(ConvertedType::MAP, "key_value", entry);
        }
        HiveType::Struct(fields) if !fields.is_empty() => {
            let fields = fields.iter().map(|field| optional(&field.name, &field.ty)).collect::<Result<_>>()?;
            return group(name, repetition, ConvertedType::NONE, fields);
        }
        other => return Err(Error::invalid(format!("Parquet tables cannot hold {other}"))),
    };
    Ok(Arc::new(leaf.build()?))
}
