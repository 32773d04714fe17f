//! Changes files and catalog together, or not at all.
//!
//! A [`Transaction`] holds a statement's `locks` and its `work_folder`. At the commit, the `plan` turns the statement's
//! changes into what each `store` must do, as far as the `guards` allow, and the `journal` sees that through.

mod guards;
mod journal;
mod locks;
mod plan;
mod renames;
mod reserve;
mod s3;
mod sending;
mod store;
mod transaction;
mod trash;
mod work_folder;

pub(crate) use guards::Guards;
pub use locks::Waiter;
pub use transaction::Transaction;
pub(crate) use work_folder::WorkFolder;
