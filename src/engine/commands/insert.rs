//! INSERT into tables and directories, multi-insert, and the writing half of CREATE TABLE AS.

use std::collections::BTreeMap;
use std::path::PathBuf;

use combdb_hiveql::Column;
use combdb_hiveql::ast::{self, InsertTarget, PartitionSpec};
use combdb_metastore::{Change, ConstraintKind, Field, Table, TableName};
use combdb_planner::{InsertPlan, Target, WritePlan};

use super::definition;
use crate::context::Context;
use crate::execution::{self, Prepared};
use crate::write::{Layout, Mode, Sink, TableWrite, bucketed};
use crate::{Error, Outcome, Result, partitions};

pub(super) fn run(context: &Context, insert: &ast::Insert) -> Result<Outcome> {
    let named = |branch: &ast::InsertBranch| match &branch.target {
        InsertTarget::Table { name, .. } => Some(context.qualify(name)),
        InsertTarget::Directory { .. } => None,
    };
    context.transaction.lock_for_write(&insert.branches.iter().filter_map(named).collect::<Vec<_>>())?;
    let (tables, InsertPlan { shared, branches }) = plan(context, insert)?;
    let shared = shared.map(|plan| {
        let schema = plan.schema().inner().clone();
        execution::spool(context, execution::prepare(context, plan)?, schema)
    });
    let shared = shared.transpose()?;

    let mut writes: BTreeMap<TableName, TableWrite> = BTreeMap::new();
    let mut jobs = Vec::new();
    for ((branch, table), mut rows) in insert.branches.iter().zip(tables).zip(branches) {
        if let Some(shared) = &shared {
            rows = rows.read_shared_from(shared)?;
        }
        jobs.extend(match (&branch.target, table) {
            (InsertTarget::Table { partition, overwrite, if_not_exists, .. }, Some(table)) => {
                let write = writes.entry(table.name.clone()).or_insert(TableWrite::existing(table));
                let fixed = static_values(context, &write.table, partition, &rows)?;
                let is_there =
                    || context.session.metastore.partition(&write.table, &fixed).map(|found| found.is_some());
                let mode = if *overwrite { Mode::Overwrite } else { Mode::Append };
                if *if_not_exists && is_there()? {
                    None
                } else {
                    Some(Job::for_table(context, write, rows, fixed, mode)?)
                }
            }
            (InsertTarget::Directory { path, local, row_format, stored_as }, _) => {
                let folder = context.session.paths.resolve(path, *local)?;
                Some(Job::for_directory(context, folder, rows, row_format.as_ref(), stored_as.as_ref())?)
            }
            (InsertTarget::Table { .. }, None) => None,
        });
    }
    write_and_commit(context, jobs, writes)
}

/// Creates and fills a table in one commit. The caller holds its write lock; `define` is given the query's data columns
/// and partition columns.
pub(super) fn create_table_as(
    context: &Context,
    query: &ast::Query,
    partitioned_by: &[ast::Ident],
    define: impl FnOnce(&[Column], &[Column]) -> Result<Table>,
) -> Result<Outcome> {
    let rows = context.plan(|planner| planner.create_table_as(query, partitioned_by))?;
    let write = TableWrite::creating(define(&rows.columns, &rows.dynamic_columns)?);
    let job = Job::for_table(context, &write, rows, Vec::new(), Mode::Append)?;
    write_and_commit(context, vec![job], BTreeMap::from([(write.table.name.clone(), write)]))
}

/// Binds the statement. Each branch comes with its table, unless it writes a directory.
pub(super) fn plan(context: &Context, insert: &ast::Insert) -> Result<(Vec<Option<Table>>, InsertPlan)> {
    let table = |branch: &ast::InsertBranch| match &branch.target {
        InsertTarget::Table { name, .. } => match context.table(name)? {
            view if view.is_view() => {
                let message = format!("A view cannot be used as target table for LOAD or INSERT: {}", view.name);
                Err(Error::semantic(message).with_code(10090).at(name.name.position))
            }
            table => Ok(Some(table)),
        },
        InsertTarget::Directory { .. } => Ok(None),
    };
    let tables = insert.branches.iter().map(table).collect::<Result<Vec<_>>>()?;
    let targets: Vec<_> = tables.iter().map(|table| table.as_ref().map(target)).collect();
    Ok((tables, context.plan(|planner| planner.insert(insert, &targets))?))
}

fn target(table: &Table) -> Target {
    let mut target = Target {
        name: table.name.to_string(),
        columns: table.storage.columns.iter().map(Field::column).collect(),
        partition_columns: table.partition_columns.iter().map(Field::column).collect(),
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
    let settings = &context.session.settings;
    let count = table.partition_columns.len() - rows.dynamic_columns.len();
    if !rows.dynamic_columns.is_empty() {
        if !settings.is_on("hive.exec.dynamic.partition") {
            let message = "Dynamic partition is disabled. Either enable it by setting hive.exec.dynamic.partition=true \
                           or specify partition column values";
            return Err(Error::semantic(message).with_code(10095));
        }
        let mode = settings.get("hive.exec.dynamic.partition.mode").unwrap_or_default();
        if count == 0 && mode.eq_ignore_ascii_case("strict") {
            let message = "Dynamic partition strict mode requires at least one static partition column. To turn this \
                           off set hive.exec.dynamic.partition.mode=nonstrict";
            return Err(Error::semantic(message).with_code(10096));
        }
    }
    let value = |field: &Field| {
        let given = spec.iter().find(|given| given.column.name == field.name).and_then(|given| given.value.as_ref());
        let text = given.ok_or_else(|| Error::semantic(format!("partition column {} has no value", field.name)))?;
        partitions::canonical(&field.column(), text, settings.time_zone())
    };
    table.partition_columns[..count].iter().map(value).collect()
}

/// One branch, ready to run.
struct Job {
    rows: Prepared,
    sink: Sink,
    destination: Destination,
}

enum Destination {
    Table { name: TableName, fixed: Vec<String>, mode: Mode },
    Directory(PathBuf),
}

impl Job {
    fn for_table(
        context: &Context,
        write: &TableWrite,
        rows: WritePlan,
        fixed: Vec<String>,
        mode: Mode,
    ) -> Result<Self> {
        let rows = bucketed(context, &write.table, rows)?;
        Ok(Self {
            sink: write.sink(context, &rows, &fixed, mode)?,
            rows: execution::prepare(context, rows.plan)?,
            destination: Destination::Table { name: write.table.name.clone(), fixed, mode },
        })
    }

    fn for_directory(
        context: &Context,
        folder: PathBuf,
        rows: WritePlan,
        row_format: Option<&ast::RowFormat>,
        stored_as: Option<&ast::StoredAs>,
    ) -> Result<Self> {
        context.session.metastore.check_export(&folder)?;
        let mut storage = definition::storage(context, row_format.cloned(), stored_as.cloned(), "TextFile")?;
        storage.columns = rows.columns.iter().cloned().map(Field::from).collect();
        let format = context.file_format(&Table::default(), &storage)?;
        let layout = Layout { format, staging: context.transaction.staging_folder(&folder)? };
        Ok(Self {
            sink: Sink::new(context, layout, &rows),
            rows: execution::prepare(context, rows.plan)?,
            destination: Destination::Directory(folder),
        })
    }
}

fn write_and_commit(context: &Context, jobs: Vec<Job>, mut writes: BTreeMap<TableName, TableWrite>) -> Result<Outcome> {
    context.transaction.finish_listing();
    let (mut changes, mut summary) = (Vec::new(), Vec::new());
    for Job { rows, sink, destination } in jobs {
        let staged = sink.stage(rows.run(), &context.activity)?;
        match destination {
            Destination::Table { name, fixed, mode } => {
                writes.get_mut(&name).map(|write| write.add(&fixed, mode, staged)).transpose()?;
            }
            Destination::Directory(folder) => {
                changes
                    .extend(staged.into_iter().map(|it| Change::Export { staged: it.folder, folder: folder.clone() }));
            }
        }
    }
    for (name, write) in writes {
        summary.push(format!("Loading data to table {name}"));
        write.finish(context, &mut changes, &mut summary)?;
    }
    context.commit(changes)?;
    summary.iter().for_each(|line| context.info(line));
    Ok(Outcome::Done)
}
