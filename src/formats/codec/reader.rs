//! Reads the part of a file that belongs to a byte range.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};
use std::thread;

use super::Codec;
use super::decoder::Decoder;
use crate::io::cursor::Cursor;
use crate::{ByteSource, Error, Result};

/// A file that cannot be split and is at least this large is decoded on a thread of its own.
const DECODE_AHEAD_BYTES: u64 = 1 << 20;
const CHUNKS_AHEAD: usize = 8;

/// The decompressed bytes of one split, and on demand those after it.
///
/// Ranges that tile a file own stretches that tile its decompressed bytes; a stretch may be empty. To yield each line
/// once, a split drops everything up to its first line end, unless it [starts the file](Self::starts_file), and reads
/// on to the first line end beyond its own bytes. A split that finds no line end in its own bytes, and does not start
/// the file, has no lines.
pub struct SplitReader {
    starts_file: bool,
    bytes: SplitBytes,
}

enum SplitBytes {
    Plain { source: Arc<dyn ByteSource>, position: u64, end: u64 },
    Compressed { chunks: Chunks, current: Chunk },
}

enum Chunks {
    /// The range holds no place where decoding can start.
    None,
    Inline(Steps),
    Ahead {
        decoded: Receiver<Result<Option<Chunk>>>,
        spare: Sender<Vec<u8>>,
    },
}

/// The output of one step of a decoder.
#[derive(Default)]
struct Chunk {
    buffer: Vec<u8>,
    unread: Range<usize>,
    /// Where the step began in the file.
    offset: u64,
}

impl SplitReader {
    /// With no codec, the file's bytes go straight into the caller's buffer.
    pub fn open(source: Arc<dyn ByteSource>, codec: Option<Codec>, range: Range<u64>) -> Result<Self> {
        let starts_file = range.contains(&0);
        let bytes = match codec {
            None => SplitBytes::Plain { source, position: range.start, end: range.end },
            Some(codec) => {
                let current = Chunk { offset: range.start, ..Chunk::default() };
                let chunks = Chunks::open(&source, codec, range).map_err(|e| e.at(source.name(), current.offset))?;
                SplitBytes::Compressed { chunks, current }
            }
        };
        Ok(Self { starts_file, bytes })
    }

    pub fn starts_file(&self) -> bool {
        self.starts_file
    }

    /// Fills `buffer` with the split's own bytes. Returns less than its length only when they end.
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.fill(buffer, false)
    }

    /// As [`Self::read`], but goes on past the split's own bytes, to the end of the file. Ask for little at a time.
    pub fn read_beyond(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.fill(buffer, true)
    }

    /// About where in the file the reader is, for errors.
    pub fn offset(&self) -> u64 {
        match &self.bytes {
            SplitBytes::Plain { position, .. } => *position,
            SplitBytes::Compressed { current, .. } => current.offset,
        }
    }

    fn fill(&mut self, buffer: &mut [u8], goes_beyond: bool) -> Result<usize> {
        match &mut self.bytes {
            SplitBytes::Plain { source, position, end } => {
                let end = if goes_beyond { source.size() } else { source.size().min(*end) };
                let count = end.saturating_sub(*position).min(buffer.len() as u64) as usize;
                if count > 0 {
                    let read = source.read_exact_at(&mut buffer[..count], *position);
                    read.map_err(|e| Error::from(e).at(source.name(), *position))?;
                }
                *position += count as u64;
                Ok(count)
            }
            SplitBytes::Compressed { chunks, current } => {
                if !goes_beyond && matches!(chunks, Chunks::Inline(steps) if steps.is_beyond) {
                    return Ok(0);
                }
                let mut filled = 0;
                while filled < buffer.len() && (!current.unread.is_empty() || chunks.advance(current, goes_beyond)?) {
                    let count = current.unread.len().min(buffer.len() - filled);
                    buffer[filled..][..count].copy_from_slice(&current.buffer[current.unread.start..][..count]);
                    current.unread.start += count;
                    filled += count;
                }
                Ok(filled)
            }
        }
    }
}

impl Chunks {
    fn open(source: &Arc<dyn ByteSource>, codec: Codec, range: Range<u64>) -> Result<Self> {
        let is_whole = range.contains(&0) && range.end >= source.size();
        let is_large = source.size() >= DECODE_AHEAD_BYTES;
        let splits = (is_large || !is_whole) && codec.is_splittable(source.as_ref())?;
        let from_start = || Steps::new(source, codec);
        let first = match (range.contains(&0), splits) {
            (true, false) if is_large => return from_start().run_ahead(),
            (true, _) => Some(from_start()),
            (false, true) => from_start().enter(range.clone())?,
            (false, false) => None,
        };
        let Some(mut steps) = first else { return Ok(Self::None) };
        if splits && range.end < source.size() {
            steps.end = from_start().enter(range.end..source.size())?.map(|next| next.position());
        }
        Ok(Self::Inline(steps))
    }

    /// Replaces `chunk` with the next one, unless there is none.
    fn advance(&mut self, chunk: &mut Chunk, goes_beyond: bool) -> Result<bool> {
        match self {
            Self::None => Ok(false),
            Self::Inline(steps) => steps.advance(chunk, goes_beyond),
            Self::Ahead { decoded, spare } => {
                let Some(next) = decoded.recv().map_err(|_| Error::invalid("the decoding thread stopped"))?? else {
                    *self = Self::None;
                    return Ok(false);
                };
                // The thread may have ended, and then needs no buffer.
                drop(spare.send(std::mem::replace(chunk, next).buffer));
                Ok(true)
            }
        }
    }
}

struct Steps {
    decoder: Box<dyn Decoder>,
    input: Cursor<'static>,
    /// The position at which the next split starts.
    end: Option<u64>,
    is_beyond: bool,
}

impl Steps {
    fn new(source: &Arc<dyn ByteSource>, codec: Codec) -> Self {
        let input = Cursor::new(source.clone(), Cursor::STREAMING);
        Self { decoder: codec.decoder(), input, end: None, is_beyond: false }
    }

    fn enter(mut self, range: Range<u64>) -> Result<Option<Self>> {
        Ok(self.decoder.enter(&mut self.input, range)?.then_some(self))
    }

    fn position(&self) -> u64 {
        self.decoder.position(&self.input)
    }

    fn advance(&mut self, chunk: &mut Chunk, goes_beyond: bool) -> Result<bool> {
        if self.end == Some(self.position()) {
            if !goes_beyond {
                return Ok(false);
            }
            (self.end, self.is_beyond) = (None, true);
        }
        chunk.offset = self.input.offset();
        let decoded = self.decoder.decode(&mut self.input, &mut chunk.buffer);
        let Some(unread) = decoded.map_err(|e| self.input.locate(e, chunk.offset))? else { return Ok(false) };
        if let Some(end) = self.end.filter(|&end| self.position() > end) {
            // The next split would yield rows that are not in the file.
            return Err(self.input.locate(Error::corrupt("a block seems to start inside another"), end / 8));
        }
        chunk.unread = unread;
        Ok(true)
    }

    /// The thread ends with the file, at an error, or when the reader is dropped.
    fn run_ahead(mut self) -> Result<Chunks> {
        let (sender, decoded) = sync_channel(CHUNKS_AHEAD);
        let (spare, spare_buffers) = channel();
        thread::Builder::new().name("decompress".into()).spawn(move || {
            loop {
                let mut chunk = Chunk { buffer: spare_buffers.try_recv().unwrap_or_default(), ..Chunk::default() };
                let next = self.advance(&mut chunk, true).map(|has_more| has_more.then_some(chunk));
                let is_last = !matches!(next, Ok(Some(_)));
                if sender.send(next).is_err() || is_last {
                    break;
                }
            }
        })?;
        Ok(Chunks::Ahead { decoded, spare })
    }
}
