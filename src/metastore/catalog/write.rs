use std::sync::Arc;

use combdb_fs::disk::{Step, fault_point};
use combdb_fs::{IoContext, Location};
use rusqlite::{Params, params};

use super::{Catalog, Db, Definitions, TrashEntry, not_found};
use crate::error::refuse;
use crate::hive::Edit;
use crate::names::{check_database_name, check_table_name};
use crate::{Change, DEFAULT_DATABASE, Error, Partition, Result, Storage, Table, TableName, unix_time};

/// How long the trash keeps what is put in it.
const TRASH_SECONDS: i64 = 7 * 24 * 60 * 60;

/// What a commit writes to the catalog.
pub(crate) struct Update<'a> {
    pub changes: &'a [Change],
    /// Each with the table that it holds, if any.
    pub trashed: &'a [(Option<TableName>, TrashEntry)],
    /// Trash entries whose files have been deleted.
    pub emptied_trash: Vec<String>,
    /// Earlier commits whose journals are gone for good.
    pub settled_commits: Vec<String>,
    pub commit_id: Option<&'a str>,
}

impl Catalog {
    /// What a Hive metastore must be sent for these changes.
    pub fn edits_for(&self, changes: &[Change]) -> Result<Vec<Edit>> {
        self.hive.as_ref().map_or(Ok(Vec::new()), |hive| hive.edits_for(&self.parted(changes)?.1))
    }

    /// The changes for SQLite, and those for a Hive metastore.
    fn parted<'a>(&self, changes: &'a [Change]) -> Result<(Vec<&'a Change>, Vec<&'a Change>)> {
        let (mut own, mut hives, mut new_temporary) = (Vec::new(), Vec::new(), Vec::new());
        for change in changes {
            let is_own = match change {
                _ if self.hive.is_none() => true,
                Change::CreateTable(table) => {
                    new_temporary.extend(table.temporary.then_some(&table.name));
                    table.temporary
                }
                Change::AlterTable { name, .. }
                | Change::MoveTable { name, .. }
                | Change::DropTable { name, .. }
                | Change::ForgetTable(name)
                | Change::PutPartitions { table: name, .. }
                | Change::DropPartitions { table: name, .. }
                | Change::ForgetPartitions { table: name, .. } => {
                    new_temporary.contains(&name) || self.is_temporary(name)?
                }
                other => matches!(other, Change::EmptyTrash),
            };
            if is_own { own.push(change) } else { hives.push(change) }
        }
        Ok((own, hives))
    }

    /// The commit point.
    pub fn apply(&mut self, update: &Update) -> Result<()> {
        let creates_temporary = |change: &Change| matches!(change, Change::CreateTable(table) if table.temporary);
        if self.temporary.is_none() && update.changes.iter().any(creates_temporary) {
            self.temporary = Some(Db::in_memory(&self.own.folders, true)?);
        }
        let temporary = self.temporary.as_ref().map(Db::begin_write).transpose()?;
        let db = &self.own;
        let permanent = db.begin_write()?;
        for (_, entry) in update.trashed {
            let contents = serde_json::to_string(&entry.map_paths(|path| path.relative_to(&db.folders.root)))?;
            db.run("INSERT INTO trash VALUES (?, ?, ?)", params![entry.id, unix_time() + TRASH_SECONDS, contents])?;
        }
        self.parted(update.changes)?.0.into_iter().try_for_each(|change| self.apply_change(change, update))?;
        for id in &update.emptied_trash {
            db.run("DELETE FROM trash WHERE id = ?", [id])?;
        }
        if let Some(id) = update.commit_id {
            for settled in &update.settled_commits {
                db.run("DELETE FROM commits WHERE id = ?", [settled])?;
            }
            db.run("INSERT INTO commits VALUES (?)", [id])?;
        }
        fault_point(Step::TakesSpace).context("write", &db.folders.catalog())?;
        permanent.commit()?;
        Ok(temporary.map_or(Ok(()), rusqlite::Transaction::commit)?)
    }

    fn apply_change(&self, change: &Change, update: &Update) -> Result<()> {
        let db = &self.own;
        match change {
            Change::AddFiles { .. }
            | Change::EmptyFolder { .. }
            | Change::Export { .. }
            | Change::CreateFolder(_)
            | Change::Remove { .. }
            | Change::RemoveLoaded(_)
            | Change::Move { .. } => Ok(()),
            Change::CreateDatabase(database) => {
                check_database_name(&database.name)?;
                let row = [&database.name, &db.stored(&database.location)?, &serde_json::to_string(database)?];
                let added = db.run("INSERT OR IGNORE INTO databases VALUES (?, ?, ?)", row)?;
                ensure(added, || format!("Database {} already exists", database.name))
            }
            Change::AlterDatabase(database) => {
                self.check_database(&database.name)?;
                let row = [&db.stored(&database.location)?, &serde_json::to_string(database)?, &database.name];
                db.run("UPDATE databases SET location = ?, definition = ? WHERE name = ?", row).map(drop)
            }
            Change::DropDatabase(name) => {
                ensure(name != DEFAULT_DATABASE, || "The default database cannot be dropped".to_owned())?;
                self.check_database(name)?;
                for db in self.dbs() {
                    ensure(db.table_names(name)?.is_empty(), || format!("Database {name} is not empty"))?;
                }
                db.run("DELETE FROM databases WHERE name = ?", [name]).map(drop)
            }
            Change::CreateTable(table) => {
                let db = self.sqlite(table.temporary);
                self.check_new_name(table.temporary, &table.name)?;
                let sql = "INSERT INTO tables (database, name, location, definition) VALUES (?, ?, ?, ?)";
                let row =
                    params![table.name.database, table.name.table, db.stored_location(table)?, definition(table)?];
                db.run(sql, row).map(drop)
            }
            Change::AlterTable { name, table } => self.alter_table(name, table, false),
            Change::MoveTable { name, table } => self.alter_table(name, table, true),
            Change::DropTable { name, purge: _ } => {
                let db = self.sqlite_of(name)?;
                let id = db.existing_id(name)?;
                match update.trashed.iter().find(|(table, _)| table.as_ref() == Some(name)) {
                    Some((_, entry)) => db.run("UPDATE tables SET trash = ? WHERE id = ?", params![entry.id, id]),
                    None => db.run("DELETE FROM tables WHERE id = ?", [id]),
                }
                .map(drop)
            }
            Change::ForgetTable(name) => {
                let db = self.sqlite_of(name)?;
                db.run("DELETE FROM tables WHERE id = ?", [db.existing_id(name)?]).map(drop)
            }
            Change::UndropTable(name) => {
                self.check_new_name(false, name)?;
                let entry = self.existing_trash(name)?;
                db.run("UPDATE tables SET trash = NULL WHERE trash = ?", [&entry.id])?;
                // The entry's folders are empty now, and go as any expired ones do.
                db.run("UPDATE trash SET expires = 0 WHERE id = ?", [&entry.id]).map(drop)
            }
            Change::PutPartitions { table, partitions } => self.sqlite_of(table)?.put_partitions(table, partitions),
            Change::DropPartitions { table, partitions, purge: _ } => {
                self.sqlite_of(table)?.delete_partitions(table, partitions.iter().map(|partition| &partition.values))
            }
            Change::ForgetPartitions { table, values } => {
                self.sqlite_of(table)?.delete_partitions(table, values.iter())
            }
            Change::CreateFunction(function) => {
                self.check_database(&function.database)?;
                let row = [&function.database, &function.name, &serde_json::to_string(function)?];
                let added = db.run("INSERT OR IGNORE INTO functions VALUES (?, ?, ?)", row)?;
                ensure(added, || format!("Function {}.{} already exists", function.database, function.name))
            }
            Change::DropFunction { database, name } => {
                db.run("DELETE FROM functions WHERE database = ? AND name = ?", [database, name]).map(drop)
            }
            Change::EmptyTrash => db.run("UPDATE trash SET expires = 0", []).map(drop),
        }
    }

    pub fn existing_trash(&self, name: &TableName) -> Result<TrashEntry> {
        ensure(self.hive.is_none(), || {
            "UNDROP is not supported with a Hive metastore: see the notice of the DROP".into()
        })?;
        self.own.dropped_table(name)?.ok_or_else(|| Error::Refused(format!("Table {name} is not in the trash")))
    }

    fn check_database(&self, name: &str) -> Result<()> {
        ensure(self.permanent().database(name)?.is_some(), || format!("Database does not exist: {name}"))
    }

    pub fn check_new_name(&self, temporary: bool, name: &TableName) -> Result<()> {
        check_table_name(&name.table)?;
        self.check_database(&name.database)?;
        ensure(self.db(temporary).table(name)?.is_none(), || format!("Table {name} already exists"))
    }

    fn alter_table(&self, name: &TableName, table: &Table, folder_moves: bool) -> Result<()> {
        let db = self.sqlite_of(name)?;
        let (id, old) = (db.existing_id(name)?, db.existing_table(name)?);
        if table.name != *name {
            self.check_new_name(db.temporary, &table.name)?;
        }
        if table.location != old.location {
            let sql = "SELECT name, location FROM partitions WHERE table_id = ?";
            let partitions =
                db.all(sql, [id], |row| Ok((row.get::<_, String>(0)?, row.get::<_, Option<String>>(1)?)))?;
            for (name, stored) in partitions {
                let mut location = stored.map_or_else(|| old.location.join(&name), |stored| db.located_at(stored));
                if folder_moves && let Some(inside) = location.below(&old.location) {
                    location = table.location.join(inside);
                }
                let row = params![db.stored_partition_location(table, &name, &location)?, id, name];
                db.run("UPDATE partitions SET location = ? WHERE table_id = ? AND name = ?", row)?;
            }
        }
        let row = params![table.name.database, table.name.table, db.stored_location(table)?, definition(table)?, id];
        db.run("UPDATE tables SET database = ?, name = ?, location = ?, definition = ? WHERE id = ?", row).map(drop)
    }
}

impl Db {
    /// Whether any row changed.
    fn run(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)? > 0)
    }

    fn existing_id(&self, name: &TableName) -> Result<i64> {
        self.table_id(name)?.ok_or_else(|| not_found(name))
    }

    /// The commit then counts as never recorded.
    pub fn forget_commit(&self, id: &str) -> Result<()> {
        self.run("DELETE FROM commits WHERE id = ?", [id]).map(drop)
    }

    fn stored_location(&self, table: &Table) -> Result<Option<String>> {
        (!table.is_view()).then(|| self.stored(&table.location)).transpose()
    }

    fn stored_partition_location(&self, table: &Table, name: &str, location: &Location) -> Result<Option<String>> {
        (!table.is_view() && *location != table.location.join(name)).then(|| self.stored(location)).transpose()
    }

    fn put_partitions(&self, name: &TableName, partitions: &[Partition]) -> Result<()> {
        let (id, table) = (self.existing_id(name)?, self.existing_table(name)?);
        let mut last_storage: Option<(&Arc<Storage>, i64)> = None;
        for Partition { values, location, storage, properties, created } in partitions {
            ensure(table.is_partitioned() && values.len() == table.partition_columns.len(), || {
                format!("({}) is not a partition of {name}", values.join(", "))
            })?;
            let storage_id = match last_storage {
                Some((last, storage_id)) if Arc::ptr_eq(last, storage) || last == storage => storage_id,
                _ => last_storage.insert((storage, self.storage_id(id, storage)?)).1,
            };
            let name = table.partition_name(values);
            let location = self.stored_partition_location(&table, &name, location)?;
            let row = params![id, name, location, storage_id, created, serde_json::to_string(properties)?];
            self.run("INSERT OR REPLACE INTO partitions VALUES (?, ?, ?, ?, ?, ?)", row)?;
        }
        Ok(())
    }

    fn storage_id(&self, table_id: i64, storage: &Storage) -> Result<i64> {
        let row = params![table_id, definition(storage)?];
        let sql = "SELECT id FROM storages WHERE table_id = ? AND definition = ?";
        if let Some(id) = self.all(sql, row, |row| Ok(row.get(0)?))?.pop() {
            return Ok(id);
        }
        self.run("INSERT INTO storages (table_id, definition) VALUES (?, ?)", row)?;
        Ok(self.connection.last_insert_rowid())
    }

    fn delete_partitions<'a>(&self, name: &TableName, values: impl Iterator<Item = &'a Vec<String>>) -> Result<()> {
        let (id, table) = (self.existing_id(name)?, self.existing_table(name)?);
        for values in values {
            self.run(
                "DELETE FROM partitions WHERE table_id = ? AND name = ?",
                params![id, table.partition_name(values)],
            )?;
        }
        Ok(())
    }
}

/// The JSON reader limits nesting and the writer does not, so this makes sure that what is stored can be read.
fn definition(record: &impl serde::Serialize) -> Result<String> {
    let text = serde_json::to_string(record)?;
    match serde_json::from_str::<serde_json::Value>(&text) {
        Ok(_) => Ok(text),
        Err(_) => refuse("a column's type is nested too deeply for the catalog, which holds 40 levels of any kind"),
    }
}

fn ensure(condition: bool, otherwise: impl FnOnce() -> String) -> Result<()> {
    if condition { Ok(()) } else { refuse(otherwise()) }
}
