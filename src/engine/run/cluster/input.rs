//! Rows that other tasks have made.

use std::fmt;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use ballista_core::client::BallistaClient;
use ballista_core::error::BallistaError;
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use ballista_core::serde::protobuf::PartitionStats;
use ballista_core::serde::scheduler::{PartitionId, PartitionLocation, ShuffleLayout};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::link::Link;
use super::secret::Secret;
use super::{MOST_MESSAGE_BYTES, PlanResult, network};
use crate::Error;
use crate::operators::{KeptRows, Plan};

const LOST: &str = "an executor was lost, or cannot be reached";

pub(super) fn lost() -> Error {
    Error::execution(LOST)
}

/// Whether to run the job again could help.
pub(super) fn is_lost(error: &Error) -> bool {
    error.message().starts_with(LOST)
}

/// Where an executor keeps the rows of one task, in their order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Location {
    host: String,
    port: u16,
    job: String,
    stage: usize,
    pub partition: usize,
    file: Option<u64>,
    bytes: u64,
    rows: u64,
}

impl From<&PartitionLocation> for Location {
    fn from(location: &PartitionLocation) -> Self {
        Self {
            host: location.executor_meta.host.clone(),
            port: location.executor_meta.port,
            job: location.partition_id.job_id.to_string(),
            stage: location.partition_id.stage_id,
            partition: location.partition_id.partition_id,
            file: location.file_id,
            bytes: location.partition_stats.num_bytes().unwrap_or(0),
            rows: u64::try_from(Into::<PartitionStats>::into(location.partition_stats).num_rows).unwrap_or(0),
        }
    }
}

impl Location {
    /// Ballista's reader would hold all these rows in memory before it yields one.
    fn read(self) -> BoxStream<'static, PlanResult<RecordBatch>> {
        const WINDOW_BYTES: u32 = 4 << 20;
        let gone = Error::execution(format!("{LOST} at {}:{}", self.host, self.port));
        let open = async move {
            let (most, window) = (MOST_MESSAGE_BYTES as usize, WINDOW_BYTES);
            let pass =
                Secret::get().ok().map(|secret| Arc::new(BallistaConfigGrpcEndpoint::new(secret.showing_pass())));
            let mut client =
                BallistaClient::try_new(&self.host, self.port, most, false, pass, 1, 0, window, window).await?;
            let id = PartitionId::new(&self.job.into(), self.stage, self.partition);
            client.fetch_partition("", &id, self.file, ShuffleLayout::Passthrough, false).await
        };
        let opened = async { network().ok()?.spawn(open).await.ok()?.ok() };
        let batches = stream::once(opened).map(|batches| batches.ok_or_else(|| DataFusionError::from(lost())));
        batches.try_flatten().map_err(move |_| gone.clone().into()).boxed()
    }
}

/// The rows of a finished job. The executors keep them until its link closes.
#[derive(Clone, Debug)]
pub(super) struct Stored {
    schema: SchemaRef,
    locations: Vec<Location>,
    link: Arc<Link>,
}

impl Stored {
    pub fn new(schema: SchemaRef, locations: Vec<Location>, link: Link) -> Self {
        Self { schema, locations, link: Arc::new(link) }
    }

    pub fn into_table(self, schema: SchemaRef) -> KeptRows {
        let stored_bytes = self.locations.iter().map(|location| location.bytes).sum();
        let rows = self.locations.iter().map(|location| location.rows as usize).sum();
        let stored = Self { schema: schema.clone(), ..self };
        KeptRows { schema, rows, stored_bytes, plan: Box::new(move |partitions| stored.plan(partitions)) }
    }

    /// With a partition for each task.
    pub fn into_plan(self) -> Plan {
        self.plan(self.locations.len())
    }

    fn plan(&self, most_partitions: usize) -> Plan {
        let size = self.locations.len().div_ceil(most_partitions).max(1);
        let partitions: Vec<_> = self.locations.chunks(size).map(<[_]>::to_vec).collect();
        let count = partitions.len();
        let source = Source::Stored { partitions, _link: Some(self.link.clone()) };
        Arc::new(InputExec::new(source, self.schema.clone(), count))
    }
}

#[derive(Clone, Debug)]
pub(super) enum Source {
    /// One of the inputs of a stage that has yet to run. Each task reads its own partition of it, or the whole.
    Planned {
        number: usize,
        is_whole: bool,
    },
    Stored {
        partitions: Vec<Vec<Location>>,
        _link: Option<Arc<Link>>,
    },
    /// One partition, from a node of Ballista's plan.
    Running(Plan, Arc<TaskContext>),
}

#[derive(Clone, Debug)]
pub(super) struct InputExec {
    pub source: Source,
    properties: Arc<PlanProperties>,
}

impl InputExec {
    pub fn new(source: Source, schema: SchemaRef, partitions: usize) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self { source, properties: Arc::new(properties) }
    }
}

/// The first columns of the batch, under this schema's names.
pub(super) fn fitted(batch: &RecordBatch, schema: &SchemaRef) -> PlanResult<RecordBatch> {
    let columns = batch.columns().iter().take(schema.fields().len()).cloned().collect();
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

fn explained(error: DataFusionError) -> DataFusionError {
    match error.find_root() {
        DataFusionError::External(cause) if let Some(BallistaError::FetchFailed(..)) = cause.downcast_ref() => {
            lost().into()
        }
        _ => error,
    }
}

impl DisplayAs for InputExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for InputExec {
    fn name(&self) -> &str {
        "InputExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> PlanResult<TreeNodeRecursion>,
    ) -> PlanResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> PlanResult<Plan> {
        Ok(self)
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> PlanResult<SendableRecordBatchStream> {
        let batches = match &self.source {
            Source::Planned { .. } => return internal_err!("the stage has not been scheduled"),
            Source::Stored { partitions, .. } => {
                stream::iter(partitions[partition].clone()).flat_map(Location::read).boxed()
            }
            Source::Running(node, context) => {
                let _in_runtime = network()?.enter();
                node.execute(0, context.clone())?.map_err(explained).boxed()
            }
        };
        let (schema, source) = (self.schema(), self.source.clone());
        let batches = batches.map(move |batch| {
            let _keeps_the_rows_in_place = &source;
            fitted(&batch?, &schema)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
