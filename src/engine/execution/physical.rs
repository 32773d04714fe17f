//! Chooses the nodes that run a logical plan.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{LogicalPlan, TableScan, UserDefinedLogicalNode};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};

use crate::activity::Activity;
use crate::scan::ListedTable;

pub(super) async fn plan(
    plan: &LogicalPlan,
    state: &SessionState,
    activity: &Arc<Activity>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let own_nodes = Arc::new(OwnNodes { activity: activity.clone() });
    DefaultPhysicalPlanner::with_extension_planners(vec![own_nodes]).create_physical_plan(plan, state).await
}

struct OwnNodes {
    activity: Arc<Activity>,
}

#[async_trait]
impl ExtensionPlanner for OwnNodes {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        _node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        _inputs: &[Arc<dyn ExecutionPlan>],
        _: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        Ok(None)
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
