//! Making arrays and maps, and looking into them.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, ListArray, MapArray, UInt32Array, new_empty_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{interleave, take};
use arrow::datatypes::{Field, Int32Type};
use combdb_types::arrays::arrow_type;
use combdb_types::value::{ColumnBuilder, ColumnView};
use combdb_types::{HiveType, nested};
use datafusion_common::ScalarValue;

use crate::call::Call;
use crate::canonical::comparator;
use crate::error::bail;
use crate::kernel::Operand;
use crate::registry::define;
use crate::{Error, Result, Typed, rules};

define! { Scalar:
    "array", "array(a, ...)", "An array of the arguments." => array;
    "map", "map(key, value, ...)", "A map of the arguments. The last value of a key wins; a NULL key is left out." => map;
    "index", "a[i]", "The element at a position from 0, or the value of a key; NULL if there is none." => index;
    "size", "size(a)", "The number of elements of an array or a map; -1 for NULL." => size;
    "map_keys", "map_keys(map)", "The keys, as an array; empty for NULL." => |call| map_part(call, 0);
    "map_values", "map_values(map)", "The values, as an array; empty for NULL." => |call| map_part(call, 1);
    "array_contains", "array_contains(array, x)", "Whether an element equals x. Never NULL." => array_contains;
}

/// An array or a map.
pub trait Collection: Array {
    fn starts(&self) -> &OffsetBuffer<i32>;
}

impl Collection for ListArray {
    fn starts(&self) -> &OffsetBuffer<i32> {
        self.offsets()
    }
}

impl Collection for MapArray {
    fn starts(&self) -> &OffsetBuffer<i32> {
        self.offsets()
    }
}

/// Where a row's elements are. A NULL has none.
#[inline]
pub fn elements(collection: &impl Collection, row: usize) -> Range<usize> {
    if collection.is_null(row) { 0..0 } else { ColumnView::children(collection.starts(), row) }
}

pub fn list_array(offsets: OffsetBuffer<i32>, values: ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let field = Field::new_list_field(values.data_type().clone(), true);
    Ok(Arc::new(ListArray::try_new(field.into(), offsets, values, nulls)?))
}

pub fn offsets(lengths: impl IntoIterator<Item = usize>) -> Result<OffsetBuffer<i32>> {
    let mut end = 0_usize;
    let ends = std::iter::once(0).chain(lengths).map(|length| {
        end = end.saturating_add(length);
        i32::try_from(end).map_err(|_| Error("the arrays of one batch have too many elements".into()))
    });
    Ok(OffsetBuffer::new(ends.collect::<Result<Vec<_>>>()?.into()))
}

/// As puts into a Java map: a key keeps its first place and takes its last value. Entries with a NULL key are dropped.
pub fn map_array(
    [key, value]: &[HiveType; 2],
    starts: &OffsetBuffer<i32>,
    keys: ArrayRef,
    values: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let order = comparator(&keys, &keys)?;
    let (mut kept_keys, mut kept_values, mut lengths) = (Vec::<u32>::new(), vec![], vec![]);
    let (mut entries, mut ends) = (Vec::new(), Vec::new());
    for row in 0..starts.len() - 1 {
        entries.clear();
        entries.extend(ColumnView::children(starts, row).filter(|&entry| keys.is_valid(entry)));
        entries.sort_by(|&a, &b| order(a, b));
        ends.clear();
        ends.extend(
            entries
                .chunk_by(|&a, &b| order(a, b).is_eq())
                .map(|equal| (equal[0] as u32, equal[equal.len() - 1] as u32)),
        );
        ends.sort_unstable();
        kept_keys.extend(ends.iter().map(|(first, _)| first));
        kept_values.extend(ends.iter().map(|(_, last)| *last));
        lengths.push(ends.len());
    }
    let entries = [pick(&keys, kept_keys)?, pick(&values, kept_values)?];
    Ok(nested::map_array(key, value, offsets(lengths)?, entries, nulls)?)
}

pub fn pick(values: &dyn Array, indexes: impl Into<UInt32Array>) -> Result<ArrayRef> {
    Ok(take(values, &indexes.into(), None)?)
}

/// The operands' values for the first row, then for the second, and so on.
pub fn row_by_row<'a>(operands: impl Iterator<Item = &'a Operand>, rows: usize, ty: &HiveType) -> Result<ArrayRef> {
    let operands: Vec<_> = operands.collect();
    if operands.is_empty() {
        return Ok(new_empty_array(&arrow_type(ty)));
    }
    let of_row = |row| operands.iter().enumerate().map(move |(position, operand)| (position, operand.index(row)));
    let arrays: Vec<_> = operands.iter().map(|operand| operand.array.as_ref()).collect();
    Ok(interleave(&arrays, &(0..rows).flat_map(of_row).collect::<Vec<_>>())?)
}

/// The common type of some arguments, which is STRING if they are all NULL.
fn element_type(call: &mut Call, mut indexes: impl Iterator<Item = usize> + Clone) -> Result<HiveType> {
    match call.unify(indexes.clone())? {
        HiveType::Void => {
            indexes.try_for_each(|index| call.convert(index, &HiveType::String)).map(|()| HiveType::String)
        }
        common => Ok(common),
    }
}

/// To Hive, `array()` and `map()` hold text. This gives them the type of another of the chosen arguments, as Spark does.
pub fn adopt_empty(call: &mut Call, indexes: impl Iterator<Item = usize>) -> Result<()> {
    let bare = [crate::call("array", vec![], call.environment)?, crate::call("map", vec![], call.environment)?];
    let (empty, others): (Vec<_>, Vec<_>) = indexes.partition(|&index| bare.contains(&call.arguments[index]));
    let mut types = others.into_iter().map(|index| &call.arguments[index].ty);
    let Some(ty) = types.find(|ty| **ty != HiveType::Void).cloned() else { return Ok(()) };
    for index in empty {
        let mut column = ColumnBuilder::new(&ty, 1);
        match (&mut column, &call.arguments[index].ty) {
            (ColumnBuilder::Array(array), HiveType::Array(_)) => array.end_row(),
            (ColumnBuilder::Map(map), HiveType::Map(..)) => map.end_row(),
            _ => continue,
        }
        call.arguments[index] = Typed::literal(ScalarValue::try_from_array(&column.finish()?, 0)?, ty.clone());
    }
    Ok(())
}

pub fn array(mut call: Call) -> Result<Typed> {
    let count = call.arguments.len();
    let element = element_type(&mut call, 0..count)?;
    call.kernel(HiveType::array(element.clone()), move |operands, rows| {
        list_array(offsets(std::iter::repeat_n(count, rows))?, row_by_row(operands.iter(), rows, &element)?, None)
    })
}

fn map(mut call: Call) -> Result<Typed> {
    let count = call.arguments.len();
    if count % 2 == 1 {
        return Err(call.wrong_count());
    }
    let types = [element_type(&mut call, (0..count).step_by(2))?, element_type(&mut call, (1..count).step_by(2))?];
    if !types[0].is_primitive() {
        return Err(call.wrong_type(0, "of a primitive type"));
    }
    call.kernel(HiveType::map(types[0].clone(), types[1].clone()), move |operands, rows| {
        let part = |part: usize| row_by_row(operands.iter().skip(part).step_by(2), rows, &types[part]);
        map_array(&types, &offsets(std::iter::repeat_n(count / 2, rows))?, part(0)?, part(1)?, None)
    })
}

/// For each row, where the second operand's value is among the `values` of the first.
pub fn search<'a>(
    collection: &'a impl Collection,
    values: &'a ArrayRef,
    [haystack, needle]: [&'a Operand; 2],
    rows: usize,
) -> Result<impl Iterator<Item = Option<u32>> + 'a> {
    let order = comparator(values, &needle.array)?;
    let nulls = needle.nulls(rows);
    Ok((0..rows).map(move |row| {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return None;
        }
        let mut places = elements(collection, haystack.index(row));
        places.find(|&at| order(at, needle.index(row)) == Ordering::Equal).map(|at| at as u32)
    }))
}

fn index(mut call: Call) -> Result<Typed> {
    call.expect_count(2..=2)?;
    match call.ty(0)? {
        HiveType::Array(element) => {
            call.convert(1, &HiveType::Int)?;
            call.kernel(*element, |operands, rows| {
                let (lists, positions) = (operands[0].array.as_list(), operands[1].array.as_primitive::<Int32Type>());
                let at = |row| {
                    let index = Some(operands[1].index(row)).filter(|&index| positions.is_valid(index))?;
                    let position = usize::try_from(positions.value(index)).ok()?;
                    elements(lists, operands[0].index(row)).nth(position).map(|at| at as u32)
                };
                pick(lists.values(), (0..rows).map(at).collect::<UInt32Array>())
            })
        }
        HiveType::Map(key, value) => {
            let wanted = call.ty(1)?;
            if rules::converts_implicitly(&wanted, &key) && !matches!(*key, HiveType::Decimal { .. }) {
                call.convert(1, &key)?;
            } else {
                let Some(common) = rules::comparison_type(&key, &wanted) else {
                    bail!("a key must be {key}, not {wanted}")
                };
                call.convert(0, &HiveType::map(common.clone(), (*value).clone()))?;
                call.convert(1, &common)?;
            }
            call.kernel(*value, |operands, rows| {
                let maps = operands[0].array.as_map();
                pick(
                    maps.values(),
                    search(maps, maps.keys(), [&operands[0], &operands[1]], rows)?.collect::<UInt32Array>(),
                )
            })
        }
        _ => Err(call.wrong_type(0, "an array or a map")),
    }
}

/// Converts an array and a value so that the value can be compared with the elements.
pub fn array_and_value(call: &mut Call) -> Result<()> {
    call.expect_count(2..=2)?;
    let (element, value) = (call.element(0)?, call.ty(1)?);
    let Some(common) = rules::comparison_type(&element, &value) else { bail!("cannot compare {element} with {value}") };
    call.convert(1, &common)?;
    call.convert(0, &HiveType::array(common))
}

fn array_contains(mut call: Call) -> Result<Typed> {
    array_and_value(&mut call)?;
    call.kernel(HiveType::Boolean, |operands, rows| {
        let lists = operands[0].array.as_list();
        let found = search(lists, lists.values(), [&operands[0], &operands[1]], rows)?;
        Ok(Arc::new(BooleanArray::new(found.map(|at| at.is_some()).collect(), None)))
    })
}

fn size(mut call: Call) -> Result<Typed> {
    fn sizes(collection: &impl Collection) -> ArrayRef {
        let mut sizes: Vec<i32> = collection.starts().windows(2).map(|ends| ends[1] - ends[0]).collect();
        if let Some(nulls) = collection.nulls() {
            (!nulls.inner()).set_indices().for_each(|row| sizes[row] = -1);
        }
        Arc::new(Int32Array::from(sizes))
    }
    call.expect_count(1..=1)?;
    if let HiveType::Map(..) = call.ty(0)? {
        return call.unary(HiveType::Int, |maps| Ok(sizes(maps.as_map())));
    }
    call.element(0)?;
    call.unary(HiveType::Int, |lists| Ok(sizes(lists.as_list())))
}

fn map_part(call: Call, part: usize) -> Result<Typed> {
    call.expect_count(1..=1)?;
    let HiveType::Map(key, value) = call.ty(0)? else { return Err(call.wrong_type(0, "a map")) };
    call.unary(HiveType::Array(if part == 0 { key } else { value }), move |maps| {
        let maps = maps.as_map();
        let values = maps.entries().column(part);
        if maps.null_count() == 0 {
            return list_array(maps.offsets().clone(), values.clone(), None);
        }
        let entries = || (0..maps.len()).map(|row| elements(maps, row));
        let kept = pick(values, entries().flatten().map(|at| at as u32).collect::<UInt32Array>())?;
        list_array(offsets(entries().map(|entries| entries.len()))?, kept, None)
    })
}
