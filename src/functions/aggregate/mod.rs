//! Aggregates: their binding, and the [`Aggregator`] that computes each.

mod aggregator;
pub mod basic;
mod collect;
pub mod distribution;
pub mod edge;
pub mod everyday;
pub mod extreme;
mod fold;
mod frame;
mod histogram;
pub mod java;
pub mod moments;
pub mod ngrams;
mod percentile;
mod reduce;
mod refold;
mod sum;

use std::sync::Arc;

use combdb_types::HiveType;
use datafusion_expr::expr::AggregateFunction;
use datafusion_expr::{AggregateUDF, Expr};

use self::aggregator::Accumulators;
pub use self::aggregator::{Aggregator, Frames, Groups};
pub(crate) use self::fold::Folding;
use self::fold::{Bounded, Combined, Fold};
use crate::call::Call;
use crate::cast::timestamp_as_seconds;
use crate::registry::{self, Binder};
use crate::{Environment, Over, Recipe, Result, Typed};

/// Binds an aggregate. `count(*)` has no arguments.
///
/// The result is an expression over one or more `Expr::AggregateFunction`, which the caller moves into its
/// aggregation. Outside of those it refers to no column.
pub fn aggregate(name: &str, arguments: Vec<Typed>, distinct: bool, environment: &Environment) -> Result<Typed> {
    let function = registry::find(name)?;
    let Binder::Aggregate(bind) = function.binder else { return Err(function.misplaced()) };
    let rows = Aggregation { distinct, over: None };
    Call::bind(function, Some(rows), arguments, environment, |call| bind(call, rows))
}

/// Which rows an aggregate sees.
#[derive(Clone, Copy)]
pub(crate) struct Aggregation<'a> {
    pub distinct: bool,
    pub over: Option<&'a Over>,
}

impl Aggregation<'_> {
    /// An aggregate that DataFusion has a name for, of the call's arguments as they now are.
    fn native(self, function: Arc<AggregateUDF>, mut call: Call, result: HiveType) -> Result<Typed> {
        self.prepare(&mut call)?;
        Ok(self.apply(function, call.arguments, result))
    }

    /// DISTINCT tells values apart by their bits.
    fn prepare(self, call: &mut Call) -> Result<()> {
        if self.distinct { call.make_canonical() } else { Ok(()) }
    }

    fn apply(self, function: Arc<AggregateUDF>, arguments: Vec<Typed>, result: HiveType) -> Typed {
        let arguments = arguments.into_iter().map(|argument| argument.expr).collect();
        let expr = match self.over {
            Some(over) => over.apply(function, arguments, self.distinct, false),
            None => Expr::AggregateFunction(AggregateFunction::new_udf(
                function,
                arguments,
                self.distinct,
                None,
                vec![],
                None,
            )),
        };
        Typed::new(expr, result)
    }

    fn fold(self, call: Call, inputs: usize, fold: impl Fold) -> Result<Typed> {
        let result = fold.result();
        self.accumulate(call, inputs, fold, result)
    }

    fn combine(self, call: Call, inputs: usize, fold: impl Bounded) -> Result<Typed> {
        let result = fold.result();
        self.accumulate(call, inputs, Combined(fold.into()), result)
    }

    /// Of the call's first `inputs` arguments. The others are constants, which the accumulators have already read.
    fn accumulate(
        self,
        mut call: Call,
        inputs: usize,
        accumulators: impl Accumulators + 'static,
        result: HiveType,
    ) -> Result<Typed> {
        call.absorb_constants(inputs);
        self.prepare(&mut call)?;
        let function = AggregateUDF::new_from_impl(Folding::new(Recipe::new(&call, result.clone()), accumulators));
        Ok(self.apply(function.into(), call.arguments, result))
    }
}

/// Converts an argument that is a number, text or a timestamp to DOUBLE.
fn as_double(call: &mut Call, index: usize) -> Result<()> {
    call.arguments.get_mut(index).into_iter().for_each(timestamp_as_seconds);
    call.number(index)?;
    call.convert(index, &HiveType::Double)
}
