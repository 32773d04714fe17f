//! Tells quickly whether a value may be among those of a column.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Int32Type, Int64Type};

use crate::values::{Shape, bounds, fill_nulls, integers, nulls};
use crate::{Result, for_each_valid, hash, pack_bits, vectorised};

/// NULL is never among them.
#[derive(Debug)]
pub struct KeyFilter(Bits);

#[derive(Debug)]
enum Bits {
    /// A bit for each integer from `least` on, and then at least one that is not set.
    Exact { least: i64, words: Vec<u32> },
    /// A Bloom filter, with all of a value's bits in one word.
    Hashed(Vec<u64>),
}

impl KeyFilter {
    pub fn of(column: &ArrayRef) -> Result<Self> {
        const CACHED_BITS: u64 = 1 << 22;
        let nulls = nulls(column);
        let first = nulls.as_ref().map_or((!column.is_empty()).then_some(0), |nulls| nulls.valid_indices().next());
        let Some(first) = first else { return Ok(Self(Bits::Hashed(vec![0]))) };
        if Shape::of(column.data_type()) == Shape::Narrow {
            let mut values = integers(column, None);
            let filler = values[first];
            fill_nulls(&mut values, nulls.as_ref(), filler);
            let (least, most) = bounds(&values);
            if most.abs_diff(least) < (64 * values.len() as u64).clamp(CACHED_BITS, 1 << 30) {
                let mut words = vec![0; (most.abs_diff(least) as usize + 1) / 32 + 1];
                values
                    .iter()
                    .map(|value| value.abs_diff(least) as usize)
                    .for_each(|bit| words[bit / 32] |= 1 << (bit % 32));
                return Ok(Self(Bits::Exact { least, words }));
            }
        }
        let (hashes, mut words) = (hash::of_column(column)?, vec![0; (column.len() / 4 + 1).next_power_of_two()]);
        for_each_valid(nulls.as_ref(), hashes.len(), |row| {
            let (word, bits) = bloom_bits(hashes[row], words.len());
            words[word] |= bits;
        });
        Ok(Self(Bits::Hashed(words)))
    }

    /// The column is of the same type.
    pub fn may_contain(&self, column: &ArrayRef) -> Result<BooleanBuffer> {
        let passing = match &self.0 {
            Bits::Exact { least, words } => match column.data_type() {
                DataType::Int32 => look_up(column.as_primitive::<Int32Type>().values(), *least, words),
                DataType::Int64 => look_up(column.as_primitive::<Int64Type>().values(), *least, words),
                _ => look_up(&integers(column, None), *least, words),
            },
            Bits::Hashed(words) => pack_bits(&hash::of_column(column)?, |hash| {
                let (word, bits) = bloom_bits(hash, words.len());
                words[word] & bits == bits
            }),
        };
        Ok(nulls(column).map_or_else(|| passing.clone(), |nulls| &passing & nulls.inner()))
    }
}

#[inline(always)]
fn bloom_bits(hash: u64, words: usize) -> (usize, u64) {
    ((hash >> 38) as usize & (words - 1), 1 << (hash >> 32 & 63) | 1 << (hash >> 26 & 63) | 1 << (hash >> 20 & 63))
}

fn look_up<T: Copy + Into<i64>>(values: &[T], least: i64, words: &[u32]) -> BooleanBuffer {
    let last = words.len() as u64 * 32 - 1;
    vectorised(
        #[inline(always)]
        || {
            pack_bits(values, |value| {
                let bit = (value.into().wrapping_sub(least) as u64).min(last) as usize;
                // SAFETY: there is at least one word, and `last` is the last of their bits.
                (unsafe { words.get_unchecked(bit / 32) }) >> (bit % 32) & 1 == 1
            })
        },
    )
}

#[test]
fn passes_every_member_and_few_others() {
    use crate::testing::{TYPES, cells, column, random};
    let (random, mut strangers, mut passed) = (&mut random(1), 0, 0);
    for ty in TYPES.iter().cycle().take(300) {
        let (members, others) = (column(random, ty, 60, 200), column(random, ty, 200, 400));
        let (passing, members) = (KeyFilter::of(&members).unwrap().may_contain(&others).unwrap(), cells(&members));
        for (cell, passes) in cells(&others).iter().zip(&passing) {
            match members.contains(cell) && cell != "NULL" {
                true => assert!(passes, "{ty}"),
                false => (strangers, passed) = (strangers + 1, passed + usize::from(passes)),
            }
        }
    }
    assert!(passed * 50 < strangers);
}
