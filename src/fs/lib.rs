//! Locations, and the files at them: on this machine, on S3 or on HDFS.
//!
//! A [`Location`] names a file or folder in one of those stores. A [`FileSystem`] lists and reads them, and writes new
//! files in staging folders. It is the one way to a statement's files, so a server's [`Confinement`] is checked there.
//! Whatever changes a table goes through a commit, which is the metastore's job.
//!
//! Every call blocks.

mod confinement;
pub mod disk;
mod error;
mod file_system;
mod globs;
mod hdfs;
mod local;
mod location;
mod names;
mod open_files;
mod s3;

pub use combdb_hdfs::{Attribute, HdfsSettings};
pub use confinement::Confinement;
pub use error::{Error, IoContext, Result, if_found, refuse};
pub use file_system::{Attributes, DataFile, FileSystem, Status, StoreSettings, map_files};
pub use globs::Glob;
pub use location::Location;
pub use names::{index_name, is_hidden};
pub use open_files::{NewFile, OpenFile};
