//! Rows that are kept for later, in memory or in a scratch file.

use std::env;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::ipc::CompressionType;
use combdb_kernels::{Piece, SpillFile, bucket_rows, compact_batch, concat_batches, take_batch};
use datafusion::common::Result;
use futures::{StreamExt, stream};

use super::batches::{bytes_of, slices};
use super::memory::Reservation;
use super::resources::Compression;
use super::{Batches, Running, columns_at};
use crate::Error;

#[derive(Clone)]
pub(super) enum Page {
    Held(RecordBatch),
    Spilled(Arc<SpillFile>, Piece),
}

impl Page {
    pub fn read(&self) -> Result<RecordBatch> {
        match self {
            Self::Held(batch) => Ok(batch.clone()),
            Self::Spilled(file, piece) => Ok(file.read(*piece)?),
        }
    }

    pub fn stream(pages: Vec<Self>) -> Batches {
        stream::iter(pages).map(|page| page.read()).boxed()
    }
}

/// One scratch file. The folder is touched only once something spills.
pub(super) struct Spiller {
    running: Arc<Running>,
    file: Option<Arc<SpillFile>>,
}

impl Spiller {
    pub fn new(running: &Arc<Running>) -> Self {
        Self { running: running.clone(), file: None }
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<Page> {
        let Running { resources, activity } = &*self.running;
        activity.check_cancelled()?;
        let folder = || resources.scratch.clone().unwrap_or_else(env::temp_dir);
        let compression = match resources.compression {
            Compression::None => None,
            Compression::Lz4 => Some(CompressionType::LZ4_FRAME),
            Compression::Zstd => Some(CompressionType::ZSTD),
        };
        let file = match &self.file {
            Some(file) => file.clone(),
            None => {
                SpillFile::create(&folder(), compression).map_err(|cause| Error::io(folder().display(), cause))?.into()
            }
        };
        let piece = file.write(&compact_batch(batch)?.0).map_err(|cause| Error::io(folder().display(), cause))?;
        activity.bytes_spilled.add(piece.bytes() as u64);
        self.file = Some(file.clone());
        Ok(Page::Spilled(file, piece))
    }
}

/// Holds batches for as long as there is memory, and spills the rest.
pub(super) struct Spool {
    pub pages: Vec<Page>,
    bytes: usize,
    memory: Reservation,
    spiller: Spiller,
}

impl Spool {
    /// One of so many. It takes half of what it might, since its readers need memory too.
    pub fn new(running: &Arc<Running>, sharers: usize) -> Self {
        let memory = Reservation::new(&running.resources, 2 * sharers);
        Self { pages: Vec::new(), bytes: 0, memory, spiller: Spiller::new(running) }
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let (batch, bytes) = compact_batch(batch)?;
        if self.memory.try_hold(self.bytes + bytes) {
            self.bytes += bytes;
            self.pages.push(Page::Held(batch));
        } else {
            self.pages.push(self.spiller.write(&batch)?);
        }
        Ok(())
    }
}

/// The rows that one hash value has sent to disk.
#[derive(Clone, Default)]
pub(super) struct Bucket {
    pub pages: Vec<Page>,
    pub bytes: usize,
    pub rows: usize,
}

/// Spills rows so that those with equal keys can be read together, in the order in which they came.
pub(super) struct Buckets {
    keys: Vec<usize>,
    /// How often the rows have been divided before.
    depth: u64,
    buckets: Vec<Bucket>,
    pending: Vec<Vec<RecordBatch>>,
    pending_bytes: usize,
    memory: Reservation,
    spiller: Spiller,
}

impl Buckets {
    const COUNT: usize = 32;

    pub fn new(running: &Arc<Running>, sharers: usize, keys: Vec<usize>, depth: u64) -> Self {
        let count = if keys.is_empty() { 1 } else { Self::COUNT };
        let (buckets, pending) = (vec![Bucket::default(); count], vec![Vec::new(); count]);
        let (memory, spiller) = (Reservation::new(&running.resources, sharers), Spiller::new(running));
        Self { keys, depth, buckets, pending, pending_bytes: 0, memory, spiller }
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        // A shuffle has the salt 0.
        let members =
            bucket_rows(&columns_at(batch, &self.keys), batch.num_rows(), self.buckets.len(), self.depth + 1)?;
        for (pending, rows) in self.pending.iter_mut().zip(members).filter(|(_, rows)| !rows.is_empty()) {
            pending.push(take_batch(batch, &rows)?);
        }
        self.pending_bytes += bytes_of(batch) + batch.num_rows();
        self.memory.hold(self.pending_bytes);
        if self.pending_bytes > (self.memory.share() / 8).clamp(1 << 20, 8 << 20) { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        for (bucket, pending) in self.buckets.iter_mut().zip(&mut self.pending) {
            let Some(schema) = pending.first().map(RecordBatch::schema) else { continue };
            for batch in
                slices(concat_batches(&schema, std::mem::take(pending))?, 4 * self.spiller.running.resources.batch_rows)
            {
                bucket.pages.push(self.spiller.write(&batch)?);
                bucket.bytes += bytes_of(&batch);
                bucket.rows += batch.num_rows();
            }
        }
        self.pending_bytes = 0;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Bucket>> {
        self.flush()?;
        Ok(self.buckets)
    }
}
