//! Turns a statement's changes into what each store must do.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use combdb_fs::{FileSystem, Location, index_name, is_hidden};

use super::guards::Guards;
use super::renames::{RenamePlan, Step, case_twins};
use super::s3::{KeyChanges, KeyPlan};
use super::store::Stores;
use super::trash::Trash;
use super::work_folder::WorkFolder;
use crate::catalog::{Catalog, Tenant, TrashEntry};
use crate::error::refuse;
use crate::folders::Folders;
use crate::names::{free_name_after, is_job_output, is_own_output};
use crate::{Change, Partition, Result, Table, TableName};

pub(super) struct Plan {
    pub steps: Vec<Step>,
    pub keys: KeyChanges,
    /// Each with the dropped table that it holds, if any.
    pub trashed: Vec<(Option<TableName>, TrashEntry)>,
    /// Folders to remove after the commit, the deepest first, if they are empty then.
    pub maybe_empty: Vec<Location>,
    pub notices: Vec<String>,
}

struct Planner<'a> {
    catalog: &'a Catalog,
    guards: Guards<'a>,
    files: &'a FileSystem,
    changes: &'a [Change],
    stores: Stores<'a>,
    trash: Trash,
    maybe_empty: Vec<Location>,
    /// The number that the last file of each name got, so that many of one name are numbered in linear time.
    last_copies: HashMap<Location, usize>,
    notices: Vec<String>,
}

impl Plan {
    pub fn new(
        changes: &[Change],
        catalog: &Catalog,
        folders: &Folders,
        files: &FileSystem,
        work: &mut WorkFolder,
    ) -> Result<Self> {
        case_twins::check(changes, catalog, work)?;
        let files = &files.with_listed(to_list(changes, catalog)?.into_iter().chain(&work.s3_outposts))?;
        let mut planner = Planner {
            catalog,
            guards: Guards { catalog, folders },
            files,
            changes,
            trash: Trash::new(&work.id),
            stores: Stores { renames: RenamePlan::new(folders, files, work), s3: KeyPlan::new(files) },
            maybe_empty: Vec::new(),
            last_copies: HashMap::new(),
            notices: Vec::new(),
        };
        changes.iter().try_for_each(|change| planner.add(change))?;

        let Planner { stores, trash, mut maybe_empty, mut notices, .. } = planner;
        maybe_empty.sort_by_cached_key(|folder| (Reverse(folder.names().count()), folder.clone()));
        maybe_empty.dedup();
        let trashed = trash.finish(&mut notices);
        Ok(Self { keys: stores.s3.finish()?, steps: stores.renames.finish()?, trashed, maybe_empty, notices })
    }

    pub fn removes_files(&self) -> bool {
        self.keys.remove_files() || self.steps.iter().any(Step::removes_a_file)
    }
}

/// The places whose every file will be needed. Not an external table's, nor one that `dfs` adds to: it may be huge.
fn to_list<'a>(changes: &'a [Change], catalog: &Catalog) -> Result<Vec<&'a Location>> {
    let is_for_table = |change: &Change| matches!(change, Change::AlterTable { .. } | Change::PutPartitions { .. });
    let (adds_to_table, mut places) = (changes.iter().any(is_for_table), Vec::new());
    for change in changes {
        let is_needed = match change {
            Change::AddFiles { .. } => adds_to_table,
            Change::EmptyFolder { .. }
            | Change::Export { .. }
            | Change::Remove { .. }
            | Change::RemoveLoaded(_)
            | Change::Move { .. } => true,
            Change::DropPartitions { table, .. } => catalog.existing_table(table)?.owns_files(),
            _ => false,
        };
        if is_needed {
            places.extend(change.places());
        }
        if let Change::AddFiles { staged, .. } | Change::Export { staged, .. } = change
            && staged.hdfs_root().is_some()
        {
            places.push(staged);
        }
    }
    Ok(places)
}

impl Planner<'_> {
    fn add(&mut self, change: &Change) -> Result<()> {
        match change {
            Change::AddFiles { staged, folder } => self.add_files(staged, folder),
            Change::EmptyFolder { folder, purge } => self.empty_folder(folder, *purge),
            Change::Export { staged, folder } => {
                self.guards.check_export(self.files, folder)?;
                self.empty_folder(folder, false)?;
                self.add_files(staged, folder)
            }
            Change::CreateFolder(folder) => self.stores.of(folder).create_folder(folder),
            Change::Remove { path, purge } => self.remove(path, *purge),
            Change::RemoveLoaded(file) => self.remove(&file.path, true),
            Change::Move { from, to } => self.move_to_free_name(from, to),
            Change::CreateDatabase(database) => self.stores.of(&database.location).create_folder(&database.location),
            Change::DropDatabase(name) => {
                self.maybe_empty.extend(self.catalog.permanent().database(name)?.map(|database| database.location));
                Ok(())
            }
            Change::CreateTable(table) => self.create_table(table),
            Change::AlterTable { name, table } => match self.catalog.db_of(name)?.table(name)? {
                Some(old) if old.location != table.location || old.owns_files() != table.owns_files() => {
                    self.guards.check_location(table, name)
                }
                // A table that this commit creates has just been checked.
                _ => Ok(()),
            },
            Change::MoveTable { name, table } => self.move_table(name, table),
            Change::DropTable { name, purge } => self.drop_table(name, *purge),
            Change::UndropTable(name) => self.undrop_table(name),
            Change::PutPartitions { table: _, partitions } => {
                partitions.iter().try_for_each(|partition| self.create_location(&partition.location))
            }
            Change::DropPartitions { table, partitions, purge } => self.drop_partitions(table, partitions, *purge),
            Change::AlterDatabase(_)
            | Change::ForgetTable(_)
            | Change::ForgetPartitions { .. }
            | Change::CreateFunction(_)
            | Change::DropFunction { .. }
            | Change::EmptyTrash => Ok(()),
        }
    }

    fn create_location(&mut self, location: &Location) -> Result<()> {
        if location.is_nowhere() { Ok(()) } else { self.stores.of(location).create_location(location) }
    }

    fn add_files(&mut self, staged: &Location, folder: &Location) -> Result<()> {
        let store = self.stores.of(folder);
        store.prepare_to_publish(staged, folder)?;
        let entries = self.files.entries(staged)?;
        let mut left: HashSet<_> = entries.iter().map(|(name, _)| name).collect();
        for (name, status) in &entries {
            // An index has already left with its file.
            if !left.remove(name) {
                continue;
            }
            let free = free_name_after(name, self.last_copies.entry(folder.join(name)).or_default(), |name| {
                store.has_name(folder, name)
            })?;
            if free != *name && status.is_folder {
                return refuse(format!("{} already exists", folder.join(name)));
            }
            store.publish(&staged.join(name), folder, &free)?;
            if let Some((index, free_index)) = index_name(name).zip(index_name(&free))
                && left.remove(&index)
            {
                store.publish(&staged.join(index), folder, &free_index)?;
            }
        }
        Ok(())
    }

    /// Hidden files stay, as in Hive, except job markers and checksums, which would no longer be true.
    fn empty_folder(&mut self, folder: &Location, purge: bool) -> Result<()> {
        let real = folder.real()?;
        self.guards.check_can_be_emptied(&real)?;
        for (name, status) in self.stores.of(folder).entries_to_remove(folder)? {
            if is_hidden(&name) && !is_job_output(&name) {
                continue;
            }
            if status.is_folder
                && let Some(resident) = self.guards.resident(&real.join(&name), |_| true)?
            {
                return refuse(format!("{folder} cannot be overwritten: it holds {resident}"));
            }
            self.remove(&folder.join(&name), purge || (is_own_output(&name) && !status.is_folder))?;
        }
        Ok(())
    }

    fn move_to_free_name(&mut self, from: &Location, to: &Location) -> Result<()> {
        self.guards.check_removable(&from.real_place()?)?;
        self.guards.check_removable(&to.real_place()?)?;
        if !from.is_in_store_of(to) {
            return refuse(format!("cannot move {from} to {to}: they are in different stores"));
        }
        if !self.stores.of(to).is_free(to)? {
            return refuse(format!("{to} already exists"));
        }
        self.stores.of(to).rename(from, to)
    }

    fn remove(&mut self, location: &Location, purge: bool) -> Result<()> {
        self.guards.check_removable(&location.real_place()?)?;
        self.stores.of(location).remove(location, if purge { None } else { Some(&mut self.trash) })
    }

    fn create_table(&mut self, table: &Table) -> Result<()> {
        let drops_it = |change: &Change| matches!(change, Change::DropTable { name, .. } | Change::ForgetTable(name) if *name == table.name);
        if !table.temporary && !self.changes.iter().any(drops_it) && !self.creates_database(&table.name.database) {
            self.catalog.check_new_name(false, &table.name)?;
        }
        self.guards.check_location(table, &table.name)?;
        self.create_location(&table.location)
    }

    fn creates_database(&self, name: &str) -> bool {
        matches!(self.changes.first(), Some(Change::CreateDatabase(database)) if database.name == name)
    }

    fn move_table(&mut self, name: &TableName, table: &Table) -> Result<()> {
        self.guards.check_location(table, name)?;
        let old = self.catalog.existing_table(name)?.location;
        if self.stores.of(&old).may_exist(&old)? { self.move_to_free_name(&old, &table.location) } else { Ok(()) }
    }

    /// Removes the folder of a dropped table or partition, unless something that `survives` still lives in it.
    fn remove_location(&mut self, location: &Location, purge: bool, survives: impl Fn(&Tenant) -> bool) -> Result<()> {
        match self.guards.reason_to_keep(&location.real()?, survives)? {
            Some(resident) => self.notices.push(format!("Kept {location}: it holds {resident}")),
            None => self.remove(location, purge)?,
        }
        Ok(())
    }

    fn drop_table(&mut self, name: &TableName, purge: bool) -> Result<()> {
        let table = self.catalog.existing_table(name)?;
        // Only our own catalog can keep a dropped table for UNDROP.
        if purge || table.temporary || table.is_view() || self.catalog.hive().is_some() {
            return self.remove_folders_of(&table, purge);
        }
        let loose_files = self.trash.begin_table();
        self.remove_folders_of(&table, purge)?;
        let warehouse = Location::Local(self.guards.folders.root.clone());
        for folder in self.trash.end_table(name, loose_files).iter().filter(|folder| !folder.is_within(&warehouse)) {
            self.notices.push(format!("Moved {folder} to the trash; UNDROP TABLE brings it back"));
        }
        Ok(())
    }

    fn remove_folders_of(&mut self, table: &Table, purge: bool) -> Result<()> {
        if !table.owns_files() {
            return Ok(());
        }
        let (catalog, changes) = (self.catalog, self.changes);
        // An external table's files stay even when it is dropped along with this one.
        let goes_too = |other: &TableName| {
            changes.iter().any(|change| matches!(change, Change::DropTable { name, .. } if name == other))
                && catalog.existing_table(other).is_ok_and(|other| other.owns_files())
        };
        let unusual = catalog.db(table.temporary).unusual_locations(&table.name)?;
        for location in [&table.location].into_iter().chain(&unusual) {
            self.remove_location(location, purge, |tenant| tenant.table != table.name && !goes_too(&tenant.table))?;
        }
        Ok(())
    }

    fn undrop_table(&mut self, name: &TableName) -> Result<()> {
        self.catalog.check_new_name(false, name)?;
        for (original, kept) in self.catalog.existing_trash(name)?.moves.iter().rev() {
            if self.files.status(kept)?.is_none() {
                return refuse(format!("the files of {name} are no longer in the trash at {kept}"));
            }
            self.move_to_free_name(kept, original)?;
        }
        Ok(())
    }

    fn drop_partitions(&mut self, name: &TableName, partitions: &[Partition], purge: bool) -> Result<()> {
        let table = self.catalog.existing_table(name)?;
        if !table.owns_files() {
            return Ok(());
        }
        case_twins::check_drop(&table, partitions, self.catalog)?;
        let dropped: HashSet<_> = partitions.iter().map(|partition| table.partition_name(&partition.values)).collect();
        let survives =
            |tenant: &Tenant| tenant.table != *name || !tenant.partition.as_ref().is_some_and(|p| dropped.contains(p));
        let is_inside_table = |folder: &Location| folder.below(&table.location).is_some_and(|rest| rest != "");
        for Partition { location, .. } in partitions {
            self.remove_location(location, purge, survives)?;
            self.maybe_empty.extend(location.ancestors().skip(1).take_while(is_inside_table));
        }
        Ok(())
    }
}
