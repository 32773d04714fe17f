//! Which of the [`Leftovers`] of earlier statements a statement clears.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use combdb_fs::{FileSystem, Location, disk};

use super::{KeyChanges, Leftovers};
use crate::commit::transaction::Tables;
use crate::error::refuse;
use crate::{Metastore, Result, Waiter};

/// For one statement, which waits for no bucket and no HDFS that it does not use.
#[derive(Default)]
pub(crate) struct Recovery {
    /// Those that the statement uses.
    buckets: BTreeSet<String>,
    hdfs_roots: BTreeSet<Location>,
    /// By the name of the record.
    attempts: BTreeMap<OsString, Attempt>,
}

#[derive(Clone, Copy, PartialEq)]
enum Attempt {
    Cleared,
    /// Clearing failed, or another statement had the record.
    NotCleared,
}

impl Recovery {
    /// Whether any of them is in a bucket or on an HDFS that the statement had not used.
    pub fn add_places<'a>(&mut self, places: impl IntoIterator<Item = &'a Location>) -> Result<bool> {
        let known = self.buckets.len() + self.hdfs_roots.len();
        for place in places {
            if let Location::S3 { .. } = place {
                self.buckets.insert(place.key()?.bucket);
            }
            self.hdfs_roots.extend(place.hdfs_root());
        }
        Ok(self.buckets.len() + self.hdfs_roots.len() > known)
    }

    pub fn add_keys(&mut self, keys: &KeyChanges) {
        self.buckets.extend(keys.servers.keys().cloned());
    }

    /// Whether the statement can go there without waiting for a store that it does not use.
    pub fn is_near(&self, place: &Location) -> bool {
        match place.hdfs_root() {
            Some(root) => self.hdfs_roots.contains(&root),
            None => !place.is_remote() || place.key().is_ok_and(|key| self.buckets.contains(&key.bucket)),
        }
    }

    /// What is left of the statement's own tables must go. The rest is tried once: if the statement uses its buckets,
    /// or if it writes and has the same servers.
    pub fn clear_leftovers(
        &mut self,
        store: &Metastore,
        files: &FileSystem,
        waiter: &Waiter,
        tables: &Tables,
    ) -> Result<()> {
        let folder = store.folders().leftovers();
        for name in disk::entry_names(&folder)? {
            let (path, earlier) = (folder.join(&name), self.attempts.get(&name).copied());
            if earlier == Some(Attempt::Cleared) {
                continue;
            }
            let Some(leftovers) = Leftovers::read(&path)? else { continue };
            let own_table = leftovers.tables.iter().find(|table| tables.contains(table)).cloned();
            let is_reached = |(bucket, server): (&String, &String)| {
                self.buckets.contains(bucket) || (!tables.written.is_empty() && files.s3().reaches(bucket, server))
            };
            if own_table.is_none() && (earlier.is_some() || !leftovers.servers.iter().all(is_reached)) {
                continue;
            }
            self.attempts.insert(name.clone(), Attempt::NotCleared);
            match &own_table {
                _ if !store.is_read_only() => {}
                Some(table) => return store.check_may_settle(table),
                None => continue,
            }
            let Some(held) = leftovers.hold(path, own_table.is_some(), waiter)? else { continue };
            match (held.take_over(files), own_table) {
                (Ok(()), _) => drop(self.attempts.insert(name, Attempt::Cleared)),
                (Err(cause), Some(table)) => {
                    return refuse(format!("an earlier write to {table} must be settled first: {cause}"));
                }
                (Err(_), None) => {}
            }
        }
        Ok(())
    }
}
