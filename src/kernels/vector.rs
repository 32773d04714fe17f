//! Lets the compiler use wide vectors in plain loops, where the processor has them.

use arrow::buffer::BooleanBuffer;

/// Runs `work` compiled for AVX2 if it can. That reaches only what is inlined into it, so mark the closure, and what
/// it calls, `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        if is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt")
        {
            // SAFETY: the processor has every feature that the function is compiled for.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}

/// A bit for each value, with no branch.
#[inline(always)]
pub fn pack_bits<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    let (groups, rest) = values.as_chunks::<32>();
    let mut words = vec![0; groups.len() + 1];
    for (group, word) in groups.iter().zip(&mut words) {
        *word = (0..32).fold(0, |word, bit| word | u32::from(test(group[bit])) << bit).to_le();
    }
    words[groups.len()] = (0..).zip(rest).fold(0, |word, (bit, &value)| word | u32::from(test(value)) << bit).to_le();
    BooleanBuffer::new(words.into(), 0, values.len())
}

/// Asks for an item to be brought into the cache. It need not exist.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], at: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(items.as_ptr().wrapping_add(at).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (items, at);
}
