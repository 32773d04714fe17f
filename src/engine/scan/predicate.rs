//! Reduces a filter to what a file's statistics can answer.

use std::sync::Arc;

use arrow::datatypes::DataType;
use combdb_formats::{Comparison, Literal, Predicate};
use combdb_functions::CANONICAL;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{
    self, BinaryExpr, CastExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr,
};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};

use super::ScanFilter;
use crate::operators::Learnt;

/// A predicate that holds for every row that the filter lets pass by now.
pub(super) fn learnt_by(filter: &ScanFilter, ty: &DataType) -> Option<Predicate> {
    let keeps_value = |key: &Arc<dyn PhysicalExpr>| match key.downcast_ref::<CastExpr>() {
        Some(cast) => cast.expr().is::<Column>() && ty.is_signed_integer() && cast.cast_type() == &DataType::Int64,
        None => column(key).is_some(),
    };
    let column = filter.key.as_ref().is_none_or(keeps_value).then_some(filter.column)?;
    let compare =
        |comparison, value: &ScalarValue| Some(Predicate::Compare { column, comparison, value: literal_of(value)? });
    match &*filter.source.current() {
        Learnt::Keys { bounds: Some([least, most]), .. } => {
            all([compare(Comparison::GtEq, least), compare(Comparison::LtEq, most)].into_iter().flatten())
        }
        Learnt::UpTo(bound, options) => {
            let comparison = if options.descending { Comparison::GtEq } else { Comparison::LtEq };
            let within = compare(comparison, &ScalarValue::try_from_array(bound, 0).ok()?)?;
            Some(if options.nulls_first { Predicate::Or(vec![within, Predicate::IsNull(column)]) } else { within })
        }
        Learnt::Keys { bounds: None, .. } | Learnt::Nothing => None,
    }
}

/// A predicate that holds for every row that passes `filter`, if a useful one exists.
pub(super) fn implied_by(filter: &Arc<dyn PhysicalExpr>) -> Option<Predicate> {
    if let Some(binary) = filter.downcast_ref::<BinaryExpr>() {
        let (left, right) = (binary.left(), binary.right());
        return match binary.op() {
            Operator::And => all([left, right].into_iter().filter_map(implied_by)),
            Operator::Or => Some(Predicate::Or(vec![implied_by(left)?, implied_by(right)?])),
            operator => compare(left, *operator, right).or_else(|| compare(right, operator.swap()?, left)),
        };
    }
    if let Some(list) = filter.downcast_ref::<InListExpr>().filter(|list| !list.negated()) {
        let choices = list.list().iter().map(|value| compare(list.expr(), Operator::Eq, value));
        return choices.collect::<Option<_>>().map(Predicate::Or);
    }
    if let Some(like) = filter.downcast_ref::<LikeExpr>() {
        return prefix_range(like);
    }
    if let Some(test) = filter.downcast_ref::<IsNullExpr>() {
        return column(test.arg()).map(Predicate::IsNull);
    }
    if let Some(test) = filter.downcast_ref::<IsNotNullExpr>() {
        return column(test.arg()).map(Predicate::IsNotNull);
    }
    Some(Predicate::Compare { column: column(filter)?, comparison: Comparison::Eq, value: Literal::Integer(1) })
}

pub(super) fn all(predicates: impl Iterator<Item = Predicate>) -> Option<Predicate> {
    let mut predicates: Vec<_> = predicates.collect();
    if predicates.len() > 1 { Some(Predicate::And(predicates)) } else { predicates.pop() }
}

fn compare(left: &Arc<dyn PhysicalExpr>, operator: Operator, right: &Arc<dyn PhysicalExpr>) -> Option<Predicate> {
    let comparison = match operator {
        Operator::Eq => Comparison::Eq,
        Operator::NotEq => Comparison::NotEq,
        Operator::Lt => Comparison::Lt,
        Operator::LtEq => Comparison::LtEq,
        Operator::Gt => Comparison::Gt,
        Operator::GtEq => Comparison::GtEq,
        _ => return None,
    };
    Some(Predicate::Compare { column: column(left)?, comparison, value: literal(right)? })
}

/// `LIKE 'abc%'` lies between `abc` and `abc` followed by a byte that no UTF-8 text holds.
fn prefix_range(like: &LikeExpr) -> Option<Predicate> {
    let (column, Literal::Bytes(mut prefix)) = (column(like.expr())?, literal(like.pattern())?) else { return None };
    prefix.truncate(prefix.iter().position(|byte| b"%_\\".contains(byte)).unwrap_or(prefix.len()));
    if like.negated() || like.case_insensitive() || prefix.is_empty() {
        return None;
    }
    let end = [prefix.as_slice(), &[0xFF]].concat();
    let bound = |comparison, bytes| Predicate::Compare { column, comparison, value: Literal::Bytes(bytes) };
    Some(Predicate::And(vec![bound(Comparison::GtEq, prefix), bound(Comparison::Lt, end)]))
}

/// Statistics and bloom filters are judged by value, so a column's canonical form is as good as the column.
fn column(expr: &Arc<dyn PhysicalExpr>) -> Option<usize> {
    match expr.downcast_ref::<ScalarFunctionExpr>() {
        Some(call) if call.name() == CANONICAL => column(call.args().first()?),
        _ => expr.downcast_ref::<Column>().map(Column::index),
    }
}

fn literal(expr: &Arc<dyn PhysicalExpr>) -> Option<Literal> {
    literal_of(expr.downcast_ref::<expressions::Literal>()?.value())
}

fn literal_of(value: &ScalarValue) -> Option<Literal> {
    Some(match value {
        ScalarValue::Boolean(Some(value)) => Literal::Integer(i128::from(*value)),
        ScalarValue::Int8(Some(value)) => Literal::Integer(i128::from(*value)),
        ScalarValue::Int16(Some(value)) => Literal::Integer(i128::from(*value)),
        ScalarValue::Int32(Some(value)) | ScalarValue::Date32(Some(value)) => Literal::Integer(i128::from(*value)),
        ScalarValue::Int64(Some(value)) => Literal::Integer(i128::from(*value)),
        ScalarValue::Decimal128(Some(value), ..) => Literal::Integer(*value),
        ScalarValue::Float32(Some(value)) if !value.is_nan() => Literal::Float(f64::from(*value)),
        ScalarValue::Float64(Some(value)) if !value.is_nan() => Literal::Float(*value),
        ScalarValue::Utf8View(Some(text)) => Literal::Bytes(text.clone().into_bytes()),
        ScalarValue::BinaryView(Some(bytes)) => Literal::Bytes(bytes.clone()),
        _ => return None,
    })
}
