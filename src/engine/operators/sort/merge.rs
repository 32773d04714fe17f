//! Merges sorted runs a batch at a time. The rows that no run can still precede are taken from all, and sorted
//! together, which is faster than comparing them one by one.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{RecordBatch, make_comparator};
use combdb_kernels::{concat_batches, take_batch};
use datafusion::common::Result;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::{SortKey, order_of};
use crate::operators::batches::slices;
use crate::operators::{Batches, Operator, Plan, Work, partition_count, spawn_partition};

/// Of the sorted partitions of its input.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Merge {
    pub keys: Vec<SortKey>,
    pub fetch: Option<usize>,
}

impl Operator for Merge {
    fn describe(&self, inputs: &[Plan]) -> String {
        format!("Merge: by=[{}]", SortKey::list(&self.keys, &inputs[0]))
    }

    fn partitions(&self, _: &[Plan]) -> usize {
        1
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        let count = partition_count(&work.inputs[0]);
        let look_ahead = work.running.resources.look_ahead(count).min(4 << 20);
        let start = |partition| spawn_partition(work.inputs[0].clone(), partition, work.context.clone(), look_ahead);
        Ok(merged((0..count).map(start).collect(), &self.keys, self.fetch, &work))
    }
}

/// Compares each row of `rows` with the last of `other`.
fn with_last(rows: &RecordBatch, other: &RecordBatch, keys: &[SortKey]) -> Result<impl Fn(usize) -> Ordering + use<>> {
    let order = |key: &SortKey| make_comparator(rows.column(key.column), other.column(key.column), key.options());
    let (orders, last) = (keys.iter().map(order).collect::<Result<Vec<_>, _>>()?, other.num_rows() - 1);
    Ok(move |row| orders.iter().map(|order| order(row, last)).find(|order| order.is_ne()).unwrap_or(Ordering::Equal))
}

/// Takes from the front of each batch the rows that come no later than the first batch to end.
fn due_rows(heads: &mut [RecordBatch], keys: &[SortKey]) -> Result<Vec<RecordBatch>> {
    let mut first = 0;
    for run in 1..heads.len() {
        if with_last(&heads[run], &heads[first], keys)?(heads[run].num_rows() - 1).is_lt() {
            first = run;
        }
    }
    let (bound, mut due) = (heads[first].clone(), Vec::new());
    for (run, head) in heads.iter_mut().enumerate() {
        let (order, mut low, mut high) = (with_last(head, &bound, keys)?, 0, head.num_rows());
        while low < high {
            let middle = low.midpoint(high);
            // Of rows that tie, those of earlier runs come first.
            if order(middle).then(run.cmp(&first)).is_le() { low = middle + 1 } else { high = middle }
        }
        due.extend((low > 0).then(|| head.slice(0, low)));
        *head = head.slice(low, head.num_rows() - low);
    }
    Ok(due)
}

pub(super) fn merged(mut runs: Vec<Batches>, keys: &[SortKey], fetch: Option<usize>, work: &Work) -> Batches {
    if runs.len() == 1 {
        return runs.swap_remove(0);
    }
    let (keys, mut wanted) = (keys.to_vec(), fetch.unwrap_or(usize::MAX));
    work.clone().stream(move |work, mut output| async move {
        let mut heads = vec![RecordBatch::new_empty(work.schema.clone()); runs.len()];
        while wanted > 0 {
            for run in (0..runs.len()).rev() {
                while heads[run].num_rows() == 0 {
                    let Some(batch) = runs[run].try_next().await? else {
                        drop((runs.remove(run), heads.remove(run)));
                        break;
                    };
                    heads[run] = batch;
                }
            }
            if runs.is_empty() {
                break;
            }
            let due = due_rows(&mut heads, &keys)?;
            let is_mixed = due.len() > 1;
            let mut rows = concat_batches(&work.schema, due)?;
            if is_mixed {
                rows = take_batch(&rows, &order_of(&rows, &keys)?)?;
            }
            let rows = rows.slice(0, rows.num_rows().min(wanted));
            wanted -= rows.num_rows();
            for batch in slices(rows, 2 * work.batch_rows()) {
                output.emit(batch).await;
            }
        }
        Ok(())
    })
}
