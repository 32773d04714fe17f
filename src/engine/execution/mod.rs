//! From a bound plan to a stream of batches.

mod gather;
mod physical;
mod spool;

use std::sync::{Arc, LazyLock};
use std::{env, iter, thread};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::DFSchema;
use datafusion::common::config::SpillCompression;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionStateBuilder, TaskContext};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{Optimizer, OptimizerContext};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use futures::StreamExt;
use futures::executor::block_on;
use tokio::runtime::{Builder, Runtime};

pub(crate) use spool::spool;

use crate::activity::Activity;
use crate::context::Context;
use crate::settings::Settings;
use crate::{Error, Result, scan};

/// Below this much input, one core answers sooner than several, and always with the rows in the same order.
const LEAST_PARALLEL_BYTES: u64 = 1 << 20;

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

static OPTIONS: LazyLock<ConfigOptions> = LazyLock::new(|| {
    let mut options = ConfigOptions::default();
    options.catalog.create_default_catalog_and_schema = false;
    // The binder makes no promise that a column is never NULL, so that is all that could differ.
    options.execution.skip_physical_aggregate_schema_check = true;
    options
});

fn runtime() -> Result<&'static Runtime> {
    // Deep expressions are evaluated by recursion.
    const STACK_SIZE: usize = 16 << 20;
    static RUNTIME: LazyLock<std::io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().worker_threads(*CORES).thread_stack_size(STACK_SIZE).build());
    RUNTIME.as_ref().map_err(|cause| Error::execution(format!("cannot start threads: {cause}")))
}

/// A plan that is ready to run. Its files are listed.
pub(crate) struct Prepared {
    pub plan: Arc<dyn ExecutionPlan>,
    task: Arc<TaskContext>,
    activity: Arc<Activity>,
    look_ahead: usize,
}

pub(crate) fn optimize(plan: LogicalPlan) -> Result<LogicalPlan> {
    static OPTIMIZER: LazyLock<Optimizer> = LazyLock::new(Optimizer::new);
    let config = OptimizerContext::new_with_config_options(Arc::new(OPTIONS.clone()));
    Ok(OPTIMIZER.optimize(plan, &config, |_, _| {})?)
}

pub(crate) fn prepare(context: &Context, plan: LogicalPlan) -> Result<Prepared> {
    let settings = &context.session.settings;
    let (plan, tables) = scan::list_tables(context, optimize(plan)?)?;
    let input_bytes: u64 = tables.iter().map(|table| table.bytes()).sum();
    let cores = if input_bytes < LEAST_PARALLEL_BYTES { 1 } else { *CORES };

    let mut options = OPTIONS.clone();
    options.execution.target_partitions = cores;
    options.execution.spill_compression = spill_compression(settings);
    let memory = settings.memory_limit();
    let resources = RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(FairSpillPool::new(memory)))
        .with_temp_file_path(scratch_folder(settings))
        .with_max_temp_directory_size(u64::MAX);
    let state = SessionStateBuilder::new()
        .with_session_id(String::new())
        .with_config(SessionConfig::from(options))
        .with_runtime_env(resources.build_arc()?)
        .build();

    let _in_runtime = runtime()?.enter();
    let plan = block_on(physical::plan(&plan, &state, &context.activity))?;
    let look_ahead = (memory / 8 / (cores + 1)).min(32 << 20);
    let plan = gather::keep_file_order(plan, cores, look_ahead)?;
    Ok(Prepared { plan, task: state.task_ctx(), activity: context.activity.clone(), look_ahead })
}

impl Prepared {
    /// Runs the plan on the worker threads, so that a cancel is answered at once however busy they are. Dropping the
    /// iterator stops them.
    pub fn run(self) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + 'static> {
        let Self { plan, task, activity, look_ahead } = self;
        let runtime = runtime()?;
        let mut batches = {
            let _in_runtime = runtime.enter();
            gather::spawn_partition(plan.clone(), 0, task, look_ahead / 4)
        };
        let next = move || {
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
        Ok(iter::from_fn(next).fuse().filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0)))
    }
}

/// An expression over unqualified columns, ready to be evaluated.
pub(crate) fn compile(expr: &Expr, schema: &SchemaRef) -> Result<Arc<dyn PhysicalExpr>> {
    static PROPERTIES: LazyLock<ExecutionProps> = LazyLock::new(ExecutionProps::new);
    let schema = DFSchema::try_from(schema.clone())?;
    Ok(create_physical_expr(expr, &schema, &PROPERTIES, &PhysicalPlanningContext::default())?)
}

fn scratch_folder(settings: &Settings) -> std::path::PathBuf {
    settings.get("hive.exec.local.scratchdir").map_or_else(env::temp_dir, Into::into)
}

fn spill_compression(settings: &Settings) -> SpillCompression {
    use combdb_formats::codec::Codec;
    if !settings.is_on("hive.exec.compress.intermediate") && !settings.is_on("mapreduce.map.output.compress") {
        return SpillCompression::Uncompressed;
    }
    match settings.get("mapreduce.map.output.compress.codec").and_then(|name| Codec::from_name(name).ok()) {
        Some(Codec::Zstd | Codec::Gzip | Codec::Deflate | Codec::Bzip2) => SpillCompression::Zstd,
        _ => SpillCompression::Lz4Frame,
    }
}

fn spilled_bytes(plan: &Arc<dyn ExecutionPlan>) -> u64 {
    let mut total = 0;
    let visit = plan.apply(|node| {
        total += node.metrics().and_then(|metrics| metrics.spilled_bytes()).unwrap_or(0) as u64;
        Ok(TreeNodeRecursion::Continue)
    });
    visit.map_or(0, |_| total)
}
