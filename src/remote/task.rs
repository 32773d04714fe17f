//! Runs requests for callers that block.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use combdb_threads::{LazyRuntime, map_in_parallel};
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;

const CANCEL_CHECK: Duration = Duration::from_millis(25);
const PARALLEL_CALLS: usize = 32;

pub type IsCancelled = Arc<dyn Fn() -> bool + Send + Sync>;

/// The threads on which requests run.
pub fn runtime() -> io::Result<&'static Runtime> {
    static RUNTIME: LazyRuntime =
        LazyRuntime::new(|| Builder::new_multi_thread().thread_name("remote").enable_all().build());
    RUNTIME.get()
}

/// A request under way. Dropping it ends the request.
pub struct Task<T> {
    result: Receiver<io::Result<T>>,
    task: AbortHandle,
    is_cancelled: Option<IsCancelled>,
}

impl<T: Send + 'static> Task<T> {
    pub fn start(
        request: impl Future<Output = io::Result<T>> + Send + 'static,
        is_cancelled: Option<IsCancelled>,
    ) -> io::Result<Self> {
        let (sender, result) = sync_channel(1);
        let task = runtime()?.spawn(async move { drop(sender.send(request.await)) });
        Ok(Self { result, task: task.abort_handle(), is_cancelled })
    }

    /// Call it once.
    pub fn wait(&self) -> io::Result<T> {
        while !self.is_cancelled.as_ref().is_some_and(|is_cancelled| is_cancelled()) {
            match self.result.recv_timeout(CANCEL_CHECK) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(io::Error::other("the request ended without an answer"));
                }
            }
        }
        Err(io::Error::other("cancelled"))
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Maps items through calls that mostly wait for the network, many at a time.
pub fn in_parallel<I: Sync, T: Send, E: Send>(
    items: &[I],
    call: impl Fn(&I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    map_in_parallel(items.iter(), PARALLEL_CALLS, call)
}
