//! Reads a file, or a slice of one, from front to back.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use memchr::memmem::Finder;

use crate::{ByteSource, Error, Result};

/// A position in some bytes. A length that the bytes themselves claim is checked before anything is allocated for it.
pub(crate) struct Cursor<'a> {
    source: Option<Arc<dyn ByteSource + 'a>>,
    /// Its first `window.end - window.start` bytes are those of `window`.
    buffer: Cow<'a, [u8]>,
    window: Range<u64>,
    offset: u64,
    size: u64,
    read_ahead: usize,
}

impl<'a> Cursor<'a> {
    /// Enough to make a read's fixed cost small, and little enough to stay in the processor's cache.
    pub const STREAMING: usize = 128 << 10;

    /// Each read from `source` fetches at least `read_ahead` bytes.
    pub fn new(source: Arc<dyn ByteSource + 'a>, read_ahead: usize) -> Self {
        Self { size: source.size(), source: Some(source), buffer: Cow::default(), window: 0..0, offset: 0, read_ahead }
    }

    pub fn over(bytes: &'a [u8]) -> Self {
        let size = bytes.len() as u64;
        Self { source: None, buffer: bytes.into(), window: 0..size, offset: 0, size, read_ahead: 0 }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn remaining(&self) -> u64 {
        self.size - self.offset
    }

    pub fn is_at_end(&self) -> bool {
        self.offset == self.size
    }

    pub fn seek(&mut self, offset: u64) {
        self.offset = offset.min(self.size);
    }

    pub fn set_read_ahead(&mut self, read_ahead: usize) {
        self.read_ahead = read_ahead;
    }

    /// Adds the file's name and `offset` to an error.
    pub fn locate(&self, error: Error, offset: u64) -> Error {
        match &self.source {
            Some(source) => error.at(source.name(), offset),
            None => error,
        }
    }

    /// The next bytes: at least `count` of them, or else all that are left.
    #[inline]
    pub fn peek(&mut self, count: usize) -> Result<&[u8]> {
        let count = self.remaining().min(count as u64);
        if self.offset < self.window.start || self.offset + count > self.window.end {
            self.fill(count)?;
        }
        Ok(&self.buffer[(self.offset - self.window.start) as usize..(self.window.end - self.window.start) as usize])
    }

    /// Some bytes from anywhere, if there are that many, with no read-ahead and no loss of what is buffered.
    pub fn array_at<const N: usize>(&self, offset: u64) -> Result<Option<[u8; N]>> {
        let (mut bytes, end) = ([0; N], offset.saturating_add(N as u64));
        match &self.source {
            _ if end > self.size => return Ok(None),
            Some(source) if offset < self.window.start || end > self.window.end => {
                source.read_exact_at(&mut bytes, offset)?
            }
            _ => bytes.copy_from_slice(&self.buffer[(offset - self.window.start) as usize..][..N]),
        }
        Ok(Some(bytes))
    }

    fn fill(&mut self, count: u64) -> Result<()> {
        let Some(source) = &self.source else { return Ok(()) };
        let length = count.max(self.read_ahead as u64).min(self.size - self.offset) as usize;
        let buffer = self.buffer.to_mut();
        let mut kept = 0;
        if self.window.contains(&self.offset) {
            kept = (self.window.end - self.offset) as usize;
            let from = (self.offset - self.window.start) as usize;
            buffer.copy_within(from..from + kept, 0);
        }
        if buffer.len() < length {
            buffer.resize(length, 0);
        }
        self.window = self.offset..self.offset + kept as u64;
        if kept < length {
            source.read_exact_at(&mut buffer[kept..length], self.window.end)?;
        }
        self.window.end = self.offset + length as u64;
        Ok(())
    }

    #[inline]
    pub fn skip(&mut self, count: usize) -> Result<()> {
        self.require(count)?;
        self.offset += count as u64;
        Ok(())
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&[u8]> {
        self.require(count)?;
        self.peek(count)?;
        let start = (self.offset - self.window.start) as usize;
        self.offset += count as u64;
        Ok(&self.buffer[start..start + count])
    }

    #[inline]
    fn require(&self, count: usize) -> Result<()> {
        if count as u64 > self.remaining() { Err(cut_short()) } else { Ok(()) }
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(Error::corrupt)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    /// Big-endian, as everywhere in Hadoop.
    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    /// Moves to the next occurrence of `pattern` that starts before `end`, if there is one.
    pub fn find(&mut self, pattern: &[u8], end: u64) -> Result<bool> {
        let finder = Finder::new(pattern);
        self.find_by(pattern.len(), end, |bytes| finder.find(bytes))
    }

    /// As [`Self::find`], for the first `width` bytes that `search` accepts.
    pub fn find_by(&mut self, width: usize, end: u64, search: impl Fn(&[u8]) -> Option<usize>) -> Result<bool> {
        while self.offset < end && self.remaining() >= width as u64 {
            let starts = end - self.offset;
            let bytes = self.peek(width)?;
            let starts = starts.min((bytes.len() - width + 1) as u64) as usize;
            let found = search(&bytes[..starts + width - 1]);
            self.offset += found.unwrap_or(starts) as u64;
            if found.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[cold]
pub(crate) fn cut_short() -> Error {
    Error::corrupt("the data ends too early: it is cut short or damaged")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MemorySource;

    fn cursor(bytes: &'static [u8], read_ahead: usize) -> Cursor<'static> {
        Cursor::new(Arc::new(MemorySource::new("f", bytes)), read_ahead)
    }

    #[test]
    fn finds_a_pattern_across_reads() {
        for read_ahead in 0..14 {
            let mut cursor = cursor(b"abababcabcxy", read_ahead);
            assert!(!cursor.find(b"abc", 4).unwrap());
            assert!(cursor.find(b"abc", 5).unwrap());
            assert_eq!((cursor.offset(), cursor.take(4).unwrap()), (4, &b"abca"[..]));
            assert!(!cursor.find(b"abc", u64::MAX).unwrap());
            cursor.seek(1);
            assert_eq!(cursor.array().unwrap(), *b"ba");
        }
    }

    #[test]
    fn refuses_a_length_beyond_the_end() {
        assert!(cursor(b"abc", 0).take(usize::MAX).is_err());
        assert!(Cursor::over(b"abc").u32().is_err());
    }
}
