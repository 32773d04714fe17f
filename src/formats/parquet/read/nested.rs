//! Builds lists, maps and structs from their leaves' levels.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ListArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use combdb_types::arrays::{arrow_type, element_field};
use combdb_types::nested::map_array;

use super::cells::Cells;
use super::layout::{Node, Shape, Slot};
use super::leaf::Levels;
use crate::{Error, Result};

/// `values` yields each leaf's values, without NULLs, in the order of `levels`.
pub fn assemble(node: &Node, levels: &[Levels], values: &mut impl Iterator<Item = Cells>) -> Result<ArrayRef> {
    let own = &levels[node.first_leaf];
    // Counting needs no branch, and most columns have no NULL that would need more.
    let (rows, valid_rows) = entries(own).fold((0_u32, 0_u32), |(rows, valid_rows), (definition, repetition)| {
        let is_row = node.slot.holds(definition, repetition);
        (rows + u32::from(is_row), valid_rows + u32::from(is_row & (definition >= node.defined)))
    });
    let (rows, valid_rows) = (rows as usize, valid_rows as usize);
    let is_valid = || entries(own).filter(|&(d, r)| node.slot.holds(d, r)).map(|(d, _)| d >= node.defined);
    let nulls = (valid_rows < rows).then(|| NullBuffer::from(is_valid().collect::<Vec<_>>()));
    match (&node.shape, arrow_type(&node.ty)) {
        (Shape::Struct(children), DataType::Struct(fields)) => {
            let children = children.iter().map(|child| assemble(child, levels, values)).collect::<Result<_>>()?;
            Ok(Arc::new(StructArray::try_new_with_length(fields, children, nulls, rows)?))
        }
        (Shape::List(element), _) => {
            let (offsets, elements) = (offsets(own, node.slot, element.slot)?, assemble(element, levels, values)?);
            Ok(Arc::new(ListArray::try_new(element_field(&element.ty), offsets, elements, nulls)?))
        }
        (Shape::Map(entry), _) => {
            let [key, value] = &**entry;
            let entries = [assemble(key, levels, values)?, assemble(value, levels, values)?];
            if entries[0].len() != entries[1].len() {
                return Err(contradiction());
            }
            Ok(map_array(&key.ty, &value.ty, offsets(own, node.slot, key.slot)?, entries, nulls)?)
        }
        _ => values
            .next()
            .filter(|cells| cells.count() == valid_rows)
            .ok_or_else(contradiction)?
            .spread(nulls)
            .gather(None),
    }
}

/// Pairs of definition and repetition levels.
fn entries(levels: &Levels) -> impl Iterator<Item = (u32, u32)> {
    levels.definitions.iter().copied().zip(levels.repetitions.iter().copied())
}

fn offsets(levels: &Levels, list: Slot, element: Slot) -> Result<OffsetBuffer<i32>> {
    let (mut offsets, mut lists, mut elements) = (vec![0; levels.definitions.len() + 1], 0, 0);
    for (definition, repetition) in entries(levels) {
        // Written for every entry, and kept only for one that starts a list: a branch here is seldom predicted.
        offsets[lists] = elements;
        lists += usize::from(list.holds(definition, repetition));
        elements += i32::from(element.holds(definition, repetition));
    }
    offsets.truncate(lists);
    offsets.push(elements);
    if offsets[0] == 0 { Ok(OffsetBuffer::new(offsets.into())) } else { Err(contradiction()) }
}

fn contradiction() -> Error {
    Error::corrupt("its levels contradict each other")
}
