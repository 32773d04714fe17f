//! Numbers in other bases, and bytes to and from text.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use combdb_formats::serdes;
use combdb_types::HiveType;
use encoding_rs::Encoding;

use super::string::as_bytes;
use crate::error::bail;
use crate::kernel::{Append, BIGINT, Bytes, INT, Text, compiled};
use crate::registry::define;
use crate::{Error, Result};

const DIGITS: &[u8; 36] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

define! { Scalar:
    "bin", "bin(n)", "A BIGINT's 64 bits in binary." => |call| call.write(BIGINT, |n, out| write_digits(out, n as u64, 2));
    "hex", "hex(a)", "An integer, or the bytes of text, in hexadecimal." => |call| {
        if call.ty(0)?.is_integer() {
            return call.write(BIGINT, |n, out| write_digits(out, n as u64, 16));
        }
        as_bytes(call, 0)?.write(Bytes, |bytes, out| write_hex(out, bytes))
    };
    "unhex", "unhex(text)", "The bytes that hexadecimal digits stand for."
        => |call| call.write_as(Text, HiveType::Binary, unhex);
    "conv", "conv(number, from, to)", "A number in another base, up to 36. It is unsigned unless the new base is negative."
        => |call| call.write((Text, INT, INT), conv);
    "base64", "base64(bytes)", "The bytes in Base64."
        => |call| call.write(Bytes, |bytes, out| out.push_str(&STANDARD.encode(bytes)));
    "unbase64", "unbase64(text)", "The bytes that Base64 stands for. Other characters are skipped."
        => |call| call.write_as(Text, HiveType::Binary, unbase64);
    "encode", "encode(text, charset)", "The text's bytes in a character set such as 'UTF-16' or 'ISO-8859-1'." => |call| {
        call.write_as((Text, compiled(Charset::named)), HiveType::Binary, |(text, charset), out| charset.encode(text, out))
    };
    "decode", "decode(bytes, charset)", "The text that bytes stand for in a character set."
        => |call| call.write((Bytes, compiled(Charset::named)), |(bytes, charset), out| charset.decode(bytes, out));
}

pub fn write_digits(out: &mut Vec<u8>, mut value: u64, base: u64) {
    let start = out.len();
    while value > 0 || out.len() == start {
        out.push(DIGITS[(value % base) as usize]);
        value /= base;
    }
    out[start..].reverse();
}

pub fn write_hex(out: &mut Vec<u8>, bytes: &[u8]) {
    let start = out.len();
    out.resize(start + 2 * bytes.len(), 0);
    for (digits, byte) in out[start..].as_chunks_mut().0.iter_mut().zip(bytes) {
        *digits = [byte >> 4, byte & 15].map(|digit| DIGITS[usize::from(digit)]);
    }
}

fn unhex(text: &str, out: &mut Vec<u8>) -> Option<()> {
    for pair in text.as_bytes().rchunks(2).rev() {
        out.push(pair.iter().try_fold(0, |byte, &digit| Some(byte * 16 + char::from(digit).to_digit(16)? as u8))?);
    }
    Some(())
}

/// As MySQL's: it reads up to the first bad digit, and a number too large for 64 bits becomes the largest.
fn conv((text, from, to): (&str, i32, i32), out: &mut Vec<u8>) -> Option<()> {
    let [from, base] = [u32::try_from(from).ok()?, to.unsigned_abs()];
    if text.is_empty() || ![from, base].iter().all(|base| (2..=36).contains(base)) {
        return None;
    }
    let (negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let mut digits = digits.chars().map_while(|digit| digit.to_digit(from));
    let value = digits.try_fold(0_u64, |value, digit| value.checked_mul(from.into())?.checked_add(digit.into()));
    let value = value.unwrap_or(u64::MAX) as i64;
    let unsigned = match (to < 0, negative) {
        (true, _) => value.unsigned_abs(),
        (false, true) if value < 0 => u64::MAX,
        (false, true) => -value as u64,
        (false, false) => value as u64,
    };
    out.extend((to < 0 && (negative || value < 0)).then_some(b'-'));
    write_digits(out, unsigned, base.into());
    Some(())
}

/// Takes both alphabets, and stops at the padding.
fn unbase64(text: &str, out: &mut Vec<u8>) {
    let digits = text.bytes().take_while(|&byte| byte != b'=').filter_map(|byte| match byte {
        b'A'..=b'Z' => Some(byte - b'A'),
        b'a'..=b'z' => Some(byte - b'a' + 26),
        b'0'..=b'9' => Some(byte - b'0' + 52),
        b'+' | b'-' => Some(62),
        b'/' | b'_' => Some(63),
        _ => None,
    });
    let mut bits = 0_u32;
    for (index, digit) in digits.enumerate() {
        bits = bits << 6 | u32::from(digit);
        out.extend((index % 4 > 0).then(|| (bits >> (6 - index % 4 * 2)) as u8));
    }
}

/// A table's charsets, but ASCII is no more than that, and UTF-16 can be written.
enum Charset {
    Ascii,
    /// Whether it starts with a byte order mark.
    Utf16(&'static Encoding, bool),
    Other(serdes::Charset),
}

impl Charset {
    fn named(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_uppercase().as_str() {
            "US-ASCII" | "ASCII" => Self::Ascii,
            "UTF-16" => Self::Utf16(encoding_rs::UTF_16BE, true),
            "UTF-16BE" => Self::Utf16(encoding_rs::UTF_16BE, false),
            "UTF-16LE" => Self::Utf16(encoding_rs::UTF_16LE, false),
            _ => match serdes::Charset::named(name) {
                Some(charset) if charset.utf16().is_none() => Self::Other(charset),
                _ => bail!("unknown character set '{name}'"),
            },
        })
    }

    fn encode(&self, text: &str, out: &mut Vec<u8>) -> Result<()> {
        let lacking = || Error(format!("the character set lacks a character of '{text}'"));
        match *self {
            Self::Ascii if text.is_ascii() => out.push_str(text),
            Self::Utf16(order, marked) => {
                let units = (marked && !text.is_empty()).then_some(0xFEFF).into_iter().chain(text.encode_utf16());
                out.extend(units.flat_map(if order == encoding_rs::UTF_16LE {
                    u16::to_le_bytes
                } else {
                    u16::to_be_bytes
                }));
            }
            Self::Ascii => return Err(lacking()),
            Self::Other(ref charset) => out.extend_from_slice(&charset.encode(text).ok_or_else(lacking)?),
        }
        Ok(())
    }

    fn decode(&self, bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let (text, is_malformed) = match *self {
            Self::Ascii => (String::from_utf8_lossy(bytes), !bytes.is_ascii()),
            Self::Other(ref charset) => charset.decode(bytes),
            Self::Utf16(order, true) => {
                let (text, _, is_malformed) = order.decode(bytes);
                (text, is_malformed)
            }
            Self::Utf16(order, false) => order.decode_without_bom_handling(bytes),
        };
        if is_malformed {
            bail!("the bytes are not text in this character set");
        }
        out.push_str(&text);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::java_random::JavaRandom;

    #[test]
    fn bytes_come_back_from_hex_and_base64() {
        let mut random = JavaRandom::new(1);
        for length in 0..40 {
            let bytes: Vec<_> = (0..length).map(|_| (random.next_double() * 256.0) as u8).collect();
            let (mut hex, mut from_hex, mut from_base64) = (vec![], vec![], vec![]);
            write_hex(&mut hex, &bytes);
            unhex(str::from_utf8(&hex).unwrap(), &mut from_hex).unwrap();
            unbase64(&STANDARD.encode(&bytes), &mut from_base64);
            assert_eq!((&from_hex, &from_base64), (&bytes, &bytes));
        }
    }
}
