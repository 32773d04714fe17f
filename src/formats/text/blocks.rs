//! Cuts the bytes of a split into blocks of whole lines.
//!
//! Splits part only at line feeds. One that does not start its file drops all up to its first line feed, and each reads
//! on to the first one beyond its own bytes.

use std::collections::VecDeque;
use std::io::BufRead;
use std::ops::Range;

use arrow::buffer::Buffer;
use encoding_rs::{Decoder, Encoding, UTF_16BE, UTF_16LE};
use memchr::{memchr, memchr2, memrchr, memrchr2};

use super::{BYTE_ORDER_MARK, JsonLines, MAX_LINE, Margins};
use crate::codec::SplitReader;
use crate::{Error, Result};

/// A block and its marks stay in a core's own cache.
const BLOCK: usize = 384 << 10;
/// Blocks start small and grow, so that a small file or a LIMIT takes little.
const FIRST_BLOCK: usize = 48 << 10;
/// How much is read at a time, at least, to finish the last line.
const OVERSHOOT: usize = 1 << 10;
/// Parsers take their short way only where they can read a little past a value.
const SLACK: usize = 64;

pub struct Block {
    pub buffer: Buffer,
    /// Starts a line, and ends in a line end.
    pub lines: Range<usize>,
    /// How many bytes the split gave before the buffer's first.
    pub origin: u64,
}

pub struct Blocks {
    input: Input,
    stage: Stage,
    /// The header's lines that are yet to be dropped, and the footer's.
    margins: Margins,
    may_have_byte_order_mark: bool,
    /// The last block's buffer, which is used again unless a batch still shares it.
    buffer: Buffer,
    /// The part of it that belongs to the next block.
    carried: Range<usize>,
    origin: u64,
    size: usize,
    /// What has been read beyond the last line.
    surplus: VecDeque<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    FindingFirstLine,
    OwnBytes,
    FinishingLastLine,
    Done,
}

impl Blocks {
    /// `utf16` is decoded as it is read, and needs the whole file. `expected_bytes` sizes the first buffer.
    pub fn new(split: SplitReader, margins: Margins, utf16: Option<&'static Encoding>, expected_bytes: u64) -> Self {
        let starts_file = split.starts_file();
        Self {
            input: Input { split, utf16, decoder: None, undecoded: Vec::new(), json_lines: None },
            stage: if starts_file { Stage::OwnBytes } else { Stage::FindingFirstLine },
            margins: if starts_file { margins } else { Margins::NONE },
            may_have_byte_order_mark: starts_file,
            buffer: Buffer::default(),
            carried: 0..0,
            origin: 0,
            size: expected_bytes.saturating_add(OVERSHOOT as u64).min(FIRST_BLOCK as u64) as usize,
            surplus: VecDeque::new(),
        }
    }

    /// It needs the whole file.
    pub fn with_json_lines(mut self, json_lines: Option<JsonLines>) -> Self {
        self.input.json_lines = json_lines;
        self
    }

    /// About where in the file the next block lies.
    pub fn offset(&self) -> u64 {
        self.input.split.offset()
    }

    /// The lines that were held back as the footer, once the blocks have ended.
    pub fn footer(&self) -> &[u8] {
        &self.buffer[self.carried.clone()]
    }

    pub fn next(&mut self) -> Result<Option<Block>> {
        while self.stage != Stage::Done {
            let mut bytes = self.take_buffer()?;
            let mut held = self.fill(&mut bytes)?;
            if std::mem::take(&mut self.may_have_byte_order_mark) && bytes[held.clone()].starts_with(BYTE_ORDER_MARK) {
                held.start += BYTE_ORDER_MARK.len();
            }
            if self.stage == Stage::Done && !matches!(bytes[held.clone()], [] | [.., b'\n']) {
                bytes[held.end] = b'\n';
                held.end += 1;
            }
            let mut lines = held.start..held.start + whole_lines(&bytes[held.clone()]);
            while self.margins.header > 0 && !lines.is_empty() {
                lines.start += first_line(&bytes[lines.clone()]);
                self.margins.header -= 1;
            }
            // Any of the last lines may prove to be the footer, so they wait for the next block.
            for _ in 0..self.margins.footer.min(lines.len()) {
                lines.end -= last_line(&bytes[lines.clone()]);
            }
            (self.buffer, self.carried) = (Buffer::from_vec(bytes), lines.end..held.end);
            if !lines.is_empty() {
                return Ok(Some(Block { buffer: self.buffer.clone(), lines, origin: self.origin }));
            }
        }
        Ok(None)
    }

    /// Once the blocks have ended, the text up to one more line feed, for a record that goes on there.
    pub fn line_beyond(&mut self) -> Result<Option<Block>> {
        let mut line = Vec::new();
        while !line.ends_with(b"\n") {
            if line.len() > MAX_LINE {
                return Err(line_too_long());
            }
            if self.surplus.is_empty() {
                let mut more = vec![0; 16 * OVERSHOOT];
                let count = self.input.split.read_beyond(&mut more)?;
                self.surplus.extend(&more[..count]);
            }
            if self.surplus.read_until(b'\n', &mut line)? == 0 {
                if line.is_empty() {
                    return Ok(None);
                }
                line.push(b'\n');
            }
        }
        self.origin += self.carried.end as u64;
        (self.buffer, self.carried) = (Buffer::from(&line[..]), line.len()..line.len());
        Ok(Some(Block { buffer: self.buffer.clone(), lines: 0..line.len(), origin: self.origin }))
    }

    /// A buffer that starts with the carried bytes, and has room for more.
    fn take_buffer(&mut self) -> Result<Vec<u8>> {
        let carried = self.carried.clone();
        if carried.len() > MAX_LINE {
            return Err(line_too_long());
        }
        let size = self.size.max(2 * carried.len()).min(MAX_LINE + OVERSHOOT) + SLACK;
        self.size = BLOCK.min(8 * self.size);
        self.origin += carried.start as u64;
        self.carried = 0..carried.len();
        Ok(match std::mem::take(&mut self.buffer).into_vec::<u8>() {
            Ok(mut bytes) if bytes.len() == size => {
                bytes.copy_within(carried, 0);
                bytes
            }
            old => {
                let mut bytes = vec![0; size];
                bytes[..carried.len()].copy_from_slice(&old.as_deref().unwrap_or_else(|shared| shared)[carried]);
                bytes
            }
        })
    }

    /// Reads until the buffer is full or the split's lines end. Returns the part of the buffer that holds them.
    fn fill(&mut self, bytes: &mut [u8]) -> Result<Range<usize>> {
        let (mut held, room) = (self.carried.clone(), bytes.len() - SLACK);
        if self.stage != Stage::FinishingLastLine {
            let (count, is_last) = self.input.read(&mut bytes[held.end..room])?;
            held.end += count;
            if self.stage == Stage::FindingFirstLine {
                let Some(line_feed) = memchr(b'\n', &bytes[held.clone()]) else {
                    self.stage = if is_last { Stage::Done } else { self.stage };
                    return Ok(held.end..held.end);
                };
                held.start = line_feed + 1;
            }
            self.stage = if is_last { Stage::FinishingLastLine } else { Stage::OwnBytes };
        }
        let mut step = OVERSHOOT;
        while self.stage == Stage::FinishingLastLine && held.end < room {
            let beyond = &mut bytes[held.end..room.min(held.end + step)];
            let count = self.input.split.read_beyond(beyond)?;
            let line_feed = memchr(b'\n', &beyond[..count]);
            if line_feed.is_some() || count < beyond.len() {
                self.stage = Stage::Done;
            }
            self.surplus.extend(line_feed.map_or(&[][..], |at| &beyond[at + 1..count]));
            held.end += line_feed.map_or(count, |at| at + 1);
            step *= 2;
        }
        Ok(held)
    }
}

fn line_too_long() -> Error {
    Error::corrupt(format!("a line is longer than the limit of {} MB", MAX_LINE >> 20))
}

/// How many bytes the whole lines take. A CR at the very end may be half of a CRLF.
fn whole_lines(bytes: &[u8]) -> usize {
    let last = memrchr(b'\n', bytes).or_else(|| memrchr(b'\r', bytes.split_last()?.1));
    last.map_or(0, |at| at + 1)
}

/// The length of the first line, with its line end.
pub fn first_line(lines: &[u8]) -> usize {
    memchr2(b'\n', b'\r', lines).map_or(lines.len(), |at| at + 1 + usize::from(lines[at..].starts_with(b"\r\n")))
}

/// The length of the last line, with its line end.
pub fn last_line(lines: &[u8]) -> usize {
    let text = lines.strip_suffix(b"\r\n").unwrap_or(&lines[..lines.len().saturating_sub(1)]);
    lines.len() - memrchr2(b'\n', b'\r', text).map_or(0, |at| at + 1)
}

pub fn without_line_end(line: &[u8]) -> &[u8] {
    &line[..line.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1)]
}

/// The split's own bytes, in an encoding whose line ends are single bytes.
struct Input {
    split: SplitReader,
    utf16: Option<&'static Encoding>,
    /// Made once the first bytes are known.
    decoder: Option<Decoder>,
    undecoded: Vec<u8>,
    json_lines: Option<JsonLines>,
}

impl Input {
    /// How many bytes it read, and whether they are the last.
    fn read(&mut self, buffer: &mut [u8]) -> Result<(usize, bool)> {
        let (count, is_last) = self.decode(buffer)?;
        if let Some(json_lines) = &mut self.json_lines {
            json_lines.rewrite(&mut buffer[..count]);
            if is_last {
                json_lines.finish()?;
            }
        }
        Ok((count, is_last))
    }

    fn decode(&mut self, buffer: &mut [u8]) -> Result<(usize, bool)> {
        let Some(named) = self.utf16 else {
            let count = self.split.read(buffer)?;
            return Ok((count, count < buffer.len()));
        };
        // Two bytes give at most three, so all of these fit.
        self.undecoded.resize(buffer.len() / 2, 0);
        let count = self.split.read(&mut self.undecoded)?;
        let is_last = count < self.undecoded.len();
        let decoder =
            self.decoder.get_or_insert_with(|| byte_order(&self.undecoded[..count]).unwrap_or(named).new_decoder());
        let (_, _, written, _) = decoder.decode_to_utf8(&self.undecoded[..count], buffer, is_last);
        Ok((written, is_last))
    }
}

/// For a file without a byte order mark. Its first line end tells, since U+0A00 is no character.
fn byte_order(head: &[u8]) -> Option<&'static Encoding> {
    head.as_chunks().0.iter().find_map(|unit| match unit {
        [0, b'\n'] => Some(UTF_16BE),
        [b'\n', 0] => Some(UTF_16LE),
        _ => None,
    })
}
