//! The `ExecutionPlan` nodes that are ours, and the memory pool that all nodes draw on.

mod declared;
mod few_groups;
mod gather;
pub(crate) mod memory;
mod nested_loop;
mod shuffle;
#[cfg(test)]
mod testing;
mod transform;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use datafusion::physical_plan::ExecutionPlan;

pub(crate) use declared::DeclaredExec;
pub(crate) use few_groups::FewGroupsExec;
pub(crate) use gather::{GatherExec, spawn_partition};
pub(crate) use nested_loop::NestedLoopExec;
pub(crate) use shuffle::ShuffleExec;
pub(crate) use transform::{Host, TransformExec};

pub(crate) type Plan = Arc<dyn ExecutionPlan>;

pub(crate) fn partition_count(plan: &Plan) -> usize {
    plan.properties().partitioning.partition_count()
}

/// Copies strings out of the buffers that they share, so that holding the array holds nothing else.
pub(crate) fn compact(array: &ArrayRef) -> ArrayRef {
    array.as_string_view_opt().map_or_else(|| array.clone(), |strings| Arc::new(strings.gc()))
}
