//! Sorts rows by a radix sort on words that hold as many of their keys' bits as fit, above the row's place. Rows that
//! tie are then sorted by the next bits. Bits that are the same in all rows are left out.

mod lanes;
mod radix;

use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, make_comparator};
use arrow::buffer::BooleanBuffer;
use arrow::compute::SortOptions;
use arrow::compute::kernels::cmp::distinct;
use arrow::row::SortField;

use crate::values::{RowBytes, Shape, Views, decimals, fill_nulls, integers, map_rows, nulls};
use crate::{Result, vectorised};
use lanes::{Lane, eight_bytes};

/// The places of the rows, in sorted order. Rows that tie keep their order. There is at least one key.
pub fn sort_order(keys: &[ArrayRef], options: &[SortOptions]) -> Result<Vec<u32>> {
    let count = keys.first().map_or(0, |key| key.len());
    let mut digits = Digits { keys: keys.iter().zip(options.iter().copied()), lanes: VecDeque::new(), rest: None };
    let mut order = Vec::from_iter(0..count as u32);
    // The runs of `order` that tie so far, and their rows unless those are all.
    let (mut ties, mut rows) = (Vec::from_iter((count > 1).then_some(0..count)), None::<Vec<u32>>);
    let mut spare = Vec::new();
    while !ties.is_empty() {
        let tied = rows.as_ref().map_or(count, Vec::len);
        let place_bits = tied.next_power_of_two().ilog2();
        let Some(mut words) = digits.next_words(rows.as_deref(), tied, 64 - place_bits)? else { break };
        words.iter_mut().zip(0..).for_each(|(word, place)| *word = *word << place_bits | place);
        let (mut rest, mut next_ties, mut next_rows) = (&mut words[..], Vec::new(), Vec::new());
        for run in ties {
            let words = rest.split_off_mut(..run.len()).unwrap_or_default();
            radix::sort(words, &mut spare, place_bits);
            for (slot, word) in order[run.clone()].iter_mut().zip(&*words) {
                let place = (word & ((1 << place_bits) - 1)) as u32;
                *slot = rows.as_ref().map_or(place, |rows| rows[place as usize]);
            }
            if !digits.is_done() {
                add_ties(words, place_bits, run.start, &mut next_ties);
            }
        }
        next_ties.iter().for_each(|run| next_rows.extend_from_slice(&order[run.clone()]));
        (ties, rows) = (next_ties, Some(next_rows));
    }
    Ok(order)
}

fn add_ties(words: &[u64], place_bits: u32, mut start: usize, ties: &mut Vec<Range<usize>>) {
    for equal in words.chunk_by(|a, b| (a ^ b) >> place_bits == 0) {
        if equal.len() > 1 {
            ties.push(start..start + equal.len());
        }
        start += equal.len();
    }
}

/// The bits of the keys that no word has had yet.
struct Digits<K> {
    keys: K,
    lanes: VecDeque<Lane>,
    /// Of the first lane, if it did not fit whole: what is subtracted from its values, and the bits that are left.
    rest: Option<(u64, u64)>,
}

impl<'a, K: ExactSizeIterator<Item = (&'a ArrayRef, SortOptions)>> Digits<K> {
    fn is_done(&self) -> bool {
        self.lanes.is_empty() && self.keys.len() == 0
    }

    /// Up to `room` bits for each of the rows. `None` if they tie in all that is left.
    fn next_words(&mut self, rows: Option<&[u32]>, count: usize, mut room: u32) -> Result<Option<Vec<u64>>> {
        let mut words = None;
        while room > 0 {
            let Some(lane) = self.lanes.front() else {
                let Some((key, options)) = self.keys.next() else { break };
                self.lanes = lanes::of(key, options)?.into();
                continue;
            };
            let values = lane.values(rows);
            let least = || vectorised(|| values.iter().fold(u64::MAX, |least, &value| least.min(value)));
            let (base, wanted) =
                self.rest.take().unwrap_or_else(|| (if lane.is_number() { least() } else { 0 }, u64::MAX));
            let first = values[0].wrapping_sub(base);
            let mut varying =
                wanted & values.iter().fold(0, |varying, value| varying | value.wrapping_sub(base) ^ first);
            while varying != 0 && room > 0 {
                let skipped = varying.leading_zeros();
                let bits = (varying << skipped).leading_ones().min(room);
                let (shift, mask) = (64 - skipped - bits, (1 << bits) - 1);
                let words = words.get_or_insert_with(|| vec![0_u64; count]).iter_mut().zip(&values);
                vectorised(
                    #[inline(always)]
                    || words.for_each(|(word, value)| *word = *word << bits | value.wrapping_sub(base) >> shift & mask),
                );
                (varying, room) = (varying & !(mask << shift), room - bits);
            }
            match varying {
                0 => drop(self.lanes.pop_front()),
                // The rows that still tie are ranked anew, and then a whole word has room for the ranks.
                _ if lane.depends_on_rows() => {}
                _ => self.rest = Some((base, varying)),
            }
        }
        Ok(words)
    }
}

/// For each value, an integer that is no greater than that of any value which sorts after it. Values that differ may
/// get the same one: a string counts with its first 16 bytes.
pub fn sort_prefixes(array: &ArrayRef, options: SortOptions) -> Result<Vec<u128>> {
    let flip = if options.descending { u128::MAX } else { 0 };
    let signed = |value: i128| (value ^ i128::MIN) as u128 ^ flip;
    let mut prefixes = match Shape::of(array.data_type()) {
        Shape::Narrow => map_rows(&integers(array, None), None, |value| signed(value.into())),
        Shape::Wide => map_rows(decimals(array), None, signed),
        Shape::Bytes => {
            let views = Views::of(array);
            let bytes = |view, start| u128::from(eight_bytes(view, &views, start));
            map_rows(views.views, None, |view| (bytes(view, 0) << 64 | bytes(view, 8)) ^ flip)
        }
        Shape::Other => {
            let rows = RowBytes::new(SortField::new_with_options(array.data_type().clone(), options))?;
            return sort_prefixes(&rows.encode(array)?, SortOptions::default());
        }
    };
    fill_nulls(&mut prefixes, nulls(array).as_ref(), if options.nulls_first { 0 } else { u128::MAX });
    Ok(prefixes)
}

/// For each row of `before`, whether the same row of `after` differs from it. NULL equals NULL.
pub fn changes(before: &ArrayRef, after: &ArrayRef) -> Result<BooleanBuffer> {
    if before.data_type().is_null() {
        return Ok(BooleanBuffer::new_unset(before.len()));
    }
    if !before.data_type().is_nested() {
        return Ok(distinct(before, after)?.into_parts().0);
    }
    let order = make_comparator(before, after, SortOptions::default())?;
    Ok(BooleanBuffer::collect_bool(before.len(), |row| order(row, row).is_ne()))
}

#[test]
fn rows_sort_as_by_comparing_them() {
    use rand::RngExt;
    use rand::seq::IndexedRandom;

    use crate::testing::{TYPES, column, random};
    for seed in 0..1000 {
        let random = &mut random(seed);
        let rows = random.random_range(0..if seed % 40 == 0 { 40_000 } else { 400 });
        let (mut keys, mut options) = (Vec::new(), Vec::new());
        for _ in 0..random.random_range(1..5) {
            let (ty, spread) = (TYPES[1..].choose(random).unwrap(), 1 << random.random_range(0..20));
            keys.push(column(random, ty, rows, spread));
            options.push(SortOptions::new(random.random(), random.random()));
        }
        let orders: Vec<_> =
            keys.iter().zip(&options).map(|(key, it)| make_comparator(key, key, *it).unwrap()).collect();
        let mut expected = Vec::from_iter(0..rows as u32);
        expected.sort_by(|&a, &b| {
            orders.iter().map(|order| order(a as usize, b as usize)).fold(std::cmp::Ordering::Equal, |a, b| a.then(b))
        });
        assert!(sort_order(&keys, &options).unwrap() == expected, "seed {seed}");
        let prefixes = sort_prefixes(&keys[0], options[0]).unwrap();
        assert!(expected.iter().map(|&row| prefixes[row as usize]).is_sorted(), "seed {seed}");
    }
}
