//! The partitions of all its inputs, one input after another.

use std::sync::Arc;

use datafusion::common::{Result, internal_err};
use futures::StreamExt;

use super::{Batches, Operator, Plan, Work, partition_count};

pub(crate) struct Union;

impl Operator for Union {
    fn describe(&self, _: &[Plan]) -> String {
        "Union".to_owned()
    }

    fn partitions(&self, inputs: &[Plan]) -> usize {
        inputs.iter().map(partition_count).sum()
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        let mut partition = work.partition;
        for (number, count) in work.inputs.iter().map(partition_count).enumerate() {
            if partition < count {
                let (input, work) = (work.read(number, partition)?, work.clone());
                let renamed =
                    move |batch: arrow::array::RecordBatch| work.batch(batch.columns().to_vec(), batch.num_rows());
                return Ok(input.map(move |batch| renamed(batch?)).boxed());
            }
            partition -= count;
        }
        internal_err!("a union has no partition {}", work.partition)
    }
}
