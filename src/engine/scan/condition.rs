//! What a catalog can be told of the filters on partition columns.

use combdb_metastore::{Comparison, Condition, Table};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

/// Holds in every partition that passes the filters, and perhaps in others.
pub(super) fn implied_by(table: &Table, filters: &[Expr]) -> Condition {
    Condition::All(filters.iter().map(|filter| implied(table, filter)).collect())
}

#[recursive::recursive]
fn implied(table: &Table, filter: &Expr) -> Condition {
    let compare = |column: &Expr, comparison, value: &Expr| {
        Some(Condition::Compare(place(table, column)?, comparison, text(value)?))
    };
    let known = match filter {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::And => Some(Condition::All(vec![implied(table, left), implied(table, right)])),
            Operator::Or => Some(Condition::Any(vec![implied(table, left), implied(table, right)])),
            _ => comparison(*op)
                .and_then(|comparison| compare(left, comparison, right))
                .or_else(|| compare(right, comparison(op.swap()?)?, left)),
        },
        Expr::InList(list) if !list.negated => {
            let choices = list.list.iter().map(|value| compare(&list.expr, Comparison::Equal, value));
            choices.collect::<Option<_>>().map(Condition::Any)
        }
        Expr::Between(range) if !range.negated => {
            let ends = [(Comparison::AtLeast, &range.low), (Comparison::AtMost, &range.high)].into_iter();
            Some(Condition::All(ends.filter_map(|(comparison, end)| compare(&range.expr, comparison, end)).collect()))
        }
        _ => None,
    };
    known.unwrap_or(Condition::All(Vec::new()))
}

fn comparison(operator: Operator) -> Option<Comparison> {
    match operator {
        Operator::Eq => Some(Comparison::Equal),
        Operator::Gt | Operator::GtEq => Some(Comparison::AtLeast),
        Operator::Lt | Operator::LtEq => Some(Comparison::AtMost),
        _ => None,
    }
}

fn place(table: &Table, column: &Expr) -> Option<usize> {
    let Expr::Column(column) = column else { return None };
    table.partition_columns.iter().position(|field| field.name == column.name)
}

fn text(value: &Expr) -> Option<String> {
    let Expr::Literal(value, _) = value else { return None };
    let is_spelled_as_in_hive =
        value.data_type().is_integer() || matches!(value, ScalarValue::Utf8View(_) | ScalarValue::Date32(_));
    (is_spelled_as_in_hive && !value.is_null()).then(|| value.to_string())
}
