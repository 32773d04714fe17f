//! Brings a plan's partitions into one, while they still run on all cores.

use std::sync::Arc;

use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use futures::{StreamExt, future, stream};
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, mpsc};

use super::batches::bytes_of;
use super::{Batches, Operator, Plan, Work, partition_count};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Gather {
    /// One partition after another, while so many run at a time.
    InOrder(usize),
    /// Each batch as it comes.
    Mixed,
}

impl Operator for Gather {
    fn describe(&self, _: &[Plan]) -> String {
        "Gather".to_owned()
    }

    fn is_shown(&self) -> bool {
        false
    }

    fn partitions(&self, _: &[Plan]) -> usize {
        1
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        let count = partition_count(&work.inputs[0]);
        let look_ahead =
            work.running.resources.look_ahead(if let Self::InOrder(running) = *self { running } else { count });
        let start =
            move |partition| spawn_partition(work.inputs[0].clone(), partition, work.context.clone(), look_ahead);
        Ok(match *self {
            Self::InOrder(running) => {
                stream::iter(0..count).map(start).map(future::ready).buffered(running).flatten().boxed()
            }
            Self::Mixed => stream::select_all((0..count).map(start)).boxed(),
        })
    }
}

/// Runs one partition as a task of its own, at most `look_ahead` bytes ahead of its reader. Dropping the stream ends
/// the task.
pub(crate) fn spawn_partition(plan: Plan, partition: usize, context: Arc<TaskContext>, look_ahead: usize) -> Batches {
    let (sender, receiver) = mpsc::unbounded_channel();
    let task = SpawnedTask::spawn(async move {
        let room = Arc::new(Semaphore::new(look_ahead));
        let mut batches = plan.execute(partition, context)?;
        while let Some(batch) = batches.next().await.transpose()? {
            let size = (2 * bytes_of(&batch)).clamp(1024, look_ahead) as u32;
            let permit = room.clone().acquire_many_owned(size).await;
            if sender.send((batch, permit)).is_err() {
                break;
            }
        }
        Ok(())
    });
    let batches = stream::unfold(receiver, async |mut receiver| Some((Ok(receiver.recv().await?.0), receiver)));
    let failure = stream::once(task).filter_map(async |joined| match joined {
        Ok(result) => result.err().map(Err),
        Err(panic) => Some(Err(DataFusionError::ExecutionJoin(Box::new(panic)))),
    });
    batches.chain(failure).boxed()
}
