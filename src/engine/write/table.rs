//! All that one statement writes to one table.

use std::collections::BTreeMap;
use std::sync::Arc;

use combdb_formats::{Container, SerDe};
use combdb_fs::FileSystem;
use combdb_metastore::{Change, Partition, PartitionFolders, Storage, Table, unix_time};
use combdb_planner::WritePlan;

use super::{Sink, Staged, Staging};
use crate::base::Statement;
use crate::table::{Landings, Mode, Statistics, file_format, partitions, removal};
use crate::{Error, Result};

pub(crate) struct TableWrite {
    pub table: Table,
    /// The table is created by this statement.
    is_new: bool,
    /// The same commit first removes all that its folder holds.
    pub gets_empty_folder: bool,
    /// The partitions whose values start with one of these are dropped, unless they are written.
    pub replaced: Vec<Vec<String>>,
    /// By partition values; a table without partitions has one entry, under none.
    folders: BTreeMap<Vec<String>, Vec<(Mode, Staged)>>,
    landings: Landings,
}

impl TableWrite {
    pub fn new(table: Table, is_new: bool) -> Self {
        Self {
            landings: Landings::new(&table),
            table,
            is_new,
            gets_empty_folder: false,
            replaced: Vec::new(),
            folders: BTreeMap::new(),
        }
    }

    /// Where the rows of one branch go. `fixed` are the values of its static partition columns.
    pub fn sink(&mut self, statement: &Statement, rows: &WritePlan, fixed: &[String], mode: Mode) -> Result<Sink> {
        let reachable = self.reachable(statement, fixed)?;
        let versioned = self.landings.next(statement, &mut self.table, &reachable, mode)?;
        let table = &self.table;
        let staging =
            |storage: &Storage, folder| Staging::new(statement, file_format(statement, table, storage)?, folder);
        let mut exceptions = Vec::new();
        for folder in &reachable {
            let storage = self.storage_for(&folder.storage, mode);
            if storage != table.storage || !folder.location.is_within(&table.location) {
                exceptions.push((folder.values[fixed.len()..].to_vec(), staging(&storage, &folder.location)?));
            }
        }
        Ok(Sink {
            exceptions,
            dynamic_columns: rows.dynamic_columns.clone(),
            files: rows.reducers,
            is_distributed: rows.is_distributed,
            versioned,
            ..Sink::new(statement, staging(&table.storage, &table.location)?)
        })
    }

    /// The existing partitions that a branch could write to.
    fn reachable(&self, statement: &Statement, fixed: &[String]) -> Result<Vec<Partition>> {
        let metastore = &statement.metastore;
        if self.is_new {
            return Ok(Vec::new());
        }
        let is_static = fixed.len() == self.table.partition_columns.len();
        let mut values = if is_static { vec![fixed.to_vec()] } else { metastore.partition_values(&self.table)? };
        values.retain(|values| values.starts_with(fixed));
        partitions::with_values(metastore, &self.table, &values)
    }

    pub fn add(&mut self, fixed: &[String], mode: Mode, staged: Vec<Staged>) -> Result<()> {
        let values = |staged: &Staged| [fixed, &staged.dynamic_values].concat();
        let mut earlier = staged.iter().filter_map(|staged| self.folders.get(&values(staged))).flatten();
        if earlier.any(|(other, _)| [mode, *other].contains(&Mode::Overwrite)) {
            let message = format!("The same output cannot be present multiple times: {}", self.table.name);
            return Err(Error::semantic(message).with_code(10087));
        }
        staged.into_iter().for_each(|staged| self.folders.entry(values(&staged)).or_default().push((mode, staged)));
        Ok(())
    }

    pub fn add_loaded(&mut self, values: Vec<String>, mode: Mode, staged: Vec<Staged>) {
        self.folders.insert(values, staged.into_iter().map(|staged| (mode, staged)).collect());
    }

    /// Those that have been written.
    pub fn partitions(&self) -> Vec<Vec<String>> {
        self.folders.keys().cloned().collect()
    }

    /// Appends what is to be committed to `changes`, and Hive's lines about it to `summary`.
    pub fn finish(mut self, statement: &Statement, changes: &mut Vec<Change>, summary: &mut Vec<String>) -> Result<()> {
        let (mut moves, mut parts) = (self.drop_unwritten(statement)?, Vec::new());
        let folders = std::mem::take(&mut self.folders);
        let mut places = partitions::folders(statement, &self.table);
        let unfilled =
            folders.iter().map(|(values, branches)| self.partition(statement, &mut places, values, branches));
        let unfilled: Vec<_> = unfilled.collect::<Result<_>>()?;
        let keeps_files = |branches: &Vec<(Mode, Staged)>| branches.iter().all(|(mode, _)| *mode != Mode::Overwrite);
        let kept = unfilled.iter().zip(folders.values()).filter(|(_, branches)| keeps_files(branches));
        let files = statement.files().with_listed(kept.map(|(part, _)| &part.location))?;
        for (mut part, (values, branches)) in unfilled.into_iter().zip(folders) {
            summary.push(self.fill(&files, &mut part, branches, &mut moves)?.describe(&self.table, &values));
            parts.push(part);
        }
        if self.is_new {
            changes.push(Change::CreateTable(self.table.clone()));
        } else if self.table.is_partitioned() && self.landings.has_taken_a_write_id() {
            changes.push(Change::AlterTable { name: self.table.name.clone(), table: self.table.clone() });
        }
        changes.extend(moves);
        changes.extend((!parts.is_empty()).then(|| partitions::save(self.table, parts)));
        Ok(())
    }

    fn drop_unwritten(&self, statement: &Statement) -> Result<Vec<Change>> {
        if self.replaced.is_empty() {
            return Ok(Vec::new());
        }
        let mut values = statement.metastore.partition_values(&self.table)?;
        values.retain(|values| {
            !self.folders.contains_key(values) && self.replaced.iter().any(|start| values.starts_with(start))
        });
        let dropped = partitions::with_values(&statement.metastore, &self.table, &values)?;
        let mut changes = Vec::new();
        if !self.table.owns_files() {
            changes.extend(dropped.iter().map(|partition| removal::empty_folder(&self.table, &partition.location)));
        }
        changes.push(removal::drop_partitions(&self.table, dropped, false));
        Ok(changes)
    }

    /// The partition as it will be once it has the new files.
    fn partition(
        &self,
        statement: &Statement,
        places: &mut PartitionFolders,
        values: &[String],
        branches: &[(Mode, Staged)],
    ) -> Result<Partition> {
        if values.is_empty() {
            return Ok(partitions::whole(&self.table));
        }
        let known = if self.is_new { None } else { statement.metastore.partition(&self.table, values)? };
        let has = |wanted| branches.iter().any(|(mode, _)| *mode == wanted);
        let mode = if has(Mode::Overwrite) { Mode::Overwrite } else { Mode::Append };
        let Some(partition) = known else {
            let partition = places.new_partition(values.to_vec())?;
            if has(Mode::Delete)
                || (mode == Mode::Append
                    && !self.gets_empty_folder
                    && self.landings.would_clash(statement.files(), &partition)?)
            {
                let name = self.table.partition_name(values);
                let message =
                    format!("{} has rows for {name}, but no partition of that name: add it first", self.table.name);
                return Err(Error::semantic(message));
            }
            return Ok(partition);
        };
        self.check_old_files_stay_readable(&partition, mode)?;
        Ok(Partition { storage: self.storage_for(&partition.storage, mode), ..partition })
    }

    fn fill(
        &self,
        files: &FileSystem,
        folder: &mut Partition,
        branches: Vec<(Mode, Staged)>,
        moves: &mut Vec<Change>,
    ) -> Result<Statistics> {
        let location = folder.location.clone();
        let overwrites = branches.iter().any(|(mode, _)| *mode == Mode::Overwrite);
        let kept = if overwrites || self.gets_empty_folder {
            Statistics::EMPTY
        } else {
            Statistics::of_folder(files, &location, &folder.properties)?
        };
        if kept.bytes > 0 && self.is_new {
            return Err(Error::semantic(format!(
                "CREATE-TABLE-AS-SELECT cannot create a table in {location}, which holds files"
            )));
        }
        if kept.bytes > 0 && self.table.has_flag("immutable") {
            let message = format!("Inserting into a non-empty immutable table is not allowed: {}", self.table.name);
            return Err(Error::semantic(message).with_code(10256));
        }
        if overwrites {
            moves.push(removal::empty_folder(&self.table, &location));
        }
        // A loaded file has no row count, and nothing but its name says which bucket it holds.
        let is_all_ours = branches.iter().all(|(_, staged)| staged.statistics.rows.is_some());
        let mut statistics = kept;
        for (mode, staged) in branches {
            let rows = statistics.rows.zip(staged.statistics.rows);
            statistics = statistics.plus(staged.statistics);
            if mode == Mode::Delete {
                statistics.rows = rows.and_then(|(before, deleted)| before.checked_sub(deleted));
            }
            moves.push(Change::AddFiles { staged: staged.folder, folder: location.clone() });
        }
        if is_all_ours && kept.is_bucketed(&self.table, &folder.properties) {
            statistics.record_as_bucketed(&self.table, &mut folder.properties);
        }
        statistics.record(&mut folder.properties);
        folder.properties.insert("transient_lastDdlTime".to_owned(), unix_time().to_string());
        Ok(statistics)
    }

    /// Files that are added share their folder's format. They have the table's columns, so that no value is dropped.
    fn storage_for(&self, own: &Arc<Storage>, mode: Mode) -> Arc<Storage> {
        if mode == Mode::Overwrite || *own == self.table.storage {
            return self.table.storage.clone();
        }
        Arc::new(Storage { columns: self.table.storage.columns.clone(), ..Storage::clone(own) })
    }

    /// The binary SerDes store no types, so their files cannot be read under other ones.
    fn check_old_files_stay_readable(&self, partition: &Partition, mode: Mode) -> Result<()> {
        let (old, new) = (&partition.storage, &self.table.storage);
        let changed = old.columns.iter().zip(&new.columns).find(|(old, new)| old.ty != new.ty);
        let serde = SerDe::from_class(&old.serde)?;
        let has_no_types = matches!(serde, SerDe::LazyBinary | SerDe::LazyBinaryColumnar);
        let (Some((was, is)), Mode::Append, true) = (changed, mode, has_no_types) else { return Ok(()) };
        Err(Error::semantic(format!(
            "partition {} of {} holds {} files in which {} is {}, and now it is {}: rewrite the partition with INSERT \
             OVERWRITE before adding to it",
            self.table.partition_name(&partition.values),
            self.table.name,
            Container::from_input_format(&old.input_format)?.name(),
            is.name,
            was.ty,
            is.ty
        )))
    }
}
