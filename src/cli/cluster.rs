//! `combdb scheduler` and `combdb executor`.

use std::io::{self, Write};
use std::net::SocketAddr;

use crate::arguments::{ExecutorOptions, SchedulerOptions};
use crate::failure::{Failure, Result};

pub fn scheduler(options: &SchedulerOptions) -> Result<()> {
    combdb_engine::run_scheduler(&options.host, options.port, |address| announce("Scheduler", address)).map_err(failure)
}

pub fn executor(options: &ExecutorOptions) -> Result<()> {
    let ExecutorOptions { scheduler, host, slots } = options;
    combdb_engine::run_executor(scheduler, host, *slots, |address| announce("Executor", address)).map_err(failure)
}

fn announce(role: &str, address: SocketAddr) {
    let _ = writeln!(io::stderr(), "{role} listening on {address}");
}

/// No statement has failed.
fn failure(error: combdb_engine::Error) -> Failure {
    Failure::Other(error.message().to_owned())
}
