//! Keeps deletes on the rows that they were meant for, in the files from before a table was transactional.
//!
//! Those rows are numbered through the files that the folder holds, so a file that is put in or taken out by hand can
//! shift their ids. Each delete delta therefore records the numbering that it relies on, in a file that Hive skips.

use std::collections::HashMap;
use std::path::PathBuf;

use combdb_formats::acid::RowId;
use combdb_fs::{FileSystem, Location};
use serde::{Deserialize, Serialize};

use super::versions::Layer;
use crate::{Error, Result};

const RECORD: &str = "_combdb_originals";

/// One such file, and the ids of its rows.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Original {
    /// Below its partition's folder.
    pub name: PathBuf,
    pub size: u64,
    pub first_id: RowId,
    pub rows: i64,
}

impl Original {
    fn shares_ids_with(&self, other: &Self) -> bool {
        let (own, others) = (self.first_id.row_id, other.first_id.row_id);
        self.first_id.bucket == other.first_id.bucket && own.max(others) < (own + self.rows).min(others + other.rows)
    }
}

/// Adds the record to the delete delta in a staging folder, if it has one.
pub(crate) fn record(files: &FileSystem, originals: &[Original], staged: &Location) -> Result<()> {
    if originals.is_empty() {
        return Ok(());
    }
    let text = serde_json::to_vec(originals).map_err(|cause| Error::io(staged, cause))?;
    for (delta, _) in files.entries(staged)? {
        files.write(&staged.join(delta).join(RECORD), &text)?;
    }
    Ok(())
}

/// What the newest delete delta has recorded. Hive and version 0.2.0 record nothing.
pub(crate) fn recorded(files: &FileSystem, layers: &[Layer]) -> Result<Vec<Original>> {
    let Some(newest) = layers.iter().rfind(|layer| layer.holds_deletes()) else { return Ok(Vec::new()) };
    let path = newest.path.join(RECORD);
    if !files.exists(&path)? {
        return Ok(Vec::new());
    }
    serde_json::from_str(&files.read_to_string(&path)?).map_err(|cause| Error::io(&path, cause))
}

/// A new file may have ids that no file had, and a file may be gone. All others must be as they were.
pub(super) fn check_unshifted(files: &FileSystem, layers: &[Layer], now: &[Original]) -> Result<()> {
    let Some(folder) = layers.iter().find(|layer| layer.version.is_none()) else { return Ok(()) };
    let before = recorded(files, layers)?;
    let by_name: HashMap<_, _> = before.iter().map(|file| (&file.name, file)).collect();
    let is_shifted = |file: &&Original| match by_name.get(&file.name) {
        Some(was) => was != file,
        None => before.iter().any(|other| other.shares_ids_with(file)),
    };
    let Some(shifted) = now.iter().find(is_shifted) else { return Ok(()) };
    let cause = "the files of this folder have changed since rows were deleted from them, so the deletes would fall on \
                 other rows. Put the files back as they were, and add new ones with LOAD DATA";
    Err(Error::io(folder.path.join(&shifted.name), cause))
}
