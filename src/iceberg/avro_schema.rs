//! The Avro schema of Iceberg's fields.

use combdb_formats::io::wire::decimal_length;
use combdb_types::value::POWERS_OF_TEN;
use serde_json::{Value, json};

use crate::{Field, Type};

/// Avro's names hold only letters, digits and `_`, and start with no digit.
pub(crate) fn name(name: &str) -> String {
    let piece = |(at, letter): (usize, char)| match letter {
        '0'..='9' if at == 0 => format!("_{letter}"),
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' => letter.to_string(),
        _ => format!("_x{:X}", u32::from(letter)),
    };
    name.chars().enumerate().map(piece).collect()
}

/// In a schema for reading, every field is optional, since a file may lack it.
pub(crate) fn of(record: &str, fields: &[Field], is_for_reading: bool) -> Value {
    let field = |field: &Field| {
        let mut json =
            json!({"name": name(&field.name), "type": of_field(field, is_for_reading), "field-id": field.id});
        if json["type"].is_array() {
            json["default"] = Value::Null;
        }
        json
    };
    json!({"type": "record", "name": record, "fields": Vec::from_iter(fields.iter().map(field))})
}

fn of_field(field: &Field, is_for_reading: bool) -> Value {
    let fixed = |size: usize, logical: Value| {
        let mut json = json!({"type": "fixed", "name": format!("fixed_{}", field.id), "size": size});
        logical.as_object().into_iter().flatten().for_each(|(key, value)| json[key] = value.clone());
        json
    };
    let timestamp = |is_utc| json!({"type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": is_utc});
    let ty = match &field.ty {
        Type::Date => json!({"type": "int", "logicalType": "date"}),
        Type::Time => json!({"type": "long", "logicalType": "time-micros"}),
        Type::Timestamp => timestamp(false),
        Type::TimestampTz => timestamp(true),
        Type::Binary => json!("bytes"),
        Type::Uuid => fixed(16, json!({"logicalType": "uuid"})),
        Type::Fixed(length) => fixed(*length, Value::Null),
        Type::Decimal { precision, scale } => fixed(
            decimal_length(POWERS_OF_TEN[usize::from(*precision)] - 1),
            json!({"logicalType": "decimal", "precision": precision, "scale": scale}),
        ),
        Type::Struct(fields) => of(&format!("r{}", field.id), fields, is_for_reading),
        Type::List(element) => {
            json!({"type": "array", "items": of_field(element, is_for_reading), "element-id": element.id})
        }
        Type::Map(entry) => match &**entry {
            [key @ Field { ty: Type::String, .. }, value] => {
                json!({"type": "map", "values": of_field(value, is_for_reading), "key-id": key.id, "value-id": value.id})
            }
            [key, value] => {
                let pair = of(&format!("k{}_v{}", key.id, value.id), &entry[..], is_for_reading);
                json!({"type": "array", "items": pair, "logicalType": "map"})
            }
        },
        same_name => json!(same_name.to_string()),
    };
    if field.required && !is_for_reading { ty } else { json!(["null", ty]) }
}
