//! A job as Ballista sees it: nodes that it cannot see into, and the shuffles between them.

use std::fmt;
use std::sync::Arc;

use arrow::array::{AsArray, LargeStringArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, InputDistributionRequirements, Partitioning,
    PlanProperties,
};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use serde::{Deserialize, Serialize};

use super::PlanResult;
use super::codec::Blob;
use super::secret::Secret;
use super::task::Attempt;
use super::unofficial::as_metrics;
use crate::Error;
use crate::operators::{Plan, Resources, partition_count};

#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    /// Each comes after those that it reads.
    pub stages: Vec<Stage>,
    pub resources: Resources,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Stage {
    pub schema: Blob,
    pub partitions: usize,
    /// What each partition runs, or one text for all.
    pub tasks: Vec<String>,
    pub inputs: Vec<Input>,
}

/// How a stage reads others, which it names by their numbers.
#[derive(Serialize, Deserialize)]
pub(super) enum Input {
    /// Each task reads all partitions.
    Whole(usize),
    /// Each task reads the rows whose keys hash to it.
    Shuffled { stage: usize, keys: Vec<usize>, partitions: usize },
    /// Each task runs one partition of one of these, with no shuffle.
    Union(Vec<usize>),
}

impl Job {
    pub fn plan(&self) -> PlanResult<Plan> {
        let mut plans = Vec::new();
        for stage in &self.stages {
            plans.push(stage.plan(&plans)?);
        }
        plans.pop().ok_or_else(|| internal_datafusion_err!("the job is empty"))
    }
}

impl Stage {
    fn plan(&self, earlier: &[Plan]) -> PlanResult<Plan> {
        let stage =
            |number: &usize| earlier.get(*number).cloned().ok_or_else(|| internal_datafusion_err!("no such stage"));
        let mut children = vec![self.task_list()?];
        for input in &self.inputs {
            children.push(match input {
                Input::Whole(number) => Arc::new(CoalescePartitionsExec::new(stage(number)?)),
                Input::Shuffled { stage: number, keys, partitions } => {
                    let (rows, schema) = (stage(number)?, stage(number)?.schema());
                    let key = |key: &usize| Arc::new(Column::new(schema.field(*key).name(), *key)) as _;
                    Arc::new(RepartitionExec::try_new(
                        rows,
                        Partitioning::Hash(keys.iter().map(key).collect(), *partitions),
                    )?)
                }
                Input::Union(numbers) => UnionExec::try_new(numbers.iter().map(stage).collect::<PlanResult<_>>()?)?,
            });
        }
        let are_whole = self.inputs.iter().map(|input| matches!(input, Input::Whole(_))).collect();
        Ok(Arc::new(StageExec::new(self.schema.schema()?, are_whole, children)))
    }

    /// One row in each partition. Ballista narrows this kind of node to the partition that it gives to a task.
    fn task_list(&self) -> PlanResult<Plan> {
        let schema = Arc::new(Schema::new(vec![Field::new("task", DataType::LargeUtf8, false)]));
        let row = |task: &String| {
            Ok(vec![RecordBatch::try_new(schema.clone(), vec![Arc::new(LargeStringArray::from_iter_values([task]))])?])
        };
        let rows = self.tasks.iter().map(row).collect::<PlanResult<Vec<_>>>()?;
        let partitions: Vec<_> = rows.into_iter().cycle().take(self.partitions).collect();
        Ok(MemorySourceConfig::try_new_exec(&partitions, schema, None)?)
    }
}

/// Its first child lists its tasks, and the others are its inputs.
#[derive(Clone)]
pub(super) struct StageExec {
    are_whole: Vec<bool>,
    children: Vec<Plan>,
    properties: Arc<PlanProperties>,
    /// Only on an executor.
    pub attempt: Option<Arc<Attempt>>,
}

impl StageExec {
    fn new(schema: SchemaRef, are_whole: Vec<bool>, children: Vec<Plan>) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(children.first().map_or(0, partition_count)),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self { are_whole, children, properties: Arc::new(properties), attempt: None }
    }

    /// What an executor is to run. `None` for the branches of a union that other tasks run.
    pub fn task(&self) -> Option<&str> {
        let list = self.children.first()?.downcast_ref::<DataSourceExec>()?.data_source();
        match list.downcast_ref::<MemorySourceConfig>()?.partitions() {
            [rows] => Some(rows.first()?.column(0).as_string_opt::<i64>()?.value(0)),
            _ => None,
        }
    }
}

/// A task holds secrets, so none is shown.
impl fmt::Debug for StageExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for StageExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for StageExec {
    fn name(&self) -> &str {
        "StageExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.children.iter().collect()
    }

    /// Ballista does not narrow an input that is wanted as a single partition.
    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        let wanted =
            |is_whole| if is_whole { Distribution::SinglePartition } else { Distribution::UnspecifiedDistribution };
        InputDistributionRequirements::new([false].iter().chain(&self.are_whole).copied().map(wanted).collect())
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; self.children.len()]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> PlanResult<TreeNodeRecursion>,
    ) -> PlanResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> PlanResult<Plan> {
        Ok(Arc::new(Self {
            attempt: self.attempt.clone(),
            ..Self::new(self.schema(), self.are_whole.clone(), children)
        }))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.attempt.as_ref().map(|attempt| as_metrics(&attempt.tally())).unwrap_or_default())
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> PlanResult<SendableRecordBatchStream> {
        let attempt = self.attempt.clone().ok_or_else(|| internal_datafusion_err!("the stage has no single task"))?;
        let batches = attempt.run(self.children[1..].to_vec(), context, self.schema())?;
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

/// Takes a stage from the scheduler to an executor, with the pass: Ballista lets anyone hand a plan to an executor.
#[derive(Debug, Default)]
pub(super) struct StageCodec(BallistaPhysicalExtensionCodec);

pub(super) fn lacks_secret() -> Error {
    Error::execution("the task lacks the cluster's secret")
}

/// No protobuf message begins with this.
const OURS: u8 = 0;

impl PhysicalExtensionCodec for StageCodec {
    fn try_encode(
        &self,
        node: Plan,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> PlanResult<()> {
        let Some(stage) = node.downcast_ref::<StageExec>() else { return self.0.try_encode(node, out, converter) };
        out.push(OURS);
        let fields = (Secret::get()?.pass(), Blob::of_schema(&stage.schema())?, &stage.are_whole);
        Ok(serde_json::to_writer(out, &fields).map_err(Error::execution)?)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        children: &[Plan],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> PlanResult<Plan> {
        let [OURS, json @ ..] = bytes else { return self.0.try_decode(bytes, children, context, converter) };
        let (pass, schema, are_whole): (String, Blob, _) = serde_json::from_slice(json).map_err(Error::execution)?;
        if !Secret::get()?.is_pass(&pass) {
            return Err(lacks_secret().into());
        }
        Ok(Arc::new(StageExec::new(schema.schema()?, are_whole, children.to_vec())))
    }
}
