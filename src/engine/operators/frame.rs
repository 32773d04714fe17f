//! Reads Arrow data that the program around a session holds.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use combdb_types::arrays::arrow_schema;
use combdb_types::{Column, interchange};
use datafusion::common::Result;
use datafusion::logical_expr::TableSource;
use futures::{StreamExt, stream};

use super::batches::slices;
use super::{Batches, Operator, Plan, Step, Work};
use crate::Error;

/// Why a program's own code failed.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Arrow data that queries read in place, such as a data frame. Each statement asks for it anew.
pub trait Frame: Send + Sync {
    /// The columns, and the number of rows.
    fn describe(&self) -> Result<(SchemaRef, usize), Failure>;

    /// All rows of the columns at these places, of which there is at least one.
    fn read(&self, columns: &[usize]) -> Result<Vec<RecordBatch>, Failure>;
}

impl Frame for RecordBatch {
    fn describe(&self) -> Result<(SchemaRef, usize), Failure> {
        Ok((self.schema(), self.num_rows()))
    }

    fn read(&self, columns: &[usize]) -> Result<Vec<RecordBatch>, Failure> {
        Ok(vec![self.project(columns)?])
    }
}

/// A frame, as a table for a logical plan to scan.
pub(crate) struct FrameRows {
    pub name: String,
    pub columns: Vec<Column>,
    pub rows: usize,
    pub frame: Arc<dyn Frame>,
}

impl FrameRows {
    pub fn of(source: &Arc<dyn TableSource>) -> Option<&Self> {
        (source.as_ref() as &dyn std::any::Any).downcast_ref()
    }

    /// About as much as a file of its rows would hold.
    pub fn bytes(&self) -> u64 {
        (8 * self.rows * self.columns.len()) as u64
    }

    /// Each partition has a run of the rows, so that they can be gathered in order.
    pub fn plan(&self, places: &[usize], partitions: usize) -> Result<Plan> {
        let columns: Vec<_> = places.iter().map(|place| self.columns[*place].clone()).collect();
        let batches = match places {
            [] => vec![combdb_kernels::with_columns(&arrow_schema([]), Vec::new(), self.rows)?],
            _ => self.frame.read(places).map_err(|cause| Error::io(&self.name, cause))?,
        };
        let has_types = |batch: &RecordBatch| {
            let types = batch.columns().iter().map(|values| interchange::hive_type(values.data_type()).ok());
            types.eq(columns.iter().map(|column| Some(column.ty.clone())))
        };
        if !batches.iter().all(has_types) {
            return Err(Error::io(&self.name, "its columns changed while it was read").into());
        }
        let share = batches.iter().map(RecordBatch::num_rows).sum::<usize>().div_ceil(partitions).max(1);
        let (mut parts, mut room) = (vec![Vec::new()], share);
        for mut batch in batches {
            while batch.num_rows() > room {
                parts.last_mut().into_iter().for_each(|part| part.push(batch.slice(0, room)));
                (batch, room) = (batch.slice(room, batch.num_rows() - room), share);
                parts.push(Vec::new());
            }
            room -= batch.num_rows();
            parts.last_mut().into_iter().for_each(|part| part.push(batch.clone()));
        }
        let schema = arrow_schema(&columns);
        Ok(Step::with_schema(Arc::new(FrameScan { name: self.name.clone(), columns, parts }), Vec::new(), schema))
    }
}

impl TableSource for FrameRows {
    fn schema(&self) -> SchemaRef {
        arrow_schema(&self.columns)
    }
}

pub(crate) struct FrameScan {
    name: String,
    columns: Vec<Column>,
    parts: Vec<Vec<RecordBatch>>,
}

impl Operator for FrameScan {
    fn describe(&self, _: &[Plan]) -> String {
        let names = Vec::from_iter(self.columns.iter().map(|column| column.name.as_str())).join(", ");
        format!("Scan: frame {}, columns=[{names}]", self.name)
    }

    fn partitions(&self, _: &[Plan]) -> usize {
        self.parts.len()
    }

    fn run(self: Arc<Self>, work: Work) -> Result<Batches> {
        let rows = work.batch_rows();
        let batches = self.parts[work.partition].clone().into_iter().flat_map(move |batch| slices(batch, rows));
        let import = move |batch: RecordBatch| {
            let columns = batch.columns().iter().zip(&self.columns).map(|(values, Column { name, ty })| {
                interchange::import(values, ty).map_err(|cause| Error::io(format_args!("{}.{name}", self.name), cause))
            });
            work.batch(columns.collect::<Result<_, _>>()?, batch.num_rows())
        };
        Ok(stream::iter(batches.map(import)).boxed())
    }
}
