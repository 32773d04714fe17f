//! A session's side of the cluster.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use datafusion::physical_plan::replace_children_if_necessary;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use futures::executor::block_on;
use tokio::time::timeout;

use super::input::Stored;
use super::link::{Link, Reply, Request};
use super::{cut, network};
use crate::operators::{Gather, KeptRows, Limit, Plan, Project, Shared, Step, operator_of, partition_count};
use crate::run::Prepared;
use crate::write::Sink;
use crate::{Error, Result};

/// The scheduler speaks each second.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

/// The address of a scheduler. Each request connects anew, so a session outlives a restart of the cluster.
#[derive(Clone, Debug)]
pub(crate) struct Cluster(Arc<str>);

impl Cluster {
    pub fn at(address: &str) -> Result<Self> {
        match address.rsplit_once(':') {
            Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => Ok(Self(address.into())),
            _ => Err(Error::setting(format!("a scheduler's address is HOST:PORT, not '{address}'"))),
        }
    }

    /// How many tasks the executors run at once. Fails if there are none.
    pub fn slots(&self) -> Result<usize> {
        let _in_runtime = network()?.enter();
        match block_on(self.ask(&Request::Slots))? {
            (Reply::Slots(slots), _) => Ok(slots),
            _ => Err(Error::internal()),
        }
    }

    /// Runs the plan, and returns one that reads its rows from the executors.
    pub fn fetch(&self, prepared: &Prepared) -> Result<Plan> {
        self.merged_here(prepared, self.resolved(prepared)?)
    }

    /// Runs the plan, and leaves its rows on the executors for as long as the source that comes back lives.
    pub fn keep(&self, prepared: &Prepared, schema: &SchemaRef) -> Result<KeptRows> {
        Ok(self.run(prepared, unmerged(prepared, self.resolved(prepared)?), None)?.into_table(schema.clone()))
    }

    /// The plan, once its scalar subqueries and shared parts have run. Each is a job of its own, since many tasks need it.
    pub(super) fn resolved(&self, prepared: &Prepared) -> Result<Plan> {
        self.resolve(prepared, &prepared.plan, &mut HashMap::new())
    }

    #[recursive::recursive]
    fn resolve(&self, prepared: &Prepared, node: &Plan, shared: &mut HashMap<usize, Plan>) -> Result<Plan> {
        if let Some(Shared { number, .. }) = operator_of(node) {
            if !shared.contains_key(number) {
                let rows = self.resolve(prepared, node.children()[0], shared)?;
                let rows = if prepared.is_divided() || partition_count(&rows) == 1 { rows } else { gathered(rows) };
                shared.insert(*number, self.run(prepared, rows, None)?.into_plan());
            }
            return Ok(shared[number].clone());
        }
        let Some(holder) = node.downcast_ref::<ScalarSubqueryExec>() else {
            let inputs = node.children().into_iter().map(|input| self.resolve(prepared, input, shared));
            return Ok(replace_children_if_necessary(node.clone(), inputs.collect::<Result<_>>()?)?);
        };
        for subquery in holder.subqueries() {
            let plan = self.merged_here(prepared, self.resolve(prepared, &subquery.plan, shared)?)?;
            let batches = prepared.batches(plan.clone()).collect::<Result<Vec<_>>>()?;
            let value = match batches.as_slice() {
                [] => ScalarValue::try_new_null(plan.schema().field(0).data_type())?,
                [batch] if batch.num_rows() == 1 => ScalarValue::try_from_array(batch.column(0), 0)?,
                _ => return Err(Error::execution("Scalar subquery returned more than one row")),
            };
            holder.results().set(subquery.index, value)?;
        }
        self.resolve(prepared, holder.input(), shared)
    }

    /// Keeps the last merge in this process, which saves passing all the rows through one executor.
    fn merged_here(&self, prepared: &Prepared, plan: Plan) -> Result<Plan> {
        fn ends_in_merge(node: &Plan) -> bool {
            let is_light = operator_of::<Project>(node).is_some() || operator_of::<Limit>(node).is_some();
            cut::is_merge(node) || is_light && ends_in_merge(node.children()[0])
        }
        let plan = if partition_count(&plan) > 1 { gathered(plan) } else { plan };
        if !(prepared.is_divided() && ends_in_merge(&plan)) {
            return Ok(self.run(prepared, plan, None)?.into_plan());
        }
        let input = plan.children()[0].clone();
        let input = if cut::is_merge(&plan) {
            self.run(prepared, input, None)?.into_plan()
        } else {
            self.merged_here(prepared, input)?
        };
        Ok(replace_children_if_necessary(plan, vec![input])?)
    }

    /// Runs one job to its end. With a sink, each task yields one row, which tells what it has staged.
    pub(super) fn run(&self, prepared: &Prepared, plan: Plan, sink: Option<&Sink>) -> Result<Stored> {
        let (job, schema) = cut::job(prepared, plan.clone(), sink)?;
        let (request, activity) = (Request::Run(job), &prepared.activity);
        let _in_runtime = network()?.enter();
        let answer = block_on(async {
            tokio::select! {
                biased;
                () = activity.cancelled() => Err(Error::cancelled()),
                answer = self.ask(&request) => answer,
            }
        });
        let (Reply::Done(finished), link) = answer? else { return Err(Error::internal()) };
        // The executors keep the rows that the plan reads only for as long as it lives.
        drop(plan);
        finished.tallies.into_iter().for_each(|tally| tally.add_to(activity));
        Ok(Stored::new(schema, finished.locations, link))
    }

    async fn ask(&self, request: &Request) -> Result<(Reply, Link)> {
        let mut link = Link::connect(&self.0).await?;
        let failed = |cause: io::Error| Error::execution(format!("the scheduler at {}: {cause}", self.0));
        link.send(request).await.map_err(failed)?;
        loop {
            let silent = |_| Err(io::Error::other("it has stopped answering"));
            match timeout(LONGEST_SILENCE, link.receive()).await.unwrap_or_else(silent).map_err(failed)? {
                Reply::Running => {}
                Reply::Failed(error) => return Err(error),
                reply => return Ok((reply, link)),
            }
        }
    }
}

/// The partitions of a plan, one after another.
pub(super) fn gathered(plan: Plan) -> Plan {
    Step::over(Gather::InOrder(partition_count(&plan)), plan)
}

/// The plan without a last node that only puts its partitions one after another.
pub(super) fn unmerged(prepared: &Prepared, plan: Plan) -> Plan {
    if prepared.is_divided() && operator_of::<Gather>(&plan).is_some() { plan.children()[0].clone() } else { plan }
}
