//! Finds the equalities in each join's condition that can be hashed.

use std::sync::Arc;

use arrow::array::{ArrayData, make_array};
use arrow::datatypes::DataType;
use combdb_functions::calls_java;
use combdb_planner::{all_of, or_else};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::utils::{split_conjunction, split_conjunction_owned};
use datafusion::logical_expr::{BinaryExpr, Case, Expr, ExprSchemable, Join, JoinType, LogicalPlan, Operator, lit};

pub(super) fn find(plan: LogicalPlan) -> Result<LogicalPlan> {
    if !super::has_join(&plan)? {
        return Ok(plan);
    }
    let find = |node| match node {
        LogicalPlan::Join(join) => Ok(Transformed::yes(LogicalPlan::Join(with_keys(join)?))),
        LogicalPlan::Filter(mut filter) if calls_java(&filter.predicate) => {
            for condition in split_conjunction(&filter.predicate) {
                add_java_key_below(Arc::make_mut(&mut filter.input), condition)?;
            }
            Ok(Transformed::yes(LogicalPlan::Filter(filter)))
        }
        other => Ok(Transformed::no(other)),
    };
    plan.transform_up(find).data()
}

pub(super) fn with_keys(mut join: Join) -> Result<Join> {
    let mut rest = Vec::new();
    for condition in join.filter.take().map(split_conjunction_owned).unwrap_or_default() {
        match keys_of(&condition, join.left.schema(), join.right.schema())? {
            Some(keys) => join.on.extend(keys),
            None => {
                add_java_key(&mut join, &condition)?;
                rest.push(condition);
            }
        }
    }
    join.filter = all_of(rest);
    Ok(join)
}

/// A Java function can fail, so its equality stays where it was written, in a CASE that guards it. Without a key from it,
/// the join would call the function for every pair of rows. Each side of the key keeps the guards that read only that side.
fn add_java_key(join: &mut Join, condition: &Expr) -> Result<()> {
    let is_null = |value: &Expr| value.as_literal().is_some_and(ScalarValue::is_null);
    let (guards, equality) = match condition {
        _ if join.null_aware || !calls_java(condition) => return Ok(()),
        Expr::Case(Case { expr: None, when_then_expr: guards, else_expr: Some(equality) })
            if guards.iter().all(|(guard, value)| is_null(value) && !guard.is_volatile()) =>
        {
            (&guards[..], &**equality)
        }
        _ => (&[][..], condition),
    };
    let (left, right) = (join.left.schema(), join.right.schema());
    let guarded = |key: Expr, side: &DFSchema| -> Result<Expr> {
        let null = Box::new(lit(ScalarValue::try_new_null(&key.get_type(side)?)?));
        let own = guards.iter().filter(|(guard, _)| is_of(guard, side));
        let branches: Vec<_> = own.map(|(guard, _)| (guard.clone(), null.clone())).collect();
        Ok(if branches.is_empty() { key } else { Expr::Case(Case::new(None, branches, Some(key.into()))) })
    };
    for (left_key, right_key) in keys_of(equality, left, right)?.unwrap_or_default() {
        let key = (guarded(left_key, left)?, guarded(right_key, right)?);
        join.on.push(key);
    }
    Ok(())
}

/// For a condition of WHERE, over the inner joins of its FROM.
#[recursive::recursive]
fn add_java_key_below(plan: &mut LogicalPlan, condition: &Expr) -> Result<()> {
    let LogicalPlan::Join(join @ Join { join_type: JoinType::Inner, .. }) = plan else { return Ok(()) };
    add_java_key(join, condition)?;
    add_java_key_below(Arc::make_mut(&mut join.left), condition)?;
    add_java_key_below(Arc::make_mut(&mut join.right), condition)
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
