//! Takes a column's rows apart into its leaves' levels and values.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericByteViewArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use arrow::datatypes::{ByteViewType, DataType};
use combdb_types::value::ColumnView;

use super::options::Options;
use crate::Result;

/// What a piece is reckoned to take beyond its values.
const OVERHEAD: usize = 256;

/// Some whole rows of one leaf, small enough for one page.
pub struct Piece {
    pub rows: usize,
    /// Empty if the leaf is not nested and has no NULL here.
    pub definitions: Vec<u16>,
    /// Empty if the leaf is in no list or map.
    pub repetitions: Vec<u16>,
    /// Without NULLs.
    pub values: ArrayRef,
    /// About what its values take when they are written plainly.
    pub plain_bytes: usize,
    /// About how much memory it keeps alive.
    pub held_bytes: usize,
}

/// One level on its way down a column's tree.
#[derive(Clone, Copy)]
struct Entry {
    /// Into the array at this depth, or `ENDED` beneath a NULL or an empty list.
    index: u32,
    definition: u16,
    repetition: u16,
}

const ENDED: u32 = u32::MAX;

/// Gives pieces for each of the column's leaves, in order.
pub fn shred(array: &ArrayRef, options: &Options) -> Result<Vec<Vec<Piece>>> {
    let rows = array.len();
    if rows <= options.page_rows {
        let mut pieces = Vec::new();
        if array.null_count() == 0 && !array.data_type().is_nested() {
            pieces.push(Piece::new(rows, Vec::new(), Vec::new(), array.clone()));
        } else {
            let entries = (0..rows as u32).map(|index| Entry { index, definition: 0, repetition: 0 });
            Shredder { rows, pieces: &mut pieces }.optional(array, entries.collect(), 0)?;
        }
        if rows <= 1 || pieces.iter().all(|piece| piece.plain_bytes <= 2 * options.page_bytes) {
            return Ok(pieces.into_iter().map(|piece| vec![piece]).collect());
        }
    }
    let mut leaves = shred(&array.slice(0, rows / 2), options)?;
    for (pieces, more) in leaves.iter_mut().zip(shred(&array.slice(rows / 2, rows - rows / 2), options)?) {
        pieces.extend(more);
    }
    Ok(leaves)
}

struct Shredder<'a> {
    rows: usize,
    pieces: &'a mut Vec<Piece>,
}

impl Shredder<'_> {
    /// `depth` counts the lists and maps around `array`.
    fn optional(&mut self, array: &ArrayRef, mut entries: Vec<Entry>, depth: u16) -> Result<()> {
        let nulls = array.nulls();
        for entry in entries.iter_mut().filter(|entry| entry.index != ENDED) {
            match nulls.is_some_and(|nulls| nulls.is_null(entry.index as usize)) {
                true => entry.index = ENDED,
                false => entry.definition += 1,
            }
        }
        self.required(array, entries, depth)
    }

    fn required(&mut self, array: &ArrayRef, entries: Vec<Entry>, depth: u16) -> Result<()> {
        match array.data_type() {
            DataType::Struct(_) => {
                array.as_struct().columns().iter().try_for_each(|field| self.optional(field, entries.clone(), depth))
            }
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                self.optional(list.values(), elements(list.offsets(), &entries, depth + 1), depth + 1)
            }
            DataType::Map(..) => {
                let map = array.as_map();
                let entries = elements(map.offsets(), &entries, depth + 1);
                self.required(map.keys(), entries.clone(), depth + 1)?;
                self.optional(map.values(), entries, depth + 1)
            }
            _ => {
                let present = entries.iter().map(|entry| entry.index).filter(|&index| index != ENDED);
                let values = take(array, &UInt32Array::from(Vec::from_iter(present)), None)?;
                let definitions = entries.iter().map(|entry| entry.definition).collect();
                let repetitions =
                    if depth > 0 { entries.iter().map(|entry| entry.repetition).collect() } else { Vec::new() };
                self.pieces.push(Piece::new(self.rows, definitions, repetitions, values));
                Ok(())
            }
        }
    }
}

fn elements(offsets: &OffsetBuffer<i32>, lists: &[Entry], depth: u16) -> Vec<Entry> {
    let mut elements = Vec::with_capacity(lists.len() + (offsets[offsets.len() - 1] - offsets[0]) as usize);
    for &list in lists {
        let children = if list.index == ENDED { 0..0 } else { ColumnView::children(offsets, list.index as usize) };
        if children.is_empty() {
            elements.push(Entry { index: ENDED, ..list });
        }
        let first = children.start;
        elements.extend(children.map(|child| Entry {
            index: child as u32,
            definition: list.definition + 1,
            repetition: if child == first { list.repetition } else { depth },
        }));
    }
    elements
}

impl Piece {
    fn new(rows: usize, definitions: Vec<u16>, repetitions: Vec<u16>, values: ArrayRef) -> Self {
        let (values, plain_bytes, held_bytes) = match values.data_type() {
            DataType::Utf8View => weigh_views(values.as_string_view()),
            DataType::BinaryView => weigh_views(values.as_binary_view()),
            other => {
                let bytes = values.len() * other.primitive_width().unwrap_or(1);
                (values, bytes, bytes)
            }
        };
        let held_bytes = held_bytes + 2 * (definitions.len() + repetitions.len()) + OVERHEAD;
        Self { rows, definitions, repetitions, values, plain_bytes, held_bytes }
    }

    /// With NULLs and empty lists.
    pub fn levels(&self) -> usize {
        self.definitions.len().max(self.values.len())
    }
}

/// Views keep whole buffers alive, so those that use little of theirs are copied out.
fn weigh_views<T: ByteViewType>(views: &GenericByteViewArray<T>) -> (ArrayRef, usize, usize) {
    let plain_bytes: usize = views.lengths().map(|length| 4 + length as usize).sum();
    let buffers =
        |views: &GenericByteViewArray<T>| views.data_buffers().iter().map(|buffer| buffer.len()).sum::<usize>();
    let views = if buffers(views) > 8 * views.total_buffer_bytes_used() { views.gc() } else { views.clone() };
    let held_bytes = 16 * views.len() + buffers(&views);
    (Arc::new(views), plain_bytes, held_bytes)
}
