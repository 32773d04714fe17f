//! CREATE [TEMPORARY] VIEW and ALTER VIEW ... AS.

use std::sync::Arc;

use combdb_hiveql::ast::{self, CreateView, Query, WithText};
use combdb_metastore::{Change, Field, Storage, Table, TableKind, TableName};
use combdb_planner::ViewDefinition;

use super::definition;
use super::definition::COMMENT;
use super::show_create::{backticked, joined};
use crate::session::Context;
use crate::session::temporary_views::TemporaryView;
use crate::{Error, Outcome, Result};

pub(super) fn create(context: &mut Context, statement: CreateView) -> Result<Outcome> {
    if statement.temporary { create_temporary(context, statement) } else { store(context, statement, false) }
}

pub(super) fn alter(context: &Context, name: ast::TableName, query: WithText<Query>) -> Result<Outcome> {
    store(context, CreateView { or_replace: true, ..CreateView::new(name, query) }, true)
}

fn create_temporary(context: &mut Context, statement: CreateView) -> Result<Outcome> {
    let name = statement.name.name.name.clone();
    if statement.name.database.is_some() || !statement.partitioned_on.is_empty() {
        return Err(
            Error::semantic("A temporary view has neither a database nor partitions").at(statement.name.name.position)
        );
    }
    match context.session.temporary_views.contains_key(&name) {
        true if statement.if_not_exists => return Ok(Outcome::Done),
        true if !statement.or_replace => return Err(Error::execution(format!("Temporary view {name} already exists"))),
        _ => {}
    }
    let blank = Table { temporary: true, ..definition::blank_table(context.qualify(&statement.name)) };
    let definition = define(context, statement, blank)?;
    let reads = Vec::from_iter(context.temporary_views_read.take());
    if reads.contains(&name) {
        return Err(Error::semantic(format!("Recursive view {name} detected")));
    }
    context.session.temporary_views.insert(name, TemporaryView { definition, reads });
    Ok(Outcome::Done)
}

fn store(context: &Context, statement: CreateView, must_exist: bool) -> Result<Outcome> {
    let (metastore, name) = (&context.metastore, context.qualify(&statement.name));
    context.transaction.lock_for_write(std::slice::from_ref(&name))?;
    super::database::existing(context, &name.database)?;
    let old = metastore.table(&name)?;
    match &old {
        Some(_) if statement.if_not_exists => return Ok(Outcome::Done),
        Some(_) if !statement.or_replace => return Err(Error::execution(format!("Table {name} already exists"))),
        Some(old) if !old.is_view() => {
            return Err(Error::semantic(format!("{name} is a {}, not a view", definition::kind_of(old).noun())));
        }
        None if must_exist => drop(context.table(&statement.name)?),
        _ => {}
    }
    let view = define(context, statement, old.clone().unwrap_or_else(|| definition::blank_table(name.clone())))?;
    check_sources(context, &name)?;
    if let Some(old) = old.as_ref().filter(|old| old.partition_columns != view.partition_columns)
        && !metastore.partition_values(old)?.is_empty()
    {
        return Err(Error::semantic(format!("{name} has partitions, so its partition columns cannot change")));
    }
    context.commit(vec![match old {
        None => Change::CreateTable(view),
        Some(_) => Change::AlterTable { name, table: view },
    }])?;
    Ok(Outcome::Done)
}

/// Checks what the statement has bound so far, as the query of a view that the catalog keeps.
pub(super) fn check_sources(context: &Context, view: &TableName) -> Result<()> {
    if context.transaction.tables_read().contains(view) {
        return Err(Error::semantic(format!("Recursive view {view} detected")));
    }
    check_no_temporary_source(context)
}

pub(super) fn check_no_temporary_source(context: &Context) -> Result<()> {
    if let Some(source) = context.temporary_views_read.borrow().first() {
        return Err(Error::semantic(format!("A view cannot read the temporary view {source}")));
    }
    for source in context.transaction.tables_read() {
        if context.metastore.table(&source)?.is_some_and(|table| table.temporary) {
            return Err(Error::semantic(format!("A view cannot read the temporary table {source}")));
        }
    }
    Ok(())
}

/// Hive takes the names of a view's columns from its query.
fn text_for_hive(bound: ViewDefinition, fields: &[Field]) -> Result<String> {
    let names = || bound.columns.iter().map(|column| column.name.as_str());
    if names().eq(fields.iter().map(|field| &field.name)) {
        return Ok(bound.qualified_text);
    }
    definition::check_distinct(names())?;
    let items = joined(names().zip(fields), ", ", |(name, field)| {
        format!("{} AS {}", backticked(name), backticked(&field.name))
    });
    Ok(format!("SELECT {items} FROM ({}\n) v", bound.qualified_text))
}

/// Lays the statement's query and clauses over `view`.
fn define(context: &Context, statement: CreateView, mut view: Table) -> Result<Table> {
    let CreateView { columns, comment, partitioned_on, properties, query, .. } = statement;
    let bound = context.plan(|planner| planner.view(&query.text))?;
    let mut fields: Vec<_> = bound.columns.iter().cloned().map(Field::from).collect();
    if !columns.is_empty() && columns.len() != fields.len() {
        let message = format!("The view names {} columns, and its query has {}", columns.len(), fields.len());
        return Err(Error::semantic(message).with_code(10089));
    }
    for (field, (name, comment)) in fields.iter_mut().zip(columns) {
        (field.name, field.comment) = (name.name, comment);
    }
    definition::check_distinct(fields.iter().map(|field| field.name.as_str()))?;
    let is_for_hive = context.metastore.hive().is_some() && !view.temporary;
    let expanded_text = if is_for_hive { text_for_hive(bound, &fields)? } else { bound.expanded_text };
    let partition_columns = fields.split_off(fields.len().saturating_sub(partitioned_on.len()));
    if fields.is_empty()
        || !partition_columns.iter().map(|field| &field.name).eq(partitioned_on.iter().map(|i| &i.name))
    {
        let message = "PARTITIONED ON must name the view's last columns, in order, and leave at least one";
        return Err(Error::semantic(message).with_code(10093));
    }
    let database = context.session.database.clone();
    view.kind = TableKind::View { original_text: query.text, expanded_text, database };
    view.storage = Arc::new(Storage { columns: fields, ..Storage::default() });
    view.partition_columns = partition_columns;
    view.properties.extend(comment.map(|comment| (COMMENT.to_owned(), comment)).into_iter().chain(properties));
    definition::touch(&mut view.properties);
    Ok(view)
}
