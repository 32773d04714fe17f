//! A plan whose files are listed and whose operators are chosen.

use std::iter;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow::array::RecordBatch;
use combdb_functions::{may_remember_rows, remembers_rows};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{Expr, LogicalPlan};
use futures::executor::block_on;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::runtime::Runtime;

use super::{Cluster, Runner};
use crate::base::{Activity, CORES, runtime};
use crate::operators::{FrameRows, KeptRows, Plan, Resources, Running, spawn_partition};
use crate::optimizer::{has_node, needs_estimates, physical, runtime_filters};
use crate::{Error, Result, scan};

/// Below this much input, one core answers sooner than several, and always with the rows in the same order.
const LEAST_PARALLEL_BYTES: u64 = 1 << 20;

/// A smaller hash table is built once and shared, which saves shuffling the rows that probe it.
const MOST_SHARED_BUILD_ROWS: f64 = 4e6;
/// Where the user has chosen the number of partitions, all but the smallest joins are divided among them too.
const MOST_SHARED_BUILD_BATCHES: usize = 4;

/// A cluster gets more tasks than it has slots, up to a point, so that none reads more than this.
const USUAL_TASK_BYTES: u64 = 256 << 20;
const MOST_TASKS_PER_SLOT: usize = 8;

pub(crate) struct Prepared {
    pub plan: Plan,
    context: Arc<TaskContext>,
    pub resources: Resources,
    pub activity: Arc<Activity>,
    partitions: usize,
    #[cfg(feature = "cluster")]
    input_bytes: u64,
    /// It will be done in about the time that handing it to another thread would take.
    is_light: bool,
}

/// Whether a node can take long although the plan's files are small.
fn may_multiply_work(node: &LogicalPlan) -> bool {
    match node {
        LogicalPlan::TableScan(scan) => scan::ListedTable::of(&scan.source).is_none(),
        LogicalPlan::Extension(_) | LogicalPlan::Join(_) | LogicalPlan::Window(_) => true,
        _ => false,
    }
}

/// Whether a node calls a function that counts its rows, or gives sorted rows to one that may compare each with the last.
fn needs_rows_in_turn(node: &LogicalPlan) -> bool {
    let is_sorted = || matches!(node.exists(|below| Ok(matches!(below, LogicalPlan::Sort(_)))), Ok(true));
    let needs = |expr: &Expr| remembers_rows(expr) || (may_remember_rows(expr) && is_sorted());
    let visit = |expr: &Expr| Ok(if needs(expr) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue });
    matches!(node.apply_expressions(visit), Ok(TreeNodeRecursion::Stop))
}

fn task_count(input_bytes: u64, slots: usize) -> usize {
    let wanted = (input_bytes.div_ceil(USUAL_TASK_BYTES) as usize).next_multiple_of(slots);
    wanted.min(slots * MOST_TASKS_PER_SLOT).min((2 * input_bytes / LEAST_PARALLEL_BYTES) as usize)
}

/// The size of the rows that the plan reads from frames, and from an earlier job on the cluster.
fn kept_bytes(plan: &LogicalPlan) -> Result<u64> {
    let mut total = 0;
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            total += KeptRows::of(&scan.source).map_or(0, |kept| kept.stored_bytes);
            total += FrameRows::of(&scan.source).map_or(0, FrameRows::bytes);
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(total)
}

impl Prepared {
    /// Sizes an optimised plan to its input.
    pub(super) fn new(runner: &Runner, plan: &LogicalPlan, listed_bytes: u64) -> Result<Self> {
        let (config, activity) = (&runner.statement.config, runner.statement.activity.clone());
        let slots = runner.cluster.as_ref().map(Cluster::slots).transpose()?;
        let input_bytes = listed_bytes + kept_bytes(plan)?;
        let partitions = match (config.partitions, slots) {
            _ if !config.optimizes || has_node(plan, needs_rows_in_turn)? => 1,
            (Some(count), _) => count,
            _ if input_bytes < LEAST_PARALLEL_BYTES => 1,
            (None, Some(slots)) => task_count(input_bytes, slots),
            (None, None) => *CORES,
        };
        let most_shared_rows = match config.partitions {
            Some(_) => (MOST_SHARED_BUILD_BATCHES * config.batch_rows) as f64,
            None => MOST_SHARED_BUILD_ROWS,
        };
        let target = physical::Target {
            partitions,
            is_cluster: slots.is_some(),
            optimizes: config.optimizes,
            estimates: config.optimizes && (runner.explains || needs_estimates(plan)?),
            most_shared_rows,
            activity: &activity,
            host: &runner.host,
        };
        let steps = physical::plan(plan, &target)?;
        let resources = Resources { is_cluster: target.is_cluster, ..Resources::new(config) };
        // On a cluster, each task does this to its own part.
        if target.optimizes && !target.is_cluster {
            runtime_filters::connect(&steps);
        }
        Ok(Self {
            is_light: partitions == 1 && !target.is_cluster && !has_node(plan, may_multiply_work)?,
            plan: steps,
            context: Running { resources: resources.clone(), activity: activity.clone() }.into_context(),
            resources,
            activity,
            partitions,
            #[cfg(feature = "cluster")]
            input_bytes,
        })
    }

    /// Runs a plan of one partition in this process. Unless it is light, it runs on the worker threads, so that a cancel
    /// is answered at once however busy they are.
    pub fn batches(&self, plan: Plan) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        let activity = self.activity.clone();
        let mut batches = match runtime().map(Runtime::enter) {
            Ok(_) if self.is_light => {
                let (plan, task) = (plan.clone(), self.context.clone());
                let batches = AssertUnwindSafe(stream::once(async move { plan.execute(0, task) }).try_flatten());
                batches.catch_unwind().map(|caught| caught.unwrap_or_else(|_| Err(Error::internal().into()))).boxed()
            }
            Ok(_in_runtime) => {
                spawn_partition(plan.clone(), 0, self.context.clone(), self.resources.look_ahead(self.partitions) / 4)
            }
            Err(error) => stream::iter([Err(error.into())]).boxed(),
        };
        let next = move || {
            let _in_runtime = runtime().map(Runtime::enter);
            let next = block_on(async {
                tokio::select! {
                    biased;
                    () = activity.cancelled() => Some(Err(Error::cancelled())),
                    next = batches.next() => next.map(|batch| Ok(batch?)),
                }
            });
            let _holds_what_its_steps_share = &plan;
            next.map(|batch| batch.map_err(|error| activity.check_cancelled().err().unwrap_or(error)))
        };
        iter::from_fn(next).fuse().filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0))
    }
}

#[cfg(feature = "cluster")]
impl Prepared {
    /// Whether the plan is worth more than one task.
    pub fn is_divided(&self) -> bool {
        self.partitions > 1
    }

    pub fn bytes_per_partition(&self) -> u64 {
        self.input_bytes / self.partitions as u64
    }
}
