//! Which of a stream's values become which rows of an array.

use arrow::array::{ArrowPrimitiveType, PrimitiveArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

/// Streams hold nothing for a NULL, or for anything nested in one, while Arrow keeps a slot. And a filter may want
/// only some rows. One list of picks does both jobs.
#[derive(Clone)]
pub struct Selection {
    /// How many values to consume.
    pub stored: usize,
    /// For each row, its value's number. A NULL row names any value, if there is one. `None` picks each in turn.
    pub picks: Option<ScalarBuffer<u32>>,
    pub nulls: Option<NullBuffer>,
}

impl Selection {
    pub fn new(stored: usize, rows: Option<&UInt32Array>) -> Self {
        Self { stored, picks: rows.map(|rows| rows.values().clone()), nulls: None }
    }

    pub fn rows(&self) -> usize {
        self.picks.as_ref().map_or(self.stored, |picks| picks.len())
    }

    /// The selection one level down, where only the entries that are `present` are stored and the rest are NULL.
    pub fn narrow(&self, present: BooleanBuffer) -> Self {
        let stored = present.count_set_bits();
        if stored == self.stored {
            return self.clone();
        }
        let (mut seen, last) = (0, stored.saturating_sub(1) as u32);
        let rank = |at| {
            let rank = last.min(seen);
            seen += u32::from(present.value(at));
            rank
        };
        let ranks: Vec<u32> = (0..present.len()).map(rank).collect();
        let picks = if self.picks.is_some() { self.gather(&ranks, |rank| rank) } else { ranks };
        let nulls = NullBuffer::union(self.nulls.as_ref(), Some(&self.gather_bits(present).into()));
        Self { stored, picks: Some(picks.into()), nulls }
    }

    #[inline(always)]
    pub fn gather<T: Copy, U: Clone + Default>(&self, values: &[T], mut convert: impl FnMut(T) -> U) -> Vec<U> {
        match (&self.picks, values.len().checked_sub(1)) {
            (None, _) => values.iter().map(|&value| convert(value)).collect(),
            (Some(picks), Some(last)) => picks.iter().map(|&pick| convert(values[last.min(pick as usize)])).collect(),
            (Some(picks), None) => vec![U::default(); picks.len()],
        }
    }

    pub fn gather_bits(&self, bits: BooleanBuffer) -> BooleanBuffer {
        match &self.picks {
            None => bits,
            Some(picks) if bits.is_empty() => BooleanBuffer::new_unset(picks.len()),
            Some(picks) => BooleanBuffer::collect_bool(picks.len(), |row| bits.value(picks[row] as usize)),
        }
    }

    #[inline(always)]
    pub fn primitives<A: ArrowPrimitiveType, T: Copy>(
        &self,
        values: &[T],
        convert: impl FnMut(T) -> A::Native,
    ) -> PrimitiveArray<A> {
        PrimitiveArray::new(self.gather(values, convert).into(), self.nulls.clone())
    }
}
