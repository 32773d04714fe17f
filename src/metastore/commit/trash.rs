//! Where removed files are kept for a while.

use std::mem;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use combdb_fs::{FileSystem, Location};

use crate::catalog::TrashEntry;
use crate::folders::PRIVATE_PREFIX;
use crate::{Metastore, Result, TableName, unix_time};

/// Expired trash stays this much longer, so that an UNDROP which began just in time finds all of it.
const GRACE_SECONDS: i64 = 60 * 60;

/// What one commit puts in the trash.
pub(super) struct Trash {
    work_id: String,
    /// What is being removed now.
    current: TrashEntry,
    /// Each with the dropped table that it holds, if any.
    entries: Vec<(Option<TableName>, TrashEntry)>,
}

impl Trash {
    pub fn new(work_id: &str) -> Self {
        Self { work_id: work_id.to_owned(), current: TrashEntry::default(), entries: Vec::new() }
    }

    /// The current entry's. Ids sort by time, so that UNDROP finds the latest.
    pub fn id(&mut self) -> &str {
        if self.current.id.is_empty() {
            let microseconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
            self.current.id = format!("{microseconds:017}-{}-{}", &self.work_id[..8], self.entries.len());
        }
        &self.current.id
    }

    /// Records that `original` will be kept at `inside` in `folder`, and returns that location.
    pub fn keep_in(&mut self, folder: Location, inside: &Path, original: &Location) -> Location {
        let kept = folder.join(inside);
        if self.current.folders.last() != Some(&folder) {
            self.current.folders.push(folder);
        }
        self.current.moves.push((original.clone(), kept.clone()));
        kept
    }

    /// For what cannot be moved into the warehouse. `original` is `top`, or lies in it.
    pub fn keep_beside(&mut self, top: &Location, original: &Location) -> Location {
        let folder = top.with_name(format!("{PRIVATE_PREFIX}trash-{}", self.id()));
        self.keep_in(folder, original.below(&top.folder()).unwrap_or(original.name().as_ref()), original)
    }

    /// A dropped table gets an entry of its own. Returns the loose files, to be given back to [`Self::end_table`].
    pub fn begin_table(&mut self) -> TrashEntry {
        mem::take(&mut self.current)
    }

    /// Returns where the table's folders were.
    pub fn end_table(&mut self, name: &TableName, loose_files: TrashEntry) -> Vec<Location> {
        self.id();
        let entry = mem::replace(&mut self.current, loose_files);
        let originals = entry.moves.iter().map(|(original, _)| original.clone()).collect();
        self.entries.push((Some(name.clone()), entry));
        originals
    }

    pub fn finish(mut self, notices: &mut Vec<String>) -> Vec<(Option<TableName>, TrashEntry)> {
        if let Some(folder) = self.current.folders.first() {
            let what = match self.current.moves.as_slice() {
                [(only, _)] => only.to_string(),
                moves => format!("{} files or folders", moves.len()),
            };
            notices.push(format!("Moved {what} to the trash at {folder}"));
            self.entries.push((None, self.current));
        }
        self.entries
    }
}

/// Deletes the expired entries whose folders all pass `is_near`, and returns the ids of those that are gone.
pub(super) fn delete_expired(
    store: &Metastore,
    files: &FileSystem,
    is_near: impl Fn(&Location) -> bool,
) -> Result<Vec<String>> {
    let mut expired = store.catalog()?.own().trash_expired_before(unix_time() - GRACE_SECONDS)?;
    expired.retain(|entry| entry.folders.iter().all(|folder| is_near(folder) && files.remove_tree(folder).is_ok()));
    Ok(expired.into_iter().map(|entry| entry.id).collect())
}
