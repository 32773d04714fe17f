//! ORC's bloom filters. They hash as Java's writer does, bit for bit.

use combdb_types::HiveType;
use combdb_types::value::civil::split_seconds;
use combdb_types::value::{write_decimal_trimmed, write_padded};
use orc_rust::proto;

/// A false positive rate of one in 2^64 needs no more.
const MAX_HASHES: u32 = 64;

pub struct BloomFilter {
    hashes: u32,
    /// The first bit is the lowest of the first byte.
    bits: Vec<u8>,
}

impl BloomFilter {
    pub fn new(entries: usize, false_positive_rate: f64) -> Self {
        use std::f64::consts::LN_2;
        let entries = entries.max(1) as f64;
        let words = (-entries * false_positive_rate.ln() / (LN_2 * LN_2)) as usize / 64 + 1;
        let hashes = (words as f64 * 64.0 / entries * LN_2).round() as u32;
        Self { hashes: hashes.clamp(1, MAX_HASHES), bits: vec![0; words * 8] }
    }

    /// `None` if the filter is unusable.
    pub fn from_message(message: proto::BloomFilter) -> Option<Self> {
        let hashes = message.num_hash_functions.filter(|hashes| (1..=MAX_HASHES).contains(hashes))?;
        let words = || message.bitset.iter().flat_map(|word| word.to_le_bytes()).collect();
        let bits = message.utf8bitset.unwrap_or_else(words);
        (!bits.is_empty() && bits.len().is_multiple_of(8)).then_some(Self { hashes, bits })
    }

    pub fn into_message(self) -> proto::BloomFilter {
        proto::BloomFilter { num_hash_functions: Some(self.hashes), bitset: Vec::new(), utf8bitset: Some(self.bits) }
    }

    pub fn insert(&mut self, hash: u64) {
        self.positions(hash).for_each(|bit| self.bits[bit / 8] |= 1 << (bit % 8));
    }

    pub fn may_contain(&self, hash: u64) -> bool {
        self.positions(hash).all(|bit| self.bits[bit / 8] >> (bit % 8) & 1 == 1)
    }

    fn positions(&self, hash: u64) -> impl Iterator<Item = usize> + use<> {
        let length = u32::try_from(self.bits.len() * 8).unwrap_or(u32::MAX);
        (1..=self.hashes as i32).map(move |round| {
            let combined = (hash as i32).wrapping_add(round.wrapping_mul((hash >> 32) as i32));
            ((combined ^ combined >> 31) as u32 % length) as usize
        })
    }
}

/// The hash of an integer, a date's days, a timestamp's nanoseconds or a decimal's digits.
pub fn hash_number(value: i128, ty: &HiveType, scratch: &mut Vec<u8>) -> u64 {
    match *ty {
        HiveType::Decimal { scale, .. } => {
            scratch.clear();
            write_decimal_trimmed(scratch, value, scale);
            hash_bytes(scratch)
        }
        HiveType::Timestamp | HiveType::TimestampLocalTz => hash_integer(split_millis(value).0),
        _ => hash_integer(value as i64),
    }
}

/// Whole milliseconds, rounded down, and the nanoseconds after them.
pub fn split_millis(timestamp: i128) -> (i64, i32) {
    let (seconds, nanos) = split_seconds(timestamp);
    (seconds.saturating_mul(1000).saturating_add((nanos / 1_000_000).into()), (nanos % 1_000_000) as i32)
}

pub fn hash_double(value: f64) -> u64 {
    hash_integer(if value.is_nan() { f64::NAN } else { value }.to_bits() as i64)
}

/// A CHAR is stored, and hashed, with its trailing spaces.
pub fn hash_padded(text: &str, length: usize) -> u64 {
    let mut padded = Vec::new();
    write_padded(&mut padded, text, length);
    hash_bytes(&padded)
}

/// Thomas Wang's mix, with Java's signed shifts.
fn hash_integer(key: i64) -> u64 {
    let key = (!key).wrapping_add(key << 21);
    let key = (key ^ key >> 24).wrapping_mul(265);
    let key = (key ^ key >> 14).wrapping_mul(21);
    let key = key ^ key >> 28;
    key.wrapping_add(key << 31) as u64
}

/// Hive's own 64-bit variant of Murmur3.
pub fn hash_bytes(bytes: &[u8]) -> u64 {
    let scramble =
        |word: u64| word.wrapping_mul(0x87c3_7b91_1142_53d5).rotate_left(31).wrapping_mul(0x4cf5_ad43_2745_937f);
    let (words, tail) = bytes.as_chunks();
    let mut hash = words.iter().fold(104_729, |hash: u64, word| {
        (hash ^ scramble(u64::from_le_bytes(*word))).rotate_left(27).wrapping_mul(5).wrapping_add(0x52dc_e729)
    });
    hash ^= scramble(tail.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))) ^ bytes.len() as u64;
    for factor in [0xff51_afd7_ed55_8ccd, 0xc4ce_b9fe_1a85_ec53] {
        hash = (hash ^ hash >> 33).wrapping_mul(factor);
    }
    hash ^ hash >> 33
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orc_rust_finds_what_was_inserted_and_little_else() {
        let key = |number: usize| format!("{}{number}", "k".repeat(number % 20));
        let mut filter = BloomFilter::new(1000, 0.01);
        (0..1000).for_each(|number| filter.insert(hash_bytes(key(number).as_bytes())));
        let theirs = orc_rust::bloom_filter::BloomFilter::try_from_proto(&filter.into_message()).unwrap();
        let found =
            |numbers: std::ops::Range<usize>| numbers.filter(|&n| theirs.might_contain(key(n).as_bytes())).count();
        assert_eq!(found(0..1000), 1000);
        assert!(found(1000..11_000) < 200);
    }
}
