//! The first stage of a GROUP BY that turns out to have few groups with short keys, as most reports do. Once it meets
//! more, it hands the rest of its input to DataFusion's own node.

mod table;

use std::fmt;
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{concat, take};
use arrow::datatypes::SchemaRef;
use combdb_threads::lock;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, InputOrderMode, PlanProperties};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};

use super::Plan;
use table::GroupTable;

/// Rows take turns among this many running totals of their group, so that an addition need not wait for the one before.
/// The final stage adds them up.
const LANES: usize = 4;

fn is_suitable(aggregate: &AggregateExec) -> bool {
    let (keys, schema) = (aggregate.group_expr(), aggregate.schema());
    *aggregate.mode() == AggregateMode::Partial
        && *aggregate.input_order_mode() == InputOrderMode::Linear
        && aggregate.limit_options().is_none()
        && aggregate.filter_expr().iter().all(Option::is_none)
        && keys.is_single()
        && !keys.expr().is_empty()
        && schema.fields().iter().take(keys.expr().len()).all(|key| GroupTable::takes(key.data_type()))
        && aggregate.aggr_expr().iter().all(|function| {
            // A lane that no row reaches may yield its starting value, which must not change the result.
            let (name, result) = (function.fun().name(), function.field().data_type().clone());
            let is_extreme = matches!(name, "min" | "max") && result.is_primitive() && !result.is_floating();
            (is_extreme || matches!(name, "count" | "sum"))
                && !function.is_distinct()
                && function.groups_accumulator_supported()
        })
}

#[derive(Debug)]
pub(crate) struct FewGroupsExec(AggregateExec);

impl FewGroupsExec {
    /// The node to take the place of this one, if that is an aggregate of a kind that it can do.
    pub fn in_place_of(node: &Plan) -> Option<Plan> {
        let aggregate = node.downcast_ref::<AggregateExec>().filter(|aggregate| is_suitable(aggregate))?;
        Some(Arc::new(Self(aggregate.clone())))
    }
}

impl DisplayAs for FewGroupsExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt_as(format, f)
    }
}

impl ExecutionPlan for FewGroupsExec {
    fn name(&self) -> &str {
        "FewGroupsExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        self.0.children()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.0.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self(with_input(&self.0, children.swap_remove(0))?)))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let mut input = self.0.input().execute(partition, context.clone())?;
        let mut totals = Totals::new(self.0.clone())?;
        let stages = async move {
            let mut rest = None;
            while let Some(batch) = input.try_next().await? {
                if !totals.add(&batch)? {
                    let batches = stream::iter([Ok(batch)]).chain(input).boxed();
                    rest = Some(continue_in_general(&totals.aggregate, batches, context)?);
                    break;
                }
            }
            Ok::<_, DataFusionError>(stream::iter(totals.finish()?.map(Ok)).chain(stream::iter(rest).flatten()))
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), stream::once(stages).try_flatten())))
    }
}

fn with_input(aggregate: &AggregateExec, input: Plan) -> Result<AggregateExec> {
    let (keys, functions) = (aggregate.group_expr().clone(), aggregate.aggr_expr().to_vec());
    let filters = aggregate.filter_expr().to_vec();
    AggregateExec::try_new(AggregateMode::Partial, keys, functions, filters, input, aggregate.input_schema())
}

fn continue_in_general(
    aggregate: &AggregateExec,
    batches: BoxStream<'static, Result<RecordBatch>>,
    context: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let schema = aggregate.input().schema();
    let rest = Arc::new(Rest { schema: schema.clone(), batches: Mutex::new(Some(batches)) });
    let input = StreamingTableExec::try_new(schema, vec![rest], None, [], false, None)?;
    with_input(aggregate, Arc::new(input))?.execute(0, context)
}

/// A stream that is already running, as the input of a plan.
struct Rest {
    schema: SchemaRef,
    batches: Mutex<Option<BoxStream<'static, Result<RecordBatch>>>>,
}

impl fmt::Debug for Rest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Rest")
    }
}

impl PartitionStream for Rest {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = stream::iter(lock(&self.batches).take()).flatten();
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

struct Totals {
    aggregate: AggregateExec,
    table: GroupTable,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
    /// For each key column, pieces that hold each group's key once for each lane.
    keys: Vec<Vec<ArrayRef>>,
    lane_count: usize,
    lanes: Vec<usize>,
}

impl Totals {
    fn new(aggregate: AggregateExec) -> Result<Self> {
        let accumulators = aggregate.aggr_expr().iter().map(|function| function.create_groups_accumulator());
        let (accumulators, key_count) = (accumulators.collect::<Result<_>>()?, aggregate.group_expr().expr().len());
        let (table, keys) = (GroupTable::new(key_count), vec![Vec::new(); key_count]);
        Ok(Self { aggregate, table, accumulators, keys, lane_count: 0, lanes: Vec::new() })
    }

    /// Returns `false`, having added no row, if the batch has keys that the table does not take.
    fn add(&mut self, batch: &RecordBatch) -> Result<bool> {
        let evaluate = |expr: &Arc<dyn PhysicalExpr>| expr.evaluate(batch)?.into_array(batch.num_rows());
        let keys =
            self.aggregate.group_expr().expr().iter().map(|(key, _)| evaluate(key)).collect::<Result<Vec<_>>>()?;
        let Some(first_rows) = self.table.number(&keys, &mut self.lanes) else { return Ok(false) };
        if !first_rows.is_empty() {
            let rows = UInt32Array::from_iter_values(first_rows.into_iter().flat_map(|row| [row; LANES]));
            self.lane_count += rows.len();
            for (pieces, key) in self.keys.iter_mut().zip(&keys) {
                pieces.push(super::compact(&take(key, &rows, None)?));
            }
        }
        self.lanes.iter_mut().enumerate().for_each(|(row, group)| *group = *group * LANES + row % LANES);
        for (accumulator, function) in self.accumulators.iter_mut().zip(self.aggregate.aggr_expr()) {
            let arguments = function.expressions().iter().map(evaluate).collect::<Result<Vec<_>>>()?;
            accumulator.update_batch(&arguments, &self.lanes, None, self.lane_count)?;
        }
        Ok(true)
    }

    fn finish(mut self) -> Result<Option<RecordBatch>> {
        if self.lane_count == 0 {
            return Ok(None);
        }
        let whole = |pieces: &Vec<ArrayRef>| concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>());
        let mut columns = self.keys.iter().map(whole).collect::<Result<Vec<_>, _>>()?;
        for accumulator in &mut self.accumulators {
            columns.extend(accumulator.state(EmitTo::All)?);
        }
        Ok(Some(RecordBatch::try_new(self.aggregate.schema(), columns)?))
    }
}
