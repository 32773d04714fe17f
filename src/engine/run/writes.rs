//! All that one statement writes.

use std::collections::{BTreeMap, HashSet};

use combdb_formats::{Container, FileFormat};
use combdb_fs::Location;
use combdb_iceberg::Content;
use combdb_metastore::{Change, Table, TableName};
use combdb_planner::WritePlan;

use super::automatic_compaction::compact_if_due;
use super::{Prepared, Runner};
use crate::base::Statement;
use crate::table::iceberg::Iceberg;
use crate::table::{Layout, Mode, acid, manifests, partitions, removal};
use crate::write::shape::{bucketed, converted};
use crate::write::{IcebergWrite, Replaced, Sink, Staged, Staging, TableWrite};
use crate::{Error, Result, table};

/// Every branch is prepared before any runs, so that all of them read the tables as they were.
pub(crate) struct Writes<'a> {
    runner: Runner<'a>,
    tables: BTreeMap<TableName, TableWrite>,
    icebergs: BTreeMap<TableName, IcebergWrite>,
    branches: Vec<(Prepared, Sink, Destination)>,
    changes: Vec<Change>,
}

enum Destination {
    Table { name: TableName, fixed: Vec<String>, mode: Mode },
    Iceberg(TableName, Replaced),
    Directory(Location),
}

impl<'a> Writes<'a> {
    pub fn new(runner: Runner<'a>) -> Self {
        Self { runner, tables: BTreeMap::new(), icebergs: BTreeMap::new(), branches: Vec::new(), changes: Vec::new() }
    }

    /// Files that come in as they are, for the partition with these values. `changes` remove them from where they were.
    pub fn load(&mut self, table: Table, values: Vec<String>, mode: Mode, staged: Vec<Staged>, changes: Vec<Change>) {
        let mut write = TableWrite::new(table, false);
        write.add_loaded(values, mode, staged);
        self.tables.insert(write.table.name.clone(), write);
        self.changes.extend(changes);
    }

    /// The table comes into being with its rows. The one that it replaces is dropped in the same commit.
    pub fn create(&mut self, table: &Table, rows: WritePlan, replaced: Option<&Table>) -> Result<()> {
        let mut write = TableWrite::new(table.clone(), true);
        if let Some(old) = replaced {
            self.changes.push(removal::drop_table(old, false));
            let users = self.runner.statement.metastore.tables_using(&old.location)?;
            write.gets_empty_folder =
                old.owns_files() && old.location == table.location && users.iter().all(|user| *user == old.name);
        }
        self.tables.insert(table.name.clone(), write);
        self.add_to_table(table, converted(self.runner.statement, table, rows)?, Vec::new(), Mode::Append)
    }

    /// `fixed` are the values of the static partition columns.
    pub fn add_to_table(&mut self, table: &Table, rows: WritePlan, fixed: Vec<String>, mode: Mode) -> Result<()> {
        let statement = self.runner.statement;
        manifests::check_takes_rows(table, &table.storage)?;
        Container::from_classes(&table.storage.input_format, &table.storage.output_format)?;
        let write = self.tables.entry(table.name.clone()).or_insert_with(|| TableWrite::new(table.clone(), false));
        let rows = if mode == Mode::Delete { rows } else { bucketed(statement, table, rows)? };
        let sink = write.sink(statement, &rows, &fixed, mode)?;
        let destination = Destination::Table { name: table.name.clone(), fixed, mode };
        self.branches.push((self.runner.prepare(rows.plan)?, sink, destination));
        Ok(())
    }

    /// The rows have all the table's columns, or are the ids of rows to delete. A table that is new is created with them.
    pub fn add_to_iceberg(
        &mut self,
        iceberg: &Iceberg,
        rows: WritePlan,
        content: Content,
        replaced: Replaced,
    ) -> Result<&mut IcebergWrite> {
        let name = &iceberg.table.name;
        let write = self.icebergs.entry(name.clone()).or_insert_with(|| IcebergWrite::new(iceberg.clone()));
        let sink = write.sink(self.runner.statement, content, rows.reducers)?;
        self.branches.push((self.runner.prepare(rows.plan)?, sink, Destination::Iceberg(name.clone(), replaced)));
        Ok(write)
    }

    /// These are committed with the rows, and before them.
    pub fn also(&mut self, changes: Vec<Change>) {
        self.changes.extend(changes);
    }

    /// Each folder gets one file, however large, from the branches that have been added.
    pub fn keep_to_one_file(&mut self) {
        self.branches.iter_mut().for_each(|(_, sink, _)| sink.least_part_bytes = u64::MAX);
    }

    /// Drops those partitions of a written table whose values start with `fixed`, unless the statement gives them rows.
    pub fn drop_unwritten(&mut self, table: &TableName, fixed: Vec<String>) {
        if let Some(write) = self.tables.get_mut(table) {
            write.replaced.push(fixed);
        }
    }

    pub fn add_to_directory(&mut self, folder: Location, format: FileFormat, rows: WritePlan) -> Result<()> {
        let statement = self.runner.statement;
        statement.metastore.check_export(statement.files(), &folder)?;
        let staging = Staging::new(statement, format, &folder)?;
        let sink = Sink { files: rows.reducers, is_distributed: rows.is_distributed, ..Sink::new(statement, staging) };
        self.branches.push((self.runner.prepare(rows.plan)?, sink, Destination::Directory(folder)));
        Ok(())
    }

    pub fn run_and_commit(mut self) -> Result<()> {
        let statement = self.runner.statement;
        statement.transaction.finish_listing();
        let (mut changes, mut summary) = (self.changes, Vec::new());
        for (rows, sink, destination) in self.branches {
            let staged = self.runner.stage(rows, &sink)?;
            match destination {
                Destination::Table { name, fixed, mode } => {
                    let Some(write) = self.tables.get_mut(&name) else { continue };
                    check_partitions(statement, &write.table, &fixed, mode, &staged)?;
                    write.add(&fixed, mode, staged)?;
                }
                Destination::Iceberg(name, replaced) => {
                    let Some(write) = self.icebergs.get_mut(&name) else { continue };
                    write.add(sink, replaced, staged);
                }
                Destination::Directory(folder) => {
                    let mut parts = staged.into_iter().map(|part| part.folder);
                    changes.extend(parts.next().map(|staged| Change::Export { staged, folder: folder.clone() }));
                    changes.extend(parts.map(|staged| Change::AddFiles { staged, folder: folder.clone() }));
                }
            }
        }
        let mut to_compact = Vec::new();
        for (name, write) in self.tables {
            summary.push(format!("Loading data to table {name}"));
            if Layout::of(&write.table).is_transactional() {
                to_compact.push((name, write.partitions()));
            }
            let count = changes.len();
            write.finish(statement, &mut changes, &mut summary)?;
            let (earlier, own) = changes.split_at(count);
            check_outputs_apart(earlier, own)?;
            check_outputs_apart(own, earlier)?;
        }
        for (name, write) in self.icebergs {
            summary.push(format!("Loading data to table {name}"));
            changes.extend(write.finish(statement)?);
        }
        table::commit(statement, changes)?;
        summary.iter().for_each(|line| statement.info(line));
        for (name, partitions) in to_compact {
            // The statement has succeeded, whatever becomes of this.
            if let Err(error) = compact_if_due(statement, &name, &partitions) {
                statement.warn(&format!("{name} was not compacted: {}", error.message()));
            }
        }
        Ok(())
    }
}

/// Two tables may share a folder. Then an overwrite of one would take the rows that the statement gives the other.
fn check_outputs_apart(overwriting: &[Change], adding: &[Change]) -> Result<()> {
    let mut emptied = HashSet::new();
    for change in overwriting {
        if let Change::EmptyFolder { folder, .. } = change {
            emptied.insert(folder);
        }
    }
    for change in adding {
        if let Change::AddFiles { folder, .. } = change
            && folder.ancestors().any(|above| emptied.contains(&above))
        {
            let message = format!("The same output cannot be present multiple times: {folder}");
            return Err(Error::semantic(message).with_code(10087));
        }
    }
    Ok(())
}

/// Refuses existing partitions that cannot take what a branch has staged for them, and guards its deletes.
fn check_partitions(
    statement: &Statement,
    table: &Table,
    fixed: &[String],
    mode: Mode,
    staged: &[Staged],
) -> Result<()> {
    if mode == Mode::Overwrite {
        return Ok(());
    }
    let values: Vec<_> = staged.iter().map(|staged| [fixed, &staged.dynamic_values].concat()).collect();
    let written = partitions::with_values(&statement.metastore, table, &values)?;
    if mode == Mode::Delete {
        let folders: BTreeMap<_, _> = values.iter().zip(staged.iter().map(|it| &it.folder)).collect();
        let deletes: Vec<_> = written.iter().filter_map(|it| Some((it, *folders.get(&it.values)?))).collect();
        return acid::guard_deletes(statement, table, &deletes);
    }
    written.iter().try_for_each(|partition| manifests::check_takes_rows(table, &partition.storage))
}
