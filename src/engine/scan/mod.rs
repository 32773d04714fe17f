//! Reading tables.
//!
//! 1. The planner scans an [`UnlistedTable`], into which the optimiser pushes columns and filters.
//! 2. [`list_tables`] prunes its partitions and buckets, and lists its files: now it is a [`ListedTable`].
//! 3. [`ListedTable::execution_plan`] cuts the files into splits, which the cores take from one queue.
//! 4. Each split is opened with its partition's format and its file's codec, and filters as it decodes. Remote
//!    splits are started ahead of their turn.

mod ahead;
mod bounds;
mod condition;
mod filter;
mod listing;
mod opener;
mod operator;
mod predicate;
mod profile;
mod splits;
mod table;

pub(crate) use filter::ScanFilter;
pub(crate) use listing::{ListedTable, list_tables};
#[cfg(feature = "cluster")]
pub(crate) use operator::Reading;
pub(crate) use operator::TableScan;
pub(crate) use profile::Spread;
#[cfg(feature = "cluster")]
pub(crate) use splits::Split;
pub(crate) use splits::split_size;
pub(crate) use table::UnlistedTable;
