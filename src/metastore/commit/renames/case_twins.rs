//! On a file system that ignores case, `c=US` and `c=us` are one folder. Each partition would show the rows of both,
//! and dropping one would destroy the other.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use combdb_fs::Location;
use combdb_fs::disk::{entry_names, exists, parent};
use icu_normalizer::DecomposingNormalizerBorrowed;

use crate::catalog::Catalog;
use crate::commit::work_folder::WorkFolder;
use crate::error::refuse;
use crate::{Change, Partition, Result, Table};

/// Refuses a new partition whose folder would be that of another value.
pub(crate) fn check(changes: &[Change], catalog: &Catalog, work: &mut WorkFolder) -> Result<()> {
    // EXCHANGE PARTITION has a change for each partition.
    let mut by_table: BTreeMap<_, Vec<&Partition>> = BTreeMap::new();
    for change in changes {
        if let Change::PutPartitions { table, partitions } = change {
            by_table.entry(table).or_default().extend(partitions);
        }
    }
    for (name, partitions) in by_table {
        let created = changes.iter().find_map(|change| match change {
            Change::CreateTable(table) if table.name == *name => Some(table.clone()),
            _ => None,
        });
        let table = match created {
            Some(table) => table,
            None => catalog.existing_table(name)?,
        };
        check_table(&table, &partitions, catalog, work)?;
    }
    Ok(())
}

fn check_table(table: &Table, put: &[&Partition], catalog: &Catalog, work: &mut WorkFolder) -> Result<()> {
    let Location::Local(top) = &table.location else { return Ok(()) };
    let is_ignored = ignores_case(top);
    if table.is_view() || is_ignored == Some(false) {
        return Ok(());
    }
    let db = catalog.db(table.temporary);
    let stored = db.partitions(table, &Vec::from_iter(put.iter().map(|partition| partition.values.clone())))?;
    let stored: HashSet<_> = stored.iter().map(|partition| &partition.location).collect();
    let new: Vec<_> = put.iter().copied().filter(|partition| !stored.contains(&partition.location)).collect();
    if new.is_empty() {
        return Ok(());
    }
    let Some((folder, twin)) = find_twin(top, &all_partitions(table, catalog)?, &new)? else { return Ok(()) };
    // An empty folder tells nothing, but a staging folder on its file system does.
    if is_ignored.is_none() && !answers_to_other_case(parent(&work.new_path_near(top)?)) {
        return Ok(());
    }
    refuse(format!(
        "{} would share the folder {}, because the file system ignores case: use one spelling of the value, or ADD \
         PARTITION with a LOCATION of its own",
        folder.display(),
        twin.display()
    ))
}

fn all_partitions(table: &Table, catalog: &Catalog) -> Result<Vec<Partition>> {
    let db = catalog.db(table.temporary);
    db.partitions(table, &db.partition_values(&table.name)?)
}

/// A folder of a new partition, at any depth, and one for another value that differs from it only in case. That one is
/// on disk, in the catalog or new too.
fn find_twin(top: &Path, known: &[Partition], new: &[&Partition]) -> Result<Option<(PathBuf, PathBuf)>> {
    let folders_of = |partition: &Partition| -> Vec<PathBuf> {
        let is_inside = |folder: &&Path| folder.starts_with(top) && *folder != top;
        partition
            .location
            .local_path()
            .into_iter()
            .flat_map(Path::ancestors)
            .take_while(is_inside)
            .map(PathBuf::from)
            .collect()
    };
    let new: Vec<_> = new.iter().flat_map(|partition| folders_of(partition).into_iter().rev()).collect();
    let mut taken: HashMap<_, _> =
        known.iter().flat_map(folders_of).map(|folder| (folded(&folder.display()), folder)).collect();
    for above in new.iter().map(|folder| parent(folder)).collect::<HashSet<_>>() {
        for path in entry_names(above)?.into_iter().map(|name| above.join(name)) {
            taken.entry(folded(&path.display())).or_insert(path);
        }
    }
    // A column's name may be spelled in any case.
    let value = |folder: &Path| Some(folder.file_name()?.to_str()?.rsplit('=').next()?.to_owned());
    for folder in new {
        let twin = taken.entry(folded(&folder.display())).or_insert_with(|| folder.clone());
        if value(twin) != value(&folder) {
            return Ok(Some((folder, twin.clone())));
        }
    }
    Ok(None)
}

/// Refuses to remove a folder that another partition shares. Older versions let such twins in, and so does copying a
/// warehouse from another file system.
pub(crate) fn check_drop(table: &Table, dropped: &[Partition], catalog: &Catalog) -> Result<()> {
    if table.location.local_path().ok().and_then(ignores_case) != Some(true) {
        return Ok(());
    }
    let values: HashSet<_> = dropped.iter().map(|partition| &partition.values).collect();
    let by_folder: HashMap<_, _> = dropped.iter().map(|partition| (folded(&partition.location), partition)).collect();
    for kept in all_partitions(table, catalog)?.iter().filter(|partition| !values.contains(&partition.values)) {
        if let Some(twin) = by_folder.get(&folded(&kept.location)).filter(|twin| twin.location != kept.location) {
            return refuse(format!(
                "the partitions {} and {} of {} share a folder, because the file system ignores case: drop them together",
                table.partition_name(&twin.values),
                table.partition_name(&kept.values),
                table.name
            ));
        }
    }
    Ok(())
}

/// Such a file system also takes `é` and `e` with an accent after it for one letter.
fn folded(folder: &impl ToString) -> String {
    DecomposingNormalizerBorrowed::new_nfd().normalize(&folder.to_string()).to_lowercase()
}

/// Judges by a name in the nearest folder that exists, since some file systems choose for each folder. `None` if it
/// holds no name with a letter.
fn ignores_case(folder: &Path) -> Option<bool> {
    #[cfg(test)]
    if crate::tests::file_systems::IGNORES_CASE.get() {
        return Some(true);
    }
    let folder = folder.ancestors().find(|folder| folder.is_dir())?;
    let mut paths = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    paths.find(|path| in_other_case(path).is_some()).map(|path| answers_to_other_case(&path))
}

/// Whether an existing path is found in another case too, though its folder lists no such name.
fn answers_to_other_case(path: &Path) -> bool {
    let is_listed = |other: &Path| {
        entry_names(parent(path))
            .is_ok_and(|names| names.iter().any(|name| Some(name.as_os_str()) == other.file_name()))
    };
    in_other_case(path).is_some_and(|other| exists(&other) && !is_listed(&other))
}

fn in_other_case(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?;
    let other = [name.to_ascii_uppercase(), name.to_ascii_lowercase()].into_iter().find(|other| other != name)?;
    Some(path.with_file_name(other))
}
