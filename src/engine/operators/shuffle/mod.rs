//! Sends each row to the partition that its keys hash to, or deals whole batches out in turn.
//!
//! A partition that falls behind holds the senders back, so memory is bounded with no spill. DataFusion's own node
//! spills instead, and can then wait for ever. Holding back is safe because a plan reads all partitions of a shuffle at
//! the same time, and drops each that it is done with.

#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::compute::BatchCoalescer;
use combdb_threads::lock;
use datafusion::common::runtime::{JoinSet, SpawnedTask};
use datafusion::common::tree_node::{TreeNodeIterator, TreeNodeRecursion};
use datafusion::common::{DataFusionError, Result, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, RecordOutput};
use datafusion::physical_plan::repartition::BatchPartitioner;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Notify;
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::{Plan, partition_count};

/// How far a partition may fall behind.
const WAITING_BATCHES: usize = 8;

#[derive(Debug)]
pub(crate) struct ShuffleExec {
    pub input: Plan,
    /// Empty until the first partition is asked for. Each is then taken once.
    outputs: Mutex<Vec<Option<Output>>>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

#[derive(Debug)]
struct Output {
    batches: Receiver<Result<RecordBatch>>,
    /// The senders wait for it, so that a join has filled its filter before the scans below it start.
    first_read: Arc<Notify>,
    /// The senders stop when the last output is dropped.
    _senders: Arc<SpawnedTask<()>>,
}

impl ShuffleExec {
    pub fn new(input: Plan, partitioning: Partitioning) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(input.schema()),
            partitioning,
            input.properties().emission_type,
            input.properties().boundedness,
        );
        Self { input, outputs: Mutex::default(), properties: Arc::new(properties), metrics: Default::default() }
    }

    pub fn partitioning(&self) -> &Partitioning {
        &self.properties.partitioning
    }

    fn start(&self, context: &Arc<TaskContext>) -> Result<Vec<Option<Output>>> {
        let channels = (0..self.partitioning().partition_count()).map(|_| mpsc::channel(WAITING_BATCHES));
        let (senders, receivers): (Vec<_>, Vec<_>) = channels.unzip();
        let (mut jobs, inputs) = (Vec::new(), partition_count(&self.input));
        for partition in 0..inputs {
            let metrics = BaselineMetrics::new(&self.metrics, partition);
            let timer = metrics.elapsed_compute().clone();
            let partitioner = BatchPartitioner::try_new(self.partitioning().clone(), timer, partition, inputs)?;
            let (input, context, senders) = (self.input.clone(), context.clone(), senders.clone());
            jobs.push(async move {
                let batch_rows = context.session_config().batch_size();
                send(input.execute(partition, context)?, partitioner, &senders, batch_rows, &metrics).await
            });
        }
        let first_read = Arc::new(Notify::new());
        let started = first_read.clone().notified_owned();
        let task = Arc::new(SpawnedTask::spawn(async move {
            started.await;
            let mut tasks = JoinSet::new();
            jobs.into_iter().for_each(|job| drop(tasks.spawn(job)));
            report_failure(tasks, senders).await;
        }));
        let output = |batches| Some(Output { batches, first_read: first_read.clone(), _senders: task.clone() });
        Ok(receivers.into_iter().map(output).collect())
    }
}

/// Sends on one partition of the input.
async fn send(
    mut batches: SendableRecordBatchStream,
    mut partitioner: BatchPartitioner,
    senders: &[Sender<Result<RecordBatch>>],
    batch_rows: usize,
    metrics: &BaselineMetrics,
) -> Result<()> {
    let schema = batches.schema();
    let buffer =
        || BatchCoalescer::new(schema.clone(), batch_rows).with_biggest_coalesce_batch_size(Some(batch_rows / 2));
    let mut buffers: Vec<_> = senders.iter().map(|_| buffer()).collect();
    let mut is_done = false;
    while !is_done {
        match batches.try_next().await? {
            Some(batch) => partitioner.partition(batch, |partition, rows| Ok(buffers[partition].push_batch(rows)?))?,
            None => {
                buffers.iter_mut().try_for_each(BatchCoalescer::finish_buffered_batch)?;
                is_done = true;
            }
        }
        for (buffer, sender) in buffers.iter_mut().zip(senders) {
            while let Some(batch) = buffer.next_completed_batch() {
                // A partition that has been dropped wants no more rows, but the others do.
                sender.send(Ok(batch.record_output(metrics))).await.ok();
            }
        }
    }
    Ok(())
}

/// Keeps the channels open until all tasks have ended, so that no partition takes a part of its rows for all.
async fn report_failure(mut tasks: JoinSet<Result<()>>, senders: Vec<Sender<Result<RecordBatch>>>) {
    while let Some(ended) = tasks.join_next().await {
        if let Err(error) = ended.unwrap_or_else(|panic| Err(DataFusionError::ExecutionJoin(Box::new(panic)))) {
            tasks.abort_all();
            let error = Arc::new(error);
            let reports = senders.iter().map(|sender| sender.send(Err(DataFusionError::Shared(error.clone()))));
            futures::future::join_all(reports).await;
            return;
        }
    }
}

impl DisplayAs for ShuffleExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: partitioning={}", self.name(), self.partitioning())
    }
}

impl ExecutionPlan for ShuffleExec {
    fn name(&self) -> &str {
        "ShuffleExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        match self.partitioning() {
            Partitioning::Hash(keys, _) => keys.iter().apply_until_stop(visit),
            _ => Ok(TreeNodeRecursion::Continue),
        }
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self::new(children.swap_remove(0), self.partitioning().clone())))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let mut outputs = lock(&self.outputs);
        if outputs.is_empty() {
            *outputs = self.start(&context)?;
        }
        let output = outputs[partition].take().ok_or_else(|| internal_datafusion_err!("a shuffle is read twice"))?;
        let batches = stream::unfold(output, async |mut output| {
            output.first_read.notify_one();
            Some((output.batches.recv().await?, output))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.fuse())))
    }
}
