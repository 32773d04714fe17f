//! Reads remote splits on threads of their own, and starts the next ones early. Their round trips then
//! overlap, and no core waits for the network while another split has rows to give.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::thread;

use arrow::array::RecordBatch;
use combdb_threads::lock;
use futures::{Stream, stream};
use tokio::sync::mpsc::{Receiver, Sender, channel};

use super::opener::Opener;
use super::splits::Split;
use crate::base::STACK_SIZE;
use crate::{Error, Result};

const MOST_SPLITS_AHEAD: usize = 64;
const MOST_BYTES_AHEAD: u64 = 96 << 20;
/// However large a split is, about this much of it is fetched before it is read.
const MOST_BYTES_OF_SPLIT: u64 = 24 << 20;

/// Shared by all the partitions of one scan. Dropping it ends the splits that were started in vain.
pub(super) struct ReadAhead(Mutex<State>);

struct State {
    splits: Arc<[Split]>,
    /// Whether each is remote, and has not been started.
    is_waiting: Vec<bool>,
    /// With the bytes that each may hold.
    started: HashMap<usize, (u64, Receiver<Result<RecordBatch>>)>,
    /// Under a LIMIT it starts at none, since the first split is likely to be enough.
    most_started: usize,
}

impl ReadAhead {
    pub fn new(splits: &Arc<[Split]>, has_limit: bool) -> Self {
        let is_waiting = splits.iter().map(|split| split.file.path.is_remote()).collect();
        let most_started = if has_limit { 0 } else { MOST_SPLITS_AHEAD };
        Self(Mutex::new(State { splits: splits.clone(), is_waiting, started: HashMap::new(), most_started }))
    }

    pub fn read(&self, opener: &Arc<Opener>, number: usize) -> impl Stream<Item = Result<RecordBatch>> + use<> {
        let State { splits, is_waiting, started, most_started } = &mut *lock(&self.0);
        is_waiting[number] = false;
        let mut batches =
            started.remove(&number).map_or_else(|| start(opener, splits[number].clone()), |(_, batches)| batches);
        for (next, split) in splits.iter().enumerate().skip(number).take(2 * MOST_SPLITS_AHEAD) {
            if started.len() >= *most_started
                || started.values().map(|(bytes, _)| bytes).sum::<u64>() >= MOST_BYTES_AHEAD
            {
                break;
            }
            if std::mem::take(&mut is_waiting[next]) {
                started
                    .insert(next, (opener.bytes_read_of(split).min(MOST_BYTES_OF_SPLIT), start(opener, split.clone())));
            }
        }
        *most_started = MOST_SPLITS_AHEAD.min(*most_started * 2 + 1);
        stream::poll_fn(move |context| batches.poll_recv(context))
    }
}

fn start(opener: &Arc<Opener>, split: Split) -> Receiver<Result<RecordBatch>> {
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

fn send(opener: Arc<Opener>, split: Split, sender: &Sender<Result<RecordBatch>>) -> Result<()> {
    for batch in opener.read(split) {
        if sender.blocking_send(Ok(batch?)).is_err() {
            break;
        }
    }
    Ok(())
}
