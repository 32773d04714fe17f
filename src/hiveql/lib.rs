//! HiveQL scripts, statements and types.

mod types;

pub use types::{Column, HiveType};
