//! Turns pandas' columns of Python strings into Arrow's. Going through NumPy's iterator, or pyarrow, takes twice as long.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewBuilder};
use pyo3::exceptions::PyTypeError;
use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyFloat, PyString};

use crate::capsule;
use crate::worker::Fault;

/// A stream of one column, for a contiguous NumPy array of objects. `None` unless each is text, None or NaN.
#[pyfunction]
pub fn strings<'py>(array: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyCapsule>>> {
    let (py, layout) = (array.py(), array.getattr("__array_interface__")?);
    let ((address, _), (count,)): ((usize, bool), (usize,)) =
        (layout.get_item("data")?.extract()?, layout.get_item("shape")?.extract()?);
    if !layout.get_item("typestr")?.eq("|O")? || !layout.get_item("strides")?.is_none() || count == 0 {
        return Err(PyTypeError::new_err("not a contiguous array of objects"));
    }
    // SAFETY: NumPy has just said that these are the array's pointers. Nothing below runs Python code or lets go of the
    // GIL, so neither they nor their objects can change.
    let objects = unsafe { std::slice::from_raw_parts(address as *const *mut PyObject, count) };
    let mut texts = StringViewBuilder::with_capacity(count);
    for &object in objects {
        // SAFETY: as above.
        let Some(object) = (unsafe { Borrowed::from_ptr_or_opt(py, object) }) else { return Ok(None) };
        if let Ok(text) = object.cast_exact::<PyString>() {
            texts.append_value(text.to_str()?);
        } else if object.is_none() || object.cast_exact::<PyFloat>().is_ok_and(|it| it.value().is_nan()) {
            texts.append_null();
        } else {
            return Ok(None);
        }
    }
    let batch = RecordBatch::try_from_iter_with_nullable([("", Arc::new(texts.finish()) as ArrayRef, true)]);
    let batch = batch.map_err(|cause| Fault::Data(cause.to_string()).raise(py))?;
    capsule::of_batches(py, batch.schema(), std::iter::once(Ok(batch))).map(Some)
}
