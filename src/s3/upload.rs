//! Writes an object while it is being made: in one request if it turns out small, and otherwise in parts.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};

use bytes::Bytes;
use combdb_remote::Task;
use combdb_threads::lock;
use object_store::ObjectStoreExt;
use object_store::multipart::{MultipartStore, PartId};

use crate::error::{KeyContext, failure, from_store};
use crate::{Key, Result, S3};

/// S3's limit. Parts double after each tenth of it, so that no object is too large for them.
pub(crate) const MOST_PARTS: usize = 10_000;
/// For what a statement's open files have not yet filled a part with, and for its parts on their way.
const MOST_WAITING_BYTES: usize = 32 << 20;
const MOST_SENDING_BYTES: usize = 64 << 20;
/// The overflow file is lent out in pieces of this size, so that it does not grow with what has been sent.
const SLOT_BYTES: usize = 1 << 20;

/// What a statement's uploads share, so that thousands of open partitions need no more memory than a few.
#[derive(Default)]
pub(crate) struct Buffers {
    waiting: AtomicUsize,
    /// Has no name, so that it goes with the process.
    overflow: OnceLock<io::Result<File>>,
    overflow_end: AtomicU64,
    free_slots: Mutex<Vec<u64>>,
    sending: Arc<(Mutex<usize>, Condvar)>,
}

impl Buffers {
    fn overflow(&self) -> io::Result<&File> {
        let file = self.overflow.get_or_init(tempfile::tempfile).as_ref();
        file.map_err(|cause| failure(format!("no temporary file for the upload: {cause}")))
    }
}

/// Bytes that count as being sent until this is dropped.
struct Sending(Arc<(Mutex<usize>, Condvar)>, usize);

impl Sending {
    fn wait_for_room(buffers: &Buffers, bytes: usize) -> Self {
        let (sending, freed) = &*buffers.sending;
        let room = freed.wait_while(lock(sending), |sending| *sending > 0 && *sending + bytes > MOST_SENDING_BYTES);
        *room.unwrap_or_else(PoisonError::into_inner) += bytes;
        Self(buffers.sending.clone(), bytes)
    }
}

impl Drop for Sending {
    fn drop(&mut self) {
        *lock(&self.0.0) -= self.1;
        self.0.1.notify_all();
    }
}

/// Nothing can be seen at the key before [`Self::finish`]. An upload that is dropped is left to
/// [`S3::abort_uploads`], as one of a killed process is.
pub struct Upload {
    s3: S3,
    key: Key,
    /// The bytes of the next part: first those in these slots of the overflow file, then those in memory.
    slots: Vec<u64>,
    held: Vec<u8>,
    unsent: usize,
    size: u64,
    id: Option<String>,
    sent: Vec<PartId>,
    sending: VecDeque<Task<PartId>>,
}

impl S3 {
    /// Notes a key that this statement has written, or an executor for it.
    pub fn note_staged(&self, key: Key) {
        lock(&self.shared.staged).insert(key);
    }

    pub fn staged_below(&self, folder: &Key) -> Vec<Key> {
        let start = folder.as_folder();
        lock(&self.shared.staged).range(&start..).take_while(|key| key.after(&start).is_some()).cloned().collect()
    }

    pub fn upload(&self, key: Key) -> Upload {
        let (slots, held, sent, sending) = Default::default();
        Upload { s3: self.clone(), key, slots, held, unsent: 0, size: 0, id: None, sent, sending }
    }
}

impl Upload {
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.take_in(bytes).context("write", &self.key)
    }

    /// Returns the object's size.
    pub fn finish(&mut self) -> Result<u64> {
        self.s3.note_staged(self.key.clone());
        match self.complete() {
            // A request that is sent again finds the upload gone, if its first attempt completed it.
            Err(error) if error.kind() == ErrorKind::NotFound && self.is_there()? => Ok(self.size),
            result => result.map(|()| self.size).context("write", &self.key),
        }
    }

    fn is_there(&self) -> Result<bool> {
        Ok(self.s3.object(&self.key)?.is_some_and(|object| object.size == self.size))
    }

    fn take_in(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        let (shared, first_part_bytes) = (self.s3.shared.clone(), self.s3.bucket(&self.key.bucket)?.part_bytes);
        let buffers = &shared.buffers;
        while !bytes.is_empty() {
            let part_bytes = first_part_bytes << ((self.sent.len() + self.sending.len()) * 10 / MOST_PARTS);
            if self.unsent == part_bytes {
                self.send_part()?;
                continue;
            }
            let taken = bytes.split_off(..bytes.len().min(part_bytes - self.unsent)).unwrap_or_default();
            self.held.extend_from_slice(taken);
            (self.unsent, self.size) = (self.unsent + taken.len(), self.size + taken.len() as u64);
            if buffers.waiting.fetch_add(taken.len(), Relaxed) > MOST_WAITING_BYTES.max(part_bytes) {
                self.overflow(buffers)?;
            }
        }
        Ok(())
    }

    fn overflow(&mut self, buffers: &Buffers) -> io::Result<()> {
        let held = self.release();
        let mut rest = held.as_slice();
        while !rest.is_empty() {
            let used = (self.unsent - rest.len()) % SLOT_BYTES;
            if used == 0 {
                let free = lock(&buffers.free_slots).pop();
                self.slots.push(free.unwrap_or_else(|| buffers.overflow_end.fetch_add(SLOT_BYTES as u64, Relaxed)));
            }
            let bytes = rest.split_off(..rest.len().min(SLOT_BYTES - used)).unwrap_or_default();
            buffers.overflow()?.write_all_at(bytes, self.slots[self.slots.len() - 1] + used as u64)?;
        }
        Ok(())
    }

    fn release(&mut self) -> Vec<u8> {
        self.s3.shared.buffers.waiting.fetch_sub(self.held.len(), Relaxed);
        std::mem::take(&mut self.held)
    }

    fn take_unsent(&mut self) -> io::Result<(Bytes, Sending)> {
        let (unsent, held) = (std::mem::take(&mut self.unsent), self.release());
        let buffers = &self.s3.shared.buffers;
        let sending = Sending::wait_for_room(buffers, unsent);
        if self.slots.is_empty() {
            return Ok((held.into(), sending));
        }
        let mut bytes = vec![0; unsent];
        let (overflowed, rest) = bytes.split_at_mut(unsent - held.len());
        for (piece, slot) in overflowed.chunks_mut(SLOT_BYTES).zip(&self.slots) {
            buffers.overflow()?.read_exact_at(piece, *slot)?;
        }
        rest.copy_from_slice(&held);
        lock(&buffers.free_slots).append(&mut self.slots);
        Ok((bytes.into(), sending))
    }

    fn send_part(&mut self) -> io::Result<()> {
        const MOST_PARTS_UNCHECKED: usize = 8;
        let id = match &self.id {
            Some(id) => id.clone(),
            None => self.s3.call(&self.key, async |bucket, key| {
                bucket.store.create_multipart(&key.for_store()?).await.map_err(from_store)
            })?,
        };
        self.id = Some(id.clone());
        self.await_parts(MOST_PARTS_UNCHECKED - 1)?;
        let (number, (bytes, sending)) = (self.sent.len() + self.sending.len(), self.take_unsent()?);
        self.sending.push_back(self.s3.start(&self.key, async move |bucket, key| {
            let _until_sent = sending;
            bucket.store.put_part(&key.for_store()?, &id, number, bytes.into()).await.map_err(from_store)
        })?);
        Ok(())
    }

    fn await_parts(&mut self, leaving: usize) -> io::Result<()> {
        for part in self.sending.drain(..self.sending.len().saturating_sub(leaving)) {
            self.sent.push(part.wait()?);
        }
        Ok(())
    }

    fn complete(&mut self) -> io::Result<()> {
        let Some(id) = self.id.clone() else {
            let (bytes, _until_sent) = self.take_unsent()?;
            return self.s3.call(&self.key, async |bucket, key| {
                bucket.store.put(&key.for_store()?, bytes.into()).await.map(drop).map_err(from_store)
            });
        };
        self.send_part()?;
        self.await_parts(0)?;
        let parts = std::mem::take(&mut self.sent);
        self.s3.call(&self.key, async move |bucket, key| {
            bucket.store.complete_multipart(&key.for_store()?, &id, parts).await.map(drop).map_err(from_store)
        })
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.release();
    }
}
