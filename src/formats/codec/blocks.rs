//! Hadoop's framing of snappy, LZ4 and LZO.
//!
//! A file is a row of blocks. A block is its decompressed length and then chunks, each with its compressed length
//! first, until they add up. Nothing marks a block, so a split finds one of a single chunk, which is the usual kind,
//! by trying to decode from likely places.

use std::ops::Range;

use super::RawCodec;
use super::decoder::{Decoder, enter_where, space};
use super::raw::MAX_EXPANSION;
use crate::io::cursor::{Cursor, cut_short};
use crate::{Error, Result};

/// Hadoop's decompressors hold a chunk in 256 KB, both before and after, and a chunk may grow by a sixth.
const BLOCK_BYTES: usize = 192 << 10;
/// For LZO, some hold only 64 KB.
pub const LZO_BLOCK_BYTES: usize = 56 << 10;

/// The most that one chunk may hold, which is also lzop's limit.
pub const MAX_CHUNK_BYTES: usize = 64 << 20;

/// How the files of the `lz4` and `snzip` tools start.
const TOOL_MAGICS: [[u8; 4]; 2] = [*b"\x04\x22\x4d\x18", *b"\xff\x06\0\0"];

pub fn compress(codec: RawCodec, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
    if input.is_empty() {
        output.extend([0; 4]);
    }
    for block in input.chunks(if codec == RawCodec::Lzo { LZO_BLOCK_BYTES } else { BLOCK_BYTES }) {
        output.extend((block.len() as u32).to_be_bytes());
        output.extend([0; 4]);
        let start = output.len();
        codec.compress(block, output)?;
        let length = (output.len() - start) as u32;
        output[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }
    Ok(())
}

pub struct Blocks {
    codec: RawCodec,
    /// The decompressed bytes that the current block still owes.
    owed: usize,
}

impl Blocks {
    pub fn new(codec: RawCodec) -> Self {
        Self { codec, owed: 0 }
    }
}

impl Decoder for Blocks {
    fn decode(&mut self, input: &mut Cursor<'_>, buffer: &mut Vec<u8>) -> Result<Option<Range<usize>>> {
        if self.owed == 0 {
            if input.is_at_end() {
                return Ok(None);
            }
            let length = input.array()?;
            if TOOL_MAGICS.contains(&length) {
                return Err(Error::corrupt(
                    "this is the lz4 or snappy tools' framing, not Hadoop's; decompress it first",
                ));
            }
            self.owed = u32::from_be_bytes(length) as usize;
            if self.owed == 0 {
                return Ok(Some(0..0));
            }
        }
        let length = input.u32()? as usize;
        if length as u64 > input.remaining() {
            return Err(cut_short());
        }
        if length > MAX_CHUNK_BYTES {
            return Err(super::too_large(MAX_CHUNK_BYTES));
        }
        let room = self.owed.min(length.saturating_mul(MAX_EXPANSION)).min(MAX_CHUNK_BYTES);
        let decoded = self.codec.decompress_into(input.take(length)?, space(buffer, room))?;
        let decoded = decoded.ok_or_else(|| super::too_large(room))?;
        self.owed -= decoded;
        if self.owed > 0 && input.is_at_end() {
            return Err(Error::corrupt(format!("the last block lacks {} bytes", self.owed)));
        }
        Ok(Some(0..decoded))
    }

    fn enter(&mut self, input: &mut Cursor<'_>, range: Range<u64>) -> Result<bool> {
        let mut buffer = Vec::new();
        enter_where(input, range, 8, find_lengths, |input| {
            let length = input.array_at(input.offset() + 4)?.map_or(0, u32::from_be_bytes);
            let mut trial = Self::new(self.codec);
            Ok(may_end_block(input, input.offset() + 8 + u64::from(length))?
                && trial.decode(input, &mut buffer)?.is_some()
                && trial.owed == 0)
        })
    }
}

/// Whether the file ends at `offset`, or a zero or another block may start there. Bytes that look like lengths by
/// chance are common, and this rules them out before the block that they claim is read.
pub fn may_end_block(input: &Cursor<'_>, offset: u64) -> Result<bool> {
    Ok(match input.array_at::<8>(offset)? {
        Some(next) => next.starts_with(&[0; 4]) || find_lengths(&next).is_some(),
        None => offset == input.size() || offset + 4 == input.size(),
    })
}

/// Finds what may be a block's decompressed and compressed lengths. Blocks of 4 MB or more are not looked for.
pub fn find_lengths(bytes: &[u8]) -> Option<usize> {
    memchr::memchr_iter(0, bytes).find(|&at| {
        bytes[at..].first_chunk().is_some_and(|lengths| {
            let lengths = u64::from_be_bytes(*lengths);
            let (plain, compressed) = (lengths >> 32, lengths & 0xFFFF_FFFF);
            (1..4 << 20).contains(&plain) && (1..=plain + plain / 6 + 80).contains(&compressed)
        })
    })
}
