//! What a commit asks of each kind of store. This file chooses the store that plans each change.

use std::ffi::{OsStr, OsString};

use combdb_fs::{FileSystem, Location, Status};

use super::renames::{RenamePlan, hdfs};
use super::s3::{self, KeyPlan};
use super::trash::Trash;
use super::work_folder::WorkFolder;
use crate::Result;
use crate::catalog::Layout;

/// Plans one store's part of a commit. It changes nothing, and answers as if what it has planned so far were done.
pub(super) trait StorePlan {
    /// With the folders above it.
    fn create_folder(&mut self, folder: &Location) -> Result<()>;

    /// As in Hive, a table's location may also be an existing file.
    fn create_location(&mut self, location: &Location) -> Result<()>;

    /// `false` only if it is cheap to tell.
    fn may_exist(&mut self, location: &Location) -> Result<bool>;

    /// What is in a folder that is to be emptied, and to stay.
    fn entries_to_remove(&mut self, folder: &Location) -> Result<Vec<(OsString, Status)>>;

    /// Comes before the files of `staged` are given their names in `folder`, and published.
    fn prepare_to_publish(&mut self, staged: &Location, folder: &Location) -> Result<()>;

    fn has_name(&mut self, folder: &Location, name: &OsStr) -> Result<bool>;

    fn publish(&mut self, staged: &Location, folder: &Location, name: &OsStr) -> Result<()>;

    /// Whether something could be moved there.
    fn is_free(&mut self, location: &Location) -> Result<bool>;

    fn rename(&mut self, from: &Location, to: &Location) -> Result<()>;

    /// Without a `trash`, it is deleted for good.
    fn remove(&mut self, location: &Location, trash: Option<&mut Trash>) -> Result<()>;
}

pub(super) struct Stores<'a> {
    pub renames: RenamePlan<'a>,
    pub s3: KeyPlan<'a>,
}

impl Stores<'_> {
    pub fn of(&mut self, location: &Location) -> &mut dyn StorePlan {
        match location {
            Location::Local(_) | Location::Hdfs(_) => &mut self.renames,
            Location::S3 { .. } => &mut self.s3,
        }
    }
}

/// A new, empty folder from which files can be published in `destination`, which need not exist.
pub(super) fn new_staging_folder(
    work: &mut WorkFolder,
    files: &FileSystem,
    destination: &Location,
) -> Result<Location> {
    let folder = match destination {
        Location::Local(path) => Location::Local(work.new_path_near(path)?),
        Location::Hdfs(_) => hdfs::new_location_near(work, files, destination)?,
        Location::S3 { .. } => return s3::new_staging_folder(work, files.s3(), destination),
    };
    files.create_folder(&folder)?;
    Ok(folder)
}

/// The oldest layout of the catalog that can hold this location.
pub(super) fn layout_for(location: &Location) -> Layout {
    match location {
        Location::Local(_) => Layout::Local,
        Location::S3 { .. } => Layout::WithS3,
        Location::Hdfs(_) => Layout::WithHdfs,
    }
}
