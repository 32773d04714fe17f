//! Reads remote splits on threads of their own, and starts the next ones early. Their round trips then
//! overlap, and no core waits for the network while another split has rows to give.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::thread;

use arrow::array::RecordBatch;
use combdb_threads::lock;
use datafusion::common::ScalarValue;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig};
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use tokio::sync::mpsc::{Receiver, Sender, channel};

use super::opener::{Opener, Reading};
use crate::base::STACK_SIZE;
use crate::{Error, Result};

const MOST_SPLITS_AHEAD: usize = 64;
const MOST_BYTES_AHEAD: u64 = 96 << 20;
/// However large a split is, about this much of it is fetched before it is read.
const MOST_BYTES_OF_SPLIT: u64 = 24 << 20;

/// Two partitions may share a folder.
type SplitId = (object_store::path::Path, u64, Vec<ScalarValue>);

fn id(split: &PartitionedFile) -> SplitId {
    (split.object_meta.location.clone(), split.range().0, split.partition_values.clone())
}

/// Shared by all the partitions of one scan. Dropping it ends the splits that were started in vain.
pub(super) struct ReadAhead(Mutex<State>);

struct State {
    positions: HashMap<SplitId, usize>,
    /// In the order of the files; `None` once started.
    waiting: Vec<Option<PartitionedFile>>,
    /// With the bytes that each may hold.
    started: HashMap<usize, (u64, Receiver<Result<RecordBatch>>)>,
    /// Under a LIMIT it starts at none, since the first split is likely to be enough.
    most_started: usize,
}

impl ReadAhead {
    pub fn new(config: &FileScanConfig) -> Self {
        let remote = config.file_groups.iter().flat_map(FileGroup::iter).filter(|split| Reading::is_remote(split));
        let waiting: Vec<_> = remote.cloned().map(Some).collect();
        let positions = waiting.iter().flatten().map(id).zip(0..).collect();
        let most_started = if config.limit.is_some() { 0 } else { MOST_SPLITS_AHEAD };
        Self(Mutex::new(State { positions, waiting, started: HashMap::new(), most_started }))
    }

    pub fn read(&self, opener: &Arc<Opener>, split: PartitionedFile) -> BoxStream<'static, Result<RecordBatch>> {
        let State { positions, waiting, started, most_started } = &mut *lock(&self.0);
        let position = positions.get(&id(&split)).copied().unwrap_or(waiting.len());
        waiting.get_mut(position).map(Option::take);
        let mut batches = started.remove(&position).map_or_else(|| start(opener, split), |(_, batches)| batches);
        for (next, split) in waiting.iter_mut().enumerate().skip(position).take(2 * MOST_SPLITS_AHEAD) {
            if started.len() >= *most_started
                || started.values().map(|(bytes, _)| bytes).sum::<u64>() >= MOST_BYTES_AHEAD
            {
                break;
            }
            if let Some(split) = split.take() {
                started.insert(next, (opener.bytes_read_of(&split).min(MOST_BYTES_OF_SPLIT), start(opener, split)));
            }
        }
        *most_started = MOST_SPLITS_AHEAD.min(*most_started * 2 + 1);
        stream::poll_fn(move |context| batches.poll_recv(context)).boxed()
    }
}

fn start(opener: &Arc<Opener>, split: PartitionedFile) -> Receiver<Result<RecordBatch>> {
    let (opener, (sender, receiver)) = (opener.clone(), channel(2));
    let if_not_started = sender.clone();
    let started = thread::Builder::new().stack_size(STACK_SIZE).spawn(move || {
        // A channel that just closed would pass for the end of the split.
        let sent = catch_unwind(AssertUnwindSafe(|| send(opener, split, &sender)));
        if let Err(error) = sent.unwrap_or_else(|_| Err(Error::internal())) {
            let _ = sender.blocking_send(Err(error));
        }
    });
    if let Err(cause) = started {
        let _ = if_not_started.try_send(Err(Error::execution(format!("cannot start a thread: {cause}"))));
    }
    receiver
}

fn send(opener: Arc<Opener>, split: PartitionedFile, sender: &Sender<Result<RecordBatch>>) -> Result<()> {
    for batch in opener.read(split)? {
        if sender.blocking_send(Ok(batch?)).is_err() {
            break;
        }
    }
    Ok(())
}
