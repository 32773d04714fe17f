//! How a bound aggregate is computed: for numbered groups, or for the frames of a window.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Field};
use datafusion_expr::AggregateUDF;

use super::collect::{CollectInOrder, Distinct, First};
use super::fold::Folding;
use super::refold::{Growing, Moving};
use super::{extreme, reduce};
use crate::Result;
use crate::error::bail;

/// The states of one aggregate, for groups that are numbered from 0. A row in which any argument is NULL adds nothing,
/// and nor does a NULL state. `count` is always the number of groups so far.
pub trait Groups: Send {
    fn update(&mut self, arguments: &[ArrayRef], groups: &[u32], count: usize) -> Result<()>;

    /// Adds what [`Self::states`] gave.
    fn merge(&mut self, states: &ArrayRef, groups: &[u32], count: usize) -> Result<()>;

    fn states(&mut self, count: usize) -> Result<ArrayRef>;

    /// More rows may be added afterwards.
    fn values(&mut self, count: usize) -> Result<ArrayRef>;

    fn bytes(&self) -> usize;
}

/// One aggregate over frames whose ends never move back. Rows are numbered from the first that it is given.
pub trait Frames: Send {
    /// Takes the next rows, and gives the value of each frame. The last frame ends where these rows do.
    fn slide(&mut self, arguments: &[ArrayRef], frames: &[Range<u64>]) -> Result<ArrayRef>;

    fn bytes(&self) -> usize;
}

pub(crate) trait Accumulators: Send + Sync {
    fn state_type(&self) -> DataType;

    /// Whether a state grows with its rows.
    fn keeps_values(&self) -> bool {
        false
    }

    /// Whether its value shows the order in which its rows came.
    fn shows_order(&self) -> bool {
        false
    }

    /// Whether it is so dear to ask for values that a window should ask for many frames at once.
    fn has_slow_values(&self) -> bool {
        false
    }

    fn groups(self: Arc<Self>) -> Result<Box<dyn Groups>>;

    /// If a value is its own state.
    fn as_states(&self, _values: &ArrayRef) -> Option<ArrayRef> {
        None
    }

    /// `None` if it has no better way than to add a frame's rows to a group.
    fn frames(self: Arc<Self>, _rows_leave: bool, _distinct: bool) -> Option<Box<dyn Frames>> {
        None
    }
}

/// An aggregate function, with the types of its arguments. DataFusion's own stand in a plan only by name.
#[derive(Clone)]
pub struct Aggregator {
    pub function: Arc<AggregateUDF>,
    pub arguments: Vec<DataType>,
    pub result: DataType,
    pub is_distinct: bool,
    /// Of its last arguments, which are sort keys.
    pub order: Vec<SortOptions>,
    accumulators: Arc<dyn Accumulators>,
}

impl Aggregator {
    pub fn new(
        function: Arc<AggregateUDF>,
        arguments: Vec<DataType>,
        result: DataType,
        is_distinct: bool,
        order: Vec<SortOptions>,
    ) -> Result<Self> {
        let accumulators = match (function.inner().downcast_ref::<Folding>(), function.name()) {
            (Some(folding), _) => folding.accumulators.clone(),
            (None, "count") => reduce::count(),
            (None, "sum") => reduce::sum(&result)?,
            (None, "min") => extreme::accumulators::<false>(&result)?,
            (None, "max") => extreme::accumulators::<true>(&result)?,
            (None, "first_value") => Arc::new(First(result.clone())),
            (None, "array_agg") => {
                let fields =
                    arguments.iter().enumerate().map(|(place, ty)| Field::new(place.to_string(), ty.clone(), true));
                Arc::new(CollectInOrder { fields: fields.collect(), order: order.clone() })
            }
            (None, other) => bail!("the binder makes no aggregate {other}"),
        };
        Ok(Self { function, arguments, result, is_distinct, order, accumulators })
    }

    pub fn state_type(&self) -> DataType {
        self.accumulators.state_type()
    }

    /// Whether a state grows with its rows, so that moving states is no cheaper than moving rows.
    pub fn keeps_values(&self) -> bool {
        self.accumulators.keeps_values()
    }

    /// Whether the function's value shows the order in which its rows came.
    pub fn shows_order(function: &AggregateUDF) -> bool {
        function.inner().downcast_ref::<Folding>().is_some_and(|folding| folding.accumulators.shows_order())
    }

    /// With DISTINCT, their states cannot be merged.
    pub fn groups(&self) -> Result<Box<dyn Groups>> {
        let groups = self.accumulators.clone().groups()?;
        Ok(if self.is_distinct { Box::new(Distinct::new(&self.arguments, groups)?) } else { groups })
    }

    /// The state of each row alone.
    pub fn states_of_rows(&self, arguments: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        if let [argument] = arguments
            && let Some(states) = self.accumulators.as_states(argument)
        {
            return Ok(states);
        }
        let mut groups = self.groups()?;
        groups.update(arguments, &Vec::from_iter(0..rows as u32), rows)?;
        groups.states(rows)
    }

    /// Unless `rows_leave`, a frame's start moves only to where no earlier frame has reached.
    pub fn frames(&self, rows_leave: bool) -> Result<Box<dyn Frames>> {
        Ok(match self.accumulators.clone().frames(rows_leave, self.is_distinct) {
            Some(frames) => frames,
            None if rows_leave || self.accumulators.has_slow_values() => Box::new(Moving::new(self.clone())),
            None => Box::new(Growing::new(self.clone())?),
        })
    }
}

impl fmt::Debug for Aggregator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.function.name())
    }
}
