//! Hive's data types.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The type of a column or an expression. `Display` prints it as DESCRIBE does.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HiveType {
    /// The type of a bare NULL.
    Void,
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    String,
    Varchar(u32),
    Char(u32),
    Binary,
    Date,
    /// A wall clock, with no zone.
    Timestamp,
    /// An instant, shown in the session's zone.
    TimestampLocalTz,
    IntervalYearMonth,
    IntervalDayTime,
    Array(Box<HiveType>),
    Map(Box<HiveType>, Box<HiveType>),
    Struct(Vec<Column>),
    Union(Vec<HiveType>),
}

/// A named type: a column of a table or a result, or a field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub ty: HiveType,
}

impl Column {
    pub fn new(name: impl Into<String>, ty: HiveType) -> Self {
        Self { name: name.into(), ty }
    }
}

impl HiveType {
    pub const MAX_PRECISION: u8 = 38;

    pub fn decimal(precision: u8, scale: u8) -> Self {
        Self::Decimal { precision, scale }
    }

    pub fn array(element: HiveType) -> Self {
        Self::Array(Box::new(element))
    }

    pub fn map(key: HiveType, value: HiveType) -> Self {
        Self::Map(Box::new(key), Box::new(value))
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::TinyInt | Self::SmallInt | Self::Int | Self::BigInt)
    }

    pub fn is_numeric(&self) -> bool {
        self.is_integer() || matches!(self, Self::Float | Self::Double | Self::Decimal { .. })
    }

    /// STRING, VARCHAR or CHAR.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::String | Self::Varchar(_) | Self::Char(_))
    }

    pub fn is_primitive(&self) -> bool {
        !matches!(self, Self::Array(_) | Self::Map(..) | Self::Struct(_) | Self::Union(_))
    }

    pub fn has_map(&self) -> bool {
        self.contains(&|ty| matches!(ty, Self::Map(..)))
    }

    /// The same type, with the names of all struct fields in lower case.
    pub fn with_lower_case_fields(&self) -> Self {
        let field = |field: &Column| Column::new(field.name.to_ascii_lowercase(), field.ty.with_lower_case_fields());
        match self {
            Self::Array(element) => Self::array(element.with_lower_case_fields()),
            Self::Map(key, value) => Self::map((**key).clone(), value.with_lower_case_fields()),
            Self::Struct(fields) => Self::Struct(fields.iter().map(field).collect()),
            Self::Union(variants) => Self::Union(variants.iter().map(Self::with_lower_case_fields).collect()),
            primitive => primitive.clone(),
        }
    }

    /// Whether this type, or any type nested in it, passes `test`.
    pub fn contains(&self, test: &impl Fn(&HiveType) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array(element) => element.contains(test),
                Self::Map(key, value) => key.contains(test) || value.contains(test),
                Self::Struct(fields) => fields.iter().any(|field| field.ty.contains(test)),
                Self::Union(variants) => variants.iter().any(|variant| variant.contains(test)),
                _ => false,
            }
    }
}

impl fmt::Display for HiveType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Boolean => f.write_str("boolean"),
            Self::TinyInt => f.write_str("tinyint"),
            Self::SmallInt => f.write_str("smallint"),
            Self::Int => f.write_str("int"),
            Self::BigInt => f.write_str("bigint"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            Self::String => f.write_str("string"),
            Self::Varchar(length) => write!(f, "varchar({length})"),
            Self::Char(length) => write!(f, "char({length})"),
            Self::Binary => f.write_str("binary"),
            Self::Date => f.write_str("date"),
            Self::Timestamp => f.write_str("timestamp"),
            Self::TimestampLocalTz => f.write_str("timestamp with local time zone"),
            Self::IntervalYearMonth => f.write_str("interval_year_month"),
            Self::IntervalDayTime => f.write_str("interval_day_time"),
            Self::Array(element) => write!(f, "array<{element}>"),
            Self::Map(key, value) => write!(f, "map<{key},{value}>"),
            Self::Struct(fields) => {
                let fields: Vec<_> = fields.iter().map(|field| format!("{}:{}", field.name, field.ty)).collect();
                write!(f, "struct<{}>", fields.join(","))
            }
            Self::Union(variants) => {
                let variants: Vec<_> = variants.iter().map(ToString::to_string).collect();
                write!(f, "uniontype<{}>", variants.join(","))
            }
        }
    }
}
