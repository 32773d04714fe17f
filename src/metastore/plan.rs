//! Turns a statement's changes into steps on files, and guards the files that are not the statement's to remove.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::catalog::{Catalog, Tenant, TrashEntry};
use crate::error::refuse;
use crate::journal::Step;
use crate::layout::{free_name, index_name, is_job_output};
use crate::paths::{PRIVATE_PREFIX, Paths, exists, is_private, parent};
use crate::work_folder::WorkFolder;
use crate::{Change, Partition, Result, Table, TableName, disk, entry_names, is_hidden, real_path};

#[derive(Default)]
pub(crate) struct Plan {
    pub steps: Vec<Step>,
    /// Each with the dropped table that it holds, if any.
    pub trashed: Vec<(Option<TableName>, TrashEntry)>,
    /// Folders to remove after the commit, in this order, if they are empty then.
    pub maybe_empty: Vec<PathBuf>,
    pub notices: Vec<String>,
}

/// What the steps so far will have put at a path.
#[derive(PartialEq)]
enum Planned {
    Nothing,
    NewFolder,
    MovedFrom(PathBuf),
}

struct Planner<'a> {
    catalog: &'a Catalog,
    paths: &'a Paths,
    work: &'a mut WorkFolder,
    changes: &'a [Change],
    plan: Plan,
    planned: BTreeMap<PathBuf, Planned>,
    /// What the change at hand has put in the trash.
    trash: TrashEntry,
}

impl Plan {
    pub fn new(changes: &[Change], catalog: &Catalog, paths: &Paths, work: &mut WorkFolder) -> Result<Self> {
        let (plan, planned, trash) = Default::default();
        let mut planner = Planner { catalog, paths, work, changes, plan, planned, trash };
        changes.iter().try_for_each(|change| planner.add(change))?;
        let Planner { mut plan, trash, planned, .. } = planner;
        if let Some(path) = planned.keys().find(|path| path.to_str().is_none()) {
            return refuse(format!("the name of {} is not valid UTF-8; rename it", path.display()));
        }
        if let Some(folder) = trash.folders.first() {
            let what = match trash.moves.as_slice() {
                [(only, _)] => only.display().to_string(),
                moves => format!("{} files or folders", moves.len()),
            };
            plan.notices.push(format!("Moved {what} to the trash at {}", folder.display()));
            plan.trashed.push((None, trash));
        }
        Ok(plan)
    }

    pub fn removes_files(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Move { .. } | Step::Discard { .. }))
    }
}

impl Planner<'_> {
    fn add(&mut self, change: &Change) -> Result<()> {
        match change {
            Change::AddFiles { staged, folder } => self.add_files(staged, folder),
            Change::EmptyFolder { folder, purge } => self.empty_folder(folder, *purge),
            Change::Export { staged, folder } => {
                check_export(self.catalog, self.paths, folder)?;
                self.empty_folder(folder, false)?;
                self.add_files(staged, folder)
            }
            Change::CreateFolder(folder) => self.create_folder(folder),
            Change::Remove { path, purge } => self.remove(path, *purge),
            Change::Move { from, to } => self.move_to_free_name(from, to),
            Change::CreateDatabase(database) => self.create_folder(&database.location),
            Change::DropDatabase(name) => {
                let location = self.catalog.permanent().database(name)?.map(|database| database.location);
                self.plan.maybe_empty.extend(location);
                Ok(())
            }
            Change::CreateTable(table) => {
                if !table.temporary {
                    self.catalog.check_new_name(self.catalog.permanent(), &table.name)?;
                }
                self.check_location(table, &table.name)?;
                if table.is_view() { Ok(()) } else { self.create_location(&table.location) }
            }
            Change::AlterTable { name, table } => {
                // A table that this commit creates has just been checked.
                let old = self.catalog.db_of(name)?.table(name)?;
                let is_same_claim =
                    |old: Table| old.location == table.location && old.owns_files() == table.owns_files();
                if old.is_none_or(is_same_claim) { Ok(()) } else { self.check_location(table, name) }
            }
            Change::MoveTable { name, table } => {
                self.check_location(table, name)?;
                let old = self.existing_table(name)?.location;
                if self.exists(&old) { self.move_to_free_name(&old, &table.location) } else { Ok(()) }
            }
            Change::DropTable { name, purge } => self.drop_table(name, *purge),
            Change::UndropTable(name) => {
                self.catalog.check_new_name(self.catalog.permanent(), name)?;
                let moves = self.catalog.existing_trash(name)?.moves;
                moves.iter().rev().try_for_each(|(original, kept)| self.move_to_free_name(kept, original))
            }
            Change::PutPartitions { table: _, partitions } => {
                let mut folders = partitions.iter().map(|partition| &partition.location);
                folders.try_for_each(|f| if f.as_os_str().is_empty() { Ok(()) } else { self.create_location(f) })
            }
            Change::DropPartitions { table, partitions, purge } => self.drop_partitions(table, partitions, *purge),
            Change::AlterDatabase(_)
            | Change::ForgetPartitions { .. }
            | Change::CreateFunction(_)
            | Change::DropFunction { .. }
            | Change::EmptyTrash => Ok(()),
        }
    }

    fn existing_table(&self, name: &TableName) -> Result<Table> {
        self.catalog.db_of(name)?.existing_table(name)
    }

    /// Whether the path will exist after the steps so far.
    fn exists(&self, path: &Path) -> bool {
        match path.ancestors().find_map(|above| Some((above, self.planned.get(above)?))) {
            None => exists(path),
            Some((_, Planned::Nothing)) => false,
            Some((above, _)) if above == path => true,
            Some((_, Planned::NewFolder)) => false,
            Some((above, Planned::MovedFrom(from))) => exists(&from.join(path.strip_prefix(above).unwrap_or(path))),
        }
    }

    fn push(&mut self, step: Step) {
        match &step {
            Step::CreateFolder(path) => self.planned.insert(path.clone(), Planned::NewFolder),
            Step::Publish { from, to } | Step::Move { from, to } | Step::Discard { from, to } => {
                self.planned.insert(from.clone(), Planned::Nothing);
                self.planned.insert(to.clone(), Planned::MovedFrom(from.clone()))
            }
        };
        self.plan.steps.push(step);
    }

    /// As in Hive, a location may also be an existing file.
    fn create_location(&mut self, location: &Path) -> Result<()> {
        if self.exists(location) { Ok(()) } else { self.create_folder(location) }
    }

    fn create_folder(&mut self, folder: &Path) -> Result<()> {
        let missing: Vec<_> = folder.ancestors().take_while(|above| !self.exists(above)).collect();
        if missing.is_empty() && folder.is_file() {
            return refuse(format!("{} is a file, not a folder", folder.display()));
        }
        missing.into_iter().rev().for_each(|folder| self.push(Step::CreateFolder(folder.into())));
        Ok(())
    }

    fn add_files(&mut self, staged: &Path, folder: &Path) -> Result<()> {
        self.create_folder(folder)?;
        for name in entry_names(staged)? {
            let from = staged.join(&name);
            // An index has already left with its file.
            if !self.exists(&from) {
                continue;
            }
            let free = free_name(&name, |name| self.exists(&folder.join(name)));
            if free != name && from.is_dir() {
                return refuse(format!("{} already exists", folder.join(name).display()));
            }
            self.push(Step::Publish { from, to: folder.join(&free) });
            if let Some((index, free_index)) = index_name(&name).zip(index_name(&free))
                && exists(&staged.join(&index))
            {
                self.push(Step::Publish { from: staged.join(index), to: folder.join(free_index) });
            }
        }
        Ok(())
    }

    /// Hidden files stay, as in Hive, except job markers and checksums, which would no longer be true.
    fn empty_folder(&mut self, folder: &Path, purge: bool) -> Result<()> {
        let real = real_path(folder)?;
        self.paths.check_unprotected(&real)?;
        for name in entry_names(folder)?.into_iter().filter(|name| !is_hidden(name) || is_job_output(name)) {
            let path = folder.join(&name);
            let is_folder = path.is_dir();
            if is_folder && let Some(holder) = self.holder(&real.join(&name), |_| true)? {
                return refuse(format!("{} cannot be overwritten: it holds {holder}", folder.display()));
            }
            self.remove(&path, purge || (is_job_output(&name) && !is_folder))?;
        }
        Ok(())
    }

    /// A symbolic link moves itself, and not what it names, so only the folders above it are resolved.
    fn check_movable(&self, path: &Path) -> Result<()> {
        self.paths.check_unprotected(&match path.file_name() {
            Some(name) => real_path(parent(path))?.join(name),
            None => real_path(path)?,
        })
    }

    fn move_to_free_name(&mut self, from: &Path, to: &Path) -> Result<()> {
        self.check_movable(from)?;
        self.check_movable(to)?;
        if self.exists(to) {
            return refuse(format!("{} already exists", to.display()));
        }
        self.create_folder(parent(to))?;
        self.push(Step::Move { from: from.into(), to: to.into() });
        Ok(())
    }

    fn remove(&mut self, path: &Path, purge: bool) -> Result<()> {
        self.check_movable(path)?;
        if !self.exists(path) {
            return Ok(());
        }
        // What is in the trash or in a temporary table is not worth keeping twice.
        let to = if purge || path.starts_with(self.paths.meta()) {
            self.work.new_path_near(parent(path))?
        } else {
            self.new_path_in_trash(path)?
        };
        self.push(Step::Discard { from: path.into(), to });
        Ok(())
    }

    fn new_path_in_trash(&mut self, path: &Path) -> Result<PathBuf> {
        if self.trash.id.is_empty() {
            self.trash.id = self.new_trash_id();
        }
        let (folder, inside) = if disk::is_same_file_system(&self.paths.meta(), parent(path)) {
            let relative = self.paths.relative(path);
            (self.paths.trash().join(&self.trash.id), relative.strip_prefix("/").unwrap_or(relative))
        } else {
            let folder = parent(path).join(format!("{PRIVATE_PREFIX}trash-{}", self.trash.id));
            (folder, Path::new(path.file_name().unwrap_or_default()))
        };
        let kept = folder.join(inside);
        self.create_folder(parent(&kept))?;
        if self.trash.folders.last() != Some(&folder) {
            self.trash.folders.push(folder);
        }
        self.trash.moves.push((path.into(), kept.clone()));
        Ok(kept)
    }

    /// Ids sort by time, so that UNDROP finds the latest.
    fn new_trash_id(&self) -> String {
        let microseconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
        format!("{microseconds:017}-{}-{}", &self.work.id[..8], self.plan.trashed.len())
    }

    /// Names a database, or a table that `counts`, which lives in this folder or inside it.
    fn holder(&self, folder: &Path, counts: impl Fn(&Tenant) -> bool) -> Result<Option<String>> {
        if let Some(Tenant { table, .. }) = self.catalog.tenants(folder)?.into_iter().find(counts) {
            return Ok(Some(format!("the files of table {table}")));
        }
        Ok(self.catalog.permanent().database_inside(folder)?.map(|name| format!("database {name}")))
    }

    /// `name` is what the table is called until this commit.
    fn check_location(&self, table: &Table, name: &TableName) -> Result<()> {
        if !table.owns_files() {
            return Ok(());
        }
        let location = real_path(&table.location)?;
        let holder = match self.paths.check_unprotected(&location) {
            Err(error) => Some(error.to_string()),
            Ok(()) => (self.holder(&location, |tenant| tenant.table != *name)?)
                .map(|holder| format!("{} holds {holder}", location.display())),
        };
        holder.map_or(Ok(()), |reason| {
            refuse(format!(
                "{reason}, and dropping the managed table {} would remove it: choose another LOCATION, or make the \
                 table EXTERNAL",
                table.name
            ))
        })
    }

    /// Removes the folder of a dropped table or partition, unless something that `survives` still lives in it.
    fn remove_location(&mut self, location: &Path, purge: bool, survives: impl Fn(&Tenant) -> bool) -> Result<()> {
        let real = real_path(location)?;
        let holder = match self.paths.check_unprotected(&real) {
            Err(_) => Some("the warehouse's catalog".to_owned()),
            Ok(()) => self.holder(&real, survives)?,
        };
        match holder {
            Some(holder) => self.plan.notices.push(format!("Kept {}: it holds {holder}", location.display())),
            None => self.remove(location, purge)?,
        }
        Ok(())
    }

    fn drop_table(&mut self, name: &TableName, purge: bool) -> Result<()> {
        let table = self.existing_table(name)?;
        let can_return = !purge && !table.temporary && !table.is_view();
        let loose_files = can_return.then(|| mem::take(&mut self.trash));
        if table.owns_files() {
            let changes = self.changes;
            // An external table's files stay even when it is dropped along with this one.
            let catalog = self.catalog;
            let goes_too = |other: &TableName| {
                changes.iter().any(|change| matches!(change, Change::DropTable { name, .. } if name == other))
                    && catalog.db_of(other).and_then(|db| db.existing_table(other)).is_ok_and(|t| t.owns_files())
            };
            for location in [table.location.clone()].into_iter().chain(catalog.db_of(name)?.unusual_locations(name)?) {
                self.remove_location(&location, purge, |tenant| tenant.table != *name && !goes_too(&tenant.table))?;
            }
        }
        if let Some(loose_files) = loose_files {
            let mut entry = mem::replace(&mut self.trash, loose_files);
            if entry.id.is_empty() {
                entry.id = self.new_trash_id();
            }
            for (folder, _) in entry.moves.iter().filter(|(folder, _)| !folder.starts_with(&self.paths.root)) {
                self.plan.notices.push(format!("Moved {} to the trash; UNDROP TABLE brings it back", folder.display()));
            }
            self.plan.trashed.push((Some(name.clone()), entry));
        }
        Ok(())
    }

    fn drop_partitions(&mut self, name: &TableName, partitions: &[Partition], purge: bool) -> Result<()> {
        let table = self.existing_table(name)?;
        if !table.owns_files() {
            return Ok(());
        }
        let dropped: HashSet<_> = partitions.iter().map(|partition| table.partition_name(&partition.values)).collect();
        let survives =
            |tenant: &Tenant| tenant.table != *name || !tenant.partition.as_ref().is_some_and(|p| dropped.contains(p));
        for Partition { location, .. } in partitions {
            self.remove_location(location, purge, survives)?;
            let above = location.ancestors().skip(1);
            let inside_table = above.take_while(|above| above.starts_with(&table.location) && *above != table.location);
            self.plan.maybe_empty.extend(inside_table.map(PathBuf::from));
        }
        Ok(())
    }
}

/// See [`crate::Metastore::check_export`].
pub(crate) fn check_export(catalog: &Catalog, paths: &Paths, folder: &Path) -> Result<()> {
    let refuse = |reason: String| refuse(format!("INSERT OVERWRITE DIRECTORY refuses {}: {reason}", folder.display()));
    let real = real_path(folder)?;
    paths.check_unprotected(&real)?;
    // A new folder in a partitioned table is allowed: scripts fill one, and then add it as a partition.
    let mut tenants = catalog.tenants(&real)?;
    for tenant in catalog.enclosing(&real)? {
        if tenant.partition.is_some() || !catalog.db_of(&tenant.table)?.existing_table(&tenant.table)?.is_partitioned()
        {
            tenants.push(tenant);
        }
    }
    tenants.extend(
        catalog.tenants(parent(&real))?.into_iter().filter(|t| t.partition.is_some() && t.location == parent(&real)),
    );
    if let Some(Tenant { table, .. }) = tenants.first() {
        return refuse(format!("it belongs to table {table}; use INSERT OVERWRITE TABLE"));
    }
    if folder.is_file() {
        return refuse("it is a file".to_owned());
    }
    let is_foreign = |name: &_| !is_private(name) && (!is_job_output(name) || folder.join(name).is_dir());
    match entry_names(folder)?.into_iter().find(|name| is_foreign(name)) {
        Some(name) => refuse(format!("it holds {}, which is not the output of a job", name.display())),
        None => Ok(()),
    }
}
