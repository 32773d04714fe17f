//! CREATE VIEW and ALTER VIEW ... AS.

use std::sync::Arc;

use combdb_hiveql::ast::{self, CreateView, Query, WithText};
use combdb_metastore::{Change, Field, Storage, TableKind};

use super::definition;
use super::definition::COMMENT;
use crate::session::Context;
use crate::{Error, Outcome, Result};

pub(super) fn create(context: &Context, statement: CreateView) -> Result<Outcome> {
    define(context, statement, false)
}

pub(super) fn alter(context: &Context, name: ast::TableName, query: WithText<Query>) -> Result<Outcome> {
    let (columns, partitioned_on, properties) = Default::default();
    let statement = CreateView {
        name,
        or_replace: true,
        if_not_exists: false,
        columns,
        comment: None,
        partitioned_on,
        properties,
        query,
    };
    define(context, statement, true)
}

fn define(context: &Context, statement: CreateView, must_exist: bool) -> Result<Outcome> {
    let CreateView { name, or_replace, if_not_exists, columns, comment, partitioned_on, properties, query } = statement;
    let (metastore, qualified) = (&context.metastore, context.qualify(&name));
    context.transaction.lock_for_write(std::slice::from_ref(&qualified))?;
    super::database::existing(context, &qualified.database)?;
    let old = metastore.table(&qualified)?;
    match &old {
        Some(_) if if_not_exists => return Ok(Outcome::Done),
        Some(_) if !or_replace => return Err(Error::execution(format!("Table {qualified} already exists"))),
        Some(old) if !old.is_view() => return Err(Error::semantic(format!("{qualified} is a table, not a view"))),
        None if must_exist => drop(context.table(&name)?),
        _ => {}
    }

    let bound = context.plan(|planner| planner.view(&query.text))?;
    for source in context.transaction.tables_read() {
        if source == qualified {
            return Err(Error::semantic(format!("Recursive view {qualified} detected")));
        }
        if metastore.table(&source)?.is_some_and(|table| table.temporary) {
            return Err(Error::semantic(format!("A view cannot read the temporary table {source}")));
        }
    }
    let mut fields: Vec<_> = bound.columns.into_iter().map(Field::from).collect();
    if !columns.is_empty() && columns.len() != fields.len() {
        let message = format!("The view names {} columns, and its query has {}", columns.len(), fields.len());
        return Err(Error::semantic(message).with_code(10089));
    }
    for (field, (name, comment)) in fields.iter_mut().zip(columns) {
        (field.name, field.comment) = (name.name, comment);
    }
    definition::check_distinct(fields.iter().map(|field| field.name.as_str()))?;
    let partition_columns = fields.split_off(fields.len().saturating_sub(partitioned_on.len()));
    if fields.is_empty()
        || !partition_columns.iter().map(|field| &field.name).eq(partitioned_on.iter().map(|i| &i.name))
    {
        let message = "PARTITIONED ON must name the view's last columns, in order, and leave at least one";
        return Err(Error::semantic(message).with_code(10093));
    }
    if let Some(old) = old.as_ref().filter(|old| old.partition_columns != partition_columns)
        && !metastore.partition_values(old)?.is_empty()
    {
        return Err(Error::semantic(format!("{qualified} has partitions, so its partition columns cannot change")));
    }

    let is_new = old.is_none();
    let mut view = old.unwrap_or_else(|| definition::blank_table(qualified.clone()));
    let database = context.session.database.clone();
    view.kind = TableKind::View { original_text: query.text, expanded_text: bound.expanded_text, database };
    view.storage = Arc::new(Storage { columns: fields, ..Storage::default() });
    view.partition_columns = partition_columns;
    view.properties.extend(comment.map(|comment| (COMMENT.to_owned(), comment)).into_iter().chain(properties));
    definition::touch(&mut view.properties);
    context.commit(vec![if is_new {
        Change::CreateTable(view)
    } else {
        Change::AlterTable { name: qualified, table: view }
    }])?;
    Ok(Outcome::Done)
}
