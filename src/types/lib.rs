//! Hive's types, how [`arrays`] hold them, which [`fit`] which, and how each [`value`] is parsed and printed.

#![forbid(unsafe_code)]

pub mod arrays;
pub mod calendar;
mod error;
pub mod fit;
mod hive_type;
pub mod interchange;
pub mod nested;
pub mod value;

pub use error::{Error, Result};
pub use hive_type::{Column, HiveType};

/// Runs a property test on the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
