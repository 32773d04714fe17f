//! NEON, which the whole build already relies on.

use std::arch::aarch64::*;

use super::{Chunk, Vector};

#[derive(Clone, Copy)]
pub struct Neon(uint8x16x4_t);

impl Neon {
    /// One bit for each byte for which `test` gives all ones.
    #[inline(always)]
    fn bits(self, test: impl Fn(uint8x16_t) -> uint8x16_t) -> u64 {
        let uint8x16x4_t(first, second, third, fourth) = self.0;
        // SAFETY: this module is compiled only for targets that have NEON.
        unsafe {
            // Each lane has four neighbouring bytes, one in each register. Their bits are shifted into one nibble.
            let low = vsriq_n_u8::<1>(test(second), test(first));
            let high = vsriq_n_u8::<1>(test(fourth), test(third));
            let nibbles = vsriq_n_u8::<2>(high, low);
            let doubled = vreinterpretq_u16_u8(vsriq_n_u8::<4>(nibbles, nibbles));
            vget_lane_u64::<0>(vreinterpret_u64_u8(vshrn_n_u16::<4>(doubled)))
        }
    }
}

impl Vector for Neon {
    #[inline(always)]
    unsafe fn load(chunk: &Chunk) -> Self {
        // SAFETY: a chunk is four registers long.
        Self(unsafe { vld4q_u8(chunk.as_ptr()) })
    }

    #[inline(always)]
    fn matches<const N: usize>(self, needles: [u8; N]) -> u64 {
        // SAFETY: this module is compiled only for targets that have NEON.
        self.bits(|bytes| unsafe {
            needles.iter().fold(vdupq_n_u8(0), |found, &needle| vorrq_u8(found, vceqq_u8(bytes, vdupq_n_u8(needle))))
        })
    }

    #[inline(always)]
    fn non_ascii(self) -> u64 {
        // SAFETY: this module is compiled only for targets that have NEON.
        self.bits(|bytes| unsafe { vcgeq_u8(bytes, vdupq_n_u8(0x80)) })
    }
}
