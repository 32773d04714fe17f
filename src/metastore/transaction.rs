use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Change, Result, Table, TableName};

/// How a statement waits for a lock.
#[derive(Clone)]
pub struct Waiter {
    /// Told once, when a wait has become noticeable, what is being waited for.
    pub announce: Arc<dyn Fn(&str) + Send + Sync>,
    /// Asked every few milliseconds; `true` ends the wait with [`crate::Error::Cancelled`].
    pub is_cancelled: Arc<dyn Fn() -> bool + Send + Sync>,
}

/// One statement's locks and staged files. Dropping it releases the one and deletes the other.
pub struct Transaction {}

impl Transaction {
    /// Waits until no other statement writes these tables, which need not exist. Call it at most once, before any
    /// [`Self::read`].
    pub fn lock_for_write(&self, _tables: &[TableName]) -> Result<()> { unimplemented!() }
    /// Fetches a table or view, and keeps it as it is until [`Self::finish_listing`]. Tables may be read in any
    /// order, and more than once; together they are one snapshot.
    pub fn read(&self, _name: &TableName) -> Result<Option<Table>> { unimplemented!() }
    /// Says that every table has been read and its files listed.
    pub fn finish_listing(&self) { unimplemented!() }
    /// Makes a new, empty folder on the file system of `destination`, which need not exist. The commit syncs the
    /// files that it publishes, so writers need not.
    pub fn staging_folder(&self, _destination: &Path) -> Result<PathBuf> { unimplemented!() }
    /// Applies all the changes or none, and releases every lock. The statement must have finished reading. It can be
    /// cancelled only while it waits for locks. Returns notices for the user, such as what went to the trash.
    pub fn commit(&self, _changes: Vec<Change>) -> Result<Vec<String>> { unimplemented!() }
}
