//! The hash table under a numbering. It holds numbers, and leaves the keys to its caller.

use super::ABSENT;
use crate::vector::prefetch;

/// So many rows ahead, a slot is fetched into the cache.
const AHEAD: usize = 24;
/// A smaller table stays in the cache.
const CACHED_SLOTS: usize = 1 << 15;

/// Each slot is a key's 32-bit tag and its number plus one, or else zero. The tag's high bits are its place, so the
/// table grows without looking at a key.
pub struct Slots {
    slots: Vec<u64>,
    shift: u32,
}

impl Slots {
    pub fn new() -> Self {
        Self { slots: vec![0; 2], shift: 31 }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    pub fn reserve(&mut self, keys: usize) {
        if keys * 2 <= self.slots.len() || self.shift == 0 {
            return;
        }
        // While that is cheap it grows fourfold, and so moves fewer keys and has fewer collide.
        let count = (keys * 2).next_power_of_two().max((4 * self.slots.len()).min(1 << 20)).min(1 << 32);
        let (mut old, mut used) = (std::mem::replace(&mut self.slots, vec![0; count]), 0);
        self.shift = 32 - count.ilog2();
        for at in 0..old.len() {
            old[used] = old[at];
            used += usize::from(old[at] != 0);
        }
        for &slot in &old[..used] {
            let free = self.search((slot >> 32) as u32, |_| false).0;
            self.slots[free] = slot;
        }
    }

    /// The number of the key with this tag, or else [`ABSENT`], and the slot for it.
    #[inline(always)]
    fn search(&self, tag: u32, is_key: impl Fn(u32) -> bool) -> (usize, u32) {
        let (mask, mut at) = (self.slots.len() - 1, (tag >> self.shift) as usize);
        loop {
            let slot = self.slots[at & mask];
            let number = (slot as u32).wrapping_sub(1);
            if slot == 0 || ((slot >> 32) as u32 == tag && is_key(number)) {
                return (at & mask, number);
            }
            at += 1;
        }
    }

    #[inline(always)]
    pub fn find(&self, tag: u32, is_key: impl Fn(u32) -> bool) -> u32 {
        self.search(tag, is_key).1
    }

    /// A new key gets the number `next`. There must be room for it.
    #[inline(always)]
    pub fn find_or_add(&mut self, tag: u32, next: u32, is_key: impl Fn(u32) -> bool) -> u32 {
        let (at, number) = self.search(tag, is_key);
        if number != ABSENT {
            return number;
        }
        self.slots[at] = u64::from(tag) << 32 | u64::from(next + 1);
        next
    }

    /// The number that a row which is about to come is likely to have, if the table is too large for the cache.
    #[inline(always)]
    pub fn number_ahead(&self, tags: &[u32], row: usize) -> Option<usize> {
        let tag = tags.get(row + AHEAD / 4).filter(|_| self.slots.len() > CACHED_SLOTS)?;
        Some((self.slots[(tag >> self.shift) as usize] as u32).saturating_sub(1) as usize)
    }

    /// Fetches the slot of a later row, and the key that a nearer one is likely to have. Each key is `width` items.
    #[inline(always)]
    pub fn look_ahead<K>(&self, tags: &[u32], row: usize, keys: &[K], width: usize) {
        if self.slots.len() > CACHED_SLOTS
            && let Some(later) = tags.get(row + AHEAD)
        {
            prefetch(&self.slots, (later >> self.shift) as usize);
            if width > 0 {
                let slot = self.slots[(tags[row + AHEAD / 2] >> self.shift) as usize];
                prefetch(keys, (slot as u32).saturating_sub(1) as usize * width);
            }
        }
    }
}
