//! Orders each run of inner joins by its estimated cost.

mod graph;
mod search;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};

use graph::JoinGraph;

pub(super) fn order(plan: LogicalPlan) -> Result<LogicalPlan> {
    if !super::has_join(&plan)? {
        return Ok(plan);
    }
    let ordered = reorder(plan)?;
    // Joins in a new order carry other columns.
    if ordered.transformed { super::columns::drop_unused(ordered.data) } else { Ok(ordered.data) }
}

#[recursive::recursive]
fn reorder(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let Some(graph) = JoinGraph::of(&plan) else { return plan.map_children(reorder) };
    let joined = graph.map_inputs(|input| Ok(reorder(input)?.data))?.into_plan()?;
    let columns = plan.schema().columns().into_iter().map(Expr::Column).collect();
    Ok(Transformed::yes(LogicalPlan::Projection(Projection::try_new(columns, Arc::new(joined))?)))
}
