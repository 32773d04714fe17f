//! Gives each distinct key a number, from 0, in the order in which the keys first appear. Groups, joins and DISTINCT
//! all work on those numbers.
//!
//! Each column becomes a few lanes of integers: a string is its own number within its column. The lanes of a row are
//! packed into words by the range of values seen so far. Most keys then fit one word, and many index an array.

mod packing;
mod slots;
mod strings;
#[cfg(test)]
mod tests;
mod words;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Decimal128Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use arrow::row::SortField;

use crate::values::{
    RowBytes, Shape, decimals, fill_nulls, from_halves, from_integers, halves, integers, map_rows, nulls,
};
use crate::{Result, pack_bits, take};
use packing::{Lane, Packing};
use strings::Strings;

/// What [`Numbering::find`] gives for a key that has no number.
pub const ABSENT: u32 = u32::MAX;

/// A table makes room for so many rows at a time.
const STEP: usize = 2048;

/// NULL is a key like any other.
pub struct Numbering {
    columns: Vec<Column>,
    /// `None` for a single column of strings, whose own numbers serve.
    packing: Option<Packing>,
}

struct Column {
    ty: DataType,
    coding: Coding,
}

enum Coding {
    /// Its lanes are whether it is NULL, and its value. A NULL takes a value that has occurred, to keep the range small.
    Narrow { filler: Option<i64> },
    /// As above, with a lane for each half of the value.
    Wide { filler: Option<i128> },
    /// Its lane is the string's number.
    Bytes(Strings, Option<RowBytes>),
}

impl Numbering {
    pub fn new<'a>(types: impl IntoIterator<Item = &'a DataType>) -> Result<Self> {
        let column = |ty: &DataType| {
            let coding = match Shape::of(ty) {
                Shape::Narrow => Coding::Narrow { filler: None },
                Shape::Wide => Coding::Wide { filler: None },
                Shape::Bytes => Coding::Bytes(Strings::new(), None),
                Shape::Other => Coding::Bytes(Strings::new(), Some(RowBytes::new(SortField::new(ty.clone()))?)),
            };
            Ok(Column { ty: ty.clone(), coding })
        };
        let columns = types.into_iter().map(column).collect::<Result<Vec<_>>>()?;
        let lanes = columns.iter().map(|column| match column.coding {
            Coding::Bytes(..) => 1,
            Coding::Narrow { .. } => 2,
            Coding::Wide { .. } => 3,
        });
        let lanes = lanes.sum();
        Ok(Self { columns, packing: (lanes != 1).then(|| Packing::new(lanes)) })
    }

    /// How many keys have a number.
    pub fn count(&self) -> usize {
        match (&self.packing, self.columns.first()) {
            (Some(packing), _) => packing.len(),
            (None, Some(Column { coding: Coding::Bytes(strings, _), .. })) => strings.len(),
            (None, _) => 0,
        }
    }

    pub fn bytes(&self) -> usize {
        let of_column =
            |column: &Column| if let Coding::Bytes(strings, _) = &column.coding { strings.bytes() } else { 0 };
        self.columns.iter().map(of_column).sum::<usize>() + self.packing.as_ref().map_or(0, Packing::bytes)
    }

    /// The number of each row's key. There may be no columns.
    pub fn number(&mut self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        self.check(keys)?;
        if self.count() + rows >= (ABSENT / 2) as usize {
            return Err(ArrowError::MemoryError("one table holds at most two billion keys".into()));
        }
        if rows == 0 {
            return Ok(Vec::new());
        }
        let mut lanes = Vec::new();
        for (Column { coding, .. }, array) in self.columns.iter_mut().zip(keys) {
            match coding {
                Coding::Bytes(strings, rows) => {
                    let numbers = strings.number(&as_bytes(array, rows.as_ref())?);
                    if self.packing.is_none() {
                        return Ok(numbers);
                    }
                    lanes.push(Some(map_rows(&numbers, None, i64::from)));
                }
                Coding::Narrow { filler } => {
                    let filler =
                        filler.get_or_insert_with(|| first_value(array).map_or(0, |it| integers(&it, None)[0]));
                    add_narrow(array, *filler, &mut lanes);
                }
                Coding::Wide { filler } => {
                    let filler = filler.get_or_insert_with(|| first_value(array).map_or(0, |it| decimals(&it)[0]));
                    add_wide(array, *filler, &mut lanes);
                }
            }
        }
        Ok(self.packing.as_mut().map(|packing| packing.number(&lanes, rows)).unwrap_or_default())
    }

    /// The number of each row's key, or [`ABSENT`].
    pub fn find(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        self.check(keys)?;
        let mut lanes = Vec::new();
        for (Column { coding, .. }, array) in self.columns.iter().zip(keys) {
            match coding {
                Coding::Bytes(strings, rows) => {
                    let numbers = strings.find(&as_bytes(array, rows.as_ref())?);
                    if self.packing.is_none() {
                        return Ok(numbers);
                    }
                    lanes.push(Some(map_rows(&numbers, None, i64::from)));
                }
                Coding::Narrow { filler } => add_narrow(array, filler.unwrap_or(0), &mut lanes),
                Coding::Wide { filler } => add_wide(array, filler.unwrap_or(0), &mut lanes),
            }
        }
        Ok(self.packing.as_ref().map(|packing| packing.find(&lanes, rows)).unwrap_or_default())
    }

    fn check(&self, keys: &[ArrayRef]) -> Result<()> {
        match keys.len() == self.columns.len()
            && keys.iter().zip(&self.columns).all(|(key, it)| it.ty.equals_datatype(key.data_type()))
        {
            true => Ok(()),
            false => Err(ArrowError::InvalidArgumentError("the keys are not of their table's types".into())),
        }
    }

    /// The keys, in the order of their numbers.
    pub fn into_keys(self) -> Result<Vec<ArrayRef>> {
        let (count, is_packed) = (self.count(), self.packing.is_some());
        let mut lanes = self.packing.into_iter().flat_map(Packing::into_lanes);
        let as_nulls = |lane: Lane| lane.map(|is_null| NullBuffer::new(pack_bits(&is_null, |is_null| is_null == 0)));
        let or_zeros = |lane: Lane| lane.unwrap_or_else(|| vec![0; count]);
        let column = |Column { ty, coding }| {
            let mut next = || lanes.next().flatten();
            match coding {
                Coding::Narrow { .. } => {
                    let nulls = as_nulls(next());
                    Ok(from_integers(or_zeros(next()), nulls, &ty))
                }
                Coding::Wide { .. } => {
                    let (nulls, high, low) = (as_nulls(next()), or_zeros(next()), or_zeros(next()));
                    let values = high.into_iter().zip(low).map(|(high, low)| from_halves(high, low)).collect();
                    Ok(Arc::new(Decimal128Array::new(values, nulls).with_data_type(ty)) as ArrayRef)
                }
                Coding::Bytes(strings, rows) => {
                    // SAFETY: `check` has let in only arrays of this type, and rows are binary.
                    let mut values =
                        unsafe { strings.into_array(if rows.is_some() { &DataType::BinaryView } else { &ty }) };
                    if is_packed {
                        values = take(&values, &map_rows(&or_zeros(next()), None, |number| number as u32))?;
                    }
                    rows.map_or(Ok(values.clone()), |rows| rows.decode(&values, &ty))
                }
            }
        };
        self.columns.into_iter().map(column).collect()
    }
}

fn as_bytes(array: &ArrayRef, rows: Option<&RowBytes>) -> Result<ArrayRef> {
    rows.map_or_else(|| Ok(array.clone()), |rows| rows.encode(array))
}

fn first_value(array: &ArrayRef) -> Option<ArrayRef> {
    nulls(array).map_or(Some(0), |nulls| nulls.valid_indices().next()).map(|row| array.slice(row, 1))
}

fn null_lane(nulls: Option<&NullBuffer>, rows: usize) -> Lane {
    let mut lane = nulls.map(|_| vec![0; rows])?;
    fill_nulls(&mut lane, nulls, 1);
    Some(lane)
}

fn add_narrow(array: &ArrayRef, filler: i64, lanes: &mut Vec<Lane>) {
    let (nulls, mut values) = (nulls(array), integers(array, None));
    fill_nulls(&mut values, nulls.as_ref(), filler);
    lanes.extend([null_lane(nulls.as_ref(), array.len()), Some(values)]);
}

fn add_wide(array: &ArrayRef, filler: i128, lanes: &mut Vec<Lane>) {
    let nulls = nulls(array);
    let mut high = map_rows(decimals(array), None, |value| halves(value).0);
    let mut low = map_rows(decimals(array), None, |value| halves(value).1);
    fill_nulls(&mut high, nulls.as_ref(), halves(filler).0);
    fill_nulls(&mut low, nulls.as_ref(), halves(filler).1);
    lanes.extend([null_lane(nulls.as_ref(), array.len()), Some(high), Some(low)]);
}
