//! Tables' files, whichever store they are in.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::sync::Arc;
use std::time::SystemTime;

use combdb_s3::{S3, S3Settings};
use serde::{Deserialize, Serialize};

use crate::Location::Local;
use crate::confinement::{Access, Guard};
use crate::{IoContext, Location, NewFile, OpenFile, Result, disk, index_name, local, refuse, s3};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataFile {
    pub path: Location,
    pub size: u64,
    pub modified: SystemTime,
}

/// What is at a location.
#[derive(Clone)]
pub struct Status {
    pub is_folder: bool,
    /// A folder has none.
    pub size: u64,
    pub modified: SystemTime,
    /// Its owner and mode, where the store has those.
    pub local: Option<Metadata>,
}

/// Maps items through calls that each use the file at `location`: many at a time if any has to wait for the network.
pub fn map_files<I: Sync, T: Send, E: Send>(
    items: &[I],
    location: impl Fn(&I) -> &Location,
    call: impl Fn(&I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    if items.iter().any(|item| location(item).is_remote()) {
        combdb_s3::in_parallel(items, call)
    } else {
        items.iter().map(call).collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct FileSystem {
    s3: S3,
    /// Every method that takes a location asks it first. Only a server's statements have one.
    pub(crate) guard: Option<Arc<Guard>>,
}

impl FileSystem {
    pub fn new(settings: S3Settings) -> Self {
        Self { s3: S3::new(settings), guard: None }
    }

    /// For the commit, which needs more of S3 than files and folders.
    pub fn s3(&self) -> &S3 {
        &self.s3
    }

    /// Waits for the network end soon after `is_cancelled` has turned true.
    pub fn cancelled_by(&self, is_cancelled: Arc<dyn Fn() -> bool + Send + Sync>) -> Self {
        Self { s3: self.s3.cancelled_by(is_cancelled), ..self.clone() }
    }

    /// For steps that must be seen through, on what is really there.
    pub fn steady(&self) -> Self {
        Self { s3: self.s3.for_commit(), ..self.clone() }
    }

    /// Lists the remote ones of these folders at once. What comes back answers for them from memory, so it is for one
    /// step of one statement.
    pub fn with_listed<'a>(&self, folders: impl IntoIterator<Item = &'a Location>) -> Result<Self> {
        let mut keys = Vec::new();
        for folder in folders {
            if let Location::S3 { .. } = self.allowed(folder, Access::Read)? {
                keys.push(folder.key()?);
            }
        }
        Ok(Self { s3: self.s3.with_listed(keys)?, ..self.clone() })
    }

    pub fn status(&self, location: &Location) -> Result<Option<Status>> {
        match self.allowed(location, Access::Read)? {
            Local(path) => Ok(local::status(path)),
            Location::S3 { .. } => Ok(self.s3.entry(&location.key()?)?.map(s3::status)),
        }
    }

    /// Fails if it cannot be told.
    pub fn exists(&self, location: &Location) -> Result<bool> {
        match self.allowed(location, Access::Read)? {
            Local(path) => path.try_exists().context("read", path),
            Location::S3 { .. } => Ok(self.status(location)?.is_some()),
        }
    }

    /// Everything in a folder, sorted. A missing folder holds nothing.
    pub fn entries(&self, folder: &Location) -> Result<Vec<(OsString, Status)>> {
        match self.allowed(folder, Access::Read)? {
            Local(path) => local::entries(path),
            Location::S3 { .. } => s3::entries(&self.s3, folder),
        }
    }

    /// A quicker look than [`Self::entries`]: each name, with whether it is a folder that is not a link. A folder that
    /// the user may not list holds nothing.
    pub fn visible_names(&self, folder: &Location) -> Result<Vec<(OsString, bool)>> {
        match self.allowed(folder, Access::Read)? {
            Local(path) => Ok(local::visible_names(path)),
            Location::S3 { .. } => s3::visible_names(&self.s3, folder),
        }
    }

    /// The data files of a table's or partition's folder, sorted by name, empty ones included. A missing folder has
    /// none, and a file stands for itself. A subfolder is refused by name unless `recursive` is set.
    pub fn data_files(&self, folder: &Location, recursive: bool) -> Result<Vec<DataFile>> {
        match self.allowed(folder, Access::Read)? {
            Local(path) => {
                let files = local::data_files(path, recursive)?;
                // Any of them may be a link.
                files.iter().try_for_each(|file| self.allowed(&file.path, Access::Read).map(drop))?;
                Ok(files)
            }
            Location::S3 { .. } => s3::data_files(&self.s3, folder, recursive),
        }
    }

    /// The file at a location, which must exist.
    pub fn file(&self, location: &Location) -> Result<DataFile> {
        match self.allowed(location, Access::Read)? {
            Local(path) => local::data_file(path.clone(), &path.metadata().context("read", path)?),
            Location::S3 { .. } => s3::data_file(&self.s3, location),
        }
    }

    /// A file, and the index beside it if it has one.
    pub fn with_index(&self, file: DataFile) -> Result<Vec<DataFile>> {
        match index_name(file.path.name()).map(|name| file.path.with_name(name)) {
            Some(index) if self.status(&index)?.is_some_and(|it| !it.is_folder) => Ok(vec![file, self.file(&index)?]),
            _ => Ok(vec![file]),
        }
    }

    pub fn open(&self, file: &DataFile) -> Result<OpenFile> {
        match self.allowed(&file.path, Access::Read)? {
            Local(path) => OpenFile::local(path, file),
            Location::S3 { .. } => Ok(OpenFile::S3(Box::new(self.s3.reader(file.path.key()?, file.size)))),
        }
    }

    /// For a small file that is not a table's, such as a script or a schema. A local one may be a pipe.
    pub fn read_to_string(&self, location: &Location) -> Result<String> {
        if let Local(path) = self.allowed(location, Access::Read)? {
            return fs::read_to_string(path).context("read", path);
        }
        let mut bytes = Vec::new();
        self.read_into(&self.file(location)?, &mut bytes)?;
        String::from_utf8(bytes).map_err(io::Error::other).at("read", location)
    }

    pub fn read_into(&self, file: &DataFile, output: &mut impl Write) -> Result<()> {
        self.open(file)?.copy_to(file, output)
    }

    /// Starts a new file at any depth in a staging folder.
    pub fn create(&self, location: &Location) -> Result<NewFile> {
        match self.allowed(location, Access::Write)? {
            Local(path) => NewFile::local(path),
            Location::S3 { .. } => Ok(NewFile::S3(Box::new(self.s3.upload(location.key()?)))),
        }
    }

    /// Writes a whole new file in a staging folder.
    pub fn write(&self, location: &Location, bytes: &[u8]) -> Result<()> {
        let mut file = self.create(location)?;
        file.append(bytes)?;
        file.finish().map(drop)
    }

    /// Has the commit insist on files that another process has staged, as it does on those that this one has.
    pub fn note_staged(&self, files: &[DataFile]) {
        files.iter().filter_map(|file| file.path.key().ok()).for_each(|key| self.s3.note_staged(key));
    }

    /// Makes a folder in a staging folder exist even if it stays empty.
    pub fn create_folder(&self, folder: &Location) -> Result<()> {
        match self.allowed(folder, Access::Write)? {
            Local(path) => disk::create_folder(path),
            Location::S3 { .. } => Ok(self.s3.mark_folder(&folder.key()?)?),
        }
    }

    /// Copies a user's file to `staged`, a new location at any depth in a staging folder.
    pub fn stage_copy(&self, source: &DataFile, staged: &Location) -> Result<()> {
        if let (Local(from), Local(to)) = (self.allowed(&source.path, Access::Read)?, staged) {
            return disk::copy(from, to);
        }
        if let (Ok(from), Ok(to)) = (source.path.key(), staged.key())
            && self.s3.endpoint(&from.bucket) == self.s3.endpoint(&to.bucket)
        {
            self.s3.note_staged(to.clone());
            return Ok(self.s3.copy(&from, source.size, &to, "staging")?);
        }
        let mut copy = self.create(staged)?;
        self.read_into(source, &mut copy)?;
        copy.finish().map(drop)
    }

    /// As [`Self::stage_copy`] for a file that the same commit removes, which need not be copied if it can be linked.
    pub fn stage_move(&self, source: &DataFile, staged: &Location) -> Result<()> {
        match (self.allowed(&source.path, Access::Read)?, staged) {
            (Local(from), Local(to)) if !from.is_symlink() && disk::link(from, to).is_ok() => Ok(()),
            _ => self.stage_copy(source, staged),
        }
    }

    /// For what is in a staging folder or the trash. All else goes by a commit.
    pub fn remove_tree(&self, folder: &Location) -> Result<()> {
        match self.allowed(folder, Access::Write)? {
            Local(path) => disk::remove_tree(path),
            Location::S3 { .. } => s3::remove_tree(&self.s3, &folder.key()?),
        }
    }

    /// Leaves a folder that holds anything.
    pub fn remove_if_empty(&self, folder: &Location) -> Result<()> {
        match self.allowed(folder, Access::Write)? {
            Local(path) => disk::remove_if_empty(path),
            Location::S3 { .. } => s3::remove_if_empty(&self.s3, &folder.key()?),
        }
    }
}

pub(crate) fn refuse_subfolder<T>(folder: &Location) -> Result<T> {
    refuse(format!("Not a file: {folder} is a folder; SET mapred.input.dir.recursive=true to read subfolders"))
}
