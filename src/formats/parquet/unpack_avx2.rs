//! Unpacks eight integers with each shuffle.

use std::arch::x86_64::*;
use std::mem::transmute;

/// A value of up to this width lies within four bytes, wherever it starts.
pub const MAX_WIDTH: usize = 25;

/// By width: which bytes of its half of the group make each value's word, and how far to shift the word right.
static LANES: [([u8; 32], [u32; 8]); MAX_WIDTH + 1] = {
    let mut table = [([0; 32], [0; 8]); MAX_WIDTH + 1];
    let mut entry = 0;
    while entry < (MAX_WIDTH + 1) * 32 {
        let (width, lane, byte) = (entry / 32, entry / 4 % 8, entry % 4);
        let bit = lane * width - lane / 4 * (width / 2 * 8);
        table[width].0[lane * 4 + byte] = (bit / 8 + byte) as u8;
        table[width].1[lane] = (bit % 8) as u32;
        entry += 1;
    }
    table
};

/// Appends up to `groups` groups of eight values, and returns how many. It leaves those near the end of `bytes`.
#[target_feature(enable = "avx2")]
pub fn unpack(bytes: &[u8], width: usize, groups: usize, out: &mut Vec<u32>) -> usize {
    // SAFETY: vectors and arrays of integers of the same size may hold any bits.
    let (order, right) =
        unsafe { (transmute::<[u8; 32], __m256i>(LANES[width].0), transmute::<[u32; 8], __m256i>(LANES[width].1)) };
    let mask = _mm256_set1_epi32((1 << width) - 1);
    out.reserve(groups * 8);
    let (mut done, mut rest) = (0, bytes);
    for values in &mut out.spare_capacity_mut().as_chunks_mut::<8>().0[..groups] {
        let Some(window) = rest.first_chunk::<32>() else { break };
        // SAFETY: both halves lie within the window, as half the width is under 16. The store fills `values`.
        unsafe {
            let packed = _mm256_loadu2_m128i(window.as_ptr().add(width / 2).cast(), window.as_ptr().cast());
            let words = _mm256_srlv_epi32(_mm256_shuffle_epi8(packed, order), right);
            _mm256_storeu_si256(values.as_mut_ptr().cast(), _mm256_and_si256(words, mask));
        }
        (done, rest) = (done + 1, &rest[width..]);
    }
    // SAFETY: that many values were just stored.
    unsafe { out.set_len(out.len() + done * 8) };
    done
}
