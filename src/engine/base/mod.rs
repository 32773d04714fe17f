//! What every part of the engine needs: errors, settings, threads, and the statement that is running.

mod activity;
mod counted_file;
mod error;
mod paths;
pub(crate) mod settings;
mod statement;

use std::sync::LazyLock;
use std::thread;

use combdb_threads::LazyRuntime;
use tokio::runtime::{Builder, Runtime};

pub(crate) use activity::Activity;
pub use activity::{Monitor, Report};
pub(crate) use counted_file::CountedFile;
pub use error::{Error, ErrorKind, Result};
pub(crate) use paths::Paths;
pub use statement::Message;
pub(crate) use statement::{Listener, Statement};

/// Deep expressions are evaluated by recursion.
pub(crate) const STACK_SIZE: usize = 16 << 20;

pub(crate) static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// The threads on which plans run.
pub(crate) fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: LazyRuntime =
        LazyRuntime::new(|| Builder::new_multi_thread().worker_threads(*CORES).thread_stack_size(STACK_SIZE).build());
    RUNTIME.get().map_err(Error::execution)
}
