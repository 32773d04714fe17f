use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use combdb_fs::Location;
use rusqlite::{Params, Row, params};
use serde::de::DeserializeOwned;

use super::{Db, Definitions, Tenant, TrashEntry};
use crate::names::partition_values;
use crate::{Database, Function, Partition, Result, Storage, Table, TableName, unix_time};

/// Matches the folder `?1` and all that is inside it: `0` is the character after `/`.
const AT_OR_INSIDE: &str = "location >= ?1 AND location < ?1 || '0' AND (location = ?1 OR location >= ?1 || '/')";

fn json<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    Ok(serde_json::from_str(&row.get::<_, String>(column)?)?)
}

fn first_text(row: &Row) -> Result<String> {
    Ok(row.get(0)?)
}

fn table_name(row: &Row) -> Result<TableName> {
    Ok(TableName { database: row.get(0)?, table: row.get(1)? })
}

impl Definitions for Db {
    fn database(&self, name: &str) -> Result<Option<Database>> {
        self.one("SELECT location, definition FROM databases WHERE name = ?", [name], |row| {
            Ok(Database { name: name.to_owned(), location: self.located_at(first_text(row)?), ..json(row, 1)? })
        })
    }

    fn database_names(&self) -> Result<Vec<String>> {
        self.all("SELECT name FROM databases ORDER BY name", [], first_text)
    }

    fn databases_inside(&self, folder: &Location) -> Result<Vec<String>> {
        self.all(&format!("SELECT name FROM databases WHERE {AT_OR_INSIDE}"), [self.stored(folder)?], first_text)
    }

    fn table(&self, name: &TableName) -> Result<Option<Table>> {
        let sql = "SELECT location, definition FROM tables WHERE database = ? AND name = ? AND trash IS NULL";
        self.one(sql, [&name.database, &name.table], |row| {
            let location = row.get::<_, Option<String>>(0)?.map(|stored| self.located_at(stored));
            let location = location.unwrap_or_default();
            Ok(Table { name: name.clone(), location, temporary: self.temporary, ..json(row, 1)? })
        })
    }

    fn table_names(&self, database: &str) -> Result<Vec<String>> {
        self.all("SELECT name FROM tables WHERE database = ? AND trash IS NULL", [database], first_text)
    }

    fn partition_values(&self, table: &TableName) -> Result<Vec<Vec<String>>> {
        self.all("SELECT name FROM partitions WHERE table_id = ? ORDER BY name", [self.table_id(table)?], |row| {
            Ok(partition_values(&first_text(row)?))
        })
    }

    fn partitions(&self, table: &Table, values: &[Vec<String>]) -> Result<Vec<Partition>> {
        // One transaction takes SQLite's lock once.
        let _snapshot = self.connection.unchecked_transaction()?;
        let table_id = self.table_id(&table.name)?;
        let sql = "SELECT location, storage_id, created, properties FROM partitions WHERE table_id = ? AND name = ?";
        let mut storages: HashMap<i64, Arc<Storage>> = HashMap::new();
        let mut partitions = Vec::with_capacity(values.len());
        for values in values {
            let name = table.partition_name(values);
            partitions.extend(self.one(sql, params![table_id, name], |row| {
                let location = match row.get::<_, Option<String>>(0)? {
                    Some(stored) => self.located_at(stored),
                    None if table.is_view() => Default::default(),
                    None => table.location.join(&name),
                };
                let storage = match storages.entry(row.get(1)?) {
                    Entry::Occupied(known) => Arc::clone(known.get()),
                    Entry::Vacant(unknown) => {
                        let sql = "SELECT definition FROM storages WHERE id = ?";
                        let storage = self.one(sql, [unknown.key()], |row| json(row, 0))?;
                        Arc::clone(unknown.insert(storage.ok_or(rusqlite::Error::QueryReturnedNoRows)?))
                    }
                };
                Ok(Partition {
                    values: values.clone(),
                    location,
                    storage,
                    created: row.get(2)?,
                    properties: json(row, 3)?,
                })
            })?);
        }
        Ok(partitions)
    }

    fn has_partition_in_usual_folder(&self, table: &TableName) -> Result<bool> {
        let sql = "SELECT name FROM partitions WHERE table_id = ? AND location IS NULL LIMIT 1";
        Ok(self.one(sql, [self.table_id(table)?], first_text)?.is_some())
    }

    fn unusual_locations(&self, table: &TableName) -> Result<Vec<Location>> {
        let sql = "SELECT location FROM partitions WHERE table_id = ? AND location IS NOT NULL ORDER BY location";
        self.all(sql, [self.table_id(table)?], |row| Ok(self.located_at(first_text(row)?)))
    }

    fn tenants(&self, folder: &Location) -> Result<Vec<Tenant>> {
        let mut tenants = self.located(AT_OR_INSIDE, folder)?;
        for above in folder.ancestors().skip(1) {
            let below = folder.below(&above).map(|below| below.to_string_lossy().into_owned()).unwrap_or_default();
            let sql = format!(
                "SELECT database, tables.name, partitions.name FROM tables JOIN partitions ON table_id = id
                 WHERE tables.location = ?2 AND trash IS NULL AND partitions.location IS NULL AND {}",
                AT_OR_INSIDE.replace("location", "partitions.name")
            );
            tenants.extend(self.all(&sql, [below, self.stored(&above)?], |row| {
                let name: String = row.get(2)?;
                Ok(Tenant { table: table_name(row)?, location: above.join(&name), partition: Some(name) })
            })?);
        }
        Ok(tenants)
    }

    fn enclosing(&self, path: &Location) -> Result<Vec<Tenant>> {
        let above = path.ancestors().skip(1).map(|folder| self.located("location = ?1", &folder));
        Ok(above.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn functions(&self) -> Result<Vec<Function>> {
        self.all("SELECT definition FROM functions ORDER BY database, name", [], |row| json(row, 0))
    }

    fn function(&self, database: &str, name: &str) -> Result<Option<Function>> {
        self.one("SELECT definition FROM functions WHERE database = ? AND name = ?", [database, name], |row| {
            json(row, 0)
        })
    }
}

impl Db {
    pub(super) fn all<T>(&self, sql: &str, params: impl Params, map: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.connection.prepare_cached(sql)?.query_and_then(params, map)?.collect()
    }

    fn one<T>(&self, sql: &str, params: impl Params, map: impl FnMut(&Row) -> Result<T>) -> Result<Option<T>> {
        Ok(self.all(sql, params, map)?.pop())
    }

    pub(super) fn table_id(&self, name: &TableName) -> Result<Option<i64>> {
        let sql = "SELECT id FROM tables WHERE database = ? AND name = ? AND trash IS NULL";
        self.one(sql, [&name.database, &name.table], |row| Ok(row.get(0)?))
    }

    /// A table's folder, and those of its partitions that lie elsewhere. A view has none.
    pub(super) fn folders_of(&self, table: &TableName) -> Result<Vec<Location>> {
        let Some(top) = self.table(table)?.map(|table| table.location) else { return Ok(Vec::new()) };
        let mut folders = self.unusual_locations(table)?;
        folders.retain(|folder| !folder.is_within(&top));
        folders.extend((!top.is_nowhere()).then_some(top));
        Ok(folders)
    }

    /// The tables that have a folder at, inside or above any of these. Some are named more than once.
    pub(super) fn tables_in_or_around(&self, folders: &[Location]) -> Result<Vec<TableName>> {
        let _snapshot = self.connection.unchecked_transaction()?;
        let (mut tenants, mut above) = (Vec::new(), BTreeSet::new());
        for folder in folders.iter().flat_map(Location::spellings) {
            tenants.extend(self.located(AT_OR_INSIDE, &folder)?);
            above.extend(folder.ancestors().skip(1));
        }
        for folder in above {
            tenants.extend(self.located("location = ?1", &folder)?);
        }
        Ok(tenants.into_iter().map(|tenant| tenant.table).collect())
    }

    /// The tables and partitions whose stored locations meet a condition on `folder`.
    fn located(&self, condition: &str, folder: &Location) -> Result<Vec<Tenant>> {
        let sql = format!(
            "SELECT database, name, NULL, location FROM tables WHERE trash IS NULL AND {condition} UNION ALL
             SELECT database, tables.name, found.name, found.location
             FROM (SELECT * FROM partitions WHERE {condition}) AS found CROSS JOIN tables ON table_id = id
             WHERE trash IS NULL"
        );
        self.all(&sql, [self.stored(folder)?], |row| {
            let location = self.located_at(row.get::<_, String>(3)?);
            Ok(Tenant { table: table_name(row)?, partition: row.get(2)?, location })
        })
    }

    /// The entry of the table of this name that was dropped last, unless it has expired.
    pub fn dropped_table(&self, name: &TableName) -> Result<Option<TrashEntry>> {
        let sql = "SELECT trash.id, contents FROM tables JOIN trash ON trash.id = tables.trash
                   WHERE database = ? AND name = ? AND expires > ? ORDER BY trash.id DESC LIMIT 1";
        self.one(sql, params![name.database, name.table, unix_time()], |row| self.trash_entry(row))
    }

    pub fn trash_expired_before(&self, time: i64) -> Result<Vec<TrashEntry>> {
        self.all("SELECT id, contents FROM trash WHERE expires < ?", [time], |row| self.trash_entry(row))
    }

    fn trash_entry(&self, row: &Row) -> Result<TrashEntry> {
        Ok(TrashEntry { id: row.get(0)?, ..json(row, 1)? }.map_paths(|stored| stored.absolute_from(&self.folders.root)))
    }

    pub fn commits(&self) -> Result<Vec<String>> {
        self.all("SELECT id FROM commits", [], first_text)
    }
}
