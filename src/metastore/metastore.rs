use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use combdb_fs::{Confinement, FileSystem, Location, disk};
use combdb_threads::lock;

use crate::catalog::Catalog;
use crate::commit::{Guards, WorkFolder};
use crate::error::refuse;
use crate::folders::Folders;
use crate::hive::HiveCatalog;
use crate::names::{check_database_name, check_table_name, folder_name};
use crate::{
    ColumnStatistics, Condition, Database, Durability, Error, Function, HiveMetastore, Partition, Result, Table,
    TableName, Transaction, Waiter,
};

/// What a [`Metastore`] is opened on.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The warehouse's folder. Beside `hive`, it holds only locks, journals and temporary tables.
    pub root: PathBuf,
    pub durability: Durability,
    /// Takes the place of the warehouse's own catalog.
    pub hive: Option<HiveMetastore>,
    pub is_read_only: bool,
}

/// One session's view of a warehouse. Clones share it; its temporary tables go when the last clone does.
#[derive(Clone)]
pub struct Metastore(Arc<Shared>);

struct Shared {
    folders: Folders,
    setup: Setup,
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
    pub fn open(setup: Setup) -> Result<Self> {
        let folders = Folders { root: disk::real_path(&setup.root)? };
        let catalog = Mutex::new(Catalog::open(&folders, setup.durability, setup.hive.clone().map(HiveCatalog::new))?);
        Ok(Self(Arc::new(Shared { folders, setup, catalog, scratch: Mutex::default() })))
    }

    pub fn setup(&self) -> &Setup {
        &self.0.setup
    }

    pub fn hive(&self) -> Option<&HiveMetastore> {
        self.setup().hive.as_ref()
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
        lock(&self.0.catalog).hive().inspect(|hive| hive.begin(Some(waiter.is_cancelled.clone())));
        Transaction::new(self.clone(), files, waiter)
    }

    /// What a Hive metastore has answered is remembered until the next statement. Call this before a look between two.
    pub fn look_anew(&self) {
        lock(&self.0.catalog).hive().inspect(|hive| hive.begin(None));
    }

    /// Forgets what was seen before these tables were locked.
    pub(crate) fn look_anew_for_writing(&self, tables: &[TableName]) -> Result<()> {
        self.catalog()?.hive().inspect(|hive| hive.begin_writing(tables));
        Ok(())
    }

    pub(crate) fn look_anew_at(&self, table: &TableName) -> Result<()> {
        self.catalog()?.hive().inspect(|hive| hive.forget(table));
        Ok(())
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

    /// The values of all the partitions that meet a condition, and perhaps of others. `None` if the catalog is no
    /// quicker at that than at [`Self::partition_values`].
    pub fn values_meeting(&self, table: &Table, condition: &Condition) -> Result<Option<Vec<Vec<String>>>> {
        self.catalog()?
            .hive()
            .filter(|_| !table.temporary)
            .map_or(Ok(None), |hive| hive.values_meeting(table, condition))
    }

    /// What other engines have stored in a Hive metastore about columns of a table, or of its partition with `values`.
    pub fn column_statistics(
        &self,
        table: &Table,
        values: &[String],
        names: &[String],
    ) -> Result<Vec<ColumnStatistics>> {
        let catalog = self.catalog()?;
        catalog.hive().filter(|_| !table.temporary).map_or(Ok(Vec::new()), |hive| hive.statistics(table, values, names))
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
        self.catalog()?.permanent().function(database, name)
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
        if !temporary && database.location.is_nowhere() {
            return refuse(format!("the database {} is in a store that combdb does not support", name.database));
        } else if !temporary {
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
        let warehouse =
            self.hive().map_or_else(|| Location::Local(self.root().into()), |hive| hive.warehouse().clone());
        if warehouse.is_nowhere() {
            return refuse("the metastore's warehouse is in a store that combdb does not support");
        }
        Ok(warehouse.join(format!("{}.db", folder_name(name))))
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
        self.setup().durability
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.setup().is_read_only
    }

    pub fn check_may_write(&self) -> Result<()> {
        if self.is_read_only() {
            refuse("the session is read-only, and this statement would make a change")
        } else {
            Ok(())
        }
    }

    pub(crate) fn check_may_settle(&self, table: &TableName) -> Result<()> {
        if self.is_read_only() {
            return refuse(format!(
                "a write to {table} was cut off: to settle it, query the table once without --read-only"
            ));
        }
        Ok(())
    }

    pub(crate) fn catalog(&self) -> Result<MutexGuard<'_, Catalog>> {
        let mut catalog = lock(&self.0.catalog);
        catalog.connect(false)?;
        Ok(catalog)
    }

    pub(crate) fn create_warehouse(&self) -> Result<()> {
        self.check_may_write()?;
        disk::create_folder(&self.folders().journals())?;
        lock(&self.0.catalog).connect(true)
    }

    pub(crate) fn is_committed(&self, id: &str) -> Result<bool> {
        Ok(self.catalog()?.own().commits()?.iter().any(|committed| committed == id))
    }
}
