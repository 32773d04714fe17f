//! One SQLite database with the catalog's schema.

use std::time::Duration;

use combdb_fs::{Location, disk};
use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use crate::error::refuse;
use crate::folders::Folders;
use crate::{Durability, Error, Result};

/// SQLite's `user_version`. A new file has 0. The tables are the same in each, but an older combdb would take a location
/// in a store that it does not know for a local folder.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Layout {
    Local = 1,
    WithS3 = 2,
    WithHdfs = 3,
}

const NEWEST_LAYOUT: i64 = Layout::WithHdfs as i64;
const SCHEMA: &str = include_str!("schema.sql");
/// SQLite's own lock is held for milliseconds; this much means that a process has been stopped while holding it.
const BUSY_TIMEOUT: Duration = Duration::from_secs(600);

pub(crate) struct Db {
    pub(super) connection: Connection,
    pub(super) folders: Folders,
    pub(super) temporary: bool,
}

impl Db {
    pub(super) fn in_memory(folders: &Folders, temporary: bool) -> Result<Self> {
        let connection = Connection::open_in_memory()?;
        connection.execute_batch(SCHEMA)?;
        connection.pragma_update(None, "foreign_keys", true)?;
        Ok(Self { connection, folders: folders.clone(), temporary })
    }

    /// `None` if the warehouse has no catalog and `create` is not set.
    pub(super) fn on_disk(folders: &Folders, durability: Durability, create: bool) -> Result<Option<Self>> {
        if !create && !disk::exists(&folders.catalog()) {
            return Ok(None);
        }
        // SQLite falls back to reading alone where it may not write.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(folders.catalog(), flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        // Truncating the rollback journal is synced, where deleting it is not: a commit must not be rolled back after
        // the files that it replaced are gone.
        let synchronous = if durability == Durability::Synced { "FULL" } else { "OFF" };
        connection.execute_batch(&format!(
            "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = {synchronous}; PRAGMA fullfsync = ON;
             PRAGMA foreign_keys = ON"
        ))?;
        let db = Self { connection, folders: folders.clone(), temporary: false };
        match db.version()? {
            1..=NEWEST_LAYOUT => Ok(Some(db)),
            0 if create => db.create_schema(durability).map(|()| Some(db)),
            0 => Ok(None),
            newer => refuse(format!(
                "{} has layout version {newer}, and this combdb reads up to version {NEWEST_LAYOUT}: use a newer combdb",
                folders.catalog().display()
            )),
        }
    }

    fn version(&self) -> Result<i64> {
        Ok(self.connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
    }

    pub fn raise_layout(&self, layout: Layout) -> Result<()> {
        if layout > Layout::Local && self.version()? < layout as i64 {
            self.connection.pragma_update(None, "user_version", layout as i64)?;
        }
        Ok(())
    }

    fn create_schema(&self, durability: Durability) -> Result<()> {
        let root = &self.folders.root;
        disk::sync([disk::parent(root).into(), root.clone()], durability)?;
        let transaction = self.begin_write()?;
        // Another process may have been first.
        if self.version()? == 0 {
            transaction.execute_batch(SCHEMA)?;
            transaction.pragma_update(None, "user_version", Layout::Local as i64)?;
        }
        Ok(transaction.commit()?)
    }

    pub(super) fn begin_write(&self) -> Result<rusqlite::Transaction<'_>> {
        Ok(rusqlite::Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?)
    }

    pub(super) fn stored(&self, location: &Location) -> Result<String> {
        let text = location.relative_to(&self.folders.root).to_text();
        text.ok_or_else(|| Error::Refused(format!("the location {location} is not valid UTF-8")))
    }

    pub(super) fn located_at(&self, stored: String) -> Location {
        Location::new(stored).absolute_from(&self.folders.root)
    }
}
