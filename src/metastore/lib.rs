//! The catalog, and the commit that changes it together with tables' files.
//!
//! A session opens one [`Metastore`], and each statement runs in one [`Transaction`]:
//!
//! 1. [`Transaction::lock_for_write`] names the tables that it will change, if any.
//! 2. [`Transaction::read`] fetches each table that it uses. The table then stays as it is while its partitions
//!    ([`Metastore::partition_values`], [`Metastore::partitions`]) and files ([`combdb_fs::FileSystem`]) are listed.
//! 3. [`Transaction::finish_listing`] lets writers add files again. The listed files stay until the statement ends.
//! 4. New files are written into a [`Transaction::staging_folder`].
//! 5. [`Transaction::commit`] applies a list of [`Change`]s to files and catalog: all of them, or none.
//!
//! Every call blocks. The catalog stores locations in the warehouse relative to it, so that it can be moved.

mod catalog;
mod change;
mod commit;
mod error;
mod folders;
mod hive;
mod metastore;
mod model;
mod names;
mod partition_folders;
#[cfg(test)]
mod tests;

pub use change::Change;
pub use combdb_fs::disk::Durability;
pub use commit::{Transaction, Waiter};
pub use error::{Error, Result};
pub use folders::is_private;
pub use hive::{ColumnStatistics, Comparison, Condition, HiveMetastore, SparkFormats, exported};
pub use metastore::{Metastore, Setup};
pub use model::{
    Buckets, Constraint, ConstraintKind, DEFAULT_DATABASE, Database, Field, Function, ICEBERG_INPUT_FORMAT,
    METADATA_LOCATION, Materialized, Partition, Properties, Skew, SortColumn, Storage, Table, TableKind, TableName,
    unix_time,
};
pub use names::{
    DEFAULT_PARTITION, check_table_name, escape_path_name, is_own_output, parse_partition_folder, part_file_name,
    partition_name, task_number, unescape_path_name,
};
pub use partition_folders::PartitionFolders;
