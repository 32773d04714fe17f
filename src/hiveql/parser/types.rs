//! The names of types.

use combdb_types::{Column, HiveType};

use super::{Parser, Result};
use crate::ParseError;
use crate::lexer::TokenKind;

/// A name that starts another comes after it.
const SIMPLE_TYPES: [(&str, HiveType); 27] = [
    ("string", HiveType::String),
    ("int", HiveType::Int),
    ("integer", HiveType::Int),
    ("bigint", HiveType::BigInt),
    ("smallint", HiveType::SmallInt),
    ("tinyint", HiveType::TinyInt),
    ("boolean", HiveType::Boolean),
    ("float", HiveType::Float),
    ("real", HiveType::Float),
    ("double precision", HiveType::Double),
    ("double", HiveType::Double),
    ("binary", HiveType::Binary),
    ("date", HiveType::Date),
    ("timestamp with local time zone", HiveType::TimestampLocalTz),
    ("timestamplocaltz", HiveType::TimestampLocalTz),
    ("timestamp without time zone", HiveType::Timestamp),
    ("timestamp", HiveType::Timestamp),
    ("interval year to month", HiveType::IntervalYearMonth),
    ("interval_year_month", HiveType::IntervalYearMonth),
    ("interval day to second", HiveType::IntervalDayTime),
    ("interval_day_time", HiveType::IntervalDayTime),
    ("void", HiveType::Void),
    // Spark's names.
    ("timestamp_ntz", HiveType::Timestamp),
    ("timestamp_ltz", HiveType::TimestampLocalTz),
    ("long", HiveType::BigInt),
    ("short", HiveType::SmallInt),
    ("byte", HiveType::TinyInt),
];

impl Parser<'_, '_> {
    pub(super) fn at_type(&self) -> bool {
        self.at_any(&["decimal", "numeric", "dec", "varchar", "char", "array", "map <", "struct", "uniontype"])
            || SIMPLE_TYPES.iter().any(|(name, _)| self.at(name))
    }

    pub(super) fn data_type(&mut self) -> Result<HiveType> {
        self.refuse(&["timestamp with time zone", "datetime"])?;
        if let Some(ty) = self.choose(&SIMPLE_TYPES) {
            Ok(ty)
        } else if self.eat_any(&["decimal", "numeric", "dec"]) {
            self.decimal()
        } else if self.eat("varchar") {
            self.parenthesized(|parser| parser.size("a VARCHAR's length", 1, 65_535)).map(HiveType::Varchar)
        } else if self.eat("char") {
            self.parenthesized(|parser| parser.size("a CHAR's length", 1, 255)).map(HiveType::Char)
        } else if self.eat("array") {
            self.type_arguments(Self::data_type).map(HiveType::array)
        } else if self.eat("map") {
            self.type_arguments(Self::map_type)
        } else if self.eat("struct <>") {
            Ok(HiveType::Struct(vec![]))
        } else if self.eat("struct") {
            self.type_arguments(|parser| parser.list(Self::struct_field)).map(HiveType::Struct)
        } else if self.eat("uniontype") {
            self.type_arguments(|parser| parser.list(Self::data_type)).map(HiveType::Union)
        } else {
            Err(self.expected("a type"))
        }
    }

    fn type_arguments<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("<")?;
        let arguments = self.nested(rule)?;
        self.expect(">")?;
        Ok(arguments)
    }

    /// A whole number from `least` to `most`.
    pub(super) fn size<T>(&mut self, what: &str, least: T, most: T) -> Result<T>
    where
        T: TryFrom<u64> + PartialOrd + std::fmt::Display,
    {
        let position = self.position();
        let size = T::try_from(self.integer()?).ok().filter(|size| (&least..=&most).contains(&size));
        size.ok_or_else(|| ParseError::new(position, format!("{what} must be from {least} to {most}")))
    }

    fn decimal(&mut self) -> Result<HiveType> {
        if !self.eat("(") {
            return Ok(HiveType::decimal(10, 0));
        }
        let precision = self.size("a DECIMAL's precision", 1, HiveType::MAX_PRECISION)?;
        let scale = self.after(",", |parser| parser.size("this DECIMAL's scale", 0, precision))?;
        self.expect(")")?;
        Ok(HiveType::decimal(precision, scale.unwrap_or(0)))
    }

    fn map_type(&mut self) -> Result<HiveType> {
        let position = self.position();
        let key = self.data_type()?;
        if !key.is_primitive() {
            return Err(ParseError::new(position, "a map's key must have a primitive type"));
        }
        self.expect(",")?;
        Ok(HiveType::map(key, self.data_type()?))
    }

    /// A field's name keeps its case. As in Hive, its comment is not part of the type.
    fn struct_field(&mut self) -> Result<Column> {
        let name = if matches!(self.kind(0), TokenKind::Number(_)) { self.advance() } else { self.word()? };
        // Spark needs none.
        self.eat(":");
        let ty = self.data_type()?;
        self.after("comment", Self::string)?;
        Ok(Column::new(name, ty))
    }
}
