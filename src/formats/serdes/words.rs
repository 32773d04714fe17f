//! Searches in text so short that a call to `memchr` or `memcmp` would cost more than the search.

use std::ops::Range;

use super::Span;

#[inline(always)]
pub const fn repeated(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// The eight bytes from `at`, the first one lowest.
#[inline(always)]
pub fn word_at(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(bytes.get(at..at + 8)?.try_into().ok()?))
}

/// The top bit of the lowest byte that equals `byte`. Higher bits may be set too.
#[inline(always)]
pub fn first_equal(word: u64, byte: u8) -> u64 {
    let differences = word ^ repeated(byte);
    differences.wrapping_sub(repeated(1)) & !differences & repeated(0x80)
}

/// The offset of the first of `needles` in `range`, which may be backward.
#[inline(always)]
pub fn find_either(bytes: &[u8], mut range: Range<usize>, needles: [u8; 2]) -> Option<usize> {
    while range.start < range.end {
        let Some(word) = word_at(bytes, range.start) else { return range.find(|&at| needles.contains(&bytes[at])) };
        let found = first_equal(word, needles[0]) | first_equal(word, needles[1]);
        if found != 0 {
            return Some(range.start + found.trailing_zeros() as usize / 8).filter(|&at| at < range.end);
        }
        range.start += 8;
    }
    None
}

#[inline(always)]
pub fn starts_with(text: &[u8], prefix: &[u8]) -> bool {
    match *prefix {
        [only] => text.first() == Some(&only),
        [first, second] => text.first_chunk() == Some(&[first, second]),
        _ => text.starts_with(prefix),
    }
}

/// Turns each span that holds exactly `marker` into [`Span::NULL`].
pub fn find_marker(bytes: &[u8], spans: &mut [Span], marker: &[u8]) {
    let head = marker.iter().take(8).rev().fold(0, |head, &byte| head << 8 | u64::from(byte));
    let mask = u64::MAX.checked_shr(64 - 8 * marker.len().min(8) as u32).unwrap_or(0);
    for span in spans {
        // One test of both length and head is predictable, where a test of the length alone is not.
        let word = word_at(bytes, span.start as usize).unwrap_or(head);
        let difference = (word ^ head) & mask | u64::from(span.end - span.start) ^ marker.len() as u64;
        if difference == 0 && bytes.get(span.range()).is_some_and(|value| starts_with(value, marker)) {
            *span = Span::NULL;
        }
    }
}

/// Text that is looked for often. One that is too long for it is never found.
pub struct Prefix {
    words: [u128; 2],
    masks: [u128; 2],
    length: usize,
}

impl Prefix {
    const MAX: usize = 32;

    pub fn new(text: &[u8]) -> Self {
        let (mut bytes, mut mask) = ([0; Self::MAX], [0; Self::MAX]);
        if text.len() <= Self::MAX {
            bytes[..text.len()].copy_from_slice(text);
            mask[..text.len()].fill(0xFF);
        } else {
            bytes.fill(0xFF);
        }
        Self { words: Self::halves(&bytes), masks: Self::halves(&mask), length: text.len() }
    }

    #[inline(always)]
    fn halves(bytes: &[u8; Self::MAX]) -> [u128; 2] {
        std::array::from_fn(|half| u128::from_le_bytes(bytes.as_chunks().0[half]))
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether the text at `at` starts with this. Near the end of `bytes`, says no.
    #[inline(always)]
    pub fn starts(&self, bytes: &[u8], at: usize) -> bool {
        bytes[at..].first_chunk().map(Self::halves).is_some_and(|[first, second]| {
            (first & self.masks[0] ^ self.words[0]) | (second & self.masks[1] ^ self.words[1]) == 0
        })
    }
}
