//! Hive's type rules, casts and built-in functions.
//!
//! The life of a call:
//! 1. The planner binds the arguments, each to a [`Typed`]: a DataFusion expression and its Hive type.
//! 2. [`call`], [`aggregate`], [`window`] or [`table_function`] finds the name in the registry.
//! 3. The function checks its arguments and converts them by the [`rules`].
//! 4. It emits DataFusion's own operator where that equals Hive's, and a kernel over whole arrays elsewhere.
//! 5. A call whose arguments are all constant becomes a literal.
//!
//! What comes out is fully coerced: it needs no pass of DataFusion's analyzer. A [`Recipe`] takes a kernel to
//! another process.

#![forbid(unsafe_code)]

mod aggregate;
mod call;
mod canonical;
mod cast;
mod decimal;
mod environment;
mod error;
mod java;
mod java_random;
mod kernel;
mod literal;
mod recipe;
mod registry;
pub mod rules;
mod scalar;
mod table;
mod typed;
mod window;

pub use aggregate::edge::edge_in_order;
pub use aggregate::everyday::string_agg_of;
pub use aggregate::extreme::ORDINAL;
pub use aggregate::java::{java_aggregate, java_aggregate_in_order};
pub use aggregate::{Aggregator, Frames, Groups, aggregate};
pub use call::call;
pub use canonical::{CANONICAL, canonical, is_canonical, sort_form};
pub use cast::{cast, cast_array, condition, java_text};
pub use environment::Environment;
pub use error::{Error, Result};
pub use java::{
    Callee, SurrogateKeys, calls_java, generator_of, is_java, java_call, java_generator, may_remember_rows, own_class,
    remembers_rows, row_sequence,
};
pub use kernel::fold;
pub use literal::{decimal_literal, literal};
pub use recipe::Recipe;
pub use registry::{Function, Kind, functions, is_hives, lookup, nearest};
pub use scalar::comparison::comparable;
pub use scalar::hash::{BucketingVersion, bucket, bucket_numbers};
pub use scalar::lambda::LambdaCall;
pub use scalar::lazy::{can_fail, may_fail_on_a_row};
pub use scalar::structure::field;
pub use table::table_function;
pub use typed::Typed;
pub use window::{Over, window};
