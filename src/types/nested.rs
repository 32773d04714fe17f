//! Converts nested arrays part by part. The caller says which parts match, and converts each.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, new_null_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{filter, is_not_null};
use arrow::datatypes::DataType;

use crate::arrays::{arrow_type, entries_field, entry_fields};
use crate::{Error, HiveType, Result};

/// The types of a nested type's child arrays. The first of a union's is its tag.
pub fn parts(ty: &HiveType) -> Vec<&HiveType> {
    match ty {
        HiveType::Array(element) => vec![element],
        HiveType::Map(key, value) => vec![key, value],
        HiveType::Struct(fields) => fields.iter().map(|field| &field.ty).collect(),
        HiveType::Union(variants) => [&HiveType::TinyInt].into_iter().chain(variants).collect(),
        _ => Vec::new(),
    }
}

/// Makes an array of `to` with the rows and NULLs of `array`. Each of its [`parts`] is what `convert` makes of the
/// part of `array` that `sources` numbers, or else is NULL. A list of structs can become a map: its parts are the fields.
pub fn convert_parts<E: From<Error>>(
    array: &dyn Array,
    to: &HiveType,
    sources: impl IntoIterator<Item = Option<usize>>,
    mut convert: impl FnMut(usize, &ArrayRef, &HiveType) -> Result<ArrayRef, E>,
) -> Result<ArrayRef, E> {
    let misshapen = || Error::invalid(format!("an array of {} cannot hold values of {to}", array.data_type()));
    let (offsets, children) = take_apart(array, to).ok_or_else(misshapen)?;
    let mut converted = Vec::new();
    for (source, ty) in sources.into_iter().zip(parts(to)) {
        converted.push(match source {
            Some(source) => convert(source, children.get(source).ok_or_else(misshapen)?, ty)?,
            None => new_null_array(&arrow_type(ty), array.len()),
        });
    }
    let nulls = array.nulls().cloned();
    Ok(match (to, arrow_type(to), offsets, &converted[..]) {
        (HiveType::Map(key, value), _, Some(offsets), [keys, values]) => {
            map_array(key, value, offsets.clone(), [keys.clone(), values.clone()], nulls)?
        }
        (_, DataType::List(field), Some(offsets), [elements]) => {
            Arc::new(ListArray::try_new(field, offsets.clone(), elements.clone(), nulls).map_err(Error::from)?)
        }
        (_, DataType::Struct(fields), None, _) => {
            Arc::new(StructArray::try_new_with_length(fields, converted, nulls, array.len()).map_err(Error::from)?)
        }
        _ => return Err(misshapen().into()),
    })
}

fn take_apart<'a>(array: &'a dyn Array, to: &HiveType) -> Option<(Option<&'a OffsetBuffer<i32>>, &'a [ArrayRef])> {
    Some(match (array.as_list_opt(), array.as_map_opt(), to) {
        (Some(list), _, HiveType::Map(..)) => (Some(list.offsets()), list.values().as_struct_opt()?.columns()),
        (Some(list), ..) => (Some(list.offsets()), std::slice::from_ref(list.values())),
        (_, Some(map), _) => (Some(map.offsets()), map.entries().columns()),
        _ => (None, array.as_struct_opt()?.columns()),
    })
}

/// Builds maps from their keys and values. An entry whose key is NULL is dropped.
pub fn map_array(
    key: &HiveType,
    value: &HiveType,
    mut offsets: OffsetBuffer<i32>,
    mut entries: [ArrayRef; 2],
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    if entries[0].logical_null_count() > 0 {
        let has_key = is_not_null(&entries[0])?;
        let kept =
            |ends: &[i32]| has_key.values().slice(ends[0] as usize, (ends[1] - ends[0]) as usize).count_set_bits();
        let (first, length) = (offsets[0] as usize, entries[0].len() - offsets[0] as usize);
        offsets = OffsetBuffer::from_lengths(offsets.windows(2).map(kept));
        for array in &mut entries {
            *array = filter(&array.slice(first, length), &has_key.slice(first, length))?;
        }
    }
    let entries = StructArray::try_new(entry_fields(key, value), entries.into(), None)?;
    Ok(Arc::new(MapArray::try_new(entries_field(key, value), offsets, entries, nulls, false)?))
}
