//! The checks of strict mode that need the optimised plan, in which conditions have reached their scans and joins.

use std::any::Any;

use combdb_planner::{Check, Strict};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, TableScan};

use crate::Result;
use crate::base::Statement;
use crate::optimizer::with_filters_pushed;
use crate::scan::UnlistedTable;

/// Takes the binder's plan, so that what is refused does not depend on `combdb.optimize`.
pub(super) fn check(strict: &Strict, plan: &LogicalPlan, statement: &Statement) -> Result<()> {
    if strict.is_lenient() {
        return Ok(());
    }
    let plan = &with_filters_pushed(plan.clone(), statement)?;
    let mut findings = vec![];
    plan.apply_with_subqueries(|node| {
        let condition = if let LogicalPlan::Filter(filter) = node { Some(&filter.predicate) } else { None };
        // A scan is looked at from the node above it, unless it is the whole plan.
        for input in node.inputs().into_iter().chain(std::ptr::eq(node, plan).then_some(plan)) {
            if let LogicalPlan::TableScan(scan) = input
                && lacks_partition_filter(scan, condition)
            {
                let finding = format!("no condition names a partition column of {}", scan.table_name);
                findings.push((Check::NoPartitionFilter, finding));
            }
        }
        if let LogicalPlan::Join(join) = node
            && join.on.is_empty()
            && multiplies(join.join_type, [&join.left, &join.right])
        {
            findings.push((Check::CartesianProduct, "a join has no equality between its sides".to_owned()));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(findings.iter().try_for_each(|(check, finding)| strict.refuse(*check, finding))?)
}

/// As in Hive, any mention of a partition column will do, even in a condition that prunes nothing.
fn lacks_partition_filter(scan: &TableScan, above: Option<&Expr>) -> bool {
    let Some(table) = (scan.source.as_ref() as &dyn Any).downcast_ref::<UnlistedTable>() else { return false };
    let partition_columns = table.partition_columns();
    let mut named = scan.filters.iter().chain(above).flat_map(Expr::column_refs);
    !partition_columns.is_empty() && !named.any(|column| partition_columns.iter().any(|own| own.name == column.name))
}

/// The joins that stand for IN and EXISTS add no rows, and nor does a side of one row.
fn multiplies(kind: JoinType, sides: [&LogicalPlan; 2]) -> bool {
    (kind == JoinType::Inner || kind.is_outer()) && sides.iter().all(|side| side.max_rows().is_none_or(|rows| rows > 1))
}
