//! Cuts a batch into runs of rows, so that what is copied for their elements stays small.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::concat;
use arrow::datatypes::DataType;

use super::Form;
use crate::Result;
use crate::kernel::Operand;

/// The elements of one run, with the nested values that are copied for them.
const MOST_IN_A_RUN: usize = 1 << 18;
/// A row that would copy more nested values than this runs alone. Then it copies none.
const MOST_COPIED_FOR_A_ROW: usize = 1 << 13;

pub fn in_runs(
    form: Form,
    operands: &[Operand],
    rows: usize,
    kernel: impl Fn(&[Operand], usize) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let mut results = vec![];
    for run in runs(form, operands, rows) {
        let part = |operand: &Operand| match operand.constant {
            true => operand.clone(),
            false => Operand { array: operand.array.slice(run.start, run.len()), constant: run.len() == 1 },
        };
        results.push(kernel(&operands.iter().map(part).collect::<Vec<_>>(), run.len())?);
    }
    match &results[..] {
        [only] => Ok(only.clone()),
        _ => Ok(concat(&results.iter().map(AsRef::as_ref).collect::<Vec<_>>())?),
    }
}

fn runs(form: Form, operands: &[Operand], rows: usize) -> Vec<Range<usize>> {
    let collections = operands[..form.collections()].iter();
    let collections: Vec<_> = collections.filter_map(|it| Some((it, offsets_and_elements(&it.array)?.0))).collect();
    let captured = operands[form.values()..].iter().filter(|it| !it.constant && it.array.data_type().is_nested());
    let captured: Vec<_> = captured.map(|operand| operand.array.as_ref()).collect();
    let (mut runs, mut start, mut size) = (vec![], 0, 0_usize);
    for row in 0..rows {
        let length = |(operand, ends): &(&Operand, &[i32])| ends[operand.index(row) + 1] - ends[operand.index(row)];
        let elements: usize = collections.iter().map(|collection| length(collection) as usize).sum();
        let nested: usize = captured.iter().map(|values| nested_values(*values, row..row + 1)).sum();
        let copied = nested.saturating_mul(elements);
        let own = if copied > MOST_COPIED_FOR_A_ROW { MOST_IN_A_RUN + 1 } else { elements + copied };
        if size + own > MOST_IN_A_RUN && start < row {
            runs.push(start..row);
            (start, size) = (row, 0);
        }
        size += own;
    }
    runs.push(start..rows);
    runs
}

fn offsets_and_elements(array: &dyn Array) -> Option<(&[i32], &dyn Array)> {
    match array.data_type() {
        DataType::List(_) => Some((array.as_list::<i32>().value_offsets(), array.as_list::<i32>().values())),
        DataType::Map(..) => Some((array.as_map().value_offsets(), array.as_map().entries())),
        _ => None,
    }
}

/// How many elements and entries some rows hold, at all depths.
fn nested_values(array: &dyn Array, rows: Range<usize>) -> usize {
    if let Some((ends, elements)) = offsets_and_elements(array) {
        let held = ends[rows.start] as usize..ends[rows.end] as usize;
        return held.len() + nested_values(elements, held);
    }
    let fields = array.as_struct_opt().into_iter().flat_map(|structs| structs.columns());
    fields.map(|field| nested_values(field, rows.clone())).sum()
}
