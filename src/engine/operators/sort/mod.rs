//! Sorts each partition. Rows that tie keep their order.
//!
//! When memory runs out, the rows so far are sorted and spilled as a run, and the runs are merged at the end. Under a
//! LIMIT, all but the first rows are dropped from time to time, and later rows that sort after those are not kept.

mod leaders;
mod merge;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::SortOptions;
use combdb_kernels::{compact_batch, concat_batches, sort_order, take_batch};
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub(crate) use leaders::Leaders;
pub(crate) use merge::Merge;

use super::batches::{BATCH_BYTES, bytes_of, rows_per_batch};
use super::filter::only;
use super::spill::{Page, Spiller};
use super::step::take_turns;
use super::{Batches, Operator, Plan, RuntimeFilter, Work, columns_at, names_at};

/// More are not sorted at once, since a task cannot be stopped meanwhile.
const MOST_RUN_ROWS: usize = 1 << 24;
/// What sorting needs beside the rows themselves.
const WORK_BYTES_PER_ROW: usize = 40;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct SortKey {
    pub column: usize,
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortKey {
    pub fn ascending(column: usize) -> Self {
        Self { column, descending: false, nulls_first: true }
    }

    pub fn options(&self) -> SortOptions {
        SortOptions::new(self.descending, self.nulls_first)
    }

    /// For EXPLAIN.
    pub(super) fn list(keys: &[Self], input: &Plan) -> String {
        keys.iter().map(|key| names_at(input, [&key.column]) + if key.descending { " DESC" } else { "" }).join(", ")
    }
}

fn order_of(rows: &RecordBatch, keys: &[SortKey]) -> Result<Vec<u32>> {
    let columns = columns_at(rows, keys.iter().map(|key| &key.column));
    Ok(sort_order(&columns, &Vec::from_iter(keys.iter().map(SortKey::options)))?)
}

pub(crate) struct Sort {
    /// At least one.
    pub keys: Vec<SortKey>,
    /// Only so many rows of all partitions together are wanted.
    pub fetch: Option<usize>,
    /// Of the first key.
    pub bound: Arc<RuntimeFilter>,
}

/// Rows that are yet to be sorted.
#[derive(Default)]
struct Unsorted {
    batches: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
}

impl Unsorted {
    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() > 0 {
            let (batch, bytes) = compact_batch(batch)?;
            (self.rows, self.bytes) = (self.rows + batch.num_rows(), self.bytes + bytes);
            self.batches.push(batch);
        }
        Ok(())
    }

    fn memory(&self) -> usize {
        self.bytes + self.bytes / 4 + self.rows * WORK_BYTES_PER_ROW
    }
}

impl Sort {
    pub fn new(keys: Vec<SortKey>, fetch: Option<usize>) -> Self {
        Self { keys, fetch, bound: RuntimeFilter::tightening() }
    }

    /// The wanted rows in order, in batches that are a `fraction`th of the usual bytes.
    fn sorted(&self, unsorted: Unsorted, fraction: usize, work: &Work) -> Result<Batches> {
        let rows = concat_batches(&work.schema, unsorted.batches)?;
        let mut order = order_of(&rows, &self.keys)?;
        order.truncate(self.fetch.unwrap_or(usize::MAX));
        let first = rows.column(self.keys[0].column);
        if let Some(last) = order.last().filter(|_| Some(order.len()) == self.fetch && !first.data_type().is_nested()) {
            self.bound.tighten(first.slice(*last as usize, 1), self.keys[0].options())?;
        }
        let step = rows_per_batch(rows.num_rows(), bytes_of(&rows) * fraction, work.batch_rows());
        let batch =
            move |start: usize, order: &[u32]| Ok(take_batch(&rows, &order[start..order.len().min(start + step)])?);
        Ok(stream::iter((0..order.len()).step_by(step)).map(move |start| batch(start, &order)).boxed())
    }

    /// Sorts all of the input into runs. They are in the order of their rows in the input.
    async fn runs(
        &self,
        mut input: Batches,
        memory: &mut super::memory::Reservation,
        work: &Work,
    ) -> Result<Vec<Batches>> {
        /// A merge holds a piece of each run, so they are smaller than batches.
        const PIECES_PER_BATCH: usize = 8;
        let (mut unsorted, mut spiller) = (Unsorted::default(), Spiller::new(&work.running));
        // Those still in memory are the latest.
        let (mut spilled, mut held, mut held_bytes) = (Vec::new(), Vec::new(), 0);
        while let Some(mut batch) = input.try_next().await? {
            if self.fetch.is_some() {
                let wanted = self.bound.current().passing(batch.column(self.keys[0].column))?;
                batch = only(batch, &wanted)?;
            }
            unsorted.push(&batch)?;
            if self.fetch.is_some_and(|fetch| unsorted.rows / 2 > fetch) {
                let mut first_rows = self.sorted(std::mem::take(&mut unsorted), 1, work)?;
                while let Some(batch) = first_rows.try_next().await? {
                    unsorted.push(&batch)?;
                }
            }
            let (needed, is_full) = (unsorted.memory(), !memory.try_hold(held_bytes + unsorted.memory()));
            if is_full || unsorted.rows >= MOST_RUN_ROWS {
                held.push(self.sorted(std::mem::take(&mut unsorted), PIECES_PER_BATCH, work)?);
                held_bytes += needed;
            }
            if is_full {
                for run in held.drain(..) {
                    spilled.push(spill(run, &mut spiller).await?);
                }
                held_bytes = 0;
                memory.hold(0);
            }
        }
        drop(input);
        held.push(self.sorted(unsorted, if spilled.is_empty() { 1 } else { PIECES_PER_BATCH }, work)?);
        let most_runs = (memory.share() / (4 * BATCH_BYTES / PIECES_PER_BATCH)).clamp(8, 256);
        while spilled.len() > most_runs {
            let mut fewer = Vec::new();
            for runs in spilled.chunks(most_runs) {
                let merged =
                    merge::merged(runs.iter().cloned().map(Page::stream).collect(), &self.keys, self.fetch, work);
                fewer.push(spill(merged, &mut spiller).await?);
            }
            spilled = fewer;
        }
        Ok(spilled.into_iter().map(Page::stream).chain(held).collect())
    }
}

async fn spill(mut run: Batches, spiller: &mut Spiller) -> Result<Vec<Page>> {
    let mut pages = Vec::new();
    while let Some(batch) = run.try_next().await? {
        pages.push(spiller.write(&batch)?);
        take_turns().await;
    }
    Ok(pages)
}

impl Operator for Sort {
    fn describe(&self, inputs: &[Plan]) -> String {
        let first = self.fetch.map(|rows| format!(", first={rows}")).unwrap_or_default();
        format!("Sort: by=[{}]{first}", SortKey::list(&self.keys, &inputs[0]))
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        let input = work.input()?;
        Ok(work.stream(|work, mut output| async move {
            let mut memory = work.memory();
            let mut rows = merge::merged(self.runs(input, &mut memory, &work).await?, &self.keys, self.fetch, &work);
            while let Some(batch) = rows.try_next().await? {
                output.emit(batch).await;
            }
            Ok(())
        }))
    }
}
