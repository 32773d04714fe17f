//! Calls of the user's Java classes.

use combdb_functions::{self as functions, Over, Typed};
use combdb_hiveql::ast::{self, Call};
use combdb_java::{Class, Kind, Usage};

use super::call::{collect_in_order, misplaced_table_function, refuse_modifiers};
use crate::binder::Binder;
use crate::block::{Block, Place};
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn call_java(&mut self, call: &Call, class: &Class, block: &mut Block, place: Place) -> Result<Typed> {
        match class.kind {
            Kind::Scalar => {
                refuse_modifiers(call)?;
                functions::java_call(class, self.arguments(call, block, place)?).map_err(Error::wrong_arguments)
            }
            Kind::Aggregate if call.ignore_nulls || !call.within_group.is_empty() => {
                Err(Error::new(format!("{} takes no IGNORE NULLS, WITHIN GROUP or ORDER BY", call.name)))
            }
            Kind::Aggregate if call.over.is_some() => {
                self.in_window(call, block, place, |binder, over, block, place| {
                    binder.java_aggregate(call, class, Some(over), block, place)
                })
            }
            Kind::Aggregate => self.in_groups(call, block, place, |binder, block, place| {
                binder.java_aggregate(call, class, None, block, place)
            }),
            Kind::Table => Err(misplaced_table_function(&call.name.name)),
        }
    }

    fn java_aggregate(
        &mut self,
        call: &Call,
        class: &Class,
        over: Option<&Over>,
        block: &mut Block,
        place: Place,
    ) -> Result<Typed> {
        let has_star = matches!(&call.args[..], [ast::Expr::Star(star)] if star.table.is_none());
        let arguments = if has_star { Vec::new() } else { self.arguments(call, block, place)? };
        let mut is_wanted = Typed::boolean(true);
        if let Some(test) = &call.filter {
            let test = self.expr(test, block, place)?;
            is_wanted = self.apply("when", vec![test, is_wanted])?;
        }
        let follows_order = over.is_none() && !call.distinct && !block.input_order.is_empty();
        if follows_order && arguments.iter().any(|argument| argument.constant().is_none()) {
            let collect = |row: &Typed| collect_in_order(row, block.input_order.clone());
            let bound = functions::java_aggregate_in_order(class, arguments, is_wanted, self.environment(), collect);
            return bound.map_err(Error::wrong_arguments);
        }
        let usage = Usage { is_windowed: over.is_some(), is_distinct: call.distinct, has_star };
        let bound = functions::java_aggregate(class, arguments, is_wanted, usage, over, self.environment());
        bound.map_err(Error::wrong_arguments)
    }
}
