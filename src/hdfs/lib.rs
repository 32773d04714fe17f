//! Lists, reads, writes and moves files on HDFS, through hdfs-native.
//!
//! Every call on [`Hdfs`] blocks, and may be made from any thread: the requests run on threads of their own.

#![forbid(unsafe_code)]

mod client;
mod error;
mod names;
mod read;
mod settings;
mod write;

pub use client::{Hdfs, HdfsPath};
pub use hdfs_native::client::FileStatus;
pub use names::Attribute;
pub use settings::HdfsSettings;
pub use write::Writer;
