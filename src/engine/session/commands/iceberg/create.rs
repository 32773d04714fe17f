//! CREATE TABLE ... STORED BY ICEBERG: a new table, or a name for one that lies in a folder.

use std::sync::Arc;

use combdb_formats::Container;
use combdb_hiveql::ast::{CreateTable, Ident, PartitionTransform, StoredAs, TableSource};
use combdb_iceberg::{Content, Metadata, Transform};
use combdb_metastore::{Change, METADATA_LOCATION, Materialized, Properties, Storage, Table, TableKind};
use combdb_planner::WritePlan;

use super::{OPERATIONS, Transforms, check_settings, new_columns, open_for_rows, transforms};
use crate::session::Context;
use crate::session::commands::create_table::{define, fields, folder_without_files, like, listed};
use crate::session::commands::definition;
use crate::table::iceberg::{self, BY_FOLDER, Commit, FORMAT, Iceberg, STORAGE_HANDLER, set_properties};
use crate::table::removal;
use crate::write::shape::converted;
use crate::write::{IcebergWrite, Replaced};
use crate::{Error, Outcome, Result};

pub(super) const PURGE: &str = "external.table.purge";

/// A table that is LIKE an Iceberg one is one too, with the same partitions and settings, unless it names another format.
pub(in crate::session::commands) fn like_its_model(
    context: &Context,
    mut statement: CreateTable,
) -> Result<CreateTable> {
    let TableSource::Like(model) = &statement.source else { return Ok(statement) };
    let (model, has_format) = (context.table(model)?, statement.stored_as.is_some() || statement.row_format.is_some());
    if !model.is_iceberg() || (has_format && !statement.is_iceberg) {
        return Ok(statement);
    }
    let Iceberg { metadata, table, .. } = Iceberg::open(context, model)?;
    if statement.partition_spec.is_empty() {
        let spec = metadata.default_spec()?;
        statement.partition_spec.extend(spec.active_fields().map(|field| {
            let (name, argument) = match field.transform {
                Transform::Bucket(count) => ("bucket".to_owned(), Some(count)),
                Transform::Truncate(width) => ("truncate".to_owned(), Some(width)),
                other => (other.to_string(), None),
            };
            PartitionTransform {
                name: Some(Ident::new(name)),
                argument,
                column: Ident::new(field.source.column().name),
            }
        }));
    }
    let is_copied = |key: &str| key == "format-version" || (key.starts_with("write.") && !key.ends_with(".path"));
    statement.properties.splice(..0, table.properties.into_iter().filter(|(key, _)| is_copied(key)));
    statement.is_iceberg = true;
    Ok(statement)
}

/// The caller holds the table's write lock.
pub(in crate::session::commands) fn run(
    context: &Context,
    mut statement: CreateTable,
    replaced: Option<Table>,
    materialized: Option<Materialized>,
) -> Result<Outcome> {
    let drop: Vec<_> = replaced.iter().map(|old| removal::drop_table(old, false)).collect();
    let place = statement.location.as_ref().map(|path| definition::location(context, path)).transpose()?;
    let goes_on = |old: &Table| iceberg::is_own(old) && place.as_ref().is_none_or(|it| *it == old.location);
    let continued = replaced.clone().filter(goes_on);
    if let Some(found) = existing(context, &statement, replaced.as_ref())? {
        context.commit([drop, vec![Change::CreateTable(declared(context, statement, found)?)]].concat())?;
        return Ok(Outcome::Done);
    }
    let mut spec = transforms(&statement.partition_spec)?;
    match statement.stored_as.take() {
        Some(StoredAs::Named(format)) => statement.properties.push((FORMAT.to_owned(), format.name)),
        Some(StoredAs::Classes { .. }) => {
            return Err(Error::semantic("An Iceberg table is STORED AS PARQUET, ORC or AVRO"));
        }
        None => {}
    }
    let (model, rows) = match statement.source.clone() {
        TableSource::Columns(columns) => (listed(columns.into_iter().map(definition::field).collect()), None),
        TableSource::Like(other) => (like(context.table(&other)?), None),
        TableSource::LikeFile { path, properties, .. } => {
            (like(context.path_tables.at(context, &path, &properties)?.table.clone()), None)
        }
        TableSource::Query { query, .. } => {
            let rows = context.plan(|planner| planner.create_table_as(&query, &[]))?;
            (listed(fields(&rows.columns)), Some(rows))
        }
    };
    let storage = Arc::new(Storage { columns: model.storage.columns.clone(), ..iceberg::storage() });
    // As in Hive 4, every Iceberg table is external, and one that was not called so takes its files with it.
    if !std::mem::replace(&mut statement.external, true) {
        statement.properties.insert(0, (PURGE.to_owned(), "TRUE".to_owned()));
    }
    let mut table = define(context, statement, Table { storage, materialized, ..model })?;
    if table.kind != TableKind::External {
        return Err(Error::semantic("An Iceberg table is always EXTERNAL"));
    }
    spec.splice(..0, table.partition_columns.iter().map(|column| (Transform::Identity, column.name.clone())));
    if let Some(old) = continued {
        let old = open_for_rows(context, old)?;
        let mut metadata = Metadata::clone(&old.metadata);
        match metadata.replace_columns(&new_columns(&table, None)) {
            Ok(()) => return replace(context, old, metadata, table, &spec, rows),
            Err(cause) if place.is_some() && !old.table.owns_files() => {
                return Err(Error::semantic(format!(
                    "{} needs another LOCATION, since its column {cause}",
                    table.name
                )));
            }
            Err(cause) => context
                .warn(&format!("{} is created anew, without its history, since its old column {cause}", table.name)),
        }
    }
    if place.is_none() {
        table.location = folder_without_files(context, &table)?;
    }
    let new = of_table(context, table, &spec)?;
    let Some(rows) = rows else {
        context.commit([drop, Commit::begin(context, &new)?.finish()?].concat())?;
        return Ok(Outcome::Done);
    };
    let mut writes = context.writes();
    writes.also(drop);
    writes.add_to_iceberg(&new, converted(context, &new.table, rows)?, Content::Data, Replaced::Nothing)?;
    writes.run_and_commit()?;
    Ok(Outcome::Done)
}

/// As in Spark, a table that replaces an Iceberg table is its next snapshot, and has its properties too.
fn replace(
    context: &Context,
    old: Iceberg,
    mut metadata: Metadata,
    table: Table,
    spec: &Transforms,
    rows: Option<WritePlan>,
) -> Result<Outcome> {
    set_properties(&mut metadata, &Properties::new(), &table.properties)?;
    metadata.set_spec(spec).map_err(Error::semantic)?;
    // DROP removes the files only if both definitions say so.
    let keeps_files = !table.has_flag(PURGE);
    metadata.properties.retain(|key, _| !keeps_files || key != PURGE);
    let (mut new, all) = (old.replaced_by(metadata, table.constraints)?, Replaced::Matching(Vec::new()));
    new.table.properties.retain(|key, _| !keeps_files || key != PURGE);
    check_settings(context, &new)?;
    match rows {
        Some(rows) => {
            let mut writes = context.writes();
            writes.add_to_iceberg(&new, converted(context, &new.table, rows)?, Content::Data, all)?;
            writes.run_and_commit()?;
        }
        None => context.commit(IcebergWrite::new(new).empty(context)?)?,
    }
    Ok(Outcome::Done)
}

/// An Iceberg table, yet to be committed, with the columns, constraints and properties of `table`.
fn of_table(context: &Context, mut table: Table, spec: &Transforms) -> Result<Iceberg> {
    let mut metadata = Metadata::new(table.location.uri());
    table.properties.retain(|key, _| !iceberg::is_derived(key));
    set_properties(&mut metadata, &Properties::new(), &table.properties)?;
    // Without these, Spark and Hive would each choose by a default of its own.
    for operation in OPERATIONS.into_iter().filter(|_| metadata.format_version > 1) {
        metadata.properties.entry(format!("write.{operation}.mode")).or_insert_with(|| "merge-on-read".to_owned());
    }
    metadata.set_columns(&new_columns(&table, None)).map_err(Error::semantic)?;
    metadata.set_spec(spec).map_err(Error::semantic)?;
    let new = Iceberg::new(context, table, metadata)?;
    check_settings(context, &new).map(|()| new)
}

/// As [`of_table`], in the format of a plain table.
pub(in crate::session::commands) fn in_place_of(
    context: &Context,
    mut plain: Table,
    spec: &Transforms,
) -> Result<Iceberg> {
    let container = Container::from_input_format(&plain.storage.input_format)?;
    plain.properties.entry(FORMAT.to_owned()).or_insert_with(|| container.name().to_owned());
    if std::mem::replace(&mut plain.kind, TableKind::External) == TableKind::Managed {
        plain.properties.insert(PURGE.to_owned(), "TRUE".to_owned());
    }
    of_table(context, plain, spec)
}

/// The table that already lies where the statement points.
fn existing(context: &Context, statement: &CreateTable, replaced: Option<&Table>) -> Result<Option<Iceberg>> {
    let given = |wanted: &str| statement.properties.iter().rfind(|(key, _)| key == wanted).map(|(_, value)| value);
    if let Some(name) = given(BY_FOLDER.0).filter(|name| ![BY_FOLDER.1, "hive"].contains(&name.as_str())) {
        return Err(Error::semantic(format!(
            "The Iceberg catalog '{name}' is not supported: give the table's folder as its LOCATION"
        )));
    }
    let must_exist = given(METADATA_LOCATION).is_some()
        || given(BY_FOLDER.0).is_some_and(|name| name == BY_FOLDER.1)
        || (statement.source == TableSource::Columns(Vec::new()) && statement.partitioned_by.is_empty());
    let Some(path) = given(METADATA_LOCATION).or(statement.location.as_ref()) else {
        return match must_exist {
            true => Err(Error::semantic("The table needs columns, or the LOCATION of an existing Iceberg table")),
            false => Ok(None),
        };
    };
    let place = definition::location(context, path)?;
    let is_ours = |old: &Table| old.owns_files() || iceberg::is_own(old);
    if replaced.is_some_and(|old| is_ours(old) && old.location == place) && !must_exist {
        return Ok(None);
    }
    match Iceberg::found_at(context, &place)? {
        None if must_exist => Err(Error::semantic(format!("{place} holds no Iceberg table"))),
        found => Ok(found),
    }
}

/// A read-only table that stands for one that was found. Whatever columns the statement lists must be that one's.
fn declared(context: &Context, statement: CreateTable, found: Iceberg) -> Result<Table> {
    let (place, own) = (&found.table.location, &found.table.storage.columns);
    let fits = match &statement.source {
        TableSource::Columns(columns) => {
            let listed = || columns.iter().chain(&statement.partitioned_by).map(|it| (&it.name.name, &it.ty));
            listed().next().is_none() || listed().eq(own.iter().map(|it| (&it.name, &it.ty)))
        }
        _ => false,
    };
    if !fits {
        return Err(Error::semantic(format!(
            "{place} already holds an Iceberg table: to read it, declare the table without columns"
        )));
    }
    let pinned = statement
        .properties
        .iter()
        .any(|(key, _)| key == METADATA_LOCATION)
        .then(|| found.table.properties[METADATA_LOCATION].clone());
    let blank = definition::blank_table(context.qualify(&statement.name));
    let mut table = by_folder(Table {
        location: place.clone(),
        storage: found.table.storage.clone(),
        temporary: statement.temporary,
        ..blank
    });
    table.properties.extend(pinned.map(|path| (METADATA_LOCATION.to_owned(), path)));
    table.properties.extend(statement.comment.map(|comment| (definition::COMMENT.to_owned(), comment)));
    definition::touch(&mut table.properties);
    Ok(table)
}

/// The record of a table that is read at the newest version in its folder.
pub(in crate::session::commands) fn by_folder(table: Table) -> Table {
    let properties = [BY_FOLDER, STORAGE_HANDLER].map(|(key, value)| (key.to_owned(), value.to_owned())).into();
    Table { kind: TableKind::External, properties, constraints: Vec::new(), ..table }
}
