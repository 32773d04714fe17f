//! Moves conditions into a join, and through it.

use std::sync::Arc;

use combdb_planner::{all_of, any_of};
use datafusion::common::{Column, DFSchema, ExprSchema, JoinType, Result, ScalarValue};
use datafusion::logical_expr::utils::{split_binary, split_conjunction};
use datafusion::logical_expr::{BinaryExpr, Expr, Join, LogicalPlan, Operator, lit};

use super::simplify::{conjuncts, is_never_true, simplified};
use super::{distinct, filtered, push};
use crate::optimizer::{is_pinned, substituted};

/// One input of the join, and the conditions that it is given.
struct Side<'a> {
    schema: &'a DFSchema,
    /// Its columns come out as they went in, and never as the NULLs of an unmatched row.
    takes_where: bool,
    /// Its unmatched rows are dropped.
    takes_on: bool,
    conditions: Vec<Expr>,
}

impl Side<'_> {
    fn has_columns_of(&self, condition: &Expr) -> bool {
        condition.column_refs().iter().all(|column| self.schema.has_column(column))
    }
}

/// `conditions` are on the join's result.
pub(super) fn push_into(mut join: Join, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi, Right};
    let kind = narrowed_kind(&join, &conditions)?;
    let own = join.filter.take().map(conjuncts).transpose()?.unwrap_or_default();
    let (pinned, own): (Vec<_>, Vec<_>) = own.into_iter().partition(is_pinned);
    let (on, on_result) =
        if kind == Inner { (distinct([own, conditions].concat()), vec![]) } else { (own, conditions) };

    let side = |schema, takes_where, takes_on| Side { schema, takes_where, takes_on, conditions: Vec::new() };
    let follows_left = matches!(kind, Inner | Left | LeftSemi | LeftAnti | LeftMark);
    let mut sides = [
        side(join.left.schema(), follows_left, matches!(kind, Inner | Right | LeftSemi)),
        side(join.right.schema(), matches!(kind, Inner | Right), follows_left),
    ];
    // These hold for each pair of rows that matches and is wanted.
    let mut of_pairs = on.clone();
    let (mut above, mut kept) = (Vec::new(), Vec::new());
    for condition in on_result {
        match sides.iter_mut().find(|side| side.takes_where && side.has_columns_of(&condition)) {
            Some(side) => {
                of_pairs.push(condition.clone());
                side.conditions.push(condition);
            }
            None => above.push(condition),
        }
    }
    for condition in on {
        match sides.iter_mut().find(|side| side.takes_on && side.has_columns_of(&condition)) {
            Some(side) => side.conditions.push(condition),
            None => kept.push(condition),
        }
    }
    let inferred = through_equalities(&of_pairs, &sides)?;
    for side in sides.iter_mut().filter(|side| side.takes_on) {
        let implied: Vec<_> = kept.iter().filter_map(|condition| implied_on(side, condition)).collect();
        let inferred: Vec<_> = inferred.iter().filter(|condition| side.has_columns_of(condition)).cloned().collect();
        side.conditions.extend(implied.into_iter().chain(inferred));
    }

    for (side, input) in sides.iter_mut().zip([&join.left, &join.right]).filter(|(side, _)| side.takes_on) {
        // An outer join below need not make the rows whose keys are NULL.
        let keys = kept.iter().filter_map(equal_columns).flat_map(<[_; 2]>::from);
        side.conditions
            .extend(keys.filter(|key| may_be_padded(input, key)).map(|key| Expr::from(key.clone()).is_not_null()));
    }

    let [for_left, for_right] = sides.map(|side| side.conditions);
    join.left = Arc::new(push(Arc::unwrap_or_clone(join.left), for_left)?);
    join.right = Arc::new(push(Arc::unwrap_or_clone(join.right), for_right)?);
    join.filter = all_of([kept, pinned].concat());
    join.join_type = kind;
    filtered(LogicalPlan::Join(join), above)
}

/// Whether the column comes straight from the side of an outer join that is filled with NULLs.
fn may_be_padded(mut plan: &LogicalPlan, column: &Column) -> bool {
    while let LogicalPlan::Join(join) = plan {
        let is_left = join.left.schema().has_column(column);
        match (join.join_type, is_left) {
            _ if !is_left && !join.right.schema().has_column(column) => return false,
            (JoinType::Full, _) | (JoinType::Left, false) | (JoinType::Right, true) => return true,
            _ => plan = if is_left { &join.left } else { &join.right },
        }
    }
    false
}

/// An outer join need not make the rows with NULLs that a condition above it is sure to drop.
fn narrowed_kind(join: &Join, conditions: &[Expr]) -> Result<JoinType> {
    if !join.join_type.is_outer() {
        return Ok(join.join_type);
    }
    let keeps_left = join.join_type != JoinType::Right && !rejects_nulls(conditions, join.right.schema())?;
    let keeps_right = join.join_type != JoinType::Left && !rejects_nulls(conditions, join.left.schema())?;
    Ok(match (keeps_left, keeps_right) {
        (true, true) => JoinType::Full,
        (true, false) => JoinType::Left,
        (false, true) => JoinType::Right,
        (false, false) => JoinType::Inner,
    })
}

/// Whether the conditions drop every row in which all columns of `side` are NULL.
fn rejects_nulls(conditions: &[Expr], side: &DFSchema) -> Result<bool> {
    let as_null = |column: Column| match side.maybe_index_of_column(&column) {
        Some(index) => ScalarValue::try_new_null(side.field(index).data_type()).map(lit),
        None => Ok(column.into()),
    };
    for condition in conditions {
        if is_never_true(&simplified(substituted(condition.clone(), as_null)?)?) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// With `a = b`, what holds of `a` holds of `b`.
fn through_equalities(conditions: &[Expr], sides: &[Side]) -> Result<Vec<Expr>> {
    // Equal floats can differ, as 0.0 and -0.0 do, and so can the values that hold them.
    let is_exact = |column: &Column| {
        let field = sides.iter().find_map(|side| side.schema.field_from_column(column).ok());
        field.is_some_and(|field| !field.data_type().is_floating() && !field.data_type().is_nested())
    };
    let equalities: Vec<_> = conditions.iter().filter_map(equal_columns).filter(|(left, _)| is_exact(left)).collect();
    let mut inferred = Vec::new();
    for condition in conditions {
        let mut equal = Vec::from_iter(condition.column_refs());
        if equal.len() != 1 {
            continue;
        }
        let other_end = |equal: &[&Column], (left, right)| match (equal.contains(&left), equal.contains(&right)) {
            (true, false) => Some(right),
            (false, true) => Some(left),
            _ => None,
        };
        while let Some(next) = equalities.iter().find_map(|pair| other_end(&equal, *pair)) {
            equal.push(next);
            inferred.push(substituted(condition.clone(), |_| Ok(next.clone().into()))?);
        }
    }
    Ok(inferred)
}

fn equal_columns(condition: &Expr) -> Option<(&Column, &Column)> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = condition else { return None };
    left.try_as_col().zip(right.try_as_col())
}

/// Of `(a1 AND b1) OR (a2 AND b2)`, the side that has the `a`s can check `a1 OR a2`.
fn implied_on(side: &Side, condition: &Expr) -> Option<Expr> {
    let own_parts = |choice| {
        let parts = split_conjunction(choice).into_iter().filter(|part| side.has_columns_of(part));
        all_of(parts.cloned().collect())
    };
    any_of(split_binary(condition, Operator::Or).into_iter().map(own_parts).collect::<Option<_>>()?)
}
