//! What is still to be removed from S3 once a statement is over: its staged keys, and its new keys or the old ones.
//!
//! It is a record of its own under `_meta/s3`, because it can outlast the journal. S3 may be down, the session at hand
//! may mean another server by the bucket's name, and a request that a dead process had sent may take effect late.
//! Clearing removes nothing but the very objects that the record names, so it can be repeated anywhere and at any time.
//!
//! The record is one line of JSON. Each [`Stage`] that it reaches adds a line, so the file's time says when that was.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use combdb_fs::{FileSystem, IoContext, Location, disk, if_found};
use serde::{Deserialize, Serialize};

use super::{KeyChanges, Markers, recorded_outposts};
use crate::commit::work_folder::WorkFolder;
use crate::{Metastore, Result, TableName, Waiter};

/// Most of a dead process's last requests have taken effect after this.
const PAUSE: Duration = Duration::from_secs(1);
/// And all of them after this, for which S3 honours a signature.
const WATCH: Duration = Duration::from_secs(15 * 60);
/// A record is given up if no session has named its server for this long.
const PATIENCE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Serialize, Deserialize)]
pub(crate) struct Leftovers {
    id: String,
    pub tables: Vec<TableName>,
    /// Each bucket, with the server that held it.
    pub servers: BTreeMap<String, String>,
    outposts: Vec<Location>,
    keys: KeyChanges,
    is_committed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Stage {
    /// Its own statement may still be clearing it.
    Recorded,
    /// A later statement has begun to.
    TakenOver,
    /// It has been cleared at least once, and is kept in case a late request brings a key back.
    Cleared,
}

/// What has become of the requests that a statement sent.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Requests {
    Answered,
    /// The statement failed or was cancelled, and gave up on some.
    MayBeUnderWay,
}

/// What clearing has done about the staged keys, which count as no table's rows.
#[derive(PartialEq)]
enum Staging {
    Gone,
    Left,
}

/// A record, locked. Two sessions must not clear one at a time: between one's look at a key and its delete, the other
/// could finish, and write that name again.
pub(crate) struct Held {
    leftovers: Leftovers,
    path: PathBuf,
    lock: File,
}

impl Stage {
    fn name(self) -> &'static str {
        match self {
            Self::Recorded => "recorded",
            Self::TakenOver => "taken over",
            Self::Cleared => "cleared",
        }
    }

    fn of(record: &Path) -> Self {
        let text = fs::read_to_string(record).unwrap_or_default();
        let lines: Vec<_> = text.split('\n').skip(1).collect();
        // Up to version 0.3.0, the lines were empty.
        if lines.contains(&Self::Cleared.name()) || lines == ["", ""] {
            Self::Cleared
        } else if lines.is_empty() {
            Self::Recorded
        } else {
            Self::TakenOver
        }
    }
}

impl Leftovers {
    /// `None` if the statement did nothing on S3.
    pub fn record(
        store: &Metastore,
        work: &WorkFolder,
        tables: Vec<TableName>,
        keys: KeyChanges,
        is_committed: bool,
    ) -> Result<Option<Held>> {
        let (mut servers, mut outposts) = (keys.servers.clone(), Vec::new());
        for (outpost, server) in recorded_outposts(work)? {
            servers.insert(outpost.key()?.bucket, server);
            outposts.push(outpost);
        }
        let folder = store.folders().leftovers();
        let (draft, path) = (work.path.join("leftovers"), folder.join(&work.id));
        // If the record exists, an earlier settling got further, and knew of the journal.
        if servers.is_empty() || disk::exists(&path) {
            return Ok(None);
        }
        let leftovers = Self { id: work.id.clone(), tables, servers, outposts, keys, is_committed };
        disk::remove_file(&draft)?;
        disk::write_new(&draft, &serde_json::to_vec(&leftovers)?)?;
        let lock = File::open(&draft).context("lock", &draft)?;
        lock.lock().context("lock", &draft)?;
        disk::create_folder(&folder)?;
        disk::sync([draft.clone(), store.folders().meta()], store.durability())?;
        disk::rename(&draft, &path)?;
        disk::sync([folder], store.durability())?;
        Ok(Some(Held { leftovers, path, lock }))
    }

    /// `None` if the record is gone.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let Some(text) = if_found(fs::read_to_string(path)).context("read", path)? else { return Ok(None) };
        Ok(Some(serde_json::from_str(text.lines().next().unwrap_or_default())?))
    }

    /// `None` if it is gone, or is left to whoever has it. A statement waits for what is left of its own tables, and for
    /// a dead process's rows in its bucket, but not for another table's commit.
    pub fn hold(self, path: PathBuf, is_of_own_table: bool, waiter: &Waiter) -> Result<Option<Held>> {
        let must_wait = self.keys.need_journal() && (is_of_own_table || Stage::of(&path) > Stage::Recorded);
        let Some(lock) = if_found(File::open(&path)).context("open", &path)? else { return Ok(None) };
        let try_lock = || match lock.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(cause)) => Err(cause).context("lock", &path),
        };
        if must_wait {
            waiter.wait(|| Ok(if try_lock()? { None } else { Some("the recovery of a write to S3".to_owned()) }))?;
        } else if !try_lock()? {
            return Ok(None);
        }
        // Whoever had the lock may have finished with the record.
        if disk::exists(&path) { Ok(Some(Held { leftovers: self, path, lock })) } else { Ok(None) }
    }

    /// Fails only if keys that count as rows may be left.
    fn clear(&self, files: &FileSystem, markers: Markers) -> Result<Staging> {
        let remove = |outpost: &Location| -> Result<()> {
            files.s3().abort_uploads(&outpost.key()?.as_folder(), |_| true)?;
            Ok(files.remove_tree(outpost)?)
        };
        // This comes first, so that a late copy finds no source.
        let staging = if self.outposts.iter().try_for_each(remove).is_ok() { Staging::Gone } else { Staging::Left };
        if self.is_committed {
            self.keys.finish(files.s3(), markers)?;
        } else {
            self.keys.undo(files.s3(), &self.id, markers)?;
        }
        Ok(staging)
    }
}

impl Held {
    /// For the statement itself.
    pub fn clear_own(self, files: &FileSystem, requests: Requests) -> Result<()> {
        let staging = self.leftovers.clear(files, Markers::Deleted)?;
        if staging == Staging::Gone && requests == Requests::Answered {
            Ok(disk::remove_file(&self.path)?)
        } else {
            self.reach(Stage::Cleared)
        }
    }

    /// For a later statement, which may lack the right to change the record.
    pub fn take_over(self, files: &FileSystem) -> Result<()> {
        let _ = self.reach(Stage::TakenOver);
        let age = self.lock.metadata().ok().and_then(|it| it.modified().ok()?.elapsed().ok()).unwrap_or_default();
        let staging = if Stage::of(&self.path) == Stage::Cleared {
            self.leftovers.clear(files, Markers::Kept)?
        } else {
            thread::sleep(PAUSE.saturating_sub(age));
            self.leftovers.clear(files, Markers::Deleted)?
        };
        let Leftovers { servers, is_committed, .. } = &self.leftovers;
        let has_same_servers = servers.iter().all(|(bucket, server)| files.s3().endpoint(bucket) == *server);
        let has_no_late_requests = *is_committed || age > WATCH;
        if (staging == Staging::Gone && has_same_servers && has_no_late_requests) || age > PATIENCE {
            let _ = disk::remove_file(&self.path);
        } else {
            let _ = self.reach(Stage::Cleared);
        }
        Ok(())
    }

    fn reach(&self, stage: Stage) -> Result<()> {
        if Stage::of(&self.path) < stage {
            let mut file = File::options().append(true).open(&self.path).context("write", &self.path)?;
            file.write_all(format!("\n{}", stage.name()).as_bytes()).context("write", &self.path)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_of_every_release_tell_their_stage() {
        let record = tempfile::NamedTempFile::new().unwrap();
        let json = r#"{"id":"1","tables":[],"servers":{"b":""},"outposts":["s3a://b/t/.combdb-staging-1"],
            "keys":{"copies":[],"markers":[],"deletes":[],"emptied":[],"servers":{}},"is_committed":false}"#;
        for (lines, stage) in [
            ("", Stage::Recorded),
            ("\n", Stage::TakenOver),
            ("\ntaken over", Stage::TakenOver),
            ("\n\n", Stage::Cleared),
            ("\n\ncleared", Stage::Cleared),
        ] {
            fs::write(&record, json.replace('\n', "") + lines).unwrap();
            assert_eq!(Stage::of(record.path()), stage);
            assert_eq!(Leftovers::read(record.path()).unwrap().unwrap().outposts[0].key().unwrap().bucket, "b");
        }
    }
}
