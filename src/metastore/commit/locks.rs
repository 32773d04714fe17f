//! The locks of each table: bytes of one file, locked through a description that belongs to one statement. They hold
//! between threads as between processes, and the kernel frees them when a process dies.
//!
//! No wait can close a cycle. Write locks come first, in order of name. A commit takes all its gates or none, so
//! readers may take theirs in any order. A reader that holds only pins waits for nothing.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use combdb_fs::{IoContext, if_found};

use crate::{Error, Result, TableName};

const ANNOUNCE_AFTER: Duration = Duration::from_millis(250);
const LONGEST_SLEEP: Duration = Duration::from_millis(10);
/// Each kind of lock has a region of the file, in which a table's byte is the hash of its name.
const REGION_BYTES: i64 = 1 << 60;

/// How a statement waits for a lock.
#[derive(Clone)]
pub struct Waiter {
    /// Told once, when a wait has become noticeable, what is being waited for.
    pub announce: Arc<dyn Fn(&str) + Send + Sync>,
    /// Asked every few milliseconds; `true` ends the wait with [`Error::Cancelled`].
    pub is_cancelled: Arc<dyn Fn() -> bool + Send + Sync>,
}

impl Waiter {
    /// Repeats `attempt` until it names nothing that is in the way.
    pub(super) fn wait(&self, mut attempt: impl FnMut() -> Result<Option<String>>) -> Result<()> {
        let (start, mut announced, mut sleep) = (Instant::now(), false, Duration::from_micros(200));
        while let Some(obstacle) = attempt()? {
            if (self.is_cancelled)() {
                return Err(Error::Cancelled);
            }
            if !announced && start.elapsed() >= ANNOUNCE_AFTER {
                (self.announce)(&format!("Waiting for {obstacle}"));
                announced = true;
            }
            thread::sleep(sleep);
            sleep = (sleep * 2).min(LONGEST_SLEEP);
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// Held by a writer for its whole statement.
    Write = 0,
    /// Shared while listing, exclusive while publishing.
    Gate = 1,
    /// Shared by running readers, exclusive to remove files.
    Pin = 2,
    /// Held by a commit that wants the gate. New readers wait for it, or a stream of them could hold the gate for ever.
    Turn = 3,
}

impl Kind {
    /// The hash is FNV-1a, spelled out because every version of combdb must pick the same byte.
    fn byte_of(self, table: &TableName) -> i64 {
        let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        let hash = table.to_string().bytes().fold(0xcbf2_9ce4_8422_2325, step);
        self as i64 * REGION_BYTES + (hash % REGION_BYTES as u64) as i64
    }
}

#[derive(Clone, Copy)]
enum Mode {
    Shared,
    Exclusive,
    Released,
}

/// Dropping it releases every lock.
pub(super) struct Locks {
    file: File,
    path: PathBuf,
    waiter: Waiter,
    holds_gates: bool,
}

impl Locks {
    pub fn for_writing(path: PathBuf, waiter: Waiter) -> Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path);
        Ok(Self { file: file.context("open", &path)?, path, waiter, holds_gates: false })
    }

    /// `None` where nothing has ever been written.
    pub fn for_reading(path: PathBuf, waiter: Waiter) -> Result<Option<Self>> {
        let file = if_found(File::open(&path)).context("open", &path)?;
        Ok(file.map(|file| Self { file, path, waiter, holds_gates: false }))
    }

    /// `tables` is sorted.
    pub fn lock_writes(&self, tables: &[TableName]) -> Result<()> {
        let obstacle = "another statement that is writing to";
        tables.iter().try_for_each(|table| self.take(Kind::Write, table, Mode::Exclusive, obstacle))
    }

    /// Shares a table's gate and pin.
    pub fn lock_read(&mut self, table: &TableName) -> Result<()> {
        let obstacle = "a commit to";
        if !self.holds_gates {
            self.take(Kind::Turn, table, Mode::Shared, obstacle)?;
            self.release(Kind::Turn);
        }
        self.take(Kind::Gate, table, Mode::Shared, obstacle)?;
        self.holds_gates = true;
        self.take(Kind::Pin, table, Mode::Shared, obstacle)
    }

    /// Shuts new readers out, and waits for those that are listing; if files will be removed, for all of them.
    pub fn lock_commit(&self, tables: &[TableName], removes_files: bool) -> Result<()> {
        let obstacle = "queries that are reading";
        tables.iter().try_for_each(|table| self.take(Kind::Turn, table, Mode::Exclusive, obstacle))?;
        self.waiter.wait(|| {
            for table in tables {
                if !self.try_take(Kind::Gate, table, Mode::Exclusive)? {
                    self.release(Kind::Gate);
                    return Ok(Some(format!("{obstacle} {table}")));
                }
            }
            Ok(None)
        })?;
        if removes_files {
            tables.iter().try_for_each(|table| self.take(Kind::Pin, table, Mode::Exclusive, obstacle))?;
        }
        Ok(())
    }

    /// Releases all locks of one kind.
    pub fn release(&self, kind: Kind) {
        // Unlocking whole locks cannot fail on an open file.
        let _ = self.call(libc::F_OFD_SETLK, kind as i64 * REGION_BYTES, REGION_BYTES, Mode::Released);
    }

    fn take(&self, kind: Kind, table: &TableName, mode: Mode, obstacle: &str) -> Result<()> {
        self.waiter.wait(|| Ok((!self.try_take(kind, table, mode)?).then(|| format!("{obstacle} {table}"))))
    }

    fn try_take(&self, kind: Kind, table: &TableName, mode: Mode) -> Result<bool> {
        match self.call(libc::F_OFD_SETLK, kind.byte_of(table), 1, mode) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES | libc::EINTR)) => Ok(false),
            result => Ok(result.map(|_| true).context("lock", &self.path)?),
        }
    }

    /// Whether another statement holds this lock, in any mode.
    pub fn is_held(&self, kind: Kind, table: &TableName) -> Result<bool> {
        let found =
            self.call(libc::F_OFD_GETLK, kind.byte_of(table), 1, Mode::Exclusive).context("lock", &self.path)?;
        Ok(found.l_type != libc::F_UNLCK as libc::c_short)
    }

    fn call(&self, command: libc::c_int, start: i64, length: i64, mode: Mode) -> io::Result<libc::flock> {
        let l_type = match mode {
            Mode::Shared => libc::F_RDLCK,
            Mode::Exclusive => libc::F_WRLCK,
            Mode::Released => libc::F_UNLCK,
        } as _;
        let mut lock = libc::flock { l_type, l_whence: libc::SEEK_SET as _, l_start: start, l_len: length, l_pid: 0 };
        // SAFETY: the descriptor is open, and the locking commands use only the `flock` that they are given.
        match unsafe { libc::fcntl(self.file.as_raw_fd(), command, &raw mut lock) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(lock),
        }
    }
}
