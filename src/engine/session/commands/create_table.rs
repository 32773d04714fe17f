//! CREATE TABLE, with a list of columns, LIKE, LIKE FILE or AS.

use std::sync::Arc;

use combdb_formats::{Classes, Container};
use combdb_fs::Location;
use combdb_hiveql::ast::{CreateTable, Ident, Properties, StoredAs, TableSource};
use combdb_metastore::{Change, ConstraintKind, Field, Materialized, Storage, Table, TableKind};
use combdb_types::Column;

use super::definition::{COMMENT, HEADER_LINES, Misfit};
use super::{data_source, definition, iceberg, insert, misspelt};
use crate::session::Context;
use crate::table::undeclared::{self, Depth, recorded};
use crate::table::{Statistics, removal};
use crate::{Error, Outcome, Result};

/// LIKE copies the properties that say how files are read and written, and no others.
const COPIED_PROPERTIES: &[&str] = &[
    "avro.",
    "orc.",
    "parquet.",
    "serialization.",
    "skip.header.",
    "skip.footer.",
    "timestamp.formats",
    "field.delim",
    "bucketing_version",
    "transactional",
];

pub(super) fn run(context: &mut Context, statement: CreateTable) -> Result<Outcome> {
    context.transaction.lock_for_write(&[context.qualify(&statement.name)])?;
    run_locked(context, statement, None)
}

/// With `materialized`, the statement makes that view's table.
pub(super) fn run_locked(
    context: &mut Context,
    statement: CreateTable,
    materialized: Option<Materialized>,
) -> Result<Outcome> {
    let name = context.qualify(&statement.name);
    super::database::existing(context, &name.database)?;
    context.refuse_frame(&name)?;
    let replaced = match context.transaction.read(&name)?.filter(|table| table.temporary || !statement.temporary) {
        None => None,
        Some(_) if statement.if_not_exists => return Ok(Outcome::Done),
        Some(old) if statement.or_replace && old.query_texts().is_some() && materialized.is_none() => {
            let is = definition::kind_of(&old).noun();
            return Err(Error::semantic(format!("{name} is a {is}: use DROP {} first", is.to_uppercase())));
        }
        Some(old) if statement.or_replace && old.temporary == statement.temporary => Some(old),
        Some(_) => return Err(Error::execution(format!("Table {name} already exists"))),
    };
    let statement = data_source::in_hive_terms(context, statement)?;
    let statement = iceberg::create::like_its_model(context, statement)?;
    if statement.is_iceberg {
        return iceberg::create::run(context, statement, replaced, materialized);
    }
    let mut table = match statement.source.clone() {
        TableSource::Columns(columns) => {
            define(context, statement, listed(columns.into_iter().map(definition::field).collect()))?
        }
        TableSource::Like(other) => define(context, statement, like(context.table(&other)?))?,
        TableSource::LikeFile { format, path, properties } => like_file(context, statement, format, &path, properties)?,
        TableSource::Query { query, partitioned_by } => {
            let may_move_aside = statement.location.is_none() && replaced.is_none();
            return insert::create_table_as(
                context,
                &query,
                &partitioned_by,
                replaced,
                |context, columns, partition_columns| {
                    let model = Table { partition_columns: fields(partition_columns), ..listed(fields(columns)) };
                    let mut table = define(context, statement, Table { materialized, ..model })?;
                    if may_move_aside && table.kind == TableKind::External {
                        let folder = folder_without_files(context, &table)?;
                        if folder != table.location {
                            context.warn(&format!(
                                "{} holds files, so {} is created in {folder}",
                                table.location, table.name
                            ));
                        }
                        table.location = folder;
                    }
                    Ok(table)
                },
            );
        }
    };
    // An external folder may be huge or not ours to list, and a query will list it soon enough.
    if !table.is_partitioned() && context.files().status(&table.location)?.is_none() {
        Statistics::EMPTY.record(&mut table.properties);
    }
    let drop = replaced.map(|old| removal::drop_table(&old, false));
    context.commit(drop.into_iter().chain([Change::CreateTable(table)]).collect())?;
    Ok(Outcome::Done)
}

/// An external table's files outlive a DROP or a RENAME, so its default folder may still hold them. They are kept.
pub(super) fn folder_without_files(context: &Context, table: &Table) -> Result<Location> {
    let (mut folder, mut number) = (table.location.clone(), 0);
    while !context.files().data_files(&folder, true)?.is_empty() {
        number += 1;
        folder = table.location.folder().join(format!("{}-{number}", table.name.table));
        context.files().grant(&folder)?;
    }
    Ok(folder)
}

pub(super) fn fields(columns: &[Column]) -> Vec<Field> {
    columns.iter().cloned().map(Field::from).collect()
}

/// A model that has only columns.
pub(super) fn listed(columns: Vec<Field>) -> Table {
    Table { storage: Arc::new(Storage { columns, ..Storage::default() }), ..Table::default() }
}

fn like_file(
    context: &Context,
    statement: CreateTable,
    format: Option<Ident>,
    path: &str,
    mut properties: Properties,
) -> Result<Table> {
    if let Some(format) = format {
        let classes = Classes::stored_as(&format.name).map_err(|cause| Error::semantic(cause).at(format.position))?;
        let container = Container::from_input_format(classes.input_format)?;
        if container != Container::Text && properties.is_empty() {
            let columns = fields(&recorded_columns(context, container, path)?);
            let stored_as = statement.stored_as.clone().or(Some(StoredAs::Named(format)));
            return define(context, CreateTable { stored_as, ..statement }, listed(columns));
        }
        properties.push((undeclared::FORMAT.to_owned(), format.name));
    }
    let found = &context.path_tables.at(context, path, &properties)?.table;
    let mut model = found.clone();
    // A format of the statement's own takes only the columns.
    if statement.stored_as.is_some() || statement.row_format.is_some() || found.is_iceberg() {
        model = Table { partition_columns: model.partition_columns, ..listed(found.storage.columns.clone()) };
    }
    if !statement.partitioned_by.is_empty() {
        model.partition_columns.clear();
    }
    define(context, statement, model)
}

/// Hive's own form of LIKE FILE, which takes no partition columns from folders.
fn recorded_columns(context: &Context, container: Container, path: &str) -> Result<Vec<Column>> {
    let path = context.resolve(path, false)?;
    let mut files = context.files().data_files(&path, true)?;
    files.retain(recorded::holds_rows);
    if files.is_empty() {
        files.push(context.files().file(&path)?);
    }
    Ok(recorded::columns(context, container, &files, Depth::Whole)?.0)
}

/// What LIKE takes from a table or a view.
pub(super) fn like(mut other: Table) -> Table {
    if other.is_iceberg() {
        other.storage = listed(other.storage.columns.clone()).storage;
    }
    other.materialized = None;
    other.properties.retain(|key, _| COPIED_PROPERTIES.iter().any(|start| key.starts_with(start)));
    other
        .constraints
        .retain(|constraint| matches!(constraint.kind, ConstraintKind::NotNull | ConstraintKind::Default(_)));
    other
}

/// The statement's clauses, laid over a model that has the columns and, after LIKE, a format.
pub(super) fn define(context: &Context, statement: CreateTable, model: Table) -> Result<Table> {
    let CreateTable {
        name,
        temporary,
        external,
        or_replace: _,
        if_not_exists: _,
        source: _,
        constraints,
        comment,
        partitioned_by,
        is_iceberg: _,
        partition_spec: _,
        buckets,
        skew,
        row_format,
        stored_as,
        using: _,
        location,
        properties,
    } = statement;
    let mut table = definition::blank_table(context.qualify(&name));
    table.temporary = temporary;
    table.kind = if external { TableKind::External } else { TableKind::Managed };
    table.materialized = model.materialized;
    table.constraints = model.constraints;
    table.partition_columns = model.partition_columns;
    table.partition_columns.extend(partitioned_by.into_iter().map(definition::field));
    definition::set_properties(&mut table, context.config.new_tables.properties.clone());
    table.properties.extend(model.properties);
    table.properties.extend(comment.map(|comment| (COMMENT.to_owned(), comment)));
    misspelt::check(context, properties.iter().map(|(key, _)| key.as_str()))?;
    definition::set_properties(&mut table, properties);

    let is_csv = matches!(&stored_as, Some(StoredAs::Named(format)) if format.name == "csv");
    let model = Arc::unwrap_or_clone(model.storage);
    let mut storage = if model.serde.is_empty() {
        definition::storage(context, row_format, stored_as, default_format(context, &table))?
    } else {
        let mut storage = model.clone();
        stored_as.map(|stored_as| definition::set_file_format(context, &mut storage, stored_as)).transpose()?;
        definition::set_row_format(&mut storage, row_format);
        storage
    };
    storage.columns = model.columns;
    storage.buckets = buckets.map(definition::buckets).or(model.buckets);
    storage.skew = skew.map(definition::skew).or(model.skew);
    // Other engines look for the header of STORED AS CSV among the table's properties.
    if is_csv && let Some(lines) = storage.serde_properties.remove(HEADER_LINES) {
        table.properties.entry(HEADER_LINES.to_owned()).or_insert(lines);
    }
    table.storage = Arc::new(storage);
    apply_transactional_default(context, &mut table);
    if external && context.config.new_tables.purge_when_external {
        table.properties.entry("external.table.purge".to_owned()).or_insert_with(|| "true".to_owned());
    }
    constraints.into_iter().try_for_each(|constraint| definition::add_constraint(context, &mut table, constraint))?;
    definition::complete(context, &mut table, Misfit::Refused)?;
    data_source::check_columns(&table)?;
    table.location = match location {
        Some(text) => definition::location(context, &text)?,
        None => context.default_location(&table.name, temporary)?,
    };
    Ok(table)
}

/// As in Hive, a table that is not ORC, or has sorted buckets, can only become insert-only.
fn apply_transactional_default(context: &Context, table: &mut Table) {
    if table.temporary || table.kind != TableKind::Managed || table.properties.contains_key("transactional") {
        return;
    }
    let defaults = &context.config.new_tables;
    let can_be_full = table.storage.input_format == Container::Orc.input_format()
        && table.storage.buckets.as_ref().is_none_or(|buckets| buckets.sorted_by.is_empty());
    let kind = if defaults.are_acid && can_be_full {
        "default"
    } else if defaults.are_insert_only {
        "insert_only"
    } else {
        return;
    };
    table.properties.insert("transactional".to_owned(), "true".to_owned());
    table.properties.entry("transactional_properties".to_owned()).or_insert_with(|| kind.to_owned());
}

fn default_format<'a>(context: &'a Context, table: &Table) -> &'a str {
    match &context.config.new_tables.managed_format {
        Some(format) if table.kind == TableKind::Managed => format,
        _ => &context.config.new_tables.format,
    }
}
