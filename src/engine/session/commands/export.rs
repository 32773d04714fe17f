//! EXPORT TABLE, in the layout that Hive imports: `_metadata`, and beside it `data` or a folder for each partition.

use std::collections::BTreeMap;
use std::sync::Arc;

use combdb_formats::scan::evolve::FORMER_NAMES;
use combdb_fs::{DataFile, Location};
use combdb_hiveql::ast::{self, PartitionSpec};
use combdb_hiveql::parse_query;
use combdb_metastore::{Change, DEFAULT_PARTITION, Field, Partition, Properties, Table, exported};

use super::show_create::{backticked, joined, qualified, quoted, storage_for_hive};
use super::{definition, load, lock_with_owners, partition_spec};
use crate::run::Writes;
use crate::session::Context;
use crate::table::{Layout, reads_subfolders, statistics};
use crate::write::shape::bucketed;
use crate::{Error, Outcome, Result};

pub(super) fn run(context: &Context, name: &ast::TableName, spec: &PartitionSpec, path: &str) -> Result<Outcome> {
    let root = context.resolve(path, false)?;
    lock_with_owners(context, [], [&root])?;
    let mut table = context.table(name)?;
    let mut parts = partition_spec::parts(context, &table, spec)?;
    if context.files().status(&root)?.is_some_and(|status| !status.is_folder)
        || !context.files().entries(&root)?.is_empty()
    {
        return Err(Error::semantic(format!("Invalid path '{path}': Target is not an empty directory: {root}")));
    }
    let refusal = context.metastore.check_export(context.files(), &root).map_err(Error::from);
    refusal.map_err(|error| {
        error.reworded(|text| {
            text.replace("INSERT OVERWRITE DIRECTORY", "EXPORT").replace("; use INSERT OVERWRITE TABLE", "")
        })
    })?;

    let mut writes = context.writes();
    for part in &parts {
        let folder = folder_of(&root, &table, &part.values);
        if Layout::of(&table).is_transactional() {
            write_rows(context, &mut writes, &table, part, folder)?;
        } else {
            let files = context.files().data_files(&part.location, reads_subfolders(context, &table))?;
            writes.also(copy(context, &files, &folder)?);
        }
    }
    for part in &mut parts {
        // Rows are written in the table's format, whatever their partition's was.
        let storage = if Layout::of(&table).is_transactional() { &table.storage } else { &part.storage };
        part.storage = Arc::new(storage_for_hive(context, storage));
        part.properties.clear();
    }
    table.storage = Arc::new(storage_for_hive(context, &table.storage));
    let former_names = former_names(&table);
    table.properties = definition::visible_properties(&table);
    table.properties.extend(former_names);
    table.properties.retain(|key, _| !statistics::KEYS.contains(&key.as_str()));
    table.materialized = None;
    let metadata =
        exported::write(&table, if table.is_partitioned() { &parts } else { &[] }).map_err(Error::execution)?;
    let staged = context.transaction.staging_folder(&root)?;
    context.files().write(&staged.join(exported::FILE_NAME), metadata.as_bytes())?;
    writes.also(vec![Change::AddFiles { staged, folder: root }]);
    writes.run_and_commit()?;
    Ok(Outcome::Done)
}

/// The properties by which renamed columns are still found in older files.
pub(super) fn former_names(table: &Table) -> Properties {
    table.properties.clone().into_iter().filter(|(key, _)| key.starts_with(FORMER_NAMES)).collect()
}

/// Where an export has the files of the partition with these values, or of a table that has none.
pub(super) fn folder_of(root: &Location, table: &Table, values: &[String]) -> Location {
    if values.is_empty() { root.join("data") } else { root.join(table.partition_name(values)) }
}

/// Stages copies of the files, and returns the changes that put them all straight into `folder`.
pub(super) fn copy(context: &Context, files: &[DataFile], folder: &Location) -> Result<Vec<Change>> {
    // Files of different folders may share a name.
    let (mut staging, mut copies) = (BTreeMap::new(), Vec::new());
    for file in files {
        let staged = match staging.get(&file.path.folder()) {
            Some(staged) => Location::clone(staged),
            None => context.transaction.staging_folder(folder)?,
        };
        copies.extend(context.files().with_index(file.clone())?.into_iter().map(|source| (source, staged.clone())));
        staging.insert(file.path.folder(), staged);
    }
    load::stage(context, &copies, false)?;
    let added = staging.into_values().map(|staged| Change::AddFiles { staged, folder: folder.clone() });
    Ok([Change::CreateFolder(folder.clone())].into_iter().chain(added).collect())
}

/// A transactional table's files mean nothing without its write ids, so its current rows are written as plain ones.
fn write_rows(context: &Context, writes: &mut Writes, table: &Table, part: &Partition, folder: Location) -> Result<()> {
    let is_value = |(field, value): (&Field, &String)| match value.as_str() {
        DEFAULT_PARTITION => partition_spec::is_default_partition(field),
        _ => format!("{} = CAST({} AS {})", backticked(&field.name), quoted(value), field.ty),
    };
    let conditions = table.partition_columns.iter().zip(&part.values).map(is_value).chain(["true".to_owned()]);
    let query = parse_query(&format!(
        "SELECT {} FROM {} WHERE {}",
        joined(&table.storage.columns, ", ", |field| backticked(&field.name)),
        qualified(&table.name),
        joined(conditions, " AND ", |condition| condition)
    ))?;
    let rows = bucketed(context, table, context.plan(|planner| planner.create_table_as(&query, &[]))?)?;
    writes.add_to_directory(folder, context.file_format(table, &table.storage)?, rows)
}
