//! Iceberg's types, as its metadata spells them and as Hive sees them.

use std::fmt;

use combdb_formats::{Error, Result};
use combdb_types::{Column, HiveType};
use serde::{Deserialize, Serialize};

use crate::metadata::Others;
use crate::unsupported;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Schema {
    #[serde(default)]
    pub schema_id: i32,
    pub fields: Vec<Field>,
    #[serde(flatten)]
    pub(crate) others: Others,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub id: i32,
    pub name: String,
    pub required: bool,
    #[serde(rename = "type")]
    pub ty: Type,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doc: Option<String>,
    #[serde(flatten)]
    others: Others,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Spelling", into = "Spelling")]
pub enum Type {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Decimal { precision: u8, scale: u8 },
    Date,
    Time,
    Timestamp,
    TimestampTz,
    String,
    Uuid,
    Fixed(usize),
    Binary,
    Struct(Vec<Field>),
    List(Box<Field>),
    Map(Box<[Field; 2]>),
}

const NAMES: [(&str, Type); 12] = [
    ("boolean", Type::Boolean),
    ("int", Type::Int),
    ("long", Type::Long),
    ("float", Type::Float),
    ("double", Type::Double),
    ("date", Type::Date),
    ("time", Type::Time),
    ("timestamp", Type::Timestamp),
    ("timestamptz", Type::TimestampTz),
    ("string", Type::String),
    ("uuid", Type::Uuid),
    ("binary", Type::Binary),
];

impl Schema {
    /// The places that lead to a field through structs, and the field.
    pub(crate) fn find(&self, id: i32) -> Option<(Vec<usize>, &Field)> {
        find(&self.fields, id)
    }

    pub fn place_of(&self, column: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name.to_lowercase() == column)
    }

    /// Refuses what Hive's columns cannot stand for.
    pub(crate) fn check(&self) -> Result<()> {
        let mut pending: Vec<_> = self.fields.iter().collect();
        while let Some(field) = pending.pop() {
            if field.others.get("initial-default").is_some_and(|value| !value.is_null()) {
                return Err(unsupported(format!("the column {} has an initial default", field.name)));
            }
            pending.extend(field.ty.parts());
        }
        let mut names = std::collections::HashSet::new();
        match self.fields.iter().find(|field| !names.insert(field.name.to_lowercase())) {
            Some(Field { name, .. }) => {
                Err(Error::invalid(format!("two columns are named {name}, since names ignore case")))
            }
            None => Ok(()),
        }
    }
}

fn find(fields: &[Field], id: i32) -> Option<(Vec<usize>, &Field)> {
    fields.iter().enumerate().find_map(|(place, field)| match &field.ty {
        _ if field.id == id => Some((vec![place], field)),
        Type::Struct(inner) => find(inner, id).map(|(path, found)| ([vec![place], path].concat(), found)),
        _ => None,
    })
}

impl Field {
    pub(crate) fn optional(id: i32, name: &str, ty: Type) -> Self {
        Self { id, name: name.to_owned(), required: false, ty, doc: None, others: Others::new() }
    }

    pub(crate) fn required(id: i32, name: &str, ty: Type) -> Self {
        Self { required: true, ..Self::optional(id, name, ty) }
    }

    pub fn column(&self) -> Column {
        Column::new(self.name.to_lowercase(), self.ty.hive_type())
    }
}

impl Type {
    pub(crate) fn list(id: i32, element: Self) -> Self {
        Self::List(Box::new(Field::required(id, "element", element)))
    }

    /// The value's id follows the key's.
    pub(crate) fn map(key_id: i32, key: Self, value: Self) -> Self {
        Self::Map(Box::new([Field::required(key_id, "key", key), Field::required(key_id + 1, "value", value)]))
    }

    pub(crate) fn parts(&self) -> &[Field] {
        match self {
            Self::Struct(fields) => fields,
            Self::List(element) => std::slice::from_ref(element),
            Self::Map(entry) => &entry[..],
            _ => &[],
        }
    }

    pub(crate) fn is_primitive(&self) -> bool {
        !matches!(self, Self::Struct(_) | Self::List(_) | Self::Map(_))
    }

    /// This type or the first one inside it that passes the test.
    pub(crate) fn first(&self, test: &impl Fn(&Self) -> bool) -> Option<&Self> {
        if test(self) { Some(self) } else { self.parts().iter().find_map(|part| part.ty.first(test)) }
    }

    /// Hive lacks these types, and shows their values as text.
    pub(crate) fn is_shown_as_text(&self) -> bool {
        matches!(self, Self::Time | Self::Uuid)
    }

    pub fn hive_type(&self) -> HiveType {
        match self {
            Self::Boolean => HiveType::Boolean,
            Self::Int => HiveType::Int,
            Self::Long => HiveType::BigInt,
            Self::Float => HiveType::Float,
            Self::Double => HiveType::Double,
            &Self::Decimal { precision, scale } => HiveType::decimal(precision, scale),
            Self::Date => HiveType::Date,
            Self::Timestamp => HiveType::Timestamp,
            Self::TimestampTz => HiveType::TimestampLocalTz,
            Self::String | Self::Time | Self::Uuid => HiveType::String,
            Self::Fixed(_) | Self::Binary => HiveType::Binary,
            Self::Struct(fields) => {
                HiveType::Struct(fields.iter().map(|field| Column::new(&field.name, field.ty.hive_type())).collect())
            }
            Self::List(element) => HiveType::array(element.ty.hive_type()),
            Self::Map(entry) => HiveType::map(entry[0].ty.hive_type(), entry[1].ty.hive_type()),
        }
    }

    fn named(name: &str) -> Option<Self> {
        if let Some(digits) = name.strip_prefix("decimal(").and_then(|rest| rest.strip_suffix(')')) {
            let (precision, scale) = digits.split_once(',')?;
            let (precision, scale) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
            let is_valid = (1..=HiveType::MAX_PRECISION).contains(&precision) && scale <= precision;
            return is_valid.then_some(Self::Decimal { precision, scale });
        }
        if let Some(length) = name.strip_prefix("fixed[").and_then(|rest| rest.strip_suffix(']')) {
            return length.trim().parse().ok().map(Self::Fixed);
        }
        NAMES.into_iter().find(|(known, _)| *known == name).map(|(_, ty)| ty)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(f, "decimal({precision}, {scale})"),
            Self::Fixed(length) => write!(f, "fixed[{length}]"),
            _ => match NAMES.iter().find(|(_, ty)| ty == self) {
                Some((name, _)) => f.write_str(name),
                None => self.hive_type().fmt(f),
            },
        }
    }
}

/// A type in JSON. Its parts are kept as they are, so that an error in one is not taken for another spelling.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Primitive(String),
    Nested(serde_json::Value),
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "kebab-case")]
enum Nested {
    Struct { fields: Vec<Field> },
    List { element_id: i32, element: Type, element_required: bool },
    Map { key_id: i32, key: Type, value_id: i32, value: Type, value_required: bool },
}

impl TryFrom<Spelling> for Type {
    type Error = Error;

    fn try_from(spelling: Spelling) -> Result<Self> {
        let nested = match spelling {
            Spelling::Primitive(name) => {
                return Self::named(&name).ok_or_else(|| unsupported(format!("a column has the type {name}")));
            }
            Spelling::Nested(json) => serde_json::from_value(json).map_err(Error::corrupt)?,
        };
        Ok(match nested {
            Nested::Struct { fields } => Self::Struct(fields),
            Nested::List { element_id, element, element_required: required } => {
                Self::List(Box::new(Field { required, ..Field::optional(element_id, "element", element) }))
            }
            Nested::Map { key_id, key, value_id, value, value_required: required } => {
                let value = Field { required, ..Field::optional(value_id, "value", value) };
                Self::Map(Box::new([Field::required(key_id, "key", key), value]))
            }
        })
    }
}

impl From<Type> for Spelling {
    fn from(ty: Type) -> Self {
        let nested = match ty {
            Type::Struct(fields) => Nested::Struct { fields },
            Type::List(it) => Nested::List { element_id: it.id, element: it.ty, element_required: it.required },
            Type::Map(entry) => {
                let [key, value] = *entry;
                let (key_id, value_id, value_required) = (key.id, value.id, value.required);
                Nested::Map { key_id, key: key.ty, value_id, value: value.ty, value_required }
            }
            primitive => return Self::Primitive(primitive.to_string()),
        };
        Self::Nested(serde_json::json!(nested))
    }
}
