//! Arrow's C stream interface, in the capsules by which Python's libraries pass it.

use std::ffi::CStr;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader};
use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ffi_stream::{ArrowArrayStreamReader, FFI_ArrowArrayStream};
use chrono_tz::Tz;
use combdb_types::Column;
use combdb_types::interchange::{Export, Strings};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::worker::Fault;

const STREAM: &CStr = c"arrow_array_stream";

pub fn of_batches(
    py: Python<'_>,
    schema: SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch, String>> + Send + 'static,
) -> PyResult<Bound<'_, PyCapsule>> {
    // The message becomes a C string.
    let batches =
        batches.map(|batch| batch.map_err(|message| ArrowError::ExternalError(message.replace('\0', " ").into())));
    PyCapsule::new_with_value(
        py,
        FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema))),
        STREAM,
    )
}

/// All that an object gives by `__arrow_c_stream__`. The arrays stay where they are.
pub fn read(source: &Bound<PyAny>) -> PyResult<(SchemaRef, Vec<RecordBatch>)> {
    let capsule = source.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(STREAM))?;
    // SAFETY: a capsule of this name holds a stream. It is moved out, and the capsule is left with a released one.
    let reader = unsafe { ArrowArrayStreamReader::from_raw(stream.as_ptr().cast()) };
    let read = reader.and_then(|reader| Ok((reader.schema(), reader.collect::<Result<_, _>>()?)));
    read.map_err(|cause| PyValueError::new_err(cause.to_string()))
}

/// Gives batches the types that other programs expect.
pub struct Exporter {
    pub schema: SchemaRef,
    columns: Vec<Export>,
}

impl Exporter {
    pub fn new(columns: &[Column], strings: Strings, zone: Tz, sample: &[RecordBatch]) -> Result<Self, Fault> {
        let (mut fields, mut exports) = (Vec::<Field>::new(), Vec::new());
        for (place, Column { name, ty }) in columns.iter().enumerate() {
            let export = Export::new(ty, strings, zone, sample.iter().map(|batch| batch.column(place)));
            // A frame cannot have two columns of one name.
            let is_taken = |name: &String| fields.iter().any(|field| field.name() == name);
            let numbered = (2..)
                .map(|number| format!("{name}_{number}"))
                .filter(|it| columns.iter().all(|other| other.name != *it));
            let free = std::iter::once(name.clone()).chain(numbered).find(|name| !is_taken(name)).unwrap_or_default();
            fields.push(Field::new(
                free.replace('\0', " "),
                export.data_type().map_err(|cause| misfit(name, cause))?,
                true,
            ));
            exports.push(export);
        }
        Ok(Self { schema: Arc::new(Schema::new(fields)), columns: exports })
    }

    pub fn batch(&self, batch: &RecordBatch) -> Result<RecordBatch, Fault> {
        let columns = self.columns.iter().zip(batch.columns()).zip(self.schema.fields());
        let columns =
            columns.map(|((export, values), field)| export.array(values).map_err(|cause| misfit(field.name(), cause)));
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        RecordBatch::try_new_with_options(self.schema.clone(), columns.collect::<Result<_, _>>()?, &options)
            .map_err(|cause| Fault::Data(cause.to_string()))
    }
}

fn misfit(column: &str, cause: combdb_types::Error) -> Fault {
    Fault::Data(format!("column {column}: {cause}"))
}
