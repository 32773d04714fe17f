//! A plan whose files are listed and whose operators are chosen.

use std::iter;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::execution::{SessionStateBuilder, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::HashJoinExec;
use futures::executor::block_on;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::runtime::Runtime;

use super::resources::Resources;
use crate::base::{Activity, CORES, Statement, runtime};
use crate::operators::{Host, spawn_partition};
use crate::optimizer::{has_node, physical};
use crate::{Error, ErrorKind, Result, optimizer, scan};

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
    pub plan: Arc<dyn ExecutionPlan>,
    task: Arc<TaskContext>,
    recipe: Recipe,
}

/// All that the physical plan is made from, kept in case it has to be made again.
struct Recipe {
    plan: LogicalPlan,
    resources: Resources,
    partitions: usize,
    most_shared_rows: f64,
    /// Set from the start if spills are forced, and otherwise once a hash join has run out of memory.
    joins_spill: bool,
    #[cfg(feature = "cluster")]
    input_bytes: u64,
    is_on_cluster: bool,
    /// It will be done in about the time that handing it to another thread would take.
    is_light: bool,
    activity: Arc<Activity>,
    host: Arc<Host>,
}

/// Whether a node can take long although the plan's files are small.
fn may_multiply_work(node: &LogicalPlan) -> bool {
    match node {
        LogicalPlan::TableScan(scan) => scan::ListedTable::of(&scan.source).is_none(),
        LogicalPlan::Extension(_) | LogicalPlan::Join(_) | LogicalPlan::Unnest(_) | LogicalPlan::Window(_) => true,
        _ => false,
    }
}

fn task_count(input_bytes: u64, slots: usize) -> usize {
    let wanted = (input_bytes.div_ceil(USUAL_TASK_BYTES) as usize).next_multiple_of(slots);
    wanted.min(slots * MOST_TASKS_PER_SLOT).min((2 * input_bytes / LEAST_PARALLEL_BYTES) as usize)
}

/// The size of the rows that the plan reads from an earlier job on the cluster.
fn kept_bytes(plan: &LogicalPlan) -> Result<u64> {
    let mut total = 0;
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node
            && let Some(size) = source_as_provider(&scan.source).ok().and_then(|rows| rows.statistics())
        {
            total += size.total_byte_size.get_value().map_or(0, |bytes| *bytes as u64);
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(total)
}

impl Recipe {
    fn prepare(self) -> Result<Prepared> {
        let state = SessionStateBuilder::new()
            .with_session_id(String::new())
            .with_config(self.resources.config(self.partitions))
            .with_runtime_env(self.resources.environment(self.partitions)?)
            .build();
        let target = physical::Target {
            state: &state,
            is_cluster: self.is_on_cluster,
            optimizes: self.resources.optimizes,
            joins_spill: self.joins_spill,
            most_shared_rows: self.most_shared_rows,
            look_ahead: self.look_ahead(),
            activity: &self.activity,
            host: &self.host,
        };
        let _in_runtime = runtime()?.enter();
        let mut plan = physical::plan(&self.plan, &target)?;
        // On a cluster, each task does this to its own part.
        if target.optimizes && !target.is_cluster {
            plan = optimizer::speed_up(plan)?;
        }
        Ok(Prepared { plan, task: state.task_ctx(), recipe: self })
    }

    fn look_ahead(&self) -> usize {
        self.resources.look_ahead(self.partitions)
    }
}

impl Prepared {
    /// Sizes an optimised plan to its input. `slots` are those of the cluster that is to run it, if any.
    pub(super) fn new(
        statement: &Statement,
        plan: LogicalPlan,
        listed_bytes: u64,
        slots: Option<usize>,
        host: Arc<Host>,
    ) -> Result<Self> {
        let (config, is_on_cluster) = (&statement.config, slots.is_some());
        let input_bytes = listed_bytes + if is_on_cluster { kept_bytes(&plan)? } else { 0 };
        let partitions = match (config.partitions, slots) {
            _ if !config.optimizes => 1,
            (Some(count), _) => count,
            _ if input_bytes < LEAST_PARALLEL_BYTES => 1,
            (None, Some(slots)) => task_count(input_bytes, slots),
            (None, None) => *CORES,
        };
        let most_shared_rows = match config.partitions {
            Some(_) => (MOST_SHARED_BUILD_BATCHES * config.batch_rows) as f64,
            None => MOST_SHARED_BUILD_ROWS,
        };
        let recipe = Recipe {
            is_light: partitions == 1 && !is_on_cluster && !has_node(&plan, may_multiply_work)?,
            plan,
            joins_spill: config.forces_spills,
            resources: Resources::new(config),
            partitions,
            most_shared_rows,
            #[cfg(feature = "cluster")]
            input_bytes,
            is_on_cluster,
            activity: statement.activity.clone(),
            host,
        };
        recipe.prepare()
    }

    /// If the attempt runs out of memory, makes the plan again with joins that spill, and tries that.
    pub(super) fn within_memory<T>(self, attempt: impl Fn(&Self) -> Result<T>) -> Result<T> {
        let has_hash_join = || self.plan.exists(|node| Ok(node.is::<HashJoinExec>())).unwrap_or(false);
        match attempt(&self) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory && has_hash_join() => {
                drop((self.plan, self.task));
                attempt(&Recipe { joins_spill: true, ..self.recipe }.prepare()?)
            }
            outcome => outcome,
        }
    }

    /// Runs a plan of one partition in this process. Unless it is light, it runs on the worker threads, so that a cancel
    /// is answered at once however busy they are.
    pub fn batches(&self, plan: Arc<dyn ExecutionPlan>) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        let activity = self.recipe.activity.clone();
        let mut batches = match runtime().map(Runtime::enter) {
            Ok(_) if self.recipe.is_light => {
                let (plan, task) = (plan.clone(), self.task.clone());
                let batches = AssertUnwindSafe(stream::once(async move { plan.execute(0, task) }).try_flatten());
                batches.catch_unwind().map(|caught| caught.unwrap_or_else(|_| Err(Error::internal().into()))).boxed()
            }
            Ok(_in_runtime) => spawn_partition(plan.clone(), 0, self.task.clone(), self.recipe.look_ahead() / 4),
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
            if next.is_none() {
                activity.bytes_spilled.add(spilled_bytes(&plan));
            }
            next.map(|batch| batch.map_err(|error| activity.check_cancelled().err().unwrap_or(error)))
        };
        iter::from_fn(next).fuse().filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0))
    }
}

#[cfg(feature = "cluster")]
impl Prepared {
    pub fn activity(&self) -> &Arc<Activity> {
        &self.recipe.activity
    }

    pub fn resources(&self) -> &Resources {
        &self.recipe.resources
    }

    /// Whether the plan is worth more than one task.
    pub fn is_divided(&self) -> bool {
        self.recipe.partitions > 1
    }

    pub fn bytes_per_partition(&self) -> u64 {
        self.recipe.input_bytes / self.recipe.partitions as u64
    }

    pub fn look_ahead(&self) -> usize {
        self.recipe.look_ahead()
    }
}

pub(crate) fn spilled_bytes(plan: &Arc<dyn ExecutionPlan>) -> u64 {
    let mut total = 0;
    let visit = plan.apply(|node| {
        total += node.metrics().and_then(|metrics| metrics.spilled_bytes()).unwrap_or(0) as u64;
        Ok(TreeNodeRecursion::Continue)
    });
    visit.map_or(0, |_| total)
}
