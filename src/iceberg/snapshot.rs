//! Makes a table's next snapshot.

use std::collections::{BTreeMap, HashSet};

use combdb_formats::{Properties, Result};
use itertools::Itertools;
use uuid::Uuid;

use crate::manifest::{Detail, Manifest, Status, manifests, map_manifests, write_list};
use crate::metadata::Others;
use crate::{Content, ContentFile, Entry, Metadata, Snapshot, Store};

/// New manifests are sorted by partition and hold at most so many files, so that a scan of one partition reads few.
const MOST_ENTRIES: usize = 2000;
/// Manifests below this size are merged once there are many.
const SMALL_MANIFEST_BYTES: u64 = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Append,
    Overwrite,
    Delete,
    /// The rows stay as they are.
    Replace,
}

pub struct Update {
    pub operation: Operation,
    pub added: Vec<ContentFile>,
    /// Paths.
    pub removed: HashSet<String>,
}

impl Update {
    /// Removes these data files from among the `live` ones, with the deletes that then apply to none.
    pub fn remove(&mut self, metadata: &Metadata, live: &[Entry], data_files: HashSet<&str>) -> Result<()> {
        let (specs, files) = (metadata.specs()?, || live.iter().map(|entry| &entry.file));
        let kept = || files().filter(|file| file.content == Content::Data && !data_files.contains(&file.path[..]));
        let paths: HashSet<_> = kept().map(|file| &file.path).collect();
        let partitions: HashSet<_> = kept().map(|file| (file.spec_id, &file.partition)).collect();
        let is_needed = |file: &&ContentFile| match (file.content, &file.data_file) {
            (Content::Data, _) => paths.contains(&file.path),
            (_, Some(path)) => paths.contains(path),
            (Content::EqualityDeletes, _) if !specs[&file.spec_id].is_partitioned() => !paths.is_empty(),
            _ => partitions.contains(&(file.spec_id, &file.partition)),
        };
        self.removed.extend(files().filter(|file| !is_needed(file)).map(|file| file.path.clone()));
        Ok(())
    }
}

/// Where new manifests go.
pub trait NewFiles {
    /// Returns the path that the file will have.
    fn add(&mut self, name: &str, bytes: &[u8]) -> Result<String>;
}

/// The new snapshot becomes the current one.
pub fn add_snapshot(
    metadata: &mut Metadata,
    store: &dyn Store,
    update: Update,
    files: &mut dyn NewFiles,
) -> Result<()> {
    let (commit, parent) = (Uuid::new_v4(), metadata.current_snapshot()?);
    let (high, low) = commit.as_u64_pair();
    let mut snapshot = Snapshot {
        sequence_number: if metadata.format_version == 1 { 0 } else { metadata.last_sequence_number + 1 },
        snapshot_id: ((high ^ low) >> 1) as i64,
        parent_snapshot_id: metadata.current_snapshot_id,
        timestamp_ms: metadata.now_ms(),
        summary: Properties::new(),
        manifest_list: None,
        schema_id: Some(metadata.current_schema_id),
        others: Others::new(),
    };
    let (snapshot_id, sequence) = (snapshot.snapshot_id, snapshot.sequence_number);
    let (kept, mut entries) = carried_over(metadata, store, &update.removed)?;
    for entry in entries.iter_mut().filter(|entry| update.removed.contains(&entry.file.path)) {
        (entry.status, entry.snapshot_id) = (Status::Deleted, snapshot_id);
    }
    let added = |file| Entry { status: Status::Added, snapshot_id, sequence, file_sequence: Some(sequence), file };
    entries.extend(update.added.into_iter().map(added));
    snapshot.summary = summary(update.operation, &entries, parent);

    let mut list = Vec::new();
    let groups = entries.into_iter().into_group_map_by(|it| (it.file.content != Content::Data, it.file.spec_id));
    for ((_, spec_id), mut entries) in BTreeMap::from_iter(groups) {
        let spec = metadata.spec(spec_id)?;
        if entries.len() > MOST_ENTRIES {
            let key = |entry: &Entry| spec.sort_key(&entry.file.partition);
            entries.sort_by_cached_key(key);
        }
        for chunk in entries.chunks(MOST_ENTRIES) {
            let (mut manifest, bytes) = Manifest::write(metadata, &snapshot, &spec, chunk)?;
            manifest.path = files.add(&format!("{commit}-m{}.avro", list.len()), &bytes)?;
            list.push(manifest);
        }
    }
    list.extend(kept);
    let bytes = write_list(metadata.format_version, &snapshot, &list)?;
    snapshot.manifest_list = Some(files.add(&format!("snap-{snapshot_id}-1-{commit}.avro"), &bytes)?);
    metadata.last_sequence_number = sequence;
    metadata.make_current_at(snapshot_id, snapshot.timestamp_ms);
    metadata.snapshots.push(snapshot);
    Ok(())
}

/// The current manifests that stay as they are, and the live entries of the others.
fn carried_over(
    metadata: &Metadata,
    store: &dyn Store,
    removed: &HashSet<String>,
) -> Result<(Vec<Manifest>, Vec<Entry>)> {
    let mut current = manifests(store, metadata.current_snapshot()?)?;
    current.retain(Manifest::has_live_files);
    let is_small = |manifest: &Manifest| manifest.length < SMALL_MANIFEST_BYTES;
    let may_merge = metadata.flag("commit.manifest-merge.enabled", true);
    let least_merged = metadata.number("commit.manifest.min-count-to-merge", 100)?;
    let merges = may_merge && current.iter().filter(|it| is_small(it)).count() as i64 >= least_merged;
    let rewritten = map_manifests(store, &current, |manifest| {
        let is_rewritten = (merges && is_small(manifest))
            || manifest.lacks_counts()
            || (!removed.is_empty() && manifest.paths(metadata, store)?.iter().any(|path| removed.contains(path)));
        let read = || manifest.entries(store, &metadata.spec(manifest.spec_id)?, Detail::Whole, |_| true);
        is_rewritten.then(read).transpose()
    })?;
    let kept = current.into_iter().zip(&rewritten).filter(|(_, entries)| entries.is_none()).map(|it| it.0).collect();
    let entries = rewritten.into_iter().rev().flatten().flatten();
    Ok((kept, entries.map(|entry| Entry { status: Status::Existing, ..entry }).collect()))
}

fn summary(operation: Operation, entries: &[Entry], parent: Option<&Snapshot>) -> Properties {
    type Measure = fn(&ContentFile) -> u64;
    fn rows_of(file: &ContentFile, content: Content) -> u64 {
        if file.content == content { file.rows } else { 0 }
    }
    // Each with the word by which Iceberg counts what has gone.
    let measures: [(&str, &str, Measure); 6] = [
        ("data-files", "deleted", |file| (file.content == Content::Data).into()),
        ("delete-files", "removed", |file| (file.content != Content::Data).into()),
        ("records", "deleted", |file| rows_of(file, Content::Data)),
        ("files-size", "removed", |file| file.size),
        ("position-deletes", "removed", |file| rows_of(file, Content::PositionDeletes)),
        ("equality-deletes", "removed", |file| rows_of(file, Content::EqualityDeletes)),
    ];
    let mut summary = Properties::from([
        ("operation".to_owned(), format!("{operation:?}").to_lowercase()),
        ("engine-name".to_owned(), "combdb".to_owned()),
    ]);
    for (name, gone, measure) in measures {
        let sum = |status| entries.iter().filter(|it| it.status == status).map(|it| measure(&it.file)).sum::<u64>();
        let (added, removed, total) = (sum(Status::Added), sum(Status::Deleted), format!("total-{name}"));
        let changes = [("added", added), (gone, removed)].into_iter().filter(|(_, count)| *count > 0);
        summary.extend(changes.map(|(verb, count)| (format!("{verb}-{name}"), count.to_string())));
        let before = parent.map_or(Some(0), |parent| parent.summary.get(&total)?.parse::<u64>().ok());
        summary.extend(
            before.and_then(|it| it.checked_add(added)?.checked_sub(removed)).map(|it| (total, it.to_string())),
        );
    }
    summary
}
