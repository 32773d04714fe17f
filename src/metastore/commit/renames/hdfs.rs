//! A statement's staging folders on HDFS. Each lies in the folder that its files are meant for, so that they get that
//! folder's group, ACLs and quota, and so that no other folder need be writable.

use std::fs;

use combdb_fs::{FileSystem, Location, disk};

use super::Step;
use crate::Result;
use crate::commit::work_folder::WorkFolder;
use crate::error::refuse;
use crate::folders::is_private;

/// Starts the name of a file in a work folder that records one of them.
const OUTPOST_RECORD: &str = "hdfs-";
/// Ends the name of one whose commit is being undone.
const FENCED: &str = "-undone";

/// An unused location, in a folder that exists, from which a rename can reach `destination`. That need not exist.
pub(crate) fn new_location_near(work: &mut WorkFolder, files: &FileSystem, destination: &Location) -> Result<Location> {
    let name = work.new_name();
    if let Some(outpost) = work.hdfs_outposts.iter().find(|outpost| destination.is_within(&outpost.folder())) {
        return Ok(outpost.join(name));
    }
    let outpost = nearest_folder(files, destination)?.join(work.outpost_name());
    if !work.hdfs_outposts.contains(&outpost) {
        disk::write_new(&work.path.join(format!("{OUTPOST_RECORD}{name}")), &serde_json::to_vec(&outpost)?)?;
        files.create_folder(&outpost)?;
        work.hdfs_outposts.push(outpost.clone());
    }
    Ok(outpost.join(name))
}

fn nearest_folder(files: &FileSystem, destination: &Location) -> Result<Location> {
    for above in destination.ancestors() {
        match files.status(&above)? {
            Some(status) if status.is_folder => return Ok(above),
            Some(_) => return refuse(format!("{above} is a file, not a folder")),
            None => {}
        }
    }
    refuse(format!("{destination} has no root folder"))
}

/// Renames the staging folders of a commit that is to be undone, and gives its steps under the new names. The NameNode may
/// yet get to a rename whose answer never came. That one then fails, where it would have moved an old file among those that are
/// about to be deleted.
pub(crate) fn fence(work: &WorkFolder, files: &FileSystem, mut steps: Vec<Step>) -> Result<Vec<Step>> {
    for outpost in recorded_outposts(work)? {
        let fenced = outpost.with_suffix(FENCED);
        if files.exists(&outpost)? && !files.exists(&fenced)? {
            files.rename(&outpost, &fenced)?;
        }
        let moved = |place: &Location| place.below(&outpost).map_or_else(|| place.clone(), |rest| fenced.join(rest));
        steps = steps.iter().map(|step| step.map_locations(moved)).collect();
    }
    Ok(steps)
}

pub(crate) fn remove_outposts(work: &WorkFolder, files: &FileSystem, may_be_fenced: bool) -> Result<()> {
    for outpost in recorded_outposts(work)? {
        files.remove_tree(&outpost)?;
        if may_be_fenced {
            files.remove_tree(&outpost.with_suffix(FENCED))?;
        }
    }
    Ok(())
}

/// A record that is not whole was cut off before its folder was made.
pub(crate) fn recorded_outposts(work: &WorkFolder) -> Result<Vec<Location>> {
    let mut names = disk::entry_names(&work.path)?;
    names.retain(|name| name.as_encoded_bytes().starts_with(OUTPOST_RECORD.as_bytes()));
    let read = |name| serde_json::from_slice::<Location>(&fs::read(work.path.join(name)).ok()?).ok();
    Ok(names.into_iter().filter_map(read).filter(|it| it.hdfs_root().is_some() && is_private(it.name())).collect())
}
