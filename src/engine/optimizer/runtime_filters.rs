//! Lets a hash join tell the scans below it which keys it has, and a top-k sort which rows could still make its cut.
//! A scan may then skip the other rows, but need not.

use std::sync::Arc;

use combdb_functions::CANONICAL;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinSide, JoinType, Result};
use datafusion::physical_expr::expressions::{CastExpr, Column, DynamicFilterPhysicalExpr, lit};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::joins::utils::build_join_schema;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{ExecutionPlan, replace_children_if_necessary};

use crate::operators::{DeclaredExec, GatherExec, Plan, ShuffleExec};
use crate::scan;

type Expression = Arc<dyn PhysicalExpr>;

pub(super) fn add(plan: Plan) -> Result<Plan> {
    plan.transform_up(|node| Ok(with_filter(&node)?.map_or(Transformed::no(node), Transformed::yes))).data()
}

/// The node, with a filter that it fills and that some scan below it reads.
fn with_filter(node: &Plan) -> Result<Option<Plan>> {
    if let Some(join) = node.downcast_ref::<HashJoinExec>() {
        let (_, drops_unmatched_probe_rows) = join.join_type().on_lr_is_preserved();
        let keys: Vec<_> = join.on().iter().map(|(_, key)| key.clone()).collect();
        let filter = Arc::new(DynamicFilterPhysicalExpr::new(keys.clone(), lit(true)));
        // The filter compares with the least and the greatest key, which a map does not have.
        let is_flat = |key: &Expression| key.data_type(&join.right().schema()).is_ok_and(|ty| !ty.is_nested());
        if drops_unmatched_probe_rows
            && keys.iter().all(is_flat)
            && let Some(probe) = offer(join.right(), &(filter.clone() as Expression), keys)?
        {
            let join = join.builder().with_new_children(vec![join.left().clone(), probe])?.build()?;
            return Ok(Some(Arc::new(join.with_dynamic_filter_expr(filter)?)));
        }
    }
    if let Some(sort) = node.downcast_ref::<SortExec>()
        && let [filter] = sort.dynamic_expressions_produced().as_slice()
        && let Some(input) = offer(sort.input(), filter, filter.children().into_iter().cloned().collect())?
    {
        return replace_children_if_necessary(node.clone(), vec![input]).map(Some);
    }
    Ok(None)
}

/// Hands the filter to the scans from which all of its keys come. `None` if there is no such scan.
#[recursive::recursive]
fn offer(node: &Plan, filter: &Expression, keys: Vec<Expression>) -> Result<Option<Plan>> {
    if let Some(files) = scan::files_of(node) {
        let in_table = |index: usize| files.projection.as_ref().get(index).map(|column| column.expr.clone());
        let Some(keys) = keys.iter().map(|key| traced(key, &in_table)).collect() else { return Ok(None) };
        return Ok(scan::with_runtime_filter(node, filter.clone().with_new_children(keys)?));
    }
    let (mut children, mut is_taken) = (Vec::new(), false);
    for (number, child) in node.children().into_iter().enumerate() {
        let source = |index| source_of(node, index, number);
        let keys = keys.iter().map(|key| traced(key, &source)).collect::<Option<_>>();
        let filtered = keys.map(|keys| offer(child, filter, keys)).transpose()?.flatten();
        is_taken |= filtered.is_some();
        children.push(filtered.unwrap_or_else(|| child.clone()));
    }
    is_taken.then(|| replace_children_if_necessary(node.clone(), children)).transpose()
}

/// The key one node further down, if it is a column, or its cast or canonical form. Any other might fail on a row that
/// never reaches the node that sends the filter.
fn traced(key: &Expression, source: &dyn Fn(usize) -> Option<Expression>) -> Option<Expression> {
    if let Some(cast) = key.downcast_ref::<CastExpr>() {
        return key.clone().with_new_children(vec![traced(cast.expr(), source)?]).ok();
    }
    if let Some(call) = key.downcast_ref::<ScalarFunctionExpr>().filter(|call| call.name() == CANONICAL) {
        return key.clone().with_new_children(vec![traced(call.args().first()?, source)?]).ok();
    }
    source(key.downcast_ref::<Column>()?.index())
}

/// What a column of the node is in one of its children. `None` unless dropping that child's rows by this value does
/// nothing but drop the node's rows that have it.
fn source_of(node: &Plan, column: usize, child: usize) -> Option<Expression> {
    let in_child = |index: usize| {
        let name = node.children()[child].schema().field(index).name().clone();
        Some(Arc::new(Column::new(&name, index)) as Expression)
    };
    if node.fetch().is_some() {
        return None;
    }
    if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
        return Some(projection.expr()[column].expr.clone());
    }
    if let Some(filter) = node.downcast_ref::<FilterExec>() {
        return in_child(filter.projection().as_ref().map_or(column, |columns| columns[column]));
    }
    if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        let keys = aggregate.group_expr();
        if !keys.is_single() {
            return None;
        }
        return keys.expr().get(column).map(|(key, _)| key.clone());
    }
    if let Some(join) = node.downcast_ref::<HashJoinExec>() {
        let (side, index) = joined_column(join, column)?;
        return if side == child { in_child(index) } else { None };
    }
    let passes_rows_on = node.is::<DeclaredExec>()
        || node.is::<CooperativeExec>()
        || node.is::<ShuffleExec>()
        || node.is::<CoalescePartitionsExec>()
        || node.is::<GatherExec>()
        || node.is::<UnionExec>();
    if passes_rows_on { in_child(column) } else { None }
}

/// The child and the place that a column comes from, unless the join can put NULL in its stead.
fn joined_column(join: &HashJoinExec, column: usize) -> Option<(usize, usize)> {
    let (_, columns) = build_join_schema(&join.left().schema(), &join.right().schema(), join.join_type());
    let column = &columns[join.projection.as_ref().map_or(column, |projection| projection[column])];
    match (column.side, join.join_type()) {
        (JoinSide::None, _) | (_, JoinType::Full) => None,
        (JoinSide::Left, JoinType::Right) | (JoinSide::Right, JoinType::Left) => None,
        (JoinSide::Left, _) => Some((0, column.index)),
        (JoinSide::Right, _) => Some((1, column.index)),
    }
}
