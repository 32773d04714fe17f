//! From a bound plan to its rows, in this process or on a cluster.

mod automatic_compaction;
#[cfg_attr(not(feature = "cluster"), path = "cluster/absent.rs")]
mod cluster;
mod prepared;
mod recursion;
mod strict;
mod writes;

use std::iter;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use combdb_planner::Strict;
use datafusion::logical_expr::{LogicalPlan, TableSource};

pub(crate) use cluster::Cluster;
pub use cluster::{run_executor, run_scheduler};
pub(crate) use prepared::Prepared;
pub(crate) use writes::Writes;

use crate::Result;
use crate::base::Statement;
use crate::operators::{Host, KeptRows, Resources, Running};
use crate::optimizer::Unlisted;
use crate::write::{Sink, Staged};

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Runs the plans of one statement.
pub(crate) struct Runner<'a> {
    pub statement: &'a Statement,
    /// Without one, they run in this process.
    pub cluster: Option<Cluster>,
    pub strict: &'a Strict,
    pub host: Arc<Host>,
    /// Every step is given an estimate, whether or not a choice rests on it.
    pub explains: bool,
    /// The plan will not run.
    pub only_explains: bool,
}

impl Runner<'_> {
    pub fn in_this_process(self) -> Self {
        Self { cluster: None, ..self }
    }

    pub fn prepare(&self, plan: LogicalPlan) -> Result<Prepared> {
        let plan = self.with_recursions_computed(plan)?;
        strict::check(self.strict, &plan, self.statement)?;
        let (plan, listed_bytes) = Unlisted::new(plan, self.statement)?.list(self.statement)?;
        Prepared::new(self, &plan, listed_bytes)
    }

    /// The plan starts when the first batch is asked for. Dropping the iterator stops it.
    pub fn rows(&self, prepared: Prepared) -> Batches {
        let cluster = self.cluster.clone();
        let start = move || -> Batches {
            match cluster.map_or_else(|| Ok(prepared.plan.clone()), |cluster| cluster.fetch(&prepared)) {
                Ok(plan) => Box::new(prepared.batches(plan)),
                Err(error) => Box::new(iter::once(Err(error))),
            }
        };
        Box::new(iter::once_with(start).flatten())
    }

    /// Puts the rows into staged files.
    pub fn stage(&self, prepared: Prepared, sink: &Sink) -> Result<Vec<Staged>> {
        match &self.cluster {
            Some(cluster) => cluster.stage(&prepared, sink),
            None => sink.stage(self.rows(prepared), &self.statement.activity),
        }
    }

    /// Runs the plan once, and keeps its rows so that they can be scanned again. The source has `schema`.
    pub fn keep(&self, prepared: Prepared, schema: SchemaRef) -> Result<Arc<dyn TableSource>> {
        let running =
            Running { resources: Resources::new(&self.statement.config), activity: self.statement.activity.clone() };
        Ok(Arc::new(match &self.cluster {
            Some(cluster) => cluster.keep(&prepared, &schema)?,
            None => KeptRows::collect(self.rows(prepared), schema, running)?,
        }))
    }
}
