//! Tries a filter once on each entry of a dictionary, and not on each row.

use arrow::array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;

use crate::RowFilter;
use combdb_kernels::vectorised;

/// What a filter makes of each entry of a dictionary.
pub struct Verdicts {
    entries: Vec<bool>,
    /// The same for every entry.
    shared: Option<bool>,
    passes_null: bool,
    /// The same for every row.
    pub unanimous: Option<bool>,
}

impl Verdicts {
    /// `None` if the filter fails, as it may on a value that no wanted row holds. If one does hold it, the ordinary way
    /// fails too.
    pub fn new(filter: &dyn RowFilter, dictionary: ArrayRef, may_have_nulls: bool) -> Option<Self> {
        let passes_null = filter.evaluate(&[new_null_array(dictionary.data_type(), 1)]).ok()?.value(0);
        let passing = filter.evaluate(&[dictionary]).ok()?;
        let all_agree = |verdict: bool| passing.count_set_bits() == passing.len() * usize::from(verdict);
        let shared = [false, true].into_iter().find(|&verdict| all_agree(verdict));
        let unanimous = shared.filter(|&verdict| passes_null == verdict || !may_have_nulls);
        Some(Self { entries: passing.iter().collect(), shared, passes_null, unanimous })
    }

    pub fn passing(&self, keys: &UInt32Array) -> BooleanBuffer {
        let passing = match self.shared {
            Some(true) => BooleanBuffer::new_set(keys.len()),
            Some(false) => BooleanBuffer::new_unset(keys.len()),
            None => look_up_bits(keys.values(), &self.entries),
        };
        match keys.nulls() {
            Some(nulls) if self.passes_null => &passing | &!nulls.inner(),
            Some(nulls) => &passing & nulls.inner(),
            None => passing,
        }
    }
}

fn look_up_bits(keys: &[u32], entries: &[bool]) -> BooleanBuffer {
    #[inline(always)]
    fn pack(keys: &[u32], passes: impl Fn(u32) -> u32) -> BooleanBuffer {
        let word = |keys: &[u32]| (0..).zip(keys).fold(0, |word, (bit, &key)| word | passes(key) << bit).to_le();
        let (groups, rest) = keys.as_chunks::<32>();
        let mut words = vec![word(rest); groups.len() + 1];
        for (group, slot) in groups.iter().zip(&mut words) {
            *slot = word(group);
        }
        BooleanBuffer::new(words.into(), 0, keys.len())
    }
    if entries.len() > 32 {
        return pack(keys, |key| entries[(entries.len() - 1).min(key as usize)].into());
    }
    // A small dictionary's verdicts fit in a word, which vectors can shift by eight keys at once.
    let mask = entries.iter().rev().fold(0, |mask, &passes| mask << 1 | u32::from(passes));
    vectorised(
        #[inline(always)]
        || pack(keys, |key| mask >> (key % 32) & 1),
    )
}
