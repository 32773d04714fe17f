//! Unpacks four integers with each shuffle.

use std::arch::x86_64::*;
use std::mem::transmute;

/// Four values of up to this width lie within 16 bytes.
pub const MAX_WIDTH: usize = 32;

/// For four values: which bytes make each one's word, and how far to shift the word left.
type Lanes = ([u8; 32], [u64; 4]);

/// By width. Eight values take whole bytes, but the second four may start within one.
static LANES: [[Lanes; 2]; MAX_WIDTH + 1] = {
    let mut table = [[([0; 32], [0; 4]); 2]; MAX_WIDTH + 1];
    let mut entry = 0;
    while entry < (MAX_WIDTH + 1) * 64 {
        let (width, half, lane, byte) = (entry / 64, entry / 32 % 2, entry / 8 % 4, entry % 8);
        let bit = half * 4 * width % 8 + lane * width;
        // A shuffle wraps an index beyond 15, which fetches only bits that are shifted out.
        table[width][half].0[lane * 8 + byte] = (bit / 8 + 7 - byte) as u8;
        table[width][half].1[lane] = (bit % 8) as u64;
        entry += 1;
    }
    table
};

/// As [`super::bits::unpack`].
#[target_feature(enable = "avx2")]
#[inline]
pub fn unpack(bytes: &[u8], width: usize, signed: bool, groups: &mut [[i64; 16]]) {
    let right = _mm256_set1_epi64x(64 - width as i64);
    // With a one here, the last step undoes the zigzag; with a zero, it does nothing.
    let sign_bit = _mm256_set1_epi64x(signed.into());
    for (number, group) in groups.iter_mut().enumerate() {
        let bytes = &bytes[2 * width * number..][..2 * width + 16];
        for (quarter, values) in group.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let Some(&packed) = bytes[quarter * width / 2..].first_chunk::<16>() else { return };
            let (order, left) = LANES[width][quarter % 2];
            // SAFETY: vectors and arrays of integers of the same size may hold any bits.
            *values = unsafe {
                let packed = _mm256_broadcastsi128_si256(transmute::<[u8; 16], __m128i>(packed));
                let words = _mm256_shuffle_epi8(packed, transmute::<[u8; 32], __m256i>(order));
                let stored = _mm256_srlv_epi64(_mm256_sllv_epi64(words, transmute::<[u64; 4], __m256i>(left)), right);
                let sign = _mm256_sub_epi64(_mm256_setzero_si256(), _mm256_and_si256(stored, sign_bit));
                transmute::<__m256i, [i64; 4]>(_mm256_xor_si256(_mm256_srlv_epi64(stored, sign_bit), sign))
            };
        }
    }
}
