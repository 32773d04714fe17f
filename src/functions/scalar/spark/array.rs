//! Spark's functions of arrays. Their positions count from 1.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array, Int64Array, StructArray, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::concat;
use arrow::datatypes::Int32Type;
use combdb_types::arrays::struct_fields;
use combdb_types::{Column, HiveType};

use super::sequence::{sequence, within_limit};
use crate::call::Call;
use crate::error::bail;
use crate::kernel::{Operand, any_null};
use crate::registry::define;
use crate::scalar::array::{elements_of, keep_by_presence, order_of, select};
use crate::scalar::collection::{adopt_empty, array_and_value, elements, list_array, offsets, pick, search};
use crate::scalar::flat::Flat;
use crate::{Result, Typed, rules};

define! { Scalar:
    "cardinality", "cardinality(a)", "As size: -1 for NULL."
        => |mut call| crate::call("size", call.take::<1>()?.into(), call.environment);
    "array_size", "array_size(array)", "The number of elements; NULL for NULL." => |mut call| {
        call.expect_count(1..=1)?;
        call.element(0)?;
        call.unary(HiveType::Int, |lists| {
            let sizes = lists.as_list::<i32>().offsets().lengths().map(|length| length as i32).collect();
            Ok(Arc::new(Int32Array::new(sizes, lists.nulls().cloned())))
        })
    };
    "element_at" | "try_element_at", "element_at(array, n), element_at(map, key)",
        "The nth element from 1, or for a negative n from the end; or the value of a key. NULL if there is none." => element_at;
    "get", "get(array, i)", "As `array[i]`, which counts from 0." => |mut call| {
        call.element(0)?;
        crate::call("index", call.take::<2>()?.into(), call.environment)
    };
    "slice", "slice(array, start, length)",
        "At most so many elements, from a position that counts from 1, or if negative from the end." => slice;
    "array_position", "array_position(array, x)", "The position from 1 of the first element that equals x; else 0." => position;
    "flatten", "flatten(arrays)", "The elements of an array of arrays, as one array. NULL if any of the arrays is NULL." => flatten;
    "sequence", "sequence(start, stop[, step])",
        "The integers, dates or times from start to stop. The step is 1 or -1, or so many days, unless it is given." => sequence;
    "array_repeat", "array_repeat(x, n)", "An array that holds x n times, even if x is NULL." => repeat;
    "array_append", "array_append(array, x)", "The array with x at its end, even if x is NULL." => |call| extend(call, false);
    "array_prepend", "array_prepend(array, x)", "The array with x at its start, even if x is NULL." => |call| extend(call, true);
    "array_insert", "array_insert(array, n, x)",
        "The array with x put in as its nth element from 1, or for a negative n from the end. NULLs fill any gap." => insert;
    "arrays_overlap", "arrays_overlap(a, b)",
        "Whether the arrays share an element. NULL if they share none, neither is empty, and one holds a NULL." => overlap;
    "arrays_zip", "arrays_zip(a, ...)",
        "A struct of the elements at each position. Its fields are named after the arguments that are columns, and else 0, 1 and so on."
        => zip;
}

fn int(operand: &Operand, row: usize) -> i32 {
    operand.array.as_primitive::<Int32Type>().value(operand.index(row))
}

/// The position from 0, if the array has one for `n`.
fn place(n: i32, length: usize) -> Option<usize> {
    let distance = n.unsigned_abs() as usize;
    if n > 0 { Some(distance - 1) } else { length.checked_sub(distance) }.filter(|place| *place < length)
}

/// Fails if an integer operand passes `test` in a row in which no operand is NULL.
fn refuse(operands: &[Operand], rows: usize, index: usize, test: fn(i32) -> bool, cause: &str) -> Result<()> {
    let nulls = any_null(operands, rows);
    let mut values = (0..rows).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
    match values.find(|&row| test(int(&operands[index], row))) {
        Some(row) => bail!("argument {} is {}, but {cause}", index + 1, int(&operands[index], row)),
        None => Ok(()),
    }
}

fn element_at(mut call: Call) -> Result<Typed> {
    call.expect_count(2..=2)?;
    if let HiveType::Map(..) = call.ty(0)? {
        return crate::call("index", call.arguments, call.environment);
    }
    let element = call.element(0)?;
    call.convert(1, &HiveType::Int)?;
    call.kernel(element, |operands, rows| {
        refuse(operands, rows, 1, |n| n == 0, "positions count from 1")?;
        let (lists, nulls) = (operands[0].array.as_list(), any_null(operands, rows));
        let at = |row| {
            let held = elements(lists, operands[0].index(row));
            let place = place(int(&operands[1], row), held.len())?;
            nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some((held.start + place) as u32)
        };
        pick(lists.values(), (0..rows).map(at).collect::<UInt32Array>())
    })
}

fn slice(mut call: Call) -> Result<Typed> {
    call.expect_count(3..=3)?;
    let element = call.element(0)?;
    (1..3).try_for_each(|index| call.convert(index, &HiveType::Int))?;
    call.kernel(HiveType::array(element), |operands, rows| {
        refuse(operands, rows, 1, |start| start == 0, "positions count from 1")?;
        refuse(operands, rows, 2, |length| length < 0, "a length cannot be negative")?;
        select(operands, rows, elements_of(&operands[0]), |row, kept| {
            kept.drain(..place(int(&operands[1], row), kept.len()).unwrap_or(kept.len()));
            kept.truncate(int(&operands[2], row) as usize);
        })
    })
}

fn position(mut call: Call) -> Result<Typed> {
    array_and_value(&mut call)?;
    call.kernel(HiveType::BigInt, |operands, rows| {
        let lists = operands[0].array.as_list();
        let found = search(lists, lists.values(), [&operands[0], &operands[1]], rows)?.enumerate();
        let first = |row| elements(lists, operands[0].index(row)).start as i64;
        let positions = found.map(|(row, at)| at.map_or(0, |at| i64::from(at) - first(row) + 1));
        Ok(Arc::new(Int64Array::new(positions.collect(), any_null(operands, rows))))
    })
}

fn flatten(mut call: Call) -> Result<Typed> {
    call.expect_count(1..=1)?;
    if call.ty(0)? == HiveType::Void {
        return Typed::null(&HiveType::array(HiveType::String));
    }
    let inner @ HiveType::Array(_) = call.element(0)? else { return Err(call.wrong_type(0, "an array of arrays")) };
    call.unary(inner, |lists| {
        let outer = Flat::of(lists)?;
        let inner = Flat::of(&outer.elements)?;
        let is_whole =
            |(row, mut arrays): (usize, Range<usize>)| outer.is_valid(row) && arrays.all(|array| inner.is_valid(array));
        let nulls: NullBuffer = outer.rows().enumerate().map(is_whole).collect();
        let lengths = outer.rows().map(|arrays| (inner.offsets[arrays.end] - inner.offsets[arrays.start]) as usize);
        let joined = list_array(offsets(lengths)?, inner.elements.clone(), Some(nulls))?;
        // This drops the elements of the rows that have become NULL.
        Flat::of(&joined)?.into_list()
    })
}

/// `concat` of arrays.
pub fn joined(mut call: Call) -> Result<Typed> {
    if let Some(index) = call.arguments.iter().position(|it| !matches!(it.ty, HiveType::Array(_) | HiveType::Void)) {
        return Err(call.wrong_type(index, "an array"));
    }
    let environment = call.environment;
    let count = call.arguments.len();
    adopt_empty(&mut call, 0..count)?;
    crate::call("flatten", vec![crate::call("array", call.arguments, environment)?], environment)
}

/// Converts the elements of the first argument, and the argument at `index`, to their common type.
fn unify_with_elements(call: &mut Call, index: usize) -> Result<()> {
    let (element, added) = (call.element(0)?, call.ty(index)?);
    let Some(common) = rules::common_type(&element, &added) else { bail!("{element} and {added} have no common type") };
    call.convert(index, &common)?;
    call.convert(0, &HiveType::array(common))
}

fn insert(mut call: Call) -> Result<Typed> {
    call.expect_count(3..=3)?;
    unify_with_elements(&mut call, 2)?;
    call.convert(1, &HiveType::Int)?;
    let ty = call.ty(0)?;
    call.kernel(ty, |operands, rows| {
        refuse(&operands[..2], rows, 1, |n| n == 0, "positions count from 1")?;
        let (own, nulls) = (elements_of(&operands[0]), any_null(&operands[..2], rows));
        let (mut places, mut lengths) = (vec![], vec![0; rows]);
        for row in (0..rows).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))) {
            let (held, n) = (elements(operands[0].array.as_list(), operands[0].index(row)), int(&operands[1], row));
            let (start, distance) = (places.len(), n.unsigned_abs() as usize);
            lengths[row] = distance.max(held.len() + 1);
            within_limit(start + lengths[row])?;
            let gap = std::iter::repeat_n(None, lengths[row] - held.len() - 1);
            let held = held.map(|at| Some(at as u32));
            if n > 0 {
                places.extend(held.chain(gap))
            } else {
                places.extend(gap.chain(held))
            }
            let place = if n > 0 { distance - 1 } else { lengths[row] - distance };
            places.insert(start + place, Some((own.len() + operands[2].index(row)) as u32));
        }
        list_array(offsets(lengths)?, pick(&concat(&[own, &operands[2].array])?, places)?, nulls)
    })
}

fn extend(mut call: Call, at_start: bool) -> Result<Typed> {
    call.expect_count(2..=2)?;
    unify_with_elements(&mut call, 1)?;
    let [array, added] = call.take()?;
    let added = crate::call("array", vec![added], call.environment)?;
    call.arguments = if at_start { vec![added, array] } else { vec![array, added] };
    joined(call)
}

fn repeat(mut call: Call) -> Result<Typed> {
    call.expect_count(2..=2)?;
    if call.ty(0)? == HiveType::Void {
        call.convert(0, &HiveType::String)?;
    }
    call.convert(1, &HiveType::Int)?;
    let ty = HiveType::array(call.ty(0)?);
    call.kernel(ty, |operands, rows| {
        let nulls = operands[1].nulls(rows);
        let is_null = |row| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        let count = |row| if is_null(row) { 0 } else { int(&operands[1], row).max(0) as usize };
        within_limit((0..rows).map(count).sum())?;
        let places = (0..rows).flat_map(|row| std::iter::repeat_n(operands[0].index(row) as u32, count(row)));
        list_array(offsets((0..rows).map(count))?, pick(&operands[0].array, places.collect::<Vec<_>>())?, nulls.clone())
    })
}

fn overlap(mut call: Call) -> Result<Typed> {
    call.expect_count(2..=2)?;
    call.unify(0..2)?;
    (0..2).try_for_each(|index| call.element(index).map(drop))?;
    call.kernel(HiveType::Boolean, |operands, rows| {
        let (left, right) = (elements_of(&operands[0]), elements_of(&operands[1]));
        let values = concat(&[left, right])?;
        let (order, nulls) = (order_of(&values)?, any_null(operands, rows));
        let of_row = |row| {
            let [own, others] = [0, 1].map(|side| elements(operands[side].array.as_list(), operands[side].index(row)));
            let others = left.len() + others.start..left.len() + others.end;
            let mut shared = own.clone().filter(|&at| values.is_valid(at)).map(|at| at as u32).collect();
            keep_by_presence(&order, &mut shared, others.clone(), true);
            let is_open = !own.is_empty() && !others.is_empty() && own.chain(others).any(|at| values.is_null(at));
            let is_known = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) && (!shared.is_empty() || !is_open);
            is_known.then_some(!shared.is_empty())
        };
        Ok(Arc::new((0..rows).map(of_row).collect::<BooleanArray>()))
    })
}

/// The planner names the fields after the columns.
fn zip(mut call: Call) -> Result<Typed> {
    call.expect_count(1..)?;
    let columns = (0..call.arguments.len()).map(|index| Ok(Column::new(index.to_string(), call.element(index)?)));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let fields = struct_fields(&columns);
    call.kernel(HiveType::array(HiveType::Struct(columns)), move |operands, rows| {
        let parts = operands.iter().map(|operand| Flat::of(&operand.expanded(rows)?));
        let (shape, columns) = Flat::zip(&parts.collect::<Result<Vec<_>>>()?)?;
        shape.list(Arc::new(StructArray::try_new(fields.clone(), columns, None)?))
    })
}

pub fn sort_nulls_last(mut call: Call) -> Result<Typed> {
    call.expect_count(1..=1)?;
    let element = call.element(0)?;
    call.kernel(HiveType::array(element), |operands, rows| -> Result<ArrayRef> {
        let values = elements_of(&operands[0]);
        let order = order_of(values)?;
        select(operands, rows, values, |_, kept| {
            kept.sort_by(|&a, &b| order(a as usize, b as usize));
            let nulls = kept.partition_point(|&at| values.is_null(at as usize));
            kept.rotate_left(nulls);
        })
    })
}
