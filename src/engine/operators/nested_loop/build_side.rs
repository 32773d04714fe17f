//! The side of a nested-loop join that is read again and again.

use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use arrow::compute::BatchCoalescer;
use combdb_threads::lock;
use datafusion::common::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SpillFile, TaskContext};
use datafusion::physical_plan::SpillManager;
use datafusion::physical_plan::metrics::SpillMetrics;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};

use crate::operators::Plan;

pub(super) struct BuildSide {
    pub rows: usize,
    held: Vec<RecordBatch>,
    /// The blocks after those that are held.
    overflow: Option<Arc<dyn SpillFile>>,
    spills: SpillManager,
    progress: Mutex<Progress>,
    _memory: MemoryReservation,
}

struct Progress {
    probers_left: usize,
    /// The rows that the finished probers have matched.
    matched: BooleanBuffer,
}

impl BuildSide {
    /// `probers` is the number of partitions that will share it.
    pub async fn read(plan: Plan, probers: usize, spilled: SpillMetrics, context: Arc<TaskContext>) -> Result<Self> {
        let config = context.session_config();
        let memory = MemoryConsumer::new("NestedLoopExec").with_can_spill(true).register(context.memory_pool());
        let spills = SpillManager::new(context.runtime_env(), spilled, plan.schema())
            .with_compression_type(config.spill_compression());
        let mut blocks = BatchCoalescer::new(plan.schema(), config.batch_size());
        let mut batches = plan.execute(0, context.clone())?.fuse();
        let (mut rows, mut held, mut file) = (0, Vec::new(), None);
        while !batches.is_done() {
            match batches.try_next().await? {
                Some(batch) => blocks.push_batch(batch)?,
                None => blocks.finish_buffered_batch()?,
            }
            while let Some(block) = blocks.next_completed_batch() {
                rows += block.num_rows();
                if file.is_none() && memory.try_grow(block.get_array_memory_size()).is_err() {
                    file = Some(spills.create_in_progress_file("a join without an equality")?);
                }
                match &mut file {
                    Some(file) => drop(file.append_batch(&block)?),
                    None => held.push(block),
                }
            }
        }
        let overflow = file.map(|mut file| file.finish()).transpose()?.flatten();
        let progress = Mutex::new(Progress { probers_left: probers, matched: BooleanBuffer::new_unset(rows) });
        Ok(Self { rows, held, overflow, spills, progress, _memory: memory })
    }

    /// All rows, in the same order each time. No block is empty.
    pub fn blocks(&self) -> Result<BoxStream<'_, Result<RecordBatch>>> {
        let overflow = self.overflow.clone().map(|file| self.spills.read_spill_as_stream_unbuffered(file, None));
        let held = stream::iter(&self.held).map(|block| Ok(block.clone()));
        Ok(held.chain(stream::iter(overflow.transpose()?).flatten()).boxed())
    }

    /// Takes the rows that one prober has matched. The last to finish gets back those that any has.
    pub fn finish_probing(&self, matched: &BooleanBuffer) -> Option<BooleanBuffer> {
        let mut progress = lock(&self.progress);
        progress.matched = &progress.matched | matched;
        progress.probers_left -= 1;
        (progress.probers_left == 0).then(|| progress.matched.clone())
    }
}
