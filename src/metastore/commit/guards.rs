//! Keeps a statement from the files that are not its own to change.

use std::collections::HashMap;
use std::path::PathBuf;

use combdb_fs::{DataFile, FileSystem, Location, map_files};

use super::renames::Step;
use crate::catalog::{Catalog, Tenant};
use crate::error::refuse;
use crate::folders::{Folders, is_private};
use crate::names::is_job_output;
use crate::{Change, Metastore, Result, Table, TableName};

/// A loaded file is removed for good, so it must still be the one whose rows the table has. Call it once the `steps` have
/// moved them out of other programs' reach.
pub(super) fn check_loaded(files: &FileSystem, changes: &[Change], steps: &[Step]) -> Result<()> {
    let sources = changes.iter().filter_map(|change| match change {
        Change::RemoveLoaded(loaded) => Some(loaded),
        _ => None,
    });
    let sources: Vec<_> = sources.collect();
    if sources.is_empty() {
        return Ok(());
    }
    let moved: HashMap<_, _> = steps.iter().filter_map(Step::discarded).collect();
    let check = |loaded: &&DataFile| {
        let place = moved.get(&loaded.path).copied().unwrap_or(&loaded.path);
        if files.file(place).is_ok_and(|now| (now.size, now.modified) != (loaded.size, loaded.modified)) {
            return refuse(format!("{} was replaced while it was loaded; try again", loaded.path));
        }
        Ok(())
    };
    map_files(&sources, |loaded| &loaded.path, check).map(drop)
}

/// Refuses changes that reach outside the folders to which `files` is confined.
pub(super) fn check_confined(store: &Metastore, files: &FileSystem, changes: &[Change]) -> Result<()> {
    for change in changes {
        match change {
            // The warehouse's owner may have put it anywhere.
            Change::AlterDatabase(new) if store.database(&new.name)?.is_some_and(|it| it.location == new.location) => {}
            Change::Move { from, to } => files.check_movable(from).and_then(|()| files.check_writable(to))?,
            Change::MoveTable { name, table } => {
                store.table(name)?.iter().try_for_each(|old| files.check_movable(&old.location))?;
                files.check_writable(&table.location)?;
            }
            Change::Remove { path, .. } => files.check_removable(path)?,
            Change::RemoveLoaded(file) => files.check_removable(&file.path)?,
            _ => change.places().into_iter().try_for_each(|place| files.check_writable(place))?,
        }
    }
    Ok(())
}

/// What no statement may remove.
#[derive(Clone, Copy)]
enum Protected {
    Warehouse,
    Catalog,
    /// A bucket, or the root of an HDFS.
    Top,
}

fn whole(top: &Location) -> &'static str {
    if top.hdfs_root().is_some() { "a whole file system" } else { "a whole bucket" }
}

/// Each method that says so takes a real location.
pub(crate) struct Guards<'a> {
    pub catalog: &'a Catalog,
    pub folders: &'a Folders,
}

impl Guards<'_> {
    fn protected(&self, real: &Location) -> Option<Protected> {
        let is_below = |folder: PathBuf| real.below(&Location::Local(folder)).is_some_and(|rest| rest != "");
        if Location::Local(self.folders.root.clone()).is_within(real) {
            Some(Protected::Warehouse)
        } else if real.is_within(&Location::Local(self.folders.meta())) {
            (!is_below(self.folders.work()) && !is_below(self.folders.trash())).then_some(Protected::Catalog)
        } else {
            real.parent().is_none().then_some(Protected::Top)
        }
    }

    pub fn check_removable(&self, real: &Location) -> Result<()> {
        match self.protected(real) {
            Some(Protected::Warehouse) => refuse(format!("{real} holds the warehouse itself")),
            Some(Protected::Catalog) => refuse(format!("{real} belongs to the warehouse's catalog")),
            Some(Protected::Top) => refuse(format!("{real} is {}", whole(real))),
            None => Ok(()),
        }
    }

    pub fn check_can_be_emptied(&self, real: &Location) -> Result<()> {
        match self.protected(real) {
            Some(Protected::Top) => Ok(()),
            _ => self.check_removable(real),
        }
    }

    /// Names a database, or a table that `counts`, which lives in this folder or inside it.
    pub fn resident(&self, real: &Location, counts: impl Fn(&Tenant) -> bool) -> Result<Option<String>> {
        if let Some(Tenant { table, .. }) = self.catalog.tenants(real)?.into_iter().find(counts) {
            return Ok(Some(format!("the files of table {table}")));
        }
        Ok(self.catalog.database_inside(real)?.map(|name| format!("database {name}")))
    }

    /// Names what keeps the folder of a dropped table or partition in place: something that `survives`, or worse.
    pub fn reason_to_keep(&self, real: &Location, survives: impl Fn(&Tenant) -> bool) -> Result<Option<String>> {
        match self.protected(real) {
            Some(Protected::Warehouse | Protected::Catalog) => Ok(Some("the warehouse's catalog".to_owned())),
            Some(Protected::Top) => Ok(Some(whole(real).to_owned())),
            None => self.resident(real, survives),
        }
    }

    /// Refuses a table that would own more than its own files. `name` is what it is called until this commit.
    pub fn check_location(&self, table: &Table, name: &TableName) -> Result<()> {
        if !table.owns_files() {
            return Ok(());
        }
        let real = table.location.real()?;
        let reason = match self.check_removable(&real) {
            Err(error) => error.to_string(),
            Ok(()) => match self.resident(&real, |tenant| tenant.table != *name)? {
                Some(resident) => format!("{real} holds {resident}"),
                None => return Ok(()),
            },
        };
        refuse(format!(
            "{reason}, and dropping the managed table {} would remove it: choose another LOCATION, or make the table \
             EXTERNAL",
            table.name
        ))
    }

    /// See [`Metastore::check_export`].
    pub fn check_export(&self, files: &FileSystem, folder: &Location) -> Result<()> {
        let refuse = |reason: String| refuse(format!("INSERT OVERWRITE DIRECTORY refuses {folder}: {reason}"));
        let real = folder.real()?;
        self.check_can_be_emptied(&real)?;
        if let Some(table) = self.table_of_export(&real)? {
            return refuse(format!("it belongs to table {table}; use INSERT OVERWRITE TABLE"));
        }
        if files.status(folder)?.is_some_and(|status| !status.is_folder) {
            return refuse("it is a file".to_owned());
        }
        for (name, status) in files.entries(folder)? {
            if !is_private(&name) && (status.is_folder || !is_job_output(&name)) {
                return refuse(format!("it holds {}, which is not the output of a job", name.display()));
            }
        }
        Ok(())
    }

    /// A new folder in a partitioned table belongs to none: scripts fill one, and then add it as a partition.
    fn table_of_export(&self, real: &Location) -> Result<Option<TableName>> {
        if let Some(inside) = self.catalog.tenants(real)?.into_iter().next() {
            return Ok(Some(inside.table));
        }
        for above in self.catalog.enclosing(real)? {
            if above.partition.is_some() || !self.catalog.existing_table(&above.table)?.is_partitioned() {
                return Ok(Some(above.table));
            }
        }
        let Some(parent) = real.parent() else { return Ok(None) };
        let is_parent = |tenant: &Tenant| tenant.partition.is_some() && parent.is_within(&tenant.location);
        Ok(self.catalog.tenants(&parent)?.into_iter().find(is_parent).map(|tenant| tenant.table))
    }
}
