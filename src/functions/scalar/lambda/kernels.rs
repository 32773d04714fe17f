//! What each function does with its lambdas. All evaluate a body for the elements of many rows at once.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{concat, filter};
use arrow::datatypes::Int64Type;
use combdb_types::HiveType;

use super::Form;
use super::body::Body;
use crate::Result;
use crate::canonical::comparator;
use crate::error::bail;
use crate::scalar::collection::{offsets, pick};
use crate::scalar::flat::Flat;

/// `values` are the arguments that come before the lambdas.
pub fn evaluate(
    form: Form,
    values: &[ArrayRef],
    bodies: &mut [Body],
    result: &HiveType,
    last_key_wins: bool,
) -> Result<ArrayRef> {
    let ([body, finish @ ..], flat) = (bodies, Flat::of(&values[0])?) else { bail!("there is no lambda") };
    let of_elements = |body: &mut Body| {
        let positions: Int32Array = flat.rows().flat_map(|row| 0..row.len() as i32).collect::<Vec<_>>().into();
        body.evaluate(vec![flat.elements.clone(), Arc::new(positions)], &flat.owners())
    };
    let of_entries = |body: &mut Body| body.evaluate(flat.keys_and_values().into(), &flat.owners());
    match form {
        Form::Transform => flat.list(of_elements(body)?),
        Form::Filter => passing(&flat, &of_elements(body)?)?.into_list(),
        Form::Exists => Ok(settled(&flat, &of_elements(body)?, true)),
        Form::ForAll => Ok(settled(&flat, &of_elements(body)?, false)),
        Form::Aggregate => aggregate(&flat, &values[1], body, finish.first_mut()),
        Form::ZipWith => {
            let (shape, pairs) = Flat::zip(&[flat, Flat::of(&values[1])?])?;
            shape.list(body.evaluate(pairs, &shape.owners())?)
        }
        Form::Sort => flat.list(pick(&flat.elements, merge_sort(&flat, body)?)?),
        Form::MapFilter => {
            let kept = passing(&flat, &of_entries(body)?)?;
            kept.map(result, kept.keys_and_values())
        }
        Form::TransformKeys => {
            let [_, values] = flat.keys_and_values();
            flat.map_of_new_keys(result, [of_entries(body)?, values], last_key_wins)
        }
        Form::TransformValues => {
            let [keys, _] = flat.keys_and_values();
            flat.map(result, [keys, of_entries(body)?])
        }
        Form::MapZipWith => zip_maps(&flat, &Flat::of(&values[1])?, body, result),
    }
}

/// Where a test is not NULL, and is `wanted`.
fn equal_to(tests: &BooleanArray, wanted: bool) -> BooleanBuffer {
    let values = if wanted { tests.values().clone() } else { !tests.values() };
    tests.nulls().map_or_else(|| values.clone(), |nulls| &values & nulls.inner())
}

fn passing(flat: &Flat, tests: &ArrayRef) -> Result<Flat> {
    let passed = equal_to(tests.as_boolean(), true);
    let offsets = offsets(flat.rows().map(|row| passed.slice(row.start, row.len()).count_set_bits()))?;
    Ok(Flat { offsets, elements: filter(&flat.elements, &passed.into())?, nulls: flat.nulls.clone() })
}

/// `deciding` if any test is that. Otherwise NULL if any is NULL, and else the opposite.
fn settled(flat: &Flat, tests: &ArrayRef, deciding: bool) -> ArrayRef {
    let (decides, tests) = (equal_to(tests.as_boolean(), deciding), tests.as_boolean());
    let of_row = |(row, mut elements): (usize, Range<usize>)| match elements.clone().any(|at| decides.value(at)) {
        true => Some(deciding),
        false => (flat.is_valid(row) && elements.all(|at| tests.is_valid(at))).then_some(!deciding),
    };
    Arc::new(flat.rows().enumerate().map(of_row).collect::<BooleanArray>())
}

/// Takes the first element of every row, then the second, and so on. With the longest rows first, those that go on are
/// always the first few.
fn aggregate(flat: &Flat, starts: &ArrayRef, next: &mut Body, finish: Option<&mut Body>) -> Result<ArrayRef> {
    let mut rows: Vec<_> = (0_u32..).zip(flat.rows()).filter(|(row, _)| flat.is_valid(*row as usize)).collect();
    rows.sort_by_key(|(_, elements)| Reverse(elements.len()));
    let owners = UInt32Array::from_iter_values(rows.iter().map(|(row, _)| *row));
    let (mut states, mut ended) = (pick(starts, owners.clone())?, vec![]);
    for step in 0.. {
        let going = rows.partition_point(|(_, elements)| elements.len() > step);
        if going < states.len() || going == 0 {
            ended.push(states.slice(going, states.len() - going));
        }
        if going == 0 {
            break;
        }
        let places: Vec<_> = rows[..going].iter().map(|(_, elements)| (elements.start + step) as u32).collect();
        states = next.evaluate(vec![states.slice(0, going), pick(&flat.elements, places)?], &owners.slice(0, going))?;
    }
    let mut results = concat(&ended.iter().rev().map(AsRef::as_ref).collect::<Vec<_>>())?;
    if let Some(finish) = finish {
        results = finish.evaluate(vec![results], &owners)?;
    }
    let mut places = vec![None; starts.len()];
    (0_u32..).zip(&rows).for_each(|(place, (row, _))| places[*row as usize] = Some(place));
    pick(&results, places)
}

/// Two sorted stretches of one row, and where their next element goes.
struct Merge {
    row: u32,
    left: Range<usize>,
    right: Range<usize>,
    target: usize,
}

/// The places of the elements, in order. All merges of one width take their steps together.
fn merge_sort(flat: &Flat, order: &mut Body) -> Result<Vec<u32>> {
    let mut places = Vec::from_iter(0..flat.elements.len() as u32);
    for width in std::iter::successors(Some(1_usize), |width| width.checked_mul(2)) {
        let mut merges = vec![];
        for (row, elements) in (0..).zip(flat.rows()) {
            for middle in (elements.start + width..elements.end).step_by(2 * width) {
                let (left, right) = (middle - width..middle, middle..elements.end.min(middle + width));
                merges.push(Merge { row, target: left.start, left, right });
            }
        }
        if merges.is_empty() {
            break;
        }
        let before = places.clone();
        while !merges.is_empty() {
            let heads = |side: fn(&Merge) -> usize| {
                pick(&flat.elements, merges.iter().map(|merge| before[side(merge)]).collect::<Vec<_>>())
            };
            let owners = UInt32Array::from_iter_values(merges.iter().map(|merge| merge.row));
            let orders = order.evaluate(vec![heads(|it| it.right.start)?, heads(|it| it.left.start)?], &owners)?;
            if orders.null_count() > 0 {
                bail!("the lambda gave NULL; it must give a negative number, 0 or a positive one");
            }
            for (merge, order) in merges.iter_mut().zip(orders.as_primitive::<Int64Type>().values()) {
                let side = if *order < 0 { &mut merge.right } else { &mut merge.left };
                places[merge.target] = before[side.start];
                side.start += 1;
                merge.target += 1;
                if side.start == side.end {
                    let rest = merge.left.clone().chain(merge.right.clone());
                    (merge.target..).zip(rest).for_each(|(target, source)| places[target] = before[source]);
                }
            }
            merges.retain(|merge| !merge.left.is_empty() && !merge.right.is_empty());
        }
    }
    Ok(places)
}

/// The keys of the left map come first.
fn zip_maps(left: &Flat, right: &Flat, body: &mut Body, result: &HiveType) -> Result<ArrayRef> {
    let ([left_keys, left_values], [right_keys, right_values]) = (left.keys_and_values(), right.keys_and_values());
    let (keys, shift) = (concat(&[&left_keys, &right_keys])?, left_keys.len());
    let (order, nulls) = (comparator(&keys, &keys)?, NullBuffer::union(left.nulls.as_ref(), right.nulls.as_ref()));
    // For each key, its first and last place among `keys`.
    let (mut entries, mut lengths, mut places) = (Vec::<[usize; 2]>::new(), vec![], vec![]);
    for (row, (own, others)) in left.rows().zip(right.rows()).enumerate() {
        places.clear();
        if left.is_valid(row) && right.is_valid(row) {
            places.extend(own.chain(others.map(|at| at + shift)));
        }
        places.sort_by(|&a, &b| order(a, b));
        let start = entries.len();
        entries.extend(places.chunk_by(|&a, &b| order(a, b).is_eq()).map(|same| [same[0], same[same.len() - 1]]));
        entries[start..].sort_unstable();
        lengths.push(entries.len() - start);
    }
    let column = |values: &ArrayRef, place: &dyn Fn(&[usize; 2]) -> Option<usize>| {
        pick(values, entries.iter().map(|entry| place(entry).map(|at| at as u32)).collect::<UInt32Array>())
    };
    let zipped = Flat { offsets: offsets(lengths)?, elements: column(&keys, &|[first, _]| Some(*first))?, nulls };
    let parameters = vec![
        zipped.elements.clone(),
        column(&left_values, &|[first, _]| (*first < shift).then_some(*first))?,
        column(&right_values, &|[_, last]| last.checked_sub(shift))?,
    ];
    zipped.map(result, [zipped.elements.clone(), body.evaluate(parameters, &zipped.owners())?])
}
