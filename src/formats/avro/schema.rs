//! Parses an Avro schema, and gives the Hive type of each part.

use std::collections::{HashMap, HashSet};

use combdb_types::{Column, HiveType};
use serde_json::Value;

use crate::logical::wide_decimal::decimal_type;
use crate::{Error, FieldId, Result};

const MAX_DEPTH: usize = 64;
/// With every reference to a named type written out.
const MAX_TYPES: usize = 200_000;

#[derive(Clone, Debug, PartialEq)]
// A tag of its own is quicker to match on, for each value, than one packed into a field.
#[repr(u8)]
pub enum Schema {
    Null,
    Boolean,
    Int,
    Date,
    Long,
    Timestamp(TimeKind),
    Float,
    Double,
    /// With the length of a `fixed`.
    Bytes(Option<usize>),
    Decimal {
        length: Option<usize>,
        /// May be over 38. Any over 255 counts as 255.
        precision: u8,
        scale: u8,
    },
    /// STRING, VARCHAR or CHAR.
    Text(HiveType),
    Enum {
        symbols: Vec<String>,
        default: Option<String>,
    },
    Array(Box<Schema>),
    Map(Box<Schema>),
    Record {
        name: String,
        fields: Vec<Field>,
    },
    Union(Vec<Schema>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeKind {
    pub nanos_per_unit: i128,
    /// A wall clock, and not an instant.
    pub is_local: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    /// Iceberg's.
    pub id: Option<i32>,
    pub aliases: Vec<String>,
    pub doc: Option<String>,
    pub default: Option<Value>,
    pub schema: Schema,
}

impl Schema {
    /// Hive drops NULL from a union, and then a union of one is that one.
    pub fn hive_type(&self) -> HiveType {
        match self {
            Self::Null => HiveType::Void,
            Self::Boolean => HiveType::Boolean,
            Self::Int => HiveType::Int,
            Self::Date => HiveType::Date,
            Self::Long => HiveType::BigInt,
            Self::Timestamp(_) => HiveType::Timestamp,
            Self::Float => HiveType::Float,
            Self::Double => HiveType::Double,
            Self::Bytes(_) => HiveType::Binary,
            Self::Decimal { precision, scale, .. } => decimal_type(*precision, *scale),
            Self::Text(ty) => ty.clone(),
            Self::Enum { .. } => HiveType::String,
            Self::Array(items) => HiveType::array(items.hive_type()),
            Self::Map(values) => HiveType::map(HiveType::String, values.hive_type()),
            Self::Record { fields, .. } => HiveType::Struct(
                fields.iter().map(|field| Column::new(&field.name, field.schema.hive_type())).collect(),
            ),
            Self::Union(_) => match &self.variants()[..] {
                [] => HiveType::Void,
                [(_, only)] => only.hive_type(),
                variants => HiveType::Union(variants.iter().map(|(_, variant)| variant.hive_type()).collect()),
            },
        }
    }

    /// A union's branches, or else the schema itself.
    pub fn branches(&self) -> &[Self] {
        if let Self::Union(branches) = self { branches } else { std::slice::from_ref(self) }
    }

    /// The branches that are not NULL, with their numbers.
    pub fn variants(&self) -> Vec<(usize, &Self)> {
        self.branches().iter().enumerate().filter(|(_, branch)| !matches!(branch, Self::Null)).collect()
    }

    fn children(&self) -> Vec<&Self> {
        match self {
            Self::Array(child) | Self::Map(child) => vec![child],
            Self::Record { fields, .. } => fields.iter().map(|field| &field.schema).collect(),
            Self::Union(branches) => branches.iter().collect(),
            _ => Vec::new(),
        }
    }
}

/// Gives a record's fields the names that their ids have among `known`.
pub fn rename(fields: &mut [Field], known: &[FieldId]) {
    for field in fields {
        let id = FieldId::find(known, &field.name, field.id);
        FieldId::name_of(id).clone_into(&mut field.name);
        rename_inside(&mut field.schema, id);
    }
}

fn rename_inside(schema: &mut Schema, id: Option<&FieldId>) {
    match schema {
        Schema::Union(branches) => branches.iter_mut().for_each(|branch| rename_inside(branch, id)),
        Schema::Array(items) => rename_inside(items, FieldId::part(id, 0)),
        Schema::Map(values) => rename_inside(values, FieldId::part(id, 1)),
        Schema::Record { fields, .. } => rename(fields, id.map_or(&[], |id| &id.parts)),
        _ => {}
    }
}

/// The fields of a table's rows.
pub fn parse_record(json: &[u8]) -> Result<Vec<Field>> {
    match parse(json)? {
        Schema::Record { fields, .. } => Ok(fields),
        other => Err(Error::invalid(format!("the Avro schema is of {}, and must be of a record", other.hive_type()))),
    }
}

pub fn parse(json: &[u8]) -> Result<Schema> {
    let json = serde_json::from_slice(json).map_err(|e| Error::invalid(format!("the Avro schema is not JSON: {e}")))?;
    Parser::default().schema(&json, "", 0)
}

#[derive(Default)]
struct Parser {
    /// By full name. A record that is still being parsed has no schema yet.
    named: HashMap<String, Option<Schema>>,
    types: usize,
}

impl Parser {
    fn schema(&mut self, json: &Value, namespace: &str, depth: usize) -> Result<Schema> {
        self.count(depth)?;
        let kind = match json {
            Value::Array(branches) => return self.union(branches, namespace, depth),
            Value::String(kind) => kind,
            _ => match member(json, "type")? {
                Value::String(kind) => kind,
                inner => return self.schema(inner, namespace, depth + 1),
            },
        };
        let logical = json["logicalType"].as_str().unwrap_or_default().to_ascii_lowercase();
        let mut child = |key| self.schema(member(json, key)?, namespace, depth + 1).map(Box::new);
        Ok(match (kind.as_str(), logical.as_str()) {
            ("null", _) => Schema::Null,
            ("boolean", _) => Schema::Boolean,
            ("int", "date") => Schema::Date,
            ("int", _) => Schema::Int,
            ("long", _) => time_kind(&logical).map_or(Schema::Long, Schema::Timestamp),
            ("float", _) => Schema::Float,
            ("double", _) => Schema::Double,
            ("bytes", _) => bytes(json, &logical, None)?,
            ("string", "char") => Schema::Text(HiveType::Char(number(json, "maxLength", 1..=255)?)),
            ("string", "varchar") => Schema::Text(HiveType::Varchar(number(json, "maxLength", 1..=65_535)?)),
            ("string", _) => Schema::Text(HiveType::String),
            ("array", _) => Schema::Array(child("items")?),
            ("map", _) => Schema::Map(child("values")?),
            ("record" | "error" | "enum" | "fixed", _) if json.is_object() => {
                self.define(json, kind, &logical, namespace, depth)?
            }
            (name, _) => self.refer(name, namespace, depth)?,
        })
    }

    fn union(&mut self, branches: &[Value], namespace: &str, depth: usize) -> Result<Schema> {
        if branches.iter().any(Value::is_array) || branches.len() > i8::MAX as usize {
            return Err(Error::invalid("an Avro union may hold no union, and at most 127 types"));
        }
        let branches = branches.iter().map(|branch| self.schema(branch, namespace, depth + 1));
        Ok(Schema::Union(branches.collect::<Result<_>>()?))
    }

    fn define(&mut self, json: &Value, kind: &str, logical: &str, namespace: &str, depth: usize) -> Result<Schema> {
        let name = text(json, "name")?;
        let (namespace, name) =
            name.rsplit_once('.').unwrap_or((json["namespace"].as_str().unwrap_or(namespace), name));
        let full_name = format!("{namespace}.{name}");
        self.named.insert(full_name.clone(), None);
        let schema = match kind {
            "fixed" => bytes(json, logical, Some(number(json, "size", 0..=i32::MAX as u32)? as usize))?,
            "enum" => {
                let symbols = strings(member(json, "symbols")?);
                Schema::Enum { symbols, default: json["default"].as_str().map(str::to_owned) }
            }
            _ => {
                let fields = member(json, "fields")?.as_array().ok_or_else(|| wrong(json, "fields", "an array"))?;
                let fields = fields.iter().map(|field| self.field(field, namespace, depth + 1));
                let fields: Vec<_> = fields.collect::<Result<_>>()?;
                let mut names = HashSet::new();
                if let Some(twice) = fields.iter().find(|field| !names.insert(&field.name)) {
                    return Err(Error::invalid(format!("Avro record {name} has two fields named {}", twice.name)));
                }
                Schema::Record { name: name.to_owned(), fields }
            }
        };
        self.named.insert(full_name, Some(schema.clone()));
        Ok(schema)
    }

    fn field(&mut self, json: &Value, namespace: &str, depth: usize) -> Result<Field> {
        Ok(Field {
            name: text(json, "name")?.to_owned(),
            id: json["field-id"].as_i64().and_then(|id| id.try_into().ok()),
            aliases: strings(&json["aliases"]),
            doc: json["doc"].as_str().map(str::to_owned),
            default: json.get("default").cloned(),
            schema: self.schema(member(json, "type")?, namespace, depth)?,
        })
    }

    fn refer(&mut self, name: &str, namespace: &str, depth: usize) -> Result<Schema> {
        let full_names = [name.to_owned(), format!("{namespace}.{name}"), format!(".{name}")];
        let schema = match full_names.iter().find_map(|name| self.named.get(name)) {
            Some(Some(schema)) => schema.clone(),
            Some(None) => {
                return Err(Error::invalid(format!("Avro record {name} holds itself, which no Hive type can")));
            }
            None => return Err(Error::invalid(format!("the Avro schema names an unknown type, {name:?}"))),
        };
        let mut pending = vec![(&schema, depth)];
        while let Some((part, depth)) = pending.pop() {
            self.count(depth)?;
            self.types += if let Schema::Enum { symbols, .. } = part { symbols.len() } else { 0 };
            pending.extend(part.children().into_iter().map(|child| (child, depth + 1)));
        }
        Ok(schema)
    }

    fn count(&mut self, depth: usize) -> Result<()> {
        self.types += 1;
        if depth > MAX_DEPTH || self.types > MAX_TYPES {
            return Err(Error::invalid(format!(
                "an Avro schema may nest {MAX_DEPTH} deep, and hold {MAX_TYPES} types"
            )));
        }
        Ok(())
    }
}

fn time_kind(logical: &str) -> Option<TimeKind> {
    let nanos_per_unit = match logical.trim_start_matches("local-") {
        "timestamp-millis" => 1_000_000,
        "timestamp-micros" => 1_000,
        "timestamp-nanos" => 1,
        _ => return None,
    };
    Some(TimeKind { nanos_per_unit, is_local: logical.starts_with("local-") })
}

fn bytes(json: &Value, logical: &str, length: Option<usize>) -> Result<Schema> {
    if logical != "decimal" {
        return Ok(Schema::Bytes(length));
    }
    let precision = number(json, "precision", 1..=i32::MAX as u32)?.try_into().unwrap_or(u8::MAX);
    // Kafka Connect gives Oracle's NUMBER a scale of 127 beside its precision of 64.
    let most_scale = if precision > HiveType::MAX_PRECISION { u8::MAX } else { precision };
    let scale = if json["scale"].is_null() { 0 } else { number(json, "scale", 0..=most_scale.into())? };
    Ok(Schema::Decimal { length, precision, scale: scale as u8 })
}

fn member<'a>(json: &'a Value, key: &str) -> Result<&'a Value> {
    json.get(key).ok_or_else(|| wrong(json, key, "given"))
}

fn text<'a>(json: &'a Value, key: &str) -> Result<&'a str> {
    json[key].as_str().ok_or_else(|| wrong(json, key, "a string"))
}

fn strings(json: &Value) -> Vec<String> {
    json.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

/// Old schemas quote their numbers.
fn number(json: &Value, key: &str, range: std::ops::RangeInclusive<u32>) -> Result<u32> {
    let number = json[key].to_string().trim_matches('"').parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| wrong(json, key, &format!("a number from {} to {}", range.start(), range.end())))
}

fn wrong(json: &Value, key: &str, expected: &str) -> Error {
    Error::invalid(format!("{key:?} must be {expected} in the Avro schema's {:.100}", json.to_string()))
}
