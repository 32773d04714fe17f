//! Keeps statements out of the folders of Delta Lake, Iceberg and Hudi tables.
//!
//! Such a folder holds dead files beside live ones, and only the table's log tells them apart. Read as plain files it
//! gives deleted and doubled rows, and any change to it breaks the table for the engines that own it.

use std::collections::BTreeSet;
use std::ffi::OsStr;

use combdb_formats::Container;
use combdb_fs::{FileSystem, Location, is_hidden, map_files};
use combdb_metastore::{Change, Partition, Table, TableName};

use crate::base::Statement;
use crate::{Error, Result};

const HUDI: &str = "a Hudi";
const ICEBERG: &str = "an Iceberg";
/// Any table may have a folder of this name, so it counts only by what it holds.
const ICEBERG_LOG: &str = "metadata";
const ICEBERG_DATA: &str = "data";
/// The folder that each kind of table has at its top.
const LOGS: [(&str, &str); 3] = [("_delta_log", "a Delta Lake"), (".hoodie", HUDI), (ICEBERG_LOG, ICEBERG)];
/// Starts the name of a file in each partition.
const HUDI_PARTITION: &str = ".hoodie_partition_metadata";

/// Refuses to read partitions that are, hold or lie in such a table. `listed` has their listings.
pub(crate) fn check_read(listed: &FileSystem, table: &Table, partitions: &[Partition]) -> Result<()> {
    let folders: Vec<_> = partitions.iter().map(|partition| partition.location.clone()).collect();
    let mut above = folders_above(&folders);
    above.extend(table.is_partitioned().then(|| table.location.clone()));
    let container = Container::from_input_format(&table.storage.input_format)?;
    if !matches!(container, Container::Parquet | Container::Orc | Container::Avro) {
        // A remote look costs a round trip, and these tables have files of no other format.
        above.retain(|folder| !folder.is_remote());
    }
    refuse_to_read(find(listed, &folders, above)?)
}

/// As [`check_read`], for the files and folders that LOAD is given.
pub(crate) fn check_sources(listed: &FileSystem, sources: &[Location]) -> Result<()> {
    let mut above = folders_above(sources);
    for source in sources {
        if let Some(folder) = source.parent()
            && listed.status(source)?.is_some_and(|status| !status.is_folder)
        {
            above.extend(folders_above(std::slice::from_ref(&folder)));
            above.insert(folder);
        }
    }
    refuse_to_read(find(listed, sources, above)?)
}

fn refuse_to_read(found: Option<String>) -> Result<()> {
    let Some(found) = found else { return Ok(()) };
    let advice = match found.contains(ICEBERG) {
        true => "Query the table's own folder with FROM 'folder', or declare it STORED BY ICEBERG",
        false => "Have the engine that owns it export the rows, or write a manifest for SymlinkTextInputFormat",
    };
    Err(Error::semantic(format!(
        "{found}, whose files would give deleted and doubled rows if they were read as plain ones. {advice}"
    )))
}

/// Refuses a commit that would add, move or remove files of such a table.
pub(crate) fn check_changes(statement: &Statement, changes: &[Change]) -> Result<()> {
    use Change::{AddFiles, CreateFolder, Move, Remove};
    // Only `dfs` commits nothing but these, and it works on files whatever they hold.
    if changes.iter().all(|change| matches!(change, AddFiles { .. } | CreateFolder(_) | Move { .. } | Remove { .. })) {
        return Ok(());
    }
    let mut folders = Vec::new();
    for change in changes {
        folders.extend(changed_folders(statement, change)?);
    }
    // An Iceberg table of the catalog changes its own folder.
    for change in changes {
        let own = match change {
            Change::CreateTable(table) | Change::AlterTable { table, .. } => Some(table.clone()),
            Change::DropTable { name, .. } => statement.metastore.table(name)?.filter(Table::owns_files),
            _ => None,
        };
        if let Some(own) = own.filter(super::iceberg::is_own) {
            folders.retain(|folder| !folder.is_within(&own.location));
        }
    }
    folders.sort_unstable();
    folders.dedup();
    let mut above = folders_above(&folders);
    // A table may be declared over the log itself.
    let logs = folders.iter().filter(|folder| LOGS.iter().any(|(log, _)| folder.name() == *log));
    above.extend(logs.filter_map(Location::parent));
    let Some(found) = find(&statement.files().with_listed(&folders)?, &folders, above)? else { return Ok(()) };
    let drops = changes.iter().any(|change| matches!(change, Change::DropTable { .. } | Change::DropPartitions { .. }));
    let hint = if drops { ". To keep the files, make the table EXTERNAL, without 'external.table.purge'" } else { "" };
    Err(Error::semantic(format!("{found}, which this statement would damage{hint}")))
}

fn changed_folders(statement: &Statement, change: &Change) -> Result<Vec<Location>> {
    let metastore = &statement.metastore;
    let owner = |name: &TableName| Ok::<_, Error>(metastore.table(name)?.filter(Table::owns_files));
    Ok(match change {
        Change::AddFiles { folder, .. } | Change::EmptyFolder { folder, .. } | Change::Export { folder, .. } => {
            vec![folder.clone()]
        }
        Change::Move { from, to } => vec![from.clone(), to.clone()],
        Change::MoveTable { name, .. } => Vec::from_iter(metastore.table(name)?.map(|table| table.location)),
        Change::DropPartitions { table, partitions, .. } if owner(table)?.is_some() => {
            partitions.iter().map(|partition| partition.location.clone()).collect()
        }
        Change::DropTable { name, .. } => {
            let Some(table) = owner(name)? else { return Ok(Vec::new()) };
            let partitions = metastore.partitions(&table, &metastore.partition_values(&table)?)?;
            let locations = partitions.into_iter().map(|partition| partition.location);
            let mut folders: Vec<_> = locations.filter(|location| !location.is_within(&table.location)).collect();
            folders.push(table.location);
            folders
        }
        _ => Vec::new(),
    })
}

/// Where the top of a table would be, if these folders were its partitions or its data.
fn folders_above(folders: &[Location]) -> BTreeSet<Location> {
    let is_partition = |folder: &Location| folder.name().as_encoded_bytes().contains(&b'=');
    let mut above = BTreeSet::new();
    for folder in folders {
        let parts = folder.ancestors().take_while(|part| is_partition(part) || part.name() == ICEBERG_DATA);
        for parent in parts.filter_map(|part| part.parent()) {
            // In a remote store, each level of partitions would cost many requests.
            if !(parent.is_remote() && is_partition(&parent)) {
                above.insert(parent);
            }
        }
    }
    above
}

/// Describes a table that is at one of `above`, or anywhere in one of `folders`.
fn find(listed: &FileSystem, folders: &[Location], above: BTreeSet<Location>) -> Result<Option<String>> {
    // Its top may lie above all that the statement may use, and only the name of a marker is told.
    let listed = &listed.unconfined();
    let logs: Vec<_> = above.iter().flat_map(|top| LOGS.map(|(log, kind)| (top.join(log), kind))).collect();
    let verdicts = map_files(&logs, |(log, _)| log, |(log, _)| is_log(listed, log))?;
    if let Some(((log, kind), _)) = logs.iter().zip(verdicts).find(|(_, is_log)| *is_log) {
        return Ok(Some(describe(log, kind)));
    }
    let mut pending = folders.to_vec();
    while let Some(folder) = pending.pop() {
        for (name, is_folder) in listed.visible_names(&folder)? {
            if name.as_encoded_bytes().starts_with(HUDI_PARTITION.as_bytes()) {
                return Ok(Some(describe(&folder.join(name), HUDI)));
            }
            if let Some((_, kind)) = LOGS.iter().find(|(log, _)| name == *log)
                && is_log(listed, &folder.join(&name))?
            {
                return Ok(Some(describe(&folder.join(name), kind)));
            }
            if is_folder && !is_hidden(&name) {
                pending.push(folder.join(name));
            }
        }
    }
    Ok(None)
}

fn describe(marker: &Location, kind: &str) -> String {
    format!("{} belongs to {kind} table (it holds {})", marker.folder(), marker.name().display())
}

fn is_log(listed: &FileSystem, folder: &Location) -> Result<bool> {
    if folder.name() == ICEBERG_LOG {
        Ok(listed.visible_names(folder)?.iter().any(|(name, _)| is_iceberg_metadata(name)))
    } else if folder.is_remote() {
        Ok(!listed.visible_names(folder)?.is_empty())
    } else {
        Ok(listed.status(folder)?.is_some_and(|status| status.is_folder))
    }
}

fn is_iceberg_metadata(name: &OsStr) -> bool {
    name == "version-hint.text" || combdb_iceberg::version_number(&name.to_string_lossy()).is_some()
}
