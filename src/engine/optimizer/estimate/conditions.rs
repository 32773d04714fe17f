//! Guesses the share of rows that a condition keeps.

use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::Estimate;
use crate::scan::Spread;

/// What a condition of no known form keeps.
pub(in crate::optimizer) const UNKNOWN_SHARE: f64 = 0.3;
/// What an equality keeps, of a column whose values have not been counted.
const EQUAL_SHARE: f64 = 0.05;

/// Where nothing is known of the columns.
pub(in crate::optimizer) fn share_kept(condition: &Expr) -> f64 {
    apply(condition, &mut Estimate { rows: 1.0, columns: Vec::new() }, &DFSchema::empty())
}

/// Also narrows the spreads of the columns that are compared with constants.
#[recursive::recursive]
pub(super) fn apply(condition: &Expr, rows: &mut Estimate, schema: &DFSchema) -> f64 {
    let mut unknown = Spread::unknown(1.0);
    let place = |value: &Expr| schema.maybe_index_of_column(column_in(value)?);
    let alone = |part: &Expr, rows: &Estimate| apply(part, &mut rows.clone(), schema);
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
            apply(left, rows, schema) * apply(right, rows, schema)
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            let [mut first, mut second] = [rows.clone(), rows.clone()];
            let share = apply(left, &mut first, schema) + apply(right, &mut second, schema);
            for ((column, first), second) in rows.columns.iter_mut().zip(first.columns).zip(second.columns) {
                let either = first.distinct.zip(second.distinct).map(|(a, b)| a + b);
                column.distinct = column.distinct.zip(either).map(|(all, either)| all.min(either));
            }
            share.min(1.0)
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            let column =
                place(left).filter(|_| !right.any_column_refs()).map_or(&mut unknown, |at| &mut rows.columns[at]);
            match op {
                Operator::Eq | Operator::IsNotDistinctFrom => one_of(1.0, column),
                Operator::NotEq | Operator::IsDistinctFrom => (1.0 - one_of(1.0, &mut column.clone())).max(0.5),
                Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq => {
                    let bound = right.as_literal().filter(|_| left.try_as_col().is_some()).and_then(number);
                    bound.and_then(|bound| beyond(*op, bound, column)).unwrap_or(0.4)
                }
                _ => UNKNOWN_SHARE,
            }
        }
        Expr::InList(list) if list.negated => 1.0 - EQUAL_SHARE,
        Expr::InList(list) => {
            one_of(list.list.len() as f64, place(&list.expr).map_or(&mut unknown, |at| &mut rows.columns[at]))
        }
        Expr::Like(like) if like.negated => 1.0 - EQUAL_SHARE,
        Expr::Like(_) => 2.0 * EQUAL_SHARE,
        Expr::IsNull(value) => place(value).map_or(0.0, |at| rows.columns[at].null_share).max(EQUAL_SHARE),
        Expr::IsNotNull(value) => 1.0 - place(value).map_or(0.0, |at| rows.columns[at].null_share),
        Expr::Not(inner) => (1.0 - alone(inner, rows)).max(EQUAL_SHARE),
        _ => UNKNOWN_SHARE,
    }
}

/// The column, or that within a cast.
fn column_in(value: &Expr) -> Option<&datafusion::common::Column> {
    if let Expr::Cast(cast) = value { cast.expr.try_as_col() } else { value.try_as_col() }
}

/// The share that has one of so many values.
fn one_of(values: f64, column: &mut Spread) -> f64 {
    let Some(distinct) = &mut column.distinct else { return (values * EQUAL_SHARE).min(UNKNOWN_SHARE) };
    let share = (values / *distinct).min(1.0);
    *distinct = distinct.min(values);
    share
}

fn beyond(operator: Operator, bound: f64, column: &mut Spread) -> Option<f64> {
    let (least, most) = column.range?;
    // The bounds of a range are values too.
    let step = (most - least) / (column.distinct.unwrap_or(1000.0) - 1.0).max(1.0);
    let (from, to) = match operator {
        Operator::Lt => (least, most.min(bound - step)),
        Operator::LtEq => (least, most.min(bound)),
        Operator::Gt => (least.max(bound + step), most),
        _ => (least.max(bound), most),
    };
    let share = Some(((to - from).max(0.0) + step) / (most - least + step)).filter(|share| share.is_finite())?;
    column.range = Some((from, to.max(from)));
    column.distinct = column.distinct.map(|distinct| (distinct * share).max(1.0));
    Some(share)
}

/// As a file's statistics have it.
fn number(value: &ScalarValue) -> Option<f64> {
    match *value {
        ScalarValue::Int8(value) => value.map(f64::from),
        ScalarValue::Int16(value) => value.map(f64::from),
        ScalarValue::Int32(value) | ScalarValue::Date32(value) => value.map(f64::from),
        ScalarValue::Int64(value) => value.map(|value| value as f64),
        ScalarValue::Decimal128(value, ..) => value.map(|value| value as f64),
        _ => None,
    }
}
