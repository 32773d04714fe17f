//! Finds the files that a scan must read. Nothing is cached: the folder's listing is the truth.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use arrow::array::AsArray;
use arrow::datatypes::SchemaRef;
use combdb_formats::{Container, FileFormat, Watch};
use combdb_fs::{FileSystem, Location, map_files};
use combdb_functions::bucket_numbers;
use combdb_iceberg::plan_scan;
use combdb_metastore::{Field, Partition, Storage, Table};
use combdb_planner::Sample;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan, TableSource};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::utils::{Guarantee, LiteralGuarantee, collect_columns};

use super::filter::compile;
use super::table::{Stage, UnlistedTable};
use super::{Spread, condition, predicate};
use crate::base::{Activity, Statement};
use crate::operators::passing;
use crate::table::acid::bucket_of;
use crate::table::iceberg::Iceberg;
use crate::table::undeclared::Undeclared;
use crate::table::{
    Layout, RowFile, Statistics, Versioning, analyzed, bucketing_version, file_format, foreign, partitions,
};
use crate::{Error, Result};

/// A scan whose files are known.
pub(crate) struct ListedTable {
    pub(super) table: Table,
    pub(super) schema: SchemaRef,
    pub(super) sample: Option<Sample>,
    /// On the data columns.
    pub(super) filters: Vec<Arc<dyn PhysicalExpr>>,
    pub(super) folders: Vec<Folder>,
    /// Before pruning, unless the catalog has pruned them.
    pub(super) partition_count: Option<usize>,
    pub(super) wants_only_bounds: AtomicBool,
    pub(super) watch: Option<Watch>,
    pub(super) profile: OnceLock<(f64, Vec<Spread>)>,
    /// The data columns that are yielded or filtered on.
    pub(super) read_columns: Vec<usize>,
    pub(super) activity: Arc<Activity>,
}

/// A partition, or all of a table that has none.
pub(super) struct Folder {
    pub format: Arc<FileFormat>,
    pub values: Arc<[ScalarValue]>,
    /// The same, as the catalog spells them.
    texts: Vec<String>,
    /// Without the empty ones.
    pub files: Vec<RowFile>,
    pub rows: Option<u64>,
    /// What ANALYZE has stored of its columns.
    pub analyzed: Option<String>,
}

impl TableSource for ListedTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

/// Lists every table that an optimised plan scans. Also returns the size of all their files.
pub(crate) fn list_tables(statement: &Statement, plan: LogicalPlan) -> Result<(LogicalPlan, u64)> {
    let (files, mut tables) = (statement.files().with_listed(&whole_remote_tables(&plan)?)?, Vec::new());
    let has_join =
        statement.metastore.hive().is_some() && plan.exists(|node| Ok(matches!(node, LogicalPlan::Join(_))))?;
    let plan = plan.transform_up_with_subqueries(|node| {
        if let LogicalPlan::Aggregate(aggregate) = &node
            && statement.config.optimizes
        {
            super::bounds::mark_scan(aggregate);
        }
        let LogicalPlan::TableScan(mut scan) = node else { return Ok(Transformed::no(node)) };
        if let Some(unlisted) = (scan.source.as_ref() as &dyn Any).downcast_ref() {
            let mut listed = ListedTable::new(statement, &files, unlisted, &scan)?;
            if has_join && unlisted.undeclared.is_none() && unlisted.iceberg.is_none() {
                listed.take_column_statistics(statement)?;
            }
            let listed = Arc::new(listed);
            tables.push(listed.clone());
            scan.source = listed;
        }
        Ok(Transformed::yes(LogicalPlan::TableScan(scan)))
    });
    let plan = plan.data()?;
    // Joins are ordered by these estimates, each of which may wait for a footer.
    let remote: Vec<_> = tables.iter().filter(|it| tables.len() > 1 && it.table.location.is_remote()).collect();
    map_files(&remote, |it| &it.table.location, |it| Ok::<_, Error>(it.profile().0))?;
    Ok((plan, tables.iter().map(|table| table.bytes()).sum()))
}

/// The folders that can be listed together, before any filter is looked at.
fn whole_remote_tables(plan: &LogicalPlan) -> Result<Vec<Location>> {
    let mut folders = Vec::new();
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node
            && let Some(UnlistedTable { table, undeclared: None, iceberg: None, .. }) =
                (scan.source.as_ref() as &dyn Any).downcast_ref()
            && table.location.is_remote()
            && !table.is_partitioned()
        {
            folders.push(table.location.clone());
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(folders)
}

impl ListedTable {
    pub fn of(source: &Arc<dyn TableSource>) -> Option<&Self> {
        (source.as_ref() as &dyn Any).downcast_ref()
    }

    pub fn bytes(&self) -> u64 {
        self.folders.iter().map(Folder::bytes).sum()
    }

    /// Whether the listing has already applied this filter.
    pub fn is_on_partitions(&self, filter: &Expr) -> bool {
        let is_partition_column = |name: &str| self.table.partition_columns.iter().any(|column| column.name == name);
        filter.column_refs().iter().all(|column| is_partition_column(&column.name))
    }

    /// From a Hive metastore, for the first folder.
    fn take_column_statistics(&mut self, statement: &Statement) -> Result<()> {
        let Some(Folder { texts, rows: Some(rows), analyzed: analyzed @ None, .. }) = self.folders.first_mut() else {
            return Ok(());
        };
        let names =
            Vec::from_iter(self.read_columns.iter().map(|place| self.table.storage.columns[*place].name.clone()));
        if !names.is_empty() {
            *analyzed =
                analyzed::from_metastore(*rows, statement.metastore.column_statistics(&self.table, texts, &names)?);
        }
        Ok(())
    }

    fn new(statement: &Statement, files: &FileSystem, unlisted: &UnlistedTable, scan: &TableScan) -> Result<Self> {
        let (table, schema) = (unlisted.table.clone(), unlisted.schema());
        let (mut on_partitions, mut on_rows) = (Vec::new(), Vec::new());
        for filter in unnormalize_cols(scan.filters.iter().cloned()) {
            match unlisted.stage(&filter)? {
                Stage::Listing => on_partitions.push(filter),
                Stage::Decoding | Stage::AboveTheScan => on_rows.push(compile(&filter, &schema)?),
            }
        }
        let (undeclared, buckets) = (unlisted.undeclared.as_deref(), wanted_buckets(&table, &on_rows)?);
        let mut lister = Lister { statement, table: &table, undeclared, buckets, formats: vec![] };
        let (folders, partition_count) = match &unlisted.iceberg {
            Some(iceberg) => (iceberg_folders(statement, iceberg, &on_partitions, &on_rows)?, None),
            None => lister.partitions(files, &on_partitions)?,
        };
        let filtered = on_rows.iter().flat_map(collect_columns).map(|column| column.index());
        let read: BTreeSet<_> = filtered.chain(scan.projection.iter().flatten().copied()).collect();
        Ok(Self {
            read_columns: read.range(..table.storage.columns.len()).copied().collect(),
            table,
            schema,
            sample: unlisted.sample,
            filters: on_rows,
            folders,
            partition_count,
            wants_only_bounds: AtomicBool::new(false),
            watch: undeclared.and_then(|found| found.guess.clone()).map(Watch::Check),
            profile: OnceLock::new(),
            activity: statement.activity.clone(),
        })
    }
}

impl Folder {
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|(file, _)| file.size).sum()
    }
}

/// One for each format among the files that the filters leave. The `constant` filters name no column.
fn iceberg_folders(
    statement: &Statement,
    iceberg: &Iceberg,
    constant: &[Expr],
    filters: &[Arc<dyn PhysicalExpr>],
) -> Result<Vec<Folder>> {
    let one_row = partitions::typed_values(&iceberg.table, &[Vec::new()], statement.config.text_rules)?;
    for filter in constant {
        if !passing(&compile(filter, &one_row.schema())?, &one_row)?.value(0) {
            return Ok(Vec::new());
        }
    }
    let (formats, predicate) =
        (iceberg.formats(statement)?, predicate::all(filters.iter().filter_map(predicate::implied_by)));
    let plan = plan_scan(&iceberg.metadata, &iceberg.files, iceberg.state()?, &formats, predicate.as_ref())?;
    let mut folders: Vec<Folder> = Vec::new();
    for file in plan.files {
        statement.activity.check_cancelled()?;
        let place = folders.iter().position(|folder| folder.format.container == file.container).unwrap_or_else(|| {
            let (format, (values, texts, files, analyzed)) =
                (formats.for_reading(file.container, &plan.fields), Default::default());
            folders.push(Folder { format: Arc::new(format), values, texts, files, rows: Some(0), analyzed });
            folders.len() - 1
        });
        let folder = &mut folders[place];
        folder.rows = folder.rows.map(|rows| rows.saturating_add(file.rows));
        let (listed, file) = iceberg.files.for_scan(file)?;
        folder.files.push((listed, Some(Versioning::Iceberg(file))));
    }
    Ok(folders)
}

struct Lister<'a> {
    statement: &'a Statement,
    table: &'a Table,
    undeclared: Option<&'a Undeclared>,
    /// The only buckets that can hold a row that passes the filters.
    buckets: Option<BTreeSet<usize>>,
    formats: Vec<(Arc<Storage>, Arc<FileFormat>)>,
}

impl Lister<'_> {
    /// Those that pass every filter. Filters name the partition columns, without a qualifier.
    fn matching(&self, mut all: Vec<Vec<String>>, filters: &[Expr]) -> Result<Vec<Partition>> {
        for filter in filters {
            let values = partitions::typed_values(self.table, &all, self.statement.config.text_rules)?;
            let verdicts = compile(filter, &values.schema())?.evaluate(&values)?.into_array(all.len())?;
            let mut verdicts = verdicts.as_boolean_opt().into_iter().flatten();
            all.retain(|_| verdicts.next() == Some(Some(true)));
        }
        match self.undeclared {
            Some(found) => Ok(all.iter().map(|values| found.partitions[values].0.clone()).collect()),
            None => partitions::with_values(&self.statement.metastore, self.table, &all),
        }
    }

    fn partitions(&mut self, files: &FileSystem, filters: &[Expr]) -> Result<(Vec<Folder>, Option<usize>)> {
        let (metastore, table) = (&self.statement.metastore, self.table);
        let counted = |all: Vec<_>| (Some(all.len()), all);
        let (count, candidates) = match self.undeclared {
            Some(found) => counted(found.partitions.keys().cloned().collect()),
            None => match metastore.values_meeting(table, &condition::implied_by(table, filters))? {
                Some(some) => (None, some),
                None => counted(partitions::all_values(metastore, table)?),
            },
        };
        let wanted = self.matching(candidates, filters)?;
        let texts: Vec<_> = wanted.iter().map(|partition| partition.values.clone()).collect();
        let typed = partitions::typed_values(self.table, &texts, self.statement.config.text_rules)?;
        let unlisted = if self.listed_files().is_some() { &[][..] } else { &wanted };
        self.statement.transaction.will_use(unlisted.iter().map(|partition| &partition.location))?;
        let listed = files.with_listed(unlisted.iter().map(|partition| &partition.location))?;
        if self.undeclared.is_none() {
            foreign::check_read(&listed, self.table, &wanted)?;
        }
        let mut folders = Vec::with_capacity(wanted.len());
        for (row, partition) in wanted.iter().enumerate() {
            let values = typed.columns().iter().map(|column| ScalarValue::try_from_array(column, row));
            folders.push(self.folder(&listed, partition, values.collect::<Result<_, _>>()?)?);
        }
        Ok((folders, count))
    }

    /// A glob has chosen these files, and its folders may hold others. Bases and deltas need a look of their own.
    fn listed_files(&self) -> Option<&Undeclared> {
        self.undeclared.filter(|_| !Layout::of(self.table).is_transactional())
    }

    fn folder(
        &mut self,
        file_system: &FileSystem,
        partition: &Partition,
        values: Arc<[ScalarValue]>,
    ) -> Result<Folder> {
        self.statement.activity.check_cancelled()?;
        let (storage, recorded) = (&partition.storage, &partition.properties);
        let (listed, mut files) = match self.listed_files() {
            Some(found) => Layout::with_row_files(found.partitions[&partition.values].1.clone()),
            None => Layout::files(self.statement, file_system, self.table, partition)?,
        };
        let statistics = Statistics::likely(&listed, recorded);
        if let Some(buckets) = &self.buckets
            && storage.buckets == self.table.storage.buckets
            && (self.statement.config.prunes_loaded_buckets || statistics.is_bucketed(self.table, recorded))
        {
            files.retain(|(file, _)| bucket_of(file).is_none_or(|bucket| buckets.contains(&bucket)));
        }
        let analyzed = recorded.get(analyzed::KEY).cloned();
        let texts = partition.values.clone();
        Ok(Folder { format: self.format(storage)?, values, texts, files, rows: statistics.rows, analyzed })
    }

    fn format(&mut self, storage: &Arc<Storage>) -> Result<Arc<FileFormat>> {
        if let Some((_, format)) = self.formats.iter().find(|(known, _)| known == storage) {
            return Ok(format.clone());
        }
        let mut format = file_format(self.statement, self.table, storage)?;
        // These files describe themselves, and Hive matches them straight to the table.
        if matches!(format.container, Container::Orc | Container::Avro) {
            format.columns = self.table.storage.columns.iter().map(Field::column).collect();
        }
        self.formats.push((storage.clone(), Arc::new(format)));
        self.format(storage)
    }
}

/// The buckets of the values to which the filters hold every bucket column.
fn wanted_buckets(table: &Table, filters: &[Arc<dyn PhysicalExpr>]) -> Result<Option<BTreeSet<usize>>> {
    const MOST_KEYS: usize = 10_000;
    let Some(buckets) = &table.storage.buckets else { return Ok(None) };
    let guarantees: Vec<_> = filters.iter().flat_map(LiteralGuarantee::analyze).collect();
    let mut choices = Vec::new();
    for name in &buckets.columns {
        let held = guarantees.iter().find(|held| held.guarantee == Guarantee::In && held.column.name == *name);
        match (held, table.storage.columns.iter().find(|column| column.name == *name)) {
            (Some(held), Some(column)) => choices.push((Vec::from_iter(&held.literals), &column.ty)),
            _ => return Ok(None),
        }
    }
    let key_count = choices.iter().fold(1, |count: usize, (values, _)| count.saturating_mul(values.len()));
    if !(1..=MOST_KEYS).contains(&key_count) {
        return Ok(None);
    }
    let (mut keys, mut stride) = (Vec::new(), 1);
    for (values, ty) in choices {
        let column = (0..key_count).map(|key| values[key / stride % values.len()].clone());
        keys.push((ScalarValue::iter_to_array(column)?, ty.clone()));
        stride *= values.len();
    }
    let numbers = bucket_numbers(&keys, buckets.count, bucketing_version(table))?;
    Ok(Some(numbers.values().iter().map(|number| *number as usize).collect()))
}
