//! The files of transactional tables.
//!
//! Such a file is ORC whose rows are events: an operation, the id of the row that it concerns, the write that made the
//! event and, for an insert, the row. A file from before the table became transactional is plain ORC, and its rows'
//! ids are counted.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Int32Type, Int64Type};
use combdb_types::{Column, HiveType};
use serde::{Deserialize, Serialize};

use super::read::{File, Origin, Projection};
use super::schema::FileColumn;
use crate::scan::evolve::Matching;
use crate::scan::no_offsets;
use crate::{Batches, ByteSource, Error, FileFormat, FileWriter, Output, Result, Scan};

const FIELDS: [&str; 6] = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"];

/// Where a row's id is among the fields, followed by the write that made the event.
const ID_FIELDS: Range<usize> = 1..5;

/// How many inserts, updates and deletes a file holds. The operations are numbered in that order.
const COUNTS_KEY: &str = "hive.acid.stats";

/// What identifies a row for as long as it lives. Files are sorted by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RowId {
    pub write_id: i64,
    /// As Hive encodes it, with the statement's number.
    pub bucket: i32,
    pub row_id: i64,
}

impl RowId {
    pub(super) fn of_last_event(events: &RecordBatch) -> Self {
        let last = events.num_rows() - 1;
        let long = |column| events.column(column).as_primitive::<Int64Type>().value(last);
        Self { write_id: long(1), bucket: events.column(2).as_primitive::<Int32Type>().value(last), row_id: long(3) }
    }
}

/// The columns of the batches that [`write()`] takes, for a table that has `columns`.
pub fn event_columns(columns: &[Column]) -> Vec<Column> {
    use HiveType::{BigInt, Int, Struct};
    let types = [Int, BigInt, Int, BigInt, BigInt, Struct(columns.to_vec())];
    FIELDS.into_iter().zip(types).map(|(name, ty)| Column::new(name, ty)).collect()
}

/// The `row` field, if the file's rows are events.
pub(super) fn row_field(root: &FileColumn) -> Option<&FileColumn> {
    let fields = root.fields();
    let is_events = fields.iter().map(|(name, _)| name.to_lowercase()).eq(FIELDS.map(str::to_lowercase));
    fields.last().map(|(_, row)| *row).filter(|row| is_events && matches!(row.ty, HiveType::Struct(_)))
}

/// As [`FileFormat::read`], but the scan may name four more columns after the table's: the row's write id, bucket and
/// row id, and the write that made the event. A file of deletes has only those. The rows of a plain file are numbered
/// from `first_id`.
pub fn read(
    format: &FileFormat,
    source: Arc<dyn ByteSource>,
    range: Range<u64>,
    scan: &Scan,
    first_id: RowId,
) -> Result<Batches> {
    if scan.wants_offsets() {
        return Err(no_offsets());
    }
    let Some(file) = File::open(source)? else { return Ok(Box::new(std::iter::empty())) };
    let mut projection = Projection::new(format)?;
    match row_field(&file.root) {
        Some(row) => {
            let reads_only_ids = scan.projection.iter().min().is_some_and(|&first| first >= format.columns.len());
            let [inserts, updates, deletes] = operations(&file);
            if updates || (deletes && (inserts || !reads_only_ids)) {
                let cause =
                    "the file holds updates or deletes as Hive 1 and 2 wrote them; run a major compaction there first";
                return Err(Error::invalid(cause).at(file.name(), 0));
            }
            projection.match_fields(row, Matching::Position, &format.properties);
            let ids = file.root.children[ID_FIELDS].iter();
            projection.origins.extend(ids.map(|column| Origin::Stored { column: column.clone(), parent: None }));
        }
        None => {
            projection.match_fields(&file.root, projection.options.matching(0), &format.properties);
            let RowId { write_id, bucket, row_id } = first_id;
            projection.origins.extend([
                Origin::Constant(write_id),
                Origin::Constant(bucket.into()),
                Origin::Counted(row_id),
                Origin::Constant(write_id),
            ]);
        }
    }
    projection.columns.extend_from_slice(&event_columns(&[])[ID_FIELDS]);
    // A filter here may be what drops deleted rows.
    let wants_only_bounds = scan.wants_only_bounds && scan.filters.is_empty();
    Ok(projection.read(file, range, &Scan { wants_only_bounds, ..scan.clone() }))
}

/// Whether the file has inserts, updates and deletes: by Hive's counts, or else by the bounds of the operations.
fn operations(file: &File) -> [bool; 3] {
    if let Some(counts) = file.footer.metadata.iter().find(|item| item.name() == COUNTS_KEY) {
        let mut counts = counts.value().split(|&byte| byte == b',');
        return [(); 3].map(|()| counts.next().is_some_and(|count| count != b"0"));
    }
    let bounds = file.statistics(file.root.children[0].id).and_then(|statistics| statistics.int_statistics);
    [0, 1, 2].map(|operation| bounds.as_ref().is_some_and(|it| [it.minimum, it.maximum].contains(&Some(operation))))
}

/// Takes batches of [`event_columns`], sorted by row id. A delete's `row` is NULL.
pub fn write(format: &FileFormat, output: Output) -> Result<Box<dyn FileWriter>> {
    let format = FileFormat { columns: event_columns(&format.columns), ..format.clone() };
    super::write::write(&format, output, Some(EventLog::default()))
}

/// What Hive expects a file's user metadata to say of its events.
#[derive(Default)]
pub(crate) struct EventLog {
    counts: [usize; 3],
    last_ids: String,
}

impl EventLog {
    pub(super) fn count(&mut self, events: &RecordBatch) {
        let operations = events.column(0).as_primitive::<Int32Type>().values();
        for (operation, count) in (0..).zip(&mut self.counts) {
            *count += operations.iter().filter(|&&found| found == operation).count();
        }
    }

    pub(super) fn end_stripe(&mut self, RowId { write_id, bucket, row_id }: RowId) {
        _ = write!(self.last_ids, "{write_id},{bucket},{row_id};");
    }

    pub(super) fn into_metadata(self) -> [(&'static str, String); 3] {
        let counts = self.counts.map(|count| count.to_string()).join(",");
        [("hive.acid.key.index", self.last_ids), (COUNTS_KEY, counts), ("hive.acid.version", "2".into())]
    }
}
