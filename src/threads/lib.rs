//! The few ways in which combdb shares work among threads.

#![forbid(unsafe_code)]

use std::panic::resume_unwind;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::{io, thread};

use tokio::runtime::Runtime;

/// No lock of ours guards a state that a panic could leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Maps items on several threads, and keeps their order. After a failure no further call starts, and those that have
/// started are seen through, so nothing is still under way when this returns.
pub fn map_in_parallel<I, T: Send, E: Send>(
    items: impl ExactSizeIterator<Item = I> + Send,
    most_threads: usize,
    call: impl Fn(I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let threads = most_threads.min(items.len());
    if threads < 2 {
        return items.map(call).collect();
    }
    let queue = Mutex::new(Some(items.enumerate()));
    let next = || lock(&queue).as_mut()?.next();
    let work = || {
        let mut done = Vec::new();
        while let Some((number, item)) = next() {
            let result = call(item);
            if result.is_err() {
                *lock(&queue) = None;
            }
            done.push((number, result));
        }
        done
    };
    let mut done: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
    });
    done.sort_unstable_by_key(|(number, _)| *number);
    done.into_iter().map(|(_, result)| result).collect()
}

/// A runtime that starts on first use. A failed start is not remembered, since a lack of descriptors may pass.
pub struct LazyRuntime {
    start: Mutex<fn() -> io::Result<Runtime>>,
    started: OnceLock<Runtime>,
}

impl LazyRuntime {
    pub const fn new(start: fn() -> io::Result<Runtime>) -> Self {
        Self { start: Mutex::new(start), started: OnceLock::new() }
    }

    pub fn get(&self) -> io::Result<&Runtime> {
        let start = lock(&self.start);
        if let Some(runtime) = self.started.get() {
            return Ok(runtime);
        }
        let runtime = start().map_err(|cause| io::Error::other(format!("cannot start threads: {cause}")))?;
        Ok(self.started.get_or_init(|| runtime))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parallel_calls_keep_their_order_and_report_the_first_failure() {
        assert_eq!(map_in_parallel(0..1000, 32, Ok::<_, ()>), Ok(Vec::from_iter(0..1000)));
        assert_eq!(map_in_parallel(0..1000, 32, |item| if item >= 500 { Err(item) } else { Ok(()) }), Err(500));
    }
}
