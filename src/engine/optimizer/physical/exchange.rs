//! The three ways in which rows change partitions.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_plan::replace_children_if_necessary;

use super::{Planner, Rows};
use crate::operators::{
    Explode, Filter, FrameScan, Gather, Limit, Plan, Project, Shuffle, Step, Union, operator_of, partition_count,
};
use crate::scan::TableScan;

impl Planner<'_> {
    /// The rows in one partition. Those of a plan with no shuffle come in file order, as Hive's do.
    pub(super) fn merged(&self, rows: Rows) -> Result<Rows> {
        let is_row_by_row = is_row_by_row(&rows.plan)?;
        self.gathered(rows, is_row_by_row)
    }

    /// With `is_row_by_row`, each split of a scan can go through the plan by itself.
    fn gathered(&self, rows: Rows, is_row_by_row: bool) -> Result<Rows> {
        let count = rows.partition_count();
        if count == 1 {
            return Ok(rows);
        }
        // A task on a cluster reads its splits in order, so there is nothing to share out.
        let cores = if self.target.is_cluster { 1 } else { self.partitions() };
        let (input, gather) = match (cores, is_row_by_row) {
            (1, true) => (rows.plan, Gather::InOrder(2)),
            // A shuffle or a spilled join yields nothing until all of its partitions have started.
            (1, false) => (rows.plan, Gather::InOrder(count)),
            (_, true) => (with_partition_per_split(rows.plan)?, Gather::InOrder(cores + 1)),
            (_, false) => (rows.plan, Gather::Mixed),
        };
        Ok(Rows::new(Step::over(gather, input)))
    }

    /// Deals the rows out to all cores, if they are on fewer. Sorted rows stay as they are.
    pub(super) fn spread(&self, rows: Rows) -> Result<Rows> {
        if self.target.is_cluster || rows.partition_count() >= self.partitions() || !rows.order.is_empty() {
            return Ok(rows);
        }
        self.dealt_out(rows.plan).map(Rows::new)
    }

    /// Deals out below the projections and filters at the top, so that the cores share their work too.
    #[recursive::recursive]
    fn dealt_out(&self, plan: Plan) -> Result<Plan> {
        if computes_on_rows(&plan) {
            let input = self.dealt_out(plan.children()[0].clone())?;
            return replace_children_if_necessary(plan, vec![input]);
        }
        Ok(Step::over(Shuffle::new(Vec::new(), self.partitions()), plan))
    }

    /// Brings the rows that agree in `keys` into one partition, and each side of a join into as many as the other.
    pub(super) fn shuffled(&self, rows: Rows, keys: Vec<usize>) -> Result<Rows> {
        if self.partitions() == 1 || keys.is_empty() {
            return self.merged(rows);
        }
        let input = if computes_on_rows(&rows.plan) { self.spread(rows)? } else { rows };
        Ok(self.hashed(input, keys))
    }

    /// Whether the rows have one order that a shuffle can keep.
    pub(super) fn can_keep_order(&self, rows: &Rows) -> Result<bool> {
        Ok(!self.target.is_cluster && (rows.partition_count() == 1 || is_row_by_row(&rows.plan)?))
    }

    /// As [`Self::shuffled`], in file order. For rows that [`Self::can_keep_order`], or their partial groups.
    pub(super) fn shuffled_in_order(&self, rows: Rows, keys: Vec<usize>) -> Result<Rows> {
        let rows = self.gathered(rows, true)?;
        Ok(if self.partitions() == 1 || keys.is_empty() { rows } else { self.hashed(rows, keys) })
    }

    fn hashed(&self, rows: Rows, keys: Vec<usize>) -> Rows {
        let plan = Step::over(Shuffle::new(keys.clone(), self.partitions()), rows.plan);
        Rows { hashed_by: keys, ..Rows::new(plan) }
    }
}

fn is_row_by_row(plan: &Plan) -> Result<bool> {
    Ok(!plan.exists(|node| Ok(!works_row_by_row(node)))?)
}

fn computes_on_rows(node: &Plan) -> bool {
    operator_of::<Project>(node).is_some() || operator_of::<Filter>(node).is_some()
}

fn works_row_by_row(node: &Plan) -> bool {
    computes_on_rows(node)
        || operator_of::<TableScan>(node).is_some()
        || operator_of::<FrameScan>(node).is_some()
        || operator_of::<Explode>(node).is_some()
        || operator_of::<Union>(node).is_some()
        || operator_of::<Limit>(node).is_some() && partition_count(node) > 1
        || node.children().is_empty() && partition_count(node) == 1
}

fn with_partition_per_split(plan: Plan) -> Result<Plan> {
    let divide = |node: Plan| match node.downcast_ref::<Step>().zip(operator_of::<TableScan>(&node)) {
        Some((step, scan)) => {
            Ok(Transformed::yes(step.replaced(Arc::new(scan.with_partition_per_split()), Vec::new())))
        }
        None => Ok(Transformed::no(node)),
    };
    plan.transform_up(divide).data()
}
