//! The one `FileSource`, for every format.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::SchemaRef;
use combdb_types::Column;
use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNodeIterator, TreeNodeRecursion};
use datafusion::datasource::physical_plan::{FileOpener, FileScanConfig, FileScanConfigBuilder, FileSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, expressions};
use datafusion::physical_expr_common::physical_expr::fmt_sql;
use datafusion::physical_plan::DisplayFormatType;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use object_store::ObjectStore;

use super::ahead::ReadAhead;
use super::opener::SplitOpener;
use crate::base::Activity;
use crate::operators::Plan;

/// What to read from each split. It holds no handle to the catalog: a split brings its own format and partition values.
#[derive(Clone)]
pub(crate) struct TableFiles {
    summary: String,
    schema: TableSchema,
    /// The first columns of the schema. The rest are constant within a file, except for those after the file's name.
    pub data_columns: Arc<[Column]>,
    /// Only columns.
    pub projection: ProjectionExprs,
    pub filters: Vec<Arc<dyn PhysicalExpr>>,
    /// Conditions that a join or a top-k sort above will learn as it runs. Rows that fail them may be left out.
    pub dynamic_filters: Vec<Arc<dyn PhysicalExpr>>,
    /// As in [`combdb_formats::Scan`].
    pub wants_only_bounds: bool,
    pub activity: Arc<Activity>,
    pub(super) ahead: Arc<OnceLock<ReadAhead>>,
    metrics: ExecutionPlanMetricsSet,
}

impl TableFiles {
    pub fn new(
        summary: String,
        schema: &SchemaRef,
        data_columns: Arc<[Column]>,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        activity: Arc<Activity>,
    ) -> Self {
        Self {
            summary,
            schema: schema.into(),
            data_columns,
            projection: ProjectionExprs::from_indices(&Vec::from_iter(0..schema.fields().len()), schema),
            filters,
            dynamic_filters: Vec::new(),
            wants_only_bounds: false,
            activity,
            ahead: Arc::default(),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }
}

/// The splits of a node that scans a table.
pub(crate) fn config_of(node: &Plan) -> Option<&FileScanConfig> {
    node.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref()
}

/// What a node that scans a table reads from them.
pub(crate) fn files_of(node: &Plan) -> Option<&TableFiles> {
    config_of(node)?.file_source().downcast_ref()
}

/// The scan with one more of [`TableFiles::dynamic_filters`], unless it stops at a number of rows.
pub(crate) fn with_runtime_filter(node: &Plan, filter: Arc<dyn PhysicalExpr>) -> Option<Plan> {
    let (config, mut files) = (config_of(node).filter(|config| config.limit.is_none())?, files_of(node)?.clone());
    files.dynamic_filters.push(filter);
    let config = FileScanConfigBuilder::from(config.clone()).with_source(Arc::new(files));
    Some(DataSourceExec::from_data_source(config.build()))
}

impl FileSource for TableFiles {
    fn create_file_opener(
        &self,
        _: Arc<dyn ObjectStore>,
        config: &FileScanConfig,
        _partition: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        Ok(Arc::new(SplitOpener::new(self.clone(), config)?))
    }

    fn table_schema(&self) -> &TableSchema {
        &self.schema
    }

    fn with_batch_size(&self, _rows: usize) -> Arc<dyn FileSource> {
        Arc::new(self.clone())
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.projection)
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        "hive"
    }

    fn fmt_extra(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let schema = self.schema.table_schema();
        let filtered = self.filters.iter().flat_map(collect_columns).map(|column| column.index());
        let read: BTreeSet<_> = filtered.chain(self.projection.column_indices()).collect();
        let columns: Vec<_> = read.into_iter().map(|column| schema.field(column).name().as_str()).collect();
        write!(f, "{}, columns=[{}]", self.summary, columns.join(", "))?;
        let filters: Vec<_> = self.filters.iter().map(|filter| fmt_sql(filter.as_ref()).to_string()).collect();
        if filters.is_empty() { Ok(()) } else { write!(f, ", filters=[{}]", filters.join(", ")) }
    }

    /// Whether a file may be cut depends on its codec, so the splits are fixed when the plan is made.
    fn supports_repartitioning(&self) -> bool {
        false
    }

    fn try_pushdown_projection(&self, projection: &ProjectionExprs) -> Result<Option<Arc<dyn FileSource>>> {
        if !projection.expr_iter().all(|expr| expr.is::<expressions::Column>()) {
            return Ok(None);
        }
        Ok(Some(Arc::new(Self { projection: self.projection.try_merge(projection)?, ..self.clone() })))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let projected = self.projection.iter().map(|column| &column.expr);
        self.filters.iter().chain(&self.dynamic_filters).chain(projected).apply_until_stop(visit)
    }
}
