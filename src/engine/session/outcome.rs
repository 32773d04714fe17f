//! What a statement gives back.

use std::io::Read;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray};
use combdb_types::arrays::arrow_schema;
use combdb_types::{Column, HiveType};

use crate::Result;
use crate::operators::{Collector, Running};

/// Who reads the results of SHOW and DESCRIBE. Tools parse them, so each gets the shape that it knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    /// Padded, as Hive 2's command line prints them.
    CommandLine,
    /// As Hive 3's HiveServer2 sends them.
    Hive,
    /// As Spark's Thrift server lists and describes tables, and otherwise as HiveServer2 does.
    Spark,
}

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
    advice: Option<String>,
    batches: Option<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>>,
    /// Where a query's rows could be set aside.
    room: Option<Running>,
}

impl Rows {
    pub(crate) fn new(
        columns: Vec<Column>,
        labels: Vec<String>,
        batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
    ) -> Self {
        Self { columns, labels, advice: None, batches: Some(Box::new(batches)), room: None }
    }

    pub(crate) fn with_room(self, room: Running) -> Self {
        Self { room: Some(room), ..self }
    }

    /// Computes about so many bytes of rows before they are asked for. Returns whether those are all.
    pub(crate) fn read_ahead(&mut self, most_bytes: usize) -> Result<bool> {
        let (mut held, mut bytes) = (Vec::new(), 0);
        while bytes < most_bytes
            && let Some(batch) = self.next().transpose()?
        {
            bytes += batch.get_array_memory_size();
            held.push(Ok(batch));
        }
        let rest = self.batches.take();
        let has_ended = rest.is_none();
        self.batches = Some(Box::new(held.into_iter().chain(rest.into_iter().flatten())));
        Ok(has_ended)
    }

    /// Computes the rest of the rows now, and keeps them in memory or in a scratch file. Their tables can then be
    /// overwritten or dropped. Returns whether there was anything to compute.
    pub fn set_aside(&mut self) -> bool {
        let Some(room) = self.room.take().filter(|_| self.batches.is_some()) else { return false };
        let mut kept = Collector::new(arrow_schema(&self.columns), room);
        let failure = kept.add(&mut *self).err();
        self.batches = Some(Box::new(kept.into_batches().chain(failure.map(Err))));
        true
    }

    pub(crate) fn computed(columns: impl IntoIterator<Item = (Column, ArrayRef)>) -> Result<Self> {
        let (columns, arrays): (Vec<_>, _) = columns.into_iter().unzip();
        let batch = RecordBatch::try_new(arrow_schema(&columns), arrays)?;
        let labels = columns.iter().map(|column| column.name.clone()).collect();
        Ok(Self::new(columns, labels, [Ok(batch)].into_iter()))
    }

    /// A result of one STRING column, as which a program may show an [`Outcome::Bytes`].
    pub fn of_lines<'a>(name: &str, lines: impl Iterator<Item = &'a str>) -> Result<Self> {
        Self::computed([texts(name, &Vec::from_iter(lines), |line| (*line).to_owned())])
    }

    pub(crate) fn with_advice(self, advice: String) -> Self {
        Self { advice: Some(advice), ..self }
    }

    /// For COMPARE STORAGE, the statements that would store the table in the way that did best.
    pub fn advice(&self) -> Option<&str> {
        self.advice.as_deref()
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
    pub(crate) fn columns(columns: impl IntoIterator<Item = (Column, ArrayRef)>) -> Result<Self> {
        Rows::computed(columns).map(Self::Rows)
    }

    /// A result of STRING columns.
    pub(crate) fn strings<const N: usize>(
        names: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Result<Self> {
        let rows: Vec<_> = rows.into_iter().collect();
        Self::columns((0..N).map(|column| texts(names[column], &rows, |row| row[column].clone())))
    }

    /// A result of STRING columns, whose rows may end early. A missing cell is NULL, which Hive's command line prints
    /// here as a space.
    pub(crate) fn ragged(names: &[&str], rows: &[Vec<String>], client: Client) -> Result<Self> {
        let missing = (client == Client::CommandLine).then(|| " ".to_owned());
        let column =
            |(at, name): (usize, &&str)| optional_texts(name, rows, |row| row.get(at).or(missing.as_ref()).cloned());
        Self::columns(names.iter().enumerate().map(column))
    }

    /// A result of one STRING column.
    pub(crate) fn lines(name: &str, lines: impl IntoIterator<Item = String>) -> Result<Self> {
        Self::strings([name], lines.into_iter().map(|line| [line]))
    }
}

pub(crate) fn texts<T>(name: &str, rows: &[T], value: impl Fn(&T) -> String) -> (Column, ArrayRef) {
    (Column::new(name, HiveType::String), Arc::new(StringViewArray::from_iter_values(rows.iter().map(value))))
}

pub(crate) fn optional_texts<T>(name: &str, rows: &[T], value: impl Fn(&T) -> Option<String>) -> (Column, ArrayRef) {
    (Column::new(name, HiveType::String), Arc::new(rows.iter().map(value).collect::<StringViewArray>()))
}

pub(crate) fn numbers<T>(name: &str, rows: &[T], value: impl Fn(&T) -> Option<u64>) -> (Column, ArrayRef) {
    let values: Int64Array = rows.iter().map(|row| value(row).map(|number| number as i64)).collect();
    (Column::new(name, HiveType::BigInt), Arc::new(values))
}
