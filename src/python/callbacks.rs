//! Python's frames and functions, as a running statement calls them.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use chrono_tz::Tz;
use combdb_engine::{Failure, Frame, Function};
use combdb_threads::lock;
use combdb_types::arrays::arrow_schema;
use combdb_types::interchange::Strings;
use combdb_types::{Column, HiveType};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::capsule::{self, Exporter};
use crate::values;
use crate::worker::{IS_IN_CALLBACK, Mailbox};

/// An exception fails the statement, and becomes the cause of the error that its caller sees.
fn call_back<T>(mailbox: &Mailbox, call: impl FnOnce(Python) -> PyResult<T>) -> Result<T, Failure> {
    let attached = Python::try_attach(|py| {
        let was_in_callback = IS_IN_CALLBACK.replace(true);
        let result = call(py);
        IS_IN_CALLBACK.set(was_in_callback);
        result.map_err(|error| {
            let message = error.to_string();
            lock(&mailbox.cause).get_or_insert(error);
            message.into()
        })
    });
    attached.unwrap_or_else(|| Err("Python is shutting down".into()))
}

/// `frame` is one of the classes in `_frames.py`.
pub struct PythonFrame {
    pub frame: Py<PyAny>,
    pub mailbox: Arc<Mailbox>,
}

impl Frame for PythonFrame {
    fn describe(&self) -> Result<(SchemaRef, usize), Failure> {
        call_back(&self.mailbox, |py| {
            let (sample, rows): (Bound<PyAny>, usize) = self.frame.bind(py).call_method0("describe")?.extract()?;
            Ok((capsule::read(&sample)?.0, rows))
        })
    }

    fn read(&self, columns: &[usize]) -> Result<Vec<RecordBatch>, Failure> {
        call_back(&self.mailbox, |py| Ok(capsule::read(&self.frame.bind(py).call_method1("read", (columns,))?)?.1))
    }
}

/// `function` is one of the wrappers in `_functions.py`.
pub struct PythonFunction {
    pub function: Py<PyAny>,
    pub result: HiveType,
    pub by_row: bool,
    pub zone: Tz,
    pub mailbox: Arc<Mailbox>,
}

impl PythonFunction {
    fn exported<'py>(
        &self,
        py: Python<'py>,
        columns: &[Column],
        batches: Vec<RecordBatch>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let exporter = Exporter::new(columns, Strings::Plain, self.zone, &batches).map_err(|fault| fault.raise(py))?;
        let batches = batches.iter().map(|batch| exporter.batch(batch).map_err(|fault| fault.raise(py)));
        let batches = batches.collect::<PyResult<Vec<_>>>()?;
        Ok(capsule::of_batches(py, exporter.schema, batches.into_iter().map(Ok))?.into_any())
    }
}

impl Function for PythonFunction {
    fn call(&self, arguments: &[(ArrayRef, HiveType)], rows: usize) -> Result<ArrayRef, Failure> {
        let columns: Vec<_> =
            arguments.iter().zip(1..).map(|((_, ty), place)| Column::new(format!("{place}"), ty.clone())).collect();
        let values = arguments.iter().map(|(values, _)| values.clone()).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(arrow_schema(&columns), values, &options)?;
        call_back(&self.mailbox, |py| {
            let arguments = if self.by_row {
                values::tuples(py, &[batch], &columns, self.zone)?.into_any()
            } else {
                self.exported(py, &columns, vec![batch])?
            };
            let result_type = self.exported(py, &[Column::new("result", self.result.clone())], Vec::new())?;
            let (_, batches) = capsule::read(&self.function.bind(py).call1((arguments, result_type))?)?;
            let values = batches.first().and_then(|batch| batch.columns().first().cloned());
            values.ok_or_else(|| PyValueError::new_err("it returned no values"))
        })
    }
}
