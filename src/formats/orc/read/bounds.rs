//! Answers MIN and MAX from a file's footer.

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use combdb_types::arrays::{arrow_schema, arrow_type};
use combdb_types::fit::keeps_values;

use super::statistics::Judge;
use super::{File, Origin, Projection};
use crate::scan::skip::array_of_literals;

/// Two rows: each column's least value, and its greatest. `None` unless the footer has all of them exactly.
pub fn rows_of_bounds(file: &File, projection: &Projection, columns: &[usize]) -> Option<RecordBatch> {
    if file.rows() == 0 {
        return None;
    }
    let bounds = |&number: &usize| -> Option<ArrayRef> {
        let ty = &projection.columns[number].ty;
        match &projection.origins[number] {
            Origin::Missing => Some(new_null_array(&arrow_type(ty), 2)),
            Origin::Stored { column, .. } if keeps_values(&column.ty, ty) => {
                let judge = Judge::new(file, column, &projection.options);
                array_of_literals(&judge.exact_bounds(&file.statistics(column.id)?, file.rows())?, ty)
            }
            _ => None,
        }
    };
    let arrays = columns.iter().map(bounds).collect::<Option<_>>()?;
    let schema = arrow_schema(columns.iter().map(|&number| &projection.columns[number]));
    RecordBatch::try_new_with_options(schema, arrays, &RecordBatchOptions::new().with_row_count(Some(2))).ok()
}
