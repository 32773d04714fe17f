//! Keeps a server's clients inside the folders that the server opens.
//!
//! Every location that a statement reads, writes or commits passes [`FileSystem::allowed`]. The catalog's own locations
//! are open too. That is safe because a client's new location passes here on its way in, so any that lies elsewhere was
//! put there by the warehouse's owner.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex};
use std::{fmt, fs};

use combdb_threads::lock;

use crate::{FileSystem, IoContext, Location, Result, refuse};

type Holders = Box<dyn Fn(&Location) -> Result<Vec<Location>> + Send + Sync>;

/// The folders that a server opens to all its sessions. All are real locations.
pub struct Confinement {
    pub open_folders: Vec<Location>,
    /// Closed, though it lies in an open folder.
    pub catalog_folder: Location,
    /// In the catalog's folder. It has a folder with a random name, which no other can list, for each statement's staged
    /// files and each session's temporary tables.
    pub work_folder: Location,
    /// Gives the locations of the tables and partitions that are at a location or above it.
    pub holders: Holders,
    /// The user id that the server runs as.
    pub account: u32,
}

impl fmt::Debug for Confinement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Confinement").field(&self.open_folders).finish()
    }
}

impl Confinement {
    fn opens(&self, real: &Location) -> bool {
        !climbs(real)
            && !real.is_within(&self.catalog_folder)
            && self.open_folders.iter().any(|folder| real.is_within(folder))
    }

    /// Whoever may write in an open folder can put a link in the place of a table's folder.
    fn passes_link_of_another_account(&self, location: &Location) -> bool {
        let mut open = location.ancestors().filter(|above| self.opens(above));
        open.any(|above| {
            let found = above.local_path().ok().and_then(|path| path.symlink_metadata().ok());
            found.is_some_and(|found| found.is_symlink() && found.uid() != self.account)
        })
    }

    /// The files at the top of the work folder are the catalog's.
    fn is_in_work_folder(&self, real: &Location) -> bool {
        let Some(below) = real.below(&self.work_folder) else { return false };
        let is_folder = |id| self.work_folder.join(id).local_path().is_ok_and(|path| path.is_dir());
        let mut names = below.iter();
        names.next().is_some_and(is_folder) && names.next().is_some()
    }
}

fn climbs(location: &Location) -> bool {
    location.names().any(|name| name == "..")
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// Follows the links in a folder that the owner has given to a table. In an open folder, anyone may have made them.
    Read,
    Write,
    /// Takes a link itself, and not what it leads to.
    Remove,
}

/// Checks the locations of one statement.
#[derive(Debug)]
pub(crate) struct Guard {
    confinement: Arc<Confinement>,
    /// The other folders that are open to this statement. They stay so even if their tables are dropped meanwhile.
    granted: Mutex<HashSet<Location>>,
}

impl Guard {
    fn allows(&self, location: &Location, access: Access) -> Result<bool> {
        let confinement = &self.confinement;
        let real = if access == Access::Remove { location.real_place() } else { location.real() }?;
        if confinement.opens(&real) {
            return Ok(true);
        }
        if real.is_within(&confinement.catalog_folder) {
            return Ok(confinement.is_in_work_folder(&real));
        }
        let follows_links = access == Access::Read && !confinement.opens(location);
        let is_granted = || self.is_granted(&real) || (follows_links && self.is_granted(location));
        if is_granted() {
            return Ok(true);
        }
        for holder in [(confinement.holders)(location)?, (confinement.holders)(&real)?].concat() {
            if !confinement.passes_link_of_another_account(&holder) {
                let spellings = [holder.real()?, holder];
                lock(&self.granted).extend(spellings);
            }
        }
        Ok(is_granted())
    }

    fn is_granted(&self, location: &Location) -> bool {
        let granted = lock(&self.granted);
        !climbs(location) && location.ancestors().any(|above| granted.contains(&above))
    }
}

impl FileSystem {
    /// For one statement.
    pub fn confined(mut self, confinement: Option<Arc<Confinement>>) -> Self {
        self.guard = confinement.map(|confinement| Arc::new(Guard { confinement, granted: Mutex::default() }));
        self
    }

    /// For what combdb looks at or tidies on its own account.
    pub fn unconfined(&self) -> Self {
        self.clone().confined(None)
    }

    pub(crate) fn allowed<'a>(&self, location: &'a Location, access: Access) -> Result<&'a Location> {
        match &self.guard {
            Some(guard) if !location.is_nowhere() && !guard.allows(location, access)? => {
                refuse(format!("the path '{location}' is not allowed: it is outside the folders that the server opens"))
            }
            _ => Ok(location),
        }
    }

    /// Refuses a location that the statement may not have a commit change.
    pub fn check_writable(&self, location: &Location) -> Result<()> {
        self.allowed(location, Access::Write).map(drop)
    }

    pub fn check_removable(&self, location: &Location) -> Result<()> {
        self.allowed(location, Access::Remove).map(drop)
    }

    /// As [`Self::check_writable`] for what moves with all that it holds: in its new place, its links may be followed.
    pub fn check_movable(&self, location: &Location) -> Result<()> {
        if self.guard.is_some() && !location.is_remote() {
            self.check_links(location)?;
        }
        self.check_writable(location)
    }

    fn check_links(&self, location: &Location) -> Result<()> {
        let path = location.local_path()?;
        match path.symlink_metadata() {
            // What a broken link leads to may yet be made.
            Ok(found) if found.is_symlink() && !path.exists() => refuse(format!("the link '{location}' is broken")),
            Ok(found) if found.is_symlink() => self.allowed(location, Access::Read).map(drop),
            Ok(found) if found.is_dir() => fs::read_dir(path)
                .context("list", path)?
                .try_for_each(|entry| self.check_links(&location.join(entry.context("list", path)?.file_name()))),
            _ => Ok(()),
        }
    }

    /// Whether a location is in an open folder, wherever its links lead. A statement may spell out no other.
    pub fn may_name(&self, location: &Location) -> bool {
        self.guard.as_ref().is_none_or(|guard| location.real().is_ok_and(|real| guard.confinement.opens(&real)))
    }

    /// Opens a folder that combdb has chosen to the statement. If it is a link, what it leads to is not opened.
    pub fn grant(&self, folder: &Location) -> Result<()> {
        if let Some(guard) = &self.guard {
            lock(&guard.granted).insert(folder.real_place()?);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// Confined to `open`, where the table `t` is a link to the empty folder `private`, as is `u/link`.
    fn confined(is_own_account: bool) -> (tempfile::TempDir, FileSystem, Location) {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        fs::create_dir_all(top.join("open/u")).unwrap();
        fs::create_dir(top.join("private")).unwrap();
        symlink(top.join("private"), top.join("open/t")).unwrap();
        symlink(top.join("private"), top.join("open/u/link")).unwrap();
        let open = Location::Local(top.join("open"));
        let table = open.join("t");
        let confinement = Confinement {
            open_folders: vec![open.clone()],
            catalog_folder: open.join("_meta"),
            work_folder: open.join("_meta/work"),
            holders: Box::new(move |location| Ok(Vec::from_iter(location.is_within(&table).then(|| table.clone())))),
            account: top.metadata().unwrap().uid() + u32::from(!is_own_account),
        };
        (folder, FileSystem::default().confined(Some(Arc::new(confinement))), open)
    }

    #[test]
    fn a_tables_folder_may_be_a_link_of_the_servers_account_only() {
        for is_own_account in [true, false] {
            let (_folder, files, open) = confined(is_own_account);
            assert_eq!(files.data_files(&open.join("t"), true).is_ok(), is_own_account);
        }
    }

    #[test]
    fn a_folder_with_a_link_to_a_closed_one_cannot_be_moved() {
        let (_folder, files, open) = confined(true);
        assert!(files.check_movable(&open.join("u")).unwrap_err().to_string().contains("u/link' is not allowed"));
    }
}
