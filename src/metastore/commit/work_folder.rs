//! A folder under `_meta/work` for one statement's staged files, or one session's temporary tables.
//!
//! Its owner keeps it locked, so one that can be locked was left by a crash.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use combdb_fs::disk::{self, entry_names};
use combdb_fs::{IoContext, Location, Result, if_found};

use crate::folders::{Folders, PRIVATE_PREFIX, is_private};

pub(crate) struct WorkFolder {
    pub id: String,
    pub path: PathBuf,
    /// Hidden folders on other local file systems. A symbolic link in `path` records each, for whoever cleans up.
    outposts: Vec<PathBuf>,
    /// The same on S3 and on HDFS, each of which keeps its own records in `path`.
    pub s3_outposts: Vec<Location>,
    pub hdfs_outposts: Vec<Location>,
    names_used: usize,
    _lock: File,
}

impl WorkFolder {
    pub fn create(folders: &Folders) -> Result<Self> {
        Self::lock(folders, &uuid::Uuid::new_v4().simple().to_string())
    }

    /// Waits for the folder's owner, if it has one.
    pub fn lock(folders: &Folders, id: &str) -> Result<Self> {
        let path = folders.work().join(id);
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

    pub fn lock_if_abandoned(folders: &Folders, id: &str) -> Result<Option<Self>> {
        let path = folders.work().join(id);
        let Some(lock) = if_found(File::open(&path)).context("open", &path)? else { return Ok(None) };
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self::held(id, path, lock))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).context("lock", &path),
        }
    }

    fn held(id: &str, path: PathBuf, lock: File) -> Self {
        let (outposts, s3_outposts, hdfs_outposts) = Default::default();
        Self { id: id.to_owned(), path, outposts, s3_outposts, hdfs_outposts, names_used: 0, _lock: lock }
    }

    pub fn new_name(&mut self) -> String {
        self.names_used += 1;
        self.names_used.to_string()
    }

    pub fn outpost_name(&self) -> String {
        format!("{PRIVATE_PREFIX}staging-{}", self.id)
    }

    /// An unused path from which a rename can reach `destination`, which need not exist.
    pub fn new_path_near(&mut self, destination: &Path) -> Result<PathBuf> {
        let name = self.new_name();
        let anchor = destination.ancestors().find(|folder| folder.is_dir()).unwrap_or(destination);
        if let Some(near) = self.outposts.iter().chain([&self.path]).find(|f| disk::is_same_file_system(f, anchor)) {
            return Ok(near.join(name));
        }
        let outpost = anchor.join(self.outpost_name());
        self.record_outpost(&outpost, &name)?;
        disk::create_folder(&outpost)?;
        self.outposts.push(outpost.clone());
        Ok(outpost.join(name))
    }

    /// Where something in `folder` waits for the commit that deletes it. If its file system has no room for a staging
    /// folder, it only takes a hidden name.
    pub fn new_path_for_deleted(&mut self, folder: &Path) -> Result<PathBuf> {
        match self.new_path_near(folder) {
            Err(error) if error.is_disk_full() => {
                let name = self.new_name();
                let hidden = folder.join(self.outpost_name()).with_extension(&name);
                self.record_outpost(&hidden, &name).map(|()| hidden)
            }
            result => result,
        }
    }

    fn record_outpost(&self, outpost: &Path, name: &str) -> Result<()> {
        disk::symlink(outpost, &self.path.join(format!("outpost-{name}")))
    }

    /// Leaves the remote outposts to their stores.
    pub fn remove(self) -> Result<()> {
        for name in entry_names(&self.path)? {
            if let Ok(outpost) = fs::read_link(self.path.join(&name))
                && name.as_encoded_bytes().starts_with(b"outpost-")
                && outpost.file_name().is_some_and(is_private)
            {
                if outpost.is_dir() { disk::remove_tree(&outpost) } else { disk::remove_file(&outpost) }?;
            }
        }
        disk::remove_tree(&self.path)
    }
}
