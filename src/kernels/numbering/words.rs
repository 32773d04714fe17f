//! Numbers keys that are packed into one or more words.

use super::STEP;
use super::slots::Slots;
use crate::hash::mix;
use crate::values::map_rows;
use crate::vector::prefetch;

pub struct Words {
    width: usize,
    /// How many are in use, if there is one word.
    bits: u32,
    /// One key after another.
    keys: Vec<u64>,
    index: Index,
}

enum Index {
    /// At each key, its number plus one.
    Direct(Vec<u32>),
    Hashed(Slots),
}

impl Words {
    /// With room for so many keys.
    pub fn new(width: usize, bits: u32, is_direct: bool, count: usize) -> Self {
        let mut slots = Slots::new();
        slots.reserve(if is_direct { 0 } else { count });
        let index = if is_direct { Index::Direct(vec![0; 1 << bits]) } else { Index::Hashed(slots) };
        Self { width, bits, keys: Vec::with_capacity(count * width), index }
    }

    pub fn len(&self) -> usize {
        self.keys.len() / self.width
    }

    pub fn is_direct(&self) -> bool {
        matches!(self.index, Index::Direct(_))
    }

    pub fn bytes(&self) -> usize {
        self.keys.capacity() * size_of::<u64>()
            + match &self.index {
                Index::Direct(numbers) => size_of_val(&numbers[..]),
                Index::Hashed(slots) => slots.bytes(),
            }
    }

    /// Gives up the index.
    pub fn into_keys(self) -> Vec<u64> {
        self.keys
    }

    /// A key of up to 32 bits is scrambled without loss, so that an equal tag is an equal key.
    fn has_exact_tags(&self) -> bool {
        self.width == 1 && self.bits <= 32
    }

    fn tags(&self, words: &[Vec<u64>]) -> Vec<u32> {
        if self.has_exact_tags() {
            return map_rows(&words[0], None, |word| {
                let scrambled = (word as u32).wrapping_mul(0x9E37_79B1);
                (scrambled ^ scrambled >> 15).wrapping_mul(0x85EB_CA6B)
            });
        }
        let mut hashes = map_rows(&words[0], None, |word| mix(word, 0));
        for words in &words[1..] {
            hashes.iter_mut().zip(words).for_each(|(hash, &word)| *hash = mix(*hash, word));
        }
        map_rows(&hashes, None, |hash| (hash >> 32) as u32)
    }

    /// `words` has a column for each word.
    pub fn number(&mut self, words: &[Vec<u64>]) -> Vec<u32> {
        let (width, is_exact) = (self.width, self.has_exact_tags());
        let tags = if self.is_direct() { Vec::new() } else { self.tags(words) };
        let (keys, first) = (&mut self.keys, &words[0][..]);
        let slots = match &mut self.index {
            Index::Hashed(slots) => slots,
            Index::Direct(numbers) => {
                let number = |(row, &word): (usize, &u64)| {
                    look_ahead(numbers, first, row);
                    let entry = &mut numbers[word as usize];
                    if *entry == 0 {
                        keys.push(word);
                        *entry = keys.len() as u32;
                    }
                    *entry - 1
                };
                return first.iter().enumerate().map(number).collect();
            }
        };
        let (mut numbers, mut next) = (Vec::with_capacity(tags.len()), (keys.len() / width) as u32);
        for start in (0..tags.len()).step_by(STEP) {
            let rows = start..tags.len().min(start + STEP);
            slots.reserve(next as usize + rows.len());
            if width == 1 {
                // Each row's key is written after the last, and stays there if it is new.
                keys.resize(next as usize + rows.len(), 0);
                let room = &mut keys[..];
                numbers.extend(rows.map(|row| {
                    slots.look_ahead(&tags, row, room, usize::from(!is_exact));
                    room[next as usize] = first[row];
                    let number =
                        slots.find_or_add(tags[row], next, |number| is_exact || room[number as usize] == first[row]);
                    next += u32::from(number == next);
                    number
                }));
                keys.truncate(next as usize);
                continue;
            }
            numbers.extend(rows.map(|row| {
                slots.look_ahead(&tags, row, keys, width);
                let number = slots.find_or_add(tags[row], next, |number| is_key(keys, number, words, row));
                if number == next {
                    words.iter().for_each(|words| keys.push(words[row]));
                    next += 1;
                }
                number
            }));
        }
        numbers
    }

    pub fn find(&self, words: &[Vec<u64>]) -> Vec<u32> {
        let slots = match &self.index {
            Index::Hashed(slots) => slots,
            Index::Direct(numbers) => return map_rows(&words[0], None, |word| numbers[word as usize].wrapping_sub(1)),
        };
        let (tags, is_exact) = (self.tags(words), self.has_exact_tags());
        let find = |(row, &tag)| {
            slots.look_ahead(&tags, row, &self.keys, if is_exact { 0 } else { self.width });
            slots.find(tag, |number| is_exact || is_key(&self.keys, number, words, row))
        };
        tags.iter().enumerate().map(find).collect()
    }
}

#[inline(always)]
fn look_ahead(numbers: &[u32], words: &[u64], row: usize) {
    const CACHED_NUMBERS: usize = 1 << 16;
    if numbers.len() > CACHED_NUMBERS
        && let Some(&later) = words.get(row + 16)
    {
        prefetch(numbers, later as usize);
    }
}

#[inline(always)]
fn is_key(keys: &[u64], number: u32, words: &[Vec<u64>], row: usize) -> bool {
    keys[number as usize * words.len()..].iter().zip(words).all(|(key, words)| *key == words[row])
}
