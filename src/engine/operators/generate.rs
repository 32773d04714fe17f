//! Runs a Java table function, and repeats each row for every row that the function makes of it.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, new_null_array};
use combdb_java::{Call, Forwarded};
use combdb_kernels::take;
use datafusion::common::Result;
use futures::TryStreamExt;

use super::step::Output;
use super::{Batches, Operator, Plan, Work};
use crate::Error;

/// It has one partition, so that the function sees all rows in turn and is closed once.
pub(crate) struct Generate {
    pub call: Arc<Call>,
    /// A struct whose fields after the first are the function's arguments. Its rows take this column's place.
    pub arguments: usize,
    /// A row of which the function makes none is kept, with NULL.
    pub outer: bool,
}

impl Generate {
    async fn emit(
        &self,
        first: combdb_java::Result<Forwarded>,
        input: &RecordBatch,
        work: &Work,
        output: &mut Output,
    ) -> Result<()> {
        let mut next = first;
        loop {
            let Forwarded { sources, rows, has_more } = next.map_err(Error::execution)?;
            if !sources.is_empty() {
                let column =
                    |(place, column)| if place == self.arguments { Ok(rows.clone()) } else { take(column, &sources) };
                let columns = input.columns().iter().enumerate().map(column).collect::<Result<_, _>>()?;
                for batch in super::batches::slices(work.batch(columns, sources.len())?, work.batch_rows()) {
                    output.emit(batch).await;
                }
            }
            if !has_more {
                return Ok(());
            }
            next = self.call.resume(input.num_rows());
        }
    }
}

impl Operator for Generate {
    fn describe(&self, _: &[Plan]) -> String {
        format!("Java table function: {}{}", self.call.class.name, if self.outer { ", outer" } else { "" })
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        let mut input = work.input()?;
        Ok(work.stream(|work, mut output| async move {
            // As in Hive, the rows of close() are joined to the last row.
            let nulls = work.schema.fields().iter().map(|field| new_null_array(field.data_type(), 1));
            let mut last = work.batch(nulls.collect(), 1)?;
            while let Some(batch) = input.try_next().await? {
                let Some(last_row) = batch.num_rows().checked_sub(1) else { continue };
                let arguments = &batch.column(self.arguments).as_struct().columns()[1..];
                self.emit(self.call.process(arguments, batch.num_rows(), self.outer), &batch, &work, &mut output)
                    .await?;
                last = batch.slice(last_row, 1);
            }
            self.emit(self.call.close(), &last, &work, &mut output).await
        }))
    }
}
