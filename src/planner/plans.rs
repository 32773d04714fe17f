//! What the binder hands to the engine.

use std::sync::Arc;

use combdb_types::{Column, HiveType};
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::{LogicalPlan, TableScanBuilder, TableSource};

use crate::Result;

/// The name under which the branches of a multi-insert scan their shared source.
pub const SHARED_SOURCE: &str = "shared source";

pub struct QueryPlan {
    /// Its fields are `columns`, by position; their names are internal.
    pub plan: LogicalPlan,
    pub columns: Vec<OutputColumn>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OutputColumn {
    /// The name that CREATE TABLE AS gives it: `name`, `_c1`.
    pub name: String,
    /// The name in a header line: `users.name`.
    pub label: String,
    pub ty: HiveType,
}

/// The rows for one table or directory.
pub struct WritePlan {
    /// Its fields are, by position: `columns`, `dynamic_columns`, and with `reducers` one INT more.
    pub plan: LogicalPlan,
    pub columns: Vec<Column>,
    /// The last of the table's partition columns, whose values come with each row.
    pub dynamic_columns: Vec<Column>,
    /// DISTRIBUTE BY under `mapreduce.job.reduces`: the last field numbers each row's file, from 0 to below this.
    pub reducers: Option<u32>,
    /// The query has a DISTRIBUTE BY, so rows with equal keys belong in one file.
    pub is_distributed: bool,
}

impl WritePlan {
    /// Gives a branch of a multi-insert the rows of [`InsertPlan::shared`]. `rows` has exactly that plan's schema.
    pub fn read_shared_from(mut self, rows: &Arc<dyn TableSource>) -> Result<Self> {
        let replace = |plan| match plan {
            LogicalPlan::TableScan(scan) if scan.table_name.table() == SHARED_SOURCE => {
                let scan = TableScanBuilder::new(scan.table_name, Arc::clone(rows)).build()?;
                Ok(Transformed::yes(LogicalPlan::TableScan(scan)))
            }
            other => Ok(Transformed::no(other)),
        };
        self.plan = self.plan.transform_up(replace)?.data;
        Ok(self)
    }
}

pub struct InsertPlan {
    /// The FROM of a multi-insert, cut to the columns and rows that some branch needs. It is to be run once; a branch
    /// may scan the result more than once.
    pub shared: Option<LogicalPlan>,
    pub branches: Vec<WritePlan>,
}

pub struct ViewDefinition {
    /// The query with each `*` written out, so that it means the same whatever columns its tables gain.
    pub expanded_text: String,
    /// The same with a database before each table, for engines that have no record of the current one.
    pub qualified_text: String,
    pub columns: Vec<Column>,
}
