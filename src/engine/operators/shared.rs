//! Runs its input once, for all the places in a plan that read it.

use std::sync::{Arc, OnceLock};

use datafusion::common::{DataFusionError, Result};
use futures::future::{self, BoxFuture, try_join_all};
use futures::{FutureExt, TryFutureExt, TryStreamExt};

use super::spill::Spool;
use super::{Batches, Operator, Plan, Work};

type Spools = future::Shared<BoxFuture<'static, Result<Arc<Vec<Spool>>, Arc<DataFusionError>>>>;

/// All of those places have the same step.
pub(crate) struct Shared {
    /// Tells it from the others of its plan.
    pub number: usize,
    /// One for each partition.
    spools: OnceLock<Spools>,
}

impl Shared {
    pub fn new(number: usize) -> Self {
        Self { number, spools: OnceLock::new() }
    }
}

async fn fill(work: Work, partition: usize) -> Result<Spool> {
    let (mut input, mut spool) = (work.read(0, partition)?, Spool::new(&work.running, work.partitions));
    while let Some(batch) = input.try_next().await? {
        spool.push(&batch)?;
    }
    Ok(spool)
}

impl Operator for Shared {
    fn describe(&self, _: &[Plan]) -> String {
        format!("Computed once: result {}", self.number)
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        let start = || {
            let tasks = Vec::from_iter((0..work.partitions).map(|partition| work.spawn(fill(work.clone(), partition))));
            try_join_all(tasks).map_ok(Arc::new).map_err(Arc::new).boxed().shared()
        };
        let spools = self.spools.get_or_init(start).clone();
        Ok(work.stream(|work, mut output| async move {
            for page in &spools.await.map_err(DataFusionError::Shared)?[work.partition].pages {
                output.emit(page.read()?).await;
            }
            Ok(())
        }))
    }
}
