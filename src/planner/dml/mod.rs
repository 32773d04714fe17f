//! Statements that write rows.

mod insert;
mod multi_insert;
