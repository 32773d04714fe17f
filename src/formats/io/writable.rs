//! Hadoop's encodings of numbers and strings, which SequenceFile, RCFile and LazyBinarySerDe share.
//!
//! A variable-length integer from -112 to 127 is one byte. Otherwise its first byte gives its sign and how many bytes
//! follow, the highest first; a negative number has its bits inverted.

use crate::io::cursor::{Cursor, cut_short};
use crate::{Error, Result};

/// No length in these formats exceeds Java's largest int.
pub const MAX_LENGTH: usize = i32::MAX as usize;

/// The first `count` bytes, from 1 to 8, as the highest bytes of a number whose other bytes are not defined.
#[inline(always)]
pub fn leading_bytes(bytes: &[u8], count: usize) -> Option<u64> {
    match bytes.first_chunk() {
        Some(word) => Some(u64::from_be_bytes(*word)),
        None => Some(bytes.get(..count)?.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)) << (64 - 8 * count)),
    }
}

/// Takes a variable-length integer off the front of `bytes`.
#[inline(always)]
pub fn take_vlong(bytes: &mut &[u8]) -> Option<i64> {
    let first = *bytes.split_off_first()? as i8;
    if first >= -112 {
        return Some(first.into());
    }
    let count = 8 - (first & 7) as usize;
    let magnitude = (leading_bytes(bytes, count)? >> (64 - 8 * count)) as i64;
    *bytes = bytes.get(count..)?;
    Some(if first < -120 { !magnitude } else { magnitude })
}

#[inline(always)]
pub fn take_length(bytes: &mut &[u8]) -> Option<usize> {
    usize::try_from(take_vlong(bytes)?).ok().filter(|&length| length <= MAX_LENGTH)
}

#[inline(always)]
pub fn put_vlong(out: &mut Vec<u8>, value: i64) {
    if (-112..=127).contains(&value) {
        return out.push(value as u8);
    }
    let (magnitude, base) = if value < 0 { (!value, -120i8) } else { (value, -112) };
    let count = 8 - magnitude.leading_zeros() as usize / 8;
    out.push((base - count as i8) as u8);
    put_low_bytes(out, magnitude, count);
}

/// Appends the lowest `count` bytes, from 1 to 8, the highest first.
#[inline(always)]
pub fn put_low_bytes(out: &mut Vec<u8>, value: i64, count: usize) {
    // A copy of fixed size is one store.
    let end = out.len() + count;
    out.extend_from_slice(&(value << (64 - 8 * count)).to_be_bytes());
    out.truncate(end);
}

/// As `Text` is written: a variable-length count and the bytes.
#[inline]
pub fn put_text(out: &mut Vec<u8>, bytes: &[u8]) {
    put_vlong(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}

/// A length in four bytes.
#[inline]
pub fn int_length(length: usize) -> Result<[u8; 4]> {
    let too_long = |_| Error::invalid("a row or a block of rows takes more than the 2 GB that Hadoop allows");
    i32::try_from(length).map(i32::to_be_bytes).map_err(too_long)
}

impl Cursor<'_> {
    /// A variable-length integer that is not negative.
    #[inline]
    pub fn length(&mut self) -> Result<usize> {
        let mut bytes = self.peek(9)?;
        let available = bytes.len();
        let length = take_length(&mut bytes).ok_or_else(cut_short)?;
        let used = available - bytes.len();
        self.skip(used).map(|()| length)
    }

    pub fn text(&mut self) -> Result<&[u8]> {
        let length = self.length()?;
        self.take(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_are_written_as_hadoop_writes_them() {
        let cases: [(i64, &[u8]); 6] = [
            (127, b"\x7f"),
            (-112, b"\x90"),
            (200, b"\x8f\xc8"),
            (273, b"\x8e\x01\x11"),
            (-113, b"\x87\x70"),
            (i64::MIN, b"\x80\x7f\xff\xff\xff\xff\xff\xff\xff"),
        ];
        for (value, expected) in cases {
            let mut bytes = Vec::new();
            put_vlong(&mut bytes, value);
            assert_eq!(bytes, expected);
        }
    }

    #[test]
    fn integers_of_every_width_come_back_and_cut_ones_do_not() {
        for value in (0..63).flat_map(|bits| [1 << bits, (1 << bits) - 1, -(1 << bits), !(1 << bits)]) {
            let mut bytes = Vec::new();
            put_vlong(&mut bytes, value);
            assert_eq!(take_vlong(&mut &bytes[..bytes.len() - 1]), None);
            for following in [&[][..], &[0xFF; 8]] {
                let mut rest = &[&bytes, following].concat()[..];
                assert_eq!((take_vlong(&mut rest), rest), (Some(value), following));
            }
        }
    }
}
