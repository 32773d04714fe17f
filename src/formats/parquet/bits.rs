//! Which rows of a flat column have a value.

use arrow::buffer::{BooleanBuffer, Buffer};
use combdb_kernels::vectorised;

/// Bits that are set a run at a time, from the first on.
pub struct Bits {
    /// With room for one word more, so that a run's last word is written like any other.
    words: Vec<u64>,
    length: usize,
}

impl Bits {
    pub fn with_room(bits: usize) -> Self {
        Self { words: vec![0; bits / 64 + 2], length: 0 }
    }

    /// Up to 64 of them.
    #[inline(always)]
    pub fn push(&mut self, bits: u64, count: usize) {
        let shifted = u128::from(bits & u64::MAX.checked_shr(64 - count as u32).unwrap_or(0)) << (self.length % 64);
        self.words[self.length / 64] |= shifted as u64;
        self.words[self.length / 64 + 1] = (shifted >> 64) as u64;
        self.length += count;
    }

    #[inline(always)]
    pub fn repeat(&mut self, is_set: bool, mut count: usize) {
        let bits = 0_u64.wrapping_sub(is_set.into());
        while count > 64 {
            self.push(bits, 64);
            count -= 64;
        }
        self.push(bits, count);
    }

    pub fn count_set(&self) -> usize {
        vectorised(
            #[inline(always)]
            || self.words.iter().map(|word| word.count_ones() as usize).sum(),
        )
    }

    /// For each of the ascending places that is set, how many are set before it. Also tells which of them are set.
    pub fn ranks(&self, places: &[u32], first: u32) -> (Vec<u32>, BooleanBuffer) {
        vectorised(
            #[inline(always)]
            || {
                let (mut before, mut total) = (vec![0; self.words.len()], 0);
                for (before, word) in before.iter_mut().zip(&self.words) {
                    *before = total;
                    total += word.count_ones();
                }
                let (mut ranks, mut found, mut set) =
                    (vec![0; places.len() + 1], 0, vec![0_u64; places.len() / 64 + 1]);
                for (number, place) in places.iter().map(|place| (place - first) as usize).enumerate() {
                    let (word, bit) = (self.words[place / 64], place % 64);
                    ranks[found] = before[place / 64] + (word & ((1 << bit) - 1)).count_ones();
                    found += (word >> bit & 1) as usize;
                    set[number / 64] |= (word >> bit & 1) << (number % 64);
                }
                ranks.truncate(found);
                (ranks, Self { words: set, length: places.len() }.finish())
            },
        )
    }

    pub fn finish(mut self) -> BooleanBuffer {
        self.words.iter_mut().for_each(|word| *word = word.to_le());
        BooleanBuffer::new(Buffer::from_vec(self.words), 0, self.length)
    }
}
