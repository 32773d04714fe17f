//! bzip2, with a block coder of our own.
//!
//! A stream is a header, blocks that start at any bit, and a trailer. A block's bytes go through four stages:
//! 1. Runs of four or more equal bytes are shortened ([`runs`]).
//! 2. The Burrows-Wheeler transform brings like bytes together ([`transform`]).
//! 3. Move-to-front turns them into small numbers, and runs of zeros are counted ([`front`]).
//! 4. Each 50 of those symbols are coded with one of up to six Huffman tables ([`decode`], [`encode`]).

mod bits;
mod decode;
mod encode;
mod front;
mod runs;
mod transform;

use std::io::Read;
use std::ops::Range;

use self::bits::{BitReader, BitWriter};
use super::decoder::{Decoder, enter_where};
use crate::io::cursor::{Cursor, cut_short};
use crate::{Error, Result};

pub const HEADER: [u8; 4] = *b"BZh9";
const BLOCK_MAGIC: u64 = 0x3141_5926_5359;
const END_MAGIC: u64 = 0x1772_4538_5090;

const MAX_BLOCK_BYTES: usize = 900_000;
const MAX_TABLES: usize = 6;
const GROUP_SYMBOLS: usize = 50;
/// Two symbols for runs, 255 for places in the list, and one for the end.
const MAX_ALPHABET: usize = 258;
/// Every symbol at the longest code of 20 bits, and the tables.
const MAX_CODED_BYTES: usize = 2_400_000;

fn damaged(what: &str) -> Error {
    Error::corrupt(format!("bzip2: {what}"))
}

/// bzip2's CRC is the common one with its bits in the other order.
fn checksum(bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    let mut reversed = [0; 4096];
    for chunk in bytes.chunks(reversed.len()) {
        reversed.iter_mut().zip(chunk).for_each(|(reversed, byte)| *reversed = byte.reverse_bits());
        hasher.update(&reversed[..chunk.len()]);
    }
    hasher.finalize().reverse_bits()
}

/// Coded blocks that belong to no stream yet.
#[derive(Default)]
pub struct Blocks {
    bits: BitWriter,
    checksums: Vec<u32>,
}

pub fn compress(mut input: &[u8]) -> Result<Blocks> {
    // libbz2 stays this far below the limit, and decoders may count on it.
    const ROOM: usize = MAX_BLOCK_BYTES - 20;
    let mut blocks = Blocks::default();
    let mut block = Vec::new();
    while !input.is_empty() {
        // Blocks of equal size compress better than full ones and a small last one.
        let share = input.len().div_ceil(input.len().div_ceil(ROOM));
        let (plain, rest) = input.split_at(runs::shorten(&input[..share], ROOM, &mut block));
        let checksum = checksum(plain);
        let origin = transform::forward(&mut block)?;
        encode::write_block(&block, origin, checksum, &mut blocks.bits);
        blocks.checksums.push(checksum);
        input = rest;
    }
    Ok(blocks)
}

/// Joins blocks, bit to bit, into one stream: Hadoop reads only the first stream of a file that it does not split.
#[derive(Default)]
pub struct Joiner {
    bits: BitWriter,
    checksum: u32,
}

impl Joiner {
    /// Returns the bytes that are complete.
    pub fn join(&mut self, blocks: &Blocks) -> Vec<u8> {
        self.checksum = blocks.checksums.iter().copied().fold(self.checksum, join_checksums);
        self.bits.append(&blocks.bits);
        self.bits.take_complete()
    }

    pub fn trailer(&mut self) -> Vec<u8> {
        self.bits.put_magic(END_MAGIC);
        self.bits.put(self.checksum, 32);
        std::mem::take(&mut self.bits).finish()
    }
}

fn join_checksums(stream: u32, block: u32) -> u32 {
    stream.rotate_left(1) ^ block
}

#[derive(Default)]
pub struct Streams {
    is_in_stream: bool,
    /// How many bits of the byte at the cursor are used up.
    bit: usize,
    /// Of the stream's blocks so far, unless the stream was entered in the middle.
    checksum: Option<u32>,
    block: Vec<u8>,
    inverse: transform::Inverse,
}

impl Streams {
    fn decode_block(&mut self, input: &mut Cursor<'_>, buffer: &mut Vec<u8>) -> Result<()> {
        // A block does not record its length. Most fit in the first guess.
        for guess in [400_000, MAX_CODED_BYTES] {
            let bytes = input.peek(guess)?;
            let mut bits = BitReader::new(bytes, self.bit);
            let outcome = decode::Header::read(&mut bits)
                .and_then(|header| header.read_symbols(&mut bits, &mut self.block).map(|length| (header, length)));
            if bits.is_past_end() {
                continue;
            }
            let (header, length) = outcome?;
            let end = bits.position();
            buffer.clear();
            if header.is_randomised {
                decode_randomised(BitReader::new(bytes, self.bit), end, header.checksum, buffer)?;
            } else {
                self.inverse.run(&mut self.block[..length], header.origin)?;
                runs::expand(&self.block[..length], buffer);
            }
            if checksum(buffer) != header.checksum {
                return Err(damaged("checksum mismatch"));
            }
            self.checksum = self.checksum.map(|stream| join_checksums(stream, header.checksum));
            self.bit = end % 8;
            return input.skip(end / 8);
        }
        Err(cut_short())
    }
}

/// Hadoop's encoder still scrambles a block that is slow to sort, as bzip2 did until 1999. libbz2 can undo that.
fn decode_randomised(mut bits: BitReader<'_>, end: usize, checksum: u32, output: &mut Vec<u8>) -> Result<()> {
    let mut alone = Joiner { checksum, ..Joiner::default() };
    alone.bits.put(u32::from_be_bytes(HEADER), 32);
    while bits.position() < end {
        let count = (end - bits.position()).min(32) as u32;
        alone.bits.put(bits.read(count), count);
    }
    let stream = alone.trailer();
    bzip2::read::BzDecoder::new(&stream[..]).read_to_end(output).map(drop).map_err(Error::corrupt)
}

impl Decoder for Streams {
    fn decode(&mut self, input: &mut Cursor<'_>, buffer: &mut Vec<u8>) -> Result<Option<Range<usize>>> {
        if !self.is_in_stream {
            if input.is_at_end() {
                return Ok(None);
            }
            if !matches!(input.array()?, [b'B', b'Z', b'h', b'1'..=b'9']) {
                return Err(damaged("this is not the start of a stream"));
            }
            (self.is_in_stream, self.checksum) = (true, Some(0));
            return Ok(Some(0..0));
        }
        let mut bits = BitReader::new(input.peek(11)?, self.bit);
        let (magic, stream_checksum) = (bits.read_magic(), bits.read(32));
        match magic {
            _ if bits.is_past_end() => Err(cut_short()),
            BLOCK_MAGIC => self.decode_block(input, buffer).map(|()| Some(0..buffer.len())),
            END_MAGIC if self.checksum.is_none_or(|checksum| checksum == stream_checksum) => {
                let length = bits.position().div_ceil(8);
                (self.is_in_stream, self.bit) = (false, 0);
                input.skip(length).map(|()| Some(0..0))
            }
            END_MAGIC => Err(damaged("checksum mismatch at the end of the stream")),
            _ => Err(damaged("no block starts where the last one ended")),
        }
    }

    fn enter(&mut self, input: &mut Cursor<'_>, range: Range<u64>) -> Result<bool> {
        let search = |bytes: &[u8]| bytes.array_windows().position(|window| magic_bit(window).is_some());
        self.is_in_stream = true;
        enter_where(input, range, 8, search, |input| {
            // Compressed bytes can hold the magic number, but hardly a valid set of tables after it.
            let bytes = input.peek(32 << 10)?;
            self.bit = bytes.first_chunk().and_then(magic_bit).unwrap_or_default();
            let mut bits = BitReader::new(bytes, self.bit);
            Ok(decode::Header::read(&mut bits).is_ok() && !bits.is_past_end())
        })
    }

    fn position(&self, input: &Cursor<'_>) -> u64 {
        input.offset() * 8 + self.bit as u64
    }
}

/// The bit of the first byte at which a block's magic number starts.
fn magic_bit(bytes: &[u8; 8]) -> Option<usize> {
    let word = u64::from_be_bytes(*bytes);
    (0..8).find(|bit| word << bit >> 16 == BLOCK_MAGIC)
}
