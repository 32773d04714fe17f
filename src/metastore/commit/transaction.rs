//! One statement's locks and staged files, from its first table to its commit.

use std::collections::BTreeSet;
use std::mem;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use combdb_fs::{FileSystem, Location, map_files};
use combdb_threads::lock;

use super::journal::{self, Journal};
use super::locks::{Kind, Locks, Waiter};
use super::plan::Plan;
use super::s3::{Recovery, Requests};
use super::work_folder::WorkFolder;
use super::{guards, renames, reserve, store, trash};
use crate::catalog::{Layout, Update};
use crate::error::refuse;
use crate::{Change, Error, Metastore, Result, Table, TableName};

/// A cancelled statement spends this long on removing what it has staged remotely, and leaves the rest to the next.
const TIDYING_AFTER_CANCEL: Duration = Duration::from_secs(2);

/// Dropping it releases the locks and deletes the staged files.
pub struct Transaction {
    store: Metastore,
    /// Checks what the statement asks for.
    confined_files: FileSystem,
    /// Is not confined, since it also tends the trash and what other statements have left.
    files: FileSystem,
    waiter: Waiter,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    locks: Option<Locks>,
    tables: Tables,
    work: Option<WorkFolder>,
    recovery: Recovery,
    holds_metastore_locks: bool,
}

/// Those that a statement uses.
#[derive(Default)]
pub(super) struct Tables {
    /// Sorted.
    pub written: Vec<TableName>,
    read: BTreeSet<TableName>,
}

impl Tables {
    pub fn contains(&self, name: &TableName) -> bool {
        self.written.contains(name) || self.read.contains(name)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        let mut state = lock(&self.state);
        self.discard_staged(&mut state);
        self.unlock_in_metastore(&mut state);
    }
}

impl Transaction {
    pub(crate) fn new(store: Metastore, files: FileSystem, waiter: Waiter) -> Self {
        Self { store, files: files.unconfined(), confined_files: files, waiter, state: Mutex::default() }
    }

    /// Waits until no other statement writes these tables, which need not exist, or others over their folders. Call it
    /// at most once, before any [`Self::read`].
    pub fn lock_for_write(&self, tables: &[TableName]) -> Result<()> {
        let mut state = lock(&self.state);
        if state.locks.is_some() {
            return refuse("internal error: write locks must be a statement's first locks");
        }
        self.store.create_warehouse()?;
        let mut written = self.store.catalog()?.tables_to_lock(tables)?;
        let locks = loop {
            let locks = Locks::for_writing(self.store.folders().locks(), self.waiter.clone())?;
            locks.lock_writes(&written)?;
            // The statement that held them may have given a table another folder.
            let needed = self.store.catalog()?.tables_to_lock(tables)?;
            if needed == written {
                break locks;
            }
            written = needed;
        };
        journal::recover(&self.store, &self.files.steady(), &written)?;
        self.store.look_anew_for_writing(&written)?;
        (state.locks, state.tables.written) = (Some(locks), written);
        self.clear_leftovers(&mut state)
    }

    /// The tables that are locked for writing.
    pub fn written(&self) -> Vec<TableName> {
        lock(&self.state).tables.written.clone()
    }

    /// Fetches a table or view, and keeps it as it is until [`Self::finish_listing`]. Tables may be read in any
    /// order, and more than once; together they are one snapshot.
    pub fn read(&self, name: &TableName) -> Result<Option<Table>> {
        let mut state = lock(&self.state);
        if !state.tables.contains(name) && !self.store.catalog()?.is_temporary(name)? {
            if state.locks.is_none() {
                state.locks = Locks::for_reading(self.store.folders().locks(), self.waiter.clone())?;
            }
            if let Some(locks) = &mut state.locks {
                locks.lock_read(name)?;
            }
            journal::recover(&self.store, &self.files.steady(), std::slice::from_ref(name))?;
            self.store.look_anew_at(name)?;
        }
        state.tables.read.insert(name.clone());
        let table = self.store.table(name)?;
        self.open_to_client(table.iter().map(|table| &table.location))?;
        if state.recovery.add_places(table.iter().map(|table| &table.location))? {
            self.sweep(&state)?;
        }
        self.clear_leftovers(&mut state)?;
        Ok(table)
    }

    /// Keeps other engines from committing to an Iceberg table until this statement has, and fetches the table again.
    pub fn lock_in_metastore(&self, table: &Table) -> Result<Table> {
        let mut state = lock(&self.state);
        let catalog = self.store.catalog()?;
        if let Some(hive) = catalog.hive().filter(|_| !table.temporary) {
            state.holds_metastore_locks = true;
            hive.lock(&table.name, &table.properties, &*self.waiter.announce).map_err(|failure| hive.error(failure))?;
            hive.forget(&table.name);
        }
        catalog.existing_table(&table.name)
    }

    fn unlock_in_metastore(&self, state: &mut State) {
        if mem::take(&mut state.holds_metastore_locks)
            && let Ok(catalog) = self.store.catalog()
        {
            catalog.hive().inspect(|hive| hive.unlock_all());
        }
    }

    /// Call it before files are listed that may lie outside the folders of the tables that were read: a dead process
    /// may have left old and new files there side by side.
    pub fn will_use<'a>(&self, places: impl IntoIterator<Item = &'a Location>) -> Result<()> {
        let places = Vec::from_iter(places);
        self.open_to_client(places.iter().copied())?;
        self.use_places(&mut lock(&self.state), places)
    }

    /// A server's clients may use the folders of tables and partitions. A Hive metastore cannot be asked whose a folder
    /// is, so each is opened as it is met.
    fn open_to_client<'a>(&self, folders: impl Iterator<Item = &'a Location>) -> Result<()> {
        let mut folders = folders.filter(|folder| self.store.hive().is_some() && !folder.is_nowhere());
        Ok(folders.try_for_each(|folder| self.confined_files.grant(folder))?)
    }

    fn sweep(&self, state: &State) -> Result<()> {
        journal::sweep(&self.store, &self.files.steady(), |place| state.recovery.is_near(place))
    }

    fn use_places<'a>(&self, state: &mut State, places: impl IntoIterator<Item = &'a Location>) -> Result<()> {
        if state.recovery.add_places(places)? {
            self.sweep(state)?;
            self.clear_leftovers(state)?;
        }
        Ok(())
    }

    fn clear_leftovers(&self, state: &mut State) -> Result<()> {
        state.recovery.clear_leftovers(&self.store, &self.files, &self.waiter, &state.tables)
    }

    /// The names that [`Self::read`] has been given.
    pub fn tables_read(&self) -> BTreeSet<TableName> {
        lock(&self.state).tables.read.clone()
    }

    /// Whether other statements are reading a table at this moment, and whether one is writing it.
    pub fn activity_on(&self, name: &TableName) -> Result<(bool, bool)> {
        match Locks::for_reading(self.store.folders().locks(), self.waiter.clone())? {
            Some(locks) => Ok((locks.is_held(Kind::Pin, name)?, locks.is_held(Kind::Write, name)?)),
            None => Ok((false, false)),
        }
    }

    /// Says that every table has been read and its files listed.
    pub fn finish_listing(&self) {
        if let Some(locks) = &lock(&self.state).locks {
            locks.release(Kind::Gate);
        }
    }

    /// Makes a new, empty folder on the file system of `destination`, which need not exist. The commit syncs the
    /// files that it publishes, so writers need not.
    pub fn staging_folder(&self, destination: &Location) -> Result<Location> {
        self.confined_files.check_writable(destination)?;
        let mut state = lock(&self.state);
        self.use_places(&mut state, [destination])?;
        let work = self.take_work_folder(&mut state)?;
        let folder = store::new_staging_folder(state.work.insert(work), &self.files, destination)?;
        self.confined_files.grant(&folder)?;
        Ok(folder)
    }

    /// The first write of a statement also clears away what dead processes have staged.
    fn take_work_folder(&self, state: &mut State) -> Result<WorkFolder> {
        if let Some(work) = state.work.take() {
            return Ok(work);
        }
        self.store.create_warehouse()?;
        self.sweep(state)?;
        self.clear_leftovers(state)?;
        Ok(WorkFolder::create(self.store.folders())?)
    }

    /// The next writer removes what this leaves.
    fn discard_staged(&self, state: &mut State) {
        let Some(work) = state.work.take() else { return };
        if (self.waiter.is_cancelled)() {
            let deadline = Instant::now() + TIDYING_AFTER_CANCEL;
            let files = self.files.steady().cancelled_by(Arc::new(move || Instant::now() > deadline));
            let _ = journal::settle_own(&self.store, &files, work, Requests::MayBeUnderWay);
        } else {
            let _ = journal::settle_own(&self.store, &self.files.steady(), work, Requests::Answered);
        }
    }

    /// Applies all the changes or none, and releases every lock. The statement must have finished reading. It can be
    /// cancelled only while it waits for locks. Returns notices for the user, such as what went to the trash.
    pub fn commit(&self, changes: Vec<Change>) -> Result<Vec<String>> {
        let mut state = mem::take(&mut *lock(&self.state));
        let mut outcome = self.try_commit(&mut state, &changes);
        self.discard_staged(&mut state);
        let needs_reserve = outcome.as_ref().is_err_and(Error::is_disk_full) && Change::only_remove(&changes);
        if needs_reserve {
            outcome = self.try_commit_with_reserve(&mut state, &changes);
            self.discard_staged(&mut state);
        }
        self.unlock_in_metastore(&mut state);
        // Filling the reserve needs no lock, and may fail.
        drop(state);
        if outcome.is_ok() || needs_reserve {
            let _ = reserve::fill(&self.store);
        }
        outcome
    }

    fn try_commit_with_reserve(&self, state: &mut State, changes: &[Change]) -> Result<Vec<String>> {
        reserve::release(&self.store)?;
        // The first attempt may have lacked the room to undo its steps.
        journal::recover(&self.store, &self.files.steady(), &state.tables.written)?;
        self.try_commit(state, changes)
    }

    fn try_commit(&self, state: &mut State, changes: &[Change]) -> Result<Vec<String>> {
        let store = &self.store;
        store.check_may_write()?;
        guards::check_confined(store, &self.confined_files, changes)?;
        if let Some(locks) = &state.locks {
            locks.release(Kind::Gate);
            locks.release(Kind::Pin);
        }

        // All that takes time comes first, while queries can still run.
        let plan = self.prepare(state, changes)?;
        let emptied_trash = trash::delete_expired(store, &self.files, |folder| state.recovery.is_near(folder))?;
        let settled_commits = journal::settled_commits(store)?;
        if let Some(locks) = &state.locks {
            locks.lock_commit(&state.tables.written, plan.removes_files())?;
        }

        // This comes last, so that other engines have the least time to change what it has seen.
        let edits = store.catalog()?.edits_for(changes)?;

        let Plan { steps, keys, trashed, maybe_empty, mut notices } = plan;
        let journal = Journal { tables: state.tables.written.clone(), steps, keys, edits };
        let update_catalog = |steps: &[renames::Step], commit_id: Option<&str>| {
            guards::check_loaded(&self.files.steady(), changes, steps)?;
            store.catalog()?.apply(&Update { changes, trashed: &trashed, emptied_trash, settled_commits, commit_id })
        };
        let outcome = journal.commit(store, &self.files.steady(), self.take_work_folder(state)?, update_catalog);
        let _ = store.look_anew_for_writing(&[]);
        notices.extend(outcome?);
        self.tidy_up(changes, &maybe_empty);
        Ok(notices)
    }

    /// Plans the commit, and syncs what it will publish.
    fn prepare(&self, state: &mut State, changes: &[Change]) -> Result<Plan> {
        let (store, folders) = (&self.store, self.store.folders());
        self.use_places(state, changes.iter().flat_map(Change::places))?;
        let work = self.take_work_folder(state)?;
        let plan = Plan::new(changes, &*store.catalog()?, folders, &self.files, state.work.insert(work))?;
        renames::sync_staged(&plan.steps, plan.removes_files(), folders, store.durability())?;
        state.recovery.add_keys(&plan.keys);
        let places = changes.iter().flat_map(Change::places).chain(plan.steps.iter().map(|step| step.ends().1));
        let layouts = places.map(store::layout_for).chain((!plan.keys.servers.is_empty()).then_some(Layout::WithS3));
        store.catalog()?.own().raise_layout(layouts.max().unwrap_or(Layout::Local))?;
        Ok(plan)
    }

    /// The statement has succeeded, whatever becomes of this.
    fn tidy_up(&self, changes: &[Change], maybe_empty: &[Location]) {
        for level in maybe_empty.chunk_by(|a, b| a.names().count() == b.names().count()) {
            let _ = map_files(level, |folder| folder, |folder| self.files.remove_if_empty(folder));
        }
        if changes.iter().any(|change| matches!(change, Change::EmptyTrash | Change::UndropTable(_))) {
            let _ = trash::delete_expired(&self.store, &self.files, |_| true);
        }
    }
}
