//! A join whose build side does not fit in memory.

use std::sync::Mutex;

use arrow::buffer::BooleanBuffer;
use combdb_kernels::{concat_batches, pack_bits};
use combdb_threads::lock;
use datafusion::common::Result;
use futures::TryStreamExt;
use tokio::sync::OwnedRwLockReadGuard;

use super::index::Table;
use super::probe::Prober;
use crate::operators::Batches;
use crate::operators::batches::bytes_of;
use crate::operators::spill::{Bucket, Buckets, Page};
use crate::operators::step::take_turns;

/// The parts that are yet to be joined. Whichever partition is free takes the next.
pub(super) struct Spilled(Mutex<Vec<Part>>);

/// The rows of both sides whose keys have hashed alike.
struct Part {
    build: Bucket,
    probe: Vec<Page>,
    depth: u64,
    /// False if the last division left most rows together, as it does those of one key.
    can_divide: bool,
}

impl Spilled {
    pub fn new(build: Vec<Bucket>) -> Self {
        Self(Mutex::new(parts(build, 1)))
    }

    pub async fn join(&self, prober: &mut Prober<'_>, input: Batches, reading: OwnedRwLockReadGuard<()>) -> Result<()> {
        let probe = divide(input, prober.join.shape.keys.iter().map(|key| key.1), 0, prober).await?;
        lock(&self.0).iter_mut().zip(probe).for_each(|(part, bucket)| part.probe.extend(bucket.pages));
        let others_reading = OwnedRwLockReadGuard::rwlock(&reading).clone();
        drop(reading);
        drop(others_reading.write().await);

        let mut own = Vec::new();
        while let Some(part) = own.pop().or_else(|| lock(&self.0).pop()) {
            let (join, kind) = (prober.join, prober.join.shape.kind);
            if (part.build.rows == 0 && !kind.keeps_probe()) || (part.probe.is_empty() && !kind.ends_with_build()) {
                continue;
            }
            if !part.can_divide
                || join.table_bytes(part.build.bytes, part.build.rows) <= 2 * prober.work.memory().share()
            {
                join_in_chunks(part, prober).await?;
                continue;
            }
            let build =
                divide(Page::stream(part.build.pages), join.shape.keys.iter().map(|key| key.0), part.depth, prober)
                    .await?;
            let probe =
                divide(Page::stream(part.probe), join.shape.keys.iter().map(|key| key.1), part.depth, prober).await?;
            own.extend(
                parts(build, part.depth + 1).into_iter().zip(probe).map(|(part, it)| Part { probe: it.pages, ..part }),
            );
        }
        Ok(())
    }
}

fn parts(build: Vec<Bucket>, depth: u64) -> Vec<Part> {
    let rows: usize = build.iter().map(|bucket| bucket.rows).sum();
    build.into_iter().map(|build| Part { can_divide: build.rows < rows / 2, build, probe: Vec::new(), depth }).collect()
}

async fn divide(
    mut rows: Batches,
    keys: impl Iterator<Item = usize>,
    depth: u64,
    prober: &Prober<'_>,
) -> Result<Vec<Bucket>> {
    let mut buckets = Buckets::new(&prober.work.running, prober.work.partitions, keys.collect(), depth);
    while let Some(batch) = rows.try_next().await? {
        buckets.push(&batch)?;
        take_turns().await;
    }
    buckets.finish()
}

/// Builds from as many rows as fit, and lets all rows probe each such table.
async fn join_in_chunks(part: Part, prober: &mut Prober<'_>) -> Result<()> {
    let (join, work) = (prober.join, prober.work);
    let mut pages = part.build.pages.into_iter().peekable();
    let mut earlier_matches: Vec<Option<BooleanBuffer>> = vec![None; part.probe.len()];
    loop {
        let (mut memory, mut batches, mut bytes, mut rows) = (work.memory(), Vec::new(), 0, 0);
        for page in pages.by_ref() {
            let batch = page.read()?;
            // The strings of a page hold on to the rest of it, which joining the pages copies.
            (bytes, rows) = (bytes + bytes_of(&batch) * 3 / 2, rows + batch.num_rows());
            batches.push(batch);
            if rows > Table::MOST_ROWS / 2 || !memory.try_hold(join.table_bytes(bytes, rows)) {
                break;
            }
        }
        let table = Table::new(join, concat_batches(&work.inputs[0].schema(), batches)?, memory)?;
        let is_last = pages.peek().is_none();
        for (page, earlier) in part.probe.iter().zip(&mut earlier_matches) {
            let batch = page.read()?;
            let mut matched =
                earlier.take().map_or_else(|| vec![false; batch.num_rows()], |bits| bits.iter().collect());
            prober.probe(&table, &batch, &mut matched, is_last).await?;
            *earlier = (!is_last).then(|| pack_bits(&matched, |matched| matched));
        }
        prober.finish(&table).await?;
        if is_last {
            return Ok(());
        }
    }
}
