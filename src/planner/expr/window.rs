//! Window functions: OVER, named windows and frames.

use arrow::datatypes::DataType;
use combdb_functions::{self as functions, Over, Typed};
use combdb_hiveql::ast::{self, Call, Frame, FrameBound, FrameUnits};
use combdb_types::HiveType;
use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, LogicalPlan, SortExpr, WindowFrame, WindowFrameBound, WindowFrameUnits, cast};

use crate::binder::Binder;
use crate::block::{Aliases, Block, Deferred, Place};
use crate::relation::Arrangement;
use crate::{Error, Result, nodes};

impl Binder<'_> {
    pub(crate) fn call_window(&mut self, call: &Call, block: &mut Block, place: Place) -> Result<Typed> {
        let (name, environment) = (call.name.name.as_str(), self.environment());
        self.in_window(call, block, place, |binder, over, block, place| {
            binder.with_ordered_set(call, block, place, |args| functions::window(name, args, over, environment))
        })
    }

    /// Gives `bind` the call's window and the place of its arguments, and puts what it binds in columns.
    pub(super) fn in_window(
        &mut self,
        call: &Call,
        block: &mut Block,
        place: Place,
        bind: impl FnOnce(&mut Self, &Over, &mut Block, Place) -> Result<Typed>,
    ) -> Result<Typed> {
        let name = call.name.name.as_str();
        if !place.windows {
            return Err(Error::new(format!("The window function {name} is not allowed in {}", place.clause)));
        }
        let place = Place { aliases: Aliases::Fallback, ..place };
        let mut over = match (&call.over, &block.enclosing_window) {
            (Some(window), _) => self.over(&complete(window, &block.named_windows)?, block, place)?,
            (None, Some(enclosing)) if matches!(name, "lag" | "lead") => enclosing.clone(),
            (None, _) => return Err(Error::coded(10247, format!("Missing over clause for function : {name}"))),
        };
        over.distinct = call.distinct;
        over.ignore_nulls = call.ignore_nulls;

        let enclosing = block.enclosing_window.replace(over.clone());
        let bound = bind(self, &over, block, place);
        block.enclosing_window = enclosing;
        let Typed { expr, ty } = bound?;
        Ok(Typed::new(self.defer_windows(expr, name, block)?, ty))
    }

    fn defer_windows(&mut self, expr: Expr, hint: &str, block: &mut Block) -> Result<Expr> {
        nodes::replace(expr, |part| {
            matches!(part, Expr::WindowFunction(_)).then(|| self.defer(block, hint, Deferred::Window(part.clone())))
        })
    }

    fn over(&mut self, window: &ast::Window, block: &mut Block, place: Place) -> Result<Over> {
        let mut partition_by = vec![];
        for expr in &window.partition_by {
            let key = functions::canonical(self.expr(expr, block, place)?, self.environment())?;
            if let Some(column) = self.window_key(key, block).filter(|column| !partition_by.contains(column)) {
                partition_by.push(column);
            }
        }

        let frame = window.frame.unwrap_or(Frame {
            units: FrameUnits::Range,
            start: FrameBound::Preceding(None),
            end: FrameBound::CurrentRow,
        });
        let by_distance = frame.units == FrameUnits::Range && [frame.start, frame.end].into_iter().any(has_offset);
        if by_distance && window.order_by.len() > 1 {
            return Err(Error::new("A RANGE frame with an offset takes exactly one ORDER BY key"));
        }
        let mut order_by: Vec<SortExpr> = vec![];
        let mut has_distances = false;
        for item in &window.order_by {
            let key = self.expr(&item.expr, block, place)?;
            let key = self.sort_form(key, item)?;
            if by_distance && let Some(measure) = measure_of(&key) {
                // Even a key that is the same in the whole partition decides whether an offset reaches any row.
                let column = self.defer(block, "key", Deferred::Computed(measure));
                order_by.push(self.sort_key(column, item));
                has_distances = true;
                continue;
            }
            let is_new =
                |column: &Expr| !partition_by.contains(column) && order_by.iter().all(|key| key.expr != *column);
            if let Some(column) = self.window_key(key, block).filter(is_new) {
                order_by.push(self.sort_key(column, item));
            }
        }
        let frame = match frame.units {
            // Without a key, all rows are peers.
            FrameUnits::Range if order_by.is_empty() => WindowFrame::new(None),
            FrameUnits::Range if !has_distances => bind_frame(only_peers(frame)),
            _ => bind_frame(frame),
        };
        Ok(Over { distinct: false, ignore_nulls: false, partition_by, order_by, frame })
    }

    /// The column that holds a key, or nothing for a constant, which separates no rows.
    fn window_key(&mut self, key: Typed, block: &mut Block) -> Option<Expr> {
        match key.expr {
            _ if key.ty == HiveType::Void => None,
            Expr::Literal(..) => None,
            column @ Expr::Column(_) => Some(column),
            other => Some(self.defer(block, "key", Deferred::Computed(other))),
        }
    }
}

/// Fills the parts that a window leaves out from the named windows that it builds on.
fn complete(window: &ast::Window, named: &[(ast::Ident, ast::Window)]) -> Result<ast::Window> {
    let mut window = window.clone();
    for _ in 0..=named.len() {
        let Some(name) = window.base.take() else { return Ok(window) };
        let Some((_, base)) = named.iter().find(|(known, _)| *known == name) else {
            let nearest = crate::nearest(&name.name, named.iter().map(|(known, _)| known.name.as_str()));
            return Err(Error::new(format!("Window {name} is not defined")).at(name.position).suggest(nearest));
        };
        window.base.clone_from(&base.base);
        if window.partition_by.is_empty() {
            window.partition_by.clone_from(&base.partition_by);
        }
        if window.order_by.is_empty() {
            window.order_by.clone_from(&base.order_by);
        }
        window.frame = window.frame.or(base.frame);
    }
    Err(Error::new("Cycle in Window references"))
}

fn has_offset(bound: FrameBound) -> bool {
    matches!(bound, FrameBound::Preceding(Some(_)) | FrameBound::Following(Some(_)))
}

/// The key as a number, if it has distances: in days for a DATE, and in seconds for a TIMESTAMP.
fn measure_of(key: &Typed) -> Option<Expr> {
    match key.ty {
        HiveType::Float => Some(cast(key.expr.clone(), DataType::Float64)),
        HiveType::Date | HiveType::Timestamp | HiveType::TimestampLocalTz => Some(key.expr.clone()),
        _ => key.ty.is_numeric().then(|| key.expr.clone()),
    }
}

/// Values such as strings have no distance: in Hive, an offset reaches only the equal ones.
fn only_peers(frame: Frame) -> Frame {
    let bound = |bound| if has_offset(bound) { FrameBound::CurrentRow } else { bound };
    Frame { units: frame.units, start: bound(frame.start), end: bound(frame.end) }
}

fn bind_frame(frame: Frame) -> WindowFrame {
    let units = if frame.units == FrameUnits::Rows { WindowFrameUnits::Rows } else { WindowFrameUnits::Range };
    let bound = |bound| match bound {
        FrameBound::Preceding(offset) => WindowFrameBound::Preceding(ScalarValue::UInt64(offset)),
        FrameBound::CurrentRow => WindowFrameBound::CurrentRow,
        FrameBound::Following(offset) => WindowFrameBound::Following(ScalarValue::UInt64(offset)),
    };
    WindowFrame::new_bounds(units, bound(frame.start), bound(frame.end))
}

/// How the block's last window leaves the rows, if it has one. Hive sorts by each window's keys in turn.
pub(crate) fn arrangement(block: &Block, plan: &LogicalPlan) -> Option<Arrangement> {
    let window = block.deferred.iter().rev().find_map(|(column, source)| match source {
        Deferred::Window(Expr::WindowFunction(function)) if plan.schema().has_column(column) => Some(&function.params),
        _ => None,
    })?;
    let keys = window.partition_by.iter().filter(|key| key.any_column_refs());
    let by_partition = keys.map(|key| key.clone().sort(true, true));
    Some(Arrangement { window_order: by_partition.chain(window.order_by.clone()).collect(), ..Arrangement::default() })
}

/// Computes `function`, and with it every deferred function over the same window whose input is there.
pub(crate) fn attach(plan: LogicalPlan, function: &Expr, block: &Block) -> Result<LogicalPlan> {
    fn keys(function: &Expr) -> Option<(&[Expr], &[SortExpr])> {
        let Expr::WindowFunction(function) = function else { return None };
        Some((&function.params.partition_by, &function.params.order_by))
    }
    let schema = plan.schema();
    let alike = block.deferred.iter().filter_map(|(column, source)| match source {
        Deferred::Window(other) if keys(other) == keys(function) && !schema.has_column(column) => {
            other.column_refs().iter().all(|input| schema.has_column(input)).then(|| other.clone().alias(&column.name))
        }
        _ => None,
    });
    let functions = alike.collect();
    nodes::window(plan, functions)
}
