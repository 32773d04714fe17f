//! Repeats each row for every element of an array, and puts the element in the array's place.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use combdb_kernels::{ABSENT, take, take_or_null, weight};
use datafusion::common::Result;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::batches::BATCH_BYTES;
use super::step::Output;
use super::{Batches, Coalescer, Operator, Plan, Work, names_at};

/// Each copy of a larger row is a batch of its own, which shares the row's arrays and maps.
const MOST_COPIED_BYTES: usize = 32 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Explode {
    pub array: usize,
    /// A row whose array is NULL or empty is kept, with a NULL element.
    pub outer: bool,
}

impl Explode {
    fn batch(&self, input: &RecordBatch, rows: &[u32], elements: &[u32], work: &Work) -> Result<RecordBatch> {
        let is_run = |places: &[u32]| places.windows(2).all(|pair| pair[1] == pair[0].wrapping_add(1));
        let (rows_run, elements_run) = (is_run(rows), is_run(elements) && !elements.contains(&ABSENT));
        let column = |(place, column): (usize, &arrow::array::ArrayRef)| match column.as_list_opt::<i32>() {
            Some(lists) if place == self.array && elements_run => {
                Ok(lists.values().slice(elements[0] as usize, rows.len()))
            }
            Some(lists) if place == self.array => take_or_null(lists.values(), elements),
            _ if rows_run => Ok(column.slice(rows[0] as usize, rows.len())),
            _ => take(column, rows),
        };
        work.batch(input.columns().iter().enumerate().map(column).collect::<Result<_, _>>()?, rows.len())
    }

    /// The bytes that each copy of a row takes in nested values. Strings are not copied.
    fn nested_bytes(&self, batch: &RecordBatch, row: usize) -> usize {
        let others =
            batch.columns().iter().enumerate().filter(|(place, it)| *place != self.array && it.data_type().is_nested());
        others.map(|(_, column)| weight(&column.slice(row, 1))).sum()
    }
}

impl Operator for Explode {
    fn describe(&self, inputs: &[Plan]) -> String {
        format!("Explode: {}{}", names_at(&inputs[0], [&self.array]), if self.outer { ", outer" } else { "" })
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        const FEW_COPIES: usize = 16;
        let (mut input, mut coalescer) = (work.input()?, Coalescer::new(work.batch_rows()));
        Ok(work.stream(|work, mut output| async move {
            while let Some(batch) = input.try_next().await? {
                let lists = batch.column(self.array).as_list::<i32>();
                let (mut rows, mut elements, mut bytes) = (Vec::new(), Vec::new(), 0);
                for (row, ends) in lists.offsets().windows(2).enumerate() {
                    let mut own = if lists.is_null(row) { 0..0 } else { ends[0] as u32..ends[1] as u32 };
                    if own.is_empty() && self.outer {
                        rows.push(row as u32);
                        elements.push(ABSENT);
                    }
                    let row_bytes = if own.len() > FEW_COPIES { self.nested_bytes(&batch, row) } else { 0 };
                    while !own.is_empty() {
                        let room = work.batch_rows().saturating_sub(rows.len()).min(BATCH_BYTES / row_bytes.max(1));
                        let is_alone = row_bytes > MOST_COPIED_BYTES;
                        let count = if is_alone { 1 } else { own.len().min(room.max(1)) };
                        elements.extend(own.by_ref().take(count));
                        rows.resize(elements.len(), row as u32);
                        bytes += count * row_bytes;
                        if is_alone || rows.len() >= work.batch_rows() || bytes >= BATCH_BYTES / 2 {
                            let exploded = self.batch(&batch, &rows, &elements, &work)?;
                            let ready: Vec<_> = match is_alone {
                                true => coalescer.finish()?.into_iter().chain([exploded]).collect(),
                                false => coalescer.push(exploded)?.collect(),
                            };
                            emit_all(&mut output, ready).await;
                            (rows, elements, bytes) = Default::default();
                        }
                    }
                }
                if !rows.is_empty() {
                    emit_all(&mut output, coalescer.push(self.batch(&batch, &rows, &elements, &work)?)?).await;
                }
            }
            emit_all(&mut output, coalescer.finish()?).await;
            Ok(())
        }))
    }
}

async fn emit_all(output: &mut Output, batches: impl IntoIterator<Item = RecordBatch>) {
    for batch in batches {
        output.emit(batch).await;
    }
}
