//! Which of an Iceberg table's properties are in its metadata, and what the catalog repeats of that.

use combdb_iceberg::{Metadata, container_named};
use combdb_metastore::{METADATA_LOCATION, Properties, Table};

use crate::table::statistics;
use crate::{Error, Result};

pub(crate) const FORMAT: &str = "write.format.default";
pub(super) const FORMAT_VERSION: &str = "format-version";
pub(crate) const BY_FOLDER: (&str, &str) = ("iceberg.catalog", "location_based_table");
pub(crate) const STORAGE_HANDLER: (&str, &str) =
    ("storage_handler", "org.apache.iceberg.mr.hive.HiveIcebergStorageHandler");
const PREVIOUS_LOCATION: &str = "previous_metadata_location";
/// The most that a metastore's database is sure to take in one property.
const LONGEST_VALUE: usize = 4000;

/// Whether each commit sets it anew, so that no statement may.
pub(crate) fn is_derived(key: &str) -> bool {
    let of_metadata = ["uuid", "snapshot-count", "current-schema", "default-partition-spec", "default-sort-order"];
    [METADATA_LOCATION, PREVIOUS_LOCATION, STORAGE_HANDLER.0, BY_FOLDER.0, "table_type"].contains(&key)
        || of_metadata.contains(&key)
        || key.starts_with("current-snapshot-")
        || statistics::KEYS.contains(&key)
}

fn is_only_in_catalog(key: &str) -> bool {
    let keys = [
        "external.table.purge",
        "transient_lastDdlTime",
        "last_modified_by",
        "last_modified_time",
        "bucketing_version",
    ];
    is_derived(key) || keys.contains(&key) || key.starts_with("combdb.written.")
}

/// Makes in the metadata the changes that lead from the `old` properties to the `new`.
pub(crate) fn set_properties(metadata: &mut Metadata, old: &Properties, new: &Properties) -> Result<()> {
    metadata.properties.retain(|key, _| new.contains_key(key) || !old.contains_key(key));
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value) && !is_only_in_catalog(key)) {
        match key.as_str() {
            FORMAT_VERSION => metadata.set_format_version(value).map_err(Error::semantic)?,
            FORMAT => {
                _ = metadata
                    .properties
                    .insert(key.clone(), container_named(value).map_err(Error::semantic)?.name().to_lowercase())
            }
            _ => _ = metadata.properties.insert(key.clone(), value.clone()),
        }
    }
    Ok(())
}

/// Puts into a table's record what other engines look for there.
pub(super) fn record(table: &mut Table, [old, new]: [&Metadata; 2], pointer: String) -> Result<()> {
    let properties = &mut table.properties;
    let previous = properties.remove(METADATA_LOCATION);
    properties.retain(|key, _| !is_derived(key) && key != FORMAT_VERSION && !old.properties.contains_key(key));
    properties.extend(
        new.properties.clone().into_iter().filter(|(key, value)| !is_derived(key) && value.len() <= LONGEST_VALUE),
    );
    let snapshot = new.current_snapshot()?;
    let total = |key| snapshot.map_or(Some("0".to_owned()), |it| it.summary.get(key).cloned());
    let derived = [
        (METADATA_LOCATION, Some(pointer)),
        (PREVIOUS_LOCATION, previous),
        ("table_type", Some("ICEBERG".to_owned())),
        (STORAGE_HANDLER.0, Some(STORAGE_HANDLER.1.to_owned())),
        ("uuid", new.table_uuid.clone()),
        ("snapshot-count", Some(new.snapshots.len().to_string())),
        ("current-snapshot-id", snapshot.map(|it| it.snapshot_id.to_string())),
        ("current-snapshot-timestamp-ms", snapshot.map(|it| it.timestamp_ms.to_string())),
        ("numFiles", total("total-data-files")),
        ("numRows", total("total-records")),
        ("totalSize", total("total-files-size")),
    ];
    properties.extend(derived.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
    Ok(())
}
