//! Reading a transactional table's files without their deleted rows.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, Int64Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Int64Type;
use combdb_formats::acid::{self, RowId};
use combdb_formats::{Batches, ByteSource, FileFormat, Prefix, RowFilter, Scan};
use combdb_fs::DataFile;
use serde::{Deserialize, Serialize};

use super::flushed::FlushedFile;
use super::numbering::{Numbering, Renumbered};
use super::row_ids::{ID_PARTS, NOT_STORED, each_id, scan_of_parts, split};
use super::versions::Layer;
use crate::Result;
use crate::base::Activity;

/// A property of one reference to a table: `FROM t('acid.fetch.deleted.rows'='true')`.
pub(crate) const FETCH_DELETED_ROWS: &str = "acid.fetch.deleted.rows";

/// What a scan must know of a file that holds inserted rows, besides its format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct VersionedFile {
    /// For a file that has no row ids of its own, because it was loaded or is older than the table's first write.
    first_id: RowId,
    /// How much of the file counts.
    length: u64,
    deletes: Arc<Deletes>,
}

/// The delete events of one partition. The first split that needs them reads them.
#[derive(Serialize, Deserialize)]
struct Deletes {
    files: Vec<FlushedFile>,
    renumbered: Vec<Renumbered>,
    #[serde(skip)]
    rows: OnceLock<Result<Arc<DeletedRows>>>,
    /// The write that deleted each row. Only a query that shows deleted rows asks.
    #[serde(skip)]
    writes: OnceLock<Result<Arc<HashMap<RowId, i64>>>>,
}

/// For each write id and bucket, its deleted row numbers in ascending order.
struct DeletedRows {
    columns: Vec<usize>,
    rows: BTreeMap<(i64, i32), Vec<i64>>,
}

impl VersionedFile {
    /// The files of the layers that hold inserts, each to be read without the rows that the other layers delete.
    pub fn all(layers: &[Layer], activity: &Arc<Activity>) -> Result<Vec<(DataFile, Self)>> {
        let Numbering { files, renumbered, .. } = Numbering::of(layers, activity)?;
        let deletes = Arc::new(Deletes::of(layers, renumbered));
        let versioned =
            |(FlushedFile { listed, length }, first_id)| (listed, Self { first_id, length, deletes: deletes.clone() });
        Ok(files.into_iter().map(versioned).collect())
    }

    /// Files that have travelled apart would each read their partition's deletes.
    #[cfg(feature = "cluster")]
    pub fn sharing_deletes_with(&self, other: &Self) -> Self {
        let deletes = if self.deletes.files == other.deletes.files { &other.deletes } else { &self.deletes };
        Self { deletes: deletes.clone(), ..*self }
    }

    /// The columns that follow the format's own are the three parts of the row id.
    pub fn read(
        &self,
        format: &FileFormat,
        file: Arc<dyn ByteSource>,
        range: Range<u64>,
        mut scan: Scan,
        activity: &Arc<Activity>,
    ) -> Result<Batches> {
        if !self.deletes.files.is_empty() {
            scan.filters.push(self.deletes.rows.get_or_init(|| self.deletes.read(format, activity)).clone()?);
        }
        Ok(acid::read(format, Prefix::of(file, self.length), range, &scan, self.first_id)?)
    }

    /// As [`Self::read`], and the parts of a row id are followed by whether the row is deleted. Deleted rows are shown
    /// only under [`FETCH_DELETED_ROWS`], with the id of the write that deleted them.
    pub fn read_for_query(
        &self,
        format: &FileFormat,
        file: Arc<dyn ByteSource>,
        range: Range<u64>,
        scan: Scan,
        activity: &Arc<Activity>,
    ) -> Result<Batches> {
        let has_ids = scan.projection.contains(&format.columns.len());
        let (batches, writes) = match format.properties.get(FETCH_DELETED_ROWS) {
            Some(flag) if flag.eq_ignore_ascii_case("true") => {
                let writes = self.deletes.writes.get_or_init(|| self.deletes.read_writes(format, activity)).clone()?;
                let scan = Scan { wants_only_bounds: false, ..scan };
                (acid::read(format, Prefix::of(file, self.length), range, &scan, self.first_id)?, writes)
            }
            _ => (self.read(format, file, range, scan, activity)?, Arc::default()),
        };
        Ok(if has_ids { Box::new(batches.map(move |batch| mark_deleted(&batch?, &writes))) } else { batches })
    }
}

/// `batch` ends in the parts of row ids.
fn mark_deleted(batch: &RecordBatch, writes: &HashMap<RowId, i64>) -> combdb_formats::Result<RecordBatch> {
    let (mut columns, first_part) = (batch.columns().to_vec(), batch.num_columns() - ID_PARTS);
    if writes.is_empty() {
        columns.push(Arc::new(BooleanArray::new(BooleanBuffer::new_unset(batch.num_rows()), None)));
    } else {
        let marks =
            each_id(&columns[first_part..]).map(|id| writes.get(&id).map_or((id.write_id, false), |by| (*by, true)));
        let (write_ids, is_deleted): (Vec<_>, Vec<_>) = marks.unzip();
        columns[first_part] = Arc::new(Int64Array::from(write_ids));
        columns.push(Arc::new(BooleanArray::from(is_deleted)));
    }
    Ok(RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|column| ("", column, true)))?)
}

/// The ids that `deleting` deletes, in order. Rows of `inserting` have those that a compaction stores for them.
pub(crate) fn deleted_ids(
    deleting: &[Layer],
    inserting: &[Layer],
    format: &FileFormat,
    activity: &Arc<Activity>,
) -> Result<Vec<RowId>> {
    let deleted = Deletes::of(deleting, Numbering::of(inserting, activity)?.renumbered).read(format, activity)?;
    let ids = deleted
        .rows
        .iter()
        .flat_map(|(&(write_id, bucket), rows)| rows.iter().map(move |&row_id| RowId { write_id, bucket, row_id }));
    Ok(ids.collect())
}

impl Deletes {
    fn of(layers: &[Layer], renumbered: Vec<Renumbered>) -> Self {
        let files = layers.iter().filter(|layer| layer.holds_deletes()).flat_map(Layer::flushed_files);
        Self { files: files.collect(), renumbered, rows: OnceLock::new(), writes: OnceLock::new() }
    }

    /// Visits the first `parts` of the columns that follow the table's own, in each batch of events.
    fn visit(
        &self,
        parts: usize,
        format: &FileFormat,
        activity: &Arc<Activity>,
        mut visit: impl FnMut(&[ArrayRef]),
    ) -> Result<()> {
        let scan = scan_of_parts(format, parts);
        for file in &self.files {
            for batch in acid::read(format, file.open(activity)?, 0..file.length, &scan, NOT_STORED)? {
                visit(batch?.columns());
            }
        }
        Ok(())
    }

    fn read_writes(&self, format: &FileFormat, activity: &Arc<Activity>) -> Result<Arc<HashMap<RowId, i64>>> {
        let mut writes = HashMap::new();
        self.visit(ID_PARTS + 1, format, activity, |parts| {
            writes.extend(each_id(parts).zip(parts[ID_PARTS].as_primitive::<Int64Type>().values().iter().copied()));
        })?;
        for file in &self.renumbered {
            let now: Vec<_> = writes.iter().filter_map(|(id, write)| Some((file.id_now(*id)?, *write))).collect();
            writes.extend(now);
        }
        Ok(Arc::new(writes))
    }

    fn read(&self, format: &FileFormat, activity: &Arc<Activity>) -> Result<Arc<DeletedRows>> {
        let columns = scan_of_parts(format, ID_PARTS).projection;
        let mut rows: BTreeMap<_, Vec<i64>> = BTreeMap::new();
        self.visit(ID_PARTS, format, activity, |parts| {
            runs(parts).for_each(|(key, _, ids)| rows.entry(key).or_default().extend(ids));
        })?;
        put_in_order(&mut rows);
        for Renumbered { former_first, rows: count, shift } in &self.renumbered {
            let Some(ids) = rows.get_mut(&(former_first.write_id, former_first.bucket)) else { continue };
            let [start, end] = [0, *count].map(|row| ids.partition_point(|id| *id < former_first.row_id + row));
            let now: Vec<_> = ids[start..end].iter().map(|id| id + shift).collect();
            ids.extend(now);
        }
        if !self.renumbered.is_empty() {
            put_in_order(&mut rows);
        }
        Ok(Arc::new(DeletedRows { columns, rows }))
    }
}

fn put_in_order(rows: &mut BTreeMap<(i64, i32), Vec<i64>>) {
    for ids in rows.values_mut() {
        ids.sort();
        ids.dedup();
    }
}

/// Cuts the parts of row ids, which a file keeps in order, into runs of one write id and bucket. Each comes with the
/// position of its first row.
fn runs(parts: &[ArrayRef]) -> impl Iterator<Item = ((i64, i32), usize, &[i64])> {
    let (write_ids, buckets, row_ids) = split(parts);
    let mut end = 0;
    std::iter::from_fn(move || {
        let (start, key) = (end, (*write_ids.get(end)?, buckets[end]));
        let same_write = write_ids[start..].partition_point(|id| *id == key.0).max(1);
        end = start + buckets[start..start + same_write].partition_point(|bucket| *bucket == key.1).max(1);
        Some((key, start, &row_ids[start..end]))
    })
}

impl RowFilter for DeletedRows {
    fn columns(&self) -> &[usize] {
        &self.columns
    }

    fn evaluate(&self, parts: &[ArrayRef]) -> combdb_formats::Result<BooleanBuffer> {
        let mut kept = BooleanBufferBuilder::new(parts[0].len());
        kept.append_n(parts[0].len(), true);
        for (key, start, ids) in runs(parts) {
            let deleted = self.rows.get(&key).map_or(&[][..], Vec::as_slice);
            let deleted = deleted[deleted.partition_point(|id| *id < ids[0])..].iter();
            for id in deleted.take_while(|id| **id <= ids[ids.len() - 1]) {
                // Unless a filter has been here first, the ids are consecutive.
                let guess = id.abs_diff(ids[0]) as usize;
                if let Ok(at) = if ids.get(guess) == Some(id) { Ok(guess) } else { ids.binary_search(id) } {
                    kept.set_bit(start + at, false);
                }
            }
        }
        Ok(kept.finish())
    }
}
