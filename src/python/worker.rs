//! The thread on which a session's statements run, and what passes between it and Python.

use std::cell::Cell;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use combdb_engine::{Error, ErrorKind, Message, Monitor, Session};
use combdb_threads::lock;
use pyo3::prelude::*;

/// How soon Ctrl-C is noticed.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(40);

type Job = Box<dyn FnOnce(&mut Session) + Send>;

thread_local! {
    /// This thread runs Python code for a statement, which would wait for ever for another.
    pub static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Why a call failed.
pub enum Fault {
    Statement(Error),
    /// A value that Python or Arrow cannot take.
    Data(String),
    /// The call was out of place.
    Misuse(&'static str),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Statement(error)
    }
}

impl Fault {
    pub fn raise(self, py: Python) -> PyErr {
        let (kind, message, code) = match self {
            Self::Statement(error) => (class_for(error.kind()), error.to_string(), error.code()),
            Self::Data(message) => ("DataError", message, None),
            Self::Misuse(message) => ("InterfaceError", message.to_owned(), None),
        };
        let made = py.import("combdb._errors").and_then(|errors| errors.call_method1("make", (kind, message, code)));
        made.map_or_else(|error| error, PyErr::from_value)
    }
}

fn class_for(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Parse => "ParseError",
        ErrorKind::Semantic => "SemanticError",
        ErrorKind::Setting => "SettingError",
        ErrorKind::OutOfMemory => "OutOfMemoryError",
        ErrorKind::Cancelled => "CancelledError",
        _ => "ExecutionError",
    }
}

/// What a statement has left for the caller to raise.
#[derive(Default)]
pub struct Mailbox {
    pub warnings: Mutex<Vec<String>>,
    /// The first exception of a callback.
    pub cause: Mutex<Option<PyErr>>,
}

pub struct Worker {
    thread: Mutex<Option<(Sender<Job>, JoinHandle<()>)>>,
    pub mailbox: Arc<Mailbox>,
}

impl Worker {
    pub fn start(mut session: Session) -> PyResult<Self> {
        let mailbox = Arc::<Mailbox>::default();
        let listener = mailbox.clone();
        session.on_message(move |message| {
            if let Message::Warning(text) = message {
                lock(&listener.warnings).push(text.to_owned());
            }
        });
        let (sender, jobs) = mpsc::channel::<Job>();
        let work = move || jobs.into_iter().for_each(|job| job(&mut session));
        let thread =
            thread::Builder::new().name("combdb".to_owned()).stack_size(combdb_cli::STACK_BYTES).spawn(work)?;
        Ok(Self { thread: Mutex::new(Some((sender, thread))), mailbox })
    }

    /// Waits for the job without the GIL. Ctrl-C cancels it through `monitor`.
    pub fn run<T: Send + 'static>(
        &self,
        py: Python,
        monitor: &Monitor,
        job: impl FnOnce(&mut Session) -> Result<T, Fault> + Send + 'static,
    ) -> PyResult<T> {
        check_caller().map_err(|fault| fault.raise(py))?;
        let (reply, mut replies) = mpsc::channel();
        let job: Job = Box::new(move |session| drop(reply.send(job(session))));
        let sender = lock(&self.thread).as_ref().map(|(sender, _)| sender.clone());
        if sender.is_none_or(|sender| sender.send(job).is_err()) {
            return Err(Fault::Misuse("the connection is closed").raise(py));
        }
        let replies = &mut replies;
        loop {
            let waiting = &mut *replies;
            let received = py.detach(move || waiting.recv_timeout(SIGNAL_INTERVAL));
            let warned = self.give_warnings(py);
            match received {
                Ok(Ok(value)) => return warned.map(|()| value),
                Ok(Err(fault)) => return Err(self.with_cause(py, fault.raise(py))),
                Err(RecvTimeoutError::Disconnected) => return Err(Fault::Misuse("internal error").raise(py)),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Err(interruption) = warned.and_then(|()| py.check_signals()) {
                monitor.cancel();
                let waiting = &mut *replies;
                py.detach(move || drop(waiting.recv()));
                return Err(interruption);
            }
        }
    }

    fn give_warnings(&self, py: Python) -> PyResult<()> {
        let warnings = std::mem::take(&mut *lock(&self.mailbox.warnings));
        warnings.into_iter().try_for_each(|text| py.import("combdb._errors")?.call_method1("warn", (text,)).map(drop))
    }

    fn with_cause(&self, py: Python, error: PyErr) -> PyErr {
        let cause = lock(&self.mailbox.cause).take();
        if cause.is_some() {
            error.set_cause(py, cause);
        }
        error
    }

    /// Ends the session, and with it its temporary tables.
    pub fn stop(&self, py: Python) {
        let Some((sender, thread)) = lock(&self.thread).take() else { return };
        if check_caller().is_ok() && thread.thread().id() != thread::current().id() {
            drop(sender);
            py.detach(|| drop(thread.join()));
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        Python::try_attach(|py| self.stop(py));
    }
}

pub fn check_caller() -> Result<(), Fault> {
    static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();
    if *FIRST_PROCESS.get_or_init(std::process::id) != std::process::id() {
        return Err(Fault::Misuse(
            "combdb's threads do not survive a fork: start processes by 'spawn' or 'forkserver'",
        ));
    }
    if IS_IN_CALLBACK.get() { Err(Fault::Misuse("a function cannot run statements itself")) } else { Ok(()) }
}
