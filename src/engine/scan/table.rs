//! A table as the optimiser sees it, before its files are known.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use combdb_metastore::{Field, Table};
use combdb_planner::Sample;
use combdb_types::Column;
use combdb_types::arrays::arrow_schema;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableSource};

use crate::table::Layout;
use crate::table::iceberg::Iceberg;
use crate::table::undeclared::Undeclared;

/// Its schema is the data columns, the partition columns and the virtual columns.
#[derive(PartialEq)]
pub(crate) struct UnlistedTable {
    pub(super) table: Table,
    pub(super) sample: Option<Sample>,
    /// If the catalog does not hold the table, its partitions and files.
    pub(super) undeclared: Option<Arc<Undeclared>>,
    pub(super) iceberg: Option<Iceberg>,
    schema: SchemaRef,
}

/// Where a filter is applied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Listing,
    Decoding,
    AboveTheScan,
}

impl UnlistedTable {
    pub fn new(
        table: Table,
        sample: Option<Sample>,
        undeclared: Option<Arc<Undeclared>>,
        iceberg: Option<Iceberg>,
    ) -> Self {
        let columns: Vec<Column> =
            table.fields().map(Field::column).chain(Layout::of(&table).virtual_columns()).collect();
        Self { schema: arrow_schema(&columns), table, sample, undeclared, iceberg }
    }

    pub fn partition_columns(&self) -> &[Field] {
        &self.table.partition_columns
    }

    pub(super) fn stage(&self, filter: &Expr) -> Result<Stage> {
        let is_unfit = |expr: &Expr| {
            use Expr::{Exists, InSubquery, OuterReferenceColumn, ScalarSubquery, SetComparison};
            let is_subquery = matches!(expr, Exists(_) | InSubquery(_) | ScalarSubquery(_) | SetComparison(_));
            Ok(is_subquery || matches!(expr, OuterReferenceColumn(..)) || expr.is_volatile_node())
        };
        let columns = filter.column_refs();
        if filter.exists(is_unfit)? {
            return Ok(Stage::AboveTheScan);
        }
        let all_in = |range: Range<usize>| {
            columns.iter().all(|column| self.schema.index_of(&column.name).is_ok_and(|index| range.contains(&index)))
        };
        let data_end = self.table.storage.columns.len();
        Ok(if all_in(data_end..data_end + self.table.partition_columns.len()) {
            Stage::Listing
        } else if all_in(0..data_end) {
            Stage::Decoding
        } else {
            Stage::AboveTheScan
        })
    }
}

impl TableSource for UnlistedTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match self.stage(filter)? {
            Stage::Listing | Stage::Decoding => Ok(TableProviderFilterPushDown::Exact),
            Stage::AboveTheScan => Ok(TableProviderFilterPushDown::Unsupported),
        };
        filters.iter().map(support).collect()
    }
}
