//! A function that is bound to its arguments' types, and runs on batches.

use std::fmt;
use std::hash::{Hash, Hasher};

use arrow::array::ArrayRef;
use combdb_types::HiveType;

use crate::jvm::Order;
use crate::message::{Reader, Writer, damaged};
use crate::{Class, Result};

/// Its methods take one array for each argument that is not constant.
pub struct Call {
    pub class: Class,
    pub(crate) number: u32,
    pub(crate) columns: Vec<HiveType>,
    /// For a table function, a struct of its columns.
    pub result: HiveType,
}

/// What an aggregate reads and gives. In the order of `MODES` in AggregateCall.java.
#[derive(Clone, Copy)]
enum Mode {
    RowsToPartial,
    PartialsToPartial,
    PartialsToValue,
    RowsToValue,
}

/// Some of a table function's rows.
pub struct Forwarded {
    /// For each, the row of the input that made it.
    pub sources: Vec<u32>,
    pub rows: ArrayRef,
    /// The function waits for [`Call::resume`].
    pub has_more: bool,
}

impl Call {
    pub fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let request = self.with_rows(Writer::default(), columns, rows);
        self.run(Order::Run, &request, |answer| answer.column(&self.result, rows))
    }

    /// The value of a call on constants. If that fails the JVM goes on, since no row may come to need the value.
    pub fn try_once(&self) -> Option<ArrayRef> {
        let request = self.with_rows(Writer::default(), &[], 1);
        let answer = self.class.jvm.ask(Order::Run, self.number, &request, &self.class.setup.is_cancelled);
        Reader(&answer.ok()?).column(&self.result, 1).ok()
    }

    /// With `is_outer`, a row that makes none gets a NULL.
    pub fn process(&self, columns: &[ArrayRef], rows: usize, is_outer: bool) -> Result<Forwarded> {
        self.forwarded(Order::Run, &self.with_rows(Writer(vec![0, is_outer.into()]), columns, rows), rows)
    }

    /// The rows that a table function yields at its end. Their source is 0.
    pub fn close(&self) -> Result<Forwarded> {
        self.forwarded(Order::Run, &Writer(vec![1]), 1)
    }

    /// `rows` is the size of the input that is being worked on.
    pub fn resume(&self, rows: usize) -> Result<Forwarded> {
        self.forwarded(Order::Resume, &Writer::default(), rows)
    }

    fn forwarded(&self, order: Order, request: &Writer, input_rows: usize) -> Result<Forwarded> {
        self.run(order, request, |answer| {
            let (has_more, count) = (answer.flag()?, answer.count()?);
            let source =
                |_| answer.count().and_then(|row| if row < input_rows { Ok(row as u32) } else { Err(damaged()) });
            let sources = (0..count).map(source).collect::<Result<_>>()?;
            Ok(Forwarded { sources, rows: answer.column(&self.result, count)?, has_more })
        })
    }

    /// An aggregate's value for each group. The groups' rows follow each other, and `sizes` counts them.
    pub fn values_of_rows(&self, sizes: &[usize], columns: &[ArrayRef]) -> Result<ArrayRef> {
        let request = self.with_rows(groups(Mode::RowsToValue, sizes.iter().copied()), columns, sizes.iter().sum());
        self.run(Order::Run, &request, |answer| answer.column(&self.result, sizes.len()))
    }

    /// As [`Self::values_of_rows`], for partial results. Those of one group can be put end to end.
    pub fn partials_of_rows(&self, sizes: &[usize], columns: &[ArrayRef]) -> Result<Vec<Vec<u8>>> {
        let request = self.with_rows(groups(Mode::RowsToPartial, sizes.iter().copied()), columns, sizes.iter().sum());
        self.run(Order::Run, &request, |answer| partials(answer, sizes.len()))
    }

    /// Makes one partial result of each group's.
    pub fn merge(&self, states: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        self.run(Order::Run, &with_states(Mode::PartialsToPartial, states), |answer| partials(answer, states.len()))
    }

    pub fn values_of_partials(&self, states: &[&[u8]]) -> Result<ArrayRef> {
        let request = with_states(Mode::PartialsToValue, states);
        self.run(Order::Run, &request, |answer| answer.column(&self.result, states.len()))
    }

    /// Whether a group's state is more than one partial result.
    pub fn can_merge(state: &[u8]) -> bool {
        let mut state = Reader(state);
        state.bytes().is_ok() && !state.0.is_empty()
    }

    fn with_rows(&self, mut request: Writer, columns: &[ArrayRef], rows: usize) -> Writer {
        request.count(rows);
        columns.iter().zip(&self.columns).for_each(|(column, ty)| request.column(column, ty));
        request
    }

    /// A failure ends the JVM, which stops the statement's other batches and forgets whatever the function has kept.
    fn run<T>(&self, order: Order, request: &Writer, read: impl FnOnce(&mut Reader) -> Result<T>) -> Result<T> {
        let Class { jvm, setup, .. } = &self.class;
        let answer = jvm.ask(order, self.number, request, &setup.is_cancelled);
        answer.and_then(|answer| read(&mut Reader(&answer))).map_err(|cause| match (setup.is_cancelled)() {
            true => cause,
            false => jvm.fail(self.class.blamed(cause)),
        })
    }
}

fn groups(mode: Mode, sizes: impl ExactSizeIterator<Item = usize>) -> Writer {
    let mut request = Writer(vec![mode as u8]);
    request.count(sizes.len());
    sizes.for_each(|size| request.count(size));
    request
}

fn with_states(mode: Mode, states: &[&[u8]]) -> Writer {
    let mut request = groups(mode, states.iter().map(|state| state.len()));
    states.iter().for_each(|state| request.0.extend_from_slice(state));
    request
}

/// Each keeps the length that comes before it.
fn partials(answer: &mut Reader, count: usize) -> Result<Vec<Vec<u8>>> {
    let partial = |_| {
        let length = Reader(answer.0).count()?;
        Ok(answer.take(4 + length)?.to_vec())
    };
    (0..count).map(partial).collect()
}

impl Drop for Call {
    fn drop(&mut self) {
        self.class.jvm.release(self.number);
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.class.name)
    }
}

/// Each call has instances of its own, so it equals no other.
impl PartialEq for Call {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Call {}

impl Hash for Call {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.number.hash(state);
    }
}
