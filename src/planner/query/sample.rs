//! `TABLESAMPLE (n ROWS)`. As in Hive, its rows come from the partitions that WHERE asks for.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion_common::JoinType;
use datafusion_expr::{Expr, Join, Limit, LogicalPlan};

use crate::relation::{Field, PlanColumn};
use crate::{Explode, Result, nodes};

#[derive(Default)]
pub(crate) struct RowSamples {
    /// Of all the tables that are sampled.
    partition_columns: HashSet<PlanColumn>,
}

impl RowSamples {
    pub fn take(&mut self, table: LogicalPlan, rows: u64, partition_columns: &[Field]) -> LogicalPlan {
        self.partition_columns.extend(partition_columns.iter().map(|field| field.column.clone()));
        nodes::limit(table, 0, Some(rows))
    }

    /// Repeats each condition on partition columns below the sample of their table.
    pub fn narrow(&self, from: LogicalPlan, conditions: &[Expr]) -> Result<LogicalPlan> {
        let is_on_partitions = |condition: &&Expr| {
            let columns = condition.column_refs();
            !columns.is_empty()
                && columns.iter().all(|column| self.partition_columns.contains(column))
                && !condition.is_volatile()
                && !condition.contains_outer()
        };
        conditions.iter().filter(is_on_partitions).try_fold(from, |from, condition| below_sample(&from, condition))
    }
}

#[recursive::recursive]
fn below_sample(plan: &LogicalPlan, condition: &Expr) -> Result<LogicalPlan> {
    if !condition.column_refs().iter().all(|column| plan.schema().has_column(column)) {
        return Ok(plan.clone());
    }
    Ok(match plan {
        LogicalPlan::Limit(sample) if is_table(&sample.input) => {
            let input = nodes::filter(LogicalPlan::clone(&sample.input), vec![condition.clone()])?;
            LogicalPlan::Limit(Limit { input: Arc::new(input), ..sample.clone() })
        }
        // On a side that the join can fill with NULLs, the condition tests those too.
        LogicalPlan::Join(join) if join.join_type != JoinType::Full => {
            let mut join = Join::clone(join);
            if join.join_type != JoinType::Right {
                join.left = Arc::new(below_sample(&join.left, condition)?);
            }
            if join.join_type != JoinType::Left {
                join.right = Arc::new(below_sample(&join.right, condition)?);
            }
            LogicalPlan::Join(join)
        }
        LogicalPlan::Extension(extension) if !extension.node.as_any().is::<Explode>() => plan.clone(),
        LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::Extension(_) => {
            let inputs = plan.inputs().into_iter().map(|input| below_sample(input, condition));
            plan.with_new_exprs(plan.expressions(), inputs.collect::<Result<_>>()?)?
        }
        _ => plan.clone(),
    })
}

fn is_table(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(renamed) => is_table(&renamed.input),
        LogicalPlan::Filter(narrowed) => is_table(&narrowed.input),
        other => matches!(other, LogicalPlan::TableScan(_)),
    }
}
