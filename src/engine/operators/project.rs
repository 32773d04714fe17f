//! Picks and computes columns.

use std::sync::Arc;

use arrow::array::RecordBatch;
use combdb_kernels::weight;
use datafusion::common::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr_common::physical_expr::fmt_sql;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;

use super::batches::Pace;
use super::once_per_value::remembering;
use super::{Batches, Expression, Operator, Plan, Work};

pub(crate) struct Project(pub Vec<Expression>);

impl Project {
    /// Where a column is in the input, unless it is computed.
    pub fn source_of(&self, column: usize) -> Option<usize> {
        self.0[column].downcast_ref().map(Column::index)
    }

    fn computed(&self) -> Vec<usize> {
        (0..self.0.len()).filter(|column| self.source_of(*column).is_none()).collect()
    }
}

fn evaluate(values: &[Expression], batch: &RecordBatch, work: &Work) -> Result<RecordBatch> {
    let columns = values.iter().map(|value| value.evaluate(batch)?.into_array(batch.num_rows()));
    work.batch(columns.collect::<Result<_>>()?, batch.num_rows())
}

impl Operator for Project {
    fn describe(&self, _: &[Plan]) -> String {
        format!("Compute: {}", self.computed().into_iter().map(|column| fmt_sql(self.0[column].as_ref())).join(", "))
    }

    fn is_shown(&self) -> bool {
        !self.computed().is_empty()
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        let (mut input, schema) = (work.input()?, work.inputs[0].schema());
        let values = self.0.iter().map(|value| remembering(value, &schema)).collect::<Result<Vec<_>>>()?;
        let mut of_any_size = self.computed();
        of_any_size.retain(|column| work.schema.field(*column).data_type().primitive_width().is_none());
        if of_any_size.is_empty() {
            return Ok(input.map(move |batch| evaluate(&values, &batch?, &work)).boxed());
        }
        Ok(work.stream(|work, mut output| async move {
            let mut pace = Pace::START;
            while let Some(batch) = input.try_next().await? {
                let mut start = 0;
                while start < batch.num_rows() {
                    let rows = evaluate(&values, &batch.slice(start, pace.0.min(batch.num_rows() - start)), &work)?;
                    pace.note(rows.num_rows(), of_any_size.iter().map(|column| weight(rows.column(*column))).sum());
                    start += rows.num_rows();
                    output.emit(rows).await;
                }
            }
            Ok(())
        }))
    }
}
