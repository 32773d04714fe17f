//! Works around a fault in DataFusion's functional dependencies.
//!
//! Where one key of a GROUP BY was unique further down, DataFusion takes it to determine all the other keys, and drops
//! those from a later GROUP BY or ORDER BY. It knows the key only by its name.

use std::sync::Arc;

use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::{Aggregate, Expr, LogicalPlan, Projection};

use crate::Result;
use crate::relation::PlanColumn;

/// Has each aggregate that could inherit a unique key group under other names, and restores the names above it.
pub(crate) fn disguise(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut changed = false;
    let rewritten = plan.transform_up_with_subqueries(|node| match node {
        LogicalPlan::Aggregate(aggregate) if could_inherit(&aggregate)? => {
            changed = true;
            under_other_names(aggregate).map(Transformed::yes)
        }
        // Its schema holds the dependencies of its old input.
        other if changed => other.recompute_schema().map(Transformed::yes),
        other => Ok(Transformed::no(other)),
    })?;
    Ok(rewritten.data)
}

fn could_inherit(aggregate: &Aggregate) -> datafusion_common::Result<bool> {
    let makes_unique = |node: &LogicalPlan| Ok(matches!(node, LogicalPlan::Aggregate(_) | LogicalPlan::Window(_)));
    Ok(aggregate.group_expr.len() > 1 && aggregate.input.exists(makes_unique)?)
}

fn under_other_names(aggregate: Aggregate) -> datafusion_common::Result<LogicalPlan> {
    let originals = aggregate.schema.columns();
    let key_count = aggregate.group_expr.len();
    let keys =
        aggregate.group_expr.into_iter().zip(&originals).map(|(key, column)| key.alias(format!("{}#key", column.name)));
    let grouped = LogicalPlan::Aggregate(Aggregate::try_new(aggregate.input, keys.collect(), aggregate.aggr_expr)?);
    let mut outputs: Vec<Expr> = crate::nodes::columns(&grouped);
    for (output, PlanColumn { relation, name, .. }) in outputs.iter_mut().zip(originals).take(key_count) {
        *output = output.clone().alias_qualified(relation, name);
    }
    Projection::try_new(outputs, Arc::new(grouped)).map(LogicalPlan::Projection)
}
