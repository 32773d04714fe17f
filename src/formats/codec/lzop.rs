//! The lzop file format, and Hadoop's index of it.
//!
//! A stream is a header, blocks, and a zero. A block has its decompressed and stored lengths, the checksums that the
//! header asks for, and its bytes, which are compressed only if that made them shorter.

use std::ops::Range;
use std::sync::Arc;

use libdeflater::{adler32, crc32};

use super::blocks::{LZO_BLOCK_BYTES, MAX_CHUNK_BYTES, find_lengths, may_end_block};
use super::decoder::{Decoder, enter_where, space};
use super::raw::MAX_EXPANSION;
use super::{RawCodec, lzo, too_large};
use crate::io::cursor::{Cursor, cut_short};
use crate::{ByteSource, Error, Result};

const MAGIC: [u8; 9] = *b"\x89LZO\0\r\n\x1a\n";

const PLAIN_ADLER32: u32 = 0x1;
const STORED_ADLER32: u32 = 0x2;
const EXTRA_FIELD: u32 = 0x40;
const PLAIN_CRC32: u32 = 0x100;
const STORED_CRC32: u32 = 0x200;
const MULTIPART: u32 = 0x400;
const FILTER: u32 = 0x800;
const HEADER_CRC32: u32 = 0x1000;

/// The first version of lzop whose header has all of today's fields.
const FULL_HEADER_VERSION: u16 = 0x940;

pub fn header() -> Vec<u8> {
    let (lzop_version, library_version, lzo1x_1, level, file_mode) = (0x1010u16, 0x2050u16, 1, 5, 0o100644u32);
    let mut fields = [lzop_version, library_version, FULL_HEADER_VERSION].map(u16::to_be_bytes).concat();
    fields.extend([lzo1x_1, level]);
    fields.extend(PLAIN_ADLER32.to_be_bytes());
    fields.extend(file_mode.to_be_bytes());
    // No time and no name.
    fields.extend([0; 9]);
    [&MAGIC[..], &fields, &adler32(&fields).to_be_bytes()].concat()
}

/// Appends blocks, and returns where each starts in `output`.
pub fn compress(input: &[u8], output: &mut Vec<u8>) -> Vec<usize> {
    let mut compressed = Vec::new();
    let put_block = |block: &[u8]| {
        let start = output.len();
        compressed.clear();
        lzo::compress(block, &mut compressed);
        let stored = if compressed.len() < block.len() { &compressed } else { block };
        output.extend([block.len() as u32, stored.len() as u32, adler32(block)].map(u32::to_be_bytes).as_flattened());
        output.extend_from_slice(stored);
        start
    };
    input.chunks(LZO_BLOCK_BYTES).map(put_block).collect()
}

/// Builds the index of an lzop file, as Hadoop's LzoIndexer does: the offset of each block, in eight bytes.
pub fn lzop_index(source: Arc<dyn ByteSource>) -> Result<Vec<u8>> {
    let mut input = Cursor::new(source, 64);
    let mut streams = Streams::default();
    let mut index = Vec::new();
    while streams.flags.is_some() || !input.is_at_end() {
        let offset = input.offset();
        let block = streams.next_block(&mut input).map_err(|e| input.locate(e, offset))?;
        if let Some(block) = block {
            input.skip(block.stored_length).map_err(|e| input.locate(e, offset))?;
            index.extend(offset.to_be_bytes());
        }
    }
    Ok(index)
}

#[derive(Default)]
pub struct Streams {
    /// Those of the current stream's header.
    flags: Option<u32>,
}

struct Block {
    length: usize,
    stored_length: usize,
    plain_sums: Checksums,
    stored_sums: Checksums,
}

#[derive(Default)]
struct Checksums {
    adler32: Option<u32>,
    crc32: Option<u32>,
}

impl Checksums {
    fn read(input: &mut Cursor<'_>, flags: u32, adler32_flag: u32, crc32_flag: u32) -> Result<Self> {
        let mut read_if = |flag| (flags & flag != 0).then(|| input.u32()).transpose();
        Ok(Self { adler32: read_if(adler32_flag)?, crc32: read_if(crc32_flag)? })
    }

    fn verify(&self, bytes: &[u8]) -> Result<()> {
        if self.adler32.is_some_and(|sum| sum != adler32(bytes)) || self.crc32.is_some_and(|sum| sum != crc32(bytes)) {
            return Err(Error::corrupt("lzop: checksum mismatch"));
        }
        Ok(())
    }
}

impl Streams {
    /// Reads a stream's header, its end, or what precedes a block's bytes.
    fn next_block(&mut self, input: &mut Cursor<'_>) -> Result<Option<Block>> {
        let Some(flags) = self.flags else {
            self.flags = Some(read_header(input)?);
            return Ok(None);
        };
        let length = input.u32()? as usize;
        if length == 0 {
            self.flags = None;
            return Ok(None);
        }
        let stored_length = input.u32()? as usize;
        if length > MAX_CHUNK_BYTES {
            return Err(too_large(MAX_CHUNK_BYTES));
        }
        if stored_length > length || length > stored_length * MAX_EXPANSION {
            return Err(Error::corrupt(format!("lzop: a block of {length} bytes is stored in {stored_length}")));
        }
        let plain_sums = Checksums::read(input, flags, PLAIN_ADLER32, PLAIN_CRC32)?;
        let stored_flags = if stored_length < length { flags } else { 0 };
        let stored_sums = Checksums::read(input, stored_flags, STORED_ADLER32, STORED_CRC32)?;
        Ok(Some(Block { length, stored_length, plain_sums, stored_sums }))
    }
}

impl Decoder for Streams {
    fn decode(&mut self, input: &mut Cursor<'_>, buffer: &mut Vec<u8>) -> Result<Option<Range<usize>>> {
        if self.flags.is_none() && input.is_at_end() {
            return Ok(None);
        }
        let Some(block) = self.next_block(input)? else { return Ok(Some(0..0)) };
        let stored = input.take(block.stored_length)?;
        block.stored_sums.verify(stored)?;
        let plain = space(buffer, block.length);
        if block.stored_length == block.length {
            plain.copy_from_slice(stored);
        } else if RawCodec::Lzo.decompress_into(stored, plain)? != Some(block.length) {
            return Err(Error::corrupt(format!("lzop: a block does not hold the {} bytes it claims", block.length)));
        }
        block.plain_sums.verify(plain)?;
        Ok(Some(0..block.length))
    }

    fn enter(&mut self, input: &mut Cursor<'_>, range: Range<u64>) -> Result<bool> {
        input.seek(0);
        self.flags = Some(read_header(input)?);
        let range = range.start.max(input.offset())..range.end;
        let mut buffer = Vec::new();
        enter_where(input, range, 8, find_lengths, |input| {
            let mut trial = Self { flags: self.flags };
            let start = input.offset();
            let stored_length = trial.next_block(input)?.map_or(0, |block| block.stored_length);
            if !may_end_block(input, input.offset() + stored_length as u64)? {
                return Ok(false);
            }
            input.seek(start);
            // One block proves little if it is stored as it is. After a stream's last come its end and what follows.
            (0..3).try_for_each(|_| trial.decode(input, &mut buffer).map(drop))?;
            Ok(true)
        })
    }
}

/// Returns the header's flags.
fn read_header(input: &mut Cursor<'_>) -> Result<u32> {
    if input.array()? != MAGIC {
        return Err(Error::corrupt("this is not the start of an lzop stream"));
    }
    let start = input.offset();
    let is_full = u16::from_be_bytes(input.array()?) >= FULL_HEADER_VERSION;
    input.skip(if is_full { 4 } else { 2 })?;
    let method = input.byte()?;
    input.skip(usize::from(is_full))?;
    let flags = input.u32()?;
    if !(1..=3).contains(&method) || flags & (FILTER | MULTIPART) != 0 {
        return Err(Error::corrupt("lzop: only LZO1X in one part and with no filter is supported"));
    }
    input.skip(if is_full { 12 } else { 8 })?;
    let name_length = input.byte()?;
    input.skip(name_length.into())?;
    verify_header_part(input, start, flags)?;
    if flags & EXTRA_FIELD != 0 {
        let start = input.offset();
        let length = u16::try_from(input.u32()?).map_err(|_| cut_short())?;
        input.skip(length.into())?;
        verify_header_part(input, start, flags)?;
    }
    Ok(flags)
}

/// Reads the checksum of the bytes from `start` to the cursor.
fn verify_header_part(input: &mut Cursor<'_>, start: u64, flags: u32) -> Result<()> {
    let length = (input.offset() - start) as usize;
    input.seek(start);
    let checksum = if flags & HEADER_CRC32 == 0 { adler32 } else { crc32 };
    if checksum(input.take(length)?) != input.u32()? {
        return Err(Error::corrupt("lzop: checksum mismatch in the header"));
    }
    Ok(())
}
