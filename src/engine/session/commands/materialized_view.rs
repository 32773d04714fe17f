//! Materialized views: managed tables that keep their query, and take rows from it alone.

use combdb_hiveql::ast::{
    self, CreateMaterializedView, CreateTable, Ident, Insert, InsertTarget, PartitionValue, Query, StoredAs,
    TableSource,
};
use combdb_hiveql::parse_query;
use combdb_metastore::{Change, Materialized, Table};
use combdb_types::fit::survives_rewrite;

use super::describe::cell;
use super::show_create::{backticked, joined};
use super::{create_table, definition, insert, lock_table, show, view};
use crate::session::Context;
use crate::table::Mode;
use crate::{Client, Error, Outcome, Result};

pub(super) fn create(context: &mut Context, statement: CreateMaterializedView) -> Result<Outcome> {
    let CreateMaterializedView { mut table, allows_rewrite, partitioned_on, distributed_on, sorted_on, query } =
        statement;
    let name = context.qualify(&table.name);
    context.transaction.lock_for_write(std::slice::from_ref(&name))?;
    // dbt-hive replaces a view by DROP TABLE IF EXISTS and CREATE ... IF NOT EXISTS. Hive ignores both, and keeps stale rows.
    let was_to_be_dropped = context.session.passed_over.take().is_some_and(|passed_over| passed_over == name);
    match context.metastore.table(&name)? {
        Some(old) if old.materialized.is_some() && table.if_not_exists && was_to_be_dropped => {
            (table.or_replace, table.if_not_exists) = (true, false);
        }
        Some(_) if table.if_not_exists => return Ok(Outcome::Done),
        Some(_) => return Err(Error::execution(format!("Table {name} already exists"))),
        None => {}
    }
    let bound = context.plan(|planner| planner.view(&query))?;
    view::check_sources(context, &name)?;
    let columns = || bound.columns.iter().map(|column| column.name.as_str());
    definition::check_distinct(columns())?;
    let materialized = Materialized {
        original_text: query,
        expanded_text: bound.expanded_text.clone(),
        database: context.session.database.clone(),
        allows_rewrite,
        distributed_on: definition::names(distributed_on),
        sorted_on: definition::names(sorted_on),
    };
    if table.stored_as.is_none() && table.row_format.is_none() {
        let format = context.session.setting("hive.materializedview.fileformat").unwrap_or("ORC");
        table.stored_as = Some(StoredAs::Named(Ident::new(format.to_lowercase())));
    }
    let source =
        TableSource::Query { query: Box::new(rows(&materialized, columns())?), partitioned_by: partitioned_on };
    create_table::run_locked(context, CreateTable { source, ..table }, Some(materialized))
}

/// The view's rows, with these columns and in the order of its files.
fn rows<'a>(view: &Materialized, columns: impl Iterator<Item = &'a str>) -> Result<Query> {
    let mut text = format!("SELECT {} FROM ({}\n) v", joined(columns, ", ", backticked), view.expanded_text);
    for (clause, keys) in [("DISTRIBUTE", &view.distributed_on), ("SORT", &view.sorted_on)] {
        if !keys.is_empty() {
            text += &format!(" {clause} BY {}", joined(keys, ", ", |key| backticked(key)));
        }
    }
    Ok(parse_query(&text)?)
}

fn not_materialized(table: &Table) -> Error {
    let is = definition::kind_of(table).noun();
    Error::semantic(format!("{} is a {is}, not a materialized view", table.name)).with_code(10412)
}

/// INSERT would cut such values, or make them NULL.
fn check_types(context: &Context, table: &Table, view: &Materialized) -> Result<()> {
    for now in context.plan_stored(&view.database, |planner| planner.view(&view.expanded_text))?.columns {
        if let Some(kept) = table.fields().find(|kept| kept.name == now.name && !survives_rewrite(&now.ty, &kept.ty)) {
            return Err(Error::semantic(format!(
                "The query's column {} is now {}, and {} holds {}: drop the view, and create it again",
                now.name, now.ty, table.name, kept.ty
            )));
        }
    }
    Ok(())
}

pub(super) fn rebuild(context: &mut Context, name: &ast::TableName) -> Result<Outcome> {
    let table = lock_table(context, name)?;
    let materialized = table.materialized.as_ref().ok_or_else(|| not_materialized(&table))?;
    let dynamic =
        table.partition_columns.iter().map(|field| PartitionValue { column: Ident::new(&field.name), value: None });
    let target = InsertTarget::Table {
        name: name.clone(),
        partition: dynamic.collect(),
        columns: Vec::new(),
        overwrite: true,
        if_not_exists: false,
    };
    check_types(context, &table, materialized)?;
    let query = rows(materialized, table.fields().map(|field| field.name.as_str()))?;
    let statement = Insert::of(target, query);
    let targets = [Some(insert::target(&table))];
    let plan = context.plan_stored(&materialized.database, |planner| planner.insert(&statement, &targets))?;
    view::check_no_temporary_source(context)?;
    let mut writes = context.writes();
    for rows in plan.branches {
        writes.add_to_table(&table, rows, Vec::new(), Mode::Overwrite)?;
    }
    if table.is_partitioned() {
        writes.drop_unwritten(&table.name, Vec::new());
    }
    writes.run_and_commit()?;
    Ok(Outcome::Done)
}

pub(super) fn allow_rewrite(context: &Context, name: &ast::TableName, allows: bool) -> Result<Outcome> {
    let mut table = lock_table(context, name)?;
    let Some(materialized) = &mut table.materialized else { return Err(not_materialized(&table)) };
    materialized.allows_rewrite = allows;
    context.commit(vec![Change::AlterTable { name: table.name.clone(), table }])?;
    Ok(Outcome::Done)
}

pub(super) fn show(context: &Context, database: Option<&Ident>, pattern: Option<&str>) -> Result<Outcome> {
    let client = context.session.client;
    let row = |cells: [&str; 3]| cells.map(|text| cell(text, client)).to_vec();
    let mut rows = Vec::new();
    for name in show::table_names(context, database, pattern)? {
        if let Some(view) = context.metastore.table(&name)?.and_then(|table| table.materialized) {
            rows.push(row([&name.table, if view.allows_rewrite { "Yes" } else { "No" }, "Manual refresh"]));
        }
    }
    if !rows.is_empty() {
        rows.insert(0, row(["# MV Name", "Rewriting Enabled", "Mode"]));
        if client != Client::CommandLine {
            rows.push(vec![String::new()]);
        }
    }
    Outcome::ragged(&["mv_name", "rewrite_enabled", "mode"], &rows, client)
}
