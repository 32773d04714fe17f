//! Keeps batches from being too small or too large.

use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use combdb_kernels::{compact_batch, concat_batches, weight};
use datafusion::common::Result;
use datafusion::execution::async_try_stream;
use futures::{StreamExt, TryStreamExt};

use super::Batches;
use super::step::TURN;

/// A batch of wide rows has fewer of them, so that it takes about this much.
pub(super) const BATCH_BYTES: usize = 2 << 20;

pub(super) fn bytes_of(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| weight(column)).sum()
}

/// How many rows make a batch, if so many rows have taken so many bytes.
pub(super) fn rows_per_batch(rows: usize, bytes: usize, most: usize) -> usize {
    (BATCH_BYTES.saturating_mul(rows) / bytes.max(1)).clamp(1, most)
}

pub(super) fn slices(whole: RecordBatch, most_rows: usize) -> impl Iterator<Item = RecordBatch> {
    let rows = whole.num_rows();
    let step = rows_per_batch(rows, bytes_of(&whole), most_rows);
    (0..rows).step_by(step).map(move |start| whole.slice(start, step.min(rows - start)))
}

/// How many rows to compute at a time, where the size of a result is not known beforehand. It starts with few.
pub(super) struct Pace(pub usize);

impl Pace {
    pub const START: Self = Self(16);

    pub fn note(&mut self, rows: usize, bytes: usize) {
        self.0 = rows_per_batch(rows, bytes, self.0.max(32 * rows));
    }

    /// Slows to the rows that fit in one turn.
    pub fn note_time(&mut self, rows: usize, spent: Duration) {
        self.0 = self.0.min((rows as f64 * TURN.div_duration_f64(spent)) as usize).max(1);
    }
}

/// Joins the small batches that a filter or a join leaves. That also copies their strings out of the large buffers
/// that they would keep alive.
pub(crate) struct Coalescer {
    batch_rows: usize,
    pending: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
    /// How many batches have come since the first that is pending.
    waited: usize,
}

impl Coalescer {
    /// A LIMIT above may want no more than the rows that are pending.
    const LONGEST_WAIT: usize = 64;

    pub fn new(batch_rows: usize) -> Self {
        Self { batch_rows, pending: Vec::new(), rows: 0, bytes: 0, waited: 0 }
    }

    /// Returns the batches that are ready.
    pub fn push(&mut self, batch: RecordBatch) -> Result<impl Iterator<Item = RecordBatch> + use<>, ArrowError> {
        if batch.num_rows() > self.batch_rows / 8 {
            return Ok(self.finish()?.into_iter().chain(Some(batch)));
        }
        if batch.num_rows() > 0 {
            let (batch, bytes) = compact_batch(&batch)?;
            (self.rows, self.bytes) = (self.rows + batch.num_rows(), self.bytes + bytes);
            self.pending.push(batch);
        }
        self.waited += usize::from(self.rows > 0);
        let is_due =
            self.rows > self.batch_rows / 2 || self.bytes > BATCH_BYTES / 2 || self.waited > Self::LONGEST_WAIT;
        Ok(if is_due { self.finish()? } else { None }.into_iter().chain(None))
    }

    pub fn finish(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        let Self { pending, .. } = std::mem::replace(self, Self::new(self.batch_rows));
        let schema = pending.first().map(RecordBatch::schema);
        schema.map(|schema| concat_batches(&schema, pending)).transpose()
    }

    pub fn apply(mut self, mut batches: Batches) -> Batches {
        let coalesced = async_try_stream(|mut output| async move {
            while let Some(batch) = batches.try_next().await? {
                for batch in self.push(batch)? {
                    output.emit(batch).await;
                }
            }
            if let Some(batch) = self.finish()? {
                output.emit(batch).await;
            }
            Ok(())
        });
        coalesced.boxed()
    }
}
