//! Chooses the nodes that run a logical plan.

use std::sync::Arc;

use async_trait::async_trait;
use combdb_planner::{Explode, Transform};
use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{NullHandling, Result, UnnestOptions};
use datafusion::execution::SessionState;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{LogicalPlan, TableScan, UserDefinedLogicalNode};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::unnest::{ListUnnest, UnnestExec};
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};

use crate::activity::Activity;
use crate::scan::ListedTable;
use crate::transform::{Host, TransformExec};

pub(super) async fn plan(
    plan: &LogicalPlan,
    state: &SessionState,
    activity: &Arc<Activity>,
    host: &Arc<Host>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let own_nodes = Arc::new(OwnNodes { activity: activity.clone(), host: host.clone() });
    let plan =
        DefaultPhysicalPlanner::with_extension_planners(vec![own_nodes]).create_physical_plan(plan, state).await?;
    plan.transform_up(|node| Ok(interruptible(node))).data()
}

/// A task can be stopped only where it yields, which DataFusion has it do in scans alone. A join can make rows for
/// hours from one batch of a scan.
fn interruptible(node: Arc<dyn ExecutionPlan>) -> Transformed<Arc<dyn ExecutionPlan>> {
    let multiplies_rows = node.children().len() > 1 && node.name().contains("Join");
    if multiplies_rows { Transformed::yes(Arc::new(CooperativeExec::new(node))) } else { Transformed::no(node) }
}

struct OwnNodes {
    activity: Arc<Activity>,
    host: Arc<Host>,
}

#[async_trait]
impl ExtensionPlanner for OwnNodes {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        _: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let [input] = inputs else { return Ok(None) };
        if let Some(transform) = node.as_any().downcast_ref::<Transform>() {
            return Ok(Some(Arc::new(TransformExec::new(&transform.script, self.host.clone(), input.clone())?)));
        }
        let Some(explode) = node.as_any().downcast_ref::<Explode>() else { return Ok(None) };
        let array = ListUnnest { index_in_input_schema: explode.index, depth: 1 };
        let nulls = if explode.outer { NullHandling::PreserveAndExpandEmpty } else { NullHandling::Drop };
        let (schema, options) = (node.schema().inner().clone(), UnnestOptions::new().with_null_handling(nulls));
        Ok(Some(Arc::new(UnnestExec::new(input.clone(), vec![array], vec![], schema, options)?)))
    }

    async fn plan_table_scan(
        &self,
        _: &dyn PhysicalPlanner,
        scan: &TableScan,
        session: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let Some(table) = ListedTable::of(&scan.source) else { return Ok(None) };
        Ok(Some(table.execution_plan(scan, session.config().target_partitions(), &self.activity)?))
    }
}
