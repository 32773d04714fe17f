use std::path::{Path, PathBuf};

use crate::{Database, Function, Partition, Result, Table, TableName, Transaction, Waiter};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// A commit survives a power cut.
    Synced,
    /// Nothing is synced, so a commit survives only a crash of the process. For warehouses that are thrown away.
    Unsynced,
}

/// One session's view of a warehouse. Clones share it; its temporary tables go when the last clone does.
#[derive(Clone)]
pub struct Metastore {}

impl Metastore {
    /// Writes nothing: a warehouse that does not exist reads as empty, and is made by the first write.
    pub fn open(_root: &Path, _durability: Durability) -> Result<Self> { unimplemented!() }
    /// The warehouse's folder.
    pub fn root(&self) -> &Path { unimplemented!() }
    /// Starts a statement. Takes no lock and touches no file.
    pub fn begin(&self, _waiter: Waiter) -> Transaction { unimplemented!() }
    pub fn database(&self, _name: &str) -> Result<Option<Database>> { unimplemented!() }
    /// Sorted.
    pub fn database_names(&self) -> Result<Vec<String>> { unimplemented!() }
    /// Takes no lock: use [`Transaction::read`] for a table whose files or partitions will be listed.
    pub fn table(&self, _name: &TableName) -> Result<Option<Table>> { unimplemented!() }
    /// Sorted, with views and this session's temporary tables.
    pub fn table_names(&self, _database: &str) -> Result<Vec<String>> { unimplemented!() }
    /// The values of every partition, in the order of their names.
    pub fn partition_values(&self, _table: &Table) -> Result<Vec<Vec<String>>> { unimplemented!() }
    /// Those of the partitions with these values that exist, in the order given.
    pub fn partitions(&self, _table: &Table, _values: &[Vec<String>]) -> Result<Vec<Partition>> { unimplemented!() }
    pub fn partition(&self, _table: &Table, _values: &[String]) -> Result<Option<Partition>> { unimplemented!() }
    pub fn function(&self, _database: &str, _name: &str) -> Result<Option<Function>> { unimplemented!() }
    /// Where a table goes when its statement names no location.
    pub fn default_location(&self, _name: &TableName, _temporary: bool) -> Result<PathBuf> { unimplemented!() }
    /// Refuses a folder that INSERT OVERWRITE DIRECTORY may not replace: one that holds anything but job output, or
    /// that belongs to a table. The commit checks again; calling this first saves running the query.
    pub fn check_export(&self, _folder: &Path) -> Result<()> { unimplemented!() }
}
