//! `combdb._native`, on which the Python package in `package/` is built.
//!
//! The life of a call:
//! 1. A `connection` hands it to its `worker` thread, which owns the session. The caller waits without the GIL, and
//!    looks for Ctrl-C.
//! 2. A query leaves `rows`, which are read as Python `values` or through a `capsule` of Arrow's C stream interface.
//! 3. While a plan runs, its `callbacks` take the GIL to read a frame or to call a function.

mod callbacks;
mod capsule;
mod connection;
mod rows;
mod strings;
mod values;
mod worker;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the `combdb` command, and returns its exit code.
#[pyfunction]
fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| combdb_cli::main(arguments))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    combdb_cli::tune_allocator();
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<connection::Session>()?;
    module.add_class::<rows::Rows>()?;
    module.add_function(wrap_pyfunction!(strings::strings, module)?)?;
    module.add_function(wrap_pyfunction!(run_command, module)?)
}
