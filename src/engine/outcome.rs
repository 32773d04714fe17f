//! What a statement gives back.

use std::io::Read;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use combdb_formats::arrays::arrow_schema;
use combdb_hiveql::{Column, HiveType};

use crate::Result;

pub enum Outcome {
    /// The statement has no result, and is complete.
    Done,
    Rows(Rows),
    /// Output to pass on as it is, from `dfs` or the shell. Reading it can fail the statement.
    Bytes(Box<dyn Read + Send>),
    /// SOURCE: a script for the caller to run next.
    Script {
        name: String,
        text: String,
    },
    /// `quit` or `exit`.
    Quit,
}

/// A result, computed while it is read. It keeps its tables' files in place until it ends or is dropped.
pub struct Rows {
    columns: Vec<Column>,
    labels: Vec<String>,
    batches: Option<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>>,
}

impl Rows {
    pub(crate) fn new(
        columns: Vec<Column>,
        labels: Vec<String>,
        batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
    ) -> Self {
        Self { columns, labels, batches: Some(Box::new(batches)) }
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The columns' names as Hive's header shows them, such as `users.name`.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }
}

/// Ends after the first error.
impl Iterator for Rows {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.batches.as_mut()?.next();
        if !matches!(next, Some(Ok(_))) {
            self.batches = None;
        }
        next
    }
}

impl Outcome {
    /// A result that is already computed.
    pub(crate) fn arrays(columns: Vec<Column>, arrays: Vec<ArrayRef>) -> Result<Self> {
        let batch = RecordBatch::try_new(arrow_schema(&columns), arrays)?;
        let labels = columns.iter().map(|column| column.name.clone()).collect();
        Ok(Self::Rows(Rows::new(columns, labels, [Ok(batch)].into_iter())))
    }

    /// A result of STRING columns.
    pub(crate) fn strings<const N: usize>(
        names: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Result<Self> {
        let rows: Vec<_> = rows.into_iter().collect();
        let array = |column| Arc::new(StringViewArray::from_iter_values(rows.iter().map(|row| &row[column]))) as _;
        let columns = names.iter().map(|name| Column::new(*name, HiveType::String));
        Self::arrays(columns.collect(), (0..N).map(array).collect())
    }

    /// A result of one STRING column.
    pub(crate) fn lines(name: &str, lines: impl IntoIterator<Item = String>) -> Result<Self> {
        Self::strings([name], lines.into_iter().map(|line| [line]))
    }
}
