//! One way to write an aggregate, which then runs with GROUP BY, without it, and over a window.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, LargeBinaryBuilder};
use arrow::buffer::NullBuffer;
use arrow::compute::concat;
use arrow::datatypes::{DataType, Field, FieldRef};
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;
use datafusion_common::ScalarValue;
use datafusion_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion_expr::{Accumulator, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility};

use crate::{Recipe, Result};

type DataFusionResult<T> = datafusion_common::Result<T>;

/// Each row that is added, and its group.
pub trait Rows: Iterator<Item = (usize, usize)> {}

impl<T: Iterator<Item = (usize, usize)>> Rows for T {}

pub trait Fold: Send + Sync + 'static {
    type State: Default + Send + Sync;

    fn result(&self) -> HiveType;

    /// No argument is NULL in the rows. Returns about how many bytes the states grew by.
    fn update(&self, arguments: &[ArrayRef], rows: impl Rows, states: &mut [Self::State]) -> Result<usize>;

    fn save(&self, state: &Self::State, out: &mut Vec<u8>);

    /// Adds what [`Fold::save`] wrote. Returns about how many bytes the state grew by.
    fn merge(&self, state: &mut Self::State, saved: &[u8]) -> usize;

    fn finish(&self, states: &[Self::State]) -> Result<ArrayRef>;

    /// The result of one state. A window asks for it in every row.
    fn value(&self, state: &Self::State) -> Result<ScalarValue> {
        Ok(ScalarValue::try_from_array(&self.finish(std::slice::from_ref(state))?, 0)?)
    }
}

pub fn save_doubles(values: impl IntoIterator<Item = f64>, out: &mut Vec<u8>) {
    out.extend(values.into_iter().flat_map(f64::to_le_bytes));
}

/// What [`save_doubles`] wrote, `N` at a time.
pub fn saved_doubles<const N: usize>(saved: &[u8]) -> impl Iterator<Item = [f64; N]> {
    saved.as_chunks::<8>().0.as_chunks::<N>().0.iter().map(|doubles| doubles.map(f64::from_le_bytes))
}

/// A [`Fold`], as DataFusion calls it. The name holds the fold's constants.
pub struct Folding {
    pub recipe: Recipe,
    signature: Signature,
    fold: Arc<dyn Accumulators>,
}

impl Folding {
    pub fn new(recipe: Recipe, fold: impl Accumulators + 'static) -> Self {
        let signature = Signature::any(recipe.binding.arguments.len(), Volatility::Immutable);
        Self { recipe, signature, fold: Arc::new(fold) }
    }
}

/// A fold of any type.
pub trait Accumulators: Send + Sync {
    fn groups(self: Arc<Self>) -> Box<dyn GroupsAccumulator>;

    fn single(self: Arc<Self>, rows_leave: bool) -> Box<dyn Accumulator>;
}

impl<F: Fold> Accumulators for F {
    fn groups(self: Arc<Self>) -> Box<dyn GroupsAccumulator> {
        Box::new(Groups { fold: self, states: vec![], heap_bytes: 0 })
    }

    fn single(self: Arc<Self>, rows_leave: bool) -> Box<dyn Accumulator> {
        let frame = rows_leave.then(Vec::new);
        Box::new(Single { group: Groups { fold: self, states: vec![F::State::default()], heap_bytes: 0 }, frame })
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
        self.fold.clone().single(false).evaluate()
    }

    fn state_fields(&self, arguments: StateFieldsArgs) -> DataFusionResult<Vec<FieldRef>> {
        Ok(vec![Field::new(format!("{}[state]", arguments.name), DataType::LargeBinary, true).into()])
    }

    fn accumulator(&self, _: AccumulatorArgs) -> DataFusionResult<Box<dyn Accumulator>> {
        Ok(self.fold.clone().single(false))
    }

    fn create_sliding_accumulator(&self, _: AccumulatorArgs) -> DataFusionResult<Box<dyn Accumulator>> {
        Ok(self.fold.clone().single(true))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> DataFusionResult<Box<dyn GroupsAccumulator>> {
        Ok(self.fold.clone().groups())
    }
}

struct Groups<F: Fold> {
    fold: Arc<F>,
    states: Vec<F::State>,
    heap_bytes: usize,
}

impl<F: Fold> Groups<F> {
    fn add(
        &mut self,
        arguments: &[ArrayRef],
        filter: Option<&BooleanArray>,
        groups: impl Iterator<Item = usize>,
    ) -> Result<()> {
        let passing =
            filter.and_then(|filter| NullBuffer::union(filter.nulls(), Some(&filter.values().clone().into())));
        let union = |so_far: Option<NullBuffer>, array: &ArrayRef| NullBuffer::union(so_far.as_ref(), array.nulls());
        let rows = groups.enumerate();
        self.heap_bytes += match arguments.iter().fold(passing, union) {
            Some(valid) => {
                self.fold.update(arguments, rows.filter(|(row, _)| valid.is_valid(*row)), &mut self.states)?
            }
            None => self.fold.update(arguments, rows, &mut self.states)?,
        };
        Ok(())
    }

    fn merge(&mut self, saved: &ArrayRef, groups: impl Iterator<Item = usize>) {
        for (saved, group) in saved.as_binary::<i64>().iter().zip(groups) {
            self.heap_bytes += saved.map_or(0, |saved| self.fold.merge(&mut self.states[group], saved));
        }
    }

    fn save(&self, states: &[F::State]) -> ArrayRef {
        let (mut saved, mut bytes) = (LargeBinaryBuilder::with_capacity(states.len(), 0), vec![]);
        for state in states {
            bytes.clear();
            self.fold.save(state, &mut bytes);
            saved.append_value(&bytes);
        }
        Arc::new(saved.finish())
    }

    fn emit(&mut self, emit_to: EmitTo) -> Vec<F::State> {
        let share = self.heap_bytes.checked_div(self.states.len()).unwrap_or(0);
        let emitted = emit_to.take_needed(&mut self.states);
        self.heap_bytes = share * self.states.len();
        emitted
    }
}

impl<F: Fold> GroupsAccumulator for Groups<F> {
    fn update_batch(
        &mut self,
        arguments: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> DataFusionResult<()> {
        self.states.resize_with(group_count, Default::default);
        Ok(self.add(arguments, filter, groups.iter().copied())?)
    }

    fn merge_batch(&mut self, saved: &[ArrayRef], groups: &[usize], group_count: usize) -> DataFusionResult<()> {
        self.states.resize_with(group_count, Default::default);
        self.merge(&saved[0], groups.iter().copied());
        Ok(())
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> DataFusionResult<ArrayRef> {
        let states = self.emit(emit_to);
        Ok(self.fold.finish(&states)?)
    }

    fn state(&mut self, emit_to: EmitTo) -> DataFusionResult<Vec<ArrayRef>> {
        let states = self.emit(emit_to);
        Ok(vec![self.save(&states)])
    }

    fn convert_to_state(
        &self,
        arguments: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> DataFusionResult<Vec<ArrayRef>> {
        let rows = arguments[0].len();
        let states = (0..rows).map(|_| F::State::default()).collect();
        let mut each_row = Self { fold: self.fold.clone(), states, heap_bytes: 0 };
        each_row.add(arguments, filter, 0..rows)?;
        each_row.state(EmitTo::All)
    }

    fn size(&self) -> usize {
        self.states.capacity() * size_of::<F::State>() + self.heap_bytes
    }
}

/// One group, or one window frame.
struct Single<F: Fold> {
    group: Groups<F>,
    /// The rows of a frame whose start moves, which are folded anew when it does.
    frame: Option<Vec<Vec<ArrayRef>>>,
}

impl<F: Fold> fmt::Debug for Single<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(std::any::type_name::<F>())
    }
}

fn one_group(arguments: &[ArrayRef]) -> impl Iterator<Item = usize> + use<> {
    (0..arguments[0].len()).map(|_| 0)
}

impl<F: Fold> Accumulator for Single<F> {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> DataFusionResult<()> {
        if let Some(frame) = &mut self.frame {
            frame.push(arguments.to_vec());
        }
        Ok(self.group.add(arguments, None, one_group(arguments))?)
    }

    fn retract_batch(&mut self, arguments: &[ArrayRef]) -> DataFusionResult<()> {
        let frame = self.frame.get_or_insert_default();
        // Rows arrive one at a time, and fold much faster from one array.
        let leaving = arguments[0].len();
        let staying = |argument: usize| {
            let all = concat(&frame.iter().map(|rows| rows[argument].as_ref()).collect::<Vec<_>>())?;
            Ok(all.slice(leaving, all.len() - leaving))
        };
        let rows = (0..arguments.len()).map(staying).collect::<DataFusionResult<Vec<_>>>()?;
        (self.group.states[0], self.group.heap_bytes) = Default::default();
        self.group.add(&rows, None, one_group(&rows))?;
        *frame = vec![rows];
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn merge_batch(&mut self, saved: &[ArrayRef]) -> DataFusionResult<()> {
        self.group.merge(&saved[0], one_group(saved));
        Ok(())
    }

    fn evaluate(&mut self) -> DataFusionResult<ScalarValue> {
        Ok(self.group.fold.value(&self.group.states[0])?)
    }

    fn state(&mut self) -> DataFusionResult<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::try_from_array(&self.group.save(&self.group.states), 0)?])
    }

    fn size(&self) -> usize {
        self.group.size()
    }
}
