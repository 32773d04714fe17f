//! Deflate: raw, in zlib's wrapper, and in gzip's.
//!
//! A large gzip file of ours is a row of members. Each has an extra field that holds its own offset, which no bytes
//! inside a member can pass for, and which other readers skip.

use std::cell::RefCell;
use std::ops::Range;

use libdeflater::{CompressionLvl, Compressor};
use memchr::memmem;
use sirocco::Format;
use sirocco::inflate::{self, MIN_BUFFER_LEN};

use super::decoder::{Decoder, enter_where, space};
use super::raw::append;
use super::too_large;
use crate::io::cursor::Cursor;
use crate::{Error, Result};

/// libdeflate's levels.
#[derive(Clone, Copy)]
pub enum Level {
    /// For ORC, which Hive too compresses at zlib's fastest.
    Fastest = 1,
    /// About the size that zlib's default gives.
    Usual = 5,
}

pub const ZLIB_HEADER: [u8; 2] = [0x78, 0x5E];
pub const PLAIN_GZIP_HEADER: [u8; 10] = *b"\x1f\x8b\x08\0\0\0\0\0\0\x03";
/// A gzip header with one extra field, `Co`, whose eight bytes follow.
const MARKED_GZIP_HEADER: [u8; 16] = *b"\x1f\x8b\x08\x04\0\0\0\0\0\x03\x0c\0Co\x08\0";

const HISTORY_BYTES: usize = MIN_BUFFER_LEN - 1;
const STEP_BYTES: usize = 512 << 10;

thread_local! {
    // Both have tables that cost more to set up than a small block does to code.
    static COMPRESSORS: RefCell<[Option<Compressor>; Level::Usual as usize + 1]> = RefCell::default();
    static DECOMPRESSOR: RefCell<Box<inflate::Decoder>> = RefCell::new(Box::new(inflate::Decoder::new(Format::Deflate)));
}

pub fn compress(format: Format, level: Level, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
    COMPRESSORS.with_borrow_mut(|compressors| {
        let create = || Compressor::new(CompressionLvl::new(level as i32).unwrap_or_default());
        let compressor = compressors[level as usize].get_or_insert_with(create);
        append(output, compressor.gzip_compress_bound(input.len()), |space| {
            let length = match format {
                Format::Zlib => compressor.zlib_compress(input, space),
                Format::Gzip => compressor.gzip_compress(input, space),
                _ => compressor.deflate_compress(input, space),
            };
            length.map_err(Error::invalid)
        })
    })
}

/// A gzip member without its header.
pub fn compress_member(input: &[u8]) -> Result<Vec<u8>> {
    let mut member = Vec::new();
    // libdeflate stores so few bytes without trying to compress them.
    if input.len() < 64 {
        member = sirocco::compress(Format::Deflate, sirocco::deflate::Level::DEFAULT, input);
    } else {
        compress(Format::Deflate, Level::Usual, input, &mut member)?;
    }
    member.extend([crc32fast::hash(input), input.len() as u32].map(u32::to_le_bytes).as_flattened());
    Ok(member)
}

/// Appends raw deflate blocks that end on a byte and leave the stream open, so that more can follow.
pub fn compress_open_ended(input: &[u8], output: &mut Vec<u8>) -> Result<()> {
    let mut compressor = flate2::Compress::new(flate2::Compression::new(Level::Usual as u32), false);
    // More than the worst case, in which every block is stored.
    output.reserve(input.len() + input.len() / 8 + 64);
    compressor.compress_vec(input, output, flate2::FlushCompress::Sync).map(drop).map_err(Error::invalid)
}

/// An empty last block, and the checksum.
pub fn zlib_trailer(adler32: u32) -> Vec<u8> {
    [&[3, 0][..], &adler32.to_be_bytes()].concat()
}

/// The Adler-32 of two stretches in a row, from that of each and the second's length.
pub fn join_adler32(first: u32, second: u32, second_length: usize) -> u32 {
    const MODULUS: u64 = 65521;
    let [(first_low, first_high), (second_low, second_high)] =
        [first, second].map(|sum| (u64::from(sum & 0xFFFF), u64::from(sum >> 16)));
    let carried = first_low + MODULUS - 1;
    let high = (first_high + second_high + second_length as u64 % MODULUS * carried) % MODULUS;
    (high << 16 | ((carried + second_low) % MODULUS)) as u32
}

pub fn marked_gzip_header(offset: u64) -> Vec<u8> {
    [&MARKED_GZIP_HEADER[..], &offset.to_le_bytes()].concat()
}

pub fn is_marked_gzip(input: &mut Cursor<'_>) -> Result<bool> {
    let header = marked_gzip_header(input.offset());
    Ok(input.peek(header.len())?.starts_with(&header))
}

/// Decodes every stream in `input`.
pub fn decompress(format: Format, mut input: &[u8], output: &mut Vec<u8>, limit: usize) -> Result<()> {
    DECOMPRESSOR.with_borrow_mut(|decoder| {
        if decoder.format() != format {
            **decoder = inflate::Decoder::new(format);
        }
        decoder.reset();
        // One byte more than the limit shows that it was passed.
        let most = output.len().saturating_add(limit).saturating_add(1);
        let (mut stream_start, mut end) = (output.len(), output.len());
        output.resize((end + input.len() * 4 + 512).min(most), 0);
        while end < most {
            if end == output.len() {
                output.resize((end + (end - stream_start).max(input.len() * 4) + 512).min(most), 0);
            }
            let progress = decoder.decompress(input, &mut output[stream_start..], true).map_err(Error::corrupt)?;
            input = &input[progress.consumed..];
            end += progress.output.len();
            if progress.done && end < most {
                stream_start = end;
                // ORC's and Avro's writers may leave bytes after a raw stream.
                if input.is_empty() || format == Format::Deflate {
                    output.truncate(end);
                    return Ok(());
                }
            }
        }
        Err(too_large(limit))
    })
}

/// Decodes a row of zlib streams or gzip members.
pub struct Inflater {
    decoder: inflate::Decoder,
    is_in_stream: bool,
    /// The end of the last step's output, which the next may copy from.
    history: Vec<u8>,
    step_bytes: usize,
}

impl Inflater {
    pub fn new(format: Format) -> Self {
        Self { decoder: inflate::Decoder::new(format), is_in_stream: false, history: Vec::new(), step_bytes: 0 }
    }

    /// Tape and block devices pad a file with zeros, and gunzip takes no notice.
    fn skip_padding(input: &mut Cursor<'_>) -> Result<bool> {
        let start = input.offset();
        let has_more = input.find_by(1, u64::MAX, |bytes| bytes.iter().position(|&byte| byte != 0))?;
        if has_more || start == 0 {
            input.seek(start);
        }
        Ok(input.is_at_end())
    }
}

impl Decoder for Inflater {
    fn decode(&mut self, input: &mut Cursor<'_>, buffer: &mut Vec<u8>) -> Result<Option<Range<usize>>> {
        if !self.is_in_stream {
            if Self::skip_padding(input)? {
                return Ok(None);
            }
            self.step_bytes =
                input.remaining().saturating_mul(8).clamp(2 * HISTORY_BYTES as u64, STEP_BYTES as u64) as _;
        }
        let buffer = space(buffer, self.step_bytes);
        let mut start = 0;
        if self.is_in_stream {
            // The decoder takes this for the buffer that it filled, and moves that one's end to the front.
            buffer[self.step_bytes - HISTORY_BYTES..].copy_from_slice(&self.history);
            self.decoder.make_room(buffer);
            start = HISTORY_BYTES;
        }
        let mut end = start;
        loop {
            let remaining = input.remaining();
            let bytes = input.peek(1)?;
            let is_last = bytes.len() as u64 == remaining;
            let progress = self.decoder.decompress(bytes, buffer, is_last).map_err(|e| {
                Error::corrupt(format!("{}: {e}", if self.decoder.format() == Format::Gzip { "gzip" } else { "zlib" }))
            })?;
            input.skip(progress.consumed)?;
            end += progress.output.len();
            self.is_in_stream = !progress.done;
            if progress.done {
                return Ok(Some(start..end));
            }
            if progress.full {
                self.history.clear();
                self.history.extend_from_slice(&buffer[end - HISTORY_BYTES..]);
                return Ok(Some(start..end));
            }
        }
    }

    fn enter(&mut self, input: &mut Cursor<'_>, range: Range<u64>) -> Result<bool> {
        let finder = memmem::Finder::new(&MARKED_GZIP_HEADER);
        enter_where(input, range, MARKED_GZIP_HEADER.len(), |bytes| finder.find(bytes), is_marked_gzip)
    }
}
