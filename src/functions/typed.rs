use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;
use datafusion_common::ScalarValue;
use datafusion_expr::Expr;

use crate::Result;

/// An expression and its Hive type. The expression's Arrow type is exactly `arrow_type(ty)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Typed {
    pub expr: Expr,
    pub ty: HiveType,
}

impl Typed {
    pub fn new(expr: Expr, ty: HiveType) -> Self {
        Self { expr, ty }
    }

    pub fn literal(value: ScalarValue, ty: HiveType) -> Self {
        Self::new(Expr::Literal(value, None), ty)
    }

    /// A NULL of any type. A bare NULL has the type `Void`.
    pub fn null(ty: &HiveType) -> Result<Self> {
        Ok(Self::literal(ScalarValue::try_new_null(&arrow_type(ty))?, ty.clone()))
    }

    pub fn boolean(value: bool) -> Self {
        Self::literal(value.into(), HiveType::Boolean)
    }

    pub fn int(value: i32) -> Self {
        Self::literal(value.into(), HiveType::Int)
    }

    pub fn bigint(value: i64) -> Self {
        Self::literal(value.into(), HiveType::BigInt)
    }

    pub fn double(value: f64) -> Self {
        Self::literal(value.into(), HiveType::Double)
    }

    pub fn string(value: impl Into<String>) -> Self {
        Self::literal(ScalarValue::Utf8View(Some(value.into())), HiveType::String)
    }

    /// The value, if this is a literal. Calls and casts of literals are literals.
    pub fn constant(&self) -> Option<&ScalarValue> {
        self.expr.as_literal()
    }

    pub(crate) fn is_null(&self) -> bool {
        self.constant().is_some_and(ScalarValue::is_null)
    }

    pub(crate) fn constant_text(&self) -> Option<&str> {
        self.constant()?.try_as_str()?
    }

    pub(crate) fn constant_integer(&self) -> Option<i64> {
        if !self.ty.is_integer() {
            return None;
        }
        match *self.constant()? {
            ScalarValue::Int8(value) => value.map(i64::from),
            ScalarValue::Int16(value) => value.map(i64::from),
            ScalarValue::Int32(value) => value.map(i64::from),
            ScalarValue::Int64(value) => value,
            _ => None,
        }
    }
}
