//! What S3 and HDFS have in common: requests that run in the background for callers that block, and a [`Reader`] that
//! fetches a file's ranges before they are needed.

#![forbid(unsafe_code)]

mod prefetch;
mod read;
mod task;

pub use read::{OpenedFiles, Reader, Source};
pub use task::{IsCancelled, Task, in_parallel, runtime};
