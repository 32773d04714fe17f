//! Writing rows as the events that a transactional table's files hold.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int32Array, Int64Array, RecordBatch, StructArray};
use arrow::datatypes::Fields;
use combdb_formats::{FileFormat, FileWriter, Output, Result, Written, acid};
use combdb_types::arrays::struct_fields;
use serde::{Deserialize, Serialize};

use super::row_ids::bucket_property;

/// What the rows that are given to a writer stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Events {
    /// New rows, which get new ids.
    Insert { write_id: i64, statement: u32 },
    /// Rows that are followed by the ids that they keep, in the order of those.
    Carried,
    /// Only ids, in order.
    Delete { write_id: i64 },
}

const INSERT: i32 = 0;
const DELETE: i32 = 2;

pub(crate) struct EventWriter {
    file: Box<dyn FileWriter>,
    events: Events,
    bucket: usize,
    row_fields: Fields,
    rows_written: i64,
}

impl EventWriter {
    pub fn new(format: &FileFormat, output: Output, events: Events, bucket: usize) -> Result<Self> {
        let row_fields = struct_fields(&format.columns);
        Ok(Self { file: acid::write(format, output)?, events, bucket, row_fields, rows_written: 0 })
    }
}

impl FileWriter for EventWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let count = batch.num_rows();
        let int = |value| Arc::new(Int32Array::from_value(value, count)) as ArrayRef;
        let long = |value| Arc::new(Int64Array::from_value(value, count)) as ArrayRef;
        let given_ids = || batch.column(batch.num_columns() - 1).as_struct().columns().to_vec();
        let row =
            || StructArray::try_new(self.row_fields.clone(), batch.columns()[..self.row_fields.len()].to_vec(), None);
        let (operation, id, current, row) = match self.events {
            Events::Insert { write_id, statement } => {
                let numbers = Int64Array::from_iter_values(self.rows_written..self.rows_written + count as i64);
                let id = vec![long(write_id), int(bucket_property(self.bucket, statement)), Arc::new(numbers)];
                (INSERT, id, long(write_id), row()?)
            }
            Events::Carried => (INSERT, given_ids(), given_ids().swap_remove(0), row()?),
            Events::Delete { write_id } => {
                (DELETE, given_ids(), long(write_id), StructArray::new_null(self.row_fields.clone(), count))
            }
        };
        self.rows_written += count as i64;
        let names = acid::event_columns(&[]).into_iter().map(|column| column.name);
        let columns = [int(operation)].into_iter().chain(id).chain([current, Arc::new(row)]);
        self.file.write(&RecordBatch::try_from_iter(names.zip(columns))?)
    }

    fn buffered_bytes(&self) -> usize {
        self.file.buffered_bytes()
    }

    fn flush(&mut self) -> Result<()> {
        self.file.flush()
    }

    fn close(self: Box<Self>) -> Result<Written> {
        self.file.close()
    }
}
