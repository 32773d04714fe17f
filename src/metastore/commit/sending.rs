//! A commit's part in a Hive metastore, which takes the edits one call at a time.
//!
//! They are sent once the files are in place and the commit is recorded. If the process dies, whoever settles its journal
//! sends the rest. If the metastore refuses one or goes away, the commit is withdrawn: it then counts as never recorded,
//! and settling takes back the edits as well as the files. Marks in the work folder say how far things have come.

use std::fs;

use combdb_fs::disk::{self, is_there};
use combdb_fs::{FileSystem, IoContext, if_found};

use super::work_folder::WorkFolder;
use crate::error::refuse;
use crate::hive::{Edit, Failure, HiveCatalog};
use crate::{Metastore, Result};

const SENT: &str = "sent";
/// Holds the number of edits that may have taken effect.
const WITHDRAWN: &str = "withdrawn";

/// For the statement's own process. After an error, the commit has been withdrawn, unless it may have reached an
/// Iceberg table.
pub(super) fn send(store: &Metastore, files: &FileSystem, work: &WorkFolder, edits: &[Edit]) -> Result<()> {
    let catalog = store.catalog()?;
    let Some(hive) = catalog.hive().filter(|_| !edits.is_empty()) else { return Ok(()) };
    for (number, edit) in edits.iter().enumerate() {
        let (outcome, doubtful) = match hive.send(edit) {
            Err(Failure::Lost(_)) => (hive.resume(edit), 1),
            Err(Failure::Refused { .. }) if hive.was_forestalled(edit) => (hive.resume(edit), 0),
            answer => (answer, 0),
        };
        if let Err(failure) = outcome {
            let error = hive.error(failure);
            if edits[..number + doubtful].iter().any(Edit::swaps_metadata) {
                return refuse(format!("{error}. The write may stand: the table's next statement settles it"));
            }
            drop(catalog);
            return withdraw(store, work, number + doubtful).and(Err(error));
        }
    }
    // The commit stands. Without the mark, settling looks again.
    if edits.iter().all(|edit| recount(hive, files, edit).is_ok()) {
        let _ = disk::write_new(&work.path.join(SENT), b"");
    }
    Ok(())
}

/// Of two engines that write a folder at once, each may have stored a count without the other's rows. The one that
/// stored its own last finds the other's files here, and resuming takes the mark of accuracy away.
fn recount(hive: &HiveCatalog, files: &FileSystem, edit: &Edit) -> Result<()> {
    let counted = edit.counted_folders();
    let listed = files.with_listed(counted.iter().map(|(folder, _)| folder))?;
    for (folder, sizes) in counted {
        let found = listed.data_files(&folder, true)?;
        if (found.len(), found.iter().map(|file| file.size).sum()) != sizes {
            return hive.resume(edit).map_err(|failure| hive.error(failure));
        }
    }
    Ok(())
}

/// Sends what a recorded commit has not. Returns whether the commit stands.
pub(super) fn finish(store: &Metastore, work: &WorkFolder, edits: &[Edit]) -> Result<bool> {
    if edits.is_empty() || is_there(&work.path.join(SENT))? {
        return Ok(true);
    }
    if withdrawn(work)?.is_some() {
        return store.catalog()?.own().forget_commit(&work.id).map(|()| false);
    }
    let catalog = store.catalog()?;
    let Some(hive) = catalog.hive() else { return Ok(true) };
    match edits.iter().try_for_each(|edit| hive.resume(edit)) {
        Ok(()) => Ok(true),
        // Another engine's commit may rest on ours, so its files must stay.
        Err(Failure::Refused { .. }) if edits.iter().any(Edit::swaps_metadata) => Ok(true),
        Err(Failure::Refused { .. }) => {
            drop(catalog);
            withdraw(store, work, edits.len()).map(|()| false)
        }
        Err(failure) => Err(hive.error(failure)),
    }
}

/// Takes back the edits of a commit that was withdrawn. Can be repeated.
pub(super) fn undo(store: &Metastore, work: &WorkFolder, edits: &[Edit]) -> Result<()> {
    let (catalog, count) = (store.catalog()?, if edits.is_empty() { 0 } else { withdrawn(work)?.unwrap_or(0) });
    let Some(hive) = catalog.hive() else { return Ok(()) };
    edits.iter().take(count).rev().try_for_each(|edit| hive.resume(&edit.reversed())).map_err(|it| hive.error(it))
}

fn withdraw(store: &Metastore, work: &WorkFolder, count: usize) -> Result<()> {
    let mark = work.path.join(WITHDRAWN);
    disk::remove_file(&mark)?;
    disk::write_new(&mark, count.to_string().as_bytes())?;
    disk::sync(mark.ancestors().take(3).map(Into::into), store.durability())?;
    store.catalog()?.own().forget_commit(&work.id)
}

fn withdrawn(work: &WorkFolder) -> Result<Option<usize>> {
    let mark = work.path.join(WITHDRAWN);
    Ok(if_found(fs::read_to_string(&mark)).context("read", &mark)?.and_then(|text| text.parse().ok()))
}
