//! A commit's part on this machine: renames that never replace, and that can be taken back.

pub(super) mod case_twins;
mod piecemeal;
mod steps;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use combdb_fs::disk::{self, parent};
use combdb_fs::{FileSystem, Location, Status};

pub(super) use steps::{Step, sync_staged, take, undo};

use super::store::StorePlan;
use super::trash::Trash;
use super::work_folder::WorkFolder;
use crate::Result;
use crate::error::refuse;
use crate::folders::Folders;

/// What the steps so far will have put at a path.
enum Planned {
    Nothing,
    NewFolder,
    MovedFrom(PathBuf),
}

pub(super) struct LocalPlan<'a> {
    folders: &'a Folders,
    files: &'a FileSystem,
    work: &'a mut WorkFolder,
    steps: Vec<Step>,
    planned: BTreeMap<PathBuf, Planned>,
}

impl<'a> LocalPlan<'a> {
    pub fn new(folders: &'a Folders, files: &'a FileSystem, work: &'a mut WorkFolder) -> Self {
        Self { folders, files, work, steps: Vec::new(), planned: BTreeMap::new() }
    }

    pub fn finish(self) -> Result<Vec<Step>> {
        match self.planned.keys().find(|path| path.to_str().is_none()) {
            Some(path) => refuse(format!("the name of {} is not valid UTF-8; rename it", path.display())),
            None => Ok(self.steps),
        }
    }

    fn exists(&self, path: &Path) -> bool {
        match path.ancestors().find_map(|above| Some((above, self.planned.get(above)?))) {
            None => disk::exists(path),
            Some((_, Planned::Nothing)) => false,
            Some((above, _)) if above == path => true,
            Some((_, Planned::NewFolder)) => false,
            Some((above, Planned::MovedFrom(from))) => {
                disk::exists(&from.join(path.strip_prefix(above).unwrap_or(path)))
            }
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
        self.steps.push(step);
    }

    /// In the warehouse, under its old path, if a rename can take it there.
    fn place_in_trash(&mut self, location: &Location, trash: &mut Trash) -> Result<PathBuf> {
        let path = location.local_path()?;
        let kept = if disk::is_same_file_system(&self.folders.meta(), parent(path)) {
            let inside = path.strip_prefix(&self.folders.root).or(path.strip_prefix("/")).unwrap_or(path);
            let folder = Location::Local(self.folders.trash().join(trash.id()));
            trash.keep_in(folder, inside, location)
        } else {
            trash.keep_beside(location)
        };
        self.create_folder(&kept.folder())?;
        Ok(kept.local_path()?.into())
    }
}

impl StorePlan for LocalPlan<'_> {
    fn create_folder(&mut self, folder: &Location) -> Result<()> {
        let path = folder.local_path()?;
        let missing: Vec<_> = path.ancestors().take_while(|above| !self.exists(above)).collect();
        if missing.is_empty() && path.is_file() {
            return refuse(format!("{folder} is a file, not a folder"));
        }
        missing.into_iter().rev().for_each(|path| self.push(Step::CreateFolder(path.into())));
        Ok(())
    }

    fn create_location(&mut self, location: &Location) -> Result<()> {
        if self.may_exist(location)? { Ok(()) } else { self.create_folder(location) }
    }

    fn may_exist(&self, location: &Location) -> Result<bool> {
        Ok(self.exists(location.local_path()?))
    }

    fn entries_to_remove(&mut self, folder: &Location) -> Result<Vec<(OsString, Status)>> {
        Ok(self.files.entries(folder)?)
    }

    fn prepare_to_publish(&mut self, _: &Location, folder: &Location) -> Result<()> {
        self.create_folder(folder)
    }

    fn has_name(&self, folder: &Location, name: &OsStr) -> bool {
        folder.local_path().is_ok_and(|folder| self.exists(&folder.join(name)))
    }

    fn publish(&mut self, staged: &Location, folder: &Location, name: &OsStr) -> Result<()> {
        self.push(Step::Publish { from: staged.local_path()?.into(), to: folder.local_path()?.join(name) });
        Ok(())
    }

    fn is_free(&self, location: &Location) -> Result<bool> {
        Ok(!self.may_exist(location)?)
    }

    fn rename(&mut self, from: &Location, to: &Location) -> Result<()> {
        self.create_folder(&to.folder())?;
        self.push(Step::Move { from: from.local_path()?.into(), to: to.local_path()?.into() });
        Ok(())
    }

    fn remove(&mut self, location: &Location, trash: Option<&mut Trash>) -> Result<()> {
        let path = location.local_path()?;
        if !self.exists(path) {
            return Ok(());
        }
        let to = match trash {
            // What is in the trash or in a temporary table is not worth keeping twice.
            Some(trash) if !path.starts_with(self.folders.meta()) => self.place_in_trash(location, trash)?,
            _ => self.work.new_path_for_deleted(parent(path))?,
        };
        self.push(Step::Discard { from: path.into(), to });
        Ok(())
    }
}
