//! AVX-512 and AVX2. A vector can only be made by its unsafe `load`, so holding one proves that the processor has its
//! instructions.

use std::arch::x86_64::*;

use super::{Chunk, Search, Slots, Vector};

pub fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("popcnt")
        && is_x86_feature_detected!("pclmulqdq")
}

pub fn has_avx512() -> bool {
    has_avx2()
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512vbmi2")
}

#[target_feature(enable = "avx2,bmi1,popcnt,pclmulqdq")]
pub fn run_avx2<S: Search>(search: S) -> S::Found {
    // SAFETY: this function is compiled for those instructions.
    unsafe { search.run::<Avx2>() }
}

#[target_feature(enable = "avx512bw,avx512dq,avx512vl,avx512vbmi2,bmi1,popcnt,pclmulqdq")]
pub fn run_avx512<S: Search>(search: S) -> S::Found {
    // SAFETY: this function is compiled for those instructions.
    unsafe { search.run::<Avx512>() }
}

#[derive(Clone, Copy)]
struct Avx2(__m256i, __m256i);

impl Vector for Avx2 {
    #[inline(always)]
    unsafe fn load(chunk: &Chunk) -> Self {
        // SAFETY: a chunk is two vectors long.
        unsafe { Self(_mm256_loadu_si256(chunk.as_ptr().cast()), _mm256_loadu_si256(chunk[32..].as_ptr().cast())) }
    }

    #[inline(always)]
    fn matches<const N: usize>(self, needles: [u8; N]) -> u64 {
        // SAFETY: see the module's comment.
        unsafe {
            let mut found = Self(_mm256_setzero_si256(), _mm256_setzero_si256());
            for needle in needles {
                let needle = _mm256_set1_epi8(needle as i8);
                found.0 = _mm256_or_si256(found.0, _mm256_cmpeq_epi8(self.0, needle));
                found.1 = _mm256_or_si256(found.1, _mm256_cmpeq_epi8(self.1, needle));
            }
            found.non_ascii()
        }
    }

    #[inline(always)]
    fn non_ascii(self) -> u64 {
        // SAFETY: see the module's comment.
        unsafe { u64::from(_mm256_movemask_epi8(self.0) as u32) | u64::from(_mm256_movemask_epi8(self.1) as u32) << 32 }
    }

    #[inline(always)]
    fn prefix_parity(self, bits: u64) -> u64 {
        // SAFETY: a value of this type exists only where the instructions do.
        unsafe { times_all_ones(bits) }
    }

    /// A byte of the mask at a time. No branch depends on how many marks there are, which varies too much to predict.
    #[inline(always)]
    fn write_marks(self, bits: u64, base: u32, slots: &mut Slots) {
        if bits == 0 {
            return;
        }
        // SAFETY: a value of this type exists only where the instructions do. Each byte has at most eight bits, so the
        // eight slots from the count of the earlier bytes' bits on lie within the chunk's.
        unsafe {
            let (mut base, mut next) = (_mm256_set1_epi32(base as i32), slots.as_mut_ptr());
            for byte in bits.to_le_bytes() {
                let numbers = _mm256_loadu_si256(BIT_NUMBERS[usize::from(byte)].as_ptr().cast());
                _mm256_storeu_si256(next.cast(), _mm256_add_epi32(numbers, base));
                (base, next) = (_mm256_add_epi32(base, _mm256_set1_epi32(8)), next.add(byte.count_ones() as usize));
            }
        }
    }
}

/// The product without carries.
///
/// # Safety
/// The processor must have PCLMULQDQ.
#[inline(always)]
unsafe fn times_all_ones(bits: u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { _mm_cvtsi128_si64(_mm_clmulepi64_si128::<0>(_mm_cvtsi64_si128(bits as i64), _mm_set1_epi8(-1))) as u64 }
}

/// For each byte, the numbers of its set bits.
static BIT_NUMBERS: [[u32; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < table.len() {
        let (mut bits, mut count) = (byte, 0);
        while bits != 0 {
            table[byte][count] = bits.trailing_zeros();
            (bits, count) = (bits & (bits - 1), count + 1);
        }
        byte += 1;
    }
    table
};

#[derive(Clone, Copy)]
struct Avx512(__m512i);

const BYTE_NUMBERS: Chunk = {
    let mut numbers = [0; 64];
    let mut at = 0;
    while at < numbers.len() {
        numbers[at] = at as u8;
        at += 1;
    }
    numbers
};

impl Vector for Avx512 {
    #[inline(always)]
    fn prefix_parity(self, bits: u64) -> u64 {
        // SAFETY: a value of this type exists only where the instructions do.
        unsafe { times_all_ones(bits) }
    }

    #[inline(always)]
    unsafe fn load(chunk: &Chunk) -> Self {
        // SAFETY: a chunk is one vector long.
        unsafe { Self(_mm512_loadu_si512(chunk.as_ptr().cast())) }
    }

    #[inline(always)]
    fn matches<const N: usize>(self, needles: [u8; N]) -> u64 {
        let mut found = 0;
        for needle in needles {
            // SAFETY: see the module's comment.
            found |= unsafe { _mm512_cmpeq_epi8_mask(self.0, _mm512_set1_epi8(needle as i8)) };
        }
        found
    }

    #[inline(always)]
    fn non_ascii(self) -> u64 {
        // SAFETY: see the module's comment.
        unsafe { _mm512_movepi8_mask(self.0) }
    }

    #[inline(always)]
    fn write_marks(self, bits: u64, base: u32, slots: &mut Slots) {
        // SAFETY: see the module's comment. Each store fills one group of slots.
        unsafe {
            let mut numbers = _mm512_maskz_compress_epi8(bits, Self::load(&BYTE_NUMBERS).0);
            let base = _mm512_set1_epi32(base as i32);
            for (index, group) in slots.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                let marks = _mm512_add_epi32(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(numbers)), base);
                _mm512_storeu_si512(group.as_mut_ptr().cast(), marks);
                // Stopping only after two groups keeps this predictable for fields of about four bytes.
                if index == 1 && bits.count_ones() <= 32 {
                    break;
                }
                numbers = _mm512_alignr_epi32::<4>(numbers, numbers);
            }
        }
    }
}
