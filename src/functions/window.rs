//! Ranking and offset functions, and aggregates with OVER.

use std::sync::Arc;

use arrow::datatypes::DataType;
use combdb_types::HiveType;
use datafusion_common::ScalarValue;
use datafusion_expr::expr::{Cast, NullTreatment, Sort, WindowFunction, WindowFunctionParams};
use datafusion_expr::{Expr, WindowFrame, WindowFunctionDefinition, WindowUDF, lit};
use datafusion_functions_window::{cume_dist, lead_lag, nth_value, ntile, rank, row_number};

use crate::aggregate::Aggregation;
use crate::call::Call;
use crate::error::bail;
use crate::registry::{self, Binder, define};
use crate::{Environment, Result, Typed};

define! { Window:
    "row_number", "row_number() OVER (...)", "The row's place in its partition, from 1."
        => |_, over| Ok(place(over, row_number::row_number_udwf(), vec![]));
    "rank", "rank() OVER (...)", "The row's rank; ties share one, and leave a gap."
        => |_, over| Ok(place(over, rank::rank_udwf(), vec![]));
    "dense_rank", "dense_rank() OVER (...)", "The row's rank; ties share one, and leave no gap."
        => |_, over| Ok(place(over, rank::dense_rank_udwf(), vec![]));
    "percent_rank", "percent_rank() OVER (...)", "The row's rank, scaled to run from 0 to 1."
        => |_, over| Ok(share(over, rank::percent_rank_udwf()));
    "cume_dist", "cume_dist() OVER (...)", "The share of rows that come before this one or tie with it."
        => |_, over| Ok(share(over, cume_dist::cume_dist_udwf()));
    "ntile", "ntile(n) OVER (...)", "Which of n nearly equal groups the row is in, from 1." => |call, over| {
        call.expect_count(1..=1)?;
        Ok(place(over, ntile::ntile_udwf(), vec![lit(call.constant_count(0)? as i64)]))
    };
    "lag", "lag(x[, rows[, default]]) OVER (...)", "x from an earlier row, by default the one before."
        => |call, over| offset(call, over, lead_lag::lag_udwf());
    "lead", "lead(x[, rows[, default]]) OVER (...)", "x from a later row, by default the next."
        => |call, over| offset(call, over, lead_lag::lead_udwf());
    "first_value", "first_value(x[, skip_nulls]) OVER (...)", "x from the first row of the frame."
        => |call, over| edge(call, over, nth_value::first_value_udwf());
    "last_value", "last_value(x[, skip_nulls]) OVER (...)", "x from the last row of the frame."
        => |call, over| edge(call, over, nth_value::last_value_udwf());
}

/// What surrounds the arguments of a window function.
#[derive(Clone, Debug)]
pub struct Over {
    pub distinct: bool,
    pub ignore_nulls: bool,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<Sort>,
    /// Its offsets are unsigned integers.
    pub frame: WindowFrame,
}

impl Over {
    pub(crate) fn apply(
        &self,
        function: impl Into<WindowFunctionDefinition>,
        args: Vec<Expr>,
        distinct: bool,
        ignore_nulls: bool,
    ) -> Expr {
        let params = WindowFunctionParams {
            args,
            partition_by: self.partition_by.clone(),
            order_by: self.order_by.clone(),
            window_frame: self.frame.clone(),
            filter: None,
            null_treatment: ignore_nulls.then_some(NullTreatment::IgnoreNulls),
            distinct,
        };
        WindowFunction { fun: function.into(), params }.into()
    }
}

/// Binds a window function, or an aggregate with OVER.
///
/// The result is an expression over one or more `Expr::WindowFunction`, and perhaps over the arguments.
pub fn window(name: &str, arguments: Vec<Typed>, over: &Over, environment: &Environment) -> Result<Typed> {
    let function = registry::find(name)?;
    let rows = Aggregation { distinct: over.distinct, over: Some(over) };
    match function.binder {
        Binder::Aggregate(bind) => Call::bind(function, Some(rows), arguments, environment, |call| bind(call, rows)),
        Binder::Window(_) if over.distinct => bail!("{name} does not take DISTINCT"),
        Binder::Window(bind) => Call::bind(function, Some(rows), arguments, environment, |call| bind(call, over)),
        _ => bail!("{name} does not take OVER"),
    }
}

fn place(over: &Over, function: Arc<WindowUDF>, arguments: Vec<Expr>) -> Typed {
    let place = over.apply(function, arguments, false, false);
    Typed::new(Expr::Cast(Cast::new(place.into(), DataType::Int32)), HiveType::Int)
}

fn share(over: &Over, function: Arc<WindowUDF>) -> Typed {
    Typed::new(over.apply(function, vec![], false, false), HiveType::Double)
}

fn offset(shift: Call, over: &Over, function: Arc<WindowUDF>) -> Result<Typed> {
    let mut shift = shift.or_default(1, Typed::int(1)).or_default(2, Typed::null(&HiveType::Void)?);
    let rows = shift.constant_integer(1)?;
    if rows < 0 {
        bail!("argument 2 must not be negative");
    }
    let ty = if shift.ty(0)? == HiveType::Void { shift.ty(2)? } else { shift.ty(0)? };
    shift.convert(0, &ty)?;
    shift.convert(2, &ty)?;
    let [value, _, default] = shift.take()?;
    if rows == 0 {
        return Ok(value);
    }
    Ok(Typed::new(over.apply(function, vec![value.expr, lit(rows), default.expr], false, over.ignore_nulls), ty))
}

pub(crate) fn value_and_skips_nulls(call: &mut Call) -> Result<(Typed, bool)> {
    if call.arguments.len() == 1 {
        call.arguments.push(Typed::boolean(false));
    }
    let [value, skips_nulls] = call.take()?;
    let Some(&ScalarValue::Boolean(Some(skips_nulls))) = skips_nulls.constant() else {
        bail!("argument 2 must be TRUE or FALSE")
    };
    Ok((value, skips_nulls))
}

pub(crate) fn edge(mut call: Call, over: &Over, function: Arc<WindowUDF>) -> Result<Typed> {
    let (value, skips_nulls) = value_and_skips_nulls(&mut call)?;
    Ok(Typed::new(over.apply(function, vec![value.expr], false, skips_nulls || over.ignore_nulls), value.ty))
}
