//! One way to write an aggregate, which then runs with GROUP BY, without it, and over a window.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, LargeBinaryBuilder};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;
use datafusion_common::{ScalarValue, internal_err};
use datafusion_expr::function::AccumulatorArgs;
use datafusion_expr::{Accumulator, AggregateUDFImpl, Signature, Volatility};

use super::aggregator::{Accumulators, Frames, Groups};
use super::frame::{self, Combine};
use crate::{Recipe, Result};

type DataFusionResult<T> = datafusion_common::Result<T>;

/// Each row that is added, and its group.
pub trait Rows: Iterator<Item = (usize, usize)> {}

impl<T: Iterator<Item = (usize, usize)>> Rows for T {}

pub trait Fold: Send + Sync + 'static {
    type State: Default + Send + Sync;

    /// Whether its value shows the order in which its rows came.
    const SHOWS_ORDER: bool = false;

    fn result(&self) -> HiveType;

    /// No argument is NULL in the rows. Returns about how many bytes the states grew by.
    fn update(&self, arguments: &[ArrayRef], rows: impl Rows, states: &mut [Self::State]) -> Result<usize>;

    fn save(&self, state: &Self::State, out: &mut Vec<u8>);

    /// Adds what [`Fold::save`] wrote. Returns about how many bytes the state grew by.
    fn merge(&self, state: &mut Self::State, saved: &[u8]) -> usize;

    fn finish(&self, states: &[Self::State]) -> Result<ArrayRef>;
}

/// A fold whose state does not grow with its rows, so that a frame costs little however wide it is.
pub trait Bounded: Fold<State: Clone> {
    /// Adds the rows of the second state to the first. Either may have none.
    fn absorb(state: &mut Self::State, other: &Self::State);
}

/// The rows in which no argument is NULL, unless that is all of them.
pub fn whole_rows(arguments: &[ArrayRef]) -> Option<NullBuffer> {
    let union =
        |so_far: Option<NullBuffer>, it: &ArrayRef| NullBuffer::union(so_far.as_ref(), it.logical_nulls().as_ref());
    arguments.iter().fold(None, union).filter(|nulls| nulls.null_count() > 0)
}

pub fn save_doubles(values: impl IntoIterator<Item = f64>, out: &mut Vec<u8>) {
    out.extend(values.into_iter().flat_map(f64::to_le_bytes));
}

/// What [`save_doubles`] wrote, `N` at a time.
pub fn saved_doubles<const N: usize>(saved: &[u8]) -> impl Iterator<Item = [f64; N]> {
    saved.as_chunks::<8>().0.as_chunks::<N>().0.iter().map(|doubles| doubles.map(f64::from_le_bytes))
}

/// One of our own aggregates, as a logical plan holds it. The name holds its constants.
pub struct Folding {
    pub recipe: Recipe,
    signature: Signature,
    pub(super) accumulators: Arc<dyn Accumulators>,
}

impl Folding {
    pub(super) fn new(recipe: Recipe, accumulators: impl Accumulators + 'static) -> Self {
        let signature = Signature::any(recipe.binding.arguments.len(), Volatility::Immutable);
        Self { recipe, signature, accumulators: Arc::new(accumulators) }
    }
}

impl fmt::Debug for Folding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl PartialEq for Folding {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name() && self.recipe.binding.result == other.recipe.binding.result
    }
}

impl Eq for Folding {}

impl Hash for Folding {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl AggregateUDFImpl for Folding {
    fn name(&self) -> &str {
        &self.recipe.binding.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(arrow_type(&self.recipe.binding.result))
    }

    fn default_value(&self, _: &DataType) -> DataFusionResult<ScalarValue> {
        ScalarValue::try_from_array(&self.accumulators.clone().groups()?.values(1)?, 0)
    }

    fn accumulator(&self, _: AccumulatorArgs) -> DataFusionResult<Box<dyn Accumulator>> {
        internal_err!("{} runs through an Aggregator", self.name())
    }
}

impl<F: Fold> Accumulators for F {
    fn state_type(&self) -> DataType {
        DataType::LargeBinary
    }

    fn shows_order(&self) -> bool {
        F::SHOWS_ORDER
    }

    fn groups(self: Arc<Self>) -> Result<Box<dyn Groups>> {
        Ok(Box::new(States { fold: self, states: Vec::new(), heap_bytes: 0 }))
    }
}

/// A [`Bounded`] fold, with its better frames.
pub struct Combined<F>(pub Arc<F>);

impl<F: Bounded> Accumulators for Combined<F> {
    fn state_type(&self) -> DataType {
        self.0.state_type()
    }

    fn groups(self: Arc<Self>) -> Result<Box<dyn Groups>> {
        self.0.clone().groups()
    }

    fn frames(self: Arc<Self>, rows_leave: bool, distinct: bool) -> Option<Box<dyn Frames>> {
        Some(frame::frames(self, rows_leave, distinct))
    }
}

impl<F: Bounded> Combine for Combined<F> {
    type Part = F::State;

    fn rounds(&self) -> bool {
        self.0.result() == HiveType::Double
    }

    fn nothing() -> F::State {
        F::State::default()
    }

    fn of_rows(&self, arguments: &[ArrayRef]) -> Result<Vec<F::State>> {
        let mut each = States { fold: self.0.clone(), states: Vec::new(), heap_bytes: 0 };
        each.update(arguments, &Vec::from_iter(0..arguments[0].len() as u32), arguments[0].len())?;
        Ok(each.states)
    }

    fn combine(first: &F::State, second: &F::State) -> F::State {
        let mut both = first.clone();
        F::absorb(&mut both, second);
        both
    }

    fn results(&self, states: &[F::State]) -> Result<ArrayRef> {
        self.0.finish(states)
    }
}

struct States<F: Fold> {
    fold: Arc<F>,
    states: Vec<F::State>,
    heap_bytes: usize,
}

impl<F: Fold> Groups for States<F> {
    fn update(&mut self, arguments: &[ArrayRef], groups: &[u32], count: usize) -> Result<()> {
        self.states.resize_with(count, Default::default);
        let with_group = |row: usize| (row, groups[row] as usize);
        self.heap_bytes += match whole_rows(arguments) {
            Some(whole) => self.fold.update(arguments, whole.valid_indices().map(with_group), &mut self.states)?,
            None => self.fold.update(arguments, (0..groups.len()).map(with_group), &mut self.states)?,
        };
        Ok(())
    }

    fn merge(&mut self, states: &ArrayRef, groups: &[u32], count: usize) -> Result<()> {
        self.states.resize_with(count, Default::default);
        for (saved, &group) in states.as_binary::<i64>().iter().zip(groups) {
            self.heap_bytes += saved.map_or(0, |saved| self.fold.merge(&mut self.states[group as usize], saved));
        }
        Ok(())
    }

    fn states(&mut self, count: usize) -> Result<ArrayRef> {
        self.states.resize_with(count, Default::default);
        let (mut saved, mut bytes) = (LargeBinaryBuilder::with_capacity(count, 0), Vec::new());
        for state in &self.states {
            bytes.clear();
            self.fold.save(state, &mut bytes);
            saved.append_value(&bytes);
        }
        Ok(Arc::new(saved.finish()))
    }

    fn values(&mut self, count: usize) -> Result<ArrayRef> {
        self.states.resize_with(count, Default::default);
        self.fold.finish(&self.states)
    }

    fn bytes(&self) -> usize {
        self.states.capacity() * size_of::<F::State>() + self.heap_bytes
    }
}
