//! Strings and binaries, written one after another or as keys into a dictionary.

use std::hash::BuildHasher;

use arrow::array::BinaryViewArray;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use orc_rust::proto::stream::Kind;

use super::streams::{PlainStream, StoredStream};
use crate::Result;
use crate::orc::options::WriteOptions;

/// A view holds a value up to this long within itself.
const INLINE_BYTES: u32 = 12;

/// A dictionary is given up as soon as this many values show that it does not pay.
const TRIAL_VALUES: usize = 10_000;

/// Values one after another, and their lengths.
pub struct DirectStrings {
    bytes: PlainStream,
    lengths: PlainStream,
}

impl DirectStrings {
    pub fn new(kind: Kind) -> Self {
        Self { bytes: PlainStream::new(kind), lengths: PlainStream::new(Kind::Length) }
    }

    pub fn add_group<'a>(&mut self, values: impl Iterator<Item = &'a [u8]>, options: &WriteOptions) {
        let bytes = self.bytes.add_raw();
        let append = |value: &[u8]| {
            bytes.extend_from_slice(value);
            value.len() as i64
        };
        self.lengths.add_integers(&values.map(append).collect::<Vec<_>>(), false, options);
    }

    pub fn into_streams(self) -> [PlainStream; 2] {
        [self.bytes, self.lengths]
    }
}

/// Distinct values, numbered as they come.
#[derive(Default)]
struct Entries {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Entries {
    #[inline]
    fn get(&self, key: u32) -> &[u8] {
        let start = key.checked_sub(1).map_or(0, |previous| self.ends[previous as usize]);
        &self.bytes[start..self.ends[key as usize]]
    }

    fn push(&mut self, value: &[u8]) -> u32 {
        self.bytes.extend_from_slice(value);
        self.ends.push(self.bytes.len());
        self.ends.len() as u32 - 1
    }

    fn keys(&self) -> std::ops::Range<u32> {
        0..self.ends.len() as u32
    }
}

/// Finds the key of a value among some [`Entries`], or adds it.
#[derive(Default)]
pub struct Interner {
    hasher: RandomState,
    keys: HashTable<u32>,
    /// Short values by their view, which is quicker to hash and compare than their bytes.
    inline_keys: HashMap<u128, u32>,
}

impl Interner {
    #[inline]
    fn key(&mut self, entries: &mut Entries, value: &[u8]) -> u32 {
        let hash = self.hasher.hash_one(value);
        if let Some(&key) = self.keys.find(hash, |&key| entries.get(key) == value) {
            return key;
        }
        let key = entries.push(value);
        self.keys.insert_unique(hash, key, |&key| self.hasher.hash_one(entries.get(key)));
        key
    }
}

/// The values of some row groups, as keys into their own dictionary.
#[derive(Default)]
pub struct KeyedStrings {
    entries: Entries,
    groups: Vec<Vec<u32>>,
}

impl KeyedStrings {
    /// Returns the group's distinct values.
    pub fn add_group(
        &mut self,
        values: &BinaryViewArray,
        interner: &mut Interner,
    ) -> impl Iterator<Item = &[u8]> + Clone {
        let key = |(row, &view): (usize, &u128)| {
            if view as u32 > INLINE_BYTES {
                return interner.key(&mut self.entries, values.value(row));
            }
            match interner.inline_keys.get(&view) {
                Some(&key) => key,
                None => *interner.inline_keys.entry(view).or_insert(self.entries.push(values.value(row))),
            }
        };
        let keys: Vec<u32> = values.views().iter().enumerate().map(key).collect();
        let mut is_used = vec![false; self.entries.ends.len()];
        keys.iter().for_each(|&key| is_used[key as usize] = true);
        self.groups.push(keys);
        self.entries.keys().filter(move |&key| is_used[key as usize]).map(|key| self.entries.get(key))
    }

    fn values(&self) -> usize {
        self.groups.iter().map(Vec::len).sum()
    }

    pub fn is_hopeless(&self, options: &WriteOptions) -> bool {
        self.values() >= TRIAL_VALUES && !pays(self.entries.ends.len(), self.values(), options)
    }

    pub fn memory(&self) -> usize {
        self.entries.bytes.len() + size_of_val(&self.entries.ends[..]) + self.values() * size_of::<u32>()
    }

    pub fn into_direct(self, options: &WriteOptions) -> DirectStrings {
        let mut direct = DirectStrings::new(Kind::Data);
        for keys in &self.groups {
            direct.add_group(keys.iter().map(|&key| self.entries.get(key)), options);
        }
        direct
    }
}

fn pays(entries: usize, values: usize, options: &WriteOptions) -> bool {
    entries > 0 && entries as f64 <= values as f64 * options.dictionary_threshold
}

/// Joins the parts of a stripe under one sorted dictionary. Gives its size and the streams, if it pays.
pub fn dictionary_streams(parts: &[&KeyedStrings], options: &WriteOptions) -> Result<Option<(u32, Vec<StoredStream>)>> {
    let (mut entries, mut interner) = (Entries::default(), Interner::default());
    let shared_keys = |part: &&KeyedStrings| -> Vec<u32> {
        part.entries.keys().map(|key| interner.key(&mut entries, part.entries.get(key))).collect()
    };
    let shared_keys: Vec<_> = parts.iter().map(shared_keys).collect();
    if !pays(entries.ends.len(), parts.iter().map(|part| part.values()).sum(), options) {
        return Ok(None);
    }
    let mut sorted: Vec<u32> = entries.keys().collect();
    sorted.sort_unstable_by_key(|&key| entries.get(key));
    let mut ranks = vec![0; sorted.len()];
    (0..).zip(&sorted).for_each(|(rank, &key)| ranks[key as usize] = rank);

    let (mut keys, mut group) = (PlainStream::new(Kind::Data), Vec::new());
    for (part, shared_keys) in parts.iter().zip(shared_keys) {
        let ranks: Vec<i64> = shared_keys.iter().map(|&key| ranks[key as usize]).collect();
        for own_keys in &part.groups {
            group.clear();
            group.extend(own_keys.iter().map(|&key| ranks[key as usize]));
            keys.add_integers(&group, false, options);
        }
    }
    let mut dictionary = DirectStrings::new(Kind::DictionaryData);
    dictionary.add_group(sorted.iter().map(|&key| entries.get(key)), options);
    let streams = [keys, dictionary.lengths.unmarked(), dictionary.bytes.unmarked()];
    let streams = streams.into_iter().map(|stream| stream.compress(options.compression));
    Ok(Some((sorted.len() as u32, streams.collect::<Result<_>>()?)))
}
