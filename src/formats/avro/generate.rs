//! The Avro schema that Hive gives a table that has none of its own.

use std::collections::HashSet;

use combdb_types::{Column, HiveType};
use serde_json::{Value, json};

use crate::{Error, FileFormat, Result};

pub fn hive_schema(format: &FileFormat) -> Result<Value> {
    let mut records = 0;
    let field = |column: &Column| field(column, &mut records).map_err(|error| error.in_column(&column.name));
    let fields: Vec<_> = format.columns.iter().map(field).collect::<Result<_>>()?;
    let name = format.property("avro.schema.name").unwrap_or("baseRecord");
    let mut schema = json!({"type": "record", "name": name, "fields": fields});
    for key in ["namespace", "doc"] {
        if let Some(value) = format.property(&format!("avro.schema.{key}")) {
            schema[key] = value.into();
        }
    }
    Ok(schema)
}

fn field(Column { name, ty }: &Column, records: &mut usize) -> Result<Value> {
    if name.starts_with(char::is_numeric) || !name.chars().all(|letter| letter.is_alphanumeric() || letter == '_') {
        return Err(Error::invalid(format!(
            "Avro names hold letters, digits and _, and start with no digit: {name:?}"
        )));
    }
    Ok(json!({"name": name, "type": nullable(ty, records)?, "default": null}))
}

fn nullable(ty: &HiveType, records: &mut usize) -> Result<Value> {
    let variants = match ty {
        HiveType::Void => return Ok("null".into()),
        HiveType::Union(variants) => &variants[..],
        _ => std::slice::from_ref(ty),
    };
    let (mut branches, mut kinds) = (vec!["null".into()], HashSet::new());
    for variant in variants {
        let branch = required(variant, records)?;
        if !kinds.insert(branch.get("name").or(branch.get("type")).unwrap_or(&branch).to_string()) {
            return Err(Error::invalid(format!("Avro cannot tell {variant} from an earlier variant of {ty}")));
        }
        branches.push(branch);
    }
    if matches!(ty, HiveType::Union(_)) && variants.len() < 2 {
        return Err(Error::invalid(format!("Avro cannot tell {ty} from its only variant")));
    }
    Ok(Value::Array(branches))
}

fn required(ty: &HiveType, records: &mut usize) -> Result<Value> {
    Ok(match ty {
        HiveType::Boolean => "boolean".into(),
        HiveType::TinyInt | HiveType::SmallInt | HiveType::Int => "int".into(),
        HiveType::BigInt => "long".into(),
        HiveType::Float => "float".into(),
        HiveType::Double => "double".into(),
        HiveType::String => "string".into(),
        HiveType::Binary => "bytes".into(),
        HiveType::Decimal { precision, scale } => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        HiveType::Varchar(length) => json!({"type": "string", "logicalType": "varchar", "maxLength": length}),
        HiveType::Char(length) => json!({"type": "string", "logicalType": "char", "maxLength": length}),
        HiveType::Date => json!({"type": "int", "logicalType": "date"}),
        HiveType::Timestamp => json!({"type": "long", "logicalType": "timestamp-millis"}),
        HiveType::Array(element) => json!({"type": "array", "items": nullable(element, records)?}),
        HiveType::Map(key, value) if **key == HiveType::String => {
            json!({"type": "map", "values": nullable(value, records)?})
        }
        HiveType::Map(..) => {
            return Err(Error::invalid(format!("the keys of an Avro map are STRING, unlike those of {ty}")));
        }
        HiveType::Struct(fields) => {
            let fields: Vec<_> = fields.iter().map(|column| field(column, records)).collect::<Result<_>>()?;
            // Java matches the records in a union by name, so they are numbered as Hive numbers them.
            *records += 1;
            json!({"type": "record", "name": format!("record_{}", *records - 1), "namespace": "", "fields": fields})
        }
        _ => return Err(Error::invalid(format!("Avro tables cannot hold {ty} here"))),
    })
}
