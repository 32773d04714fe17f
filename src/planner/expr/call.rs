//! Calls: built-in functions, aggregates and macros.

use std::borrow::Cow;

use combdb_functions::{self as functions, Callee, Kind, Typed};
use combdb_hiveql::ast::{self, Call, CreateMacro};
use combdb_types::HiveType;
use combdb_types::arrays::arrow_type;
use datafusion_common::ScalarValue;
use datafusion_expr::{ExprFunctionExt, SortExpr, lit};
use datafusion_functions_aggregate::array_agg::array_agg;

use crate::binder::Binder;
use crate::block::{Aliases, Block, Place};
use crate::{Error, Result, nodes};

/// An argument is copied to each use of its parameter, so nested macros can multiply.
const MAX_MACRO_TERMS: usize = 10_000;

/// The aggregates whose result depends on the order of their rows.
pub(super) const COLLECTORS: [&str; 3] = ["collect_list", "collect_set", "string_agg"];

impl Binder<'_> {
    pub(crate) fn call(&mut self, call: &Call, block: &mut Block, place: Place) -> Result<Typed> {
        let name = call.name.name.as_str();
        if let Some(definition) = self.catalog.find_macro(name) {
            refuse_modifiers(call)?;
            let mut arguments = self.arguments(call, block, place)?;
            arguments.iter_mut().try_for_each(|argument| self.draw_once(argument, block, place))?;
            return self.call_macro(definition, arguments, block, place);
        }
        if let Some(function) = self.catalog.find_function(name) {
            refuse_modifiers(call)?;
            return function.call(self.arguments(call, block, place)?, self.environment());
        }
        if name == "grouping" {
            refuse_modifiers(call)?;
            return self.grouping(call, block, place);
        }
        match self.callee(name)? {
            Callee::Builtin(function) => self.call_builtin(&named_as(call, function), function.kind(), block, place),
            Callee::Java(class) => self.call_java(call, &class, block, place),
            Callee::RowSequence => {
                refuse_modifiers(call)?;
                Ok(functions::row_sequence(self.arguments(call, block, place)?, self.environment())?)
            }
        }
    }

    fn call_builtin(&mut self, call: &Call, kind: Kind, block: &mut Block, place: Place) -> Result<Typed> {
        let name = call.name.name.as_str();
        match kind {
            Kind::Scalar if name == "surrogate_key" => {
                refuse_modifiers(call)?;
                let keys = self.catalog.surrogate_keys()?.bind(self.arguments(call, block, place)?, self.environment());
                keys.map_err(Error::wrong_arguments)
            }
            Kind::Scalar => {
                refuse_modifiers(call)?;
                let mut arguments = self.arguments(call, block, place)?;
                self.draw_subject_once(name, &mut arguments, block, place)?;
                self.look_for_null_partition(name, &mut arguments);
                self.apply(name, arguments)
            }
            Kind::Aggregate if call.over.is_none() => self.call_aggregate(call, block, place),
            Kind::Window if call.over.is_none() && !call.within_group.is_empty() => {
                self.call_aggregate(call, block, place)
            }
            Kind::Aggregate | Kind::Window => self.call_window(call, block, place),
            Kind::Table => Err(misplaced_table_function(name)),
        }
    }

    /// These functions look at their first argument several times, or at those that guard one that can fail.
    pub(crate) fn draw_subject_once(
        &mut self,
        name: &str,
        arguments: &mut [Typed],
        block: &mut Block,
        place: Place,
    ) -> Result<()> {
        match (name, arguments) {
            ("case" | "elt" | "field" | "in" | "likeall" | "likeany" | "nullif", [subject, ..]) => {
                self.draw_once(subject, block, place)
            }
            ("and" | "coalesce" | "nvl" | "or", operands) => {
                let guards = operands.iter().rposition(|operand| functions::can_fail(&operand.expr)).unwrap_or(0);
                operands[..guards].iter_mut().try_for_each(|guard| self.draw_once(guard, block, place))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn function_kind(&self, name: &str) -> Result<Kind> {
        if self.catalog.find_function(name).is_some() {
            return Ok(Kind::Scalar);
        }
        Ok(self.callee(name)?.kind())
    }

    pub(crate) fn callee(&self, name: &str) -> Result<Callee> {
        let declared = self.catalog.find_declared(&self.names.database, name)?;
        let callee = declared.or_else(|| functions::lookup(name).map(Callee::Builtin));
        callee.ok_or_else(|| Error::coded(10011, format!("Invalid function {name}")).suggest(functions::nearest(name)))
    }

    /// `*` stands for all columns, except in `count(*)`, which has no arguments.
    pub(crate) fn arguments(&mut self, call: &Call, block: &mut Block, place: Place) -> Result<Vec<Typed>> {
        let mut arguments = Vec::with_capacity(call.args.len());
        for argument in &call.args {
            match argument {
                ast::Expr::Star(star) if call.name.name == "count" && !call.distinct && star.table.is_none() => {}
                ast::Expr::Star(star) => arguments.extend(self.star(star, block)?.iter().map(|field| field.typed())),
                _ => arguments.push(self.expr(argument, block, place)?),
            }
        }
        Ok(arguments)
    }

    fn call_aggregate(&mut self, call: &Call, block: &mut Block, place: Place) -> Result<Typed> {
        let (name, environment) = (&call.name.name, self.environment());
        self.in_groups(call, block, place, |binder, block, inner| {
            let order = binder.collecting_order(call, block, inner)?;
            let collect = |value: &Typed| {
                let list = collect_in_order(value, order.clone())?;
                match call.distinct || name == "collect_set" {
                    true => functions::call("array_distinct", vec![list], environment),
                    false => Ok(list),
                }
            };
            binder.with_ordered_set(call, block, inner, |arguments| match (name.as_str(), arguments.as_slice()) {
                ("collect_list" | "collect_set", [value]) if !order.is_empty() && value.ty != HiveType::Void => {
                    collect(value)
                }
                ("first" | "last", _) if !order.is_empty() => {
                    functions::edge_in_order(name, arguments, &order, environment)
                }
                ("string_agg", _) if !order.is_empty() => functions::string_agg_of(arguments, environment, collect),
                _ => functions::aggregate(name, arguments, call.distinct, environment),
            })
        })
    }

    /// Gives `bind` the place of an aggregate's arguments, and hands what it binds to the query that groups the rows.
    pub(super) fn in_groups(
        &mut self,
        call: &Call,
        block: &mut Block,
        place: Place,
        bind: impl FnOnce(&mut Self, &mut Block, Place) -> Result<Typed>,
    ) -> Result<Typed> {
        let name = &call.name.name;
        let misplaced = || Error::coded(10128, format!("Not yet supported place for UDAF '{name}': {}", place.clause));
        if !place.aggregates && (self.names.outer.is_empty() || !place.subqueries) {
            return Err(misplaced());
        }
        if call.ignore_nulls {
            return Err(Error::new(format!("IGNORE NULLS needs OVER: {name}")));
        }
        let aliases = if place.aliases == Aliases::Never { Aliases::Never } else { Aliases::Fallback };
        let bound = bind(self, block, Place { aliases, ..Place::row("the argument of an aggregate") })?;
        if place.aggregates {
            return self.defer_aggregates(bound, name, block);
        }
        self.defer_outer_aggregates(bound, name)?.ok_or_else(misplaced)
    }

    /// The order in which an aggregate collects its values: its own ORDER BY, or else that of its input.
    fn collecting_order(&mut self, call: &Call, block: &mut Block, place: Place) -> Result<Vec<SortExpr>> {
        if call.within_group.is_empty() || !COLLECTORS.contains(&call.name.name.as_str()) {
            return Ok(block.input_order.clone());
        }
        let mut order = Vec::new();
        for item in &call.within_group {
            let key = self.expr(&item.expr, block, place)?;
            if key.constant().is_none() {
                order.push(self.sort_key(self.sort_form(key, item)?.expr, item));
            }
        }
        Ok(order)
    }

    fn call_macro(
        &mut self,
        definition: &CreateMacro,
        arguments: Vec<Typed>,
        caller: &mut Block,
        place: Place,
    ) -> Result<Typed> {
        let CreateMacro { name, parameters, body } = definition;
        if arguments.len() != parameters.len() {
            let message = format!("The macro {name} takes {} arguments, not {}", parameters.len(), arguments.len());
            return Err(Error::coded(10015, message));
        }
        let mut block = Block::default();
        for (parameter, argument) in parameters.iter().zip(arguments) {
            block.aliases.push((parameter.name.name.clone(), self.cast(argument, &parameter.ty)?));
        }
        let place = Place { aliases: Aliases::First, draws: place.draws, ..Place::scalar("a macro") };
        let bound = self
            .expand_stored(&self.environment().database, |binder| binder.expr(&body.node, &mut block, place))
            .map_err(|error| error.within(format_args!("macro {name}")))?;
        if nodes::has_more_than(&bound.expr, MAX_MACRO_TERMS, |_| true)? {
            return Err(Error::new(format!("The macro {name} expands to over {MAX_MACRO_TERMS} terms")));
        }
        caller.deferred.append(&mut block.deferred);
        Ok(bound)
    }
}

/// The call under the name of `function`, if it is made by a name that CREATE FUNCTION gave that.
fn named_as<'c>(call: &'c Call, function: &functions::Function) -> Cow<'c, Call> {
    if function.names().any(|name| name.eq_ignore_ascii_case(&call.name.name)) {
        return Cow::Borrowed(call);
    }
    let mut renamed = call.clone();
    function.name.clone_into(&mut renamed.name.name);
    Cow::Owned(renamed)
}

pub(super) fn misplaced_table_function(name: &str) -> Error {
    Error::coded(
        10081,
        format!("UDTF's are not supported outside the SELECT clause, nor nested in expressions: {name}"),
    )
}

/// `collect_list` that keeps each value's sort keys, so that the lists of several cores merge in order.
pub(super) fn collect_in_order(value: &Typed, order: Vec<SortExpr>) -> functions::Result<Typed> {
    let list = array_agg(value.expr.clone()).order_by(order).build()?;
    let empty = ScalarValue::List(ScalarValue::new_list_nullable(&[], &arrow_type(&value.ty)));
    Ok(Typed::new(nodes::or_else(list, lit(empty)), HiveType::array(value.ty.clone())))
}

pub(crate) fn refuse_modifiers(call: &Call) -> Result<()> {
    let Call { name, args: _, distinct, ignore_nulls, within_group, filter, over } = call;
    let modifiers = [
        (*distinct, "DISTINCT"),
        (*ignore_nulls, "IGNORE NULLS"),
        (!within_group.is_empty(), "WITHIN GROUP"),
        (filter.is_some(), "FILTER"),
        (over.is_some(), "OVER"),
    ];
    match modifiers.into_iter().find(|(written, _)| *written) {
        Some((_, modifier)) => Err(Error::new(format!("{name} does not take {modifier}")).at(name.position)),
        None => Ok(()),
    }
}
