//! Finds a table's earlier states, and goes back to one.

use combdb_formats::{Error, Result};
use combdb_types::value::write_timestamp;

use crate::metadata::{MAIN, MadeCurrent, Reference};
use crate::{Metadata, Schema, Snapshot};

pub(crate) const NANOS_PER_MILLI: i128 = 1_000_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Version {
    Snapshot(i64),
    /// A branch or a tag.
    Named(String),
    /// In milliseconds since 1970.
    At(i64),
}

impl Metadata {
    /// A branch has the table's present columns. Any other version has those of its own time.
    pub fn at(&self, version: Option<&Version>) -> Result<(Option<&Snapshot>, &Schema)> {
        let (id, is_branch) = match version {
            None => return Ok((self.current_snapshot()?, self.schema()?)),
            Some(Version::Snapshot(id)) => (*id, false),
            Some(Version::Named(name)) => {
                let found = self
                    .refs
                    .get(name)
                    .or_else(|| self.refs.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1));
                let found = found.ok_or_else(|| Error::invalid(format!("the table has no branch or tag {name}")))?;
                (found.snapshot_id, found.is_branch())
            }
            Some(Version::At(time)) => {
                let last = self.snapshot_log.iter().rfind(|entry| entry.timestamp_ms <= *time);
                (last.ok_or_else(|| none_before(*time))?.snapshot_id, false)
            }
        };
        let snapshot = self.snapshot(id)?;
        let schema = self.schema_with(snapshot.schema_id.filter(|_| !is_branch).unwrap_or(self.current_schema_id))?;
        Ok((Some(snapshot), schema.check().map(|()| schema)?))
    }

    /// The snapshot, its parent and so on, as far as they are kept.
    pub(crate) fn ancestors(&self, id: Option<i64>) -> impl Iterator<Item = &Snapshot> {
        let find = |id: Option<i64>| self.snapshot(id?).ok();
        // Damaged metadata may have a circle.
        std::iter::successors(find(id), move |snapshot| find(snapshot.parent_snapshot_id)).take(self.snapshots.len())
    }

    /// To an ancestor of the current snapshot. By time, it is the last one from before then.
    pub fn roll_back(&mut self, version: &Version) -> Result<()> {
        let mut ancestors = self.ancestors(self.current_snapshot_id);
        let id = match version {
            Version::At(time) => {
                ancestors.find(|it| it.timestamp_ms < *time).ok_or_else(|| none_before(*time))?.snapshot_id
            }
            other => self.at(Some(other))?.0.map_or(0, |snapshot| snapshot.snapshot_id),
        };
        drop(ancestors);
        if !self.ancestors(self.current_snapshot_id).any(|snapshot| snapshot.snapshot_id == id) {
            let cause = format!("the snapshot {id} is not an ancestor of the current one: use SET_CURRENT_SNAPSHOT");
            return Err(Error::invalid(cause));
        }
        self.make_current(&Version::Snapshot(id))
    }

    pub fn make_current(&mut self, version: &Version) -> Result<()> {
        if let Some(snapshot) = self.at(Some(version))?.0 {
            self.make_current_at(snapshot.snapshot_id, self.now_ms());
        }
        Ok(())
    }

    pub(crate) fn make_current_at(&mut self, snapshot_id: i64, timestamp_ms: i64) {
        if self.current_snapshot_id.replace(snapshot_id) != Some(snapshot_id) {
            self.snapshot_log.push(MadeCurrent { timestamp_ms, snapshot_id });
        }
        self.refs.entry(MAIN.to_owned()).or_insert(Reference::branch(snapshot_id)).snapshot_id = snapshot_id;
    }
}

fn none_before(time_ms: i64) -> Error {
    let mut text = Vec::new();
    write_timestamp(&mut text, i128::from(time_ms) * NANOS_PER_MILLI);
    Error::invalid(format!("the table has no snapshot from before {} UTC", String::from_utf8_lossy(&text)))
}
