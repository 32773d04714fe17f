//! Yields each row once for each of several sets of keys: the grouping sets, or the arguments of DISTINCT aggregates.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, new_null_array};
use datafusion::common::Result;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use crate::operators::{Batches, Operator, Plan, Work};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Expand {
    /// For each copy, what its columns hold.
    pub copies: Vec<Vec<Cell>>,
    /// The copies that are made of a row of NULLs too, so that their group exists even if there is no input.
    pub seeded: Vec<usize>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Cell {
    Column(usize),
    Null,
    /// A BIGINT.
    Number(i64),
}

fn copy(cells: &[Cell], input: Option<&RecordBatch>, nulls: &[ArrayRef], work: &Work) -> Result<RecordBatch> {
    let rows = input.map_or(1, RecordBatch::num_rows);
    let column = |(cell, nulls): (&Cell, &ArrayRef)| match (*cell, input) {
        (Cell::Column(place), Some(input)) => input.column(place).clone(),
        (Cell::Number(number), _) => Arc::new(Int64Array::from_value(number, rows)),
        _ => nulls.slice(0, rows),
    };
    work.batch(cells.iter().zip(nulls).map(column).collect(), rows)
}

impl Operator for Expand {
    fn describe(&self, _: &[Plan]) -> String {
        format!("Expand: copies={}", self.copies.len())
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        let mut input = work.input()?;
        Ok(work.stream(|work, mut output| async move {
            let nulls_for =
                |rows| Vec::from_iter(work.schema.fields().iter().map(|it| new_null_array(it.data_type(), rows)));
            let mut nulls = nulls_for(1);
            while let Some(batch) = input.try_next().await? {
                if nulls.first().is_some_and(|column| column.len() < batch.num_rows()) {
                    nulls = nulls_for(batch.num_rows());
                }
                for cells in &self.copies {
                    output.emit(copy(cells, Some(&batch), &nulls, &work)?).await;
                }
            }
            for number in self.seeded.iter().filter(|_| work.partition == 0) {
                output.emit(copy(&self.copies[*number], None, &nulls, &work)?).await;
            }
            Ok(())
        }))
    }
}
