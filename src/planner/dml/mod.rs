//! Statements that write rows.

mod insert;
pub(crate) mod modify;
mod multi_insert;
