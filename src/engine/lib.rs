//! Sessions, commands, scans and writes.
//!
//! The life of a statement:
//! 1. [`Session::execute`] substitutes variables, parses the text and hands the tree to its command (`session`).
//! 2. The command locks the tables that it will change. The planner binds its query, and each table that the query
//!    names joins the statement's snapshot.
//! 3. The `optimizer` brings conditions to the scans. Each `scan` then prunes its partitions, asks its `table` which
//!    files it has and cuts them into splits. The plan is sized to what it will read (`run`).
//! 4. A query streams batches as [`Rows`]. A `write` puts its batches into staged files. On a cluster, the executors do
//!    both.
//! 5. The command commits, and files and catalog change together.
//!
//! Each module imports only those before it in this order, which `layers` tests: `base`, `table`, `operators`, `scan`,
//! `write`, `optimizer`, `run`, `session`.

#![forbid(unsafe_code)]

mod base;
#[cfg(test)]
mod layers;
#[cfg(test)]
mod models;
mod operators;
mod optimizer;
mod run;
mod scan;
mod session;
mod table;
mod write;

pub use base::settings::{SETTINGS, Setting, user_name};
pub use base::{Error, ErrorKind, Message, Monitor, Report, Result};
pub use operators::{Failure, Frame, release_memory_with};
pub use run::{run_executor, run_scheduler};
pub use session::{Client, Function, Outcome, Rows, Session, Warehouse, WarehouseOptions};
