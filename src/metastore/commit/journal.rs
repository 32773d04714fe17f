//! The commit protocol. With its files staged and synced, and its tables' gates held, a statement:
//!
//! 1. syncs a journal of the steps that it plans;
//! 2. takes the steps, and syncs the folders that they changed;
//! 3. commits one SQLite transaction with its catalog changes and its id: this is the commit point;
//! 4. settles: undoes the steps unless the id is in the catalog, removes the journal, and only then empties staging.
//!
//! On S3, step 2 only adds keys, and step 4 hands the new ones or the old over to `leftovers`, to be deleted.
//! With a Hive metastore, `sending` follows step 3, and can still withdraw the commit.
//!
//! Settling is the one routine for success, failure and crash recovery, and can be repeated. Whoever finds a journal
//! for a table that it has locked settles it first.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use combdb_fs::disk::{self, entry_names, is_there};
use combdb_fs::{FileSystem, IoContext, Location, if_found};
use serde::{Deserialize, Serialize};

use super::renames::{self, Step, hdfs};
use super::s3::{Held, KeyChanges, Leftovers, Markers, Requests};
use super::sending;
use super::work_folder::WorkFolder;
use crate::error::refuse;
use crate::hive::Edit;
use crate::{Metastore, Result, TableName};

/// How often a commit gives way to other engines that take the names of its files.
const MOST_RENAMINGS: usize = 20;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Journal {
    pub tables: Vec<TableName>,
    pub steps: Vec<Step>,
    #[serde(default)]
    pub keys: KeyChanges,
    #[serde(default)]
    pub edits: Vec<Edit>,
}

impl Journal {
    /// Steps 1 to 4. `commit_point` is given the id to record, if there is a journal to settle by it. Returns a notice
    /// if old keys are left on S3.
    pub fn commit(
        mut self,
        store: &Metastore,
        files: &FileSystem,
        work: WorkFolder,
        commit_point: impl FnOnce(&[Step], Option<&str>) -> Result<()>,
    ) -> Result<Option<String>> {
        // A crash that leaves only an empty folder changes no table, so such a statement saves the journal's syncs.
        let only_makes_folders = self.steps.iter().all(|step| matches!(step, Step::CreateFolder(_)));
        if only_makes_folders && !self.keys.need_journal() && self.edits.is_empty() {
            let outcome = self.take_steps(store, files, &work).and_then(|()| commit_point(&self.steps, None));
            if outcome.is_err() && renames::undo(&self.steps, files, &work, store.durability()).is_ok() {
                let _ = self.keys.undo(files.s3(), &work.id, Markers::Deleted);
            }
            let _ = settle_own(store, files, work, Requests::Answered);
            return outcome.map(|()| None);
        }
        let outcome = self.write(store, &store.folders().journals().join(&work.id));
        let outcome = outcome.and_then(|()| self.take_steps(store, files, &work));
        let outcome = outcome.and_then(|()| commit_point(&self.steps, Some(&work.id)));
        // SQLite can report an error for a transaction that did commit.
        let outcome =
            outcome.or_else(|error| if store.is_committed(&work.id).unwrap_or(false) { Ok(()) } else { Err(error) });
        if let Err(error) = outcome.and_then(|()| sending::send(store, files, &work, &self.edits)) {
            // What cannot be settled now is settled by the next statement that uses these tables.
            let _ = settle_own(store, files, work, Requests::MayBeUnderWay);
            return Err(error);
        }
        match settle_own(store, files, work, Requests::Answered) {
            Err(cause) if self.keys.remove_files() => {
                Ok(Some(format!("Old files may be left on S3 until the next statement that uses them: {cause}")))
            }
            _ => Ok(None),
        }
    }

    fn take_steps(&mut self, store: &Metastore, files: &FileSystem, work: &WorkFolder) -> Result<()> {
        self.keys.begin(files.s3(), &work.id)?;
        let mut outcome = renames::take(&self.steps, files, work, store.durability());
        for _ in 0..MOST_RENAMINGS {
            if !outcome.as_ref().is_err_and(|error| error.io_kind() == Some(ErrorKind::AlreadyExists)) {
                break;
            }
            let Some(left) = renames::avoid_taken_names(&mut self.steps, files)? else { break };
            let (draft, journals) = (work.path.join("journal"), store.folders().journals());
            self.write(store, &draft)?;
            disk::replace(&draft, &journals.join(&work.id))?;
            disk::sync([journals], store.durability())?;
            outcome = renames::take(&left, files, work, store.durability());
            outcome = outcome.and_then(|()| renames::sync_changed(&self.steps, store.durability()));
        }
        Ok(outcome?)
    }

    fn write(&self, store: &Metastore, file: &Path) -> Result<()> {
        let folders = store.folders();
        let steps = self.steps.iter().map(|step| step.map_locations(|it| it.relative_to(&folders.root))).collect();
        let stored = Self { tables: self.tables.clone(), steps, keys: self.keys.clone(), edits: self.edits.clone() };
        disk::write_new(file, &serde_json::to_vec(&stored)?)?;
        Ok(disk::sync([file.into(), disk::parent(file).into()], store.durability())?)
    }

    /// `None` also for a journal that is not whole: none of its steps can have been taken.
    fn read(store: &Metastore, id: &OsStr) -> Result<Option<Self>> {
        let file = store.folders().journals().join(id);
        let bytes = if_found(fs::read(&file)).context("read", &file)?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }
}

/// What is to be removed from S3 is only recorded, and handed back.
fn settle(store: &Metastore, files: &FileSystem, work: WorkFolder) -> Result<Option<Held>> {
    let folders = store.folders();
    let file = folders.journals().join(&work.id);
    let has_journal = is_there(&file)?;
    let Journal { tables, steps, keys, edits } = Journal::read(store, work.id.as_ref())?.unwrap_or_default();
    let is_committed = has_journal && store.is_committed(&work.id)? && sending::finish(store, &work, &edits)?;
    let leftovers = Leftovers::record(store, &work, tables, keys, is_committed)?;
    if is_committed {
        disk::remove_file(&file)?;
    } else if has_journal {
        let steps: Vec<_> = steps.iter().map(|step| step.map_locations(|it| it.absolute_from(&folders.root))).collect();
        renames::undo(&hdfs::fence(&work, files, steps)?, files, &work, store.durability())?;
        sending::undo(store, &work, &edits)?;
        disk::remove_file(&file)?;
        // Were this journal to come back once staging is empty, the old files would pass for new ones.
        disk::sync([folders.journals()], store.durability())?;
    }
    hdfs::remove_outposts(&work, files, !is_committed)?;
    work.remove()?;
    Ok(leftovers)
}

/// Ends a statement of this session.
pub(super) fn settle_own(store: &Metastore, files: &FileSystem, work: WorkFolder, requests: Requests) -> Result<()> {
    match settle(store, files, work)? {
        Some(leftovers) => leftovers.clear_own(files, requests),
        None => Ok(()),
    }
}

/// Settles the journals that name any of these tables. The caller holds their gates or write locks, so the journals'
/// statements are over.
pub(super) fn recover(store: &Metastore, files: &FileSystem, tables: &[TableName]) -> Result<()> {
    for id in entry_names(&store.folders().journals())? {
        let Some(journal) = Journal::read(store, &id)? else { continue };
        let Some(table) = journal.tables.iter().find(|table| tables.contains(table)) else { continue };
        store.check_may_settle(table)?;
        if let Err(cause) = settle(store, files, WorkFolder::lock(store.folders(), &id.to_string_lossy())?) {
            let file = store.folders().journals().join(id);
            return refuse(format!("an earlier write to {table} must be settled first ({}): {cause}", file.display()));
        }
    }
    Ok(())
}

/// Settles and removes whatever dead processes have left in places that pass `is_near`. A leftover that resists does
/// not stop this statement.
pub(super) fn sweep(store: &Metastore, files: &FileSystem, is_near: impl Fn(&Location) -> bool) -> Result<()> {
    if store.is_read_only() {
        return Ok(());
    }
    let is_within_reach = |work: &WorkFolder| -> Result<bool> {
        let steps = Journal::read(store, work.id.as_ref())?.unwrap_or_default().steps;
        Ok(hdfs::recorded_outposts(work)?.iter().chain(steps.iter().map(|step| step.ends().1)).all(&is_near))
    };
    let folders = store.folders();
    for id in entry_names(&folders.journals())? {
        // A power cut can keep the journal and lose its work folder.
        let _ = disk::create_folder(&folders.work().join(id));
    }
    for id in entry_names(&folders.work())? {
        if let Ok(Some(work)) = WorkFolder::lock_if_abandoned(folders, &id.to_string_lossy())
            && is_within_reach(&work).unwrap_or(false)
        {
            let _ = settle(store, files, work);
        }
    }
    Ok(())
}

/// The earlier commits whose ids need no longer be kept. Ask before a new journal is written, whose sync makes the
/// absence of theirs durable.
pub(super) fn settled_commits(store: &Metastore) -> Result<Vec<String>> {
    let mut commits = store.catalog()?.own().commits()?;
    let journals = entry_names(&store.folders().journals())?;
    commits.retain(|id| !journals.iter().any(|journal| journal == id.as_str()));
    Ok(commits)
}
