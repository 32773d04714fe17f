//! DataFusion's expressions, as the filters that a format applies while it decodes.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Schema, SchemaRef};
use combdb_formats::{Error, RowFilter};
use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};

use crate::Result;
use crate::operators::{Expression, RuntimeFilter, passing};

/// An expression over unqualified columns, ready to be evaluated.
pub(super) fn compile(expr: &Expr, schema: &SchemaRef) -> Result<Arc<dyn PhysicalExpr>> {
    static PROPERTIES: LazyLock<ExecutionProps> = LazyLock::new(ExecutionProps::new);
    let schema = DFSchema::try_from(schema.clone())?;
    Ok(create_physical_expr(expr, &schema, &PROPERTIES, &PhysicalPlanningContext::default())?)
}

pub(super) struct ExpressionFilter {
    columns: Vec<usize>,
    /// Of those columns alone.
    schema: SchemaRef,
    expression: Arc<dyn PhysicalExpr>,
}

impl ExpressionFilter {
    pub fn new(expression: &Arc<dyn PhysicalExpr>, table_schema: &Schema) -> Result<Self> {
        let mut columns: Vec<_> = collect_columns(expression).iter().map(|column| column.index()).collect();
        columns.sort_unstable();
        let schema = Arc::new(table_schema.project(&columns)?);
        Ok(Self { columns, expression: reassign_expr_columns(expression.clone(), &schema)?, schema })
    }
}

impl RowFilter for ExpressionFilter {
    fn columns(&self) -> &[usize] {
        &self.columns
    }

    fn evaluate(&self, columns: &[ArrayRef]) -> combdb_formats::Result<BooleanBuffer> {
        let batch = RecordBatch::try_new(self.schema.clone(), columns.to_vec())?;
        passing(&self.expression, &batch).map_err(as_format_error)
    }
}

fn as_format_error(cause: datafusion::common::DataFusionError) -> Error {
    Error::invalid(crate::Error::from(cause).message())
}

/// What a join or a top-k sort above the scan learns of one of its columns. Rows that fail it may be left out.
#[derive(Clone)]
pub(crate) struct ScanFilter {
    pub column: usize,
    /// What the filter is on, as a function of a batch of just that column. `None` is the column itself.
    pub key: Option<Expression>,
    pub source: Arc<RuntimeFilter>,
}

impl RowFilter for ScanFilter {
    fn columns(&self) -> &[usize] {
        std::slice::from_ref(&self.column)
    }

    fn evaluate(&self, columns: &[ArrayRef]) -> combdb_formats::Result<BooleanBuffer> {
        let keys = match &self.key {
            Some(key) => {
                let batch = RecordBatch::try_from_iter_with_nullable([("value", columns[0].clone(), true)])?;
                key.evaluate(&batch).and_then(|keys| keys.into_array(batch.num_rows())).map_err(as_format_error)?
            }
            None => columns[0].clone(),
        };
        self.source.current().passing(&keys).map_err(as_format_error)
    }

    fn is_optional(&self) -> bool {
        true
    }
}
