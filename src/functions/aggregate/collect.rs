//! Folds that keep the values themselves, in Arrow's row format, so that they work for every type.

use std::hash::BuildHasher;

use arrow::array::ArrayRef;
use arrow::row::{RowConverter, SortField};
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::fold::{Fold, Rows};
use crate::scalar::collection::{list_array, offsets};
use crate::{Result, Typed};

pub fn row_converter(arguments: &[Typed]) -> Result<RowConverter> {
    Ok(RowConverter::new(arguments.iter().map(|argument| SortField::new(arrow_type(&argument.ty))).collect())?)
}

/// The rows of one group, in the order that they came.
#[derive(Default)]
pub struct Collected {
    /// Each row after its length.
    bytes: Vec<u8>,
    /// Where each row starts, if equal rows are kept once.
    starts: HashTable<usize>,
}

/// Appends a value, after its length.
pub fn put_sized(value: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(value.len() as u32).to_le_bytes());
    out.extend_from_slice(value);
}

/// The values that [`put_sized`] wrote.
pub fn sized_values(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = bytes.split_first_chunk()?;
        let (value, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        bytes = rest;
        Some(value)
    })
}

pub struct Collect {
    converter: RowConverter,
    element: HiveType,
    /// Present if equal rows are kept once.
    hasher: Option<RandomState>,
}

impl Collect {
    pub fn new(arguments: &[Typed], distinct: bool) -> Result<Self> {
        let element = arguments.first().map_or(HiveType::Void, |argument| argument.ty.clone());
        Ok(Self { converter: row_converter(arguments)?, element, hasher: distinct.then(RandomState::default) })
    }

    fn push(&self, Collected { bytes, starts }: &mut Collected, row: &[u8]) -> usize {
        if let Some(hasher) = &self.hasher {
            let row_at = |start: &usize| sized_values(&bytes[*start..]).next().unwrap_or_default();
            match starts.entry(
                hasher.hash_one(row),
                |start| row_at(start) == row,
                |start| hasher.hash_one(row_at(start)),
            ) {
                Entry::Occupied(_) => return 0,
                Entry::Vacant(entry) => entry.insert(bytes.len()),
            };
        }
        put_sized(row, bytes);
        row.len() + 2 * size_of::<usize>()
    }

    /// The columns of all the groups' rows, and how many rows each group has.
    fn columns(&self, states: &[Collected]) -> Result<(Vec<ArrayRef>, Vec<usize>)> {
        let parser = self.converter.parser();
        let rows = states.iter().flat_map(|state| sized_values(&state.bytes)).map(|row| parser.parse(row));
        let counts = states.iter().map(|state| sized_values(&state.bytes).count()).collect();
        Ok((self.converter.convert_rows(rows)?, counts))
    }
}

impl Fold for Collect {
    type State = Collected;

    fn result(&self) -> HiveType {
        HiveType::array(self.element.clone())
    }

    fn update(&self, arguments: &[ArrayRef], rows: impl Rows, states: &mut [Collected]) -> Result<usize> {
        let encoded = self.converter.convert_columns(arguments)?;
        Ok(rows.map(|(row, group)| self.push(&mut states[group], encoded.row(row).data())).sum())
    }

    fn save(&self, state: &Collected, out: &mut Vec<u8>) {
        out.extend_from_slice(&state.bytes);
    }

    fn merge(&self, state: &mut Collected, saved: &[u8]) -> usize {
        sized_values(saved).map(|row| self.push(state, row)).sum()
    }

    fn finish(&self, states: &[Collected]) -> Result<ArrayRef> {
        let (mut columns, counts) = self.columns(states)?;
        list_array(offsets(counts)?, columns.swap_remove(0), None)
    }
}

/// Another fold, over the distinct rows of each group.
pub struct Distinct<F> {
    rows: Collect,
    fold: F,
}

impl<F> Distinct<F> {
    pub fn new(arguments: &[Typed], fold: F) -> Result<Self> {
        Ok(Self { rows: Collect::new(arguments, true)?, fold })
    }
}

impl<F: Fold> Fold for Distinct<F> {
    type State = Collected;

    fn result(&self) -> HiveType {
        self.fold.result()
    }

    fn update(&self, arguments: &[ArrayRef], rows: impl Rows, states: &mut [Collected]) -> Result<usize> {
        self.rows.update(arguments, rows, states)
    }

    fn save(&self, state: &Collected, out: &mut Vec<u8>) {
        self.rows.save(state, out);
    }

    fn merge(&self, state: &mut Collected, saved: &[u8]) -> usize {
        self.rows.merge(state, saved)
    }

    fn finish(&self, states: &[Collected]) -> Result<ArrayRef> {
        let (columns, counts) = self.rows.columns(states)?;
        let groups = counts.into_iter().enumerate().flat_map(|(group, count)| std::iter::repeat_n(group, count));
        let mut folded: Vec<_> = states.iter().map(|_| F::State::default()).collect();
        self.fold.update(&columns, groups.enumerate(), &mut folded)?;
        self.fold.finish(&folded)
    }
}
