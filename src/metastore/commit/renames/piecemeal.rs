//! Moves a folder that cannot be renamed. overlayfs answers EXDEV for one that comes from a container's image, though
//! it can rename each file.
//!
//! A rename is whole or not at all, and undoing relies on that. So before a folder moves file by file, a mark is synced
//! in the work folder. While the mark is there, whatever is at the step's target came from its source.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use combdb_fs::disk::{self, Durability, entry_names, exists, is_there, parent};
use combdb_fs::{IoContext, Result};

use crate::commit::work_folder::WorkFolder;
use crate::names::free_name;

/// Makes the moves of one step of a journal.
pub(super) struct Mover {
    mark: PathBuf,
    durability: Durability,
}

impl Mover {
    pub fn new(work: &WorkFolder, step: usize, durability: Durability) -> Self {
        Self { mark: work.path.join(format!("piecemeal-{step}")), durability }
    }

    /// Never replaces `to`.
    pub fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        match disk::rename(from, to) {
            Err(error) if error.io_kind() == Some(ErrorKind::CrossesDevices) && is_folder(from) && !exists(to) => {
                disk::write_new(&self.mark, b"")?;
                disk::sync(self.mark.ancestors().take(3).map(PathBuf::from), self.durability)?;
                self.merge(from, to)
            }
            result => result,
        }
    }

    /// If the step from `from` to `to` has a mark, takes back as much of it as was done. Can be repeated.
    pub fn undo_if_marked(&self, from: &Path, to: &Path) -> Result<()> {
        if !is_there(&self.mark)? {
            return Ok(());
        }
        if is_there(to)? {
            self.merge(to, from)?;
        }
        // Undoing the earlier steps may put something else at `to`, so the mark must be gone for good by then.
        disk::sync([parent(from).into(), parent(to).into()], self.durability)?;
        disk::remove_file(&self.mark)?;
        disk::sync([parent(&self.mark).into()], self.durability)
    }

    /// Moves all that `from` holds into `to`, and removes `from`.
    fn merge(&self, from: &Path, to: &Path) -> Result<()> {
        let metadata = from.metadata().context("read", from)?;
        let is_new = !exists(to);
        disk::create_folder(to)?;
        if is_new {
            // As far as the user and the file system allow, which a rename would not have asked.
            let _ = std::os::unix::fs::chown(to, Some(metadata.uid()), Some(metadata.gid()));
            let _ = fs::set_permissions(to, metadata.permissions());
        }
        for name in entry_names(from)? {
            let (source, target) = (from.join(&name), to.join(&name));
            if is_folder(&source) && (is_folder(&target) || !exists(&target)) {
                self.merge(&source, &target)?;
            } else {
                // Someone may have reused the name since a crash. Both files are kept.
                let free = if exists(&target) { free_name(&name, |name| is_there(&to.join(name)))? } else { name };
                disk::rename(&source, &to.join(free))?;
            }
        }
        disk::sync([to.into(), parent(to).into()], self.durability)?;
        disk::remove_empty_folder(from)
    }
}

/// A symbolic link moves itself, and not what it names.
fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}
