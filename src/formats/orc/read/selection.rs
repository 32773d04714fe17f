//! Which of a stream's values become which rows of an array.

use arrow::array::{ArrowPrimitiveType, PrimitiveArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

use combdb_kernels::vectorised;

/// How many picks are tried at a time for being consecutive.
const STRETCH: usize = 16;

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

    pub fn gather<T: Copy, U: Clone + Default>(&self, values: &[T], convert: impl Fn(T) -> U) -> Vec<U> {
        let mut out = vec![U::default(); self.rows()];
        let Some(last) = values.len().checked_sub(1) else { return out };
        vectorised(
            #[inline(always)]
            || {
                let Some(picks) = &self.picks else { return convert_all(values, &convert, &mut out) };
                let pick_each = |picks: &[u32], out: &mut [U]| {
                    picks.iter().zip(out).for_each(|(&pick, slot)| *slot = convert(values[last.min(pick as usize)]));
                };
                // Without NULLs the picks rise, and where most rows pass they rise by one for long stretches.
                let (stretches, _) =
                    if self.nulls.is_none() { picks.as_chunks::<STRETCH>() } else { (&[][..], &[][..]) };
                for (picks, out) in stretches.iter().zip(out.as_chunks_mut::<STRETCH>().0) {
                    match values[picks[0] as usize..].first_chunk::<STRETCH>() {
                        Some(values) if picks[STRETCH - 1] - picks[0] < STRETCH as u32 => {
                            convert_all(values, &convert, out)
                        }
                        _ => pick_each(picks, out),
                    }
                }
                pick_each(&picks[stretches.len() * STRETCH..], &mut out[stretches.len() * STRETCH..]);
            },
        );
        out
    }

    pub fn gather_bits(&self, bits: BooleanBuffer) -> BooleanBuffer {
        match &self.picks {
            None => bits,
            Some(picks) if bits.is_empty() => BooleanBuffer::new_unset(picks.len()),
            Some(picks) => BooleanBuffer::collect_bool(picks.len(), |row| bits.value(picks[row] as usize)),
        }
    }

    pub fn primitives<A: ArrowPrimitiveType, T: Copy>(
        &self,
        values: &[T],
        convert: impl Fn(T) -> A::Native,
    ) -> PrimitiveArray<A> {
        PrimitiveArray::new(self.gather(values, convert).into(), self.nulls.clone())
    }
}

#[inline(always)]
fn convert_all<T: Copy, U>(values: &[T], convert: &impl Fn(T) -> U, out: &mut [U]) {
    for (&value, slot) in values.iter().zip(out) {
        *slot = convert(value);
    }
}
