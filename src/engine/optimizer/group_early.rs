//! Groups rows before they are joined to a table that only gives them names, where that leaves far fewer to join.
//!
//! `sum(sale) GROUP BY customer.name` first sums by the customer's key. The join may then drop or repeat a group, just
//! as it would have dropped or repeated each of its rows, and the groups are summed again by name. Likewise, rows are
//! grouped by a column of few values before a key is computed from it.

use std::sync::Arc;

use arrow::datatypes::DataType;
use combdb_planner::or_else;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, JoinType, Result};
use datafusion::functions_aggregate::expr_fn::{max, min, sum};
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{Aggregate, Expr, ExprSchemable, Join, LogicalPlan, Projection, lit};
use itertools::Itertools;

use super::{estimate, is_pinned, substituted, unaliased};

const LEAST_ROWS: f64 = 50_000.0;
/// The rows of a group, for it to pay before keys are computed.
const LEAST_GAIN_FOR_KEYS: f64 = 200.0;

pub(super) fn group(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut count = 0;
    let grouped = plan.transform_up(|node| {
        let LogicalPlan::Aggregate(aggregate) = &node else { return Ok(Transformed::no(node)) };
        Ok(in_two_steps(aggregate, &mut count)?.map_or(Transformed::no(node), Transformed::yes))
    })?;
    if grouped.transformed { super::columns::drop_unused(grouped.data) } else { Ok(grouped.data) }
}

/// The aggregate that combines the results of this one.
fn combining(function: &Expr) -> Option<fn(Expr) -> Expr> {
    let Expr::AggregateFunction(call) = unaliased(function) else { return None };
    match call.func.name() {
        _ if call.params.distinct || is_pinned(function) => None,
        "sum" | "count" => Some(sum),
        "min" => Some(min),
        "max" => Some(max),
        _ => None,
    }
}

/// `count` numbers the columns that are added.
fn in_two_steps(aggregate: &Aggregate, count: &mut usize) -> Result<Option<LogicalPlan>> {
    let Some(combiners) = aggregate.aggr_expr.iter().map(combining).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let (joins, above) = match aggregate.input.as_ref() {
        LogicalPlan::Projection(projection) if !projection.expr.iter().any(is_pinned) => {
            (&projection.input, Some(projection))
        }
        _ => (&aggregate.input, None),
    };
    let definition = |column: Column| match above {
        Some(projection) => Ok(unaliased(&projection.expr[projection.schema.index_of_column(&column)?]).clone()),
        None => Ok(column.into()),
    };
    let over_joins = |value: &Expr| substituted(unaliased(value).clone(), definition);
    let key_names = grouping_set_to_exprlist(&aggregate.group_expr)?;
    let keys = key_names.iter().map(|key| over_joins(key)).collect::<Result<Vec<_>>>()?;
    let functions = aggregate.aggr_expr.iter().map(over_joins).collect::<Result<Vec<_>>>()?;

    let names: Vec<_> = (*count..).take(functions.len()).map(|number| format!("subtotal#{number}")).collect();
    let functions: Vec<_> = functions.into_iter().zip(&names).map(|(function, name)| function.alias(name)).collect();
    let early = match before_join(joins, &keys, &functions)? {
        None => before_keys(joins, &keys, &functions)?,
        found => found,
    };
    let Some(early) = early else { return Ok(None) };
    *count += names.len();

    let named = |(key, name): (Expr, &&Expr)| match name.qualified_name() {
        _ if key == **name => key,
        (table, name) => key.alias_qualified(table, name),
    };
    let early_columns = || names.iter().map(|name| Expr::from(Column::from_name(name)));
    let input = Projection::try_new(
        keys.into_iter().zip(&key_names).map(named).chain(early_columns()).collect(),
        Arc::new(early),
    )?;
    let late = early_columns()
        .zip(combiners)
        .zip(&names)
        .map(|((column, combine), name)| combine(column).alias(name.replace("subtotal", "total")));
    let late =
        Aggregate::try_new(Arc::new(LogicalPlan::Projection(input)), aggregate.group_expr.clone(), late.collect())?;
    as_before(late, aggregate).map(Some)
}

/// The joins, with the rows grouped before they meet the table that has the most names.
fn before_join(joins: &LogicalPlan, keys: &[Expr], functions: &[Expr]) -> Result<Option<LogicalPlan>> {
    let strings_of = |table: &DFSchema| {
        let own = columns_of(keys).into_iter().filter_map(|column| table.maybe_index_of_column(&column));
        own.filter(|at| *table.field(*at).data_type() == DataType::Utf8View).count()
    };
    let only_names = |table: &&LogicalPlan| strings_of(table.schema()) > 0 && !reads(functions, table.schema());
    let table = inputs_of(joins).into_iter().filter(only_names).max_by_key(|table| strings_of(table.schema()));
    let Some(table) = table else { return Ok(None) };
    let Some((rest, last)) = without(joins, table)? else { return Ok(None) };
    let mut early_keys = columns_of(keys.iter().chain(conditions_of(&last)));
    early_keys.retain(|column| rest.schema().has_column(column));
    let join = |early| match *last.left == *table {
        true => rejoined(&last, table.clone(), early),
        false => rejoined(&last, early, table.clone()),
    };
    // The more names a row would carry, the sooner it pays.
    let gain = (8.0 / (1 + strings_of(table.schema())) as f64).max(1.25);
    grouped(rest, early_keys, functions, gain)?.map(join).transpose()
}

/// The rows grouped by the columns that the keys are computed from.
fn before_keys(rows: &LogicalPlan, keys: &[Expr], functions: &[Expr]) -> Result<Option<LogicalPlan>> {
    let (columns, is_computed) = (columns_of(keys), keys.iter().any(|key| key.try_as_col().is_none()));
    if !is_computed || keys.iter().any(is_pinned) {
        return Ok(None);
    }
    grouped(rows.clone(), columns, functions, LEAST_GAIN_FOR_KEYS)
}

/// `None` unless that leaves far fewer rows.
fn grouped(rows: LogicalPlan, keys: Vec<Column>, functions: &[Expr], gain: f64) -> Result<Option<LogicalPlan>> {
    let is_flat =
        |key: &Column| rows.schema().qualified_field_from_column(key).is_ok_and(|it| !it.1.data_type().is_nested());
    let estimate = estimate::of_plan(&rows);
    // Without keys there would be a group even of no rows.
    if keys.is_empty() || !keys.iter().all(is_flat) || estimate.rows < LEAST_ROWS {
        return Ok(None);
    }
    let groups = Aggregate::try_new(Arc::new(rows), keys.into_iter().map(Expr::from).collect(), functions.to_vec())?;
    let groups = LogicalPlan::Aggregate(groups);
    Ok((estimate.rows >= gain * estimate::of_node(&groups, vec![estimate.clone()]).rows).then_some(groups))
}

/// Gives the results their old names and types. A count of no rows is 0, where a sum of no counts is NULL.
fn as_before(late: Aggregate, before: &Aggregate) -> Result<LogicalPlan> {
    let mut columns: Vec<_> = late.schema.columns().into_iter().map(Expr::from).collect();
    let key_count = before.group_expr_len()?;
    for ((column, field), function) in
        columns.iter_mut().zip(before.schema.fields()).skip(key_count).zip(&before.aggr_expr)
    {
        let mut value = column.clone().cast_to(field.data_type(), &late.schema)?;
        if matches!(unaliased(function), Expr::AggregateFunction(call) if call.func.name() == "count") {
            value = or_else(value, lit(0_i64));
        }
        *column = value.alias(field.name());
    }
    Projection::try_new(columns, Arc::new(LogicalPlan::Aggregate(late))).map(LogicalPlan::Projection)
}

fn columns_of<'a>(values: impl IntoIterator<Item = &'a Expr>) -> Vec<Column> {
    values.into_iter().flat_map(Expr::column_refs).cloned().sorted().dedup().collect()
}

fn reads<'a>(values: impl IntoIterator<Item = &'a Expr>, table: &DFSchema) -> bool {
    values.into_iter().flat_map(Expr::column_refs).any(|column| table.has_column(column))
}

fn conditions_of(join: &Join) -> impl Iterator<Item = &Expr> {
    join.on.iter().flat_map(|(left, right)| [left, right]).chain(&join.filter)
}

/// The inner join at the top of the plan, below any nodes that only pick columns.
fn top_join(plan: &LogicalPlan) -> Option<&Join> {
    match plan {
        LogicalPlan::Join(join) => {
            Some(join).filter(|join| join.join_type == JoinType::Inner && !conditions_of(join).any(is_pinned))
        }
        LogicalPlan::Projection(picked) if picked.expr.iter().all(|it| it.try_as_col().is_some()) => {
            top_join(&picked.input)
        }
        _ => None,
    }
}

#[recursive::recursive]
fn inputs_of(plan: &LogicalPlan) -> Vec<&LogicalPlan> {
    top_join(plan).map_or_else(|| vec![plan], |join| [inputs_of(&join.left), inputs_of(&join.right)].concat())
}

/// The joins without one of their inputs, and the join that took it in. `None` if another join reads its columns.
#[recursive::recursive]
fn without(plan: &LogicalPlan, table: &LogicalPlan) -> Result<Option<(LogicalPlan, Join)>> {
    let Some(join) = top_join(plan) else { return Ok(None) };
    let (left, right) = (join.left.as_ref(), join.right.as_ref());
    if std::ptr::eq(left, table) || std::ptr::eq(right, table) {
        return Ok(Some((if std::ptr::eq(left, table) { right } else { left }.clone(), join.clone())));
    }
    if reads(conditions_of(join), table.schema()) {
        return Ok(None);
    }
    Ok(match (without(left, table)?, without(right, table)?) {
        (Some((rest, last)), _) => Some((rejoined(join, rest, right.clone())?, last)),
        (_, Some((rest, last))) => Some((rejoined(join, left.clone(), rest)?, last)),
        (None, None) => None,
    })
}

fn rejoined(join: &Join, left: LogicalPlan, right: LogicalPlan) -> Result<LogicalPlan> {
    let Join { on, filter, join_type, join_constraint, null_equality, null_aware, .. } = join.clone();
    Join::try_new(left.into(), right.into(), on, filter, join_type, join_constraint, null_equality, null_aware)
        .map(LogicalPlan::Join)
}
