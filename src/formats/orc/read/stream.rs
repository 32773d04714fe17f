//! A stream's plain bytes, fetched and decompressed a chunk at a time.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::Buffer;
use bytes::Bytes;

use super::file::{Shared, Source, Storage};
use crate::codec::RawCodec;
use crate::orc::compression::{ChunkHeader, HEADER_BYTES, cut_chunk};
use crate::{Error, Result};

/// A stream is fetched in pieces that double from the least to the most, so that a seek costs little and a scan
/// makes few calls.
const FETCH_BYTES: Range<u64> = 8 << 10..256 << 10;

/// One row group's entry in a column's index. Each of the column's streams takes its numbers in turn.
pub struct Positions<'a>(pub std::slice::Iter<'a, u64>);

pub struct Stream<S = Shared> {
    storage: Arc<Storage<S>>,
    range: Range<u64>,
    /// Where in the file the bytes after `buffer` come from.
    next: u64,
    fetch_bytes: u64,
    /// Chunks that are not yet decompressed, from `fetched_start` on.
    fetched: Vec<u8>,
    fetched_start: u64,
    /// Plain bytes up to `filled`, and then any padding. Arrays of strings share it.
    buffer: Buffer,
    cursor: usize,
    filled: usize,
    /// The latest chunks: where each is in the file, and where it starts in `buffer`, or would have.
    recent_chunks: VecDeque<(u64, isize)>,
}

impl<S: Source> Stream<S> {
    pub fn new(storage: Arc<Storage<S>>, range: Range<u64>) -> Self {
        Self {
            storage,
            next: range.start,
            range,
            fetch_bytes: FETCH_BYTES.start,
            fetched: Vec::new(),
            fetched_start: 0,
            buffer: Buffer::default(),
            cursor: 0,
            filled: 0,
            recent_chunks: VecDeque::new(),
        }
    }

    /// Names the file, and the chunk that is being read.
    #[cold]
    pub fn corrupt(&self, cause: impl std::fmt::Display) -> Error {
        let offset = self.recent_chunks.back().map_or(self.next, |chunk| chunk.0);
        Error::corrupt(cause).at(self.storage.name(), offset)
    }

    #[cold]
    fn cut_short(&self) -> Error {
        self.corrupt("a stream ends before its last value")
    }

    /// At least `count` bytes. Any that lie beyond the stream's end are zeros, which [`Self::advance`] refuses.
    #[inline]
    pub fn padded(&mut self, count: usize) -> Result<&[u8]> {
        if self.buffer.len() - self.cursor < count {
            self.refill(count, count)?;
        }
        Ok(&self.buffer[self.cursor..])
    }

    #[inline]
    pub fn advance(&mut self, count: usize) -> Result<()> {
        if count > self.filled - self.cursor {
            return Err(self.cut_short());
        }
        self.cursor += count;
        Ok(())
    }

    /// The next `count` bytes. Memory follows what the stream really holds, whatever is asked for.
    pub fn take(&mut self, count: usize) -> Result<Buffer> {
        if self.filled - self.cursor < count {
            self.refill(count, 0)?;
        }
        self.advance(count)?;
        Ok(self.buffer.slice_with_length(self.cursor - count, count))
    }

    pub fn read_to_end(mut self, limit: usize) -> Result<Bytes> {
        self.fetch_bytes = FETCH_BYTES.end;
        self.refill(limit, 0)?;
        if self.next < self.range.end {
            return Err(self.corrupt(format!("a footer or an index is larger than {limit} bytes")));
        }
        Ok(self.buffer.into_vec().unwrap_or_else(|shared| shared.to_vec()).into())
    }

    pub fn position(&self, positions: &mut Positions) -> Result<usize> {
        let position = positions.0.next().and_then(|&position| isize::try_from(position).ok());
        position.map(isize::cast_unsigned).ok_or_else(|| self.corrupt("the row index lacks a position"))
    }

    pub fn seek(&mut self, positions: &mut Positions) -> Result<()> {
        let offset = self.range.start.saturating_add(self.position(positions)? as u64);
        if offset > self.range.end {
            return Err(self.corrupt("the row index points past the end of a stream"));
        }
        let (buffered_at, within) = if self.storage.compression.codec().is_some() {
            let chunk = self.recent_chunks.iter().find(|chunk| chunk.0 == offset).map(|chunk| chunk.1);
            (chunk, self.position(positions)?)
        } else {
            (Some(self.filled as isize + (offset as isize - self.next as isize)), 0)
        };
        let cursor = buffered_at.and_then(|start| within.checked_add_signed(start));
        if let Some(cursor) = cursor.filter(|&cursor| cursor <= self.filled) {
            self.cursor = cursor;
            return Ok(());
        }
        (self.next, self.fetch_bytes) = (offset, FETCH_BYTES.start);
        self.cursor = self.filled;
        self.recent_chunks.clear();
        self.refill(within, 0)?;
        self.advance(within)
    }

    /// Gathers `count` unread bytes, if the stream has them. If it ends, adds `padding` zeros.
    fn refill(&mut self, count: usize, padding: usize) -> Result<()> {
        let unread = self.cursor..self.filled;
        let mut bytes = match std::mem::take(&mut self.buffer).into_vec() {
            Ok(mut unshared) => {
                unshared.copy_within(unread.clone(), 0);
                unshared.truncate(unread.len());
                unshared
            }
            Err(shared) => shared[unread].to_vec(),
        };
        self.recent_chunks.iter_mut().for_each(|chunk| chunk.1 -= self.cursor as isize);
        (self.cursor, self.filled) = (0, 0);
        while bytes.len() < count && self.next < self.range.end {
            let start = self.next;
            match self.storage.compression.codec() {
                Some(codec) => self.append_chunk(codec, &mut bytes),
                None => {
                    self.next = self.fetch_end(start, count - bytes.len());
                    self.storage.append(start..self.next, &mut bytes)
                }
            }
            .map_err(|cause| cause.at(self.storage.name(), start))?;
        }
        self.filled = bytes.len();
        if self.next == self.range.end {
            bytes.resize(self.filled + padding, 0);
        }
        self.buffer = Buffer::from_vec(bytes);
        Ok(())
    }

    fn fetch_end(&mut self, start: u64, count: usize) -> u64 {
        let end = start.saturating_add(self.fetch_bytes.max(count as u64)).min(self.range.end);
        self.fetch_bytes = FETCH_BYTES.end.min(self.fetch_bytes * 2);
        end
    }

    fn append_chunk(&mut self, codec: RawCodec, out: &mut Vec<u8>) -> Result<()> {
        let (start, limit) = (self.next, self.storage.compression.block_size);
        let header = ChunkHeader::parse(self.stored(start, HEADER_BYTES)?)?;
        if self.recent_chunks.len() == 4 {
            self.recent_chunks.pop_front();
        }
        self.recent_chunks.push_back((start, out.len() as isize));
        let body = self.stored(start + HEADER_BYTES as u64, header.length)?;
        if header.is_plain {
            out.extend_from_slice(body);
        } else {
            codec.decompress(body, out, limit)?;
        }
        self.next += (HEADER_BYTES + header.length) as u64;
        Ok(())
    }

    /// Bytes as the file stores them.
    fn stored(&mut self, start: u64, count: usize) -> Result<&[u8]> {
        let (end, fetched_end) = (start + count as u64, self.fetched_start + self.fetched.len() as u64);
        if end > self.range.end {
            return Err(cut_chunk());
        }
        if start < self.fetched_start || end > fetched_end {
            let kept = if start < self.fetched_start { 0 } else { fetched_end.saturating_sub(start) as usize };
            self.fetched.drain(..self.fetched.len() - kept);
            self.fetched_start = start;
            // The next chunk's header comes along, to save a call.
            let missing = start + kept as u64..self.fetch_end(start + kept as u64, count - kept + HEADER_BYTES);
            self.storage.append(missing, &mut self.fetched)?;
        }
        Ok(&self.fetched[(start - self.fetched_start) as usize..][..count])
    }
}
