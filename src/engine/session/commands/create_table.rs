//! CREATE TABLE, with a list of columns, LIKE, LIKE FILE or AS.

use std::sync::Arc;

use combdb_formats::Container;
use combdb_hiveql::ast::{CreateTable, StoredAs, TableSource};
use combdb_metastore::{Change, ConstraintKind, Field, Storage, Table, TableKind};
use combdb_types::Column;

use super::definition::{COMMENT, Misfit};
use super::{definition, insert, like_file, misspelt};
use crate::session::Context;
use crate::table::Statistics;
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
    let name = context.qualify(&statement.name);
    context.transaction.lock_for_write(std::slice::from_ref(&name))?;
    super::database::existing(context, &name.database)?;
    if context.transaction.read(&name)?.is_some_and(|table| table.temporary || !statement.temporary) {
        return match statement.if_not_exists {
            true => Ok(Outcome::Done),
            false => Err(Error::execution(format!("Table {name} already exists"))),
        };
    }
    let fields = |columns: &[Column]| columns.iter().cloned().map(Field::from).collect();
    let listed = |columns| Table { storage: Arc::new(Storage { columns, ..Storage::default() }), ..Table::default() };
    let mut table = match statement.source.clone() {
        TableSource::Columns(columns) => {
            define(context, statement, listed(columns.into_iter().map(definition::field).collect()))?
        }
        TableSource::Like(other) => define(context, statement, like(context.table(&other)?))?,
        TableSource::LikeFile { format, path } => {
            let columns = like_file::columns(context, &format, &path)?;
            let stored_as = statement.stored_as.clone().or(Some(StoredAs::Named(format)));
            define(context, CreateTable { stored_as, ..statement }, listed(fields(&columns)))?
        }
        TableSource::Query { query, partitioned_by } => {
            return insert::create_table_as(context, &query, &partitioned_by, |context, columns, partition_columns| {
                let model = Table { partition_columns: fields(partition_columns), ..listed(fields(columns)) };
                define(context, statement, model)
            });
        }
    };
    // An external folder may be huge or not ours to list, and a query will list it soon enough.
    if !table.is_partitioned() && context.files().status(&table.location)?.is_none() {
        Statistics::EMPTY.record(&mut table.properties);
    }
    context.commit(vec![Change::CreateTable(table)])?;
    Ok(Outcome::Done)
}

/// What LIKE takes from a table or a view.
fn like(mut other: Table) -> Table {
    other.properties.retain(|key, _| COPIED_PROPERTIES.iter().any(|start| key.starts_with(start)));
    other
        .constraints
        .retain(|constraint| matches!(constraint.kind, ConstraintKind::NotNull | ConstraintKind::Default(_)));
    other
}

/// The statement's clauses, laid over a model that has the columns and, after LIKE, a format.
fn define(context: &Context, statement: CreateTable, model: Table) -> Result<Table> {
    let CreateTable {
        name,
        temporary,
        external,
        if_not_exists: _,
        source: _,
        constraints,
        comment,
        partitioned_by,
        buckets,
        skew,
        row_format,
        stored_as,
        location,
        properties,
    } = statement;
    let mut table = definition::blank_table(context.qualify(&name));
    table.temporary = temporary;
    table.kind = if external { TableKind::External } else { TableKind::Managed };
    table.constraints = model.constraints;
    table.partition_columns = model.partition_columns;
    table.partition_columns.extend(partitioned_by.into_iter().map(definition::field));
    definition::set_properties(&mut table, context.config.new_tables.properties.clone());
    table.properties.extend(model.properties);
    table.properties.extend(comment.map(|comment| (COMMENT.to_owned(), comment)));
    misspelt::check(context, properties.iter().map(|(key, _)| key.as_str()))?;
    definition::set_properties(&mut table, properties);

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
    table.storage = Arc::new(storage);
    apply_transactional_default(context, &mut table);
    if external && context.config.new_tables.purge_when_external {
        table.properties.entry("external.table.purge".to_owned()).or_insert_with(|| "true".to_owned());
    }
    constraints.into_iter().try_for_each(|constraint| definition::add_constraint(context, &mut table, constraint))?;
    definition::complete(context, &mut table, Misfit::Refused)?;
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
