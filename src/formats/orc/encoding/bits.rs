//! Integers of a fixed width, packed with the most significant bit first.

use super::from_stored;

/// The widths that a header's five bits can name.
const WIDTHS: [u8; 32] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56,
    64,
];

#[inline(always)]
pub fn width_of_code(code: u8) -> usize {
    WIDTHS[usize::from(code & 31)].into()
}

/// The code of the narrowest width that holds this many bits.
#[inline]
pub fn code_of_width(bits: usize) -> u8 {
    if bits <= 24 { bits.saturating_sub(1) as u8 } else { WIDTHS.partition_point(|&width| bits > width.into()) as u8 }
}

#[inline]
pub fn closest_width(bits: usize) -> usize {
    width_of_code(code_of_width(bits.min(64)))
}

#[inline(always)]
pub fn bit_length(value: u64) -> usize {
    (u64::BITS - value.leading_zeros()) as usize
}

#[inline(always)]
pub fn packed_bytes(count: usize, width: usize) -> usize {
    (count * width).div_ceil(8)
}

/// Appends values that fit in `width` bits, and pads to a whole byte.
#[inline]
pub fn pack(values: impl Iterator<Item = u64>, width: usize, out: &mut Vec<u8>) {
    let (mut word, mut free) = (0u64, 64);
    for value in values {
        if width < free {
            free -= width;
            word |= value << free;
        } else {
            let spilled = width - free;
            out.extend_from_slice(&(word | value >> spilled).to_be_bytes());
            free = 64 - spilled;
            word = value << 1 << (free - 1);
        }
    }
    out.extend_from_slice(&word.to_be_bytes()[..(64 - free).div_ceil(8)]);
}

/// Unpacks `count` values, and may go on to a multiple of 16. Loads up to 16 bytes beyond those.
#[inline(always)]
pub fn unpack(bytes: &[u8], width: usize, signed: bool, count: usize, out: &mut [i64]) {
    #[cfg(target_arch = "x86_64")]
    if width <= super::unpack_avx2::MAX_WIDTH && is_x86_feature_detected!("avx2") {
        let groups = &mut out.as_chunks_mut().0[..count.div_ceil(16)];
        // SAFETY: the processor has AVX2.
        return unsafe { super::unpack_avx2::unpack(bytes, width, signed, groups) };
    }
    unpack_each(bytes, width, signed, &mut out[..count]);
}

/// The wide widths are whole bytes, so every value lies within one word.
#[inline(always)]
pub fn unpack_each(bytes: &[u8], width: usize, signed: bool, out: &mut [i64]) {
    for (at, value) in out.iter_mut().enumerate() {
        let word = load_big_endian(&bytes[at * width / 8..]);
        *value = from_stored(word << (at * width % 8) >> (64 - width), signed);
    }
}

/// The first eight bytes.
#[inline(always)]
pub fn load_big_endian(bytes: &[u8]) -> u64 {
    bytes.first_chunk().map_or(0, |word| u64::from_be_bytes(*word))
}
