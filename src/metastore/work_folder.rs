//! A folder under `_meta/work` for one statement's staged files, or one session's temporary tables.
//!
//! Its owner keeps it locked, so one that can be locked was left by a crash.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use crate::error::{IoContext, if_found};
use crate::paths::{PRIVATE_PREFIX, Paths, is_private};
use crate::{Result, disk, entry_names};

pub(crate) struct WorkFolder {
    pub id: String,
    path: PathBuf,
    /// Hidden folders on other file systems. A symbolic link in `path` records each, for whoever cleans up.
    outposts: Vec<PathBuf>,
    names_used: usize,
    _lock: File,
}

impl WorkFolder {
    pub fn create(paths: &Paths) -> Result<Self> {
        Self::lock(paths, &uuid::Uuid::new_v4().simple().to_string())
    }

    /// Waits for the folder's owner, if it has one.
    pub fn lock(paths: &Paths, id: &str) -> Result<Self> {
        let path = paths.work().join(id);
        loop {
            disk::create_folder(&path)?;
            let Some(lock) = if_found(File::open(&path)).context("open", &path)? else { continue };
            lock.lock().context("lock", &path)?;
            // Until it was locked, another statement could take the folder for a leftover and remove it.
            if path.is_dir() {
                return Ok(Self::held(id, path, lock));
            }
        }
    }

    pub fn lock_if_abandoned(paths: &Paths, id: &str) -> Result<Option<Self>> {
        let path = paths.work().join(id);
        let Some(lock) = if_found(File::open(&path)).context("open", &path)? else { return Ok(None) };
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self::held(id, path, lock))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).context("lock", &path),
        }
    }

    fn held(id: &str, path: PathBuf, lock: File) -> Self {
        Self { id: id.to_owned(), path, outposts: Vec::new(), names_used: 0, _lock: lock }
    }

    /// An unused path from which a rename can reach `destination`, which need not exist.
    pub fn new_path_near(&mut self, destination: &Path) -> Result<PathBuf> {
        self.names_used += 1;
        let name = self.names_used.to_string();
        let anchor = destination.ancestors().find(|folder| folder.is_dir()).unwrap_or(destination);
        if let Some(near) = self.outposts.iter().chain([&self.path]).find(|f| disk::is_same_file_system(f, anchor)) {
            return Ok(near.join(name));
        }
        let outpost = anchor.join(format!("{PRIVATE_PREFIX}staging-{}", self.id));
        disk::symlink(&outpost, &self.path.join(format!("outpost-{name}")))?;
        disk::create_folder(&outpost)?;
        self.outposts.push(outpost.clone());
        Ok(outpost.join(name))
    }

    pub fn remove(self) -> Result<()> {
        for name in entry_names(&self.path)? {
            if let Ok(outpost) = fs::read_link(self.path.join(&name))
                && name.as_encoded_bytes().starts_with(b"outpost-")
                && outpost.file_name().is_some_and(is_private)
            {
                disk::remove_tree(&outpost)?;
            }
        }
        disk::remove_tree(&self.path)
    }
}
