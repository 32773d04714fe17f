//! Zstandard.
//!
//! A large file of ours is a row of ordinary frames. Skippable frames could mark them, but not every Java decoder
//! skips those, so a split finds a frame by its magic number and by where its blocks lead.

use std::cell::RefCell;
use std::io;
use std::ops::Range;

use memchr::memmem;
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx, InBuffer, OutBuffer, ResetDirective};

use super::decoder::{Decoder, enter_where, space};
use super::too_large;
use crate::io::cursor::{Cursor, cut_short};
use crate::{Error, Result};

const MAGIC: [u8; 4] = zstd_safe::MAGICNUMBER.to_le_bytes();
const MAX_HEADER_BYTES: usize = 18;
const STEP_BYTES: usize = 512 << 10;
/// A file whose first frame is larger is taken to have only one.
const MAX_SPLIT_FRAME_BYTES: u64 = 16 << 20;

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

fn failure(code: zstd_safe::ErrorCode) -> Error {
    Error::corrupt(format!("zstd: {}", zstd_safe::get_error_name(code)))
}

/// Appends one frame, with its size and checksum.
pub fn compress(input: &[u8], output: &mut Vec<u8>) -> Result<()> {
    COMPRESSOR.with_borrow_mut(|context| {
        context.set_parameter(CParameter::ChecksumFlag(true)).map_err(failure)?;
        output.reserve(zstd_safe::compress_bound(input.len()));
        let start = output.len() as u64;
        let mut output = io::Cursor::new(output);
        output.set_position(start);
        context.compress2(&mut output, input).map(drop).map_err(failure)
    })
}

/// Decodes every frame in `input`.
pub fn decompress(input: &[u8], output: &mut Vec<u8>, limit: usize) -> Result<()> {
    DECOMPRESSOR.with_borrow_mut(|context| {
        context.reset(ResetDirective::SessionOnly).map_err(failure)?;
        let start = output.len();
        // A frame that fits is decoded in one pass, with no copy. Its claim is trusted only so far.
        let claimed = zstd_safe::get_frame_content_size(input).ok().flatten().unwrap_or(input.len() as u64 * 4);
        output.reserve(claimed.min(limit as u64).min(MAX_SPLIT_FRAME_BYTES) as usize);
        let mut rest = InBuffer::around(input);
        loop {
            let end = output.len();
            let awaited = context.decompress_stream(&mut OutBuffer::around_pos(output, end), &mut rest);
            let is_in_frame = awaited.map_err(failure)? > 0;
            if output.len() - start > limit {
                return Err(too_large(limit));
            }
            match (rest.pos() == input.len(), is_in_frame) {
                (true, false) => return Ok(()),
                _ if output.len() == output.capacity() => output.reserve(1),
                (true, true) => return Err(cut_short()),
                (false, _) => {}
            }
        }
    })
}

pub fn starts_with_small_frame(input: &mut Cursor<'_>) -> Result<bool> {
    let size = zstd_safe::get_frame_content_size(input.peek(MAX_HEADER_BYTES)?);
    Ok(size.is_ok_and(|size| size.is_some_and(|size| size <= MAX_SPLIT_FRAME_BYTES)))
}

#[derive(Default)]
pub struct Frames {
    context: DCtx<'static>,
    is_in_frame: bool,
}

impl Decoder for Frames {
    fn decode(&mut self, input: &mut Cursor<'_>, buffer: &mut Vec<u8>) -> Result<Option<Range<usize>>> {
        if !self.is_in_frame && input.is_at_end() {
            return Ok(None);
        }
        let room = input.remaining().saturating_mul(8).clamp(32 << 10, STEP_BYTES as u64) as usize;
        let mut output = OutBuffer::around(space(buffer, room));
        loop {
            let mut bytes = InBuffer::around(input.peek(1)?);
            self.is_in_frame = self.context.decompress_stream(&mut output, &mut bytes).map_err(failure)? > 0;
            let consumed = bytes.pos();
            input.skip(consumed)?;
            if !self.is_in_frame || output.pos() == room {
                return Ok(Some(0..output.pos()));
            }
            if input.is_at_end() {
                return Err(cut_short());
            }
        }
    }

    fn enter(&mut self, input: &mut Cursor<'_>, range: Range<u64>) -> Result<bool> {
        let finder = memmem::Finder::new(&MAGIC);
        enter_where(input, range, MAGIC.len(), |bytes| finder.find(bytes), leads_to_next_frame)
    }
}

/// Whether the blocks of the frame at the cursor end where another frame starts, or the file ends.
fn leads_to_next_frame(input: &mut Cursor<'_>) -> Result<bool> {
    if !starts_with_small_frame(input)? {
        return Ok(false);
    }
    input.skip(MAGIC.len())?;
    let descriptor = usize::from(input.byte()?);
    let (is_one_segment, has_checksum) = (descriptor >> 5 & 1, descriptor >> 2 & 1);
    let (dictionary_bytes, size_bytes) = ([0, 1, 2, 4][descriptor & 3], [is_one_segment, 2, 4, 8][descriptor >> 6]);
    let mut offset = input.offset() + (1 - is_one_segment + dictionary_bytes + size_bytes) as u64;
    while let Some([low, middle, high]) = input.array_at(offset)? {
        let header = u64::from(u32::from_le_bytes([low, middle, high, 0]));
        let (is_last, is_one_repeated_byte) = (header & 1 == 1, header >> 1 & 3 == 1);
        offset += 3 + if is_one_repeated_byte { 1 } else { header >> 3 };
        if is_last {
            offset += 4 * has_checksum as u64;
            return Ok(offset == input.size() || input.array_at(offset)? == Some(MAGIC));
        }
    }
    Ok(false)
}
