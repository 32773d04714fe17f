//! Folders that Hive's compactor had begun when the table was copied from its cluster.
//!
//! The compactor writes in place, and only its metastore knows when it is done. Until then the rows are in the folders
//! that the new one covers.

use std::collections::BTreeSet;

use combdb_fs::{FileSystem, Location};

use super::versions::{Layer, Version, bucket_of, holds_events, without_transaction};
use crate::{Error, Result};

/// Says, in JSON, what made a base.
const METADATA_FILE: &str = "_metadata_acid";

/// Leaves out each compaction that has no rows while its sources are still there: they give the same rows even if it
/// did finish.
pub(super) fn without_unfinished(
    files: &FileSystem,
    versions: Vec<(Version, Location)>,
    has_originals: bool,
) -> Result<Vec<(Version, Location)>> {
    let mut kept = Vec::new();
    for (version, path) in &versions {
        if version.statement().is_some() || !is_unfinished(files, *version, path, &versions, has_originals)? {
            kept.push((*version, path.clone()));
        }
    }
    Ok(kept)
}

fn is_unfinished(
    files: &FileSystem,
    version: Version,
    path: &Location,
    all: &[(Version, Location)],
    has_originals: bool,
) -> Result<bool> {
    let (first, last) = version.write_ids();
    let is_within = |other: Version| first <= other.write_ids().0 && other.write_ids().1 <= last;
    let within: Vec<_> = all.iter().filter(|(other, other_path)| other_path != path && is_within(*other)).collect();
    let is_base = matches!(version, Version::Base(_));
    let is_source = |other: Version| is_base || other.holds_deletes() == version.holds_deletes();
    let has_sources = (is_base && has_originals) || within.iter().any(|(other, _)| is_source(*other));
    if !has_sources || (is_base && !is_compacted_base(files, path)?) {
        return Ok(false);
    }
    if files.data_files(path, true)?.iter().all(|file| file.size == 0) {
        return Ok(true);
    }
    // A bucket can be missing for a good reason only if a base has applied deletes to it.
    let (mut expected, mut excused) = (BTreeSet::new(), buckets(files, path)?);
    for (other, other_path) in within {
        if is_base && other.holds_deletes() {
            excused.extend(buckets(files, other_path)?);
        } else if is_source(*other) && !is_overwritten(*other, version, all) {
            expected.extend(buckets(files, other_path)?);
        }
    }
    let Some(bucket) = expected.difference(&excused).next() else { return Ok(false) };
    let problem = format!(
        "this compaction lacks bucket {bucket}, which the folders that it replaces have. If it had not finished, \
         remove it; if it had, remove them"
    );
    Err(Error::io(path, problem))
}

/// Whether a base other than the compaction's own covers a source.
fn is_overwritten(source: Version, compaction: Version, all: &[(Version, Location)]) -> bool {
    all.iter().any(|(other, _)| match *other {
        Version::Base(id) => ![source, compaction].contains(other) && id >= source.write_ids().1,
        Version::Delta { .. } => false,
    })
}

/// An overwrite and TRUNCATE also make a base, and theirs is rightly empty.
fn is_compacted_base(files: &FileSystem, base: &Location) -> Result<bool> {
    let metadata = base.join(METADATA_FILE);
    let text = if files.exists(&metadata)? { files.read_to_string(&metadata)? } else { String::new() };
    let has_transaction = base.name().to_str().and_then(without_transaction).is_some();
    Ok(text.contains("compacted") || (has_transaction && !text.contains("truncated") && !text.contains("dropped")))
}

/// Those in which a folder has events. The files of an insert-only table are merged across their numbers.
fn buckets(files: &FileSystem, folder: &Location) -> Result<BTreeSet<usize>> {
    let layer = Layer::of(files, None, folder)?;
    Ok(layer.flushed_files().map(|file| file.listed).filter(holds_events).filter_map(|file| bucket_of(&file)).collect())
}
