//! Running plans on Apache Ballista.
//!
//! The life of a job:
//! 1. The session lists files and makes the physical plan, as it does without a cluster.
//! 2. `cut` divides the plan into stages, and `codec` writes out what each task of each stage is to run.
//! 3. The session sends that over a `link`, and the job lasts for as long as the link does.
//! 4. The `scheduler` gives Ballista a plan of `stage` nodes, with the shuffles between them. Ballista cannot see into
//!    those nodes, so it cannot replan them.
//! 5. An `executor` runs each `task`. Ballista shuffles its rows, or keeps them for whoever reads them as an `input`.
//! 6. The `client` merges the last stage's rows, or commits the files that its tasks have left in `staging`.

mod client;
mod codec;
mod cut;
mod executor;
mod input;
mod link;
mod members;
mod scheduler;
mod secret;
mod stage;
mod staging;
mod task;
mod unofficial;

use combdb_threads::LazyRuntime;
use tokio::runtime::{Builder, Runtime};

pub(crate) use client::Cluster;
pub use executor::run_executor;
pub use scheduler::run_scheduler;

use crate::base::{CORES, STACK_SIZE};
use crate::{Error, Result};

type PlanResult<T> = datafusion::common::Result<T>;

/// A task's plan lists its files, and holds the rows of a VALUES clause.
const MOST_MESSAGE_BYTES: u32 = 1 << 30;

/// Sockets have threads of their own, so that heartbeats are answered however busy the tasks are.
fn network() -> Result<&'static Runtime> {
    static RUNTIME: LazyRuntime = LazyRuntime::new(|| {
        Builder::new_multi_thread().worker_threads(*CORES).thread_stack_size(STACK_SIZE).enable_all().build()
    });
    RUNTIME.get().map_err(Error::execution)
}

/// Listens from now on, and ends at SIGTERM or SIGINT.
fn told_to_stop() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let listen = |kind| signal(kind).map_err(Error::execution);
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
