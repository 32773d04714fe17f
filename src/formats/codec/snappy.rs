//! Decodes a snappy block: its length, and then a row of literals and of copies from earlier output.
//!
//! Which kind comes next cannot be predicted, so a decoder that branches on it spends most of its time recovering. Here
//! a short element of either kind is the same move of a fixed size, and only its source differs.

use std::hint::select_unpredictable;

use crate::{Error, Result};

/// How many bytes are moved for a short element, whatever its length. The next element overwrites the excess.
const MOVE: usize = 32;

/// What a tag says of a short element, whose offset is `base` plus the bits of the next two bytes that `mask` keeps.
#[derive(Clone, Copy)]
#[repr(align(8))]
struct Short {
    length: u16,
    base: u16,
    mask: u16,
}

/// A long element has an offset of zero here, so one comparison sets aside both those and the copies that overlap.
static SHORT: [Short; 256] = {
    let mut table = [Short { length: 1, base: 0, mask: 0 }; 256];
    let mut tag = 0;
    while tag < 256 {
        let length = (tag >> 2) + 1;
        table[tag as usize] = match tag & 3 {
            0 if length <= MOVE as u16 => Short { length, base: length, mask: 0 },
            1 => Short { length: (tag >> 2 & 7) + 4, base: tag >> 5 << 8, mask: 0xFF },
            2 if length <= MOVE as u16 => Short { length, base: 0, mask: 0xFFFF },
            _ => table[tag as usize],
        };
        tag += 1;
    }
    table
};

pub fn length(input: &[u8]) -> Result<usize> {
    snap::raw::decompress_len(input).map_err(Error::corrupt)
}

/// Returns the length, or `None` if it is more than that of `output`.
pub fn decompress(input: &[u8], output: &mut [u8]) -> Result<Option<usize>> {
    let Some(output) = output.get_mut(..length(input)?) else { return Ok(None) };
    let corrupt = |cause| Error::corrupt(format!("snappy: {cause}"));
    let header = input.iter().position(|&byte| byte < 0x80).ok_or_else(|| corrupt("the block is empty"))?;
    let mut place = Place { read: header + 1, written: 0 };
    while place.read < input.len() {
        place = short_elements(input, output, place);
        place = any_element(input, output, place)
            .ok_or_else(|| corrupt("a literal or a copy reaches outside its block"))?;
    }
    if place.written < output.len() {
        return Err(corrupt("the block holds fewer bytes than its header says"));
    }
    Ok(Some(place.written))
}

#[derive(Clone, Copy)]
struct Place {
    read: usize,
    written: usize,
}

/// Stops before the first element that is long, overlaps itself, is wrong, or lies near the end of either buffer.
#[inline(always)]
fn short_elements(input: &[u8], output: &mut [u8], Place { mut read, mut written }: Place) -> Place {
    // A tag, the longest literal that it can state, and the next tag.
    let (read_end, written_end) = (input.len().saturating_sub(66), output.len().saturating_sub(MOVE));
    let (mut tag, input, output) = (usize::from(input[read]), input.as_ptr(), output.as_mut_ptr());
    while read < read_end && written < written_end {
        let (Short { length, base, mask }, kind) = (SHORT[tag], tag & 3);
        // SAFETY: 66 bytes of the input follow `read`, and `MOVE` bytes of the output follow `written`. A copy is
        // made only once its source is known to start within the output, before `written`.
        unsafe {
            let body = input.add(read + 1);
            let offset = usize::from(base + (u16::from_le_bytes(body.cast::<[u8; 2]>().read()) & mask));
            if offset < length.into() || offset > written {
                break;
            }
            let source = select_unpredictable(kind == 0, body, output.add(written - offset).cast_const());
            output.add(written).cast::<[u8; MOVE]>().write(source.cast::<[u8; MOVE]>().read());
            // Each tag waits for the one before, so both places where the next may lie are loaded before one is
            // chosen. Volatile loads stop the compiler from choosing first.
            let (after_literal, after_copy) =
                (body.add((tag >> 2) + 1).read_volatile(), body.add(kind).read_volatile());
            read += 1 + select_unpredictable(kind == 0, (tag >> 2) + 1, kind);
            tag = select_unpredictable(kind == 0, usize::from(after_literal), usize::from(after_copy));
        }
        written += usize::from(length);
    }
    Place { read, written }
}

#[inline(always)]
fn any_element(input: &[u8], output: &mut [u8], Place { read, written }: Place) -> Option<Place> {
    let (&tag, body) = input.get(read..)?.split_first()?;
    let number = |bytes| Some(body.get(..bytes)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)));
    let upper = usize::from(tag >> 2);
    let (length, offset, bytes) = match tag & 3 {
        0 => {
            let bytes = upper.saturating_sub(59);
            let last = if bytes == 0 { upper } else { number(bytes)? };
            let literal = body[bytes..].get(..=last)?;
            output[written..].get_mut(..literal.len())?.copy_from_slice(literal);
            return Some(Place { read: read + 1 + bytes + literal.len(), written: written + literal.len() });
        }
        1 => ((upper & 7) + 4, upper >> 3 << 8 | number(1)?, 1),
        2 => (upper + 1, number(2)?, 2),
        _ => (upper + 1, number(4)?, 4),
    };
    if offset == 0 || offset > written || length > output.len() - written {
        return None;
    }
    repeat(&mut output[written - offset..], offset, length);
    Some(Place { read: read + 1 + bytes, written: written + length })
}

/// Follows the first `period` bytes with `length` bytes that repeat them. May spoil the bytes after those.
#[inline(always)]
fn repeat(bytes: &mut [u8], period: usize, length: usize) {
    const STEP: usize = 16;
    let (mut from, mut to, end) = (0, period, period + length);
    if end + STEP > bytes.len() {
        return (to..end).for_each(|at| bytes[at] = bytes[at - period]);
    }
    while to < end {
        bytes.copy_within(from..from + STEP, to);
        // A short period doubles until it fills a step.
        (from, to) = if to - from < STEP { (from, 2 * to) } else { (from + STEP, to + STEP) };
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn decoded(block: &[u8]) -> Option<Vec<u8>> {
        let mut output = vec![0xAA; 1 << 14];
        let length = decompress(block, &mut output).ok()??;
        assert!(output[length..].iter().take(100).all(|&byte| byte == 0xAA));
        Some(output[..length].to_vec())
    }

    /// Uses every form of tag, which no compressor does.
    fn any_block(random: &mut StdRng) -> Vec<u8> {
        let (mut elements, mut written) = (Vec::new(), 0u32);
        for _ in 0..random.random_range(0..120) {
            let kind = if written == 0 { 0 } else { random.random_range(0..4) };
            let length = if kind == 1 { random.random_range(4..12) } else { random.random_range(1..=64u32) };
            let farthest = [4, 40, 2047][random.random_range(0..3)];
            let offset = random.random_range(1..=written.clamp(1, farthest));
            let (upper, number, bytes) = match kind {
                0 if length <= 60 && random.random_bool(0.8) => (length - 1, 0, 0),
                0 => (60 + length % 4, length - 1, 1 + length % 4),
                1 => (offset >> 8 << 3 | (length - 4), offset, 1),
                _ => (length - 1, offset, 2 * kind - 2),
            };
            elements.push((upper << 2 | kind) as u8);
            elements.extend(&number.to_le_bytes()[..bytes as usize]);
            elements.extend((0..if kind == 0 { length } else { 0 }).map(|_| random.random::<u8>()));
            written += length;
        }
        let mut block = Vec::new();
        crate::io::wire::write_varint(&mut block, written.into());
        [block, elements].concat()
    }

    #[test]
    fn agrees_with_the_snap_crate_on_whole_and_damaged_blocks() {
        let expected = |block: &[u8]| {
            let mut output = vec![0; 1 << 14];
            snap::raw::Decoder::new().decompress(block, &mut output).ok().map(|length| output[..length].to_vec())
        };
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..1000 {
            let mut block = any_block(&mut random);
            assert_eq!(decoded(&block), Some(expected(&block).unwrap()));
            for _ in 0..4 {
                let at = random.random_range(0..block.len());
                assert_eq!(decoded(&block[..at]), expected(&block[..at]));
                block[at] = random.random();
                assert_eq!(decoded(&block), expected(&block));
            }
        }
    }
}
