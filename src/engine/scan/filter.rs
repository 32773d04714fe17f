//! DataFusion's expressions, as the filters that a format applies while it decodes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::prep_null_mask_filter;
use arrow::datatypes::{Schema, SchemaRef};
use combdb_formats::{Error, RowFilter};
use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};

use crate::Result;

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
        let verdicts = self.expression.evaluate(&batch).and_then(|value| value.into_array(batch.num_rows()));
        let verdicts = verdicts.map_err(|cause| Error::invalid(crate::Error::from(cause).message()))?;
        Ok(match verdicts.as_boolean_opt() {
            Some(verdicts) if verdicts.null_count() == 0 => verdicts.values().clone(),
            Some(verdicts) => prep_null_mask_filter(verdicts).values().clone(),
            None => BooleanBuffer::new_unset(batch.num_rows()),
        })
    }
}

/// A filter that something above the scan applies anyway. It gives up once it is seen to pass most rows.
pub(super) struct OptionalFilter {
    filter: ExpressionFilter,
    seen: AtomicUsize,
    passed: AtomicUsize,
}

impl OptionalFilter {
    const TRIAL_ROWS: usize = 16_384;

    pub fn new(filter: ExpressionFilter) -> Self {
        Self { filter, seen: AtomicUsize::new(0), passed: AtomicUsize::new(0) }
    }
}

impl RowFilter for OptionalFilter {
    fn columns(&self) -> &[usize] {
        self.filter.columns()
    }

    fn evaluate(&self, columns: &[ArrayRef]) -> combdb_formats::Result<BooleanBuffer> {
        let seen = self.seen.load(Relaxed);
        if seen >= Self::TRIAL_ROWS && self.passed.load(Relaxed) > seen / 2 {
            return Ok(BooleanBuffer::new_set(columns.first().map_or(0, |column| column.len())));
        }
        let verdicts = self.filter.evaluate(columns)?;
        self.seen.fetch_add(verdicts.len(), Relaxed);
        self.passed.fetch_add(verdicts.count_set_bits(), Relaxed);
        Ok(verdicts)
    }
}
