use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use combdb_fs::{Confinement, FileSystem, Location, disk};
use combdb_threads::lock;

use crate::catalog::Catalog;
use crate::commit::{Guards, WorkFolder};
use crate::folders::Folders;
use crate::names::{check_database_name, check_table_name, folder_name};
use crate::{Database, Durability, Error, Function, Partition, Result, Table, TableName, Transaction, Waiter};

/// One session's view of a warehouse. Clones share it; its temporary tables go when the last clone does.
#[derive(Clone)]
pub struct Metastore(Arc<Shared>);

struct Shared {
    folders: Folders,
    durability: Durability,
    catalog: Mutex<Catalog>,
    /// Holds the files of temporary tables.
    scratch: Mutex<Option<WorkFolder>>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Some(scratch) = lock(&self.scratch).take() {
            // The next writer removes what is left.
            let _ = scratch.remove();
        }
    }
}

impl Metastore {
    /// Writes nothing: a warehouse that does not exist reads as empty, and is made by the first write.
    pub fn open(root: &Path, durability: Durability) -> Result<Self> {
        let folders = Folders { root: disk::real_path(root)? };
        let catalog = Mutex::new(Catalog::open(&folders, durability)?);
        Ok(Self(Arc::new(Shared { folders, durability, catalog, scratch: Mutex::default() })))
    }

    /// The warehouse's folder.
    pub fn root(&self) -> &Path {
        &self.0.folders.root
    }

    /// The folder inside the warehouse that holds the catalog, staged files and the trash.
    pub fn catalog_folder(&self) -> Location {
        Location::Local(self.folders().meta())
    }

    /// Opens the warehouse, but for its catalog, and `others`. It needs a metastore of its own, since a session's may be
    /// locked while a location is checked.
    pub fn into_confinement(self, others: &[Location]) -> Result<Confinement> {
        let warehouse = Location::Local(self.root().into());
        let refusal = |error: Error| combdb_fs::Error::Refused(error.to_string());
        Ok(Confinement {
            open_folders: others.iter().chain([&warehouse]).map(Location::real).collect::<Result<_, _>>()?,
            catalog_folder: self.catalog_folder().real()?,
            work_folder: Location::Local(self.folders().work()).real()?,
            holders: Box::new(move |location| self.catalog().and_then(|it| it.holders(location)).map_err(refusal)),
            account: rustix::process::geteuid().as_raw(),
        })
    }

    /// Starts a statement. Takes no lock and touches no file.
    pub fn begin(&self, files: FileSystem, waiter: Waiter) -> Transaction {
        Transaction::new(self.clone(), files, waiter)
    }

    pub fn database(&self, name: &str) -> Result<Option<Database>> {
        self.catalog()?.permanent().database(&name.to_lowercase())
    }

    /// Sorted.
    pub fn database_names(&self) -> Result<Vec<String>> {
        self.catalog()?.permanent().database_names()
    }

    /// Takes no lock: use [`Transaction::read`] for a table whose files or partitions will be listed.
    pub fn table(&self, name: &TableName) -> Result<Option<Table>> {
        self.catalog()?.db_of(name)?.table(name)
    }

    /// Sorted, with views and this session's temporary tables.
    pub fn table_names(&self, database: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for db in self.catalog()?.dbs() {
            names.extend(db.table_names(&database.to_lowercase())?);
        }
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    /// The values of every partition, in the order of their names.
    pub fn partition_values(&self, table: &Table) -> Result<Vec<Vec<String>>> {
        self.catalog()?.db(table.temporary).partition_values(&table.name)
    }

    /// Those of the partitions with these values that exist, in the order given.
    pub fn partitions(&self, table: &Table, values: &[Vec<String>]) -> Result<Vec<Partition>> {
        self.catalog()?.db(table.temporary).partitions(table, values)
    }

    pub fn partition(&self, table: &Table, values: &[String]) -> Result<Option<Partition>> {
        Ok(self.partitions(table, &[values.to_vec()])?.pop())
    }

    /// Sorted by database and name.
    pub fn functions(&self) -> Result<Vec<Function>> {
        self.catalog()?.permanent().functions()
    }

    pub fn function(&self, database: &str, name: &str) -> Result<Option<Function>> {
        Ok(self.functions()?.into_iter().find(|function| function.database == database && function.name == name))
    }

    /// The tables that have files at `path`, inside it, or in a folder above it. Sorted.
    pub fn tables_using(&self, path: &Location) -> Result<Vec<TableName>> {
        let (catalog, path) = (self.catalog()?, path.real()?);
        let tenants = catalog.tenants(&path)?.into_iter().chain(catalog.enclosing(&path)?);
        let mut tables: Vec<_> = tenants.map(|tenant| tenant.table).collect();
        tables.sort_unstable();
        tables.dedup();
        Ok(tables)
    }

    /// Where a table goes when its statement names no location.
    pub fn default_location(&self, name: &TableName, temporary: bool) -> Result<Location> {
        check_table_name(&name.table)?;
        let missing = || Error::Refused(format!("Database does not exist: {}", name.database));
        let database = self.database(&name.database)?.ok_or_else(missing)?;
        if !temporary {
            return Ok(database.location.join(folder_name(&name.table)));
        }
        self.create_warehouse()?;
        let mut scratch = lock(&self.0.scratch);
        let folder = scratch.take().map_or_else(|| WorkFolder::create(self.folders()), Ok)?;
        Ok(Location::Local(scratch.insert(folder).new_path_near(&self.folders().work())?))
    }

    /// Where a database goes when its statement names no location.
    pub fn default_database_location(&self, name: &str) -> Result<Location> {
        check_database_name(name)?;
        Ok(Location::Local(self.root().join(format!("{}.db", folder_name(name)))))
    }

    /// Refuses a folder that INSERT OVERWRITE DIRECTORY may not replace: one that holds anything but job output, or
    /// that belongs to a table. The commit checks again; calling this first saves running the query.
    pub fn check_export(&self, files: &FileSystem, folder: &Location) -> Result<()> {
        Guards { catalog: &*self.catalog()?, folders: self.folders() }.check_export(files, folder)
    }

    pub(crate) fn folders(&self) -> &Folders {
        &self.0.folders
    }

    pub(crate) fn durability(&self) -> Durability {
        self.0.durability
    }

    pub(crate) fn catalog(&self) -> Result<MutexGuard<'_, Catalog>> {
        let mut catalog = lock(&self.0.catalog);
        catalog.connect(false)?;
        Ok(catalog)
    }

    pub(crate) fn create_warehouse(&self) -> Result<()> {
        disk::create_folder(&self.folders().journals())?;
        lock(&self.0.catalog).connect(true)
    }

    pub(crate) fn is_committed(&self, id: &str) -> Result<bool> {
        Ok(self.catalog()?.permanent().commits()?.iter().any(|committed| committed == id))
    }
}
