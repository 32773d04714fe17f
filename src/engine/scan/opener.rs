//! Turns one split into batches.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array, new_null_array};
use arrow::datatypes::SchemaRef;
use combdb_formats::scan::evolve::{Evolution, Matching};
use combdb_formats::scan::skip::{LazyColumns, Sieve, take_rows};
use combdb_formats::{Batches, ByteSource, Container, FileFormat, Misfits, RowFilter, Scan};
use combdb_kernels::with_columns;
use combdb_types::Column;
use combdb_types::arrays::arrow_type;
use datafusion::common::ScalarValue;
use itertools::{Either, Itertools};

use super::filter::{ExpressionFilter, ScanFilter};
use super::operator::Reading;
use super::predicate;
use super::splits::Split;
use crate::Result;
use crate::base::{Activity, CountedFile};
use crate::operators::{Coalescer, Work};
use crate::table::acid::ID_PARTS;
use crate::table::{Versioning, acid};

pub(super) struct Opener {
    reading: Reading,
    scan: Scan,
    runtime_filters: Vec<ScanFilter>,
    output_schema: SchemaRef,
    batch_rows: usize,
    activity: Arc<Activity>,
}

impl Opener {
    pub fn new(reading: Reading, runtime_filters: Vec<ScanFilter>, work: &Work) -> Result<Self> {
        let filter = |filter| Ok(Arc::new(ExpressionFilter::new(filter, &reading.schema)?) as Arc<dyn RowFilter>);
        let activity = work.running.activity.clone();
        let scan = Scan {
            projection: reading.outputs.iter().copied().filter(|column| *column < reading.data_columns.len()).collect(),
            filters: reading.filters.iter().map(filter).collect::<Result<_>>()?,
            predicate: predicate::all(reading.filters.iter().filter_map(predicate::implied_by)),
            wants_only_bounds: reading.wants_only_bounds,
            notices: activity.notices.clone(),
            watch: reading.watch.clone(),
        };
        Ok(Self {
            reading,
            scan,
            runtime_filters,
            output_schema: work.schema.clone(),
            batch_rows: work.batch_rows(),
            activity,
        })
    }

    pub fn read(self: Arc<Self>, split: Split) -> impl Iterator<Item = Result<RecordBatch>> + use<> {
        let (activity, size, step) = (self.activity.clone(), split.size(), self.batch_rows);
        let count_as_done = iter::from_fn(move || {
            activity.input_bytes_done.add(size);
            None
        });
        let batches = match self.open(&split) {
            Ok(batches) => Either::Left(batches.into_iter().flatten()),
            Err(error) => Either::Right(iter::once(Err(error))),
        };
        let cut = move |batch: RecordBatch| {
            (0..batch.num_rows()).step_by(step).map(move |start| batch.slice(start, step.min(batch.num_rows() - start)))
        };
        batches.map_ok(cut).flatten_ok().chain(count_as_done)
    }

    /// About how much of a split is read: its columns are taken to be of one size.
    pub fn bytes_read_of(&self, split: &Split) -> u64 {
        let (all, read) =
            (self.reading.data_columns.len().max(1), self.scan.projection.len() + self.scan.filters.len());
        let read =
            if matches!(split.format.container, Container::Orc | Container::Parquet) { read.min(all) } else { all };
        split.size() / all as u64 * read as u64
    }

    /// `None` if the split's partition is ruled out.
    fn open(self: Arc<Self>, split: &Split) -> Result<Option<impl Iterator<Item = Result<RecordBatch>> + use<>>> {
        let (Split { file, format, versioned, .. }, range) = (split, split.range.clone());
        let mut constants = split.values.to_vec();
        constants.push(ScalarValue::Utf8View(Some(file.path.uri())));
        let Some(mut scan) = self.scan_with_runtime_filters(&constants)? else { return Ok(None) };
        let (activity, columns) = (&self.activity, &self.reading.data_columns);
        let (offset, outputs) = (columns.len() + constants.len(), &self.reading.outputs);
        let (wants_offsets, wants_ids) = (outputs.contains(&offset), outputs.iter().any(|column| *column > offset));
        let mut batches = if let Some(Versioning::Iceberg(file)) = versioned {
            scan.projection.extend((wants_offsets || wants_ids).then_some(columns.len()));
            file.read(format, range, &scan, activity)?
        } else {
            if wants_ids {
                scan.projection.extend(columns.len()..columns.len() + ID_PARTS);
            }
            scan.projection.extend(wants_offsets.then_some(Scan::OFFSET));
            let file = Arc::new(CountedFile::open(file, activity)?);
            match versioned {
                Some(Versioning::Acid(own)) => own.read_for_query(format, file, range, scan.clone(), activity)?,
                _ => read_as_table(format, columns, file, range, &scan)?,
            }
        };
        if !scan.filters.is_empty() && self.reading.limit.is_none() {
            batches = coalesce(batches);
        }
        let versioned = versioned.clone();
        Ok(Some(batches.map(move |batch| self.with_constants(&batch?, &constants, versioned.as_ref()))))
    }

    /// Adds what the runtime filters say by now; `None` if they rule out the file's constants.
    fn scan_with_runtime_filters(&self, constants: &[ScalarValue]) -> Result<Option<Scan>> {
        let (mut scan, data_end) = (self.scan.clone(), self.reading.data_columns.len());
        for filter in &self.runtime_filters {
            match filter.column.checked_sub(data_end).map(|place| constants.get(place)) {
                Some(Some(constant)) if !filter.evaluate(&[constant.to_array()?])?.value(0) => return Ok(None),
                Some(_) => {}
                None => {
                    let learnt = predicate::learnt_by(filter, self.reading.schema.field(filter.column).data_type());
                    scan.predicate = predicate::all(scan.predicate.into_iter().chain(learnt));
                    scan.filters.push(Arc::new(filter.clone()));
                }
            }
        }
        Ok(Some(scan))
    }

    fn with_constants(
        &self,
        batch: &RecordBatch,
        constants: &[ScalarValue],
        versioned: Option<&Versioning>,
    ) -> Result<RecordBatch> {
        self.activity.check_cancelled()?;
        let column = |column: &usize| match self.scan.projection.binary_search(column) {
            Ok(position) => Ok(batch.column(position).clone()),
            Err(_) => match constants.get(column - self.reading.data_columns.len()) {
                Some(constant) => Ok(constant.to_array_of_size(batch.num_rows())?),
                None => {
                    // The reader adds the offset, or else a row id's parts and whether the row is deleted.
                    let added = &batch.columns()[self.scan.projection.len()..];
                    Ok(match column - self.reading.data_columns.len() - constants.len() {
                        0 => added[0].clone(),
                        1 if let Some(Versioning::Iceberg(file)) = versioned => file.row_ids(&added[0])?,
                        1 => acid::row_ids(&added[..ID_PARTS])?,
                        _ => added[ID_PARTS].clone(),
                    })
                }
            },
        };
        let columns = self.reading.outputs.iter().map(column).collect::<Result<_>>()?;
        Ok(with_columns(&self.output_schema, columns, batch.num_rows())?)
    }
}

/// Reads a partition whose own columns may be fewer than the table's, or of other types. They match by position.
fn read_as_table(
    format: &Arc<FileFormat>,
    columns: &Arc<[Column]>,
    file: Arc<dyn ByteSource>,
    range: Range<u64>,
    scan: &Scan,
) -> Result<Batches> {
    let is_same = |&column: &usize| {
        column == Scan::OFFSET || format.columns.get(column).is_some_and(|own| own.ty == columns[column].ty)
    };
    if scan.projection.iter().chain(scan.filters.iter().flat_map(|filter| filter.columns())).all(is_same) {
        return Ok(format.read(file, range, scan)?);
    }
    let sieve = Sieve::new(scan, columns);
    let mut projection: Vec<_> = sieve.needed_columns().into_iter().filter(|i| *i < format.columns.len()).collect();
    projection.extend(scan.wants_offsets().then_some(Scan::OFFSET));
    let own_scan = Scan { projection, notices: scan.notices.clone(), ..Scan::default() };
    let (format, columns, name) = (format.clone(), columns.clone(), file.name().to_owned());
    Ok(Box::new(format.read(file, range, &own_scan)?.filter_map(move |batch| {
        let sift = |batch: RecordBatch| {
            let mut converted =
                Converted { batch: &batch, scan: &own_scan, file: &name, format: &format, to: &columns };
            sieve.sift(batch.num_rows(), &mut converted)
        };
        batch.and_then(sift).transpose()
    })))
}

struct Converted<'a> {
    batch: &'a RecordBatch,
    scan: &'a Scan,
    file: &'a str,
    format: &'a FileFormat,
    to: &'a [Column],
}

impl LazyColumns for Converted<'_> {
    fn decode(&mut self, column: usize, rows: Option<&UInt32Array>) -> combdb_formats::Result<ArrayRef> {
        if column == Scan::OFFSET {
            return take_rows(self.batch.column(self.scan.projection.len() - 1).clone(), rows);
        }
        let to = &self.to[column].ty;
        let Ok(position) = self.scan.projection.binary_search(&column) else {
            return Ok(new_null_array(&arrow_type(to), rows.map_or(self.batch.num_rows(), UInt32Array::len)));
        };
        let values = take_rows(self.batch.column(position).clone(), rows)?;
        let (evolution, mut misfits) = (Evolution::of(self.format, Matching::Position), Misfits::default());
        let values = evolution.read(&values, &self.format.columns[column].ty, to, &mut misfits);
        misfits.report(&self.scan.notices, &self.to[column].name, self.file);
        values
    }
}

/// Joins the small batches that a selective filter leaves.
fn coalesce(batches: Batches) -> Batches {
    let mut coalescer = Coalescer::new(Scan::BATCH_ROWS);
    let ready = move |batch: Option<combdb_formats::Result<RecordBatch>>| {
        Ok(match batch.transpose()? {
            Some(batch) => Either::Left(coalescer.push(batch)?),
            None => Either::Right(coalescer.finish()?.into_iter()),
        })
    };
    Box::new(batches.map(Some).chain([None]).map(ready).flatten_ok())
}
