//! The Parquet schema that Hive gives a table, or that Iceberg does if the fields have ids.

use std::sync::Arc;

use combdb_types::value::POWERS_OF_TEN;
use combdb_types::{Column, HiveType};
use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::schema::types::{Type, TypePtr};

use super::options::Options;
use crate::io::wire::decimal_length;
use crate::{Error, FieldId, FileFormat, Result};

pub fn of_table(format: &FileFormat, options: &Options) -> Result<TypePtr> {
    let column = |(number, Column { name, ty }): (usize, &Column)| {
        let id = format.field_ids.as_ref().and_then(|ids| ids.columns.get(number));
        field(name, ty, id, Repetition::OPTIONAL, options).map_err(|error| error.in_column(name))
    };
    let fields = format.columns.iter().enumerate().map(column).collect::<Result<_>>()?;
    let name = if format.field_ids.is_some() { "table" } else { "hive_schema" };
    Ok(Arc::new(Type::group_type_builder(name).with_fields(fields).build()?))
}

fn field(
    name: &str,
    ty: &HiveType,
    id: Option<&FieldId>,
    repetition: Repetition,
    options: &Options,
) -> Result<TypePtr> {
    let (number, is_iceberg) = (id.map(|id| id.id), id.is_some());
    let optional = |name, ty, part| field(name, ty, FieldId::part(id, part), Repetition::OPTIONAL, options);
    let group = |mark, fields| -> Result<TypePtr> {
        let group = Type::group_type_builder(name).with_repetition(repetition).with_converted_type(mark);
        Ok(Arc::new(group.with_id(number).with_fields(fields).build()?))
    };
    let collection = |mark, inner_name, fields| {
        let inner = Type::group_type_builder(inner_name).with_repetition(Repetition::REPEATED).with_fields(fields);
        group(mark, vec![Arc::new(inner.build()?)])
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
            let logical = Some(LogicalType::decimal(scale.into(), precision.into()));
            let leaf = match precision {
                ..=9 if is_iceberg => leaf(Physical::INT32, logical),
                ..=18 if is_iceberg => leaf(Physical::INT64, logical),
                _ => leaf(Physical::FIXED_LEN_BYTE_ARRAY, logical)
                    .with_length(decimal_length(POWERS_OF_TEN[usize::from(precision)] - 1) as i32),
            };
            leaf.with_precision(precision.into()).with_scale(scale.into())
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
        HiveType::TimestampLocalTz if is_iceberg => {
            leaf(Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MICROS)))
        }
        HiveType::Array(element) => {
            let (inner_name, element_name) = if is_iceberg { ("list", "element") } else { ("bag", "array_element") };
            return collection(ConvertedType::LIST, inner_name, vec![optional(element_name, element, 0)?]);
        }
        HiveType::Map(key, value) => {
            let key = field("key", key, FieldId::part(id, 0), Repetition::REQUIRED, options)?;
            return collection(ConvertedType::MAP, "key_value", vec![key, optional("value", value, 1)?]);
        }
        HiveType::Struct(fields) if !fields.is_empty() => {
            let fields = fields.iter().enumerate().map(|(part, field)| optional(&field.name, &field.ty, part));
            return group(ConvertedType::NONE, fields.collect::<Result<_>>()?);
        }
        other => return Err(Error::invalid(format!("Parquet tables cannot hold {other}"))),
    };
    Ok(Arc::new(leaf.with_id(number).build()?))
}
