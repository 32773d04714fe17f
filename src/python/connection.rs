//! A session, as Python sees it.

use std::io::Read;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use combdb_engine::{Monitor, Outcome, Warehouse, WarehouseOptions};
use combdb_hiveql::{Parameter, split_script};
use combdb_threads::lock;
use pyo3::prelude::*;

use crate::callbacks::{PythonFrame, PythonFunction};
use crate::rows::{self, Reader, Rows};
use crate::values;
use crate::worker::{Fault, Mailbox, Worker, check_caller};

#[pyclass(frozen, module = "combdb._native")]
pub struct Session {
    worker: Arc<Worker>,
    /// Of the statement that was started last.
    monitor: Mutex<Monitor>,
}

#[pymethods]
impl Session {
    #[new]
    fn new(
        py: Python,
        folder: PathBuf,
        fs_root: Option<PathBuf>,
        settings: Vec<(String, String)>,
        throw_away: bool,
        metastore: Option<String>,
        read_only: bool,
    ) -> PyResult<Self> {
        let options =
            WarehouseOptions { fs_root, settings, throw_away, metastore, read_only, ..WarehouseOptions::default() };
        let open = || Ok::<_, Fault>(Warehouse::open_with(folder, options)?.session()?);
        let mut session = check_caller().and_then(|()| py.detach(open)).map_err(|fault| fault.raise(py))?;
        session.before_waiting(rows::set_all_aside);
        Ok(Self { worker: Arc::new(Worker::start(session)?), monitor: Mutex::default() })
    }

    /// Runs a script, and gives the rows of its last statement. With `parameters`, it is one statement, which runs once
    /// for each list of them.
    fn execute(&self, py: Python, text: String, parameters: Option<Vec<Vec<Bound<PyAny>>>>) -> PyResult<Option<Rows>> {
        let values = |row: &Vec<Bound<PyAny>>| row.iter().map(values::parameter).collect::<PyResult<Vec<_>>>();
        let parameters = parameters.map(|rows| rows.iter().map(values).collect::<PyResult<Vec<_>>>()).transpose()?;
        let monitor = Monitor::default();
        *lock(&self.monitor) = monitor.clone();
        let script = Script { monitor: monitor.clone(), mailbox: self.worker.mailbox.clone() };
        let reader =
            self.worker.run(py, &monitor, move |session| script.run(session, &text, parameters.as_deref(), 0))?;
        Ok(reader.map(|reader| Rows::new(reader, self.worker.clone(), monitor)))
    }

    fn register(&self, py: Python, name: String, frame: Py<PyAny>) -> PyResult<()> {
        let frame = Arc::new(PythonFrame { frame, mailbox: self.worker.mailbox.clone() });
        self.worker.run(py, &Monitor::default(), move |session| Ok(session.register_frame(&name, frame)?))
    }

    fn unregister(&self, py: Python, name: String) -> PyResult<bool> {
        self.worker.run(py, &Monitor::default(), move |session| Ok(session.unregister_frame(&name)))
    }

    /// `function` takes a capsule of its arguments or, `by_row`, a list of each one's values, and the number of rows.
    fn create_function(
        &self,
        py: Python,
        name: String,
        function: Py<PyAny>,
        result: &str,
        by_row: bool,
    ) -> PyResult<()> {
        let result = combdb_hiveql::parse_type(result).map_err(|cause| Fault::Statement(cause.into()).raise(py))?;
        let mailbox = self.worker.mailbox.clone();
        self.worker.run(py, &Monitor::default(), move |session| {
            let function =
                PythonFunction { function, result: result.clone(), by_row, zone: session.time_zone(), mailbox };
            Ok(session.register_function(&name, result, Arc::new(function))?)
        })
    }

    fn cancel(&self) {
        lock(&self.monitor).cancel();
    }

    fn close(&self, py: Python) {
        rows::close_all_of(&self.worker);
        self.worker.stop(py);
    }
}

struct Script {
    monitor: Monitor,
    mailbox: Arc<Mailbox>,
}

impl Script {
    /// `depth` counts the SOURCE statements that led here.
    fn run(
        &self,
        session: &mut combdb_engine::Session,
        text: &str,
        parameters: Option<&[Vec<Parameter>]>,
        depth: usize,
    ) -> Result<Option<Reader>, Fault> {
        let statements = split_script(text);
        if parameters.is_some() && statements.len() != 1 {
            return Err(Fault::Misuse("parameters need exactly one statement"));
        }
        if depth > combdb_cli::MAX_SOURCE_DEPTH {
            return Err(Fault::Misuse("SOURCE is nested too deeply"));
        }
        let mut last: Option<Reader> = None;
        for statement in statements {
            last.take().map(|mut earlier| earlier.discard()).transpose()?;
            self.monitor.restart();
            let outcome = session.execute_with(&statement.text, parameters.unwrap_or(&[Vec::new()]), &self.monitor)?;
            let reader = |rows| Reader::new(rows, session.time_zone(), self.monitor.clone(), self.mailbox.clone());
            last = match outcome {
                Outcome::Rows(rows) => Some(reader(rows)?),
                Outcome::Bytes(bytes) => Some(reader(lines_of(bytes)?)?),
                Outcome::Script { text, .. } => self.run(session, &text, None, depth + 1)?,
                Outcome::Quit => break,
                Outcome::Done => {
                    lock(&self.mailbox.warnings).extend(self.monitor.report().notices);
                    None
                }
            };
        }
        Ok(last)
    }
}

fn lines_of(mut output: impl Read) -> Result<combdb_engine::Rows, Fault> {
    let mut bytes = Vec::new();
    output.read_to_end(&mut bytes).map_err(|cause| Fault::Data(cause.to_string()))?;
    Ok(combdb_engine::Rows::of_lines("output", String::from_utf8_lossy(&bytes).lines())?)
}
