//! Reads a remote file by ranges.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use combdb_threads::lock;

use crate::Task;
use crate::prefetch::{PIECE_BYTES, Prefetch};

/// For a read that was not announced. It doubles while such reads follow one another.
const LEAST_FETCH_BYTES: u64 = 64 << 10;
const RECENT_FETCHES: usize = 8;
const REMEMBERED_FILES: usize = 64;

/// One version of a file. All the splits of the file share it.
pub trait Source: Send + Sync {
    /// Fails if the file is no longer the one that earlier calls have read.
    fn fetch(&self, range: Range<u64>) -> io::Result<Task<Bytes>>;
}

enum Fetch {
    Started(io::Result<Task<Bytes>>),
    Done(Bytes),
}

impl Fetch {
    fn bytes(&mut self) -> io::Result<Bytes> {
        let failure = |error: &io::Error| io::Error::other(error.to_string());
        let bytes = match self {
            Self::Started(task) => task.as_ref().map_err(failure)?.wait(),
            Self::Done(bytes) => return Ok(bytes.clone()),
        };
        *self =
            bytes.as_ref().map_or_else(|error| Self::Started(Err(failure(error))), |bytes| Self::Done(bytes.clone()));
        bytes
    }
}

/// What all the splits of a file share.
struct Shared {
    source: Box<dyn Source>,
    /// Its header and its footer.
    ends: [Mutex<Option<Fetch>>; 2],
}

/// The files that a statement has opened last, each with its name and size.
#[derive(Default)]
pub struct OpenedFiles(Mutex<VecDeque<(String, u64, Arc<Shared>)>>);

pub struct Reader {
    size: u64,
    shared: Arc<Shared>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    announced: Prefetch<Fetch>,
    recent: VecDeque<(Range<u64>, Bytes)>,
}

impl OpenedFiles {
    /// Sends no request. `size` is the one that was listed, and `source` serves unless the file is open already.
    pub fn reader(&self, name: String, size: u64, source: impl Source + 'static) -> Reader {
        let mut files = lock(&self.0);
        let known = files.iter().position(|file| file.0 == name && file.1 == size).and_then(|at| files.remove(at));
        let new = || Arc::new(Shared { source: Box::new(source), ends: Default::default() });
        let shared = known.map_or_else(new, |(.., shared)| shared);
        files.truncate(REMEMBERED_FILES - 1);
        files.push_front((name, size, shared.clone()));
        Reader { size, shared, state: Mutex::default() }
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
        Fetch::Started(self.shared.source.fetch(range))
    }
}
