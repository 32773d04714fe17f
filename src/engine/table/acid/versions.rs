//! The names in a transactional table's or partition's folder, and which of them hold its rows.

use std::collections::HashMap;
use std::fmt;

use combdb_fs::{DataFile, FileSystem, Location, is_hidden};
use combdb_metastore::task_number;
use serde::{Deserialize, Serialize};

use super::flushed::{FlushedFile, take_lengths};
use super::unfinished::without_unfinished;
use crate::Result;

/// Starts the name of a file of events.
const EVENT_FILE: &str = "bucket_";

/// What a folder's name says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Version {
    Base(u64),
    /// The write ids `first..=last`. A compacted one has no statement.
    Delta {
        deletes: bool,
        first: u64,
        last: u64,
        statement: Option<u32>,
    },
}

impl Version {
    pub fn of_statement(write_id: u64, statement: u32, deletes: bool) -> Self {
        Self::Delta { deletes, first: write_id, last: write_id, statement: Some(statement) }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let name = without_transaction(name).unwrap_or(name);
        if let Some(id) = name.strip_prefix("base_") {
            // The base that Hive makes of files older than any write has a negative id.
            return Some(Self::Base(id.parse::<i64>().ok()?.max(0) as u64));
        }
        let deletes = name.starts_with("delete_");
        let mut numbers = name.strip_prefix(if deletes { "delete_delta_" } else { "delta_" })?.split('_');
        let (first, last) = (numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?);
        let statement = numbers.next().map(str::parse).transpose().ok()?;
        numbers.next().is_none().then_some(Self::Delta { deletes, first, last, statement })
    }

    pub fn write_ids(self) -> (u64, u64) {
        match self {
            Self::Base(id) => (0, id),
            Self::Delta { first, last, .. } => (first, last),
        }
    }

    pub fn statement(self) -> Option<u32> {
        if let Self::Delta { statement, .. } = self { statement } else { None }
    }

    pub fn holds_deletes(self) -> bool {
        matches!(self, Self::Delta { deletes: true, .. })
    }
}

/// Hive's compactor appends the transaction that made a folder to its name.
pub(super) fn without_transaction(name: &str) -> Option<&str> {
    let (name, id) = name.split_once("_v")?;
    id.parse::<u64>().is_ok().then_some(name)
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Base(id) => write!(f, "base_{id:07}"),
            Self::Delta { deletes, first, last, statement } => {
                write!(f, "{}delta_{first:07}_{last:07}", if deletes { "delete_" } else { "" })?;
                statement.map_or(Ok(()), |statement| write!(f, "_{statement:04}"))
            }
        }
    }
}

/// A folder that counts, or with no version the files from before the table was transactional.
pub(crate) struct Layer {
    pub version: Option<Version>,
    pub path: Location,
    pub files: Vec<DataFile>,
    /// Of the files that a streaming writer has not closed.
    flushed_lengths: HashMap<Location, u64>,
}

impl Layer {
    pub fn of(file_system: &FileSystem, version: Option<Version>, path: &Location) -> Result<Self> {
        let mut files = file_system.data_files(path, true)?;
        let flushed_lengths = take_lengths(file_system, &mut files)?;
        Ok(Self { version, path: path.to_owned(), files, flushed_lengths })
    }

    /// Without the empty ones.
    pub(super) fn flushed_files(&self) -> impl Iterator<Item = FlushedFile> {
        let flushed = |file: &DataFile| {
            let length = self.flushed_lengths.get(&file.path).copied().unwrap_or(file.size);
            FlushedFile { listed: file.clone(), length }
        };
        self.files.iter().map(flushed).filter(|file| file.length > 0)
    }

    pub fn holds_deletes(&self) -> bool {
        self.version.is_some_and(Version::holds_deletes)
    }

    pub fn is_delta(&self) -> bool {
        matches!(self.version, Some(Version::Delta { .. }))
    }
}

pub(crate) struct State {
    /// In the order of their row ids.
    pub layers: Vec<Layer>,
    /// Of every folder, also those that a newer one covers.
    pub highest_write_id: u64,
}

impl State {
    pub fn of(files: &FileSystem, folder: &Location) -> Result<Self> {
        let listed = files.with_listed([folder])?;
        let (mut versions, mut originals) = (Vec::new(), Vec::new());
        for (name, status) in listed.entries(folder)?.into_iter().filter(|(name, _)| !is_hidden(name)) {
            let path = folder.join(&name);
            match name.to_str().and_then(Version::parse) {
                Some(version) if status.is_folder => versions.push((version, path)),
                _ => originals.push(path),
            }
        }
        let highest_write_id = versions.iter().map(|(version, _)| version.write_ids().1).max().unwrap_or(0);
        let mut layers = Vec::new();
        for (version, path) in current(without_unfinished(&listed, versions, !originals.is_empty())?) {
            layers.push(Layer::of(&listed, Some(version), &path)?);
        }
        if !originals.is_empty() && layers.iter().all(Layer::is_delta) {
            let files =
                originals.iter().map(|path| listed.data_files(path, true)).collect::<Result<Vec<_>, _>>()?.concat();
            layers.insert(0, Layer { version: None, path: folder.to_owned(), files, flushed_lengths: HashMap::new() });
        }
        Ok(Self { layers, highest_write_id })
    }

    pub fn files(&self) -> Vec<DataFile> {
        self.layers.iter().flat_map(|layer| layer.files.iter().cloned()).collect()
    }
}

pub(crate) fn event_file_name(bucket: usize) -> String {
    format!("{EVENT_FILE}{bucket:05}")
}

pub(super) fn holds_events(file: &DataFile) -> bool {
    file.path.name().as_encoded_bytes().starts_with(EVENT_FILE.as_bytes())
}

/// The bucket that a data file's name tells, in a table of any kind: `000002_0` or `bucket_00002`.
pub(crate) fn bucket_of(file: &DataFile) -> Option<usize> {
    let name = file.path.name().to_str()?;
    name.strip_prefix(EVENT_FILE).map_or_else(|| task_number(name), |rest| rest.split('_').next()?.parse().ok())
}

/// Drops each folder whose write ids a wider one covers. Of two compactions of the same ids, the later one counts.
fn current<T>(mut versions: Vec<(Version, T)>) -> Vec<(Version, T)> {
    versions.reverse();
    versions.sort_by_key(|(version, _)| {
        let (first, last) = version.write_ids();
        (first, std::cmp::Reverse(last), version.statement())
    });
    let mut newest: [Option<Version>; 2] = [None, None];
    versions.retain(|(version, _)| {
        let counts = newest[usize::from(version.holds_deletes())].is_none_or(|newest| {
            let is_sibling = newest.write_ids() == version.write_ids() && newest.statement().is_some();
            version.write_ids().1 > newest.write_ids().1 || (is_sibling && version.statement() > newest.statement())
        });
        match version {
            _ if !counts => {}
            Version::Base(_) => newest = [Some(*version); 2],
            Version::Delta { deletes, .. } => newest[usize::from(*deletes)] = Some(*version),
        }
        counts
    });
    versions
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counted(names: &str) -> String {
        let mut names: Vec<_> = names.split(' ').collect();
        names.sort_unstable();
        let versions = names.into_iter().map(|name| (Version::parse(name).unwrap(), name)).collect();
        current(versions).into_iter().map(|(_, name)| name).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_newest_base_hides_all_before_it() {
        assert_eq!(counted("base_2 base_5_v09 delta_5_5_0 delete_delta_4_4 delta_6_6_0"), "base_5_v09 delta_6_6_0");
    }

    #[test]
    fn a_compacted_delta_hides_the_ones_it_was_made_from() {
        assert_eq!(counted("delta_1_1_0 delta_2_2_0 delta_1_2 delete_delta_2_2_0"), "delta_1_2 delete_delta_2_2_0");
        assert_eq!(counted("delta_3_3_0 delta_3_3_1 delta_3_3"), "delta_3_3");
        assert_eq!(counted("delta_1_2_v07 delta_1_2_v09"), "delta_1_2_v09");
    }

    #[test]
    fn every_statement_of_one_write_counts() {
        assert_eq!(counted("delta_3_3_0 delta_3_3_1 delete_delta_3_3_2"), "delta_3_3_0 delta_3_3_1 delete_delta_3_3_2");
    }

    #[test]
    fn names_are_hives() {
        for name in ["base_0000012", "delta_0000001_0000003", "delete_delta_0000002_0000002_0001"] {
            assert_eq!(Version::parse(name).unwrap().to_string(), name);
        }
        assert_eq!(Version::parse("delta_x"), None);
    }
}
