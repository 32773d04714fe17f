//! The values that a program gives for the `?` marks of a statement. They become nodes of the tree, and never text.

use combdb_types::HiveType;

use crate::ast::{Expr, Ident, Literal, NumberSuffix, Position};

/// The value of one `?`.
#[derive(Clone, Debug, PartialEq)]
pub enum Parameter {
    Null,
    Boolean(bool),
    /// An INT if it fits one, and otherwise a BIGINT.
    Integer(i64),
    Double(f64),
    /// Digits with an optional sign and point, such as `-12.50`.
    Decimal(String),
    String(String),
    Binary(Vec<u8>),
    /// Such as `2021-03-04`.
    Date(String),
    /// Such as `2021-03-04 05:06:07.5`.
    Timestamp(String),
    /// A timestamp followed by its zone, such as `2021-03-04 05:06:07 +02:00`.
    TimestampLocalTz(String),
    Array(Vec<Parameter>),
    Map(Vec<(Parameter, Parameter)>),
}

impl Parameter {
    /// `None` for a value that HiveQL has no literal for.
    pub(crate) fn literal(&self) -> Option<Literal> {
        let number = |text: String, suffix| Literal::Number { text, suffix };
        let typed = |ty, text: &String| Literal::Typed { ty, text: text.clone() };
        Some(match self {
            Self::Null => Literal::Null,
            Self::Boolean(value) => Literal::Boolean(*value),
            Self::Integer(value) => number(value.to_string(), NumberSuffix::None),
            Self::Double(value) if value.is_finite() => number(format!("{value:?}"), NumberSuffix::Double),
            Self::Decimal(text) => number(text.clone(), NumberSuffix::Decimal),
            Self::String(text) => Literal::String(text.clone()),
            Self::Date(text) => typed(HiveType::Date, text),
            Self::Timestamp(text) => typed(HiveType::Timestamp, text),
            Self::TimestampLocalTz(text) => typed(HiveType::TimestampLocalTz, text),
            Self::Double(_) | Self::Binary(_) | Self::Array(_) | Self::Map(_) => return None,
        })
    }

    #[recursive::recursive]
    pub(crate) fn expression(&self, position: Position) -> Expr {
        let call = |name: &str, arguments| Expr::call(Ident { name: name.to_owned(), position }, arguments);
        let cast =
            |text: String, ty| Expr::Cast { value: Box::new(Expr::Literal(Literal::String(text))), ty, position };
        match self {
            // As a literal, a number in GROUP BY or ORDER BY would name a column.
            Self::Integer(value) if i32::try_from(*value).is_ok() => cast(value.to_string(), HiveType::Int),
            Self::Integer(value) => cast(value.to_string(), HiveType::BigInt),
            Self::Double(value) => cast(format!("{value:?}").replace("inf", "Infinity"), HiveType::Double),
            Self::Decimal(text) if let Some(digits) = text.strip_prefix('-') => {
                call("negative", vec![Self::Decimal(digits.to_owned()).expression(position)])
            }
            Self::Binary(bytes) => {
                let digits = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
                call("unhex", vec![Expr::Literal(Literal::String(digits))])
            }
            Self::Array(elements) => call("array", elements.iter().map(|it| it.expression(position)).collect()),
            Self::Map(entries) => {
                let parts = entries.iter().flat_map(|(key, value)| [key, value]);
                call("map", parts.map(|it| it.expression(position)).collect())
            }
            other => Expr::Literal(other.literal().unwrap_or(Literal::Null)),
        }
    }
}
