//! Reads an object by ranges.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use combdb_threads::lock;
use object_store::{GetOptions, ObjectStore};

use crate::client::Task;
use crate::error::{failure, from_store};
use crate::prefetch::{PIECE_BYTES, Prefetch};
use crate::{Key, S3};

/// For a read that was not announced. It doubles while such reads follow one another.
const LEAST_FETCH_BYTES: u64 = 64 << 10;
const RECENT_FETCHES: usize = 8;
const REMEMBERED_FILES: usize = 64;

enum Fetch {
    Started(io::Result<Task<Bytes>>),
    Done(Bytes),
}

impl Fetch {
    fn bytes(&mut self) -> io::Result<Bytes> {
        let bytes = match self {
            Self::Started(task) => task.as_ref().map_err(failure)?.wait(),
            Self::Done(bytes) => return Ok(bytes.clone()),
        };
        *self =
            bytes.as_ref().map_or_else(|error| Self::Started(Err(failure(error))), |bytes| Self::Done(bytes.clone()));
        bytes
    }
}

/// What all the splits of a file read: its header and its footer, of one version of the object.
#[derive(Default)]
struct Shared {
    ends: [Mutex<Option<Fetch>>; 2],
    e_tag: Arc<OnceLock<Option<String>>>,
}

/// Of the files that a statement has opened last.
#[derive(Default)]
pub(crate) struct Ends(VecDeque<(Key, u64, Arc<Shared>)>);

pub struct Reader {
    s3: S3,
    key: Key,
    size: u64,
    shared: Arc<Shared>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    announced: Prefetch<Fetch>,
    recent: VecDeque<(Range<u64>, Bytes)>,
}

impl S3 {
    /// Sends no request. `size` is the one that was listed.
    pub fn reader(&self, key: Key, size: u64) -> Reader {
        let Ends(files) = &mut *lock(&self.shared.ends);
        let known = files.iter().position(|file| file.0 == key && file.1 == size).and_then(|at| files.remove(at));
        let shared = known.map_or_else(Arc::default, |(.., shared)| shared);
        files.truncate(REMEMBERED_FILES - 1);
        files.push_front((key.clone(), size, shared.clone()));
        Reader { s3: self.clone(), key, size, shared, state: Mutex::default() }
    }
}

impl Reader {
    /// Starts to fetch ranges that will be read side by side, after those that were announced before.
    pub fn will_read(&self, ranges: &[Range<u64>]) {
        let tail = self.ends()[1].start;
        let end = if lock(&self.shared.ends[1]).is_some() { tail } else { self.size };
        let ranges = ranges.iter().map(|range| range.start..range.end.min(end)).collect();
        lock(&self.state).announced.announce(ranges, |range| self.start(range));
    }

    pub fn read_exact_at(&self, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
        if offset.saturating_add(buffer.len() as u64) > self.size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        while !buffer.is_empty() {
            let (start, bytes) = self.bytes_around(offset, buffer.len() as u64)?;
            let bytes = &bytes[(offset - start) as usize..];
            let filled = buffer.split_off_mut(..bytes.len().min(buffer.len())).unwrap_or_default();
            filled.copy_from_slice(&bytes[..filled.len()]);
            offset += filled.len() as u64;
        }
        Ok(())
    }

    /// A small file is all tail.
    fn ends(&self) -> [Range<u64>; 2] {
        let length = (self.size / 128).clamp(16 << 10, 256 << 10);
        let tail = if self.size <= LEAST_FETCH_BYTES { 0 } else { self.size - length };
        [0..tail.min(16 << 10), tail..self.size]
    }

    /// Some bytes that include the one at `offset`, and where they start.
    fn bytes_around(&self, offset: u64, wanted: u64) -> io::Result<(u64, Bytes)> {
        let State { announced, recent } = &mut *lock(&self.state);
        if let Some((range, fetch)) = announced.reach(offset, wanted, |range| self.start(range)) {
            return Ok((range.start, fetch.bytes()?));
        }
        if let Some((range, end)) =
            self.ends().into_iter().zip(&self.shared.ends).find(|(range, _)| range.contains(&offset))
        {
            return Ok((range.start, lock(end).get_or_insert_with(|| self.start(range.clone())).bytes()?));
        }
        if let Some((range, bytes)) = recent.iter().find(|(range, _)| range.contains(&offset)) {
            return Ok((range.start, bytes.clone()));
        }
        let before = recent.iter().position(|(range, _)| range.end == offset).and_then(|at| recent.remove(at));
        let length =
            before.map_or(LEAST_FETCH_BYTES, |(_, bytes)| bytes.len() as u64 * 2).max(wanted).min(2 * PIECE_BYTES);
        let range =
            offset..(offset + length).min(announced.next_start(offset).unwrap_or(u64::MAX)).min(self.ends()[1].start);
        let bytes = self.start(range.clone()).bytes()?;
        recent.truncate(RECENT_FETCHES - 1);
        recent.push_front((range, bytes.clone()));
        Ok((offset, bytes))
    }

    fn start(&self, range: Range<u64>) -> Fetch {
        let (size, e_tag) = (self.size, self.shared.e_tag.clone());
        Fetch::Started(self.s3.start(&self.key, async move |bucket, key| {
            let options = GetOptions::new().with_range(Some(range.clone()));
            let found = bucket.store.get_opts(&key.for_store()?, options).await.map_err(from_store)?;
            if found.meta.size != size || *e_tag.get_or_init(|| found.meta.e_tag.clone()) != found.meta.e_tag {
                return Err(failure("the object was replaced while it was being read"));
            }
            let bytes = found.bytes().await.map_err(from_store)?;
            if bytes.len() as u64 == range.end - range.start {
                Ok(bytes)
            } else {
                Err(io::ErrorKind::UnexpectedEof.into())
            }
        }))
    }
}
