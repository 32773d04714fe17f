//! The steps that a journal lists for local files.

use std::path::{Path, PathBuf};

use combdb_fs::Result;
use combdb_fs::disk::{self, Durability, entry_names, exists, is_there, parent};
use serde::{Deserialize, Serialize};

use super::piecemeal::Mover;
use crate::commit::work_folder::WorkFolder;
use crate::folders::{Folders, is_private};
use crate::names::free_name;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    CreateFolder(PathBuf),
    /// Moves something new out of staging.
    Publish {
        from: PathBuf,
        to: PathBuf,
    },
    /// Moves something from one visible place to another.
    Move {
        from: PathBuf,
        to: PathBuf,
    },
    /// Moves something old into staging or the trash.
    Discard {
        from: PathBuf,
        to: PathBuf,
    },
}

impl Step {
    fn take(&self, mover: &Mover) -> Result<()> {
        match self {
            Self::CreateFolder(path) => disk::create_folder(path),
            Self::Publish { from, to } | Self::Move { from, to } | Self::Discard { from, to } => mover.rename(from, to),
        }
    }

    /// Does nothing if the step was not taken, or is already undone.
    fn undo(&self, mover: &Mover) -> Result<()> {
        if let Self::Publish { from, to } | Self::Move { from, to } | Self::Discard { from, to } = self {
            mover.undo_if_marked(from, to)?;
        }
        let move_back = |to: &Path, from: &Path| {
            disk::create_folder(parent(from))?;
            mover.rename(to, from)?;
            mover.undo_if_marked(from, to)
        };
        match self {
            Self::CreateFolder(path) => disk::remove_if_empty(path),
            Self::Publish { from, to } | Self::Move { from, to } if !is_there(from)? && is_there(to)? => {
                move_back(to, from)
            }
            Self::Discard { from, to } if is_there(to)? => {
                // Someone may have reused the name since a crash. Both files are kept.
                let name = free_name(from.file_name().unwrap_or_default(), |name| exists(&from.with_file_name(name)));
                move_back(to, &if exists(from) { from.with_file_name(name) } else { from.clone() })
            }
            _ => Ok(()),
        }
    }

    fn changed_folders(&self) -> Vec<PathBuf> {
        match self {
            Self::CreateFolder(path) | Self::Publish { to: path, .. } => vec![parent(path).into()],
            Self::Move { from, to } | Self::Discard { from, to } => vec![parent(from).into(), parent(to).into()],
        }
    }

    /// What it removes, and where that lies until the commit is over.
    pub fn discarded(&self) -> Option<(&Path, &Path)> {
        match self {
            Self::Discard { from, to } => Some((from, to)),
            _ => None,
        }
    }

    pub fn removes_a_file(&self) -> bool {
        matches!(self, Self::Move { .. } | Self::Discard { .. })
    }

    pub fn map_paths(&self, map: impl Fn(&Path) -> PathBuf) -> Self {
        match self {
            Self::CreateFolder(path) => Self::CreateFolder(map(path)),
            Self::Publish { from, to } => Self::Publish { from: map(from), to: map(to) },
            Self::Move { from, to } => Self::Move { from: map(from), to: map(to) },
            Self::Discard { from, to } => Self::Discard { from: map(from), to: map(to) },
        }
    }
}

/// Takes the steps, and syncs the folders that they changed.
pub(crate) fn take(steps: &[Step], work: &WorkFolder, durability: Durability) -> Result<()> {
    for (number, step) in steps.iter().enumerate() {
        step.take(&Mover::new(work, number, durability))?;
    }
    disk::sync(steps.iter().flat_map(Step::changed_folders), durability)
}

/// Takes back as many of them as were taken. Can be repeated.
pub(crate) fn undo(steps: &[Step], work: &WorkFolder, durability: Durability) -> Result<()> {
    for (number, step) in steps.iter().enumerate().rev() {
        step.undo(&Mover::new(work, number, durability))?;
    }
    disk::sync(steps.iter().flat_map(Step::changed_folders), durability)
}

/// Syncs what the steps will publish. Undoing tells new files from old ones by what is in staging, so a commit that
/// `removes_files` needs the folders there to last too.
pub(crate) fn sync_staged(
    steps: &[Step],
    removes_files: bool,
    folders: &Folders,
    durability: Durability,
) -> Result<()> {
    let (work, mut paths) = (folders.work(), Vec::new());
    let is_staging = |path: &&Path| path.starts_with(&work) || path.iter().any(is_private);
    for step in steps {
        if let Step::Publish { from, .. } = step {
            collect_tree(from.clone(), &mut paths)?;
        }
        if removes_files && let Step::Publish { from: staged, .. } | Step::Discard { to: staged, .. } = step {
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
