//! Orders joins by estimated rows. DataFusion joins in the order written, and builds its hash table from the left.

mod estimate;
mod graph;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinType, Result};
use datafusion::logical_expr::{Expr, ExprSchemable, Join, LogicalPlan, LogicalPlanBuilder};
use datafusion::optimizer::extract_equijoin_predicate::ExtractEquijoinPredicate;
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::optimizer::{Optimizer, OptimizerConfig};

use estimate::size_of;

pub(super) struct Ordered {
    pub plan: LogicalPlan,
    /// The most rows that any join is expected to hold in memory.
    pub largest_build: f64,
}

/// Takes an optimised plan whose tables are listed.
pub(super) fn order(plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Ordered> {
    if !super::has_node(&plan, |node| matches!(node, LogicalPlan::Join(_)))? {
        return Ok(Ordered { plan, largest_build: 0.0 });
    }
    let mut largest_build = 0.0_f64;
    let plan = reorder(plan)?.transform_up_with_subqueries(|node| {
        let LogicalPlan::Join(join) = node else { return Ok(Transformed::no(node)) };
        let (left, right) = (size_of(&join.left).rows, size_of(&join.right).rows);
        // On a tie the first table is probed, so that the result follows its order.
        let swaps =
            right <= left && !join.null_aware && !matches!(join.join_type, JoinType::LeftMark | JoinType::RightMark);
        largest_build = largest_build.max(if swaps { right } else { left });
        Ok(Transformed::yes(if swaps { swap(join)? } else { LogicalPlan::Join(join) }))
    });
    let tidy =
        Optimizer::with_rules(vec![Arc::new(ExtractEquijoinPredicate::new()), Arc::new(OptimizeProjections::new())]);
    Ok(Ordered { plan: tidy.optimize(plan.data()?, config, |_, _| {})?, largest_build })
}

/// A join tells the scans below it the least and greatest of its keys, which a map does not have.
pub(super) fn has_nested_key(node: &LogicalPlan) -> bool {
    let LogicalPlan::Join(join) = node else { return false };
    join.on.iter().any(|(key, _)| key.get_type(join.left.schema()).is_ok_and(|ty| ty.is_nested()))
}

fn reorder(plan: LogicalPlan) -> Result<LogicalPlan> {
    let plan = plan.map_subqueries(|subquery| reorder(subquery).map(Transformed::yes))?.data;
    match graph::JoinGraph::of(&plan) {
        Some(graph) => with_columns_of(graph.map_inputs(reorder)?.into_plan()?, &plan),
        None => plan.map_children(|child| reorder(child).map(Transformed::yes)).data(),
    }
}

fn swap(join: Join) -> Result<LogicalPlan> {
    let Join { left, right, on, filter, join_type, join_constraint, null_equality, null_aware, schema: _ } =
        join.clone();
    let on = on.into_iter().map(|(left, right)| (right, left)).collect();
    let swapped = Join::try_new(right, left, on, filter, join_type.swap(), join_constraint, null_equality, null_aware)?;
    with_columns_of(LogicalPlan::Join(swapped), &LogicalPlan::Join(join))
}

fn with_columns_of(plan: LogicalPlan, original: &LogicalPlan) -> Result<LogicalPlan> {
    LogicalPlanBuilder::from(plan).project(original.schema().columns().into_iter().map(Expr::Column))?.build()
}
