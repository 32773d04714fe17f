//! What the threads of a running statement share: its counters, the flag that cancels it, and its way to the files.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use combdb_formats::{Notices, Parsed};
use combdb_fs::{DataFile, FileSystem};
use combdb_threads::lock;
use tokio::sync::Notify;

use crate::{Error, Result};

#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn set(&self, amount: u64) {
        self.0.store(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// One statement's counters. Each statement gets its own, so a task that is still winding down after a cancel cannot
/// disturb the next.
#[derive(Debug, Default)]
pub(crate) struct Activity {
    pub bytes_read: Counter,
    pub bytes_written: Counter,
    pub bytes_spilled: Counter,
    /// The size of the splits to be scanned, and of those that are done.
    pub input_bytes: Counter,
    pub input_bytes_done: Counter,
    pub notices: Notices,
    files: OnceLock<FileSystem>,
    /// The footers of the files that were opened last.
    footers: Mutex<VecDeque<(DataFile, Arc<Parsed>)>>,
    cancelled: AtomicBool,
    wake: Notify,
}

impl Activity {
    /// A statement can be watched and cancelled before its session's settings are known. Only the first call counts.
    pub fn give_files(self: &Arc<Self>, files: impl FnOnce() -> FileSystem) {
        let watched = Arc::downgrade(self);
        self.files.get_or_init(|| {
            files().cancelled_by(Arc::new(move || watched.upgrade().is_none_or(|it| it.is_cancelled())))
        });
    }

    pub fn files(&self) -> &FileSystem {
        self.files.get_or_init(FileSystem::default)
    }

    /// Where the splits and the scans of one file share its footer.
    pub fn parsed(&self, file: &DataFile) -> Arc<Parsed> {
        const MOST_FOOTERS: usize = 32;
        let mut footers = lock(&self.footers);
        if let Some((_, parsed)) = footers.iter().find(|(known, _)| known == file) {
            return parsed.clone();
        }
        footers.truncate(MOST_FOOTERS - 1);
        footers.push_front((file.clone(), Arc::default()));
        footers[0].1.clone()
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
        self.wake.notify_waiters();
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    pub fn check_cancelled(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }

    pub async fn cancelled(&self) {
        let woken = self.wake.notified();
        if !self.is_cancelled() {
            woken.await;
        }
    }
}

/// Watches and cancels a session's statements from any thread.
#[derive(Clone, Debug, Default)]
pub struct Monitor(Arc<Mutex<Arc<Activity>>>);

impl Monitor {
    /// Stops the running statement, which then fails and changes nothing. Later statements are not affected.
    pub fn cancel(&self) {
        self.current().cancel();
    }

    /// The counters of the running statement, or of the last one. A query's are final once its rows are read.
    pub fn report(&self) -> Report {
        let activity = self.current();
        Report {
            bytes_read: activity.bytes_read.get(),
            bytes_written: activity.bytes_written.get(),
            bytes_spilled: activity.bytes_spilled.get(),
            input_bytes: activity.input_bytes.get(),
            input_bytes_done: activity.input_bytes_done.get(),
            notices: activity.notices.lines(),
        }
    }

    /// Starts the counters anew for one more statement, unless the last was cancelled. So one monitor can watch a script.
    pub fn restart(&self) {
        let mut activity = lock(&self.0);
        if !activity.is_cancelled() {
            *activity = Arc::default();
        }
    }

    pub(crate) fn begin_statement(&self) {
        *lock(&self.0) = Arc::default();
    }

    pub(crate) fn current(&self) -> Arc<Activity> {
        lock(&self.0).clone()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Bytes really read from tables' files: Hive's `HDFS Read`.
    pub bytes_read: u64,
    /// Bytes really written to them: Hive's `HDFS Write`.
    pub bytes_written: u64,
    /// Bytes written to scratch files to stay within the memory limit.
    pub bytes_spilled: u64,
    /// The size of the files that the statement scans, and how much of it is behind it.
    pub input_bytes: u64,
    pub input_bytes_done: u64,
    /// Values that could not be read as they stood. Show these even when silent.
    pub notices: Vec<String>,
}
