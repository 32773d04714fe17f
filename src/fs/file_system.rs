//! Tables' files, whichever store they are in.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::SystemTime;

use combdb_hdfs::{Attribute, Hdfs, HdfsSettings};
use combdb_s3::{S3, S3Settings};
use serde::{Deserialize, Serialize};

use crate::Location::Local;
use crate::confinement::{Access, Guard};
use crate::{IoContext, Location, NewFile, OpenFile, Result, disk, hdfs, index_name, local, refuse, s3};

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
    pub local: Option<Metadata>,
    pub hdfs: Option<Box<Attributes>>,
}

impl Status {
    /// S3 has none.
    pub fn mode(&self) -> Option<u32> {
        self.local.as_ref().map(MetadataExt::mode).or(self.hdfs.as_ref().map(|attributes| attributes.mode))
    }
}

/// What HDFS records of a file or folder.
#[derive(Clone)]
pub struct Attributes {
    pub mode: u32,
    pub owner: String,
    pub group: String,
    pub replicas: u32,
    pub block_bytes: u64,
    pub accessed: SystemTime,
}

/// How to reach the remote stores.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoreSettings {
    pub s3: S3Settings,
    pub hdfs: HdfsSettings,
}

/// Maps items through calls that each use the file at `location`: many at a time if any has to wait for the network.
pub fn map_files<I: Sync, T: Send, E: Send>(
    items: &[I],
    location: impl Fn(&I) -> &Location,
    call: impl Fn(&I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    if items.iter().any(|item| location(item).is_remote()) {
        combdb_remote::in_parallel(items, call)
    } else {
        items.iter().map(call).collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct FileSystem {
    s3: S3,
    hdfs: Hdfs,
    /// Every method that takes a location asks it first. Only a server's statements have one.
    pub(crate) guard: Option<Arc<Guard>>,
}

impl FileSystem {
    pub fn new(StoreSettings { s3, hdfs }: StoreSettings) -> Self {
        Self { s3: S3::new(s3), hdfs: Hdfs::new(hdfs), guard: None }
    }

    pub fn settings(&self) -> StoreSettings {
        StoreSettings { s3: self.s3.settings().clone(), hdfs: self.hdfs.settings().clone() }
    }

    /// For the commit, which needs more of S3 than files and folders.
    pub fn s3(&self) -> &S3 {
        &self.s3
    }

    /// Waits for the network end soon after `is_cancelled` has turned true.
    pub fn cancelled_by(&self, is_cancelled: Arc<dyn Fn() -> bool + Send + Sync>) -> Self {
        Self {
            s3: self.s3.cancelled_by(is_cancelled.clone()),
            hdfs: self.hdfs.cancelled_by(is_cancelled),
            ..self.clone()
        }
    }

    /// For steps that must be seen through, on what is really there.
    pub fn steady(&self) -> Self {
        Self { s3: self.s3.for_commit(), hdfs: self.hdfs.for_commit(), ..self.clone() }
    }

    /// Lists the remote ones of these folders at once. What comes back answers for them from memory, so it is for one
    /// step of one statement.
    pub fn with_listed<'a>(&self, folders: impl IntoIterator<Item = &'a Location>) -> Result<Self> {
        let (mut keys, mut paths) = (Vec::new(), Vec::new());
        for folder in folders {
            match self.allowed(folder, Access::Read)? {
                Local(_) => {}
                Location::S3 { .. } => keys.push(folder.key()?),
                Location::Hdfs(_) => paths.push(folder.hdfs_path()?),
            }
        }
        let hdfs = self.hdfs.with_listed(paths).at("list", &"HDFS")?;
        Ok(Self { s3: self.s3.with_listed(keys)?, hdfs, ..self.clone() })
    }

    pub fn status(&self, location: &Location) -> Result<Option<Status>> {
        match self.allowed(location, Access::Read)? {
            Local(path) => Ok(local::status(path)),
            Location::S3 { .. } => Ok(self.s3.entry(&location.key()?)?.map(s3::status)),
            Location::Hdfs(_) => hdfs::status(&self.hdfs, location),
        }
    }

    /// Fails if it cannot be told.
    pub fn exists(&self, location: &Location) -> Result<bool> {
        match self.allowed(location, Access::Read)? {
            Local(path) => path.try_exists().context("read", path),
            _ => Ok(self.status(location)?.is_some()),
        }
    }

    /// As [`Self::exists`], but a link counts wherever it leads.
    pub fn has_entry(&self, location: &Location) -> Result<bool> {
        match self.allowed(location, Access::Read)? {
            Local(path) => disk::is_there(path),
            _ => self.exists(location),
        }
    }

    /// Everything in a folder, sorted. A missing folder holds nothing.
    pub fn entries(&self, folder: &Location) -> Result<Vec<(OsString, Status)>> {
        match self.allowed(folder, Access::Read)? {
            Local(path) => local::entries(path),
            Location::S3 { .. } => s3::entries(&self.s3, folder),
            Location::Hdfs(_) => hdfs::entries(&self.hdfs, folder),
        }
    }

    /// A quicker look than [`Self::entries`]: each name, with whether it is a folder that is not a link. A folder that
    /// the user may not list holds nothing.
    pub fn visible_names(&self, folder: &Location) -> Result<Vec<(OsString, bool)>> {
        match self.allowed(folder, Access::Read)? {
            Local(path) => Ok(local::visible_names(path)),
            _ => match self.entries(folder) {
                Err(error) if error.io_kind() == Some(io::ErrorKind::PermissionDenied) => Ok(Vec::new()),
                entries => Ok(entries?.into_iter().map(|(name, status)| (name, status.is_folder)).collect()),
            },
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
            Location::Hdfs(_) => hdfs::data_files(&self.hdfs, folder, recursive),
        }
    }

    /// The file at a location, which must exist.
    pub fn file(&self, location: &Location) -> Result<DataFile> {
        match self.allowed(location, Access::Read)? {
            Local(path) => local::data_file(path.clone(), &path.metadata().context("read", path)?),
            Location::S3 { .. } => s3::data_file(&self.s3, location),
            Location::Hdfs(_) => hdfs::data_file(&self.hdfs, location),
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
            Location::S3 { .. } => Ok(OpenFile::Remote(Box::new(self.s3.reader(file.path.key()?, file.size)))),
            Location::Hdfs(_) => Ok(OpenFile::Remote(Box::new(self.hdfs.reader(file.path.hdfs_path()?, file.size)))),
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
            Location::Hdfs(_) => Ok(NewFile::Hdfs(Box::new(self.hdfs.writer(location.hdfs_path()?)))),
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
        files.iter().filter_map(|file| file.path.hdfs_path().ok()).for_each(|path| self.hdfs.note_staged(path));
    }

    /// Refuses a staging folder on HDFS that has lost a file. Another engine may empty the folder that holds it.
    pub fn check_staged(&self, folder: &Location) -> Result<()> {
        for path in folder.hdfs_path().iter().flat_map(|folder| self.hdfs.staged_in(folder)) {
            if self.hdfs.status(&path).at("read", &path)?.is_none() {
                return refuse(format!("another program has removed the staged file {path}; try again"));
            }
        }
        Ok(())
    }

    /// Makes a folder in a staging folder exist even if it stays empty.
    pub fn create_folder(&self, folder: &Location) -> Result<()> {
        match self.allowed(folder, Access::Write)? {
            Local(path) => disk::create_folder(path),
            Location::S3 { .. } => Ok(self.s3.mark_folder(&folder.key()?)?),
            Location::Hdfs(_) => self.hdfs.create_folder(&folder.hdfs_path()?).at("create the folder", folder),
        }
    }

    /// For the steps of a commit. It never replaces `to`, whose folder must exist.
    pub fn rename(&self, from: &Location, to: &Location) -> Result<()> {
        match (self.allowed(from, Access::Remove)?, self.allowed(to, Access::Write)?) {
            (Local(from), Local(to)) => disk::rename(from, to),
            _ => self.hdfs.rename(&from.hdfs_path()?, &to.hdfs_path()?).at("move", &format!("{from} to {to}")),
        }
    }

    /// Only HDFS has them all.
    pub fn set_attribute(&self, location: &Location, attribute: Attribute) -> Result<()> {
        self.hdfs.set(&self.allowed(location, Access::Write)?.hdfs_path()?, attribute).at("change", location)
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
            Location::Hdfs(_) => self.hdfs.remove_tree(&folder.hdfs_path()?).at("remove", folder),
        }
    }

    /// Leaves a folder that holds anything.
    pub fn remove_if_empty(&self, folder: &Location) -> Result<()> {
        match self.allowed(folder, Access::Write)? {
            Local(path) => disk::remove_if_empty(path),
            Location::S3 { .. } => s3::remove_if_empty(&self.s3, &folder.key()?),
            Location::Hdfs(_) => self.hdfs.remove_if_empty(&folder.hdfs_path()?).at("remove", folder),
        }
    }
}

pub(crate) fn refuse_subfolder<T>(folder: &Location) -> Result<T> {
    refuse(format!("Not a file: {folder} is a folder; SET mapred.input.dir.recursive=true to read subfolders"))
}
