//! A row's id in each of its forms: three columns in a file, one struct in a query, or a [`RowId`].

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int32Array, Int64Array, StructArray};
use arrow::datatypes::{Int32Type, Int64Type};
use combdb_formats::acid::RowId;
use combdb_formats::{FileFormat, Result, Scan};
use combdb_types::arrays::struct_fields;
use combdb_types::{Column, HiveType};

/// A write id, a bucket and a number.
pub(crate) const ID_PARTS: usize = 3;

/// A row id has twelve bits for its bucket.
pub(crate) const MOST_BUCKETS: u32 = 1 << 12;

/// What a reader is to start from if the file should store its own ids.
pub(super) const NOT_STORED: RowId = RowId { write_id: -1, bucket: -1, row_id: 0 };

/// The virtual column that identifies a row within its partition.
pub(crate) fn row_id_column() -> Column {
    Column::new("row__id", HiveType::Struct(fields()))
}

fn fields() -> Vec<Column> {
    let fields = [("writeid", HiveType::BigInt), ("bucketid", HiveType::Int), ("rowid", HiveType::BigInt)];
    fields.map(|(name, ty)| Column::new(name, ty)).into()
}

/// Hive packs a layout version, the bucket and the statement into a row id's bucket.
pub(super) fn bucket_property(bucket: usize, statement: u32) -> i32 {
    1 << 29 | (bucket as i32 & 0xFFF) << 16 | statement as i32 & 0xFFF
}

/// The bucket whose file each row id belongs in.
pub(crate) fn bucket_numbers(row_ids: &ArrayRef) -> Int32Array {
    let (_, properties, _) = split(row_ids.as_struct().columns());
    properties.iter().map(|&property| if property >> 29 == 0 { property } else { property >> 16 & 0xFFF }).collect()
}

/// Reads only the first `count` of the columns that follow a table's own: an id's parts, and the event's write.
pub(super) fn scan_of_parts(format: &FileFormat, count: usize) -> Scan {
    Scan { projection: (format.columns.len()..).take(count).collect(), ..Scan::default() }
}

pub(super) fn split(parts: &[ArrayRef]) -> (&[i64], &[i32], &[i64]) {
    let longs = |part: usize| parts[part].as_primitive::<Int64Type>().values();
    (longs(0), parts[1].as_primitive::<Int32Type>().values(), longs(2))
}

pub(super) fn each_id(parts: &[ArrayRef]) -> impl Iterator<Item = RowId> {
    let (write_ids, buckets, numbers) = split(parts);
    (0..numbers.len()).map(move |row| RowId { write_id: write_ids[row], bucket: buckets[row], row_id: numbers[row] })
}

pub(crate) fn parts_of(ids: &[RowId]) -> [ArrayRef; ID_PARTS] {
    [
        Arc::new(Int64Array::from_iter_values(ids.iter().map(|id| id.write_id))),
        Arc::new(Int32Array::from_iter_values(ids.iter().map(|id| id.bucket))),
        Arc::new(Int64Array::from_iter_values(ids.iter().map(|id| id.row_id))),
    ]
}

/// Puts the parts together as `row__id`.
pub(crate) fn row_ids(parts: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(Arc::new(StructArray::try_new(struct_fields(&fields()), parts.to_vec(), None)?))
}
