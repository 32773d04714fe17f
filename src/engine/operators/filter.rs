//! Keeps the rows that pass a condition.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use combdb_kernels::{set_places, take_batch};
use datafusion::common::Result;
use datafusion::physical_expr_common::physical_expr::fmt_sql;
use futures::StreamExt;

use super::once_per_value::remembering;
use super::{Batches, Coalescer, Expression, Operator, Plan, Work, columns_at};

pub(crate) struct Filter {
    pub condition: Expression,
    /// The columns to yield.
    pub outputs: Vec<usize>,
}

/// The rows for which the condition is true.
pub(crate) fn passing(condition: &Expression, batch: &RecordBatch) -> Result<BooleanBuffer> {
    let verdicts = condition.evaluate(batch)?.into_array(batch.num_rows())?;
    Ok(match (verdicts.as_boolean_opt(), verdicts.nulls()) {
        (Some(verdicts), Some(nulls)) => verdicts.values() & nulls.inner(),
        (Some(verdicts), None) => verdicts.values().clone(),
        (None, _) => BooleanBuffer::new_unset(batch.num_rows()),
    })
}

pub(super) fn only(batch: RecordBatch, rows: &BooleanBuffer) -> Result<RecordBatch> {
    if rows.count_set_bits() == batch.num_rows() { Ok(batch) } else { Ok(take_batch(&batch, &set_places(rows))?) }
}

impl Operator for Filter {
    fn describe(&self, _: &[Plan]) -> String {
        format!("Filter: {}", fmt_sql(self.condition.as_ref()))
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        let condition = remembering(&self.condition, &work.inputs[0].schema())?;
        let (coalescer, input) = (Coalescer::new(work.batch_rows()), work.input()?);
        let filter = move |batch: Result<RecordBatch>| {
            let batch = batch?;
            only(work.batch(columns_at(&batch, &self.outputs), batch.num_rows())?, &passing(&condition, &batch)?)
        };
        Ok(coalescer.apply(input.map(filter).boxed()))
    }
}
