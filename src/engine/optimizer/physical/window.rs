//! Window functions.

use arrow::datatypes::DataType;
use combdb_functions::Aggregator;
use datafusion::common::{Column, Result, ScalarValue, internal_err};
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    self, BinaryExpr, Expr, LogicalPlan, Operator, WindowFrame, WindowFrameBound, WindowFrameUnits,
    WindowFunctionDefinition,
};
use itertools::Itertools;

use super::{Planner, Rows, unaliased};
use crate::operators::Step;
use crate::operators::sort::{Leaders, SortKey};
use crate::operators::window::{Bound, Frame, Function, Ranking, Reach, Window};

impl Planner<'_> {
    /// If the filter reads a window's rows as they are, notes the greatest value that it wants of each column.
    pub(super) fn note_wanted_ranks(&self, filter: &logical_expr::Filter) {
        let mut below = filter.input.as_ref();
        while let LogicalPlan::Projection(projection) = below
            && projection.expr.iter().all(|value| value.try_as_col().is_some())
        {
            below = &projection.input;
        }
        if matches!(below, LogicalPlan::Window(_)) && self.target.optimizes {
            self.wanted_ranks
                .borrow_mut()
                .extend(split_conjunction(&filter.predicate).into_iter().filter_map(greatest_wanted));
        }
    }

    pub(super) fn window(&self, window: &logical_expr::Window) -> Result<Rows> {
        let (wanted_ranks, schema, mut calls) = (self.wanted_ranks.take(), window.input.schema(), Vec::new());
        for function in &window.window_expr {
            let Expr::WindowFunction(call) = unaliased(function) else {
                return internal_err!("{function} has no window");
            };
            calls.push(call.as_ref());
        }
        let (input, width) = (self.rows(&window.input)?, schema.fields().len());
        // The functions of one node all partition and order alike.
        let Some(first) = calls.first().map(|call| &call.params) else { return Ok(input) };
        let (input, keys) = input
            .with_values(first.partition_by.iter().map(|key| self.expression(key, schema)).collect::<Result<_>>()?)?;
        let (mut input, order_by) = self.with_sort_keys(input, &first.order_by, schema)?;
        let keys: Vec<_> = keys.into_iter().unique().collect();

        let rankings = calls.iter().map(|call| {
            ranking(call).filter(|it| matches!(it, Ranking::RowNumber | Ranking::Rank | Ranking::DenseRank))
        });
        let wanted = |(ranking, place): (Ranking, usize)| {
            let column = Column::from(window.schema.qualified_field(place));
            wanted_ranks
                .iter()
                .find(|(it, count)| *it == column && *count <= Leaders::MOST)
                .map(|(_, count)| (ranking, *count))
        };
        if let Some(rankings) = rankings.collect::<Option<Vec<_>>>()
            && let Some(((ranking, count), &key)) =
                rankings.into_iter().zip(width..).find_map(wanted).zip(order_by.first())
        {
            let leaders = Leaders { groups: keys.clone(), key, count, ties_count_once: ranking == Ranking::DenseRank };
            input = self.spread(input)?;
            input.plan = Step::over(leaders, input.plan);
        }

        let order =
            keys.iter().copied().map(SortKey::ascending).chain(order_by.clone()).unique_by(|key| key.column).collect();
        let input = if keys.is_empty() {
            self.sorted_in_one(input, order, None)?
        } else if input.is_hashed_within(&keys) {
            self.sorted_in_each(input, order, None)
        } else {
            self.sorted_in_each(self.shuffled(input, keys.clone())?, order, None)
        };
        let arguments =
            calls.iter().flat_map(|call| varying_arguments(call)).map(|value| self.expression(value, schema));
        let (input, places) = input.with_values(arguments.collect::<Result<_>>()?)?;
        let (held, results, mut places) = (input.plan.schema(), &window.schema.fields()[width..], places.into_iter());
        let mut functions = Vec::new();
        for (call, result) in calls.iter().zip(results) {
            let arguments: Vec<_> = places.by_ref().take(varying_arguments(call).len()).collect();
            let types = arguments.iter().map(|place| held.field(*place).data_type().clone()).collect();
            functions.push(function(call, arguments, types, result.data_type())?);
        }
        let columns =
            held.fields().iter().chain(results).map(|field| (field.name().as_str(), field.data_type().clone()));
        let plan = Step::plan(Window { partition_by: keys, order_by, functions }, vec![input.plan.clone()], columns);
        Rows { plan, ..input }.pick((0..width).chain(held.fields().len()..held.fields().len() + calls.len()))
    }
}

/// For a condition such as `place <= 3`.
fn greatest_wanted(condition: &Expr) -> Option<(Column, usize)> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else { return None };
    let mut value = left.as_ref();
    while let Expr::Cast(cast) = value
        && matches!(cast.field.data_type(), DataType::Int32 | DataType::Int64)
    {
        value = &cast.expr;
    }
    let bound = match op {
        Operator::Eq | Operator::LtEq => integer(right)?,
        Operator::Lt => integer(right)?.checked_sub(1)?,
        _ => return None,
    };
    Some((value.try_as_col()?.clone(), bound.max(1) as usize))
}

fn integer(constant: &Expr) -> Option<i64> {
    match constant.as_literal()? {
        ScalarValue::Int32(value) => value.map(i64::from),
        ScalarValue::Int64(value) => *value,
        _ => None,
    }
}

fn ranking(call: &WindowFunction) -> Option<Ranking> {
    let WindowFunctionDefinition::WindowUDF(function) = &call.fun else { return None };
    Some(match function.name() {
        "row_number" => Ranking::RowNumber,
        "rank" => Ranking::Rank,
        "dense_rank" => Ranking::DenseRank,
        "percent_rank" => Ranking::PercentRank,
        "cume_dist" => Ranking::CumulativeShare,
        "ntile" => Ranking::Tiles(integer(call.params.args.first()?)?.max(1) as u64),
        _ => return None,
    })
}

/// The arguments that are read as columns.
fn varying_arguments(call: &WindowFunction) -> Vec<&Expr> {
    match (&call.fun, call.params.args.as_slice()) {
        _ if ranking(call).is_some() => Vec::new(),
        (WindowFunctionDefinition::WindowUDF(_), [value, _, default])
            if default.as_literal().is_some_and(ScalarValue::is_null) =>
        {
            vec![value]
        }
        (WindowFunctionDefinition::WindowUDF(_), [value, _, default]) => vec![value, default],
        (_, arguments) => arguments.iter().collect(),
    }
}

fn function(call: &WindowFunction, arguments: Vec<usize>, types: Vec<DataType>, result: &DataType) -> Result<Function> {
    let frame = frame_of(&call.params.window_frame);
    if let WindowFunctionDefinition::AggregateUDF(function) = &call.fun {
        let aggregator = Aggregator::new(function.clone(), types, result.clone(), call.params.distinct, Vec::new())?;
        return Ok(Function::Aggregate { aggregator, arguments, frame });
    }
    let reach = match (ranking(call), call.fun.name(), call.params.args.get(1).and_then(integer)) {
        (Some(ranking), ..) => return Ok(Function::Rank(ranking)),
        (_, "lag", Some(rows)) => Reach::Rows(-rows),
        (_, "lead", Some(rows)) => Reach::Rows(rows),
        (_, "first_value", _) => Reach::First(frame),
        (_, "last_value", _) => Reach::Last(frame),
        (_, other, _) => return internal_err!("the binder makes no window function {other}"),
    };
    let skips_nulls = call.params.null_treatment == Some(NullTreatment::IgnoreNulls);
    Ok(Function::Offset { column: arguments[0], reach, skips_nulls, default: arguments.get(1).copied() })
}

fn frame_of(frame: &WindowFrame) -> Frame {
    let bound = |bound: &WindowFrameBound| match bound {
        WindowFrameBound::CurrentRow => Bound::Current,
        WindowFrameBound::Preceding(ScalarValue::UInt64(Some(offset))) => Bound::Preceding(*offset),
        WindowFrameBound::Following(ScalarValue::UInt64(Some(offset))) => Bound::Following(*offset),
        _ => Bound::Unbounded,
    };
    Frame {
        is_range: frame.units != WindowFrameUnits::Rows,
        start: bound(&frame.start_bound),
        end: bound(&frame.end_bound),
    }
}
