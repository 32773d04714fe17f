//! IMPORT, of what combdb or Hive has exported.

use std::sync::Arc;

use combdb_fs::Location;
use combdb_hiveql::ast::Import;
use combdb_metastore::{Change, Field, Partition, Storage, Table, TableKind, TableName, exported};

use super::definition::{self, Misfit};
use super::{check_is_table, database, export, load, misspelt, partition_spec};
use crate::session::Context;
use crate::table::{Statistics, bucketing_version, partitions, statistics};
use crate::{Error, Outcome, Result};

pub(super) fn run(context: &Context, statement: &Import) -> Result<Outcome> {
    let root = context.resolve(&statement.path, false)?;
    let (source, parts) = read_export(context, statement, &root)?;
    let name = match &statement.table {
        Some(name) => context.qualify(name),
        None => TableName::new(&context.session.database, &source.name.table),
    };
    context.transaction.lock_for_write(std::slice::from_ref(&name))?;
    database::existing(context, &name.database)?;
    context.refuse_frame(&name)?;
    let location = statement.location.as_ref().map(|text| definition::location(context, text)).transpose()?;
    let stays = statement.external && location.is_none();
    let existing = context.transaction.read(&name)?;
    let is_new = existing.is_none();
    let (table, mut changes) = match existing {
        Some(table) => {
            check_compatible(context, &table, &source, statement.external)?;
            if location.as_ref().is_some_and(|it| *it != table.location) && statement.partition.is_empty() {
                return Err(incompatible(&table, "its location differs"));
            }
            (table, Vec::new())
        }
        None => {
            let mut table = define(context, name, &source, statement.external)?;
            table.location = match &location {
                Some(location) if statement.partition.is_empty() => location.clone(),
                None if stays && !table.is_partitioned() => export::folder_of(&root, &source, &[]),
                _ => context.default_location(&table.name, false)?,
            };
            (table.clone(), vec![Change::CreateTable(table)])
        }
    };
    if location.is_some() && !statement.partition.is_empty() && parts.len() > 1 {
        return Err(Error::semantic("With LOCATION, the PARTITION clause must name one partition"));
    }

    let (mut places, mut imported) = (partitions::folders(context, &table), Vec::new());
    for Partition { values, storage, .. } in parts {
        let from = export::folder_of(&root, &source, &values);
        let mut part = partitions::whole(&table);
        if table.is_partitioned() {
            if !is_new && context.metastore.partition(&table, &values)?.is_some() {
                let message = format!("Partition already exists: {}", table.partition_name(&values));
                return Err(Error::semantic(message).with_code(10118));
            }
            part = Partition { storage: completed(context, &table, &storage)?, ..places.new_partition(values)? };
            match &location {
                Some(location) if !statement.partition.is_empty() => part.location = location.clone(),
                None if stays => part.location = from.clone(),
                _ => {}
            }
        }
        if part.location != from {
            changes.extend(fill(context, &table, &mut part, &from)?);
        }
        imported.push(part);
    }
    changes.push(partitions::save(table.clone(), imported));
    context.commit(changes)?;
    Ok(Outcome::Done)
}

/// The exported table, and those of its partitions that the statement asks for.
fn read_export(context: &Context, statement: &Import, root: &Location) -> Result<(Table, Vec<Partition>)> {
    let file = root.join(exported::FILE_NAME);
    let invalid =
        |cause: String| Error::semantic(format!("Invalid path '{}': {cause}", statement.path)).with_code(10027);
    if !context.files().exists(&file)? {
        return Err(invalid(format!("it is no export, since {file} is missing")));
    }
    let (table, mut parts) = exported::read(&context.files().read_to_string(&file)?)
        .map_err(|cause| invalid(format!("{file} is not as EXPORT writes it: {cause}")))?;
    if !table.is_partitioned() && statement.partition.is_empty() {
        let whole = partitions::whole(&table);
        return Ok((table, vec![whole]));
    }
    let all = parts.iter().map(|part| part.values.clone()).collect();
    let mut wanted = partition_spec::passing(context, &table, all, &partition_spec::filters(&statement.partition))?;
    if wanted.is_empty() && !statement.partition.is_empty() {
        return Err(Error::semantic("Specified partition not found in import directory").with_code(10006));
    }
    wanted.sort_unstable();
    parts.retain(|part| wanted.binary_search(&part.values).is_ok());
    Ok((table, parts))
}

/// A new table like the exported one. It has no location yet.
fn define(context: &Context, name: TableName, source: &Table, external: bool) -> Result<Table> {
    let mut properties = definition::without_internal(&source.properties);
    properties.extend(export::former_names(source));
    properties.retain(|key, _| !statistics::KEYS.contains(&key.as_str()) && key != "EXTERNAL");
    if external {
        // The last would have DROP TABLE remove the export.
        properties.retain(|key, _| !key.starts_with("transactional") && key != "external.table.purge");
    }
    // Hive 2 does not record its hash.
    if source.storage.buckets.is_some() {
        properties.entry("bucketing_version".to_owned()).or_insert_with(|| "1".to_owned());
    }
    misspelt::check(context, properties.keys().chain(source.storage.serde_properties.keys()).map(String::as_str))?;
    let mut table = Table {
        kind: if external || source.has_flag("EXTERNAL") { TableKind::External } else { TableKind::Managed },
        storage: source.storage.clone(),
        partition_columns: source.partition_columns.clone(),
        constraints: source.constraints.clone(),
        properties,
        ..definition::blank_table(name)
    };
    definition::touch(&mut table.properties);
    definition::complete(context, &mut table, Misfit::Refused)?;
    Ok(table)
}

fn completed(context: &Context, table: &Table, storage: &Storage) -> Result<Arc<Storage>> {
    let mut storage = storage.clone();
    definition::complete_storage(context, table, &mut storage, Misfit::Refused)?;
    Ok(Arc::new(storage))
}

fn incompatible(table: &Table, reason: &str) -> Error {
    let message = format!("The existing table {} is not compatible with the import spec: {reason}", table.name);
    Error::semantic(message).with_code(10120)
}

/// The table must read the files as the exported one did.
fn check_compatible(context: &Context, table: &Table, source: &Table, external: bool) -> Result<()> {
    check_is_table(table)?;
    let source = &define(context, table.name.clone(), source, false)?;
    let columns = |table: &Table| Vec::from_iter(table.fields().map(Field::column));
    let reading =
        |table: &Table| {
            let mut storage = super::show_create::storage_for_hive(context, &table.storage);
            storage.serde_properties.extend(table.properties.clone().into_iter().filter(|(key, _)| {
                key.starts_with("skip.") && key != "skip.trash" || key.starts_with("serialization.")
            }));
            storage.serde_properties.extend(export::former_names(table));
            storage.serde_properties.remove("serialization.format");
            (storage.input_format, storage.serde, storage.serde_properties)
        };
    let reason = if external && table.kind != TableKind::External {
        "it is not external"
    } else if columns(table) != columns(source) || table.partition_columns.len() != source.partition_columns.len() {
        "its columns differ"
    } else if reading(table) != reading(source) {
        "its format, SerDe or SerDe's properties differ, or a column has been renamed"
    } else if table.storage.buckets != source.storage.buckets {
        "its buckets differ"
    } else if table.storage.buckets.is_some() && bucketing_version(table) != bucketing_version(source) {
        let version = source.properties.get("bucketing_version").map_or("1", String::as_str);
        &format!("the exported files need a table with TBLPROPERTIES ('bucketing_version'='{version}')")
    } else {
        return Ok(());
    };
    Err(incompatible(table, reason))
}

/// Copies the files of `from` into the partition's folder, which must hold none.
fn fill(context: &Context, table: &Table, part: &mut Partition, from: &Location) -> Result<Vec<Change>> {
    if !context.files().data_files(&part.location, true)?.is_empty() {
        return Err(
            Error::semantic(format!("Table exists and contains data files: {}", part.location)).with_code(10119)
        );
    }
    if !context.files().exists(from)? {
        context.warn(&format!("The export lacks the folder {from}, so that part of it is taken to be empty"));
    }
    let files = context.files().data_files(from, true)?;
    if !combdb_formats::lists_paths(&part.storage.input_format) {
        load::check_formats(context, &context.file_format(table, &part.storage)?, &files)?;
    }
    Statistics::of_files(&files, &Default::default()).record(&mut part.properties);
    export::copy(context, &files, &part.location)
}
