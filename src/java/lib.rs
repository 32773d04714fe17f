//! Runs Hive's Java functions in a child JVM.
//!
//! The life of a call:
//! 1. A session's [`Java`] starts the JVM, which runs the code in `bridge/`, and loads a [`Class`].
//! 2. The class is bound to its arguments' types. Hive's own code chooses the overload and gives the result's type.
//! 3. The [`Call`] sends whole batches as columns, from any number of threads.
//!
//! A failure on a row, or a cancel, ends the JVM. The session then starts another.

#![forbid(unsafe_code)]

mod call;
mod class;
mod columns;
mod installation;
mod jvm;
mod message;
mod session;

use std::fmt;
use std::sync::Arc;

pub use call::{Call, Forwarded};
pub use class::{Argument, Class, Kind, Usage};
pub use session::{Java, Resource, Setup, digest_of};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Tells whether the statement has been cancelled.
pub type Cancel = Arc<dyn Fn() -> bool + Send + Sync>;

#[derive(Debug)]
pub struct Error(pub String);

impl Error {
    fn at(place: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self(format!("{place}: {cause}"))
    }

    fn cancelled() -> Self {
        Self("the JVM was stopped by a cancel".to_owned())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self(error.to_string())
    }
}

impl From<combdb_types::Error> for Error {
    fn from(error: combdb_types::Error) -> Self {
        Self(error.to_string())
    }
}
