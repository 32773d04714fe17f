//! The move-to-front list.

const HEAD: usize = 16;

/// For each place in the head, the bits of the bytes up to and including it.
const MASKS: [u128; HEAD] = {
    let mut masks = [0; HEAD];
    let mut place = 0;
    while place < HEAD {
        masks[place] = u128::MAX >> (8 * (HEAD - 1 - place));
        place += 1;
    }
    masks
};

/// Byte values, the last used first. Nearly all moves are among the first 16, which shift as one number.
pub struct FrontList {
    head: [u8; HEAD],
    tail: [u8; 256 - HEAD],
}

impl FrontList {
    pub fn new(values: &[u8]) -> Self {
        let value = |place: usize| values.get(place).copied().unwrap_or(0);
        Self { head: std::array::from_fn(value), tail: std::array::from_fn(|place| value(HEAD + place)) }
    }

    /// `value` is in the list.
    #[inline(always)]
    pub fn place_of(&self, value: u8) -> usize {
        const ONES: u128 = u128::MAX / 255;
        let differences = u128::from_le_bytes(self.head) ^ u128::from_le_bytes([value; HEAD]);
        match differences.wrapping_sub(ONES) & !differences & (ONES << 7) {
            0 => HEAD + memchr::memchr(value, &self.tail).unwrap_or_default(),
            zero_bytes => zero_bytes.trailing_zeros() as usize / 8,
        }
    }

    /// Moves the value at `place`, which is below 256, to the front, and returns it.
    #[inline(always)]
    pub fn promote(&mut self, place: usize) -> u8 {
        let (value, mask) = match place.checked_sub(HEAD) {
            None => (self.head[place], MASKS[place]),
            Some(place) => {
                let value = self.tail[place];
                self.tail.copy_within(..place, 1);
                self.tail[0] = self.head[HEAD - 1];
                (value, u128::MAX)
            }
        };
        let head = u128::from_le_bytes(self.head);
        self.head = (head << 8 & mask | head & !mask | u128::from(value)).to_le_bytes();
        value
    }
}
