//! Moves conditions towards the scans, so that rows are dropped early and files are skipped.
//!
//! A condition passes a node only if it drops the same rows on either side of it. Two conditions are never merged into
//! one: the scan's statistics take them one by one anyway.

mod join;
mod simplify;

use std::sync::Arc;

use combdb_planner::{Explode, all_of};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchema, HashMap, Result};
use datafusion::logical_expr::{
    Aggregate, EmptyRelation, Expr, ExprSchemable, Filter, GroupingSet, LogicalPlan, Projection,
    TableProviderFilterPushDown, TableScan, Window,
};
use itertools::Itertools;

use super::{is_pinned, substituted};
use simplify::{conjuncts, is_never_true, unwidened};

/// A condition takes in the expressions of a projection only while it stays this small. Over a chain of projections
/// that each read a column twice, it would otherwise double at each.
const MOST_INLINED_NODES: usize = 100;

pub(super) fn push_down(plan: LogicalPlan) -> Result<LogicalPlan> {
    push(plan, Vec::new())
}

/// The plan, less the rows that fail a condition. No condition is pinned.
#[recursive::recursive]
fn push(plan: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    if conditions.iter().any(is_never_true) {
        return Ok(LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema: plan.schema().clone() }));
    }
    let (below, above) = match plan {
        LogicalPlan::Filter(filter) => {
            let (pinned, free): (Vec<_>, Vec<_>) = conjuncts(filter.predicate)?.into_iter().partition(is_pinned);
            return filtered(push(Arc::unwrap_or_clone(filter.input), [free, conditions].concat())?, pinned);
        }
        LogicalPlan::Join(join) => return join::push_into(join, distinct(conditions)),
        LogicalPlan::TableScan(scan) => return push_into_scan(scan, distinct(conditions)),
        LogicalPlan::Union(_) | LogicalPlan::SubqueryAlias(_) => {
            let schema = plan.schema().clone();
            return map_inputs(plan, |input| {
                let renamed = by_position(&conditions, &schema, input.schema())?;
                push(input, renamed)
            });
        }
        LogicalPlan::Projection(ref projection) => through_projection(projection, conditions)?,
        LogicalPlan::Aggregate(ref aggregate) => reading_only(common_keys(aggregate).as_deref(), conditions),
        LogicalPlan::Window(ref window) => reading_only(Some(&common_partition_keys(window)), conditions),
        LogicalPlan::Sort(ref sort) if sort.fetch.is_none() => (conditions, Vec::new()),
        LogicalPlan::Extension(ref extension)
            if let Some(explode) = extension.node.as_any().downcast_ref::<Explode>() =>
        {
            let element = Column::from(plan.schema().qualified_field(explode.index));
            conditions.into_iter().partition(|condition| !condition.column_refs().contains(&element))
        }
        _ => (Vec::new(), conditions),
    };
    filtered(map_inputs(plan, |input| push(input, below.clone()))?, distinct(above))
}

fn distinct(conditions: Vec<Expr>) -> Vec<Expr> {
    if conditions.len() < 2 { conditions } else { conditions.into_iter().unique().collect() }
}

fn map_inputs(plan: LogicalPlan, map: impl Fn(LogicalPlan) -> Result<LogicalPlan>) -> Result<LogicalPlan> {
    plan.map_children(|input| map(input).map(Transformed::yes)).data()
}

fn filtered(plan: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    match all_of(conditions) {
        Some(predicate) => Filter::try_new(predicate, Arc::new(plan)).map(LogicalPlan::Filter),
        None => Ok(plan),
    }
}

fn by_position(conditions: &[Expr], from: &DFSchema, to: &DFSchema) -> Result<Vec<Expr>> {
    let renamed = |column| Ok(Expr::from(to.qualified_field(from.index_of_column(&column)?)));
    conditions.iter().map(|condition| substituted(condition.clone(), renamed)).collect()
}

fn push_into_scan(mut scan: TableScan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    let type_of = |expr: &Expr| expr.get_type(&scan.projected_schema);
    let conditions = conditions.into_iter().map(|it| unwidened(it, type_of)).collect::<Result<Vec<_>>>()?;
    let answers = scan.source.supports_filters_pushdown(&Vec::from_iter(&conditions))?;
    let mut above = Vec::new();
    for (condition, answer) in conditions.into_iter().zip(answers) {
        if answer != TableProviderFilterPushDown::Exact || scan.fetch.is_some() {
            above.push(condition.clone());
        }
        if answer != TableProviderFilterPushDown::Unsupported && scan.fetch.is_none() {
            scan.filters.push(condition);
        }
    }
    filtered(LogicalPlan::TableScan(scan), above)
}

/// The conditions for the projection's input, and those that stay above it.
fn through_projection(projection: &Projection, conditions: Vec<Expr>) -> Result<(Vec<Expr>, Vec<Expr>)> {
    let definition = |column: &Column| projection.schema.index_of_column(column).map(|index| &projection.expr[index]);
    let (mut below, mut above) = (Vec::new(), Vec::new());
    for condition in conditions {
        let mut uses = HashMap::new();
        condition.add_column_ref_counts(&mut uses);
        let (mut added_nodes, mut reads_pinned) = (0, false);
        for (column, count) in uses {
            let value = definition(column)?;
            added_nodes += count * (node_count(value)? - 1);
            reads_pinned |= is_pinned(value);
        }
        if reads_pinned || (added_nodes > 0 && added_nodes + node_count(&condition)? > MOST_INLINED_NODES) {
            above.push(condition);
        } else {
            below.extend(conjuncts(substituted(condition, |column| Ok(definition(&column)?.clone().unalias()))?)?);
        }
    }
    Ok((below, above))
}

/// Without aliases, and counted no further than one past the limit.
fn node_count(expr: &Expr) -> Result<usize> {
    let mut count = 0;
    expr.exists(|part| {
        count += usize::from(!matches!(part, Expr::Alias(_)));
        Ok(count > MOST_INLINED_NODES)
    })?;
    Ok(count)
}

/// Parts the conditions into those that read nothing but `keys`, and so drop whole groups of rows, and the rest.
fn reading_only(keys: Option<&[&Expr]>, conditions: Vec<Expr>) -> (Vec<Expr>, Vec<Expr>) {
    let Some(keys) = keys else { return (Vec::new(), conditions) };
    let is_key = |column: &Column| keys.iter().any(|key| key.try_as_col() == Some(column));
    conditions.into_iter().partition(|condition| condition.column_refs().into_iter().all(is_key))
}

/// The keys that are in every grouping set. `None` if a set is empty: that yields a row even from no input.
fn common_keys(aggregate: &Aggregate) -> Option<Vec<&Expr>> {
    let sets = match aggregate.group_expr.as_slice() {
        [Expr::GroupingSet(GroupingSet::GroupingSets(sets))] => sets.as_slice(),
        _ => std::slice::from_ref(&aggregate.group_expr),
    };
    if sets.iter().any(Vec::is_empty) {
        return None;
    }
    Some(sets.first()?.iter().filter(|key| sets.iter().all(|set| set.contains(key))).collect())
}

/// The functions of one node all partition alike.
fn common_partition_keys(window: &Window) -> Vec<&Expr> {
    let mut function = window.window_expr.first();
    while let Some(Expr::Alias(alias)) = function {
        function = Some(&alias.expr);
    }
    match function {
        Some(Expr::WindowFunction(function)) => function.params.partition_by.iter().collect(),
        _ => Vec::new(),
    }
}
