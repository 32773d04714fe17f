//! Turns moves of files and folders into changes of keys.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};

use combdb_fs::{FileSystem, Location, Status};
use combdb_remote::in_parallel;
use combdb_s3::{Key, Object, S3};

use super::KeyChanges;
use crate::Result;
use crate::commit::store::StorePlan;
use crate::commit::trash::Trash;
use crate::error::refuse;
use crate::folders::is_private;

/// Refuses to put anything below a file: S3 would let it, and the file would be hidden.
pub(super) fn check_folders<'a>(s3: &S3, folders: impl IntoIterator<Item = &'a Key>) -> Result<()> {
    let paths: BTreeSet<_> = folders.into_iter().flat_map(Key::with_folders_above).collect();
    match in_parallel(&Vec::from_iter(paths), |path| s3.file_in_place_of(path))?.into_iter().flatten().next() {
        Some(file) => refuse(format!("{} is a file, not a folder", file.key)),
        None => Ok(()),
    }
}

pub(crate) struct KeyPlan<'a> {
    files: &'a FileSystem,
    s3: &'a S3,
    /// A marker is made anew, so its origin does not matter.
    new: BTreeMap<Key, Object>,
    gone: BTreeMap<Key, Object>,
    emptied: BTreeSet<Key>,
    /// Folders that must exist afterwards.
    kept: BTreeSet<Key>,
    /// For each folder that gains files: the names that it has, even if it is to lose them, and those it gains.
    taken_names: HashMap<Key, HashSet<OsString>>,
}

impl<'a> KeyPlan<'a> {
    pub fn new(files: &'a FileSystem) -> Self {
        let (new, gone, emptied, kept, taken_names) = Default::default();
        Self { files, s3: files.s3(), new, gone, emptied, kept, taken_names }
    }

    /// Those of a folder that is to gain or lose files. A file in its place lists as empty.
    fn entries(&self, folder: &Location) -> Result<Vec<(OsString, Status)>> {
        let entries = self.files.entries(folder)?;
        if entries.iter().all(|(name, _)| is_private(name)) && self.s3.file_in_place_of(&folder.key()?)?.is_some() {
            return refuse(format!("{folder} is a file, not a folder"));
        }
        Ok(entries)
    }

    /// What is still there after the changes so far. Staged files and trash stay where they are, since they are
    /// recorded by their paths.
    fn movable(&self, path: &Key) -> Result<Vec<Object>> {
        let start = path.as_folder();
        let is_private =
            |key: &Key| key.after(&start).is_some_and(|below| below.split('/').any(|name| is_private(name.as_ref())));
        let mut objects = self.s3.objects(path)?;
        objects.retain(|object| !self.gone.contains_key(&object.key) && !is_private(&object.key));
        Ok(objects)
    }

    fn copy(&mut self, objects: &[Object], from: &Key, to: &Key) -> Result<()> {
        if self.s3.endpoint(&from.bucket) != self.s3.endpoint(&to.bucket) {
            return refuse(format!("cannot move {from} to {to}, which is on another server"));
        }
        let copy = |object: &Object| (to.followed_by(object.key.after(from).unwrap_or_default()), object.clone());
        self.new.extend(objects.iter().map(copy));
        Ok(())
    }

    fn delete(&mut self, objects: Vec<Object>, path: &Key) {
        self.emptied.extend(objects.iter().flat_map(|object| object.key.markers_from(path)));
        self.gone.extend(objects.into_iter().map(|object| (object.key.clone(), object)));
    }

    /// Whether a folder that gains nothing will still hold something.
    fn lasts(&self, folder: &Key) -> Result<bool> {
        if has_below(&self.gone, &folder.as_folder()) {
            Ok(!self.movable(folder)?.is_empty())
        } else {
            Ok(self.s3.entry(folder)?.is_some())
        }
    }

    pub fn finish(mut self) -> Result<KeyChanges> {
        // Deleting it afterwards would delete the new object.
        if let Some(key) = self.new.keys().find(|key| self.gone.contains_key(key)) {
            return refuse(format!("{key} already exists"));
        }
        self.emptied.retain(|marker| !has_below(&self.new, marker));
        self.emptied = &self.emptied - &self.kept.iter().map(Key::as_folder).collect();
        let bare: Vec<_> = self.kept.iter().filter(|folder| !has_below(&self.new, &folder.as_folder())).collect();
        let missing = bare.iter().zip(in_parallel(&bare, |folder| self.lasts(folder))?).filter(|(_, lasts)| !lasts);
        let mut markers: Vec<_> = missing.map(|(folder, _)| folder.as_folder()).collect();
        check_folders(self.s3, &markers)?;
        markers.retain(|marker| self.gone.remove(marker).is_none());
        markers.extend(self.new.extract_if(.., |key, _| key.is_marker()).map(|(marker, _)| marker));
        let names: BTreeSet<_> =
            self.new.keys().chain(self.gone.keys()).chain(&markers).map(|key| &key.bucket).collect();
        let servers = names.into_iter().map(|name| (name.clone(), self.s3.endpoint(name))).collect();
        let deletes: Vec<_> = self.gone.into_values().collect();
        deletes.iter().try_for_each(|old| old.key.check_usable())?;
        Ok(KeyChanges { copies: self.new.into_iter().collect(), markers, deletes, emptied: self.emptied, servers })
    }
}

fn has_below(keys: &BTreeMap<Key, Object>, start: &Key) -> bool {
    keys.range(start..).next().is_some_and(|(key, _)| key.after(start).is_some())
}

impl StorePlan for KeyPlan<'_> {
    fn create_folder(&mut self, folder: &Location) -> Result<()> {
        let key = folder.key()?;
        if !key.name.is_empty() {
            self.kept.insert(key);
        }
        Ok(())
    }

    fn create_location(&mut self, location: &Location) -> Result<()> {
        self.create_folder(location)
    }

    fn may_exist(&mut self, _: &Location) -> Result<bool> {
        Ok(true)
    }

    fn entries_to_remove(&mut self, folder: &Location) -> Result<Vec<(OsString, Status)>> {
        self.create_folder(folder)?;
        self.entries(folder)
    }

    fn prepare_to_publish(&mut self, staged: &Location, folder: &Location) -> Result<()> {
        self.create_folder(folder)?;
        if !self.taken_names.contains_key(&folder.key()?) {
            let names = self.entries(folder)?.into_iter().map(|(name, _)| name).collect();
            self.taken_names.insert(folder.key()?, names);
        }
        // A bucket has other users, whose tools clean up folders.
        for written in self.s3.staged_below(&staged.key()?) {
            if self.s3.object(&written)?.is_none() {
                return refuse(format!("{written} was staged, and has been removed since; try again"));
            }
        }
        Ok(())
    }

    fn has_name(&mut self, folder: &Location, name: &OsStr) -> Result<bool> {
        Ok(folder.key().is_ok_and(|key| self.taken_names.get(&key).is_some_and(|names| names.contains(name))))
    }

    fn publish(&mut self, staged: &Location, folder: &Location, name: &OsStr) -> Result<()> {
        self.taken_names.entry(folder.key()?).or_default().insert(name.into());
        let from = staged.key()?;
        self.copy(&self.movable(&from)?, &from, &folder.join(name).key()?)
    }

    /// A name that this commit frees is not free until it is over.
    fn is_free(&mut self, location: &Location) -> Result<bool> {
        let key = location.key()?;
        let is_in = |keys: &BTreeMap<Key, Object>| keys.contains_key(&key) || has_below(keys, &key.as_folder());
        Ok(!is_in(&self.gone) && !is_in(&self.new) && self.movable(&key)?.is_empty())
    }

    fn rename(&mut self, from: &Location, to: &Location) -> Result<()> {
        let from = from.key()?;
        let objects = self.movable(&from)?;
        self.copy(&objects, &from, &to.key()?)?;
        self.delete(objects, &from);
        Ok(())
    }

    fn remove(&mut self, location: &Location, trash: Option<&mut Trash>) -> Result<()> {
        let key = location.key()?;
        let objects = match trash {
            // What is in the trash is not worth keeping twice.
            Some(trash) if !location.names().any(is_private) => {
                let objects = self.movable(&key)?;
                if !objects.is_empty() {
                    self.copy(&objects, &key, &trash.keep_beside(location, location).key()?)?;
                }
                objects
            }
            _ => self.s3.objects(&key)?,
        };
        self.delete(objects, &key);
        Ok(())
    }
}
