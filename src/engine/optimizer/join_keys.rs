//! Finds the equalities in each join's condition that can be hashed.

use arrow::array::{ArrayData, make_array};
use arrow::datatypes::DataType;
use combdb_planner::{all_of, or_else};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Join, LogicalPlan, Operator, lit};

pub(super) fn find(plan: LogicalPlan) -> Result<LogicalPlan> {
    if !super::has_join(&plan)? {
        return Ok(plan);
    }
    let find = |node| match node {
        LogicalPlan::Join(join) => Ok(Transformed::yes(LogicalPlan::Join(with_keys(join)?))),
        other => Ok(Transformed::no(other)),
    };
    plan.transform_up(find).data()
}

pub(super) fn with_keys(mut join: Join) -> Result<Join> {
    let mut rest = Vec::new();
    for condition in join.filter.take().map(split_conjunction_owned).unwrap_or_default() {
        match keys_of(&condition, join.left.schema(), join.right.schema())? {
            Some(keys) => join.on.extend(keys),
            None => rest.push(condition),
        }
    }
    join.filter = all_of(rest);
    Ok(join)
}

/// Pairs of a left and a right value that are all equal just where the condition holds.
fn keys_of(condition: &Expr, left: &DFSchema, right: &DFSchema) -> Result<Option<Vec<(Expr, Expr)>>> {
    let Expr::BinaryExpr(BinaryExpr { left: first, op, right: second }) = condition else { return Ok(None) };
    if !matches!(op, Operator::Eq | Operator::IsNotDistinctFrom) || condition.is_volatile() {
        return Ok(None);
    }
    let (left_key, right_key) = if is_of(first, left) { (first, second) } else { (second, first) };
    if !is_of(left_key, left) || !is_of(right_key, right) {
        return Ok(None);
    }
    let (left_key, right_key) = (Expr::clone(left_key), Expr::clone(right_key));
    let ty = left_key.get_type(left)?;
    Ok(match op {
        _ if ty.is_null() => None,
        Operator::Eq => Some(vec![(left_key, right_key)]),
        // A join has one rule for the NULLs of all its keys, so `<=>` becomes two keys that are never NULL.
        _ => {
            let filler = lit(any_value(&ty)?);
            let nulls = (left_key.clone().is_null(), right_key.clone().is_null());
            Some(vec![nulls, (or_else(left_key, filler.clone()), or_else(right_key, filler))])
        }
    })
}

/// Zero, an empty value, or a struct of NULLs. `ScalarValue::new_default` panics on a map.
fn any_value(ty: &DataType) -> Result<ScalarValue> {
    let not_null = ArrayData::new_null(ty, 1).into_builder().nulls(None).build()?;
    ScalarValue::try_from_array(&make_array(not_null), 0)
}

pub(super) fn is_of(value: &Expr, side: &DFSchema) -> bool {
    value.any_column_refs() && value.column_refs().iter().all(|column| side.has_column(column))
}
