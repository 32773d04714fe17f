//! Packs rows of integers into as few words as the values seen so far need, and numbers those.

use super::ABSENT;
use super::words::Words;
use crate::values::bounds;
use crate::vectorised;

/// One integer of each row. `None` is all zeros.
pub type Lane = Option<Vec<i64>>;

pub struct Packing {
    fields: Vec<Field>,
    words: Words,
    width: usize,
    /// Of all fields.
    bits: u32,
    rows_seen: usize,
}

/// Where a lane's values go. They are stored less `base`.
#[derive(Clone, Copy, Default)]
struct Field {
    /// The least and the greatest so far.
    seen: Option<(i64, i64)>,
    base: i64,
    bits: u32,
    word: usize,
    shift: u32,
}

impl Field {
    fn mask(&self) -> u64 {
        u64::MAX.checked_shr(64 - self.bits).unwrap_or(0)
    }

    fn has_room(&self) -> bool {
        let Some((least, most)) = self.seen else { return true };
        let [least, most] = [least, most].map(|value| value.wrapping_sub(self.base) as u64);
        self.bits == 64 || (least <= most && most <= self.mask())
    }

    /// Leaves equal room on both sides.
    fn fit(&mut self, spare_bits: u32) {
        let Some((least, most)) = self.seen else { return };
        let span = most.wrapping_sub(least) as u64;
        self.bits = (64 - span.leading_zeros() + if span > 1 { spare_bits } else { 0 }).min(64);
        self.base = least.wrapping_sub(((self.mask() - span) / 2) as i64);
    }

    fn unpack(&self, keys: &[u64], width: usize) -> Vec<i64> {
        let (Self { base, word, shift, .. }, mask) = (*self, self.mask());
        keys.chunks_exact(width).map(|key| ((key[word] >> shift & mask) as i64).wrapping_add(base)).collect()
    }

    fn pack(&self, lane: &Lane, words: &mut [Vec<u64>]) {
        let (Self { base, shift, .. }, mask, words) = (*self, self.mask(), &mut words[self.word]);
        let code = move |value: i64| (value.wrapping_sub(base) as u64 & mask) << shift;
        vectorised(
            #[inline(always)]
            || match lane {
                _ if mask == 0 => {}
                Some(values) => words.iter_mut().zip(values).for_each(|(word, &value)| *word |= code(value)),
                None => words.iter_mut().for_each(|word| *word |= code(0)),
            },
        );
    }
}

impl Packing {
    pub fn new(lanes: usize) -> Self {
        Self {
            fields: vec![Field::default(); lanes],
            words: Words::new(1, 0, true, 0),
            width: 1,
            bits: 0,
            rows_seen: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn bytes(&self) -> usize {
        self.words.bytes()
    }

    /// Whether an array with a place for every possible key is worth its memory, and the time to clear it.
    fn suits_array(&self, keys: usize) -> bool {
        let places = 1_usize.checked_shl(self.bits).unwrap_or(usize::MAX);
        places <= (256 * self.rows_seen).min(1 << 18).max((16 * self.rows_seen).min(1 << 20)).max(8 * keys).min(1 << 30)
    }

    pub fn number(&mut self, lanes: &[Lane], rows: usize) -> Vec<u32> {
        self.rows_seen += rows;
        let is_first = self.len() == 0;
        for (field, lane) in self.fields.iter_mut().zip(lanes) {
            let (least, most) = lane.as_deref().map_or((0, 0), bounds);
            field.seen = Some(field.seen.map_or((least, most), |seen| (seen.0.min(least), seen.1.max(most))));
        }
        let has_outgrown_hashing = !self.words.is_direct() && self.suits_array(self.len());
        if is_first || has_outgrown_hashing || !self.fields.iter().all(Field::has_room) {
            self.lay_out(if is_first { rows } else { self.len() });
        }
        self.words.number(&self.pack(lanes, rows))
    }

    /// Widens the fields that need it, and packs the keys again.
    fn lay_out(&mut self, expected_keys: usize) {
        let (old_fields, old_width, count) = (self.fields.clone(), self.width, self.len());
        // The more keys there are, the rarer this has to be.
        let spare_bits = match count {
            0..4096 => 0,
            _ if self.words.is_direct() => 1,
            _ => 3,
        };
        let mut used = vec![0];
        for field in &mut self.fields {
            if count == 0 || !field.has_room() {
                field.fit(spare_bits);
            }
            field.word = used.iter().position(|bits| bits + field.bits <= 64).unwrap_or_else(|| {
                used.push(0);
                used.len() - 1
            });
            field.shift = used[field.word] % 64;
            used[field.word] += field.bits;
        }
        (self.width, self.bits) = (used.len(), used.iter().sum());
        let words = Words::new(self.width, self.bits, self.suits_array(expected_keys), count + count / 2);
        let keys = std::mem::replace(&mut self.words, words).into_keys();
        let mut packed = vec![vec![0; count]; self.width];
        for (old, new) in old_fields.iter().zip(&self.fields).filter(|(_, new)| new.bits > 0) {
            new.pack(&Some(old.unpack(&keys, old_width)), &mut packed);
        }
        drop(keys);
        self.words.number(&packed);
    }

    fn pack(&self, lanes: &[Lane], rows: usize) -> Vec<Vec<u64>> {
        let mut words: Vec<_> = (0..self.width).map(|_| vec![0; rows]).collect();
        self.fields.iter().zip(lanes).for_each(|(field, lane)| field.pack(lane, &mut words));
        words
    }

    pub fn find(&self, lanes: &[Lane], rows: usize) -> Vec<u32> {
        let mut numbers = self.words.find(&self.pack(lanes, rows));
        // Packing has cut off the values that lie outside their fields.
        for (field, lane) in self.fields.iter().zip(lanes) {
            let (base, mask) = (field.base, field.mask());
            let verdict = move |value: i64| if value.wrapping_sub(base) as u64 > mask { ABSENT } else { 0 };
            vectorised(
                #[inline(always)]
                || match lane {
                    Some(values) => numbers.iter_mut().zip(values).for_each(|(number, &it)| *number |= verdict(it)),
                    None if verdict(0) == ABSENT => numbers.fill(ABSENT),
                    None => {}
                },
            );
        }
        numbers
    }

    /// The keys, one lane at a time.
    pub fn into_lanes(self) -> impl Iterator<Item = Lane> {
        let (keys, width) = (self.words.into_keys(), self.width);
        self.fields.into_iter().map(move |field| (field.seen != Some((0, 0))).then(|| field.unpack(&keys, width)))
    }
}
