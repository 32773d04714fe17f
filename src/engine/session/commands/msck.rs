//! MSCK: compares a table's partitions with its folders.

use std::collections::{BTreeMap, HashSet};

use combdb_fs::{FileSystem, Location, is_hidden, map_files};
use combdb_hiveql::ast::{self, PartitionSpec};
use combdb_metastore::{Change, Field, Partition, Table, parse_partition_folder};

use super::{lock_table, partition_spec};
use crate::session::Context;
use crate::table::partitions;
use crate::{Outcome, Result};

/// `add` and `drop` say what to repair; with neither, differences are only reported.
pub(super) fn run(
    context: &Context,
    name: &ast::TableName,
    spec: &PartitionSpec,
    add: bool,
    drop: bool,
) -> Result<Outcome> {
    let table = if add || drop { lock_table(context, name)? } else { context.table(name)? };
    partition_spec::given_values(context, &table, spec)?;
    if !table.is_partitioned() || table.is_view() {
        return Outcome::lines("result", []);
    }
    let metastore = &context.metastore;
    let chosen = |values| partition_spec::passing(context, &table, values, &partition_spec::filters(spec));
    let known = metastore.partitions(&table, &chosen(metastore.partition_values(&table)?)?)?;

    let mut folders = BTreeMap::new();
    let files = context.files().with_listed([&table.location])?;
    find_folders(context, &files, &table.location, &table.partition_columns, &mut Vec::new(), &mut folders)?;
    let known_locations: HashSet<_> = known.iter().map(|partition| &partition.location).collect();
    folders.retain(|_, location| !known_locations.contains(location));
    for partition in &known {
        folders.remove(&partition.values);
    }
    let new_partition =
        |values: Vec<String>| Partition { location: folders[&values].clone(), ..table.new_partition(values) };
    let unknown: Vec<_> = chosen(folders.keys().cloned().collect())?.into_iter().map(new_partition).collect();
    let found = map_files(&known, |partition| &partition.location, |partition| files.exists(&partition.location))?;
    let missing: Vec<_> = known.iter().zip(found).filter(|(_, found)| !found).map(|(it, _)| it.clone()).collect();

    let (unknown_names, missing_names) = (names(&table, &unknown), names(&table, &missing));
    let headings =
        [("Partitions not in metastore:", &unknown_names), ("Partitions missing from filesystem:", &missing_names)];
    let reports = headings.iter().filter(|(_, names)| !names.is_empty());
    let mut lines: Vec<_> = reports.map(|(heading, names)| format!("{heading}\t{}", names.join("\t"))).collect();
    let mut changes = Vec::new();
    if add && !unknown.is_empty() {
        lines.extend(unknown_names.iter().map(|name| format!("Repair: Added partition to metastore {name}")));
        changes.push(Change::PutPartitions { table: table.name.clone(), partitions: unknown });
    }
    if drop && !missing.is_empty() {
        lines.extend(missing_names.iter().map(|name| format!("Repair: Dropped partition from metastore {name}")));
        let values = missing.into_iter().map(|partition| partition.values).collect();
        changes.push(Change::ForgetPartitions { table: table.name.clone(), values });
    }
    if !changes.is_empty() {
        context.commit(changes)?;
    }
    Outcome::lines("result", lines)
}

fn names(table: &Table, partitions: &[Partition]) -> Vec<String> {
    let name = |partition: &Partition| format!("{}:{}", table.name.table, table.partition_name(&partition.values));
    partitions.iter().map(name).collect()
}

/// Collects the folders below `folder` that spell values for `columns`, after the values in `above`.
fn find_folders(
    context: &Context,
    files: &FileSystem,
    folder: &Location,
    columns: &[Field],
    above: &mut Vec<String>,
    found: &mut BTreeMap<Vec<String>, Location>,
) -> Result<()> {
    context.activity.check_cancelled()?;
    let Some((field, deeper)) = columns.split_first() else {
        if let Some(twin) = found.insert(above.clone(), folder.clone()) {
            context.warn(&format!("Skipped {twin}: {folder} is the same partition"));
        }
        return Ok(());
    };
    for (name, status) in
        files.entries(folder)?.into_iter().filter(|(name, _)| !is_hidden(name) || field.name.starts_with('_'))
    {
        let path = folder.join(&name);
        let (column, rules) = (field.column(), context.config.text_rules);
        let value = match name.to_str().and_then(|name| parse_partition_folder(name, &field.name)) {
            Some((_, text)) if status.is_folder && partitions::is_null(&column, &text) => Some(text),
            Some((_, text)) if status.is_folder => partitions::canonical(&column, &text, rules).ok(),
            _ => None,
        };
        match value {
            Some(value) => {
                above.push(value);
                find_folders(context, files, &path, deeper, above, found)?;
                above.pop();
            }
            None => {
                context.warn(&format!("Skipped {path}: it is not a folder named {}=<{}>", field.name, field.ty));
            }
        }
    }
    Ok(())
}
