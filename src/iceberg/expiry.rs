//! Forgets old snapshots, and finds the files that only they needed.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use combdb_formats::{Error, Result};
use serde_json::Value;

use crate::manifest::{Manifest, check_is_whole, manifests};
use crate::{Metadata, Snapshot, Store};

const USUAL_MOST_AGE_MS: i64 = 5 * 24 * 3600 * 1000;

/// Which snapshots go. The head of a branch and a tag's snapshot always stay. Times are in milliseconds since 1970.
pub enum Expiry {
    /// Those that are too old by the table's properties.
    Usual,
    Before(i64),
    Between(i64, i64),
    Snapshots(Vec<i64>),
    /// All but so many of each branch.
    KeepLast(usize),
}

/// Returns the paths of the files that can be deleted once the metadata is committed.
pub fn expire(metadata: &mut Metadata, store: &dyn Store, expiry: &Expiry) -> Result<BTreeSet<String>> {
    if !metadata.collects_garbage() {
        return Err(Error::invalid("the table has 'gc.enabled'='false', so its files may be another table's too"));
    }
    let expired = expired_ids(metadata, expiry)?;
    let (gone, kept): (Vec<_>, Vec<_>) = metadata.snapshots.iter().partition(|it| expired.contains(&it.snapshot_id));
    let mut unneeded = only_needed_by(metadata, store, &gone, &kept)?;
    metadata.snapshots.retain(|snapshot| !expired.contains(&snapshot.snapshot_id));
    // With a gap in the log, a time in the gap would find the snapshot from before it.
    let last_gone = metadata.snapshot_log.iter().rposition(|entry| expired.contains(&entry.snapshot_id));
    metadata.snapshot_log.drain(..last_gone.map_or(0, |place| place + 1));
    for key in ["statistics", "partition-statistics"] {
        let Some(files) = metadata.others.get_mut(key).and_then(Value::as_array_mut) else { continue };
        let path = |file: &Value| file["statistics-path"].as_str().map(str::to_owned);
        let gone = files.extract_if(.., |file| file["snapshot-id"].as_i64().is_some_and(|id| expired.contains(&id)));
        unneeded.extend(gone.filter_map(|file| path(&file)));
        files.iter().filter_map(path).for_each(|path| _ = unneeded.remove(&path));
    }
    Ok(unneeded)
}

fn expired_ids(metadata: &Metadata, expiry: &Expiry) -> Result<HashSet<i64>> {
    if let Expiry::Snapshots(ids) = expiry {
        for id in ids {
            metadata.snapshot(*id)?;
            if let Some((name, head)) = metadata.refs.iter().find(|(_, head)| head.snapshot_id == *id) {
                return Err(Error::invalid(format!(
                    "the snapshot {id} cannot expire: it is that of the {} {name}",
                    head.kind
                )));
            }
        }
        return Ok(ids.iter().copied().collect());
    }
    let (now, mut protected) = (metadata.now_ms(), HashSet::new());
    let (times, least) = match *expiry {
        Expiry::Before(time) => (i64::MIN..time, None),
        Expiry::Between(first, last) => (first..last.saturating_add(1), None),
        Expiry::KeepLast(count) => (i64::MIN..i64::MAX, Some(count as i64)),
        _ => (
            i64::MIN..now.saturating_sub(metadata.number("history.expire.max-snapshot-age-ms", USUAL_MOST_AGE_MS)?),
            None,
        ),
    };
    let least = least.map_or_else(|| metadata.number("history.expire.min-snapshots-to-keep", 1), Ok)?;
    for head in metadata.refs.values() {
        let own = |key| head.others.get(key).and_then(Value::as_i64);
        let count = if head.is_branch() { own("min-snapshots-to-keep").unwrap_or(least).max(1) } else { 1 };
        let is_young =
            |it: &Snapshot| own("max-snapshot-age-ms").is_some_and(|age| it.timestamp_ms >= now.saturating_sub(age));
        let kept =
            metadata.ancestors(Some(head.snapshot_id)).zip(0..).take_while(|(it, at)| *at < count || is_young(it));
        protected.extend(kept.map(|(snapshot, _)| snapshot.snapshot_id));
    }
    let old = metadata.snapshots.iter().filter(|snapshot| times.contains(&snapshot.timestamp_ms));
    Ok(old.map(|snapshot| snapshot.snapshot_id).filter(|id| !protected.contains(id)).collect())
}

fn only_needed_by(
    metadata: &Metadata,
    store: &dyn Store,
    gone: &[&Snapshot],
    kept: &[&Snapshot],
) -> Result<BTreeSet<String>> {
    if gone.is_empty() {
        return Ok(BTreeSet::new());
    }
    let (mut of_gone, of_kept) = (by_path(store, gone, |_, _| Ok(()))?, by_path(store, kept, check_is_whole)?);
    of_gone.retain(|path, _| !of_kept.contains_key(path));
    let mut unneeded: BTreeSet<_> = gone.iter().filter_map(|snapshot| snapshot.manifest_list.clone()).collect();
    for manifest in of_gone.values() {
        unneeded.extend(manifest.paths(metadata, store)?.into_iter().chain([manifest.path.clone()]));
    }
    for manifest in of_kept.values() {
        manifest.paths(metadata, store)?.iter().for_each(|path| _ = unneeded.remove(path));
    }
    kept.iter().filter_map(|snapshot| snapshot.manifest_list.as_ref()).for_each(|path| _ = unneeded.remove(path));
    Ok(unneeded)
}

fn by_path(
    store: &dyn Store,
    snapshots: &[&Snapshot],
    check: fn(&Snapshot, &[Manifest]) -> Result<()>,
) -> Result<BTreeMap<String, Manifest>> {
    let mut all = BTreeMap::new();
    for snapshot in snapshots {
        let list = manifests(store, Some(snapshot))?;
        check(snapshot, &list)?;
        all.extend(list.into_iter().map(|manifest| (manifest.path.clone(), manifest)));
    }
    Ok(all)
}
