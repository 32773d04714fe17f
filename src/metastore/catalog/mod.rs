//! The catalog: one SQLite file for the warehouse, or else a Hive metastore. A session's temporary tables are in an
//! SQLite database in memory.

mod read;
mod sqlite;
mod write;

use std::collections::BTreeSet;

use combdb_fs::Location;
use serde::{Deserialize, Serialize};

pub(crate) use sqlite::{Db, Layout};
pub(crate) use write::Update;

use crate::folders::Folders;
use crate::hive::HiveCatalog;
use crate::{Database, Durability, Error, Function, Partition, Result, Table, TableName};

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

/// What can be read from a catalog of either kind.
pub(crate) trait Definitions {
    fn database(&self, name: &str) -> Result<Option<Database>>;

    /// Sorted.
    fn database_names(&self) -> Result<Vec<String>>;

    fn table(&self, name: &TableName) -> Result<Option<Table>>;

    fn table_names(&self, database: &str) -> Result<Vec<String>>;

    /// In the order of the partitions' names.
    fn partition_values(&self, table: &TableName) -> Result<Vec<Vec<String>>>;

    /// Those that exist, in the order given.
    fn partitions(&self, table: &Table, values: &[Vec<String>]) -> Result<Vec<Partition>>;

    /// It may miss one.
    fn has_partition_in_usual_folder(&self, table: &TableName) -> Result<bool>;

    /// The locations of the partitions that are not in their usual folders.
    fn unusual_locations(&self, table: &TableName) -> Result<Vec<Location>>;

    /// Those whose folders are `folder` or lie inside it. A table stands for its partitions in their usual folders.
    fn tenants(&self, folder: &Location) -> Result<Vec<Tenant>>;

    /// Those whose folders lie above `path`.
    fn enclosing(&self, path: &Location) -> Result<Vec<Tenant>>;

    fn databases_inside(&self, folder: &Location) -> Result<Vec<String>>;

    /// Sorted by database and name.
    fn functions(&self) -> Result<Vec<Function>>;

    fn function(&self, database: &str, name: &str) -> Result<Option<Function>>;

    fn existing_table(&self, name: &TableName) -> Result<Table> {
        self.table(name)?.ok_or_else(|| not_found(name))
    }
}

pub(crate) fn not_found(name: &TableName) -> Error {
    Error::Refused(format!("Table not found {name}"))
}

pub(crate) struct Catalog {
    /// An empty stand-in, until the warehouse has a catalog. Beside `hive`, it holds only commits and the trash.
    own: Db,
    is_on_disk: bool,
    hive: Option<HiveCatalog>,
    temporary: Option<Db>,
    durability: Durability,
}

impl Catalog {
    pub fn open(folders: &Folders, durability: Durability, hive: Option<HiveCatalog>) -> Result<Self> {
        let on_disk = Db::on_disk(folders, durability, false)?;
        let is_on_disk = on_disk.is_some();
        let own = on_disk.map_or_else(|| Db::in_memory(folders, false), Ok)?;
        Ok(Self { own, is_on_disk, hive, temporary: None, durability })
    }

    /// Leaves the stand-in for the real catalog, if that exists by now or `create` is set.
    pub fn connect(&mut self, create: bool) -> Result<()> {
        if !self.is_on_disk
            && let Some(db) = Db::on_disk(&self.own.folders, self.durability, create)?
        {
            (self.own, self.is_on_disk) = (db, true);
        }
        Ok(())
    }

    pub fn own(&self) -> &Db {
        &self.own
    }

    pub fn hive(&self) -> Option<&HiveCatalog> {
        self.hive.as_ref()
    }

    pub fn permanent(&self) -> &dyn Definitions {
        match &self.hive {
            Some(hive) => hive,
            None => &self.own,
        }
    }

    /// In the order in which names are looked up.
    pub fn dbs(&self) -> impl Iterator<Item = &dyn Definitions> {
        self.temporary.iter().map(|db| db as &dyn Definitions).chain([self.permanent()])
    }

    /// The one in which this name is found, or else the permanent one.
    pub fn db_of(&self, name: &TableName) -> Result<&dyn Definitions> {
        Ok(self.db(self.is_temporary(name)?))
    }

    pub fn db(&self, temporary: bool) -> &dyn Definitions {
        match &self.temporary {
            Some(db) if temporary => db,
            _ => self.permanent(),
        }
    }

    fn sqlite(&self, temporary: bool) -> &Db {
        self.temporary.as_ref().filter(|_| temporary).unwrap_or(&self.own)
    }

    fn sqlite_of(&self, name: &TableName) -> Result<&Db> {
        Ok(self.sqlite(self.is_temporary(name)?))
    }

    pub fn existing_table(&self, name: &TableName) -> Result<Table> {
        self.db_of(name)?.existing_table(name)
    }

    pub fn is_temporary(&self, name: &TableName) -> Result<bool> {
        self.temporary.as_ref().map_or(Ok(false), |db| Ok(db.table_id(name)?.is_some()))
    }

    /// Whose write locks a statement needs to change these tables, sorted: theirs, and those of the tables that share
    /// files with them, as far as our own catalog knows. No other session can see a temporary table.
    pub fn tables_to_lock(&self, names: &[TableName]) -> Result<Vec<TableName>> {
        let (mut tables, mut folders) = (BTreeSet::new(), Vec::new());
        for name in names {
            let db = self.sqlite_of(name)?;
            if !db.temporary {
                tables.insert(name.clone());
            }
            folders.extend(db.folders_of(name)?);
        }
        tables.extend(self.own.tables_in_or_around(&folders)?);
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
        self.find(folder, |db, folder| db.tenants(folder))
    }

    /// The tables and partitions whose folders lie above `path`.
    pub fn enclosing(&self, path: &Location) -> Result<Vec<Tenant>> {
        self.find(path, |db, path| db.enclosing(path))
    }

    /// A database whose folder is `folder` or lies inside it.
    pub fn database_inside(&self, folder: &Location) -> Result<Option<String>> {
        Ok(self.find(folder, |db, folder| db.databases_inside(folder))?.pop())
    }

    fn find<T>(
        &self,
        path: &Location,
        look_up: impl Fn(&dyn Definitions, &Location) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        for path in path.spellings() {
            for db in self.dbs() {
                found.extend(look_up(db, &path)?);
            }
        }
        Ok(found)
    }
}
