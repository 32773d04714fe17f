//! A commit's part on this machine and on HDFS: renames that never replace, and that can be taken back.

pub(super) mod case_twins;
pub(super) mod hdfs;
mod piecemeal;
mod steps;

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::Path;

use combdb_fs::disk::{self, parent};
use combdb_fs::{FileSystem, Location, Status};

pub(super) use steps::{Step, avoid_taken_names, sync_changed, sync_staged, take, undo};

use super::store::StorePlan;
use super::trash::Trash;
use super::work_folder::WorkFolder;
use crate::Result;
use crate::error::refuse;
use crate::folders::Folders;

/// What the steps so far will have put at a location.
enum Planned {
    Nothing,
    NewFolder,
    MovedFrom(Location),
}

pub(super) struct RenamePlan<'a> {
    folders: &'a Folders,
    files: &'a FileSystem,
    work: &'a mut WorkFolder,
    steps: Vec<Step>,
    planned: BTreeMap<Location, Planned>,
    /// What HDFS has been asked: whether each is a folder, if it exists.
    asked: HashMap<Location, Option<bool>>,
}

impl<'a> RenamePlan<'a> {
    pub fn new(folders: &'a Folders, files: &'a FileSystem, work: &'a mut WorkFolder) -> Self {
        Self { folders, files, work, steps: Vec::new(), planned: BTreeMap::new(), asked: HashMap::new() }
    }

    pub fn finish(self) -> Result<Vec<Step>> {
        match self.planned.keys().find(|location| location.to_text().is_none()) {
            Some(location) => refuse(format!("the name of {location} is not valid UTF-8; rename it")),
            None => Ok(self.steps),
        }
    }

    /// Whether it is a folder, if it exists before any step.
    fn look_at(&mut self, location: &Location) -> Result<Option<bool>> {
        if let Location::Local(path) = location {
            return Ok(disk::exists(path).then(|| !path.is_file()));
        }
        if !self.asked.contains_key(location) {
            self.asked.insert(location.clone(), self.files.status(location)?.map(|status| status.is_folder));
        }
        Ok(self.asked[location])
    }

    fn exists(&mut self, location: &Location) -> Result<bool> {
        let planned = location.ancestors().find_map(|above| self.planned.get(&above).map(|planned| (above, planned)));
        let before = match planned {
            None => location.clone(),
            Some((_, Planned::Nothing)) => return Ok(false),
            Some((above, _)) if above == *location => return Ok(true),
            Some((_, Planned::NewFolder)) => return Ok(false),
            Some((above, Planned::MovedFrom(from))) => from.join(location.below(&above).unwrap_or(Path::new(""))),
        };
        Ok(self.look_at(&before)?.is_some())
    }

    fn push(&mut self, step: Step) {
        match step.ends() {
            (None, folder) => self.planned.insert(folder.clone(), Planned::NewFolder),
            (Some(from), to) => {
                self.planned.insert(from.clone(), Planned::Nothing);
                self.planned.insert(to.clone(), Planned::MovedFrom(from.clone()))
            }
        };
        self.steps.push(step);
    }

    /// In the warehouse, under its old path, if a rename can take it there. Otherwise it stays beside `top`, which is
    /// the location itself or a folder that holds it.
    fn place_in_trash(&mut self, location: &Location, top: &Location, trash: &mut Trash) -> Result<Location> {
        let kept = match location {
            Location::Local(path) if disk::is_same_file_system(&self.folders.meta(), parent(path)) => {
                let inside = path.strip_prefix(&self.folders.root).or(path.strip_prefix("/")).unwrap_or(path);
                let folder = Location::Local(self.folders.trash().join(trash.id()));
                trash.keep_in(folder, inside, location)
            }
            _ => trash.keep_beside(top, location),
        };
        self.create_folder(&kept.folder())?;
        Ok(kept)
    }

    /// Removes `top`, or something inside it.
    fn discard(&mut self, location: &Location, top: &Location, mut trash: Option<&mut Trash>) -> Result<()> {
        if !self.exists(location)? || self.work.hdfs_outposts.contains(location) {
            return Ok(());
        }
        // A table that is replaced holds the staged files of its successor.
        if self.work.hdfs_outposts.iter().any(|outpost| outpost.is_within(location)) {
            let mut entries = self.files.entries(location)?.into_iter();
            return entries.try_for_each(|(name, _)| self.discard(&location.join(name), top, trash.as_deref_mut()));
        }
        let to = match (trash, location) {
            // What is in the trash or in a temporary table is not worth keeping twice.
            (Some(trash), _) if !location.is_within(&Location::Local(self.folders.meta())) => {
                self.place_in_trash(location, top, trash)?
            }
            (_, Location::Local(path)) => Location::Local(self.work.new_path_for_deleted(parent(path))?),
            _ => hdfs::new_location_near(self.work, self.files, &location.folder())?,
        };
        self.push(Step::Discard { from: location.clone(), to });
        Ok(())
    }
}

impl StorePlan for RenamePlan<'_> {
    fn create_folder(&mut self, folder: &Location) -> Result<()> {
        let mut missing = Vec::new();
        for above in folder.ancestors() {
            if self.exists(&above)? {
                break;
            }
            missing.push(above);
        }
        if missing.is_empty() && self.look_at(folder)? == Some(false) {
            return refuse(format!("{folder} is a file, not a folder"));
        }
        missing.into_iter().rev().for_each(|folder| self.push(Step::CreateFolder(folder)));
        Ok(())
    }

    fn create_location(&mut self, location: &Location) -> Result<()> {
        if self.exists(location)? { Ok(()) } else { self.create_folder(location) }
    }

    fn may_exist(&mut self, location: &Location) -> Result<bool> {
        self.exists(location)
    }

    fn entries_to_remove(&mut self, folder: &Location) -> Result<Vec<(OsString, Status)>> {
        Ok(self.files.entries(folder)?)
    }

    fn prepare_to_publish(&mut self, staged: &Location, folder: &Location) -> Result<()> {
        self.files.check_staged(staged)?;
        self.create_folder(folder)
    }

    fn has_name(&mut self, folder: &Location, name: &OsStr) -> Result<bool> {
        self.exists(&folder.join(name))
    }

    fn publish(&mut self, staged: &Location, folder: &Location, name: &OsStr) -> Result<()> {
        let identity = self.files.status(staged)?.filter(|it| !it.is_folder).map(|it| (it.size, it.modified));
        self.push(Step::Publish { from: staged.clone(), to: folder.join(name), identity });
        Ok(())
    }

    fn is_free(&mut self, location: &Location) -> Result<bool> {
        Ok(!self.exists(location)?)
    }

    fn rename(&mut self, from: &Location, to: &Location) -> Result<()> {
        self.create_folder(&to.folder())?;
        self.push(Step::Move { from: from.clone(), to: to.clone() });
        Ok(())
    }

    fn remove(&mut self, location: &Location, trash: Option<&mut Trash>) -> Result<()> {
        // On HDFS the trash stays in the table's folder, but out of its partitions, so that those can go.
        let is_in_partition =
            |it: &Location| it.hdfs_root().is_some() && it.folder().name().as_encoded_bytes().contains(&b'=');
        let top = location.ancestors().find(|it| !is_in_partition(it)).unwrap_or_else(|| location.clone());
        self.discard(location, &top, trash)
    }
}
