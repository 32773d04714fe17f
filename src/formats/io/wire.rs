//! Numbers as Avro and Parquet both store them. Each `read_*` moves its slice past what it took.

use crate::io::cursor::cut_short;
use crate::{Error, Result};

#[inline]
pub fn read_bytes<'a>(input: &mut &'a [u8], length: usize) -> Result<&'a [u8]> {
    input.split_off(..length).ok_or_else(cut_short)
}

#[inline]
pub fn read_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N]> {
    let (bytes, rest) = input.split_first_chunk().ok_or_else(cut_short)?;
    *input = rest;
    Ok(*bytes)
}

/// Seven bits a byte, the lowest first.
#[inline(always)]
pub fn read_varint(input: &mut &[u8]) -> Result<u64> {
    let (mut value, mut shift) = (0, 0);
    while let [byte, rest @ ..] = *input
        && shift < 64
    {
        *input = rest;
        value |= u64::from(byte & 0x7f) << shift;
        if *byte < 0x80 {
            return Ok(value);
        }
        shift += 7;
    }
    Err(unfinished_varint(shift))
}

#[cold]
fn unfinished_varint(bits: u32) -> Error {
    if bits < 64 { cut_short() } else { Error::corrupt("a number is longer than 64 bits") }
}

#[inline(always)]
pub fn read_zigzag(input: &mut &[u8]) -> Result<i64> {
    read_varint(input).map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
}

#[inline]
pub fn write_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
pub fn write_zigzag(out: &mut Vec<u8>, value: i64) {
    write_varint(out, ((value << 1) ^ (value >> 63)) as u64);
}

/// A decimal's digits, from big-endian two's complement of any length.
#[inline]
pub fn unscaled_decimal(bytes: &[u8]) -> Result<i128> {
    let (padding, digits) = bytes.split_at(bytes.len().saturating_sub(16));
    let sign = digits.first().map_or(0, |&first| first as i8 >> 7);
    if padding.iter().any(|&byte| byte as i8 != sign) {
        return Err(Error::corrupt("a decimal has more than 38 digits"));
    }
    Ok(digits.iter().fold(sign.into(), |value: i128, &byte| value << 8 | i128::from(byte)))
}

/// The fewest bytes that hold `value` in two's complement.
#[inline]
pub fn decimal_length(value: i128) -> usize {
    (128 - (value ^ (value >> 127)).leading_zeros() as usize) / 8 + 1
}

/// `length` is at least [`decimal_length`].
#[inline]
pub fn write_unscaled_decimal(out: &mut Vec<u8>, value: i128, length: usize) {
    out.resize(out.len() + length.saturating_sub(16), (value >> 127) as u8);
    out.extend_from_slice(&value.to_be_bytes()[16usize.saturating_sub(length)..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_round_trip_at_every_length() {
        for value in (0..127).flat_map(|bit| [1i128 << bit, (1 << bit) - 1, -(1 << bit), -(1 << bit) - 1]) {
            let mut bytes = Vec::new();
            write_zigzag(&mut bytes, value as i64);
            assert_eq!(read_zigzag(&mut &bytes[..]).unwrap(), value as i64);
            assert!(read_zigzag(&mut &bytes[..bytes.len() - 1]).is_err());
            for length in [decimal_length(value), 20] {
                bytes.clear();
                write_unscaled_decimal(&mut bytes, value, length);
                assert_eq!((bytes.len(), unscaled_decimal(&bytes).unwrap()), (length, value));
            }
        }
    }

    #[test]
    fn numbers_that_are_too_long_are_refused() {
        assert!(read_varint(&mut &[0xff; 11][..]).is_err());
        assert!(unscaled_decimal(&[1; 17]).is_err());
    }
}
