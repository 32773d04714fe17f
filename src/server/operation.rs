//! A statement or a catalog call that runs on its own thread, and the rows that it has ready.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use combdb_engine::{Message, Monitor, Session};
use combdb_types::Column;

use crate::fault::{Fault, Result};
use crate::lock;
use crate::queue::Queue;

/// Planning recurses once for each level of an expression. Pages that are never touched cost nothing.
pub(crate) const STACK_BYTES: usize = 256 << 20;

/// A page ends early once its values come to this.
const MAX_PAGE_BYTES: usize = 32 << 20;

/// The rows of an operation.
pub(crate) struct ResultSet {
    pub columns: Vec<Column>,
    pub batches: Box<dyn Iterator<Item = Result<RecordBatch>>>,
}

#[derive(Clone)]
pub(crate) struct Schema {
    pub columns: Vec<Column>,
    pub zone: Tz,
}

#[derive(Clone, Default)]
pub(crate) enum Progress {
    #[default]
    Running,
    /// The statement is over, or the first of its rows are ready.
    Ready(Option<Schema>),
    Failed(Fault),
}

/// Dropping it cancels the work.
pub(crate) struct Operation(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    monitor: Monitor,
}

#[derive(Default)]
struct State {
    progress: Progress,
    /// Why the statement was asked to stop.
    cancelled_for: Option<Fault>,
    batches: Queue,
    /// No more batches will come.
    is_complete: bool,
    rows_fetched: usize,
    log: Vec<String>,
    log_lines_fetched: usize,
}

/// Some rows, and the number of those before them.
pub(crate) struct Page {
    pub schema: Schema,
    pub batches: Vec<RecordBatch>,
    pub first_row: usize,
    pub has_more: bool,
}

/// Those of one connection.
#[derive(Clone, Default)]
pub(crate) struct Operations(Arc<Mutex<Started>>);

#[derive(Default)]
struct Started {
    operations: Vec<Weak<Shared>>,
    are_cancelled: bool,
}

impl Operations {
    /// Runs `work` once the session is free. Its result is closed if nobody reads it for `result_timeout`.
    pub fn start(
        &self,
        session: Arc<Mutex<Session>>,
        result_timeout: Duration,
        work: impl FnOnce(&mut Session, &Monitor) -> Result<Option<ResultSet>> + Send + 'static,
    ) -> Result<Operation> {
        let mut started = lock(&self.0);
        if started.are_cancelled {
            return Err(cancelled());
        }
        let shared = Arc::<Shared>::default();
        started.operations.retain(|operation| operation.strong_count() > 0);
        started.operations.push(Arc::downgrade(&shared));
        let worker = shared.clone();
        spawn(move || {
            let run = AssertUnwindSafe(|| worker.run(session, result_timeout, work));
            if let Err(fault) = panic::catch_unwind(run).unwrap_or_else(|_| Err(Fault::new("internal error"))) {
                worker.fail(fault);
            }
        })?;
        Ok(Operation(shared))
    }

    /// No more can start after this.
    pub fn cancel_all(&self) {
        let mut started = lock(&self.0);
        started.are_cancelled = true;
        // The latest go first, or one that waits for an earlier one would get to run.
        for operation in started.operations.iter().rev().filter_map(Weak::upgrade) {
            operation.cancel(cancelled());
        }
    }
}

impl Operation {
    /// Cancels the operation if it is still running after `limit`.
    pub fn limit_time(&self, limit: Duration) -> Result<()> {
        let shared = self.0.clone();
        spawn(move || {
            if matches!(shared.wait(limit), Progress::Running) {
                shared.cancel(Fault::in_state(
                    Fault::TIMED_OUT,
                    format!("Query timed out after {} seconds", limit.as_secs()),
                ));
            }
        })
    }

    /// Waits for at most `patience` while the operation is running.
    pub fn wait(&self, patience: Duration) -> Progress {
        self.0.wait(patience)
    }

    pub fn cancel(&self) {
        self.0.cancel(cancelled());
    }

    pub fn schema(&self) -> Result<Option<Schema>> {
        match self.wait(Duration::MAX) {
            Progress::Failed(fault) => Err(fault),
            Progress::Ready(schema) => Ok(schema),
            Progress::Running => Ok(None),
        }
    }

    /// Whether it is over, and all of its rows are fetched.
    pub fn is_spent(&self) -> bool {
        let state = lock(&self.0.state);
        state.is_complete && state.batches.is_empty()
    }

    pub fn rows_fetched(&self) -> usize {
        lock(&self.0.state).rows_fetched
    }

    /// The next `max_rows` rows. There are fewer only at the end, or if they are very wide.
    pub fn fetch(&self, max_rows: usize) -> Result<Page> {
        let schema = self.schema()?.unwrap_or(Schema { columns: vec![], zone: Tz::UTC });
        let mut state = lock(&self.0.state);
        let (first_row, mut batches, mut room) = (state.rows_fetched, Vec::new(), MAX_PAGE_BYTES);
        while state.rows_fetched - first_row < max_rows && room > 0 {
            state = self.0.wait_while(state, Duration::MAX, |state| state.batches.is_empty() && !state.is_complete);
            if let Progress::Failed(fault) = &state.progress {
                return Err(fault.clone());
            }
            let wanted = max_rows - (state.rows_fetched - first_row);
            let Some((batch, bytes)) = state.batches.pop(wanted, room) else { break };
            room = room.saturating_sub(bytes);
            state.rows_fetched += batch.num_rows();
            batches.push(batch);
            self.0.changed.notify_all();
        }
        Ok(Page { schema, batches, first_row, has_more: !(state.is_complete && state.batches.is_empty()) })
    }

    /// The lines of the log that have not been fetched, or with `from_start`, all of them.
    pub fn fetch_log(&self, from_start: bool) -> Vec<String> {
        let mut state = lock(&self.0.state);
        let lines = state.log[if from_start { 0 } else { state.log_lines_fetched }..].to_vec();
        state.log_lines_fetched = state.log.len();
        lines
    }
}

impl Drop for Operation {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl Shared {
    fn run(
        self: &Arc<Self>,
        session: Arc<Mutex<Session>>,
        result_timeout: Duration,
        work: impl FnOnce(&mut Session, &Monitor) -> Result<Option<ResultSet>>,
    ) -> Result<()> {
        let (result, zone) = {
            let mut session = lock(&session);
            let listener = Arc::downgrade(self);
            session.on_message(move |message| {
                let (Message::Info(text) | Message::Warning(text)) = message;
                let level = if matches!(message, Message::Info(_)) { "INFO " } else { "WARN " };
                listener.upgrade().inspect(|shared| lock(&shared.state).log.push(format!("{level} : {text}")));
            });
            (work(&mut session, &self.monitor)?, session.time_zone())
        };
        let schema = result.as_ref().map(|result| Schema { columns: result.columns.clone(), zone });
        for batch in result.into_iter().flat_map(|result| result.batches) {
            self.offer(batch?, &schema, result_timeout)?;
        }
        let mut state = lock(&self.state);
        state.log.extend(self.monitor.report().notices.iter().map(|notice| format!("WARN  : {notice}")));
        if matches!(state.progress, Progress::Running) {
            state.progress = Progress::Ready(schema);
        }
        state.is_complete = true;
        self.changed.notify_all();
        Ok(())
    }

    /// Queues a batch, and waits until there is room for another.
    fn offer(&self, batch: RecordBatch, schema: &Option<Schema>, timeout: Duration) -> Result<()> {
        let mut state = lock(&self.state);
        if matches!(state.progress, Progress::Running) {
            state.progress = Progress::Ready(schema.clone());
        }
        state.batches.push(batch);
        self.changed.notify_all();
        while state.batches.is_full() && !state.is_complete {
            let fetched = state.rows_fetched;
            state = self.wait_while(state, timeout, |state| state.rows_fetched == fetched && !state.is_complete);
            if state.rows_fetched == fetched && !state.is_complete {
                let message = format!("the result was closed, as it was not read for {} seconds", timeout.as_secs());
                return Err(Fault::in_state(Fault::TIMED_OUT, message));
            }
        }
        if let Progress::Failed(fault) = &state.progress { Err(fault.clone()) } else { Ok(()) }
    }

    /// A running statement is only asked to stop: if it has begun to commit, it succeeds and must say so.
    fn cancel(&self, reason: Fault) {
        // Locked first, so that the statement cannot report its failure before the reason is known.
        let mut state = lock(&self.state);
        self.monitor.cancel();
        if matches!(state.progress, Progress::Ready(Some(_))) {
            drop(state);
            self.fail(reason);
        } else {
            state.cancelled_for.get_or_insert(reason);
        }
    }

    /// The first fault stands.
    fn fail(&self, fault: Fault) {
        let mut state = lock(&self.state);
        if !matches!(state.progress, Progress::Failed(_)) {
            state.progress = Progress::Failed(state.cancelled_for.take().unwrap_or(fault));
        }
        state.batches = Queue::default();
        state.is_complete = true;
        self.changed.notify_all();
    }

    fn wait(&self, patience: Duration) -> Progress {
        let is_running = |state: &mut State| matches!(state.progress, Progress::Running);
        self.wait_while(lock(&self.state), patience, is_running).progress.clone()
    }

    fn wait_while<'a>(
        &self,
        state: MutexGuard<'a, State>,
        patience: Duration,
        condition: impl FnMut(&mut State) -> bool,
    ) -> MutexGuard<'a, State> {
        self.changed.wait_timeout_while(state, patience, condition).unwrap_or_else(PoisonError::into_inner).0
    }
}

fn cancelled() -> Fault {
    Fault::in_state(Fault::CANCELLED, "the statement was cancelled")
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn(work);
    thread.map(drop).map_err(|cause| Fault::new(format!("cannot start a thread: {cause}")))
}
