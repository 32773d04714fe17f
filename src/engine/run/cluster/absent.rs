//! What stands in for the cluster in a build without that feature.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::physical_plan::ExecutionPlan;

use crate::operators::KeptRows;
use crate::run::Prepared;
use crate::write::{Sink, Staged};
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub(crate) enum Cluster {}

fn refuse<T>() -> Result<T> {
    Err(Error::setting(
        "this combdb was built without clusters: build it with `cargo build --release --features cluster`",
    ))
}

impl Cluster {
    pub fn at(_: &str) -> Result<Self> {
        refuse()
    }

    pub fn slots(&self) -> Result<usize> {
        match *self {}
    }

    pub fn fetch(&self, _: &Prepared) -> Result<Arc<dyn ExecutionPlan>> {
        match *self {}
    }

    pub fn keep(&self, _: &Prepared, _: &SchemaRef) -> Result<KeptRows> {
        match *self {}
    }

    pub fn stage(&self, _: &Prepared, _: &Sink) -> Result<Vec<Staged>> {
        match *self {}
    }
}

/// Fails: it needs the cargo feature `cluster`.
pub fn run_scheduler(_host: &str, _port: u16, _on_ready: impl FnOnce(SocketAddr)) -> Result<()> {
    refuse()
}

/// Fails: it needs the cargo feature `cluster`.
pub fn run_executor(
    _scheduler: &str,
    _host: &str,
    _slots: Option<NonZeroUsize>,
    _on_ready: impl FnOnce(SocketAddr),
) -> Result<()> {
    refuse()
}
