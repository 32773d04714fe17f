//! A sort key as a sequence of unsigned integers, each of which decides only where those before it tie.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use arrow::compute::SortOptions;
use arrow::row::SortField;

use crate::values::*;
use crate::{Numbering, Result, take};

/// Beyond this many bytes, strings are compared and not cut into lanes.
const MOST_LANE_BYTES: usize = 64;

pub struct Lane {
    array: ArrayRef,
    part: Part,
    descending: bool,
}

#[derive(Clone, Copy)]
enum Part {
    IsNull,
    Integer,
    HighHalf,
    LowHalf,
    /// The eight bytes from this one on, padded with zeros.
    Bytes(usize),
    /// It tells padding from zeros.
    Length,
    /// The rank among the strings that have more than [`MOST_LANE_BYTES`].
    Tail,
}

pub fn of(array: &ArrayRef, options: SortOptions) -> Result<Vec<Lane>> {
    let lane = |array: &ArrayRef, part| Lane { array: array.clone(), part, descending: options.descending };
    let mut lanes = Vec::new();
    if nulls(array).is_some() {
        lanes.push(Lane { descending: options.nulls_first, ..lane(array, Part::IsNull) });
    }
    match Shape::of(array.data_type()) {
        Shape::Narrow => lanes.push(lane(array, Part::Integer)),
        Shape::Wide => lanes.extend([lane(array, Part::HighHalf), lane(array, Part::LowHalf)]),
        Shape::Other => {
            let rows = RowBytes::new(SortField::new_with_options(array.data_type().clone(), options))?;
            return of(&rows.encode(array)?, SortOptions::default());
        }
        Shape::Bytes => {
            let longest = Views::of(array).views.iter().map(|&view| length(view)).max().unwrap_or(0);
            if longest > INLINE_BYTES && repeats_itself(array)? {
                return of(&ranks(array, options)?, SortOptions::default());
            }
            lanes.extend((0..longest.min(MOST_LANE_BYTES)).step_by(8).map(|start| lane(array, Part::Bytes(start))));
            lanes.push(lane(array, Part::Length));
            lanes.extend((longest > MOST_LANE_BYTES).then(|| lane(array, Part::Tail)));
        }
    }
    Ok(lanes)
}

/// Equal strings tie in every one of their lanes, so it is faster to sort each once.
fn repeats_itself(array: &ArrayRef) -> Result<bool> {
    const SAMPLE: usize = 4096;
    if array.len() < 4 * SAMPLE {
        return Ok(false);
    }
    let rows: Vec<_> = (0..array.len() as u32).step_by(array.len() / SAMPLE).collect();
    let mut numbering = Numbering::new([array.data_type()])?;
    numbering.number(&[take(array, &rows)?], rows.len())?;
    Ok(numbering.count() < rows.len() * 49 / 50)
}

fn ranks(array: &ArrayRef, options: SortOptions) -> Result<ArrayRef> {
    let mut numbering = Numbering::new([array.data_type()])?;
    let numbers = numbering.number(std::slice::from_ref(array), array.len())?;
    let mut ranks = vec![0; numbering.count()];
    let order = super::sort_order(&numbering.into_keys()?, &[options])?;
    order.into_iter().zip(0..).for_each(|(number, rank)| ranks[number as usize] = rank);
    Ok(std::sync::Arc::new(arrow::array::Int32Array::from(map_rows(&ranks, Some(&numbers), |rank| rank))))
}

impl Lane {
    /// Whether its values are spread evenly, so that subtracting the least leaves the fewest bits. In text, the bits
    /// that vary are scattered.
    pub fn is_number(&self) -> bool {
        !matches!(self.part, Part::Bytes(_))
    }

    /// Whether a row's value depends on which other rows are asked for.
    pub fn depends_on_rows(&self) -> bool {
        matches!(self.part, Part::Tail)
    }

    /// Its values at `rows`, or at all.
    pub fn values(&self, rows: Option<&[u32]>) -> Vec<u64> {
        let (array, count) = (&self.array, rows.map_or(self.array.len(), <[u32]>::len));
        let nulls = nulls(array).map(|nulls| match rows {
            Some(rows) => NullBuffer::new(crate::pack_bits(rows, |row| nulls.is_valid(row as usize))),
            None => nulls,
        });
        let flip = if self.descending { u64::MAX } else { 0 };
        let signed = move |value: i64| (value ^ i64::MIN) as u64 ^ flip;
        let mut values = match self.part {
            Part::IsNull => {
                let mut values = vec![flip & 1; count];
                fill_nulls(&mut values, nulls.as_ref(), !flip & 1);
                return values;
            }
            Part::Integer => integers(array, rows).into_iter().map(signed).collect(),
            Part::HighHalf => map_rows(decimals(array), rows, |value| signed(halves(value).0)),
            Part::LowHalf => map_rows(decimals(array), rows, |value| signed(halves(value).1)),
            Part::Bytes(start) => {
                let views = Views::of(array);
                map_rows(views.views, rows, |view| eight_bytes(view, &views, start) ^ flip)
            }
            Part::Length => {
                map_rows(Views::of(array).views, rows, |view| length(view).min(MOST_LANE_BYTES + 1) as u64 ^ flip)
            }
            Part::Tail => tail_ranks(&Views::of(array), rows).into_iter().map(|rank| rank ^ flip).collect(),
        };
        let filler = nulls.as_ref().and_then(|nulls| nulls.valid_indices().next()).map_or(0, |row| values[row]);
        fill_nulls(&mut values, nulls.as_ref(), filler);
        values
    }
}

#[inline(always)]
pub fn eight_bytes(view: u128, views: &Views, start: usize) -> u64 {
    if length(view) <= INLINE_BYTES {
        return ((view >> 32).checked_shr(8 * start as u32).unwrap_or(0) as u64).swap_bytes();
    }
    let bytes = views.long(view);
    // The last eight bytes are read, and those before `start` are shifted out.
    let from = start.min(bytes.len() - 8);
    let word = bytes[from..].first_chunk().map_or(0, |word| u64::from_be_bytes(*word));
    word.checked_shl(8 * (start - from) as u32).unwrap_or(0)
}

fn tail_ranks(source: &Views, rows: Option<&[u32]>) -> Vec<u64> {
    let views = map_rows(source.views, rows, |view| view);
    let long = views.iter().enumerate().filter(|(_, view)| length(**view) > MOST_LANE_BYTES);
    let mut tails: Vec<_> = long.map(|(row, view)| (&source.long(*view)[MOST_LANE_BYTES..], row)).collect();
    tails.sort_unstable_by_key(|(tail, _)| *tail);
    let mut ranks = vec![0; views.len()];
    for (equal, rank) in tails.chunk_by(|a, b| a.0 == b.0).zip(1..) {
        equal.iter().for_each(|(_, row)| ranks[*row] = rank);
    }
    ranks
}
