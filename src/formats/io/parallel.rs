//! Runs a writer's jobs on all cores, and hands their results back in order.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use crate::{Error, Result};

/// An ordered queue of jobs, of which only a few are in flight.
///
/// A job that is alone in a new pipeline waits for a second one, or runs on the thread that asks for its result. So a
/// small file starts no thread.
pub struct Pipeline<T> {
    jobs: VecDeque<Job<T>>,
    uses_pool: bool,
}

struct Job<T> {
    work: Work,
    result: Receiver<thread::Result<Result<T>>>,
    bytes: usize,
}

/// Runs once, on the first thread that claims it.
#[derive(Clone)]
struct Work(Arc<Mutex<Option<Task>>>);

type Task = Box<dyn FnOnce() + Send>;

impl Work {
    fn claim(&self) -> Option<Task> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    fn run(&self) {
        if let Some(task) = self.claim() {
            task();
        }
    }

    fn spawn(&self) {
        let work = self.clone();
        rayon::spawn_fifo(move || work.run());
    }
}

impl<T> Default for Pipeline<T> {
    fn default() -> Self {
        Self { jobs: VecDeque::new(), uses_pool: false }
    }
}

impl<T: Send + 'static> Pipeline<T> {
    /// Queues a job that holds about `bytes` of memory. If that fills the pipeline, waits for the oldest job and
    /// returns its result.
    pub fn submit(&mut self, bytes: usize, job: impl FnOnce() -> Result<T> + Send + 'static) -> Result<Option<T>> {
        let (sender, result) = sync_channel(1);
        // The receiver is gone only if the pipeline was dropped, and then nobody wants the result.
        let task = move || drop(sender.send(catch_unwind(AssertUnwindSafe(job))));
        let work = Work(Arc::new(Mutex::new(Some(Box::new(task)))));
        if let (false, Some(first)) = (self.uses_pool, self.jobs.front()) {
            self.uses_pool = true;
            first.work.spawn();
        }
        if self.uses_pool {
            work.spawn();
        }
        self.jobs.push_back(Job { work, result, bytes });
        if self.uses_pool && self.jobs.len() > 2 * rayon::current_num_threads() { self.pop() } else { Ok(None) }
    }

    /// Waits for the oldest job and returns its result, or `None` if no job is left.
    pub fn pop(&mut self) -> Result<Option<T>> {
        let Some(job) = self.jobs.pop_front() else { return Ok(None) };
        // Running it here if no one has started it means that a busy pool can never block its caller for good.
        job.work.run();
        let outcome = job.result.recv().map_err(|_| Error::invalid("a worker thread stopped"))?;
        outcome.unwrap_or_else(|panic| resume_unwind(panic)).map(Some)
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    /// The memory held by the jobs whose results have not been taken.
    pub fn buffered_bytes(&self) -> usize {
        self.jobs.iter().map(|job| job.bytes).sum()
    }
}

impl<T> Drop for Pipeline<T> {
    fn drop(&mut self) {
        self.jobs.iter().for_each(|job| drop(job.work.claim()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_order_and_few_are_in_flight() {
        let mut pipeline = Pipeline::default();
        let mut results = Vec::new();
        for number in 0..500 {
            results.extend(pipeline.submit(1, move || Ok(number)).unwrap());
            assert!(pipeline.buffered_bytes() <= 2 * rayon::current_num_threads());
        }
        results.extend(std::iter::from_fn(|| pipeline.pop().unwrap()));
        assert_eq!(results, (0..500).collect::<Vec<_>>());
    }

    #[test]
    fn a_lone_job_runs_on_the_calling_thread() {
        let mut pipeline = Pipeline::default();
        assert!(pipeline.submit(0, || Ok(thread::current().id())).unwrap().is_none());
        assert_eq!(pipeline.pop().unwrap(), Some(thread::current().id()));
    }

    #[test]
    fn an_error_comes_in_its_turn() {
        let mut pipeline = Pipeline::default();
        pipeline.submit(0, || Ok(1)).unwrap();
        pipeline.submit(0, || Err(Error::invalid("no"))).unwrap();
        assert_eq!(pipeline.pop().unwrap(), Some(1));
        assert_eq!(pipeline.pop().unwrap_err().to_string(), "no");
    }
}
