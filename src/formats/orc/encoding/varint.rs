//! Base-128 integers, least significant group first.

use super::unzigzag;
use crate::io::wire::read_varint;

#[inline]
pub fn write(mut value: u128, out: &mut Vec<u8>) {
    if value >> 56 == 0 {
        // Spreads the seven-bit groups over bytes and marks all but the last, with no branch on the length.
        let mut word = value as u64;
        let length = super::bits::bit_length(word | 1).div_ceil(7);
        word = (word & 0x0fff_ffff) | (word & 0x00ff_ffff_f000_0000) << 4;
        word = (word & 0x0000_3fff_0000_3fff) | (word & 0x0fff_c000_0fff_c000) << 2;
        word = (word & 0x007f_007f_007f_007f) | (word & 0x3f80_3f80_3f80_3f80) << 1;
        word |= 0x0080_8080_8080_8080 >> (64 - 8 * length);
        out.extend_from_slice(&word.to_le_bytes());
        return out.truncate(out.len() - 8 + length);
    }
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub fn write_signed(value: i128, out: &mut Vec<u8>) {
    write(((value << 1) ^ (value >> 127)) as u128, out);
}

/// Reads the integer at `at`, and moves past it. `None` if it has more than 64 bits.
#[inline]
pub fn read(bytes: &[u8], at: &mut usize) -> Option<u64> {
    let mut rest = bytes.get(*at..)?;
    let value = read_varint(&mut rest).ok()?;
    *at = bytes.len() - rest.len();
    Some(value)
}

/// How many bytes are searched for the ends of integers at a time.
pub const BLOCK: usize = 64;

/// A block, and room to load a word at any of its bytes.
pub type Block = [u8; BLOCK + 8];

/// Signed integers of any size: a decimal's digits.
#[derive(Default)]
pub struct Digits {
    /// Zero in the place of each wide one.
    pub narrow: Vec<i64>,
    /// Those of more than 56 bits, by place. `None` is one of more than 128.
    pub wide: Vec<(usize, Option<i128>)>,
}

impl Digits {
    /// Appends up to `limit` of the integers that end within the block, and returns how many bytes they took.
    #[inline(always)]
    pub fn read_block(&mut self, block: &Block, limit: usize) -> usize {
        let mut ends = 0u64;
        for (number, word) in block.as_chunks().0[..BLOCK / 8].iter().enumerate() {
            let last_bytes = !u64::from_le_bytes(*word) & 0x8080_8080_8080_8080;
            ends |= (last_bytes.wrapping_mul(0x0002_0408_1020_4081) >> 56) << (8 * number);
        }
        if ends == u64::MAX && limit >= BLOCK {
            let values: [i64; BLOCK] = std::array::from_fn(|at| unzigzag(block[at].into()));
            self.narrow.extend_from_slice(&values);
            return BLOCK;
        }
        let (mut start, first) = (0, self.narrow.len());
        let (mut values, count) = ([0; BLOCK], limit.min(ends.count_ones() as usize));
        for (number, value) in values[..count].iter_mut().enumerate() {
            let end = ends.trailing_zeros() as usize + 1;
            ends &= ends.wrapping_sub(1);
            let from = std::mem::replace(&mut start, end) % BLOCK;
            if end - from > 8 {
                self.wide.push((first + number, read_wide(&block[from..end])));
                continue;
            }
            let word = block[from..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
            let mut word = word & (0x7f7f_7f7f_7f7f_7f7f >> (64 - 8 * (end - from)));
            word = (word & 0x007f_007f_007f_007f) | (word & 0x7f00_7f00_7f00_7f00) >> 1;
            word = (word & 0x0000_3fff_0000_3fff) | (word & 0x3fff_0000_3fff_0000) >> 2;
            *value = unzigzag((word & 0x0fff_ffff) | (word & 0x0fff_ffff_0000_0000) >> 4);
        }
        self.narrow.extend_from_slice(&values[..count]);
        start
    }
}

fn read_wide(bytes: &[u8]) -> Option<i128> {
    let push = |value: u128, byte: &u8| (value >> 121 == 0).then(|| value << 7 | u128::from(byte & 0x7f));
    let value = bytes.iter().rev().try_fold(0, push)?;
    Some((value >> 1) as i128 ^ -((value & 1) as i128))
}
