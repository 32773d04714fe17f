//! Window functions: OVER, named windows and frames.

use arrow::datatypes::DataType;
use combdb_functions::{self as functions, Over, Typed};
use combdb_hiveql::ast::{self, Call, Frame, FrameBound, FrameUnits};
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;
use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, LogicalPlan, SortExpr, WindowFrame, WindowFrameBound, WindowFrameUnits, cast};

use crate::binder::Binder;
use crate::block::{Aliases, Block, Deferred, Place};
use crate::relation::Arrangement;
use crate::{Error, Result, nodes};

impl Binder<'_> {
    pub(crate) fn call_window(&mut self, call: &Call, block: &mut Block, place: Place) -> Result<Typed> {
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

        let environment = self.environment();
        let enclosing = block.enclosing_window.replace(over.clone());
        let bound = self.with_ordered_set(call, block, place, |args| functions::window(name, args, &over, environment));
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
        let (mut measure, mut first_type) = (None, None);
        for item in &window.order_by {
            let key = self.expr(&item.expr, block, place)?;
            let key = self.sort_form(key, item)?;
            if by_distance && let Some(found) = Measure::of(&key.ty) {
                // Even a key that is the same in the whole partition decides whether an offset reaches any row.
                let column = self.defer(block, "key", Deferred::Computed(found.convert(key)));
                order_by.push(self.sort_key(column, item));
                measure = Some(found);
                continue;
            }
            let held_as = arrow_type(&key.ty);
            let is_new =
                |column: &Expr| !partition_by.contains(column) && order_by.iter().all(|key| key.expr != *column);
            if let Some(column) = self.window_key(key, block).filter(is_new) {
                first_type.get_or_insert(held_as);
                order_by.push(self.sort_key(column, item));
            }
        }
        let frame = match (frame.units, measure, first_type) {
            (FrameUnits::Rows, ..) => bind_frame(&frame, &Measure::ROWS)?,
            (FrameUnits::Range, Some(measure), _) => bind_frame(&frame, &measure)?,
            (FrameUnits::Range, None, Some(held_as)) => {
                bind_frame(&only_peers(frame), &Measure { held_as, largest: 0 })?
            }
            // Without a key, all rows are peers.
            (FrameUnits::Range, None, None) => WindowFrame::new(None),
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

/// How a frame's offsets are held. DataFusion adds them to the key, and a sum that overflows reaches the NULLs.
struct Measure {
    held_as: DataType,
    /// A greater offset reaches no further.
    largest: u64,
}

impl Measure {
    const ROWS: Self = Self { held_as: DataType::UInt64, largest: 1 << 60 };

    /// A type in which any offset can be added to a key: days for a DATE. A TIMESTAMP is held as seconds already.
    fn of(key: &HiveType) -> Option<Self> {
        let held_as = match *key {
            HiveType::TinyInt | HiveType::SmallInt | HiveType::Int | HiveType::Date => {
                return Some(Self { held_as: DataType::Int64, largest: 1 << 60 });
            }
            HiveType::BigInt => DataType::Decimal128(38, 0),
            HiveType::Float | HiveType::Double => DataType::Float64,
            // An offset has up to 20 digits.
            HiveType::Decimal { scale: scale @ ..18, .. } => DataType::Decimal128(38, scale as i8),
            HiveType::Decimal { scale, .. } => DataType::Decimal256(76, scale as i8),
            HiveType::Timestamp | HiveType::TimestampLocalTz => arrow_type(key),
            _ => return None,
        };
        Some(Self { held_as, largest: u64::MAX })
    }

    fn convert(&self, key: Typed) -> Expr {
        let number = if key.ty == HiveType::Date { cast(key.expr, DataType::Int32) } else { key.expr };
        cast(number, self.held_as.clone())
    }
}

/// Values such as strings have no distance: in Hive, an offset reaches only the equal ones.
fn only_peers(frame: Frame) -> Frame {
    let bound = |bound| if has_offset(bound) { FrameBound::CurrentRow } else { bound };
    Frame { units: frame.units, start: bound(frame.start), end: bound(frame.end) }
}

fn bind_frame(frame: &Frame, measure: &Measure) -> Result<WindowFrame> {
    let units = if frame.units == FrameUnits::Rows { WindowFrameUnits::Rows } else { WindowFrameUnits::Range };
    let offset = |offset: Option<u64>| match offset {
        Some(offset) => ScalarValue::from(offset.min(measure.largest)).cast_to(&measure.held_as),
        None => ScalarValue::try_new_null(&measure.held_as),
    };
    let bound = |bound| match bound {
        FrameBound::Preceding(distance) => offset(distance).map(WindowFrameBound::Preceding),
        FrameBound::CurrentRow => Ok(WindowFrameBound::CurrentRow),
        FrameBound::Following(distance) => offset(distance).map(WindowFrameBound::Following),
    };
    let end = match frame.end {
        // DataFusion takes a frame that ends PRECEDING to need no later row. But a key that is NULL, NaN or infinite
        // has all its peers in the frame, and they may be in the next batch.
        FrameBound::Preceding(distance @ Some(1..)) if units == WindowFrameUnits::Range => {
            WindowFrameBound::Following(offset(distance)?.arithmetic_negate()?)
        }
        end => bound(end)?,
    };
    Ok(WindowFrame::new_bounds(units, bound(frame.start)?, end))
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
