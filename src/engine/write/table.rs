//! All that one statement writes to one table.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use combdb_formats::{Container, SerDe};
use combdb_functions::Typed;
use combdb_metastore::{Change, Partition, Properties, Storage, Table, unix_time};
use combdb_planner::WritePlan;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};

use super::sink::Staged;
use super::{Layout, Sink};
use crate::catalog::bucketing_version;
use crate::context::Context;
use crate::statistics::Statistics;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Append,
    Overwrite,
}

pub(crate) struct TableWrite {
    pub table: Table,
    /// The table is created by this statement.
    is_new: bool,
    /// By partition values; a table without partitions has one entry, under none.
    folders: BTreeMap<Vec<String>, (Mode, Vec<Staged>)>,
}

/// Makes the plan number each row's bucket, and sort the rows as the table says.
pub(crate) fn bucketed(context: &Context, table: &Table, mut rows: WritePlan) -> Result<WritePlan> {
    let Some(buckets) = &table.storage.buckets else { return Ok(rows) };
    let mut fields: Vec<_> = rows.plan.schema().columns().into_iter().map(Expr::Column).collect();
    fields.truncate(rows.columns.len() + rows.dynamic_columns.len());
    let column = |name: &String| {
        let position = rows.columns.iter().position(|column| column.name == *name);
        let missing =
            || Error::semantic(format!("{} is bucketed by {name}, which is not one of its columns", table.name));
        position.map(|at| Typed::new(fields[at].clone(), rows.columns[at].ty.clone())).ok_or_else(missing)
    };
    let keys = buckets.columns.iter().map(column).collect::<Result<_>>()?;
    let number = combdb_functions::bucket(keys, buckets.count, bucketing_version(table), &context.environment())?;
    let order = buckets.sorted_by.iter().map(|key| Ok(column(&key.name)?.expr.sort(key.ascending, key.ascending)));
    let order = order.collect::<Result<Vec<_>>>()?;
    let plan = LogicalPlanBuilder::from(rows.plan);
    let plan = if order.is_empty() { plan } else { plan.sort(order)? };
    rows.plan = plan.project(fields.iter().cloned().chain([number.expr.alias("bucket number")]))?.build()?;
    rows.reducers = Some(buckets.count);
    Ok(rows)
}

impl TableWrite {
    pub fn existing(table: Table) -> Self {
        Self { table, is_new: false, folders: BTreeMap::new() }
    }

    pub fn creating(table: Table) -> Self {
        Self { is_new: true, ..Self::existing(table) }
    }

    /// Where the rows of one INSERT go. `fixed` are the values of its static partition columns.
    pub fn sink(&self, context: &Context, rows: &WritePlan, fixed: &[String], mode: Mode) -> Result<Sink> {
        let table = &self.table;
        let layout = |storage: &Storage, folder: &Path| -> Result<Layout> {
            let format = context.file_format(table, storage)?;
            format.validate()?;
            Ok(Layout { format, staging: context.transaction.staging_folder(folder)? })
        };
        let mut exceptions = Vec::new();
        for partition in self.partitions_under(context, fixed)? {
            let storage = self.storage_for(&partition, mode);
            if storage != table.storage || !partition.location.starts_with(&table.location) {
                exceptions.push((partition.values[fixed.len()..].to_vec(), layout(&storage, &partition.location)?));
            }
        }
        Ok(Sink { exceptions, ..Sink::new(context, layout(&table.storage, &table.location)?, rows) })
    }

    pub fn add(&mut self, fixed: &[String], mode: Mode, staged: Vec<Staged>) -> Result<()> {
        for staged in staged {
            let values = [fixed, &staged.dynamic_values].concat();
            let (first_mode, folders) = self.folders.entry(values).or_insert((mode, Vec::new()));
            if !folders.is_empty() && [mode, *first_mode].contains(&Mode::Overwrite) {
                let message = format!("The same output cannot be present multiple times: {}", self.table.name);
                return Err(Error::semantic(message).with_code(10087));
            }
            folders.push(staged);
        }
        Ok(())
    }

    /// Files that come in as they are, for the partition with these values.
    pub fn add_loaded(&mut self, values: Vec<String>, mode: Mode, staged: Vec<Staged>) {
        self.folders.insert(values, (mode, staged));
    }

    /// Appends what is to be committed to `changes`, and Hive's lines about it to `summary`.
    pub fn finish(mut self, context: &Context, changes: &mut Vec<Change>, summary: &mut Vec<String>) -> Result<()> {
        let (mut moves, mut partitions) = (Vec::new(), Vec::new());
        for (values, (mode, staged)) in std::mem::take(&mut self.folders) {
            let statistics = if values.is_empty() {
                let mut properties = self.table.properties.clone();
                let statistics = self.fill(&self.table.location, &mut properties, mode, staged, &mut moves)?;
                self.table.properties = properties;
                statistics
            } else {
                let known =
                    if self.is_new { None } else { context.session.metastore.partition(&self.table, &values)? };
                let mut partition = known.unwrap_or_else(|| self.table.new_partition(values.clone()));
                self.check_old_files_stay_readable(&partition, mode)?;
                partition.storage = self.storage_for(&partition, mode);
                let statistics = self.fill(&partition.location, &mut partition.properties, mode, staged, &mut moves)?;
                partitions.push(partition);
                statistics
            };
            summary.push(statistics.describe(&self.table, &values));
        }
        let name = self.table.name.clone();
        if self.is_new {
            changes.push(Change::CreateTable(self.table));
        } else if !self.table.is_partitioned() {
            changes.push(Change::AlterTable { name: name.clone(), table: self.table });
        }
        changes.extend(moves);
        changes.extend((!partitions.is_empty()).then_some(Change::PutPartitions { table: name, partitions }));
        Ok(())
    }

    fn fill(
        &self,
        folder: &Path,
        properties: &mut Properties,
        mode: Mode,
        staged: Vec<Staged>,
        moves: &mut Vec<Change>,
    ) -> Result<Statistics> {
        let kept = if mode == Mode::Append { Statistics::of_folder(folder, properties)? } else { Statistics::EMPTY };
        if kept.bytes > 0 && self.is_new {
            return Err(Error::semantic(format!(
                "CREATE-TABLE-AS-SELECT cannot create a table in {}, which already holds files",
                folder.display()
            )));
        }
        if kept.bytes > 0 && self.table.has_flag("immutable") {
            let message = format!("Inserting into a non-empty immutable table is not allowed: {}", self.table.name);
            return Err(Error::semantic(message).with_code(10256));
        }
        let statistics = staged.iter().fold(kept, |total, staged| total.plus(staged.statistics));
        // A loaded file has no row count, and nothing but its name says which bucket it holds.
        if kept.is_bucketed(&self.table, properties) && staged.iter().all(|staged| staged.statistics.rows.is_some()) {
            statistics.record_as_bucketed(&self.table, properties);
        }
        statistics.record(properties);
        properties.insert("transient_lastDdlTime".to_owned(), unix_time().to_string());
        if mode == Mode::Overwrite {
            moves.push(Change::EmptyFolder { folder: folder.to_owned(), purge: self.table.has_flag("auto.purge") });
        }
        let add = |staged: Staged| Change::AddFiles { staged: staged.folder, folder: folder.to_owned() };
        moves.extend(staged.into_iter().map(add));
        Ok(statistics)
    }

    /// The existing partitions that the insert could reach.
    fn partitions_under(&self, context: &Context, fixed: &[String]) -> Result<Vec<Partition>> {
        let metastore = &context.session.metastore;
        if self.is_new || !self.table.is_partitioned() {
            return Ok(Vec::new());
        }
        if fixed.len() == self.table.partition_columns.len() {
            return Ok(metastore.partition(&self.table, fixed)?.into_iter().collect());
        }
        let mut values = metastore.partition_values(&self.table)?;
        values.retain(|values| values.starts_with(fixed));
        Ok(metastore.partitions(&self.table, &values)?)
    }

    /// Files that are added share their folder's format. They have the table's columns, so that no value is dropped.
    fn storage_for(&self, partition: &Partition, mode: Mode) -> Arc<Storage> {
        if mode == Mode::Overwrite || partition.storage == self.table.storage {
            return self.table.storage.clone();
        }
        Arc::new(Storage { columns: self.table.storage.columns.clone(), ..(*partition.storage).clone() })
    }

    /// The binary SerDes store no types, so their files cannot be read under other ones.
    fn check_old_files_stay_readable(&self, partition: &Partition, mode: Mode) -> Result<()> {
        let (old, new) = (&partition.storage, &self.table.storage);
        let changed = old.columns.iter().zip(&new.columns).find(|(old, new)| old.ty != new.ty);
        let serde = SerDe::from_class(&old.serde)?;
        let has_no_types = matches!(serde, SerDe::LazyBinary | SerDe::LazyBinaryColumnar);
        let Some((was, is)) = changed.filter(|_| mode == Mode::Append && has_no_types) else { return Ok(()) };
        Err(Error::semantic(format!(
            "partition {} of {} holds {} files in which {} is {}, and now it is {}: rewrite the partition with INSERT \
             OVERWRITE before adding to it",
            self.table.partition_name(&partition.values),
            self.table.name,
            Container::from_input_format(&old.input_format)?.name(),
            is.name,
            was.ty,
            is.ty
        )))
    }
}

impl Sink {
    pub fn new(context: &Context, layout: Layout, rows: &WritePlan) -> Self {
        let settings = &context.session.settings;
        Self {
            layout,
            exceptions: Vec::new(),
            dynamic_columns: rows.dynamic_columns.clone(),
            files: rows.reducers,
            most_partitions: settings
                .number("hive.exec.max.dynamic.partitions")
                .map_or(usize::MAX, |most| most as usize),
            memory: (settings.memory_limit() / 2).min(384 << 20),
        }
    }
}
