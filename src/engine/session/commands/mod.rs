//! One file for each command.

mod alter;
mod analyze;
mod attach;
mod compare;
mod create_table;
mod data_source;
mod database;
mod definition;
mod describe;
mod dfs;
mod drop;
mod explain;
mod export;
mod function;
mod iceberg;
mod import;
mod insert;
mod load;
mod materialized_view;
mod misspelt;
mod modify;
mod msck;
mod partition_spec;
mod query;
mod resources;
mod rewrite;
mod set;
mod shell;
mod show;
mod show_create;
mod show_files;
mod spark_settings;
mod spark_shapes;
mod truncate;
mod view;

use combdb_fs::Location;
use combdb_hiveql::ast::{self, Command, Describe, ObjectKind, Show, Statement};
use combdb_metastore::{Table, TableName};
use combdb_planner::Modification;

pub(super) use data_source::spark_formats;

use crate::session::Context;
use crate::{Error, Outcome, Result};

pub(super) fn run(context: &mut Context, statement: Statement) -> Result<Outcome> {
    use Statement::{CreateTable, Delete, Explain, Insert, Merge, Query, Update};
    if matches!(statement, Query(_) | Insert(_) | Update(_) | Delete(_) | Merge(_) | CreateTable(_) | Explain(_)) {
        context.strict = context.config.binding.strict.clone();
    }
    match statement {
        Statement::Query(query) => query::rows(context, &query).map(Outcome::Rows),
        Statement::Insert(insert) => context.retrying(|context| insert::run(context, &insert)),
        Statement::Update(update) => modify::run(context, Modification::Update(update)),
        Statement::Delete(delete) => modify::run(context, Modification::Delete(delete)),
        Statement::Merge(merge) => modify::run(context, Modification::Merge(merge)),
        Statement::Load(load) => load::run(context, &load),
        Statement::Explain(explain) => explain::run(context, &explain),
        Statement::CreateDatabase(statement) => database::create(context, statement),
        Statement::AlterDatabase { name, change } => database::alter(context, &name, change),
        Statement::DropDatabase { name, if_exists, cascade } => database::drop(context, &name, if_exists, cascade),
        Statement::Use(name) => database::switch(context, &name),
        Statement::AttachDatabase { name, path } => attach::run(context, &name, &path),
        Statement::CreateTable(statement) => create_table::run(context, *statement),
        Statement::AlterTable(statement) => alter::run(context, *statement),
        Statement::Drop { kind, name, if_exists, purge } => drop::drop(context, &name, kind, if_exists, purge),
        Statement::UndropTable(name) => drop::undrop(context, &name),
        Statement::Truncate { table, partition, force } => truncate::run(context, &table, &partition, force),
        Statement::CreateView(statement) => view::create(context, *statement),
        Statement::CreateFileView(statement) => data_source::create_view(context, statement),
        Statement::CreateMaterializedView(statement) => materialized_view::create(context, *statement),
        Statement::Rebuild(name) => materialized_view::rebuild(context, &name),
        Statement::AllowRewrite { name, allows } => materialized_view::allow_rewrite(context, &name, allows),
        Statement::FindTable { if_exists: true, .. } => Ok(Outcome::Done),
        Statement::FindTable { name, .. } => context.table(&name).map(|_| Outcome::Done),
        Statement::Export { table, partition, path } => export::run(context, &table, &partition, &path),
        Statement::Import(statement) => import::run(context, &statement),
        Statement::Msck { table, partition, repair, add, drop } => {
            msck::run(context, &table, &partition, repair && add, repair && drop)
        }
        Statement::Analyze { table, partition, noscan, columns } => {
            analyze::run(context, &table, &partition, noscan, columns.as_deref())
        }
        Statement::CreateMacro(definition) => function::create_macro(context, definition),
        Statement::DropMacro { name, if_exists } => function::drop_macro(context, &name, if_exists),
        Statement::CreateFunction(statement) => function::create(context, statement),
        Statement::DropFunction { name, temporary, if_exists } => function::drop(context, &name, temporary, if_exists),
        // Every statement reads the catalog afresh.
        Statement::ReloadFunctions => Ok(Outcome::Done),
        Statement::Show(statement) => run_show(context, statement),
        Statement::Describe(Describe::Database { name, extended }) => describe::database(context, &name, extended),
        Statement::Describe(Describe::Function { name, extended }) => function::describe(context, &name, extended),
        Statement::Describe(Describe::Table { name, partition, column, detail }) => {
            describe::table(context, &name, &partition, &column, detail)
        }
        Statement::Describe(Describe::Files { path, properties, detail }) => {
            describe::files(context, &path, &properties, detail)
        }
        Statement::CompareStorage(statement) => compare::run(context, *statement),
        Statement::Command(command) => run_command(context, command),
    }
}

fn run_show(context: &Context, statement: Show) -> Result<Outcome> {
    match statement {
        Show::Databases { pattern } => show::databases(context, pattern.as_deref()),
        Show::Tables { database, pattern } => show::tables(context, database.as_ref(), pattern.as_deref(), false),
        Show::Views { database, pattern } => show::tables(context, database.as_ref(), pattern.as_deref(), true),
        Show::MaterializedViews { database, pattern } => {
            materialized_view::show(context, database.as_ref(), pattern.as_deref())
        }
        Show::TableExtended { database, pattern, partition } => {
            show_files::table_extended(context, database.as_ref(), &pattern, &partition)
        }
        Show::Columns { table, pattern, sorted } => show::columns(context, &table, pattern.as_deref(), sorted),
        Show::Partitions { table, partition, filter, order_by, limit } => {
            show::partitions(context, &table, &partition, filter, &order_by, limit)
        }
        Show::CreateDatabase(name) => show_create::database(context, &name),
        Show::CreateTable(name) => show_create::table(context, &name),
        Show::TableProperties { table, key } => show::table_properties(context, &table, key.as_deref()),
        Show::Functions { pattern } => function::show(context, pattern.as_deref()),
        Show::Conf(key) => set::show_conf(&key),
        Show::Compactions => rewrite::show_compactions(context),
        Show::Transactions => show::transactions(),
        // Locks are on whole tables, so a partition has those of its table.
        Show::Locks { database, table, partition: _ } => show::locks(context, database.as_ref(), table.as_ref()),
        Show::Codecs => show_files::codecs(),
        Show::Files { table, partition } => show_files::files(context, &table, &partition),
        Show::Storage { table, partition } => show_files::storage(context, &table, &partition),
    }
}

fn run_command(context: &mut Context, command: Command) -> Result<Outcome> {
    match command {
        Command::Shell(_) | Command::Dfs(_) | Command::Source(_) if context.session.is_confined() => {
            Err(Error::semantic("!, dfs and SOURCE are not allowed through the server"))
        }
        Command::ListSettings { all } => set::list(context, all),
        Command::ShowSetting(key) => set::show(context, &key),
        Command::Set { key, value } => set::set(context, &key, &value),
        Command::Reset(keys) => set::reset(context, &keys),
        Command::Shell(command) => shell::run(context, &command),
        Command::Dfs(words) => dfs::run(context, &words),
        Command::AddResources { kind, paths } => resources::add(context, kind, &paths),
        Command::ListResources { kind, paths } => resources::list(context, kind, &paths),
        Command::DeleteResources { kind, paths } => resources::delete(context, kind, &paths),
        Command::Source(path) => shell::source(context, &path),
        Command::Quit => Ok(Outcome::Quit),
    }
}

/// Takes the write lock of the one table that a statement changes, and reads the table.
fn lock_table(context: &Context, name: &ast::TableName) -> Result<Table> {
    context.transaction.lock_for_write(&[context.qualify(name)])?;
    context.table(name)
}

/// Refuses a view of either kind to a statement that would change its rows.
fn check_is_table(table: &Table) -> Result<()> {
    match definition::kind_of(table) {
        ObjectKind::Table => Ok(()),
        kind => {
            let message =
                format!("A {} cannot be used as target table for LOAD or INSERT: {}", kind.noun(), table.name);
            Err(Error::semantic(message).with_code(10090))
        }
    }
}

/// Takes the write locks of `tables`, and of every table whose files are at, in or around `paths`.
fn lock_with_owners<'a>(
    context: &Context,
    tables: impl IntoIterator<Item = TableName>,
    paths: impl IntoIterator<Item = &'a Location>,
) -> Result<()> {
    let mut tables = Vec::from_iter(tables);
    for path in paths {
        tables.extend(context.metastore.tables_using(path)?);
    }
    Ok(context.transaction.lock_for_write(&tables)?)
}
