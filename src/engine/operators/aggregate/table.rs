//! The groups that are in memory.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Field, Schema};
use combdb_functions::Groups;
use combdb_kernels::{Numbering, with_columns};
use datafusion::common::Result;

use super::{Aggregate, Reads};
use crate::operators::columns_at;

pub(super) struct Table {
    /// Without keys there is always one group.
    keys: Option<Numbering>,
    functions: Vec<Box<dyn Groups>>,
}

impl Table {
    pub fn new(stage: &Aggregate, input: &Schema) -> Result<Self> {
        let types = stage.keys.iter().map(|key| input.field(*key).data_type());
        let keys = (!stage.keys.is_empty()).then(|| Numbering::new(types)).transpose()?;
        let functions = stage.functions.iter().map(|(aggregator, _)| aggregator.groups());
        Ok(Self { keys, functions: functions.collect::<Result<_, _>>()? })
    }

    pub fn count(&self) -> usize {
        self.keys.as_ref().map_or(1, Numbering::count)
    }

    /// The bytes to allow for. Tables grow by doubling, and their results are made beside them.
    pub fn room(&self) -> usize {
        let of_functions: usize = self.functions.iter().map(|it| it.bytes()).sum();
        (self.keys.as_ref().map_or(0, Numbering::bytes) + of_functions) / 2 * 3
    }

    /// Returns how many groups are new.
    pub fn add(&mut self, stage: &Aggregate, batch: &RecordBatch) -> Result<usize> {
        let before = self.count();
        let groups = match &mut self.keys {
            Some(keys) => keys.number(&columns_at(batch, &stage.keys), batch.num_rows())?,
            None => vec![0; batch.num_rows()],
        };
        let count = self.count();
        for (function, (_, reads)) in self.functions.iter_mut().zip(&stage.functions) {
            match reads {
                Reads::Arguments(columns) => function.update(&columns_at(batch, columns), &groups, count)?,
                Reads::States(column) => function.merge(batch.column(*column), &groups, count)?,
            }
        }
        Ok(count - before)
    }

    /// Each row as a group of its own.
    pub fn states_of_rows(stage: &Aggregate, batch: &RecordBatch) -> Result<RecordBatch> {
        let (mut columns, rows) = (columns_at(batch, &stage.keys), batch.num_rows());
        for (aggregator, reads) in &stage.functions {
            columns.push(match reads {
                Reads::Arguments(arguments) => aggregator.states_of_rows(&columns_at(batch, arguments), rows)?,
                Reads::States(column) => batch.column(*column).clone(),
            });
        }
        unnamed(columns, rows)
    }

    pub fn into_states(self) -> Result<RecordBatch> {
        self.into_batch(|function, count| function.states(count))
    }

    pub fn into_values(self) -> Result<RecordBatch> {
        self.into_batch(|function, count| function.values(count))
    }

    fn into_batch(
        self,
        column: impl Fn(&mut dyn Groups, usize) -> combdb_functions::Result<ArrayRef>,
    ) -> Result<RecordBatch> {
        let count = self.count();
        let mut columns = self.keys.map(Numbering::into_keys).transpose()?.unwrap_or_default();
        for mut function in self.functions {
            columns.push(column(function.as_mut(), count)?);
        }
        unnamed(columns, count)
    }
}

fn unnamed(columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let fields: Vec<_> = columns.iter().map(|column| Field::new("", column.data_type().clone(), true)).collect();
    Ok(with_columns(&Arc::new(Schema::new(fields)), columns, rows)?)
}
