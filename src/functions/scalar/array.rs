//! Functions that sort, filter and combine the elements of arrays.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, DynComparator, ListArray, UInt32Array};
use arrow::compute::concat;
use arrow::datatypes::Int32Type;
use combdb_types::HiveType;

use super::collection::{array_and_value, elements, list_array, offsets, pick};
use super::structure::field_position;
use crate::call::Call;
use crate::canonical::comparator;
use crate::error::bail;
use crate::kernel::{Append, Nullable, Operand, Text, Texts, any_null};
use crate::registry::define;
use crate::{Result, Typed};

define! { Scalar:
    "sort_array", "sort_array(array[, ascending])", "The elements in ascending order, NULLs first; or with FALSE, the reverse." => sort_array;
    "sort_array_by", "sort_array_by(array, field, ...[, 'ASC' or 'DESC'])", "An array of structs, sorted by fields."
        => sort_array_by;
    "array_distinct", "array_distinct(array)", "The first of each set of equal elements."
        => |call| rearrange(call, keep_distinct);
    "array_min", "array_min(array)", "The smallest element that is not NULL." => |call| extreme(call, false);
    "array_max", "array_max(array)", "The largest element that is not NULL." => |call| extreme(call, true);
    "array_slice", "array_slice(array, start, length)", "So many elements from a position that counts from 0; none if there are too few."
        => slice;
    "array_remove", "array_remove(array, x)", "The elements that differ from x." => remove;
    "array_compact", "array_compact(array)", "The elements that are not NULL." => compact;
    "array_union", "array_union(a, b)", "The distinct elements of both arrays."
        => |call| combine(call, |_, kept, others| kept.extend(others.map(|at| at as u32)));
    "array_intersect", "array_intersect(a, b)", "The distinct elements of a that are in b."
        => |call| combine(call, |order, kept, others| keep_by_presence(order, kept, others, true));
    "array_except", "array_except(a, b)", "The distinct elements of a that are not in b."
        => |call| combine(call, |order, kept, others| keep_by_presence(order, kept, others, false));
    "array_join", "array_join(array, separator[, null_text])",
        "The elements as one text; NULLs are left out unless a text is given for them." => join;
}

pub fn order_of(values: &ArrayRef) -> Result<DynComparator> {
    comparator(values, values)
}

/// For each row, `choose` gets the positions in `values` of the first operand's elements, and leaves those of the result.
pub fn select(
    operands: &[Operand],
    rows: usize,
    values: &ArrayRef,
    mut choose: impl FnMut(usize, &mut Vec<u32>),
) -> Result<ArrayRef> {
    let (lists, nulls): (&ListArray, _) = (operands[0].array.as_list(), any_null(operands, rows));
    let (mut all, mut kept, mut lengths) = (vec![], vec![], Vec::with_capacity(rows));
    for row in 0..rows {
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            kept.extend(elements(lists, operands[0].index(row)).map(|at| at as u32));
            choose(row, &mut kept);
        }
        lengths.push(kept.len());
        all.append(&mut kept);
    }
    list_array(offsets(lengths)?, pick(values, all)?, nulls)
}

pub fn elements_of(operand: &Operand) -> &ArrayRef {
    operand.array.as_list::<i32>().values()
}

pub fn rearrange(mut call: Call, arrange: fn(&DynComparator, &mut Vec<u32>)) -> Result<Typed> {
    call.expect_count(1..=1)?;
    let element = call.element(0)?;
    call.kernel(HiveType::array(element), move |operands, rows| {
        let values = elements_of(&operands[0]);
        let order = order_of(values)?;
        select(operands, rows, values, |_, kept| arrange(&order, kept))
    })
}

/// The positions ascend, before and after.
fn keep_distinct(order: &DynComparator, kept: &mut Vec<u32>) {
    kept.sort_by(|&a, &b| order(a as usize, b as usize));
    kept.dedup_by(|a, b| order(*a as usize, *b as usize).is_eq());
    kept.sort_unstable();
}

/// Keeps the elements that are among the others, or those that are not.
pub fn keep_by_presence(order: &DynComparator, kept: &mut Vec<u32>, others: Range<usize>, is_among: bool) {
    let mut others = Vec::from_iter(others);
    others.sort_unstable_by(|&a, &b| order(a, b));
    kept.retain(|&at| others.binary_search_by(|&other| order(other, at as usize)).is_ok() == is_among);
}

fn sort_array(mut call: Call) -> Result<Typed> {
    if call.arguments.len() == 2 && call.arguments.pop_if(|last| *last == Typed::boolean(false)).is_some() {
        call.name = "sort_array descending".into();
        return rearrange(call, |order, kept| kept.sort_by(|&a, &b| order(b as usize, a as usize)));
    }
    if call.arguments.len() == 2 && call.arguments.pop() != Some(Typed::boolean(true)) {
        bail!("argument 2 must be TRUE or FALSE");
    }
    rearrange(call, |order, kept| kept.sort_by(|&a, &b| order(a as usize, b as usize)))
}

fn sort_array_by(mut call: Call) -> Result<Typed> {
    call.expect_count(2..)?;
    let HiveType::Struct(fields) = call.element(0)? else { return Err(call.wrong_type(0, "an array of structs")) };
    let mut names = (1..call.arguments.len()).map(|index| call.constant_text(index)).collect::<Result<Vec<_>>>()?;
    let mut last_is =
        |word: &str| names.len() > 1 && names.pop_if(|name| name.trim().eq_ignore_ascii_case(word)).is_some();
    let descending = !last_is("asc") && last_is("desc");
    let keys = names.iter().map(|name| field_position(&fields, name)).collect::<Result<Vec<_>>>()?;
    let ty = call.ty(0)?;
    call.kernel(ty, move |operands, rows| {
        let values = elements_of(&operands[0]);
        let orders = keys.iter().map(|&key| order_of(values.as_struct().column(key))).collect::<Result<Vec<_>>>()?;
        let order = |&a: &u32, &b: &u32| {
            let (a, b) = if descending { (b as usize, a as usize) } else { (a as usize, b as usize) };
            orders.iter().fold(std::cmp::Ordering::Equal, |so_far, order| so_far.then_with(|| order(a, b)))
        };
        select(operands, rows, values, |_, kept| kept.sort_by(order))
    })
}

fn extreme(mut call: Call, descending: bool) -> Result<Typed> {
    call.expect_count(1..=1)?;
    let element = call.element(0)?;
    call.unary(element, move |lists| {
        let lists: &ListArray = lists.as_list();
        let (order, nulls) = (order_of(lists.values())?, lists.values().logical_nulls());
        let best = |row| {
            let present = elements(lists, row).filter(|&at| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(at)));
            present.min_by(|&a, &b| if descending { order(b, a) } else { order(a, b) }).map(|at| at as u32)
        };
        pick(lists.values(), (0..lists.len()).map(best).collect::<UInt32Array>())
    })
}

fn slice(mut call: Call) -> Result<Typed> {
    call.expect_count(3..=3)?;
    let element = call.element(0)?;
    (1..3).try_for_each(|index| call.convert(index, &HiveType::Int))?;
    call.kernel(HiveType::array(element), |operands, rows| {
        select(operands, rows, elements_of(&operands[0]), |row, kept| {
            let int = |operand: &Operand| operand.array.as_primitive::<Int32Type>().value(operand.index(row));
            let [start, length] = [1, 2].map(|index| int(&operands[index]) as usize);
            let end = start.checked_add(length).filter(|&end| end <= kept.len());
            kept.truncate(end.unwrap_or(0));
            kept.drain(..start.min(kept.len()));
        })
    })
}

fn remove(mut call: Call) -> Result<Typed> {
    array_and_value(&mut call)?;
    let ty = call.ty(0)?;
    call.kernel(ty, |operands, rows| {
        let values = elements_of(&operands[0]);
        let order = comparator(values, &operands[1].array)?;
        select(operands, rows, values, |row, kept| {
            kept.retain(|&at| order(at as usize, operands[1].index(row)).is_ne())
        })
    })
}

fn compact(mut call: Call) -> Result<Typed> {
    call.expect_count(1..=1)?;
    let element = call.element(0)?;
    call.kernel(HiveType::array(element), |operands, rows| {
        let values = elements_of(&operands[0]);
        select(operands, rows, values, |_, kept| kept.retain(|&at| values.is_valid(at as usize)))
    })
}

fn combine(mut call: Call, combine: fn(&DynComparator, &mut Vec<u32>, Range<usize>)) -> Result<Typed> {
    call.expect_count(2..=2)?;
    call.unify(0..2)?;
    let [element, _] = [call.element(0)?, call.element(1)?];
    call.kernel(HiveType::array(element), move |operands, rows| {
        let (left, right) = (elements_of(&operands[0]), elements_of(&operands[1]));
        let values = concat(&[left, right])?;
        let order = order_of(&values)?;
        select(operands, rows, &values, |row, kept| {
            let others = elements(operands[1].array.as_list(), operands[1].index(row));
            combine(&order, kept, left.len() + others.start..left.len() + others.end);
            keep_distinct(&order, kept);
        })
    })
}

fn join(call: Call) -> Result<Typed> {
    let inputs = (Texts, Text, Nullable(Text));
    call.or_default(2, Typed::null(&HiveType::String)?).write(inputs, |(texts, separator, null), out| {
        let has_elements = !texts.range.is_empty();
        out.push_joined(texts.filter_map(|text| text.or(null)), separator);
        has_elements.then_some(())
    })
}
