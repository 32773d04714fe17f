//! The nodes that a plan is made of. Each is an [`Operator`] within a [`Step`], which is DataFusion's `ExecutionPlan`.
//!
//! An operator is plain data that names columns by their places. Whatever it holds while it runs is counted against
//! the memory limit, and is spilled when that is reached.

pub(crate) mod aggregate;
mod batches;
mod eager_case;
mod explode;
mod filter;
mod frame;
mod gather;
mod generate;
pub(crate) mod join;
mod kept;
mod limit;
mod memory;
mod once_per_value;
mod project;
mod resources;
mod runtime_filter;
mod shared;
mod shuffle;
pub(crate) mod sort;
mod spill;
mod step;
mod transform;
mod union;
pub(crate) mod window;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::ExecutionPlan;
use futures::stream::BoxStream;

pub(crate) use batches::Coalescer;
pub(crate) use explode::Explode;
pub(crate) use filter::{Filter, passing};
pub use frame::{Failure, Frame};
pub(crate) use frame::{FrameRows, FrameScan};
pub(crate) use gather::{Gather, spawn_partition};
pub(crate) use generate::Generate;
pub(crate) use kept::{Collector, Kept, KeptRows};
pub(crate) use limit::Limit;
pub use memory::release_memory_with;
pub(crate) use project::Project;
#[cfg(feature = "cluster")]
pub(crate) use resources::Compression;
pub(crate) use resources::{Resources, Running};
pub(crate) use runtime_filter::{Learnt, RuntimeFilter};
pub(crate) use shared::Shared;
pub(crate) use shuffle::Shuffle;
pub(crate) use step::{Operator, Step, Work};
pub(crate) use transform::{Host, TransformExec};
pub(crate) use union::Union;

pub(crate) type Plan = Arc<dyn ExecutionPlan>;
pub(crate) type Expression = Arc<dyn PhysicalExpr>;
pub(crate) type Batches = BoxStream<'static, Result<RecordBatch>>;

pub(crate) fn partition_count(plan: &Plan) -> usize {
    plan.properties().partitioning.partition_count()
}

/// The node's operator, if it is of this kind.
pub(crate) fn operator_of<T: Operator>(plan: &Plan) -> Option<&T> {
    plan.downcast_ref::<Step>()?.operator()
}

fn columns_at<'a>(batch: &RecordBatch, places: impl IntoIterator<Item = &'a usize>) -> Vec<ArrayRef> {
    places.into_iter().map(|place| batch.column(*place).clone()).collect()
}

/// For EXPLAIN.
fn names_at<'a>(plan: &Plan, places: impl IntoIterator<Item = &'a usize>) -> String {
    let schema = plan.schema();
    Vec::from_iter(places.into_iter().map(|place| schema.field(*place).name().as_str())).join(", ")
}
