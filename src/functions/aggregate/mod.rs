//! Aggregates: DataFusion's own where they equal Hive's, and a [`Fold`] elsewhere.

pub mod basic;
mod collect;
pub mod distribution;
pub mod extreme;
mod fold;
mod frame;
mod histogram;
pub mod moments;
pub mod ngrams;
mod sum;

use std::sync::Arc;

use combdb_types::HiveType;
use datafusion_expr::expr::AggregateFunction;
use datafusion_expr::{AggregateUDF, Expr};

use self::collect::{Distinct, row_converter};
pub(crate) use self::fold::Folding;
use self::fold::{Accumulators, Fold};
use self::frame::{Combine, Windowed};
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
    /// One of DataFusion's own aggregates, of the call's arguments as they now are.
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

    /// Folds the call's first `inputs` arguments. The others are constants, which `fold` has already read.
    fn fold(self, mut call: Call, inputs: usize, fold: impl Fold) -> Result<Typed> {
        call.absorb_constants(inputs);
        let result = fold.result();
        if self.distinct {
            let fold = Distinct::new(&call.arguments, fold)?;
            return self.accumulate(call, fold, result);
        }
        self.accumulate(call, fold, result)
    }

    /// As [`Self::fold`], but a frame costs little however wide it is.
    fn combine(self, mut call: Call, inputs: usize, fold: impl Combine) -> Result<Typed> {
        if self.over.is_none() {
            return self.fold(call, inputs, fold);
        }
        call.absorb_constants(inputs);
        call.name = format!("windowed {}", call.name).into();
        let result = fold.result();
        let distinct = if self.distinct { Some(row_converter(&call.arguments)?.into()) } else { None };
        self.accumulate(call, Windowed { fold: fold.into(), distinct }, result)
    }

    /// The accumulators see to DISTINCT themselves.
    fn accumulate(self, mut call: Call, accumulators: impl Accumulators + 'static, result: HiveType) -> Result<Typed> {
        self.prepare(&mut call)?;
        if self.distinct {
            call.name = format!("{} distinct", call.name).into();
        }
        let function = AggregateUDF::new_from_impl(Folding::new(Recipe::new(&call, result.clone()), accumulators));
        Ok(Self { distinct: false, ..self }.apply(function.into(), call.arguments, result))
    }
}

/// Converts an argument that is a number, text or a timestamp to DOUBLE.
fn as_double(call: &mut Call, index: usize) -> Result<()> {
    call.arguments.get_mut(index).into_iter().for_each(timestamp_as_seconds);
    call.number(index)?;
    call.convert(index, &HiveType::Double)
}
