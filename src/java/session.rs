//! One session's JVM, and the jars and files that it has been given.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;
use std::{fs, io};

use combdb_threads::lock;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::installation::{Installation, jars_in};
use crate::jvm::Jvm;
use crate::{Cancel, Class, Error, Result};

/// A jar or a file.
pub struct Resource {
    pub path: PathBuf,
    /// If there is one, the JVM gets a private copy, which must have this [`digest_of`].
    pub digest: Option<String>,
}

impl Resource {
    /// The jar at `path`, or those in that folder.
    pub fn jars_at(path: PathBuf) -> impl Iterator<Item = Self> {
        let paths = if path.is_dir() { jars_in(&path) } else { vec![path] };
        paths.into_iter().map(|path| Self { path, digest: None })
    }

    fn version(&self) -> Option<Version> {
        if let Some(digest) = &self.digest {
            return Some(Version::Digest(digest.clone()));
        }
        let status = fs::metadata(&self.path).ok()?;
        Some(Version::Changed(status.modified().ok(), status.len()))
    }
}

pub fn digest_of(path: &Path) -> io::Result<String> {
    // Opening a pipe would wait for its writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut digest = Sha256::new();
    io::copy(&mut fs::File::open(path)?, &mut digest)?;
    Ok(format!("{:x}", digest.finalize()))
}

/// What a statement's functions get from their session.
pub struct Setup {
    pub jars: Vec<Resource>,
    /// They lie in the JVM's current folder, under their own names.
    pub files: Vec<Resource>,
    pub settings: Vec<(String, String)>,
    pub time_zone: String,
    pub is_cancelled: Cancel,
}

#[derive(PartialEq)]
enum Version {
    Digest(String),
    Changed(Option<SystemTime>, u64),
}

/// A JVM that starts on first use, and ends when this is dropped.
#[derive(Default)]
pub struct Java(Mutex<Option<Running>>);

struct Running {
    jvm: Arc<Jvm>,
    time_zone: String,
    /// Its current folder, unless that is ours, and the place of the private copies.
    folders: Arc<[Option<TempDir>; 2]>,
    given: HashMap<PathBuf, Option<Version>>,
}

impl Java {
    /// `name` is that of the function.
    pub fn load(&self, name: &str, class: &str, setup: Setup) -> Result<Class> {
        let mut slot = lock(&self.0);
        slot.take_if(|running| !running.suits(&setup));
        let running = match &mut *slot {
            Some(running) => running,
            None => slot.insert(Running::start(&setup)?),
        };
        let mut jars = setup.jars.iter().map(|jar| running.give(jar)).collect::<Result<Vec<_>>>()?;
        for file in &setup.files {
            let path = running.give(file)?;
            running.link(&path).map_err(|cause| Error::at(file.path.display(), cause))?;
        }
        // As in a task, the files are on the class path too.
        jars.extend(running.folders[0].iter().map(|folder| folder.path().to_owned()));
        Class::load(running.jvm.clone(), name, class, &jars, setup)
    }

    /// Lets the next function start a new JVM, since no jar can be taken out of one.
    pub fn forget(&self) {
        lock(&self.0).take();
    }
}

impl Drop for Java {
    fn drop(&mut self) {
        lock(&self.0).iter().for_each(|running| running.jvm.stop());
    }
}

fn needed_folders(setup: &Setup) -> [bool; 2] {
    [!setup.files.is_empty(), setup.jars.iter().chain(&setup.files).any(|resource| resource.digest.is_some())]
}

impl Running {
    fn start(setup: &Setup) -> Result<Self> {
        let installation = Installation::find(&setup.is_cancelled)?;
        let failed = |cause| Error::at("cannot start Java", cause);
        let [current, copies] = needed_folders(setup).map(|is_needed| is_needed.then(TempDir::new).transpose());
        let folders = Arc::new([current.map_err(failed)?, copies.map_err(failed)?]);
        let mut command = installation.command(&setup.time_zone);
        if let Some(folder) = &folders[0] {
            command.current_dir(folder);
        }
        let jvm = Arc::new(Jvm::start(command, (installation, folders.clone())).map_err(failed)?);
        Ok(Self { jvm, time_zone: setup.time_zone.clone(), folders, given: HashMap::new() })
    }

    fn suits(&self, setup: &Setup) -> bool {
        let has_changed = |it: &Resource| self.given.get(&it.path).is_some_and(|version| *version != it.version());
        self.jvm.is_running()
            && self.time_zone == setup.time_zone
            && needed_folders(setup).into_iter().zip(&*self.folders).all(|(is_needed, it)| !is_needed || it.is_some())
            && !setup.jars.iter().chain(&setup.files).any(has_changed)
    }

    /// Returns the path by which the JVM is to read it.
    fn give(&mut self, resource: &Resource) -> Result<PathBuf> {
        let path = match (&resource.digest, &self.folders[1]) {
            (Some(digest), Some(copies)) => checked_copy(&resource.path, digest, &copies.path().join(digest))
                .map_err(|cause| Error::at(resource.path.display(), cause))?,
            _ => resource.path.clone(),
        };
        self.given.insert(resource.path.clone(), resource.version());
        Ok(path)
    }

    fn link(&self, file: &Path) -> io::Result<()> {
        let (Some(folder), Some(name)) = (&self.folders[0], file.file_name()) else { return Ok(()) };
        let link = folder.path().join(name);
        if link.read_link().is_ok_and(|target| target == file) {
            return Ok(());
        }
        let _was_absent = fs::remove_file(&link);
        std::os::unix::fs::symlink(file, link)
    }
}

fn checked_copy(path: &Path, digest: &str, folder: &Path) -> io::Result<PathBuf> {
    let copy = folder.join(path.file_name().unwrap_or_default());
    if !copy.exists() {
        fs::create_dir_all(folder)?;
        let unchecked = tempfile::NamedTempFile::new_in(folder)?;
        fs::copy(path, &unchecked)?;
        if digest_of(unchecked.path())? != digest {
            return Err(io::Error::other(
                "it has changed since the function was created, so the operator must create that again",
            ));
        }
        unchecked.persist(&copy)?;
    }
    Ok(copy)
}
