use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::{Error, Result};

/// How many stripes or row groups are planned at a time in a remote file, so that they share their round trips.
pub(crate) const PLANNED_TOGETHER: usize = 64;

/// One file's bytes. What is read through it is what a statement reports as read.
pub trait ByteSource: Send + Sync {
    /// The file's path, for its suffix and for errors.
    fn name(&self) -> &str;

    fn size(&self) -> u64;

    /// Fills all of `buffer` from `offset`, or fails.
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;

    /// Whether each read that was not announced costs a round trip.
    fn is_remote(&self) -> bool {
        false
    }

    /// Where its footer may be kept, for other readers of the same bytes.
    fn parsed(&self) -> Option<&Parsed> {
        None
    }

    /// Announces ranges that will be read side by side, each from its start, after those announced before. It is only
    /// a hint: any of them may go unread, and anything else may be read.
    fn will_read(&self, _ranges: &[Range<u64>]) {}

    /// Reads a range that a file's own header may have claimed: one that lies outside the file is refused before
    /// anything is allocated.
    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if range.start > range.end || range.end > self.size() {
            let cause = format!("bytes {range:?} are needed, but the file has only {}", self.size());
            return Err(Error::corrupt(cause).at(self.name(), range.start.min(self.size())));
        }
        let mut buffer = vec![0; (range.end - range.start) as usize];
        self.read_exact_at(&mut buffer, range.start).map_err(|e| Error::from(e).at(self.name(), range.start))?;
        Ok(buffer.into())
    }
}

pub type Parsed = std::sync::OnceLock<std::sync::Arc<dyn std::any::Any + Send + Sync>>;

impl<T: ByteSource + ?Sized> ByteSource for &T {
    fn name(&self) -> &str {
        (*self).name()
    }

    fn size(&self) -> u64 {
        (*self).size()
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        (*self).read_exact_at(buffer, offset)
    }

    fn is_remote(&self) -> bool {
        (*self).is_remote()
    }

    fn will_read(&self, ranges: &[Range<u64>]) {
        (*self).will_read(ranges);
    }
}

/// The start of a file, as if it ended there.
pub struct Prefix {
    file: Arc<dyn ByteSource>,
    size: u64,
}

impl Prefix {
    pub fn of(file: Arc<dyn ByteSource>, size: u64) -> Arc<dyn ByteSource> {
        if size < file.size() { Arc::new(Self { file, size }) } else { file }
    }
}

impl ByteSource for Prefix {
    fn name(&self) -> &str {
        self.file.name()
    }

    fn size(&self) -> u64 {
        self.size
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)
    }

    fn is_remote(&self) -> bool {
        self.file.is_remote()
    }

    fn will_read(&self, ranges: &[Range<u64>]) {
        self.file.will_read(ranges);
    }
}

/// A file held in memory.
pub struct MemorySource {
    name: String,
    bytes: Bytes,
}

impl MemorySource {
    pub fn new(name: impl Into<String>, bytes: impl Into<Bytes>) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }
}

impl ByteSource for MemorySource {
    fn name(&self) -> &str {
        &self.name
    }

    fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        io::Read::read_exact(&mut self.bytes.get(offset as usize..).unwrap_or_default(), buffer)
    }
}
