//! What a file's footer tells of its columns: the answers to MIN and MAX, and guesses for planning.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use combdb_types::arrays::{arrow_schema, arrow_type};
use combdb_types::fit::keeps_values;

use super::statistics::Judge;
use super::{File, Origin, Projection};
use crate::scan::skip::array_of_literals;
use crate::{ByteSource, ColumnProfile, FileFormat, Profile, Result};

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

pub fn profile(format: &FileFormat, source: Arc<dyn ByteSource>, columns: &[usize]) -> Result<Profile> {
    let Some(file) = File::open(source)? else { return Ok(Profile::default()) };
    let (file, mut projection) = (file.seen_as(format)?, Projection::new(format)?);
    let row = crate::orc::acid::row_field(&file.root).unwrap_or(&file.root);
    projection.match_fields(row, projection.options.matching(0), &format.properties);
    let column = |&number: &usize| {
        let Origin::Stored { column, .. } = &projection.origins[number] else { return None };
        let statistics =
            file.statistics(column.id).filter(|_| keeps_values(&column.ty, &projection.columns[number].ty))?;
        let null_share = 1.0 - statistics.number_of_values() as f64 / file.rows().max(1) as f64;
        let mut profile = ColumnProfile { null_share: null_share.max(0.0), ..ColumnProfile::default() };
        profile.widen(Judge::new(&file, column, &projection.options).checked(&statistics, file.rows())?);
        Some(profile)
    };
    Ok(Profile {
        rows: file.rows(),
        columns: columns.iter().map(|number| column(number).unwrap_or_default()).collect(),
    })
}
