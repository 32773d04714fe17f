//! Estimates how many distinct values a column has, in constant memory.

use std::collections::BTreeSet;

use arrow::array::ArrayRef;

use crate::{Result, for_each_valid, hash};

/// The error is about one over the root of this.
const KEPT: usize = 1024;

/// The least hashes of the values seen. The more values there are, the closer these lie to zero.
#[derive(Clone, Default)]
pub struct Census(BTreeSet<u64>);

impl Census {
    pub fn add(&mut self, column: &ArrayRef) -> Result<()> {
        let (hashes, mut bound) = (hash::of_column(column)?, self.bound());
        for_each_valid(column.logical_nulls().as_ref(), column.len(), |row| {
            // The second mix evens out the hashes of keys that ascend.
            let hash = hash::mix(hashes[row], hashes[row].rotate_left(32));
            if hash < bound {
                self.keep(hash);
                bound = self.bound();
            }
        });
        Ok(())
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|hash| self.keep(hash));
    }

    /// Exact up to a thousand. NULL does not count.
    pub fn distinct(&self) -> f64 {
        (self.0.len() as f64 * (u64::MAX as f64 / self.bound() as f64)).round()
    }

    fn keep(&mut self, hash: u64) {
        if self.0.insert(hash) && self.0.len() > KEPT {
            self.0.pop_last();
        }
    }

    fn bound(&self) -> u64 {
        self.0.last().copied().filter(|_| self.0.len() == KEPT).unwrap_or(u64::MAX)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Int64Array, StringViewArray};

    use super::*;

    #[test]
    fn estimates_come_close_whatever_the_parts() {
        for count in [0, 1, 1000, 5000, 200_000] {
            let numbers: ArrayRef = Arc::new(Int64Array::from_iter((0..count).map(Some).chain([None])));
            let words: ArrayRef = Arc::new(StringViewArray::from_iter_values((0..count).map(|n| format!("word {n}"))));
            for column in [numbers, words] {
                let (mut whole, mut half) = (Census::default(), Census::default());
                whole.add(&column).unwrap();
                half.add(&column.slice(0, column.len() / 2)).unwrap();
                half.merge(whole);
                let error = (half.distinct() - count as f64).abs();
                assert!(error <= if count > 1000 { count as f64 / 4.0 } else { 0.0 }, "{error} of {count}");
            }
        }
    }
}
