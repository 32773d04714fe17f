//! Moves values apart, to make room for NULLs.

use arrow::buffer::BooleanBuffer;

/// A value for each set bit, in order, and zero for each other one. Values that are missing count as zero.
pub fn spread(values: &[u32], places: &BooleanBuffer) -> Vec<u32> {
    let mut out = vec![0; places.len().next_multiple_of(64)];
    let mut rest = values;
    #[cfg(target_arch = "x86_64")]
    let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt");
    for (out, mut bits) in out.as_chunks_mut::<64>().0.iter_mut().zip(places.bit_chunks().iter_padded()) {
        #[cfg(target_arch = "x86_64")]
        if let Some(window) = rest.first_chunk().filter(|_| has_avx2) {
            // SAFETY: the processor has both features.
            rest = &rest[unsafe { by_vector(window, bits, out) }..];
            continue;
        }
        while let (1.., Some(value)) = (bits, rest.first()) {
            out[bits.trailing_zeros() as usize] = *value;
            (bits, rest) = (bits & (bits - 1), &rest[1..]);
        }
    }
    out.truncate(places.len());
    out
}

/// Returns how many values it has used.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,popcnt")]
fn by_vector(values: &[u32; 64], bits: u64, out: &mut [u32; 64]) -> usize {
    use std::arch::x86_64::*;

    /// For each byte and each of its bits: how many are set before it, or -1 if it is not set.
    static SOURCES: [[i8; 8]; 256] = {
        let mut table = [[-1; 8]; 256];
        let mut entry = 0;
        while entry < 256 * 8 {
            let (byte, bit) = (entry / 8, entry % 8);
            if byte >> bit & 1 == 1 {
                table[byte][bit] = (byte & ((1 << bit) - 1)).count_ones() as i8;
            }
            entry += 1;
        }
        table
    };
    let mut used = 0;
    for (byte, out) in bits.to_le_bytes().into_iter().zip(out.as_chunks_mut::<8>().0) {
        // SAFETY: the bytes before this one have used at most 56 values, so eight more lie within the array. The other
        // two pointers are to whole arrays of the sizes that are loaded and stored.
        unsafe {
            let sources = _mm256_cvtepi8_epi32(_mm_loadl_epi64(SOURCES[usize::from(byte)].as_ptr().cast()));
            let moved = _mm256_permutevar8x32_epi32(_mm256_loadu_si256(values.as_ptr().add(used).cast()), sources);
            _mm256_storeu_si256(out.as_mut_ptr().cast(), _mm256_andnot_si256(_mm256_srai_epi32::<31>(sources), moved));
        }
        used += byte.count_ones() as usize;
    }
    used
}

#[test]
fn values_go_to_the_set_bits() {
    use rand::RngExt;
    let random = &mut crate::testing::random(1);
    for length in 3..500 {
        let share = random.random_range(0.0..1.0);
        let places = BooleanBuffer::collect_bool(length, |_| random.random_bool(share)).slice(3, length - 3);
        let mut values = 1..;
        let expected: Vec<u32> = places.iter().map(|is_set| if is_set { values.next().unwrap() } else { 0 }).collect();
        assert_eq!(spread(&Vec::from_iter(1..values.start), &places), expected);
    }
}
