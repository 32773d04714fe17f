//! Turns one split into batches.

use std::iter;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array};
use arrow::compute::BatchCoalescer;
use arrow::datatypes::SchemaRef;
use combdb_formats::scan::evolve::{Evolution, Matching};
use combdb_formats::scan::skip::{LazyColumns, Sieve, take_rows};
use combdb_formats::{Batches, ByteSource, Container, FileFormat, Misfits, RowFilter, Scan};
use combdb_fs::DataFile;
use combdb_types::Column;
use combdb_types::arrays::arrow_type;
use datafusion::common::{DataFusionError, ScalarValue};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileOpenFuture, FileOpener, FileScanConfig, FileSource};
use datafusion::physical_expr::utils::{collect_columns, split_conjunction};
use datafusion::physical_expr_common::physical_expr::snapshot_physical_expr;
use futures::{FutureExt, StreamExt, TryStreamExt, future, stream};

use super::ahead::ReadAhead;
use super::filter::{ExpressionFilter, OptionalFilter};
use super::predicate;
use super::source::TableFiles;
use crate::base::CountedFile;
use crate::table::acid;
use crate::table::acid::{ID_PARTS, VersionedFile};
use crate::{Error, Result};

/// What a split brings along, besides its range and partition values.
pub(crate) struct Reading {
    pub file: DataFile,
    pub format: Arc<FileFormat>,
    pub versioned: Option<VersionedFile>,
}

impl Reading {
    pub fn is_remote(split: &PartitionedFile) -> bool {
        split.extension::<Self>().is_some_and(|reading| reading.file.path.is_remote())
    }
}

pub(super) struct SplitOpener {
    opener: Arc<Opener>,
    ahead: Arc<OnceLock<ReadAhead>>,
}

pub(super) struct Opener {
    files: TableFiles,
    scan: Scan,
    /// For each output column, its place in the table's schema.
    outputs: Vec<usize>,
    output_schema: SchemaRef,
}

impl SplitOpener {
    pub fn new(mut files: TableFiles, config: &FileScanConfig) -> Result<Self> {
        // The threads that read ahead hold the opener, so it must not hold them.
        let ahead = std::mem::take(&mut files.ahead);
        ahead.get_or_init(|| ReadAhead::new(config));
        let schema = files.table_schema().table_schema();
        let filter = |filter| Ok(Arc::new(ExpressionFilter::new(filter, schema)?) as Arc<dyn RowFilter>);
        let scan = Scan {
            projection: files
                .projection
                .column_indices()
                .into_iter()
                .filter(|i| *i < files.data_columns.len())
                .collect(),
            filters: files.filters.iter().map(filter).collect::<Result<_>>()?,
            predicate: predicate::all(files.filters.iter().filter_map(predicate::implied_by)),
            wants_only_bounds: files.wants_only_bounds,
            notices: files.activity.notices.clone(),
        };
        let outputs = files
            .projection
            .expr_iter()
            .flat_map(|column| collect_columns(&column))
            .map(|column| column.index())
            .collect();
        Ok(Self { opener: Arc::new(Opener { files, scan, outputs, output_schema: config.projected_schema()? }), ahead })
    }
}

impl FileOpener for SplitOpener {
    fn open(&self, split: PartitionedFile) -> Result<FileOpenFuture, DataFusionError> {
        let opener = self.opener.clone();
        if Reading::is_remote(&split)
            && let Some(ahead) = self.ahead.get()
        {
            return Ok(future::ok(ahead.read(&opener, split).err_into().boxed()).boxed());
        }
        Ok(async move { Ok(stream::iter(opener.read(split)?).err_into().boxed()) }.boxed())
    }
}

impl Opener {
    pub fn read(self: Arc<Self>, split: PartitionedFile) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let activity = self.files.activity.clone();
        let batches = self.open(&split)?;
        let count_as_done = iter::from_fn(move || {
            activity.input_bytes_done.add(split.effective_size());
            None
        });
        Ok(batches.into_iter().flatten().chain(count_as_done))
    }

    /// About how much of a split is read: its columns are taken to be of one size.
    pub fn bytes_read_of(&self, split: &PartitionedFile) -> u64 {
        let is_columnar = |reading: &Reading| matches!(reading.format.container, Container::Orc | Container::Parquet);
        let (all, read) = (self.files.data_columns.len().max(1), self.scan.projection.len() + self.scan.filters.len());
        let read = if split.extension().is_some_and(is_columnar) { read.min(all) } else { all };
        split.effective_size() / all as u64 * read as u64
    }

    /// `None` if the split's partition is ruled out.
    fn open(
        self: Arc<Self>,
        split: &PartitionedFile,
    ) -> Result<Option<impl Iterator<Item = Result<RecordBatch>> + use<>>> {
        let Reading { file, format, versioned } =
            split.extension().ok_or_else(|| Error::execution("a split has no format"))?;
        let mut constants = split.partition_values.clone();
        constants.push(ScalarValue::Utf8View(Some(file.path.uri())));
        let Some(mut scan) = self.scan_with_dynamic_filters(&constants)? else { return Ok(None) };
        let (activity, columns) = (&self.files.activity, &self.files.data_columns);
        let file = Arc::new(CountedFile::open(file, activity)?);
        let range = split.range().0..split.range().1;
        let offset = columns.len() + constants.len();
        if self.outputs.iter().any(|column| *column > offset) {
            scan.projection.extend(columns.len()..columns.len() + ID_PARTS);
        }
        if self.outputs.contains(&offset) {
            scan.projection.push(Scan::OFFSET);
        }
        let mut batches = match versioned {
            Some(versioned) => versioned.read_for_query(format, file, range, scan.clone(), activity)?,
            None => read_as_table(format, columns, file, range, &scan)?,
        };
        if !scan.filters.is_empty() && !scan.projection.is_empty() {
            batches = coalesce(batches);
        }
        Ok(Some(batches.map(move |batch| self.with_constants(&batch?, &constants))))
    }

    /// Adds what the dynamic filters say by now; `None` if they rule out the file's constants.
    fn scan_with_dynamic_filters(&self, constants: &[ScalarValue]) -> Result<Option<Scan>> {
        let data_end = self.files.data_columns.len();
        let mut scan = self.scan.clone();
        for dynamic in &self.files.dynamic_filters {
            for condition in split_conjunction(&snapshot_physical_expr(dynamic.clone())?) {
                let filter = ExpressionFilter::new(condition, self.files.table_schema().table_schema())?;
                match (filter.columns().first(), filter.columns().last()) {
                    (Some(first), Some(last)) if *first >= data_end && *last < data_end + constants.len() => {
                        let values = filter.columns().iter().map(|column| constants[column - data_end].to_array());
                        if !filter.evaluate(&values.collect::<Result<Vec<_>, _>>()?)?.value(0) {
                            return Ok(None);
                        }
                    }
                    (_, Some(last)) if *last < data_end => {
                        scan.predicate =
                            predicate::all(scan.predicate.into_iter().chain(predicate::implied_by(condition)));
                        scan.filters.push(Arc::new(OptionalFilter::new(filter)));
                    }
                    _ => {}
                }
            }
        }
        Ok(Some(scan))
    }

    fn with_constants(&self, batch: &RecordBatch, constants: &[ScalarValue]) -> Result<RecordBatch> {
        self.files.activity.check_cancelled()?;
        let column = |column: &usize| match self.scan.projection.binary_search(column) {
            Ok(position) => Ok(batch.column(position).clone()),
            Err(_) => match constants.get(column - self.files.data_columns.len()) {
                Some(constant) => Ok(constant.to_array_of_size(batch.num_rows())?),
                None => {
                    // The reader adds the offset, or else a row id's parts and whether the row is deleted.
                    let added = &batch.columns()[self.scan.projection.len()..];
                    Ok(match column - self.files.data_columns.len() - constants.len() {
                        0 => added[0].clone(),
                        1 => acid::row_ids(&added[..ID_PARTS])?,
                        _ => added[ID_PARTS].clone(),
                    })
                }
            },
        };
        let columns = self.outputs.iter().map(column).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(self.output_schema.clone(), columns, &options)?)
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

/// Joins the small batches that a selective filter leaves. That also copies their strings out of the large buffers
/// that they would keep alive.
fn coalesce(mut batches: Batches) -> Batches {
    let mut coalescer: Option<BatchCoalescer> = None;
    let mut next = move || loop {
        if let Some(batch) = coalescer.as_mut().and_then(BatchCoalescer::next_completed_batch) {
            return Ok(Some(batch));
        }
        let Some(batch) = batches.next().transpose()? else {
            coalescer.as_mut().map(BatchCoalescer::finish_buffered_batch).transpose()?;
            batches = Box::new(iter::empty());
            return Ok(coalescer.as_mut().and_then(BatchCoalescer::next_completed_batch));
        };
        let large = Some(Scan::BATCH_ROWS / 8);
        let new = || BatchCoalescer::new(batch.schema(), Scan::BATCH_ROWS).with_biggest_coalesce_batch_size(large);
        coalescer.get_or_insert_with(new).push_batch(batch)?;
    };
    Box::new(iter::from_fn(move || next().transpose()))
}
