//! Columns of arrays, maps, structs and unions.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int8Array, ListArray, StructArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use combdb_types::arrays::{element_field, struct_fields, union_fields};
use combdb_types::nested::map_array;
use combdb_types::{Column, HiveType};
use hashbrown::HashMap;

use super::scalars::MISFIT;
use super::{ColumnReader, ValueSyntax, nulls_of};
use crate::scan::strings::Text;
use crate::serdes::Span;
use crate::{Error, Result};

const REPEATED_KEY: &str = "were dropped, since their map had the same key twice";

/// How a SerDe lays out nested values. Each method gives `None`, and appends nothing, if the value has another shape.
pub trait Nesting {
    /// Turns each value that spells NULL only in a nested type into [`Span::NULL`].
    fn find_absent(&self, _bytes: &[u8], _ty: &HiveType, _spans: &mut [Span]) {}

    /// Changes the case of a map's keys. Returns the text that they now lie in, if it is a new one.
    fn fold_keys(&self, _bytes: &[u8], _keys: &mut [Span]) -> Option<Text> {
        None
    }

    fn elements(&self, bytes: &[u8], array: Span, level: usize, elements: &mut Vec<Span>) -> Option<()>;

    fn entries(
        &self,
        bytes: &[u8],
        map: Span,
        level: usize,
        keys: &mut Vec<Span>,
        values: &mut Vec<Span>,
    ) -> Option<()>;

    /// Sets the span of each field that the value has.
    fn fields(&self, bytes: &[u8], value: Span, level: usize, fields: &[Column], spans: &mut [Span]) -> Option<()>;

    /// The tag and the value.
    fn variant(&self, bytes: &[u8], union: Span, level: usize, variants: &[HiveType]) -> Option<(usize, Span)>;

    /// Whether the last of a map's equal keys gives the value, and not the first.
    fn last_key_wins(&self) -> bool;
}

impl ColumnReader {
    pub(super) fn nested(
        &mut self,
        syntax: &dyn ValueSyntax,
        ty: &HiveType,
        level: usize,
        text: &Text,
        mut spans: Vec<Span>,
    ) -> Result<ArrayRef> {
        let unsupported = || Error::invalid(format!("this SerDe cannot read {ty}"));
        let (nesting, bytes, rows) = (syntax.nesting().ok_or_else(unsupported)?, text.bytes(), spans.len());
        nesting.find_absent(bytes, ty, &mut spans);
        Ok(match ty {
            HiveType::Array(element) => {
                let mut elements = Vec::with_capacity(2 * rows);
                let offsets = self.split_lists(bytes, &mut spans, |span| {
                    nesting.elements(bytes, span, level, &mut elements).map(|()| elements.len())
                });
                let elements = self.values(syntax, element, level + 1, text, elements)?;
                Arc::new(ListArray::try_new(element_field(element), offsets, elements, nulls_of(&spans))?)
            }
            HiveType::Map(key, value) => {
                let (mut keys, mut values) = (Vec::with_capacity(2 * rows), Vec::with_capacity(2 * rows));
                let mut offsets = self.split_lists(bytes, &mut spans, |span| {
                    nesting.entries(bytes, span, level, &mut keys, &mut values).map(|()| keys.len())
                });
                let folded = if key.is_text() { nesting.fold_keys(bytes, &mut keys) } else { None };
                let keys = self.values(syntax, key, level + 2, folded.as_ref().unwrap_or(text), keys)?;
                let keys = drop_bad_keys(keys, &mut values, &mut offsets, nesting.last_key_wins(), |lost| {
                    self.tally.add(REPEATED_KEY, bytes.get(lost.range()).unwrap_or_default())
                })?;
                let values = self.values(syntax, value, level + 2, text, values)?;
                map_array(key, value, offsets, [keys, values], nulls_of(&spans))?
            }
            HiveType::Struct(fields) => {
                let mut cells = vec![Span::NULL; rows * fields.len()];
                self.split_each(bytes, &mut spans, |row, span| {
                    nesting.fields(bytes, span, level, fields, &mut cells[row * fields.len()..][..fields.len()])
                });
                let arrays = fields.iter().enumerate().map(|(index, field)| {
                    let spans = cells.chunks_exact(fields.len()).map(|row| row[index]).collect();
                    self.values(syntax, &field.ty, level + 1, text, spans)
                });
                let arrays = arrays.collect::<Result<_>>()?;
                Arc::new(StructArray::try_new_with_length(struct_fields(fields), arrays, nulls_of(&spans), rows)?)
            }
            HiveType::Union(variants) => {
                let (mut tags, mut cells) = (vec![0; rows], vec![vec![Span::NULL; rows]; variants.len()]);
                self.split_each(bytes, &mut spans, |row, span| {
                    let (tag, value) = nesting.variant(bytes, span, level, variants)?;
                    (tags[row], cells.get_mut(tag)?[row]) = (tag.try_into().ok()?, value);
                    Some(())
                });
                let mut arrays: Vec<ArrayRef> = vec![Arc::new(Int8Array::new(tags.into(), nulls_of(&spans)))];
                for (variant, spans) in variants.iter().zip(cells) {
                    arrays.push(self.values(syntax, variant, level + 1, text, spans)?);
                }
                Arc::new(StructArray::try_new(union_fields(variants), arrays, nulls_of(&spans))?)
            }
            _ => return Err(unsupported()),
        })
    }

    /// Values that `split` refuses become NULL.
    fn split_each(&mut self, bytes: &[u8], spans: &mut [Span], mut split: impl FnMut(usize, Span) -> Option<()>) {
        for (row, span) in spans.iter_mut().enumerate() {
            if !span.is_null() && split(row, *span).is_none() {
                self.tally.add(MISFIT, &bytes[span.range()]);
                *span = Span::NULL;
            }
        }
    }

    /// `split` appends one value's children, and says how many there now are.
    fn split_lists(
        &mut self,
        bytes: &[u8],
        spans: &mut [Span],
        mut split: impl FnMut(Span) -> Option<usize>,
    ) -> OffsetBuffer<i32> {
        let mut offsets = vec![0; spans.len() + 1];
        self.split_each(bytes, spans, |row, span| split(span).map(|end| offsets[row + 1] = end as i32));
        for row in 0..spans.len() {
            offsets[row + 1] = offsets[row + 1].max(offsets[row]);
        }
        OffsetBuffer::new(offsets.into())
    }
}

/// Leaves one entry for each key of each map, and none for a NULL key.
fn drop_bad_keys(
    keys: ArrayRef,
    values: &mut Vec<Span>,
    offsets: &mut OffsetBuffer<i32>,
    last_wins: bool,
    mut note_lost_value: impl FnMut(Span),
) -> Result<ArrayRef> {
    // Looking through this many keys is quicker than hashing them.
    const FEW: usize = 16;
    let (data, nulls) = (keys.to_data(), keys.logical_nulls());
    let (strings, binaries, booleans) = (keys.as_string_view_opt(), keys.as_binary_view_opt(), keys.as_boolean_opt());
    let width = keys.data_type().primitive_width().unwrap_or(0);
    let key = |entry: usize| match (strings, binaries, booleans) {
        (Some(strings), ..) => strings.value(entry).as_bytes(),
        (_, Some(binaries), _) => binaries.value(entry),
        (.., Some(booleans)) => &[0][..usize::from(booleans.value(entry))],
        _ => data.buffers().first().map_or(&[][..], |bytes| &bytes[entry * width..][..width]),
    };
    let has_keys = keys.data_type().is_primitive() || strings.is_some() || binaries.is_some() || booleans.is_some();
    let (mut kept, mut ends, mut seen) = (Vec::with_capacity(keys.len()), vec![0], HashMap::new());
    for entries in offsets.windows(2).map(|ends| Range { start: ends[0] as usize, end: ends[1] as usize }) {
        let (first, are_few) = (kept.len(), entries.len() <= FEW);
        seen.clear();
        for entry in entries.filter(|&entry| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(entry))) {
            let earlier = match (has_keys, are_few) {
                (false, _) => None,
                (true, true) => {
                    kept[first..].iter().map(|&other| other as usize).find(|&other| key(other) == key(entry))
                }
                (true, false) => Some(*seen.entry(key(entry)).or_insert(entry)).filter(|&other| other != entry),
            };
            match earlier {
                Some(earlier) if last_wins => {
                    note_lost_value(values[earlier]);
                    values[earlier] = values[entry];
                }
                Some(_) => note_lost_value(values[entry]),
                None => kept.push(entry as u32),
            }
        }
        ends.push(kept.len() as i32);
    }
    if kept.len() == keys.len() {
        return Ok(keys.clone());
    }
    *values = kept.iter().map(|&entry| values[entry as usize]).collect();
    *offsets = OffsetBuffer::new(ends.into());
    Ok(take(&keys, &UInt32Array::from(kept), None)?)
}
