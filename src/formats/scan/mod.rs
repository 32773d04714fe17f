//! What a query asks of a file.

pub mod evolve;
pub(crate) mod field_ids;
pub(crate) mod misfits;
pub(crate) mod offsets;
pub mod skip;
pub(crate) mod strings;
pub(crate) mod verdicts;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use combdb_types::{Column, HiveType};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Watch};

/// A split's rows, in file order. A batch with no columns still has a row count.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Columns are numbered as in [`crate::FileFormat::columns`].
#[derive(Clone, Default)]
pub struct Scan {
    /// The columns to yield, in this order, each once.
    pub projection: Vec<usize>,
    /// A row is yielded if it passes all of these, and only if it passes those that are not optional.
    /// Their columns need not be projected.
    pub filters: Vec<Arc<dyn RowFilter>>,
    /// Holds for every row that passes the filters; readers skip what their statistics rule out.
    pub predicate: Option<Predicate>,
    /// The caller takes only each column's least and greatest value. So a reader may yield two rows made of the whole
    /// file's bounds, whatever the range, and without applying the filters.
    pub wants_only_bounds: bool,
    pub notices: Notices,
    /// Only for text files that no table declares.
    pub watch: Option<Watch>,
}

impl Scan {
    /// Readers aim at batches of this many rows, before filtering.
    pub const BATCH_ROWS: usize = 8192;

    /// A column that a projection may end in: where in the file the row's line, record or block starts. In ORC,
    /// Parquet and Avro it is the row's number.
    pub const OFFSET: usize = usize::MAX;

    pub fn offset_column() -> Column {
        Column::new("block__offset__inside__file", HiveType::BigInt)
    }

    pub fn wants_offsets(&self) -> bool {
        self.projection.last() == Some(&Self::OFFSET)
    }
}

pub(crate) fn no_offsets() -> Error {
    Error::invalid("BLOCK__OFFSET__INSIDE__FILE is not known in a table with row ids, or in text that is not UTF-8")
}

/// A deterministic condition on each row alone, so one on a single column may be tried on a dictionary instead.
pub trait RowFilter: Send + Sync {
    /// At least one column.
    fn columns(&self) -> &[usize];

    /// Takes one array for each of [`Self::columns`], and sets the bit of each row that passes.
    fn evaluate(&self, columns: &[ArrayRef]) -> Result<BooleanBuffer>;

    /// Rows that fail it may be yielded all the same, where testing them does not pay.
    fn is_optional(&self) -> bool {
        false
    }
}

/// A condition simple enough to be tried on statistics and bloom filters.
#[derive(Clone, Debug, PartialEq)]
pub enum Predicate {
    And(Vec<Predicate>),
    Or(Vec<Predicate>),
    Compare { column: usize, comparison: Comparison, value: Literal },
    IsNull(usize),
    IsNotNull(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
}

/// A value of its column's type, as Arrow holds it.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Literal {
    /// An integer, a boolean (0 or 1), a date's days, a timestamp's nanoseconds or a decimal's unscaled digits.
    Integer(i128),
    Float(f64),
    Bytes(Vec<u8>),
}

/// Values that could not be read as they stood, gathered over a statement so that it can say so once.
#[derive(Clone, Debug, Default)]
pub struct Notices(Arc<Mutex<BTreeMap<(Subject, String), Occurrences>>>);

/// One of the [`Notices`], on its way to another process.
#[derive(Serialize, Deserialize)]
pub struct Notice((Subject, String), Occurrences);

/// Causes sort before their effects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Subject {
    Files,
    Lines,
    Column(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Occurrences {
    count: u64,
    file: String,
    first_value: String,
}

impl Notices {
    pub const NOT_UTF8: &str = "held bytes that are not UTF-8, which were read as U+FFFD";

    /// `problem` completes "3 values ...", as in "were read as NULL".
    pub fn report(&self, column: &str, problem: &'static str, count: u64, file: &str, first_value: &[u8]) {
        self.add(Subject::Column(column.to_owned()), problem, count, file, first_value);
    }

    /// `problem` completes "3 lines ...".
    pub fn report_lines(&self, problem: &str, count: u64, file: &str, first_line: &[u8]) {
        self.add(Subject::Lines, problem, count, file, first_line);
    }

    /// `problem` completes "3 files seem ...", and `line` shows it.
    pub fn report_file(&self, problem: &str, file: &str, line: &[u8]) {
        self.add(Subject::Files, problem, 1, file, line);
    }

    fn add(&self, subject: Subject, problem: &str, count: u64, file: &str, first_value: &[u8]) {
        let mut notices = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let first = || Occurrences {
            count: 0,
            file: file.to_owned(),
            first_value: String::from_utf8_lossy(first_value).chars().take(80).collect(),
        };
        notices.entry((subject, problem.to_owned())).or_insert_with(first).count += count;
    }

    pub fn list(&self) -> Vec<Notice> {
        let notices = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        notices.iter().map(|(topic, seen)| Notice(topic.clone(), seen.clone())).collect()
    }

    pub fn clear(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    pub fn extend(&self, others: Vec<Notice>) {
        for Notice((subject, problem), seen) in others {
            self.add(subject, &problem, seen.count, &seen.file, seen.first_value.as_bytes());
        }
    }

    /// One line for each subject and problem.
    pub fn lines(&self) -> Vec<String> {
        let notices = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let line = |((subject, problem), seen): (&(Subject, String), &Occurrences)| {
            let Occurrences { count, file, first_value } = seen;
            let first = format!("the first is {first_value:?} in {file}");
            match subject {
                Subject::Files => format!("{count} file(s) seem {problem}; see {first_value:?} in {file}"),
                Subject::Lines => format!("{count} line(s) {problem}; {first}"),
                Subject::Column(column) => format!("column {column}: {count} value(s) {problem}; {first}"),
            }
        };
        notices.iter().map(line).collect()
    }
}
