//! The keys that a journal lists.

use std::collections::{BTreeMap, BTreeSet};

use combdb_remote::in_parallel;
use combdb_s3::{Key, Object, S3};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::folders::PRIVATE_PREFIX;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct KeyChanges {
    /// Each new key, with the object that it is a copy of.
    pub(super) copies: Vec<(Key, Object)>,
    pub(super) markers: Vec<Key>,
    pub(super) deletes: Vec<Object>,
    /// The markers of the folders that go with them.
    pub(super) emptied: BTreeSet<Key>,
    /// Each bucket, with the server that holds it.
    pub servers: BTreeMap<String, String>,
}

/// A folder's marker does not tell who made it, so only the first clearing may delete any.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Markers {
    Deleted,
    Kept,
}

impl KeyChanges {
    /// Whether a crash in the middle could change a table.
    pub fn need_journal(&self) -> bool {
        !self.copies.is_empty() || self.remove_files()
    }

    pub fn remove_files(&self) -> bool {
        !self.deletes.is_empty()
    }

    /// Before the commit point.
    pub fn begin(&self, s3: &S3, id: &str) -> Result<()> {
        // Old keys that cannot be deleted would keep the table unreadable, so the right is tried while the statement
        // can still fail.
        let trial_beside = |Object { key, .. }: &Object| {
            let folder = key.name.rfind('/').map_or("", |end| &key.name[..=end]);
            Key { bucket: key.bucket.clone(), name: format!("{folder}{PRIVATE_PREFIX}trial") }
        };
        s3.delete(&self.deletes.iter().map(trial_beside).collect::<BTreeSet<_>>())?;
        in_parallel(&self.markers, |marker| s3.mark_folder(marker))?;
        in_parallel(&self.copies, |(to, from)| s3.copy(&from.key, from.size, to, id))?;
        Ok(())
    }

    /// After the commit point. An old key that someone has written again stays.
    pub fn finish(&self, s3: &S3, markers: Markers) -> Result<()> {
        let now = s3.find(self.deletes.iter().map(|old| &old.key))?;
        let still_old = self.deletes.iter().filter(|old| now.get(&old.key) == Some(old));
        let mut doomed: Vec<_> = still_old.map(|old| &old.key).collect();
        if markers == Markers::Deleted {
            doomed.extend(&self.emptied);
        }
        Ok(s3.delete(doomed)?)
    }

    /// Removes only what this commit wrote: another program may have taken a name first.
    pub fn undo(&self, s3: &S3, id: &str, markers: Markers) -> Result<()> {
        in_parallel(&self.copies, |(to, from)| s3.abort_copy(to, from.size))?;
        let found = Vec::from_iter(s3.find(self.copies.iter().map(|(to, _)| to))?.into_keys());
        let authors = in_parallel(&found, |key| s3.author(key))?;
        let ours = found.iter().zip(authors).filter(|(_, author)| author.as_deref() == Some(id));
        let mut doomed: Vec<_> = ours.map(|(key, _)| key).collect();
        if markers == Markers::Deleted {
            doomed.extend(&self.markers);
        }
        Ok(s3.delete(doomed)?)
    }
}
