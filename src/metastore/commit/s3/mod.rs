//! A commit's part on S3, which cannot move an object. New keys are copied in under unused names before the commit
//! point, and old keys are deleted after it. Settling removes the one or the other.

mod keys;
mod leftovers;
mod plan;
mod recovery;

use std::fs;

use combdb_fs::{Location, disk};
use combdb_s3::S3;

pub(super) use keys::{KeyChanges, Markers};
pub(super) use leftovers::{Held, Leftovers, Requests};
pub(super) use plan::KeyPlan;
pub(super) use recovery::Recovery;

use super::work_folder::WorkFolder;
use crate::Result;
use crate::folders::is_private;

/// Starts the name of a file in a work folder that records a staging folder on S3, and the server that holds it.
const OUTPOST_RECORD: &str = "s3-";

/// A statement has one outpost in each bucket, with a folder for each thing that it stages.
pub(super) fn new_staging_folder(work: &mut WorkFolder, s3: &S3, destination: &Location) -> Result<Location> {
    let (key, name) = (destination.key()?, work.new_name());
    if let Some(outpost) = work.s3_outposts.iter().find(|it| it.key().is_ok_and(|it| it.bucket == key.bucket)) {
        return Ok(outpost.join(name));
    }
    // A wrong bucket, server or key fails here: before the query runs, and with nothing to clear away.
    s3.check_reachable(&key)?;
    plan::check_folders(s3, [&key])?;
    // Keys may be good for nothing but the table's own folder.
    let outpost = destination.join(work.outpost_name());
    let record = serde_json::to_vec(&(&outpost, s3.endpoint(&key.bucket)))?;
    disk::write_new(&work.path.join(format!("{OUTPOST_RECORD}{name}")), &record)?;
    work.s3_outposts.push(outpost.clone());
    Ok(outpost.join(name))
}

/// Each with its server. A record that is not whole was cut off before anything was staged.
fn recorded_outposts(work: &WorkFolder) -> Result<Vec<(Location, String)>> {
    let mut names = disk::entry_names(&work.path)?;
    names.retain(|name| name.as_encoded_bytes().starts_with(OUTPOST_RECORD.as_bytes()));
    let read = |name| serde_json::from_slice::<(Location, String)>(&fs::read(work.path.join(name)).ok()?).ok();
    Ok(names.into_iter().filter_map(read).filter(|(it, _)| it.key().is_ok() && is_private(it.name())).collect())
}
