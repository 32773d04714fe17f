//! A query's result. It is computed while it is read.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use combdb_engine::Monitor;
use combdb_threads::{lock, map_in_parallel};
use combdb_types::Column;
use combdb_types::interchange::Strings;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};

use crate::capsule::{self, Exporter};
use crate::values;
use crate::worker::{Fault, Mailbox, Worker};

/// Every result of this process that may still hold its tables, with its connection.
static OPEN: Mutex<Vec<OpenResult>> = Mutex::new(Vec::new());

type OpenResult = (Weak<Mutex<Reader>>, Weak<Worker>);

/// A statement that overwrites a table would otherwise wait for a result that its own program has left unread.
pub fn set_all_aside() -> bool {
    let readers: Vec<_> = lock(&OPEN).iter().filter_map(|(reader, _)| reader.upgrade()).collect();
    let idle = readers.iter().filter_map(|reader| reader.try_lock().ok());
    idle.filter_map(|mut reader| reader.rest.as_mut()?.set_aside().then_some(())).count() > 0
}

pub fn close_all_of(worker: &Arc<Worker>) {
    let is_own = |owner: &Weak<Worker>| std::ptr::eq(owner.as_ptr(), Arc::as_ptr(worker));
    let own: Vec<_> =
        lock(&OPEN).iter().filter(|(_, owner)| is_own(owner)).filter_map(|(it, _)| it.upgrade()).collect();
    own.iter().filter_map(|reader| reader.try_lock().ok()).for_each(|mut reader| reader.rest = None);
}

pub struct Reader {
    columns: Vec<Column>,
    zone: Tz,
    /// Computed, and not yet given away for good.
    held: VecDeque<RecordBatch>,
    rest: Option<combdb_engine::Rows>,
    /// Rows have been given away, or lost to an error.
    is_partial: bool,
    monitor: Monitor,
    mailbox: Arc<Mailbox>,
}

impl Reader {
    /// Computes the first rows, so that most errors are raised by the call that ran the query.
    pub fn new(rows: combdb_engine::Rows, zone: Tz, monitor: Monitor, mailbox: Arc<Mailbox>) -> Result<Self, Fault> {
        let (columns, held) = (rows.columns().to_vec(), VecDeque::new());
        let mut reader = Self { columns, zone, held, rest: Some(rows), is_partial: false, monitor, mailbox };
        reader.hold(SMALL_ROWS)?;
        Ok(reader)
    }

    /// Computes until more than so many rows are held, or all.
    fn hold(&mut self, rows: usize) -> Result<(), Fault> {
        let mut count: usize = self.held.iter().map(RecordBatch::num_rows).sum();
        while let Some(rest) = self.rest.as_mut().filter(|_| count <= rows) {
            match rest.next() {
                Some(Ok(batch)) => {
                    count += batch.num_rows();
                    self.held.push_back(batch);
                }
                Some(Err(error)) => {
                    (self.rest, self.is_partial) = (None, true);
                    self.held.clear();
                    return Err(error.into());
                }
                None => {
                    self.rest = None;
                    lock(&self.mailbox.warnings).extend(self.monitor.report().notices);
                }
            }
        }
        Ok(())
    }

    /// Gives away up to so many rows. `None` at the end.
    fn take(&mut self, rows: usize) -> Result<Option<RecordBatch>, Fault> {
        self.hold(0)?;
        let Some(batch) = self.held.pop_front() else { return Ok(None) };
        self.is_partial = true;
        if batch.num_rows() > rows {
            self.held.push_front(batch.slice(rows, batch.num_rows() - rows));
        }
        Ok(Some(batch.slice(0, rows.min(batch.num_rows()))))
    }

    pub fn discard(&mut self) -> Result<(), Fault> {
        while self.take(usize::MAX)?.is_some() {}
        Ok(())
    }

    /// The first rows, without giving them away, and whether they are all.
    fn start(&mut self, rows: usize) -> Result<(Vec<RecordBatch>, bool), Fault> {
        if self.is_partial {
            return Err(Fault::Misuse(
                "the result has been read as a stream already, or has failed; run the query again",
            ));
        }
        self.hold(rows)?;
        Ok((self.held.iter().cloned().collect(), self.rest.is_none()))
    }
}

/// A result of no more rows is computed at once, and lets go of its tables.
const SMALL_ROWS: usize = 1000;

#[pyclass(frozen, module = "combdb._native")]
#[derive(Clone)]
pub struct Rows {
    reader: Arc<Mutex<Reader>>,
    columns: Arc<[Column]>,
    zone: Tz,
    worker: Arc<Worker>,
    monitor: Monitor,
}

impl Rows {
    pub fn new(reader: Reader, worker: Arc<Worker>, monitor: Monitor) -> Self {
        let (columns, zone, is_open) = (reader.columns.as_slice().into(), reader.zone, reader.rest.is_some());
        let reader = Arc::new(Mutex::new(reader));
        if is_open {
            let mut open = lock(&OPEN);
            open.retain(|(reader, _)| reader.strong_count() > 0);
            open.push((Arc::downgrade(&reader), Arc::downgrade(&worker)));
        }
        Self { reader, columns, zone, worker, monitor }
    }

    fn read<T: Send + 'static>(
        &self,
        py: Python,
        read: impl FnOnce(&mut Reader) -> Result<T, Fault> + Send + 'static,
    ) -> PyResult<T> {
        let reader = self.reader.clone();
        self.worker.run(py, &self.monitor, move |_| read(&mut lock(&reader)))
    }

    /// For a caller that is not Python code, and may run on any thread.
    fn next_for_stream(&self, is_first: bool, exporter: &Arc<Exporter>) -> Result<Option<RecordBatch>, String> {
        let exporter = exporter.clone();
        let next = move |reader: &mut Reader| {
            if is_first {
                reader.start(0)?;
            }
            reader.take(usize::MAX)?.map(|batch| exporter.batch(&batch)).transpose()
        };
        Python::attach(|py| {
            self.read(py, next).map_err(|error| {
                if error.is_instance_of::<PyKeyboardInterrupt>(py) {
                    // SAFETY: it may be called from any thread. Python raises it anew once the stream's reader returns.
                    unsafe { pyo3::ffi::PyErr_SetInterrupt() };
                }
                error.to_string()
            })
        })
    }
}

#[pymethods]
impl Rows {
    /// The name and the Hive type of each.
    fn columns(&self) -> Vec<(String, String)> {
        self.columns.iter().map(|column| (column.name.clone(), column.ty.to_string())).collect()
    }

    /// Gives away at most so many rows, as tuples. There are none only at the end.
    fn fetch<'py>(&self, py: Python<'py>, rows: usize) -> PyResult<Bound<'py, PyList>> {
        let batch = self.read(py, move |reader| reader.take(rows))?;
        values::tuples(py, batch.as_slice(), &self.columns, self.zone)
    }

    fn all<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let (batches, _) = self.read(py, |reader| reader.start(usize::MAX))?;
        values::tuples(py, &batches, &self.columns, self.zone)
    }

    /// The first rows as Hive prints them, and the number of all rows if it is known.
    fn preview(&self, py: Python, rows: usize) -> PyResult<(Vec<Vec<String>>, Option<usize>)> {
        let (batches, is_whole) = self.read(py, move |reader| reader.start(rows))?;
        let texts = values::texts(&batches, &self.columns, self.zone, rows).map_err(|fault| fault.raise(py))?;
        Ok((texts, is_whole.then(|| batches.iter().map(RecordBatch::num_rows).sum())))
    }

    /// If `whole`, or if the result is small, all rows are computed first and can be read again.
    fn stream<'py>(&self, py: Python<'py>, strings: &str, whole: bool) -> PyResult<Bound<'py, PyCapsule>> {
        let strings = match strings {
            "large" => Strings::Large,
            "views" => Strings::Views,
            _ => Strings::Plain,
        };
        let (exporter, converted) = self.read(py, move |reader| {
            let (batches, is_whole) = reader.start(if whole { usize::MAX } else { 0 })?;
            let exporter = Arc::new(Exporter::new(&reader.columns, strings, reader.zone, &batches)?);
            let threads = std::thread::available_parallelism().map_or(1, usize::from);
            let converted = is_whole.then(|| map_in_parallel(batches.iter(), threads, |batch| exporter.batch(batch)));
            Ok((exporter.clone(), converted.transpose()?))
        })?;
        let schema = exporter.schema.clone();
        if let Some(batches) = converted {
            return capsule::of_batches(py, schema, batches.into_iter().map(Ok));
        }
        let (rows, mut is_first) = (self.clone(), true);
        let next = move || rows.next_for_stream(std::mem::take(&mut is_first), &exporter).transpose();
        capsule::of_batches(py, schema, std::iter::from_fn(next))
    }
}
