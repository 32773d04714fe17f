//! Turns a statement's changes into edits. Other engines take none of our locks, so each record is fetched again: what
//! they have done to its properties is kept, and a change to its definition fails the statement.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::calls::PAGE;
use super::resume::{Edit, Pair};
use super::{HiveCatalog, convert, merge, records, spark};
use crate::catalog::{Definitions, not_found};
use crate::error::refuse;
use crate::model::iceberg_pointer;
use crate::names::{check_database_name, folder_name};
use crate::{Change, Database, Error, Partition, Properties, Result, Table, TableKind, TableName, check_table_name};

struct Planner<'a> {
    hive: &'a HiveCatalog,
    edits: Vec<Edit>,
    /// The tables as the edits so far will leave them.
    tables: HashMap<TableName, Option<(records::Table, Table)>>,
    /// The tables that this commit creates, each with the place of its edit.
    created: HashMap<TableName, usize>,
    changes_rows: bool,
}

impl HiveCatalog {
    pub fn edits_for(&self, changes: &[&Change]) -> Result<Vec<Edit>> {
        use Change::{AddFiles, EmptyFolder, Remove};
        let changes_rows = changes.iter().any(|it| matches!(it, AddFiles { .. } | EmptyFolder { .. } | Remove { .. }));
        let (edits, tables, created) = Default::default();
        let mut planner = Planner { hive: self, edits, tables, created, changes_rows };
        changes.iter().try_for_each(|change| planner.add(change))?;
        // These cannot be taken back, so whatever else may be refused comes first.
        planner.edits.sort_by_key(Edit::swaps_metadata);
        Ok(planner.edits)
    }
}

fn conflict<T>(what: impl std::fmt::Display) -> Result<T> {
    refuse(format!("another engine has changed {what} while this statement ran; try again"))
}

fn about(table: &TableName) -> impl Fn(String) -> Error {
    move |cause| Error::Refused(format!("{table} {cause}"))
}

/// Those that say which lines of a file are rows.
fn skips_differ(a: &Properties, b: &Properties) -> bool {
    let is_skip = |(key, _): &(&String, &String)| key.starts_with("skip.");
    !a.iter().filter(is_skip).eq(b.iter().filter(is_skip))
}

impl Planner<'_> {
    fn add(&mut self, change: &Change) -> Result<()> {
        let (hive, client) = (self.hive, &self.hive.client);
        let edit = match change {
            Change::CreateDatabase(database) => {
                check_database_name(&database.name)?;
                if hive.database(&database.name)?.is_some() {
                    return refuse(format!("Database {} already exists", database.name));
                }
                Edit::Database(Pair::new(convert::change_database(Default::default(), &Database::default(), database)))
            }
            Change::AlterDatabase(new) => {
                let (before, old) = (self.database(&new.name)?, hive.database(&new.name)?.unwrap_or_default());
                Edit::Database(Pair::changed(before.clone(), convert::change_database(before, &old, new)))
            }
            Change::DropDatabase(name) => {
                for function in hive.answered(client.get_function_names(name))? {
                    self.add(&Change::DropFunction { database: name.clone(), name: function })?;
                }
                Edit::Database(Pair::gone(self.database(name)?))
            }
            Change::CreateFunction(function) if function.digests.is_none() => {
                return refuse("a server's clients cannot create functions in a Hive metastore");
            }
            Change::CreateFunction(function) => {
                if hive.function(&function.database, &function.name)?.is_some() {
                    return refuse(format!("Function {}.{} already exists", function.database, function.name));
                }
                self.database(&function.database)?;
                Edit::Function(Pair::new(convert::new_function(function, &client.server.user)))
            }
            Change::DropFunction { database, name } => match hive.answered(client.get_function(database, name))? {
                Some(function) => Edit::Function(Pair::gone(function)),
                None => return Ok(()),
            },
            Change::CreateTable(table) => return self.create_table(table),
            Change::AlterTable { name, table } => return self.alter_table(name, table, false),
            Change::MoveTable { name, table } => return self.alter_table(name, table, true),
            Change::DropTable { name, .. } | Change::ForgetTable(name) => return self.drop_table(name),
            Change::PutPartitions { table, partitions } => return self.put_partitions(table, partitions),
            Change::DropPartitions { table, partitions, .. } => {
                return self.drop_partitions(table, partitions.iter().map(|partition| &partition.values));
            }
            Change::ForgetPartitions { table, values } => return self.drop_partitions(table, values.iter()),
            _ => return Ok(()),
        };
        self.edits.push(edit);
        Ok(())
    }

    fn database(&self, name: &str) -> Result<records::Database> {
        let missing = || Error::Refused(format!("Database does not exist: {name}"));
        self.hive.answered(self.hive.client.get_database(name))?.ok_or_else(missing)
    }

    /// Its record as it is now, and its model as the statement has seen it.
    fn table(&mut self, name: &TableName) -> Result<(records::Table, Table)> {
        if !self.tables.contains_key(name) {
            let seen = self.hive.existing_table(name)?;
            let Some((record, now)) = self.hive.fetch_table(name)? else { return conflict(name) };
            let (properties, constraints) = (seen.properties.clone(), seen.constraints.clone());
            if seen != (Table { properties, constraints, owner: seen.owner.clone(), ..now }) {
                return conflict(name);
            }
            self.tables.insert(name.clone(), Some((record, seen)));
        }
        self.tables[name].clone().ok_or_else(|| not_found(name))
    }

    fn create_table(&mut self, table: &Table) -> Result<()> {
        check_table_name(&table.name.table)?;
        check_kind(table)?;
        let mut record = convert::new_table(table).map_err(about(&table.name))?;
        merge::doubt_if_empty(&mut record.parameters);
        spark::disown_without_path(&mut record);
        let model = Table { properties: record.parameters.clone(), ..table.clone() };
        self.tables.insert(table.name.clone(), Some((record.clone(), model)));
        let edit = Edit::Table { pair: Pair::new(record), partitions: Vec::new() };
        match self.created.get(&table.name) {
            Some(place) => self.edits[*place] = edit,
            None => {
                self.created.insert(table.name.clone(), self.edits.len());
                self.edits.push(edit);
            }
        }
        Ok(())
    }

    fn alter_table(&mut self, name: &TableName, new: &Table, folder_moves: bool) -> Result<()> {
        if self.created.contains_key(name) {
            return self.create_table(new);
        }
        let (before, mut old) = self.table(name)?;
        self.check_writable(&old)?;
        if iceberg_pointer(&before.parameters) != iceberg_pointer(&old.properties) {
            return conflict(name);
        }
        if old.materialized.is_none() {
            check_kind(new)?;
        }
        if new.name != *name {
            self.check_rename(&old, new)?;
        }
        let mut new = new.clone();
        for kept in self.hive.seen.borrow().constraints.get(name).into_iter().flatten() {
            let [was, is] =
                [&mut old, &mut new].map(|it| Vec::from_iter(it.constraints.extract_if(.., |it| it.name == *kept)));
            if was != is {
                return refuse(format!("only Hive can change the constraint {kept} of {name}"));
            }
        }
        let theirs = convert::table(&before, self.hive.metastore.spark_formats).properties;
        let mut after = convert::change_table(before.clone(), &old, &new).map_err(about(name))?;
        let reads_other_rows = new.storage != old.storage || (new.location != old.location && !folder_moves);
        self.settle_statistics(&mut after.parameters, [&theirs, &old.properties, &new.properties], reads_other_rows);
        let moved = if folder_moves { self.moved_partitions(&old, &new)? } else { Vec::new() };
        self.tables.insert(name.clone(), None);
        self.edits.push(Edit::Table { pair: Pair::changed(before, after.clone()), partitions: Vec::new() });
        self.push_pages(&new.name, moved);
        self.tables.insert(new.name.clone(), Some((after, new)));
        Ok(())
    }

    fn check_writable(&self, table: &Table) -> Result<()> {
        if let Some(obstacle) = spark::obstacle_to_writing(&table.properties).filter(|_| self.changes_rows) {
            return refuse(format!("{} {obstacle}", table.name));
        }
        table.check_usable()
    }

    fn check_rename(&self, old: &Table, new: &Table) -> Result<()> {
        check_table_name(&new.name.table)?;
        let usual = self.hive.database(&old.name.database)?.map(|it| it.location.join(folder_name(&old.name.table)));
        if old.kind == TableKind::Managed && new.location == old.location && usual.as_ref() == Some(&old.location) {
            return refuse(format!(
                "the metastore would move the folder of {}, which another table uses or which is in another store: make \
                 the table EXTERNAL first",
                old.name
            ));
        }
        Ok(())
    }

    /// The properties are those that the metastore has now, those that the statement saw, and those that it made.
    fn settle_statistics(
        &self,
        parameters: &mut Properties,
        [theirs, old, new]: [&Properties; 3],
        reads_other_rows: bool,
    ) {
        let was_counted = self.changes_rows && new.contains_key("numRows");
        if theirs != old || (!was_counted && (reads_other_rows || skips_differ(old, new))) {
            merge::doubt_statistics(parameters);
        } else if self.changes_rows {
            merge::forget_unkept_statistics(parameters);
        }
    }

    fn all_partitions(&self, table: &Table) -> Result<Vec<records::Partition>> {
        if !table.is_partitioned() {
            return Ok(Vec::new());
        }
        let (client, name) = (&self.hive.client, &table.name);
        self.hive
            .answered(client.get_partition_names(name, None).and_then(|all| client.get_partitions_by_names(name, &all)))
    }

    /// Those in the table's folder, which goes with its name.
    fn moved_partitions(&self, old: &Table, new: &Table) -> Result<Vec<Pair<records::Partition>>> {
        let moved = |record: records::Partition| {
            let before =
                records::Partition { database: new.name.database.clone(), table: new.name.table.clone(), ..record };
            let mut after = before.clone();
            let storage = after.storage.as_mut()?;
            storage.location =
                convert::uri(&new.location.join(convert::location_of(storage).ok()?.below(&old.location)?));
            Some(Pair::changed(before, after))
        };
        Ok(self.all_partitions(old)?.into_iter().filter_map(moved).collect())
    }

    fn drop_table(&mut self, name: &TableName) -> Result<()> {
        let (record, table) = self.table(name)?;
        if table.owns_files() {
            table.check_usable()?;
        }
        self.edits.push(Edit::Table { pair: Pair::gone(record), partitions: self.all_partitions(&table)? });
        self.tables.insert(name.clone(), None);
        Ok(())
    }

    fn fetch_partitions<'a>(
        &self,
        table: &Table,
        values: impl Iterator<Item = &'a Vec<String>>,
    ) -> Result<HashMap<Vec<String>, records::Partition>> {
        if self.created.contains_key(&table.name) {
            return Ok(HashMap::new());
        }
        let names: Vec<_> = values.map(|values| table.partition_name(values)).collect();
        let records = self.hive.answered(self.hive.client.get_partitions_by_names(&table.name, &names))?;
        Ok(records.into_iter().map(|record| (record.values.clone(), record)).collect())
    }

    fn put_partitions(&mut self, name: &TableName, partitions: &[Partition]) -> Result<()> {
        let (record, table) = self.table(name)?;
        self.check_writable(&table)?;
        let mut stored = self.fetch_partitions(&table, partitions.iter().map(|partition| &partition.values))?;
        let (mut added, mut changed, mut storages) = (Vec::new(), Vec::new(), Vec::<Arc<_>>::new());
        let seen = self.hive.seen.borrow();
        let seen_here = seen.partitions.get(name).filter(|_| !self.created.contains_key(name));
        for new in partitions {
            let what = || format!("the partition {} of {name}", table.partition_name(&new.values));
            match (stored.remove(&new.values), seen_here.and_then(|seen| seen.by_values.get(&new.values))) {
                (None, None | Some(None)) => {
                    let mut after = convert::new_partition(&record, &table, new);
                    merge::doubt_if_empty(&mut after.parameters);
                    added.push(Pair::new(after));
                }
                (Some(before), Some(Some(old))) => {
                    let theirs = convert::partition(&table, &before, &mut storages).map_err(about(name))?;
                    let has_own_storage = !spark::is_data_source(&table.properties) && !table.is_view();
                    if theirs.location != old.location || (has_own_storage && theirs.storage != old.storage) {
                        return conflict(what());
                    }
                    let mut after = convert::change_partition(before.clone(), &table, old, new);
                    let reads_other_rows = new.storage != old.storage || new.location != old.location;
                    let properties = [&theirs.properties, &old.properties, &new.properties];
                    self.settle_statistics(&mut after.parameters, properties, reads_other_rows);
                    changed.push(Pair::changed(before, after));
                }
                // Another engine has added the same partition, and the files of both are in it.
                (Some(before), _) if self.changes_rows => {
                    let theirs = convert::partition(&table, &before, &mut storages).map_err(about(name))?;
                    if (&theirs.location, &theirs.storage) != (&new.location, &new.storage) {
                        return conflict(what());
                    }
                    let mut after = before.clone();
                    merge::doubt_statistics(&mut after.parameters);
                    changed.push(Pair::changed(before, after));
                }
                _ => return conflict(what()),
            }
        }
        drop(seen);
        let changes_rows = self.changes_rows || !added.is_empty();
        self.push_pages(name, added);
        self.push_pages(name, changed);
        if changes_rows { self.forget_totals(name) } else { Ok(()) }
    }

    fn drop_partitions<'a>(&mut self, name: &TableName, values: impl Iterator<Item = &'a Vec<String>>) -> Result<()> {
        let (_, table) = self.table(name)?;
        table.check_usable()?;
        let values: HashSet<_> = values.collect();
        let stored = self.fetch_partitions(&table, values.into_iter())?;
        self.push_pages(name, stored.into_values().map(Pair::gone).collect());
        self.forget_totals(name)
    }

    /// Spark and Impala keep statistics for the whole of a partitioned table.
    fn forget_totals(&mut self, name: &TableName) -> Result<()> {
        let (before, table) = self.table(name)?;
        let mut after = before.clone();
        merge::doubt_statistics(&mut after.parameters);
        if after != before {
            self.tables.insert(name.clone(), Some((after.clone(), table)));
            self.edits.push(Edit::Table { pair: Pair::changed(before, after), partitions: Vec::new() });
        }
        Ok(())
    }

    fn push_pages(&mut self, table: &TableName, pairs: Vec<Pair<records::Partition>>) {
        self.edits
            .extend(pairs.chunks(PAGE).map(|page| Edit::Partitions { table: table.clone(), pairs: page.to_vec() }));
    }
}

fn check_kind(table: &Table) -> Result<()> {
    if table.has_flag("transactional") {
        refuse(format!("{} cannot be transactional: in a Hive metastore, only Hive can write such a table", table.name))
    } else if table.materialized.is_some() {
        refuse("combdb cannot create a materialized view in a Hive metastore: use CREATE TABLE ... AS")
    } else {
        Ok(())
    }
}
