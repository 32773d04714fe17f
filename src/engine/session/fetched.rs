//! Local copies of the remote jars and files that a session's Java functions use.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Mutex;

use combdb_fs::{DataFile, FileSystem, IoContext, Location};
use combdb_threads::lock;
use tempfile::TempDir;

use crate::Result;

/// The copies go with it.
#[derive(Default)]
pub(super) struct FetchedFiles(Mutex<Vec<(DataFile, TempDir)>>);

impl FetchedFiles {
    /// The copy keeps the file's name. A file that has changed is fetched again.
    pub fn copy_of(&self, files: &FileSystem, location: &Location) -> Result<PathBuf> {
        let (file, mut fetched) = (files.file(location)?, lock(&self.0));
        if let Some((_, folder)) = fetched.iter().find(|(known, _)| *known == file) {
            return Ok(folder.path().join(location.name()));
        }
        let folder = TempDir::with_prefix("combdb-jars-").context("write in", &std::env::temp_dir())?;
        let path = folder.path().join(location.name());
        files.read_into(&file, &mut File::create_new(&path).context("create", &path)?)?;
        fetched.push((file, folder));
        Ok(path)
    }
}
