//! Apache Hive as a library: HiveQL over Hive's directories, formats and codecs, with results as Arrow batches.
//!
//! ```
//! use combdb::arrow::array::AsArray;
//! use combdb::arrow::datatypes::Int64Type;
//! use combdb::{Outcome, Warehouse};
//!
//! # let folder = tempfile::tempdir()?;
//! let mut session = Warehouse::open(&folder)?.session()?;
//! session.execute("CREATE TABLE users (name STRING, age INT) STORED AS ORC")?;
//! session.execute("INSERT INTO users VALUES ('Alice', 20), ('Bob', 25)")?;
//!
//! let Outcome::Rows(mut rows) = session.execute("SELECT sum(age) FROM users")? else { unreachable!() };
//! let batch = rows.next().expect("one batch")?;
//! assert_eq!(batch.column(0).as_primitive::<Int64Type>().value(0), 45);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Session::execute`] takes one statement and blocks; [`split_script`] cuts a script into them. [`Rows::columns`] has
//! each column's [`HiveType`], and a [`Printer`] prints its values as Hive does.

#![forbid(unsafe_code)]

pub use arrow;
pub use combdb_engine::{
    Error, ErrorKind, Failure, Frame, Function, Message, Monitor, Outcome, Report, Result, Rows, Session, Warehouse,
    WarehouseOptions, release_memory_with, run_executor, run_scheduler,
};
pub use combdb_hiveql::{Parameter, ScriptStatement, split_script};
pub use combdb_types::value::Printer;
pub use combdb_types::{Column, HiveType, interchange};
