//! INSERT into tables and directories, multi-insert, and the writing half of CREATE TABLE AS.

use combdb_formats::{Container, FileFormat};
use combdb_hiveql::ast::{self, InsertTarget, PartitionSpec};
use combdb_metastore::{ConstraintKind, Field, Table};
use combdb_planner::{InsertPlan, Target, WritePlan};
use combdb_types::Column;

use super::data_source::{self, Source};
use super::{check_is_table, definition, iceberg, partition_spec};
use crate::session::Context;
use crate::table::Mode;
use crate::{Error, Outcome, Result};

pub(super) fn run(context: &mut Context, insert: &ast::Insert) -> Result<Outcome> {
    let named = |branch: &ast::InsertBranch| match &branch.target {
        InsertTarget::Table { name, .. } => Some(context.qualify(name)),
        InsertTarget::Directory { .. } => None,
    };
    context.transaction.lock_for_write(&insert.branches.iter().filter_map(named).collect::<Vec<_>>())?;
    let (tables, plan) = plan(context, insert)?;
    let mut writes = context.writes();
    for ((branch, table), rows) in insert.branches.iter().zip(tables).zip(run_shared_source(context, plan)?) {
        match (&branch.target, table) {
            (InsertTarget::Table { partition, overwrite, if_not_exists, .. }, Some(table)) if table.is_iceberg() => {
                if *if_not_exists {
                    return Err(Error::semantic(format!(
                        "IF NOT EXISTS is not supported on the Iceberg table {}",
                        table.name
                    )));
                }
                iceberg::insert::add_branch(context, &mut writes, &table, partition, rows, *overwrite)?;
            }
            (InsertTarget::Table { partition, overwrite, if_not_exists, .. }, Some(table)) => {
                let fixed = static_values(context, &table, partition, &rows)?;
                let mode = if *overwrite { Mode::Overwrite } else { Mode::Append };
                if !*if_not_exists || context.metastore.partition(&table, &fixed)?.is_none() {
                    let is_dynamic = !rows.dynamic_columns.is_empty();
                    writes.add_to_table(&table, rows, fixed.clone(), mode)?;
                    if *overwrite && is_dynamic && data_source::overwrites_all_partitions(context, &table)? {
                        writes.drop_unwritten(&table.name, fixed);
                    }
                }
            }
            (InsertTarget::Directory { path, local, row_format, stored_as, using }, _) => {
                let (row_format, stored_as) = match using {
                    Some(using) => Source::new(using)?.for_directory(&rows.columns)?,
                    None => (row_format.clone(), stored_as.clone()),
                };
                let format = directory_format(context, &rows.columns, row_format, stored_as)?;
                writes.add_to_directory(context.resolve(path, *local)?, format, rows)?;
            }
            (InsertTarget::Table { .. }, None) => {}
        }
    }
    if insert.wants_one_file {
        writes.keep_to_one_file();
    }
    writes.run_and_commit()?;
    Ok(Outcome::Done)
}

/// Runs the FROM of a multi-insert, and returns the branches, which now read its rows.
pub(super) fn run_shared_source(context: &Context, plan: InsertPlan) -> Result<Vec<WritePlan>> {
    let InsertPlan { shared: Some(shared), branches } = plan else { return Ok(plan.branches) };
    let schema = shared.schema().inner().clone();
    let runner = context.runner();
    let rows = runner.keep(runner.prepare(shared)?, schema)?;
    branches.into_iter().map(|branch| Ok(branch.read_shared_from(&rows)?)).collect()
}

fn directory_format(
    context: &Context,
    columns: &[Column],
    row_format: Option<ast::RowFormat>,
    stored_as: Option<ast::StoredAs>,
) -> Result<FileFormat> {
    let mut storage = definition::storage(context, row_format, stored_as, "TextFile")?;
    Container::from_classes(&storage.input_format, &storage.output_format)?;
    storage.columns = columns.iter().cloned().map(Field::from).collect();
    context.file_format(&Table::default(), &storage)
}

/// Creates and fills a table in one commit. The caller holds its write lock; `define` is given the query's data columns
/// and partition columns.
pub(super) fn create_table_as(
    context: &mut Context,
    query: &ast::Query,
    partitioned_by: &[ast::Ident],
    replaced: Option<Table>,
    define: impl FnOnce(&Context, &[Column], &[Column]) -> Result<Table>,
) -> Result<Outcome> {
    let rows = context.plan(|planner| planner.create_table_as(query, partitioned_by))?;
    let table = define(context, &rows.columns, &rows.dynamic_columns)?;
    let mut writes = context.writes();
    writes.create(&table, rows, replaced.as_ref())?;
    writes.run_and_commit()?;
    Ok(Outcome::Done)
}

/// Binds the statement. Each branch comes with its table, unless it writes a directory.
pub(super) fn plan(context: &Context, insert: &ast::Insert) -> Result<(Vec<Option<Table>>, InsertPlan)> {
    let table = |branch: &ast::InsertBranch| match &branch.target {
        InsertTarget::Table { name, partition, .. } => {
            let table = context.table(name)?;
            check_is_table(&table).map_err(|error| error.at(name.name.position))?;
            Ok(Some(if table.is_iceberg() {
                iceberg::insert::as_partitioned(context, table, partition)?
            } else {
                table
            }))
        }
        InsertTarget::Directory { .. } => Ok(None),
    };
    let tables = insert.branches.iter().map(table).collect::<Result<Vec<_>>>()?;
    let targets: Vec<_> = tables.iter().map(|table| table.as_ref().map(target)).collect();
    Ok((tables, context.plan(|planner| planner.insert(insert, &targets))?))
}

pub(super) fn target(table: &Table) -> Target {
    let mut target = Target {
        name: table.name.to_string(),
        columns: table.storage.columns.iter().map(Field::column).collect(),
        partition_columns: table.partition_columns.iter().map(Field::column).collect(),
        bucket_columns: table.storage.buckets.iter().flat_map(|buckets| buckets.columns.clone()).collect(),
        ..Target::default()
    };
    for constraint in table.constraints.iter().filter(|constraint| constraint.enabled) {
        let columns = constraint.columns.iter().cloned();
        match &constraint.kind {
            ConstraintKind::NotNull => target.not_null.extend(columns),
            ConstraintKind::Default(value) => target.defaults.extend(columns.map(|column| (column, value.clone()))),
            ConstraintKind::Check(condition) => target.checks.push(condition.clone()),
            ConstraintKind::PrimaryKey | ConstraintKind::Unique | ConstraintKind::ForeignKey { .. } => {}
        }
    }
    target
}

/// The values of the partition columns that are not dynamic, in the table's order.
fn static_values(context: &Context, table: &Table, spec: &PartitionSpec, rows: &WritePlan) -> Result<Vec<String>> {
    let count = table.partition_columns.len() - rows.dynamic_columns.len();
    if !rows.dynamic_columns.is_empty() {
        if !context.config.allows_dynamic_partitions {
            let message = "Dynamic partition is disabled. Either enable it by setting hive.exec.dynamic.partition=true \
                           or specify partition column values";
            return Err(Error::semantic(message).with_code(10095));
        }
        if count == 0 && context.config.needs_a_static_partition {
            let message = "Dynamic partition strict mode requires at least one static partition column. To turn this \
                           off set hive.exec.dynamic.partition.mode=nonstrict";
            return Err(Error::semantic(message).with_code(10096));
        }
    }
    Ok(partition_spec::given_values(context, table, spec)?.into_iter().take(count).flatten().collect())
}
