//! Room that is set aside in `_meta`. Even a commit that only removes files writes a journal and the catalog first, so
//! without it a full disk could not be freed.

use std::path::PathBuf;

use combdb_fs::Result;
use combdb_fs::disk::{self, Durability, exists};

use crate::Metastore;
use crate::folders::Folders;

/// For a journal of several thousand files. SQLite's rollback journal can need as much again as the catalog.
const BYTES_FOR_JOURNAL: u64 = 1 << 20;
const MOST_BYTES: u64 = 64 << 20;
/// A small file system gives up no more than one part in this many.
const LEAST_SHARE: u64 = 16;
/// A disk can also run out of inodes.
const SPARE_FILES: usize = 7;

fn space(folders: &Folders) -> PathBuf {
    folders.reserve().join("space")
}

/// Takes what is missing, or as much of it as there is room for. A warehouse that is thrown away needs none.
pub(super) fn fill(store: &Metastore) -> Result<()> {
    if store.durability() == Durability::Unsynced {
        return Ok(());
    }
    let folders = store.folders();
    let size = |path: PathBuf| path.metadata().map_or(0, |metadata| metadata.len());
    let needed = BYTES_FOR_JOURNAL + 2 * size(folders.catalog());
    let capacity = rustix::fs::statvfs(folders.meta()).map_or(u64::MAX, |it| it.f_blocks.saturating_mul(it.f_frsize));
    let missing = needed.min(MOST_BYTES).min(capacity / LEAST_SHARE).saturating_sub(size(space(folders)));
    if missing == 0 {
        return Ok(());
    }
    disk::create_folder(&folders.reserve())?;
    disk::append_filler(&space(folders), missing)?;
    let spares = (0..SPARE_FILES).map(|number| folders.reserve().join(number.to_string()));
    spares.filter(|spare| !exists(spare)).try_for_each(|spare| disk::write_new(&spare, b""))
}

pub(super) fn release(store: &Metastore) -> Result<()> {
    let folders = store.folders();
    disk::remove_tree(&folders.reserve())?;
    // Some file systems hand out freed blocks only once the removal is on disk.
    disk::sync([folders.meta()], store.durability())
}
