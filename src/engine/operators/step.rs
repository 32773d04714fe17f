//! What all operators share: their place in a plan, their counters, and taking turns on a thread.

use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use combdb_threads::lock;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext, TryEmitter, async_try_stream};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use futures::{StreamExt, stream};

use super::memory::{Reservation, release_if_over};
use super::{Batches, Expression, Plan, Running, partition_count};

/// After so long a task lets others have its thread. Only then can it be stopped.
pub(super) const TURN: Duration = Duration::from_millis(10);

/// A step looks at the size of the process each time it has worked for so long.
const NANOSECONDS_PER_CHECK: u64 = 4_000_000;

thread_local! {
    static TURN_BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
    /// The time that the steps below the running one have taken.
    static TIME_BELOW: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

pub(super) type Output = TryEmitter<RecordBatch, DataFusionError>;

pub(crate) trait Operator: Any + Send + Sync {
    /// Its line in EXPLAIN.
    fn describe(&self, inputs: &[Plan]) -> String;

    /// False if it does nothing that a user would look for.
    fn is_shown(&self) -> bool {
        true
    }

    fn partitions(&self, inputs: &[Plan]) -> usize {
        inputs.last().map_or(1, partition_count)
    }

    /// Starts one partition. Each is run once.
    fn run(self: Arc<Self>, work: Work) -> Result<Batches>;
}

pub(crate) struct Step {
    operator: Arc<dyn Operator>,
    pub inputs: Vec<Plan>,
    properties: Arc<PlanProperties>,
    /// How many rows the optimiser expects.
    pub estimate: OnceLock<f64>,
    counters: Arc<Counters>,
}

#[derive(Default)]
struct Counters {
    rows: AtomicU64,
    nanoseconds: AtomicU64,
}

impl Counters {
    /// Counts the time of one poll, less that of the steps below.
    fn time<T>(&self, limit: usize, context: &mut Context, poll: impl FnOnce(&mut Context) -> Poll<T>) -> Poll<T> {
        let start = Instant::now();
        if is_turn_over(start, context) {
            return Poll::Pending;
        }
        let of_others = TIME_BELOW.replace(Duration::ZERO);
        let outcome = poll(context);
        let spent = start.elapsed();
        let own = spent.saturating_sub(TIME_BELOW.replace(of_others + spent)).as_nanos() as u64;
        if self.nanoseconds.fetch_add(own, Relaxed) % NANOSECONDS_PER_CHECK + own >= NANOSECONDS_PER_CHECK {
            release_if_over(limit);
        }
        outcome
    }
}

fn is_turn_over(now: Instant, context: &Context) -> bool {
    if TURN_BEGAN.get().is_some_and(|began| now - began < TURN) {
        return false;
    }
    TURN_BEGAN.set(Some(now));
    context.waker().wake_by_ref();
    true
}

/// For a loop that may run long without reading or yielding a batch.
pub(super) async fn take_turns() {
    poll_fn(|context| if is_turn_over(Instant::now(), context) { Poll::Pending } else { Poll::Ready(()) }).await
}

impl Step {
    /// Its columns have these names and types, and may all be NULL.
    pub fn plan<'a>(
        operator: impl Operator,
        inputs: Vec<Plan>,
        columns: impl IntoIterator<Item = (&'a str, DataType)>,
    ) -> Plan {
        let fields: Vec<_> = columns.into_iter().map(|(name, ty)| Field::new(name, ty, true)).collect();
        Self::with_schema(Arc::new(operator), inputs, Arc::new(Schema::new(fields)))
    }

    /// It has the columns of its input.
    pub fn over(operator: impl Operator, input: Plan) -> Plan {
        let schema = input.schema();
        Self::with_schema(Arc::new(operator), vec![input], schema)
    }

    pub fn with_schema(operator: Arc<dyn Operator>, inputs: Vec<Plan>, schema: SchemaRef) -> Plan {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(operator.partitions(&inputs)),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let (estimate, counters) = Default::default();
        Arc::new(Self { operator, inputs, properties: Arc::new(properties), estimate, counters })
    }

    /// Takes the place of this step, and so has its estimate.
    pub fn replaced(&self, operator: Arc<dyn Operator>, inputs: Vec<Plan>) -> Plan {
        let plan = Self::with_schema(operator, inputs, self.schema());
        self.estimate.get().into_iter().for_each(|rows| Self::expect(&plan, *rows));
        plan
    }

    /// Whether EXPLAIN has a line for the node.
    pub fn is_shown(plan: &Plan) -> bool {
        plan.downcast_ref::<Self>().is_none_or(|step| step.operator.is_shown())
    }

    /// Notes an estimate, unless the node has one.
    pub fn expect(plan: &Plan, rows: f64) {
        if let Some(step) = plan.downcast_ref::<Self>() {
            step.estimate.get_or_init(|| rows);
        }
    }

    pub fn operator<T: Operator>(&self) -> Option<&T> {
        (self.operator.as_ref() as &dyn Any).downcast_ref()
    }

    pub fn rows(&self) -> u64 {
        self.counters.rows.load(Relaxed)
    }

    /// Of all its partitions together, without the steps below it.
    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.counters.nanoseconds.load(Relaxed))
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.operator.describe(&self.inputs))
    }
}

impl DisplayAs for Step {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl ExecutionPlan for Step {
    fn name(&self) -> &str {
        "Step"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.inputs.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan> {
        Ok(self.replaced(self.operator.clone(), inputs))
    }

    #[recursive::recursive]
    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let work = Work {
            inputs: self.inputs.clone(),
            schema: self.schema(),
            partition,
            partitions: self.properties.partitioning.partition_count(),
            running: Running::of(&context)?,
            context,
            counters: self.counters.clone(),
        };
        let limit = work.running.resources.memory;
        let (mut batches, counters) = (Some(self.operator.clone().run(work)?), self.counters.clone());
        let counted = stream::poll_fn(move |context| {
            let Some(running) = &mut batches else { return Poll::Ready(None) };
            let next = counters.time(limit, context, |context| running.poll_next_unpin(context));
            match &next {
                Poll::Ready(Some(Ok(batch))) => _ = counters.rows.fetch_add(batch.num_rows() as u64, Relaxed),
                // What it holds is freed at once, and a shuffle below it no longer waits for it.
                Poll::Ready(_) => batches = None,
                Poll::Pending => {}
            }
            next
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), counted)))
    }
}

/// One partition of a step, as its operator sees it.
#[derive(Clone)]
pub(crate) struct Work {
    pub inputs: Vec<Plan>,
    pub schema: SchemaRef,
    pub partition: usize,
    pub partitions: usize,
    pub running: Arc<Running>,
    pub context: Arc<TaskContext>,
    counters: Arc<Counters>,
}

impl Work {
    /// The same partition of the last input.
    pub fn input(&self) -> Result<Batches> {
        self.read(self.inputs.len() - 1, self.partition)
    }

    pub fn read(&self, input: usize, partition: usize) -> Result<Batches> {
        Ok(self.inputs[input].execute(partition, self.context.clone())?)
    }

    pub fn batch_rows(&self) -> usize {
        self.running.resources.batch_rows
    }

    pub fn batch(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
        Ok(combdb_kernels::with_columns(&self.schema, columns, rows)?)
    }

    /// For what this partition holds.
    pub(super) fn memory(&self) -> Reservation {
        Reservation::new(&self.running.resources, self.partitions)
    }

    /// The batches that `body` emits.
    pub(super) fn stream<F>(self, body: impl FnOnce(Self, Output) -> F + Send + 'static) -> Batches
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        async_try_stream(move |output| body(self, output)).boxed()
    }

    /// Runs a part of the step's work as a task of its own. Dropping the future stops it.
    pub(super) fn spawn<T, F>(&self, work: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (counters, limit) = (self.counters.clone(), self.running.resources.memory);
        let task = SpawnedTask::spawn(async move {
            let mut work = pin!(work);
            poll_fn(|context| counters.time(limit, context, |context| work.as_mut().poll(context))).await
        });
        async { task.await.map_err(|panic| DataFusionError::ExecutionJoin(Box::new(panic)))? }
    }
}

/// Gives each partition its part of something that the first to run has made.
pub(super) struct Handout<T>(Mutex<Vec<Option<T>>>);

impl<T> Default for Handout<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Handout<T> {
    pub fn take(&self, partition: usize, make: impl FnOnce() -> Result<Vec<T>>) -> Result<T> {
        let mut parts = lock(&self.0);
        if parts.is_empty() {
            *parts = make()?.into_iter().map(Some).collect();
        }
        parts[partition].take().ok_or_else(|| internal_datafusion_err!("a partition is run twice"))
    }
}
