//! Sends each row to the partition that its keys hash to, or deals whole batches out in turn.
//!
//! A partition that falls behind holds the senders back, so memory is bounded with no spill. That is safe because a
//! plan reads all partitions of a shuffle at the same time, and drops each that it is done with.

use std::sync::Arc;

use arrow::array::RecordBatch;
use combdb_kernels::{bucket_rows, take_batch};
use datafusion::common::{DataFusionError, Result};
use futures::future::{join_all, try_join_all};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc::{self, Sender};

use super::step::Handout;
use super::{Batches, Coalescer, Operator, Plan, Work, columns_at, names_at, partition_count};

/// How far a partition may fall behind.
const WAITING_BATCHES: usize = 8;

pub(crate) struct Shuffle {
    /// Without any, batches are dealt out.
    pub keys: Vec<usize>,
    pub partitions: usize,
    outputs: Handout<Batches>,
}

type Senders = Arc<[Sender<Result<RecordBatch>>]>;

impl Shuffle {
    pub fn new(keys: Vec<usize>, partitions: usize) -> Self {
        Self { keys, partitions, outputs: Handout::default() }
    }

    fn start(&self, work: &Work) -> Vec<Batches> {
        let (senders, receivers): (Vec<_>, Vec<_>) =
            (0..self.partitions).map(|_| mpsc::channel(WAITING_BATCHES)).unzip();
        let senders = Senders::from(senders);
        let send = |partition| work.spawn(send(Work::clone(work), partition, self.keys.clone(), senders.clone()));
        let tasks = try_join_all(Vec::from_iter((0..partition_count(&work.inputs[0])).map(send)));
        // The channels stay open until all tasks have ended, so that no partition takes a part of its rows for all.
        let report = work.spawn(async move {
            if let Err(error) = tasks.await.map_err(Arc::new) {
                join_all(senders.iter().map(|sender| sender.send(Err(DataFusionError::Shared(error.clone()))))).await;
            }
            Ok(())
        });
        let tasks = report.map(drop).boxed().shared();
        let output = |mut receiver: mpsc::Receiver<_>| {
            let tasks = tasks.clone();
            let receive = stream::poll_fn(move |context| {
                let _stop_when_all_outputs_are_dropped = &tasks;
                receiver.poll_recv(context)
            });
            receive.boxed()
        };
        receivers.into_iter().map(output).collect()
    }
}

/// Sends on one partition of the input. A partition that has been dropped wants no more rows, but the others do.
async fn send(work: Work, partition: usize, keys: Vec<usize>, senders: Senders) -> Result<()> {
    let (mut input, mut turn) = (work.read(0, partition)?, partition);
    let mut coalescers: Vec<_> = senders.iter().map(|_| Coalescer::new(work.batch_rows())).collect();
    while let Some(batch) = input.try_next().await? {
        if keys.is_empty() {
            senders[turn % senders.len()].send(Ok(batch)).await.ok();
            turn += 1;
            continue;
        }
        let members = bucket_rows(&columns_at(&batch, &keys), batch.num_rows(), senders.len(), 0)?;
        for ((rows, coalescer), sender) in members.iter().zip(&mut coalescers).zip(&*senders) {
            for batch in coalescer.push(take_batch(&batch, rows)?)? {
                sender.send(Ok(batch)).await.ok();
            }
        }
    }
    for (coalescer, sender) in coalescers.iter_mut().zip(&*senders) {
        if let Some(batch) = coalescer.finish()? {
            sender.send(Ok(batch)).await.ok();
        }
    }
    Ok(())
}

impl Operator for Shuffle {
    fn describe(&self, inputs: &[Plan]) -> String {
        match self.keys.is_empty() {
            true => format!("Spread: parts={}", self.partitions),
            false => format!("Shuffle: by=[{}], parts={}", names_at(&inputs[0], &self.keys), self.partitions),
        }
    }

    fn partitions(&self, _: &[Plan]) -> usize {
        self.partitions
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        self.outputs.take(work.partition, || Ok(self.start(&work)))
    }
}
