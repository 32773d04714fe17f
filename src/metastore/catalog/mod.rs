//! The catalog: one SQLite file for the warehouse, and one like it in memory for a session's temporary tables.

mod read;
mod write;

use std::collections::BTreeSet;
use std::time::Duration;

use combdb_fs::{Location, disk};
use rusqlite::{Connection, OpenFlags, TransactionBehavior};
use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::folders::Folders;
use crate::{Durability, Error, Result, Table, TableName};

pub(crate) use write::Update;

/// SQLite's `user_version`. A new file has 0.
const LAYOUT_VERSION: i64 = 1;
/// The same layout, once anything is on S3: combdb 0.1.0 would take such a location for a local folder.
const VERSION_WITH_S3: i64 = 2;
const SCHEMA: &str = include_str!("schema.sql");
/// SQLite's own lock is held for milliseconds; this much means that a process has been stopped while holding it.
const BUSY_TIMEOUT: Duration = Duration::from_secs(600);

/// What one commit put in the trash for one dropped table, or for no table.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct TrashEntry {
    #[serde(skip)]
    pub id: String,
    /// What to delete when the entry expires.
    pub folders: Vec<Location>,
    /// Where each file or folder was, and where it is now.
    pub moves: Vec<(Location, Location)>,
}

impl TrashEntry {
    fn map_paths(&self, map: impl Fn(&Location) -> Location) -> Self {
        Self {
            id: self.id.clone(),
            folders: self.folders.iter().map(&map).collect(),
            moves: self.moves.iter().map(|(from, to)| (map(from), map(to))).collect(),
        }
    }
}

/// A table, or one of its partitions, that has its files at `location`.
pub(crate) struct Tenant {
    pub table: TableName,
    pub partition: Option<String>,
    pub location: Location,
}

/// One SQLite database with the catalog's schema.
pub(crate) struct Db {
    connection: Connection,
    folders: Folders,
    temporary: bool,
}

impl Db {
    fn in_memory(folders: &Folders, temporary: bool) -> Result<Self> {
        let connection = Connection::open_in_memory()?;
        connection.execute_batch(SCHEMA)?;
        connection.pragma_update(None, "foreign_keys", true)?;
        Ok(Self { connection, folders: folders.clone(), temporary })
    }

    /// `None` if the warehouse has no catalog and `create` is not set.
    fn on_disk(folders: &Folders, durability: Durability, create: bool) -> Result<Option<Self>> {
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
            LAYOUT_VERSION | VERSION_WITH_S3 => Ok(Some(db)),
            0 if create => db.create_schema(durability).map(|()| Some(db)),
            0 => Ok(None),
            newer => refuse(format!(
                "{} has layout version {newer}, and this combdb reads up to version {VERSION_WITH_S3}: use a newer combdb",
                folders.catalog().display()
            )),
        }
    }

    fn version(&self) -> Result<i64> {
        Ok(self.connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
    }

    pub fn note_use_of_s3(&self) -> Result<()> {
        if self.version()? < VERSION_WITH_S3 {
            self.connection.pragma_update(None, "user_version", VERSION_WITH_S3)?;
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
            transaction.pragma_update(None, "user_version", LAYOUT_VERSION)?;
        }
        Ok(transaction.commit()?)
    }

    fn begin_write(&self) -> Result<rusqlite::Transaction<'_>> {
        Ok(rusqlite::Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?)
    }

    fn stored(&self, location: &Location) -> Result<String> {
        let text = location.relative_to(&self.folders.root).to_text();
        text.ok_or_else(|| Error::Refused(format!("the location {location} is not valid UTF-8")))
    }

    fn located_at(&self, stored: String) -> Location {
        Location::new(stored).absolute_from(&self.folders.root)
    }
}

pub(crate) struct Catalog {
    /// An empty stand-in, until the warehouse has a catalog.
    permanent: Db,
    is_on_disk: bool,
    temporary: Option<Db>,
    durability: Durability,
}

impl Catalog {
    pub fn open(folders: &Folders, durability: Durability) -> Result<Self> {
        let on_disk = Db::on_disk(folders, durability, false)?;
        let is_on_disk = on_disk.is_some();
        let permanent = on_disk.map_or_else(|| Db::in_memory(folders, false), Ok)?;
        Ok(Self { permanent, is_on_disk, temporary: None, durability })
    }

    /// Leaves the stand-in for the real catalog, if that exists by now or `create` is set.
    pub fn connect(&mut self, create: bool) -> Result<()> {
        if !self.is_on_disk
            && let Some(db) = Db::on_disk(&self.permanent.folders, self.durability, create)?
        {
            (self.permanent, self.is_on_disk) = (db, true);
        }
        Ok(())
    }

    pub fn permanent(&self) -> &Db {
        &self.permanent
    }

    /// In the order in which names are looked up.
    pub fn dbs(&self) -> impl Iterator<Item = &Db> {
        self.temporary.iter().chain([&self.permanent])
    }

    /// The database in which this name is found, or else the permanent one.
    pub fn db_of(&self, name: &TableName) -> Result<&Db> {
        Ok(match &self.temporary {
            Some(temporary) if temporary.table_id(name)?.is_some() => temporary,
            _ => &self.permanent,
        })
    }

    pub fn db(&self, temporary: bool) -> &Db {
        match &self.temporary {
            Some(db) if temporary => db,
            _ => &self.permanent,
        }
    }

    pub fn existing_table(&self, name: &TableName) -> Result<Table> {
        self.db_of(name)?.existing_table(name)
    }

    pub fn is_temporary(&self, name: &TableName) -> Result<bool> {
        Ok(self.db_of(name)?.temporary)
    }

    /// Whose write locks a statement needs to change these tables, sorted: theirs, and those of the tables that share
    /// files with them. No other session can see a temporary table.
    pub fn tables_to_lock(&self, names: &[TableName]) -> Result<Vec<TableName>> {
        let (mut tables, mut folders) = (BTreeSet::new(), Vec::new());
        for name in names {
            let db = self.db_of(name)?;
            if !db.temporary {
                tables.insert(name.clone());
            }
            folders.extend(db.folders_of(name)?);
        }
        tables.extend(self.permanent.tables_in_or_around(&folders)?);
        Ok(Vec::from_iter(tables))
    }

    /// The locations of the tables and partitions that are at `place` or above it.
    pub fn holders(&self, place: &Location) -> Result<Vec<Location>> {
        let mut tenants = self.enclosing(&place.join("file"))?;
        // A partition in its usual folder is covered by its table, unless that folder is a link.
        for link in place.ancestors().filter(Location::is_link) {
            tenants.extend(self.tenants(&link)?);
        }
        Ok(tenants.into_iter().map(|tenant| tenant.location).filter(|holder| place.is_within(holder)).collect())
    }

    /// The tables and partitions whose folders are `folder` or lie inside it.
    pub fn tenants(&self, folder: &Location) -> Result<Vec<Tenant>> {
        self.find(folder, Db::tenants)
    }

    /// The tables and partitions whose folders lie above `path`.
    pub fn enclosing(&self, path: &Location) -> Result<Vec<Tenant>> {
        self.find(path, Db::enclosing)
    }

    /// A database whose folder is `folder` or lies inside it.
    pub fn database_inside(&self, folder: &Location) -> Result<Option<String>> {
        Ok(self.find(folder, Db::databases_inside)?.pop())
    }

    fn find<T>(&self, path: &Location, look_up: impl Fn(&Db, &Location) -> Result<Vec<T>>) -> Result<Vec<T>> {
        let mut found = Vec::new();
        for path in path.spellings() {
            for db in self.dbs() {
                found.extend(look_up(db, &path)?);
            }
        }
        Ok(found)
    }
}
