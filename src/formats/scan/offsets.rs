//! BLOCK__OFFSET__INSIDE__FILE, for readers that cannot tell it of the rows which their filters have left.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, UInt32Array};
use combdb_types::Column;

use super::skip::{LazyColumns, Sieve, take_rows};
use super::{Batches, Scan};
use crate::Result;

/// `read_all` is given a scan that has no filters, and yields each of its batches with the rows' offsets.
pub(crate) fn with_offsets<I>(
    scan: &Scan,
    columns: &[Column],
    read_all: impl FnOnce(&Scan) -> Result<I>,
) -> Result<Batches>
where
    I: Iterator<Item = Result<(RecordBatch, Int64Array)>> + Send + 'static,
{
    let sieve = Sieve::new(scan, columns);
    let unfiltered = Scan { projection: sieve.needed_columns(), notices: scan.notices.clone(), ..Scan::default() };
    let batches = read_all(&unfiltered)?;
    Ok(Box::new(batches.filter_map(move |read| {
        let sift = |(batch, offsets): (RecordBatch, Int64Array)| {
            sieve.sift(
                batch.num_rows(),
                &mut Read { projection: &unfiltered.projection, batch, offsets: Arc::new(offsets) },
            )
        };
        read.and_then(sift).transpose()
    })))
}

/// Gives each row its number, from 0, in place of an offset.
pub(crate) fn numbered(batches: Batches) -> impl Iterator<Item = Result<(RecordBatch, Int64Array)>> {
    let mut end = 0;
    batches.map(move |batch| {
        let (batch, start) = (batch?, end);
        end += batch.num_rows() as i64;
        Ok((batch, Int64Array::from_iter_values(start..end)))
    })
}

struct Read<'a> {
    projection: &'a [usize],
    batch: RecordBatch,
    offsets: ArrayRef,
}

impl LazyColumns for Read<'_> {
    fn decode(&mut self, column: usize, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        let values = self.projection.binary_search(&column).map_or(&self.offsets, |at| self.batch.column(at));
        take_rows(values.clone(), rows)
    }
}
