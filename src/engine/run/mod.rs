//! From a bound plan to its rows, in this process or on a cluster.

mod automatic_compaction;
#[cfg_attr(not(feature = "cluster"), path = "cluster/absent.rs")]
mod cluster;
mod prepared;
mod resources;
mod scratch;
mod spool;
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
use crate::operators::Host;
use crate::optimizer::{self, AFTER_LISTING, BEFORE_LISTING};
use crate::scan;
use crate::write::{Sink, Staged};

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Runs the plans of one statement.
pub(crate) struct Runner<'a> {
    pub statement: &'a Statement,
    /// Without one, they run in this process.
    pub cluster: Option<Cluster>,
    pub strict: &'a Strict,
    pub host: Arc<Host>,
}

impl Runner<'_> {
    pub fn in_this_process(self) -> Self {
        Self { cluster: None, ..self }
    }

    /// The plan as it is before its tables are listed.
    pub fn optimize(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        Ok(optimizer::run(BEFORE_LISTING, self.statement.config.optimizes, plan)?)
    }

    pub fn prepare(&self, plan: LogicalPlan) -> Result<Prepared> {
        strict::check(self.strict, &plan)?;
        let (plan, listed_bytes) = scan::list_tables(self.statement, self.optimize(plan)?)?;
        let plan = optimizer::run(AFTER_LISTING, self.statement.config.optimizes, plan)?;
        let slots = self.cluster.as_ref().map(Cluster::slots).transpose()?;
        Prepared::new(self.statement, plan, listed_bytes, slots, self.host.clone())
    }

    /// The plan starts when the first batch is asked for. Dropping the iterator stops it.
    pub fn rows(&self, prepared: Prepared) -> Batches {
        let cluster = self.cluster.clone();
        let up_to_first_batch = move |prepared: &Prepared| -> Result<Batches> {
            let mut batches = prepared.batches(match &cluster {
                Some(cluster) => cluster.fetch(prepared)?,
                None => prepared.plan.clone(),
            });
            Ok(Box::new(batches.next().transpose()?.map(Ok).into_iter().chain(batches)))
        };
        let start = || prepared.within_memory(up_to_first_batch).unwrap_or_else(|it| Box::new(iter::once(Err(it))));
        Box::new(iter::once_with(start).flatten())
    }

    /// Puts the rows into staged files.
    pub fn stage(&self, prepared: Prepared, sink: &Sink) -> Result<Vec<Staged>> {
        match &self.cluster {
            Some(cluster) => prepared.within_memory(|prepared| cluster.stage(prepared, sink)),
            None => sink.stage(self.rows(prepared), &self.statement.activity),
        }
    }

    /// Runs the plan once, and keeps its rows so that they can be scanned again. The source has `schema`.
    pub fn keep(&self, prepared: Prepared, schema: SchemaRef) -> Result<Arc<dyn TableSource>> {
        match &self.cluster {
            Some(cluster) => prepared.within_memory(|prepared| cluster.keep(prepared, &schema)),
            None => spool::keep(self.statement, self.rows(prepared), schema),
        }
    }
}
