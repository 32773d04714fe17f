//! The steps that a journal lists for local files and for those on HDFS.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use combdb_fs::disk::{self, Durability, entry_names, parent};
use combdb_fs::{FileSystem, Location, Result, index_name, map_files};
use serde::{Deserialize, Serialize};

use super::piecemeal::Mover;
use crate::commit::work_folder::WorkFolder;
use crate::folders::{Folders, is_private};
use crate::names::free_name;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    CreateFolder(Location),
    /// Moves something new out of staging.
    Publish {
        from: Location,
        to: Location,
        /// A file's size and time. After a crash, they tell it from one that another engine has given its name.
        #[serde(default)]
        identity: Option<(u64, SystemTime)>,
    },
    /// Moves something from one visible place to another.
    Move {
        from: Location,
        to: Location,
    },
    /// Moves something old into staging or the trash.
    Discard {
        from: Location,
        to: Location,
    },
}

impl Step {
    /// Its source, if it moves something, and its target.
    pub fn ends(&self) -> (Option<&Location>, &Location) {
        match self {
            Self::CreateFolder(folder) => (None, folder),
            Self::Publish { from, to, .. } | Self::Move { from, to } | Self::Discard { from, to } => (Some(from), to),
        }
    }

    fn take(&self, files: &FileSystem, mover: &Mover) -> Result<()> {
        match self.ends() {
            (None, folder) => files.create_folder(folder),
            (Some(Location::Local(from)), Location::Local(to)) => mover.rename(from, to),
            (Some(from), to) => files.rename(from, to),
        }
    }

    /// Does nothing if the step was not taken, or is already undone.
    fn undo(&self, files: &FileSystem, mover: &Mover) -> Result<()> {
        if let (Some(Location::Local(from)), Location::Local(to)) = self.ends() {
            mover.undo_if_marked(from, to)?;
        }
        let move_back = |to: &Location, from: &Location| {
            files.create_folder(&from.folder())?;
            match (to, from) {
                (Location::Local(to), Location::Local(from)) => {
                    mover.rename(to, from).and_then(|()| mover.undo_if_marked(from, to))
                }
                _ => files.rename(to, from),
            }
        };
        match self {
            Self::CreateFolder(folder) => files.remove_if_empty(folder),
            Self::Publish { to, identity: Some(identity), .. }
                if files.status(to)?.is_some_and(|found| (found.size, found.modified) != *identity) =>
            {
                Ok(())
            }
            Self::Publish { from, to, .. } | Self::Move { from, to }
                if !files.has_entry(from)? && files.has_entry(to)? =>
            {
                move_back(to, from)
            }
            Self::Discard { from, to } if files.has_entry(to)? => {
                if !files.has_entry(from)? {
                    return move_back(to, from);
                }
                // Someone has reused the name since a crash. Both files are kept.
                move_back(to, &from.with_name(free_name(from.name(), |name| files.has_entry(&from.with_name(name)))?))
            }
            _ => Ok(()),
        }
    }

    /// Those on this machine. HDFS makes each of its steps last.
    fn changed_folders(&self) -> Vec<PathBuf> {
        let ends = match self {
            Self::CreateFolder(to) | Self::Publish { to, .. } => vec![to],
            Self::Move { from, to } | Self::Discard { from, to } => vec![from, to],
        };
        ends.into_iter().filter_map(|end| Some(parent(end.local_path().ok()?).into())).collect()
    }

    /// What it removes, and where that lies until the commit is over.
    pub fn discarded(&self) -> Option<(&Location, &Location)> {
        match self {
            Self::Discard { from, to } => Some((from, to)),
            _ => None,
        }
    }

    pub fn removes_a_file(&self) -> bool {
        matches!(self, Self::Move { .. } | Self::Discard { .. })
    }

    pub fn map_locations(&self, map: impl Fn(&Location) -> Location) -> Self {
        match self {
            Self::CreateFolder(folder) => Self::CreateFolder(map(folder)),
            Self::Publish { from, to, identity } => Self::Publish { from: map(from), to: map(to), identity: *identity },
            Self::Move { from, to } => Self::Move { from: map(from), to: map(to) },
            Self::Discard { from, to } => Self::Discard { from: map(from), to: map(to) },
        }
    }
}

/// Takes the steps, and syncs the folders that they changed.
pub(crate) fn take(steps: &[Step], files: &FileSystem, work: &WorkFolder, durability: Durability) -> Result<()> {
    let are_independent = |a: &Step, b: &Step| {
        !a.removes_a_file() && discriminant(a) == discriminant(b) && a.ends().1.is_in_store_of(b.ends().1)
    };
    let numbered: Vec<_> = steps.iter().enumerate().collect();
    for run in numbered.chunk_by(|a, b| are_independent(a.1, b.1)) {
        let take = |(number, step): &(usize, &Step)| step.take(files, &Mover::new(work, *number, durability));
        map_files(run, |(_, step)| step.ends().1, take)?;
    }
    sync_changed(steps, durability)
}

/// For steps that only add files, after one has found its name taken by another engine: gives each such file the next free
/// name. Returns the steps that are left, or `None` if no name was taken.
pub(crate) fn avoid_taken_names(steps: &mut [Step], files: &FileSystem) -> Result<Option<Vec<Step>>> {
    // An index would have to follow its file.
    let is_plain = |step: &Step| match step {
        Step::Publish { to, identity, .. } => identity.is_some() && index_name(to.name()).is_none(),
        other => !other.removes_a_file(),
    };
    if !steps.iter().all(is_plain) {
        return Ok(None);
    }
    let mut planned: HashSet<_> = steps.iter().map(|step| step.ends().1.clone()).collect();
    let (mut left, mut was_taken) = (Vec::new(), false);
    for step in steps {
        if let Step::Publish { from, to, .. } = step {
            if !files.has_entry(from)? {
                continue;
            } else if files.has_entry(to)? {
                let is_taken =
                    |name: &OsStr| Ok(planned.contains(&to.with_name(name)) || files.has_entry(&to.with_name(name))?);
                *to = to.with_name(free_name::<combdb_fs::Error>(from.name(), is_taken)?);
                planned.insert(to.clone());
                was_taken = true;
            }
        }
        left.push(step.clone());
    }
    Ok(was_taken.then_some(left))
}

/// Takes back as many of them as were taken. Can be repeated.
pub(crate) fn undo(steps: &[Step], files: &FileSystem, work: &WorkFolder, durability: Durability) -> Result<()> {
    for (number, step) in steps.iter().enumerate().rev() {
        step.undo(files, &Mover::new(work, number, durability))?;
    }
    sync_changed(steps, durability)
}

pub(crate) fn sync_changed(steps: &[Step], durability: Durability) -> Result<()> {
    disk::sync(steps.iter().flat_map(Step::changed_folders), durability)
}

/// Syncs the local files that the steps will publish. Undoing tells new files from old ones by what is in staging, so
/// a commit that `removes_files` needs the folders there to last too.
pub(crate) fn sync_staged(
    steps: &[Step],
    removes_files: bool,
    folders: &Folders,
    durability: Durability,
) -> Result<()> {
    let (work, mut paths) = (folders.work(), Vec::new());
    let is_staging = |path: &&Path| path.starts_with(&work) || path.iter().any(is_private);
    for step in steps {
        if let Step::Publish { from: Location::Local(from), .. } = step {
            collect_tree(from.clone(), &mut paths)?;
        }
        if removes_files
            && let Step::Publish { from: Location::Local(staged), .. }
            | Step::Discard { to: Location::Local(staged), .. } = step
        {
            paths.extend(staged.ancestors().take_while(is_staging).map(|path| parent(path).to_owned()));
        }
    }
    disk::sync(paths, durability)
}

fn collect_tree(path: PathBuf, paths: &mut Vec<PathBuf>) -> Result<()> {
    if path.is_dir() {
        entry_names(&path)?.into_iter().try_for_each(|name| collect_tree(path.join(name), paths))?;
    }
    paths.push(path);
    Ok(())
}
