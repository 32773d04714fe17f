//! Reads the part of a file that belongs to a byte range.

use std::ops::Range;
use std::sync::Arc;

use super::Codec;
use crate::{ByteSource, Error, Result};

/// The decompressed bytes of one split, and on demand those after it.
///
/// Ranges that tile a file own stretches that tile its decompressed bytes; a stretch may be empty. To yield each line
/// once, a split drops everything up to its first line end, unless it [starts the file](Self::starts_file), and reads
/// on to the first line end beyond its own bytes. A split that finds no line end in its own bytes, and does not start
/// the file, has no lines.
pub struct SplitReader {
    source: Arc<dyn ByteSource>,
    range: Range<u64>,
    position: u64,
}

impl SplitReader {
    /// With no codec, the file's bytes go straight into the caller's buffer.
    pub fn open(source: Arc<dyn ByteSource>, codec: Option<Codec>, range: Range<u64>) -> Result<Self> {
        match codec {
            Some(codec) => Err(codec.unsupported()),
            None => Ok(Self { source, position: range.start, range }),
        }
    }

    pub fn starts_file(&self) -> bool {
        self.range.contains(&0)
    }

    /// Fills `buffer` with the split's own bytes. Returns less than its length only when they end.
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.read_before(self.range.end, buffer)
    }

    /// As [`Self::read`], but goes on past the split's own bytes, to the end of the file. Ask for little at a time.
    pub fn read_beyond(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.read_before(u64::MAX, buffer)
    }

    /// About where in the file the reader is, for errors.
    pub fn offset(&self) -> u64 {
        self.position
    }

    fn read_before(&mut self, end: u64, buffer: &mut [u8]) -> Result<usize> {
        let count = end.min(self.source.size()).saturating_sub(self.position).min(buffer.len() as u64) as usize;
        if count > 0 {
            let read = self.source.read_exact_at(&mut buffer[..count], self.position);
            read.map_err(|e| Error::from(e).at(self.source.name(), self.position))?;
        }
        self.position += count as u64;
        Ok(count)
    }
}
